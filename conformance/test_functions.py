"""Every function of the main namespace, against NumPy and array-api-strict, on every route."""

import pytest

from conformance.differential import ANY, compare, dtypes_of, dtypes_to_try
from conformance.test_names import FUNCTIONS

REAL, NUMERIC, FLOATING = "iuf", "iufc", "fc"
# For each set of dtype kinds, the functions that take it.
EXACT_UNARY = {
    NUMERIC: "negative positive conj real round isfinite isinf isnan",
    REAL: "abs sign square ceil floor trunc",
    "f": "signbit sqrt reciprocal",
    "c": "imag",
    "biu": "bitwise_invert",
    "b": "logical_not",
}
EXACT_BINARY = {
    ANY: "equal not_equal",
    NUMERIC: "add subtract",
    REAL: "multiply greater greater_equal less less_equal remainder",
    "iu": "floor_divide bitwise_left_shift bitwise_right_shift",
    "f": "divide copysign",
    "biu": "bitwise_and bitwise_or bitwise_xor",
    "b": "logical_and logical_or logical_xor",
}
# These get everyday values: the libraries differ on the special ones, which tests/ir has.
CLOSE_UNARY = {
    FLOATING: "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 sin sinh tan tanh",
    "c": "abs sign square sqrt reciprocal",
}
CLOSE_BINARY = {
    NUMERIC: "pow",
    REAL: "maximum minimum",
    "f": "atan2 hypot logaddexp floor_divide nextafter",
    "c": "multiply divide",
}


def rows(table):
    return [(name, kinds) for kinds, names in table.items() for name in names.split()]


def reductions(name, **options):
    def call(xp, a):
        x, function = a(3, 4, 5), getattr(xp, name)
        several = 1 if name.startswith("arg") else (0, -1)
        return function(x, **options), function(x, axis=several, keepdims=True, **options)

    return call


def ascending(xp, a):
    return xp.sort(a(20))


def search_with_sorter(xp, a):
    x = a(20)
    return xp.searchsorted(x, a(9), sorter=xp.argsort(x))


def without_zeros(xp, x):
    """NumPy may keep either of 0 and -0 as the unique value, and put NaNs in any order."""
    return xp.where((x == 0) | (x != x), xp.ones_like(x), x) if xp.isdtype(x.dtype, "numeric") else x


def unique(name):
    return lambda xp, a: getattr(xp, name)(without_zeros(xp, a(5, 8)))


