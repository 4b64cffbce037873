"""Seeded scripts that pass arrays across the edge in every way, and print what either side then sees.

`python -m tests.runner.script_generator FIRST COUNT` compares that many scripts with plain Python.
"""

import random
import re
import sys
import tempfile
from pathlib import Path

from tests.runner.support import RUNNER, finish, start, write

PRELUDE = """
import asyncio, collections, dataclasses, functools, io, itertools, pickle, types, zlib
import numpy as np
import library
Pair = collections.namedtuple("Pair", "first second")
class Plain:
    def __init__(self, part): self.part = part
@dataclasses.dataclass(slots=True)
class Slotted:
    part: object
class Table(dict): pass
class Rows(list): pass
class Convertible:
    def __init__(self, x): self.x = x
    def values(self, dtype=None, copy=None): return self.x
    __array__ = values
def yielding(value):
    yield value
def delegating(value):
    yield from [value]
def through_variable(owner):
    found = owner.part
    return found
def digest(x):
    return float(x[0]), float(x.sum())
"""
CONTAINERS = [
    "[0, @]", "(@, 'text')", "{'k': @}", "Pair(1, @)", "collections.deque([@])", "collections.OrderedDict(k=@)",
    "collections.defaultdict(list, k=@)", "[*range(150), @, *range(150)]", "{**dict.fromkeys(range(99)), 'k': @}",
    "[[[[[@]]]]]", "Table(k=@)", "Rows([@])",
]  # fmt: skip
VIEWS = ["{'k': @}.values()", "{'k': @}.items()", "types.MappingProxyType({'k': @})"]
ITERATORS = [
    "iter([@])", "(each for each in [@])", "zip([1], [@])", "enumerate([@])", "reversed([@])", "yielding(@)",
    "delegating(@)", "map(lambda each: each, [@])", "itertools.chain([1], [@])", "(lambda kept=@: kept)",
]  # fmt: skip
OBJECTS = ["Plain(@)", "Slotted(@)", "types.SimpleNamespace(part=@)", "Plain(Plain(@))"]
# Each `$name` is one of the choices under that name.
CHOICES = {
    "x": ["a", "b", "c"],
    "array": ["$x", "$x", "$x[::2]", "$x * 2", "items[0]", "items[-1]"],
    "operand": ["$x", "theirs", "held.value", "theirs[::-1]", "$x[::-1]", "named['k']", "theirs[0]", "$writer"],
    "writer": ["held.written", "held.after_write()", "held.value.T"],
    "formula": [
        "theirs * 2 + $operand", "$operand - $x * $operand", "np.where($operand > 2, theirs, -$operand)",
        "abs($x - $operand) + $operand", "np.maximum($operand, theirs) * 2 - $operand.max()",
    ],
    "rows": ["iter($x.reshape(1, -1))", "zip($x[None], $x[None])", "wide"],
    "sequence": ["items", "items", "queue", "nested['inner']"],
    "mapping": ["table", "ordered"],
    "own": ["$sequence", "$mapping", "nested"],
    "how": ["'append'", "'repeat'", "'reverse'", "'rotate'", "'drop'", "'replace'"],
    "edit": ["'add'", "'move'", "'drop'", "'replace'"],
}  # fmt: skip
STATEMENTS = [
    "print(library.read($packed))",
    "print(library.read(value=$packed))",
    "print(library.read(*[$packed]))",
    "library.write($packed)",
    "wide.append($array); print(library.last(wide) is wide[-1], library.Keeper(wide).read()[-1])",
    "library.write($rows); print(library.read($rows))",
    "with library.reading($stored) as seen: print(seen, library.dispatched($array))",
    "print(asyncio.run(asyncio.to_thread(library.read, $stored)))",
    "pending = $x * 2 + $x; library.write($packed); print(digest(pending))",
    "print(keeper[$stored])",
    "keeper.value = $stored; keeper.write()",
    "setattr(keeper, 'value', $stored); owner = Plain(0); setattr(owner, 'part', items); print(owner.part is items)",
    "keeper[0] = $stored; print(keeper.read())",
    "keeper = library.Keeper($stored)",
    "keeper = library.Keeper($own)",
    "pending = $x + 1; keeper.write(); print(digest(pending), keeper.read())",
    "print(library.duplicate($stored), library.duplicate(keeper.value))",
    "print(library.read(Convertible($array)))",
    "$x[0] += 1",
    "$x += 1",
    "$x = $x * 2 - $x",
    "$sequence.append($array)",
    "$sequence[0] = $array",
    "$mapping['new'] = $array",
    "library.change($sequence, $how)",
    "library.change_table($mapping, $edit)",
    "try: library.change($sequence, 'fail')\nexcept LookupError: pass",
    "list_keeper.change($how)",
    "table_keeper.change($edit)",
    "nested_keeper.change_inner($how)",
    "list_keeper = library.Keeper($sequence)",
    "table_keeper = library.Keeper($mapping)",
    "print(list_keeper.read(), table_keeper.read(), nested_keeper.read())",
    "list_keeper.value.append($array)",
    "print(list_keeper.value is $sequence, table_keeper.value is $mapping, type(list_keeper.value))",
    "print(list_keeper.value[0] is $x, len(table_keeper.value), library.read(list_keeper.value))",
    "print(list_keeper.call(lambda given: given is items))",
    "print(library.same($x) is $x, library.same($own) is $own, library.last($sequence) is $x)",
    "print([each is $x for each in library.both($x, $x)], [each is $x for each in library.reordered(items)])",
    "print(library.Keeper($x).value is $x, id(library.same(items)) == id(items))",
    "print(library.call(lambda given: given is $x, $x), library.call(lambda given: given is items, $sequence))",
    "print(library.call_then_read(lambda given: given.append($x) or len(items), $sequence))",
    "print(library.call_then_read(lambda given: items.append($x), $sequence))",
    "print(library.change_then_call(lambda given: (len(items), len(given)), $sequence))",
    "print(library.solve(lambda given: given.append($x) or given is items, args=($sequence,)))",
    "library.call(lambda _: $sequence, 0).append($x)",
    "print(library.call(lambda _: $x, 0) is $x, library.call(lambda _: table, 0) is table)",
    "owner = Plain(items); library.call(lambda given: given.part.append($x), owner); print(owner.part is items)",
    "owner = Plain([$x]); library.Keeper(0).call(lambda _: owner.part).append(1); print(len(owner.part))",
    "owner = Plain([$x]); library.solve(functools.partial(through_variable, owner)).append(1); print(len(owner.part))",
    "owner = Slotted($x); library.write(owner); print(owner.part is $x)",
    "print([each is $x for each in sorted(items, key=library.read)], list(map(library.read, items)))",
    "print(len(list(filter(library.read, items))), functools.reduce(library.both, [$x, $x])[0] is $x)",
    "print(int.from_bytes($x[:1], 'little'), ascii(str($x[:1], 'latin-1')), zlib.crc32($x * 2))",
    "file = io.BytesIO(); file.writelines(each * 2 for each in (a, b)); print(zlib.crc32(file.getvalue()))",
    "print(len(b''.join(yielding($x))), len(b''.join(map(bytes, iter([$x])))), max([$x], key=bytes) is $x)",
    "kind = type(library.last([$array]) + 1); print(kind, kind is np.ndarray, {kind: 1}.get(type($x)))",
    "print(set(map(type, items)), $x.__class__ is np.ndarray, type($x).__module__)",
    "c = library.fresh($x); print(c.base, c.flags.owndata, np.asarray(c) is c)",
    "made = library.fresh($x); pending = made * 2; library.write(made); print(digest(pending), digest(made))",
    "made, same = library.both(library.fresh($x), $x); print(made.base, same is $x, digest(made + same))",
    "made = library.twice($x); y = made[0] + 1; library.write(made[1]); print(digest(y), made[0] is made[1])",
    "made = held.remade($x); pending = made + 1; held.write(); print(digest(pending), made is held.value)",
    "made = held.part(); pending = made + 1; held.write(); print(digest(pending), made.base is held.value)",
    "pending = $formula; held.write(); keeper.write(); library.write($x); print(digest(pending), pending.base)",
    "pending = $formula; theirs[0] += 1; $x[0] += 1; print(digest(pending), digest(theirs))",
    "theirs[::-1] = $formula; print(digest(theirs))",
    "theirs += $formula; print(digest(theirs), theirs is held.value)",
    "print(library.read($formula), ($formula).max() + 0, np.sum($operand * 2 > $operand))",
    "try: $operand * 2 + theirs[:2]\nexcept ValueError as error: print(error)",
    "print(zlib.crc32(pickle.dumps([$x * 2, type($x).__name__])))",
]
START = """\
a, b, c = np.arange(size) * 1.0, np.ones(size) * 2, np.zeros(size) + 3
items, queue, table = [a, b], collections.deque([b, c]), {'a': a, 'c': c}
ordered, nested = collections.OrderedDict(b=b, c=c), {'inner': [c, a], 'same': items}
wide = [a[at % 3 :] for at in range(70)]
keeper, list_keeper, table_keeper = map(library.Keeper, ([], [c + 1], {0: c + 2}))
held = library.Holder(size)
theirs, named = held.value, {'k': held.value}
nested_keeper = library.Keeper({'inner': [c + 3]} if size % 2 else nested)"""
END = """\
for each in (items, queue, table.values(), ordered.values(), nested['inner']):
    print([(digest(x), x is a, x is b, x is c) for x in each])
print(digest(a), digest(b), digest(c), list(table), list(ordered), nested['same'] is items)"""


