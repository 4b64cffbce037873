/* NumPy's functions on small arrays of the standard's class, and those of our own that only move elements. */
#include "core.h"

/* Whether a value is a number, or one or several arrays of the standard's class. With `type`, they have one dtype. */
static bool is_usual(PyObject *value, int *type, int depth) {
    if (Py_IS_TYPE(value, default_class)) {
        int own = ((Handle *)value)->type;
        if (type && *type < 0) *type = own;
        return own != BFLOAT16 && (!type || *type == own) && ((Handle *)value)->layout->ndim;
    }
    /* No float dtype may overflow or underflow on it, of which NumPy would warn. */
    if (PyFloat_CheckExact(value)) {
        double size = fabs(PyFloat_AS_DOUBLE(value));
        return !type && depth && (!size || (size > 1e-4 && size < 6e4));
    }
    if (!PyTuple_CheckExact(value) && !PyList_CheckExact(value)) return !type && depth && PyLong_CheckExact(value);
    bool holds = depth;
    for (Py_ssize_t at = 0; holds && at < Py_SIZE(value); at++)
        holds = is_usual(PySequence_Fast_GET_ITEM(value, at), type, 0);
    return holds;
}

/* A new array in C order as one of the standard's class. */
static PyObject *as_standard(PyObject *result) {
    Handle *x = (Handle *)result;
    if (!is_plain(result) || Py_REFCNT(x) > 1 || Py_REFCNT(x->storage) > 1 || has_sharers(x->storage)) return NULL;
    if (!x->layout->contiguous || !x->writable) return NULL;
    Layout *layout = layout_dense(x->layout);
    return layout ? OBJECT(handle_view(default_class, x->storage, layout, x->offset, x->type, true)) : NULL;
}

/* The detail is NumPy's function, the most arguments by position, and whether the arrays must have one dtype. Such a
 * call writes nothing, so Python can make it again for its own error or for another kind of result. */
PyObject *moving(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *const *detail = PySequence_Fast_ITEMS(self->detail);
    int type = -1;
    bool fits = ndarray_class && count && count <= PyLong_AsSsize_t(detail[1]);
    if (names)
        fits &= PyTuple_GET_SIZE(names) == 1 && PyLong_CheckExact(args[count]) &&
                !PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, 0), "axis");
    for (Py_ssize_t at = 0; fits && at < count; at++) fits = is_usual(args[at], detail[2] == Py_True ? &type : NULL, 1);
    PyObject *result = fits ? call_numpy(detail[0], SMALL_CALLS, args, count, names) : NULL;
    if (!result) {
        if (PyErr_ExceptionMatches(PyExc_ValueError) || PyErr_ExceptionMatches(PyExc_TypeError) ||
            PyErr_ExceptionMatches(PyExc_IndexError) || PyErr_ExceptionMatches(PyExc_OverflowError))
            PyErr_Clear();
        return NULL;
    }
    bool is_single = PyTuple_CheckExact(result) && PyTuple_GET_SIZE(result) == 1;
    PyObject *ours = as_standard(is_single ? PyTuple_GET_ITEM(result, 0) : result);
    Py_DECREF(result);
    return ours && is_single ? Py_BuildValue("(N)", ours) : ours;
}

/* `__array_function__`. The detail gives the shortcuts to try for each function. */
PyObject *array_function(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    enum { MOST = 6 };
    if (count != 5 || names || !PyTuple_CheckExact(args[2]) || !PyTuple_CheckExact(args[3]) || !PyDict_CheckExact(args[4]))
        return NULL;
    /* Python names in a profile what runs on NumPy. */
    if (start_timing()) return NULL;
    if (PyTuple_GET_SIZE(args[2]) != 1 || PyTuple_GET_ITEM(args[2], 0) != OBJECT(default_class)) return NULL;
    Py_ssize_t given = PyTuple_GET_SIZE(args[3]), named = PyDict_GET_SIZE(args[4]), next = 0;
    PyObject *known = given + named <= MOST ? PyDict_GetItemWithError(self->detail, args[1]) : NULL;
    if (!known || (named && !(names = PyTuple_New(named)))) return NULL;
    PyObject *values[MOST], *name, *result = NULL;
    memcpy(values, PySequence_Fast_ITEMS(args[3]), given * sizeof(PyObject *));
    for (Py_ssize_t at = 0; at < named && PyDict_Next(args[4], &next, &name, &values[given + at]); at++)
        PyTuple_SET_ITEM(names, at, Py_NewRef(name));
    for (Py_ssize_t at = 0; !result && !PyErr_Occurred() && at < PyTuple_GET_SIZE(known); at++) {
        Shortcut *inner = (Shortcut *)PyTuple_GET_ITEM(known, at);
        result = inner->answer(inner, values, given, names);
    }
    Py_XDECREF(names);
    return result;
}
