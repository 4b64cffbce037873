/* Views and single elements: basic indexing, iteration, transposes and reshapes. */
#include "core.h"

typedef struct {
    int ndim;
    bool has_ellipsis;
    Py_ssize_t offset, shape[MAX_AXES], strides[MAX_AXES];
} Selection;

static bool add_axis(Selection *selection, Py_ssize_t size, Py_ssize_t stride) {
    if (selection->ndim == MAX_AXES) return false;
    selection->shape[selection->ndim] = size;
    selection->strides[selection->ndim++] = stride;
    return true;
}

static bool add_slice(Selection *selection, const PySliceObject *slice, Py_ssize_t size, Py_ssize_t stride) {
    Py_ssize_t step = 1;
    if (slice->step != Py_None && !(read_index(slice->step, &step) && step && step != PY_SSIZE_T_MIN)) return false;
    Py_ssize_t start = step < 0 ? PY_SSIZE_T_MAX : 0, stop = step < 0 ? PY_SSIZE_T_MIN : PY_SSIZE_T_MAX;
    if (slice->start != Py_None && !read_index(slice->start, &start)) return false;
    if (slice->stop != Py_None && !read_index(slice->stop, &stop)) return false;
    size = PySlice_AdjustIndices(size, &start, &stop, step);
    selection->offset += size ? start * stride : 0;
    return add_axis(selection, size, size > 1 ? stride * step : stride);
}

/* False for a key that has arrays or is wrong. */
static bool select_by(const Handle *x, PyObject *key, Selection *selection) {
    const Layout *layout = x->layout;
    bool is_tuple = PyTuple_CheckExact(key);
    PyObject **keys = is_tuple ? PySequence_Fast_ITEMS(key) : &key;
    Py_ssize_t count = is_tuple ? PyTuple_GET_SIZE(key) : 1, index;
    selection->ndim = 0;
    selection->has_ellipsis = false;
    selection->offset = x->offset;
    int axis = 0;
    for (Py_ssize_t at = 0; at < count; at++) {
        if (keys[at] == Py_None) {
            if (!add_axis(selection, 1, 0)) return false;
        } else if (keys[at] == Py_Ellipsis) {
            if (selection->has_ellipsis) return false;
            selection->has_ellipsis = true;
            Py_ssize_t end = layout->ndim;
            for (Py_ssize_t later = at + 1; later < count; later++) end -= keys[later] != Py_None;
            for (; axis < end; axis++)
                if (!add_axis(selection, layout->shape[axis], layout->strides[axis])) return false;
        } else if (axis == layout->ndim) {
            return false;
        } else if (PySlice_Check(keys[at])) {
            if (!add_slice(selection, (PySliceObject *)keys[at], layout->shape[axis], layout->strides[axis]))
                return false;
            axis++;
        } else {
            Py_ssize_t size = layout->shape[axis];
            if (!read_index(keys[at], &index) || index < -size || index >= size) return false;
            selection->offset += (index < 0 ? index + size : index) * layout->strides[axis++];
        }
    }
    for (; axis < layout->ndim; axis++)
        if (!add_axis(selection, layout->shape[axis], layout->strides[axis])) return false;
    return true;
}

static Handle *view(Handle *x, int ndim, const Py_ssize_t *shape, const Py_ssize_t *strides, Py_ssize_t offset) {
    Layout *layout = ndim ? layout_new(ndim, shape, strides) : layout_keep(scalar_layout);
    return based_on(handle_view(Py_TYPE(x), x->storage, layout, offset, x->type, x->writable), x);
}

/* A single element is a copy. */
static PyObject *element_at(Handle *x, Py_ssize_t offset) {
    if (is_tracked(x)) return NULL;
    bool is_ndarray = Py_IS_TYPE(x, ndarray_class);
    if (is_direct(x) || (is_ndarray && is_ready(x))) {
        char *address = x->storage->memory.address + offset * ITEMSIZE[x->type];
        return is_ndarray ? scalar_at(address, x->type) : element_like(x, x->type, address);
    }
    if (is_ndarray && !x->storage->on_cpu) return NULL;
    if (is_ndarray && !x->storage->node) {
        Element value;
        char *address = x->storage->memory.address + offset * ITEMSIZE[x->type];
        return read_element(x->storage->mirror, address, x->type, &value) == DONE ? scalar_at(value.bytes, x->type) : NULL;
    }
    Operand operand = {view(x, 0, NULL, NULL, offset), x->type};
    Route route = cast_route(x->type, x->type);
    PyObject *result = operand.array ? apply_route(&route, &operand) : NULL;
    Py_XDECREF(operand.array);
    return is_ndarray ? as_scalar(result) : result;
}

PyObject *get_item(Handle *x, PyObject *key) {
    Selection selection;
    if (!select_by(x, key, &selection)) return select_items(x, key);
    if (!selection.ndim && !selection.has_ellipsis) return element_at(x, selection.offset);
    return OBJECT(view(x, selection.ndim, selection.shape, selection.strides, selection.offset));
}

