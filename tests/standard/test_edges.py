"""What goes beyond the standard's own demands: NumPy's bits, orders, views and leniency."""

import numpy as np
import pytest

import shadowarray as xp
from conformance.differential import ANY, assert_same, compare, dtypes_of, sample


@pytest.mark.parametrize("dtype", [None, "float16", "float32", "int16", "complex64"])
def test_arange_has_numpys_bits(device, dtype):
    rng = np.random.default_rng(0)
    cases = [
        (5,),
        (2.5,),
        (3, 3),
        (3, 4),
        (3, 5),
        (9, -9, -4),
        (1, 0),
        (-0.0, 4),
        (0.0, -4, -1),
        (0, 1, np.inf),
    ]
    cases += [(start, start + 40 * step, step) for start, step in rng.normal(0, 3, (20, 2)).tolist()]
    for case in cases:
        assert_same(np.asarray(xp.arange(*case, dtype=dtype)), np.arange(*case, dtype=dtype), label=str(case))


def test_arange_counts_large_integers_exactly(device):
    top = (1 << 64) - 1
    assert np.asarray(xp.arange(top, top - 7, -2, dtype=xp.uint64)).tolist() == list(range(top, top - 7, -2))
    assert np.asarray(xp.arange(0, (3 << 60) + 1, 1 << 60)).tolist() == [n << 60 for n in range(4)]


@pytest.mark.parametrize("dtype", [None, "float32", "int32"])
def test_linspace_has_numpys_bits(device, dtype):
    ends = [(0, 1), (3, 3), (0, 5e-324), (np.float32(0.1), 7), *np.random.default_rng(0).normal(0, 9, (5, 2))]
    ends += [(1 - 2j, 0.3j)] * (dtype is None)
    for start, stop in ends:
        for count, endpoint in ((0, True), (1, True), (1, False), (23, True), (23, False)):
            got = xp.linspace(start, stop, count, dtype=dtype, endpoint=endpoint)
            assert_same(np.asarray(got), np.linspace(start, stop, count, dtype=dtype, endpoint=endpoint))


def test_large_ranges_equal_numpys():
    for xs, ns in (
        (xp.arange(0.1, 4e3, 0.07), np.arange(0.1, 4e3, 0.07)),
        (xp.linspace(1, 2, 50_001), np.linspace(1, 2, 50_001)),
    ):
        assert_same(np.asarray(xs), ns)


@pytest.mark.parametrize("dtype", dtypes_of("bfc"))
def test_sorting_is_stable_in_both_directions(device, dtype):
    def order(number):
        real, imag = number.real, number.imag
        return real != real, imag != imag, real if real == real else 0, imag if imag == imag else 0

    values = sample((150,), dtype)
    numbers = [complex(each) for each in values]
    for descending in (False, True):
        want = sorted(range(len(values)), key=lambda at: order(numbers[at]), reverse=descending)
        assert np.asarray(xp.argsort(xp.asarray(values), descending=descending)).tolist() == want
        assert_same(np.asarray(xp.sort(xp.asarray(values), descending=descending)), values[want])


@pytest.mark.parametrize("dtype", dtypes_of("fc"))
def test_each_nan_is_unique_and_the_zeros_are_one(device, dtype):
    x = xp.asarray(np.array([[np.nan, -0.0, 2], [0.0, -np.nan, 2]]).astype(dtype))
    found = xp.unique_all(x)
    assert [np.asarray(each).tolist() for each in found[1:]] == [
        [1, 2, 0, 4],
        [[2, 0, 1], [0, 3, 1]],
        [2, 2, 1, 1],
    ]
    for values in (found.values, xp.unique_values(x), xp.unique_counts(x).values):
        assert_same(np.asarray(values), np.array([-0.0, 2, np.nan, np.nan]).astype(dtype))


def test_sets_of_nothing_and_of_one(device):
    for shape in ((0, 3), ()):
        compare(lambda xp, a, shape=shape: (*xp.unique_all(a(*shape)), *xp.unique_counts(a(*shape))), "int8")


@pytest.mark.parametrize("dtype", dtypes_of(ANY))
def test_isin_is_equality(device, dtype):
    values, members = sample((40,), dtype), sample((6,), dtype, 1)
    want = np.array([any(value == member for member in members.tolist()) for value in values.tolist()])
    assert_same(np.asarray(xp.isin(xp.asarray(values), xp.asarray(members), invert=True)), ~want)


def test_integers_with_no_common_dtype_are_searched_exactly(device):
    big = (1 << 63) - 1
    signed, unsigned = [-1, 5, big - 1], [5, big - 2, big, (1 << 64) - 1]
    x, y = xp.asarray(signed), xp.asarray(unsigned, dtype=xp.uint64)
    assert np.asarray(xp.isin(x, y)).tolist() == [False, True, False]
    assert np.asarray(xp.isin(y, x)).tolist() == [True, False, False, False]
    assert np.asarray(xp.searchsorted(x, y)).tolist() == [1, 2, 3, 3]
    assert np.asarray(xp.searchsorted(y, x, side="right")).tolist() == [0, 1, 2]
    assert [int(xp.searchsorted(y, wanted)) for wanted in (-1, big, 1 << 70)] == [0, 2, 4]
    assert not xp.isin(-1, y) and not xp.any(xp.isin(y, -1))


