/* Finding the plan for a graph's structure, binding it to the graph's sizes, and launching its kernels. */
#include "core.h"

#include <math.h>

/* As in `_compiler/sizes.py` and `_compiler/structure.py`. */
enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, AT_LEAST, EQUAL, UNEQUAL };
enum { MANY_USES = 16, MAX_RUNS = 12 };

enum { AGAIN = CONFLICT + 1 };
enum { MOST_NUMBERS = 128, BUCKETS = 1024, MOST_IN_BUCKET = 32, MOST_PLANS = 2048, FEW_NODES = 32 };
/* In nanoseconds: how often at least a graph that runs step by step asks whether its kernels are ready. */
enum { LONGEST_WITHOUT_LOOK = 4000000 };

typedef struct {
    const int32_t *items;
    Py_ssize_t count;
} List;

/* `_runtime/native_plans.py` describes the fields. */
typedef struct {
    PyObject *label, *code;
    int buffers;
    unsigned long long kernel, faults;
    List config, arguments, outputs, reads, recomputed, finished;
} Step;

/* One without a description stands for a graph that runs step by step, and counts the nanoseconds of that. */
typedef struct Plan {
    PyObject_VAR_HEAD
    struct Plan *next;
    uint64_t hash;
    PyObject *key, *attrs, *description; /* The key holds the attrs' addresses, so they must stay alive. */
    Driver *run;
    List code;
    int64_t *registers;
    Py_ssize_t inputs, constants;
    bool is_bound;
    double stepped, next_look;
    Step steps[];
} Plan;

/* The nodes under some roots, breadth first, and each distinct number in their shapes, strides and offsets. */
typedef struct {
    PyObject *backend;
    Slot *slots, few_slots[FEW_NODES];
    int count, distinct;
    Write write;
    int64_t numbers[MOST_NUMBERS];
} Graph;

static Plan *buckets[BUCKETS];
static int plan_count;
/* Kernels run one at a time, so they can share it. */
static _Alignas(64) char small_scratch[1 << 18];
static struct {
    uint64_t *words;
    Py_ssize_t count, capacity;
} key;

static void dealloc(PyObject *object) {
    Plan *plan = (Plan *)object;
    plan_count--;
    Py_XDECREF(plan->next);
    Py_XDECREF(plan->key);
    Py_XDECREF(plan->attrs);
    Py_XDECREF(plan->description);
    PyMem_Free(plan->registers);
    PyObject_Free(plan);
}

PyTypeObject PlanType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.Plan",
    .tp_basicsize = sizeof(Plan),
    .tp_itemsize = sizeof(Step),
    .tp_dealloc = dealloc,
};

FAST_FUNCTION(forget_plans) {
    for (int at = 0; at < BUCKETS; at++) Py_CLEAR(buckets[at]);
    Py_RETURN_NONE;
}

static int collect(Graph *graph, Node *const *roots, int count) {
    Py_ssize_t most = 0;
    for (int at = 0; at < count; at++) most += roots[at]->weight;
    graph->count = graph->distinct = 0;
    graph->slots = most > FEW_NODES ? PyMem_New(Slot, most) : graph->few_slots;
    if (!graph->slots) return status_of(PyErr_NoMemory());
    uint64_t walk = ++state.walks;
    for (int at = -1; at < graph->count; at++) {
        Node *const *found = at < 0 ? roots : graph->slots[at].node->inputs;
        for (int left = at < 0 ? count : graph->slots[at].node->count; left--; found++) {
            Node *node = *found;
            if (at < 0 && (node->mark == walk || node->kind == LOAD)) return DECLINED;
            if (node->mark == walk) continue;
            node->mark = walk;
            node->position = graph->count;
            graph->slots[graph->count++] = (Slot){
                (Node *)Py_NewRef(node), {Py_XNewRef(node->memory.owner), node->memory.address},
                node->data == node->memory.owner ? 0 : node->offset};
        }
    }
    return DONE;
}

static void clear(Slot *slot) {
    Py_CLEAR(slot->node);
    Py_CLEAR(slot->memory.owner);
}

