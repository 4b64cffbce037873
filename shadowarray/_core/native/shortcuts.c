/* Functions whose usual calls we answer, by routes that Python works out once. All others go to the function. */
#include "core.h"

enum { MOST_OPTIONS = 6, MOST_CASES = 1024 };
static Route refused;

static bool is_shortcut(PyObject *object) {
    return Py_IS_TYPE(object, &ShortcutType) || Py_IS_TYPE(object, &UnboundType);
}
static PyTypeObject *class_of(const Shortcut *self) { return self->is_ndarray ? ndarray_class : default_class; }

static int read_types(PyObject *tuple, int *numbers) {
    if (!is_a(tuple, &PyTuple_Type) || !takes(PyTuple_GET_SIZE(tuple), 0, MAX_OPERANDS)) return false;
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(tuple); at++)
        numbers[at] = (int)PyLong_AsLong(PyTuple_GET_ITEM(tuple, at));
    return !PyErr_Occurred();
}

static Route *read_route(PyObject *description) {
    if (description == Py_None) return &refused;
    Route *route = PyMem_Calloc(1, sizeof(Route));
    if (!route) return (Route *)PyErr_NoMemory();
    PyObject *routine, *special;
    int action;
    bool is_read = PyArg_ParseTuple(
        description, "iOOiipO&OippKpididO", &action, &route->attr, &route->label, &route->type, &route->count,
        &route->swaps, read_types, route->types, &routine, &route->patience, &route->small_only, &route->no_negatives,
        &route->axes, &route->keepdims, &route->positions, &route->correction, &route->seeks, &route->exponent,
        &special);
    if (!is_read || (special != Py_None && !(route->special = read_route(special)))) {
        PyMem_Free(route);
        return NULL;
    }
    Py_INCREF(description);
    route->action = action;
    if (route->attr == hooks.cast) route->loop = cast_loop(route->types[0], route->type);
    else if (routine != Py_None) route->loop = loop_of(routine, route->count, route->types, route->type);
    if (PyObject_TypeCheck(routine, &PyUFunc_Type)) route->name = ((PyUFuncObject *)routine)->name;
    if (route->loop.function) route->on_elements = on_elements(route);
    return route;
}

/* Have Python try the function on stand-ins of some types, followed by options. */
static Route *learn(Shortcut *self, PyObject *types, int ndim, PyObject *options, PyObject *names) {
    PyObject *description =
        PyObject_CallFunction(hooks.route, "OONiOO", self->function, class_of(self), types, ndim, options, names);
    Route *route = description ? read_route(description) : NULL;
    Py_XDECREF(description);
    return route;
}

/* The route for some operands, which it puts in the op's order, with the dtypes of scalars settled. */
static Route *route_for(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names, Operand *operands) {
    if (names || count < 1 || count > MAX_OPERANDS) return NULL;
    for (int at = 0; at < count; at++)
        if (!read_operand(args[at], &operands[at])) return NULL;
    if (count == 3 && operands[0].type != BOOL) return NULL;
    if (!self->by_types && !(self->by_types = PyMem_Calloc(3 * TYPES * TYPES, sizeof(Route *))))
        return (Route *)PyErr_NoMemory();
    int last = (int)count - 1;
    Route **known =
        &self->by_types[(last * TYPES + (last ? operands[last - 1].type : 0)) * TYPES + operands[last].type];
    if (!*known) {
        Py_ssize_t types[MAX_OPERANDS];
        for (int at = 0; at < count; at++) types[at] = operands[at].type;
        Route *learnt = learn(self, tuple_of((int)count, types, 1), 1, Py_None, Py_None);
        if (!learnt) return NULL;
        *known = learnt;
    }
    Route *route = *known;
    for (Route *special = route->special; special; special = special->special) {
        const Operand *exponent = &operands[last];
        if (special->exponent ==
            (exponent->type == WEAK_INT ? (double)exponent->value.integer : exponent->value.parts[0]))
            route = special;
    }
    if (route->action != APPLY_OP || (route->no_negatives && operands[last].value.integer < 0)) return NULL;
    if (route->swaps) {
        Operand first = operands[0];
        operands[0] = operands[1];
        operands[1] = first;
    }
    for (int at = 0; at < route->count; at++)
        if (operands[at].type >= DTYPES && !round_scalar(&operands[at], route->types[at])) return NULL;
    return route;
}

