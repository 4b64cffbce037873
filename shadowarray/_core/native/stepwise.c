/* Computing a graph that has no plan yet, with the bits that its kernels would give. `_runtime/stepwise.py` says when.
 *
 * A chain of elementwise operations goes through its arrays in blocks that stay in the cache, and calls each op's own
 * kernel on each block. Anything else gets its inputs computed, and then runs alone.
 */
#include "core.h"

#include <math.h>

enum { MOST_NODES = 1024, MOST_INPUTS = 8, BLOCK_BYTES = 40 << 10, SHORTEST_BLOCK = 128, LONGEST_BLOCK = 2048, LINE = 64 };
/* In elements times ops: what repays a second thread, and what a byte of fresh memory costs. */
enum { PART_WORK = 1 << 16, STORED_BYTE = 2, PARTS_PER_THREAD = 2 };
/* As in `_backends/cpu/abi.py`. */
enum { MADE_NAN = 1, MADE_INFINITY = 2 };

typedef void Kernel(
    char **pointers, int64_t *config, int64_t row0, int64_t row1, int64_t column0, int64_t column1, int64_t chunk0,
    int64_t chunk1, bool finish, char *scratch);

/* An op's result, or else an array in memory. It holds all that it needs, since Python may change the graph. */
typedef struct {
    Node *node;
    PyObject *op;
    Kernel *kernel;
    Memory memory;
    Layout *layout;
    int type, count, inputs[MOST_INPUTS];
    bool is_flat, is_constant, is_source;
    Py_ssize_t place, steps[MAX_AXES];
} Value;

/* Values come after their inputs. The output is one more, after the last. Axes are innermost first. */
typedef struct {
    Value *values;
    int count, axes;
    Py_ssize_t size, sizes[MAX_AXES], block, parts, scratch_bytes;
    bool keeps_to_rows, is_in_place, is_watched;
    char *scratch;
    const Node *task;
    const Storage *target;
    int64_t faults;
} Chain;

/* The kernel of an op on contiguous arrays. `types` are the operands', and then the result's. */
static Kernel *kernel_of(PyObject *op, const int *types, int count) {
    static struct {
        PyObject *op; /* Ops never die. */
        uint64_t types;
        Kernel *kernel;
    } known[1024];
    uint64_t code = 1;
    for (int at = 0; at <= count; at++) code = code << 4 | (unsigned)types[at];
    int at = (((uintptr_t)op + code) * UINT64_C(0x9E3779B97F4A7C15)) >> 54;
    for (int tries = 8; known[at].op && tries--; at = (at + 1) % Py_ARRAY_LENGTH(known))
        if (known[at].op == op && known[at].types == code) return known[at].kernel;
    PyObject *args[MOST_INPUTS + 2] = {op};
    for (int each = 0; each <= count; each++) args[each + 1] = dtype_of(types[each]);
    PyObject *answer = PyObject_Vectorcall(hooks.kernel_of_op, args, count + 2, NULL);
    unsigned long long run, address = 0;
    if (answer && answer != Py_None && PyArg_ParseTuple(answer, "KK", &run, &address)) {
        driver = (Driver *)(uintptr_t)run;
        known[at].op = op, known[at].types = code, known[at].kernel = (Kernel *)(uintptr_t)address;
    }
    Py_XDECREF(answer);
    return (Kernel *)(uintptr_t)address;
}

/* It gives the faults that the kernel has found. */
static inline int64_t call_kernel(Kernel *kernel, char **pointers, Py_ssize_t size, int64_t *config) {
    int64_t faults = 0;
    config[FAULTS] = (intptr_t)&faults;
    kernel(pointers, config, 0, 1, 0, size, 0, 1, true, NULL);
    return faults;
}

/* An op on one element, whose operands and result are at `pointers`. */
int apply_to_element(PyObject *op, const int *types, int count, char **pointers, int64_t *faults) {
    Kernel *kernel = kernel_of(op, types, count);
    if (kernel) *faults = call_kernel(kernel, pointers, 1, (int64_t[CONFIG_FIELDS]){[ONE] = 1});
    return kernel ? DONE : PyErr_Occurred() ? FAILED : DECLINED;
}

static bool is_in_memory(const Node *node) {
    return node->kind == LOAD || node->kind == SCALAR || (node->kind == VIEW && node->inputs[0]->kind == LOAD);
}

