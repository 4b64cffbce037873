/* The native core's types, and what its files offer one another. `../twin` defines what the types must do.
 *
 * The core takes the usual cases and declines all others, which then go to Python. A function that may decline
 * gives DONE, DECLINED or FAILED, or else an object, with NULL and no error set for DECLINED.
 *
 * Whatever calls Python, drops a reference or allocates a container may let a signal handler or a finaliser use our
 * arrays. So an operation first makes such calls, and then reads the graph and changes it with none in between.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <stdbool.h>
#include <stdint.h>

#ifdef Py_GIL_DISABLED
#error "The core relies on the GIL."
#endif

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL shadowarray_numpy
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif
#define PY_UFUNC_UNIQUE_SYMBOL shadowarray_ufuncs
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

enum { FAILED = -1, DECLINED, DONE };
enum { MAX_AXES = 64, MAX_OPERANDS = 3 };

/* In the order of `dtypes.ALL`. Python's own scalars follow, whose dtype yields to an array's. */
enum {
    BOOL, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64,
    COMPLEX64, COMPLEX128, DTYPES, WEAK_BOOL = DTYPES, WEAK_INT, WEAK_FLOAT, WEAK_COMPLEX, TYPES
};
static const Py_ssize_t ITEMSIZE[DTYPES] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};

/* In the order of `kinds.ALL`. */
enum { LOAD, SCALAR, IOTA, APPLY, VIEW, CONCAT, GATHER, REDUCE, SCAN, TASK, PLACEHOLDER, KINDS };

/* A shape with strides in elements. It never changes, so arrays and nodes share it. */
typedef struct {
    Py_ssize_t references, size, *strides;
    int ndim;
    bool contiguous, dense; /* `dense` also has the C strides along axes of size 1. */
    PyObject *shape_tuple, *strides_tuple;
    Py_ssize_t shape[];
} Layout;

/* `address` is NULL off the CPU, where `owner` is the back end's data. */
typedef struct {
    PyObject *owner;
    char *address;
} Memory;

typedef union {
    char bytes[16];
    int64_t integer;
    double parts[2];
} Element;

typedef struct Node Node;

typedef struct {
    char *first, *end;
} Span;

/* `count` runs of `width` bytes, which start `step` apart. */
typedef struct {
    char *first;
    Py_ssize_t step, width, count;
} Pieces;

/* See `parts.c`. */
enum { MOST_AHEAD = 4, MOST_VISITS = 8 };
typedef struct {
    size_t fetches, visit_count, steps;
    uint64_t writes;
    Pieces written; /* With a step, all other bytes are zero. */
    char *visits[MOST_VISITS];
    struct {
        Pieces pieces;
        PyObject *bytes;
    } ahead[MOST_AHEAD];
} Parts;

/* The owner of memory that has been on a GPU. `device` is the GPU's data while that is current. */
typedef struct Mirror {
    PyObject_HEAD
    PyObject *backend, *device;
    Memory host;
    int64_t device_address;
    Py_ssize_t bytes, capacity; /* The second is the host's. It is kept for reuse only if the GPU's is the same. */
    Py_ssize_t device_capacity;
    double debt;                /* What it has cost that the bytes are not on the other side. */
    uint64_t mark;
    bool is_on_host, has_settled; /* The second: the host has once taken it from the GPU. */
    struct Storage *storage;      /* Not a reference: the storage clears it. */
    struct Mirror *older, *newer;
    Parts parts;
} Mirror;

typedef struct Storage {
    PyObject_HEAD
    PyObject *backend, *data, *sharers, *on_write, *version, *weak_references;
    Memory memory;
    Layout *layout;
    int type;
    /* A movable array is `on_cpu` too. It is `at_hand` while the host's bytes are current. */
    bool on_cpu, symbolic, at_hand, has_gpu_copy;
    Mirror *mirror;
    Node *node, *readers;
    struct Storage *older, *newer; /* Among those that have a node. */
    Py_ssize_t single_reads, held_bytes;
} Storage;

struct Node {
    PyObject_HEAD
    int kind, type, count, position, warns;
    bool is_copy;
    uint64_t mark;            /* The walk that saw this last, whose note on it is `position`. */
    Layout *layout, *strided; /* The second has the node's `strides`, if it has any. */
    Node **inputs, *few_inputs[MAX_OPERANDS];
    PyObject *attr, *data, *backend, *weak_references;
    Memory memory;
    Storage *storage;      /* Not a reference: the storage clears it. */
    Node *previous, *next; /* Among its readers. */
    Py_ssize_t offset, weight, joins, uses, pinned;
    double runs;
    Element value;
};

