"""Discrete Fourier transforms, which are library calls, and their frequencies, which fuse.

Integers and bool transform as float64, and halves as float32.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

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


def _checked_norm(norm: Any, function: str) -> str:
    if norm not in (None, *MIRRORED):
        raise ValueError(f"{function}: norm must be 'backward', 'ortho' or 'forward', got {norm!r}.")
    return str(norm or "backward")


def _transform(
    routine: str, x: Array, sizes: Sequence[int | None], axes: Shape, norm: str, function: str
) -> Array:
    """Transform over checked axes. A size of None stands for the one that uses all of the input."""
    whole = [x._shape[axis] for axis in axes]
    if routine == "rfftn":
        checks.check_kind(x._dtype, "biuf", function)
    if routine in ("rfftn", "irfftn") and not axes:
        raise ValueError(f"{function}: needs an axis to transform, got none of shape {x.shape}.")
    if routine == "irfftn":
        whole[-1] = 2 * (whole[-1] - 1)
    lengths = tuple([default if size is None else size for size, default in zip(sizes, whole)])
    if any(length < 1 for length in lengths):
        raise ValueError(
            f"{function}: needs at least 1 point, got {lengths} along axes {axes} of shape {x.shape}."
        )
    by_axis = dict(zip(axes, lengths))
    if routine == "rfftn":
        by_axis[axes[-1]] = lengths[-1] // 2 + 1
    shape = tuple([by_axis.get(axis, size) for axis, size in enumerate(x._shape)])
    values = widened(x)
    complex_dtype = dtypes.promote(values._dtype, dtypes.complex64)
    dtype = dtypes.COMPONENT[complex_dtype] if routine == "irfftn" else complex_dtype
    checks.check_storable(shape, dtype, function)
    if not axes:
        return record.cast(x, dtype)
    if x.size == 0:
        # Not every library takes an empty stack.
        return rounded(creation.zeros(shape, dtype=dtype, device=x.device), x._dtype)
    values = in_dtype(values, complex_dtype) if routine == "irfftn" else values
    detail = lengths, axes, norm
    result = library.call(
        function, lambda lib, a: lib.transform(routine, a, *detail), values, rule=routine, detail=detail
    )
    return rounded(result, x._dtype)


def _along_axis(routine: str, x: Array, n: int | None, axis: int, norm: str, function: str) -> Array:
    x = operands.as_array(x, function)
    size = None if n is None else checks.as_integer(n, "n", function)
    axes = (checks.as_axis(axis, x.ndim, function),)
    return _transform(routine, x, (size,), axes, _checked_norm(norm, function), function)


def _over_axes(routine: str, x: Array, s: Any, axes: Any, norm: str, function: str) -> Array:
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
    return _along_axis("fftn", x, n, axis, norm, "fft")


def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `fft`, with the same arguments."""
    return _along_axis("ifftn", x, n, axis, norm, "ifft")


def fftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """`fft` along several axes, by default all. `s` has the number of points for each, or -1 for its size."""
    return _over_axes("fftn", x, s, axes, norm, "fftn")


def ifftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """The inverse of `fftn`, with the same arguments."""
    return _over_axes("ifftn", x, s, axes, norm, "ifftn")


def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The first `n // 2 + 1` elements of the `fft` of a real array. The others are their conjugates."""
    return _along_axis("rfftn", x, n, axis, norm, "rfft")


def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real signal of `n` points whose `rfft` is `x`.

    For an axis of size M, `n` is `2 * (M - 1)` by default, so an odd length must be given.
    """
    return _along_axis("irfftn", x, n, axis, norm, "irfft")


def rfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """The `fftn` of a real array, of which the last of `axes` keeps only the half that `rfft` does."""
    return _over_axes("rfftn", x, s, axes, norm, "rfftn")


def irfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
) -> Array:
    """The real array whose `rfftn` is `x`. `s` has its sizes, of which the last defaults as in `irfft`."""
    return _over_axes("irfftn", x, s, axes, norm, "irfftn")


def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real spectrum of a Hermitian signal of `n` points, given its first half. `n` is as in `irfft`."""
    x = operands.as_array(x, "hfft")
    conjugated = elementwise.conj(x) if x._dtype in dtypes.COMPLEXES else x
    return _along_axis("irfftn", conjugated, n, axis, MIRRORED[_checked_norm(norm, "hfft")], "hfft")


def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `hfft`: the first `n // 2 + 1` points of the Hermitian signal with a real spectrum."""
    return elementwise.conj(_along_axis("rfftn", x, n, axis, MIRRORED[_checked_norm(norm, "ihfft")], "ihfft"))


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
