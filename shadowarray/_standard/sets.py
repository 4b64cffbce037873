"""Set functions. They evaluate their input. Unique values come sorted; each NaN is its own, and -0 is 0."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._calls import library, operands
from .._calls.operands import as_array
from .._ir import dtypes
from .._ir.dtypes import KIND
from .._runtime.handle import Array
from . import utility
from .creation import empty_like, ones
from .indexing import gather_along
from .joining import concat
from .manipulation import reshape
from .searching import nonzero
from .sorting import argsort, comparable, sort
from .statistics import cumulative_sum


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def _run_starts(ordered: Array) -> Array:
    """For each element of a sorted vector, whether it is the first of its value."""
    first = ones(min(ordered.size, 1), dtype=dtypes.bool_, device=ordered.device)
    return concat([first, ordered[1:] != ordered[:-1]])


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct `values`, their `counts`, and the `indices` where they first occur in C order.

    `inverse_indices` has the shape of `x`, and gives each element's place in `values`.
    """
    x = as_array(x, "unique_all")
    flat = reshape(x, (-1,))
    order = argsort(flat)
    is_start = _run_starts(gather_along(flat, order, 0))
    (starts,) = nonzero(is_start)
    inverse = empty_like(order)
    inverse[order] = cumulative_sum(is_start) - 1
    indices = gather_along(order, starts, 0)
    counts = utility.diff(starts, append=as_array(x.size, "unique_all", x._storage.backend))
    return UniqueAll(gather_along(flat, indices, 0), indices, reshape(inverse, x._shape), counts)


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct `values`, and the `counts` of how often each occurs.

    Examples
    --------
    >>> xp.unique_counts(xp.asarray([7, 2, 7])).counts
    Array([1, 2], dtype=int64)
    """
    ordered = sort(reshape(as_array(x, "unique_counts"), (-1,)))
    (starts,) = nonzero(_run_starts(ordered))
    end = as_array(ordered.size, "unique_counts", ordered._storage.backend)
    return UniqueCounts(gather_along(ordered, starts, 0), utility.diff(starts, append=end))


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct `values`, and as `inverse_indices` the place in them of each element of `x`."""
    found = unique_all(as_array(x, "unique_inverse"))
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The distinct values, in ascending order."""
    ordered = sort(reshape(as_array(x, "unique_values"), (-1,)))
    return ordered[_run_starts(ordered)]


def isin(x1: Array | int, x2: Array | int, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals some element of `x2`, or with `invert` none.

    Examples
    --------
    >>> xp.isin(xp.arange(4), xp.asarray([3, 1]))
    Array([False,  True, False,  True], dtype=bool)
    """
    if operands.scalar_type(x2):
        found = as_array(x1, "isin") == x2
    elif operands.scalar_type(x1):
        found = utility.any(as_array(x2, "isin") == x1)
    else:
        found = _is_member(*operands.as_arrays((x1, x2), "isin"))
    return ~found if invert else found


def _is_member(x: Array, members: Array) -> Array:
    dtype = dtypes.promote(x._dtype, members._dtype)
    if KIND[dtype] == "c":
        # Not every library can order complex numbers, so they are replaced by their ranks.
        ranks = unique_all(concat([x, members], axis=None)).inverse_indices
        return _is_member(reshape(ranks[: x.size], x._shape), ranks[x.size :])
    if dtype is not x._dtype and KIND[x._dtype] in "iu" and KIND[members._dtype] in "iu":
        # There may be no dtype that holds both.
        dtype, limits = x._dtype, np.iinfo(x._dtype)
        members = members[(members >= limits.min) & (members <= limits.max)]
    found: Array = library.call(
        "isin", lambda lib, a, b: lib.isin(a, b), comparable(x, dtype), comparable(members, dtype), waits=True
    )
    return found & (x == x) if KIND[dtype] == "f" else found