typedef struct {
    PyObject_HEAD
    Storage *storage;
    Layout *layout;
    Py_ssize_t offset;
    int type;
    bool whole, writable;
    PyObject *window, *base, *weak_references;
} Handle;

/* An array, or else a scalar. */
typedef struct {
    Handle *array;
    int type;
    Element value;
} Operand;

typedef struct {
    char *address;
    const Layout *layout;
    int type;
} Strided;

typedef struct {
    PyUFuncGenericFunction function;
    void *data;
} Loop;

typedef void OnElements(const char *a, const char *b, char *out);

/* What Python has found a call to do. `_calls/routes.py` describes the fields. */
typedef struct Route {
    enum { REFUSE, RETURN_OPERAND, APPLY_OP, REDUCE_AXES, SCAN_AXIS } action;
    PyObject *attr, *label;
    int type, count, swaps, types[MAX_OPERANDS], patience, positions, small_only, no_negatives, keepdims, seeks;
    Loop loop;
    OnElements *on_elements;
    const char *name; /* The ufunc's. */
    unsigned long long axes;
    double correction, exponent;
    struct Route *special;
} Route;

typedef struct {
    PyObject_HEAD
    Py_ssize_t pinned, changes, pending, small, small_alone, piecemeal, max_nodes, audit_bytes, audit_delay, tapes;
    Py_ssize_t brief_microseconds, worth_recording, max_joins, threads, most_threads;
    Py_ssize_t large_factor, long_vector, many_readers, few_pending, copy_ratio;
    Py_ssize_t large, large_product, large_selection, launch_cost, routine_cost, wait_cost, bus_speed, host_speed, kept_on_gpu, mirrors;
    Py_ssize_t wasted, most_wasted; /* What has lately gone into fetching arrays for small work, and its cap. */
    Py_ssize_t first_look, longest_steps, step_speed, stepped, in_products;
    char shared_reads, may_wait, creates_on_cpu, has_profiled, for_host, only_looks;
    PyObject *home, *running; /* The second is not a reference: back ends never die. */
    Storage *postponed, *oldest, *newest;
    uint64_t walks, moves;
} State;

/* What `connect` has been given. */
#define HOOKS(X) \
    X(cpu) X(cast) X(profiles) X(report) X(allocate) X(block) X(device) X(cpu_device) X(route) X(plan) X(enlist) \
    X(evaluate) X(write) X(carry_out) X(shrink) X(audit) X(refuse_shuffle) X(kernel_of_op) X(run_on_numpy) X(is_library) X(taken_back) X(share) \
    X(error_state) X(errors_are_watched) X(always_shared) X(kinds) X(dtypes) X(casts) X(where) \
    X(warn) X(wanted_warnings) X(warning_settings) X(getitem) X(setitem) X(trace) X(product_way) \
    X(movable) X(at_offset) X(sum_of_products) X(routine_product) X(uncounted) X(note)
#define HOOK_FIELD(name) PyObject *name;
typedef struct {
    HOOKS(HOOK_FIELD)
} Hooks;

extern State state;
extern Hooks hooks;
extern PyTypeObject BlockType, StorageType, NodeType, LockType, PlanType, ShortcutType, UnboundType;
extern PyTypeObject IteratorType, MirrorType, *HandleType;
extern Layout *scalar_layout;

#define FAST_FUNCTION(name) PyObject *name(PyObject *module, PyObject *const *args, Py_ssize_t count)
#define CALL(function, ...) \
    PyObject_Vectorcall( \
        function, (PyObject *[]){__VA_ARGS__}, sizeof((PyObject *[]){__VA_ARGS__}) / sizeof(PyObject *), NULL)
#define OBJECT(pointer) ((PyObject *)(pointer))

/* A statement for a number of bytes, which is a constant where that is an element's size. */
#define EACH_SIZE(bytes, STATEMENT) \
    switch (bytes) { \
    case 1: STATEMENT(1); break; \
    case 2: STATEMENT(2); break; \
    case 4: STATEMENT(4); break; \
    case 8: STATEMENT(8); break; \
    case 16: STATEMENT(16); break; \
    default: STATEMENT(bytes); \
    }

