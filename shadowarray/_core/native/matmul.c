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

/* From `_standard/products.py`: False for NumPy's loop, True for Python, or the attributes of a kernel's sum. */
static PyObject *way_of(Handle *a, Handle *b) {
    Layout *left = a->layout, *right = b->layout;
    if (Py_MAX(left->size, right->size) < (left->ndim + right->ndim == 2 ? state.long_vector : state.large_factor))
        Py_RETURN_FALSE;
    PyObject *first = layout_shape(left), *second = first ? layout_shape(right) : NULL;
    PyObject *are_dense = left->contiguous && right->contiguous && state.may_wait ? Py_True : Py_False;
    PyObject *way = second ? CALL(hooks.product_way, dtype_of(a->type), first, second, are_dense) : NULL;
    Py_XDECREF(first);
    Py_XDECREF(second);
    return way;
}

static bool can_multiply(PyObject *left, PyObject *right, int most_axes) {
    if (!is_plain(left) || !is_plain(right)) return false;
    Handle *a = (Handle *)left, *b = (Handle *)right;
    int type = a->type, a_ndim = a->layout->ndim, b_ndim = b->layout->ndim;
    return type == b->type && type != FLOAT16 && type != BFLOAT16 && a->storage->on_cpu &&
           a->storage->backend == b->storage->backend && a_ndim && a_ndim <= most_axes && b_ndim && b_ndim <= most_axes &&
           a->layout->shape[a_ndim - 1] == b->layout->shape[0];
}

/* The sums of `a * b` that have the layout `sums`. This never declines, since BLAS would then give other bits. */
static PyObject *summed_product(Handle *a, Handle *b, PyObject *attrs, Layout *sums) {
    if (lock() == FAILED) return NULL;
    int type = a->type;
    Operand operands[] = {{a, type}, {b, type}};
    bool now;
    int status = prepare(operands, 2, &now);
    if (status == DECLINED) {
        status = evaluate_storages((Storage *[]){a->storage, b->storage}, 2);
        now = true;
    }
    Route multiply = {APPLY_OP, PyTuple_GET_ITEM(attrs, 0), NULL, type, .count = 2, .types = {type, type}};
    Layout *dense = status == DONE ? layout_dense(a->layout) : NULL;
    Node *terms = dense ? node_of_route(&multiply, operands, dense) : NULL;
    layout_drop(dense);
    Node *total = terms ? node_new(REDUCE, type, sums, PyTuple_GET_ITEM(attrs, 1), &terms, 1) : NULL;
    if (total) total->strided = layout_keep(a->layout);
    Py_XDECREF(terms);
    PyObject *result = array_of(a, total, now);
    unlock();
    return result;
}

/* A product that Python's rule does not leave to NumPy's loop. It declines all but a kernel's sum. */
static PyObject *own_product(Handle *a, Handle *b, bool *is_numpys) {
    PyObject *way = way_of(a, b), *result = way && PyTuple_Check(way) ? summed_product(a, b, way, scalar_layout) : NULL;
    *is_numpys = way == Py_False;
    Py_XDECREF(way);
    return result;
}

PyObject *vector_product(PyObject *left, PyObject *right) {
    bool is_numpys;
    return can_multiply(left, right, 1) ? own_product((Handle *)left, (Handle *)right, &is_numpys) : NULL;
}

static bool is_large_and_far(const Handle *x) { return x->layout->size >= state.large && is_far(x); }

/* As `work_of_product` in `_runtime/placement.py` counts. */
static bool may_suit_gpu(const Handle *a, const Handle *b, double terms) {
    double sizes = (double)Py_MAX(a->layout->size, b->layout->size);
    return fmax(terms, 16 * sizes) >= (double)state.large_product * (double)state.large;
}

/* On a GPU a matrix times a vector is a kernel, which reads the matrix as fast as a routine and needs no Python. */
static bool is_kernel_on_gpu(const Handle *matrix, const Handle *vector) {
    const Storage *storage = matrix->storage;
    if (state.running != storage->backend || matrix->layout->ndim != 2 || vector->layout->ndim != 1) return false;
    if ((matrix->type != FLOAT32 && matrix->type != FLOAT64) || matrix->layout->size < Py_MAX(state.large, 1)) return false;
    return !has_sharers(storage) && (storage->has_gpu_copy || storage->node || may_suit_gpu(matrix, vector, 0));
}

