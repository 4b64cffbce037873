/* An array's operators, subscripts and attributes.
 *
 * An array class defines them all in Python. `with_slots` moves each method `__name__` to `_on_name`, so that the
 * class inherits our slot, which calls that method for whatever we decline.
 */
#include "core.h"

#define ARITHMETIC(X) \
    X(add, add) X(subtract, sub) X(multiply, mul) X(true_divide, truediv) X(floor_divide, floordiv) X(remainder, mod) \
    X(and, and) X(or, or) X(xor, xor) X(lshift, lshift) X(rshift, rshift)
#define UNARY(X) X(negative, neg) X(positive, pos) X(absolute, abs) X(invert, invert)

/* Each method's name, and the kind of its shortcut. The comparisons are in the order of `Py_LT` and the rest. */
#define OF_ARITHMETIC(slot, name) M(name, "elementwise") M(r##name, "elementwise") M(i##name, "in_place")
#define OF_UNARY(slot, name) M(name, "elementwise")
#define METHODS \
    M(lt, "elementwise") M(le, "elementwise") M(eq, "elementwise") M(ne, "elementwise") M(gt, "elementwise") \
    M(ge, "elementwise") ARITHMETIC(OF_ARITHMETIC) OF_ARITHMETIC(power, pow) UNARY(OF_UNARY) M(matmul, NULL) \
    M(rmatmul, NULL) M(getitem, NULL) M(setitem, NULL) M(len, NULL) M(iter, NULL) M(bool, NULL) M(float, NULL) \
    M(int, NULL) M(index, NULL)

#undef bool
#define M(name, kind) ON_##name,
enum { METHODS METHOD_COUNT };
#undef M
#define M(name, kind) {"__" #name "__", "_on_" #name, kind},
static struct {
    const char *name, *new_name, *kind;
    PyObject *interned;
} methods[] = {METHODS};
#define bool _Bool

static PyObject *call(int method, PyObject *self, PyObject *first, PyObject *second) {
    PyObject *name = methods[method].interned, *args[] = {self, first, second};
    PyObject *function = name ? _PyType_Lookup(Py_TYPE(self), name) : NULL;
    size_t count = 1 + (first != NULL) + (second != NULL);
    if (!function) return PyErr_Format(PyExc_TypeError, "%s has no %s", Py_TYPE(self)->tp_name, methods[method].name);
    if (Py_IS_TYPE(function, &ShortcutType)) return shortcut_call(function, args, count, NULL);
    return PyObject_Vectorcall(function, args, count, NULL);
}

static PyObject *or_else(PyObject *result, int method, PyObject *self, PyObject *other) {
    return result || PyErr_Occurred() ? result : call(method, self, other, NULL);
}

static bool is_array(PyObject *object) { return is_plain(object) || PyObject_TypeCheck(object, HandleType); }

/* The reflected method follows the plain one in the table. */
static PyObject *binary(int method, PyObject *a, PyObject *b) {
    if (is_array(a)) {
        PyObject *result = call(method, a, b, NULL);
        if (result != Py_NotImplemented || Py_IS_TYPE(b, Py_TYPE(a)) || !is_array(b)) return result;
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
    return or_else(is_plain(x) ? get_item((Handle *)x, key) : NULL, ON_getitem, x, key);
}

/* It makes an array a sequence, as a `__getitem__` in Python does. */
static PyObject *on_position(PyObject *x, Py_ssize_t position) {
    PyObject *key = PyLong_FromSsize_t(position), *result = key ? on_getitem(x, key) : NULL;
    Py_XDECREF(key);
    return result;
}

static int on_setitem(PyObject *x, PyObject *key, PyObject *value) {
    if (!value) return status_of(PyErr_Format(PyExc_AttributeError, "__delitem__"));
    int status = is_plain(x) ? set_item((Handle *)x, key, value) : DECLINED;
    return (status == DECLINED ? status_of(call(ON_setitem, x, key, value)) : status) == FAILED ? -1 : 0;
}

/* Whether the running code could be shuffling rows: see `_array/shuffling.py`. The innocent are remembered. */
static int may_shuffle(void) {
    static PyObject *innocent[32];
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame) return false;
    PyObject *code = OBJECT(PyFrame_GetCode(frame)), **known = &innocent[((uintptr_t)code >> 4) % 31];
    PyObject *answer = code == *known ? Py_NewRef(Py_False) : CALL(hooks.suspects, code);
    int is_suspect = answer ? answer != Py_False : -1;
    if (!is_suspect) Py_XSETREF(*known, Py_NewRef(code));
    Py_XDECREF(answer);
    Py_DECREF(code);
    return is_suspect;
}

static Py_ssize_t on_len(PyObject *object) {
    const Layout *layout = ((Handle *)object)->layout;
    int may_refuse = layout->ndim > 1 ? may_shuffle() : !layout->ndim;
    if (may_refuse < 0 || (may_refuse && status_of(call(ON_len, object, NULL, NULL)) == FAILED)) return -1;
    return layout->shape[0];
}

