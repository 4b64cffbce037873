/* Memory that has a place on the host and may have one on a GPU, and the moves between the two.
 *
 * Arrays and loads always hold the host's addresses, so views and hazards never ask where the bytes are. */
#include "core.h"

enum { MOST_KEPT = 48 };
/* Dead results with both their places, oldest first. */
static Mirror *kept[MOST_KEPT];
static int kept_count;
static Py_ssize_t kept_bytes;
/* The living ones. */
static Mirror *newest;

static void tell_storage(const Mirror *mirror) {
    if (!mirror->storage) return;
    mirror->storage->at_hand = mirror->is_on_host;
    mirror->storage->has_gpu_copy = mirror->device;
}

static Mirror *enlisted(Mirror *mirror, Py_ssize_t bytes, bool is_on_host) {
    mirror->bytes = bytes;
    mirror->debt = 0;
    mirror->mark = 0;
    mirror->is_on_host = is_on_host;
    mirror->has_settled = false;
    mirror->storage = NULL;
    mirror->parts = (Parts){0};
    mirror->newer = NULL;
    if ((mirror->older = newest)) newest->newer = mirror;
    state.mirrors++;
    return newest = mirror;
}

static void destroy(Mirror *mirror) {
    Py_XDECREF(mirror->device);
    Py_DECREF(mirror->host.owner);
    Py_DECREF(mirror->backend);
    PyObject_Free(mirror);
}

static Mirror *take_kept(int at) {
    Mirror *mirror = kept[at];
    memmove(kept + at, kept + at + 1, (--kept_count - at) * sizeof(Mirror *));
    kept_bytes -= mirror->capacity;
    return mirror;
}

void release_mirrors(void) {
    while (kept_count) destroy(take_kept(0));
}

static void dealloc(PyObject *object) {
    Mirror *mirror = (Mirror *)object;
    *(mirror->newer ? &mirror->newer->older : &newest) = mirror->older;
    if (mirror->older) mirror->older->newer = mirror->newer;
    state.mirrors--;
    forget_ahead(mirror);
    bool is_whole = mirror->device && mirror->capacity && mirror->device_capacity == mirror->capacity;
    if (!MOST_SPARES || !is_whole || mirror->capacity > state.kept_on_gpu / 4) return destroy(mirror);
    while (kept_count == MOST_KEPT || (kept_count && kept_bytes + mirror->capacity > state.kept_on_gpu))
        destroy(take_kept(0));
    kept_bytes += mirror->capacity;
    kept[kept_count++] = mirror;
}

PyTypeObject MirrorType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.Mirror",
    .tp_basicsize = sizeof(Mirror),
    .tp_dealloc = dealloc,
};

/* Of bytes that are on the host. It takes a reference of its own to their owner. */
Mirror *mirror_over(PyObject *backend, Memory host, Py_ssize_t bytes) {
    Mirror *mirror = PyObject_New(Mirror, &MirrorType);
    if (!mirror) return NULL;
    mirror->backend = Py_NewRef(backend);
    mirror->host = (Memory){Py_NewRef(host.owner), host.address};
    mirror->device = NULL;
    mirror->capacity = mirror->device_capacity = 0;
    return enlisted(mirror, bytes, true);
}

/* It takes over the caller's reference to the GPU's data, which may be NULL after an error. */
static int set_device(Mirror *mirror, PyObject *device) {
    int64_t address;
    if (!device || read_address(device, &address) == FAILED) {
        Py_XDECREF(device);
        return FAILED;
    }
    /* A signal handler may have been first. */
    if (mirror->device) return status_of(device);
    mirror->device = device;
    mirror->device_address = address;
    mirror->debt = 0;
    tell_storage(mirror);
    return DONE;
}

/* Of a GPU's data, as for `set_device`. The host's pages take no memory until something is fetched into them. */
static Mirror *mirror_of_device(PyObject *backend, PyObject *device, Py_ssize_t bytes) {
    Memory host = {NULL};
    Mirror *mirror = device && allocate(&host, bytes) == DONE ? mirror_over(backend, host, bytes) : NULL;
    Py_XDECREF(host.owner);
    if (!mirror) Py_XDECREF(device);
    else if (set_device(mirror, device) == FAILED) Py_CLEAR(mirror);
    else mirror->is_on_host = false;
    return mirror;
}

