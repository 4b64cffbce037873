/* The guards that the runner's rewritten code calls. `_runner/guards.py` says what each must do.
 *
 * They decide nothing: `sides.py` answers each question once, and `handover.py` converts. No Python frame of ours
 * stands between the user's code and what it calls.
 */
#include "core.h"

#define GUARD_HOOKS(X) \
    X(array) X(numpys_array) X(side_of) X(has_inside) X(is_inside_caller) X(is_ours) X(contents_of) X(needs_care) \
    X(exported) X(prepare) X(restored) X(for_good) X(one_class) X(STAND_INS) X(HandedItems) X(handed) \
    X(live_for) X(getitem) X(setitem) X(delitem) X(setattr)
static struct {
    GUARD_HOOKS(HOOK_FIELD)
} asked;

/* Answers, by the addresses of a subject and a question. So that no address is reused, an entry keeps both alive,
 * or for a class watches it: a local class may hold any amount of data. */
typedef struct {
    const void *subject;
    PyObject *question, *kept;
    int answer;
} Entry;
enum { BITS = 12, SLOTS = 1 << BITS, MOST_ARGUMENTS = 16, MOST_SHOWN = 64 };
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

/* The slot stays taken, so that the entries after it are still found. */
static PyObject *forget_class(PyObject *unused, PyObject *watch) {
    for (int at = 0; at < SLOTS; at++)
        if (entries[at].kept == watch) entries[at].subject = entries;
    Py_RETURN_NONE;
}

static PyObject *holder_of(PyObject *kept) {
    static PyMethodDef definition = {"forget_class", forget_class, METH_O};
    static PyObject *callback;
    if (!PyType_Check(kept)) return Py_NewRef(kept);
    if (!callback && !(callback = PyCFunction_New(&definition, NULL))) return NULL;
    return PyWeakref_NewRef(kept, callback);
}

static int learn(const void *subject, PyObject *kept, PyObject *question, PyObject *reply) {
    int answer = reply ? (int)PyLong_AsLong(reply) : -1;
    Py_XDECREF(reply);
    PyObject *holder = answer < 0 ? NULL : holder_of(kept);
    if (!holder) return -1;
    if (used > SLOTS / 2) Py_DECREF(forget(NULL, NULL));
    Entry *entry = entry_for(subject, question);
    if (!entry->subject) {
        *entry = (Entry){subject, Py_NewRef(question), Py_NewRef(holder), answer};
        used++;
    }
    Py_DECREF(holder);
    return answer;
}

static inline int ask_about(const void *subject, PyObject *kept, PyObject *hook, PyObject *argument) {
    Entry *entry = entry_for(subject, hook);
    if (entry->subject) return entry->answer;
    Py_INCREF(kept);
    int answer = learn(subject, kept, hook, PyObject_CallOneArg(hook, argument));
    Py_DECREF(kept);
    return answer;
}

/* What `hook` says of a callable. It says the same of all functions of one file, and of all instances of a class. */
static inline int ask(PyObject *hook, PyObject *callable) {
    if (PyMethod_Check(callable)) callable = PyMethod_GET_FUNCTION(callable);
    PyObject *kept = Py_None;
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
    return ask_about(subject, kept, hook, callable);
}

enum { OUTSIDE, INSIDE, AS_WRAPPED };

static inline int runs_inside(PyObject *callable) {
    int side = ask(asked.side_of, callable);
    for (int depth = 0; side == AS_WRAPPED; depth++) {
        PyObject *function = PyMethod_Check(callable) ? PyMethod_GET_FUNCTION(callable) : callable;
        PyObject *attributes = ((PyFunctionObject *)function)->func_dict;
        callable = attributes && depth < MOST_ARGUMENTS ? PyDict_GetItemString(attributes, "__wrapped__") : NULL;
        side = callable ? ask(asked.side_of, callable) : INSIDE;
    }
    return side;
}

/* The search for something to hand over. `search.py` has the same in Python, with the reasons for these numbers. */
enum { NOTHING, ITEMS, ITERATOR, LIVE, ATTRIBUTES, MEMBERS };
enum { DEEPEST = 100, OBJECT_LEVELS = 2, LONG = 256, SAMPLE = 16, ALLOWANCE = 1 << 21, WATCHED = 64, UNMARKED = 64 };

