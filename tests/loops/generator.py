"""Random loop nests. `python -m tests.loops.generator FIRST_SEED SECONDS` soaks the compiler with them."""

import random
import sys
import time
from contextlib import nullcontext

import numpy as np

from tests.loops.support import compare, cramped, impatient, logging_once

SETUP = """\
import math, random
import numpy as np
class Point:
    def __init__(self, x, k):
        self.x, self.k = x, k
    def moved(self, by):
        self.x += by
        return self.x
    @property
    def double(self):
        return self.x * 2
class Slotted:
    __slots__ = ("x", "k")
def pick(u, v=2):
    if u > v:
        return u
    return v
def bump(array, at):
    for r in range(2):
        array[at] += r
    return array[at]
def scaled(array, by):
    return array * by
half = lambda u: u / 2
rng, legacy, plain = np.random.default_rng({seed}), np.random.RandomState({seed}), random.Random({seed})
a = (np.arange(24) * 0.37 - 2).astype(np.{real})
b = {b}
c = (np.arange(24) * 7 % 11).astype(np.{whole})
d = (np.arange(24) % 5 + 1).astype(np.{other})
M = (np.arange(576.0).reshape(24, 24) % 7 / 3).astype(np.{real}){turn}
{special}
xs, ks, rows, text = [0.5 * n for n in range(24)], list(range(24)), [[1, 2.5, 3] * 8 for n in range(24)], "gattaca" * 4
p, q = Point(1.5, 2), Slotted()
q.x, q.k = np.float64(0.25), 3
points = [Point(n / 4, n) for n in range(24)]
"""
START = "x, y, z, m, n, i, j, k, v, w = 0.0, {y}, 1, 3, {n}, 1, 2, 3, a[:6], np.ones(6)"
DTYPES = "bool_ int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64 complex128".split()  # noqa: SIM905
UFUNCS = "sqrt exp log sin cos tanh abs floor sign square isnan log1p arctan rint".split()  # noqa: SIM905
PAIRS = "maximum minimum hypot arctan2 add power fmod copysign logical_and".split()  # noqa: SIM905


