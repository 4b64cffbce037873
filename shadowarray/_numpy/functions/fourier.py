"""`numpy.fft`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._ir.dtypes import float16
from ..._runtime.handle import Array
from ..._standard import fourier
from ..entry import Entry, Trait, Use
from ..layouts import of_copy

_Transform = Callable[..., Array]


def _along_axis(transform: _Transform, a: Array, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    # NumPy scales by a factor that it has rounded to float16.
    return NotImplemented if a.dtype is float16 else transform(a, n=n, axis=axis, norm=norm)


def _over_axes(
    transform: _Transform, usual: Any, a: Array, s: Any = None, axes: Any = ..., norm: Any = None
) -> Any:
    axes = usual if axes is ... else axes
    chosen = range(a.ndim) if axes is None else np.ravel(axes).tolist()
    # NumPy warns of sizes without axes, transforms a repeated axis twice, and returns its operand for no axis.
    if (
        (axes is None and s is not None)
        or not chosen
        or len({k % max(a.ndim, 1) for k in chosen}) < len(chosen)
    ):
        return NotImplemented
    return NotImplemented if a.dtype is float16 else transform(a, s=s, axes=axes, norm=norm)


def _frequencies(function: _Transform, n: Any, d: Any = 1.0, device: Any = None) -> Any:
    return (
        function(n, d=d, device=device) if type(d) in (int, float, np.float64) and n and d else NotImplemented
    )


def _transform(name: str, function: Callable[..., Any]) -> tuple[Any, Entry]:
    # A transform of real numbers refuses complex ones.
    kinds = "biuf" if name.startswith(("rfft", "ihfft")) else "biufc"
    return getattr(np.fft, name), Entry(function, Use.DEVICE, of_copy, kinds=kinds)


ENTRIES: dict[Any, Entry] = dict(
    [
        *[
            _transform(name, partial(_along_axis, getattr(fourier, name)))
            for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        ],
        *[
            _transform(name + suffix, partial(_over_axes, getattr(fourier, f"{name}n"), axes))
            for name in ("fft", "ifft", "rfft", "irfft")
            for suffix, axes in (("n", None), ("2", (-2, -1)))
        ],
        (np.fft.fftshift, Entry(lambda x, axes=None: fourier.fftshift(x, axes=axes), Use.DEVICE, of_copy)),
        (np.fft.ifftshift, Entry(lambda x, axes=None: fourier.ifftshift(x, axes=axes), Use.DEVICE, of_copy)),
        (np.fft.fftfreq, Entry(partial(_frequencies, fourier.fftfreq), Use.DEVICE, None, Trait.UNCHECKED)),
        (np.fft.rfftfreq, Entry(partial(_frequencies, fourier.rfftfreq), Use.DEVICE, None, Trait.UNCHECKED)),
    ]
)
