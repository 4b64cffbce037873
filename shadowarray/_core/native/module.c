/* The module, and the state and hooks that it shares with Python. */
#define IMPORTS_NUMPY
#include "core.h"

#include <time.h>

Hooks hooks;

bool takes(Py_ssize_t count, Py_ssize_t least, Py_ssize_t most) {
    if (count >= least && count <= most) return true;
    PyErr_Format(PyExc_ValueError, "expected from %zd to %zd items, got %zd", least, most, count);
    return false;
}

bool is_a(PyObject *object, PyTypeObject *type) {
    if (PyObject_TypeCheck(object, type)) return true;
    PyErr_Format(PyExc_TypeError, "expected %s, got %s", type->tp_name, Py_TYPE(object)->tp_name);
    return false;
}

double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1 + (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static Py_ssize_t open_tallies(void) {
    PyObject *tallies;
    if (PyContextVar_Get(hooks.profiles, NULL, &tallies) < 0) return 0;
    Py_ssize_t count = PyTuple_GET_SIZE(tallies);
    Py_DECREF(tallies);
    return count;
}

double time_if_profiled(void) { return open_tallies() ? seconds() : 0; }

/* The runner's `--profile` has a tally too, and is no such block. */
bool is_in_profile_block(void) { return state.has_profiled && open_tallies() > (state.brief_microseconds > 0); }

bool is_brief(double start) { return (seconds() - start) * 1e6 < (double)state.brief_microseconds; }

int report(const char *kind, PyObject *label, double start) {
    if (!state.has_profiled && is_brief(start)) return DONE;
    return status_of(PyObject_CallFunction(hooks.report, "sNd", kind, PyObject_Str(label), seconds() - start));
}

/* Whether a test holds for the running Python code. The code for which it does not is remembered. */
int caller_is(PyObject *test, Verdicts *verdicts) {
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame) return false;
    PyObject *code = OBJECT(PyFrame_GetCode(frame)), **known = &verdicts->cleared[(uintptr_t)code >> 6 & 31];
    int holds = false;
    if (code != *known) {
        PyObject *answer = CALL(test, code);
        holds = answer ? answer != Py_False : -1;
        Py_XDECREF(answer);
        if (!holds) Py_XSETREF(*known, Py_NewRef(code));
    }
    Py_DECREF(code);
    return holds;
}

static PyObject *get_postponed(PyObject *self, void *unused) {
    return Py_NewRef(state.postponed ? OBJECT(state.postponed) : Py_None);
}

static int set_postponed(PyObject *self, PyObject *storage, void *unused) {
    if (storage && storage != Py_None && !is_a(storage, &StorageType)) return -1;
    state.postponed = storage == Py_None ? NULL : (Storage *)storage;
    return 0;
}

#define NUMBER(name) {#name, T_PYSSIZET, offsetof(State, name)}
#define FLAG(name) {#name, T_BOOL, offsetof(State, name)}
static PyMemberDef state_members[] = {
    NUMBER(pinned),     NUMBER(changes),   NUMBER(small),        NUMBER(small_alone),
    NUMBER(piecemeal),  NUMBER(max_nodes), NUMBER(audit_bytes),  NUMBER(audit_delay),
    NUMBER(max_joins),  NUMBER(copy_ratio),
    FLAG(shared_reads), FLAG(may_wait),    FLAG(creates_on_cpu), FLAG(has_profiled),
    NUMBER(tapes),      NUMBER(worth_recording),
    NUMBER(brief_microseconds),  NUMBER(threads),      NUMBER(most_threads),
    NUMBER(first_look), NUMBER(longest_steps), NUMBER(step_speed), NUMBER(stepped), NUMBER(in_products),
    NUMBER(many_readers), NUMBER(few_pending), NUMBER(large_factor), NUMBER(long_vector),
    NUMBER(large), NUMBER(large_product), NUMBER(launch_cost), NUMBER(wait_cost), NUMBER(bus_speed), NUMBER(host_speed),
    NUMBER(large_selection), NUMBER(routine_cost), NUMBER(wasted), NUMBER(most_wasted),
    NUMBER(kept_on_gpu), NUMBER(mirrors), FLAG(for_host), FLAG(only_looks), {"home", T_OBJECT, offsetof(State, home)},
    {NULL},
};
static PyGetSetDef state_attributes[] = {{"postponed", get_postponed, set_postponed}, {NULL}};

static PyTypeObject StateType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._core.State",
    .tp_basicsize = sizeof(State),
    .tp_members = state_members,
    .tp_getset = state_attributes,
};

State state = {PyObject_HEAD_INIT(&StateType)};

static PyObject *connect_hooks(PyObject *module, PyObject *args, PyObject *keywords) {
    Py_ssize_t found = 0;
    PyObject *hook;
#define TAKE_HOOK(name) \
    if (keywords && (hook = PyDict_GetItemString(keywords, #name))) { \
        Py_XSETREF(hooks.name, Py_NewRef(hook)); \
        found++; \
    }
    HOOKS(TAKE_HOOK)
    if (!takes(keywords ? PyDict_GET_SIZE(keywords) : 0, Py_MAX(found, 1), found)) return NULL;
    if (PyDict_GetItemString(keywords, "casts") && learn_casts() == FAILED) return NULL;
    Py_RETURN_NONE;
}

#define FUNCTION(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL}
static PyMethodDef functions[] = {
    FUNCTION(from_data), FUNCTION(from_node), FUNCTION(view_of), FUNCTION(window), FUNCTION(load),
    FUNCTION(is_reachable), FUNCTION(graph_under), FUNCTION(weigh), FUNCTION(pending_count),
    FUNCTION(pending_storages), FUNCTION(shortcut), FUNCTION(with_slots), FUNCTION(launch), FUNCTION(forget_plans),
    FUNCTION(unfetched), FUNCTION(from_gpu), FUNCTION(place_routine), FUNCTION(write_by_plan),
    FUNCTION(fetch_everything), FUNCTION(forget_gpus), FUNCTION(copy_graph), FUNCTION(private_view),
    FUNCTION(release_memory), FUNCTION(fill_from_pcg64), FUNCTION(fill_from_ziggurat), FUNCTION(fill_from_mt19937),
    {"connect", (PyCFunction)(void (*)(void))connect_hooks, METH_VARARGS | METH_KEYWORDS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "shadowarray._core._native", NULL, -1, functions};

PyMODINIT_FUNC PyInit__native(void) {
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0) return NULL;
    PyTypeObject *types[] = {&BlockType,    &StorageType, &NodeType,     &LockType, &PlanType,
                             &ShortcutType, &UnboundType, &IteratorType, &StateType, &MirrorType};
    for (size_t at = 0; at < Py_ARRAY_LENGTH(types); at++)
        if (PyType_Ready(types[at]) < 0) return NULL;
    if (!(scalar_layout = layout_new(0, NULL, NULL)) || !(HandleType = handle_create_type())) return NULL;
    PyObject *the_lock = lock_create(), *guards = the_lock ? guards_create() : NULL;
    PyObject *module = guards ? PyModule_Create(&definition) : NULL;
    if (module &&
        (PyModule_AddType(module, HandleType) || PyModule_AddType(module, &StorageType) ||
         PyModule_AddType(module, &NodeType) || PyModule_AddObjectRef(module, "LOCK", the_lock) ||
         PyModule_AddObjectRef(module, "State", OBJECT(&state)) || PyModule_AddObjectRef(module, "guards", guards)))
        Py_CLEAR(module);
    Py_XDECREF(the_lock);
    Py_XDECREF(guards);
    return module;
}
