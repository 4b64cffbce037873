/* The base class of our arrays: a strided window on a storage. */
#include "core.h"

PyTypeObject *HandleType;
static Spares spares;

/* Our own classes hold nothing that could lead back to them, so the garbage collector never sees them. */
static Handle *new_handle(PyTypeObject *cls) {
    if (cls->tp_dealloc != handle_dealloc) return (Handle *)cls->tp_alloc(cls, 0);
    if (spares.count) return take_spare(&spares, (PyTypeObject *)Py_NewRef(cls));
    return PyObject_GC_New(Handle, cls);
}

void handle_dealloc(PyObject *object) {
    Handle *x = (Handle *)object;
    PyTypeObject *cls = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    if (x->weak_references) PyObject_ClearWeakRefs(object);
    if (!is_plain(object) || !keep_element(x)) {
        layout_drop(x->layout);
        Py_XDECREF(x->window);
        Py_XDECREF(x->base);
        Py_XDECREF(x->storage);
        if (!is_plain(object) || !keep_spare(&spares, object)) cls->tp_free(object);
    }
    Py_DECREF(cls);
}

/* It takes over the caller's references to the storage and the layout, either of which may be NULL after an error. */
static Handle *assemble(PyTypeObject *cls, Storage *storage, Layout *layout, int type) {
    Handle *x = storage && layout ? new_handle(cls) : NULL;
    if (!x) {
        Py_XDECREF(storage);
        layout_drop(layout);
        return NULL;
    }
    x->storage = storage;
    x->layout = layout;
    x->offset = 0;
    x->type = type;
    x->whole = x->writable = true;
    x->window = x->base = x->weak_references = NULL;
    return x;
}

/* It takes over the caller's reference to the layout, which may be NULL after an error. */
Handle *handle_view(PyTypeObject *cls, Storage *storage, Layout *layout, Py_ssize_t offset, int type, bool writable) {
    if (!layout) return NULL;
    bool whole = !offset && layout->contiguous && type == storage->type && layout->size == storage->layout->size;
    if (whole && !layout->dense) {
        Layout *given = layout;
        layout = layout_dense(given);
        layout_drop(given);
    }
    Handle *x = assemble(cls, (Storage *)Py_NewRef(storage), layout, type);
    if (!x) return NULL;
    x->offset = offset;
    x->whole = whole;
    x->writable = writable;
    return x;
}

/* A new view of an array, or NULL, which gets NumPy's `base`. */
Handle *based_on(Handle *view, Handle *x) {
    if (view && Py_IS_TYPE(x, ndarray_class)) view->base = Py_NewRef(x->base && x->base != Py_None ? x->base : OBJECT(x));
    return view;
}

/* An uninitialised array on the CPU. */
Handle *handle_allocate(PyTypeObject *cls, PyObject *backend, Layout *layout, int type) {
    Storage *storage = storage_new(backend, layout, type);
    if (storage && allocate(&storage->memory, bytes_of(layout, type)) == FAILED) Py_CLEAR(storage);
    return assemble(cls, storage, layout_keep(layout), type);
}

Handle *handle_pending(PyTypeObject *cls, PyObject *backend, Node *node) {
    Storage *storage = storage_new(backend, node->layout, node->type);
    if (storage) storage_set_node(storage, node);
    return assemble(cls, storage, layout_keep(node->layout), node->type);
}

bool is_array_class(PyObject *cls) {
    if (PyType_Check(cls) && PyType_IsSubtype((PyTypeObject *)cls, HandleType)) return true;
    PyErr_Format(PyExc_TypeError, "%R is no array class", cls);
    return false;
}

FAST_FUNCTION(from_data) {
    if (!takes(count, 5, 5) || !is_array_class(args[0])) return NULL;
    if ((args[1] == hooks.cpu || is_movable(args[1])) && !is_a(args[2], &PyArray_Type)) return NULL;
    int type = type_of(args[4]);
    Layout *layout = type < 0 ? NULL : layout_from_tuples(args[3], NULL);
    Storage *storage = layout ? storage_new(args[1], layout, type) : NULL;
    if (storage) {
        storage->memory = memory_of(Py_NewRef(args[2]));
        storage->data = Py_NewRef(args[2]);
    }
    Handle *x = assemble((PyTypeObject *)args[0], storage, layout, type);
    if (x) x->window = Py_NewRef(args[2]);
    return OBJECT(x);
}

FAST_FUNCTION(from_node) {
    if (!takes(count, 3, 3) || !is_array_class(args[0]) || !is_a(args[2], &NodeType)) return NULL;
    return OBJECT(handle_pending((PyTypeObject *)args[0], args[1], (Node *)args[2]));
}