typedef struct {
    Py_ssize_t steps, containers;
    PyObject *seen;
} Search;
/* How deep a value lies, within how many objects, and how many items to look at, or -1 for all. */
typedef struct {
    int depth, objects, width;
} Place;
/* The steps that long containers have cost in vain. */
static struct Debt {
    const void *container;
    Py_ssize_t steps;
} debts[WATCHED];

static inline bool is_atom(PyTypeObject *type) {
    if (type->tp_flags & Py_TPFLAGS_HAVE_GC || type->tp_call) return false;
    return (PyObject *)type != asked.array && type != &IteratorType;
}

static inline int contents_of(PyTypeObject *type) {
    if (type == &PyList_Type || type == &PyTuple_Type || type == &PyDict_Type) return ITEMS;
    return ask_about(type, (PyObject *)type, asked.contents_of, (PyObject *)type);
}

static int search_value(Search *search, PyObject *value, Place place);

static inline int search_item(Search *search, PyObject *item, Place place) {
    search->steps++;
    if (is_atom(Py_TYPE(item))) return 0;
    int found = search_value(search, Py_NewRef(item), place);
    Py_DECREF(item);
    return found;
}

/* No hook may run while an object lists what it refers to. */
typedef struct {
    PyObject *suspects;
    Py_ssize_t steps, most;
} Referents;

static int note_referent(PyObject *item, void *argument) {
    Referents *noted = argument;
    if (noted->steps++ == noted->most) return 1;
    if (is_atom(Py_TYPE(item)) || PyType_Check(item)) return 0;
    if (!noted->suspects && !(noted->suspects = PyList_New(0))) return -1;
    return PyList_Append(noted->suspects, item);
}

static int search_inside(Search *search, PyObject *value, int contents, Place place) {
    Py_ssize_t width = place.width < 0 ? PY_SSIZE_T_MAX : place.width;
    Place inner = {place.depth + 1, place.objects + (contents == ATTRIBUTES), place.width < 0 ? -1 : place.width / 4};
    int found = 0;
    if (contents != ITEMS) {
        Referents noted = {NULL, 0, place.width};
        if (Py_TYPE(value)->tp_traverse(value, note_referent, &noted) < 0) found = -1;
        search->steps += noted.steps;
        for (Py_ssize_t at = 0; !found && noted.suspects && at < PyList_GET_SIZE(noted.suspects); at++)
            found = search_item(search, PyList_GET_ITEM(noted.suspects, at), inner);
        Py_XDECREF(noted.suspects);
    } else if (PyDict_Check(value)) {
        PyObject *item;
        for (Py_ssize_t at = 0; !found && width-- && PyDict_Next(value, &at, NULL, &item);)
            found = search_item(search, item, inner);
    } else {
        for (Py_ssize_t at = 0; !found && at < Py_SIZE(value); at++) {
            if (at == width) at = Py_MAX(at, Py_SIZE(value) - Py_MAX(width, 1));
            found = search_item(search, PySequence_Fast_GET_ITEM(value, at), inner);
        }
    }
    return found;
}

static int was_seen(Search *search, PyObject *value) {
    /* One reference is the search's own, and one is that of the container around it. */
    if (++search->containers <= UNMARKED || Py_REFCNT(value) <= 2) return 0;
    if (!search->seen && !(search->seen = PySet_New(NULL))) return -1;
    Py_ssize_t before = PySet_GET_SIZE(search->seen);
    PyObject *key = PyLong_FromVoidPtr(value);
    int status = key ? PySet_Add(search->seen, key) : -1;
    Py_XDECREF(key);
    return status < 0 ? -1 : PySet_GET_SIZE(search->seen) == before;
}

static int is_inside_code(PyObject *code) {
    PyObject *file = code ? ((PyCodeObject *)code)->co_filename : NULL;
    int answer = file ? ask_about(file, file, asked.is_inside_caller, file) : -1;
    Py_XDECREF(code);
    return answer;
}

static int runs_users_code(PyObject *generator) { return is_inside_code(PyObject_GetAttrString(generator, "gi_code")); }

