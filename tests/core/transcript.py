"""Print what many calls give, bit for bit, so that the two cores can be compared: `python -m tests.core.transcript`."""

import hashlib
import inspect
import itertools
import operator
import warnings

import numpy as np

import shadowarray as xp
from shadowarray._ir.dtypes import ALL as DTYPES
from tests.programs.generator import generate
from tests.programs.reference import Machine

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]
SCALARS = [
    True,
    0,
    2,
    -1,
    127,
    128,
    256,
    -129,
    2**31,
    2**53 + 1,
    2**63,
    -(2**63),
    2**64,
    -0.0,
    0.5,
    2.7,
    -2.7,
    1e39,
]
SCALARS += [
    float("nan"),
    2j,
    np.float32(1.1),
    np.float64(2),
    np.int64(300),
    np.uint8(7),
    np.True_,
    np.array(5),
    np.array(1.5, np.float32),
]
KEYS = [0, -1, 3, 4, np.int64(1), np.uint64(2), True, None, ..., 1.0, 2**70]
KEYS += [slice(None), slice(1, None, 2), slice(None, None, -1), slice(9, 2), slice(-9, 2**70), slice(0, 1, 0)]
REDUCTIONS = ["sum", "mean", "max", "any", "argmin", "var", "count_nonzero", "cumulative_sum"]
OPTIONS = [{}, {"axis": 0}, {"axis": -1, "keepdims": True}, {"axis": (0, 2)}, {"axis": True}, {"axis": 3}]
OPTIONS += [{"dtype": xp.float32}, {"correction": 1}, {"correction": 24}]


def values(dtype, *shape):
    numbers = np.resize([3, 0, -7.5, 1, 120, -0.0, 2.25], shape)
    return xp.astype(xp.asarray(numbers + 1j * (dtype.kind == "c")), dtype)


def described(value):
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    if not isinstance(value, xp.Array):
        return repr(value)
    host = np.array(value)
    if host.dtype.kind in "fcV":
        host[host != host] = np.nan
    digest = hashlib.sha1(host.tobytes()).hexdigest()
    return str(value.dtype), value.shape, value.strides, value.flags.writeable, value.base is None, digest


def show(label, function, *arguments, **options):
    try:
        outcome = described(function(*arguments, **options))
    except Exception as error:
        outcome = repr(error)
    print(label, outcome)


def assigned(x, key, value):
    x[key] = value
    return x


def operators():
    for name, dtype in itertools.product(ARITHMETIC + COMPARISONS, DTYPES):
        function, x = getattr(operator, f"__{name}__"), values(dtype, 7)
        in_place = getattr(operator, f"__i{name}__", function)
        for other in [*SCALARS, *(values(each, 7)[::-1] for each in DTYPES)]:
            label = f"{name} {dtype} {getattr(other, 'dtype', other)!r}"
            if name in ("mul", "truediv") and "complex" in label and dtype not in (xp.float64, xp.complex64):
                continue  # Each would be a compile.
            show(label, function, x, other)
            show(label, function, other, x[2])
            show(label, in_place, x.copy(), other)
    for dtype, exponent in itertools.product(
        [xp.int64, xp.uint8, xp.float32, xp.complex128], [2, 2.0, 3, 0, 0.5, -1, -2, True]
    ):
        show(f"pow {dtype} {exponent!r}", pow, values(dtype, 7), exponent)
        show(f"rpow {dtype} {exponent!r}", pow, exponent, values(dtype, 7))
    for a, b in itertools.product([1.5, 2**62, 0, -np.inf, np.nan], repeat=2):
        for name in ARITHMETIC[:4] + COMPARISONS:
            show(f"{a} {name} {b}", getattr(operator, f"__{name}__"), xp.asarray(a), xp.asarray(b))


