"""Random draws, each a function of its position in a stream and the stream's key.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). A draw takes one block of it, whose
counter is the 64-bit position, the number of rejected attempts, and zero. Every step is a correctly rounded
primitive, so all devices give the same bits.
"""

from collections.abc import Sequence
from functools import partial

from . import dtypes
from .dtypes import DType, float32, float64, int32, uint32, uint64
from .math.basic import flip_sign
from .op import Cost, Op
from .program import loop, rarely
from .scalar import Value, constant, fma, register_dtypes, select
from .special.normal import ndtri

_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
# Each attempt succeeds more often than not. The cap only makes it certain that the loop ends.
_MAX_ATTEMPTS = 256


def philox(counter: Sequence[Value], key: Sequence[Value]) -> Sequence[Value]:
    """Four random uint32 words, from four of counter and two of key."""
    first, second = _MULTIPLIERS
    for _ in range(_ROUNDS):
        a, b, c, d = counter
        counter = c.mulhi(second) ^ b ^ key[0], c * second, a.mulhi(first) ^ d ^ key[1], a * first
        key = [word + step for word, step in zip(key, _KEY_STEPS)]
    return counter


def _words(number: Value) -> tuple[Value, Value]:
    return number.to(uint32), (number >> 32).to(uint32)


def _block(position: Value, key: Value, attempt: Value | None = None) -> Sequence[Value]:
    zero = constant(0, uint32)
    return philox((*_words(position), zero if attempt is None else attempt, zero), _words(key))


def _leading(word: Value, bits: int, dtype: DType) -> Value:
    """The first bits of a word as a float. Vector units convert only signed integers."""
    return (word >> 32 - bits).bitcast(int32).to(dtype)


def _uniform(dtype: DType, position: Value, key: Value) -> Value:
    words = _block(position, key)
    if dtype != float64:
        bits: int = dtypes.finfo(dtype).nmant + 1
        return _leading(words[0], bits, float32) * 2.0**-bits
    return fma(_leading(words[0], 27, dtype), 2.0**-27, _leading(words[1], 26, dtype) * 2.0**-53)


def _normal(dtype: DType, position: Value, key: Value) -> Value:
    """The inverse distribution function of a 62-bit probability below a half, with a random sign."""
    words = _block(position, key)
    fine = fma(_leading(words[1], 31, dtype), 2.0**-63, 2.0**-64)
    magnitude = ndtri(fma(_leading(words[0], 31, dtype), 2.0**-32, fine))
    sign = words[2] >> 31
    return flip_sign(magnitude, sign << 31 if dtype == float32 else sign.to(uint64) << 63)


def _bits(position: Value, key: Value, attempt: Value | None = None) -> Value:
    words = _block(position, key, attempt)
    return words[0].to(uint64) << 32 | words[1].to(uint64)


def _is_rejected(
    bits: Value, attempt: Value, position: Value, key: Value, span: Value, spare: Value
) -> Value:
    return (bits * span < spare) & (attempt < _MAX_ATTEMPTS)


def _next_attempt(
    bits: Value, attempt: Value, position: Value, key: Value, *rest: Value
) -> tuple[Value, ...]:
    return _bits(position, key, attempt + 1), attempt + 1, position, key, *rest


def _accepted_bits(bits: Value, position: Value, key: Value, span: Value) -> Value:
    divisor = select(span == 0, 1, span)
    spare = -span - (-span).quot(divisor) * divisor  # 2**64 % span
    return loop(_is_rejected, _next_attempt, (bits, constant(0, uint32), position, key, span, spare))[0]


def _below(position: Value, key: Value, span: Value) -> Value:
    """A uint64 below `span`, where 0 stands for 2**64, by Lemire's multiplication with rejection."""
    bits = _bits(position, key)
    (bits,) = rarely(bits * span < span, _accepted_bits, (bits, position, key, span), (bits,))
    return select(span == 0, bits, bits.mulhi(span))


UNIFORM: dict[DType, Op] = dtypes.table(
    lambda dtype: Op(f"random_{dtype}", 2, {"u": partial(_uniform, dtype)}, cost=Cost.HEAVY, rounds=False),
    dtypes.FLOATS,
)
NORMAL: dict[DType, Op] = dtypes.table(
    lambda dtype: Op(
        f"random_normal_{dtype}", 2, {"u": partial(_normal, register_dtypes(dtype)[0])}, cost=Cost.HEAVY
    ),
    dtypes.FLOATS,
)
BITS = Op("random_bits", 2, {"u": _bits}, cost=Cost.HEAVY)
BELOW = Op("random_below", 3, {"u": _below}, cost=Cost.HEAVY)