EXACT = {
    "all": (ANY, reductions("all")),
    "any": (ANY, reductions("any")),
    "arange": (REAL, lambda xp, a: xp.arange(3, 40, 4, dtype=a.dtype)),
    "argmax": (REAL, reductions("argmax")),
    "argmin": (REAL, reductions("argmin")),
    "asarray": (ANY, lambda xp, a: xp.asarray([[True, False]], dtype=a.dtype)),
    "astype": (ANY, lambda xp, a: (xp.astype(a(9, dtype="bool"), a.dtype), xp.astype(a(9), xp.complex128))),
    "broadcast_arrays": (ANY, lambda xp, a: xp.broadcast_arrays(a(3, 1), a(4), a())),
    "broadcast_to": (ANY, lambda xp, a: xp.broadcast_to(a(3, 1), (2, 3, 4))),
    "clip": (REAL, lambda xp, a: xp.clip(a(4, 5), 2, 5)),
    "concat": (ANY, lambda xp, a: xp.concat([a(3, 2), a(3, 0), a(4, 3).T], axis=-1)),
    "concat-flat": (ANY, lambda xp, a: xp.concat([a(3, 2).T, a(), a(4)], axis=None)),
    "concat-many": ("if", lambda xp, a: xp.concat([a(size % 3, 2) for size in range(16)])),
    "count_nonzero": (ANY, reductions("count_nonzero")),
    "diff": (NUMERIC, lambda xp, a: xp.diff(a(4, 5), axis=0, prepend=a(2, 5), append=a(1, 5))),
    "diff-repeated": ("iu", lambda xp, a: [xp.diff(a(2, 5), n=n) for n in (0, 3, 7)]),
    "empty": (ANY, lambda xp, a: xp.zeros_like(xp.empty((2, 3), dtype=a.dtype))),
    "empty_like": (ANY, lambda xp, a: xp.zeros_like(xp.empty_like(a(2, 3)))),
    "expand_dims": (ANY, lambda xp, a: (xp.expand_dims(a(2, 3), -1), xp.expand_dims(a(2, 3), (3, 0)))),
    "eye": (ANY, lambda xp, a: [xp.eye(3, 5, k=k, dtype=a.dtype) for k in (0, -1, 2, 1 << 40)]),
    "flip": (ANY, lambda xp, a: (xp.flip(a(2, 3)), xp.flip(a(2, 3), axis=1))),
    "full": (ANY, lambda xp, a: (xp.full((2, 3), True, dtype=a.dtype), xp.full(2, 1.5), xp.full((), 3))),
    "full_like": (NUMERIC, lambda xp, a: xp.full_like(a(2, 3), 7)),
    "linspace": (FLOATING, lambda xp, a: xp.linspace(-1, 2.2, 7, dtype=a.dtype)),
    "meshgrid": (
        NUMERIC,
        lambda xp, a: [*xp.meshgrid(a(2), a(3), a(4)), *xp.meshgrid(a(2), a(3), indexing="ij")],
    ),
    "moveaxis": (ANY, lambda xp, a: xp.moveaxis(a(2, 3, 4, 5), (0, -1), (2, 0))),
    "ones": (ANY, lambda xp, a: (xp.ones((2, 3), dtype=a.dtype), xp.ones(0))),
    "ones_like": (ANY, lambda xp, a: xp.ones_like(a(2, 3))),
    "permute_dims": (ANY, lambda xp, a: xp.permute_dims(a(2, 3, 4), (2, 0, 1))),
    "repeat": (
        ANY,
        lambda xp, a: (xp.repeat(a(2, 3).T, 2), xp.repeat(a(2, 3), 3, axis=0), xp.repeat(a(2), 0)),
    ),
    "repeat-each": (ANY, lambda xp, a: xp.repeat(a(2, 3), xp.asarray([2, 0, 3], dtype=xp.uint16), axis=1)),
    "reshape": (ANY, lambda xp, a: (xp.reshape(a(4, 3).T, (2, -1)), xp.reshape(a(1), ()))),
    "roll": (ANY, lambda xp, a: (xp.roll(a(3, 4), -5), xp.roll(a(3, 4), (1, 6), axis=(0, -1)))),
    "roll-nowhere": ("f", lambda xp, a: (xp.roll(a(3, 4), 4, axis=1), xp.roll(a(0, 2), 1), xp.roll(a(), 1))),
    "squeeze": (ANY, lambda xp, a: xp.squeeze(a(1, 3, 1, 1), axis=(0, -1))),
    "stack": (ANY, lambda xp, a: (xp.stack([a(2, 3), a(2, 3)], axis=-2), xp.stack([a(), a(), a()]))),
    "take": (ANY, lambda xp, a: xp.take(a(3, 4, 2), a.positions(4, 7), axis=1)),
    "take_along_axis": (ANY, lambda xp, a: xp.take_along_axis(a(1, 4, 3), a.positions(4, 2, 6, 1), axis=1)),
    "tile": (ANY, lambda xp, a: (xp.tile(a(3, 2).T, (2, 1, 3)), xp.tile(a(2, 3), (2,)), xp.tile(a(2), (0,)))),
    "tril": (ANY, lambda xp, a: [xp.tril(a(2, 3, 4), k=k) for k in (0, -1, 9)]),
    "triu": (ANY, lambda xp, a: [xp.triu(a(4, 3), k=k) for k in (0, 1, -9)]),
    "unstack": (ANY, lambda xp, a: (*xp.unstack(a(2, 3), axis=1), *xp.unstack(a(2)))),
    "where": (ANY, lambda xp, a: xp.where(a(3, 1, dtype="bool"), a(4), a(3, 4))),
    "zeros": (ANY, lambda xp, a: (xp.zeros((2, 3), dtype=a.dtype), xp.zeros(()))),
    "zeros_like": (ANY, lambda xp, a: xp.zeros_like(a(2, 3))),
}
# These go to a library, whose gaps are in single dtypes.
EXACT_IN_EVERY_DTYPE = {
    "argsort": (REAL, lambda xp, a: (xp.argsort(a(3, 20)), xp.argsort(a(20, 2), axis=0, descending=True))),
    "isin": ("iu", lambda xp, a: (xp.isin(a(4, 5), a(2, 2)), xp.isin(a(9), a(0)))),
    "isin-scalar": ("i", lambda xp, a: (xp.isin(a(9), 3), xp.isin(3, a(9)))),
    "nonzero": (ANY, lambda xp, a: xp.nonzero(a(4, 5).T)),
    "searchsorted": (
        REAL,
        lambda xp, a: [xp.searchsorted(ascending(xp, a), a(4, 5), side=s) for s in ("left", "right")],
    ),
    "searchsorted-sorter": (REAL, search_with_sorter),
    "searchsorted-scalar": ("if", lambda xp, a: xp.searchsorted(ascending(xp, a), 3)),
    "sort": (REAL, lambda xp, a: xp.sort(a(40, 2), axis=0)),
    "unique_all": (ANY, unique("unique_all")),
    "unique_counts": ("biuf", unique("unique_counts")),
    "unique_inverse": ("biuf", unique("unique_inverse")),
    "unique_values": (REAL, lambda xp, a: xp.sort(unique("unique_values")(xp, a))),
}
CLOSE = {
    "cumulative_prod": (NUMERIC, lambda xp, a: xp.cumulative_prod(a(3, 6), axis=1, include_initial=True)),
    "cumulative_sum": (NUMERIC, lambda xp, a: xp.cumulative_sum(a(6, 3) + 3, axis=0, include_initial=True)),
    "max": (REAL, reductions("max")),
    "mean": (FLOATING, lambda xp, a: xp.mean(xp.abs(a(3, 4, 5)), axis=(0, 2))),
    "min": (REAL, reductions("min")),
    "prod": (NUMERIC, lambda xp, a: xp.prod(a(3, 6), axis=1)),
    "std": ("f", reductions("std", correction=1)),
    "sum": (NUMERIC, lambda xp, a: (xp.sum(a(3, 4) + 3, axis=0), xp.sum(a(0, 2), axis=0))),
    "var": ("f", reductions("var")),
}
TESTED_ELSEWHERE = {
    "test_data_types.py": "broadcast_shapes can_cast finfo iinfo isdtype result_type",
    "test_linalg.py": "matmul matrix_transpose tensordot vecdot",
    "test_names.py": "__array_namespace_info__",
    "tests/calls": "from_dlpack",
}
# Both sides round, and a complex function takes several steps.
ULPS = 8