/* Dead objects of one size, for reuse. They would hide faults from the sanitiser and from a debug build. */
#if defined(__SANITIZE_ADDRESS__) || defined(Py_REF_DEBUG)
#define MOST_SPARES 0
#else
#define MOST_SPARES 64
#endif
typedef struct {
    int count;
    void *items[MOST_SPARES + 1];
} Spares;

/* It takes no reference to the type. */
static inline void *take_spare(Spares *spares, PyTypeObject *type) {
    PyObject *object = spares->items[--spares->count];
    Py_SET_TYPE(object, type);
    Py_SET_REFCNT(object, 1);
    return object;
}

static inline void *new_object(Spares *spares, PyTypeObject *type, size_t bytes) {
    return spares && spares->count ? take_spare(spares, type) : PyObject_Init(PyObject_Malloc(bytes), type);
}

static inline bool keep_spare(Spares *spares, void *object) {
    if (spares->count == MOST_SPARES) return false;
    spares->items[spares->count++] = object;
    return true;
}

static inline int status_of(PyObject *result) {
    if (!result) return FAILED;
    Py_DECREF(result);
    return DONE;
}

/* module.c */
bool takes(Py_ssize_t count, Py_ssize_t least, Py_ssize_t most);
bool is_a(PyObject *object, PyTypeObject *type);
typedef struct {
    PyObject *cleared[32];
} Verdicts;
int caller_is(PyObject *test, Verdicts *verdicts);
double seconds(void);
double time_if_profiled(void);
bool is_in_profile_block(void);
bool is_brief(double start);
int report(const char *kind, PyObject *label, double start);

/* The time inside a `profile` block, and otherwise 0. */
static inline double start_timing(void) { return state.has_profiled ? time_if_profiled() : 0; }
/* The same for work that may be long, which the runner's `--profile` wants to hear of even when it counts no other. */
static inline double start_long_timing(void) {
    return state.has_profiled || state.brief_microseconds ? time_if_profiled() : 0;
}

/* layout.c */
Layout *layout_new(int ndim, const Py_ssize_t *shape, const Py_ssize_t *strides);
Layout *layout_from_tuples(PyObject *shape, PyObject *strides);
Layout *layout_dense(Layout *layout);
Layout *layout_broadcast(const Operand *operands, int count);
void layout_free(Layout *layout);
PyObject *layout_shape(Layout *layout);
PyObject *layout_strides(Layout *layout);
PyObject *tuple_of(int count, const Py_ssize_t *numbers, Py_ssize_t factor);
bool same_layout(const Layout *a, const Layout *b);
bool broadcasts_to(const Layout *from, const Layout *to);
Span span_of(Strided array);
bool overlap(Strided a, Strided b);
Py_ssize_t distinct_elements(const Layout *layout);

static inline Layout *layout_keep(Layout *layout) {
    layout->references++;
    return layout;
}

static inline void layout_drop(Layout *layout) {
    if (layout && !--layout->references) layout_free(layout);
}

/* Sums of a few of these cannot overflow, and no allocation of the greatest can succeed. */
static inline Py_ssize_t bytes_of(const Layout *layout, int type) {
    return Py_MIN(layout->size, PY_SSIZE_T_MAX >> 12) * ITEMSIZE[type];
}

/* memory.c */
enum { MOST_BLOCK_BYTES = 1 << 20 };
int allocate(Memory *memory, Py_ssize_t bytes);
Memory memory_of(PyObject *data);
PyObject *data_at(PyObject *backend, Memory memory, int type, Layout *layout, Py_ssize_t offset);
FAST_FUNCTION(release_memory);
FAST_FUNCTION(is_reachable);

/* mirror.c */
Mirror *mirror_over(PyObject *backend, Memory host, Py_ssize_t bytes);
Mirror *mirror_on_gpu(PyObject *backend, Py_ssize_t bytes);
Mirror *mirror_of_storage(Storage *storage);
void show_mirror(Storage *storage, Mirror *mirror);
void release_mirrors(void);
int settle_on_host(Storage *storage);
int send_to_gpu(Mirror *mirror);
int reach_bytes(Mirror *mirror, Span span);
int move_to_host(Storage *storage);
int read_element(Mirror *mirror, char *address, int type, Element *value);
bool exchange_on_gpu(const Handle *target, const Node *value);
int note_write_on_gpu(const Handle *target, PyObject *device);
FAST_FUNCTION(from_gpu);
FAST_FUNCTION(fetch_everything);
FAST_FUNCTION(forget_gpus);

