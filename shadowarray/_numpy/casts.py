"""NumPy's casts. A float beyond an integer dtype becomes what NumPy makes of it on this host."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from .._ir import dtypes
from .._ir.dtypes import KIND, DType
from .._ir.numpy_ops import WRAPPING, wrapped_number
from .._runtime import record
from .._runtime.handle import Array
from .warning import marked

_PROBES = (math.nan, math.inf, -math.inf, 300.5, -300.5, 7e4, 3e9, -3e9, 5e9, 1e19, -1e19, 3e19)


def is_plain(source: DType, target: DType) -> bool:
    """Whether the engine's own cast is NumPy's. NumPy also warns of an imaginary part that it drops."""
    return KIND[source] + KIND[target] not in ("fi", "fu", "ci", "cu", "cf")


@cache
def _wraps_as_host(source: DType, target: DType) -> bool:
    """C leaves these casts undefined, so NumPy is tried, in its vector loop and in its scalar one."""
    if KIND[source] != "f" or dtypes.is_bfloat16(source) or target not in WRAPPING:
        return False
    with np.errstate(all="ignore"):
        probes = np.array(_PROBES * 16).astype(source)
        found = [*probes.astype(target).tolist(), *probes[::-1].astype(target).tolist()[::-1]]
    expected = [wrapped_number(target, each) for each in probes.tolist()]
    return [each % (1 << 8 * target.itemsize) for each in found] == expected * 2


def as_numpy_does(x: Array, dtype: DType) -> Any:
    """A copy in a dtype, or `NotImplemented` if only NumPy can make it."""
    if is_plain(x._dtype, dtype):
        return marked(record.cast(x, dtype))
    if not _wraps_as_host(x._dtype, dtype):
        return NotImplemented
    return record.elementwise(
        type(x), x._storage.backend, WRAPPING[dtype], (x,), (x._dtype,), x._shape, dtype
    )
