/* The memory that an array and its views share, and who is waiting to read it. */
#include "core.h"

static Spares spares;

Storage *storage_new(PyObject *backend, Layout *layout, int type) {
    bool symbolic = false, on_cpu = backend == hooks.cpu || is_movable(backend);
    if (!on_cpu) {
        static PyObject *name;
        if (!name && !(name = PyUnicode_InternFromString("symbolic"))) return NULL;
        PyObject *flag = PyObject_GetAttr(backend, name);
        symbolic = flag == Py_True;
        if (status_of(flag) == FAILED) return NULL;
    }
    Storage *storage = new_object(&spares, &StorageType, sizeof(Storage));
    if (!storage) return NULL;
    storage->backend = Py_NewRef(backend);
    storage->data = storage->sharers = storage->on_write = storage->version = storage->weak_references = NULL;
    storage->memory = (Memory){NULL, NULL};
    storage->layout = layout_keep(layout);
    storage->type = type;
    storage->on_cpu = storage->at_hand = on_cpu;
    storage->has_gpu_copy = false;
    storage->mirror = NULL;
    storage->symbolic = symbolic;
    storage->node = storage->readers = NULL;
    storage->single_reads = storage->held_bytes = 0;
    return storage;
}

/* Make a storage wait for a node that no storage owns yet. */
void storage_set_node(Storage *storage, Node *node) {
    Node *old = storage->node;
    if (old) {
        old->storage = NULL;
        state.changes++;
    } else {
        storage->older = state.newest;
        storage->newer = NULL;
        *(state.newest ? &state.newest->newer : &state.oldest) = storage;
        state.newest = storage;
        state.pending++;
    }
    if (node->kind != TASK) {
        Layout *layout = storage->layout;
        storage->layout = layout_keep(node->layout);
        layout_drop(layout);
    }
    storage->node = (Node *)Py_NewRef(node);
    node->storage = storage;
    Py_XDECREF(old);
}

void storage_drop_node(Storage *storage) {
    Node *old = storage->node;
    if (!old) return;
    *(storage->older ? &storage->older->newer : &state.oldest) = storage->newer;
    *(storage->newer ? &storage->newer->older : &state.newest) = storage->older;
    state.pending--;
    if (old->kind != LOAD) old->storage = NULL;
    storage->node = NULL;
    Py_DECREF(old);
}

void storage_add_reader(Storage *storage, Node *load) {
    load->storage = storage;
    load->previous = NULL;
    load->next = storage->readers;
    if (load->next) load->next->previous = load;
    storage->readers = load;
}

void storage_remove_reader(Node *load) {
    if (!load->storage) return;
    *(load->previous ? &load->previous->next : &load->storage->readers) = load->next;
    if (load->next) load->next->previous = load->previous;
    load->storage = NULL;
}

/* 1 if another library can write this memory. Once it cannot, it never can again unasked. */
int storage_is_shared(Storage *storage) {
    while (has_sharers(storage)) {
        PyObject *test = Py_NewRef(PyList_GET_ITEM(storage->sharers, PyList_GET_SIZE(storage->sharers) - 1));
        PyObject *answer = PyObject_CallNoArgs(test);
        int is_shared = answer ? PyObject_IsTrue(answer) : -1;
        Py_XDECREF(answer);
        Py_ssize_t last = has_sharers(storage) ? PyList_GET_SIZE(storage->sharers) - 1 : -1;
        if (!is_shared && last >= 0 && PyList_GET_ITEM(storage->sharers, last) == test)
            is_shared = PyList_SetSlice(storage->sharers, last, last + 1, NULL);
        Py_DECREF(test);
        if (is_shared) return is_shared;
    }
    return 0;
}

static void dealloc(PyObject *object) {
    Storage *storage = (Storage *)object;
    if (state.postponed == storage) state.postponed = NULL;
    if (storage->mirror) storage->mirror->storage = NULL;
    if (storage->readers) state.pinned += storage->readers->pinned;
    while (storage->readers) storage_remove_reader(storage->readers);
    if (storage->node) storage_drop_node(storage);
    if (storage->weak_references) PyObject_ClearWeakRefs(object);
    layout_drop(storage->layout);
    Py_DECREF(storage->backend);
    Py_XDECREF(storage->data);
    Py_XDECREF(storage->memory.owner);
    Py_XDECREF(storage->sharers);
    Py_XDECREF(storage->on_write);
    Py_XDECREF(storage->version);
    if (!keep_spare(&spares, storage)) PyObject_Free(storage);
}

static PyObject *get_data(Storage *storage, void *unused) {
    if (!storage->memory.owner) Py_RETURN_NONE;
    if (!storage->data)
        storage->data = storage->on_cpu ? data_at(storage->backend, storage->memory, storage->type, storage->layout, 0)
                                        : Py_NewRef(storage->memory.owner);
    return Py_XNewRef(storage->data);
}