static inline bool is_movable(PyObject *backend) { return OBJECT(Py_TYPE(backend)) == hooks.movable; }

static inline Mirror *mirror_in(Memory memory) {
    return memory.owner && Py_IS_TYPE(memory.owner, &MirrorType) ? (Mirror *)memory.owner : NULL;
}

static inline double cost_of_move(Py_ssize_t bytes) {
    return (double)state.wait_cost + (double)bytes / (double)state.bus_speed;
}

/* parts.c */
/* The bytes from one use to the next, or 0, and how many more steps the memory has room for. */
typedef struct {
    Py_ssize_t step, left;
} Walk;
Walk note_use(Mirror *mirror, Span span);
void charge(Mirror *mirror, double cost, Py_ssize_t repeats_left);
const char *found_ahead(const Mirror *mirror, Span span);
void forget_ahead(Mirror *mirror);
int read_part(Mirror *mirror, Span span, const char **copy);
void note_zeros(Mirror *mirror, Py_ssize_t row_bytes);
void note_written(Mirror *mirror, const Handle *target);
int fetch_written(Mirror *mirror);
double cost_of_fetch(const Mirror *mirror);

/* Whether to fetch only so many bytes, which the debt already counts. */
static inline bool is_worth_a_part(const Mirror *mirror, Py_ssize_t bytes) {
    return 2 * bytes < mirror->bytes && mirror->debt + (double)state.wait_cost < cost_of_fetch(mirror);
}

/* scalars.c */
int type_of(PyObject *dtype);
int type_named(PyObject *object);
bool read_scalar(PyObject *object, Operand *operand);
bool round_scalar(Operand *operand, int type);
bool read_any_index(PyObject *object, Py_ssize_t *index);
PyObject *number_at(const char *address, int type);
PyObject *scalar_at(char *address, int type);

/* An int, one of NumPy's, or a computed 0-d array of ours. */
static inline bool read_index(PyObject *object, Py_ssize_t *index) {
    if (!PyLong_CheckExact(object)) return read_any_index(object, index);
#if PY_VERSION_HEX >= 0x030C0000
    if (!PyUnstable_Long_IsCompact((PyLongObject *)object)) return read_any_index(object, index);
    *index = PyUnstable_Long_CompactValue((PyLongObject *)object);
#else
    if (Py_ABS(Py_SIZE(object)) > 1) return read_any_index(object, index);
    *index = Py_SIZE(object) ? Py_SIZE(object) * (Py_ssize_t)((PyLongObject *)object)->ob_digit[0] : 0;
#endif
    return true;
}

#define FETCH(c_type) ({ c_type fetched; memcpy(&fetched, address, sizeof fetched); fetched; })

static inline int64_t integer_at(const char *address, int type) {
    switch (type) {
    case INT8: return FETCH(int8_t);
    case INT16: return FETCH(int16_t);
    case INT32: return FETCH(int32_t);
    case UINT8: return FETCH(uint8_t);
    case UINT16: return FETCH(uint16_t);
    case UINT32: return FETCH(uint32_t);
    default: return FETCH(int64_t);
    }
}

static inline PyObject *dtype_of(int type) { return PyTuple_GET_ITEM(hooks.dtypes, type); }

/* lock.c */
PyObject *lock_create(void);
int lock(void);
void unlock(void);

/* storage.c */
Storage *storage_new(PyObject *backend, Layout *layout, int type);
void storage_set_node(Storage *storage, Node *node);
void storage_drop_node(Storage *storage);
void storage_add_reader(Storage *storage, Node *load);
void storage_remove_reader(Node *load);
int storage_is_shared(Storage *storage);
FAST_FUNCTION(pending_storages);
FAST_FUNCTION(pending_count);

static inline bool has_sharers(const Storage *storage) {
    return storage->sharers && PyList_Check(storage->sharers) && PyList_GET_SIZE(storage->sharers);
}

/* node.c */
Node *node_new(int kind, int type, Layout *layout, PyObject *attr, Node *const *inputs, int count);
Node *node_of_scalar(int type, const Element *value);
Node *node_of_load(Handle *x);
void become_load(Node *node, Memory memory);
int detach(Node *load);

