/* Between Python's numbers and elements. Whatever would raise or need care in rounding is declined. */
#include "core.h"

#include <numpy/arrayscalars.h>

int type_of(PyObject *dtype) {
    for (int type = DTYPES - 1; type >= 0; type--)
        if (dtype_of(type) == dtype) return type;
    return (int)PySequence_Index(hooks.dtypes, dtype);
}

/* The type of a dtype, or of a scalar class that stands for one, or -1. */
int type_named(PyObject *object) {
    if (object == OBJECT(&PyFloat_Type)) return FLOAT64;
    if (object == OBJECT(&PyLong_Type)) return INT64;
    if (object == OBJECT(&PyBool_Type)) return BOOL;
    if (object == OBJECT(&PyComplex_Type)) return COMPLEX128;
    int type = DTYPES - 1;
    while (type >= 0 && object != dtype_of(type) && object != OBJECT(((PyArray_Descr *)dtype_of(type))->typeobj))
        type--;
    return type;
}

static inline bool read_integer(PyObject *object, int64_t *value) {
    int overflows;
    *value = PyLong_AsLongLongAndOverflow(object, &overflows);
    return !overflows;
}

static char *value_of(PyObject *scalar) { return (char *)&PyArrayScalar_VAL(scalar, Double); }

static int type_of_scalar(PyObject *object) {
    static int last = FLOAT64;
    if (Py_IS_TYPE(object, ((PyArray_Descr *)dtype_of(last))->typeobj)) return last;
    int type = type_named(OBJECT(Py_TYPE(object)));
    if (type >= 0 && type != BFLOAT16) last = type;
    return type;
}

bool read_scalar(PyObject *object, Operand *operand) {
    operand->array = NULL;
    Element *value = &operand->value;
    if (PyFloat_CheckExact(object)) {
        operand->type = WEAK_FLOAT;
        *value = (Element){.parts = {PyFloat_AS_DOUBLE(object), 0}};
        return true;
    }
    if (PyLong_CheckExact(object) || PyBool_Check(object)) {
        operand->type = PyBool_Check(object) ? WEAK_BOOL : WEAK_INT;
        return read_integer(object, &value->integer);
    }
    if (PyComplex_CheckExact(object)) {
        operand->type = WEAK_COMPLEX;
        *value = (Element){.parts = {PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)}};
        return true;
    }
    PyArrayObject *array = PyArray_CheckExact(object) && !PyArray_NDIM((PyArrayObject *)object) ? (void *)object : NULL;
    int type = operand->type = array ? type_named(OBJECT(PyArray_DESCR(array))) : type_of_scalar(object);
    if (type < 0 || type == BFLOAT16) return false;
    copy_element(value->bytes, array ? PyArray_BYTES(array) : value_of(object), type);
    return true;
}

/* One of NumPy's scalars. A loop over elements drops them as fast as it gets them, so those are filled again. */
PyObject *scalar_at(char *address, int type) {
    enum { KEPT = 4 };
    static PyObject *kept[DTYPES][KEPT];
    static unsigned turn;
    for (PyObject **each = kept[type]; each < kept[type] + KEPT; each++) {
        if (*each && Py_REFCNT(*each) == 1) {
            copy_element(value_of(*each), address, type);
            return Py_NewRef(*each);
        }
    }
    PyObject *scalar = PyArray_Scalar(address, (PyArray_Descr *)dtype_of(type), NULL);
    if (scalar && type != BOOL && type != BFLOAT16) Py_XSETREF(kept[type][turn++ % KEPT], Py_NewRef(scalar));
    return scalar;
}

#define STORE(c_type, ...) \
    do { \
        c_type stored[] = {__VA_ARGS__}; \
        memcpy(value, stored, sizeof stored); \
        return true; \
    } while (0)

static bool store_integer(Element *value, int64_t number, int type) {
    int bits = 8 * (int)ITEMSIZE[type];
    bool is_signed = type <= INT64;
    if (!is_signed && number < 0) return false;
    if (bits < 64 && (number < 0 ? ~number : number) >> (bits - is_signed)) return false;
    if (bits == 8) STORE(uint8_t, (uint8_t)number);
    if (bits == 16) STORE(uint16_t, (uint16_t)number);
    if (bits == 32) STORE(uint32_t, (uint32_t)number);
    STORE(int64_t, number);
}

/* Give a Python scalar a dtype, rounding once. */
bool round_scalar(Operand *operand, int type) {
    if (operand->type < DTYPES) return true;
    Element *value = &operand->value;
    int from = operand->type;
    operand->type = type;
    if (from == WEAK_FLOAT && type == FLOAT64) return true;
    if (from == WEAK_COMPLEX && type < COMPLEX64) return false;
    bool is_integer = from <= WEAK_INT;
    int64_t integer = value->integer;
    double real = is_integer ? (double)integer : value->parts[0], imaginary = is_integer ? 0 : value->parts[1];
    switch (type) {
    case BOOL: STORE(bool, real != 0);
    case FLOAT16:
    case BFLOAT16:
        if (real != 0 || signbit(real)) return false;
        STORE(uint16_t, 0);
    case FLOAT32:
    case COMPLEX64: STORE(float, is_integer ? (float)integer : (float)real, (float)imaginary);
    case FLOAT64:
    case COMPLEX128: STORE(double, real, imaginary);
    default:
        if (!is_integer && !(fabs(real) < 0x1p62 && (real >= 0 || type <= INT64))) return false;
        return store_integer(value, is_integer ? integer : (int64_t)real, type);
    }
}

bool read_any_index(PyObject *object, Py_ssize_t *index) {
    Operand operand;
    if (!read_operand(object, &operand) || PyArray_CheckExact(object)) return false;
    if (operand.type != WEAK_INT && (operand.type < INT8 || operand.type > UINT64)) return false;
    Handle *x = operand.array;
    if (x && (x->layout->ndim || !is_ready(x) || Py_IS_TYPE(x, ndarray_class))) return false;
    int64_t value = integer_at(x ? address_of(x) : operand.value.bytes, operand.type);
    *index = (Py_ssize_t)value;
    return *index == value && (operand.type != UINT64 || value >= 0);
}

PyObject *number_at(const char *address, int type) {
    switch (type) {
    case FLOAT64: return PyFloat_FromDouble(FETCH(double));
    case FLOAT32: return PyFloat_FromDouble(FETCH(float));
    case BOOL: return PyBool_FromLong(*address);
    case UINT64: return PyLong_FromUnsignedLongLong(FETCH(uint64_t));
    case COMPLEX128: return PyComplex_FromCComplex(FETCH(Py_complex));
    default: return type <= UINT32 ? PyLong_FromLongLong(integer_at(address, type)) : NULL;
    }
}