FAST_FUNCTION(view_of) {
    if (!takes(count, 6, 7) || !is_array_class(args[0]) || !is_a(args[1], &StorageType)) return NULL;
    int type = type_of(args[5]), writable = count == 6 || (type >= 0 && PyObject_IsTrue(args[6]) > 0);
    Py_ssize_t offset = PyErr_Occurred() ? -1 : PyNumber_AsSsize_t(args[4], PyExc_MemoryError);
    Layout *layout = PyErr_Occurred() ? NULL : layout_from_tuples(args[2], args[3]);
    return OBJECT(handle_view((PyTypeObject *)args[0], (Storage *)args[1], layout, offset, type, writable));
}

/* Python takes a proxy for the array behind it, which outlives the call. */
static Handle *computed(PyObject *const *args, Py_ssize_t count) {
    if (!takes(count, 1, 1)) return NULL;
    PyObject *x =
        PyObject_TypeCheck(args[0], HandleType) ? Py_NewRef(args[0]) : PyObject_GetAttrString(args[0], "_itself");
    bool is_computed = x && is_a(x, HandleType) && Py_REFCNT(x) > 1 && ((Handle *)x)->storage->memory.owner;
    Py_XDECREF(x);
    if (!is_computed && !PyErr_Occurred()) PyErr_SetString(PyExc_RuntimeError, "the array has not been computed");
    return is_computed ? (Handle *)x : NULL;
}

static PyObject *window_of(Handle *x) {
    if (!x || x->window) return x ? Py_NewRef(x->window) : NULL;
    Storage *storage = x->storage;
    Memory memory = {storage->memory.owner, storage->on_cpu ? address_of(x) : NULL};
    bool is_all = !storage->on_cpu && x->whole && same_layout(x->layout, storage->layout);
    PyObject *data =
        is_all ? Py_NewRef(memory.owner) : data_at(storage->backend, memory, x->type, x->layout, x->offset);
    if (!x->window) x->window = Py_XNewRef(data);
    return data;
}

FAST_FUNCTION(unfetched) { return window_of(computed(args, count)); }

FAST_FUNCTION(window) {
    Handle *x = computed(args, count);
    return x && x->storage->on_cpu && reach(x) == FAILED ? NULL : window_of(x);
}

FAST_FUNCTION(load) {
    Handle *x = computed(args, count);
    return x ? OBJECT(node_of_load(x)) : NULL;
}

static PyObject *refuse(PyTypeObject *cls, PyObject *args, PyObject *keywords) {
    return PyErr_Format(PyExc_TypeError, "Array: make arrays with a function such as asarray or zeros.");
}

static int traverse(PyObject *object, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(object));
    return 0;
}

static PyObject *get_shape(Handle *x, void *unused) { return layout_shape(x->layout); }
static PyObject *get_itself(Handle *x, void *unused) { return Py_NewRef(x); }
static PyObject *get_dtype(Handle *x, void *unused) { return Py_NewRef(dtype_of(x->type)); }
static PyObject *get_strides(Handle *x, void *unused) {
    return x->whole ? Py_NewRef(Py_None) : layout_strides(x->layout);
}

static PyObject *become(Handle *x, PyObject *object) {
    if (!is_a(object, HandleType) || lock() == FAILED) return NULL;
    Handle old = *x, *other = (Handle *)object;
    x->storage = (Storage *)Py_NewRef(other->storage);
    x->layout = layout_keep(other->layout);
    x->window = Py_XNewRef(other->window);
    x->offset = other->offset;
    x->type = other->type;
    x->whole = other->whole;
    x->writable = other->writable;
    unlock();
    layout_drop(old.layout);
    Py_XDECREF(old.window);
    Py_DECREF(old.storage);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"_become", (PyCFunction)become, METH_O}, {NULL}};

static PyMemberDef members[] = {
    {"_storage", T_OBJECT, offsetof(Handle, storage), READONLY},
    {"_offset", T_PYSSIZET, offsetof(Handle, offset), READONLY},
    {"_base", T_OBJECT, offsetof(Handle, base)},
    {"_writable", T_BOOL, offsetof(Handle, writable)},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Handle, weak_references), READONLY},
    {NULL},
};

static PyGetSetDef attributes[] = {
    {"_shape", (getter)get_shape}, {"_dtype", (getter)get_dtype}, {"_strides", (getter)get_strides},
    {"_itself", (getter)get_itself}, {NULL},
};

PyTypeObject *handle_create_type(void) {
    PyType_Slot slots[] = {
        {Py_tp_new, refuse},      {Py_tp_dealloc, handle_dealloc}, {Py_tp_traverse, traverse},
        {Py_tp_members, members}, {Py_tp_getset, attributes},      {Py_tp_methods, methods},   {0},
    };
    PyType_Spec spec = {
        "shadowarray._core.Handle", sizeof(Handle), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
        slots};
    return (PyTypeObject *)PyType_FromSpec(&spec);
}
