"""Discrete Fourier transforms, which NumPy or PyTorch computes, and their frequencies, which fuse.

Integers and bool transform as float64, and halves as float32.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from .._backends.cpu.lines import in_threads
from .._backends.devices import Device, backend_for
from .._calls import checks, dispatch, library, operands
from .._calls.operands import in_dtype
from .._ir import dtypes
from .._ir.dtypes import DType, Shape
from .._runtime import record
from .._runtime.handle import Array
from . import creation, elementwise, joining, ranges
from .linalg_factors import rounded, widened

Norm: TypeAlias = Literal["backward", "ortho", "forward"]
# The mode that scales the opposite transform as this one scales ours.
MIRRORED = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
# cuFFT plans no more than this, and MKL not many more.
_AXES_AT_ONCE = 3


def _of_library(lib: Any, name: str, x: Any, sizes: Shape, axes: Shape, norm: str) -> Any:
    return in_threads(getattr(lib.fft, name), f"numpy.fft.{name}")(x, s=sizes, axes=axes, norm=norm)


def _in_groups(lib: Any, name: str, x: Any, sizes: Shape, axes: Shape, norm: str) -> Any:
    for start in range(0, len(axes), _AXES_AT_ONCE):
        group = slice(start, start + _AXES_AT_ONCE)
        x = _of_library(lib, name, x, sizes[group], axes[group], norm)
    return x


def _forward(sizes: Shape, axes: Shape, norm: str, lib: Any, x: Any) -> Any:
    return _in_groups(lib, "fftn", x, sizes, axes, norm)


def _inverse(sizes: Shape, axes: Shape, norm: str, lib: Any, x: Any) -> Any:
    return _in_groups(lib, "ifftn", x, sizes, axes, norm)


def _from_real(sizes: Shape, axes: Shape, norm: str, lib: Any, x: Any) -> Any:
    x = _of_library(lib, "rfftn", x, sizes[-_AXES_AT_ONCE:], axes[-_AXES_AT_ONCE:], norm)
    return _forward(sizes[:-_AXES_AT_ONCE], axes[:-_AXES_AT_ONCE], norm, lib, x)


def _to_real(sizes: Shape, axes: Shape, norm: str, lib: Any, x: Any) -> Any:
    size, axis = sizes[-1], axes[-1]
    spectrum = _inverse(sizes[:-1], axes[:-1], norm, lib, x)
    if not isinstance(x, np.ndarray):
        # NumPy ignores these imaginary parts. With cuFFT the result is undefined unless they are zero.
        spectrum = spectrum.clone() if spectrum is x else spectrum
        for position in {0, 0 if size % 2 else size // 2}:
            if position < spectrum.shape[axis]:
                spectrum.imag.select(axis, position).zero_()
    return _of_library(lib, "irfftn", spectrum, (size,), (axis,), norm)


_RULES = {_forward: "fftn", _inverse: "ifftn", _from_real: "rfftn", _to_real: "irfftn"}


def _checked_norm(norm: Any, function: str) -> str:
    if norm not in (None, *MIRRORED):
        raise ValueError(f"{function}: norm must be 'backward', 'ortho' or 'forward', got {norm!r}.")
    return str(norm or "backward")


def _transform(
    routine: Any, x: Array, sizes: Sequence[int | None], axes: Shape, norm: str, function: str
) -> Array:
    """Transform over checked axes. A size of None stands for the one that uses all of the input."""
    whole = [x._shape[axis] for axis in axes]
    if routine is _from_real:
        checks.check_kind(x._dtype, "biuf", function)
    if routine in (_from_real, _to_real) and not axes:
        raise ValueError(f"{function}: needs an axis to transform, got none of shape {x.shape}.")
    if routine is _to_real:
        whole[-1] = 2 * (whole[-1] - 1)
    lengths = tuple([default if size is None else size for size, default in zip(sizes, whole)])
    if any(length < 1 for length in lengths):
        raise ValueError(
            f"{function}: needs at least 1 point, got {lengths} along axes {axes} of shape {x.shape}."
        )
    by_axis = dict(zip(axes, lengths))
    if routine is _from_real:
        by_axis[axes[-1]] = lengths[-1] // 2 + 1
    shape = tuple([by_axis.get(axis, size) for axis, size in enumerate(x._shape)])
    values = widened(x)
    complex_dtype = dtypes.promote(values._dtype, dtypes.complex64)
    dtype = dtypes.COMPONENT[complex_dtype] if routine is _to_real else complex_dtype
    checks.check_storable(shape, dtype, function)
    if not axes:
        return record.cast(x, dtype)
    if x.size == 0:
        # PyTorch's libraries refuse an empty stack.
        return rounded(creation.zeros(shape, dtype=dtype, device=x.device), x._dtype)
    values = in_dtype(values, complex_dtype) if routine is _to_real else values
    detail = lengths, axes, norm
    result = library.call(function, partial(routine, *detail), values, rule=_RULES[routine], detail=detail)
    return rounded(result, x._dtype)


def _along_axis(routine: Any, x: Array, n: int | None, axis: int, norm: str, function: str) -> Array:
    x = operands.as_array(x, function)
    size = None if n is None else checks.as_integer(n, "n", function)
    axes = (checks.as_axis(axis, x.ndim, function),)
    return _transform(routine, x, (size,), axes, _checked_norm(norm, function), function)


def _over_axes(routine: Any, x: Array, s: Any, axes: Any, norm: str, function: str) -> Array:
    x = operands.as_array(x, function)
    given = None if s is None else checks.as_integers(s, "each size in s", function)
    chosen = checks.as_axes(
        range(-len(given), 0) if axes is None and given is not None else axes, x.ndim, function
    )
    if given is not None and len(given) != len(chosen):
        raise ValueError(f"{function}: s and axes must be equally long, got {s} and {axes}.")
    sizes = [None if size == -1 else size for size in given or (-1,) * len(chosen)]
    return _transform(routine, x, sizes, chosen, _checked_norm(norm, function), function)


def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The discrete Fourier transform along an axis.

    Parameters
    ----------
    n
        The number of points, to which the axis is first cut or padded with zeros. By default its size.
    norm
        Which direction divides by the number of points: the inverse ("backward"), this one ("forward"), or
        each by its square root ("ortho").

    Examples
    --------
    >>> xp.real(xp.fft.fft(xp.asarray([1.0, 1.0, 1.0, 1.0])))
    Array([4., 0., 0., 0.], dtype=float64)
    """
    return _along_axis(_forward, x, n, axis, norm, "fft")


