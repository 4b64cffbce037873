"""What is installed, and one computation beside NumPy."""

import platform
from collections.abc import Callable
from importlib import metadata
from time import perf_counter
from typing import Any

import numpy as np

import shadowarray as xp
from shadowarray._backends.settings import settings
from shadowarray._core.choice import NAME as CORE

_REPEATS = 5


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} not installed"


def _softmax(namespace: Any, x: Any) -> Any:
    e = namespace.exp(x - namespace.max(x, axis=1, keepdims=True))
    return e / namespace.sum(e, axis=1, keepdims=True)


def _milliseconds(function: Callable[[], object]) -> float:
    start = perf_counter()
    function()
    return 1e3 * (perf_counter() - start)


def run() -> int:
    # It is a check of the compiler too.
    settings.set_compiling("wait")
    device = xp.get_default_device()
    print(f"shadowarray {xp.__version__}, Python {platform.python_version()}")
    print(", ".join(map(_version, ("numpy", "llvmlite", "ml_dtypes", "torch", "triton"))))
    print(f"devices: {', '.join(xp.__array_namespace_info__().devices())} (default: {device})")
    print(f"core: {CORE}, fusion: {xp.get_fusion()}, CPU threads: {xp.get_num_threads()}")

    is_interpreted = device == "triton-interpreter"
    values = np.random.default_rng(0).standard_normal((100 if is_interpreted else 20_000, 1_000))
    x = xp.asarray(values, copy=True)
    print(f"\nsoftmax over the rows of a {x.shape} {x.dtype} array")
    result = _softmax(xp, x)
    print(xp.explain(result))
    first = _milliseconds(lambda: xp.evaluate(result))
    error = float(np.max(np.abs(np.asarray(result) / _softmax(np, values) - 1)))
    if not error < 1e-13:
        print(f"\nWRONG: the result differs from NumPy's by a relative {error:.1e}")
        return 1
    print(f"\nThe result matches NumPy's, to a relative {error:.1e}.")

    ours = min(_milliseconds(lambda: xp.evaluate(_softmax(xp, x))) for _ in range(_REPEATS))
    theirs = min(_milliseconds(lambda: _softmax(np, values)) for _ in range(_REPEATS))
    print(f"NumPy        {theirs:8.1f} ms   (best of {_REPEATS})")
    print(
        f"shadowarray  {ours:8.1f} ms   {theirs / ours:.1f}x NumPy's speed; the first call took {first:.0f} ms"
    )
    if is_interpreted:
        print("The interpreter checks the GPU kernels' logic. Its time says nothing about a GPU.")
    return 0
