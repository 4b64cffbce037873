/* New arrays on the CPU. */
#include "core.h"

/* Python refuses what could never be stored. */
static const Py_ssize_t MOST_ELEMENTS = INT32_MAX;

/* The type that the keywords ask for, or else the natural one. -1 unless they are a dtype and the CPU at most. */
static int wanted_type(PyObject *backend, PyObject *const *values, PyObject *names, int type) {
    static const int OF_WEAK[] = {BOOL, INT64, FLOAT64, COMPLEX128};
    type = type < DTYPES ? type : OF_WEAK[type - DTYPES];
    for (Py_ssize_t at = 0; names && at < PyTuple_GET_SIZE(names); at++) {
        PyObject *name = PyTuple_GET_ITEM(names, at), *value = values[at];
        if (!PyUnicode_CompareWithASCIIString(name, "dtype")) type = value == Py_None ? type : type_named(value);
        else if (PyUnicode_CompareWithASCIIString(name, "device")) return -1;
        else if (value != Py_None &&
                 (backend != hooks.cpu || !PyUnicode_Check(value) || PyUnicode_CompareWithASCIIString(value, "cpu")))
            return -1;
    }
    return type;
}

/* Filling a small array costs less than the compile that a pending one might. */
static PyObject *filled(PyTypeObject *cls, PyObject *backend, Layout *layout, Operand *value) {
    if (layout->size >= state.small_alone) {
        Route route = cast_route(value->type, value->type);
        if (lock() == FAILED) return NULL;
        Node *node = node_of_route(&route, value, layout);
        Handle *result = node ? handle_pending(cls, backend, node) : NULL;
        Py_XDECREF(node);
        unlock();
        return OBJECT(result);
    }
    Handle *result = handle_allocate(cls, backend, layout, value->type);
    Loop copy = cast_loop(value->type, value->type);
    if (result) run_loop(copy, (Strided[]){{value->value.bytes, scalar_layout, value->type}, strided_of(result)}, 2);
    return OBJECT(result);
}

/* `fill` is the value, None for none, or `...` if it is the second argument. The first is a shape or is `like` it. */
PyObject *
create(PyTypeObject *cls, PyObject *fill, bool like, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    bool is_given = fill == Py_Ellipsis;
    Operand value;
    if (count != 1 + is_given || (fill != Py_None && !read_scalar(is_given ? args[1] : fill, &value))) return NULL;
    Handle *x = (Handle *)args[0];
    PyObject *backend = !like ? home_of(cls) : is_plain(args[0]) && x->storage->on_cpu ? x->storage->backend : NULL;
    if (!backend) return NULL;
    int type = wanted_type(backend, args + count, names, like ? x->type : is_given ? value.type : FLOAT64);
    if (type < 0 || (fill != Py_None && !(round_scalar(&value, type) && value.type == type))) return NULL;

    Py_ssize_t shape[MAX_AXES], size = like ? x->layout->size : 1;
    int ndim = like ? 0 : read_shape(args, 1, shape);
    for (int axis = 0; axis < ndim; axis++)
        if (shape[axis] < 1 || __builtin_mul_overflow(size, shape[axis], &size)) return NULL;
    if (ndim < 0 || !size || size > MOST_ELEMENTS) return NULL;
    Layout *layout = like ? layout_dense(x->layout) : layout_new(ndim, shape, NULL);
    if (!layout) return NULL;
    /* Memory on the host would have to be sent, where zeros can be made on either side. */
    bool is_bare = fill == Py_None && (backend == hooks.cpu || size < state.large);
    PyObject *result = is_bare ? OBJECT(handle_allocate(cls, backend, layout, type))
                               : filled(cls, backend, layout, fill == Py_None ? &(Operand){NULL, type} : &value);
    layout_drop(layout);
    return result;
}

static Handle *new_vector(PyTypeObject *cls, Py_ssize_t size, int type) {
    Layout *layout = layout_new(1, &size, NULL);
    Handle *result = layout ? handle_allocate(cls, home_of(cls), layout, type) : NULL;
    layout_drop(layout);
    return result;
}

/* A small `arange` of whole numbers, which 64 bits hold exactly. */
PyObject *create_range(PyTypeObject *cls, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    int64_t given[3];
    int type = INT64;
    if (count < 1 || count > 3 || !home_of(cls)) return NULL;
    for (int at = 0; at < count; at++) {
        Operand number;
        if (!read_scalar(args[at], &number) || (number.type != WEAK_INT && number.type != WEAK_FLOAT)) return NULL;
        double value = number.type == WEAK_INT ? (double)number.value.integer : number.value.parts[0];
        if (!(fabs(value) < INT32_MAX) || (given[at] = (int64_t)value) != value || (!value && signbit(value)))
            return NULL;
        type = number.type == WEAK_FLOAT ? FLOAT64 : type;
    }
    int64_t start = count > 1 ? given[0] : 0, stop = given[count > 1], step = count > 2 ? given[2] : 1;
    Py_ssize_t size = step ? (stop - start + step - (step > 0 ? 1 : -1)) / step : 0;
    type = wanted_type(home_of(cls), args + count, names, type);
    Handle *result =
        (type == INT64 || type == FLOAT64) && size > 0 && size < state.small_alone ? new_vector(cls, size, type) : NULL;
    char *values = result ? address_of(result) : NULL;
    for (int at = 0; values && type == INT64 && at < size; at++) ((int64_t *)values)[at] = start + at * step;
    for (int at = 0; values && type == FLOAT64 && at < size; at++) ((double *)values)[at] = (double)(start + at * step);
    return OBJECT(result);
}

/* An array of one of Python's numbers, or of a flat list of them. */
PyObject *create_from(PyTypeObject *cls, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count != 1 || !home_of(cls)) return NULL;
    bool is_list = PyList_CheckExact(args[0]) || PyTuple_CheckExact(args[0]);
    Py_ssize_t size = is_list ? PySequence_Fast_GET_SIZE(args[0]) : 1;
    Operand number;
    int type = -1;
    for (Py_ssize_t at = 0; at < size; at++) {
        if (!read_scalar(is_list ? PySequence_Fast_GET_ITEM(args[0], at) : args[0], &number) || number.type < DTYPES)
            return NULL;
        type = Py_MAX(type, number.type);
    }
    /* NumPy takes an int through float64 on its way to float32. */
    if (!size || (type = wanted_type(home_of(cls), args + 1, names, type)) < 0 || type == FLOAT32 || type == COMPLEX64) return NULL;
    Handle *result = is_list ? new_vector(cls, size, type) : handle_allocate(cls, home_of(cls), scalar_layout, type);
    for (Py_ssize_t at = 0; result && at < size; at++) {
        bool is_same = !is_list || PySequence_Fast_GET_SIZE(args[0]) == size;
        if (is_same && read_scalar(is_list ? PySequence_Fast_GET_ITEM(args[0], at) : args[0], &number) &&
            number.type >= DTYPES && round_scalar(&number, type))
            copy_element(address_of(result) + at * ITEMSIZE[type], number.value.bytes, type);
        else Py_CLEAR(result);
    }
    return OBJECT(result);
}
