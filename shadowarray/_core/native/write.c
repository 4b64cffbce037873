/* Assignment, as `_runtime/writes.py` and `_runtime/hazards.py` do it. Where a copy is called for, they do. */
#include "core.h"

static bool is_endangered(const Node *load, const Handle *target) {
    return load->storage == target->storage && overlap(place_of_load(load), place_of_array(target));
}

/* Off the CPU the core cannot tell which other storages show the same memory. */
static bool is_ours_to_write(const Storage *storage) {
    return !storage->on_write && (storage->on_cpu || !(storage->symbolic || has_sharers(storage)));
}

/* Whether a node reads what a write would change. A walk's answers are kept in `position`. */
static bool reads(Node *node, const Handle *target, uint64_t walk) {
    if (node->mark != walk) {
        node->mark = walk;
        node->position = node->kind == LOAD && is_endangered(node, target);
        for (int at = 0; at < node->count && !node->position; at++)
            node->position = reads(node->inputs[at], target, walk);
    }
    return node->position;
}

static bool is_only_for(const Node *load, const Node *root) {
    for (int at = 0; root && at < root->count; at++)
        if (root->inputs[at] == load) return Py_REFCNT(load) == 1;
    return false;
}

/* Compute the pending arrays that a write would change. `root`, the value to be written, is not one of them. */
static int protect_readers(Handle *target, const Node *root, bool is_postponed) {
    Storage *storage = target->storage;
    if (state.shared_reads && has_sharers(storage)) return DECLINED;
    Py_ssize_t read_bytes = 0, result_bytes = 0;
    int count = 0;
    for (const Node *load = storage->readers; load; load = load->next) {
        if (++count > state.many_readers) return DECLINED;
        if (!is_only_for(load, root) && is_endangered(load, target))
            read_bytes += distinct_elements(load->layout) * ITEMSIZE[load->type];
    }
    if (!read_bytes) return DONE;
    if (state.pending > state.few_pending) return DECLINED;
    Node *dependents[state.pending + 1];
    uint64_t walk = ++state.walks;
    bool has_task = false;
    PyObject *backend = storage->backend;
    count = 0;
    for (Storage *other = state.oldest; other; other = other->newer) {
        if (other == storage || other->symbolic || other->on_cpu != storage->on_cpu || !reads(other->node, target, walk)) continue;
        dependents[count++] = (Node *)Py_NewRef(other->node);
        result_bytes += bytes_of(other->layout, other->type);
        if (backend == hooks.cpu) backend = other->backend;
        has_task |= other->node->kind == TASK;
    }
    int status = DONE;
    if (has_task || (!is_postponed && result_bytes > state.copy_ratio * read_bytes)) status = DECLINED;
    else if (count) status = evaluate_nodes(backend, dependents, count);
    while (count--) Py_DECREF(dependents[count]);
    return status;
}

/* If this declines, the target is as it was. No other reader of it is waiting. */
static int launch_write(Handle *target, Node *root, Node *task) {
    PyObject *backend = target->storage->backend;
    int status = DONE;
    if (root->kind != LOAD) {
        status = run_plan(backend, &root, 1, target, task);
        if (status != CONFLICT) return status;
        status = evaluate_nodes(backend, &root, 1);
        if (status == DONE && (!task || target->storage->node == task) && exchange_on_gpu(target, root)) {
            if (task) storage_drop_node(target->storage);
            return DONE;
        }
    }
    if (status != DONE) return status;
    Node *copy = node_new(APPLY, root->type, root->layout, hooks.cast, &root, 1);
    status = copy ? run_plan(backend, &copy, 1, target, task) : FAILED;
    Py_XDECREF(copy);
    return status == CONFLICT ? DECLINED : status;
}

static int write_node(Handle *target, Node *root, Node *task) {
    int status = protect_readers(target, root, task);
    return status == DONE ? launch_write(target, root, task) : status;
}

/* Of `(a target for a GPU, its value's node, the postponed task or None)`. False leaves the write to the caller. */
FAST_FUNCTION(write_by_plan) {
    if (!takes(count, 3, 3) || !is_a(args[0], HandleType) || !is_a(args[1], &NodeType)) return NULL;
    if (args[2] != Py_None && !is_a(args[2], &NodeType)) return NULL;
    int status = launch_write((Handle *)args[0], (Node *)args[1], args[2] == Py_None ? NULL : (Node *)args[2]);
    return status == FAILED ? NULL : PyBool_FromLong(status);
}

/* Do the task that stands before any use of a storage, if there is one. The caller holds the lock. */
int settle(Storage *storage) {
    Node *task = storage->node;
    if (!task || task->kind != TASK) return DONE;
    Py_INCREF(task);
    Py_INCREF(storage);
    int status = DECLINED;
    if (task->attr == hooks.carry_out && is_ours_to_write(storage)) {
        Handle *target = handle_view(HandleType, storage, layout_keep(task->strided), task->offset, task->type, true);
        status = target ? write_node(target, task->inputs[0], task) : FAILED;
        Py_XDECREF(target);
    }
    if (status == DECLINED) status = status_of(CALL(task->attr, OBJECT(storage), OBJECT(task)));
    Py_DECREF(storage);
    Py_DECREF(task);
    return status;
}

int finish_postponed(void) {
    Storage *storage = state.postponed;
    /* A task with no input stands for a lost array, whose error is for its own uses alone. */
    if (storage && storage->node && storage->node->count && settle(storage) == FAILED) return FAILED;
    if (state.postponed == storage) state.postponed = NULL;
    return DONE;
}

