import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._calls.division import by_fixed_divisor
from shadowarray._ir import ops
from tests.ir.support import quietly

DIVISORS = [1, 2, 3, 7, 10, 127, 128, 255, 641, 2**15, 2**16 - 1, 2**16 + 1, 2**30, 2**30 + 1, 2**31 - 1]
INTEGERS = [xp.int8, xp.uint8, xp.int16, xp.uint16, xp.int32, xp.uint32, xp.int64, xp.uint64]


def numerators(dtype, divisor):
    """The limits, and both sides of the multiples next to them and to zero: a magic number fails there."""
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    centres = [low, high, *((limit // divisor + k) * divisor for limit in (low, 0, high) for k in (-1, 0, 1))]
    near = [n for centre in centres for n in range(centre - 2, centre + 3) if low <= n <= high]
    return np.append(
        np.array(near, dtype), np.random.default_rng(0).integers(low, high, 100 - len(near), dtype)
    )


def test_python_integers_divide_as_in_python():
    for divisor in [*DIVISORS, *np.random.default_rng(0).integers(1, 2**31, 100).tolist()]:
        fixed = xp.FixedDivisor(divisor)
        for n in [*numerators(np.int32, divisor).tolist(), 2**31, -(2**31) - 1, 10**30, -(10**30)]:
            assert fixed.divmod(n) == (fixed.div(n), fixed.mod(n)) == divmod(n, divisor)
        assert fixed.magic < 2**32
        assert (((2**31 - 1) * fixed.magic >> 32) + 2**31 - 1) >> fixed.shift == (2**31 - 1) // divisor


def test_arrays_divide_as_in_python(device):
    for divisor in DIVISORS:
        host = numerators(np.int32, divisor)
        for got, want in zip(xp.FixedDivisor(divisor).divmod(xp.asarray(host)), np.divmod(host, divisor)):
            assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("operation", [operator.floordiv, operator.mod])
def test_operators_take_any_scalar_with_one_kernel(fusing_device, dtype, operation):
    limits = np.iinfo(dtype)
    large = [2**power + step for power in (31, 32, 62, 63, 64) for step in (-1, 0, 1)]
    divisors = [sign * each for each in (*DIVISORS, *large, 10**18 + 9) for sign in (1, -1)]
    with xp.profile() as work:
        for divisor in (each for each in divisors if limits.min <= each <= limits.max):
            host = numerators(dtype, divisor)
            got = operation(xp.asarray(host), divisor)
            assert_array_equal(got, quietly(operation, host, divisor), strict=True)
    assert work.compiles <= 1
    assert "fixed_" in repr(work)


@pytest.mark.parametrize(
    ("dtype", "divisor"), [(xp.int32, 0), (xp.int8, 128), (xp.uint8, -1), (xp.int64, 2**63), (xp.bool, 1)]
)
def test_other_divisions_are_left_to_the_general_op(dtype, divisor):
    assert by_fixed_divisor(ops.FLOOR_DIVIDE, xp.ones(100_000, dtype=dtype), divisor) is None


def test_bad_input():
    for divisor in (0, -3, 2**31):
        with pytest.raises(ValueError, match="FixedDivisor: the divisor must be from 1"):
            xp.FixedDivisor(divisor)
    with pytest.raises(TypeError, match="FixedDivisor: the divisor must be an integer"):
        xp.FixedDivisor(2.0)
    with pytest.raises(TypeError, match=r"FixedDivisor\.mod: .* got dtype int64"):
        xp.FixedDivisor(3).mod(xp.asarray([1]))
