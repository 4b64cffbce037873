"""Which calls of NumPy's generators we draw. A call that is small, unusual or wrong is NumPy's."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import numpy as np

from ..._backends.base import Backend
from ..._backends.devices import movable_for
from ..._calls import operands
from ..._calls.checks import MAX_AXES
from ..._core import shortcut
from ..._ir.dtypes import DType, Shape, float32, float64
from ..._numpy.array_likes import is_library
from ..._numpy.fallback import run
from ..._numpy.policy import NUMPYS
from ..._numpy.shortcuts import Calls
from ..._numpy.warning import errors_are_watched
from ..._runtime.placement import is_for_gpu
from ..._runtime.tracking import is_tracked
from ..functions import named
from . import ziggurat
from .uniform import uniform

# From here on, the way through Python pays.
_FEWEST = 1 << 14
# Larger parameters could overflow, and larger sizes cannot be allocated.
_LARGEST, _MOST = 1e300, 1 << 40


def _shape(size: Any) -> Shape | None:
    sizes = size if type(size) is tuple else (size,)
    if not 0 < len(sizes) < MAX_AXES or not all(type(n) is int or isinstance(n, np.integer) for n in sizes):
        return None
    shape = tuple(map(int, sizes))
    return shape if min(shape) > 0 and math.prod(shape) < _MOST else None


def _dtype(dtype: Any) -> DType | None:
    if type(dtype) in (type, str) or isinstance(dtype, np.dtype):
        for each in (float64, float32):
            if dtype is each or dtype is each.type or (type(dtype) is str and dtype == each.name):
                return each
    return float64 if dtype is float else None


@cache
def _rounds_twice() -> bool:
    """Whether NumPy's `low + span * draw` was compiled as it is written. On ARM it may be one fused operation."""
    scaled, plain = (np.random.Generator(np.random.PCG64(0)) for _ in range(2))
    return np.array_equal(scaled.uniform(0.3, 1.0, 64), 0.3 + (1.0 - 0.3) * plain.random(64))


def _are_plain(*numbers: Any) -> bool:
    are_numbers = all(type(x) in (int, float, np.float64) and -_LARGEST < x < _LARGEST for x in numbers)
    return are_numbers and _rounds_twice() and not errors_are_watched()


def _is_for_host(backend: Backend, shape: Shape) -> bool:
    return backend.is_host and not is_for_gpu(backend, math.prod(shape), 0)


def _draw(
    method: str, name: str, bits: Any, size: Any, dtype: Any, out: Any = None, scale: Any = None
) -> Any:
    if out is not None:
        is_usual = type(out) is NUMPYS.cls and out._dtype is _dtype(dtype) and not is_tracked(out)
        # On the CPU, NumPy fills an array in about the time that a second one would take.
        if (
            not is_usual
            or _is_for_host(out._storage.backend, out._shape)
            or not (out.flags.c_contiguous and out._writable)
        ):
            return None
        if size is not None and _shape(size) != out._shape:
            return None
        size = out._shape
    shape, dtype, backend = _shape(size), _dtype(dtype), operands.common_backend([out], name, movable_for)
    if shape is None or dtype is None or (math.prod(shape) < _FEWEST and _is_for_host(backend, shape)):
        return None
    if method != "random":
        return (
            ziggurat.drawn(name, method, bits, backend, shape)
            if backend.is_host and dtype is float64
            else None
        )
    result = uniform(name, bits, backend, shape, dtype, scale)
    if out is None or result is None:
        return result
    out[...] = result
    return out


def _standard(
    method: str, name: str, bits: Any, /, size: Any = None, dtype: Any = float, out: Any = None
) -> Any:
    return _draw(method, name, bits, size, dtype, out)


def _standard_exponential(name: str, bits: Any, /, size: Any = None) -> Any:
    return _draw("standard_exponential", name, bits, size, float)


def _random_sample(name: str, bits: Any, /, size: Any = None) -> Any:
    return _draw("random", name, bits, size, float)


def _rand(name: str, bits: Any, /, *sizes: Any) -> Any:
    return _random_sample(name, bits, sizes)


def _uniform(name: str, bits: Any, /, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    if not _are_plain(low, high) or not float(low) < float(high):
        return None
    return _draw("random", name, bits, size, float, scale=(float(low), float(high) - float(low)))


def _normal(name: str, bits: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    draws = (
        _draw("standard_normal", name, bits, size, float) if _are_plain(loc, scale) and scale > 0 else None
    )
    return None if draws is None else draws * float(scale) + float(loc)


def _exponential(name: str, bits: Any, /, scale: Any = 1.0, size: Any = None) -> Any:
    draws = _standard_exponential(name, bits, size) if _are_plain(scale) and scale > 0 else None
    return None if draws is None else draws * float(scale)


# For each method: our way, and the positions of the arguments that give its size.
_Ways = dict[str, tuple[Callable[..., Any], range]]
_LEGACY: _Ways = {
    "rand": (_rand, range(MAX_AXES)),
    "uniform": (_uniform, range(2, 3)),
    **dict.fromkeys(["random", "random_sample", "ranf", "sample"], (_random_sample, range(1))),
}
# By class. The module's own functions have none.
_WAYS: dict[str, _Ways] = {
    "": _LEGACY,
    "RandomState": _LEGACY,
    "Generator": {
        "random": (partial(_standard, "random"), range(1)),
        "uniform": (_uniform, range(2, 3)),
        "standard_normal": (partial(_standard, "standard_normal"), range(1)),
        "normal": (_normal, range(2, 3)),
        "standard_exponential": (_standard_exponential, range(1)),
        "exponential": (_exponential, range(1, 2)),
    },
}


@cache
def _accepts(way: Callable[..., Any], count: int, *names: str) -> bool:
    try:
        inspect.signature(way).bind(*range(2 + count), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


def with_own_draws(theirs: Any, name: str) -> Any:
    """A function or method of `numpy.random` with this full name, or None if NumPy draws them all."""
    owner, _, last = name.removeprefix("numpy.random.").rpartition(".")
    if last not in _WAYS.get(owner, ()):
        return None
    (way, sizes), is_method = _WAYS[owner][last], bool(owner)

    @wraps(theirs, updated=())
    def draw(*args: Any, **kwargs: Any) -> Any:
        if is_method and is_library(sys._getframe(1).f_code.co_filename):
            return run(name, theirs, args, kwargs, keep_results=True)
        generator = args[0] if is_method and args else np.random.mtrand._rand
        if len(args) >= is_method and _accepts(way, len(args) - is_method, *kwargs):
            result = way(name, getattr(generator, "_bit_generator", None), *args[is_method:], **kwargs)
            if result is not None:
                return result
        return run(name, theirs, args, kwargs)

    calls = int(Calls.OF_METHOD if is_method else Calls.ALL)
    ours = draw if is_method else named(draw, theirs, name)
    return shortcut(
        ours, "small_draw", (theirs, calls, sizes.start + is_method, sizes.stop + is_method, _FEWEST)
    )
