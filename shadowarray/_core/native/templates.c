/* Calls of several operations. Python traces one on stand-ins, and we copy its graph for every call like it.
 * `_numpy/templates.py` describes a template. */
#include "core.h"

enum { MOST_ARRAYS = 8, MOST_WORDS = 128, MOST_TEMPLATES = 512, MOST_STEPS = 64 };
/* Tracing is paid for by the calls that a template answers, so that arguments which never repeat soon cost nothing. */
enum { TRACE_COST = 1024, FIRST_CREDIT = 64 * TRACE_COST, MOST_CREDIT = 256 * TRACE_COST };
/* Python has NumPy do small work, with no compile. That goes on until one would have paid. */
enum { PATIENCE = 200 };
/* A template for any length is traced on so many rows. Its other lengths are far from that, so they can be told apart. */
enum { TRACED_ROWS = 200003, FEWEST_ROWS = 16, LONGEST_ROW = 256, LARGEST_OTHER = 512 };

typedef struct {
    int count, length;
    Py_ssize_t rows; /* The first axis of the arrays whose key leaves it out, or 0. */
    Operand *arrays;
    int64_t words[MOST_WORDS];
} Call;

static bool put(Call *call, int tag, const void *bytes, Py_ssize_t size) {
    Py_ssize_t words = 1 + (size + 7) / 8;
    if (words > MOST_WORDS - call->length) return false;
    int64_t *first = call->words + call->length;
    first[words - 1] = 0;
    *first = size << 8 | tag;
    memcpy(first + 1, bytes, size);
    call->length += (int)words;
    return true;
}

/* Note an argument's part of the key: an array's dtype and layout, and all of anything else. */
static bool describe(Call *call, PyObject *value, int depth) {
    enum { ARRAY = TYPES, NONE = ARRAY + DTYPES, TEXT, LIST, TUPLE, ROWS };
    Operand operand = {NULL};
    if (Py_IS_TYPE(value, ndarray_class)) {
        Handle *x = (Handle *)value;
        if (call->count == MOST_ARRAYS || !x->storage->on_cpu || !x->layout->size || !x->layout->ndim) return false;
        if (call->count && x->storage->backend != call->arrays[0].array->storage->backend) return false;
        call->arrays[call->count++] = (Operand){x, x->type};
        const Layout *layout = x->layout;
        if (call->rows && call->count == 1) call->rows = layout->shape[0];
        if (call->rows == layout->shape[0]) {
            bool is_usual = layout->ndim == 1 ? layout->strides[0] > 0 : layout->dense;
            return is_usual && call->rows >= FEWEST_ROWS && layout->strides[0] <= LONGEST_ROW && put(call, ROWS, "", 0) &&
                   put(call, ARRAY + x->type, layout->shape + 1, (2 * layout->ndim - 1) * sizeof(Py_ssize_t));
        }
        if (call->rows && layout->size > LARGEST_OTHER) return false;
        return put(call, ARRAY + x->type, x->layout->shape, 2 * x->layout->ndim * sizeof(Py_ssize_t));
    }
    if (value == Py_None) return put(call, NONE, "", 0);
    if (PyUnicode_CheckExact(value))
        return PyUnicode_IS_ASCII(value) && put(call, TEXT, PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value));
    if (!PyTuple_CheckExact(value) && !PyList_CheckExact(value))
        return !PyArray_Check(value) && read_scalar(value, &operand) && put(call, operand.type, &operand.value, 16);
    Py_ssize_t length = Py_SIZE(value);
    bool fits = depth && put(call, PyList_Check(value) ? LIST : TUPLE, &length, sizeof length);
    for (Py_ssize_t at = 0; fits && at < length; at++) fits = describe(call, PySequence_Fast_GET_ITEM(value, at), depth - 1);
    return fits;
}

static PyObject *template_for(Shortcut *self, const Call *call, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *key = PyBytes_FromStringAndSize((const char *)call->words, call->length * sizeof(int64_t));
    PyObject *template = key ? Py_XNewRef(PyDict_GetItemWithError(self->by_options, key)) : NULL;
    self->debt = Py_MAX(self->debt - (template && template != Py_None ? TRACE_COST / 8 : 1), FIRST_CREDIT - MOST_CREDIT);
    if (!template && !PyErr_Occurred() && self->debt < FIRST_CREDIT) {
        self->debt += TRACE_COST;
        Py_ssize_t all = count + (names ? PyTuple_GET_SIZE(names) : 0);
        PyObject *given = PyTuple_New(all);
        for (Py_ssize_t at = 0; given && at < all; at++) PyTuple_SET_ITEM(given, at, Py_NewRef(args[at]));
        template = !given ? NULL : PyObject_CallFunction(
            hooks.trace, "OOOni", PyTuple_GET_ITEM(self->detail, 0), given, names ? names : Py_None, call->rows, TRACED_ROWS);
        Py_XDECREF(given);
        if (PyDict_GET_SIZE(self->by_options) >= MOST_TEMPLATES) PyDict_Clear(self->by_options);
        if (template && PyDict_SetItem(self->by_options, key, template) < 0) Py_CLEAR(template);
    }
    Py_XDECREF(key);
    if (template == Py_None) Py_CLEAR(template);
    return template;
}

