/* Products of vectors and matrices, on the inner loop of NumPy's `matmul` and so with its bits, or as a kernel's sum. */
#include "core.h"

enum { RELEASES_GIL_FROM = 1 << 15 };

/* As NumPy passes it, which selects the BLAS routine. An axis below 0 or past the last is one that a vector lacks. */
static npy_intp step_along(const Handle *x, int axis) {
    return axis < 0 || axis >= x->layout->ndim ? 0 : x->layout->strides[axis] * ITEMSIZE[x->type];
}

/* Python reads such an array from its source. The tape keeps its values as these. */
static bool is_pending_copy(const Handle *x) {
    const Node *node = x->storage->node;
    return node && node->attr == hooks.cast && node->count == 1 && node->inputs[0]->type == node->type &&
        node->layout->size >= state.large_factor;
}

static bool is_long_vector(PyObject *object) {
    const Handle *x = (Handle *)object;
    return is_plain(object) && x->layout->size >= state.long_vector && x->type == FLOAT64 && x->layout->ndim == 1 &&
           x->layout->contiguous && x->storage->on_cpu;
}

/* The caller holds the lock. This never declines, since BLAS would then give other bits. */
static PyObject *summed_product(Handle *a, Handle *b, PyObject *attrs) {
    Operand operands[] = {{a, FLOAT64}, {b, FLOAT64}};
    bool now;
    int status = prepare(operands, 2, &now);
    if (status == DECLINED) {
        status = evaluate_storages((Storage *[]){a->storage, b->storage}, 2);
        now = true;
    }
    Route multiply = {APPLY_OP, PyTuple_GET_ITEM(attrs, 0), NULL, FLOAT64, .count = 2, .types = {FLOAT64, FLOAT64}};
    Node *terms = status == DONE ? node_of_route(&multiply, operands, a->layout) : NULL;
    Node *total = terms ? node_new(REDUCE, FLOAT64, scalar_layout, PyTuple_GET_ITEM(attrs, 1), &terms, 1) : NULL;
    if (total) total->strided = layout_keep(a->layout);
    Py_XDECREF(terms);
    return array_of(a, total, now);
}

/* It declines all but two long vectors. */
PyObject *vector_product(PyObject *left, PyObject *right) {
    static PyObject *attrs;
    Handle *a = (Handle *)left, *b = (Handle *)right;
    if (!state.may_wait || !is_long_vector(left) || !is_long_vector(right) || a->layout->size != b->layout->size)
        return NULL;
    if ((!attrs && !(attrs = PyObject_CallNoArgs(hooks.vector_product))) || lock() == FAILED) return NULL;
    PyObject *result = summed_product(a, b, attrs);
    unlock();
    return result;
}

PyObject *matmul(PyObject *ufunc, PyObject *left, PyObject *right) {
    static Loop loops[DTYPES];
    static PyObject *label;
    if (!is_plain(left) || !is_plain(right)) return NULL;
    Handle *a = (Handle *)left, *b = (Handle *)right;
    int type = a->type, a_ndim = a->layout->ndim, b_ndim = b->layout->ndim, ndim = 0;
    if (type != b->type || type == FLOAT16 || type == BFLOAT16 || !a->storage->on_cpu || !b->storage->on_cpu)
        return NULL;
    if (!a_ndim || a_ndim > 2 || !b_ndim || b_ndim > 2) return NULL;
    npy_intp rows = a_ndim == 2 ? a->layout->shape[0] : 1, columns = b_ndim == 2 ? b->layout->shape[1] : 1;
    npy_intp inner = b->layout->shape[0];
    if (a->layout->shape[a_ndim - 1] != inner || (double)rows * (double)columns > INT32_MAX) return NULL;
    PyObject *summed = vector_product(left, right);
    if (summed || PyErr_Occurred()) return summed;
    Py_ssize_t size = Py_MAX(a->layout->size, b->layout->size);
    bool is_short = inner <= state.short_row && !(1 < columns && columns < state.full_row);
    bool is_from_memory = size >= state.uncached && a_ndim + b_ndim < 4;
    if (size >= state.large_factor && (type <= UINT64 || is_short || is_from_memory)) return NULL;
    if (is_pending_copy(a) || is_pending_copy(b)) return NULL;
    if (!loops[type].function) loops[type] = loop_of(ufunc, 2, (int[]){type, type}, type);
    if (!label && !(label = PyUnicode_InternFromString("matmul"))) return NULL;
    if (!(is_ready(a) && is_ready(b)) && evaluate_storages((Storage *[]){a->storage, b->storage}, 2) != DONE)
        return NULL;

    Py_ssize_t shape[2];
    if (a_ndim == 2) shape[ndim++] = rows;
    if (b_ndim == 2) shape[ndim++] = columns;
    Layout *layout = loops[type].function ? layout_new(ndim, shape, NULL) : NULL;
    Handle *result = layout ? handle_allocate(Py_TYPE(a), layout, type) : NULL;
    layout_drop(layout);
    if (!result) return NULL;
    char *pointers[] = {address_of(a), address_of(b), address_of(result)};
    npy_intp sizes[] = {1, rows, inner, columns}, steps[] = {
        0, 0, 0, step_along(a, a_ndim - 2), step_along(a, a_ndim - 1), step_along(b, 0), step_along(b, 1),
        step_along(result, a_ndim - 2), step_along(result, a_ndim - 1),
    };
    double start = start_timing();
    PyThreadState *thread = (double)a->layout->size * (double)columns >= RELEASES_GIL_FROM ? PyEval_SaveThread() : NULL;
    loops[type].function(pointers, sizes, steps, loops[type].data);
    if (thread) PyEval_RestoreThread(thread);
    if (PyErr_Occurred() || (start && report("fallback", label, start) == FAILED)) Py_CLEAR(result);
    return OBJECT(result);
}
