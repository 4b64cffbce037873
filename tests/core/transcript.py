"""Print what many calls give, bit for bit, so that the two cores can be compared: `python -m tests.core.transcript`."""

import hashlib
import inspect
import itertools
import operator
import warnings

import numpy as np

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._core import Handle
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


def name_of(function):
    return getattr(function, "__name__", "item")


def values(dtype, *shape):
    numbers = np.resize([3, 0, -7.5, 1, 120, -0.0, 2.25], shape)
    return ns.astype(ns.asarray(numbers + 1j if np.dtype(dtype).kind == "c" else numbers), dtype)


def described(value):
    if isinstance(value, list | tuple):
        return [described(each) for each in value]
    if not isinstance(value, Handle):
        return repr(value)
    host = np.array(value)
    if host.dtype.kind in "fcV":
        host[host != host] = np.nan
    digest = hashlib.sha1(host.tobytes()).hexdigest()
    return (
        type(value).__name__,
        str(value.dtype),
        value.shape,
        [step for step, n in zip(value.strides, value.shape) if (n > 1 and value.size) or ns is xp],
        value.flags.writeable,
        ns is snp or value.base is None,
        digest,
    )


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
    for name, dtype in itertools.product(ARITHMETIC + COMPARISONS, DTYPES if ns is xp else DTYPES[::2]):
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
            show(f"{a} {name} {b}", getattr(operator, f"__{name}__"), ns.asarray(a), ns.asarray(b))


def conversions():
    for dtype in DTYPES:
        x = values(dtype, 7)
        for function in (
            abs,
            operator.neg,
            operator.pos,
            operator.inv,
            ns.sign,
            ns.round,
            ns.isnan,
            np.floor,
            list,
        ):
            show(f"{dtype} {function.__name__}", function, x)
        for function, at in itertools.product(
            (bool, int, float, operator.index, operator.methodcaller("item")), (1, 2, slice(1))
        ):
            show(f"{dtype} {name_of(function)} {at}", function, x[at])
        for other in DTYPES:
            show(f"{dtype} as {other}", x[::2].astype, other)
            show(f"{dtype} = {other}", assigned, x.copy(), slice(None), values(other, 7))
        for scalar in SCALARS:
            show(f"{dtype}[1] = {scalar!r}", assigned, x.copy(), 1, scalar)
            show(f"full {dtype} {scalar!r}", ns.full, (2, 2), scalar, dtype=dtype)
            show(f"where {dtype} {scalar!r}", ns.where, x == 0, x, scalar)
    for *arguments, dtype in itertools.product(
        [-5, 0, -0.0, 7.0], [-6, 7, 20.5], [-3, 0, 1, 4.0], [None, int, float]
    ):
        show(f"arange {arguments} {dtype}", ns.arange, *arguments, dtype=dtype)
    for first, second, dtype in itertools.product(
        SCALARS, SCALARS[::3], [None, bool, np.int8, xp.uint64, float, complex]
    ):
        show(f"asarray {first!r} {second!r} {dtype}", ns.asarray, [first, second], dtype=dtype)
        show(f"asarray {first!r} {dtype}", ns.asarray, first, dtype=dtype, device="cpu")
    for shape in (3, (), (2, 0), -1, (2, -1), (-1, -1), (5, 5), True, (1, 24, 1), [24], 24.0):
        show(f"ones {shape}", ns.ones, shape)
        show(f"reshape {shape}", values(xp.int8, 4, 6).reshape, shape)


def subscripts():
    x = values(xp.float64, 4, 3, 2)
    for keys in itertools.chain(*(itertools.product(KEYS, repeat=count) for count in range(4))):
        show(f"get {keys}", x.__getitem__, keys)
        show(f"set {keys}", assigned, x.copy(), keys, x[0, 0])
    slices = [slice(None, -2), slice(2, None), slice(-3, None, -1), slice(1, -1), slice(3, 4)]
    for first, second in itertools.product(slices, repeat=2):
        x = ns.arange(64).reshape(8, 8)
        show(f"overlap {first} {second}", lambda x, a, b: [operator.iadd(x[a], x[b]), x], x, first, second)
        show(f"overlap {first} {second}", lambda x, a, b: assigned(x, (a, a), x.T[b, b]), x, first, second)


