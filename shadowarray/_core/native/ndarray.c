/* Where `shadowarray.numpy` differs from the standard: scalars, the layout of results, and `errstate`. */
#include "core.h"

PyTypeObject *ndarray_class;

/* Whether `errstate` asks for what only NumPy can give. It holds a new object after every change. */
int errors_are_watched(void) {
    static PyObject *harmless;
    PyObject *now;
    if (PyContextVar_Get(hooks.error_state, NULL, &now) < 0) return -1;
    PyObject *answer = now == harmless ? Py_NewRef(Py_False) : PyObject_CallNoArgs(hooks.errors_are_watched);
    int is_watched = answer ? answer != Py_False : -1;
    Py_XDECREF(answer);
    if (is_watched) Py_XDECREF(now);
    else Py_XSETREF(harmless, now);
    return is_watched;
}

int is_called_by_library(void) {
    static Verdicts verdicts;
    return caller_is(hooks.is_library, &verdicts);
}

/* The errors that an operation on an array, or with NULL on numbers, warns of, or -1. A new filter comes first or makes the list longer. */
int wanted_warnings(const Handle *x) {
    static PyObject *name, *known[3];
    static Py_ssize_t length;
    static int wanted;
    if (x && (!Py_IS_TYPE(x, ndarray_class) || !x->storage->on_cpu)) return 0;
    if (!name && !(name = PyUnicode_InternFromString("filters"))) return -1;
    PyObject *errstate, *filters = PyDict_GetItemWithError(hooks.warning_settings, name);
    if (!filters || !PyList_Check(filters)) return PyErr_Occurred() ? -1 : 0;
    if (PyContextVar_Get(hooks.error_state, NULL, &errstate) < 0) return -1;
    Py_ssize_t count = PyList_GET_SIZE(filters);
    PyObject *now[] = {errstate, filters, count ? PyList_GET_ITEM(filters, 0) : NULL};
    int found = wanted;
    if (count != length || memcmp(now, known, sizeof now)) {
        length = -1;
        for (int at = 0; at < 3; at++) Py_XINCREF(now[at]);
        for (int at = 0; at < 3; at++) Py_XSETREF(known[at], now[at]);
        PyObject *answer = PyObject_CallNoArgs(hooks.wanted_warnings);
        found = wanted = answer ? (int)PyLong_AsLong(answer) : -1;
        length = answer ? count : -1;
        Py_XDECREF(answer);
    }
    Py_XDECREF(errstate);
    int is_library = found > 0 ? is_called_by_library() : false;
    return is_library < 0 ? -1 : is_library ? 0 : found;
}

/* NumPy's scalar in place of a 0-d array, to which it takes over the caller's reference. */
PyObject *as_scalar(PyObject *result) {
    Handle *x = (Handle *)result;
    if (!result || !is_plain(result) || x->layout->ndim) return result;
    PyObject *scalar = make_ready(x) == DONE ? scalar_at(address_of(x), x->type) : NULL;
    Py_DECREF(result);
    return scalar;
}

/* Count the pairs of neighbouring long axes that an array has in C order, and those that it has the other way. */
static void vote(int ndim, const Py_ssize_t *shape, const Py_ssize_t *strides, int *in_order, int *reversed) {
    Py_ssize_t outer = 0;
    for (int axis = 0; axis < ndim; axis++) {
        Py_ssize_t step = shape[axis] > 1 ? Py_ABS(strides[axis]) : 0;
        if (step && outer) ++*(step > outer ? reversed : in_order);
        outer = step ? step : outer;
    }
}

/* The order that NumPy would give an elementwise result of some arguments. */
int order_of_result(PyObject *const *args, Py_ssize_t count) {
    int in_order = 0, reversed = 0, most = 0, matrices = 0, arrays = 0;
    for (Py_ssize_t at = 0; at < count; at++) {
        int ndim = 0;
        if (is_plain(args[at])) {
            const Handle *x = (Handle *)args[at];
            if (!Py_IS_TYPE(x, ndarray_class) || !x->layout->ndim) return NOT_USUAL;
            if (!x->whole && distinct_elements(x->layout) != x->layout->size) return NOT_USUAL;
            vote(ndim = x->layout->ndim, x->layout->shape, x->layout->strides, &in_order, &reversed);
            matrices += ndim == 2;
        } else if (PyArray_Check(args[at])) {
            PyArrayObject *array = (PyArrayObject *)args[at];
            vote(ndim = PyArray_NDIM(array), PyArray_DIMS(array), PyArray_STRIDES(array), &in_order, &reversed);
        }
        most = Py_MAX(most, ndim);
        arrays += ndim > 0;
    }
    if (!reversed || (most == 2 && in_order)) return C_ORDER;
    return matrices == arrays ? TRANSPOSED_MATRICES : OTHER_ORDER;
}