LIKE_NUMPY = {
    "lists": lambda xp, a: xp.concat([a(2), [1, 2], np.ones(2, np.float32)]),
    "stack an array": lambda xp, a: xp.stack(a(2, 3), axis=1),
    "take flat": lambda xp, a: (xp.take(a(2, 3).T, [[5, 0], [1, 1]]), xp.take(a(2), []), xp.take(a(2), 1)),
    "fill beyond int64": lambda xp, a: xp.full(2, 1 << 63),
    "squeeze all": lambda xp, a: xp.squeeze(a(1, 2, 1), axis=None),
    "fill with an array": lambda xp, a: (
        xp.full((2, 3), a(3)),
        xp.full(2, np.float32(1)),
        xp.full_like(a(2), a()),
    ),
    "diff": lambda xp, a: (xp.diff(a(9) > 1), xp.diff(a(2, 3), prepend=0, append=1.5)),
    "roll twice": lambda xp, a: (
        xp.roll(a(5), (1, 2), axis=(0, 0)),
        xp.roll(a(5), (1, 2)),
        xp.roll(a(2, 3), 1, axis=(0, 1)),
    ),
    "triangle of a vector": lambda xp, a: xp.tril(a(3)),
    "sort flat": lambda xp, a: xp.sort(a(2, 3), axis=None),
    "repeat by one count": lambda xp, a: (xp.repeat(a(3), [2]), xp.repeat(a(), np.int8(3))),
    "search floats in integers": lambda xp, a: xp.searchsorted(xp.arange(5), [2.5, np.nan]),
}


@pytest.mark.parametrize("name", LIKE_NUMPY)
def test_what_numpy_allows_works(device, name):
    compare(LIKE_NUMPY[name], "int32", strict=False)


def test_views_write_through(device):
    x = xp.zeros((2, 3))
    xp.expand_dims(x, 0)[0, 0, 0] = 1
    xp.moveaxis(x, 0, 1)[1, 0] = 2
    xp.squeeze(x[:1], 0)[2] = 3
    xp.unstack(x)[1][0] = 4
    xp.broadcast_arrays(x, xp.ones(3))[0][1, 1] = 5
    repeated = xp.broadcast_to(x[1], (2, 3))
    x[1, 2] = 6
    assert np.asarray(x).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert np.asarray(repeated).tolist() == [[4, 5, 6]] * 2
    with pytest.raises(ValueError, match="read-only"):
        repeated[0, 0] = 0


def test_other_results_are_copies_even_when_nothing_changes(device):
    x = xp.asarray([1, 2, 3])
    results = [
        xp.roll(x, 0),
        xp.roll(x, 3, axis=0),
        xp.tile(x, (1,)),
        xp.repeat(x, 1),
        xp.concat([x]),
        xp.sort(x),
    ]
    results += [xp.stack([x]), *xp.meshgrid(x), xp.unique_values(x), xp.full(3, x), x[xp.asarray(1)]]
    for result in results:
        result[...] = 0
    assert np.asarray(x).tolist() == [1, 2, 3]


def test_results_stay_on_the_device_of_their_operands():
    x = xp.asarray([[2, 1], [1, 0]], device="triton-interpreter")
    results = [xp.zeros_like(x), xp.empty_like(x), xp.tril(x), xp.take(x, [0]), xp.diff(x, prepend=0), x[[0]]]
    results += [
        *xp.unique_all(x),
        *xp.unique_counts(x),
        xp.searchsorted(x[0], 1),
        xp.repeat(x, [1, 2], axis=0),
    ]
    results += [xp.isin([1], x), xp.full(2, x[0])]
    assert {str(result.device) for result in results} == {"triton-interpreter"}


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_of_tied_extremes_wins_in_any_layout(fusing_device, dtype, name):
    rng = np.random.default_rng(0)
    if "float" in dtype:
        tiny = np.finfo(dtype).smallest_subnormal
        pools = [
            [np.inf],
            [-np.inf],
            [0.0, -0.0],
            [0.0, -0.0, tiny, -tiny],
            [np.inf, -np.inf, np.nan, -np.nan],
        ]
    else:
        least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        pools = [[least], [most], [least, 1, most]]
    for pool in pools:
        a = np.full((37, 150), pool[0], dtype)
        a.flat[rng.integers(a.size, size=300)] = rng.choice(np.array(pool, dtype), 300)
        x = xp.asarray(a, copy=True)
        for view, axis in [
            (lambda m: m, None),
            (lambda m: m.T, None),
            (lambda m: m[:, ::-1], 1),
            (lambda m: m, 0),
        ]:
            assert_same(
                getattr(xp, name)(view(x), axis=axis), np.asarray(getattr(np, name)(view(a), axis=axis))
            )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_every_narrow_integer_is_divided_by_a_number_as_in_numpy(fusing_device, dtype):
    a = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    x, near_powers = xp.asarray(a, copy=True), [2**bits + step for bits in range(17) for step in (-1, 0, 1)]
    divisors = set(a.tolist()) - {0}
    if fusing_device != "cpu" or a.size > 256:
        divisors &= {7, -10, *near_powers, *(-each for each in near_powers)}
    with np.errstate(over="ignore"):
        for divisor in divisors:
            assert_same(x // divisor, a // divisor)
            assert_same(x % divisor, a % divisor)
