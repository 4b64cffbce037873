"""Reducers that users write."""

import math
import pickle
from collections import namedtuple

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import shadowarray as xp
from shadowarray._ir import dtypes


def merge_exponentials(a, b):
    top = xp.maximum(a[0], b[0])
    return top, a[1] * xp.exp(a[0] - top) + b[1] * xp.exp(b[0] - top)


# Its merge gives NaN for two fresh states, so it must never see them.
LOG_SUM_EXP = xp.Reducer(
    lambda: (-math.inf, 0.0),
    lambda state, x: merge_exponentials(state, (x, 1.0)),
    merge_exponentials,
    lambda state: state[0] + xp.log(state[1]),
)
TOTAL = xp.Reducer(0, xp.add, xp.add)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((5, 3), 1), ((9, 7), 0), ((3, 17), -1), ((600, 3), 0), ((2, 5000), 1), ((5, 2, 6), (0, 2)), ((), None)],
)
def test_log_sum_exp(device, shape, axis):
    host = np.asarray(np.random.default_rng(0).normal(1000, 3, shape), np.float32)
    got = xp.reduce(LOG_SUM_EXP, xp.asarray(host), axis=axis, keepdims=True)
    want = scipy.special.logsumexp(host.astype(float), axis=axis, keepdims=True).reshape(got.shape)
    assert (got.dtype, got.ndim) == (xp.float32, host.ndim)
    assert_allclose(got, want, rtol=1e-7)


def test_producer_and_consumer_fuse_and_a_second_call_compiles_nothing(fusing_device):
    host = np.random.default_rng(0).standard_normal((4, 40))
    x = xp.asarray(host, copy=True)
    for _ in range(2):
        with xp.profile() as work:
            got = np.asarray(xp.exp(2 * x - xp.reduce(LOG_SUM_EXP, 2 * x, axis=1, keepdims=True)))
    assert (work.kernels, work.compiles, work.fallbacks) == (1, 0, 0)
    assert_allclose(got, scipy.special.softmax(2 * host, axis=1), rtol=1e-14)


def test_the_thread_count_does_not_matter():
    x = xp.asarray(np.random.default_rng(0).standard_normal(1_000_003))
    results = set()
    for threads in (1, 2, 5):
        xp.set_num_threads(threads)
        results.add(float(xp.reduce(LOG_SUM_EXP, x)))
    assert len(results) == 1


def test_no_elements_give_the_finished_init(device):
    assert_array_equal(xp.reduce(LOG_SUM_EXP, xp.zeros((2, 0)), axis=1), [-np.inf] * 2, strict=True)
    assert xp.reduce(LOG_SUM_EXP, xp.zeros((2, 0)), axis=0).shape == (0,)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_dtype_is_summed_without_wrapping_or_stalling(dtype):
    got = xp.reduce(TOTAL, xp.ones(4096, dtype=dtype))
    assert got.dtype == (dtype if dtypes.KIND[dtype] in "fc" or dtype == xp.uint64 else xp.int64)
    assert complex(got) == 4096


def test_named_state_several_results_and_init_by_dtype(device):
    Range = namedtuple("Range", "low high seen_odd")

    def init(dtype):
        limits = xp.iinfo(dtype)
        return Range(xp.asarray(limits.max, dtype=dtype), np.array(limits.min, dtype), False)

    def merge(a, b):
        return xp.minimum(a.low, b.low), xp.maximum(a.high, b.high), a.seen_odd | b.seen_odd

    spread = xp.Reducer(init, lambda state, x: merge(state, Range(x, x, x % 2 == 1)), merge)
    x = xp.asarray([[4, -128, 6] * 7, [127, 0, 2] * 7], dtype=xp.int8)
    with xp.profile() as work:
        results = xp.reduce(spread, x, axis=1)
        xp.evaluate(results)
    if xp.get_fusion() == "always":  # Otherwise an array this small is not deferred.
        assert work.kernels == 1
    for got, want in zip(
        results, [np.int8([-128, 0]), np.int8([6, 127]), np.array([False, True])], strict=True
    ):
        assert_array_equal(got, want, strict=True)


