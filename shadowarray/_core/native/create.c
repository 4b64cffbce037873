/* New arrays on the CPU. */
#include "core.h"

PyTypeObject *default_class;

/* Python refuses what could never be stored. */
static const Py_ssize_t MOST_ELEMENTS = INT32_MAX;

/* Filling a small array costs less than the compile that a pending one might. */
static PyObject *filled(Layout *layout, Operand *value) {
    Route route = cast_route(value->type, value->type);
    if (layout->size >= state.small_alone) {
        if (lock() == FAILED) return NULL;
        Node *node = node_of_route(&route, value, layout);
        Handle *result = node ? handle_pending(default_class, hooks.cpu, node) : NULL;
        Py_XDECREF(node);
        unlock();
        return OBJECT(result);
    }
    Handle *result = handle_allocate(default_class, layout, value->type);
    if (result) run_loop(route.loop, (Strided[]){{value->value.bytes, scalar_layout, value->type}, strided_of(result)}, 2);
    return OBJECT(result);
}

/* `fill` is the value, None for none, or `...` if it is the second argument. The first is a shape or is `like` it. */
PyObject *create(PyObject *fill, bool like, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    static const int DEFAULT_TYPES[] = {BOOL, INT64, FLOAT64, COMPLEX128};
    bool is_given = fill == Py_Ellipsis;
    Operand value;
    if (count != 1 + is_given || (fill != Py_None && !read_scalar(is_given ? args[1] : fill, &value))) return NULL;
    Handle *x = (Handle *)args[0];
    if (like ? !is_plain(args[0]) || !x->storage->on_cpu : !state.creates_on_cpu) return NULL;
    int type = like ? x->type : !is_given ? FLOAT64 : value.type < DTYPES ? value.type : DEFAULT_TYPES[value.type - DTYPES];
    if (names) {
        if (PyTuple_GET_SIZE(names) != 1 || PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, 0), "dtype")) return NULL;
        if (args[count] != Py_None)
            for (type = DTYPES - 1; type >= 0 && dtype_of(type) != args[count];) type--;
    }
    if (type < 0 || (fill != Py_None && !(round_scalar(&value, type) && value.type == type))) return NULL;

    Py_ssize_t shape[MAX_AXES], size = like ? x->layout->size : 1;
    int ndim = like ? 0 : read_shape(args, 1, shape);
    for (int axis = 0; axis < ndim; axis++)
        if (shape[axis] < 1 || __builtin_mul_overflow(size, shape[axis], &size)) return NULL;
    if (ndim < 0 || !size || size > MOST_ELEMENTS) return NULL;
    Layout *layout = like ? layout_dense(x->layout) : layout_new(ndim, shape, NULL);
    if (!layout) return NULL;
    PyObject *result = fill == Py_None ? OBJECT(handle_allocate(default_class, layout, type)) : filled(layout, &value);
    layout_drop(layout);
    return result;
}

/* A small `arange` of Python ints. */
PyObject *create_range(PyObject *const *args, Py_ssize_t count) {
    Py_ssize_t given[3];
    if (count < 1 || count > 3 || !state.creates_on_cpu) return NULL;
    for (int at = 0; at < count; at++)
        if (!PyLong_CheckExact(args[at]) || !read_index(args[at], &given[at]) || given[at] != (int32_t)given[at]) return NULL;
    int64_t start = count > 1 ? given[0] : 0, stop = given[count > 1], step = count > 2 ? given[2] : 1;
    Py_ssize_t size = step ? (stop - start + step - (step > 0 ? 1 : -1)) / step : 0;
    Layout *layout = size > 0 && size < state.small_alone ? layout_new(1, &size, NULL) : NULL;
    Handle *result = layout ? handle_allocate(default_class, layout, INT64) : NULL;
    layout_drop(layout);
    int64_t *values = result ? (int64_t *)address_of(result) : NULL;
    for (Py_ssize_t at = 0; values && at < size; at++) values[at] = start + at * step;
    return OBJECT(result);
}