def beside_numpys_arrays():
    m = np.arange(12.0).reshape(3, 4)
    others = [m, m[::-1], m[0], m[:, :1], m.T, m[:0], m.astype(">f8"), m.astype("i2"), m > 4, m.astype(str)]
    others += [
        np.array([2, -1]),
        np.array([0, 3]),
        np.array([-4]),
        np.array([], int),
        np.array([[0], [3]], np.int32),
        np.array([1, 0], np.uint32),
        np.array(1, np.int8),
        np.array(True),
        m[:, 0] > 4,
        np.broadcast_to(m[0], (3, 4)),
    ]
    for (at, other), x in itertools.product(enumerate(others), [ns.asarray(m + 1), ns.ones((3, 4))[:0]]):
        for function in (operator.sub, operator.isub, operator.getitem, operator.matmul, np.less):
            show(f"{name_of(function)} {at}", function, x.copy(), other)
        show(f"reflected {at}", operator.sub, other, x)
        show(f"assigned {at}", assigned, x.copy(), ..., other)
        show(f"key {at}", lambda x, key: x[ns.asarray(key)], x, other)
    show("empty product", operator.matmul, ns.ones((2, 0)), ns.ones((0, 3)))


def reductions_and_products():
    x = ns.asarray(np.random.default_rng(0).standard_normal((4, 3, 2)))
    for name, options, each in itertools.product(REDUCTIONS, OPTIONS, (x, x.T)):
        show(f"{name} {options}", getattr(ns, name), each, **options)
    for dtype, size in itertools.product(
        [xp.float32, xp.float64, xp.complex128, xp.int16, xp.bool], (1, 9, 70)
    ):
        m = ns.astype(ns.asarray(np.random.default_rng(0).standard_normal((size, size)) * 9), dtype)
        views = [m, m.T, m[::-1], m[:1], m[:, :1], m[0], m[:, 0], m[0, ::-1], m[:, ::2]]
        for (i, a), (j, b) in itertools.product(enumerate(views), repeat=2):
            show(f"matmul {dtype} {size} {i} {j}", operator.matmul, a, b)
    for size in (16_383, 16_384, 70_001):
        a, b = ns.asarray(np.random.default_rng(0).standard_normal((2, size)))
        for number, other in enumerate([b, b * 2, b[::-1], np.array(b)]):
            show(f"matmul of vectors {size} {number}", operator.matmul, a, other)


def layouts_and_loans():
    m = ns.asarray(np.arange(24.0).reshape(4, 6), copy=True)
    cube = m.reshape(2, 3, 4)
    arrays = [
        m,
        m.T.copy().T,
        m[::-1, ::2],
        m[0],
        m[:, :1],
        ns.broadcast_to(m[0], (4, 6)),
        m[0, 0, ...],
        cube.T,
    ]
    arrays += [cube[:, ::-1], np.asarray(m).T.copy().T]
    for at, x in enumerate(arrays):
        for function in (
            ns.exp,
            ns.zeros_like,
            ns.array,
            ns.copy,
            ns.sort,
            ns.ravel,
            ns.nonzero,
            ns.flip,
            ns.unique,
        ):
            show(f"{function.__name__} {at}", function, x)
        for function, axis in itertools.product((ns.sum, ns.cumsum, ns.argmax, ns.split, ns.roll), (0, 1, 2)):
            show(f"{function.__name__} {at} {axis}", function, x, axis)
        show(f"astype {at}", x.astype, np.float32)
        for other_at, other in enumerate(arrays):
            show(f"{at} - {other_at}", operator.sub, x, other)
            show(f"{at} joins {other_at}", ns.concatenate, (x, other))
            show(f"{at} into {other_at}", lambda x, out: ns.multiply(x, 2, out=out), x, ns.array(other))
    for state in ("ignore", "raise"):
        with np.errstate(all=state):
            show(state, operator.truediv, m, 0)
            show(state, assigned, m.astype(np.float32), 0, 1e300)
    for write in (
        lambda x: ns.copyto(x, 1),
        lambda x: x.sort(),
        lambda x: ns.flip(x).fill(2),
        lambda x: x.view(np.int64).fill(3),
    ):
        x = ns.arange(5000.0, 0, -1) + 0
        reader = ns.asarray(x[1:]) * 2
        show("write", lambda: [x[0], write(x), reader, x])  # noqa: B023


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
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", np.exceptions.ComplexWarning)
    for ns in (xp, snp):  # noqa: B007
        for part in (operators, conversions, subscripts, beside_numpys_arrays, reductions_and_products):
            part()
    for part in (layouts_and_loans, signatures, programs):
        part()