def conversions():
    for dtype in DTYPES:
        x = values(dtype, 7)
        for function in (
            abs,
            operator.neg,
            operator.pos,
            operator.inv,
            xp.sign,
            xp.round,
            xp.isnan,
            np.floor,
            list,
        ):
            show(f"{dtype} {function.__name__}", function, x)
        for function, at in itertools.product(
            (bool, int, float, operator.index, xp.Array.item), (1, 2, slice(1))
        ):
            show(f"{dtype} {function.__name__} {at}", function, x[at])
        for other in DTYPES:
            show(f"{dtype} as {other}", x[::2].astype, other)
            show(f"{dtype} = {other}", assigned, x.copy(), slice(None), values(other, 7))
        for scalar in SCALARS:
            show(f"{dtype}[1] = {scalar!r}", assigned, x.copy(), 1, scalar)
            show(f"full {dtype} {scalar!r}", xp.full, (2, 2), scalar, dtype=dtype)
            show(f"where {dtype} {scalar!r}", xp.where, x == 0, x, scalar)
    for *arguments, dtype in itertools.product(
        [-5, 0, -0.0, 7.0], [-6, 7, 20.5], [-3, 0, 1, 4.0], [None, int, float]
    ):
        show(f"arange {arguments} {dtype}", xp.arange, *arguments, dtype=dtype)
    for first, second, dtype in itertools.product(
        SCALARS, SCALARS[::3], [None, bool, np.int8, xp.uint64, float, complex]
    ):
        show(f"asarray {first!r} {second!r} {dtype}", xp.asarray, [first, second], dtype=dtype)
        show(f"asarray {first!r} {dtype}", xp.asarray, first, dtype=dtype, device="cpu")
    for shape in (3, (), (2, 0), -1, (2, -1), (-1, -1), (5, 5), True, (1, 24, 1), [24], 24.0):
        show(f"ones {shape}", xp.ones, shape)
        show(f"reshape {shape}", values(xp.int8, 4, 6).reshape, shape)


def subscripts():
    x = values(xp.float64, 4, 3, 2)
    for keys in itertools.chain(*(itertools.product(KEYS, repeat=count) for count in range(4))):
        show(f"get {keys}", x.__getitem__, keys)
        show(f"set {keys}", assigned, x.copy(), keys, x[0, 0])
    slices = [slice(None, -2), slice(2, None), slice(-3, None, -1), slice(1, -1), slice(3, 4)]
    for first, second in itertools.product(slices, repeat=2):
        x = xp.arange(64).reshape(8, 8)
        show(f"overlap {first} {second}", lambda x, a, b: [operator.iadd(x[a], x[b]), x], x, first, second)
        show(f"overlap {first} {second}", lambda x, a, b: assigned(x, (a, a), x.T[b, b]), x, first, second)


def beside_numpys_arrays():
    m = np.arange(12.0).reshape(3, 4)
    others = [m, m[::-1], m[0], m[:, :1], m.T, m[:0], m.astype(">f8"), m.astype("i2"), m > 4, m.astype(str)]
    others += [np.array([2, -1]), np.array([[0], [3]], np.int32), m[:, 0] > 4, np.broadcast_to(m[0], (3, 4))]
    for (at, other), x in itertools.product(enumerate(others), [xp.asarray(m + 1), xp.ones((3, 4))[:0]]):
        for function in (operator.sub, operator.isub, operator.getitem, operator.matmul, np.less):
            show(f"{function.__name__} {at}", function, x.copy(), other)
        show(f"reflected {at}", operator.sub, other, x)
        show(f"assigned {at}", assigned, x.copy(), ..., other)
        show(f"key {at}", lambda x, key: x[xp.asarray(key)], x, other)
    show("empty product", operator.matmul, xp.ones((2, 0)), xp.ones((0, 3)))


def reductions_and_products():
    x = xp.asarray(np.random.default_rng(0).standard_normal((4, 3, 2)))
    for name, options, each in itertools.product(REDUCTIONS, OPTIONS, (x, x.T)):
        show(f"{name} {options}", getattr(xp, name), each, **options)
    for dtype, size in itertools.product(
        [xp.float32, xp.float64, xp.complex128, xp.int16, xp.bool], (1, 9, 70)
    ):
        m = xp.astype(xp.asarray(np.random.default_rng(0).standard_normal((size, size)) * 9), dtype)
        views = [m, m.T, m[::-1], m[:1], m[:, :1], m[0], m[:, 0], m[0, ::-1], m[:, ::2]]
        for (i, a), (j, b) in itertools.product(enumerate(views), repeat=2):
            show(f"matmul {dtype} {size} {i} {j}", operator.matmul, a, b)


def signatures():
    for owner, names in ((xp, xp.__all__), (xp.Array, [name for name in dir(xp.Array) if name[0] != "_"])):
        for name in names:
            member = getattr(owner, name)
            print(name, inspect.isroutine(member) and inspect.signature(member), repr(inspect.getdoc(member)))


def programs():
    for seed in range(60):
        xp.set_fusion("always" if seed % 2 else "auto")
        machine = Machine(on_numpy=False)
        for statement in generate(seed, large=seed % 4 == 0):
            if not statement.startswith("disturbed"):
                show(f"{seed} {statement}", machine.run, statement)
        show(seed, sorted, machine.arrays())
        show(seed, list, machine.arrays().values())


if __name__ == "__main__":
    warnings.simplefilter("error", np.exceptions.ComplexWarning)
    for part in (
        operators,
        conversions,
        subscripts,
        beside_numpys_arrays,
        reductions_and_products,
        signatures,
        programs,
    ):
        part()
