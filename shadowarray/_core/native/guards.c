/* The guards that the runner's rewritten code calls. `_runner/guards.py` says what each must do.
 *
 * They decide nothing: `sides.py` answers each question once, and `handover.py` converts. No Python frame of ours
 * stands between the user's code and what it calls.
 */
#include "core.h"

#define GUARD_HOOKS(X) \
    X(array) X(runs_inside) X(has_inside) X(is_inside_caller) X(may_stand_in) X(may_relay) X(lend) X(prepare) \
    X(for_good) X(getitem) X(setitem) X(delitem) X(setattr)
static struct {
    GUARD_HOOKS(HOOK_FIELD)
} asked;

/* Answers, by the addresses of a subject and a question. An entry keeps both alive, so no address is reused. */
typedef struct {
    const void *subject;
    PyObject *question, *kept;
    int answer;
} Entry;
enum { BITS = 12, SLOTS = 1 << BITS, MOST_ARGUMENTS = 16 };
static Entry entries[SLOTS];
static int used;

static inline Entry *entry_for(const void *subject, PyObject *question) {
    size_t at = ((uint64_t)(uintptr_t)subject + 3 * (uint64_t)(uintptr_t)question) * 0x9E3779B97F4A7C15u >> (64 - BITS);
    while (entries[at].subject && (entries[at].subject != subject || entries[at].question != question))
        at = (at + 1) % SLOTS;
    return &entries[at];
}

static PyObject *forget(PyObject *module, PyObject *unused) {
    for (int at = 0; at < SLOTS; at++) {
        Entry old = entries[at];
        if (!old.subject) continue;
        entries[at] = (Entry){NULL};
        used--;
        Py_DECREF(old.question);
        Py_XDECREF(old.kept);
    }
    Py_RETURN_NONE;
}

static int truth_of(PyObject *reply) {
    int answer = reply ? PyObject_IsTrue(reply) : -1;
    Py_XDECREF(reply);
    return answer;
}

static int learn(const void *subject, PyObject *kept, PyObject *question, PyObject *reply) {
    int answer = truth_of(reply);
    if (answer < 0) return -1;
    if (used > SLOTS / 2) Py_DECREF(forget(NULL, NULL));
    Entry *entry = entry_for(subject, question);
    if (!entry->subject) {
        *entry = (Entry){subject, Py_NewRef(question), Py_XNewRef(kept), answer};
        used++;
    }
    return answer;
}

/* What `hook` says of a callable. It says the same of all functions of one file, and of all instances of a class. */
static inline int ask(PyObject *hook, PyObject *callable) {
    if (PyMethod_Check(callable)) callable = PyMethod_GET_FUNCTION(callable);
    PyObject *kept = NULL, *question = hook;
    const void *subject;
    if (PyFunction_Check(callable)) subject = kept = ((PyCodeObject *)PyFunction_GET_CODE(callable))->co_filename;
    else if (PyType_Check(callable)) subject = kept = callable;
    else if (PyCFunction_Check(callable)) subject = ((PyCFunctionObject *)callable)->m_ml;
    else if (Py_IS_TYPE(callable, &PyMethodDescr_Type)) subject = ((PyMethodDescrObject *)callable)->d_method;
    else {
        /* The next address tells a class's instances from the class. */
        kept = (PyObject *)Py_TYPE(callable);
        subject = (char *)kept + 1;
    }
    Entry *entry = entry_for(subject, question);
    if (entry->subject) return entry->answer;
    Py_XINCREF(kept);
    int answer = learn(subject, kept, question, PyObject_CallOneArg(hook, callable));
    Py_XDECREF(kept);
    return answer;
}

#define CONTAINERS (Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS)
static int carries_at(PyObject *value, Py_ssize_t width);

static int holds(PyObject *container, Py_ssize_t width) {
    int found = 0;
    PyObject *item;
    if (PyDict_Check(container)) {
        for (Py_ssize_t at = 0, seen = 0; !found && seen++ < width && PyDict_Next(container, &at, NULL, &item);) {
            found = carries_at(Py_NewRef(item), width / 4);
            Py_DECREF(item);
        }
        return found;
    }
    for (Py_ssize_t at = 0; !found && at <= width && at < Py_SIZE(container); at++) {
        item = Py_NewRef(PySequence_Fast_GET_ITEM(container, at < width ? at : Py_SIZE(container) - 1));
        found = carries_at(item, width / 4);
        Py_DECREF(item);
    }
    return found;
}