/* What a chain has computed once is stored when it is next needed, so nothing is computed more than twice. */
static bool joins(const Node *input, const Node *node) {
    return input->kind == APPLY && node->kind == APPLY && input->layout->size == node->layout->size && input->runs < 1;
}

/* Some node that must be computed before the chain of this one can run. */
static Node *in_the_way(Node *node, uint64_t walk) {
    if (node->kind == VIEW) return is_in_memory(node) ? NULL : node->inputs[0];
    for (int at = 0; at < node->count; at++) {
        Node *input = node->inputs[at];
        if (is_in_memory(input)) continue;
        if (!joins(input, node)) return input->kind == VIEW ? input->inputs[0] : input;
        if (input->mark == walk) continue;
        input->mark = walk;
        if ((input = in_the_way(input, walk))) return input;
    }
    return NULL;
}

/* The position of a node's value. */
static int add_value(Chain *chain, Node *node, uint64_t walk) {
    if (node->mark == walk) return node->position;
    node->mark = walk;
    int inputs[MOST_INPUTS], count = is_in_memory(node) ? 0 : node->count;
    for (int at = 0; at < count; at++) inputs[at] = add_value(chain, node->inputs[at], walk);
    chain->is_watched |= count && node->warns;
    /* A kernel would make any byte of a bool 0 or 1. */
    if (count && node->attr == hooks.cast && node->type == node->inputs[0]->type && node->type != BOOL)
        return node->position = inputs[0];
    Value *value = &chain->values[chain->count];
    const Node *base = node->kind == VIEW ? node->inputs[0] : node;
    value->node = (Node *)Py_NewRef(node);
    value->op = count ? node->attr : NULL;
    value->memory = (Memory){Py_XNewRef(base->memory.owner), base->memory.address};
    if (node->kind == VIEW) value->memory.address += node->offset * ITEMSIZE[node->type];
    value->layout = layout_keep(node->kind == VIEW ? node->strided : node->layout);
    value->type = node->type, value->count = count, value->is_source = false;
    memcpy(value->inputs, inputs, count * sizeof(int));
    return node->position = chain->count++;
}

static bool is_float(int type) { return type >= FLOAT16; }

/* Join the axes along which every array steps evenly, and choose the blocks. */
static void lay_out(Chain *chain) {
    Value *first = chain->values, *out = first + chain->count;
    const Layout *shape = out->layout;
    int axes = 0;
    for (int back = 1; back <= shape->ndim; back++) {
        Py_ssize_t size = shape->shape[shape->ndim - back];
        bool is_even = axes > 0;
        for (Value *value = first; value <= out && size > 1; value++) {
            int axis = value->layout->ndim - back;
            bool moves = !value->op && axis >= 0 && value->layout->shape[axis] > 1;
            value->steps[axes] = moves ? value->layout->strides[axis] * ITEMSIZE[value->type] : 0;
            is_even = is_even && value->steps[axes] == value->steps[axes - 1] * chain->sizes[axes - 1];
        }
        if (size > 1 && is_even) chain->sizes[axes - 1] *= size;
        else if (size > 1) chain->sizes[axes++] = size;
    }
    Py_ssize_t bytes = 0;
    for (Value *value = first; value < out; value++) bytes += ITEMSIZE[value->type];
    chain->axes = axes, chain->size = shape->size;
    chain->block = Py_MIN(Py_MAX(BLOCK_BYTES / bytes & -LINE, SHORTEST_BLOCK), Py_MIN(LONGEST_BLOCK, shape->size));
    chain->keeps_to_rows = axes > 1 && chain->sizes[0] >= SHORTEST_BLOCK;
    for (Value *value = first; value <= out; value++) {
        value->is_flat = true, value->is_constant = axes > 0 && !value->op;
        Py_ssize_t step = ITEMSIZE[value->type];
        for (int axis = 0; axis < axes; step *= chain->sizes[axis++]) {
            value->is_flat &= value->steps[axis] == step;
            value->is_constant &= !value->steps[axis];
        }
        value->place = chain->scratch_bytes;
        chain->scratch_bytes += (chain->block * ITEMSIZE[value->type] + LINE - 1) & -LINE;
    }
    out[-1].is_source = is_float(out->type);
    for (const Value *value = out - 1; value >= first; value--)
        for (int at = 0; at < value->count && value->is_source; at++)
            first[value->inputs[at]].is_source = is_float(first[value->inputs[at]].type);
}