static Py_ssize_t number_in(PyObject *tuple, Py_ssize_t at) { return PyLong_AsSsize_t(PyTuple_GET_ITEM(tuple, at)); }

/* A traced layout, with the call's rows. */
static Layout *layout_like(const Call *call, Layout *like) {
    if (!call->rows || !like->ndim || like->shape[0] < TRACED_ROWS / 2) return layout_keep(like);
    Py_ssize_t shape[MAX_AXES];
    memcpy(shape, like->shape, like->ndim * sizeof(Py_ssize_t));
    shape[0] += call->rows - TRACED_ROWS;
    return layout_new(like->ndim, shape, like->strides);
}

/* A view of an array, with the layout of a view of its stand-in. */
static Handle *view_like(const Call *call, const Handle *x, PyObject *view) {
    if (!x) return (Handle *)PyErr_Format(PyExc_ValueError, "a graph reads an array that was not given");
    Handle *like = (Handle *)PyTuple_GET_ITEM(view, 0);
    Layout *layout = layout_like(call, like->layout);
    return !layout ? NULL : handle_view(
        Py_TYPE(like), x->storage, layout, x->offset + number_in(view, 1), like->type, x->writable && like->writable);
}

static Node *copy_of(PyObject *step, const Call *call, Node **made) {
    Node *like = (Node *)PyTuple_GET_ITEM(step, 0);
    if (!Py_IS_TYPE(like, &NodeType)) {
        Handle *view = view_like(call, call->arrays[number_in(step, 2)].array, step);
        Node *node = view ? node_of_array(view) : NULL;
        Py_XDECREF(view);
        return node;
    }
    if (like->kind == SCALAR) {
        Element value;
        memcpy(&value, like->memory.address, ITEMSIZE[like->type]);
        return node_of_scalar(like->type, &value);
    }
    Node *inputs[like->count + 1];
    for (int at = 0; at < like->count; at++) inputs[at] = made[number_in(step, 1 + at)];
    Layout *layout = layout_like(call, like->layout);
    Node *node = layout ? node_new(like->kind, like->type, layout, like->attr, inputs, like->count) : NULL;
    layout_drop(layout);
    if (node && like->strided && !(node->strided = layout_like(call, like->strided))) Py_CLEAR(node);
    if (node) node->offset = like->offset;
    return node;
}

/* As `concat` in `_runtime/record.py` does. */
static int cap_joins(PyObject *steps, const Call *call) {
    bool joins = false;
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(steps); at++) {
        Node *like = (Node *)PyTuple_GET_ITEM(PyTuple_GET_ITEM(steps, at), 0);
        joins |= Py_IS_TYPE(like, &NodeType) && like->kind == CONCAT;
    }
    for (int at = 0; joins && at < call->count; at++) {
        Handle *x = call->arrays[at].array;
        if (x && x->storage->node && x->storage->node->joins >= state.max_joins && make_computed(x) == FAILED) return FAILED;
    }
    return DONE;
}

/* The array that a template's steps give. The caller holds the lock. */
static PyObject *follow(Shortcut *self, PyObject *steps, Py_ssize_t elements, const Call *call) {
    if (call->rows) elements = (elements + TRACED_ROWS / 2) / TRACED_ROWS * call->rows;
    bool shared, is_small = elements < state.small;
    if (cap_joins(steps, call) == FAILED || prepare(call->arrays, call->count, &shared) != DONE) return NULL;
    for (int at = 0; at < call->count; at++) is_small &= is_ready(call->arrays[at].array);
    if (is_small && self->small_calls++ < PATIENCE) return NULL;
    Node *made[MOST_STEPS];
    Py_ssize_t count = 0, all = PyTuple_GET_SIZE(steps);
    while (count < Py_MIN(all, MOST_STEPS) && (made[count] = copy_of(PyTuple_GET_ITEM(steps, count), call, made))) count++;
    Node *root = count == all ? made[--count] : NULL;
    while (count--) Py_DECREF(made[count]);
    return array_of(call->arrays[0].array, root, is_small || shared);
}

