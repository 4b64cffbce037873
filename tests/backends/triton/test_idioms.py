"""What a GPU spells in its own way must still give NumPy's bits."""

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._ir import dtypes
from tests.backends.triton.support import assert_same_bits, fetch, put
from tests.ir.support import edge_values, random_values

ROW = 16


def divided_by_rows(a, b, device):
    """Each row of `a` over its element of `b`. The maximum of a row of copies is one number for the row."""
    copies = put(np.repeat(b[:, None], ROW, 1), device)
    quotients = put(a, device) / xp.max(copies, axis=1, keepdims=True)
    assert "divide_by_shared(" in xp.explain(quotients).source
    return quotients


def nearest_to_ties(divisor, bits):
    """Integers of `bits` bits whose quotients by an odd one come nearest to halfway between two floats."""
    for shift in (bits, bits + 1):
        for miss in range(-7, 8, 2):
            tie = -miss * pow(divisor, -1, 1 << shift) % (1 << shift) | 1 << bits
            yield (divisor * tie + miss) >> shift


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_quotients_that_are_hardest_to_round(on, dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    bits = info.nmant + 1
    divisors = [(1 << bits) - 1 - 2 * step for step in range(40)]
    divisors += [int(each) | 1 for each in rng.integers(1 << info.nmant, 1 << bits, 600)]
    a = np.array([list(nearest_to_ties(divisor, bits)) for divisor in divisors], dtype)
    b = np.array(divisors, dtype)
    # Some rows go to the ends of the range, where the remainder or the reciprocal loses bits.
    ends = [0, 0, 0, info.minexp - bits, info.minexp - 20, info.minexp + 3 - bits, info.maxexp - bits]
    with np.errstate(all="ignore"):
        a, b = np.ldexp(a, rng.choice(ends, (b.size, 1))), np.ldexp(b, rng.choice(ends, b.size))
        assert_same_bits(divided_by_rows(a, b, on), a / b[:, None])


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float64], ids=str)
def test_quotients_of_edge_values_and_random_bits(on, dtype):
    edges = edge_values(dtype)
    row = np.resize(edges, -(-edges.size // ROW) * ROW).reshape(-1, ROW)
    a = np.concatenate([np.tile(row, (edges.size, 1)), random_values(dtype, 300 * ROW, 0).reshape(-1, ROW)])
    b = np.concatenate([np.repeat(edges, len(row)), random_values(dtype, 300, 1)])
    with np.errstate(all="ignore"):
        assert_same_bits(divided_by_rows(a, b, on), a / b[:, None])
        for scalar in (3.0, -1e-3, -0.0, np.inf):
            assert_same_bits(put(row, on) / scalar, row / dtype.type(scalar))


@pytest.mark.parametrize("stored", [False, True])
def test_a_float16_nan_keeps_its_sign(on, stored):
    signs = np.array([0xFE00, 0x7E00, 0xFC01, 0x8000, 0x3C00], "uint16").view("float16")
    ones = np.ones(5, "float16")
    x, one = put(signs, on), put(ones, on)
    made = {
        "itself": (x, signs),
        "chosen": (xp.where(one > 0, x, one), signs),
        "given": (xp.copysign(abs(x), x), signs),
        "widened": (xp.astype(x, xp.float32), signs),
        "narrowed": (xp.astype(put(signs.astype("float32"), on), xp.float16), signs),
    }
    for name, (got, want) in made.items():
        if stored:
            xp.evaluate(got)
        assert_same_bits(xp.signbit(got), np.signbit(want), name)
        assert fetch(xp.copysign(one, got)).tolist() == np.copysign(ones, want).tolist(), name
    assert_same_bits(xp.copysign(one, -np.nan), -ones)


def test_bfloat16_is_rounded_by_one_conversion(on):
    values = np.concatenate([edge_values(dtypes.float32), random_values(dtypes.float32, 500, 0)])
    ties = (values.view("uint32") & 0xFFFF0000 | 0x8000).view("float32")
    values = np.concatenate([values, ties])
    rounded = xp.astype(put(values, on), xp.bfloat16)
    assert "round_to_bfloat16(" in xp.explain(rounded).source
    with np.errstate(all="ignore"):
        assert_same_bits(rounded, values.astype(dtypes.bfloat16))
