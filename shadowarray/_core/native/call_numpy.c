/* Calling one of NumPy's functions on our memory, as `_numpy/fallback.py` does. */
#include "core.h"

enum { MOST_SHOWN = 16, MOST_ARGUMENTS = 12 };

typedef struct {
    long calls;
    bool takes_complex, may_suit_gpu;
    PyObject *backend; /* Of the results. */
    int count;
    Handle *ours[MOST_SHOWN];
    PyObject *shown[MOST_SHOWN];
} Call;

/* NumPy cannot get at our arrays through these, nor run the user's code. */
static bool is_inert(PyObject *value) {
    if (PyArray_CheckExact(value)) return !PyDataType_REFCHK(PyArray_DESCR((PyArrayObject *)value));
    const PySliceObject *slice = PySlice_Check(value) ? (PySliceObject *)value : NULL;
    if (slice) return is_inert(slice->start) && is_inert(slice->stop) && is_inert(slice->step);
    return PyFloat_CheckExact(value) || value == Py_Ellipsis || PyLong_CheckExact(value) || value == Py_None ||
           PyBool_Check(value) || PyUnicode_CheckExact(value) || PyComplex_CheckExact(value) ||
           PyArray_IsScalar(value, Number) || PyArray_IsScalar(value, Bool) || PyArray_DescrCheck(value) ||
           PyType_CheckExact(value);
}

static bool is_complex(PyObject *value) {
    return PyComplex_Check(value) || PyArray_IsScalar(value, ComplexFloating) ||
           (PyArray_Check(value) && PyArray_ISCOMPLEX((PyArrayObject *)value));
}

/* Whether NumPy may have an array, which this prepares for that. */
static bool may_be_shown(const Call *call, Handle *x) {
    const Storage *storage = x->storage;
    if (storage->on_write || (x->type >= COMPLEX64 && !call->takes_complex)) return false;
    /* Python tells whether the GPU has a routine, and whether NumPy will only read what the GPU has. */
    if (storage->backend != hooks.cpu && storage->layout->size >= state.large) {
        bool only_reads = call->calls == READING_CALLS || call->calls == VIEWING_CALLS;
        if (!storage->at_hand || (storage->has_gpu_copy && !only_reads)) return false;
        if (call->may_suit_gpu && x->layout->size >= state.large) return false;
        if (storage->node && call->calls == READING_CALLS && (make_computed(x) != DONE || is_far(x))) return false;
    }
    switch (call->calls) {
    case CALLS_WITHOUT_OURS: return !x->layout->size && is_ready(x);
    case SMALL_CALLS:
        /* Asking drops the exports that have ended. */
        if (has_sharers(storage) && storage_is_shared(x->storage) < 0) return false;
        return is_ready(x) && x->layout->size < state.small &&
               (!storage->has_gpu_copy || move_to_host(x->storage) == DONE) && is_quiet(storage);
    case VIEWING_CALLS: return is_ready(x);
    case READING_CALLS: return make_ready(x) == DONE;
    case CALLS_NOT_WORTH_RECORDING:
        if (Py_MAX(x->layout->size, storage->node ? storage->layout->size : 0) >= state.worth_recording) return false;
    }
    return (is_ready(x) && is_quiet(storage)) || make_writable(x) == DONE;
}

static PyObject *show_ours(Call *call, Handle *x) {
    for (int at = 0; at < call->count; at++)
        if (call->ours[at] == x) return Py_NewRef(call->shown[at]);
    if (call->count == MOST_SHOWN || !may_be_shown(call, x)) return NULL;
    PyObject *shown = numpys_view(x);
    if (!shown) return NULL;
    if (!call->count || call->backend == hooks.cpu) call->backend = x->storage->backend;
    call->ours[call->count] = (Handle *)Py_NewRef(x);
    return Py_NewRef(call->shown[call->count++] = shown);
}

