"""Launches compiled kernels on one GPU, on PyTorch's current stream there."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import torch
from triton.runtime import driver

from .compiler import Variant, compile_variant, variant_of
from .direct import direct_launch, primary_context
from .engine import Alignments, Loaded
from .form import CACHED_KERNELS, Source
from .geometry import Card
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
    """The engine of "cuda:N"."""

    def __init__(self, index: int) -> None:
        self._index = index
        self._current_device = driver.active.get_current_device
        # A compiled kernel is loaded into one device, so each device has its own.
        self._compiled = lru_cache(maxsize=CACHED_KERNELS)(self._compile)

    def is_current(self) -> bool:
        return bool(self._current_device() == self._index)

    def context(self) -> tuple[int, ...] | None:
        return primary_context(self._index)

    def _made_current(self) -> AbstractContextManager[None]:
        # Setting the previous device again would create a context there, which PyTorch's block avoids.
        return torch.cuda.device(self._index)

    def card(self) -> Card:
        with self._made_current():
            return Card.of(driver.active.get_current_target())

    def _compile(self, variant: Variant) -> Any:
        return compile_variant(variant, driver.active.get_current_target())

    def load(self, source: Source, phase: Phase, alignments: Alignments) -> Loaded:
        with self._made_current():
            kernel = self._compiled(variant_of(source, phase, alignments))
            start = kernel[phase.programs, 1, 1]
        fixed, index = phase.integers + phase.constexprs, self._index
        current_stream = driver.active.get_current_stream

        def launch(shared: Sequence[int], memory: Sequence[Data]) -> None:
            if self.is_current():
                start(*shared, *fixed, stream=current_stream(index))
            else:
                with self._made_current():
                    start(*shared, *fixed, stream=current_stream(index))

        return Loaded(launch, direct_launch(kernel, phase))