/* graph.c */
typedef struct {
    Node **items;
    Py_ssize_t count, capacity;
} Nodes;
int weigh_exactly(Node *root, Nodes *nodes);
FAST_FUNCTION(graph_under);
FAST_FUNCTION(weigh);

/* handle.c */
PyTypeObject *handle_create_type(void);
void handle_dealloc(PyObject *object);
Handle *handle_view(PyTypeObject *cls, Storage *storage, Layout *layout, Py_ssize_t offset, int type, bool writable);
Handle *based_on(Handle *view, Handle *x);
bool is_array_class(PyObject *cls);
Handle *handle_allocate(PyTypeObject *cls, PyObject *backend, Layout *layout, int type);
Handle *handle_pending(PyTypeObject *cls, PyObject *backend, Node *node);
FAST_FUNCTION(from_data);
FAST_FUNCTION(from_node);
FAST_FUNCTION(view_of);
FAST_FUNCTION(window);
FAST_FUNCTION(unfetched);
FAST_FUNCTION(load);

/* One of our own classes. A user's subclass may override anything, so Python serves it. */
static inline bool is_plain(PyObject *object) { return Py_TYPE(object)->tp_dealloc == handle_dealloc; }
static inline bool is_ready(const Handle *x) { return x->storage->at_hand && !x->storage->node; }
/* Whether one element can simply be read or written, with nothing to count. */
static inline bool is_direct(const Handle *x) { return is_ready(x) && state.small > 1 && !start_timing(); }
static inline char *address_of(const Handle *x) { return x->storage->memory.address + x->offset * ITEMSIZE[x->type]; }
static inline Strided strided_of(const Handle *x) { return (Strided){address_of(x), x->layout, x->type}; }

/* Off the CPU the core has no addresses. These stand for them, among the views and loads of one storage. */
static inline char *address_within(const Storage *storage, Py_ssize_t offset, int type) {
    return (char *)((uintptr_t)storage->memory.address + (uintptr_t)(offset * ITEMSIZE[type]));
}
static inline Strided place_of_array(const Handle *x) {
    return (Strided){address_within(x->storage, x->offset, x->type), x->layout, x->type};
}
static inline Strided place_of_load(const Node *load) {
    char *address = load->memory.address;
    return (Strided){address ? address : address_within(load->storage, load->offset, load->type), load->layout, load->type};
}

/* Let the host read the elements of a computed array on the CPU, which may be on a GPU. */
static inline int reach(const Handle *x) {
    return x->storage->at_hand ? DONE : reach_bytes(x->storage->mirror, span_of(strided_of(x)));
}

/* Whether it would take much to show the host an array. */
static inline bool is_far(const Handle *x) {
    return !x->storage->at_hand && x->storage->layout->size >= state.large;
}

/* The same for a selection by a mask or by positions, which on a GPU takes Python and a wait. */
static inline bool is_too_far_to_select(const Handle *x) { return is_far(x) && x->storage->layout->size >= state.large_selection; }

static inline bool read_operand(PyObject *object, Operand *operand) {
    if (!is_plain(object)) return read_scalar(object, operand);
    operand->array = (Handle *)object;
    operand->type = operand->array->type;
    return true;
}

/* loops.c */
int learn_casts(void);
Loop cast_loop(int from, int to);
Loop loop_of(PyObject *ufunc, int count, const int *types, int type);
void run_loop(Loop loop, const Strided *arrays, int count);
bool has_loops(const Route *route, const Operand *operands);
int run_route(const Route *route, Operand *operands, const Handle *result);
Route cast_route(int from, int to);

/* An operation's work, in neighbouring elements. One that has a cache line to itself costs several. */
static inline Py_ssize_t work_of(const Layout *result, const Operand *operands, int count) {
    enum { CACHE_LINE = 64, SCATTERED = 4 };
    for (int at = 0; at < count; at++) {
        const Handle *x = operands[at].array;
        if (x && x->layout->size == result->size && !x->layout->contiguous &&
            Py_ABS(x->layout->strides[x->layout->ndim - 1]) * ITEMSIZE[x->type] >= CACHE_LINE)
            return SCATTERED * Py_MIN(result->size, PY_SSIZE_T_MAX / 2 / SCATTERED);
    }
    return result->size;
}

/* elements.c */
OnElements *on_elements(const Route *route);
bool compute_element(const Route *route, Operand *operands, char *out);
PyObject *scalar_result(Route *route, Operand *operands);
bool keep_element(Handle *x);
PyObject *element_like(const Handle *like, int type, const char *value);

