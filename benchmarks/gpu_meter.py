"""The runner on "simulated-gpu", with a clock that tells the modelled time: `python -m benchmarks.gpu_meter FILE ...`.

The host's own work counts as long as it takes here. What the simulated device does is taken out, and an H100's costs
from docs/gpu.md are put in. The GPU works through a queue, which the host sees only when it waits.
"""

import math
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from shadowarray._backends.simulated import SimulatedGpu
from shadowarray._ir.layout import is_c_contiguous
from shadowarray._runner import command
from shadowarray._runtime import gpu_plans

# Measured, in seconds and in bytes a second.
LAUNCH, LAUNCH_IN_PYTHON, SMALL_COPY, WAIT = 2.8e-6, 10e-6, 10e-6, 15e-6
MEMORY, UPLOADS, DOWNLOADS = 2980e9, 12e9, 9e9
# Fitted to measured statements: PyTorch's allocation, its call of a routine, and the shortest kernel.
ALLOCATION, ROUTINE, SHORTEST_KERNEL = 4e-6, 40e-6, 2e-6
# A second's steps of a kernel, terms of a product, and elements of a factorisation, a sort and another routine.
STEPS, TERMS, FACTORISED, SORTED, ELEMENTS = 10e12, 25e12, 2e8, 5e9, 3e10
# These take several of PyTorch's calls.
_SORTS = ("sort", "unique", "isin", "assignment", "bincount", "median")
_PRODUCTS = ("matmul", "dot", "tensordot", "vecdot", "inner", "einsum")
_FACTORISATIONS = ("cholesky", "solve", "inv", "qr", "eig", "svd", "det", "lstsq")


class Meter:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._offset = self._free_at = self._stopped_at = 0.0
        self._depth = 0
        self._is_native = False
        self._own_time = 0.0
        self._own_time = min(self._time_of_stopping() for _ in range(20))

    def _time_of_stopping(self, times: int = 100) -> float:
        """What the clock still sees of `untimed`, which is the meter's work and not the program's."""
        start = self.now()
        for _ in range(times):
            self.untimed(int)
        return (self.now() - start) / times

    def now(self) -> float:
        return (self._stopped_at if self._depth else time.thread_time()) + self._offset

    def untimed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._depth:
            return function(*arguments)
        self._stopped_at, self._depth = time.thread_time(), 1
        try:
            return function(*arguments)
        finally:
            self._depth = 0
            self._offset -= time.thread_time() - self._stopped_at + self._own_time

    def queue(self, on_host: float, on_gpu: float) -> None:
        self._offset += on_host
        self._free_at = max(self._free_at, self.now()) + max(on_gpu, SHORTEST_KERNEL)

    def wait(self, then: float = 0.0) -> None:
        self._offset += max(self._free_at - self.now(), 0) + then

    def _started(self, start: Callable[[], object], launch: Any, data: Any, cost: float) -> None:
        self.counts["launches"] += 1
        self.queue(cost, _kernel_seconds(launch, data))
        start()

    def _prepare(self, prepare: Any, gpu: Any, launch: Any) -> Any:
        runner = self.untimed(prepare, gpu, launch)

        def metered(data: Any) -> Callable[[], object]:
            cost = LAUNCH if self._is_native else LAUNCH_IN_PYTHON
            return partial(self.untimed, self._started, self.untimed(runner, data), launch, data, cost)

        vars(metered).update(pointers=(), partials=())
        return metered

    def _natively(self, in_python: Any, *arguments: Any) -> Any:
        """On a GPU the native core calls the driver, with none of this Python."""
        self._is_native = True
        try:
            return in_python(*arguments)
        finally:
            self._is_native = False

    def _allocate(self, allocate: Any, *arguments: Any) -> Any:
        self._offset += ALLOCATION
        return self.untimed(allocate, *arguments)

    def _upload(self, upload: Any, gpu: Any, array: Any) -> Any:
        self.counts["uploaded"] += array.nbytes
        self._offset += SMALL_COPY + array.nbytes / UPLOADS
        return self.untimed(upload, gpu, array)

    def _download(self, download: Any, gpu: Any, data: Any, *more: Any) -> Any:
        nbytes = math.prod(data.shape) * data.dtype.itemsize
        self.counts.update(waits=1, downloaded=nbytes)
        if not is_c_contiguous(data.shape, data.strides):
            self.queue(ALLOCATION + LAUNCH_IN_PYTHON, 2 * nbytes / MEMORY)
        self.wait(WAIT + SMALL_COPY + nbytes / DOWNLOADS)
        return self.untimed(download, gpu, data, *more)

    def _routine(self, run: Any, gpu: Any, name: str, function: Any, *operands: Any) -> Any:
        result = self.untimed(run, gpu, name, function, *operands)
        self.counts["launches"] += 1
        self.queue(
            ROUTINE * (3 if any(each in name for each in _SORTS) else 1),
            self.untimed(_routine_seconds, name, operands, result),
        )
        if name in ("nonzero", "repeat", "mask") or any(each in name for each in _FACTORISATIONS):
            self.counts["waits"] += 1
            self.wait(WAIT)
        return result

    def install(self) -> None:
        def wrap(name: str, wrapper: Any) -> None:
            if original := getattr(SimulatedGpu, name, None):
                setattr(SimulatedGpu, name, lambda *arguments: wrapper(original, *arguments))

        for names, wrapper in (
            ("prepare", self._prepare),
            ("allocate", self._allocate),
            ("upload copy_in", self._upload),
            ("download copy_out", self._download),
            ("run_routine", self._routine),
            ("from_library", self.untimed),
            ("synchronize", lambda *_: self.wait()),
        ):
            for name in names.split():
                wrap(name, wrapper)
        planned = gpu_plans._kernel

        def kernel(*arguments: Any) -> Any:
            found = planned(*arguments)
            return found._replace(in_python=partial(self.untimed, self._natively, found.in_python))

        gpu_plans._kernel = kernel


def _kernel_seconds(launch: Any, data: Any) -> float:
    """Each allocation is moved once at the most, since a stencil's other reads hit the cache."""
    kernel, moved = launch.kernel, Counter[tuple[int, bool]]()
    accesses = [(step.attr[0], bool(step.args), False) for step in kernel.steps if step.kind == "load"]
    accesses += [(access, extra is not None, True) for access, _, extra in kernel.stores]
    for access, is_indexed, is_store in accesses:
        memory = data[access.buffer].owner[0]
        count = math.prod(
            size for size, stride in zip(launch.sizes, access.strides) if is_indexed or stride != 0
        )
        key = id(memory), is_store
        moved[key] = min(moved[key] + count * access.dtype.itemsize, memory.nbytes)
    return max(moved.total() / MEMORY, math.prod(launch.sizes) * len(kernel.steps) / STEPS)


def _routine_seconds(name: str, operands: Any, result: Any) -> float:
    size = max([each.size for each in operands], default=0)
    if name.endswith(_PRODUCTS) and len(operands) == 2:
        moved = sum(each.nbytes for each in (*operands, result))
        return max(moved / MEMORY, result.size * operands[0].shape[-1] / TERMS)
    if any(each in name for each in _SORTS):
        return size / SORTED
    return size / (FACTORISED if any(each in name for each in _FACTORISATIONS) else ELEMENTS)


if __name__ == "__main__":
    meter = Meter()
    meter.install()
    # The program is the user's code to the runner, so it gets the meter without an import.
    vars(sys)["gpu_meter"] = meter
    sys.exit(command.main(["--device", "simulated-gpu", *sys.argv[1:]], lambda: 2))
