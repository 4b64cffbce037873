"""The logistic function, its inverse, and the terms of entropies."""

import math

from ..math.basic import fast_two_sum, format_of, isfinite, isnan
from ..math.exponential import exp
from ..math.logarithm import decompose, log, log1p, log_of_parts
from ..program import rarely
from ..scalar import Value, fma, select


def expit(x: Value) -> Value:
    falling = exp(-abs(x))
    return select(x < 0, falling, 1) / (1 + falling)


def _log_of_quotient(quotient: Value, residual: Value, numerator: Value) -> Value:
    """Near 1, the rounding error of a quotient is much of its logarithm. `residual` is what it left over."""
    correction = residual / numerator
    return log_of_parts(*decompose(quotient), select(isfinite(correction), correction, 0))


def logit(p: Value) -> Value:
    rest, rest_low = fast_two_sum(p.like(1), -p)
    odds = p / rest
    return _log_of_quotient(odds, fma(-odds, rest_low, fma(-odds, rest, p)), p)


def xlogy(x: Value, y: Value) -> Value:
    return select((x == 0) & ~isnan(y), 0, x * log(y))


def xlog1py(x: Value, y: Value) -> Value:
    return select((x == 0) & ~isnan(y), 0, x * log1p(y))


def entr(x: Value) -> Value:
    # Zeros are common here, and the logarithm takes a slower path for them.
    return select(x < 0, -math.inf, select(x == 0, 0, -x * log(select(x == 0, 1, x))))


def _difference_of_logs(x: Value, y: Value) -> Value:
    return log(x) - log(y)


def rel_entr(x: Value, y: Value) -> Value:
    inside = (x > 0) & (y > 0)
    ratio = select(inside, x / y, 1)
    extreme = ~((ratio >= format_of(x).least_normal) & (ratio < math.inf))
    usual = _log_of_quotient(ratio, fma(-ratio, y, x), x)
    (logarithm,) = rarely(extreme, _difference_of_logs, (x, y), (usual,))
    outside = select(isnan(x) | isnan(y), math.nan, select((x == 0) & (y >= 0), 0, x.like(math.inf)))
    return select(inside, x * logarithm, outside)