static int carries_at(PyObject *value, Py_ssize_t width) {
    PyTypeObject *type = Py_TYPE(value);
    if ((PyObject *)type == asked.array) return 1;
    if (type->tp_flags & CONTAINERS) return width ? holds(value, width) : 0;
    if (type == &PyModule_Type) return truth_of(PyObject_CallOneArg(asked.may_stand_in, value));
    return type->tp_call ? ask(asked.may_stand_in, value) : 0;
}

static inline int carries(PyObject *value) { return carries_at(value, 64); }

static PyObject *is_clear(PyObject *module, PyObject *value) {
    PyTypeObject *type = Py_TYPE(value);
    bool may_carry = (PyObject *)type == asked.array || type->tp_flags & CONTAINERS || type->tp_call;
    return Py_NewRef(may_carry || type == &PyModule_Type ? Py_False : Py_True);
}

/* Stands for an outside callable or receiver, for one operation. */
typedef struct {
    PyObject_HEAD
    PyObject *target;
    vectorcallfunc call;
} Crossing;
static PyTypeObject CrossingType;

static PyObject *call_prepared(PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *call = PyObject_Vectorcall(asked.prepare, args, count, names);
    PyObject *result = call ? PyObject_CallNoArgs(call) : NULL;
    Py_XDECREF(call);
    return result;
}

/* NumPy's view of an array of ours, or None if the host cannot reach it. */
static PyObject *lend(PyObject *array) {
    PyObject *cell = PyObject_CallOneArg(asked.lend, array);
    if (cell) Py_SETREF(cell, PyCell_Get(cell));
    return cell;
}

/* The usual call, whose arrays are all arguments of their own. NULL with no error declines. */
static PyObject *call_with_views(PyObject *target, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Py_ssize_t total = count + (names ? PyTuple_GET_SIZE(names) : 0), done = 0;
    PyObject *theirs[MOST_ARGUMENTS], *result = NULL;
    if (total > MOST_ARGUMENTS || ask(asked.may_relay, target)) return NULL;
    for (; done < total; done++) {
        Py_ssize_t first = 0;
        while (args[first] != args[done]) first++;
        bool is_ours = (PyObject *)Py_TYPE(args[done]) == asked.array;
        if (!is_ours && carries(args[done])) break;
        theirs[done] = first < done ? Py_NewRef(theirs[first]) : is_ours ? lend(args[done]) : Py_NewRef(args[done]);
        if (is_ours && theirs[done] == Py_None) Py_CLEAR(theirs[done]);
        if (!theirs[done]) break;
    }
    if (done == total) result = PyObject_Vectorcall(target, theirs, count, names);
    while (done--) Py_DECREF(theirs[done]);
    return result;
}

static PyObject *crossing_call(PyObject *self, PyObject *const *args, size_t flags, PyObject *names) {
    PyObject *target = ((Crossing *)self)->target;
    Py_ssize_t count = PyVectorcall_NARGS(flags), total = count + (names ? PyTuple_GET_SIZE(names) : 0);
    int found = 0;
    for (Py_ssize_t at = 0; !found && at < total; at++) found = carries(args[at]);
    if (found <= 0) return found ? NULL : PyObject_Vectorcall(target, args, flags, names);
    PyObject *result = call_with_views(target, args, count, names);
    if (result || PyErr_Occurred()) return result;
    PyObject **all = PyMem_New(PyObject *, total + 1);
    if (!all) return PyErr_NoMemory();
    all[0] = target;
    memcpy(all + 1, args, total * sizeof *all);
    result = call_prepared(all, count + 1, names);
    PyMem_Free(all);
    return result;
}

static PyObject *crossing_unless(int is_inside, PyObject *target) {
    if (is_inside) return is_inside < 0 ? NULL : Py_NewRef(target);
    Crossing *self = PyObject_New(Crossing, &CrossingType);
    if (!self) return NULL;
    self->target = Py_NewRef(target);
    self->call = crossing_call;
    return (PyObject *)self;
}

static void crossing_dealloc(PyObject *self) {
    Py_DECREF(((Crossing *)self)->target);
    PyObject_Free(self);
}

static PyObject *callee(PyObject *module, PyObject *callable) {
    return crossing_unless(ask(asked.runs_inside, callable), callable);
}

static PyObject *crossing_method(PyObject *self, PyObject *name) {
    PyObject *method = PyObject_GetAttr(((Crossing *)self)->target, name);
    if (method) Py_SETREF(method, callee(NULL, method));
    return method;
}

static int set_status(PyObject *result) { return status_of(result) == FAILED ? -1 : 0; }

