"""What every approximation is made of: polynomials, long constants and rounding to integers."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..scalar import Operand, Value, fma
from .basic import format_of


def horner(x: Value, coefficients: Sequence[Operand]) -> Value:
    """The polynomial with these coefficients, lowest first, in the fewest instructions."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """As accurate as `horner`. Long ones take one more instruction, for a chain half as deep."""
    if len(coefficients) < 7:
        return horner(x, coefficients)
    pairs = [horner(x, coefficients[start : start + 2]) for start in range(2, len(coefficients), 2)]
    return horner(x, [*coefficients[:2], horner(x * x, pairs)])


def split(number: Fraction, like: Value, count: int = 2) -> list[float]:
    """Floats of the dtype of `like` whose sum is nearly a positive `number`.

    All are positive, so that multiplying each by a zero or an infinity gives terms of one sign.
    """
    terms = []
    for _ in range(count):
        term = like.dtype.type(float(number))
        if Fraction(float(term)) > number:
            term = np.nextafter(term, like.dtype.type(0))
        terms.append(float(term))
        number -= Fraction(terms[-1])
    return terms


def rounder(like: Value, offset: int = 0) -> float:
    """Adding this rounds a float to an integer, and leaves that plus `offset` in the low bits."""
    return 1.5 * 2.0 ** format_of(like).fraction_bits + offset
