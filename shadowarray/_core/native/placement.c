/* Whether work on movable arrays runs on the host or on the GPU. `_runtime/placement.py` states the rule and its costs. */
#include "core.h"

static Span span_of_slot(const Slot *slot) {
    return span_of((Strided){slot->memory.address, slot->node->layout, slot->node->type});
}

static bool is_load(const Slot *slot) { return slot->node && slot->memory.owner; }
static bool is_few(Py_ssize_t bytes) { return bytes / 8 < state.large; }

/* Whether the GPU may only be given a copy for one use. */
static bool stays_on_host(const Storage *storage, PyObject *backend) {
    return storage && (storage->backend != backend || has_sharers(storage) || storage->on_write);
}

static bool is_spent(const Mirror *mirror) { return mirror->debt >= cost_of_fetch(mirror); }

static int place_small(const Slot *slots, int count, const Handle *target, const Job *job) {
    Mirror *written = target && target->storage->has_gpu_copy ? target->storage->mirror : NULL;
    if (written && written->is_on_host && is_few(written->bytes)) written = NULL;
    /* What the GPU would cost beyond a launch, and what the host would. */
    double extra = state.for_host ? cost_of_move(0) : 0, fetching = 0;
    /* From half of large work on, a launch takes no longer than the host's kernel. */
    double launch = (double)state.launch_cost * fmax(1 - 2 * (double)job->work / (double)state.large, 0);
    bool fits = true, is_wanted = false;
    for (const Slot *slot = slots; slot < slots + count; slot++) {
        const Mirror *mirror = is_load(slot) ? mirror_in(slot->memory) : NULL;
        if (!is_load(slot) || (mirror && mirror->device)) continue;
        Span span = span_of_slot(slot);
        fits &= is_few(span.end - span.first);
        extra += cost_of_move(span.end - span.first);
    }
    uint64_t walk = ++state.walks;
    for (const Slot *slot = slots; slot < slots + count; slot++) {
        Mirror *mirror = is_load(slot) ? mirror_in(slot->memory) : NULL;
        if (!mirror || mirror->is_on_host || mirror == written || mirror->mark == walk) continue;
        Span span = span_of_slot(slot);
        if (found_ahead(mirror, span)) continue;
        mirror->mark = walk;
        charge(mirror, launch + fmin(extra, cost_of_move(span.end - span.first)), note_use(mirror, span).left);
        fetching += cost_of_move(span.end - span.first);
        is_wanted |= !is_spent(mirror);
    }
    if (!written) {
        /* The host's bits are worth a wait. */
        extra += job->is_inexact ? cost_of_move(0) : 0;
        extra += target ? cost_of_move(job->result_bytes) : 0;
        if (!is_wanted || !fits || extra + (double)state.launch_cost >= fetching) return ON_HOST;
        return !target ? ON_GPU : fetching > 2 * cost_of_move(job->result_bytes) ? APART : ON_HOST;
    }
    if (job->is_routine) {
        /* One alone is no reason to move, though it may cost as much. */
        bool is_mostly_zeros = written->parts.written.step && cost_of_fetch(written) < (double)state.routine_cost;
        if (is_spent(written) || is_mostly_zeros) return ON_HOST;
        written->debt += (double)state.routine_cost;
        return ON_GPU;
    }
    /* On the host, a value from the GPU would cost more than this launch. */
    Walk steps = note_use(written, span_of(strided_of(target)));
    if (!is_wanted) charge(written, launch + extra, steps.left);
    return is_spent(written) && !is_wanted ? ON_HOST : fits ? ON_GPU : APART;
}

typedef struct {
    double fetching, sending, owed;
    /* A large result is to be read on the host at once, or an operand has a reason to be there. */
    bool has_reason;
    bool has_gpu_copy; /* Of some operand. */
} Costs;