static inline void copy_element(char *to, const char *from, int type) {
#define COPY_ELEMENT(bytes) memmove(to, from, bytes)
    EACH_SIZE(ITEMSIZE[type], COPY_ELEMENT)
}

/* threads.c */
/* As in `_backends/cpu/abi.py`. */
enum { THREADS, STREAMS, SCRATCH_BYTES, SPLITS, TILES, FAULTS, KERNEL, ONE = 19, CONFIG_FIELDS = 21 };
typedef void Driver(int64_t *config, void *pointers, char *scratch);
typedef void Work(void *job, void *unused, int64_t first, int64_t last);
extern Driver *driver;
Py_ssize_t enlist(Py_ssize_t most);
int share_out(Work *work, void *job, Py_ssize_t count, Py_ssize_t grain);

/* plan.c */
enum { CONFLICT = DONE + 1 };
/* A node's memory as it was when a plan was found. Off the CPU it starts `offset` elements into the owner. */
typedef struct {
    Node *node;
    Memory memory;
    Py_ssize_t offset;
} Slot;
int run_plan(PyObject *backend, Node *const *roots, int count, Handle *target, Node *task);
int run_fused(Node *root);
FAST_FUNCTION(forget_plans);

/* stepwise.c */
double stepwise_time(const Slot *slots, int count);
int run_stepwise(Node *const *roots, int count, Handle *target, Node *task, int nodes);
int apply_to_element(PyObject *op, const int *types, int count, char **pointers, int64_t *faults);

/* placement.c */
enum { UNDECIDED, ON_HOST, ON_GPU, APART };
/* `work` counts elements, and `cost` is the host's. */
typedef struct {
    Py_ssize_t work, result_bytes;
    double cost;
    bool is_inexact, is_routine, must_warn, is_copy;
} Job;
Job job_of(const Slot *slots, int count, int roots, const Handle *target);
int place(PyObject *backend, const Slot *slots, int count, const Handle *target, const Job *job);
int start_gpu(PyObject *backend, double cost);
int reach_slots(const Slot *slots, int count);
int send_slot(PyObject *backend, Slot *slots, int count, Slot *slot);
FAST_FUNCTION(place_routine);

/* gpu.c */
typedef struct {
    const Handle *target;
    Node *task;
    bool is_done;
} Write;
/* One kernel on its way. With `write`, the first slot is its target. `numbers` are the graph's. */
typedef struct {
    Slot *slots;
    int count, distinct;
    const int64_t *numbers, *config;
    Write *write;
    PyObject *const *fields;
    bool is_movable; /* Then each buffer's owner is a mirror. */
} Start;
int read_address(PyObject *data, int64_t *address);
PyObject *gpu_data_of(const Slot *slot);
int launch_on_gpu(Start *start, PyObject *kernel, PyObject *label);

/* evaluate.c */
int evaluate_nodes(PyObject *backend, Node *const *roots, int count);
int evaluate_storages(Storage *const *storages, int count);
int make_computed(Handle *x);
int make_ready(Handle *x);
FAST_FUNCTION(launch);

/* record.c */
int prepare(const Operand *operands, int count, bool *shared);
bool is_patient(Route *route);
Node *node_of_array(Handle *x);
PyObject *array_of(Handle *like, Node *node, bool now);
Node *node_of_route(const Route *route, const Operand *operands, Layout *layout);
int cap_weight(PyObject *backend, Node *node);
PyObject *apply_route(Route *route, Operand *operands);
PyObject *reduce_route(Route *route, Handle *x);

/* write.c */
int settle(Storage *storage);
int finish_postponed(void);
int write_route(Handle *target, Route *route, Operand *operands);
int make_writable(Handle *x);
FAST_FUNCTION(write_by_plan);
int assign(Handle *target, Operand *value);

/* Whether a write to a computed storage concerns nobody else. */
static inline bool is_quiet(const Storage *storage) {
    return !storage->readers && !storage->on_write && !storage->has_gpu_copy &&
           !(state.shared_reads && has_sharers(storage));
}

/* index.c */
PyObject *get_item(Handle *x, PyObject *key);
int set_item(Handle *x, PyObject *key, PyObject *value);
PyObject *iterate(Handle *x);
PyObject *transposed(Handle *x);
PyObject *flipped(Handle *x);
PyObject *reshaped(Handle *x, PyObject *const *sizes, Py_ssize_t count);
int read_shape(PyObject *const *sizes, Py_ssize_t count, Py_ssize_t *shape);

