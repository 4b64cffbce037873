/* Running one operation at once, on NumPy's inner loops. They need no compiler, and the routes name only exact ones. */
#include "core.h"

#include <fenv.h>

static void copy_elements(char **args, const npy_intp *count, const npy_intp *steps, void *data) {
    npy_intp itemsize = *(const Py_ssize_t *)data, n = *count, from_step = steps[0], to_step = steps[1];
    char *from = args[0], *to = args[1];
    if (from_step == itemsize && to_step == itemsize) {
        memmove(to, from, n * itemsize);
        return;
    }
    Element value;
#define FILL(size) memcpy(&value, from, size); for (npy_intp i = 0; i < n; i++) memcpy(to + i * size, &value, size)
#define COPY(size) for (npy_intp i = 0; i < n; i++) memmove(to + i * to_step, from + i * from_step, size)
    if (!from_step && to_step == itemsize && !memcmp(from, (char[sizeof value]){0}, itemsize)) {
        memset(to, 0, n * itemsize);
    } else if (!from_step && to_step == itemsize) {
        EACH_SIZE(itemsize, FILL)
    } else {
        EACH_SIZE(itemsize, COPY)
    }
}

static void choose_elements(char **args, const npy_intp *count, const npy_intp *steps, void *data) {
    char *mask = args[0], *yes = args[1], *no = args[2], *to = args[3];
    npy_intp n = *count, mask_step = steps[0], yes_step = steps[1], no_step = steps[2], to_step = steps[3];
#define CHOOSE(size) \
    for (npy_intp i = 0; i < n; i++, mask += mask_step, yes += yes_step, no += no_step, to += to_step) \
        memcpy(to, *mask ? yes : no, size)
    EACH_SIZE(*(const Py_ssize_t *)data, CHOOSE)
}

typedef struct {
    PyArray_VectorUnaryFunc *function;
    Py_ssize_t from, to;
} Cast;

static Cast casts[DTYPES][DTYPES];

static void cast_elements(char **args, const npy_intp *count, const npy_intp *steps, void *data) {
    const Cast *cast = data;
    if (steps[0] == cast->from && steps[1] == cast->to) cast->function(args[0], args[1], *count, NULL, NULL);
    else
        for (npy_intp i = 0; i < *count; i++)
            cast->function(args[0] + i * steps[0], args[1] + i * steps[1], 1, NULL, NULL);
}

static int number_of(int type) { return ((PyArray_Descr *)dtype_of(type))->type_num; }

/* NumPy's old cast loops are not vectorised. These are the common ones again, which the compiler will be. */
#define COMMON_CASTS(X) \
    X(FLOAT64, double, FLOAT32, float) X(FLOAT32, float, FLOAT64, double) X(INT64, int64_t, FLOAT64, double) \
    X(INT32, int32_t, FLOAT64, double) X(INT32, int32_t, INT64, int64_t) X(INT64, int64_t, INT32, int32_t)
#define DEFINE_CAST(from, source, to, target) \
    static void from##_to_##to(void *in, void *out, npy_intp count, void *unused, void *unused_too) { \
        for (npy_intp i = 0; i < count; i++) ((target *)out)[i] = (target)((source *)in)[i]; \
    }
#define USE_CAST(from, source, to, target) casts[from][to].function = from##_to_##to;
COMMON_CASTS(DEFINE_CAST)

int learn_casts(void) {
    for (int from = 0; from < DTYPES; from++) {
        for (int to = 0; to < DTYPES; to++) {
            PyObject *answer = CALL(hooks.casts, dtype_of(from), dtype_of(to));
            if (answer == Py_True) {
                PyArray_ArrFuncs *functions = PyDataType_GetArrFuncs((PyArray_Descr *)dtype_of(from));
                casts[from][to] = (Cast){functions->cast[number_of(to)], ITEMSIZE[from], ITEMSIZE[to]};
            }
            if (status_of(answer) == FAILED) return FAILED;
        }
    }
    COMMON_CASTS(USE_CAST)
    return DONE;
}