int set_item(Handle *x, PyObject *key, PyObject *object) {
    Selection selection;
    Operand value;
    if (!x->writable || (state.tapes && (is_tracked(x) || holds_tracked(&object, 1, 3)))) return DECLINED;
    int is_watched =
        Py_IS_TYPE(x, ndarray_class) && x->type != FLOAT64 && x->type > UINT64 ? errors_are_watched() : false;
    if (is_watched) return is_watched < 0 ? FAILED : DECLINED;
    if (!select_by(x, key, &selection)) return assign_items(x, key, object);
    if (!read_operand(object, &value)) {
        PyObject *shared = OBJECT(shared_array(Py_TYPE(x), x->storage->backend, object));
        int status = shared ? set_item(x, key, shared) : PyErr_Occurred() ? FAILED : DECLINED;
        Py_XDECREF(shared);
        return status;
    }
    if (!value.array && !round_scalar(&value, x->type)) return DECLINED;
    bool is_element = value.type == x->type && (!value.array || (!value.array->layout->ndim && is_ready(value.array)));
    if (!selection.ndim && is_element && is_quiet(x->storage) && is_direct(x)) {
        char *address = x->storage->memory.address + selection.offset * ITEMSIZE[x->type];
        copy_element(address, value.array ? address_of(value.array) : value.value.bytes, x->type);
        return DONE;
    }
    Handle *target = view(x, selection.ndim, selection.shape, selection.strides, selection.offset);
    int status = target ? assign(target, &value) : FAILED;
    Py_XDECREF(target);
    return status;
}

typedef struct {
    PyObject_HEAD
    Handle *array;
    Py_ssize_t position;
} Iterator;

PyObject *iterate(Handle *x) {
    Iterator *iterator = x->layout->ndim ? PyObject_New(Iterator, &IteratorType) : NULL;
    if (!iterator) return NULL;
    iterator->array = (Handle *)Py_NewRef(x);
    iterator->position = 0;
    return OBJECT(iterator);
}

static PyObject *iterator_next(PyObject *object) {
    Iterator *iterator = (Iterator *)object;
    Handle *x = iterator->array;
    const Layout *layout = x->layout;
    if (!layout->ndim || iterator->position >= layout->shape[0]) return NULL;
    Py_ssize_t position = iterator->position++, offset = x->offset + position * layout->strides[0];
    if (layout->ndim > 1) return OBJECT(view(x, layout->ndim - 1, layout->shape + 1, layout->strides + 1, offset));
    PyObject *element = element_at(x, offset);
    return element || PyErr_Occurred() ? element : PySequence_GetItem(OBJECT(x), position);
}

static void iterator_dealloc(PyObject *object) {
    Py_DECREF(((Iterator *)object)->array);
    PyObject_Free(object);
}

PyTypeObject IteratorType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.Iterator",
    .tp_basicsize = sizeof(Iterator),
    .tp_dealloc = iterator_dealloc,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = iterator_next,
};

PyObject *transposed(Handle *x) {
    const Layout *layout = x->layout;
    Py_ssize_t shape[layout->ndim + 1], strides[layout->ndim + 1];
    for (int axis = 0; axis < layout->ndim; axis++) {
        shape[layout->ndim - 1 - axis] = layout->shape[axis];
        strides[layout->ndim - 1 - axis] = layout->strides[axis];
    }
    return OBJECT(view(x, layout->ndim, shape, strides, x->offset));
}

PyObject *flipped(Handle *x) {
    const Layout *layout = x->layout;
    Py_ssize_t strides[layout->ndim + 1], offset = x->offset;
    for (int axis = 0; axis < layout->ndim; axis++) {
        strides[axis] = -layout->strides[axis];
        offset += (layout->shape[axis] - 1) * layout->strides[axis];
    }
    return layout->size > 1 ? OBJECT(view(x, layout->ndim, layout->shape, strides, offset)) : NULL;
}

/* The number of axes in some ints or one tuple of them, or -1. */
int read_shape(PyObject *const *sizes, Py_ssize_t count, Py_ssize_t *shape) {
    if (count == 1 && PyTuple_CheckExact(sizes[0])) {
        count = PyTuple_GET_SIZE(sizes[0]);
        sizes = PySequence_Fast_ITEMS(sizes[0]);
    }
    for (Py_ssize_t axis = 0; axis < count; axis++)
        if (axis == MAX_AXES || !read_index(sizes[axis], &shape[axis])) return -1;
    return (int)count;
}

/* Of a contiguous array. Without sizes it is flattened. */
PyObject *reshaped(Handle *x, PyObject *const *sizes, Py_ssize_t count) {
    Py_ssize_t shape[MAX_AXES] = {-1}, known = 1, size = x->layout->size;
    int ndim = count ? read_shape(sizes, count, shape) : 1, unknown = -1;
    if (ndim < 0 || !size || !x->layout->contiguous) return NULL;
    for (int axis = 0; axis < ndim; axis++) {
        if (shape[axis] == -1 && unknown < 0) unknown = axis;
        else if (shape[axis] < 1 || __builtin_mul_overflow(known, shape[axis], &known)) return NULL;
    }
    if (unknown >= 0) known *= shape[unknown] = size / known;
    return known == size ? OBJECT(view(x, ndim, shape, NULL, x->offset)) : NULL;
}
