/* Computing pending arrays: by a plan if there is one, and otherwise through Python. */
#include "core.h"

/* Python cuts more than this into batches. */
enum { BATCH_WEIGHT = 1024 };

/* Turn distinct roots into loads. The caller holds the lock and references to them. */
int evaluate_nodes(PyObject *backend, Node *const *roots, int count) {
    Py_ssize_t weight = 0;
    bool is_usual = true;
    for (int at = 0; at < count && is_usual; at++) {
        const Node *root = roots[at];
        weight += root->weight;
        /* Large zeros need no kernel. */
        bool is_fill = root->count == 1 && root->inputs[0]->kind == SCALAR;
        is_usual = weight <= BATCH_WEIGHT && !(is_fill && bytes_of(root->layout, root->type) >= MOST_BLOCK_BYTES);
    }
    int status = is_usual ? run_plan(backend, roots, count, NULL, NULL) : DECLINED;
    if (status != DECLINED) return status;
    PyObject *tuple = PyTuple_New(count);
    if (!tuple) return FAILED;
    for (int at = 0; at < count; at++) PyTuple_SET_ITEM(tuple, at, Py_NewRef(roots[at]));
    status = status_of(CALL(hooks.evaluate, backend, tuple));
    Py_DECREF(tuple);
    return status;
}

/* A few storages of one device, which the caller keeps alive. */
int evaluate_storages(Storage *const *storages, int count) {
    if (lock() == FAILED) return FAILED;
    int status = finish_postponed(), found = 0;
    for (int at = 0; at < count && status == DONE; at++) status = settle(storages[at]);
    Node *roots[count];
    for (int at = 0; at < count && status == DONE; at++) {
        Node *node = storages[at]->node;
        for (int other = 0; other < found; other++) node = roots[other] == node ? NULL : node;
        if (node && node->kind == TASK) status = DECLINED;
        else if (node) roots[found++] = (Node *)Py_NewRef(node);
    }
    if (found && status == DONE) status = evaluate_nodes(storages[0]->backend, roots, found);
    while (found--) Py_DECREF(roots[found]);
    unlock();
    return status;
}

/* DONE if the array is now computed, and on the CPU or movable. */
int make_computed(Handle *x) {
    if (x->storage->on_cpu && x->storage->node && evaluate_storages(&x->storage, 1) == FAILED) return FAILED;
    return x->storage->on_cpu && !x->storage->node ? DONE : DECLINED;
}

/* The same, and the host may then read its elements. */
int make_ready(Handle *x) {
    if (is_ready(x)) return DONE;
    if (lock() == FAILED) return FAILED;
    bool before = state.for_host;
    state.for_host = true;
    int status = make_computed(x);
    state.for_host = before;
    if (status == DONE) status = reach(x);
    unlock();
    return status;
}

FAST_FUNCTION(launch) {
    PyObject *roots = takes(count, 2, 2) ? PySequence_Tuple(args[1]) : NULL;
    int status = roots ? DONE : FAILED;
    for (Py_ssize_t at = 0; status == DONE && at < PyTuple_GET_SIZE(roots); at++)
        if (!is_a(PyTuple_GET_ITEM(roots, at), &NodeType)) status = FAILED;
    if (status == DONE)
        status = run_plan(args[0], (Node **)PySequence_Fast_ITEMS(roots), (int)PyTuple_GET_SIZE(roots), NULL, NULL);
    Py_XDECREF(roots);
    return status == FAILED ? NULL : PyBool_FromLong(status);
}