static PyObject *on_iter(PyObject *x) { return or_else(is_plain(x) ? iterate((Handle *)x) : NULL, ON_iter, x, NULL); }

/* The value of a 0-d array whose type is within a range. */
static PyObject *as_number(int method, PyObject *object, int first, int last, unaryfunc convert) {
    Handle *x = (Handle *)object;
    bool is_usual = !x->layout->ndim && x->type >= first && x->type <= last && make_ready(x) == DONE;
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

#define SLOTS_OF_ARITHMETIC(slot, name) {Py_nb_##slot, on_##slot}, {Py_nb_inplace_##slot, on_inplace_##slot},
#define SLOT_OF_UNARY(slot, name) {Py_nb_##slot, on_##slot},
PyType_Slot array_slots[] = {
    ARITHMETIC(SLOTS_OF_ARITHMETIC) SLOTS_OF_ARITHMETIC(power, pow) UNARY(SLOT_OF_UNARY)
    {Py_nb_matrix_multiply, on_matmul}, {Py_tp_richcompare, on_compare}, {Py_tp_iter, on_iter},
    {Py_mp_subscript, on_getitem}, {Py_sq_item, on_position}, {Py_mp_ass_subscript, on_setitem},
    {Py_mp_length, on_len}, {Py_sq_length, on_len},
    {Py_nb_bool, on_bool}, {Py_nb_float, on_float}, {Py_nb_int, on_int}, {Py_nb_index, on_index}, {0},
};

#define ATTRIBUTES(X) \
    X(shape, layout_shape(x->layout)) X(dtype, Py_NewRef(dtype_of(x->type))) X(ndim, PyLong_FromLong(x->layout->ndim)) \
    X(size, PyLong_FromSsize_t(x->layout->size)) X(itemsize, PyLong_FromSsize_t(ITEMSIZE[x->type])) X(T, transposed(x)) \
    X(strides, tuple_of(x->layout->ndim, x->layout->strides, ITEMSIZE[x->type])) \
    X(nbytes, PyLong_FromSize_t((size_t)x->layout->size * ITEMSIZE[x->type])) \
    X(device, x->storage->on_cpu ? Py_NewRef(hooks.cpu_device) : CALL(hooks.device, x->storage->backend))
#define DEFINE_GETTER(name, value) static PyObject *get_##name(Handle *x, void *unused) { return value; }
#define LIST_GETTER(name, value) {#name, (getter)get_##name},
ATTRIBUTES(DEFINE_GETTER)
static PyGetSetDef attributes[] = {ATTRIBUTES(LIST_GETTER){NULL}};

static int move_method(PyObject *cls, int at) {
    if (!methods[at].interned && !(methods[at].interned = PyUnicode_InternFromString(methods[at].new_name))) return FAILED;
    PyObject *function = PyObject_GetAttrString(cls, methods[at].name);
    if (function && methods[at].kind) Py_SETREF(function, shortcut_new(function, methods[at].kind, Py_None));
    bool is_moved = function && !PyObject_SetAttr(cls, methods[at].interned, function) &&
                    !PyObject_SetAttrString(cls, methods[at].name, NULL);
    Py_XDECREF(function);
    return is_moved ? DONE : FAILED;
}

/* It keeps the property's docstring, for good. */
static int replace_property(PyObject *cls, PyGetSetDef *attribute) {
    PyObject *property = PyObject_GetAttrString(cls, attribute->name);
    PyObject *doc = property ? PyObject_GetAttrString(property, "__doc__") : NULL;
    Py_XDECREF(property);
    if (!doc || (doc != Py_None && !(attribute->doc = PyUnicode_AsUTF8(doc)))) return FAILED;
    PyObject *descriptor = PyDescr_NewGetSet((PyTypeObject *)cls, attribute);
    bool is_set = descriptor && !PyObject_SetAttrString(cls, attribute->name, descriptor);
    Py_XDECREF(descriptor);
    return is_set ? DONE : FAILED;
}

FAST_FUNCTION(with_slots) {
    if (!takes(count, 1, 1) || !is_a(args[0], &PyType_Type)) return NULL;
    PyTypeObject *cls = (PyTypeObject *)args[0];
    if (!PyType_IsSubtype(cls, HandleType) || cls->tp_basicsize != sizeof(Handle) || cls->tp_dictoffset)
        return PyErr_Format(PyExc_TypeError, "%s must be an array class with empty __slots__", cls->tp_name);
    for (int at = 0; at < METHOD_COUNT; at++)
        if (move_method(args[0], at) == FAILED) return NULL;
    for (PyGetSetDef *attribute = attributes; attribute->name; attribute++)
        if (replace_property(args[0], attribute) == FAILED) return NULL;
    /* Python's own would look for slots and a finaliser at each death, which costs as much as an element read. */
    cls->tp_dealloc = handle_dealloc;
    if (!default_class) default_class = (PyTypeObject *)Py_NewRef(cls);
    return Py_NewRef(cls);
}