static bool is_sequence(PyObject *object) { return PyTuple_CheckExact(object) || PyList_CheckExact(object); }

/* Try a call again with NumPy's arrays among its arguments as ours, on the same memory, and lists of numbers too. */
static PyObject *with_numpys_arrays(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    const Handle *like = NULL;
    bool has_theirs = false;
    if (names || count > MAX_OPERANDS || PyErr_Occurred()) return NULL;
    for (Py_ssize_t at = count - 1; at >= 0; at--) {
        if (is_plain(args[at])) like = (Handle *)args[at];
        has_theirs |= is_sequence(args[at]) || (PyArray_CheckExact(args[at]) && PyArray_NDIM((PyArrayObject *)args[at]));
    }
    if (!like || !has_theirs) return NULL;
    PyObject *ours[MAX_OPERANDS], *result = NULL;
    Py_ssize_t done = 0;
    for (; done < count; done++) {
        bool is_theirs = PyArray_CheckExact(args[done]) && PyArray_NDIM((PyArrayObject *)args[done]);
        if (is_sequence(args[done])) ours[done] = create_from(Py_TYPE(like), args + done, 1, NULL);
        else if (is_theirs) ours[done] = OBJECT(shared_array(Py_TYPE(like), like->storage->backend, args[done]));
        else ours[done] = Py_NewRef(args[done]);
        if (!ours[done]) break;
    }
    if (done == count) result = self->answer(self, ours, count, NULL);
    while (done--) Py_DECREF(ours[done]);
    return result;
}

/* The result of some operands, written into an array or a tuple of one. */
static PyObject *written(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *given) {
    Operand operands[MAX_OPERANDS];
    Handle *out = (Handle *)(PyTuple_CheckExact(given) && Py_SIZE(given) == 1 ? PyTuple_GET_ITEM(given, 0) : given);
    Route *route = is_plain(OBJECT(out)) && out->layout->ndim ? route_for(self, args, count, NULL, operands) : NULL;
    return route && route->type == out->type && write_route(out, route, operands) == DONE ? Py_NewRef(out) : NULL;
}

/* The detail is the number of operands of a ufunc, which `out` may follow, or else the keyword for that. */
static PyObject *elementwise(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    static PyObject *out;
    Operand operands[MAX_OPERANDS];
    if (names) {
        if (!out && !(out = PyUnicode_InternFromString("out"))) return NULL;
        bool is_out = self->detail != Py_None && PyTuple_GET_SIZE(names) == 1 && PyTuple_GET_ITEM(names, 0) == out;
        return is_out ? written(self, args, count, args[count]) : NULL;
    }
    if (PyLong_CheckExact(self->detail) && count == PyLong_AsLong(self->detail) + 1)
        return is_plain(args[count - 1]) ? written(self, args, count - 1, args[count - 1]) : NULL;
    Route *route = route_for(self, args, count, names, operands);
    return route ? apply_route(route, operands) : with_numpys_arrays(self, args, count, names);
}

static PyObject *in_place(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Operand operands[MAX_OPERANDS];
    if (!count || !is_plain(args[0])) return NULL;
    Route *route = route_for(self, args, count, names, operands);
    Handle *x = (Handle *)args[0];
    if (!route) return with_numpys_arrays(self, args, count, names);
    return route->type == x->type && write_route(x, route, operands) == DONE ? Py_NewRef(x) : NULL;
}

static PyObject *answer(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names);

static Answer as_ours;

/* `__array_ufunc__`. The detail gives the shortcut for each ufunc. */
static PyObject *ufunc(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count < 4 || !PyUnicode_Check(args[2]) || PyUnicode_CompareWithASCIIString(args[2], "__call__")) return NULL;
    PyObject *inner = PyDict_GetItemWithError(self->detail, args[1]);
    if (inner && is_shortcut(inner) && ((Shortcut *)inner)->answer == as_ours) inner = ((Shortcut *)inner)->function;
    return inner && is_shortcut(inner) ? answer((Shortcut *)inner, args + 3, count - 3, names) : NULL;
}

