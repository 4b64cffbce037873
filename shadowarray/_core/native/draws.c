/* NumPy's draws, many at a time, and the choice of the calls that are large enough for that. */
#include "core.h"

#include <numpy/random/bitgen.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

/* As `_ir/pcg64.py` describes it. */
typedef unsigned __int128 Wide;
#define WIDE(high, low) ((Wide)(high) << 64 | (low))
static const Wide MULTIPLIER = WIDE(0x2360ED051FC65DA4, 0x4385DF649FCCF645);
enum { GRAIN = 1 << 13 };

typedef struct {
    Wide first, increment;
    double low, span;
    char *out;
} Stream;

static Wide advanced(Wide value, Wide increment, uint64_t steps) {
    for (Wide factor = MULTIPLIER; steps; steps >>= 1, increment *= factor + 1, factor *= factor)
        if (steps & 1) value = value * factor + increment;
    return value;
}

static inline uint64_t word_of(Wide value) {
    uint64_t folded = (uint64_t)(value >> 64) ^ (uint64_t)value, turn = (uint64_t)(value >> 122);
    return folded >> turn | folded << (-turn & 63);
}

/* Two chains of states, since a multiplication must wait for the one before it. */
#define EACH_WORD(STORE) \
    const Stream stream = *(Stream *)job; \
    const Wide factor = MULTIPLIER * MULTIPLIER, increment = stream.increment * (MULTIPLIER + 1); \
    Wide even = advanced(stream.first, stream.increment, first + 1), odd = even * MULTIPLIER + stream.increment; \
    for (; first + 1 < last; first += 2, even = even * factor + increment, odd = odd * factor + increment) { \
        STORE(&stream, first, word_of(even)); \
        STORE(&stream, first + 1, word_of(odd)); \
    } \
    if (first < last) STORE(&stream, first, word_of(even));

static inline void store_double(const Stream *stream, int64_t at, uint64_t word) {
    ((double *)stream->out)[at] = stream->low + stream->span * ((double)(int64_t)(word >> 11) * 0x1p-53);
}

static inline void store_floats(const Stream *stream, int64_t at, uint64_t word) {
    ((float *)stream->out)[2 * at] = (float)((uint32_t)word >> 8) * 0x1p-24f;
    ((float *)stream->out)[2 * at + 1] = (float)(int32_t)(word >> 40) * 0x1p-24f;
}

#ifdef __x86_64__
typedef uint64_t Words __attribute__((vector_size(64)));
#define OF_HALVES(a, b) ((Words)_mm512_mul_epu32((__m512i)(a), (__m512i)(b)))

/* Each lane has a chain of its own. It gives the position that it has reached. */
__attribute__((target("avx512f,avx512dq"))) static int64_t fill_vectors(const Stream stream, int64_t first, int64_t last) {
    enum { LANES = 8, VECTORS = 4, STEP = LANES * VECTORS };
    Words highs[VECTORS], lows[VECTORS], zero = {0};
    Wide value = advanced(stream.first, stream.increment, first);
    for (int at = 0; at < STEP; at++) {
        value = value * MULTIPLIER + stream.increment;
        highs[at / LANES][at % LANES] = (uint64_t)(value >> 64);
        lows[at / LANES][at % LANES] = (uint64_t)value;
    }
    const Wide factor = advanced(1, 0, STEP), increment = advanced(0, stream.increment, STEP);
    const Words by = zero + (uint64_t)factor, plus = zero + (uint64_t)increment;
    for (; first + STEP <= last; first += STEP) {
        for (int at = 0; at < VECTORS; at++) {
            Words high = highs[at], low = lows[at];
            Words word = (Words)_mm512_rorv_epi64((__m512i)(high ^ low), (__m512i)(high >> 58));
            __m512d drawn = stream.low + stream.span * (_mm512_cvtepi64_pd((__m512i)(word >> 11)) * 0x1p-53);
            _mm512_storeu_pd((double *)stream.out + first + LANES * at, drawn);
            /* Long multiplication in halves. A product and two halves always fit in a word. */
            Words least = OF_HALVES(low, by) + (plus & UINT32_MAX);
            Words left = OF_HALVES(low >> 32, by) + (least >> 32) + (plus >> 32);
            Words right = OF_HALVES(low, by >> 32) + (left & UINT32_MAX);
            Words carry = OF_HALVES(low >> 32, by >> 32) + (left >> 32) + (right >> 32);
            highs[at] = carry + high * by + low * (uint64_t)(factor >> 64) + (uint64_t)(increment >> 64);
            lows[at] = right << 32 | (least & UINT32_MAX);
        }
    }
    return first;
}
#endif

static void fill_doubles(void *job, void *unused, int64_t first, int64_t last) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq")) first = fill_vectors(*(Stream *)job, first, last);
#endif
    EACH_WORD(store_double)
}

static void fill_floats(void *job, void *unused, int64_t first, int64_t last) { EACH_WORD(store_floats) }

static bool is_fillable(PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!is_a(object, &PyArray_Type)) return false;
    if (PyArray_ISCARRAY(array) && PyArray_NBYTES(array) % 8 == 0) return true;
    PyErr_SetString(PyExc_ValueError, "expected a dense array of whole words");
    return false;
}