/* foreign.c */
Handle *shared_array(PyTypeObject *cls, PyObject *backend, PyObject *object);
Handle *taken_over(PyTypeObject *cls, PyObject *backend, PyObject *object);
PyObject *numpys_view(Handle *x);
FAST_FUNCTION(private_view);

/* masks.c */
PyObject *search_mask(const Route *route, const Handle *mask);
bool masks_rows(const Handle *x, const Handle *mask);
PyObject *read_masked(Handle *x, Handle *mask);
int write_masked(Handle *x, Handle *mask, Operand *value);

/* selection.c */
PyObject *select_items(Handle *x, PyObject *key);
int assign_items(Handle *x, PyObject *key, PyObject *value);

/* call_numpy.c */
/* Which calls are NumPy's, as `_numpy/shortcuts.py` numbers and describes them. */
enum { ALL_CALLS, SMALL_CALLS, CALLS_WITHOUT_OURS, METHOD_CALLS, READING_CALLS, VIEWING_CALLS, CALLS_NOT_WORTH_RECORDING };
enum { WITHOUT_COMPLEX = 8, WITH_WHERE = 16, OF_INTEGERS = 32, UNLESS_FOR_GPU = 64 };
PyObject *call_numpy(PyObject *function, long calls, PyObject *const *args, Py_ssize_t count, PyObject *names);

/* ndarray.c */
enum { NOT_USUAL, C_ORDER, TRANSPOSED_MATRICES, OTHER_ORDER };
extern PyTypeObject *ndarray_class;
int errors_are_watched(void);
/* As in `_runtime/float_errors.py`. */
enum { WARNS_AT_CALL = 16 };
int is_called_by_library(void);
int wanted_warnings(const Handle *x);
PyObject *as_scalar(PyObject *result);
int order_of_result(PyObject *const *args, Py_ssize_t count);

/* create.c */
/* The back end of a new array, if the host keeps its bytes. */
static inline PyObject *home_of(const PyTypeObject *cls) {
    return state.creates_on_cpu ? hooks.cpu : cls == ndarray_class && state.home != Py_None ? state.home : NULL;
}
PyObject *create(PyTypeObject *cls, PyObject *fill, bool like, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *create_range(PyTypeObject *cls, PyObject *const *args, Py_ssize_t count, PyObject *names);
PyObject *create_from(PyTypeObject *cls, PyObject *const *args, Py_ssize_t count, PyObject *names);

/* matmul.c */
PyObject *vector_product(PyObject *left, PyObject *right);
PyObject *matmul(PyObject *ufunc, PyObject *left, PyObject *right);

/* shortcuts.c */
typedef struct Shortcut Shortcut;
typedef PyObject *Answer(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names);

/* Shortcuts belong to modules and classes, so they and their routes are never freed. */
struct Shortcut {
    PyObject_HEAD
    vectorcallfunc call;
    Answer *answer;
    bool is_ndarray;
    PyObject *function, *detail, *dict, *weak_references;
    Route **by_types;
    PyObject *by_options, *last_key;
    long last_form;
    Route *last_route;
    Py_ssize_t debt, small_calls; /* Of templates. */
};

PyObject *shortcut_new(PyObject *function, const char *kind, PyObject *detail, bool is_ndarray);
PyObject *shortcut_call(PyObject *self, PyObject *const *args, size_t flags, PyObject *names);
FAST_FUNCTION(shortcut);

/* templates.c */
Answer from_template;
FAST_FUNCTION(copy_graph);

/* tape.c */
static inline bool is_tracked(const Handle *x) { return x->storage->version && x->storage->version != Py_None; }
bool holds_tracked(PyObject *const *values, Py_ssize_t count, int depth);
PyObject *apply_on_tape(Route *route, Operand *operands);
PyObject *reduce_on_tape(Route *route, Handle *x);

/* protocol.c */
Answer moving, array_function;

/* draws.c */
Answer small_draw;
FAST_FUNCTION(fill_from_pcg64);
FAST_FUNCTION(fill_from_ziggurat);
FAST_FUNCTION(fill_from_mt19937);

/* guards.c */
PyObject *guards_create(void);

/* slots.c */
extern PyTypeObject *default_class;
FAST_FUNCTION(with_slots);