Loop cast_loop(int from, int to) {
    if (from == to) return (Loop){copy_elements, (void *)&ITEMSIZE[to]};
    return (Loop){casts[from][to].function ? cast_elements : NULL, &casts[from][to]};
}

Route cast_route(int from, int to) {
    return (Route){APPLY_OP, hooks.cast, NULL, to, .count = 1, .types = {from}, .loop = cast_loop(from, to)};
}

/* A ufunc's loop for some dtypes, if it has one. With three operands it is `where`, which is no ufunc. */
Loop loop_of(PyObject *object, int count, const int *types, int type) {
    if (count == 3) return (Loop){choose_elements, (void *)&ITEMSIZE[type]};
    PyUFuncObject *ufunc = (PyUFuncObject *)object;
    for (int loop = 0; ufunc->nin == count && ufunc->nout == 1 && loop < ufunc->ntypes; loop++) {
        const char *numbers = ufunc->types + loop * ufunc->nargs;
        bool fits = numbers[count] == number_of(type);
        for (int at = 0; at < count; at++) fits &= numbers[at] == number_of(types[at]);
        if (fits) return (Loop){ufunc->functions[loop], ufunc->data ? ufunc->data[loop] : NULL};
    }
    return (Loop){NULL, NULL};
}

/* Some of NumPy's loops of one operand, such as `isnan`, misplace their results in a strided output. So those write
 * to a buffer. */
static void run_inner(Loop loop, char **pointers, npy_intp size, const npy_intp *steps, int count, int type) {
    bool is_ours = loop.function == copy_elements || loop.function == cast_elements;
    if (count > 2 || is_ours || steps[1] == ITEMSIZE[type]) {
        loop.function(pointers, &size, steps, loop.data);
        return;
    }
    enum { BUFFERED = 256 };
    Element buffer[BUFFERED];
    for (npy_intp done = 0; done < size; done += BUFFERED) {
        npy_intp part = Py_MIN(size - done, BUFFERED), itemsize = ITEMSIZE[type];
        char *from = pointers[0] + done * steps[0], *to = pointers[1] + done * steps[1];
        loop.function((char *[]){from, (char *)buffer}, &part, (npy_intp[]){steps[0], itemsize}, loop.data);
        copy_elements((char *[]){(char *)buffer, to}, &part, (npy_intp[]){itemsize, steps[1]}, (void *)&ITEMSIZE[type]);
    }
}

static void run_nested(Loop loop, const Strided *arrays, int count) {
    const Layout *shape = arrays[count - 1].layout;
    /* Innermost first. Axes along which every array steps evenly are joined. */
    npy_intp sizes[MAX_AXES], steps[MAX_AXES][MAX_OPERANDS + 1], positions[MAX_AXES];
    int axes = 0, inner = 0;
    for (int back = 1; back <= shape->ndim; back++) {
        Py_ssize_t size = shape->shape[shape->ndim - back];
        if (size == 1) continue;
        bool joins = axes > 0;
        for (int at = 0; at < count; at++) {
            const Layout *layout = arrays[at].layout;
            int axis = layout->ndim - back;
            steps[axes][at] =
                axis < 0 || layout->shape[axis] == 1 ? 0 : layout->strides[axis] * ITEMSIZE[arrays[at].type];
            joins = joins && steps[axes][at] == steps[axes - 1][at] * sizes[axes - 1];
        }
        if (joins) sizes[axes - 1] *= size;
        else positions[axes] = 0, sizes[axes++] = size;
    }
    for (int axis = 1; axis < axes; axis++)
        if (sizes[inner] < 8 && sizes[axis] > sizes[inner]) inner = axis;
    npy_intp offsets[MAX_OPERANDS + 1] = {0};
    for (int axis = 0; axis < axes;) {
        char *pointers[MAX_OPERANDS + 1];
        for (int at = 0; at < count; at++) pointers[at] = arrays[at].address + offsets[at];
        run_inner(loop, pointers, sizes[inner], steps[inner], count, arrays[count - 1].type);
        for (axis = 0; axis < axes; axis++) {
            if (axis == inner) continue;
            bool wraps = ++positions[axis] == sizes[axis];
            for (int at = 0; at < count; at++) offsets[at] += steps[axis][at] * (wraps ? 1 - sizes[axis] : 1);
            if (!wraps) break;
            positions[axis] = 0;
        }
    }
}

