/* An array's operators, subscripts and attributes.
 *
 * An array class defines them all in Python. `with_slots` points its slots here, and they call those methods for
 * whatever we decline. A subclass, or a method that is replaced later, gets Python's slots again.
 */
#include "core.h"

#define ARITHMETIC(X) \
    X(add, add) X(subtract, sub) X(multiply, mul) X(true_divide, truediv) X(floor_divide, floordiv) X(remainder, mod) \
    X(and, and) X(or, or) X(xor, xor) X(lshift, lshift) X(rshift, rshift)
#define UNARY(X) X(negative, neg) X(positive, pos) X(absolute, abs) X(invert, invert)

/* Each method's name, and the kind of its shortcut. The comparisons are in the order of `Py_LT` and the rest.
 * `__getitem__` has one since the interpreter would call a Python function without asking the slot. */
#define OF_ARITHMETIC(slot, name) M(name, "elementwise") M(r##name, "elementwise") M(i##name, "in_place")
#define OF_UNARY(slot, name) M(name, "elementwise")
#define METHODS \
    M(lt, "elementwise") M(le, "elementwise") M(eq, "elementwise") M(ne, "elementwise") M(gt, "elementwise") \
    M(ge, "elementwise") ARITHMETIC(OF_ARITHMETIC) OF_ARITHMETIC(power, pow) UNARY(OF_UNARY) M(matmul, NULL) \
    M(rmatmul, NULL) M(getitem, "nothing") M(setitem, NULL) M(delitem, NULL) M(len, NULL) M(iter, NULL) M(bool, NULL) M(float, NULL) \
    M(int, NULL) M(index, NULL)

#undef bool
#define M(name, kind) ON_##name,
enum { METHODS METHOD_COUNT };
#undef M
#define M(name, kind) {"__" #name "__", kind},
static struct {
    const char *name, *kind;
    PyObject *interned;
} methods[] = {METHODS};
#define bool _Bool

PyTypeObject *default_class;

static PyObject *call(int method, PyObject *self, PyObject *first, PyObject *second) {
    PyObject *name = methods[method].interned, *args[] = {self, first, second};
    PyObject *function = _PyType_Lookup(Py_TYPE(self), name);
    size_t count = 1 + (first != NULL) + (second != NULL);
    if (!function) return PyErr_Format(PyExc_AttributeError, "%s", methods[method].name);
    if (Py_IS_TYPE(function, &ShortcutType)) return shortcut_call(function, args, count, NULL);
    Py_INCREF(function);
    Py_SETREF(function, PyObject_Vectorcall(function, args, count, NULL));
    return function;
}

static PyObject *or_else(PyObject *result, int method, PyObject *self, PyObject *other) {
    return result || PyErr_Occurred() ? result : call(method, self, other, NULL);
}

/* The reflected method follows the plain one in the table. */
static PyObject *binary(int method, PyObject *a, PyObject *b) {
    if (is_plain(a)) {
        PyObject *result = call(method, a, b, NULL);
        if (result != Py_NotImplemented || Py_IS_TYPE(b, Py_TYPE(a)) || !is_plain(b)) return result;
        Py_DECREF(result);
    }
    return call(method + 1, b, a, NULL);
}

#define DEFINE_ARITHMETIC(slot, name) \
    static PyObject *on_##slot(PyObject *a, PyObject *b) { return binary(ON_##name, a, b); } \
    static PyObject *on_inplace_##slot(PyObject *a, PyObject *b) { return call(ON_i##name, a, b, NULL); }
#define DEFINE_UNARY(slot, name) \
    static PyObject *on_##slot(PyObject *x) { return call(ON_##name, x, NULL, NULL); }
ARITHMETIC(DEFINE_ARITHMETIC)
UNARY(DEFINE_UNARY)