class Writer:
    """`wildness` is how often it picks something that is likely to overflow, warn or raise."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.seed, self.loops = seed, 0
        self.wildness = self.random.choice([0, 0.02, 0.1])
        self.arrays = self.random.choice([0, 0.3, 0.6])

    def one(self, *choices):
        return self.random.choice(choices)

    def is_wild(self):
        return self.random.random() < self.wildness

    def fill(self, depth, *templates):
        """Each capital after a `$` is replaced by a random expression of its sort."""
        first, *rest = self.one(*templates).split("$")
        sorts = {
            "I": self.index,
            "W": self.whole,
            "R": self.real,
            "T": self.test,
            "V": self.vector,
            "S": self.view,
        }
        return first + "".join(sorts[part[0]](depth - 1) + part[1:] for part in rest)

    def index(self, depth):
        if self.is_wild():
            return self.fill(depth, "i - 30", "j * 9", "$W", "m")
        return self.one(
            "i", "j", "k", "i - 1", "j + 1", "-1 - k", "0", "5", "i + j", "ks[k] % 24", "int(c[i]) % 24"
        )

    def whole(self, depth):
        if self.is_wild():
            return self.fill(
                depth, "2**62", "(2**53 + 1)", "-9223372036854775807", "300", "($W << $W % 70)", "($W // $W)",
                "d[$I]", "($W % $W)", "(n * 6364136223846793005 % 2**70)", "int($R)", "($W % 9) ** (k - 1)", "-$W",
            )  # fmt: skip
        if depth <= 0:
            return self.fill(
                0, "i", "j", "k", "m", "n", "2", "7", "c[$I]", "ks[$I]", "p.k", "q.k", "len(xs)", "a.shape[0]"
            )
        return self.fill(
            depth, "($W + $W)", "($W - $W)", "($W * $W % 101)", "($W // 3)", "($W & $W)", "($W ^ 5)", "($W >> 1)",
            "abs($W)", "max($W, $W)", "min($W, $W, 4)", "($W if $T else $W)", "pick($W)", "($W or $W)", "int($T)",
            "ord(text[$I])", "math.floor(xs[$I])", "round(j / 2)", "(i, j, m)[k % 3]", "divmod($W, 4)[1]", "(j ** 2)",
            "sum(i * j for i in range(k) if i != 1 for j in (i, m))", "c[$I].item()",
            "np.int32(i)", "(~$W)", "$W", "$W", "rng.integers(1, 9)", "rng.integers(5)",
        )  # fmt: skip

    def real(self, depth):
        if self.is_wild():
            return self.fill(
                depth, "1e308", "math.inf", "math.nan", "-0.0", "($R / $R)", "($R ** $R)", "math.log($R)", "($R // $R)",
                "math.sqrt($R)", "($R % $R)", "($W / $W)", "d[$I]", f"np.{self.one(*UFUNCS)}($R)", "np.float32($R)",
                f"np.{self.one(*PAIRS)}($R, $R)", "($R * 1j)", "math.exp($R)", "undefined",
            )  # fmt: skip
        if depth <= 0:
            return self.fill(
                0, "x", "y", "z", "0.1", "1.5", "a[$I]", "b[$I]", "M[$I, $I]", "xs[$I]", "rows[$I][$I]", "p.x", "q.x",
                "points[$I].x", "math.pi", "$W",
            )  # fmt: skip
        if self.random.random() < self.arrays / 2:
            name = self.one("sum", "max", "min", "mean", "argmax", "argmin", "any")
            return self.fill(
                depth, f"np.{name}($V)", f"$V.{name}()", f"a[k:].{name}()", f"(M[i] / 7).{name}()",
                "(a[:j] @ M[i, :j])",
                "np.dot($S, $S)", "np.dot(M[:, i], b)", "np.linalg.norm($V)", "np.linalg.norm(M[i])", "sum($V)",
                "$V[k]", "M[i][j]", f"d.{name}()", "M[:3, j:].max()",
                f"np.{name}(M[i:, j:] / 7)", f"M[:3, k:5].{name}()", f"M.{name}(axis=None)",
            )  # fmt: skip
        return self.fill(
            depth, "($R + $R)", "($R - $R)", "($R * $R)", "($R / 3)", "($R * $W)", "($R / (j + 20))", "-$R", "abs($R)",
            "max($R, $R)", "min($R, $W)", "($R if $T else $R)", "half($R)", "pick($R, v=$R)",
            "math.sin($R)", "($R % 1.5)",
            "np.tanh($R)", "np.cos($R)", "np.sqrt(abs($R))", "(a[$I] ** 2)", "(xs[$I] ** 2)",
            "float($R)", "bump(a, $I)",
            "p.moved(0.5)", "points[$I].double", "points[$I].moved(1)", "($R // 0.7)", "np.maximum($R, $R)", "$R", "$R",
            "abs(complex(i, 0.3) ** 2 * (j + 0.1j) - 1)", "rng.random()", "rng.normal(1, 0.5)", "legacy.rand()",
            "plain.random()", "rng.uniform(-1, 2)", "rng.standard_normal()", "legacy.randn()", "rng.exponential(2.0)",
        )  # fmt: skip

    def test(self, depth):
        comparison = self.one("<", "<=", "==", "!=", ">", ">=")
        if depth <= 0:
            return self.fill(
                0, f"($R {comparison} $R)", f"($W {comparison} $W)", "(i % 2)", "(text[$I] == 'a')"
            )
        return self.fill(
            depth, f"($R {comparison} $R)", f"($W {comparison} $R)", "($T and $T)", "($T or $T)", "(not $T)",
            "(0 < $W <= $R)", "(points[$I] is not points[$I])", "($W in (1, 3))", "(x is None)", "$T",
        )  # fmt: skip

    def view(self, depth):
        if self.is_wild():
            return self.one("a[i:j]", "b[-30:6]", "d[:6]", "a[20:40]", "c[j::4]", "M[i:i + 1, :6]")
        return self.one(
            "a[i:i + 6]", "b[j:j + 6]", "a[:6]", "a[-6:]", "a[::4]", "b[k + 6:k:-1]", "M[i, 2:8]", "M[j:j + 6, k]",
            "M.T[k, :6]", "v", "w", "np.flip(a[1:7])",
        )  # fmt: skip

    def vector(self, depth):
        if self.is_wild():
            return self.fill(
                depth, "($V / $V)", f"np.{self.one(*UFUNCS)}($V)", f"np.{self.one(*PAIRS)}($V, $V)", "(c[:6] // d[:6])",
                "($V ** $R)", "(d[:6] * $W)", "a[c[:6] * 3]", "($V * 1e300)", "($V % $R)",
            )  # fmt: skip
        if self.random.random() < 0.15:
            name = self.one("sum", "sum", "max", "min", "mean", "argmax", "any")
            return self.fill(
                depth, f"np.{name}(M[i:, :6] / 7, axis=0)", f"(M[:6, j:] / 3).{name}(-1)", f"M[k:, :6].{name}(0)",
                f"(M[:6] * a).{name}(axis=1, keepdims=True)[:, 0]", f"np.{name}(M[j:, :, None] * $V, axis=(0, 1))",
                f"np.{name}(M[:6, :3, None] - $V, axis=(1, 2))", f"(M[:, :9, None] * b[:9]).{name}(1)[k, :6]",
                "np.concatenate([a[:i], $V, d])[j:j + 6]",
            )  # fmt: skip
        if depth <= 0:
            return self.fill(0, "$S", "$S", "$S", "c[k:k + 6]", "a[c[:6] % 24]")
        return self.fill(
            depth, "($V + $V)", "($V - $V)", "($V * $V)", "($V * $R)", "($R - $V)", "($V / 3)", "(-$V)", "($V ** 2)",
            "np.sin($V)", "np.sqrt(abs($V))", "np.where($V > $R, $V, 0)", "np.minimum($V, $R)", "scaled($V, $R)",
            "$V.copy()", "np.zeros(6)", "np.ones_like($V)", "np.array([x, y, i, 2, $R, $R])",
            "(M[:6, j:j + 6] @ a[:6])",
            "(M[:6, :6] * $V)[k]", "($V[:, None] - $V)[:, 2]", "(M[i:i + 6, :3] @ M[:3, :6])[1]", "$V",
        )  # fmt: skip

    def simple(self):
        depth = self.one(1, 2, 2, 3)
        if self.random.random() < self.arrays:
            return self.fill(
                depth, "$S[:] = $V", "$S[:] += $V", "a[j:j + 6] = $V", "M[k, 1:7] -= $V", "M[:6, i] *= $R", "v = $V",
                "w = $V", "v, w = w, v", "w += $V", "a[1:] = a[:-1]", "b[:i] = $R",
                "M[1:4, 2:8] = $V", "c[:6] += c[1:7]",
                "M[1:-1, 1:-1] = (M[2:, 1:-1] + M[1:-1, :-2]) / 2", "v[k] = $R", "u = v[1:]", "d[:6] = c[k:k + 6]",
                "a[i:i + 11] = b[j:j + 11] * 2", "a[:] += b / 3", "M[:, i] = M[:, j] + M[k]",
                "M[i:i + 9] -= M[j:j + 9] / 2",
                "M[:, k:k + 9] *= M[:, :1]", "a[:19] += a[18::-1]", "M[:] = M.T", "c[k:] = c[k:] * 3 % 7",
            )  # fmt: skip
        if self.is_wild():
            return self.fill(
                depth, "d[$I] = $R", "c[$I] = $R", "d[$I] += $W", "assert $T", "m = $R", "x = None", "del y"
            )
        return self.fill(
            depth, "x = $R", "y += $R", "z = $W", "x, y = y, $R", "m = $W", "n += $W", "a[$I] = $R", "b[$I] -= $R",
            "M[$I, $I] += $R", "c[$I] = $W % 100", "xs[$I] = $R", "ks[$I] += 1", "rows[$I][$I] = $R", "p.x = $R",
            "xs.append($R)", "q.x += $R", "points[$I].x *= 0.5", "q.k = $W", "pair = $W, $R", "z = a[$I] = $R",
            "flag = $T", "a[i], a[j] = a[j], a[i]", "other = points[$I]",
        )  # fmt: skip

    def loop(self, depth):
        name, self.loops = "ijk"[min(depth, 2)], self.loops + 1
        if self.random.random() < 0.15:
            count = f"count{self.loops}"
            lines = [
                f"{count} = 0",
                f"while {count} < 4{self.one('', f' and {self.test(0)}')}:",
                f"    {count} += 1",
            ]
        else:
            heads = [f"{name} in range({self.one('5', '1, 6', '5, 0, -2', 'i', 'j, 4', '0, 6, k + 1')})"] * 6 + [
                f"{name}, x in enumerate(a[:5])", "y, z in zip(b[:4], ks)", f"{name} in reversed(range(4))",
                "other in points", f"{name} in (1, 4, 2)", "v in M[:3, :6]",
                f"{name}, (x, z) in enumerate(zip(xs, c[:3]), 1)",
            ]  # fmt: skip
            lines = [f"for {self.one(*heads)}:"]
        lines += self.block(depth + 1)
        return lines + (["else:", "    " + self.simple()] if self.random.random() < 0.1 else [])

    def block(self, depth, nesting=0):
        lines = []
        for _ in range(self.one(1, 2, 2, 3)):
            chance = self.random.random()
            if chance < 0.2 and depth < 3 and self.loops < 3:
                lines += self.loop(depth)
            elif chance < 0.35 and nesting < 2:
                lines += [f"if {self.test(1)}:", *self.block(depth, nesting + 1)]
                lines += self.one([], ["else:", *self.block(depth, nesting + 1)])
            elif chance < 0.42:
                lines += [
                    f"if {self.test(0)}:",
                    "    " + self.one("break", "continue", "ks[0] = len(str(i))"),
                ]
            else:
                lines.append(self.simple())
        return ["    " + line for line in lines]

    def program(self):
        one = self.one
        setup = SETUP.format(
            seed=self.seed, real=one("float64", "float64", "float32"), whole=one("int64", "int32", "uint8", "int16"),
            other=one(*DTYPES), b=one("a", "a[::-1]", "a + 1", "np.linspace(1, 2, 24)"), turn=one("", "", "", ".T"),
            special=one("a[3] = np.nan", "a[2] = np.inf", "M[1] = 1e30", "a[:3] = -0.0, 0, 0") if self.wildness else "",
        )  # fmt: skip
        lines = [START.format(y=one("1.5", "np.float32(2)", "1"), n=one("5", "np.int64(5)")), *self.loop(0)]
        if self.random.random() < 0.15:
            lines = [
                f"with np.errstate(all={one('ignore', 'raise')!r}, under='ignore'):",
                *["    " + x for x in lines],
            ]
        if self.random.random() < 0.6:
            body = [*lines, "return __import__('sys')._getframe().f_locals"]
            lines = [
                "def main(a, M):",
                *["    " + line for line in body],
                "left = sorted(main(a, M).items())",
            ]
        return setup + "\n".join(lines) + "\n"


EDGES = """\
import math
import numpy as np
WHOLE = [0, 1, -1, 2, 3, -7, 63, 64, 127, -128, 255, 2**15, 2**31 - 1, -2**31, 2**53 + 1, 2**63 - 1, -2**63]
REAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 0.1, -2.5, 7.0, 300.7, 1e-40, 1e-320, 3e38, -1e308, 2.0**63, math.inf, math.nan]
def values(cls):
    with np.errstate(all="ignore"):
        if cls in (int, float, bool):
            return [cls(each) for each in (REAL if cls is float else WHOLE)]
        if cls in (complex, np.complex64, np.complex128):
            return [cls(complex(each, REAL[at * 5 % 17])) for at, each in enumerate(REAL)]
        return list(np.array(REAL if np.dtype(cls).kind == "f" else WHOLE).astype(cls))