static PyObject *show(Call *call, PyObject *value, int depth) {
    if (is_plain(value)) return show_ours(call, (Handle *)value);
    if (call->calls == CALLS_WITHOUT_OURS && !call->takes_complex && is_complex(value)) return NULL;
    if (is_inert(value)) return Py_NewRef(value);
    if (!depth || !(PyTuple_CheckExact(value) || PyList_CheckExact(value))) return NULL;
    if (Py_SIZE(value) > MOST_SHOWN) {
        PyObject *first = PySequence_Fast_GET_ITEM(value, 0);
        return PyFloat_Check(first) || PyLong_CheckExact(first) ? Py_NewRef(value) : NULL;
    }
    PyObject *items = PySequence_List(value);
    bool has_changed = false;
    for (Py_ssize_t at = 0; items && at < PyList_GET_SIZE(items); at++) {
        PyObject *item = show(call, PyList_GET_ITEM(items, at), depth - 1);
        has_changed |= item != PyList_GET_ITEM(items, at);
        if (item) PyList_SetItem(items, at, item);
        else Py_CLEAR(items);
    }
    if (items && (!has_changed || PyTuple_Check(value)))
        Py_SETREF(items, has_changed ? PyList_AsTuple(items) : Py_NewRef(value));
    return items;
}

/* Our view for NumPy's view of an array that it was shown. */
static PyObject *same_view(Handle *x, PyArrayObject *array) {
    Py_ssize_t strides[MAX_AXES], itemsize = ITEMSIZE[x->type], moved = PyArray_BYTES(array) - address_of(x);
    bool is_writable = PyArray_ISWRITEABLE(array);
    if (OBJECT(PyArray_DESCR(array)) != dtype_of(x->type) || moved % itemsize || !PyArray_SIZE(array)) return NULL;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        strides[axis] = PyArray_STRIDE(array, axis) / itemsize;
        if (PyArray_STRIDE(array, axis) % itemsize || (is_writable && !strides[axis] && PyArray_DIM(array, axis) > 1))
            return NULL;
    }
    Layout *layout = layout_new(PyArray_NDIM(array), PyArray_DIMS(array), strides);
    Py_ssize_t offset = x->offset + moved / itemsize;
    return OBJECT(based_on(handle_view(ndarray_class, x->storage, layout, offset, x->type, is_writable), x));
}

/* What the user gets for a result, to which the caller has the one reference. */
static PyObject *taken_back(const Call *call, PyObject *result) {
    if (PyArray_CheckExact(result)) {
        for (int at = 0; at < call->count; at++) {
            if (result == call->shown[at]) return Py_NewRef(call->ours[at]);
            if (PyArray_BASE((PyArrayObject *)result) == call->shown[at])
                return same_view(call->ours[at], (PyArrayObject *)result);
        }
        return OBJECT(taken_over(ndarray_class, call->backend, result));
    }
    if (!PyTuple_Check(result) && !PyList_Check(result)) return Py_NewRef(result);
    bool is_list = PyList_CheckExact(result) && Py_SIZE(result) && PyArray_CheckExact(PyList_GET_ITEM(result, 0));
    if (!(is_list || (PyTuple_CheckExact(result) && Py_SIZE(result) <= MOST_SHOWN)) || Py_REFCNT(result) > 1) return NULL;
    PyObject *parts = is_list ? PyList_New(Py_SIZE(result)) : PyTuple_New(Py_SIZE(result));
    for (Py_ssize_t at = 0; parts && at < Py_SIZE(parts); at++) {
        PyObject *part = taken_back(call, PySequence_Fast_GET_ITEM(result, at));
        if (part) PySequence_Fast_ITEMS(parts)[at] = part;
        else Py_CLEAR(parts);
    }
    return parts;
}

/* Whatever NumPy has kept of an array makes its storage shared. */
static int note_what_is_kept(const Call *call) {
    for (int at = 0; at < call->count; at++) {
        if (Py_REFCNT(call->shown[at]) > 1 &&
            status_of(CALL(hooks.share, OBJECT(call->ours[at]), call->shown[at])) == FAILED)
            return FAILED;
    }
    return DONE;
}