static PyObject *on_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? binary(ON_pow, a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *on_inplace_power(PyObject *a, PyObject *b, PyObject *modulus) { return call(ON_ipow, a, b, NULL); }
static PyObject *on_matmul(PyObject *a, PyObject *b) { return binary(ON_matmul, a, b); }
static PyObject *on_compare(PyObject *a, PyObject *b, int comparison) { return call(ON_lt + comparison, a, b, NULL); }

static PyObject *on_getitem(PyObject *x, PyObject *key) {
    return or_else(get_item((Handle *)x, key), ON_getitem, x, key);
}

/* An array and the call that is using it. See `_array/shuffling.py`. */
typedef struct {
    const void *array, *frame, *code;
    intptr_t instruction;
} Place;
static Place measured;

static Place place_of(PyObject *x) {
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame) return (Place){NULL};
    PyCodeObject *code = PyFrame_GetCode(frame);
    Py_DECREF(code);
    return (Place){x, frame, code, PyFrame_GetLasti(frame)};
}

static bool is_shuffle(PyObject *x, PyObject *value) {
    if (x != measured.array || !is_plain(value) || ((Handle *)value)->storage != ((Handle *)x)->storage) return false;
    Place here = place_of(x);
    return !memcmp(&here, &measured, sizeof here);
}

static int on_setitem(PyObject *x, PyObject *key, PyObject *value) {
    if (!value) return status_of(call(ON_delitem, x, key, NULL)) == FAILED ? -1 : 0;
    if (is_shuffle(x, value)) return status_of(PyObject_CallNoArgs(hooks.refuse_shuffle));
    int status = set_item((Handle *)x, key, value);
    return (status == DECLINED ? status_of(call(ON_setitem, x, key, value)) : status) == FAILED ? -1 : 0;
}

static Py_ssize_t on_len(PyObject *object) {
    const Layout *layout = ((Handle *)object)->layout;
    if (!layout->ndim && status_of(call(ON_len, object, NULL, NULL)) == FAILED) return -1;
    if (layout->ndim > 1) measured = place_of(object);
    return layout->shape[0];
}

static PyObject *on_iter(PyObject *x) { return or_else(iterate((Handle *)x), ON_iter, x, NULL); }

/* The value of a 0-d array whose type is within a range. */
static PyObject *as_number(int method, PyObject *object, int first, int last, unaryfunc convert) {
    Handle *x = (Handle *)object;
    bool is_usual = !is_tracked(x) && !x->layout->ndim && x->type >= first && x->type <= last && make_ready(x) == DONE;
    PyObject *number = is_usual ? number_at(address_of(x), x->type) : NULL;
    if (number) Py_SETREF(number, convert(number));
    return or_else(number, method, object, NULL);
}

static PyObject *on_float(PyObject *x) { return as_number(ON_float, x, BOOL, FLOAT64, PyNumber_Float); }
static PyObject *on_int(PyObject *x) { return as_number(ON_int, x, BOOL, FLOAT64, PyNumber_Long); }
static PyObject *on_index(PyObject *x) { return as_number(ON_index, x, INT8, UINT64, PyNumber_Long); }

static int on_bool(PyObject *object) {
    Handle *x = (Handle *)object;
    if (x->type == BOOL && x->layout->size == 1 && is_ready(x)) return *address_of(x) != 0;
    PyObject *number = as_number(ON_bool, object, BOOL, COMPLEX128, Py_NewRef);
    int truth = number ? PyObject_IsTrue(number) : -1;
    Py_XDECREF(number);
    return truth;
}

#define SLOT(field, function) {offsetof(PyHeapTypeObject, field), function},
#define NUMBER(slot) SLOT(as_number.nb_##slot, on_##slot)
#define SLOTS_OF_ARITHMETIC(slot, name) NUMBER(slot) NUMBER(inplace_##slot)
#define SLOT_OF_UNARY(slot, name) NUMBER(slot)
static const struct {
    size_t offset;
    void *function;
} slots[] = {
    ARITHMETIC(SLOTS_OF_ARITHMETIC) SLOTS_OF_ARITHMETIC(power, pow) UNARY(SLOT_OF_UNARY) NUMBER(float) NUMBER(int)
    NUMBER(index) SLOT(as_number.nb_bool, on_bool) SLOT(as_number.nb_matrix_multiply, on_matmul)
    SLOT(ht_type.tp_richcompare, on_compare) SLOT(ht_type.tp_iter, on_iter) SLOT(as_mapping.mp_subscript, on_getitem)
    SLOT(as_mapping.mp_ass_subscript, on_setitem) SLOT(as_mapping.mp_length, on_len) SLOT(as_sequence.sq_length, on_len)
    /* Python's own would look for slots and a finaliser at each death, which costs as much as an element read. */
    SLOT(ht_type.tp_dealloc, handle_dealloc)
};