def one(x, y, a, b):
    for _ in range(1):
        {statement}
    return r, a
out = []
for x in values({first}):
    for y in values({second}):
        try:
            out.append(one(x, y, np.full(9, x), np.full(9, y)))
        except (ArithmeticError, TypeError, ValueError, RuntimeWarning) as error:
            out.append(repr(error))
"""
OPERATORS = "+ - * / // % & | ^ >> < <= == !=".split()  # noqa: SIM905
FUNCTIONS = (
    "abs int float bool round - ~ + math.floor math.ceil math.sqrt math.exp math.log math.tan math.isnan"
)


def edge_program(seed):
    """One operation, on every pair of awkward values of two types."""
    one = random.Random(seed).choice
    classes = ["int", "float", "bool", "complex", "np.complex64"] + [f"np.{each}" for each in DTYPES]
    first, second = (one(one([classes, ["int", "float", "np.float64", "np.int64"]])) for _ in range(2))
    x, y = one(["xy", "xy", "ab", "ay", "xb"])
    unary = [name for name, each in vars(np).items() if isinstance(each, np.ufunc) and each.nin == 1]
    binary = [name for name, each in vars(np).items() if isinstance(each, np.ufunc) and each.nin == 2]
    statement = one([
        f"r = {x} {one(OPERATORS)} {y}", f"r = {x} {one(OPERATORS)} {y}", f"r = np.{one(binary)}({x}, {y})",
        f"r = np.{one(unary)}({x})", f"r = {one(FUNCTIONS.split())}({x})", f"r = a; a {one(OPERATORS[:9])}= {y}",
        f"r = a[{one(['0', ':'])}] = y", "r = a[:] = b", f"r = {one(['max', 'min', 'divmod', 'complex'])}(x, y)",
        f"r = {x} ** {one(['2', '0.5', '-1', '3', '2.0', 'y if abs(y) < 99 else 1'])}", f"r = np.{one(DTYPES)}(x)",
        f"r = {x} << (y if y < 99 else 1)", f"r = np.where(a, {x}, {y})", "r = np.array([x, y])", "r = a @ a",
        f"a[4] = y; r = a.{one(['sum', 'mean', 'max', 'min', 'argmax', 'argmin', 'any', 'all'])}()",
        f"r = math.{one(['pow', 'atan2', 'fmod', 'copysign'])}(x, y)",
    ])  # fmt: skip
    return EDGES.format(statement=statement, first=first, second=second)


GRID = """\
import numpy as np
rng = np.random.default_rng({seed})
scales = 10.0 ** rng.integers(-{spread}, {spread} + 1, {shape})
u, v, w = ((rng.normal(size={shape}) * scales).astype(np.{real}) for _ in range(3))
row, column, s = u[0].copy(), v[:, 0].copy(), 0.5
{special}
for i in range(3):
"""


def grid_program(seed):
    """Statements that Python would record and fuse, on arrays up to the largest that compile and beyond."""
    one = random.Random(seed).choice

    def whole(depth):
        if not depth:
            return one(["u", "v", "w", "u[::-1]", "(v * row)", "(w - column[:, None])", "(u * s)"])
        a, b = whole(depth - 1), whole(one([0, depth - 1]))
        return one(
            [f"({a} + {b})", f"({a} - {b} / 3)", f"np.tanh({a})", f"np.where({a} > 0, {b}, s)", f"({a} ** 2)"]
        )

    def statement():
        x, y, name = whole(one([0, 1, 2])), one("uvw"), one(["sum", "sum", "mean", "max", "argmin"])
        return one([
            f"{y} = {x} / 2", f"{y} -= {x}", f"{y}[:] = {x}", f"{y}[1:, :-1] = (u[:-1, 1:] + v[1:, :-1]) / 2",
            f"{y}[:, 0] = {y}[:, -1] + column", f"{y} = u.copy()", f"s = np.{name}({x})", f"s = {x}[1:, 1:].{name}()",
            f"row = np.{name}({x}, axis=0)", f"column = {x}.{name}(1)", f"{y} = u - {x}.{name}(-1, keepdims=True)",
            f"column = {x} @ row", f"row = np.dot(column, {x})", f"s = column @ {y}[:, 1]", f"s = {x}.T.{name}()",
        ])  # fmt: skip

    rows = one([2, 9, 16, 40, 121, 300, 600, 1500])
    source = GRID.format(
        seed=seed, shape=(rows, max(one([300, 2500, 9000, 16000, 17000]) // rows, 2)), spread=one([0, 0, 4]),
        real=one(["float64", "float32"]), special=one(["", "", "", "u[1, 1] = np.nan", "v[-1] = 1e30"]),
    )  # fmt: skip
    return source + "".join(f"    {statement()}\n" for _ in range(one([1, 2, 3])))


def check(seed):
    """The trips that machine code made. Odd seeds give a program of edges."""
    if seed % 2:
        return sum(
            loop.trips for loop in compare(edge_program(seed), ["always", "error", "ignore"][seed % 3])
        )
    writer = Writer(seed)
    if seed % 16 == 8:
        with logging_once() if seed % 32 == 8 else nullcontext():
            return sum(loop.trips for loop in compare(grid_program(seed), "ignore"))
    source, action = writer.program(), writer.one("always", "always", "error", "ignore")
    trips = sum(loop.trips for loop in compare(source, action))
    with cramped((writer.one(20, 100, 400, 2000), writer.one(16, 48, 100, 400, 2000))):
        compare(source, action)
    with logging_once(), cramped((writer.one(100, 2000, 1 << 20), writer.one(2000, 1 << 14, 1 << 14))):
        compare(source, action)
    with impatient(writer.one(1, 2, 5, 1000)):
        compare(source, action, "auto")
    return trips


if __name__ == "__main__":
    seed, end, compiled, failures = int(sys.argv[1]), time.monotonic() + float(sys.argv[2]), 0, 0
    while time.monotonic() < end:
        try:
            compiled += check(seed) > 0
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {error}\n")
        seed += 1
    print(f"{seed - int(sys.argv[1])} programs, {compiled} with compiled trips, {failures} failures")
    sys.exit(bool(failures))
