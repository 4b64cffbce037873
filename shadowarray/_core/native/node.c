/* Pending values. */
#include "core.h"

static Spares spares;

/* It takes references of its own to the layout, the attr and the inputs. */
Node *node_new(int kind, int type, Layout *layout, PyObject *attr, Node *const *inputs, int count) {
    Node **many = count > MAX_OPERANDS ? PyMem_New(Node *, count) : NULL;
    if (count > MAX_OPERANDS && !many) return (Node *)PyErr_NoMemory();
    Node *node = new_object(&spares, &NodeType, sizeof(Node));
    if (!node) {
        PyMem_Free(many);
        return NULL;
    }
    node->kind = kind;
    node->type = type;
    node->count = count;
    node->is_copy = false;
    node->mark = node->warns = 0;
    node->layout = layout_keep(layout);
    node->strided = NULL;
    node->inputs = many ? many : node->few_inputs;
    node->attr = Py_NewRef(attr);
    node->data = node->backend = node->weak_references = NULL;
    node->memory = (Memory){NULL, NULL};
    node->storage = NULL;
    node->offset = node->joins = node->uses = node->pinned = 0;
    node->runs = 0;
    node->weight = 1;
    for (int at = 0; at < count; at++) {
        node->inputs[at] = (Node *)Py_NewRef(inputs[at]);
        node->weight = Py_MIN(node->weight + inputs[at]->weight, PY_SSIZE_T_MAX / 2);
        node->joins = Py_MAX(node->joins, inputs[at]->joins + (kind == CONCAT));
        inputs[at]->uses++;
    }
    return node;
}

Node *node_of_scalar(int type, const Element *value) {
    Node *node = node_new(SCALAR, type, scalar_layout, Py_None, NULL, 0);
    if (!node) return NULL;
    node->value = *value;
    node->memory.address = node->value.bytes;
    return node;
}

Node *node_of_load(Handle *x) {
    Storage *storage = x->storage;
    /* An array that an expression reads twice is one argument of its kernel. */
    Node *node = storage->readers;
    for (int tries = 4; node && tries--; node = node->next)
        if (node->offset == x->offset && node->type == x->type && same_layout(node->layout, x->layout))
            return (Node *)Py_NewRef(node);
    if (!(node = node_new(LOAD, x->type, x->layout, Py_None, NULL, 0))) return NULL;
    node->strided = layout_keep(x->layout);
    node->offset = x->offset;
    node->backend = Py_NewRef(storage->backend);
    node->memory = (Memory){Py_NewRef(storage->memory.owner), storage->on_cpu ? address_of(x) : NULL};
    node->pinned = storage->held_bytes ? storage->held_bytes : bytes_of(storage->layout, storage->type);
    storage_add_reader(storage, node);
    return node;
}

static void drop_inputs(Node *node) {
    Node **inputs = node->inputs;
    int count = node->count;
    node->inputs = node->few_inputs;
    node->count = 0;
    for (int at = 0; at < count; at++) Py_DECREF(inputs[at]);
    if (inputs != node->few_inputs) PyMem_Free(inputs);
}

/* Take the computed value, and hand it to the arrays that show it. The first value wins. */
void become_load(Node *node, Memory memory) {
    if (node->kind == LOAD) return;
    state.changes++;
    node->kind = LOAD;
    node->weight = 1;
    node->offset = node->joins = 0;
    node->pinned = bytes_of(node->layout, node->type);
    node->memory = (Memory){Py_NewRef(memory.owner), memory.address};
    if (!memory.address) node->data = Py_NewRef(memory.owner);
    layout_drop(node->strided);
    node->strided = layout_keep(node->layout);
    PyObject *attr = node->attr;
    node->attr = Py_NewRef(Py_None);
    Storage *storage = node->storage;
    if (storage) {
        storage->memory = (Memory){Py_NewRef(memory.owner), memory.address};
        if (mirror_in(memory)) show_mirror(storage, mirror_in(memory));
        storage_add_reader(storage, node);
        storage_drop_node(storage);
    } else {
        state.pinned += node->pinned;
    }
    drop_inputs(node);
    Py_DECREF(attr);
}

/* Make a load that of a private copy, but for its memory. It takes over the caller's reference to the layout. */
static void read_from(Node *load, Layout *layout, Py_ssize_t pinned) {
    state.changes++;
    storage_remove_reader(load);
    layout_drop(load->layout);
    layout_drop(load->strided);
    load->layout = layout;
    load->strided = layout_keep(layout);
    load->is_copy = true;
    load->pinned = pinned;
}