static int crossing_set_attribute(PyObject *self, PyObject *name, PyObject *value) {
    PyObject *target = ((Crossing *)self)->target;
    int found = value ? carries(value) : 0;
    if (found <= 0) return found ? -1 : PyObject_SetAttr(target, name, value);
    return set_status(call_prepared((PyObject *[]){asked.setattr, target, name, value}, 4, NULL));
}

static PyObject *crossing_item(PyObject *self, PyObject *key) {
    PyObject *target = ((Crossing *)self)->target;
    int found = carries(key);
    if (found <= 0) return found ? NULL : PyObject_GetItem(target, key);
    return call_prepared((PyObject *[]){asked.getitem, target, key}, 3, NULL);
}

static int crossing_set_item(PyObject *self, PyObject *key, PyObject *value) {
    PyObject *target = ((Crossing *)self)->target;
    int found = carries(key);
    if (!found && value) found = carries(value);
    if (found <= 0) return found ? -1 : value ? PyObject_SetItem(target, key, value) : PyObject_DelItem(target, key);
    PyObject *args[] = {value ? asked.setitem : asked.delitem, target, key, value};
    return set_status(call_prepared(args, value ? 4 : 3, NULL));
}

static PyMappingMethods crossing_items = {NULL, crossing_item, crossing_set_item};
static PyTypeObject CrossingType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._runner.Crossing",
    .tp_basicsize = sizeof(Crossing),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Crossing, call),
    .tp_call = PyVectorcall_Call,
    .tp_dealloc = crossing_dealloc,
    .tp_getattro = crossing_method,
    .tp_setattro = crossing_set_attribute,
    .tp_as_mapping = &crossing_items,
};

static PyObject *receiver(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "receiver: expected 2 arguments, got %zd", count);
    PyObject *type = (PyObject *)Py_TYPE(args[0]), *name = args[1];
    Entry *entry = entry_for(type, name);
    if (entry->subject) return crossing_unless(entry->answer, args[0]);
    Py_INCREF(type);
    int answer = learn(type, type, name, PyObject_CallFunctionObjArgs(asked.has_inside, type, name, NULL));
    Py_DECREF(type);
    return crossing_unless(answer, args[0]);
}

static PyObject *subscripted(PyObject *module, PyObject *container) {
    static PyObject *name;
    PyTypeObject *type = Py_TYPE(container);
    if (type == &PyList_Type || (PyObject *)type == asked.array || type == &PyDict_Type) return Py_NewRef(container);
    if (!name && !(name = PyUnicode_InternFromString("__getitem__"))) return NULL;
    return receiver(module, (PyObject *[]){container, name}, 2);
}

static int is_caller_inside(void) {
    PyFrameObject *frame = PyEval_GetFrame(), *caller = frame ? PyFrame_GetBack(frame) : NULL;
    if (!caller) return PyErr_Occurred() ? -1 : 0;
    PyCodeObject *code = PyFrame_GetCode(caller);
    PyObject *file = code->co_filename, *hook = asked.is_inside_caller;
    Entry *entry = entry_for(file, hook);
    int answer = entry->subject ? entry->answer : learn(file, file, hook, PyObject_CallOneArg(hook, file));
    Py_DECREF(code);
    Py_DECREF(caller);
    return answer;
}

static PyObject *returned(PyObject *module, PyObject *value) {
    if (PyFloat_CheckExact(value) || PyLong_CheckExact(value)) return Py_NewRef(value);
    /* Asking for the caller costs less than looking through a long container. */
    int is_long = (PyList_Check(value) && Py_SIZE(value) > 4) || PyDict_Check(value);
    int stays = is_long ? is_caller_inside() : 0;
    if (!stays) {
        int found = carries(value);
        stays = found < 0 ? -1 : !found ? 1 : is_long ? 0 : is_caller_inside();
    }
    return stays < 0 ? NULL : stays ? Py_NewRef(value) : PyObject_CallOneArg(asked.for_good, value);
}

static PyObject *connect_hooks(PyObject *module, PyObject *given) {
#define TAKE_HOOK(name) \
    Py_XSETREF(asked.name, PyMapping_GetItemString(given, #name)); \
    if (!asked.name) return NULL;
    GUARD_HOOKS(TAKE_HOOK)
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"is_clear", is_clear, METH_O},
    {"callee", callee, METH_O},
    {"receiver", (PyCFunction)(void (*)(void))receiver, METH_FASTCALL},
    {"subscripted", subscripted, METH_O},
    {"returned", returned, METH_O},
    {"forget", forget, METH_NOARGS},
    {"connect", connect_hooks, METH_O},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "shadowarray._core.guards", NULL, -1, functions};

PyObject *guards_create(void) { return PyType_Ready(&CrossingType) < 0 ? NULL : PyModule_Create(&definition); }
