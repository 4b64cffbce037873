"""Casts between all dtypes round once and saturate, by exact arithmetic."""

import math
from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np
import pytest

import shadowarray as xp
from shadowarray._ir import casts, dtypes
from shadowarray._ir.dtypes import KIND
from shadowarray._ir.interpret import interpret
from shadowarray._ir.program import trace
from tests.ir.support import assert_all, converted, edge_values, every_half, identical, random_values


def _rounded(number, dtype):
    if number == 0 or not math.isfinite(number):
        return float(number)
    info, exact = ml_dtypes.finfo(dtype), abs(Fraction(number))
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    nearest = round(exact / step) * step
    return math.copysign(math.inf if nearest > float(info.max) else float(nearest), number)


def _exact_cast(number, dtype):
    kind = KIND[dtype]
    if kind == "b":
        return number != 0
    if kind == "c":
        return complex(*(_rounded(part, dtypes.COMPONENT[dtype]) for part in (number.real, number.imag)))
    if kind == "f":
        return _rounded(number.real, dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if isinstance(number, int):
        return (number - low) % (high - low + 1) + low
    return 0 if math.isnan(number.real) else int(min(max(number.real, low), high))


def _beside_ties_and_limits(dtype):
    """Values that a cast through a middle dtype, or with a limit off by one, gets wrong."""
    ties = [
        (2**bits + odd) << shift
        for bits in (8, 11, 24, 53)
        for odd in (1, 3)
        for shift in (0, 4, 9, 19, 38, 51)
    ]
    whole = [*ties, 65520, *(2**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64))]
    whole += [-number for number in whole]
    if KIND[dtype] in "iu":
        info = np.iinfo(dtype)
        return np.array([n + d for n in whole for d in (-1, 0, 1) if info.min <= n + d <= info.max], dtype)
    centres = np.array(
        [*map(float, whole), 2.0**-25, 3 * 2.0**-25, 2.0**-134, 2.0**-150, 2.0**128 - 2.0**119]
    )
    return converted(
        np.outer(centres, [1, 1 - 2.0**-52, 1 + 2.0**-52, 1 - 2.0**-23, 1 + 2.0**-23]).ravel(), dtype
    )


@cache
def _case(source, target):
    values = np.concatenate(
        [edge_values(source), _beside_ties_and_limits(source), random_values(source, 50, 0)]
    )
    numbers = (converted(values, np.float64) if KIND[source] == "f" else values).tolist()
    return values, np.array([_exact_cast(number, target) for number in numbers], target)


@pytest.mark.parametrize("source", dtypes.ALL, ids=str)
def test_casts_round_once_and_saturate(source, device):
    # The standard forbids dropping an imaginary part.
    for target in (xp.bool, *dtypes.COMPLEXES) if KIND[source] == "c" else dtypes.ALL:
        values, want = _case(source, target)
        got = np.asarray(xp.astype(xp.asarray(values), target).to_device("cpu"))
        assert_all(identical, got, want, (values,), str(target))


def test_float16_is_widened_without_the_instruction():
    halves = every_half(xp.float16)
    (got,) = interpret(trace(casts.float16_bits_to_float32, [xp.uint16]), [halves.view(np.uint16)])
    assert_all(identical, got, halves.astype(np.float32), (halves,))


def test_float16_is_rounded_without_the_instruction():
    ascending = np.append(every_half(xp.float16)[:0x7C00].astype(np.float32), np.float32(65536))
    ties = (ascending[:-1] + ascending[1:]) / 2
    values = np.concatenate([ascending, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values, edge_values(xp.float32), random_values(xp.float32, 50_000, 0)])
    (got,) = interpret(trace(casts.float32_to_float16_bits, [xp.float32]), [values])
    assert_all(identical, got.view(np.float16), converted(values, np.float16), (values,))