/* Point a load on the CPU at a private copy of what it reads. That is at most MOST_BLOCK_BYTES, so no Python runs. */
int detach(Node *load) {
    Layout *old = load->layout;
    Py_ssize_t shape[old->ndim + 1], strides[old->ndim + 1], size = 1;
    for (int axis = old->ndim - 1; axis >= 0; axis--) {
        shape[axis] = old->strides[axis] ? old->shape[axis] : 1;
        strides[axis] = old->strides[axis] ? size : 0;
        size *= shape[axis];
    }
    Layout *from = layout_new(old->ndim, shape, old->strides), *to = from ? layout_dense(from) : NULL;
    Layout *layout = to ? layout_new(old->ndim, old->shape, strides) : NULL;
    Memory copy, original = load->memory;
    int type = load->type, status = layout ? allocate(&copy, size * ITEMSIZE[type]) : FAILED;
    if (status == DONE) run_loop(cast_loop(type, type), (Strided[]){{original.address, from, type}, {copy.address, to, type}}, 2);
    layout_drop(from);
    layout_drop(to);
    if (status == DONE) {
        PyObject *data = load->data;
        read_from(load, layout, size * ITEMSIZE[type]);
        load->memory = copy;
        load->data = NULL;
        Py_XDECREF(data);
        Py_XDECREF(original.owner);
    } else {
        layout_drop(layout);
    }
    return status;
}

static void dealloc(PyObject *object) {
    /* A traced function's graph has no cap, so deep nodes wait in a list instead of on the stack. */
    static int depth;
    static Node *waiting;
    Node *node = (Node *)object;
    if (node->kind == LOAD) storage_remove_reader(node);
    if (node->weak_references) PyObject_ClearWeakRefs(object);
    node->next = waiting;
    waiting = node;
    if (depth > 256) return;
    depth++;
    while ((node = waiting)) {
        waiting = node->next;
        drop_inputs(node);
        layout_drop(node->layout);
        layout_drop(node->strided);
        Py_DECREF(node->attr);
        Py_XDECREF(node->data);
        Py_XDECREF(node->backend);
        Py_XDECREF(node->memory.owner);
        if (!keep_spare(&spares, node)) PyObject_Free(node);
    }
    depth--;
}

static PyObject *construct(PyTypeObject *cls, PyObject *args, PyObject *keywords) {
    static char *names[] = {"kind", "dtype", "shape", "inputs", "attr", "strides", "offset", NULL};
    PyObject *name, *dtype, *shape, *tuple = NULL, *attr = Py_None, *strides = Py_None;
    Py_ssize_t offset = 0;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "OOO|O!OOn", names, &name, &dtype, &shape, &PyTuple_Type, &tuple, &attr, &strides, &offset))
        return NULL;
    int count = tuple ? (int)PyTuple_GET_SIZE(tuple) : 0, kind = (int)PySequence_Index(hooks.kinds, name);
    int type = kind < 0 ? -1 : type_of(dtype);
    if (type < 0 || (kind == REDUCE && !takes(count, 1, INT_MAX))) return NULL;
    Node **inputs = tuple ? (Node **)PySequence_Fast_ITEMS(tuple) : NULL;
    for (int at = 0; at < count; at++)
        if (!is_a(OBJECT(inputs[at]), &NodeType)) return NULL;
    Layout *strided = NULL;
    if (strides != Py_None) {
        PyObject *sizes = kind == REDUCE ? layout_shape(inputs[0]->layout) : Py_NewRef(shape);
        strided = sizes ? layout_from_tuples(sizes, strides) : NULL;
        Py_XDECREF(sizes);
        if (!strided) return NULL;
    }
    Layout *layout = strided && kind == LOAD ? layout_keep(strided) : layout_from_tuples(shape, NULL);
    Node *node = layout ? node_new(kind, type, layout, attr, inputs, count) : NULL;
    layout_drop(layout);
    if (node) {
        node->strided = strided;
        node->offset = offset;
    } else {
        layout_drop(strided);
    }
    return OBJECT(node);
}

static PyObject *get_unfetched(Node *node, void *unused) {
    if (node->data) return Py_NewRef(node->data);
    PyObject *data;
    if (node->kind == SCALAR && node->memory.address) {
        data = PyArray_Empty(0, NULL, (PyArray_Descr *)Py_NewRef(dtype_of(node->type)), false);
        if (data) memcpy(PyArray_DATA((PyArrayObject *)data), &node->value, ITEMSIZE[node->type]);
    } else if (node->memory.owner) {
        data = data_at(node->backend, node->memory, node->type, node->layout, node->offset);
    } else {
        Py_RETURN_NONE;
    }
    if (!node->data) node->data = Py_XNewRef(data);
    return data;
}

static PyObject *get_data(Node *node, void *unused) {
    Mirror *mirror = mirror_in(node->memory);
    if (mirror && reach_bytes(mirror, span_of((Strided){node->memory.address, node->layout, node->type})) == FAILED)
        return NULL;
    return get_unfetched(node, NULL);
}