/* For a kernel's result. Python is called only if none of about this size has died lately. */
Mirror *mirror_on_gpu(PyObject *backend, Py_ssize_t bytes) {
    Py_ssize_t grain = Py_MAX((Py_ssize_t)1 << (63 - __builtin_clzll(bytes | 1)) >> 3, 512);
    Py_ssize_t capacity = bytes > state.kept_on_gpu / 4 ? bytes : Py_MAX(bytes + (-bytes & (grain - 1)), grain);
    for (int at = kept_count - 1; at >= 0; at--)
        if (kept[at]->capacity == capacity && kept[at]->backend == backend)
            return enlisted((Mirror *)PyObject_Init(OBJECT(take_kept(at)), &MirrorType), bytes, false);
    Mirror *mirror = mirror_of_device(backend, PyObject_CallMethod(backend, "reserve", "n", capacity), capacity);
    if (!mirror) return NULL;
    mirror->capacity = mirror->device_capacity = capacity;
    mirror->bytes = bytes;
    return mirror;
}

void show_mirror(Storage *storage, Mirror *mirror) {
    storage->mirror = mirror;
    mirror->storage = storage;
    tell_storage(mirror);
}

/* That of a computed storage, which holds the reference. */
Mirror *mirror_of_storage(Storage *storage) {
    if (storage->mirror) return storage->mirror;
    Mirror *mirror = mirror_over(storage->backend, storage->memory, bytes_of(storage->layout, storage->type));
    if (!mirror) return NULL;
    /* The mirror keeps the old owner alive, so nothing dies here. */
    for (Node *load = storage->readers; load; load = load->next) Py_SETREF(load->memory.owner, Py_NewRef(mirror));
    Py_SETREF(storage->memory.owner, OBJECT(mirror));
    show_mirror(storage, mirror);
    return mirror;
}

/* For a large result of the host's whose like will probably be made again: it must earn its way to the GPU. */
int settle_on_host(Storage *storage) {
    if (state.running != storage->backend || storage->layout->size < state.large) return DONE;
    if (!mirror_of_storage(storage)) return FAILED;
    storage->mirror->has_settled = true;
    return DONE;
}

static PyObject *host_bytes(Mirror *mirror, Span span) {
    return PyMemoryView_FromMemory(span.first, span.end - span.first, PyBUF_WRITE);
}

static Span all_of(const Mirror *mirror) { return (Span){mirror->host.address, mirror->host.address + mirror->bytes}; }

/* Give the GPU a copy, unless it has one. The caller holds the lock and a reference. */
int send_to_gpu(Mirror *mirror) {
    if (mirror->device) return DONE;
    return set_device(mirror, PyObject_CallMethod(mirror->backend, "send", "N", host_bytes(mirror, all_of(mirror))));
}

static int fetch(Mirror *mirror, Span span) {
    if (!mirror->device) {
        PyErr_SetString(PyExc_RuntimeError, "This array was left on the GPU of the parent process, out of our reach.");
        return FAILED;
    }
    Py_ssize_t offset = span.first - mirror->host.address;
    return status_of(PyObject_CallMethod(mirror->backend, "fetch", "OnN", mirror->device, offset, host_bytes(mirror, span)));
}

static int fetch_all(Mirror *mirror) {
    if (mirror->is_on_host) return DONE;
    int status = fetch_written(mirror);
    if (status == DECLINED) status = fetch(mirror, all_of(mirror));
    if (status == FAILED) return FAILED;
    mirror->is_on_host = true;
    tell_storage(mirror);
    forget_ahead(mirror);
    return DONE;
}

/* Before a fetch of everything, which is wasted if small work with this debt has led to it. */
static void note_waste(const Mirror *mirror, double debt) {
    if (mirror->is_on_host || 2 * debt < cost_of_fetch(mirror) || mirror->bytes < state.large) return;
    state.wasted = (Py_ssize_t)fmin((double)state.wasted + debt + cost_of_fetch(mirror), (double)state.most_wasted);
}

/* Copy some bytes to a place on the host, which may be their own. Small parts are fetched alone, until that has cost
 * as much as fetching all. */
static int read_bytes(Mirror *mirror, Span span, char *to) {
    if (lock() == FAILED) return FAILED;
    Py_INCREF(mirror);
    Py_ssize_t bytes = span.end - span.first;
    double debt = mirror->debt;
    const char *copy;
    int status = mirror->is_on_host || state.only_looks ? DECLINED : read_part(mirror, span, &copy);
    if (status == DECLINED) {
        bool is_part = !mirror->is_on_host && (state.only_looks || is_worth_a_part(mirror, bytes));
        if (!is_part) note_waste(mirror, debt);
        status = is_part ? fetch(mirror, span) : fetch_all(mirror);
        copy = span.first;
    }
    if (status == DONE && copy != to) memcpy(to, copy, bytes);
    Py_DECREF(mirror);
    unlock();
    return status;
}

