/* Starting a planned kernel on a GPU through the CUDA driver. `_runtime/gpu_plans.py` describes what it is given. */
#include "core.h"

enum { BACKEND, STREAM, CONTEXT, ALLOCATE, PARTIALS, LAUNCHES, IN_PYTHON, OUTPUTS, BUFFERS, SCALARS, POINTERS, FIELDS };
/* Each launch's words. Its last parameters follow. The configuration has the programs and integers for other sizes. */
enum { WORDS, LAUNCH, FUNCTION, PROGRAMS, BLOCK_THREADS, SHARED_BYTES, HEAD };
enum { PHASE_PROGRAMS, INTEGER_COUNT, INTEGERS };
/* The context's. */
enum { HANDLE, GET_CURRENT, PUSH, POP };

typedef int LaunchKernel(
    void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
    unsigned block_z, unsigned shared_bytes, void *stream, void **parameters, void **extra);
typedef int OnContext(void *context);

typedef struct {
    const int64_t *items;
    Py_ssize_t count;
} Words;

static Words words_of(PyObject *bytes) {
    return (Words){(const int64_t *)PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes) / sizeof(int64_t)};
}

int read_address(PyObject *data, int64_t *address) {
    static PyObject *name;
    const Mirror *mirror = mirror_in((Memory){data});
    if (mirror) return *address = mirror->device_address, DONE;
    if (!name && !(name = PyUnicode_InternFromString("address"))) return FAILED;
    PyObject *number = PyObject_GetAttr(data, name);
    if (number) *address = PyLong_AsLongLong(number);
    return status_of(number) == DONE && !PyErr_Occurred() ? DONE : FAILED;
}

static Py_ssize_t bytes_into(const Slot *slot) {
    const Mirror *mirror = mirror_in(slot->memory);
    return mirror ? slot->memory.address - mirror->host.address : slot->offset * ITEMSIZE[slot->node->type];
}

/* The GPU's data for a slot, and how many bytes into that it starts. */
PyObject *gpu_data_of(const Slot *slot) {
    const Mirror *mirror = mirror_in(slot->memory);
    return Py_BuildValue("On", mirror ? mirror->device : slot->memory.owner, bytes_into(slot));
}

/* A signal handler may move one buffer back while another is being sent. */
static int send_buffers(const Start *start) {
    Words buffers = words_of(start->fields[BUFFERS]);
    for (uint64_t moves = state.moves - 1; start->is_movable && moves != state.moves;) {
        moves = state.moves;
        if (start->write && send_to_gpu(start->write->target->storage->mirror) == FAILED) return FAILED;
        for (Py_ssize_t at = 0; at < buffers.count; at++)
            if (send_slot(start->fields[BACKEND], start->slots, start->count, &start->slots[buffers.items[at]]) == FAILED)
                return FAILED;
    }
    return DONE;
}

/* A postponed write happens exactly once, though a signal handler may have got there first. */
static bool is_due(const Write *write) { return !write || !write->task || write->target->storage->node == write->task; }

static int finish_write(Write *write, PyObject *device) {
    if (!write) return DONE;
    write->is_done = true;
    Storage *storage = write->target->storage;
    int status = device ? note_write_on_gpu(write->target, device) : DONE;
    if (write->task && storage->node == write->task) storage_drop_node(storage);
    return status == DONE && has_sharers(storage) ? move_to_host(storage) : status;
}