static PyObject *product_as_kernel(Handle *matrix, Handle *vector) {
    PyObject *attrs = CALL(hooks.sum_of_products, dtype_of(matrix->type));
    Layout *sums = attrs ? layout_new(1, matrix->layout->shape, NULL) : NULL;
    PyObject *result = sums ? summed_product(matrix, vector, attrs, sums) : NULL;
    layout_drop(sums);
    Py_XDECREF(attrs);
    return result;
}

/* Small parts of pending arrays are multiplied on the host, so those had best be computed there. */
static int evaluate_factors(Handle *a, Handle *b) {
    if (lock() == FAILED) return FAILED;
    bool before = state.for_host;
    state.for_host |= Py_MAX(a->layout->size, b->layout->size) < state.large;
    int status = evaluate_storages((Storage *[]){a->storage, b->storage}, 2);
    state.for_host = before;
    unlock();
    return status;
}

PyObject *matmul(PyObject *ufunc, PyObject *left, PyObject *right) {
    static Loop loops[DTYPES];
    static PyObject *label;
    if (!can_multiply(left, right, 2)) return NULL;
    Handle *a = (Handle *)left, *b = (Handle *)right;
    int type = a->type, a_ndim = a->layout->ndim, b_ndim = b->layout->ndim, ndim = 0;
    npy_intp rows = a_ndim == 2 ? a->layout->shape[0] : 1, columns = b_ndim == 2 ? b->layout->shape[1] : 1;
    npy_intp inner = b->layout->shape[0];
    if ((double)rows * (double)columns > INT32_MAX) return NULL;
    if (state.running && is_kernel_on_gpu(a, b)) return product_as_kernel(a, b);
    if (state.running && is_kernel_on_gpu(b, a)) {
        Handle *turned = (Handle *)transposed(b);
        PyObject *sums = turned ? product_as_kernel(turned, a) : NULL;
        Py_XDECREF(turned);
        return sums;
    }
    bool is_numpys;
    PyObject *own = own_product(a, b, &is_numpys);
    if (!is_numpys) return own;
    if (is_pending_copy(a) || is_pending_copy(b)) return NULL;
    if (a->storage->backend != hooks.cpu && may_suit_gpu(a, b, (double)a->layout->size * (double)columns) && type >= FLOAT32)
        return CALL(hooks.routine_product, left, right);
    if (!loops[type].function) loops[type] = loop_of(ufunc, 2, (int[]){type, type}, type);
    if (!label && !(label = PyUnicode_InternFromString("matmul"))) return NULL;
    if (!(is_ready(a) && is_ready(b)) && evaluate_factors(a, b) != DONE) return NULL;
    if (is_large_and_far(a) || is_large_and_far(b)) return type >= FLOAT32 ? CALL(hooks.routine_product, left, right) : NULL;
    if (reach(a) == FAILED || reach(b) == FAILED) return NULL;

    Py_ssize_t shape[2];
    if (a_ndim == 2) shape[ndim++] = rows;
    if (b_ndim == 2) shape[ndim++] = columns;
    Layout *layout = loops[type].function ? layout_new(ndim, shape, NULL) : NULL;
    Handle *result = layout ? handle_allocate(Py_TYPE(a), a->storage->backend, layout, type) : NULL;
    layout_drop(layout);
    if (!result) return NULL;
    char *pointers[] = {address_of(a), address_of(b), address_of(result)};
    npy_intp sizes[] = {1, rows, inner, columns}, steps[] = {
        0, 0, 0, step_along(a, a_ndim - 2), step_along(a, a_ndim - 1), step_along(b, 0), step_along(b, 1),
        step_along(result, a_ndim - 2), step_along(result, a_ndim - 1),
    };
    double start = start_long_timing();
    PyThreadState *thread = (double)a->layout->size * (double)columns >= RELEASES_GIL_FROM ? PyEval_SaveThread() : NULL;
    double began = thread ? seconds() : 0;
    loops[type].function(pointers, sizes, steps, loops[type].data);
    if (thread) {
        PyEval_RestoreThread(thread);
        state.in_products += (Py_ssize_t)(1e9 * (seconds() - began));
    }
    if (PyErr_Occurred() || (start && report("fallback", label, start) == FAILED)) Py_CLEAR(result);
    return OBJECT(result);
}