/* The last array is the output, which is not empty. The others broadcast to it. */
void run_loop(Loop loop, const Strided *arrays, int count) {
    const Layout *shape = arrays[count - 1].layout;
    char *pointers[MAX_OPERANDS + 1];
    npy_intp steps[MAX_OPERANDS + 1], size = shape->size;
    for (int at = 0; at < count; at++) {
        const Layout *layout = arrays[at].layout;
        pointers[at] = arrays[at].address;
        if (layout->size == size && layout->contiguous) steps[at] = ITEMSIZE[arrays[at].type];
        else if (layout->size == 1) steps[at] = 0;
        else if (shape->ndim == 1) steps[at] = layout->strides[0] * ITEMSIZE[arrays[at].type];
        else return run_nested(loop, arrays, count);
    }
    run_inner(loop, pointers, size, steps, count, arrays[count - 1].type);
}

bool has_loops(const Route *route, const Operand *operands) {
    for (int at = 0; at < route->count; at++)
        if (operands[at].type != route->types[at] && !casts[operands[at].type][route->types[at]].function) return false;
    return route->loop.function;
}

enum { FLOAT_ERRORS = FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID };

static inline bool has_float_errors(void) { return fetestexcept(FLOAT_ERRORS); }

/* As NumPy does after the same loop. */
static int give_float_errors(const Route *route) {
    int errors = PyUFunc_getfperr() & ~NPY_FPE_UNDERFLOW, is_library = is_called_by_library();
    if (is_library) return is_library < 0 ? FAILED : DONE;
    return PyUFunc_GiveFloatingpointErrors(route->name ? route->name : "cast", errors) < 0 ? FAILED : DONE;
}

/* The operands are computed, and `has_loops` holds. The output may overlap them. */
int run_route(const Route *route, Operand *operands, const Handle *result) {
    Strided out = strided_of(result), arrays[MAX_OPERANDS + 1];
    bool may_warn = Py_IS_TYPE(result, ndarray_class) && route->loop.function != copy_elements && route->count < 3;
    if (may_warn && has_float_errors()) feclearexcept(FLOAT_ERRORS);
    struct {
        PyObject *owner;
        Layout *layout;
    } copies[MAX_OPERANDS];
    int copied = 0, status = DONE;
    double start = start_timing();
    for (int at = 0; at < route->count && status == DONE; at++) {
        Handle *x = operands[at].array;
        Strided given = x ? strided_of(x) : (Strided){operands[at].value.bytes, scalar_layout, operands[at].type};
        arrays[at] = given;
        bool is_out = given.address == out.address && given.type == out.type && same_layout(given.layout, out.layout);
        if (given.type == route->types[at] && (!x || is_out || !overlap(given, out))) continue;
        Memory memory;
        Layout *layout = layout_dense((Layout *)given.layout);
        status = layout ? allocate(&memory, bytes_of(layout, route->types[at])) : FAILED;
        copies[copied].layout = layout;
        copies[copied++].owner = status == DONE ? memory.owner : NULL;
        if (status == FAILED) break;
        arrays[at] = (Strided){memory.address, layout, route->types[at]};
        run_loop(cast_loop(given.type, route->types[at]), (Strided[]){given, arrays[at]}, 2);
    }
    arrays[route->count] = out;
    if (status == DONE) run_loop(route->loop, arrays, route->count + 1);
    while (copied--) {
        Py_XDECREF(copies[copied].owner);
        layout_drop(copies[copied].layout);
    }
    if (status == DONE && may_warn && has_float_errors()) status = give_float_errors(route);
    return status == DONE && start ? report("fallback", route->label ? route->label : hooks.cast, start) : status;
}