/* Have Python take a result back. It takes over the caller's reference, so that Python can count the others. */
static PyObject *finish_in_python(const Call *call, PyObject *result, PyObject *const *args, Py_ssize_t count) {
    PyObject *box = Py_BuildValue("[N]", result), *given = PyTuple_New(count), *shown = PyTuple_New(call->count);
    result = NULL;
    if (box && given && shown && note_what_is_kept(call) == DONE) {
        for (Py_ssize_t at = 0; at < count; at++) PyTuple_SET_ITEM(given, at, Py_NewRef(args[at]));
        for (int at = 0; at < call->count; at++) PyTuple_SET_ITEM(shown, at, Py_NewRef(call->shown[at]));
        result = CALL(hooks.taken_back, box, given, shown);
    }
    Py_XDECREF(box);
    Py_XDECREF(given);
    Py_XDECREF(shown);
    return result;
}

/* Whether NumPy's assignment, which may read what it has just written, cannot meet the target in a key or a value. */
static bool is_apart(const Handle *x, PyObject *object, int depth) {
    if (is_plain(object) || PyArray_Check(object))
        return !has_sharers(x->storage) && !(is_plain(object) && ((Handle *)object)->storage == x->storage);
    for (Py_ssize_t at = 0; depth && PyTuple_CheckExact(object) && at < PyTuple_GET_SIZE(object); at++)
        if (!is_apart(x, PyTuple_GET_ITEM(object, at), depth - 1)) return false;
    return true;
}

static bool has_name(PyObject *names, const char *name) {
    for (Py_ssize_t at = 0; names && at < PyTuple_GET_SIZE(names); at++)
        if (!PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, at), name)) return true;
    return false;
}

PyObject *call_numpy(PyObject *function, long calls, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Call call;
    call.calls = calls & ~(WITHOUT_COMPLEX | WITH_WHERE | OF_INTEGERS | UNLESS_FOR_GPU);
    call.may_suit_gpu = calls & UNLESS_FOR_GPU;
    call.backend = home_of(ndarray_class);
    call.takes_complex = !(calls & WITHOUT_COMPLEX);
    call.count = 0;
    Py_ssize_t all = count + (names ? PyTuple_GET_SIZE(names) : 0), done = 0;
    if (all > MOST_ARGUMENTS || !call.backend || start_timing()) return NULL;
    if (has_name(names, "device") || (calls & WITH_WHERE && !has_name(names, "where"))) return NULL;
    bool has_only_axis = count && count <= 2 && all - count == has_name(names, "axis");
    if (calls & OF_INTEGERS && !(has_only_axis && is_plain(args[0]) && ((Handle *)args[0])->type <= UINT64)) return NULL;
    if (function == hooks.setitem && count == 3 && is_plain(args[0]))
        if (!is_apart((Handle *)args[0], args[1], 1) || !is_apart((Handle *)args[0], args[2], 0)) return NULL;
    if (call.calls == METHOD_CALLS && is_called_by_library()) return NULL;
    PyObject *theirs[MOST_ARGUMENTS], *result = NULL;
    for (; done < all; done++)
        if (!(theirs[done] = !done && call.calls == METHOD_CALLS ? Py_NewRef(args[0]) : show(&call, args[done], 3)))
            break;
    double start = start_long_timing();
    if (done == all) result = PyObject_Vectorcall(function, theirs, count, names);
    if (result && start && !is_brief(start)) {
        PyObject *name = PyObject_GetAttrString(function, "__name__");
        if (!name) PyErr_Clear();
        if (report("fallback", name ? name : function, start) == FAILED) Py_CLEAR(result);
        Py_XDECREF(name);
    }
    while (done--) Py_DECREF(theirs[done]);

    PyObject *ours = result ? taken_back(&call, result) : NULL;
    if (result && !ours && !PyErr_Occurred()) {
        ours = finish_in_python(&call, result, args, all);
    } else {
        Py_XDECREF(result);
        if (ours && note_what_is_kept(&call) == FAILED) Py_CLEAR(ours);
    }
    while (call.count--) {
        Py_DECREF(call.ours[call.count]);
        Py_DECREF(call.shown[call.count]);
    }
    return ours;
}
