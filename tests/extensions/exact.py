"""Sums and variances in exact arithmetic, and distances from them in ULPs."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

_fraction = np.frompyfunc(Fraction, 2, 1)


def as_integers(host):
    """Python integers, and the denominator that they share."""
    significands, exponents = np.frexp(host.astype(np.float64))
    least = min(int(exponents.min()) - 53, 0)
    whole = np.ldexp(significands, 53).astype(np.int64).astype(object)
    return whole << (exponents - 53 - least).astype(object), 1 << -least


def _root(square):
    """A square root that is right to 200 bits."""
    return Fraction(math.isqrt(square.numerator * square.denominator << 400), square.denominator << 200)


def statistics(host, axis, correction=0):
    """The sum, mean, var and std, as arrays of fractions."""
    whole, unit = as_integers(host)
    first, second = (np.ravel(np.sum(x, axis=axis, keepdims=True)) for x in (whole, whole * whole))
    count = host.size // first.size
    variance = _fraction(count * second - first * first, count * (count - correction) * unit * unit)
    return {
        "sum": _fraction(first, unit),
        "mean": _fraction(first, count * unit),
        "var": variance,
        "std": np.frompyfunc(_root, 1, 1)(variance),
    }


def ulps(got, exact):
    """The distance of each float from its exact value. An infinity is right if the value overflows."""
    info = ml_dtypes.finfo(got.dtype)
    distances = []
    for value, want in zip(got.astype(np.float64).ravel().tolist(), np.ravel(exact), strict=True):
        if not math.isfinite(value):
            overflows = abs(want) > Fraction(float(info.max)) and value == (
                math.inf if want > 0 else -math.inf
            )
            distances.append(0 if overflows else math.inf)
            continue
        exponent = math.frexp(max(abs(float(want)), float(info.smallest_normal)))[1]
        distances.append(float(abs(Fraction(value) - want) / Fraction(2) ** (exponent - 1 - info.nmant)))
    return np.array(distances)
