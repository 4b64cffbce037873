/* Between our arrays and NumPy's, without a copy. */
#include "core.h"

/* An array on the memory of a plain ndarray with no negative strides, if it is of one of our dtypes. With `sharers`,
 * others may write it. */
static Handle *array_on(PyTypeObject *cls, PyObject *backend, PyObject *object, PyObject *sharers) {
    PyArrayObject *array = (PyArrayObject *)object;
    int type = PyArray_CheckExact(object) ? type_named(OBJECT(PyArray_DESCR(array))) : -1;
    if (type < 0 || !PyArray_ISALIGNED(array) || !PyArray_NDIM(array) || !PyArray_SIZE(array)) return NULL;
    Py_ssize_t strides[MAX_AXES], span = 1;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_STRIDE(array, axis) < 0 || PyArray_STRIDE(array, axis) % ITEMSIZE[type]) return NULL;
        strides[axis] = PyArray_STRIDE(array, axis) / ITEMSIZE[type];
        span += strides[axis] * (PyArray_DIM(array, axis) - 1);
    }
    Layout *layout = layout_new(PyArray_NDIM(array), PyArray_DIMS(array), strides);
    Layout *whole = !layout ? NULL : layout->contiguous ? layout_dense(layout) : layout_new(1, &span, NULL);
    Storage *storage = whole ? storage_new(backend, whole, type) : NULL;
    layout_drop(whole);
    if (!storage) {
        layout_drop(layout);
        return NULL;
    }
    storage->memory = memory_of(Py_NewRef(object));
    storage->sharers = Py_XNewRef(sharers);
    Handle *x = handle_view(cls, storage, layout, 0, type, PyArray_ISWRITEABLE(array));
    Py_DECREF(storage);
    return x;
}

/* An operand for the length of one operation, which therefore runs at once. */
Handle *shared_array(PyTypeObject *cls, PyObject *backend, PyObject *object) {
    return array_on(cls, is_movable(backend) ? backend : hooks.cpu, object, hooks.always_shared);
}

/* Of `(cls, backend, an ndarray)`: an array on its memory that passes for private, or None. */
FAST_FUNCTION(private_view) {
    if (!takes(count, 3, 3) || !is_array_class(args[0])) return NULL;
    Handle *x = array_on((PyTypeObject *)args[0], args[1], args[2], NULL);
    return x || PyErr_Occurred() ? OBJECT(x) : Py_NewRef(Py_None);
}

static Handle *empty_like(PyTypeObject *cls, PyObject *backend, PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    int type = type_named(OBJECT(PyArray_DESCR(array)));
    Layout *layout = type < 0 ? NULL : layout_new(PyArray_NDIM(array), PyArray_DIMS(array), NULL);
    Handle *x = layout ? handle_allocate(cls, backend, layout, type) : NULL;
    layout_drop(layout);
    return x;
}

/* A result of NumPy's as our own, if nobody else has it or its memory. The caller has the one reference. */
Handle *taken_over(PyTypeObject *cls, PyObject *backend, PyObject *object) {
    for (PyArrayObject *array = (PyArrayObject *)object; array; array = (PyArrayObject *)PyArray_BASE(array)) {
        if (!PyArray_CheckExact(array) || Py_REFCNT(array) > 1 || ((PyArrayObject_fields *)array)->weakreflist) break;
        if (!PyArray_ISWRITEABLE(array) || !PyArray_ISONESEGMENT(array)) break;
        if (PyArray_BASE(array)) continue;
        if (!PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA)) break;
        return PyArray_SIZE((PyArrayObject *)object) ? array_on(cls, backend, object, NULL) : empty_like(cls, backend, object);
    }
    return NULL;
}

/* NumPy's view of a computed array on the CPU. Any view of that keeps it alive, since its base is no ndarray. */
PyObject *numpys_view(Handle *x) {
    PyObject *owner = x->storage->memory.owner, *base = PyArray_Check(owner) ? PyCell_New(owner) : Py_NewRef(owner);
    PyObject *array = base ? data_at(NULL, (Memory){base, address_of(x)}, x->type, x->layout, 0) : NULL;
    Py_XDECREF(base);
    if (array && !x->writable) PyArray_CLEARFLAGS((PyArrayObject *)array, NPY_ARRAY_WRITEABLE);
    return array;
}