/* A stretch of elements in C order, and the index of its first. */
typedef struct {
    Py_ssize_t start, size, index[MAX_AXES];
} Block;

static char *start_of(const Chain *chain, const Value *array, const Block *block) {
    char *address = array->memory.address;
    for (int axis = 0; axis < chain->axes; axis++) address += block->index[axis] * array->steps[axis];
    return address;
}

/* Whether an array's elements of a block lie one after another. */
static bool is_dense(const Chain *chain, const Value *array, const Block *block) {
    return array->is_flat ||
           (array->steps[0] == ITEMSIZE[array->type] && block->index[0] + block->size <= chain->sizes[0]);
}

static void copy_block(const Chain *chain, const Value *array, const Block *block, char *buffer, bool to_array) {
    npy_intp itemsize = ITEMSIZE[array->type], step = chain->axes ? array->steps[0] : itemsize;
    Py_ssize_t index[MAX_AXES], column = chain->axes ? block->index[0] : 0, width = chain->axes ? chain->sizes[0] : 1;
    memcpy(index, block->index, chain->axes * sizeof *index);
    Loop copy = cast_loop(array->type, array->type);
    char *row = start_of(chain, array, block) - column * step;
    for (npy_intp left = block->size, size; left; left -= size, buffer += size * itemsize, column = 0) {
        size = Py_MIN(left, width - column);
        char *there = row + column * step;
        if (to_array) copy.function((char *[]){buffer, there}, &size, (npy_intp[]){itemsize, step}, copy.data);
        else copy.function((char *[]){there, buffer}, &size, (npy_intp[]){step, itemsize}, copy.data);
        for (int axis = 1; axis < chain->axes && size < left; axis++) {
            bool wraps = ++index[axis] == chain->sizes[axis];
            row += array->steps[axis] * (wraps ? 1 - chain->sizes[axis] : 1);
            if (!wraps) break;
            index[axis] = 0;
        }
    }
}

/* Whether a float element has a NaN, and whether an infinity, as bits of a fault. */
static int kind_of(const char *address, int type) {
    if (type >= COMPLEX64) {
        int part = type == COMPLEX64 ? FLOAT32 : FLOAT64;
        return kind_of(address, part) | kind_of(address + ITEMSIZE[part], part);
    }
    if (type < FLOAT32) {
        int magnitude = FETCH(uint16_t) & 0x7FFF, infinity = type == FLOAT16 ? 0x7C00 : 0x7F80;
        return magnitude > infinity ? MADE_NAN : magnitude == infinity ? MADE_INFINITY : 0;
    }
    double number = type == FLOAT32 ? FETCH(float) : FETCH(double);
    return isnan(number) ? MADE_NAN : isinf(number) ? MADE_INFINITY : 0;
}

/* One op has had a fault. As in a fused kernel, it counts only if it shows in the result. */
static int64_t faults_in(const Chain *chain, char *const *data, Py_ssize_t size) {
    int last = chain->count - 1, faults = 0;
    for (Py_ssize_t element = 0; element < size; element++) {
        int type = chain->values[last].type, made = kind_of(data[last] + element * ITEMSIZE[type], type);
        for (int at = 0; at < last && made; at++) {
            const Value *value = &chain->values[at];
            if (value->op || !value->is_source) continue;
            int given = kind_of(data[at] + element * ITEMSIZE[value->type], value->type);
            made &= given & MADE_NAN ? 0 : given ? MADE_NAN : made;
        }
        faults |= made;
    }
    return faults;
}