/* The key holds 0, 1 and -1 as they are, and for any other number only which others it equals. */
static bool put_numbers(Graph *graph, const Py_ssize_t *numbers, int count) {
    for (int at = 0; at < count; at++) {
        int64_t number = numbers[at];
        if (number < -1 || number > 1) {
            int name = 0;
            while (name < graph->distinct && graph->numbers[name] != number) name++;
            if (name == MOST_NUMBERS) return false;
            if (name == graph->distinct) graph->numbers[graph->distinct++] = number;
            number = name + 2;
        }
        key.words[key.count++] = (uint64_t)number;
    }
    return true;
}

static int reserve(Py_ssize_t words) {
    if (key.count + words <= key.capacity) return DONE;
    uint64_t *grown = PyMem_Realloc(key.words, 2 * (key.count + words) * sizeof(uint64_t));
    if (!grown) return status_of(PyErr_NoMemory());
    key.words = grown;
    key.capacity = 2 * (key.count + words);
    return DONE;
}

static int write_key(Graph *graph, int roots, const Handle *target) {
    key.count = 0;
    if (reserve(2 + (target ? target->layout->ndim : 0)) == FAILED) return FAILED;
    key.words[key.count++] = (uintptr_t)graph->backend;
    key.words[key.count++] = target ? 0 : roots;
    bool fits = !target || put_numbers(graph, target->layout->strides, target->layout->ndim);
    for (int at = 0; at < graph->count && fits; at++) {
        const Node *node = graph->slots[at].node;
        int ndim = node->layout->ndim, strides = node->strided ? node->strided->ndim : 0;
        if (reserve(3 + ndim + strides + node->count) == FAILED) return FAILED;
        uint64_t history = 0;
        if (node->count) history = (node->storage ? MANY_USES : Py_MIN(node->uses, MANY_USES)) << 4 | (int)node->runs;
        key.words[key.count++] =
            node->kind | node->type << 4 | history << 8 | (uint64_t)ndim << 24 | (uint64_t)node->count << 40;
        fits = put_numbers(graph, node->layout->shape, ndim);
        if (strides) fits = fits && put_numbers(graph, node->strided->strides, strides);
        if (node->kind == VIEW) fits = fits && put_numbers(graph, &node->offset, 1);
        if (node->count) key.words[key.count++] = (uintptr_t)node->attr;
        for (int input = 0; input < node->count; input++) key.words[key.count++] = node->inputs[input]->position;
    }
    return fits ? DONE : DECLINED;
}

/* Run a plan's formula. False if a guard fails. */
static bool bind(Plan *plan, const int64_t *numbers) {
    int64_t *registers = plan->registers, *result = registers + plan->inputs + plan->constants;
    if (plan->is_bound && !memcmp(registers, numbers, plan->inputs * sizeof(int64_t))) return true;
    memcpy(registers, numbers, plan->inputs * sizeof(int64_t));
    plan->is_bound = false;
    for (const int32_t *code = plan->code.items; code < plan->code.items + plan->code.count; code += 3, result++) {
        int64_t a = registers[code[1]], b = registers[code[2]];
        bool holds;
        switch (code[0]) {
        case ADD: holds = !__builtin_add_overflow(a, b, result); break;
        case SUBTRACT: holds = !__builtin_sub_overflow(a, b, result); break;
        case MULTIPLY: holds = !__builtin_mul_overflow(a, b, result); break;
        case DIVIDE:
            holds = b && a != INT64_MIN;
            if (holds) *result = a / b - (a % b && (a < 0) != (b < 0));
            break;
        case LESS: holds = a < b; break;
        case AT_LEAST: holds = a >= b; break;
        case EQUAL: holds = a == b; break;
        default: holds = a != b;
        }
        if (!holds) return false;
    }
    return plan->is_bound = true;
}

static int read_list(PyObject *bytes, List *list) {
    if (!is_a(bytes, &PyBytes_Type)) return false;
    *list = (List){(const int32_t *)PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes) / sizeof(int32_t)};
    return true;
}

