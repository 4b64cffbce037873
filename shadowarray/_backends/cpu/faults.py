"""How a kernel tells that a result holds a NaN or an infinity that it has made.

The processor's flags cannot: our functions choose such values instead of computing them, and lanes that `where`
drops would set them. So a result is tested, and only one that is not finite is compared with what it came from.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ..._ir.body import Watched
from ..._ir.dtypes import bool_
from .abi import Fault
from .builder import Function, Register
from .memory import Lanes
from .primitives import any_lane

_INFINITY = "0x7FF0000000000000"


def _test(f: Function, x: Register, predicate: str, lanes: int) -> Register:
    """A comparison of the magnitude with infinity: "uno" for NaN, "oeq" for infinite, and "ueq" for either."""
    suffix = f"{f'v{x.lanes}' * (x.lanes > 1)}f{8 * x.dtype.itemsize}"
    magnitude = Register(f.call(x.type, f"llvm.fabs.{suffix}", f"{x}"), x.dtype, x.lanes)
    infinity = f.splat(Register(_INFINITY, x.dtype), x.lanes)
    return f.splat(Register(f.let(f"fcmp {predicate} {magnitude}, {infinity.text}"), bool_, x.lanes), lanes)


def _joined(f: Function, op: str, masks: Sequence[Register]) -> Register:
    return reduce(lambda a, b: Register(f.let(f"{op} {a}, {b.text}"), bool_, a.lanes), masks)


def watch(f: Function, watched: Watched, values: dict[int, Register], lanes: Lanes | None, word: str) -> None:
    """Set bits of the `Fault` word. A source that is not among `values` is not needed, or has had its pass."""
    results, sources = ([values[at] for at in group if at in values] for group in watched[:2])
    count = max(each.lanes for each in (*results, *sources))
    with f.when(any_lane(f, _joined(f, "or", [_test(f, x, "ueq", count) for x in results])), likely=False):
        in_use = [lanes.mask(f)] if count > 1 and lanes is not None and lanes.active is not None else []
        kinds = [(Fault.NAN, "uno", "ord"), (Fault.INFINITY, "oeq", "one")]
        for fault, found, usual in [(Fault.INFINITE_TOTAL, "oeq", "one")] if watched.is_total else kinds:
            made = _joined(f, "or", [_test(f, x, found, count) for x in results])
            made = _joined(f, "and", [made, *in_use, *[_test(f, x, usual, count) for x in sources]])
            with f.when(any_lane(f, made), likely=False):
                # Reading first keeps the threads from taking the cache line from one another.
                seen = f.i64("and", f.let(f"load atomic i64, ptr {word} monotonic, align 8"), int(fault))
                with f.when(f.i64("icmp eq", seen, 0)):
                    f.let(f"atomicrmw or ptr {word}, i64 {int(fault)} monotonic")