static void weigh_operand(Costs *costs, Mirror *mirror, bool is_fixed, Py_ssize_t bytes, uint64_t walk) {
    if (mirror && mirror->mark == walk) return;
    if (mirror) mirror->mark = walk;
    if (mirror && mirror->device && !is_fixed) {
        costs->has_gpu_copy = true;
        costs->fetching += mirror->is_on_host ? 0 : fmin(cost_of_move(bytes), cost_of_fetch(mirror));
    } else if (!is_few(bytes) || (mirror && mirror->has_settled && bytes >= state.large)) {
        costs->has_reason |= is_fixed || (mirror && mirror->has_settled);
        costs->sending += cost_of_move(mirror && !is_fixed ? mirror->bytes : bytes);
        costs->owed += mirror && !is_fixed ? mirror->debt : 0;
    }
}

/* What has been gained on the GPU pays off small work. What has been missed there counts towards the moves that it
 * needed, each by its share of `sending`. */
static void settle_account(Mirror *mirror, bool on_gpu, double cost, double sending, uint64_t walk) {
    if (!mirror || mirror->mark == walk) return;
    mirror->mark = walk;
    if (mirror->device && on_gpu) {
        mirror->debt = fmax(mirror->debt - cost, 0);
        mirror->parts.steps = 0;
    } else if (!mirror->device && !on_gpu) {
        mirror->debt += cost * fmin(cost_of_move(mirror->bytes) / sending, 1);
    }
}

static int place_large(PyObject *backend, const Slot *slots, int count, const Handle *target, const Job *job) {
    bool for_host = state.for_host && !target && !is_few(job->result_bytes);
    Costs costs = {0, for_host ? cost_of_move(job->result_bytes) : 0, 0, for_host};
    uint64_t walk = ++state.walks;
    Storage *written = target ? target->storage : NULL;
    if (written) weigh_operand(&costs, written->mirror, false, bytes_of(written->layout, written->type), walk);
    double for_target = costs.fetching;
    for (const Slot *slot = slots; slot < slots + count; slot++) {
        if (!is_load(slot)) continue;
        Span span = span_of_slot(slot);
        weigh_operand(&costs, mirror_in(slot->memory), stays_on_host(slot->node->storage, backend), span.end - span.first, walk);
    }
    bool pays = !costs.has_reason || job->cost + costs.fetching + costs.owed >= costs.sending;
    /* A copy is quicker than the move that it would take. */
    pays &= !job->is_copy || costs.has_gpu_copy;
    if (pays && !costs.fetching && job->cost + cost_of_move(job->result_bytes) < (double)state.wasted) {
        /* The program has lately needed its arrays on the host. Brief work stays there until it has cost as much. */
        state.wasted -= (Py_ssize_t)job->cost;
        pays = false;
    }
    bool on_gpu = pays && !stays_on_host(written, backend);
    walk = ++state.walks;
    if (written) settle_account(written->mirror, on_gpu, job->cost + costs.fetching, costs.sending, walk);
    for (const Slot *slot = slots; slot < slots + count; slot++)
        if (is_load(slot)) settle_account(mirror_in(slot->memory), on_gpu, job->cost, costs.sending, walk);
    if (on_gpu) return ON_GPU;
    return written && costs.fetching - for_target > 1.5 * cost_of_move(job->result_bytes) ? APART : ON_HOST;
}

/* ON_HOST, ON_GPU, or APART if the value of a write had better be computed by itself. It calls no Python. */
int place(PyObject *backend, const Slot *slots, int count, const Handle *target, const Job *job) {
    bool is_large = job->work >= state.large;
    /* Only the host's kernels tell of a NaN, for which a filter wants an error. */
    if (!is_movable(backend) || job->must_warn || (!is_large && !state.mirrors)) return ON_HOST;
    for (const Slot *slot = slots; slot < slots + count; slot++) {
        const Mirror *mirror = is_load(slot) ? mirror_in(slot->memory) : NULL;
        if (mirror && mirror->backend != backend) return ON_HOST;
    }
    if (is_large) return place_large(backend, slots, count, target, job);
    return target && stays_on_host(target->storage, backend) ? ON_HOST : place_small(slots, count, target, job);
}