/* A value's class, or NULL. A selection of `_numpy/selected.py` becomes a plain array when it is asked anything. */
static inline PyTypeObject *class_of(PyObject *value) {
    if ((PyObject *)Py_TYPE(value)->tp_base != asked.array) return Py_TYPE(value);
    return status_of(PyObject_GetAttrString(value, "_itself")) == DONE ? Py_TYPE(value) : NULL;
}

static int search_value(Search *search, PyObject *value, Place place) {
    PyTypeObject *type = class_of(value);
    if (!type) return -1;
    bool is_attribute = place.objects > 0;
    if ((PyObject *)type == asked.array) return 1;
    if (type->tp_call) return is_attribute ? 0 : ask(asked.is_ours, value);
    if ((type == &PyModule_Type || type->tp_base == &PyModule_Type)) {
        PyObject *reply = is_attribute ? Py_NewRef(Py_False) : PyObject_CallOneArg(asked.is_ours, value);
        int found = reply == Py_True;
        return status_of(reply) == FAILED ? -1 : found;
    }
    int contents = contents_of(type);
    if (contents <= NOTHING) return contents;
    if (contents == ITERATOR || contents == LIVE)
        return is_attribute ? 0 : PyGen_CheckExact(value) ? runs_users_code(value) : 1;
    if (place.depth > DEEPEST || (contents == ATTRIBUTES && (place.objects < 0 || place.objects == OBJECT_LEVELS)))
        return 0;
    int seen = was_seen(search, value);
    if (seen) return seen < 0 ? -1 : 0;
    struct Debt *debt = &debts[((uintptr_t)value >> 6) % WATCHED];
    if (debt->container == value && debt->steps > ALLOWANCE && place.width < 0) {
        debt->steps -= SAMPLE;
        place.width = SAMPLE;
    }
    Py_ssize_t before = search->steps;
    int found = search_inside(search, value, contents, place);
    if (found && debt->container == value) debt->container = NULL;
    if (!found && place.width < 0 && search->steps - before > LONG) {
        /* The first search never uses the allowance up. */
        if (debt->container == value) debt->steps += search->steps - before;
        else *debt = (struct Debt){value, 0};
    }
    return found;
}

static int search_from(PyObject *value, int objects) {
    Search search = {0, 0, NULL};
    int found = search_value(&search, value, (Place){0, objects, -1});
    Py_XDECREF(search.seen);
    return found;
}

static inline int carries(PyObject *value) { return is_atom(Py_TYPE(value)) ? 0 : search_from(value, 0); }
static inline int carries_for_good(PyObject *value) { return is_atom(Py_TYPE(value)) ? 0 : search_from(value, -1); }

static PyObject *carries_function(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (!takes(count, 1, 2)) return NULL;
    int objects = count > 1 ? (int)PyLong_AsLong(args[1]) : 0;
    int found = objects == -1 && PyErr_Occurred() ? -1 : is_atom(Py_TYPE(args[0])) ? 0 : search_from(args[0], objects);
    return found < 0 ? NULL : PyBool_FromLong(found);
}

/* The entry of `STAND_INS` for a view. It is also the callback for the view's end, and its storage's test for that. */
typedef struct {
    PyObject_HEAD
    PyObject *key, *original, *view;
} ViewEntry;

static PyObject *view_entry_call(PyObject *self, PyObject *args, PyObject *kwargs) {
    ViewEntry *entry = (ViewEntry *)self;
    if (!PyTuple_GET_SIZE(args) || !entry->original) return PyBool_FromLong(entry->original != NULL);
    int status = PyDict_DelItem(asked.STAND_INS, entry->key);
    Py_CLEAR(entry->original);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static void view_entry_dealloc(PyObject *self) {
    ViewEntry *entry = (ViewEntry *)self;
    Py_XDECREF(entry->key);
    Py_XDECREF(entry->original);
    Py_XDECREF(entry->view);
    PyObject_Free(self);
}

static PyMemberDef view_entry_members[] = {
    {"original", T_OBJECT, offsetof(ViewEntry, original), READONLY},
    {"view", T_OBJECT, offsetof(ViewEntry, view), READONLY},
    {NULL},
};

static PyTypeObject ViewEntryType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shadowarray._runner.ViewEntry",
    .tp_basicsize = sizeof(ViewEntry),
    .tp_dealloc = view_entry_dealloc,
    .tp_call = view_entry_call,
    .tp_members = view_entry_members,
};