static Plan *read_plan(PyObject *description, Py_ssize_t inputs) {
    unsigned long long run;
    PyObject *constants, *steps;
    List code;
    if (!PyArg_ParseTuple(description, "KSO&O!", &run, &constants, read_list, &code, &PyTuple_Type, &steps))
        return NULL;
    Plan *plan = (Plan *)PyType_GenericAlloc(&PlanType, PyTuple_GET_SIZE(steps));
    if (!plan) return NULL;
    plan_count++;
    plan->description = Py_NewRef(description);
    plan->run = (Driver *)(uintptr_t)run;
    if (run) driver = plan->run;
    plan->code = code;
    plan->inputs = inputs;
    plan->constants = PyBytes_GET_SIZE(constants) / sizeof(int64_t);
    plan->registers = PyMem_New(int64_t, inputs + plan->constants + code.count / 3);
    bool is_read = plan->registers || PyErr_NoMemory();
    if (is_read) memcpy(plan->registers + inputs, PyBytes_AS_STRING(constants), PyBytes_GET_SIZE(constants));
    for (Py_ssize_t at = 0; is_read && at < Py_SIZE(plan); at++) {
        Step *step = &plan->steps[at];
        is_read = PyArg_ParseTuple(
            PyTuple_GET_ITEM(steps, at), "OOiO&O&O&O&O&O&|KK", &step->label, &step->code, &step->buffers, read_list,
            &step->config, read_list, &step->arguments, read_list, &step->outputs, read_list, &step->reads, read_list,
            &step->recomputed, read_list, &step->finished, &step->kernel, &step->faults);
    }
    if (!is_read) Py_CLEAR(plan);
    return plan;
}

static void remember(Plan *plan, uint64_t hash, PyObject *bytes) {
    if (plan_count >= MOST_PLANS) Py_DECREF(forget_plans(NULL, NULL, 0));
    plan->hash = hash;
    plan->key = Py_NewRef(bytes);
    plan->next = buckets[hash % BUCKETS];
    buckets[hash % BUCKETS] = (Plan *)Py_NewRef(plan);
    Plan *last = plan;
    for (int length = 1; last && length < MOST_IN_BUCKET; length++) last = last->next;
    if (last) Py_CLEAR(last->next);
}

/* Ask Python for a plan. Unless `stake` is infinite, it may answer that the graph is to run step by step. */
static Plan *learn(Graph *graph, int roots, Handle *target, double stake, bool *must_step) {
    Py_ssize_t changes = state.changes, numbers[MOST_NUMBERS];
    for (int at = 0; at < graph->distinct; at++) numbers[at] = (Py_ssize_t)graph->numbers[at];
    PyObject *attrs = PyTuple_New(graph->count), *nodes = attrs ? PyTuple_New(roots) : NULL;
    for (int at = 0; nodes && at < graph->count; at++) {
        PyTuple_SET_ITEM(attrs, at, Py_NewRef(graph->slots[at].node->attr));
        if (at < roots) PyTuple_SET_ITEM(nodes, at, Py_NewRef(graph->slots[at].node));
    }
    PyObject *description = !nodes ? NULL : PyObject_CallFunction(
        hooks.plan, "ONNNnd", graph->backend, nodes, target ? layout_strides(target->layout) : Py_NewRef(Py_None),
        tuple_of(graph->distinct, numbers, 1), changes, stake);
    *must_step = description == Py_False;
    /* If a signal handler has changed the graph meanwhile, the plan may be for another key. */
    bool is_wanted = description && PyTuple_Check(description) && changes == state.changes;
    Plan *plan = is_wanted ? read_plan(description, graph->distinct) : NULL;
    Py_XDECREF(description);
    if (plan && !bind(plan, graph->numbers)) Py_CLEAR(plan);
    if (plan) plan->attrs = Py_NewRef(attrs);
    Py_XDECREF(attrs);
    return plan;
}

