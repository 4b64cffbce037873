"""Derive the polynomials, tables and constants of `shadowarray/_ir/math/coefficients.py`, and write that file.

Each polynomial minimises the greatest relative error that it causes in its function, by Lawson's iteration
of weighted least squares. Coefficients are rounded to the dtype lowest first, and the rest are fitted again
after each, so that they make up for the rounding.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp

TARGET = Path(__file__).parents[1] / "shadowarray" / "_ir" / "math" / "coefficients.py"
PRECISION = {"float32": 24, "float64": 53}
NODES = 80
ITERATIONS = 10
INVERSE_PI_BITS = 1216
STEPS = range(16)
# What a table's entry lost fits in the high word of a float64, which halves the cost of finding it with AVX2.
LOW_BITS = 21
# With no bits below this, a logarithm can be added exactly to any exponent's multiple of log 2.
LOG_GRAIN = mp.ldexp(1, -42)
LOG_REACH = 0.0372


class Fit(NamedTuple):
    """`function(x) = head(x) + factor(x) * P(x ** power)` between `low` and `high`."""

    name: str
    formula: str
    function: Callable
    head: Callable
    factor: Callable
    power: int
    low: float
    high: float
    lengths: dict[str, int]


def odd(name, function, high, **lengths):
    formula = f"{function}(x) = x + x^3 P(x^2)"
    return Fit(name, formula, getattr(mp, function), lambda x: x, lambda x: x**3, 2, 0, high, lengths)


def quadratic(name, function, low, high, **lengths):
    formula = f"{function}(x) = x + x^2 P(x)"
    return Fit(name, formula, getattr(mp, function), lambda x: x, lambda x: x**2, 1, low, high, lengths)


def twice_atanh_of_half(x):
    return 2 * mp.atanh(x / 2)


FITS = [
    Fit(
        "EXP",
        "exp(x) = 1 + x + x^2 P(x)",
        mp.exp,
        lambda x: 1 + x,
        lambda x: x**2,
        1,
        -0.3467,
        0.3467,
        {"float32": 5},
    ),
    Fit(
        "EXP_STEP",
        "exp(x) = 1 + x + x^2 P(x)",
        mp.exp,
        lambda x: 1 + x,
        lambda x: x**2,
        1,
        -0.0217,
        0.0217,
        {"float64": 6},
    ),
    quadratic("EXPM1", "expm1", -0.3467, 0.3467, float32=5, float64=11),
    odd("TANH", "tanh", 0.1734, float32=3, float64=6),
    quadratic("LOG", "log1p", -0.2929, 0.4143, float32=8),
    quadratic("LOG1P", "log1p", -0.25, 0.5, float32=8),
    Fit(
        "LOG_RATIO",
        "log((2 + x) / (2 - x)) = x + x^3 P(x^2)",
        twice_atanh_of_half,
        lambda x: x,
        lambda x: x**3,
        2,
        0,
        0.4,
        {"float64": 7},
    ),
    Fit(
        "LOG_PAIR",
        "log((2 + x) / (2 - x)) = x + x^3 / 12 + x^5 P(x^2)",
        twice_atanh_of_half,
        lambda x: x + x**3 / 12,
        lambda x: x**5,
        2,
        0,
        0.3432,
        {"float32": 3},
    ),
    Fit(
        "LOG_STEP",
        "log1p(x) = x - x^2 / 2 + x^3 P(x)",
        mp.log1p,
        lambda x: x - x**2 / 2,
        lambda x: x**3,
        1,
        -LOG_REACH,
        LOG_REACH,
        {"float64": 9},
    ),
    Fit(
        "LONG_LOG_STEP",
        "log1p(x) = x - x^2 / 2 + x^3 / 3 + x^4 P(x)",
        mp.log1p,
        lambda x: x - x**2 / 2 + x**3 / 3,
        lambda x: x**4,
        1,
        -LOG_REACH,
        LOG_REACH,
        {"float64": 10},
    ),
    # With this much room past pi / 2, no float32 result rounds to above 1.
    odd("SIN", "sin", 1.64, float32=4, float64=8),
    Fit(
        "COS",
        "cos(x) = 1 - x^2 / 2 + x^4 P(x^2)",
        mp.cos,
        lambda x: 1 - x**2 / 2,
        lambda x: x**4,
        2,
        0,
        0.8,
        {"float32": 3, "float64": 6},
    ),
    odd("SIN_STEP", "sin", 0.0992, float64=4),
    Fit(
        "COS_STEP",
        "cos(x) = 1 + x^2 P(x^2)",
        mp.cos,
        lambda x: 1,
        lambda x: x**2,
        2,
        0,
        0.0992,
        {"float64": 4},
    ),
    odd("ATAN_STEP", "atan", 0.1112, float64=6),
    odd("ASIN", "asin", 0.5, float32=5, float64=12),
    odd("ATAN", "atan", 1, float32=8, float64=19),
]


def normal_equations(points, weights, length):
    """The system whose solution is the weighted least-squares polynomial."""
    moments, right = [mp.mpf(0)] * (2 * length - 1), [mp.mpf(0)] * length
    for (variable, wanted, scale), weight in zip(points, weights):
        term = weight * scale**2
        for degree in range(2 * length - 1):
            moments[degree] += term
            if degree < length:
                right[degree] += term * wanted
            term *= variable
    return moments, right


def solve(moments, right, fixed):
    """The coefficients that follow the `fixed` ones."""
    free = range(len(fixed), len(right))
    matrix = mp.matrix([[moments[row + column] for column in free] for row in free])
    rest = [right[row] - mp.fdot(fixed, moments[row : row + len(fixed)]) for row in free]
    return list(mp.lu_solve(matrix, rest))


def errors(points, coefficients):
    return [abs((mp.polyval(coefficients[::-1], at) - wanted) * scale) for at, wanted, scale in points]


def derive(fit, length, precision):
    """The rounded coefficients, lowest first, and the greatest relative error that they leave."""
    points = []
    for node in range(NODES):
        x = fit.low + (fit.high - fit.low) * (1 + mp.cospi((node + mp.mpf(0.5)) / NODES)) / 2
        value, factor = fit.function(x), fit.factor(x)
        points.append((x**fit.power, (value - fit.head(x)) / factor, factor / value))
    weights = [mp.mpf(1)] * NODES
    for _ in range(ITERATIONS):
        system = normal_equations(points, weights, length)
        weights = [weight * error for weight, error in zip(weights, errors(points, solve(*system, [])))]
    rounded = []
    while len(rounded) < length:
        rounded.append(mp.fadd(solve(*system, rounded)[0], 0, prec=precision))
    return rounded, max(errors(points, rounded))


def table(fit):
    yield f"\n# {fit.formula} on [{fit.low}, {fit.high}]"
    yield f"{fit.name} = {{"
    for dtype, length in fit.lengths.items():
        coefficients, error = derive(fit, length, PRECISION[dtype])
        yield f"    {dtype}: (  # Relative error 2^{float(mp.log(error, 2)):.1f}"
        yield from (f"        {float(coefficient)!r}," for coefficient in coefficients)
        yield "    ),"
    yield "}"


def log_inverse(step):
    """A number whose product with each significand of a step is so near 1 that the difference is a float64.

    The steps divide the bit patterns from 47 / 64 up to twice that evenly, which puts 1 inside one of them.
    """
    edges = [mp.mpf(47 + 2 * each) / 64 for each in (step, step + 1)]
    low, high = (edge if edge < 1 else 2 * edge - 1 for edge in edges)
    if low < 1 < high:
        return mp.mpf(1)

    def reach(inverse):
        return max(abs(low * inverse - 1), abs(high * inverse - 1))

    ulp = mp.ldexp(1, -53 if low < 1 else -52)
    candidates = [(mp.nint(2**bits * 2 / (low + high)) / 2**bits, bits) for bits in range(4, 8)]
    best = min((each for each, bits in candidates if reach(each) <= ulp * 2 ** (53 - bits)), key=reach)
    assert reach(best) <= LOG_REACH, reach(best)
    return best


def atan_point(step):
    """The floats of two bits from 1 / 8 to 16, and zero, each where the bits around its exponent's last lead."""
    place = (step - 7) % 16
    return mp.ldexp(3 - place % 2, (place - 9) // 2) if place else mp.mpf(0)


def column(name, values):
    return [f"{name} = (", *(f"    {float(value)!r}," for value in values), ")"]


def in_two_parts(name, values, grain=None):
    """A first part that is cut to a `grain` leaves more for the second."""
    highs = [mp.nint(value / grain) * grain if grain else mp.mpf(float(value)) for value in values]
    lows = [mp.fsub(value, high, prec=53 if grain else LOW_BITS) for value, high in zip(values, highs)]
    return [*column(name, highs), *column(f"{name}_LOW", lows)]


def lookup_tables():
    powers = [mp.mpf(2) ** (mp.mpf(step) / 16) for step in STEPS]
    inverses, points = [log_inverse(step) for step in STEPS], [atan_point(step) for step in STEPS]
    return [
        "\n# 2^(k / 16), and what rounding took from it as a share of it",
        *column("POWERS_OF_TWO", powers),
        *column("POWERS_OF_TWO_RATIO", [mp.fsub(each / float(each), 1, prec=LOW_BITS) for each in powers]),
        "\n# Short inverses of 16 significands, and minus their logarithms",
        *column("INVERSES", inverses),
        *in_two_parts("LOGARITHMS", [-mp.log(inverse) for inverse in inverses], LOG_GRAIN),
        "\n# sin(k pi / 16) and cos(k pi / 16)",
        *in_two_parts("SINES", [mp.sinpi(mp.mpf(step) / 16) for step in STEPS]),
        *in_two_parts("COSINES", [mp.cospi(mp.mpf(step) / 16) for step in STEPS]),
        "\n# Slopes of two bits, and their angles",
        *column("SLOPES", points),
        *in_two_parts("ANGLES", [mp.atan(point) for point in points]),
    ]


def source():
    lines = [
        '"""Constants and polynomials, lowest term first. Written by tools/derive_coefficients.py."""',
        "\nfrom fractions import Fraction\n\nfrom ..dtypes import float32, float64\n",
    ]
    with mp.workprec(INVERSE_PI_BITS + 64):
        for name, value in {"PI": +mp.pi, "LN2": mp.log(2), "LN10": mp.log(10)}.items():
            lines.append(f'{name} = Fraction("{mp.nstr(value, 60)}")')
        digits = f"{int(mp.ldexp(1 / mp.pi, INVERSE_PI_BITS)):0{INVERSE_PI_BITS // 4}x}"
    lines += ["\n# The hexadecimal digits of 1 / pi after the point.", "INVERSE_PI = ("]
    lines += [*(f'    "{digits[start : start + 80]}"' for start in range(0, len(digits), 80)), ")"]
    with mp.workprec(320):
        lines += [line for fit in FITS for line in table(fit)]
        lines += lookup_tables()
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(source())
