"""Derive the polynomials of `shadowarray/_ir/special_coefficients.py`, and write that file.

The fitting is that of `derive_coefficients.py`. Most functions are fitted in a variable that sends their
singularities, and infinity, far from the interval.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
from derive_coefficients import PRECISION, Fit, derive

TARGET = Path(__file__).parents[1] / "shadowarray" / "_ir" / "special" / "coefficients.py"


class Table(NamedTuple):
    """`point(t)` gives the wanted `P(t)`, and the change in it that would change the function by 100%."""

    name: str
    formula: str
    point: Callable
    spans: dict[str, tuple[float, float, int]]  # For each dtype: the interval, and the number of terms.


def both(low, high, single, double):
    return {"float32": (low, high, single), "float64": (low, high, double)}


def erf_centre(square):
    ratio = mp.erf(mp.sqrt(square)) / mp.sqrt(square)
    return ratio - 1, ratio


def erf_tail(t):
    # The cap keeps the far end, which hardly matters, near enough for errors to stay linear.
    return mp.log(mp.erfc(t + 1)), min(mp.erf(t + 1) / mp.erfc(t + 1), 1e13)


def gaussian_tail(centre, width, height):
    def point(t):
        x = centre * (1 + t) / (1 - t)
        value = (x + centre) * height * mp.erfc(x / mp.sqrt(width)) * mp.exp(x * x / width)
        return value, value

    return point


def inverse_erf(w):
    """`erfinv(x)` and `x`, for `w = -log(1 - x^2)`."""
    x = mp.sqrt(-mp.expm1(-w))
    log_of_gap = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_of_gap, mp.sqrt(w)), x


def erfinv_centre(w):
    y, x = inverse_erf(w)
    return y / x - 1, y / x


def erfinv_tail(t):
    w = (t + mp.mpf(7) / 16) ** -4
    ratio = inverse_erf(w)[0] / mp.sqrt(w)
    return ratio - 1, ratio


def gammaln_centre(t):
    x = 2 * (1 + t) / (1 - t)
    value = mp.loggamma(x) / ((x - 1) * (x - 2))
    return value, value


def gammaln_tail(square):
    x = 1 / mp.sqrt(square)
    return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x, mp.loggamma(x) * x


@cache
def digamma_root():
    return mp.findroot(mp.digamma, 1.46)


def digamma_centre(t):
    x = (2 + 4 * t) / (1 - t)
    value = mp.digamma(x) * x / (x - digamma_root())
    return value, value


def digamma_tail(square):
    x = 1 / mp.sqrt(square)
    return (mp.digamma(x) - mp.log(x) + 0.5 / x) / square, mp.digamma(x) / square


TABLES = [
    Table("ERF", "erf(x) = x + x P(x^2)", erf_centre, both(0, 1, 7, 13)),
    Table("ERF_TAIL", "erf(x) = 1 - exp(P(x - 1))", erf_tail, {"float32": (0, 3, 7), "float64": (0, 5, 18)}),
    Table(
        "ERFC",
        "erfc(x) = exp(-x^2) P((x - 3) / (x + 3)) / (x + 3)",
        gaussian_tail(3, 1, 1),
        {"float32": (-1, 0.58, 10), "float64": (-1, 0.81, 23)},
    ),
    Table(
        "NDTR",
        "ndtr(-x) = exp(-x^2 / 2) P((x - 4) / (x + 4)) / (x + 4)",
        gaussian_tail(4, 2, 0.5),
        both(-1, 1, 12, 26),
    ),
    Table(
        "ERFINV",
        "erfinv(x) = x + x P(w), where w = -log(1 - x^2)",
        erfinv_centre,
        both(0, 6, 11, 24),
    ),
    Table(
        "ERFINV_TAIL",
        "erfinv(x) = sqrt(w) + sqrt(w) P(w^(-1/4) - 7/16)",
        erfinv_tail,
        {"float32": (-0.125, 0.202, 11), "float64": (-0.247, 0.202, 40)},
    ),
    Table(
        "GAMMALN",
        "gammaln(x) = (x - 1) (x - 2) P((x - 2) / (x + 2))",
        gammaln_centre,
        both(-0.6, 0.6, 15, 33),
    ),
    Table(
        "GAMMALN_TAIL",
        "gammaln(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
        gammaln_tail,
        both(0, 1 / 64, 2, 5),
    ),
    Table(
        "DIGAMMA",
        "digamma(x) = (x - root) P((x - 2) / (x + 4)) / x",
        digamma_centre,
        both(-0.5, 0.5, 14, 29),
    ),
    Table(
        "DIGAMMA_TAIL",
        "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2",
        digamma_tail,
        both(0, 1 / 64, 2, 6),
    ),
]


def lines_of(table):
    point = cache(table.point)
    yield f"\n# {table.formula}"
    yield f"{table.name} = {{"
    for dtype, (low, high, length) in table.spans.items():
        # A fit weighs errors by its function, so the scale stands in for that and the head takes it out.
        scale, head = (lambda t: point(t)[1]), (lambda t: point(t)[1] - point(t)[0])
        fit = Fit(table.name, table.formula, scale, head, lambda t: 1, 1, low, high, {})
        coefficients, error = derive(fit, length, PRECISION[dtype])
        yield f"    {dtype}: (  # Relative error 2^{float(mp.log(error, 2)):.1f} on [{low}, {high}]"
        yield from (f"        {float(coefficient)!r}," for coefficient in coefficients)
        yield "    ),"
    yield "}"


def source():
    lines = [
        '"""Constants and polynomials, lowest term first. Written by tools/derive_special.py."""',
        "\nfrom fractions import Fraction\n\nfrom .dtypes import float32, float64\n",
    ]
    with mp.workprec(400):
        constants = {"DIGAMMA_ROOT": digamma_root(), "LOG_ROOT_TWO_PI": mp.log(2 * mp.pi) / 2}
        lines += [f'{name} = Fraction("{mp.nstr(value, 60)}")' for name, value in constants.items()]
        lines += [line for table in TABLES for line in lines_of(table)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(source())
