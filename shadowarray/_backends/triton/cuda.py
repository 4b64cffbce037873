"""Launches compiled kernels on one GPU, on PyTorch's current stream there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from triton.runtime import driver

from .compiler import Variant, compile_variant, variant_of
from .engine import Launcher
from .form import CACHED_KERNELS, Source
from .memory import Data
from .schedule import Phase


def require_driver() -> None:
    """Have Triton build its link to the driver now, so that a failure does not wait for the first kernel."""
    try:
        driver.active.get_current_target()
    except Exception as error:
        raise RuntimeError(
            f"Triton cannot use the GPU ({error}). It needs a C compiler, Python's header files and the "
            "driver's libcuda.so.1, so check that they are installed."
        ) from error


class Gpu:
    """The engine of "cuda:N". It reaches the GPU only through Triton's active driver."""

    def __init__(self, index: int) -> None:
        self._index = index
        # A compiled kernel is loaded into one device, so each device has its own.
        self._compiled = lru_cache(maxsize=CACHED_KERNELS)(self._compile)

    @contextmanager
    def _made_current(self) -> Iterator[None]:
        previous = driver.active.get_current_device()
        driver.active.set_current_device(self._index)
        try:
            yield
        finally:
            driver.active.set_current_device(previous)

    def _compile(self, variant: Variant) -> Any:
        return compile_variant(variant, driver.active.get_current_target())

    def load(self, source: Source, phase: Phase, aligned: tuple[int, ...]) -> Launcher:
        with self._made_current():
            start = self._compiled(variant_of(source, phase, aligned))[phase.programs, 1, 1]
        fixed, index = phase.integers + phase.constexprs, self._index
        current_device, current_stream = driver.active.get_current_device, driver.active.get_current_stream

        def launch(shared: Sequence[int], memory: Sequence[Data]) -> None:
            if current_device() == index:
                start(*shared, *fixed, stream=current_stream(index))
            else:
                with self._made_current():
                    start(*shared, *fixed, stream=current_stream(index))

        return launch
