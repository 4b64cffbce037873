/* Subscripts with arrays in them, on the CPU. Python words the errors, and fuses large reads through integers. */
#include "core.h"

enum { BYTES_PER_TASK = 1 << 15 };

typedef struct {
    const char *from, *positions;
    char *to;
    Py_ssize_t rows, row_bytes;
    int type;
    bool is_outside;
} Taking;

static inline __attribute__((always_inline)) void
take_from(Taking *taking, int64_t first, int64_t last, int type, Py_ssize_t bytes) {
    const Taking given = *taking;
    for (Py_ssize_t at = first; at < last; at++) {
        int64_t position = integer_at(given.positions + at * ITEMSIZE[type], type);
        uint64_t row = (uint64_t)position + (position < 0 ? given.rows : 0);
        if (row < (uint64_t)given.rows) memcpy(given.to + at * bytes, given.from + row * bytes, bytes);
        else __atomic_store_n(&taking->is_outside, true, __ATOMIC_RELAXED);
    }
}

static void take(void *job, void *unused, int64_t first, int64_t last) {
    Taking *taking = job;
#define TAKE(bytes) \
    if (taking->type == INT64) take_from(taking, first, last, INT64, bytes); \
    else take_from(taking, first, last, taking->type, bytes)
    EACH_SIZE(taking->row_bytes, TAKE)
}

static bool takes_rows(const Handle *x, const Handle *index) {
    const Layout *layout = x->layout;
    return index->type >= INT8 && index->type <= UINT32 && index->layout->ndim && index->layout->contiguous &&
           layout->contiguous && layout->ndim && layout->size && layout->ndim + index->layout->ndim <= MAX_AXES;
}

/* Both are computed, and the caller holds the lock. */
static PyObject *take_rows(Handle *x, Handle *index) {
    Py_ssize_t shape[MAX_AXES], rows = x->layout->shape[0], bytes = x->layout->size / rows * ITEMSIZE[x->type];
    int first = index->layout->ndim, rest = x->layout->ndim - 1;
    memcpy(shape, index->layout->shape, first * sizeof *shape);
    memcpy(shape + first, x->layout->shape + 1, rest * sizeof *shape);
    Layout *layout = layout_new(first + rest, shape, NULL);
    Handle *result = layout ? handle_allocate(Py_TYPE(x), x->storage->backend, layout, x->type) : NULL;
    layout_drop(layout);
    if (!result) return NULL;
    Taking taking = {address_of(x), address_of(index), address_of(result), rows, bytes, index->type};
    if (share_out(take, &taking, index->layout->size, BYTES_PER_TASK / bytes + 1) == FAILED || taking.is_outside)
        Py_CLEAR(result);
    return OBJECT(result);
}

/* A key that is one array, as ours. */
static Handle *array_in(const Handle *x, PyObject *key) {
    Handle *array = is_plain(key) ? (Handle *)Py_NewRef(key) : shared_array(Py_TYPE(x), x->storage->backend, key);
    if (array && !array->storage->on_cpu) Py_CLEAR(array);
    return array;
}

static int make_both_ready(Handle *a, Handle *b) {
    if (is_ready(a) && is_ready(b)) return DONE;
    int status = evaluate_storages((Storage *[]){a->storage, b->storage}, 2);
    if (status != DONE) return status;
    return is_too_far_to_select(a) || is_too_far_to_select(b) ? DECLINED : reach(a) == DONE ? reach(b) : FAILED;
}

/* For the runner's `--profile`, which should see the program as it runs without. */
static int note_time(const char *name, double start) {
    PyObject *label = start ? PyUnicode_FromString(name) : NULL;
    int status = !start ? DONE : label ? report("fallback", label, start) : FAILED;
    Py_XDECREF(label);
    return status;
}

static PyObject *read_through(Handle *x, Handle *key) {
    bool is_mask = masks_rows(x, key);
    if (!is_mask) {
        if (!takes_rows(x, key) || (!is_ready(x) && x->storage->layout->size >= state.worth_recording)) return NULL;
        if ((double)key->layout->size * (double)(x->layout->size / x->layout->shape[0]) >= (double)state.worth_recording)
            return NULL;
    }
    if (lock() == FAILED) return NULL;
    bool are_ready = make_both_ready(x, key) == DONE;
    double start = are_ready ? start_long_timing() : 0;
    PyObject *result = !are_ready ? NULL : is_mask ? read_masked(x, key) : take_rows(x, key);
    if (result && note_time("ndarray.__getitem__", start) == FAILED) Py_CLEAR(result);
    unlock();
    return result;
}

