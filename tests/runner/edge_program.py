"""A user's program, which `test_edge.py` runs. Each line of its output says what one side of the edge saw."""

import collections
import copy
import dataclasses
import functools
import hashlib
import heapq
import io
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import library
import numpy as np
import numpy.linalg
from library import kind as imported_kind
from numpy.lib.stride_tricks import sliding_window_view

x = np.arange(3.0) * 2


def kind(value):
    return "shadowarray.numpy" if hasattr(value, "_storage") else type(value).__module__


def outside(name, seen):
    print(f"outside | {name} | {seen}")


def inside(name, seen):
    print(f"inside | {name} | {seen}")


def same(name, *seen):
    print(f"same | {name} |", *seen)


class Mine(library.Base):
    def __init__(self, value):
        self.mine = value
        super().__init__(value)

    def own(self, value):
        return kind(value)

    def through_super(self, value):
        return super().method(value)

    def __hidden(self, value):
        return kind(value)

    def through_mangled(self, other, value):
        return other.__hidden(value)

    def __array__(self, dtype=None, copy=None):
        return self.mine


@dataclasses.dataclass
class Record:
    value: object


Pair = collections.namedtuple("Pair", "first second")
base, mine = library.Base(x), Mine(x)
outside("function", library.kind(x))
outside("imported function", imported_kind(x))
outside("keyword", library.kind(value=x))
outside("star", library.kind(*[x]))
outside("double star", library.kind(**{"value": x}))
outside("constructor", kind(base.given))
outside("method", base.method(x))
outside("call of an instance", base(x))
outside("class method", library.Base.of_class(x))
outside("inherited", mine.method(x))
outside("super", mine.through_super(x))
outside("super's constructor", kind(mine.given))
outside("key", base[x])
outside("key in a tuple", base[0, x])
base[0] = x
outside("stored value", kind(base.given))
base[x] = 0
outside("key of a store", kind(base.key))
del base[x > 0]
outside("key of a deletion", kind(base.key))
base.given = x
outside("attribute", kind(base.given))
outside("list", library.kind_at([1, x], 1))
outside("end of a long list", library.kind_at([*range(1000), x], -1))
outside("nested", library.kind_at({"a": [Pair(1, x)]}, "a", 0, 1))
outside("map", next(map(library.kind, [x])))
outside("partial", functools.partial(library.kind, x)())
outside("call of a partial", functools.partial(library.kind)(x))
outside("result of a callback", library.kind_of_result(lambda: x * 2))
outside("yielded", library.kind_of_first((lambda: (yield x))()))
outside("our function", "numpy" if library.is_numpys(np.mean, "mean") else "ours")
outside("our ufunc", "numpy" if library.is_numpys(np.sin, "sin") else "ours")
outside("our module", library.name_of(np))
library.kind(globals())
inside("globals that went outside", np.__name__)
outside("our class", "numpy" if library.is_numpys(np.ndarray, "ndarray") else "ours")


def rebound(flag):
    """What looks like a number, a list or a function of the user's is not always one."""
    key, table, function, len = 0, [], kind, library.kind
    if flag:
        key, table, function = x, base, library.kind
    outside("rebound key", base[key])
    outside("rebound container", table[x])
    outside("rebound function", function(x))
    outside("shadowed builtin", len(x))
    count = 0

    def change():
        nonlocal count
        count += x

    change()
    outside("nonlocal", library.kind(count))
    outside("comprehension", *[library.kind(key) for key in [x]])
    found = 0
    [found := each for each in [x]]
    outside("walrus", library.kind(found))


rebound(True)
inside("function", kind(x))
inside("method", mine.own(x))
inside("mangled method", mine.through_mangled(mine, x))
inside("constructor", kind(mine.mine))
inside("dataclass", kind(Record(x).value))
inside("named tuple", kind(Pair(x, x).first))
inside("result", kind((lambda: x)()))
inside("result through fromfunction", kind(np.fromfunction(lambda i: i * 2, (3,))))
inside("map", next(map(kind, [x])))
inside("partial", functools.partial(kind, x)())
inside("copy", kind(copy.deepcopy([x])[0]))
inside("submodule", kind(numpy.linalg.inv(np.eye(2))))
inside("function of a submodule", kind(sliding_window_view(x, 2)))
for container in ([], collections.deque()):
    container.append(x)
    container[0] = container[0]
    inside("container", kind(container[0]))
heap = []
heapq.heappush(heap, (1, x))
inside("heap", kind(heap[0][1]))
with ThreadPoolExecutor(1) as pool:
    inside("executor", pool.submit(kind, x).result())
thread = threading.Thread(target=lambda value: inside("thread", kind(value)), args=(x,))
thread.start()
thread.join()

pending = x + 1
library.overwrite(x)
same("a write outside", x, pending)
kept = library.Base(x).given
x += 1
same("a write inside", kept)
arrays = [x, x * 2]
library.reverse(arrays)
same("a list changed outside", arrays)
cycle = [x]
cycle.append(cycle)
same("a cycle", library.kind(cycle), library.are_one(x, x))
file = io.BytesIO()
file.write(x)
same("buffers", file.getvalue(), hashlib.sha256(x).hexdigest(), bytes(x), memoryview(x).format, b"".join([x]))
same("the array protocol", np.asarray(mine), library.np.asarray(mine))
same("classes", type(kept) is np.ndarray, type(x) is type(kept), kept.__class__ in (list, np.ndarray))
same("a table of NumPy's", kept[np.array([[2, 0]])], kept[x > 0], kept[np.array(1)])


def frames(value):
    here = sys._getframe()
    same("the caller", library.caller(value), library.caller(here.f_lineno))
    same("locals", sorted(locals()))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        (library.Base(value)
            .warn(value))  # fmt: skip
    same("a warning", caught[0].filename, caught[0].lineno)


def lines_of(function, *arguments):
    lines = []

    def trace(frame, event, _):
        if frame.f_code is function.__code__:
            lines.append((event, frame.f_lineno))
            return trace

    sys.settrace(trace)
    function(*arguments)
    sys.settrace(None)
    return lines


def traced(value, table):
    table[value] = value
    seen = table.method(value)
    return seen


frames(x)
same("traced lines", lines_of(traced, x, base))
for mistake in (lambda: x(x), lambda: base.missing(x), lambda: kind[x], lambda: library.kind(x, x)):
    try:
        mistake()
    except (TypeError, AttributeError) as error:
        same("an error", str(error).replace("'numpy.", "'"))