/* Whether equal options of this type always mean the same. */
static bool is_option(PyObject *object) {
    if (!PyTuple_CheckExact(object))
        return object == Py_None || PyLong_CheckExact(object) || PyBool_Check(object) || PyArray_DescrCheck(object) ||
               PyType_CheckExact(object);
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(object); at++)
        if (!PyLong_CheckExact(PyTuple_GET_ITEM(object, at))) return false;
    return true;
}

static Route *
route_with_options(Shortcut *self, Handle *x, PyObject *const *options, Py_ssize_t count, PyObject *names) {
    if (count > MOST_OPTIONS || x->layout->ndim > MAX_AXES) return NULL;
    long form = x->layout->ndim * DTYPES + x->type;
    for (Py_ssize_t at = 0; at < count; at++) {
        if (!is_option(options[at])) return NULL;
        /* True equals 1, and `float` equals a dtype. */
        form = 4 * form + 2 * PyBool_Check(options[at]) + PyType_CheckExact(options[at]);
    }
    form = form * (MOST_OPTIONS + 1) + (long)count;
    bool is_last = self->last_key && form == self->last_form;
    for (Py_ssize_t at = 0; is_last && count && at < count + 2; at++)
        is_last = at == count || PyTuple_GET_ITEM(self->last_key, at) == (at < count ? options[at] : names);
    if (is_last) return self->last_route;

    PyObject *key = PyLong_FromLong(form);
    if (key && count) {
        PyObject *tuple = PyTuple_New(count + 2);
        for (Py_ssize_t at = 0; tuple && at < count + 2; at++)
            PyTuple_SET_ITEM(tuple, at, Py_NewRef(at < count ? options[at] : at == count ? key : names));
        Py_SETREF(key, tuple);
    }
    if (!key) return NULL;
    PyObject *known = PyDict_GetItemWithError(self->by_options, key);
    Route *route = known ? PyLong_AsVoidPtr(known) : NULL;
    if (!known && !PyErr_Occurred() && PyDict_GET_SIZE(self->by_options) < MOST_CASES) {
        PyObject *given = count ? PyTuple_GetSlice(key, 0, count) : Py_NewRef(Py_None);
        route = given ? learn(self, Py_BuildValue("(i)", x->type), x->layout->ndim, given, names) : NULL;
        known = route ? PyLong_FromVoidPtr(route) : NULL;
        if (!known || PyDict_SetItem(self->by_options, key, known) < 0) route = NULL;
        Py_XDECREF(known);
        Py_XDECREF(given);
    }
    self->last_form = route ? form : -1;
    self->last_route = route;
    Py_XSETREF(self->last_key, key);
    return route;
}

/* A function of one array, such as a reduction or a cast, whose other arguments are constants. */
static PyObject *with_options(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (!count || !is_plain(args[0])) return NULL;
    Handle *x = (Handle *)args[0];
    Route *route = route_with_options(
        self, x, args + 1, count - 1 + (names ? PyTuple_GET_SIZE(names) : 0), names ? names : Py_None);
    if (!route || route->action == REFUSE) return NULL;
    if (route->action == RETURN_OPERAND) return Py_NewRef(x);
    return route->action != APPLY_OP ? reduce_route(route, x) : apply_route(route, &(Operand){x, x->type});
}

static PyObject *evaluate(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Storage *storages[16];
    if (names || count < 1 || count > 16) return NULL;
    for (int at = 0; at < count; at++)
        if (!is_plain(args[at]) || !(storages[at] = ((Handle *)args[at])->storage)->on_cpu) return NULL;
    if (evaluate_storages(storages, (int)count) != DONE) return NULL;
    /* Python waits for a GPU. */
    for (int at = 0; at < count; at++)
        if (!storages[at]->at_hand) return NULL;
    Py_RETURN_NONE;
}

/* The only element, as a Python number. */
static PyObject *item(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Handle *x = count == 1 && !names && is_plain(args[0]) ? (Handle *)args[0] : NULL;
    return x && x->layout->size == 1 && make_ready(x) == DONE ? number_at(address_of(x), x->type) : NULL;
}

/* The detail is the most arguments that may give sizes. */
static PyObject *reshape(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    long most = PyLong_AsLong(self->detail);
    if (names || count < 1 + (most > 0) || count > 1 + most || !is_plain(args[0])) return NULL;
    return reshaped((Handle *)args[0], args + 1, count - 1);
}