/* For the key that has just been written. `counter` is the one that it has, if any. */
static Plan *find_anew(Graph *graph, int roots, Handle *target, uint64_t hash, Plan *counter, bool may_step) {
    PyObject *bytes = PyBytes_FromStringAndSize((char *)key.words, key.count * sizeof(uint64_t));
    if (!bytes) return NULL;
    Py_XINCREF(counter);
    /* Inside a `profile` block the counts must not depend on the cache or the clock. */
    double stake = may_step && !is_in_profile_block() ? stepwise_time(graph->slots, graph->count) : INFINITY;
    stake = stake < (double)state.longest_steps ? stake + (counter ? counter->stepped : 0) : INFINITY;
    bool must_step = stake < Py_MAX((double)state.first_look, counter ? counter->next_look : 0), looks = !must_step;
    Plan *plan = looks ? learn(graph, roots, target, stake, &must_step) : NULL;
    if (must_step && !counter && (plan = (Plan *)PyType_GenericAlloc(&PlanType, 0))) plan_count++;
    if (plan) remember(plan, hash, bytes);
    else if (must_step) plan = (Plan *)Py_XNewRef(counter);
    if (plan && must_step && looks) plan->next_look = stake + Py_MIN(stake, LONGEST_WITHOUT_LOOK);
    Py_XDECREF(counter);
    Py_DECREF(bytes);
    return plan;
}

static Plan *find(Graph *graph, int roots, Handle *target, bool may_step) {
    if (write_key(graph, roots, target) != DONE) return NULL;
    uint64_t hash = 0;
    for (Py_ssize_t at = 0; at < key.count; at++) hash = (hash << 7 | hash >> 57) + key.words[at];
    hash = (hash ^ hash >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    Plan **first = &buckets[hash % BUCKETS], *plan, *counter = NULL;
    for (Plan **link = first; (plan = *link); link = &plan->next) {
        Py_ssize_t bytes = key.count * sizeof(uint64_t);
        if (plan->hash != hash || PyBytes_GET_SIZE(plan->key) != bytes) continue;
        if (memcmp(PyBytes_AS_STRING(plan->key), key.words, bytes)) continue;
        if (!plan->description) counter = plan;
        if (!plan->description || !bind(plan, graph->numbers)) continue;
        *link = plan->next;
        plan->next = *first;
        *first = plan;
        return (Plan *)Py_NewRef(plan);
    }
    return find_anew(graph, roots, target, hash, counter, may_step);
}

/* Whether writing the target could change an element of a step's load before the kernel has read it. */
static bool conflicts(const Graph *graph, const int32_t *read, const Handle *target) {
    const Slot *slot = &graph->slots[read[0]];
    Strided in = {slot->memory.address, slot->node->layout, slot->node->type}, out = place_of_array(target);
    if (!target->storage->on_cpu) {
        if (slot->memory.owner != target->storage->memory.owner && slot->node->storage != target->storage) return false;
        in.address = address_within(target->storage, slot->node->offset, in.type);
    }
    return (read[1] || in.address != out.address) && overlap(in, out);
}

/* DONE if no load is in the way of a write. If those that are hold much less than the target, they are copied. */
static int clear_the_way(const Graph *graph, const Step *step, const Handle *target, const Node *task) {
    const int32_t *first = step->reads.items, *end = first + step->reads.count;
    Py_ssize_t bytes = 0;
    for (const int32_t *read = first; read < end; read += 2) {
        const Node *load = graph->slots[read[0]].node;
        if (conflicts(graph, read, target)) bytes += distinct_elements(load->layout) * ITEMSIZE[load->type];
    }
    if (!bytes) return DONE;
    if (graph->backend != hooks.cpu || 2 * bytes > bytes_of(target->layout, target->type) || bytes > MOST_BLOCK_BYTES)
        return CONFLICT;
    if (task && target->storage->node != task) return CONFLICT;
    for (const int32_t *read = first; read < end; read += 2)
        if (conflicts(graph, read, target) && detach(graph->slots[read[0]].node) == FAILED) return FAILED;
    return AGAIN;
}

static bool should_stream(const Graph *graph, const Step *step, char **pointers, int64_t from_bytes) {
    int64_t moved = 0;
    for (int at = 0; at < step->buffers; at++) {
        const Node *node = graph->slots[step->arguments.items[at]].node;
        moved += Py_MIN(bytes_of(node->layout, node->type), from_bytes);
        /* What is updated in place has just been read into the cache. */
        for (int other = 0; other < at; other++)
            if (pointers[other] == pointers[at]) return false;
    }
    return moved >= from_bytes;
}

static void finish_step(Graph *graph, const Step *step, const double *shares, bool has_target) {
    for (Py_ssize_t at = 0; !has_target && at < step->outputs.count; at++) {
        Slot *slot = &graph->slots[step->outputs.items[at]];
        become_load(slot->node, slot->memory);
    }
    for (Py_ssize_t at = 0; at < step->recomputed.count; at += 3) {
        Node *node = graph->slots[step->recomputed.items[at]].node;
        if (node->runs < MAX_RUNS) node->runs += shares[at / 3];
    }
    for (Py_ssize_t at = 0; at < step->finished.count; at++) clear(&graph->slots[step->finished.items[at]]);
}

static int warn(const Graph *graph, const Step *step, int64_t faults, bool has_target) {
    bool is_wanted = false;
    for (int at = 0; at < graph->count; at++) {
        const Node *node = graph->slots[at].node;
        is_wanted |= node && node->warns && node->kind != LOAD;
    }
    PyObject *roots = is_wanted ? PyTuple_New(has_target ? 1 : step->outputs.count) : NULL;
    if (!roots) return is_wanted ? FAILED : DONE;
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(roots); at++)
        PyTuple_SET_ITEM(roots, at, Py_NewRef(graph->slots[has_target ? 0 : step->outputs.items[at]].node));
    return status_of(PyObject_CallFunction(hooks.warn, "NLO", roots, (long long)faults, has_target ? Py_True : Py_False));
}