/* Let the host read some bytes now. */
int reach_bytes(Mirror *mirror, Span span) {
    return mirror->is_on_host || span.first == span.end ? DONE : read_bytes(mirror, span, span.first);
}

/* It leaves the host's pages alone, since touching a fresh one costs more than the read. */
int read_element(Mirror *mirror, char *address, int type, Element *value) {
    return read_bytes(mirror, (Span){address, address + ITEMSIZE[type]}, value->bytes);
}

/* Make the host's bytes the only ones, so that it may write them. */
int move_to_host(Storage *storage) {
    Mirror *mirror = storage->mirror;
    if (!storage->has_gpu_copy && (!mirror || mirror->is_on_host)) return DONE;
    if (lock() == FAILED) return FAILED;
    note_waste(mirror, mirror->debt);
    int status = fetch_all(mirror);
    if (status == DONE) {
        PyObject *device = mirror->device;
        mirror->device = NULL;
        mirror->device_capacity = mirror->debt = 0;
        mirror->has_settled = true;
        mirror->parts.written.step = 0;
        state.moves++;
        tell_storage(mirror);
        Py_XDECREF(device);
    }
    unlock();
    return status;
}

/* The GPU has written an array in its copy, which is this data. */
int note_write_on_gpu(const Handle *target, PyObject *device) {
    Mirror *mirror = target->storage->mirror;
    if (mirror->device != device) {
        Py_CLEAR(mirror->device);
        if (set_device(mirror, Py_NewRef(device)) == FAILED) return FAILED;
    }
    mirror->is_on_host = false;
    tell_storage(mirror);
    note_written(mirror, target);
    return DONE;
}

/* Overwrite a whole array with a value that only this write has, by giving it the value's memory. It calls no Python. */
bool exchange_on_gpu(const Handle *target, const Node *value) {
    Storage *storage = target->storage;
    Mirror *own = storage->mirror, *fresh = mirror_in(value->memory);
    if (!own || !own->device || !fresh || !fresh->device || fresh->storage || Py_REFCNT(fresh) > 1) return false;
    if (!target->whole || has_sharers(storage) || own->backend != fresh->backend) return false;
    if (value->type != target->type || !same_layout(value->layout, target->layout)) return false;
    Mirror old = *own;
    own->device = fresh->device, own->device_address = fresh->device_address, own->device_capacity = fresh->device_capacity;
    fresh->device = old.device, fresh->device_address = old.device_address, fresh->device_capacity = old.device_capacity;
    state.moves++;
    return note_write_on_gpu(target, own->device) == DONE;
}

/* Of `(cls, backend, a GPU's C-contiguous data, shape, dtype)`. */
FAST_FUNCTION(from_gpu) {
    if (!takes(count, 5, 5) || !is_array_class(args[0])) return NULL;
    int type = type_of(args[4]);
    Layout *layout = type < 0 ? NULL : layout_from_tuples(args[3], NULL);
    Mirror *mirror = layout ? mirror_of_device(args[1], Py_NewRef(args[2]), bytes_of(layout, type)) : NULL;
    Storage *storage = mirror ? storage_new(args[1], layout, type) : NULL;
    Handle *x = NULL;
    if (storage) {
        storage->memory = (Memory){Py_NewRef(mirror), mirror->host.address};
        show_mirror(storage, mirror);
        x = handle_view((PyTypeObject *)args[0], storage, layout_keep(layout), 0, type, true);
    }
    Py_XDECREF(storage);
    Py_XDECREF(mirror);
    layout_drop(layout);
    return OBJECT(x);
}

/* Before a fork, since the child cannot reach the GPU. The caller holds the lock. */
FAST_FUNCTION(fetch_everything) {
    Mirror *mirror = (Mirror *)Py_XNewRef(newest);
    while (mirror && fetch_all(mirror) == DONE) Py_SETREF(mirror, (Mirror *)Py_XNewRef(mirror->older));
    return mirror ? (Py_DECREF(mirror), NULL) : Py_NewRef(Py_None);
}

/* In the child. The GPU's memory is the parent's, so it is not freed. */
FAST_FUNCTION(forget_gpus) {
    for (Mirror *mirror = newest; mirror; mirror = mirror->older) {
        mirror->device = NULL;
        tell_storage(mirror);
    }
    kept_bytes = kept_count = 0;
    state.running = NULL;
    Py_RETURN_NONE;
}