static inline bool has_ended(PyObject *sharer) {
    return Py_IS_TYPE(sharer, &ViewEntryType) && !((ViewEntry *)sharer)->original;
}

/* As `weak_lists.remember` does, the list sheds its dead entries each time that it has doubled. */
static int add_sharer(Storage *storage, PyObject *entry) {
    if (!has_sharers(storage)) Py_XSETREF(storage->sharers, PyList_New(0));
    PyObject *sharers = storage->sharers;
    if (!sharers) return -1;
    Py_ssize_t count = PyList_GET_SIZE(sharers), dead = 0, alive = 0;
    if (count && has_ended(PyList_GET_ITEM(sharers, count - 1)))
        return PyList_SetItem(sharers, count - 1, Py_NewRef(entry));
    for (Py_ssize_t at = 0; !(count & (count - 1)) && at < count; at++) dead += has_ended(PyList_GET_ITEM(sharers, at));
    if (2 * dead > count) {
        PyObject **items = PySequence_Fast_ITEMS(sharers);
        for (Py_ssize_t at = 0; at < count; at++) {
            PyObject *item = items[at];
            if (has_ended(item)) continue;
            items[at] = items[alive];
            items[alive++] = item;
        }
        if (PyList_SetSlice(sharers, alive, count, NULL) < 0) return -1;
    }
    return PyList_Append(sharers, entry);
}

static bool is_view_of(PyArrayObject *view, const Handle *x) {
    if (PyArray_NDIM(view) != x->layout->ndim || OBJECT(PyArray_DESCR(view)) != dtype_of(x->type)) return false;
    for (int axis = 0; axis < x->layout->ndim; axis++)
        if (PyArray_DIM(view, axis) != x->layout->shape[axis] ||
            PyArray_STRIDE(view, axis) != x->layout->strides[axis] * ITEMSIZE[x->type])
            return false;
    return PyArray_BYTES(view) == address_of(x) && PyArray_ISWRITEABLE(view) == x->writable;
}

/* A recent view of an array that outside code still has, so that one array stays one. */
static PyObject *earlier_view(const Handle *x) {
    Py_ssize_t count = has_sharers(x->storage) ? PyList_GET_SIZE(x->storage->sharers) : 0;
    for (Py_ssize_t at = count - 1; at >= Py_MAX(0, count - MOST_ARGUMENTS); at--) {
        ViewEntry *entry = (ViewEntry *)PyList_GET_ITEM(x->storage->sharers, at);
        if (!Py_IS_TYPE(entry, &ViewEntryType) || entry->original != OBJECT(x)) continue;
        PyObject *view = PyObject_CallNoArgs(entry->view);
        if (!view || (view != Py_None && is_view_of((PyArrayObject *)view, x))) return view;
        Py_DECREF(view);
    }
    return NULL;
}

/* NumPy's view of an array of ours, or None if the host cannot reach it. */
static PyObject *shared_view(PyObject *module, PyObject *array) {
    Handle *x = (Handle *)array;
    bool is_usual = is_plain(array) && x->storage->on_cpu && !x->storage->on_write && !state.tapes && !start_timing();
    int status = !is_usual ? DECLINED : is_ready(x) && is_quiet(x->storage) ? DONE : make_writable(x);
    /* Python gets the array ready, and the view is still made here, where a later call will find it. */
    if (status == DECLINED && is_usual) status = status_of(PyObject_CallOneArg(asked.exported, array));
    if (status == DONE && !is_ready(x)) status = DECLINED;
    if (status != DONE) return status == FAILED ? NULL : PyObject_CallOneArg(asked.exported, array);
    PyObject *view = earlier_view(x);
    if (view || PyErr_Occurred()) return view;
    view = numpys_view(x);
    ViewEntry *entry = view ? PyObject_New(ViewEntry, &ViewEntryType) : NULL;
    if (entry) {
        entry->original = entry->view = NULL;
        if ((entry->key = PyLong_FromVoidPtr(view))) entry->view = PyWeakref_NewRef(view, OBJECT(entry));
        if (entry->view && !PyDict_SetItem(asked.STAND_INS, entry->key, OBJECT(entry)))
            entry->original = Py_NewRef(array);
    }
    if (!entry || !entry->original || add_sharer(x->storage, OBJECT(entry)) < 0) Py_CLEAR(view);
    Py_XDECREF(entry);
    return view;
}

