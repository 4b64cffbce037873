"""Running any NumPy function on our arrays, on any device, with its writes reaching them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._backends import profiling
from .._backends.base import Backend
from .._ir import dtypes
from .._ir.dtypes import NDArray
from .._runtime import sharing, writes
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import Array, strides_of, view
from .._runtime.tracking import refuse_tracked
from . import operands


def _map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to what is inside lists and tuples, named ones too."""
    if type(value) in (list, tuple):
        return type(value)([_map_nested(function, each) for each in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make([_map_nested(function, each) for each in value])
    return function(value)


class Loan:
    """Our arrays, lent to NumPy for one call: as views where the host can reach them, or else as copies."""

    def __init__(self, backend: Backend, arguments: Sequence[Any], name: str) -> None:
        refuse_tracked(arguments, name)
        self.backend = backend
        self.name = name
        self.ours = {id(x): x for x in arguments if isinstance(x, Array)}
        self.theirs = [x for x in arguments if isinstance(x, np.ndarray)]
        self.before: dict[int, bytes] = {}
        evaluate_storages([x._storage for x in self.ours.values()])
        self.lent = {key: self._lend(x) for key, x in self.ours.items()}

    def _lend(self, x: Array) -> NDArray:
        if self.backend.shares_host_memory:
            values = sharing.export_host(x)
            if x._writable and x._storage.on_write is not None:
                self.before[id(x)] = values.tobytes()
            return values
        # The axes keep their order in memory, which `order="K"` can see.
        order = sorted(range(x.ndim), key=lambda axis: -abs(strides_of(x)[axis]))
        values = np.asarray(operands.to_host(x).transpose(order), order="C").transpose(np.argsort(order))
        if x._writable:
            self.before[id(x)] = values.tobytes()
        else:
            values.flags.writeable = False
        return values

    def stand_in(self, value: Any) -> Any:
        return self.lent[id(value)] if isinstance(value, Array) else value

    def write_back(self) -> None:
        """Comparing finds every argument that NumPy wrote, without a list of the functions that write."""
        for key, before in self.before.items():
            x, values = self.ours[key], self.lent[key]
            if before == values.tobytes():
                continue
            if self.backend.shares_host_memory and x._storage.on_write is not None:
                x._storage.on_write()
            else:
                writes.assign(x, operands.from_host(self.backend, values, self.name))

    def wrap(self, result: Any) -> Any:
        """One of NumPy's results as an array of ours, if we have its type and dtype."""
        is_plain = type(result) is np.ndarray or isinstance(result, np.generic)
        if not is_plain or result.dtype not in dtypes.CANONICAL:
            return result
        for key, values in self.lent.items():
            if result is values:
                return self.ours[key]
        if self.ours and any(result is each for each in self.theirs):
            return result
        if not (type(result) is np.ndarray and result.size):
            return operands.own_host(self.backend, np.array(result, order="C"))
        # It may sit on anybody's memory, or be given twice, so it is private only once nothing else refers to it.
        is_view = any(np.may_share_memory(result, each) for each in (*self.lent.values(), *self.theirs))
        if not is_view and sharing.owned_chain(result) is not None:
            result = np.require(result, requirements=["C", "A", "W"])
            return operands.from_host(self.backend, result, self.name)
        wrapped = operands.from_host(self.backend, result, self.name)
        # Where a view had to be copied, a write to it would be lost.
        writable = self.backend.shares_host_memory and sharing.can_share(result)
        return view(wrapped, wrapped.shape, strides_of(wrapped), wrapped._offset, writable=writable)


def call_numpy(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    like: Array | None = None,
) -> Any:
    """`function(*args, **kwargs)` on NumPy arrays. Results go to the arguments' device, or that of `like`."""
    arguments: list[Any] = []
    _map_nested(arguments.append, [*args, *kwargs.values()])
    loan = Loan(operands.common_backend([*arguments, like], name), arguments, name)
    args = _map_nested(loan.stand_in, list(args))
    kwargs = {key: _map_nested(loan.stand_in, value) for key, value in kwargs.items()}
    with np.errstate(all="ignore"):
        result = profiling.fallback(name, lambda: function(*args, **kwargs))
    loan.write_back()
    return _map_nested(loan.wrap, result)
