"""NumPy's routines, as `Backend.run_routine` describes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._ir.dtypes import KIND, NDArray, Shape
from .lines import in_threads

_sort: Callable[..., NDArray] = in_threads(np.sort, "numpy.sort")


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    import array_api_compat.numpy as standard

    return getattr(standard, name)


def sort(values: NDArray, axis: int = -1, descending: bool = False) -> NDArray:
    # The unstable sort is vectorised, and only a signed zero could show that it was used.
    kind = KIND[values.dtype]
    shows = kind == "c" or (kind == "f" and np.signbit(values[values == 0]).any())
    if not descending:
        return _sort(values, axis, stable=bool(shows))
    return np.flip(_sort(np.flip(values, axis), axis, stable=bool(shows)), axis)


def transform(name: str, x: NDArray, sizes: Shape, axes: Shape, norm: str) -> Any:
    return in_threads(getattr(np.fft, name), f"numpy.fft.{name}")(x, s=sizes, axes=axes, norm=norm)


def row_sums(rows: NDArray, targets: NDArray, count: int) -> NDArray:
    width = rows.shape[1]
    if width == 1:
        return np.bincount(targets, rows[:, 0], count).astype(rows.dtype, copy=False)[:, None]
    # Sums are float64, so only the rows that get any are given room.
    used, numbers = np.unique(targets, return_inverse=True)
    places = numbers[:, None] * width + np.arange(width)
    sums = np.zeros((count, width), rows.dtype)
    sums[used] = np.bincount(places.ravel(), rows.ravel()).reshape(-1, width)
    return sums


def masked(values: NDArray, mask: NDArray) -> NDArray:
    return values[mask]


def scatter(target: NDArray, place: int, positions: Sequence[NDArray], source: NDArray, _: bool) -> None:
    target[(slice(None),) * place + tuple(positions)] = source