/* The host moves a whole cache line for each element that lies apart from the others. */
static Py_ssize_t work_of_access(const Layout *layout, int type) {
    enum { CACHE_LINE = 64 };
    if (layout->contiguous) return 0;
    for (int axis = 0; axis < layout->ndim; axis++)
        if (layout->shape[axis] > 1 && layout->strides[axis] && Py_ABS(layout->strides[axis]) * ITEMSIZE[type] < CACHE_LINE)
            return 0;
    return CACHE_LINE / 8 * Py_MIN(distinct_elements(layout), PY_SSIZE_T_MAX >> 12);
}

/* Of the first `roots` among a graph's nodes. */
Job job_of(const Slot *slots, int count, int roots, const Handle *target) {
    Job job = {.is_copy = !target};
    Py_ssize_t scattered = target ? work_of_access(target->layout, target->type) : 0;
    for (int at = 0; at < count; at++) {
        const Node *node = slots[at].node;
        bool reduces = node->kind == REDUCE || node->kind == SCAN;
        if (at < roots) job.result_bytes += bytes_of(node->layout, node->type);
        if (at < roots) job.work = Py_MAX(job.work, node->layout->size);
        if (reduces) job.work = Py_MAX(job.work, node->inputs[0]->layout->size);
        if (node->kind == LOAD) scattered = Py_MAX(scattered, work_of_access(node->layout, node->type));
        job.is_copy &= at < roots ? node->attr == hooks.cast : node->kind == LOAD;
        job.is_inexact |= reduces;
        job.must_warn |= node->kind != LOAD && node->warns & WARNS_AT_CALL;
    }
    /* A gather may read only a few elements of its load. */
    job.work = Py_MAX(job.work, Py_MIN(scattered, 8 * Py_MIN(job.work, PY_SSIZE_T_MAX >> 12)));
    for (int at = 0; job.work >= state.large && at < count; at++) {
        const Node *node = slots[at].node;
        Py_ssize_t size = node->layout->size;
        if (node->kind == LOAD) size = Py_MAX(distinct_elements(node->layout), work_of_access(node->layout, node->type));
        /* What is fused moves no memory. */
        double share = at < roots || node->kind == LOAD ? 1 : node->kind == VIEW ? 0 : 0.5;
        job.cost += share * (double)Py_MIN(size, job.work) * (double)ITEMSIZE[node->type] / (double)state.host_speed;
    }
    return job;
}

/* DONE if the GPU is running. Python decides whether work that takes the host this long is a reason to start it. */
int start_gpu(PyObject *backend, double cost) {
    if (state.running == backend) return DONE;
    PyObject *answer = PyObject_CallMethod(backend, "start", "d", cost);
    int status = !answer ? FAILED : answer == Py_True ? DONE : DECLINED;
    Py_XDECREF(answer);
    if (status == DONE) state.running = backend;
    return status;
}

int reach_slots(const Slot *slots, int count) {
    for (const Slot *slot = slots; slot < slots + count; slot++) {
        Mirror *mirror = is_load(slot) ? mirror_in(slot->memory) : NULL;
        if (mirror && reach_bytes(mirror, span_of_slot(slot)) == FAILED) return FAILED;
    }
    return DONE;
}

