/* Following a route: running it at once or turning it into a node, as `_runtime/record.py` does. */
#include "core.h"

/* Whether a view is so small a part of a pending array that Python counts its reads. */
static bool is_piece(const Handle *x) {
    Py_ssize_t size = x->layout->size;
    return size <= 1 ||
           (x->storage->on_cpu && size < state.small && size <= x->storage->layout->size / state.piecemeal);
}

static int is_block_open(void) {
    PyObject *block;
    if (PyContextVar_Get(hooks.block, NULL, &block) < 0) return -1;
    PyObject *flag = block == Py_None ? Py_NewRef(Py_False) : PyObject_GetAttrString(block, "is_open");
    int is_open = flag ? flag == Py_True : -1;
    Py_XDECREF(flag);
    Py_DECREF(block);
    return is_open;
}

/* Do all that takes Python before the operands can become nodes, and find whether any is on shared memory. */
int prepare(const Operand *operands, int count, bool *shared) {
    *shared = false;
    if (state.pinned >= state.audit_bytes + state.audit_delay * state.pending)
        if (status_of(PyObject_CallNoArgs(hooks.audit)) == FAILED) return FAILED;
    for (int at = 0; at < count; at++) {
        Handle *x = operands[at].array;
        if (!x) continue;
        Storage *storage = x->storage;
        if (storage->node && settle(storage) == FAILED) return FAILED;
        if (storage->node && !x->whole) {
            if (x->type != storage->type) return DECLINED;
            int status = !is_piece(x) ? DONE : storage->layout->size < state.small_alone ? make_computed(x) : DECLINED;
            if (status != DONE) return status;
        }
        int is_shared = has_sharers(storage) ? storage_is_shared(storage) : false;
        if (is_shared < 0) return FAILED;
        *shared |= is_shared;
    }
    int is_open = *shared ? is_block_open() : false;
    return is_open < 0 ? FAILED : is_open ? DECLINED : DONE;
}

Node *node_of_array(Handle *x) {
    Node *base = x->storage->node;
    if (!base) return node_of_load(x);
    if (base->kind == TASK) return NULL;
    if (x->whole && same_layout(x->layout, base->layout)) return (Node *)Py_NewRef(base);
    Layout *layout = layout_dense(x->layout);
    Node *node = layout ? node_new(VIEW, x->type, layout, Py_None, &base, 1) : NULL;
    layout_drop(layout);
    if (!node) return NULL;
    node->strided = layout_keep(x->layout);
    node->offset = x->offset;
    return node;
}

/* It takes over the caller's reference. */
static Node *converted(Node *node, int type) {
    if (!node || node->type == type) return node;
    Layout *layout = layout_dense(node->layout);
    Node *cast = layout ? node_new(APPLY, type, layout, hooks.cast, &node, 1) : NULL;
    layout_drop(layout);
    Py_DECREF(node);
    return cast;
}

/* It takes over the caller's references to the inputs, of which the last is NULL if it could not be made. */
static Node *node_over(int kind, const Route *route, Layout *layout, Node **inputs, int count) {
    Node *node = inputs[count - 1] ? node_new(kind, route->type, layout, route->attr, inputs, count) : NULL;
    while (count--) Py_XDECREF(inputs[count]);
    return node;
}

Node *node_of_route(const Route *route, const Operand *operands, Layout *layout) {
    Node *inputs[MAX_OPERANDS];
    int count = 0;
    do {
        const Operand *operand = &operands[count];
        Node *node = operand->array ? node_of_array(operand->array) : node_of_scalar(operand->type, &operand->value);
        inputs[count] = converted(node, route->types[count]);
    } while (inputs[count++] && count < route->count);
    return node_over(APPLY, route, layout, inputs, count);
}

int cap_weight(PyObject *backend, Node *node) {
    if (node->weight <= state.max_nodes) return DONE;
    Nodes nodes = {0};
    int status = weigh_exactly(node, &nodes);
    PyMem_Free(nodes.items);
    return status == DONE && node->weight > state.max_nodes ? status_of(CALL(hooks.shrink, backend, OBJECT(node)))
                                                            : status;
}

/* Python has NumPy do some small work that would take us a kernel. That goes on until a compile would have paid. */
bool is_patient(Route *route) { return route->patience > 0 && route->patience--; }

/* The array of a new node, to which it takes over the caller's reference. */
PyObject *array_of(Handle *like, Node *node, bool now) {
    if (!node) return NULL;
    PyObject *backend = like->storage->backend;
    Handle *result = NULL;
    node->warns = wanted_warnings(like);
    now |= node->warns & WARNS_AT_CALL;
    if (node->warns >= 0 && cap_weight(backend, node) == DONE) result = handle_pending(Py_TYPE(like), backend, node);
    if (result && now && evaluate_nodes(backend, &node, 1) == FAILED) Py_CLEAR(result);
    Py_DECREF(node);
    return OBJECT(result);
}

static PyObject *compute(const Route *route, Operand *operands, Handle *like, Layout *layout) {
    Handle *result = handle_allocate(Py_TYPE(like), like->storage->backend, layout, route->type);
    if (result && run_route(route, operands, result) == FAILED) Py_CLEAR(result);
    return OBJECT(result);
}

static bool are_ready(const Operand *operands, int count) {
    for (int at = 0; at < count; at++)
        if (operands[at].array && !is_ready(operands[at].array)) return false;
    return true;
}