static int run_step(Graph *graph, Plan *plan, const Step *step, Handle *target, Node *task) {
    if (target && target->storage->on_cpu) graph->slots[0].memory.address = address_of(target);
    for (Py_ssize_t at = 0; plan->run && !target && at < step->outputs.count; at++) {
        Slot *slot = &graph->slots[step->outputs.items[at]];
        if (allocate(&slot->memory, bytes_of(slot->node->layout, slot->node->type)) == FAILED) return FAILED;
    }
    int64_t config[step->config.count + 1];
    char *pointers[step->arguments.count + 1];
    double shares[step->recomputed.count / 3 + 1];
    /* Whatever ran meanwhile may have bound the plan to other sizes. */
    bind(plan, graph->numbers);
    for (Py_ssize_t at = 0; at < step->config.count; at++) config[at] = plan->registers[step->config.items[at]];
    for (Py_ssize_t at = 0; at < step->arguments.count; at++)
        pointers[at] = graph->slots[step->arguments.items[at]].memory.address;
    for (Py_ssize_t at = 0; at < step->recomputed.count; at += 3) {
        const int32_t *items = step->recomputed.items + at;
        int64_t evaluations = plan->registers[items[1]], size = plan->registers[items[2]];
        shares[at / 3] = evaluations < size ? (double)evaluations / (double)size : 1;
    }
    if (!plan->run) {
        Start start = {graph->slots, graph->count, graph->distinct, graph->numbers, config, target ? &graph->write : NULL};
        if (launch_on_gpu(&start, step->code, step->label) == FAILED) return FAILED;
        finish_step(graph, step, shares, target);
        return DONE;
    }
    config[KERNEL] = (int64_t)step->kernel, config[FAULTS] = (int64_t)step->faults;
    if (config[STREAMS]) config[STREAMS] = should_stream(graph, step, pointers, config[STREAMS]);
    if (config[THREADS] > 1 && (config[THREADS] = enlist(config[THREADS])) < 0) return FAILED;
    Memory scratch = {NULL, small_scratch};
    int64_t needed = config[SCRATCH_BYTES] * (config[SPLITS] > 1 ? config[TILES] : Py_MAX(config[THREADS], 1));
    if (needed > (int64_t)sizeof small_scratch && allocate(&scratch, needed) == FAILED) return FAILED;

    if (target && target->storage->has_gpu_copy && move_to_host(target->storage) == FAILED) {
        Py_XDECREF(scratch.owner);
        return FAILED;
    }
    double start = start_long_timing();
    int64_t *faults = (int64_t *)(intptr_t)config[FAULTS];
    *faults = 0;
    /* A postponed write happens exactly once, though a signal handler may have got there first. */
    if (!task || target->storage->node == task) {
        PyThreadState *thread = config[THREADS] ? PyEval_SaveThread() : NULL;
        plan->run(config, pointers, scratch.address);
        if (thread) PyEval_RestoreThread(thread);
        if (task) storage_drop_node(target->storage);
    }
    int status = *faults ? warn(graph, step, *faults, target) : DONE;
    *faults = 0;
    finish_step(graph, step, shares, target);
    Py_XDECREF(scratch.owner);
    return status == FAILED ? FAILED : start ? report("kernel", step->label, start) : DONE;
}