/* From Python 3.14 on, the interpreter does not count all its references. */
static inline bool has_one_reference(PyObject *value) { return PY_VERSION_HEX < 0x030E0000 && Py_REFCNT(value) == 1; }

/* The usual conversions, which leave nothing to carry back: a list or dict is copied only if nobody else has it.
 * NULL with no error declines. */
static PyObject *converted(PyObject *value, bool is_private, int objects, int depth) {
    PyTypeObject *type = class_of(value);
    if (!type) return NULL;
    if ((PyObject *)type == asked.array) {
        PyObject *view = shared_view(NULL, value);
        if (view == Py_None) Py_CLEAR(view);
        return view;
    }
    int found = is_atom(type) ? 0 : search_from(value, objects);
    if (found <= 0) return found ? NULL : Py_NewRef(value);
    if (depth > SAMPLE) return NULL;
    if (type == &PyTuple_Type || (is_private && type == &PyList_Type)) {
        PyObject *copy = type == &PyTuple_Type ? PyTuple_New(Py_SIZE(value)) : PyList_New(Py_SIZE(value));
        for (Py_ssize_t at = 0; copy && at < Py_SIZE(copy); at++) {
            PyObject *item = PySequence_Fast_GET_ITEM(value, at);
            item = converted(item, is_private && has_one_reference(item), objects, depth + 1);
            if (item) PySequence_Fast_ITEMS(copy)[at] = item;
            else Py_CLEAR(copy);
        }
        return copy;
    }
    if (is_private && type == &PyDict_Type) {
        PyObject *copy = PyDict_New(), *key, *item;
        for (Py_ssize_t at = 0; copy && PyDict_Next(value, &at, &key, &item);) {
            item = converted(item, has_one_reference(item), objects, depth + 1);
            if (!item || PyDict_SetItem(copy, key, item) < 0) Py_CLEAR(copy);
            Py_XDECREF(item);
        }
        return copy;
    }
    return !type->tp_call && contents_of(type) == ITERATOR ? CALL(asked.HandedItems, asked.handed, value) : NULL;
}

/* The attributes of the user's objects that hold stand-ins until a call ends. */
typedef struct {
    int count;
    struct Swap {
        PyObject *dict, *original, *stand_in;
    } at[MOST_SHOWN];
} Shown;

static int replace_attribute(PyObject *dict, PyObject *name, PyObject *old, PyObject *other) {
    PyObject *now = PyDict_GetItemWithError(dict, name);
    return now == old ? PyDict_SetItem(dict, name, other) : now || !PyErr_Occurred() ? 0 : -1;
}

/* `_Call._show_attributes`, for an object without slots. */
static int show_attributes(Shown *shown, PyObject *owner, int objects) {
    for (PyTypeObject *type = Py_TYPE(owner); type; type = type->tp_base)
        if (type->tp_flags & Py_TPFLAGS_HEAPTYPE && Py_SIZE(type)) return DECLINED;
    if (state.tapes || !Py_TYPE(owner)->tp_dictoffset) return DECLINED;
    PyObject *dict = PyObject_GenericGetDict(owner, NULL), *name, *value;
    int status = dict ? DONE : FAILED;
    for (Py_ssize_t at = 0; status == DONE && PyDict_Next(dict, &at, &name, &value);) {
        if (is_atom(Py_TYPE(value))) continue;
        Py_INCREF(name), Py_INCREF(value);
        PyObject *stand_in = NULL;
        int found = search_from(value, objects);
        bool is_array = (PyObject *)Py_TYPE(value) == asked.array;
        if (found <= 0) status = found ? FAILED : DONE;
        else if (shown->count == MOST_SHOWN) status = DECLINED;
        else if (!is_array && contents_of(Py_TYPE(value)) == ATTRIBUTES)
            status = show_attributes(shown, value, objects + 1);
        else {
            if (is_array) stand_in = converted(value, false, 0, 0);
            else if (PyList_CheckExact(value)) stand_in = CALL(asked.live_for, value);
            if (!stand_in || replace_attribute(dict, name, value, stand_in) < 0)
                status = PyErr_Occurred() ? FAILED : DECLINED;
        }
        if (stand_in) shown->at[shown->count++] = (struct Swap){Py_NewRef(dict), Py_NewRef(value), stand_in};
        Py_DECREF(name), Py_DECREF(value);
    }
    Py_XDECREF(dict);
    return status;
}

