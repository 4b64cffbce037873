"""`lib.stride_tricks.sliding_window_view`."""

from __future__ import annotations

from types import SimpleNamespace

from ..._calls import checks
from ..._calls.operands import as_array
from ..._runtime.handle import Array, strides_of, view


def sliding_window_view(
    x: Array,
    window_shape: int | tuple[int, ...],
    axis: checks.Axes = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """A read-only view of every window, with the windows' own axes last. It neither copies nor evaluates.

    Examples
    --------
    >>> xp.sum(xp.lib.stride_tricks.sliding_window_view(xp.arange(5), 3), axis=-1)
    Array([3, 6, 9], dtype=int64)
    """
    function = "sliding_window_view"
    x = as_array(x, function)
    if writeable:
        raise ValueError(f"{function}: windows overlap, so they cannot be writeable. Write to x itself.")
    widths = checks.as_shape(window_shape, function)
    given = range(x.ndim) if axis is None else checks.as_integers(axis, "axis", function)
    axes = [checks.as_axis(each, x.ndim, function) for each in given]
    if len(widths) != len(axes):
        raise ValueError(f"{function}: window_shape {widths} needs one size for each of the axes {axes}.")
    counts, strides = list(x.shape), strides_of(x)
    for each, width in zip(axes, widths):
        if width > counts[each]:
            raise ValueError(f"{function}: a window of shape {widths} does not fit in shape {x.shape}.")
        counts[each] -= width - 1
    shape = (*counts, *widths)
    checks.check_size(shape, x.dtype, function)
    return view(x, shape, (*strides, *[strides[each] for each in axes]), x._offset, writable=False)


lib = SimpleNamespace(stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view))
