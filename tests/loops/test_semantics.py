"""Each program does what it does without compiled loops, and machine code makes the trips that it should."""

import itertools

import pytest

from tests.loops.support import compare, cramped, impatient, logging_once, outcome

START = "import math, random, types\nimport numpy as np\n"
# The program, and the fewest trips of its first loop that must be compiled.
CASES = {
    "a sum that changes its type": ("s = 0\nfor x in np.linspace(0, 1, 50, dtype=np.float32): s += x", 50),
    "max gives either operand": ("a = np.arange(9.0) - 4\nout = []\nfor x in a: out.append(max(x, 0))", 9),
    "a big integer": ("n = 1\nfor i in range(70): n *= 3", 39),
    "a scalar that wraps and warns": ("n = np.int8(100)\nfor i in range(40): n += np.int8(3)", 38),
    "integers compare exactly": ("out = []\nfor n in range(2**53 - 3, 2**53 + 3): out.append(n == 2.0**53)", 4),
    "an index out of range": ("a = np.zeros(9)\nfor i in range(-9, 20):\n a[0] += 1\n a[i] += i", 18),
    "a division by zero": ("a = np.arange(9.0) - 4\nfor i in range(9): a[i] = 1 / a[i]", 8),
    "a warning in a slice": ("a = np.ones((5, 20))\na[3, 17] = 0\nfor i in range(5): a[i] = 1 / a[i]", 4),
    "overlapping slices": ("a = np.arange(40.0)\nfor i in range(5):\n a[1:] += a[:-1]\n a[:] = a[::-1]", 5),
    "an array that outlives many others": (
        "y = np.ones(300)\nfor i in range(900):\n y = y * 0.5 + i\n if i % 400 == 1: z, pair = y + 1, (i, y[3:])", 900
    ),
    "a write through a variable, and then an error": (
        "a, b = np.ones(9), np.ones(9)\nfor i in range(12):\n v = a if i % 2 else b\n v[1:] += i\n v[i] *= 2", 9
    ),
    "swapped arrays": (
        "u, v = a, b = np.ones(9), np.zeros(9)\nfor i in range(7):\n v[1:] = u[:-1] + i\n u, v = v, u", 7
    ),
    "views of a new array": ("for i in range(5):\n a = np.ones((3, 4)) * i\n b = c = a[1]\n d = a[1]\nb[0] = 9", 5),
    "a pending reader": ("a = np.arange(9000.0)\nb = np.sin(a) + a\nfor i in range(9): a[i] = -1\nb = b[:12] + 0", 9),
    "a list that grows": ("xs = [1]\nfor x in xs:\n if len(xs) < 30: xs.append(x * 1.5)", 30),
    "a shared float": ("y = 1.5 + len('a')\nxs = [y] * 5\nfor i in range(20): xs[i % 5] += 1.0", 20),
    "a rare print": ("s = 0\nfor i in range(30):\n s += i\n if i % 10 == 9: s += len(str(s))", 27),
    "else and break": ("for i in range(9):\n for j in range(5):\n  if i == j: break\n else: k = i", 9),
    "a while": ("n, steps = 27, 0\nwhile n != 1:\n n = n // 2 if n % 2 == 0 else 3 * n + 1\n steps += 1", 111),
    "a callee's global": ("def f():\n global s\n s += k\ns = 0\nfor k in range(9): f()", 9),
    "a global and a comprehension share a name": (
        "z = [k for k in 'ab']\ndef f(): return k\ndef g():\n global k\n y = [k for k in 'ab']\n"
        " for k in range(5): s = f()\n"
        " return s\nout = g()\nfor k in range(9): out += f()",
        14,
    ),
    "only the sign of a zero changes": ("z, x = complex(1, -0.0), -0.0\nfor i in range(3): z, x = z + 0j, x + 0", 3),
    "a reversed range": ("out = []\nfor n, i in enumerate(reversed(range(2, 19, 2))): out.append(n // (i - 4))", 7),
    "a sum of a generator": ("a, k = np.arange(9.0), 5\nfor i in range(9): s = sum(a[k] * i for k in range(k)) + k", 9),
    "a callee is rebound": (
        "def g(f):\n s = 0\n for i in range(9): s += f(i)\n return s\nout = [g(lambda x: x), g(lambda x: -x), g(abs)]",
        27,
    ),
    "closures of one code": (
        "def make(k):\n return lambda x: x * k\ndef g(f):\n s = 0\n for i in range(9): s += f(i)\n return s\n"
        "out = [g(make(2)), g(make(3))]",
        18,
    ),
    "a closure shares a variable": (
        "def g():\n f = lambda: k\n s = k = 0\n for k in range(9): s += f()\n return s\nout = g()", 0
    ),
    "a stale local of a callee": ("def f(i):\n if i < 3: t = i\n return t\nfor i in range(9): s = f(i)", 3),
    "a later operand writes": (
        "a = np.ones(9)\ndef f():\n a[0] += 1\n return 1\nfor i in range(5): b = a * 2 + f()", 5
    ),
    "settings": (
        "d, n, s = {'dt': 0.5}, types.SimpleNamespace(k=3, a=np.ones(4)), 0\n"
        "for i in range(9): s += d['dt'] * n.k * n.a[1]",
        9,
    ),
    "slots": (
        "class P:\n __slots__ = ('x',)\n def step(self): self.x += 0.5\nps = [P() for _ in range(9)]\n"
        "for p in ps[:7]: setattr(p, 'x', 1)\nfor p in ps: p.step()",
        7,
    ),
    "complex numbers": ("z = 0j\nfor i in range(30): z = z * z + complex(-0.4, 0.3) if abs(z) < 2 else 0j", 30),
    "sums of every length": (
        "a, out = np.sin(np.arange(300.0)) * 10.0 ** (np.arange(300) % 40), []\nb = (a[:99] / 1e9).astype('f')\n"
        "for n in range(1, 90):\n out.append(a[:n].sum() - a[:3 * n:3].mean())\n out.append(b[:n].sum())\n"
        " out.append((b[n::-1] - b[:n + 1]).sum())\n out.append(b[n::-1].mean())",
        89,
    ),
    "products": (
        "a, out = np.sin(np.arange(2500.0)).reshape(50, 50), []\nfor n in range(2, 50):\n"
        " out.append(a[n, :n] @ a[:n, n] + np.dot(np.flip(a[1, :n]), a[2, :n]) + (a[:n, :n] @ a[0, :n])[1])",
        48,
    ),
    "draws": (
        "rng, out = np.random.default_rng(1), []\nnp.random.seed(2)\nrandom.seed(3)\nfor i in range(700):\n"
        " x = rng.normal() + rng.integers(9) + np.random.randn() + np.random.randint(2, 7) + random.uniform(1, 2)\n"
        " out.append(x * np.random.rand() * random.random() * np.random.normal(scale=2))\n"
        " if i % 3 == 0: x = len(str(i))",
        466,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_program(name):
    source, fewest = CASES[name]
    assert sum(loop.trips for loop in compare(START + source)) >= fewest
    compare(START + source, "error")
    with cramped((60, 48)):
        compare(START + source)
    with logging_once():
        assert sum(loop.trips for loop in compare(START + source)) >= fewest


NUMBERS = [
    "3",
    "-2.5",
    "True",
    "np.uint8(200)",
    "np.int32(-7)",
    "np.float32(0.1)",
    "np.float64(3)",
    "np.True_",
]


@pytest.mark.parametrize("operator", ["+", "*", "/", "//", "%", "**", "<", "&", "<<"])
def test_an_operator_on_every_pair_of_types(operator):
    pairs = list(itertools.product(NUMBERS, repeat=2))
    branches = "".join(
        f"  if i == {at}: out.append(x{NUMBERS.index(a)} {operator} x{NUMBERS.index(b)})\n"
        for at, (a, b) in enumerate(pairs)
    )
    source = START + "".join(f"x{at} = {each}\n" for at, each in enumerate(NUMBERS))
    source += f"def one(first):\n for i in range(first, first + 1):\n{branches}"
    source += f"out = []\nfor n in range({len(pairs)}):\n"
    source += " try: one(n)\n except (TypeError, ValueError, OverflowError) as error: out.append(str(error))"
    assert sum(loop.trips for loop in compare(source)) >= 10


def test_a_loop_that_keeps_meeting_nan_is_compiled_for_that():
    source = (
        START
        + "a = np.full(2_000_000, np.nan)\ns = np.float64(0)\nfor i in range(len(a)): s = a[i] * 2 + s\ndel a"
    )
    with impatient(10):
        _, (loop,) = outcome(source, "auto")
    assert loop.trips > 100_000


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_sums_have_the_order_of_kernels_for_every_shape(dtype):
    source = f"""{START}
rng, out = np.random.default_rng(0), []
def sums(x, flat):
    for _ in range(1):
        out.append(x.sum())
        out.append(np.mean(x[:, 1:] * 3))
        out.append(flat.sum())
        out.append(flat[::-1].mean())
        out.append(np.linalg.norm(flat))
    for _ in range(1):
        last = x.sum(axis=2)
    for _ in range(1):
        first = np.sum(x * 3, axis=(0, 1), keepdims=True)
    out.extend([last, first])
for shape in [(2, 2, 3), (3, 5, 9), (40, 11, 11), (121, 11, 11), (9, 12, 129), (2, 2, 4001), (2, 60, 130)]:
    # Terms of all sizes that cancel, so that a sum is nothing but its rounding errors.
    x = rng.normal(size=shape) * 10.0 ** rng.integers(-25, 15, shape)
    x = x - x[::-1]
    x = x - x[..., ::-1]
    sums(x.astype(np.{dtype}), x.ravel().astype(np.{dtype}))
"""
    assert [loop.trips for loop in compare(source)][1:] == [7, 7, 6]