/* Make one slot's owner a mirror that the GPU has. Others on the same memory may get it too. */
int send_slot(PyObject *backend, Slot *slots, int count, Slot *slot) {
    Storage *storage = slot->node->kind == LOAD ? slot->node->storage : NULL;
    Mirror *mirror = mirror_in(slot->memory);
    if (mirror && mirror->device) return DONE;
    Span span = span_of_slot(slot);
    Py_ssize_t bytes = span.end - span.first;
    Py_ssize_t all = storage ? bytes_of(storage->layout, storage->type) : mirror ? mirror->bytes : bytes;
    bool is_part = is_few(bytes) && !is_few(all) && !(storage && storage->has_gpu_copy);
    if (!is_part && !stays_on_host(storage, backend) && (storage || mirror)) {
        if (storage && !(mirror = mirror_of_storage(storage))) return FAILED;
        Py_SETREF(slot->memory.owner, Py_NewRef(mirror));
        return send_to_gpu(mirror);
    }
    PyObject *owner = slot->memory.owner;
    for (const Slot *other = slots; !is_part && other < slots + count; other++) {
        if (!is_load(other) || other->memory.owner != owner) continue;
        Span more = span_of_slot(other);
        span = (Span){Py_MIN(span.first, more.first), Py_MAX(span.end, more.end)};
    }
    if (!(mirror = mirror_over(backend, (Memory){owner, span.first}, span.end - span.first))) return FAILED;
    for (Slot *other = slots; other < slots + count; other++)
        if (other == slot || (!is_part && is_load(other) && other->memory.owner == owner))
            Py_SETREF(other->memory.owner, Py_NewRef(mirror));
    return status_of(OBJECT(mirror)) == DONE ? send_to_gpu(mirror) : FAILED;
}

/* The GPU's view of a slot that has been sent. */
static PyObject *gpu_view_of(const Slot *slot) {
    const Mirror *mirror = mirror_in(slot->memory);
    Layout *layout = slot->node->layout;
    return PyObject_CallFunction(
        hooks.at_offset, "OnONN", mirror->device, slot->memory.address - mirror->host.address, dtype_of(slot->node->type),
        layout_shape(layout), layout_strides(layout));
}

static PyObject *send_for_routine(PyObject *backend, Slot *slots, int count, Handle *target, const Job *job) {
    int status = place(backend, slots, count, target, job) == ON_GPU ? start_gpu(backend, job->cost) : DECLINED;
    if (status == DONE && target)
        status = mirror_of_storage(target->storage) ? send_to_gpu(target->storage->mirror) : FAILED;
    PyObject *views = status == DONE ? PyList_New(0) : status == DECLINED ? Py_NewRef(Py_None) : NULL;
    for (Slot *slot = slots; views && status == DONE && slot < slots + count; slot++) {
        PyObject *view = send_slot(backend, slots, count, slot) == DONE ? gpu_view_of(slot) : NULL;
        if (!view || PyList_Append(views, view) < 0) status = FAILED;
        Py_XDECREF(view);
    }
    if (views && status == DONE && target) status = note_write_on_gpu(target, target->storage->mirror->device);
    if (status == FAILED) Py_CLEAR(views);
    return views;
}

/* Of `(backend, computed arrays, the one to write or None, work, the host's cost)`, for a library's routine. None if
 * that is to run on the host, or else the GPU's view of each. */
FAST_FUNCTION(place_routine) {
    if (!takes(count, 5, 5) || (args[2] != Py_None && !is_a(args[2], HandleType))) return NULL;
    Job job = {PyLong_AsSsize_t(args[3]), 0, PyFloat_AsDouble(args[4]), true, true};
    PyObject *arrays = PyErr_Occurred() ? NULL : PySequence_Tuple(args[1]), *views = NULL;
    if (!arrays || !takes(PyTuple_GET_SIZE(arrays), 1, 256) || lock() == FAILED) {
        Py_XDECREF(arrays);
        return NULL;
    }
    int wanted = (int)PyTuple_GET_SIZE(arrays), loads = 0;
    Slot slots[wanted];
    for (; loads < wanted; loads++) {
        Node *node = (Node *)load(NULL, &PyTuple_GET_ITEM(arrays, loads), 1);
        /* Asking drops the exports that have ended. */
        if (node && node->storage && storage_is_shared(node->storage) < 0) Py_CLEAR(node);
        if (!node) break;
        slots[loads] = (Slot){node, {Py_NewRef(node->memory.owner), node->memory.address}};
    }
    if (loads == wanted) views = send_for_routine(args[0], slots, loads, args[2] == Py_None ? NULL : (Handle *)args[2], &job);
    while (loads--) {
        Py_DECREF(slots[loads].memory.owner);
        Py_DECREF(slots[loads].node);
    }
    unlock();
    Py_DECREF(arrays);
    return views;
}