def test_state_dtypes_widen_until_they_settle(device):
    def step(state, x):
        count, mean = state
        count += 1
        return count, mean + (x - mean) / count

    def merge(a, b):
        return a[0] + b[0], a[1] + (b[1] - a[1]) * b[0] / (a[0] + b[0])

    host = np.arange(40) * (1 + 2j)
    count, mean = xp.reduce(xp.Reducer((0, 0), step, merge), xp.asarray(host, dtype=xp.complex64))
    assert (count.dtype, int(count), mean.dtype) == (xp.int64, 40, xp.complex128)
    assert complex(mean) == pytest.approx(host.mean(), rel=1e-14)


def test_any_elementwise_function_can_be_traced(device):
    def term(namespace, x):
        parts = namespace.real(x) ** 2 + namespace.clip(namespace.imag(x), -0.5, 0.5) + abs(x)
        return namespace.where(parts > 1, parts // 0.25, namespace.ones_like(parts)) * np.float32(3)

    host = np.random.default_rng(0).standard_normal((30, 2)) @ [1, 1j]
    got = xp.reduce(xp.Reducer(0.0, lambda total, x: total + term(xp, x), xp.add), xp.asarray(host))
    assert_array_equal(got, term(np, host).sum(), strict=True)


def test_closures_are_read_at_each_call():
    above = xp.Reducer(0, lambda count, x: count + (x > limit), xp.add)
    for limit in (2, 7, xp.asarray(4.5)):
        assert int(xp.reduce(above, xp.arange(10))) == 9 - int(limit)


@pytest.mark.parametrize(
    "step",
    [
        lambda total, x: total + x if x > 0 else total,
        lambda total, x: max(total, x),
        lambda total, x: total + math.exp(x),
        lambda total, x: total + np.asarray(x),
        lambda total, x: total + (x > 0 and x < 1),
    ],
)
def test_needing_a_traced_value_points_to_where(fusion_mode, step):
    with pytest.raises(TypeError, match=r"xp\.where"):
        xp.reduce(xp.Reducer(0, step, xp.add), xp.ones(3))


@pytest.mark.parametrize(
    ("functions", "error", "message"),
    [
        (((0, 0), lambda s, x: s[0] + x, lambda a, b: a), TypeError, "step must give .* a tuple of 2"),
        ((0, xp.add, lambda a, b: (a, b)), TypeError, "merge must give .* a number"),
        ((0, lambda s, x: None, xp.add), TypeError, "step must give a number"),
        (((0, (0, 0)), xp.add, xp.add), TypeError, "init must give a number or a flat tuple"),
        ((np.zeros(2), xp.add, xp.add), ValueError, "init must give single numbers"),
        ((0, lambda s, x: s + xp.sum(x[None]), xp.add), TypeError, "only elementwise"),
        ((0, lambda s, x: s + x * xp.ones(2), xp.add), ValueError, "single elements"),
        ((0, xp.add, 3), TypeError, "Reducer: merge must be a function"),
    ],
)
def test_a_malformed_reducer_gets_a_clear_error(functions, error, message):
    with pytest.raises(error, match=message):
        xp.reduce(xp.Reducer(*functions), xp.ones(3))


def test_values_cannot_pass_between_functions():
    kept = []
    reducer = xp.Reducer(0.0, lambda s, x: kept.append(x) or s, lambda a, b: a + kept[0])
    with pytest.raises(ValueError, match="through the state"):
        xp.reduce(reducer, xp.ones(3))


def test_built_in_reducers_and_their_gradients(device):
    x = xp.asarray([[1e17, 3.0, -1e17, 3.0], [5.0, 2.0, 5.0, 2.0]], dtype=xp.float32)
    for name, gradient in [
        ("sum", [[1, 1, 1, 1], [1, 1, 1, 1]]),
        ("max", [[1, 0, 0, 0], [1, 0, 1, 0]]),
        ("min", [[0, 0, 1, 0], [0, 1, 0, 1]]),
    ]:
        reducer = pickle.loads(pickle.dumps(getattr(xp.Reducer, name)))
        result = xp.reduce(reducer, x, axis=1, keepdims=True)
        assert_array_equal(result, getattr(xp, name)(x, axis=1, keepdims=True), strict=True)
        assert_array_equal(reducer.partial_grad(result, x), np.float32(gradient), strict=True)