static Wide read_wide(PyObject *const *words) {
    return WIDE(PyLong_AsUnsignedLongLongMask(words[0]), PyLong_AsUnsignedLongLongMask(words[1]));
}

/* Of `(out, low, span, state's high word, its low word, increment's high word, its low word)`. */
FAST_FUNCTION(fill_from_pcg64) {
    if (!takes(count, 7, 7) || !is_fillable(args[0])) return NULL;
    PyArrayObject *out = (PyArrayObject *)args[0];
    Stream stream = {read_wide(args + 3), read_wide(args + 5), PyFloat_AsDouble(args[1]), PyFloat_AsDouble(args[2]),
                     PyArray_BYTES(out)};
    if (PyErr_Occurred() || lock() == FAILED) return NULL;
    Work *fill = PyArray_TYPE(out) == NPY_FLOAT ? fill_floats : fill_doubles;
    int status = share_out(fill, &stream, PyArray_NBYTES(out) / 8, GRAIN);
    unlock();
    return status == FAILED ? NULL : Py_NewRef(Py_None);
}

/* A ziggurat (Marsaglia and Tsang, 2000) splits a word into a layer and a length. Nearly always the length is within
 * the layer's bound, and the draw is that times its width. NumPy's own function does all other cases. */
enum { LAYERS = 256 };
typedef double Draw(bitgen_t *generator);
typedef struct {
    Draw *draw;
    uint64_t bounds[LAYERS];
    double widths[LAYERS];
} Ziggurat;

static uint64_t next_word(void *job) {
    Stream *stream = job;
    return word_of(stream->first = stream->first * MULTIPLIER + stream->increment);
}

static uint32_t next_half(void *job) { return (uint32_t)next_word(job); }
static double next_fraction(void *job) { return (double)(next_word(job) >> 11) * 0x1p-53; }

static double numpys_draw(const Ziggurat *ziggurat, Stream *stream) {
    return ziggurat->draw(&(bitgen_t){stream, next_word, next_half, next_fraction, next_word});
}

/* NumPy's tables are private, so this sees what it makes of chosen words. A stream from 0 starts with its increment. */
static void learn_layers(Ziggurat *ziggurat, bool is_normal) {
    for (uint64_t layer = 0; layer < LAYERS; layer++) {
        uint64_t low = 0, high = (uint64_t)1 << (is_normal ? 52 : 53);
        while (low < high) {
            uint64_t length = low < 2 && high > 1 ? 1 : low + (high - low) / 2;
            Stream stream = {0, is_normal ? length << 9 | layer : length << 11 | layer << 3};
            double drawn = numpys_draw(ziggurat, &stream);
            if (length == 1) ziggurat->widths[layer] = drawn;
            if (stream.first == stream.increment) low = length + 1;
            else high = length;
        }
        ziggurat->bounds[layer] = low;
    }
}

static inline __attribute__((always_inline)) Wide
climb(const Ziggurat *ziggurat, bool is_normal, Wide value, Wide increment, double *out, Py_ssize_t count) {
    for (Py_ssize_t at = 0; at < count; at++) {
        Wide next = value * MULTIPLIER + increment;
        uint64_t word = word_of(next), layer = (is_normal ? word : word >> 3) % LAYERS, bits;
        uint64_t length = is_normal ? word << 3 >> 12 : word >> 11;
        if (__builtin_expect(length < ziggurat->bounds[layer], true)) {
            /* NumPy branches on the sign, and that is most of its time. */
            double drawn = (double)(int64_t)length * ziggurat->widths[layer];
            memcpy(&bits, &drawn, sizeof bits);
            bits ^= is_normal ? word >> 8 << 63 : 0;
            memcpy(out + at, &bits, sizeof bits);
            value = next;
        } else {
            Stream stream = {value, increment};
            out[at] = numpys_draw(ziggurat, &stream);
            value = stream.first;
        }
    }
    return value;
}

/* Of `(out, whether normal or else exponential, the address of NumPy's function for one such draw)` and the four words
 * of a PCG64. It gives the two words of the state afterwards. */
FAST_FUNCTION(fill_from_ziggurat) {
    static Ziggurat ziggurats[2];
    if (!takes(count, 7, 7) || !is_fillable(args[0])) return NULL;
    bool is_normal = args[1] == Py_True;
    Draw *draw = (Draw *)PyLong_AsVoidPtr(args[2]);
    Wide value = read_wide(args + 3), increment = read_wide(args + 5);
    if (PyErr_Occurred()) return NULL;
    Ziggurat *ziggurat = &ziggurats[is_normal];
    if (!ziggurat->draw) {
        ziggurat->draw = draw;
        learn_layers(ziggurat, is_normal);
    }
    double *out = PyArray_DATA((PyArrayObject *)args[0]);
    Py_ssize_t size = PyArray_NBYTES((PyArrayObject *)args[0]) / 8;
    PyThreadState *thread = PyEval_SaveThread();
    value = is_normal ? climb(ziggurat, true, value, increment, out, size)
                      : climb(ziggurat, false, value, increment, out, size);
    PyEval_RestoreThread(thread);
    return Py_BuildValue("KK", (unsigned long long)(value >> 64), (unsigned long long)value);
}