static void run_parts(void *job, void *unused, int64_t first_part, int64_t last_part) {
    Chain *chain = job;
    /* A postponed write happens exactly once, though a signal handler may have got there first. */
    if (chain->task && chain->target->node != chain->task) return;
    const Value *out = &chain->values[chain->count];
    char *scratch = chain->scratch + first_part * chain->scratch_bytes, *data[chain->count];
    int64_t config[CONFIG_FIELDS] = {[ONE] = 1};
    Py_ssize_t share = (chain->size / chain->parts + LINE) & -LINE, end = Py_MIN(last_part * share, chain->size);
    Block block;
    for (int at = 0; at < chain->count; at++) {
        const Value *value = &chain->values[at];
        data[at] = scratch + value->place;
        Loop copy = cast_loop(value->type, value->type);
        if (value->is_constant)
            copy.function((char *[]){value->memory.address, data[at]}, &chain->block, (npy_intp[]){0, ITEMSIZE[value->type]}, copy.data);
    }
    for (block.start = first_part * share; block.start < end; block.start += block.size) {
        Py_ssize_t rest = block.start;
        for (int axis = 0; axis < chain->axes; rest /= chain->sizes[axis++]) block.index[axis] = rest % chain->sizes[axis];
        block.size = Py_MIN(chain->block, end - block.start);
        if (chain->keeps_to_rows) block.size = Py_MIN(block.size, chain->sizes[0] - block.index[0]);
        bool is_direct = out[-1].op && !chain->is_in_place && is_dense(chain, out, &block);
        int64_t faults = 0;
        for (int at = 0; at < chain->count; at++) {
            const Value *value = &chain->values[at];
            data[at] = scratch + value->place;
            if (value->op) {
                if (value == out - 1 && is_direct) data[at] = start_of(chain, out, &block);
                char *pointers[MOST_INPUTS + 1];
                for (int input = 0; input < value->count; input++) pointers[input] = data[value->inputs[input]];
                pointers[value->count] = data[at];
                faults |= call_kernel(value->kernel, pointers, block.size, config);
            } else if (is_dense(chain, value, &block)) {
                data[at] = start_of(chain, value, &block);
            } else if (!value->is_constant) {
                copy_block(chain, value, &block, data[at], false);
            }
        }
        if (faults && chain->is_watched && is_float(out->type))
            __atomic_fetch_or(&chain->faults, faults_in(chain, data, block.size), __ATOMIC_RELAXED);
        if (!is_direct) copy_block(chain, out, &block, data[chain->count - 1], true);
    }
}

/* CONFLICT if a write could change an element before it is read. */
static int check_overlaps(Chain *chain) {
    const Value *out = &chain->values[chain->count];
    for (const Value *value = chain->values; value < out; value++) {
        Strided array = {value->memory.address, value->layout, value->type};
        if (value->op || !overlap(array, (Strided){out->memory.address, out->layout, out->type})) continue;
        if (array.address != out->memory.address || ITEMSIZE[array.type] != ITEMSIZE[out->type]) return CONFLICT;
        if (memcmp(value->steps, out->steps, chain->axes * sizeof *out->steps)) return CONFLICT;
        chain->is_in_place = true;
    }
    return DONE;
}

static int find_kernels(Chain *chain) {
    for (Value *value = chain->values; value < chain->values + chain->count; value++) {
        int types[MOST_INPUTS + 1];
        for (int at = 0; at < value->count; at++) types[at] = chain->values[value->inputs[at]].type;
        types[value->count] = value->type;
        if (value->op && !(value->kernel = kernel_of(value->op, types, value->count)))
            return PyErr_Occurred() ? FAILED : DECLINED;
    }
    return DONE;
}

static int run_chain(Chain *chain, Node *root, Handle *target) {
    static PyObject *label;
    if (!label && !(label = PyUnicode_InternFromString("step by step"))) return FAILED;
    Value *out = &chain->values[chain->count];
    lay_out(chain);
    int status = target ? check_overlaps(chain) : DONE;
    if (status == DONE) status = find_kernels(chain);
    if (status == DONE && !target) status = allocate(&out->memory, bytes_of(out->layout, out->type));
    Py_ssize_t most_parts = PARTS_PER_THREAD * Py_MAX(state.most_threads, 1);
    chain->parts = Py_MAX(Py_MIN(chain->size * chain->count / PART_WORK, most_parts), 1);
    Memory scratch;
    if (status == DONE) status = allocate(&scratch, chain->parts * chain->scratch_bytes);
    if (status != DONE) return status;
    chain->scratch = scratch.address;
    double start = start_long_timing();
    status = share_out(run_parts, chain, chain->parts, 1);
    if (status == DONE) {
        if (chain->task && target->storage->node == chain->task) storage_drop_node(target->storage);
        if (chain->faults)
            status = status_of(PyObject_CallFunction(
                hooks.warn, "(O)LO", root, (long long)chain->faults, target ? Py_True : Py_False));
        if (!target) become_load(root, out->memory);
        for (const Value *value = chain->values; value < out; value++) value->node->runs += value->op && value->node->runs < 1;
    }
    Py_DECREF(scratch.owner);
    return status == DONE && start ? report("kernel", label, start) : status;
}