static PyObject *product(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *result = count == 2 && !names ? matmul(self->detail, args[0], args[1]) : NULL;
    return result ? result : with_numpys_arrays(self, args, count, names);
}

/* It differs from `matmul` on a reversed vector, which it copies for BLAS. */
static PyObject *dot(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    for (Py_ssize_t at = 0; at < count; at++) {
        const Layout *layout = is_plain(args[at]) ? ((Handle *)args[at])->layout : scalar_layout;
        if (layout->ndim && layout->strides[layout->ndim - 1] < 0) return NULL;
    }
    return product(self, args, count, names);
}

static PyObject *of_vectors(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *result = count == 2 && !names ? vector_product(args[0], args[1]) : NULL;
    return result ? result : with_numpys_arrays(self, args, count, names);
}

static PyObject *flip(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return count == 1 && !names && is_plain(args[0]) ? flipped((Handle *)args[0]) : NULL;
}

static PyObject *transpose(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return count == 1 && !names && is_plain(args[0]) ? transposed((Handle *)args[0]) : NULL;
}

static PyObject *new_array(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return create(class_of(self), self->detail, false, args, count, names);
}

static PyObject *new_like(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return create(class_of(self), self->detail, true, args, count, names);
}

/* NaN for all but an int64 or a float64. */
static double number_of(PyObject *object) {
    Operand number;
    if (is_plain(object) || PyArray_Check(object) || !read_scalar(object, &number)) return NAN;
    if (number.type == WEAK_INT || number.type == INT64) return (double)number.value.integer;
    return number.type == WEAK_FLOAT || number.type == FLOAT64 ? number.value.parts[0] : NAN;
}

/* The detail is NumPy's function, which makes the ranges that `_numpy/functions/grids.py` would leave to it. */
static PyObject *new_range(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *result = create_range(class_of(self), args, count, names);
    if (result || PyErr_Occurred() || !self->is_ndarray || !count) return result;
    double span = count > 1 ? number_of(args[1]) - number_of(args[0]) : number_of(args[0]);
    bool is_short = span / (count > 2 ? number_of(args[2]) : 1) < (double)state.worth_recording;
    return is_short ? call_numpy(self->detail, ALL_CALLS, args, count, names) : NULL;
}

/* The same for `linspace`, whose only number after its bounds is its length. */
static PyObject *spaced(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    double length = 0;
    for (Py_ssize_t at = 2; at < count + (names ? PyTuple_GET_SIZE(names) : 0); at++)
        length = fmax(length, number_of(args[at]));
    return length < (double)state.worth_recording ? call_numpy(self->detail, ALL_CALLS, args, count, names) : NULL;
}

/* `asarray`, of one of ours or of some numbers. */
static PyObject *convert(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    return count && is_plain(args[0]) ? with_options(self, args, count, names)
                                      : create_from(class_of(self), args, count, names);
}

/* The detail is NumPy's function, and which calls are its own. */
static PyObject *on_numpy(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    long calls = PyLong_AsLong(PyTuple_GET_ITEM(self->detail, 1));
    return call_numpy(PyTuple_GET_ITEM(self->detail, 0), calls, args, count, names);
}

/* An array of ours for NumPy's, or for a list of numbers. */
static PyObject *array_for(PyObject *value) {
    bool is_list = (PyList_CheckExact(value) || PyTuple_CheckExact(value)) && Py_SIZE(value) &&
                   (PyFloat_Check(PySequence_Fast_GET_ITEM(value, 0)) || PyLong_CheckExact(PySequence_Fast_GET_ITEM(value, 0)));
    PyObject *home = home_of(ndarray_class);
    if (!home || (!is_list && !PyArray_CheckExact(value))) return NULL;
    PyObject *array = is_list ? PyArray_FROM_O(value) : Py_NewRef(value);
    if (!array) PyErr_Clear(); /* The function has the error to give. */
    Handle *x = !array ? NULL : is_list ? taken_over(ndarray_class, home, array) : shared_array(ndarray_class, home, array);
    Py_XDECREF(array);
    return OBJECT(x);
}

