"""The derivatives of the Fourier transforms. Each is linear, and its adjoint is the opposite transform."""

from __future__ import annotations

from collections.abc import Callable

from .._ir.dtypes import int64
from .._numpy.functions.padding import pad
from .._runtime.handle import Array
from .._standard import fourier, ranges
from .._standard.manipulation import reshape
from .step import Operation, Rule
from .vocabulary import where


def _resized(g: Array, step: Operation) -> Array:
    """The transform cut its input or padded it, and this does the reverse."""
    shape = step.shapes[0]
    g = g[tuple([slice(size) for size in shape])]
    return g if g._shape == shape else pad(g, [(0, size - own) for size, own in zip(shape, g._shape)])


def _opposite(transform: Callable[..., Array], step: Operation, g: Array) -> Array:
    lengths, axes, norm = step.attr
    return transform(g, s=lengths, axes=axes, norm=fourier.MIRRORED[norm])


def _through_inverse(step: Operation, g: Array) -> Array:
    return _resized(_opposite(fourier.ifftn, step, g), step)


def _through_forward(step: Operation, g: Array) -> Array:
    return _resized(_opposite(fourier.fftn, step, g), step)


def _irfftn(step: Operation, g: Array) -> Array:
    """Each frequency between the two ends stands for its mirror image too."""
    (*_, length), (*_, axis), _ = step.attr
    spectrum = _opposite(fourier.rfftn, step, g)
    numbers = ranges.positions(g._storage.backend, spectrum._shape[axis], int64)
    is_inner = reshape((numbers > 0) & (2 * numbers < length), (-1,) + (1,) * (g.ndim - axis - 1))
    return _resized(where(is_inner, spectrum + spectrum, spectrum), step)


RULES = {
    "fftn": Rule(_through_inverse),
    "ifftn": Rule(_through_forward),
    "rfftn": Rule(_through_inverse),
    "irfftn": Rule(_irfftn),
}