static PyObject *get_shape(Storage *storage, void *unused) { return layout_shape(storage->layout); }
static PyObject *get_dtype(Storage *storage, void *unused) { return Py_NewRef(dtype_of(storage->type)); }
static PyObject *get_readers(Storage *storage, void *unused) { return PyBool_FromLong(storage->readers != NULL); }

static PyObject *loads(Storage *storage, PyObject *unused) {
    PyObject *list = PyList_New(0);
    for (Node *load = storage->readers; list && load; load = load->next)
        if (PyList_Append(list, OBJECT(load)) < 0) Py_CLEAR(list);
    if (list) PyList_Reverse(list);
    return list;
}

static PyObject *set_node(Storage *storage, PyObject *node) {
    if (!is_a(node, &NodeType)) return NULL;
    storage_set_node(storage, (Node *)node);
    Py_RETURN_NONE;
}

static PyObject *switch_now(PyObject *pair, PyObject *unused) {
    Storage *storage = (Storage *)PyTuple_GET_ITEM(pair, 0);
    if (PyTuple_GET_ITEM(pair, 1) != Py_None) return set_node(storage, PyTuple_GET_ITEM(pair, 1));
    storage_drop_node(storage);
    Py_RETURN_NONE;
}

static PyObject *switch_to(Storage *storage, PyObject *node) {
    static PyMethodDef definition = {"switch", switch_now, METH_NOARGS};
    PyObject *pair = PyTuple_Pack(2, storage, node), *function = pair ? PyCFunction_New(&definition, pair) : NULL;
    Py_XDECREF(pair);
    return function;
}

static PyObject *replace_node(Storage *storage, PyObject *node) {
    if (!storage->node || storage->memory.owner) Py_RETURN_FALSE;
    return status_of(set_node(storage, node)) == FAILED ? NULL : Py_NewRef(Py_True);
}

static PyObject *drop_node(Storage *storage, PyObject *unused) {
    storage_drop_node(storage);
    Py_RETURN_NONE;
}

static PyObject *is_shared(Storage *storage, PyObject *unused) {
    int answer = storage_is_shared(storage);
    return answer < 0 ? NULL : PyBool_FromLong(answer);
}

static PyObject *to_host(Storage *storage, PyObject *unused) {
    return move_to_host(storage) == FAILED ? NULL : Py_NewRef(Py_None);
}

static PyObject *get_is_away(Storage *storage, void *unused) { return PyBool_FromLong(storage->on_cpu && !storage->at_hand); }

static PyMemberDef members[] = {
    {"has_gpu_copy", T_BOOL, offsetof(Storage, has_gpu_copy), READONLY},
    {"backend", T_OBJECT, offsetof(Storage, backend), READONLY},
    {"node", T_OBJECT, offsetof(Storage, node), READONLY},
    {"sharers", T_OBJECT, offsetof(Storage, sharers)},
    {"on_write", T_OBJECT, offsetof(Storage, on_write)},
    {"version", T_OBJECT, offsetof(Storage, version)},
    {"single_reads", T_PYSSIZET, offsetof(Storage, single_reads)},
    {"held_bytes", T_PYSSIZET, offsetof(Storage, held_bytes)},
    {NULL},
};

static PyGetSetDef attributes[] = {
    {"data", (getter)get_data},       {"shape", (getter)get_shape}, {"dtype", (getter)get_dtype},
    {"readers", (getter)get_readers}, {"is_away", (getter)get_is_away}, {NULL},
};

static PyMethodDef methods[] = {
    {"loads", (PyCFunction)loads, METH_NOARGS},
    {"set_node", (PyCFunction)set_node, METH_O},
    {"replace_node", (PyCFunction)replace_node, METH_O},
    {"switch_to", (PyCFunction)switch_to, METH_O},
    {"drop_node", (PyCFunction)drop_node, METH_NOARGS},
    {"move_to_host", (PyCFunction)to_host, METH_NOARGS},
    {"is_shared", (PyCFunction)is_shared, METH_NOARGS},
    {NULL},
};

PyTypeObject StorageType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.Storage",
    .tp_basicsize = sizeof(Storage),
    .tp_dealloc = dealloc,
    .tp_weaklistoffset = offsetof(Storage, weak_references),
    .tp_members = members,
    .tp_getset = attributes,
    .tp_methods = methods,
};

FAST_FUNCTION(pending_storages) {
    PyObject *list = PyList_New(0);
    for (Storage *storage = state.oldest; list && storage; storage = storage->newer)
        if (PyList_Append(list, OBJECT(storage)) < 0) Py_CLEAR(list);
    return list;
}

FAST_FUNCTION(pending_count) { return PyLong_FromSsize_t(state.pending); }