def test_every_function_has_a_test():
    tables = (EXACT_UNARY, EXACT_BINARY, CLOSE_UNARY, CLOSE_BINARY, TESTED_ELSEWHERE)
    tested = {*EXACT, *EXACT_IN_EVERY_DTYPE, *CLOSE, *(name for table in tables for name, _ in rows(table))}
    assert set(FUNCTIONS) <= tested


@pytest.mark.parametrize(("name", "kinds"), rows(EXACT_UNARY))
def test_exact_unary(device, name, kinds):
    for dtype in dtypes_to_try(kinds, name):
        compare(lambda xp, a: getattr(xp, name)(a(8, 9)), dtype)


@pytest.mark.parametrize(("name", "kinds"), rows(EXACT_BINARY))
def test_exact_binary(device, name, kinds):
    for dtype in dtypes_to_try(kinds, name):
        compare(lambda xp, a: getattr(xp, name)(a(12, 1), a(17)), dtype, awkward="shift" not in name)


@pytest.mark.parametrize(("name", "kinds"), rows(CLOSE_UNARY))
def test_close_unary(device, name, kinds):
    for dtype in dtypes_to_try(kinds, name):
        compare(lambda xp, a: getattr(xp, name)(a(30)), dtype, ulps=ULPS, awkward=False)


@pytest.mark.parametrize(("name", "kinds"), rows(CLOSE_BINARY))
def test_close_binary(device, name, kinds):
    for dtype in dtypes_to_try(kinds, name):
        compare(lambda xp, a: getattr(xp, name)(a(5, 1), a(6)), dtype, ulps=ULPS, awkward=False)


@pytest.mark.parametrize("name", EXACT)
def test_exact(device, name):
    kinds, call = EXACT[name]
    for dtype in dtypes_to_try(kinds, name):
        compare(call, dtype)


@pytest.mark.parametrize("name", EXACT_IN_EVERY_DTYPE)
def test_exact_in_every_dtype(device, name):
    kinds, call = EXACT_IN_EVERY_DTYPE[name]
    for dtype in dtypes_of(kinds):
        compare(call, dtype)


@pytest.mark.parametrize("name", CLOSE)
def test_close(device, name):
    kinds, call = CLOSE[name]
    for dtype in dtypes_to_try(kinds, name):
        compare(call, dtype, ulps=ULPS, awkward=False)
