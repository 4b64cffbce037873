"""PyTorch's routines, as `Backend.run_routine` describes them. They are made to agree with NumPy's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._ir.dtypes import Shape

# cuFFT plans no more than this, and MKL not many more.
_AXES_AT_ONCE = 3


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    import array_api_compat.torch as standard

    return getattr(standard, name)


def as_bits(values: Tensor) -> Tensor:
    """A view in a dtype that PyTorch can index. It lacks most routines for unsigned integers."""
    size = values.element_size()
    return values if size > 8 else values.view(getattr(torch, f"int{8 * size}"))


def _keys(values: Tensor) -> Tensor:
    """Integers in NumPy's order of some real values. PyTorch's own treatment of NaN varies."""
    bits = as_bits(values).contiguous()
    top = torch.iinfo(bits.dtype).max
    if values.is_floating_point():
        magnitude = bits & top
        return torch.where(bits < 0, -magnitude, magnitude).masked_fill_(values.isnan(), top)
    return bits if values.dtype == bits.dtype else bits ^ ~top


def argsort(values: Tensor, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    if not values.is_complex():
        return _keys(values).argsort(dim=axis, descending=descending, stable=True)
    # Stable passes, from the least significant key to the most.
    order = argsort(values.imag, axis, descending)
    for key in (values.real, 2 * values.real.isnan() + values.imag.isnan()):
        order = order.gather(axis, argsort(key.gather(axis, order), axis, descending))
    return order


def sort(values: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    return as_bits(values).gather(axis, argsort(values, axis, descending)).view(values.dtype)


def searchsorted(ordered: Tensor, wanted: Tensor, side: str = "left") -> Tensor:
    return torch.searchsorted(_keys(ordered), _keys(wanted), side=side)


def isin(values: Tensor, members: Tensor) -> Tensor:
    return torch.isin(_keys(values), _keys(members))


def transform(name: str, x: Tensor, sizes: Shape, axes: Shape, norm: str) -> Any:
    if not axes:
        return x
    count = 1 if name == "irfftn" else _AXES_AT_ONCE
    others = sizes[:-count], axes[:-count], norm
    if name == "irfftn":
        x = transform("ifftn", x, *others) if len(axes) > 1 else x.clone()
        # NumPy ignores these imaginary parts. With cuFFT the result is undefined unless they are zero.
        for position in {0, 0 if sizes[-1] % 2 else sizes[-1] // 2}:
            if position < x.shape[axes[-1]]:
                x.imag.select(axes[-1], position).zero_()
    x = getattr(torch.fft, name)(x, s=sizes[-count:], dim=axes[-count:], norm=norm)
    return x if name == "irfftn" else transform(name.removeprefix("r"), x, *others)


def row_sums(rows: Tensor, targets: Tensor, count: int) -> Tensor:
    # Sorted, each sum is one stretch, where `index_add` would race on atomics.
    order = targets.argsort(stable=True)
    offsets = torch.searchsorted(targets[order], torch.arange(count + 1, device=targets.device))
    return torch.segment_reduce(rows[order].double(), "sum", offsets=offsets, unsafe=True).to(rows.dtype)


def masked(values: Tensor, mask: Tensor) -> Tensor:
    return as_bits(values)[mask].view(values.dtype)


def scatter(target: Tensor, place: int, positions: Sequence[Tensor], source: Tensor, repeats: bool) -> None:
    source, end = as_bits(source), place + len(positions)
    before, after = target.shape[:place], target.shape[end:]
    if repeats and math.prod(source.shape[place : source.ndim - len(after)]) > 1:
        # Writes to one element race, so all get the last value. Dropping the others would wait for their count.
        spread = torch.broadcast_tensors(*positions)  # type: ignore[no-untyped-call]
        sizes = target.shape[place:end]
        flat: Any = 0
        for index, size in zip(spread, sizes):
            flat = flat * size + index.reshape(-1) % size
        # Half the bits take half the passes to sort. From here on, only the values are read out of order.
        flat, order = (flat.int() if math.prod(sizes) < 1 << 31 else flat).sort(stable=True)
        last = order[torch.searchsorted(flat, flat, side="right") - 1]
        positions = (
            [flat // math.prod(sizes[at + 1 :]) % size for at, size in enumerate(sizes)]
            if sizes[1:]
            else [flat]
        )
        source = source.expand(*before, *spread[0].shape, *after).reshape(*before, -1, *after)
        source = source.index_select(place, last)
    as_bits(target)[(slice(None),) * place + tuple(positions)] = source
