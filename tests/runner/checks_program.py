"""A user's program of checks that hold under plain Python. `test_checks.py` runs it under the runner too."""

import copy
import ctypes
import functools
import gc
import pickle
import sys
import threading
import weakref

import library
import numpy as np

LARGE = 120_000


def check_a_library_call_leaves_the_users_containers_alone():
    first = np.ones(3)
    layers, table = [first, np.mean], {"layer": first, "class": np.ndarray}
    library.ignore(layers, table)
    assert [hasattr(each, "_storage") for each in (layers[0], table["layer"])] == [
        hasattr(first, "_storage")
    ] * 2
    library.reverse(layers)
    assert layers.index(np.mean) == 0 and layers[1] is first and table["class"] is np.ndarray


def check_another_threads_appends_survive_the_librarys():
    items, mine, theirs = [np.ones(1)], np.ones(2), np.ones(3)
    thread = threading.Thread(target=items.append, args=(mine,))
    library.append_meanwhile(items, theirs, thread)
    assert sorted(map(len, items)) == [1, 2, 3]


def check_extra_arguments_for_a_callback_are_not_copied():
    history = [np.ones(2)]
    assert library.solve(lambda given: None, args=(history,)) == id(history)
    assert library.solve(lambda given: None, (history,)) == id(history)
    assert library.apply(lambda given: None, given=history) == id(history)


def check_a_long_list_that_is_only_indexed_is_not_converted():
    history = [np.ones(2) * at for at in range(100)]
    pending = np.ones(LARGE) * 2
    history[50] = pending
    assert library.is_numpys_last(history) and library.last(history) is history[-1]
    if hasattr(pending, "_storage"):
        assert sys.modules["shadowarray"].explain(pending).kernels == 1


def check_a_library_sorts_with_the_users_key():
    items, order = [np.ones(3), np.ones(1), np.ones(2)], {1: 0, 2: 1, 3: 2}
    library.sort(items, lambda x: order[len(x)])
    assert list(map(len, items)) == [1, 2, 3]


def check_a_kept_container_goes_with_its_keeper():
    class Marker:
        pass

    marker = Marker()
    state, watch = {"weights": np.ones(2), "marker": marker}, weakref.ref(marker)
    state["keeper"] = library.Keeper(state)
    del state, marker
    gc.collect()
    assert watch() is None


def check_a_long_container_is_searched_again_after_many_calls():
    items = [0.5] * 5000
    for _ in range(1000):
        library.ignore(items)
    items[-1] = np.ones(1)
    assert library.is_numpys(items, -1)
    items[-1], items[2500] = 0.5, np.ones(1)
    assert library.is_numpys(items, 2500)


def check_a_generator_stays_one():
    def doubling():
        x = yield np.ones(1)
        yield np.asarray(x) * 2

    assert library.drive(doubling()) == [True, True, True]


def check_an_address_outlives_its_view():
    def from_memory(x):
        return ctypes.addressof(ctypes.c_char.from_buffer(x.data))

    takers = [
        lambda x: ctypes.addressof(ctypes.c_double.from_buffer(x)),
        lambda x: ctypes.addressof(ctypes.c_double.from_buffer(memoryview(x))),
        lambda x: ctypes.addressof(np.ctypeslib.as_ctypes(x)),
        lambda x: library.view_of(x).ctypes.data,
        lambda x: library.view_of(x).__array_interface__["data"][0],
        lambda x: sys.modules["pointers"].address_of(x),
        lambda x: x.ctypes.data,
        from_memory,
    ]
    __import__("pointers")
    for at, take in enumerate(takers):
        x = np.ones(LARGE)
        address = take(x)
        before = x * 2
        ctypes.memset(address, 0, 8)
        assert (before[0], x[0]) == (2, 0), at


def check_classes_do_not_outlive_their_use():
    def trial():
        class Model:
            def __call__(self, x):
                return x

            def score(self, x):
                return x

        class Record:
            pass

        model, x = Model(), np.ones(1)
        model.score(x), model(x), library.ignore(model, Record(), Record, [x])
        return weakref.ref(Model), weakref.ref(Record)

    watches = [each for _ in range(20) for each in trial()]
    gc.collect()
    assert [each() for each in watches] == [None] * 40


def check_there_is_one_class_of_arrays():
    ours, theirs = np.ones(2), library.view_of(np.ones(2))
    kinds = [type(ours), type(theirs), theirs.__class__, *map(type, [theirs])]
    assert set(kinds) == {np.ndarray}
    assert {f"{kind} {kind.__module__}.{kind.__name__}" for kind in kinds} == {
        "<class 'numpy.ndarray'> numpy.ndarray"
    }
    assert type(theirs).__module__ == np.__name__
    name = functools.singledispatch(lambda _: "other")
    name.register(np.ndarray, lambda _: "array")
    assert name(ours) == name(theirs) == "array"


def check_pickles_name_only_numpy():
    named = [
        getattr(module, name) for module in (np, np.linalg, np.fft, np.random) for name in module.__all__
    ]
    things = [each for each in named if callable(each)]
    things += [np.random.default_rng(0), np.add.reduce, np.r_, np.vectorize(np.mean)]
    assert pickle.loads(pickle.dumps(np.mean)) is np.mean
    assert [copy.deepcopy(each) for each in (np.mean, np.sin, np.array)] == [np.mean, np.sin, np.array]
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert b"shadowarray" not in pickle.dumps([np.ones(2), things], protocol)
    buffers = []
    pickle.dumps(np.ones(4) * 2, 5, buffer_callback=buffers.append)
    assert len(buffers) == 1


def check_the_array_protocol_gives_numpys_arrays():
    class Defined:
        def __array__(self, dtype=None, copy=None):
            return np.ones(2) * 2

    class Assigned:
        __array__ = lambda self, dtype=None, copy=None: np.ones(2) * 2  # noqa: E731

    class Patched:
        pass

    Patched.__array__ = lambda self, dtype=None, copy=None: np.ones(2) * 2
    for cls in (Defined, Assigned, Patched):
        assert library.compiled_asarray(cls()).tolist() == [2, 2]


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
        print(name)