#define ATTRIBUTES(X) \
    X(shape, layout_shape(x->layout)) X(dtype, Py_NewRef(dtype_of(x->type))) X(ndim, PyLong_FromLong(x->layout->ndim)) \
    X(size, PyLong_FromSsize_t(x->layout->size)) X(itemsize, PyLong_FromSsize_t(ITEMSIZE[x->type])) X(T, transposed(x)) \
    X(strides, tuple_of(x->layout->ndim, x->layout->strides, ITEMSIZE[x->type])) \
    X(nbytes, PyLong_FromSize_t((size_t)x->layout->size * ITEMSIZE[x->type])) \
    X(device, x->storage->backend == hooks.cpu ? Py_NewRef(hooks.cpu_device) : CALL(hooks.device, x->storage->backend))
#define DEFINE_GETTER(name, value) static PyObject *get_##name(Handle *x, void *unused) { return value; }
#define LIST_GETTER(name, value) {#name, (getter)get_##name},
ATTRIBUTES(DEFINE_GETTER)
static PyGetSetDef attributes[] = {ATTRIBUTES(LIST_GETTER){NULL}};

static int wrap_method(PyObject *cls, int at) {
    if (!methods[at].interned && !(methods[at].interned = PyUnicode_InternFromString(methods[at].name))) return FAILED;
    if (!methods[at].kind) return DONE;
    PyObject *function = PyObject_GetAttr(cls, methods[at].interned);
    if (function) Py_SETREF(function, shortcut_new(function, methods[at].kind, Py_None, cls == OBJECT(ndarray_class)));
    bool is_set = function && !PyObject_SetAttr(cls, methods[at].interned, function);
    Py_XDECREF(function);
    return is_set ? DONE : FAILED;
}

static int set_property(PyObject *x, PyObject *value, void *property) {
    return Py_TYPE(property)->tp_descr_set(property, x, value);
}

/* The property still sets the attribute and lends its docstring, so both are kept for good. */
static int replace_property(PyObject *cls, const PyGetSetDef *attribute) {
    PyObject *property = PyObject_GetAttrString(cls, attribute->name);
    PyObject *doc = property && is_a(property, &PyProperty_Type) ? PyObject_GetAttrString(property, "__doc__") : NULL;
    PyGetSetDef *own = doc ? PyMem_New(PyGetSetDef, 1) : NULL;
    if (!own) return FAILED;
    *own = (PyGetSetDef){attribute->name, attribute->get, set_property, doc == Py_None ? NULL : PyUnicode_AsUTF8(doc), property};
    PyObject *descriptor = PyDescr_NewGetSet((PyTypeObject *)cls, own);
    bool is_set = descriptor && !PyObject_SetAttrString(cls, attribute->name, descriptor);
    Py_XDECREF(descriptor);
    return is_set ? DONE : FAILED;
}

/* The first class is the standard's, and the second is that of `shadowarray.numpy`. */
FAST_FUNCTION(with_slots) {
    if (!takes(count, 1, 1) || !is_a(args[0], &PyType_Type)) return NULL;
    PyTypeObject *cls = (PyTypeObject *)args[0];
    if (!PyType_IsSubtype(cls, HandleType) || cls->tp_basicsize != sizeof(Handle) || cls->tp_dictoffset)
        return PyErr_Format(PyExc_TypeError, "%s must be an array class with empty __slots__", cls->tp_name);
    *(default_class ? &ndarray_class : &default_class) = (PyTypeObject *)Py_NewRef(cls);
    for (int at = 0; at < METHOD_COUNT; at++)
        if (wrap_method(args[0], at) == FAILED) return NULL;
    for (PyGetSetDef *attribute = attributes; attribute->name; attribute++)
        if (replace_property(args[0], attribute) == FAILED) return NULL;
    for (size_t at = 0; at < Py_ARRAY_LENGTH(slots); at++)
        memcpy((char *)cls + slots[at].offset, &slots[at].function, sizeof(void *));
    return Py_NewRef(cls);
}
