/* How a shortcut passes for the function that it stands in front of. */
#include "core.h"

static PyObject *inside(PyObject *object) {
    while (Py_IS_TYPE(object, &ShortcutType) || Py_IS_TYPE(object, &UnboundType))
        object = ((Shortcut *)object)->function;
    return object;
}

static PyObject *bind(PyObject *self, PyObject *instance, PyObject *cls) {
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyObject *show(PyObject *self) { return PyObject_Repr(inside(self)); }
static Py_hash_t hash(PyObject *self) { return PyObject_Hash(inside(self)); }
static PyObject *compare(PyObject *a, PyObject *b, int how) { return PyObject_RichCompare(inside(a), inside(b), how); }
static PyObject *list_names(PyObject *self, PyObject *unused) { return PyObject_Dir(inside(self)); }

static PyObject *itself(PyObject *self, PyObject *unused) { return Py_NewRef(self); }

/* A function is pickled by name. */
static PyObject *reduce(PyObject *self, PyObject *protocol) {
    if (PyFunction_Check(inside(self))) return PyObject_GetAttrString(self, "__qualname__");
    return PyObject_CallMethod(inside(self), "__reduce_ex__", "O", protocol);
}

/* What it lacks is the function's, such as `__defaults__`. */
static PyObject *get_attribute(PyObject *self, PyObject *name) {
    PyObject *value = PyObject_GenericGetAttr(self, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError)) return value;
    PyErr_Clear();
    return PyObject_GetAttr(inside(self), name);
}

/* For `isinstance`, and so for `inspect` and `help`. */
static PyObject *get_class(PyObject *self, void *unused) { return Py_NewRef(Py_TYPE(inside(self))); }

static PyMethodDef methods[] = {
    {"__reduce_ex__", reduce, METH_O}, {"__deepcopy__", itself, METH_O}, {"__dir__", list_names, METH_NOARGS}, {NULL},
};
static PyGetSetDef attributes[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict}, {"__class__", get_class}, {NULL},
};

#define CALLABLE(name, flags) \
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = name, .tp_basicsize = sizeof(Shortcut), \
    .tp_flags = Py_TPFLAGS_HAVE_VECTORCALL | flags, .tp_vectorcall_offset = offsetof(Shortcut, call), \
    .tp_dictoffset = offsetof(Shortcut, dict), .tp_weaklistoffset = offsetof(Shortcut, weak_references), \
    .tp_call = PyVectorcall_Call, .tp_getattro = get_attribute, .tp_repr = show, .tp_hash = hash, \
    .tp_richcompare = compare, .tp_methods = methods, .tp_getset = attributes

/* In a class a function becomes a method, and a ufunc does not. */
PyTypeObject ShortcutType = {
    CALLABLE("shadowarray._core.Shortcut", Py_TPFLAGS_METHOD_DESCRIPTOR), .tp_descr_get = bind};
PyTypeObject UnboundType = {CALLABLE("shadowarray._core.UnboundShortcut", 0)};