def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `fft`, with the same arguments."""
    return _along_axis(_inverse, x, n, axis, norm, "ifft")


def fftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """`fft` along several axes, by default all. `s` has the number of points for each, or -1 for its size."""
    return _over_axes(_forward, x, s, axes, norm, "fftn")


def ifftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """The inverse of `fftn`, with the same arguments."""
    return _over_axes(_inverse, x, s, axes, norm, "ifftn")


def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The first `n // 2 + 1` elements of the `fft` of a real array. The others are their conjugates."""
    return _along_axis(_from_real, x, n, axis, norm, "rfft")


def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real signal of `n` points whose `rfft` is `x`.

    For an axis of size M, `n` is `2 * (M - 1)` by default, so an odd length must be given.
    """
    return _along_axis(_to_real, x, n, axis, norm, "irfft")


def rfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """The `fftn` of a real array, of which the last of `axes` keeps only the half that `rfft` does."""
    return _over_axes(_from_real, x, s, axes, norm, "rfftn")


def irfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """The real array whose `rfftn` is `x`. `s` has its sizes, of which the last defaults as in `irfft`."""
    return _over_axes(_to_real, x, s, axes, norm, "irfftn")


def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real spectrum of a Hermitian signal of `n` points, given its first half. `n` is as in `irfft`."""
    x = operands.as_array(x, "hfft")
    conjugated = elementwise.conj(x) if x._dtype in dtypes.COMPLEXES else x
    return _along_axis(_to_real, conjugated, n, axis, MIRRORED[_checked_norm(norm, "hfft")], "hfft")


def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `hfft`: the first `n // 2 + 1` points of the Hermitian signal with a real spectrum."""
    return elementwise.conj(
        _along_axis(_from_real, x, n, axis, MIRRORED[_checked_norm(norm, "ihfft")], "ihfft")
    )


def _frequencies(n: int, d: float, dtype: DType | None, device: Device | str | None, function: str) -> Array:
    n = checks.as_integer(n, "n", function)
    if n < 0:
        raise ValueError(f"{function}: n cannot be negative, got {n}.")
    if not isinstance(d, numbers.Real) and getattr(d, "shape", None) != ():
        raise TypeError(f"{function}: d must be a real number, got {d!r}.")
    duration = n * float(d)
    if duration == 0:
        raise ZeroDivisionError(f"{function}: neither n nor d can be 0, got {n} and {d}.")
    dtype = dtypes.float64 if dtype is None else checks.as_dtype(dtype, function)
    checks.check_kind(dtype, "f", function)
    count = n if function == "fftfreq" else n // 2 + 1
    checks.check_storable((count,), dtype, function)
    cycles = ranges.positions(backend_for(device, function), count, dtypes.float64)
    if function == "fftfreq":
        cycles = dispatch.where(cycles < (n + 1) // 2, cycles, cycles - n)
    return in_dtype(cycles * (1 / duration), dtype)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | str | None = None
) -> Array:
    """The frequency of each element of an `fft` of `n` samples `d` apart, in cycles per unit of `d`.

    Examples
    --------
    >>> xp.fft.fftfreq(4, d=0.25)
    Array([ 0.,  1., -2., -1.], dtype=float64)
    """
    return _frequencies(n, d, dtype, device, "fftfreq")


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | str | None = None
) -> Array:
    """The `n // 2 + 1` frequencies of an `rfft` of `n` samples `d` apart, of which none is negative."""
    return _frequencies(n, d, dtype, device, "rfftfreq")


def _shifted(x: Array, axes: Any, direction: int, function: str) -> Array:
    x = operands.as_array(x, function)
    given = range(x.ndim) if axes is None else checks.as_integers(axes, "axes", function)
    chosen = tuple([checks.as_axis(axis, x.ndim, function) for axis in given])
    return joining.roll(x, tuple([direction * (x._shape[axis] // 2) for axis in chosen]), axis=chosen)


def fftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """Roll a spectrum along some axes, by default all, so that its frequencies ascend."""
    return _shifted(x, axes, 1, "fftshift")


def ifftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """Undo `fftshift`, which for an odd size does not undo itself."""
    return _shifted(x, axes, -1, "ifftshift")