static PyObject *
find(Shortcut *self, Call *call, bool any_length, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    call->count = call->length = 0;
    call->rows = any_length;
    bool fits = state.may_wait && (!names || describe(call, names, 1));
    for (Py_ssize_t at = 0; fits && at < count + (names ? PyTuple_GET_SIZE(names) : 0); at++)
        fits = describe(call, args[at], 2);
    return fits && call->count ? template_for(self, call, args, count, names) : NULL;
}

/* The detail is the function to trace, and whether it may have templates for any length. */
PyObject *from_template(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Call call;
    Operand arrays[MOST_ARRAYS];
    call.arrays = arrays;
    PyObject *template = NULL, *result = NULL;
    if (PyTuple_GET_ITEM(self->detail, 1) == Py_True) template = find(self, &call, true, args, count, names);
    if (!template && !PyErr_Occurred()) template = find(self, &call, false, args, count, names);
    if (!template) return NULL;
    PyObject *steps = PyTuple_GET_ITEM(template, 0), *view = PyTuple_GET_ITEM(template, 2);
    if (!PyTuple_GET_SIZE(steps)) {
        Handle *x = call.arrays[number_in(view, 2)].array;
        result = OBJECT(based_on(view_like(&call, x, view), x));
    } else if (lock() == DONE) {
        result = follow(self, steps, number_in(template, 1), &call);
        unlock();
        if (result) Py_SETREF(result, OBJECT(view_like(&call, (Handle *)result, view)));
    }
    Py_DECREF(template);
    return result;
}

/* The view that a graph's result is. `shown` has the array of each step that one has needed. */
static PyObject *result_at(PyObject *view, const Call *call, Node **made, Handle **shown) {
    if (view == Py_None) return Py_NewRef(view);
    Py_ssize_t at = number_in(view, 2);
    if (at < 0 && !shown[~at]) shown[~at] = handle_pending(default_class, call->arrays[0].array->storage->backend, made[~at]);
    Handle *x = at < 0 ? shown[~at] : call->arrays[at].array;
    return PyErr_Occurred() ? NULL : OBJECT(view_like(call, x, view));
}

static PyObject *results_of(PyObject *steps, PyObject *views, const Call *call) {
    Py_ssize_t count = 0, all = PyTuple_GET_SIZE(steps);
    Node *made[all + 1];
    Handle *shown[all + 1];
    memset(shown, 0, sizeof shown);
    PyObject *results = PyList_New(PyTuple_GET_SIZE(views));
    while (results && count < all && (made[count] = copy_of(PyTuple_GET_ITEM(steps, count), call, made))) count++;
    if (count < all) Py_CLEAR(results);
    for (Py_ssize_t at = 0; results && at < PyTuple_GET_SIZE(views); at++) {
        PyObject *result = result_at(PyTuple_GET_ITEM(views, at), call, made, shown);
        if (result) PyList_SET_ITEM(results, at, result);
        else Py_CLEAR(results);
    }
    while (count--) {
        Py_XDECREF(shown[count]);
        Py_DECREF(made[count]);
    }
    return results;
}

/* The arguments are a `Graph`'s steps and results, and a list of arrays with None for those that it does not use. */
FAST_FUNCTION(copy_graph) {
    if (!takes(count, 3, 3) || !is_a(args[0], &PyTuple_Type) || !is_a(args[1], &PyTuple_Type) ||
        !is_a(args[2], &PyList_Type))
        return NULL;
    Call call = {.count = (int)PyList_GET_SIZE(args[2])};
    if (!(call.arrays = PyMem_Calloc(call.count, sizeof(Operand)))) return PyErr_NoMemory();
    bool shared = false, fits = call.count && is_plain(PyList_GET_ITEM(args[2], 0));
    for (int at = 0; fits && at < call.count; at++) {
        PyObject *x = PyList_GET_ITEM(args[2], at);
        if (x == Py_None) continue;
        call.arrays[at].array = (Handle *)x;
        fits = is_plain(x) && ((Handle *)x)->storage->backend == call.arrays[0].array->storage->backend;
    }
    PyObject *results = NULL;
    if (fits && lock() == DONE) {
        fits = cap_joins(args[0], &call) == DONE && prepare(call.arrays, call.count, &shared) == DONE && !shared;
        if (fits) results = results_of(args[0], args[1], &call);
        unlock();
    }
    PyMem_Free(call.arrays);
    return results || PyErr_Occurred() ? results : Py_NewRef(Py_None);
}
