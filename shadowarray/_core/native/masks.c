/* What a computed mask is used for without a kernel: a search, and reading and writing the rows that it chooses. */
#include "core.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* A mask is packed into bits. Each stretch of them knows how many rows are chosen before it. */
enum { WORD = 64, WORDS = 16, STRETCH = WORD * WORDS, STRETCHES_PER_TASK = 8 };
typedef struct {
    uint64_t words[WORDS];
    Py_ssize_t before;
} Stretch;

typedef struct {
    const char *mask;
    Py_ssize_t rows, row_bytes, stretch_count, chosen;
    Memory stretches;
    /* Every row, and the chosen ones. A single value to write has a step of 0. */
    char *all, *some;
    Py_ssize_t step;
    bool writes;
} Masking;

/* Any byte but 0 is true. */
static inline uint64_t packed(const char *bytes) {
    uint64_t bits = 0;
#ifdef __SSE2__
    for (int at = 0; at < WORD; at += 16) {
        __m128i are_false = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(bytes + at)), _mm_setzero_si128());
        bits |= (uint64_t)(uint16_t)~_mm_movemask_epi8(are_false) << at;
    }
#else
    for (int at = 0; at < WORD; at++) bits |= (uint64_t)(bytes[at] != 0) << at;
#endif
    return bits;
}

static void pack(void *job, void *unused, int64_t first, int64_t last) {
    const Masking *masking = job;
    for (Py_ssize_t number = first; number < last; number++) {
        Stretch *stretch = (Stretch *)masking->stretches.address + number;
        Py_ssize_t row = number * STRETCH, count = 0;
        for (uint64_t *word = stretch->words; word < stretch->words + WORDS && row < masking->rows; row += WORD) {
            Py_ssize_t left = masking->rows - row;
            *word = left >= WORD ? packed(masking->mask + row) : packed(memcpy((char[WORD]){0}, masking->mask + row, left));
            if (*word) count += ~*word ? __builtin_popcountll(*word) : WORD;
            word++;
        }
        stretch->before = count;
    }
}

static inline __attribute__((always_inline)) void
move_rows(const Masking *masking, int64_t first, int64_t last, Py_ssize_t bytes, bool writes) {
    const Stretch *stretches = (Stretch *)masking->stretches.address;
    Py_ssize_t step = writes ? masking->step : bytes, end = Py_MIN(last * STRETCH, masking->rows);
    char *some = masking->some + stretches[first].before * step;
    for (size_t row = first * STRETCH; row < (size_t)end; row += WORD) {
        uint64_t bits = stretches[row / STRETCH].words[row / WORD % WORDS];
        char *all = masking->all + row * bytes;
        if (!~bits && step) {
            memcpy(writes ? all : some, writes ? some : all, WORD * bytes);
            some += WORD * bytes;
        } else if (!~bits) {
            for (int at = 0; at < WORD; at++) memcpy(all + at * bytes, some, bytes);
        } else {
            for (; bits; bits &= bits - 1, some += step) {
                char *one = all + __builtin_ctzll(bits) * bytes;
                memcpy(writes ? one : some, writes ? some : one, bytes);
            }
        }
    }
}

static void move(void *job, void *unused, int64_t first, int64_t last) {
    const Masking *masking = job;
#define MOVE(bytes) \
    if (masking->writes) move_rows(masking, first, last, bytes, true); \
    else move_rows(masking, first, last, bytes, false)
    EACH_SIZE(masking->row_bytes, MOVE)
}

/* `any`, `argmax` and their kin, of a whole contiguous mask. NumPy's loop stops at the element that decides. */
PyObject *search_mask(const Route *route, const Handle *mask) {
    double start = start_timing();
    const PyArray_ArrFuncs *loops = PyDataType_GetArrFuncs((PyArray_Descr *)dtype_of(BOOL));
    npy_intp first;
    (route->seeks ? loops->argmax : loops->argmin)(address_of(mask), mask->layout->size, &first, NULL);
    Element result = {.integer = first};
    if (route->type == BOOL) result.bytes[0] = address_of(mask)[first] != 0;
    if (start && report("fallback", route->label, start) == FAILED) return NULL;
    return element_like(mask, route->type, result.bytes);
}

