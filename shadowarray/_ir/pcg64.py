"""NumPy's PCG64 (O'Neill, 2014) at any position of its stream.

A step is `state * MULTIPLIER + increment` in 128 bits. So `n` steps add the first step's difference, times the sum
of the first `n` powers of the multiplier. In a kernel such a number is a high and a low uint64.
"""

from functools import partial

from .dtypes import uint64
from .op import Cost, Op
from .program import loop
from .scalar import Value, constant, select

MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
PERIOD = 1 << 128


def words(number: int) -> tuple[int, int]:
    return divmod(number % PERIOD, 1 << 64)


def advanced(state: int, increment: int, steps: int) -> int:
    powers = (pow(MULTIPLIER, steps, PERIOD * (MULTIPLIER - 1)) - 1) // (MULTIPLIER - 1)
    return (state + powers * (state * (MULTIPLIER - 1) + increment)) % PERIOD


def _carry(a: Value, b: Value, c: Value) -> Value:
    """The high word of `a * b + c`."""
    return a.mulhi(b) + (a * b + c < c).to(uint64)


def _product(a: tuple[Value, Value], b: tuple[Value, Value]) -> tuple[Value, Value]:
    return a[1].mulhi(b[1]) + a[0] * b[1] + a[1] * b[0], a[1] * b[1]


def _sum(a: tuple[Value, Value], b: tuple[Value, Value]) -> tuple[Value, Value]:
    low = a[1] + b[1]
    return a[0] + b[0] + (low < b[1]).to(uint64), low


def _has_bits(steps: Value, *rest: Value) -> Value:
    return steps != 0


def _take_bit(steps: Value, *rest: Value) -> tuple[Value, ...]:
    """`power` is the multiplier to the power of this bit's worth, and `stride` the sum of the powers below that."""
    total, power, stride = zip(rest[::2], rest[1::2])
    further = _sum(_product(total, power), stride)
    chosen = [select(steps & 1 != 0, new, old) for new, old in zip(further, total)]
    return steps >> 1, *chosen, *_product(power, power), *_sum(_product(stride, power), stride)


def _sum_of_powers(word: int, steps: Value) -> Value:
    start = [constant(each, uint64) for number in (0, MULTIPLIER, 1) for each in words(number)]
    return loop(_has_bits, _take_bit, (steps, *start))[1 + word]


def _output(high: Value, low: Value) -> Value:
    folded, turn = high ^ low, high >> 58
    return folded >> turn | folded << (-turn & 63)


SUM_OF_POWERS = [
    Op(f"random_pcg64_powers_{name}", 1, {"u": partial(_sum_of_powers, word)}, cost=Cost.HEAVY)
    for word, name in enumerate(("high", "low"))
]
CARRY = Op("random_pcg64_carry", 3, {"u": _carry}, cost=Cost.MEDIUM)
OUTPUT = Op("random_pcg64_output", 2, {"u": _output}, cost=Cost.MEDIUM)