/* Whether a key has arrays of ours, NumPy's or lists, of which none is long or one is a mask. */
static bool is_numpys_work(const Handle *x, PyObject *key) {
    bool is_tuple = PyTuple_CheckExact(key), has_array = false, is_long = false, has_mask = false;
    for (Py_ssize_t at = 0; at < (is_tuple ? PyTuple_GET_SIZE(key) : 1); at++) {
        PyObject *part = is_tuple ? PyTuple_GET_ITEM(key, at) : key;
        Py_ssize_t size = 0;
        if (is_plain(part) && ((Handle *)part)->layout->ndim) {
            size = ((Handle *)part)->layout->size;
            has_mask |= ((Handle *)part)->type == BOOL;
        } else if (PyArray_CheckExact(part) && PyArray_NDIM((PyArrayObject *)part)) {
            size = PyArray_SIZE((PyArrayObject *)part);
            has_mask |= PyArray_ISBOOL((PyArrayObject *)part);
        } else if (!PyList_CheckExact(part)) {
            continue;
        }
        has_array = true;
        is_long |= size >= state.worth_recording;
    }
    bool is_cheap = is_ready(x) || x->storage->layout->size < state.worth_recording;
    return Py_IS_TYPE(x, ndarray_class) && has_array && (has_mask || (is_cheap && !is_long));
}

static bool is_ours_to_select(const Handle *x) { return !state.tapes && x->storage->on_cpu && !is_in_profile_block(); }

static bool may_be_on_gpu(const Handle *x) { return x->storage->has_gpu_copy || x->storage->node; }

/* See `_numpy/selected.py`. */
static PyObject *uncounted(Handle *x, PyObject *key) {
    Handle *mask = (Handle *)key;
    PyObject *backend = x->storage->backend;
    if (!is_movable(backend) || x->layout->size < Py_MAX(state.large, 2) || !Py_IS_TYPE(x, ndarray_class)) return NULL;
    if (!Py_IS_TYPE(key, ndarray_class) || mask->type != BOOL || mask->storage->backend != backend) return NULL;
    if (mask->layout->ndim != x->layout->ndim || memcmp(mask->layout->shape, x->layout->shape, x->layout->ndim * sizeof(Py_ssize_t)))
        return NULL;
    PyObject *found = may_be_on_gpu(x) || may_be_on_gpu(mask) ? CALL(hooks.uncounted, OBJECT(x), key) : NULL;
    if (found == Py_None) Py_CLEAR(found);
    return found;
}

PyObject *select_items(Handle *x, PyObject *key) {
    PyObject *later = uncounted(x, key);
    if (later || PyErr_Occurred()) return later;
    if (!is_ours_to_select(x)) return NULL;
    Handle *array = array_in(x, key);
    PyObject *result = array ? read_through(x, array) : NULL;
    bool is_large_read = array && takes_rows(x, array) && array->layout->size;
    Py_XDECREF(array);
    if (result || PyErr_Occurred() || is_large_read || !is_numpys_work(x, key)) return result;
    return call_numpy(hooks.getitem, READING_CALLS, (PyObject *[]){OBJECT(x), key}, 2, NULL);
}

/* One value through a pending mask, or into a pending array, is a `where`, which fuses. */
static int write_where(Handle *x, Handle *mask, Operand *value) {
    Route route = {APPLY_OP, hooks.where, NULL, x->type, .count = 3, .types = {BOOL, x->type, x->type}};
    return write_route(x, &route, (Operand[]){{mask, BOOL}, *value, {x, x->type}});
}

static int write_through(Handle *x, Handle *mask, PyObject *object) {
    Operand value;
    if (!masks_rows(x, mask) || !read_operand(object, &value) || !round_scalar(&value, x->type)) return DECLINED;
    Handle *rows = value.array;
    if (value.type != x->type || x->storage->on_write || (rows && !rows->storage->on_cpu)) return DECLINED;
    if (!rows && mask->layout->ndim == x->layout->ndim && x->layout->size >= state.small &&
        !(is_ready(x) && is_ready(mask)) && !has_sharers(x->storage))
        return write_where(x, mask, &value);
    if (lock() == FAILED) return FAILED;
    int status = make_both_ready(mask, rows ? rows : mask);
    if (status == DONE) status = is_far(x) ? DECLINED : make_writable(x);
    if (status == DONE && rows && overlap(strided_of(rows), strided_of(x))) status = DECLINED;
    double start = status == DONE ? start_long_timing() : 0;
    if (status == DONE) status = write_masked(x, mask, &value);
    if (status == DONE) status = note_time("ndarray.__setitem__", start);
    unlock();
    return status;
}

/* The array is writable, and no `errstate` watches a cast to its dtype. */
int assign_items(Handle *x, PyObject *key, PyObject *value) {
    if (!is_ours_to_select(x)) return DECLINED;
    Handle *array = array_in(x, key);
    int status = array ? write_through(x, array, value) : PyErr_Occurred() ? FAILED : DECLINED;
    Py_XDECREF(array);
    if (status != DECLINED || !is_numpys_work(x, key)) return status;
    /* Python has a `where` for more masks than we do, and its casts give no warnings. */
    Operand given;
    if (!read_operand(value, &given) || !round_scalar(&given, x->type) || given.type != x->type) return DECLINED;
    if (!given.array && !is_ready(x) && x->layout->size >= state.worth_recording) return DECLINED;
    PyObject *result = call_numpy(hooks.setitem, ALL_CALLS, (PyObject *[]){OBJECT(x), key, value}, 3, NULL);
    return result || PyErr_Occurred() ? status_of(result) : DECLINED;
}