static void restore_attributes(Shown *shown) {
    if (!shown->count) return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    for (int at = 0; at < shown->count; at++) {
        /* The object's methods may have moved it to another attribute. */
        PyObject *dict = shown->at[at].dict, *name, *value;
        for (Py_ssize_t next = 0; PyDict_Next(dict, &next, &name, &value);)
            if (value == shown->at[at].stand_in && PyDict_SetItem(dict, name, shown->at[at].original) < 0)
                PyErr_WriteUnraisable(dict);
        Py_DECREF(dict), Py_DECREF(shown->at[at].original), Py_DECREF(shown->at[at].stand_in);
    }
    PyErr_Restore(type, error, traceback);
}

/* Stands for an outside callable or receiver, for one operation. */
typedef struct {
    PyObject_HEAD
    PyObject *target;
    vectorcallfunc call;
    /* Whether only the interpreter calls it, which has a reference to each argument that it passes on its stack. */
    bool is_in_bytecode;
} Crossing;
static PyTypeObject CrossingType;

static PyObject *call_prepared(PyObject *const *args, Py_ssize_t count, PyObject *names) {
    PyObject *call = PyObject_Vectorcall(asked.prepare, args, count, names);
    PyObject *result = call ? PyObject_CallNoArgs(call) : NULL;
    Py_XDECREF(call);
    return result;
}

static bool may_hold_stand_in(PyObject *result) {
    if (!PyDict_GET_SIZE(asked.STAND_INS)) return false;
    if (PyArray_CheckExact(result)) return PyArray_BASE((PyArrayObject *)result);
    if (Py_REFCNT(result) > 1 || !(PyTuple_CheckExact(result) || PyList_CheckExact(result)))
        return Py_REFCNT(result) == 1 && PyDict_CheckExact(result);
    for (Py_ssize_t at = 0; at < Py_SIZE(result); at++) {
        PyObject *item = PySequence_Fast_GET_ITEM(result, at);
        if (PyArray_CheckExact(item) ? PyArray_BASE((PyArrayObject *)item) != NULL : PyObject_IS_GC(item)) return true;
    }
    return false;
}

/* The usual call. NULL with no error declines. */
static PyObject *call_with_views(PyObject *target, PyObject *const *args, Py_ssize_t count, PyObject *names,
                                 bool owns) {
    Py_ssize_t total = count + (names ? PyTuple_GET_SIZE(names) : 0), done = 0;
    PyObject *theirs[MOST_ARGUMENTS], *result = NULL;
    if (total > MOST_ARGUMENTS || ask(asked.needs_care, target)) return NULL;
    Shown shown;
    shown.count = 0;
    bool has_callback = false;
    for (; done < total; done++) {
        PyObject *given = args[done];
        has_callback |= PyCallable_Check(given);
        theirs[done] = converted(given, owns && has_one_reference(given), 0, 0);
        bool is_declined = !theirs[done] && !PyErr_Occurred();
        bool is_object = is_declined && !has_callback && contents_of(Py_TYPE(given)) == ATTRIBUTES;
        if (is_object && show_attributes(&shown, given, 1) == DONE) theirs[done] = Py_NewRef(given);
        if (!theirs[done]) break;
    }
    if (done == total) result = PyObject_Vectorcall(target, theirs, count, names);
    restore_attributes(&shown);
    while (done--) {
        if (result == theirs[done] && PyObject_IS_GC(result) && !PyList_Check(result) && !PyDict_Check(result))
            Py_SETREF(result, Py_NewRef(args[done]));
        Py_DECREF(theirs[done]);
    }
    if (result && may_hold_stand_in(result)) Py_SETREF(result, CALL(asked.restored, result, Py_True));
    return result;
}

