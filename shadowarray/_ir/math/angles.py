"""Reduces an angle by a multiple of pi or pi / 2, however large it is."""

from fractions import Fraction
from itertools import pairwise

from ..program import rarely
from ..scalar import TABLE_BITS, TABLE_SIZE, Value, fma, select
from .approximation import rounder, split
from .basic import by_width, fast_two_sum, flip_sign, format_of, sign_of
from .coefficients import INVERSE_PI, PI


def _width(x: Value) -> int:
    return 8 * x.dtype.itemsize


def _is_large(x: Value) -> Value:
    """Up to here three floats of pi are enough, and the count is never off by more than the fits allow."""
    return abs(x) > by_width(x, 2.0**17, 2.0**40)


def _window(start: Value, last_start: int) -> list[Value]:
    """Three words of 1 / pi from bit `start`, counting a word of zeros before the point."""
    width = _width(start)
    digits = width // 4
    table = "0" * digits + INVERSE_PI
    count = last_start // width + 4
    words = [start.like(int(table[at * digits : (at + 1) * digits], 16)) for at in range(count)]
    # Kernels have no tables, so shift the whole list by each bit of the index in turn.
    for bit in reversed(range((count - 4).bit_length())):
        step = 1 << bit
        moves = (start & step * width) != 0
        moved = [select(moves, later, word) for word, later in zip(words, words[step:])]
        words = (moved + words[len(moved) :])[: step + 3]
    shift = start & width - 1
    return [word << shift | (after >> 1) >> (shift ^ width - 1) for word, after in pairwise(words)]


def _half_turns(magnitude: Value) -> tuple[Value, Value]:
    """`magnitude / pi` modulo 2, as two words with the point after the first bit (Payne and Hanek)."""
    layout, bits = format_of(magnitude), magnitude.unsigned()
    one = 1 << layout.fraction_bits
    significand = bits & one - 1 | one
    # Earlier bits of 1 / pi only add even numbers.
    offset = _width(bits) - 1 - layout.fraction_bits - layout.bias
    first, second, third = _window((bits >> layout.fraction_bits) + offset, 2 * layout.bias + offset)
    carried = significand.mulhi(third)
    low = significand * second + carried
    return significand * first + significand.mulhi(second) + (low < carried).to(bits.dtype), low


def _reduce_turns(x: Value, whole_bits: int, extra_quarter: bool = False) -> tuple[Value, Value, Value]:
    """`|x|`, plus pi / 2 if asked, as a count of `2 pi / 2 ** whole_bits` and a rest in two floats."""
    width = _width(x)
    high, low = _half_turns(abs(x))
    if extra_quarter:
        high = high + (1 << width - 2)
    count = (high + (1 << width - whole_bits - 1)) >> width - whole_bits
    fraction = (high << whole_bits | low >> width - whole_bits).bits()
    lower_half = fraction & (1 << width // 2) - 1
    head, tail = fast_two_sum((fraction - lower_half).to(x.dtype), lower_half.to(x.dtype))
    tail = fma(((low << whole_bits) >> 1).bits().to(x.dtype), 2.0 ** (1 - width), tail)
    unit, unit_low = split(PI / 2 ** (width + whole_bits - 1), x)
    # Infinity has no angle.
    head = head + (x - x)
    small = fma(head, unit_low, tail * unit)
    rest = fma(head, unit, small)
    return count, rest, fma(head, unit, -rest) + small


def _large_for_sin(x: Value) -> Value:
    count, rest, _ = _reduce_turns(x, 1)
    return flip_sign(rest, sign_of(x) ^ count << _width(x) - 1)


def _large_for_cos(x: Value) -> Value:
    count, rest, _ = _reduce_turns(x, 1, extra_quarter=True)
    return flip_sign(rest, count << _width(x) - 1)


def _large_quarter_turns(x: Value) -> tuple[Value, Value, Value]:
    return _reduce_turns(x, 2)


def _large_steps(x: Value) -> tuple[Value, Value, Value]:
    return _reduce_turns(x, TABLE_BITS + 1)


def _subtract_half_turns(x: Value, count: Value, biased: Value) -> Value:
    for term in split(PI, x, 3):
        x = fma(count, -term, x)
    return flip_sign(x, biased.unsigned() << _width(x) - 1)


def with_same_sine(x: Value) -> Value:
    """The angle within about pi / 2 of zero whose sine is that of `x`."""
    biased = fma(x, float(1 / PI), rounder(x))
    usual = _subtract_half_turns(x, biased - rounder(x), biased)
    return rarely(_is_large(x), _large_for_sin, (x,), (usual,))[0]


def with_sine_of_cosine(x: Value) -> Value:
    """The angle within about pi / 2 of zero whose sine is the cosine of `x`."""
    biased = fma(abs(x), float(1 / PI), 0.5) + rounder(x)
    usual = _subtract_half_turns(abs(x), biased - rounder(x) - 0.5, biased)
    return rarely(_is_large(x), _large_for_cos, (x,), (usual,))[0]


def _count_and_rest(x: Value, unit: Fraction) -> tuple[Value, Value, Value]:
    """For an angle that is not large. The rest's second part is tiny, but may exceed a ULP of the first."""
    biased = fma(abs(x), float(1 / unit), rounder(x))
    count = biased - rounder(x)
    first, second, third = split(unit, x, 3)
    head = fma(count, -first, abs(x))
    rest = head - count * second
    # The head may be the smaller, but has no bits below the product's, so the difference is still exact.
    return biased.unsigned(), rest, fma(count, -third, fma(count, -second, head - rest))


def quarter_turns(x: Value) -> tuple[Value, Value, Value]:
    """`|x|` as a count of pi / 2, right in its two low bits, and a rest within about pi / 4 in two floats."""
    turns, rest, low = _count_and_rest(x, PI / 2)
    turns, rest, low = rarely(_is_large(x), _large_quarter_turns, (x,), (turns, *fast_two_sum(rest, low)))
    return turns, rest, low


def steps(x: Value) -> tuple[Value, Value, Value]:
    """`|x|` as a count of pi / 16, right in its five low bits, and a rest within about pi / 32 in two floats."""
    count, rest, low = rarely(_is_large(x), _large_steps, (x,), _count_and_rest(x, PI / TABLE_SIZE))
    return count, rest, low