/* The GPU's copy of a movable target. */
static PyObject *written_copy(const Start *start) {
    return start->write && start->is_movable ? start->write->target->storage->mirror->device : NULL;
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
static bool call_driver(
    const int64_t *launch, const int64_t *phase, int64_t *shared, Py_ssize_t count, void *stream, const int64_t *context) {
    void *parameters[count + launch[WORDS]], *current = NULL;
    for (Py_ssize_t at = 0; at < count; at++) parameters[at] = shared + at;
    for (Py_ssize_t at = 0; at < launch[WORDS] - HEAD; at++)
        parameters[count++] = (void *)(at < phase[INTEGER_COUNT] ? phase + INTEGERS + at : launch + HEAD + at);
    if (((OnContext *)context[GET_CURRENT])(&current)) return false;
    bool is_other = current != (void *)context[HANDLE];
    if (is_other && ((OnContext *)context[PUSH])((void *)context[HANDLE])) return false;
    int error;
    Py_BEGIN_ALLOW_THREADS
    error = ((LaunchKernel *)launch[LAUNCH])(
        (void *)launch[FUNCTION], phase[PHASE_PROGRAMS], 1, 1, launch[BLOCK_THREADS], 1, 1, launch[SHARED_BYTES], stream,
        parameters, NULL);
    Py_END_ALLOW_THREADS
    if (is_other) ((OnContext *)context[POP])(&current);
    return !error;
}

/* For a result, or without a layout for so many bytes. */
static PyObject *new_memory(const Start *start, Layout *layout, int type, Py_ssize_t bytes) {
    if (start->is_movable) return OBJECT(mirror_on_gpu(start->fields[BACKEND], bytes));
    layout = layout ? layout : scalar_layout;
    return PyObject_CallFunction(
        start->fields[ALLOCATE], "nONN", bytes, dtype_of(type), layout_shape(layout), layout_strides(layout));
}

/* If the driver refuses, this declines. Triton then mends what it can, or says why. */
static int launch_directly(const Start *start, void *stream) {
    PyObject *const *fields = start->fields;
    Words pointers = words_of(fields[POINTERS]), scalars = words_of(fields[SCALARS]);
    Py_ssize_t count = pointers.count, partials = PyLong_AsSsize_t(fields[PARTIALS]), made = 0;
    int64_t shared[count + partials + 3 * scalars.count];
    char remainders[count];
    const int64_t *config = start->config;
    uint64_t moves = state.moves;
    for (Py_ssize_t at = 0; at < count; at++) {
        const Slot *slot = &start->slots[pointers.items[at]];
        if (read_address(slot->memory.owner, &shared[at]) == FAILED) return FAILED;
        shared[at] += bytes_into(slot) + *config++;
        remainders[at] = shared[at] & 15;
    }
    PyObject *key = PyBytes_FromStringAndSize(remainders, count), *states[partials + 1];
    /* The launches' words, and what keeps their code loaded. */
    PyObject *found = key ? CALL(fields[LAUNCHES], key) : NULL;
    Py_XDECREF(key);
    int status = !found ? FAILED : found == Py_None ? DECLINED : DONE;
    for (; status == DONE && made < partials; made++) {
        states[made] = new_memory(start, NULL, UINT8, *config++);
        status = states[made] ? read_address(states[made], &shared[count++]) : FAILED;
    }
    if (status == DONE && moves != state.moves) status = DECLINED;
    if (status == DONE && is_due(start->write)) {
        for (Py_ssize_t at = 0; at < scalars.count; at++)
            count += read_parts(&start->slots[scalars.items[at]], shared + count);
        Words launches = words_of(PyTuple_GET_ITEM(found, 0));
        for (Py_ssize_t at = 0; status == DONE && at < launches.count; at += launches.items[at + WORDS]) {
            if (!call_driver(launches.items + at, config, shared, count, stream, words_of(fields[CONTEXT]).items))
                status = DECLINED;
            config += INTEGERS + config[INTEGER_COUNT];
        }
        if (status == DONE) status = finish_write(start->write, written_copy(start));
    }
    while (made--) Py_XDECREF(states[made]);
    Py_XDECREF(found);
    return status;
}

static int launch_in_python(const Start *start, PyObject *label) {
    Words buffers = words_of(start->fields[BUFFERS]), scalars = words_of(start->fields[SCALARS]);
    PyObject *arguments = PyList_New(0);
    int status = arguments ? send_buffers(start) : FAILED;
    PyObject *written = status == DONE ? Py_XNewRef(written_copy(start)) : NULL;
    for (Py_ssize_t at = 0; status == DONE && at < buffers.count + scalars.count; at++) {
        const Slot *slot = &start->slots[at < buffers.count ? buffers.items[at] : scalars.items[at - buffers.count]];
        PyObject *data = at < buffers.count ? gpu_data_of(slot) : PyObject_GetAttrString(OBJECT(slot->node), "data");
        if (!data || PyList_Append(arguments, data) < 0) status = FAILED;
        Py_XDECREF(data);
    }
    Py_ssize_t numbers[start->distinct + 1];
    for (int at = 0; at < start->distinct; at++) numbers[at] = (Py_ssize_t)start->numbers[at];
    PyObject *run =
        status == DONE ? PyObject_CallFunction(start->fields[IN_PYTHON], "NO", tuple_of(start->distinct, numbers, 1), arguments)
                       : NULL;
    double began = start_timing();
    status = run ? DONE : FAILED;
    if (run && is_due(start->write)) {
        /* An interrupt may come after the kernel has started, and the host's copy is then out of date. */
        if (written) status = note_write_on_gpu(start->write->target, written);
        if (status == DONE) status = status_of(PyObject_CallNoArgs(run));
        if (status == DONE) status = finish_write(start->write, written);
    }
    if (status == DONE && began) status = status_of(PyObject_CallMethod(start->fields[BACKEND], "synchronize", NULL));
    if (status == DONE && began) status = report("kernel", label, began);
    Py_XDECREF(run);
    Py_XDECREF(written);
    Py_XDECREF(arguments);
    return status;
}

static bool is_zeros(const Node *node) {
    static const Element zero;
    const Node *scalar = node->attr == hooks.cast && node->count == 1 ? node->inputs[0] : NULL;
    return scalar && scalar->kind == SCALAR && !memcmp(scalar->memory.address, &zero, ITEMSIZE[scalar->type]);
}

static Py_ssize_t row_bytes_of(const Node *node) {
    return bytes_of(node->layout, node->type) / (node->layout->ndim > 1 ? Py_MAX(node->layout->shape[0], 1) : 1);
}

/* Give the kernel's outputs their memory, and start it. */
int launch_on_gpu(Start *start, PyObject *kernel, PyObject *label) {
    if (!is_a(kernel, &PyTuple_Type) || !takes(PyTuple_GET_SIZE(kernel), FIELDS, FIELDS)) return FAILED;
    PyObject *const *fields = start->fields = PySequence_Fast_ITEMS(kernel);
    Slot *slots = start->slots;
    Write *write = start->write;
    start->is_movable = is_movable(fields[BACKEND]);
    PyObject *stream = start->is_movable ? Py_NewRef(fields[STREAM]) : PyObject_CallNoArgs(fields[STREAM]);
    int status = stream ? DONE : FAILED;
    Words outputs = words_of(fields[OUTPUTS]);
    if (status == DONE && write) {
        Storage *storage = write->target->storage;
        PyObject *owner = start->is_movable ? OBJECT(mirror_of_storage(storage)) : storage->memory.owner;
        Py_XSETREF(slots->memory.owner, Py_XNewRef(owner));
        slots->offset = write->target->offset;
        if (!slots->memory.owner) status = FAILED;
    }
    for (Py_ssize_t at = 0; status == DONE && !write && at < outputs.count; at++) {
        Slot *slot = &slots[outputs.items[at]];
        slot->offset = 0;
        slot->memory.owner = new_memory(start, slot->node->layout, slot->node->type, bytes_of(slot->node->layout, slot->node->type));
        if (!slot->memory.owner) status = FAILED;
        else if (start->is_movable) slot->memory.address = mirror_in(slot->memory)->host.address;
        if (status == DONE && start->is_movable && is_zeros(slot->node))
            note_zeros(mirror_in(slot->memory), row_bytes_of(slot->node));
    }
    if (status == DONE) status = send_buffers(start);
    if (status == DONE)
        status = stream != Py_None && !start_timing() ? launch_directly(start, PyLong_AsVoidPtr(stream)) : DECLINED;
    Py_XDECREF(stream);
    return status == DECLINED ? launch_in_python(start, label) : status;
}
