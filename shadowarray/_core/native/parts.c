/* Parts of a mirror whose bytes only the GPU has: where a program is walking, what has been fetched ahead of it, and
 * what has been written to an array of zeros. */
#include "core.h"

enum { CACHE_LINE = 64, STEPS_TO_TRUST = 8, FORESIGHT = 8, BYTES_PER_TASK = 1 << 18 };

void forget_ahead(Mirror *mirror) {
    if (!mirror->parts.fetches) return;
    mirror->parts.fetches = 0;
    for (int at = 0; at < MOST_AHEAD; at++) Py_CLEAR(mirror->parts.ahead[at].bytes);
}

static void visit(Mirror *mirror, char *address) { mirror->parts.visits[mirror->parts.visit_count++ % MOST_VISITS] = address; }

/* Note a small use. It is a step of a walk if two recent ones lead up to it at equal distances. */
Walk note_use(Mirror *mirror, Span span) {
    Parts *parts = &mirror->parts;
    Walk walk = {0};
    size_t oldest = parts->visit_count - Py_MIN(parts->visit_count, MOST_VISITS);
    for (size_t last = parts->visit_count; !walk.step && last-- > oldest;) {
        char *middle = parts->visits[last % MOST_VISITS];
        for (size_t first = last; !walk.step && first-- > oldest;)
            if (span.first - middle == middle - parts->visits[first % MOST_VISITS]) walk.step = span.first - middle;
    }
    visit(mirror, span.first);
    if (!walk.step) return walk;
    parts->steps++;
    walk.left = (walk.step > 0 ? mirror->host.address + mirror->bytes - span.end : mirror->host.address - span.first) / walk.step;
    return walk;
}

/* Add to the debt. A long walk is expected to go on, so it counts the more often, the more moves its rest would cost.
 * One whose rest is under half a move never brings that about. */
void charge(Mirror *mirror, double cost, Py_ssize_t repeats_left) {
    double moves = mirror->parts.steps < STEPS_TO_TRUST ? 0 : cost * (double)repeats_left / cost_of_fetch(mirror);
    mirror->debt += cost * fmax(FORESIGHT * fmin(moves, 2), 1);
}

/* The copy of some bytes that has been fetched ahead, if there is one. */
const char *found_ahead(const Mirror *mirror, Span span) {
    for (int at = 0; mirror->parts.fetches && at < MOST_AHEAD; at++) {
        const Pieces *pieces = &mirror->parts.ahead[at].pieces;
        PyArrayObject *bytes = (PyArrayObject *)mirror->parts.ahead[at].bytes;
        if (!bytes || span.first < pieces->first) continue;
        Py_ssize_t number = (span.first - pieces->first) / pieces->step, into = (span.first - pieces->first) % pieces->step;
        if (number < pieces->count && into + (span.end - span.first) <= pieces->width)
            return PyArray_BYTES(bytes) + number * pieces->width + into;
    }
    return NULL;
}

/* NumPy's array of them, one after another. If the GPU has no room to gather them, it declines. */
static PyObject *gathered(Mirror *mirror, Pieces pieces) {
    PyObject *bytes = PyObject_CallMethod(
        mirror->backend, "gather", "Onnnn", mirror->device, pieces.first - mirror->host.address, pieces.step, pieces.width,
        pieces.count);
    if (bytes && !is_a(bytes, &PyArray_Type)) Py_CLEAR(bytes);
    if (!bytes && PyErr_ExceptionMatches(PyExc_MemoryError)) PyErr_Clear();
    return bytes;
}

/* Some bytes, and those of a walk's next steps, up to as many as take the time of a wait. */
static Pieces pieces_ahead(const Mirror *mirror, Span span, Walk walk, Py_ssize_t *steps) {
    Py_ssize_t bytes = span.end - span.first, step = Py_ABS(walk.step), most = state.wait_cost * state.bus_speed;
    /* The reads of a triangle grow. */
    Py_ssize_t width = Py_MAX(bytes + bytes / 4, CACHE_LINE);
    *steps = walk.step ? Py_MIN(walk.left, most / Py_MIN(step, width)) : 0;
    char *first = walk.step > 0 ? span.first : span.first - *steps * step;
    Py_ssize_t all = *steps * step + bytes;
    if (!*steps || step <= width) return (Pieces){first, all, all, 1};
    return (Pieces){first, step, Py_MIN(width, mirror->host.address + mirror->bytes - first - *steps * step), *steps + 1};
}

/* Count the host's read of some bytes, and point to a copy of them. It declines if they are many, or if the debt calls
 * for the whole. The caller holds the lock and a reference. */
