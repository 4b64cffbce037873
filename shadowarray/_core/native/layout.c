/* Shapes and strides. */
#include "core.h"

Layout *scalar_layout;
/* Those of up to this many axes have one size, so that they can be used again. */
enum { FEW_AXES = 3 };
static Spares spares;

/* Without strides it is in C order. */
Layout *layout_new(int ndim, const Py_ssize_t *shape, const Py_ssize_t *strides) {
    Layout *layout = ndim <= FEW_AXES && spares.count
                         ? spares.items[--spares.count]
                         : PyMem_Malloc(sizeof(Layout) + 2 * Py_MAX(ndim, FEW_AXES) * sizeof(Py_ssize_t));
    if (!layout) return (Layout *)PyErr_NoMemory();
    *layout = (Layout){.references = 1, .strides = layout->shape + ndim, .ndim = ndim, .contiguous = 1, .dense = 1};
    Py_ssize_t step = 1;
    bool is_empty = false, overflows = false;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        layout->shape[axis] = shape[axis];
        layout->strides[axis] = strides ? strides[axis] : step;
        if (layout->strides[axis] != step) {
            layout->dense = false;
            layout->contiguous &= shape[axis] == 1;
        }
        is_empty |= !shape[axis];
        overflows |= __builtin_mul_overflow(step, shape[axis] ? shape[axis] : 1, &step);
    }
    layout->size = is_empty ? 0 : step;
    layout->contiguous |= is_empty;
    if (!overflows) return layout;
    PyMem_Free(layout);
    PyErr_SetString(PyExc_MemoryError, "An array of this shape would have more elements than can be counted.");
    return NULL;
}

void layout_free(Layout *layout) {
    Py_XDECREF(layout->shape_tuple);
    Py_XDECREF(layout->strides_tuple);
    if (!keep_spare(&spares, layout)) PyMem_Free(layout);
}

/* Some functions work with more axes than a result may have. */
enum { MOST_WORKING_AXES = 4 * MAX_AXES };

static int read_tuple(PyObject *tuple, Py_ssize_t *numbers) {
    if (!is_a(tuple, &PyTuple_Type) || !takes(PyTuple_GET_SIZE(tuple), 0, MOST_WORKING_AXES)) return -1;
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(tuple); at++) {
        numbers[at] = PyNumber_AsSsize_t(PyTuple_GET_ITEM(tuple, at), PyExc_MemoryError);
        if (numbers[at] == -1 && PyErr_Occurred()) return -1;
    }
    return (int)PyTuple_GET_SIZE(tuple);
}

Layout *layout_from_tuples(PyObject *shape, PyObject *strides) {
    Py_ssize_t sizes[MOST_WORKING_AXES], steps[MOST_WORKING_AXES];
    int ndim = read_tuple(shape, sizes), given = ndim < 0 || !strides ? ndim : read_tuple(strides, steps);
    if (given < 0 || !takes(given, ndim, ndim)) return NULL;
    Layout *layout = layout_new(ndim, sizes, strides ? steps : NULL);
    if (layout && PyTuple_CheckExact(shape)) layout->shape_tuple = Py_NewRef(shape);
    return layout;
}

/* The same shape in C order. */
Layout *layout_dense(Layout *layout) {
    return layout->dense ? layout_keep(layout) : layout_new(layout->ndim, layout->shape, NULL);
}

bool broadcasts_to(const Layout *from, const Layout *to) {
    int spare = to->ndim - from->ndim;
    if (spare < 0) return false;
    for (int axis = 0; axis < from->ndim; axis++)
        if (from->shape[axis] != to->shape[spare + axis] && from->shape[axis] != 1) return false;
    return true;
}