static int postpone(Handle *target, Node *root) {
    Node *task = node_new(TASK, target->type, root->layout, hooks.carry_out, &root, 1);
    if (!task) return FAILED;
    task->strided = layout_keep(target->layout);
    task->offset = target->offset;
    storage_set_node(state.postponed = target->storage, task);
    Py_DECREF(task);
    return DONE;
}

static bool suits_loops(const Handle *target, const Route *route, const Operand *operands) {
    for (int at = 0; at < route->count; at++)
        if (operands[at].array && !is_ready(operands[at].array)) return false;
    if (target->storage->has_gpu_copy && target->storage->layout->size >= state.large) return false;
    return is_ready(target) && work_of(target->layout, operands, route->count) < state.small_alone;
}

/* A pending operand that reads the target would have to be computed first, but it is usually a temporary. */
static bool should_postpone(Handle *target, const Route *route, const Operand *operands) {
    if (state.postponed || has_sharers(target->storage) || !target->storage->readers) return false;
    uint64_t walk = ++state.walks;
    for (int at = 0; at < route->count; at++) {
        Node *node = operands[at].array ? operands[at].array->storage->node : NULL;
        if (node && reads(node, target, walk)) return true;
    }
    return false;
}

static int write_locked(Handle *target, Route *route, Operand *operands) {
    Storage *storage = target->storage;
    bool shared;
    int status = finish_postponed();
    if (status == DONE) status = settle(storage);
    if (status == DONE && !target->whole && storage->node) status = evaluate_storages(&storage, 1);
    if (status == DONE && !target->whole && storage->node) status = DECLINED;
    if (status == DONE && storage_is_shared(storage) < 0) status = FAILED;
    if (status == DONE && has_sharers(storage) && (state.shared_reads || !storage->on_cpu)) status = DECLINED;
    int warns = status == DONE ? wanted_warnings(target) : 0;
    if (warns < 0) status = FAILED;
    if (status == DONE) status = prepare(operands, route->count, &shared);
    if (status != DONE) return status;
    if (suits_loops(target, route, operands)) {
        if (has_loops(route, operands)) {
            status = protect_readers(target, NULL, false);
            if (status == DONE) status = move_to_host(storage);
            return status == DONE ? run_route(route, operands, target) : status;
        }
        if (route->attr == hooks.cast || is_patient(route)) return DECLINED;
    }
    if (!state.may_wait || route->small_only || (storage->node && (shared || storage->memory.owner))) return DECLINED;
    if (warns & WARNS_AT_CALL && route->attr != hooks.cast) return DECLINED;
    Layout *layout = layout_dense(target->layout);
    Node *root = layout ? node_of_route(route, operands, layout) : NULL;
    layout_drop(layout);
    if (!root) return PyErr_Occurred() ? FAILED : DECLINED;
    root->warns = warns & ~WARNS_AT_CALL;
    status = cap_weight(storage->backend, root);
    if (status == FAILED) {
    } else if (storage->node) {
        if (storage->memory.owner) status = DECLINED;
        else storage_set_node(storage, root);
    } else if (!shared && should_postpone(target, route, operands)) {
        status = postpone(target, root);
    } else if ((status = write_node(target, root, NULL)) == DECLINED) {
        status = status_of(CALL(hooks.write, OBJECT(target), OBJECT(root)));
    }
    Py_DECREF(root);
    return status;
}

/* Write what a route gives into an array of that dtype. The operands are as for `apply_route`. */
int write_route(Handle *target, Route *route, Operand *operands) {
    Storage *storage = target->storage;
    if (storage->symbolic || storage->on_write || !target->writable) return DECLINED;
    if (!target->layout->ndim && is_direct(target) && is_quiet(storage) && route->on_elements)
        if (compute_element(route, operands, address_of(target))) return DONE;
    for (int at = 0; at < route->count; at++) {
        const Handle *x = operands[at].array;
        if (!x || x == target) continue;
        bool is_near = storage->on_cpu ? x->storage->on_cpu : x->storage->backend == storage->backend;
        if (!is_near || !broadcasts_to(x->layout, target->layout)) return DECLINED;
    }
    if (!target->layout->size) return DONE;
    if (is_quiet(storage) && suits_loops(target, route, operands) && has_loops(route, operands))
        return run_route(route, operands, target);
    if (lock() == FAILED) return FAILED;
    int status = write_locked(target, route, operands);
    unlock();
    return status;
}

/* Compute an array and whatever is waiting to read it, so that a library may write it. */
int make_writable(Handle *x) {
    if (lock() == FAILED) return FAILED;
    int status = finish_postponed();
    if (status == DONE) status = make_ready(x);
    if (status == DONE) status = protect_readers(x, NULL, false);
    if (status == DONE) status = move_to_host(x->storage);
    unlock();
    return status;
}

int assign(Handle *target, Operand *value) {
    const Handle *x = value->array;
    if (x && x->storage == target->storage && x->offset == target->offset && x->type == target->type &&
        same_layout(x->layout, target->layout))
        return target->writable ? DONE : DECLINED;
    /* Python warns of a dropped imaginary part, and checks the range of NumPy's integers. */
    if (!x && !(round_scalar(value, target->type) && (value->type == target->type || target->type > UINT64)))
        return DECLINED;
    if (value->type >= COMPLEX64 && target->type < COMPLEX64) return DECLINED;
    /* `shadowarray.numpy` does not saturate. */
    if (Py_IS_TYPE(target, ndarray_class) && value->type > UINT64 && target->type <= UINT64) return DECLINED;
    static PyObject *label;
    if (!label && !(label = PyUnicode_InternFromString("assign"))) return FAILED;
    Route route = cast_route(value->type, target->type);
    route.label = label;
    return write_route(target, &route, value);
}
