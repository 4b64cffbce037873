"""When a graph with no plan runs step by step (`stepwise.c`), and when it gets its kernels.

Steps give the same bits more slowly, and need no planning. So a graph is looked up on disk once its
steps have cost as much as that, and compiling may take a share of the time that steps have taken.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from time import perf_counter_ns

from .._backends import profiling
from .._backends.cpu import loading
from .._backends.cpu.backend import CPU
from .._backends.cpu.loading import Compile
from .._core import Node, State, connect
from .._ir import dtypes
from .._ir.dtypes import DType
from .._ir.kernel import Access, Kernel, Step
from .._ir.op import Op
from .._ir.reduction import Walk
from . import unfused
from .run_now import uses_kernels

# Times are in nanoseconds. Finding a plan on disk and linking its kernels takes about half of this.
State.first_look = 1_000_000
# The elements that go through one op in a nanosecond.
State.step_speed = 8
# What the program itself waits for: planning a graph and writing its kernels' text, and once, loading LLVM.
_A_COMPILE, _LOADING_LLVM = 3_000_000, 25_000_000
_SHARE_OF_STEPS = 0.4
# For a graph that an earlier run wanted too, and so later ones will.
_SHARE_OF_RUN = 0.1

_START = perf_counter_ns()
_spent = 0.0


class _History:
    """What this process has decided about one structure."""

    def __init__(self) -> None:
        self.was_wanted: bool | None = None
        self.is_compiling = False


@lru_cache(maxsize=2048)
def _history(key: str) -> _History:
    return _History()


def how_to_compile(key: str, stake: float, was_wanted: bool) -> Compile:
    """For a graph that is not on disk. `was_wanted` is whether it has been looked for there before."""
    if stake == math.inf:
        return Compile.NOW
    history = _history(key)
    if history.was_wanted is None:
        history.was_wanted = was_wanted
    allowed = (
        _SHARE_OF_STEPS * State.stepped + _SHARE_OF_RUN * (perf_counter_ns() - _START) * history.was_wanted
    )
    history.is_compiling |= _spent + _A_COMPILE + _LOADING_LLVM * (not loading.has_compiler()) <= allowed
    return Compile.IN_BACKGROUND if history.is_compiling else Compile.NO


@contextmanager
def charged(how: Compile) -> Iterator[None]:
    """A compile that nobody waits for may find that LLVM does not load. Then steps go on, and no other begins."""
    global _spent
    start = perf_counter_ns()
    try:
        yield
    except RuntimeError:
        if how is Compile.NOW or loading.has_compiler():
            raise
        _spent = math.inf
        _history.cache_clear()
    _spent += (perf_counter_ns() - start) * (how is Compile.IN_BACKGROUND)


def driver_address() -> int:
    from .._backends.cpu import launcher, threads

    connect(enlist=launcher.enlist)
    return threads.driver().address


@cache
def _code_of_op(op: Op, *types: DType) -> loading.Compiled:
    """It stays loaded, since the core keeps its address."""
    *sources, target = [Access(number, dtype, (0, 1, 0, 0), 0) for number, dtype in enumerate(types)]
    steps = [Step("load", each.dtype, (), (each, False, False)) for each in sources]
    steps.append(Step("apply", target.dtype, tuple(range(len(sources))), op))
    stores = ((target, len(sources), None),)
    return loading.compiled(
        Kernel(Walk.NONE, types, len(types), 0, tuple(steps), stores, dtypes.int32, False)
    )


def _kernel_of_op(op: Op, *types: DType) -> tuple[int, int] | None:
    """The addresses of the driver, and of an op's kernel for contiguous arrays. The last dtype is the result's."""
    return (driver_address(), _code_of_op(op, *types).addresses[0]) if uses_kernels(CPU) else None


def _run_on_numpy(node: Node) -> bool:
    """Compute a node whose inputs are in memory, if NumPy gives a kernel's bits."""
    if is_exact := unfused.matches_kernel(node):
        # A profile should not blame NumPy for what will fuse.
        unfused.evaluate(
            [node], lambda name, *call: profiling.on_device("kernel", name, CPU.synchronize, *call)
        )
    return is_exact


connect(kernel_of_op=_kernel_of_op, run_on_numpy=_run_on_numpy)
