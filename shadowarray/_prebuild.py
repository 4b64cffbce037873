"""Run by the build: compiles the kernels with which most programs start, so that a first run needs no LLVM.

They are for the processor that builds them. On another they are not found, and each is compiled by its first use.
"""

from __future__ import annotations

import itertools
import shutil
import sys
from importlib import import_module
from typing import Any

from ._backends.cpu import cache
from ._backends.settings import settings
from ._controls.evaluation import evaluate
from ._core import NATIVE, State

np: Any = import_module("shadowarray.numpy")

_OF_ALL = "add subtract multiply divide negative absolute square equal not_equal"
_OF_REALS = (
    f"{_OF_ALL} less less_equal greater greater_equal maximum minimum floor_divide remainder sign power"
)
_OF_BITS = "bitwise_and bitwise_or bitwise_xor invert"
_OF_INTEGERS = f"{_OF_REALS} {_OF_BITS} left_shift right_shift"
_OF_FLOATS = (
    f"{_OF_REALS} sqrt reciprocal exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan arctan2 "
    "sinh cosh tanh hypot radians degrees floor ceil rint trunc isnan isfinite isinf"
)
_UFUNCS = {
    "bool": f"logical_and logical_or logical_not logical_xor equal not_equal add multiply {_OF_BITS}",
    "uint8": _OF_INTEGERS,
    "int32": _OF_INTEGERS,
    "int64": _OF_INTEGERS,
    "float32": _OF_FLOATS,
    "float64": _OF_FLOATS,
    "complex128": f"{_OF_ALL} conjugate exp sqrt power",
}


def _elementwise(x: Any) -> list[Any]:
    ufuncs = [getattr(np, name) for name in _UFUNCS[x.dtype.name].split()]
    results = [ufunc(*[x, x.copy()][: ufunc.nin]) for ufunc in ufuncs]
    results += [np.where(x != 0, x, x[::-1]), np.real(x * x), np.imag(x * x)]
    results += [x.astype(dtype) for dtype in _UFUNCS if x.dtype.kind != "c"]
    if x.dtype.kind in "iuf":
        results += [x // 3, x % 3, np.clip(x, 0, 1), x**2, x**3, x**0.5]
    return results


def _reductions(dtype: str, functions: list[Any]) -> None:
    """Each way to walk a contiguous array. NumPy runs the reductions whose bits do not depend on the order."""
    for count, before, after in itertools.product((2, 3, 4, 10, 300), (1, 20), (1, 30, 300)):
        evaluate(x := np.ones((before, count, after), dtype))
        for function in functions if count > 4 else functions[:2]:
            evaluate(function(x, axis=1))
    # For vectors and matrices the plans are worth having too. They differ with the size.
    shapes = [(3,), (10,), (100,), (1000,), (5000,), (10**6,), (100, 3), (30, 300), (300, 300), (2000, 500)]
    for shape in shapes:
        evaluate(x := np.ones(shape, dtype))
        for function, axis in itertools.product(functions[:4], (None, *range(len(shape)))):
            evaluate(np.asarray(function(x, axis=axis)))


def _products() -> None:
    """Those that a kernel does in place of BLAS."""
    for shape in [(4096, 4096), (4096, 2048), (4099, 2048)]:
        # Zeros take no memory.
        evaluate([matrix := np.zeros(shape), vector := np.ones(shape[1])])
        evaluate(matrix @ vector)


def main() -> None:
    shutil.rmtree(cache.PREBUILT, ignore_errors=True)
    cache.PREBUILT.mkdir(mode=0o755)
    settings.cache_dir, settings.device, settings.compiling = cache.PREBUILT, "cpu", "auto"
    settings.set_fusion("auto", "the build")
    State.first_look = sys.maxsize
    with np.errstate(all="ignore"):
        for dtype in _UFUNCS:
            evaluate(x := np.ones(100_000, dtype))
            evaluate(_elementwise(x))
        for dtype in ("float32", "float64"):
            _reductions(dtype, [np.sum, np.mean, np.var, np.std, np.cumsum])
        _reductions("complex128", [np.sum])
        settings.set_compiling("wait")
        _products()
    # Another user may run what this one installs.
    for path in cache.PREBUILT.iterdir():
        path.chmod(0o644)


if __name__ == "__main__" and NATIVE is not None:
    main()