/* The Mersenne Twister of Matsumoto and Nishimura (1998), with its state as NumPy keeps it. */
enum { WORDS = 624, LAG = 397 };
typedef struct {
    uint32_t key[WORDS];
    int used;
} Twister;

static inline uint32_t twisted(uint32_t word, uint32_t next, uint32_t lagged) {
    return lagged ^ ((word & 0x80000000) | (next & 0x7FFFFFFF)) >> 1 ^ (-(next & 1) & 0x9908B0DF);
}

static inline uint32_t tempered(uint32_t word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9D2C5680;
    word ^= word << 15 & 0xEFC60000;
    return word ^ word >> 18;
}

static inline __attribute__((always_inline)) void
twist_into(Twister *twister, double *out, Py_ssize_t count, double low, double span) {
    uint32_t *key = twister->key, words[WORDS + 1];
    /* A draw takes two words, so one may be left over for the next round. */
    for (int held = 0; count;) {
        if (twister->used == WORDS) {
            for (int at = 0; at < WORDS - LAG; at++) key[at] = twisted(key[at], key[at + 1], key[at + LAG]);
            for (int at = WORDS - LAG; at < WORDS - 1; at++)
                key[at] = twisted(key[at], key[at + 1], key[at + LAG - WORDS]);
            key[WORDS - 1] = twisted(key[WORDS - 1], key[0], key[LAG - 1]);
            twister->used = 0;
        }
        Py_ssize_t taken = Py_MIN(WORDS - twister->used, 2 * count - held), pairs = (held + taken) / 2;
        const uint32_t *unused = key + twister->used;
        for (Py_ssize_t at = 0; at < taken; at++) words[held + at] = tempered(unused[at]);
        for (Py_ssize_t at = 0; at < pairs; at++)
            out[at] = low + span * ((int32_t)(words[2 * at] >> 5) * 0x1p-27 + (int32_t)(words[2 * at + 1] >> 6) * 0x1p-53);
        if ((held = (held + taken) & 1)) words[0] = words[2 * pairs];
        twister->used += (int)taken;
        out += pairs;
        count -= pairs;
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void
twist_with_avx2(Twister *twister, double *out, Py_ssize_t count, double low, double span) {
    twist_into(twister, out, count, low, span);
}
#endif

/* Of `(out, low, span, the bit generator's capsule)`, whose lock the caller holds. */
FAST_FUNCTION(fill_from_mt19937) {
    if (!takes(count, 4, 4) || !is_fillable(args[0])) return NULL;
    double low = PyFloat_AsDouble(args[1]), span = PyFloat_AsDouble(args[2]);
    bitgen_t *generator = PyErr_Occurred() ? NULL : PyCapsule_GetPointer(args[3], "BitGenerator");
    if (!generator) return NULL;
    Twister *twister = generator->state;
    if (twister->used < 0 || twister->used > WORDS)
        return PyErr_Format(PyExc_ValueError, "MT19937: the position in the state must be from 0 to 624");
    double *out = PyArray_DATA((PyArrayObject *)args[0]);
    Py_ssize_t size = PyArray_NBYTES((PyArrayObject *)args[0]) / 8;
    PyThreadState *thread = PyEval_SaveThread();
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) twist_with_avx2(twister, out, size, low, span);
    else
#endif
        twist_into(twister, out, size, low, span);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static double elements_in(PyObject *const *sizes, Py_ssize_t count) {
    double elements = 1;
    for (Py_ssize_t at = 0, size; at < count; at++) {
        if (PyTuple_CheckExact(sizes[at]) && count == 1)
            return PyTuple_GET_SIZE(sizes[at]) && PyTuple_Check(PyTuple_GET_ITEM(sizes[at], 0))
                       ? 0 : elements_in(PySequence_Fast_ITEMS(sizes[at]), PyTuple_GET_SIZE(sizes[at]));
        if (!read_index(sizes[at], &size)) return 0;
        elements *= (double)size;
    }
    return elements;
}

/* The detail is NumPy's function, which calls are its own, the first and the end of the arguments that give the size,
 * and the fewest elements that Python draws sooner. */
PyObject *small_draw(Shortcut *self, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *const *detail = PySequence_Fast_ITEMS(self->detail);
    Py_ssize_t calls, first, end, fewest;
    if (!read_index(detail[1], &calls) || !read_index(detail[2], &first) || !read_index(detail[3], &end) ||
        !read_index(detail[4], &fewest))
        return NULL;
    double elements = first < count ? elements_in(args + first, Py_MIN(end, count) - first) : 0;
    for (Py_ssize_t at = 0; names && at < PyTuple_GET_SIZE(names); at++) {
        PyObject *value = args[count + at];
        if (is_plain(value)) elements = fmax(elements, (double)((Handle *)value)->layout->size);
        else if (!PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, at), "size")) elements = elements_in(&value, 1);
    }
    return elements < (double)fewest ? call_numpy(detail[0], calls, args, count, names) : NULL;
}