/* The layout of the operands' result. It declines shapes that do not fit, and results that may be too large to store. */
Layout *layout_broadcast(const Operand *operands, int count) {
    Layout *widest = scalar_layout;
    bool covers = true;
    for (int at = 0; at < count; at++) {
        Layout *layout = operands[at].array ? operands[at].array->layout : widest;
        if (layout == widest) continue;
        if (broadcasts_to(widest, layout)) widest = layout;
        else covers &= broadcasts_to(layout, widest);
    }
    if (covers) return widest->size >> 20 >> 20 ? NULL : layout_dense(widest);

    Py_ssize_t shape[MAX_AXES];
    int first = MAX_AXES;
    for (int at = 0; at < count; at++) {
        const Layout *layout = operands[at].array ? operands[at].array->layout : scalar_layout;
        if (layout->ndim > MAX_AXES) return NULL;
        while (first > MAX_AXES - layout->ndim) shape[--first] = 1;
        for (int axis = 0; axis < layout->ndim; axis++) {
            Py_ssize_t *size = &shape[MAX_AXES - layout->ndim + axis];
            if (*size == 1) *size = layout->shape[axis];
            else if (layout->shape[axis] != *size && layout->shape[axis] != 1) return NULL;
        }
    }
    double size = 1;
    for (int axis = first; axis < MAX_AXES; axis++) size *= (double)Py_MAX(shape[axis], 1);
    return size > 0x1p40 ? NULL : layout_new(MAX_AXES - first, shape + first, NULL);
}

PyObject *tuple_of(int count, const Py_ssize_t *numbers, Py_ssize_t factor) {
    PyObject *tuple = PyTuple_New(count);
    for (int at = 0; tuple && at < count; at++) {
        PyObject *number = PyLong_FromSsize_t(numbers[at] * factor);
        if (number) PyTuple_SET_ITEM(tuple, at, number);
        else Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *kept_tuple(Layout *layout, PyObject **kept, const Py_ssize_t *numbers) {
    if (*kept) return Py_NewRef(*kept);
    layout_keep(layout);
    PyObject *tuple = tuple_of(layout->ndim, numbers, 1);
    Py_XSETREF(*kept, Py_XNewRef(tuple));
    layout_drop(layout);
    return tuple;
}

PyObject *layout_shape(Layout *layout) { return kept_tuple(layout, &layout->shape_tuple, layout->shape); }
PyObject *layout_strides(Layout *layout) { return kept_tuple(layout, &layout->strides_tuple, layout->strides); }

bool same_layout(const Layout *a, const Layout *b) {
    return a == b || (a->ndim == b->ndim && !memcmp(a->shape, b->shape, 2 * a->ndim * sizeof(Py_ssize_t)));
}

/* The size of a view, not counting the repeats of a broadcast. */
Py_ssize_t distinct_elements(const Layout *layout) {
    Py_ssize_t count = 1;
    for (int axis = 0; axis < layout->ndim; axis++) count *= layout->strides[axis] ? layout->shape[axis] : 1;
    return Py_MIN(count, layout->size);
}

static void find_span(Strided array, intptr_t *low, intptr_t *high) {
    *low = (intptr_t)array.address;
    *high = *low + ITEMSIZE[array.type];
    for (int axis = 0; axis < array.layout->ndim; axis++) {
        Py_ssize_t reach = (array.layout->shape[axis] - 1) * array.layout->strides[axis] * ITEMSIZE[array.type];
        *(reach < 0 ? low : high) += reach;
    }
}

Span span_of(Strided array) {
    intptr_t low = 0, high = 0;
    if (array.layout->size) find_span(array, &low, &high);
    return array.layout->size ? (Span){(char *)low, (char *)high} : (Span){array.address, array.address};
}

/* The greatest common divisor of a number and an array's steps, in bytes. */
static size_t common_step(size_t divisor, Strided array) {
    for (int axis = 0; axis < array.layout->ndim; axis++) {
        size_t step = array.layout->shape[axis] > 1 ? Py_ABS(array.layout->strides[axis]) * ITEMSIZE[array.type] : 0;
        if (step == (size_t)ITEMSIZE[array.type]) return 1;
        while (step && step != divisor) {
            size_t rest = divisor % step;
            divisor = step;
            step = rest;
        }
    }
    return divisor;
}

/* Whether two arrays may have a byte in common. Those that only interleave, as columns do, have none. */
bool overlap(Strided a, Strided b) {
    if (!a.layout->size || !b.layout->size) return false;
    intptr_t a_low, a_high, b_low, b_high;
    find_span(a, &a_low, &a_high);
    find_span(b, &b_low, &b_high);
    if (a_low >= b_high || b_low >= a_high) return false;
    Py_ssize_t period = (Py_ssize_t)common_step(common_step(0, a), b), gap = period > 1 ? (b_low - a_low) % period : 0;
    gap += gap < 0 ? period : 0;
    return gap < ITEMSIZE[a.type] || period - gap < ITEMSIZE[b.type];
}
