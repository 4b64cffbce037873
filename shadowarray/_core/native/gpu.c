/* Starting a planned kernel on a GPU through the CUDA driver. `_runtime/gpu_plans.py` describes what it is given. */
#include "core.h"

enum { BACKEND, STREAM, ALLOCATORS, LAUNCHES, IN_PYTHON, OUTPUTS, BUFFERS, SCALARS, POINTERS, FIELDS };
/* Each launch's words. Its last parameters follow. */
enum { WORDS, LAUNCH, FUNCTION, PROGRAMS, BLOCK_THREADS, SHARED_BYTES, HEAD };

typedef int LaunchKernel(
    void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
    unsigned block_z, unsigned shared_bytes, void *stream, void **parameters, void **extra);

typedef struct {
    const int64_t *items;
    Py_ssize_t count;
} Words;

static Words words_of(PyObject *bytes) {
    return (Words){(const int64_t *)PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes) / sizeof(int64_t)};
}

static int read_address(PyObject *data, int64_t *address) {
    static PyObject *name;
    if (!name && !(name = PyUnicode_InternFromString("address"))) return FAILED;
    PyObject *number = PyObject_GetAttr(data, name);
    if (number) *address = PyLong_AsLongLong(number);
    return status_of(number) == DONE && !PyErr_Occurred() ? DONE : FAILED;
}

/* Each part of a scalar is a parameter, as a signed integer. Gives their count. */
static int read_parts(const Slot *scalar, int64_t *parts) {
    int type = scalar->node->type, count = type >= COMPLEX64 ? 2 : 1, bytes = (int)ITEMSIZE[type] / count;
    for (int at = 0; at < count; at++) {
        uint64_t bits = 0;
        memcpy(&bits, scalar->memory.address + at * bytes, bytes);
        parts[at] = (int64_t)(bits << (64 - 8 * bytes)) >> (64 - 8 * bytes);
    }
    return count;
}

/* The driver reads as many of a parameter's low bytes as it needs. It may block, when its queue is full. */
static bool start(const int64_t *launch, int64_t *shared, Py_ssize_t count, void *stream) {
    void *parameters[count + launch[WORDS]];
    for (Py_ssize_t at = 0; at < count; at++) parameters[at] = shared + at;
    for (Py_ssize_t at = HEAD; at < launch[WORDS]; at++) parameters[count++] = (void *)(launch + at);
    int error;
    Py_BEGIN_ALLOW_THREADS
    error = ((LaunchKernel *)launch[LAUNCH])(
        (void *)launch[FUNCTION], launch[PROGRAMS], 1, 1, launch[BLOCK_THREADS], 1, 1, launch[SHARED_BYTES], stream,
        parameters, NULL);
    Py_END_ALLOW_THREADS
    return !error;
}

/* If the driver refuses, this declines. Triton then mends what it can, such as a thread's context, or says why. */
static int launch_directly(PyObject *const *fields, const Slot *slots, void *stream) {
    Words pointers = words_of(fields[POINTERS]), scalars = words_of(fields[SCALARS]);
    Py_ssize_t count = pointers.count / 2, outputs = words_of(fields[OUTPUTS]).count;
    Py_ssize_t partials = PyTuple_GET_SIZE(fields[ALLOCATORS]) - outputs, made = 0;
    int64_t shared[count + partials + 3 * scalars.count];
    char remainders[count];
    for (Py_ssize_t at = 0; at < count; at++) {
        const Slot *slot = &slots[pointers.items[2 * at]];
        if (read_address(slot->memory.owner, &shared[at]) == FAILED) return FAILED;
        shared[at] += slot->offset * ITEMSIZE[slot->node->type] + pointers.items[2 * at + 1];
        remainders[at] = shared[at] & 15;
    }
    PyObject *key = PyBytes_FromStringAndSize(remainders, count), *states[partials + 1];
    /* The launches' words, and what keeps their code loaded. */
    PyObject *found = key ? CALL(fields[LAUNCHES], key) : NULL;
    Py_XDECREF(key);
    int status = !found ? FAILED : found == Py_None ? DECLINED : DONE;
    for (; status == DONE && made < partials; made++) {
        states[made] = PyObject_CallNoArgs(PyTuple_GET_ITEM(fields[ALLOCATORS], outputs + made));
        status = states[made] ? read_address(states[made], &shared[count++]) : FAILED;
    }
    if (status == DONE) {
        for (Py_ssize_t at = 0; at < scalars.count; at++) count += read_parts(&slots[scalars.items[at]], shared + count);
        Words launches = words_of(PyTuple_GET_ITEM(found, 0));
        for (Py_ssize_t at = 0; status == DONE && at < launches.count; at += launches.items[at + WORDS])
            if (!start(launches.items + at, shared, count, stream)) status = DECLINED;
    }
    while (made--) Py_XDECREF(states[made]);
    Py_XDECREF(found);
    return status;
}

static int launch_in_python(PyObject *const *fields, const Slot *slots) {
    Words buffers = words_of(fields[BUFFERS]), scalars = words_of(fields[SCALARS]);
    PyObject *arguments = PyList_New(0);
    int status = arguments ? DONE : FAILED;
    for (Py_ssize_t at = 0; status == DONE && at < buffers.count + scalars.count; at++) {
        const Slot *slot = &slots[at < buffers.count ? buffers.items[at] : scalars.items[at - buffers.count]];
        /* A kernel needs only where a buffer starts. */
        PyObject *data = at < buffers.count
                             ? data_at(fields[BACKEND], slot->memory, slot->node->type, scalar_layout, slot->offset)
                             : PyObject_GetAttrString(OBJECT(slot->node), "data");
        if (!data || PyList_Append(arguments, data) < 0) status = FAILED;
        Py_XDECREF(data);
    }
    if (status == DONE) status = status_of(CALL(fields[IN_PYTHON], arguments));
    Py_XDECREF(arguments);
    return status;
}

/* Give the kernel's outputs their memory, and start it. */
int launch_on_gpu(PyObject *kernel, Slot *slots) {
    if (!is_a(kernel, &PyTuple_Type) || !takes(PyTuple_GET_SIZE(kernel), FIELDS, FIELDS)) return FAILED;
    PyObject *const *fields = PySequence_Fast_ITEMS(kernel), *stream = PyObject_CallNoArgs(fields[STREAM]);
    int status = stream ? DECLINED : FAILED;
    Words outputs = words_of(fields[OUTPUTS]);
    for (Py_ssize_t at = 0; status == DECLINED && at < outputs.count; at++) {
        Slot *slot = &slots[outputs.items[at]];
        slot->offset = 0;
        if (!(slot->memory.owner = PyObject_CallNoArgs(PyTuple_GET_ITEM(fields[ALLOCATORS], at)))) status = FAILED;
    }
    if (status == DECLINED && stream != Py_None && !start_timing())
        status = launch_directly(fields, slots, PyLong_AsVoidPtr(stream));
    Py_XDECREF(stream);
    return status == DECLINED ? launch_in_python(fields, slots) : status;
}
