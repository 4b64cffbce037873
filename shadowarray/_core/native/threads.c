/* Sharing work among the CPU back end's threads, by the driver that runs its kernels. */
#include "core.h"

/* The other fields of `_backends/cpu/abi.py` that the driver reads. */
enum { ROWS = KERNEL + 1, COLUMNS, TILE_ROWS = COLUMNS + 3, TILE_COLUMNS, COLUMN_TILES };
enum { TASKS_PER_THREAD = 4 };

Driver *driver;

/* How many threads a launch gets, or -1. Python starts those that are missing, and asks a host for its count. */
Py_ssize_t enlist(Py_ssize_t most) {
    Py_ssize_t count = Py_MIN(most, state.most_threads);
    if (count && count <= state.threads) return count;
    PyObject *answer = PyObject_CallFunction(hooks.enlist, "n", most);
    count = answer ? PyLong_AsSsize_t(answer) : -1;
    Py_XDECREF(answer);
    state.threads = Py_MAX(state.threads, count);
    return count;
}

/* Do the parts from 0 to `count`, at least `grain` at a time. The caller holds the lock. Until the first kernel has
 * run there is no driver, and a program without kernels should not wait for one. */
int share_out(Work *work, void *job, Py_ssize_t count, Py_ssize_t grain) {
    Py_ssize_t threads = driver && count >= 2 * grain ? enlist(count / grain) : 1;
    if (threads < 0) return FAILED;
    if (threads == 1) {
        work(job, NULL, 0, count);
        return DONE;
    }
    grain *= (count / grain - 1) / (TASKS_PER_THREAD * threads) + 1;
    int64_t config[CONFIG_FIELDS] = {
        [THREADS] = threads, [SPLITS] = 1,  [TILES] = (count - 1) / grain + 1, [KERNEL] = (intptr_t)work,
        [ROWS] = count,      [COLUMNS] = 1, [TILE_ROWS] = grain,               [TILE_COLUMNS] = 1,
        [COLUMN_TILES] = 1,
    };
    driver(config, job, NULL);
    return DONE;
}
