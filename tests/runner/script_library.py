"""The installed library of the generated scripts. It takes only NumPy's own arrays, as compiled code does."""

import collections.abc
import contextlib
import copy
import functools
import pickle

import numpy as np


def arrays_in(value):
    """Every array in a value, however it is packed."""
    if isinstance(value, np.ndarray):
        yield value
    elif hasattr(value, "__array__") and not isinstance(value, np.generic):
        if hasattr(value, "shape"):
            raise TypeError("not NumPy's array")
        yield np.asarray(value)
    elif isinstance(value, collections.abc.Mapping):
        for each in value.values():
            yield from arrays_in(each)
    elif isinstance(value, collections.abc.Iterable) and not isinstance(value, str):
        for each in value:
            yield from arrays_in(each)
    elif hasattr(value, "part"):
        yield from arrays_in(value.part)
    elif callable(value):
        yield from arrays_in(value())


def read(value):
    return [memoryview(each)[0] for each in arrays_in(value)]


def write(value, step=1):
    for each in arrays_in(value):
        memoryview(each)[0] += step


@contextlib.contextmanager
def reading(value):
    yield read(value)


@functools.singledispatch
def dispatched(value):
    return read(value)


def same(value):
    return value


def both(first, second):
    return first, second


def last(items):
    return items[-1]


def reordered(items):
    return [*items][::-1]


def call(function, value):
    return function(value)


def call_then_read(function, value):
    return function(value), len(value), read(value)


def change_then_call(function, items):
    items.append(np.full(2, 9.0))
    return function(items)


def solve(function, args=()):
    return function(*args)


def change(items, how):
    match how:
        case "append":
            items.append(np.full(2, 7.0))
        case "repeat":
            items.append(items[0])
        case "reverse":
            items.reverse()
        case "rotate":
            items.insert(0, items.pop())
        case "drop" if len(items) > 2:
            del items[1]
        case "replace":
            items[-1] = items[0] + 1
        case "fail":
            items.append(items[0])
            raise LookupError


def change_table(table, how):
    first = next(iter(table))
    match how:
        case "add":
            table[len(table)] = table[first]
        case "move":
            table[first] = table.pop(first)
        case "drop" if len(table) > 1:
            del table[first]
        case "replace":
            table[first] = np.full(2, 5.0)


def duplicate(value):
    return read(copy.deepcopy(value)), read(pickle.loads(pickle.dumps(value)))


class Keeper:
    def __init__(self, value):
        self.value = value

    def read(self):
        return read(self.value)

    def write(self):
        write(self.value)

    def change(self, how):
        (change_table if isinstance(self.value, dict) else change)(self.value, how)

    def change_inner(self, how):
        change(self.value["inner"], how)

    def call(self, function):
        return function(self.value)

    def __getitem__(self, key):
        return read(key)

    def __setitem__(self, key, value):
        self.value = value


def fresh(x):
    return x + 1


def twice(x):
    return (x + 1,) * 2


class Holder(Keeper):
    """It holds an array of NumPy's own."""

    def __init__(self, size):
        self.value = np.arange(size) % 5.0

    def remade(self, x):
        self.value = x + 1
        return self.value

    def part(self):
        return self.value[1:]

    def after_write(self):
        self.write()
        return self.value

    written = property(after_write)