/* Whether a mask covers the first axes of an array, in the order of its memory. */
bool masks_rows(const Handle *x, const Handle *mask) {
    const Layout *all = x->layout, *layout = mask->layout;
    if (mask->type != BOOL || !all->contiguous || !layout->contiguous || !all->size || all->ndim > MAX_AXES) return false;
    return layout->ndim && layout->ndim <= all->ndim &&
           !memcmp(layout->shape, all->shape, layout->ndim * sizeof(Py_ssize_t));
}

/* Both are computed, and the caller holds the lock. It is to drop `stretches`. */
static int count_chosen(Masking *masking, const Handle *x, const Handle *mask) {
    Py_ssize_t rows = mask->layout->size, count = (rows - 1) / STRETCH + 1;
    *masking = (Masking){address_of(mask), rows, x->layout->size / rows * ITEMSIZE[x->type], count, .all = address_of(x)};
    if (allocate(&masking->stretches, count * sizeof(Stretch)) == FAILED) return FAILED;
    if (share_out(pack, masking, count, 4 * STRETCHES_PER_TASK) == FAILED) return FAILED;
    for (Stretch *stretch = (Stretch *)masking->stretches.address; count--; stretch++) {
        Py_ssize_t own = stretch->before;
        stretch->before = masking->chosen;
        masking->chosen += own;
    }
    return DONE;
}

static int move_chosen(Masking *masking) {
    return masking->chosen ? share_out(move, masking, masking->stretch_count, STRETCHES_PER_TASK) : DONE;
}

static Layout *layout_of_chosen(const Masking *masking, const Handle *x, const Handle *mask) {
    Py_ssize_t shape[MAX_AXES];
    int rest = x->layout->ndim - mask->layout->ndim;
    shape[0] = masking->chosen;
    memcpy(shape + 1, x->layout->shape + mask->layout->ndim, rest * sizeof *shape);
    return layout_new(1 + rest, shape, NULL);
}

/* `x[mask]` of computed arrays for which `masks_rows` holds. The caller holds the lock. */
PyObject *read_masked(Handle *x, Handle *mask) {
    Masking masking;
    Layout *layout = count_chosen(&masking, x, mask) == DONE ? layout_of_chosen(&masking, x, mask) : NULL;
    Handle *result = layout ? handle_allocate(Py_TYPE(x), x->storage->backend, layout, x->type) : NULL;
    if (result) masking.some = address_of(result);
    if (result && (move_chosen(&masking) == FAILED || settle_on_host(result->storage) == FAILED)) Py_CLEAR(result);
    layout_drop(layout);
    Py_XDECREF(masking.stretches.owner);
    return OBJECT(result);
}

/* `x[mask] = value`, likewise. Nothing waits to read `x`, and the value has its dtype and lies outside it. */
int write_masked(Handle *x, Handle *mask, Operand *value) {
    Masking masking;
    const Handle *rows = value->array;
    if (rows ? !rows->layout->contiguous : x->layout->size != mask->layout->size) return DECLINED;
    int status = count_chosen(&masking, x, mask);
    if (status == DONE && rows) {
        Layout *layout = layout_of_chosen(&masking, x, mask);
        status = !layout ? FAILED : layout->size == rows->layout->size && broadcasts_to(rows->layout, layout);
        layout_drop(layout);
    }
    masking.some = rows ? address_of(rows) : value->value.bytes;
    masking.step = rows ? masking.row_bytes : 0;
    masking.writes = true;
    if (status == DONE) status = move_chosen(&masking);
    Py_XDECREF(masking.stretches.owner);
    return status;
}