def _packed(rng, is_kept):
    """An expression with an array somewhere inside. What is kept can be read more than once."""
    text = rng.choice(["$array", "$array", "$own"])
    layers = rng.choices(CONTAINERS, k=rng.randint(0, 2))
    if not is_kept:
        outer = rng.choice([OBJECTS, VIEWS, ITERATORS, ITERATORS])
        layers += rng.choices(outer, k=1 if outer is OBJECTS else rng.randint(0, 2))
        layers += rng.choices(CONTAINERS, k=rng.randint(0, 1))
    for layer in layers:
        text = layer.replace("@", text)
    return text


def _filled(rng, text):
    def choose(found):
        name = found[1]
        return _filled(rng, rng.choice(CHOICES[name]) if name in CHOICES else _packed(rng, name == "stored"))

    return re.sub(r"\$([a-z]+)", choose, text)


def script(seed):
    """One script, as a function and its call. A size of 70,000 is large enough to fuse."""
    rng = random.Random(seed)
    body = "\n".join([START, *(_filled(rng, each) for each in rng.choices(STATEMENTS, k=10)), END])
    size = rng.choice([3, 4, 4, 70_000])
    return f"def script(size):\n    {body.replace(chr(10), chr(10) + '    ')}\nprint('seed', {seed})\nscript({size})\n"


def differences(folder, seeds, **environment):
    """For each script that does not do under the runner what it does under Python, its source and both outputs."""
    library = Path(__file__).with_name("script_library.py").read_bytes()
    write(
        folder,
        {"main.py": (PRELUDE + "".join(map(script, seeds))).encode(), "site-packages/library.py": library},
    )
    options = {"path": ["site-packages"], **environment}
    status, expected, errors = finish(start(folder, "main.py", **options))
    assert (status, errors) == (0, ""), errors
    _, got, errors = finish(start(folder, *RUNNER, "main.py", **options))
    pairs = zip(seeds, expected.split("seed ")[1:], got.split("seed ")[1:])
    found = [f"{script(seed)}\n{right}\n{ours}" for seed, right, ours in pairs if right != ours]
    return found + [errors] * bool(errors or (got != expected and not found))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        problems = differences(Path(scratch), range(first, first + count))
    print(*problems, f"{len(problems)} of {count} differ", sep="\n")
    sys.exit(bool(problems))
