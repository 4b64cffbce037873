/* The one lock. The GIL guards its counts, so it costs nothing until a second thread wants it. */
#include "core.h"

static unsigned long owner;
static int depth, waiting;
/* Shut, except while the lock is being handed to a waiter. Without that, a busy thread would starve the others. */
static PyThread_type_lock gate;

int lock(void) {
    unsigned long me = PyThread_get_thread_ident();
    while (depth && owner != me) {
        waiting++;
        PyThreadState *thread = PyEval_SaveThread();
        PyLockStatus status = PyThread_acquire_lock_timed(gate, -1, true);
        PyEval_RestoreThread(thread);
        waiting--;
        if (status == PY_LOCK_ACQUIRED || PyThread_acquire_lock(gate, NOWAIT_LOCK)) depth = 0;
        else if (PyErr_CheckSignals() < 0) return FAILED;
    }
    owner = me;
    depth++;
    return DONE;
}

void unlock(void) {
    if (depth == 1 && waiting) {
        owner = 0;
        PyThread_release_lock(gate);
    } else {
        depth--;
    }
}

static PyObject *acquire(PyObject *self, PyObject *unused) { return lock() == FAILED ? NULL : Py_NewRef(Py_True); }

static FAST_FUNCTION(release) {
    if (!depth || owner != PyThread_get_thread_ident()) return PyErr_Format(PyExc_RuntimeError, "the lock is not held");
    unlock();
    Py_RETURN_NONE;
}

static PyObject *release_in_child(PyObject *self, PyObject *unused) {
    waiting = 0;
    return release(self, NULL, 0);
}

static PyMethodDef methods[] = {
    {"acquire", acquire, METH_NOARGS},
    {"__enter__", acquire, METH_NOARGS},
    {"release", (PyCFunction)(void (*)(void))release, METH_FASTCALL},
    {"__exit__", (PyCFunction)(void (*)(void))release, METH_FASTCALL},
    {"release_in_child", release_in_child, METH_NOARGS},
    {NULL},
};

PyTypeObject LockType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.Lock",
    .tp_basicsize = sizeof(PyObject),
    .tp_methods = methods,
};

PyObject *lock_create(void) {
    if (!(gate = PyThread_allocate_lock())) return PyErr_NoMemory();
    PyThread_acquire_lock(gate, WAIT_LOCK);
    return PyObject_New(PyObject, &LockType);
}