int read_part(Mirror *mirror, Span span, const char **copy) {
    if (found_ahead(mirror, span)) {
        /* The read takes a longer way than on the host, and no compiled loop can make it. */
        visit(mirror, span.first);
        mirror->debt += (double)state.launch_cost / 16;
    } else {
        Py_ssize_t steps;
        Walk walk = note_use(mirror, span);
        Pieces pieces = pieces_ahead(mirror, span, walk, &steps);
        charge(mirror, cost_of_move(pieces.count * pieces.width), walk.left / (steps + 1));
        if (!is_worth_a_part(mirror, pieces.count * pieces.width) || !mirror->device) return DECLINED;
        if (span.end - span.first > state.wait_cost * state.bus_speed) return DECLINED;
        uint64_t writes = mirror->parts.writes;
        PyObject *bytes = gathered(mirror, pieces);
        if (!bytes) return PyErr_Occurred() ? FAILED : DECLINED;
        /* A signal handler may have written meanwhile. */
        if (writes != mirror->parts.writes || mirror->is_on_host) return Py_DECREF(bytes), DECLINED;
        int at = mirror->parts.fetches++ % MOST_AHEAD;
        mirror->parts.ahead[at].pieces = pieces;
        Py_XSETREF(mirror->parts.ahead[at].bytes, bytes);
        return (*copy = found_ahead(mirror, span)) ? DONE : DECLINED;
    }
    *copy = found_ahead(mirror, span);
    return is_worth_a_part(mirror, 0) ? DONE : DECLINED;
}

/* The GPU has filled it with zeros, in rows of this many bytes. */
void note_zeros(Mirror *mirror, Py_ssize_t row_bytes) { mirror->parts.written = (Pieces){mirror->host.address, row_bytes}; }

/* The GPU has written these elements. What is not zero lies within one range of rows and one of columns. */
void note_written(Mirror *mirror, const Handle *target) {
    mirror->parts.writes++;
    forget_ahead(mirror);
    Pieces *box = &mirror->parts.written;
    if (!box->step) return;
    Py_ssize_t pitch = box->step, size = ITEMSIZE[target->type], width = size;
    for (int axis = 0; axis < target->layout->ndim; axis++) {
        Py_ssize_t stride = Py_ABS(target->layout->strides[axis]) * size;
        width += stride % pitch ? (target->layout->shape[axis] - 1) * stride : 0;
    }
    Span span = span_of(strided_of(target));
    char *origin = mirror->host.address;
    Py_ssize_t top = (span.first - origin) / pitch, bottom = (span.end - 1 - origin) / pitch + 1;
    Py_ssize_t left = (span.first - origin) % pitch, right = left + width;
    if (right > pitch) left = 0, right = pitch;
    if (box->count) {
        Py_ssize_t row = (box->first - origin) / pitch, column = (box->first - origin) % pitch;
        top = Py_MIN(top, row), bottom = Py_MAX(bottom, row + box->count);
        left = Py_MIN(left, column), right = Py_MAX(right, column + box->width);
    }
    *box = (Pieces){origin + top * pitch + left, pitch, right - left, bottom - top};
    if (2 * box->count * box->width > mirror->bytes) box->step = 0;
}

/* A signal handler may have fetched the bytes meanwhile. */
static void clear_bytes(void *job, void *unused, int64_t first, int64_t last) {
    const Mirror *mirror = job;
    if (!mirror->is_on_host) memset(mirror->host.address + first, 0, last - first);
}

/* Give the host all the bytes of an array that is mostly zeros. It declines any other. */
int fetch_written(Mirror *mirror) {
    Pieces box = mirror->parts.written;
    if (!box.step || !mirror->device) return DECLINED;
    uint64_t writes = mirror->parts.writes;
    if (share_out(clear_bytes, mirror, mirror->bytes, BYTES_PER_TASK) == FAILED) return FAILED;
    PyObject *bytes = box.count ? gathered(mirror, box) : Py_NewRef(Py_None);
    if (!bytes) return PyErr_Occurred() ? FAILED : DECLINED;
    int status = mirror->is_on_host || writes == mirror->parts.writes ? DONE : DECLINED;
    for (Py_ssize_t row = 0; status == DONE && !mirror->is_on_host && row < box.count; row++)
        memcpy(box.first + row * box.step, PyArray_BYTES((PyArrayObject *)bytes) + row * box.width, box.width);
    Py_DECREF(bytes);
    return status;
}

double cost_of_fetch(const Mirror *mirror) {
    const Pieces *box = &mirror->parts.written;
    if (!box->step) return cost_of_move(mirror->bytes);
    return cost_of_move(box->count * box->width) + (double)mirror->bytes / (double)state.host_speed;
}