/* Settle the side for movable arrays. The graph then has the CPU for its back end, unless it is for the GPU. */
static int choose_side(Graph *graph, int roots, const Handle *target, int *side) {
    if (*side == UNDECIDED) {
        Job job = job_of(graph->slots, graph->count, roots, target);
        *side = place(graph->backend, graph->slots, graph->count, target, &job);
        if (*side == ON_GPU && state.running != graph->backend) {
            int status = start_gpu(graph->backend, job.cost);
            *side = status == DONE ? ON_GPU : ON_HOST;
            return status == FAILED ? FAILED : AGAIN;
        }
    }
    if (*side == ON_HOST) graph->backend = hooks.cpu;
    return *side == APART ? CONFLICT : DONE;
}

static int run_on(int side, PyObject *backend, Node *const *roots, int count, Handle *target, Node *task, bool may_step) {
    Graph graph;
    graph.backend = backend;
    graph.write = (Write){target, task};
    int status = collect(&graph, roots, count);
    if (status == DONE && backend != hooks.cpu && is_movable(backend)) status = choose_side(&graph, count, target, &side);
    Plan *plan = status == DONE ? find(&graph, count, target, may_step) : NULL;
    if (!plan && status == DONE) status = PyErr_Occurred() ? FAILED : DECLINED;
    if (status == DONE && state.mirrors && graph.backend == hooks.cpu) {
        if (target) status = move_to_host(target->storage);
        if (status == DONE) status = reach_slots(graph.slots, graph.count);
    }
    for (Py_ssize_t at = 0; status == DONE && at < Py_SIZE(plan); at++) {
        const Step *step = &plan->steps[at];
        if (!target || at < Py_SIZE(plan) - 1) status = run_step(&graph, plan, step, NULL, NULL);
        else if ((status = clear_the_way(&graph, step, target, task)) == DONE)
            status = run_step(&graph, plan, step, target, task);
    }
    for (int at = 0; status == DONE && side == ON_HOST && !target && at < count; at++)
        if (roots[at]->storage) status = settle_on_host(roots[at]->storage);
    for (int at = 0; at < graph.count; at++) clear(&graph.slots[at]);
    if (graph.slots != graph.few_slots) PyMem_Free(graph.slots);
    if (plan && !plan->description) {
        double start = seconds();
        status = run_stepwise(roots, count, target, task, graph.count);
        /* More than this went into a compile, or to another process. */
        double taken = Py_MIN(1e9 * (seconds() - start), (double)state.longest_steps);
        plan->stepped += taken, state.stepped += (Py_ssize_t)taken;
    }
    Py_XDECREF(plan);
    /* What the GPU has no room for runs on the host. */
    if (status == FAILED && side == ON_GPU && !graph.write.is_done && PyErr_ExceptionMatches(PyExc_MemoryError)) {
        PyErr_Clear();
        return run_on(ON_HOST, backend, roots, count, target, task, may_step);
    }
    return status == AGAIN ? run_on(side, backend, roots, count, target, task, may_step) : status;
}

/* Compute distinct nodes, or write one into a target, unless that gives CONFLICT. The caller holds the lock.
 * With `task`, the write is that postponed one, which it ends. */
int run_plan(PyObject *backend, Node *const *roots, int count, Handle *target, Node *task) {
    /* Steps store other values than kernels do, and the side of a movable array's work must not depend on the clock. */
    bool may_step = backend == hooks.cpu && !state.mirrors;
    return state.may_wait ? run_on(UNDECIDED, backend, roots, count, target, task, may_step) : DECLINED;
}

/* The same for one node on the CPU, which waits for its kernel. */
int run_fused(Node *root) { return run_on(UNDECIDED, hooks.cpu, &root, 1, NULL, NULL, false); }