/* The function rounds in its own way, so it takes NumPy's arrays and numbers too. The detail counts its operands. */
static PyObject *as_ours(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Py_ssize_t leading = PyLong_AsLong(self->detail), all = count + (names ? PyTuple_GET_SIZE(names) : 0);
    if (count < leading || all > MOST_OPTIONS || is_plain(args[0]) || is_plain(args[leading - 1])) return NULL;
    if (errors_are_watched()) return NULL;
    for (Py_ssize_t at = 0; at < leading; at++) {
        PyObject *given[MOST_OPTIONS], *x = array_for(args[at]);
        if (!x && PyErr_Occurred()) return NULL;
        if (!x) continue;
        memcpy(given, args, all * sizeof *args);
        given[at] = x;
        Py_SETREF(x, PyObject_Vectorcall(self->function, given, count, names));
        return x;
    }
    Shortcut *inner = (Shortcut *)self->function;
    Operand operands[MAX_OPERANDS];
    if (all != leading || !is_shortcut(self->function) || inner->answer != elementwise) return NULL;
    /* Python's numbers alone have their usual dtypes, as in NumPy. */
    PyObject *numbers[] = {args[0], args[leading - 1]}, *strong = NULL, *result = NULL;
    if (!PyArray_IsScalar(numbers[0], Generic) && !PyArray_IsScalar(numbers[1], Generic)) {
        if (!read_scalar(args[0], operands) || operands->type < DTYPES) return NULL;
        int usual = (int[]){BOOL, INT64, FLOAT64, COMPLEX128}[operands->type - DTYPES];
        if (!round_scalar(operands, usual) || !(numbers[0] = strong = scalar_at(operands->value.bytes, usual))) return NULL;
    }
    Route *route = route_for(inner, numbers, leading, NULL, operands);
    if (route) result = scalar_result(route, operands);
    Py_XDECREF(strong);
    return result;
}

static PyObject *nothing(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) { return NULL; }

#define KIND(name) {#name, name}
static const struct {
    const char *name;
    Answer *answer;
} KINDS_OF_SHORTCUT[] = {
    KIND(elementwise), KIND(in_place), KIND(ufunc),    KIND(with_options), KIND(evaluate),
    KIND(item),        KIND(reshape),  KIND(product),  KIND(new_array),    KIND(new_like),
    KIND(new_range),   KIND(convert),  KIND(on_numpy), KIND(nothing),      KIND(from_template),
    KIND(dot),         KIND(flip),     KIND(of_vectors), KIND(spaced), KIND(small_draw),
    KIND(moving),      KIND(array_function), KIND(as_ours),
    KIND(transpose),
    {NULL},
};

/* An elementwise result of transposed matrices is the transpose of their transposes' result. */
static PyObject *answer_transposed(Shortcut *self, PyObject *const *args, Py_ssize_t count) {
    PyObject *turned[MAX_OPERANDS] = {NULL}, *result = NULL;
    Py_ssize_t done = 0;
    for (; done < count && count <= MAX_OPERANDS && !is_sequence(args[done]); done++)
        if (!(turned[done] = is_plain(args[done]) ? transposed((Handle *)args[done]) : Py_NewRef(args[done]))) break;
    if (done == count) result = elementwise(self, turned, count, NULL);
    while (done--) Py_DECREF(turned[done]);
    if (result) Py_SETREF(result, transposed((Handle *)result));
    if (result) Py_CLEAR(((Handle *)result)->base);
    return result;
}

static PyObject *answer_for_ndarray(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    static PyObject *just_dtype;
    Answer *kind = self->answer;
    int order = order_of_result(args, count);
    bool is_plain_fill = kind == new_array && self->detail != Py_Ellipsis;
    if (kind == nothing || order == NOT_USUAL || (!is_plain_fill && errors_are_watched())) return NULL;
    if (kind == from_template) return as_scalar(kind(self, args, count, names));
    if (kind == new_array || kind == new_like || kind == new_range || kind == convert) {
        if (!just_dtype && !(just_dtype = Py_BuildValue("(s)", "dtype"))) return NULL;
        bool ends_with_dtype = !names && kind != new_range && count == 2 + (self->detail == Py_Ellipsis);
        return order == C_ORDER ? kind(self, args, count - ends_with_dtype, ends_with_dtype ? just_dtype : names)
                                : NULL;
    }
    bool has_out = names || (PyLong_CheckExact(self->detail) && count > PyLong_AsLong(self->detail));
    if (kind == elementwise && order != C_ORDER && !has_out)
        return order == TRANSPOSED_MATRICES ? answer_transposed(self, args, count) : NULL;
    PyObject *result = kind(self, args, count, names);
    if (result && kind == with_options && order != C_ORDER && ((Handle *)result)->layout->ndim > 1) Py_CLEAR(result);
    return kind == reshape ? result : as_scalar(result);
}