static PyObject *get_is_away(Node *node, void *unused) {
    return PyBool_FromLong(mirror_in(node->memory) && !mirror_in(node->memory)->is_on_host);
}

static int set_data(Node *node, PyObject *data, void *unused) {
    if (!takes(data != NULL, 1, 1)) return -1;
    PyObject *old = node->data, *owner = node->memory.owner;
    /* Another load stands for its memory, wherever that is. */
    const Node *load = Py_IS_TYPE(data, &NodeType) ? (Node *)data : NULL;
    node->data = load ? NULL : Py_NewRef(data);
    node->memory = load ? (Memory){Py_XNewRef(load->memory.owner), load->memory.address} : memory_of(Py_NewRef(data));
    Py_XDECREF(old);
    Py_XDECREF(owner);
    return 0;
}

static PyObject *get_inputs(Node *node, void *unused) {
    int count = node->count;
    PyObject *tuple = PyTuple_New(count);
    if (tuple && count != node->count) {
        Py_DECREF(tuple);
        return get_inputs(node, NULL);
    }
    for (int at = 0; tuple && at < count; at++) PyTuple_SET_ITEM(tuple, at, Py_NewRef(node->inputs[at]));
    return tuple;
}

static PyObject *get_kind(Node *node, void *unused) { return Py_NewRef(PyTuple_GET_ITEM(hooks.kinds, node->kind)); }
static PyObject *get_dtype(Node *node, void *unused) { return Py_NewRef(dtype_of(node->type)); }
static PyObject *get_shape(Node *node, void *unused) { return layout_shape(node->layout); }
static PyObject *get_offset(Node *node, void *unused) { return PyLong_FromSsize_t(node->count ? node->offset : 0); }
static PyObject *get_nbytes(Node *node, void *unused) { return PyLong_FromSsize_t(bytes_of(node->layout, node->type)); }

static PyObject *get_strides(Node *node, void *unused) {
    return node->strided ? layout_strides(node->strided) : Py_NewRef(Py_None);
}

static PyObject *get_owner(Node *node, void *unused) {
    return Py_NewRef(node->is_copy || !node->memory.owner ? Py_None : node->memory.owner);
}

static PyObject *take_value(Node *node, PyObject *data) {
    become_load(node, memory_of(data));
    Py_RETURN_NONE;
}

static PyObject *read_copy(Node *node, PyObject *args) {
    PyObject *data, *strides;
    Py_ssize_t pinned;
    if (!PyArg_ParseTuple(args, "OOn", &data, &strides, &pinned)) return NULL;
    PyObject *shape = layout_shape(node->layout);
    Layout *layout = shape ? layout_from_tuples(shape, strides) : NULL;
    Py_XDECREF(shape);
    if (!layout) return NULL;
    read_from(node, layout, pinned);
    set_data(node, data, NULL);
    Py_RETURN_NONE;
}

static PyMemberDef members[] = {
    {"attr", T_OBJECT, offsetof(Node, attr), READONLY},
    {"storage", T_OBJECT, offsetof(Node, storage), READONLY},
    {"joins", T_PYSSIZET, offsetof(Node, joins), READONLY},
    {"weight", T_PYSSIZET, offsetof(Node, weight), READONLY},
    {"warns", T_INT, offsetof(Node, warns)},
    {"uses", T_PYSSIZET, offsetof(Node, uses)},
    {"pinned", T_PYSSIZET, offsetof(Node, pinned), READONLY},
    {"runs", T_DOUBLE, offsetof(Node, runs)},
    {NULL},
};

static PyGetSetDef attributes[] = {
    {"kind", (getter)get_kind},     {"dtype", (getter)get_dtype},
    {"shape", (getter)get_shape},   {"strides", (getter)get_strides},
    {"offset", (getter)get_offset}, {"inputs", (getter)get_inputs},
    {"nbytes", (getter)get_nbytes}, {"owner", (getter)get_owner},
    {"unfetched", (getter)get_unfetched}, {"is_away", (getter)get_is_away},
    {"data", (getter)get_data, (setter)set_data}, {NULL},
};

static PyMethodDef methods[] = {
    {"become_load", (PyCFunction)take_value, METH_O},
    {"read_copy", (PyCFunction)read_copy, METH_VARARGS},
    {NULL},
};

PyTypeObject NodeType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.Node",
    .tp_basicsize = sizeof(Node),
    .tp_new = construct,
    .tp_dealloc = dealloc,
    .tp_weaklistoffset = offsetof(Node, weak_references),
    .tp_members = members,
    .tp_getset = attributes,
    .tp_methods = methods,
};
