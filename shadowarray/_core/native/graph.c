/* Walking the graph under some nodes. */
#include "core.h"

static int push(Nodes *nodes, Node *node) {
    if (nodes->count == nodes->capacity) {
        Node **items = PyMem_Realloc(nodes->items, (2 * nodes->capacity + 64) * sizeof(Node *));
        if (!items) return status_of(PyErr_NoMemory());
        nodes->items = items;
        nodes->capacity = 2 * nodes->capacity + 64;
    }
    nodes->items[nodes->count++] = node;
    return DONE;
}

/* List the nodes that some roots reach, each after its inputs and with its place as `position`. */
static int inputs_first(Node *const *roots, Py_ssize_t count, Nodes *nodes) {
    uint64_t walk = ++state.walks;
    Nodes path = {0};
    int status = DONE;
    for (Py_ssize_t at = 0; at < count && status == DONE; at++) {
        Node *next = roots[at];
        do {
            if (next && next->mark != walk) {
                next->mark = walk;
                next->position = 0;
                status = push(&path, next);
            }
            if (!path.count) break;
            Node *node = path.items[path.count - 1];
            next = node->position < node->count ? node->inputs[node->position++] : NULL;
            if (!next && status == DONE) {
                path.count--;
                node->position = (int)nodes->count;
                status = push(nodes, node);
            }
        } while (status == DONE);
    }
    PyMem_Free(path.items);
    return status;
}

/* The caller frees the list, which holds no references. */
int weigh_exactly(Node *root, Nodes *nodes) {
    if (inputs_first(&root, 1, nodes) == FAILED) return FAILED;
    Py_ssize_t words = nodes->count / 64 + 1;
    uint64_t *members = PyMem_Calloc(nodes->count * words, sizeof(uint64_t));
    if (!members) return status_of(PyErr_NoMemory());
    for (Py_ssize_t at = 0; at < nodes->count; at++) {
        Node *node = nodes->items[at];
        uint64_t *own = members + at * words;
        own[at / 64] = UINT64_C(1) << at % 64;
        node->weight = 0;
        for (Py_ssize_t word = 0; word < words; word++) {
            for (int input = 0; input < node->count; input++)
                own[word] |= members[node->inputs[input]->position * words + word];
            node->weight += __builtin_popcountll(own[word]);
        }
    }
    PyMem_Free(members);
    return DONE;
}

/* The list is made beforehand, since making one may collect garbage, and appending does not. */
static PyObject *filled(PyObject *list, Nodes *nodes, int status) {
    for (Py_ssize_t at = 0; status == DONE && at < nodes->count; at++)
        if (PyList_Append(list, OBJECT(nodes->items[at])) < 0) status = FAILED;
    PyMem_Free(nodes->items);
    if (status == FAILED) Py_CLEAR(list);
    return list;
}

FAST_FUNCTION(graph_under) {
    PyObject *roots = takes(count, 1, 1) ? PySequence_Tuple(args[0]) : NULL, *list = roots ? PyList_New(0) : NULL;
    for (Py_ssize_t at = 0; list && at < PyTuple_GET_SIZE(roots); at++)
        if (!is_a(PyTuple_GET_ITEM(roots, at), &NodeType)) Py_CLEAR(list);
    Nodes nodes = {0};
    if (list)
        list =
            filled(list, &nodes, inputs_first((Node **)PySequence_Fast_ITEMS(roots), PyTuple_GET_SIZE(roots), &nodes));
    Py_XDECREF(roots);
    return list;
}

FAST_FUNCTION(weigh) {
    PyObject *list = takes(count, 1, 1) && is_a(args[0], &NodeType) ? PyList_New(0) : NULL;
    Nodes nodes = {0};
    return list ? filled(list, &nodes, weigh_exactly((Node *)args[0], &nodes)) : NULL;
}