/* An elementwise node, or a view of a load, whose chain has nothing in its way. */
static int compute_chain(Node *root, Handle *target, Node *task, int most_nodes) {
    Chain chain = {PyMem_New(Value, most_nodes + 1), .task = task, .target = target ? target->storage : NULL};
    if (!chain.values) return status_of(PyErr_NoMemory());
    add_value(&chain, root, ++state.walks);
    Value *out = &chain.values[chain.count];
    out->node = NULL, out->op = NULL, out->type = root->type, out->count = 0;
    out->memory = (Memory){NULL, target ? address_of(target) : NULL};
    out->layout = layout_keep(target ? target->layout : root->layout);
    int status = run_chain(&chain, root, target);
    for (Value *value = chain.values; value <= out; value++) {
        Py_XDECREF(value->node);
        Py_XDECREF(value->memory.owner);
        layout_drop(value->layout);
    }
    PyMem_Free(chain.values);
    return status;
}

/* NumPy runs it if that gives a kernel's bits. Otherwise it has a kernel of its own, which all chains share. */
static int compute_alone(Node *node) {
    PyObject *is_done = CALL(hooks.run_on_numpy, OBJECT(node));
    int status = !is_done ? FAILED : is_done == Py_True ? DONE : run_fused(node);
    Py_XDECREF(is_done);
    return status;
}

static int compute(Node *node, Handle *target, Node *task, int most_nodes) {
    int status = DONE;
    Py_INCREF(node);
    for (Node *first; status == DONE && (first = in_the_way(node, ++state.walks));)
        status = compute(first, NULL, NULL, most_nodes);
    /* A signal handler may have computed it meanwhile. */
    if (status == DONE && (target || node->kind != LOAD))
        status = target || node->kind == APPLY || node->kind == VIEW ? compute_chain(node, target, task, most_nodes)
                                                                     : compute_alone(node);
    Py_DECREF(node);
    return status;
}

/* About how long a graph that has just been collected would take, in nanoseconds. Infinite if it cannot be computed here. */
double stepwise_time(const Slot *slots, int count) {
    if (count > MOST_NODES) return INFINITY;
    bool is_stored[count];
    memset(is_stored, 0, sizeof is_stored);
    double work = 0;
    for (int at = 0; at < count; at++) {
        const Node *node = slots[at].node;
        if (!node->layout->size || node->kind > SCAN || (node->kind == APPLY && node->count > MOST_INPUTS)) return INFINITY;
        /* A view counts its base's elements in C order. */
        if (node->kind == VIEW && (node->inputs[0]->kind == SCALAR || !node->inputs[0]->layout->contiguous)) return INFINITY;
        if (node->kind != LOAD && node->kind != SCALAR) work += (double)node->layout->size;
        if (node->kind == REDUCE) work += (double)node->inputs[0]->layout->size;
        for (int each = 0; each < node->count; each++) {
            const Node *input = node->inputs[each];
            bool is_read_in_place = input->kind == VIEW ? node->kind == APPLY : is_in_memory(input);
            if (is_read_in_place || joins(input, node) || is_stored[input->position]) continue;
            is_stored[input->position] = true;
            work += STORED_BYTE * (double)bytes_of(input->layout, input->type);
        }
    }
    return work / (double)state.step_speed;
}

/* As `run_plan`, for a graph of `nodes` nodes. If it declines, it has computed only some of them. */
int run_stepwise(Node *const *roots, int count, Handle *target, Node *task, int nodes) {
    int status = target && roots[0]->kind != APPLY ? CONFLICT : DONE;
    /* So that one root is not computed inside another, and then again. */
    for (int at = 0; at < count && count > 1; at++) roots[at]->runs = Py_MAX(roots[at]->runs, 1);
    for (int at = 0; at < count && status == DONE; at++) status = compute(roots[at], target, task, nodes);
    return status;
}
