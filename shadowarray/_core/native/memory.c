/* Memory without a NumPy array around it, which would cost as much as a small operation. */
#include "core.h"

typedef struct {
    PyObject_HEAD
    Py_ssize_t capacity;
    _Alignas(16) char bytes[];
} Block;

enum { ONE_ELEMENT = sizeof(Element), ALIGNMENT = 64, ALIGNED_FROM = 1024, KEPT_FROM = 1 << 14, MOST_KEPT = 8 };

/* A small block's capacity is a power of two. These are by its logarithm, and hold 2 MB at the most. */
static Spares small[15];
/* The C allocator hands larger blocks back to the system, and fresh pages cost as much as a kernel. Oldest first. */
static Block *kept[MOST_KEPT];
static int kept_count;

static Block *take_kept(int at) {
    Block *block = kept[at];
    memmove(kept + at, kept + at + 1, (--kept_count - at) * sizeof(Block *));
    return block;
}

static void block_dealloc(PyObject *object) {
    Block *block = (Block *)object;
    if (block->capacity > KEPT_FROM && MOST_SPARES) {
        if (kept_count == MOST_KEPT) PyObject_Free(take_kept(0));
        kept[kept_count++] = block;
    } else if (!MOST_SPARES || !keep_spare(&small[__builtin_ctzll(block->capacity)], block)) {
        PyObject_Free(block);
    }
}

PyTypeObject BlockType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.Block",
    .tp_basicsize = sizeof(Block),
    .tp_dealloc = block_dealloc,
};

FAST_FUNCTION(release_memory) {
    release_mirrors();
    while (kept_count) PyObject_Free(take_kept(0));
    Py_RETURN_NONE;
}

Memory memory_of(PyObject *data) {
    return (Memory){data, PyArray_Check(data) ? PyArray_BYTES((PyArrayObject *)data) : NULL};
}

/* Above MOST_BLOCK_BYTES this calls Python, for the pool. */
int allocate(Memory *memory, Py_ssize_t bytes) {
    if (bytes > MOST_BLOCK_BYTES) {
        PyObject *data = PyObject_CallFunction(hooks.allocate, "(n)O", bytes, dtype_of(UINT8));
        if (!data) return FAILED;
        *memory = memory_of(data);
        return DONE;
    }
    Block *block = NULL;
    Py_ssize_t capacity = Py_MAX(bytes, ONE_ELEMENT);
    Spares *spares = NULL;
    if (bytes > KEPT_FROM) {
        capacity += -capacity & 4095;
        for (int at = kept_count - 1; at >= 0 && !block; at--)
            if (kept[at]->capacity == capacity) block = (Block *)PyObject_Init(OBJECT(take_kept(at)), &BlockType);
    } else if (MOST_SPARES) {
        int bits = 64 - __builtin_clzll(capacity - 1);
        capacity = (Py_ssize_t)1 << bits;
        spares = &small[bits];
    }
    Py_ssize_t slack = capacity >= ALIGNED_FROM ? ALIGNMENT : 0;
    if (!block) block = new_object(spares, &BlockType, sizeof(Block) + capacity + slack);
    if (!block) return FAILED;
    block->capacity = capacity;
    *memory = (Memory){OBJECT(block), block->bytes + (slack ? -(uintptr_t)block->bytes % ALIGNMENT : 0)};
    return DONE;
}

/* The back end's view. On the CPU the address is its own, and elsewhere it starts `offset` into the owner. */
PyObject *data_at(PyObject *backend, Memory memory, int type, Layout *layout, Py_ssize_t offset) {
    if (!memory.address)
        return PyObject_CallMethod(
            backend, "view", "OONNn", memory.owner, dtype_of(type), layout_shape(layout), layout_strides(layout),
            offset);
    npy_intp strides[MAX_AXES];
    for (int axis = 0; axis < Py_MIN(layout->ndim, MAX_AXES); axis++)
        strides[axis] = layout->size ? layout->strides[axis] * ITEMSIZE[type] : 0;
    PyObject *owner = mirror_in(memory) ? mirror_in(memory)->host.owner : memory.owner;
    bool is_writable = !PyArray_Check(owner) || PyArray_ISWRITEABLE((PyArrayObject *)owner);
    PyObject *array = PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype_of(type)), layout->ndim, layout->shape, strides,
        memory.address, is_writable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(memory.owner)) < 0) Py_CLEAR(array);
    return array;
}

FAST_FUNCTION(is_reachable) {
    if (!takes(count, 1, 1) || !is_a(args[0], &PyList_Type)) return NULL;
    for (Py_ssize_t at = 0; at < PyList_GET_SIZE(args[0]); at++) {
        PyObject *array = PyList_GET_ITEM(args[0], at);
        if (!is_a(array, &PyArray_Type)) return NULL;
        if (Py_REFCNT(array) != (at ? 2 : 1) || ((PyArrayObject_fields *)array)->weakreflist) Py_RETURN_TRUE;
    }
    Py_RETURN_FALSE;
}