static PyObject *crossing_call(PyObject *self, PyObject *const *args, size_t flags, PyObject *names) {
    PyObject *target = ((Crossing *)self)->target;
    Py_ssize_t count = PyVectorcall_NARGS(flags), total = count + (names ? PyTuple_GET_SIZE(names) : 0);
    int found = 0;
    for (Py_ssize_t at = 0; !found && at < total; at++) found = carries(args[at]);
    if (found <= 0) return found ? NULL : PyObject_Vectorcall(target, args, flags, names);
    bool owns = ((Crossing *)self)->is_in_bytecode && flags & PY_VECTORCALL_ARGUMENTS_OFFSET;
    PyObject *result = call_with_views(target, args, count, names, owns);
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
    self->is_in_bytecode = true;
    return (PyObject *)self;
}

static void crossing_dealloc(PyObject *self) {
    Py_DECREF(((Crossing *)self)->target);
    PyObject_Free(self);
}

static inline bool are_atoms(PyObject *const *values, Py_ssize_t count) {
    for (Py_ssize_t at = 0; at < count; at++)
        if (!is_atom(Py_TYPE(values[at]))) return false;
    return count > 0;
}

/* Further arguments are all those of the call that could hold an array. */
static PyObject *callee(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (!count) return PyErr_Format(PyExc_TypeError, "callee: expected a function");
    return crossing_unless(are_atoms(args + 1, count - 1) ? 1 : runs_inside(args[0]), args[0]);
}

/* `callee`, for a function that `sorted` or the like will call. */
static PyObject *callee_of_builtin(PyObject *module, PyObject *function) {
    PyObject *result = callee(module, &function, 1);
    if (result && result != function) ((Crossing *)result)->is_in_bytecode = false;
    return result;
}

static PyObject *crossing_method(PyObject *self, PyObject *name) {
    PyObject *method = PyObject_GetAttr(((Crossing *)self)->target, name);
    if (method) Py_SETREF(method, crossing_unless(runs_inside(method), method));
    return method;
}

static int set_status(PyObject *result) { return status_of(result) == FAILED ? -1 : 0; }

static int crossing_set_attribute(PyObject *self, PyObject *name, PyObject *value) {
    PyObject *target = ((Crossing *)self)->target;
    int found = value ? carries_for_good(value) : 0;
    if (found <= 0) return found ? -1 : PyObject_SetAttr(target, name, value);
    return set_status(call_prepared((PyObject *[]){asked.setattr, target, name, value}, 4, NULL));
}

static PyObject *crossing_item(PyObject *self, PyObject *key) {
    PyObject *target = ((Crossing *)self)->target;
    int found = carries_for_good(key);
    if (found <= 0) return found ? NULL : PyObject_GetItem(target, key);
    return call_prepared((PyObject *[]){asked.getitem, target, key}, 3, NULL);
}

static int crossing_set_item(PyObject *self, PyObject *key, PyObject *value) {
    PyObject *target = ((Crossing *)self)->target;
    int found = carries_for_good(key);
    if (!found && value) found = carries_for_good(value);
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
    if (count < 2) return PyErr_Format(PyExc_TypeError, "receiver: expected an object and a name");
    if (are_atoms(args + 2, count - 2)) return Py_NewRef(args[0]);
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
    int answer = is_inside_code(OBJECT(PyFrame_GetCode(caller)));
    Py_DECREF(caller);
    return answer;
}

/* `for_good`, of a value to which the caller has one reference. */
static PyObject *handed(PyObject *module, PyObject *value) {
    PyObject *result = converted(value, has_one_reference(value), -1, 0);
    if (result || PyErr_Occurred()) return result;
    PyObject *others = PyLong_FromSsize_t(Py_REFCNT(value) - 1);
    result = others ? CALL(asked.for_good, value, others) : NULL;
    Py_XDECREF(others);
    return result;
}