/* A call with a tracked array, or one that might hide one. A view needs no report: its storage is tracked. */
static PyObject *answer_on_tape(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Answer *kind = self->answer;
    if (self->is_ndarray || !count) return NULL;
    for (Py_ssize_t at = 0; at < count; at++)
        if (Py_IS_TYPE(args[at], ndarray_class)) return NULL;
    if (kind == reshape || kind == transpose || kind == flip || kind == ufunc) return kind(self, args, count, names);
    Operand operands[MAX_OPERANDS];
    Route *route = NULL;
    if (kind == elementwise && !(PyLong_CheckExact(self->detail) && count > PyLong_AsLong(self->detail))) {
        route = route_for(self, args, count, names, operands);
    } else if (kind == with_options && is_plain(args[0])) {
        Handle *x = (Handle *)args[0];
        operands[0] = (Operand){x, x->type};
        route = route_with_options(
            self, x, args + 1, count - 1 + (names ? PyTuple_GET_SIZE(names) : 0), names ? names : Py_None);
        if (route && route->action != APPLY_OP) return reduce_on_tape(route, x);
    }
    return route ? apply_on_tape(route, operands) : NULL;
}

static PyObject *answer(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (state.tapes && holds_tracked(args, count + (names ? PyTuple_GET_SIZE(names) : 0), 3))
        return answer_on_tape(self, args, count, names);
    if (self->answer == as_ours) return as_ours(self, args, count, names);
    if (self->is_ndarray) return answer_for_ndarray(self, args, count, names);
    /* Python converts the arrays of `shadowarray.numpy` for the standard's functions. */
    for (Py_ssize_t at = 0; at < count; at++)
        if (Py_IS_TYPE(args[at], ndarray_class) && self->answer != on_numpy && self->answer != evaluate &&
            self->answer != ufunc && self->answer != small_draw)
            return NULL;
    return self->answer(self, args, count, names);
}

PyObject *shortcut_call(PyObject *object, PyObject *const *args, size_t flags, PyObject *names) {
    Shortcut *self = (Shortcut *)object;
    PyObject *result = answer(self, args, PyVectorcall_NARGS(flags), names && PyTuple_GET_SIZE(names) ? names : NULL);
    return result || PyErr_Occurred() ? result : PyObject_Vectorcall(self->function, args, flags, names);
}

PyObject *shortcut_new(PyObject *function, const char *kind, PyObject *detail, bool is_ndarray) {
    int at = 0;
    while (KINDS_OF_SHORTCUT[at].name && strcmp(KINDS_OF_SHORTCUT[at].name, kind)) at++;
    if (!KINDS_OF_SHORTCUT[at].name) return PyErr_Format(PyExc_ValueError, "no shortcut of the kind %s", kind);
    Shortcut *self = (Shortcut *)PyType_GenericAlloc(Py_TYPE(function)->tp_descr_get ? &ShortcutType : &UnboundType, 0);
    if (!self || !(self->by_options = PyDict_New())) return NULL;
    self->call = shortcut_call;
    self->answer = KINDS_OF_SHORTCUT[at].answer;
    self->is_ndarray = is_ndarray;
    self->function = Py_NewRef(function);
    self->detail = Py_NewRef(detail);
    PyObject *functools = PyImport_ImportModule("functools");
    PyObject *result = functools ? PyObject_CallMethod(functools, "update_wrapper", "OO", self, function) : NULL;
    Py_XDECREF(functools);
    return result;
}

FAST_FUNCTION(shortcut) {
    const char *kind = takes(count, 2, 4) ? PyUnicode_AsUTF8(args[1]) : NULL;
    return kind ? shortcut_new(args[0], kind, count > 2 ? args[2] : Py_None, count > 3 && args[3] == Py_True) : NULL;
}
