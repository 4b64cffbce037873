/* Arithmetic on single elements, of which a Python loop does a lot, and for which NumPy's scalars take few steps. */
#include "core.h"

/* Each by its op's name. Integers wrap. */
#define COMPARISONS(X, type) \
    X(less, type, bool, <) X(less_equal, type, bool, <=) X(equal, type, bool, ==) X(not_equal, type, bool, !=) \
    X(greater, type, bool, >) X(greater_equal, type, bool, >=)
#define ARITHMETIC(X, type) X(add, type, type, +) X(subtract, type, type, -) X(multiply, type, type, *)
#define OF_FLOATS(X) COMPARISONS(X, double) ARITHMETIC(X, double) X(divide, double, double, /)
#define OF_INTEGERS(X) COMPARISONS(X, int64_t) ARITHMETIC(X, uint64_t)

#define DEFINE(name, type, result, operator) \
    static void name##_##type(const char *a, const char *b, char *out) { \
        *(result *)out = *(const type *)a operator *(const type *)b; \
    }
OF_FLOATS(DEFINE)
OF_INTEGERS(DEFINE)

OnElements *on_elements(const Route *route) {
#define FIND(name, type, result, operator) \
    if (!PyUnicode_CompareWithASCIIString(route->label, #name)) return name##_##type;
    if (route->types[0] == FLOAT64) {
        OF_FLOATS(FIND)
    } else if (route->types[0] == INT64) {
        OF_INTEGERS(FIND)
    }
    return NULL;
}

static char *element_of(Operand *operand) { return operand->array ? address_of(operand->array) : operand->value.bytes; }

/* Write what a route gives for single elements to `out`. False if they are anything else. */
bool compute_element(const Route *route, Operand *operands, char *out) {
    for (int at = 0; at < route->count; at++) {
        const Handle *x = operands[at].array;
        if (operands[at].type != route->types[at] || (x && (x->layout->ndim || !is_direct(x)))) return false;
    }
    if (route->on_elements) {
        route->on_elements(element_of(&operands[0]), element_of(&operands[1]), out);
        return true;
    }
    char *pointers[MAX_OPERANDS + 1];
    npy_intp steps[MAX_OPERANDS + 1];
    for (int at = 0; at <= route->count; at++) {
        pointers[at] = at < route->count ? element_of(&operands[at]) : out;
        steps[at] = ITEMSIZE[at < route->count ? operands[at].type : route->type];
    }
    if (route->loop.function) route->loop.function(pointers, &(npy_intp){1}, steps, route->loop.data);
    return route->loop.function;
}

/* NumPy's scalar for an inexact op on numbers, with the bits that it has in any kernel. */
PyObject *scalar_result(Route *route, Operand *operands) {
    if (!state.may_wait || route->count > 2 || start_timing()) return NULL;
    Element values[MAX_OPERANDS] = {0};
    for (int at = 0; at < route->count; at++) {
        Loop cast = cast_loop(operands[at].type, route->types[at]);
        if (!cast.function) return NULL;
        cast.function((char *[]){operands[at].value.bytes, values[at + 1].bytes}, &(npy_intp){1}, (npy_intp[]){0, 0}, cast.data);
    }
    char *pointers[] = {values[1].bytes, values[route->count == 2 ? 2 : 0].bytes, values[0].bytes};
    if (route->loop.function) {
        if (route->type > UINT64) return NULL;
        route->loop.function(pointers, &(npy_intp){1}, (npy_intp[]){0, 0, 0}, route->loop.data);
        return scalar_at(values[0].bytes, route->type);
    }
    int types[] = {route->types[0], route->count == 2 ? route->types[1] : route->type, route->type};
    int64_t faults;
    if (apply_to_element(route->attr, types, route->count, pointers, &faults) != DONE) return NULL;
    /* Python gives the warning. */
    int warns = faults ? wanted_warnings(NULL) : 0;
    return warns ? NULL : scalar_at(values[0].bytes, route->type);
}

/* Dead 0-d arrays that still have their storage and its block. */
static Spares spares;

bool keep_element(Handle *x) {
    const Storage *storage = x->storage;
    if (x->layout != scalar_layout || x->window || x->base || Py_REFCNT(storage) > 1 || storage->layout != scalar_layout)
        return false;
    if (!is_ready(x) || storage->readers || storage->data || storage->sharers || storage->weak_references) return false;
    PyObject *owner = storage->memory.owner;
    /* A result that its maker has given up has no memory. */
    return owner && Py_IS_TYPE(owner, &BlockType) && Py_REFCNT(owner) == 1 && x->whole && keep_spare(&spares, x);
}

/* A 0-d array of an element, in the class of another array. */
PyObject *element_like(const Handle *like, int type, const char *value) {
    Handle *result;
    if (spares.count) {
        result = take_spare(&spares, (PyTypeObject *)Py_NewRef(Py_TYPE(like)));
        result->type = result->storage->type = type;
        result->writable = true;
        if (result->storage->backend != like->storage->backend)
            Py_SETREF(result->storage->backend, Py_NewRef(like->storage->backend));
    } else if (!(result = handle_allocate(Py_TYPE(like), like->storage->backend, scalar_layout, type))) {
        return NULL;
    }
    copy_element(result->storage->memory.address, value, type);
    return OBJECT(result);
}