/* Whether copying the operands that may be shared could be much cheaper than computing the result now. */
static bool prefers_copies(const Route *route, const Operand *operands, const Layout *layout) {
    Py_ssize_t bytes = 0;
    for (int at = 0; at < route->count; at++) {
        const Handle *x = operands[at].array;
        if (x && has_sharers(x->storage)) bytes += distinct_elements(x->layout) * ITEMSIZE[x->type];
    }
    return state.copy_ratio * bytes < bytes_of(layout, route->type);
}

static PyObject *record(Route *route, Operand *operands, Handle *like, Layout *layout) {
    bool shared;
    if (prepare(operands, route->count, &shared) != DONE) return NULL;
    Py_ssize_t work = work_of(layout, operands, route->count);
    bool is_computed = are_ready(operands, route->count), is_small = is_computed && work < state.small;
    bool is_copy = route->attr == hooks.cast && route->type == route->types[0];
    if (is_computed && (is_small || ((shared || is_copy) && work < state.small_alone))) {
        if (has_loops(route, operands)) return compute(route, operands, like, layout);
        if (is_patient(route)) return NULL;
    }
    if (!state.may_wait || route->small_only || (shared && !is_small && prefers_copies(route, operands, layout)))
        return NULL;
    return array_of(like, node_of_route(route, operands, layout), is_small || shared);
}

/* The operands are in the op's order, one at least is an array, and the scalars have their dtypes. */
PyObject *apply_route(Route *route, Operand *operands) {
    Handle *like = NULL;
    for (int at = 0; at < route->count; at++) {
        Handle *x = operands[at].array;
        if (x && like && x->storage->backend != like->storage->backend) return NULL;
        like = like ? like : x;
    }
    Element value;
    if (like && !like->layout->ndim && compute_element(route, operands, value.bytes))
        return element_like(like, route->type, value.bytes);
    PyObject *result = NULL;
    Layout *layout = like && !like->storage->symbolic ? layout_broadcast(operands, route->count) : NULL;
    if (!layout) return NULL;
    if (!layout->size) {
        result = like->storage->on_cpu ? OBJECT(handle_allocate(Py_TYPE(like), like->storage->backend, layout, route->type)) : NULL;
    } else if (work_of(layout, operands, route->count) < state.small && are_ready(operands, route->count) &&
               has_loops(route, operands)) {
        result = compute(route, operands, like, layout);
    } else if (lock() == DONE) {
        result = record(route, operands, like, layout);
        unlock();
    }
    layout_drop(layout);
    return result;
}

/* Each element's number among those along the reduced axes. */
static Node *positions_node(const Route *route, const Layout *operand) {
    Py_ssize_t strides[MAX_AXES], step = 1;
    for (int axis = operand->ndim - 1; axis >= 0; axis--) {
        strides[axis] = route->axes >> axis & 1 ? step : 0;
        step *= strides[axis] ? operand->shape[axis] : 1;
    }
    Layout *layout = layout_new(operand->ndim, operand->shape, NULL);
    Node *node = layout ? node_new(IOTA, route->positions, layout, Py_None, NULL, 0) : NULL;
    layout_drop(layout);
    if (node && !(node->strided = layout_new(operand->ndim, operand->shape, strides))) Py_CLEAR(node);
    return node;
}

/* Or a scan. */
static Node *reduction_node(const Route *route, Handle *x) {
    Py_ssize_t shape[MAX_AXES], reduced = 1;
    int ndim = 0, count = 1;
    bool is_scan = route->action == SCAN_AXIS;
    for (int axis = 0; axis < x->layout->ndim; axis++) {
        bool is_reduced = route->axes >> axis & 1;
        reduced *= is_reduced ? x->layout->shape[axis] : 1;
        is_reduced &= !is_scan;
        if (!is_reduced || route->keepdims) shape[ndim++] = is_reduced ? 1 : x->layout->shape[axis];
    }
    Element divisor = {.parts = {(double)reduced - route->correction}};
    if (divisor.parts[0] <= 0 || (is_scan && reduced == 1) || (route->positions >= 0 && reduced > INT32_MAX))
        return NULL;
    Layout *layout = ndim ? layout_new(ndim, shape, NULL) : layout_keep(scalar_layout);
    if (!layout) return NULL;
    Node *inputs[3] = {node_of_array(x)};
    for (int at = 0; at < route->count; at++) inputs[0] = converted(inputs[0], route->types[at]);
    if (inputs[0] && route->positions >= 0) inputs[count++] = positions_node(route, x->layout);
    if (inputs[count - 1] && !isnan(route->correction)) inputs[count++] = node_of_scalar(FLOAT64, &divisor);
    Node *node = node_over(is_scan ? SCAN : REDUCE, route, layout, inputs, count);
    layout_drop(layout);
    if (node && !is_scan) node->strided = layout_keep(x->layout);
    return node;
}

PyObject *reduce_route(Route *route, Handle *x) {
    if (x->storage->symbolic || !x->layout->size || !state.may_wait || lock() == FAILED) return NULL;
    bool shared;
    PyObject *result = NULL;
    if (prepare(&(Operand){.array = x}, 1, &shared) == DONE) {
        bool is_small = is_ready(x) && x->layout->size < state.small;
        if (route->seeks >= 0 && state.small && is_ready(x) && x->layout->contiguous) result = search_mask(route, x);
        else if (!is_small || !is_patient(route)) result = array_of(x, reduction_node(route, x), is_small || shared);
    }
    unlock();
    return result;
}
