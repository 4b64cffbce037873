/* Following a route for arrays whose gradient is being taken, and reporting it as `_runtime/tracking.py` describes. */
#include "core.h"

/* What lies deeper than `depth` lists and tuples, or in a dict, counts as tracked. */
bool holds_tracked(PyObject *const *values, Py_ssize_t count, int depth) {
    for (Py_ssize_t at = 0; at < count; at++) {
        PyObject *value = values[at];
        if (PyList_Check(value) || PyTuple_Check(value)) {
            if (!depth || holds_tracked(PySequence_Fast_ITEMS(value), Py_SIZE(value), depth - 1)) return true;
        } else if (PyObject_TypeCheck(value, HandleType) ? is_tracked((Handle *)value) : PyDict_Check(value)) {
            return true;
        }
    }
    return false;
}

static PyObject *object_of(const Operand *operand) {
    if (operand->array) return Py_NewRef(operand->array);
    PyArray_Descr *dtype = (PyArray_Descr *)Py_NewRef(dtype_of(operand->type));
    PyObject *scalar = PyArray_NewFromDescr(&PyArray_Type, dtype, 0, NULL, NULL, NULL, 0, NULL);
    if (scalar) memcpy(PyArray_DATA((PyArrayObject *)scalar), operand->value.bytes, ITEMSIZE[operand->type]);
    return scalar;
}

/* It takes over the caller's reference to the result. */
static PyObject *noted(int kind, PyObject *attr, const Operand *operands, const int *types, int count, PyObject *result) {
    if (!result) return NULL;
    PyObject *objects = PyTuple_New(count), *dtypes = objects ? PyTuple_New(count) : NULL;
    bool is_whole = dtypes;
    for (int at = 0; is_whole && at < count; at++) {
        PyTuple_SET_ITEM(dtypes, at, Py_NewRef(dtype_of(types[at])));
        PyObject *object = object_of(&operands[at]);
        PyTuple_SET_ITEM(objects, at, object);
        is_whole = object;
    }
    PyObject *detail = is_whole ? PyTuple_Pack(2, attr, dtypes) : NULL;
    int status = detail ? lock() : FAILED;
    if (status == DONE) {
        status = status_of(CALL(hooks.note, PyTuple_GET_ITEM(hooks.kinds, kind), detail, objects, result));
        unlock();
    }
    Py_XDECREF(detail);
    Py_XDECREF(dtypes);
    Py_XDECREF(objects);
    if (status == FAILED) Py_CLEAR(result);
    return result;
}

PyObject *apply_on_tape(Route *route, Operand *operands) {
    return noted(APPLY, route->attr, operands, route->types, route->count, apply_route(route, operands));
}

PyObject *reduce_on_tape(Route *route, Handle *x) {
    if (route->action != REDUCE_AXES || route->count > 1 || route->positions >= 0) return NULL;
    double reduced = 1;
    for (int axis = 0; axis < x->layout->ndim; axis++) reduced *= route->axes >> axis & 1 ? x->layout->shape[axis] : 1;
    Operand operands[] = {{x, x->type}, {NULL, FLOAT64, {.parts = {reduced - route->correction}}}};
    int types[] = {route->count ? route->types[0] : x->type, FLOAT64};
    return noted(REDUCE, route->attr, operands, types, 1 + !isnan(route->correction), reduce_route(route, x));
}