static PyObject *returned(PyObject *module, PyObject *value) {
    PyTypeObject *type = Py_TYPE(value);
    if (is_atom(type)) return Py_NewRef(value);
    int stays;
    if (type->tp_call) {
        stays = ask(asked.is_ours, value);
        stays = stays < 0 ? -1 : !stays;
    } else if (type == &PyTuple_Type || type == &PyList_Type) {
        /* Asking for the caller costs less than a search, unless that is very short. */
        stays = !Py_SIZE(value) || (Py_SIZE(value) <= 8 && are_atoms(PySequence_Fast_ITEMS(value), Py_SIZE(value)));
    } else if ((PyObject *)type == asked.array || (PyObject *)type->tp_base == asked.array ||
               (type == &PyModule_Type || type->tp_base == &PyModule_Type)) {
        stays = 0;
    } else {
        int contents = contents_of(type);
        stays = contents < 0 ? -1 : contents == NOTHING || contents == ATTRIBUTES;
    }
    if (!stays) stays = is_caller_inside();
    return stays < 0 ? NULL : stays ? Py_NewRef(value) : handed(module, value);
}

/* Ours for an array that owns its memory and has one reference, and otherwise the value itself. */
static inline PyObject *taken_array(PyObject *value) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (!PyArray_CheckExact(value) || PyArray_BASE(array)) return Py_NewRef(value);
    PyObject *home = home_of(ndarray_class);
    Handle *ours = !home || !state.may_wait || !PyArray_SIZE(array) ? NULL : taken_over(ndarray_class, home, value);
    return ours || PyErr_Occurred() ? OBJECT(ours) : Py_NewRef(value);
}

static PyObject *taken(PyObject *module, PyObject *result) {
    bool has_array = false;
    if (PyTuple_CheckExact(result) && Py_REFCNT(result) == 1)
        for (Py_ssize_t at = 0; at < Py_SIZE(result); at++) has_array |= PyArray_CheckExact(PyTuple_GET_ITEM(result, at));
    if (!has_array) return taken_array(result);
    PyObject *copy = PyTuple_New(Py_SIZE(result));
    for (Py_ssize_t at = 0; copy && at < Py_SIZE(result); at++) {
        PyObject *item = taken_array(PyTuple_GET_ITEM(result, at));
        if (item) PyTuple_SET_ITEM(copy, at, item);
        else Py_CLEAR(copy);
    }
    return copy;
}

static PyObject *users_type(PyObject *module, PyObject *value) {
    PyTypeObject *type = class_of(value);
    if (!type) return NULL;
    if ((PyObject *)type == asked.numpys_array) return Py_NewRef(asked.array);
    bool may_be_live = type->tp_flags & Py_TPFLAGS_HEAPTYPE && type->tp_as_sequence->sq_contains;
    int contents = may_be_live ? contents_of(type) : NOTHING;
    if (contents < 0) return NULL;
    return contents == LIVE ? PyObject_CallOneArg(asked.one_class, OBJECT(type)) : Py_NewRef(type);
}

static PyObject *connect_hooks(PyObject *module, PyObject *given) {
#define TAKE_HOOK(name) \
    Py_XSETREF(asked.name, PyMapping_GetItemString(given, #name)); \
    if (!asked.name) return NULL;
    GUARD_HOOKS(TAKE_HOOK)
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"carries", (PyCFunction)(void (*)(void))carries_function, METH_FASTCALL},
    {"numpys_view", shared_view, METH_O},
    {"callee_of_builtin", callee_of_builtin, METH_O},
    {"handed", handed, METH_O},
    {"type_of", users_type, METH_O},
    {"callee", (PyCFunction)(void (*)(void))callee, METH_FASTCALL},
    {"receiver", (PyCFunction)(void (*)(void))receiver, METH_FASTCALL},
    {"subscripted", subscripted, METH_O},
    {"taken", taken, METH_O},
    {"returned", returned, METH_O},
    {"forget", forget, METH_NOARGS},
    {"connect", connect_hooks, METH_O},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "shadowarray._core.guards", NULL, -1, functions};

PyObject *guards_create(void) {
    return PyType_Ready(&CrossingType) < 0 || PyType_Ready(&ViewEntryType) < 0 ? NULL : PyModule_Create(&definition);
}
