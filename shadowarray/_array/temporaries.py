"""Telling whether the right side of an assignment is a temporary, such as `2 * x` in `x += 2 * x`.

A pending array that reads the target must be computed before the write, in case someone looks at it later.
Nobody can look at a temporary, so it is evaluated straight into the target.
"""

from __future__ import annotations

import dis
import sys
from typing import Any
from weakref import getweakrefcount

from .._runtime.handle import Handle


class _Probe:
    """Counts references the way that `Array`'s operators do."""

    def __init__(self) -> None:
        self.counts: list[int] = []

    def __iadd__(self, other: object) -> _Probe:
        self.counts.append(sys.getrefcount(other))
        return self

    def __setitem__(self, key: object, value: object) -> None:
        self.counts.append(sys.getrefcount(value))
        if type(key) is object:
            self.counts.append(sys.getrefcount(key))


def _count_of_a_temporary() -> int:
    """0 where the interpreter counts a temporary and a variable alike."""
    temporaries, variables, named = _Probe(), _Probe(), object()
    temporaries += object()
    temporaries[object()] = object()
    temporaries[:] = object()
    variables += named
    variables[0] = named
    least = min(temporaries.counts)
    return least if max(temporaries.counts) == least < min(variables.counts) else 0


_TEMPORARY = _count_of_a_temporary()
_STATEMENTS = {dis.opmap.get(name) for name in ("BINARY_OP", "STORE_SUBSCR", "STORE_SLICE")}


def is_spent(references: int, value: Any) -> bool:
    """Call it from the operator itself, with `sys.getrefcount` of the operand."""
    if references != _TEMPORARY or not isinstance(value, Handle) or value._storage.node is None:
        return False
    # A call through a function, such as `operator.iadd(*args)`, may borrow the only reference.
    caller = sys._getframe(1).f_back
    is_statement = caller is not None and caller.f_code.co_code[caller.f_lasti] in _STATEMENTS
    return is_statement and sys.getrefcount(value._storage) == 2 and not getweakrefcount(value)
