"""The devices that run Triton kernels: each GPU, and the interpreter on the host."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import torch

from ..._ir import casts, dtypes
from ..._ir.kernel import Launch
from ..._ir.scalar import register_dtypes
from ..base import Runner
from .compiler import VECTOR_ALIGNMENT
from .cuda import Gpu, require_driver
from .engine import Engine, Launcher
from .geometry import LIMITS, Geometry, GpuGeometry, HostGeometry
from .interpreter import Interpreter
from .memory import TorchMemory
from .schedule import schedule
from .writer import with_imports

INTERPRETER = "triton-interpreter"
_ALIGNMENTS_KEPT = 16
# Reads a scalar's parts as signed integers.
_SCALAR_BITS = {
    dtype: struct.Struct(
        f"={len(register_dtypes(dtype))}{'bhiq'[casts.memory_dtype(dtype).itemsize.bit_length() - 1]}"
    )
    for dtype in dtypes.ALL
}


def _start_all(launchers: list[Launcher], shared: list[int], memory: list[Any]) -> None:
    for start in launchers:
        start(shared, memory)


class TritonBackend(TorchMemory):
    """A device whose `engine` runs generated source, in blocks that its `geometry` sizes."""

    limits = LIMITS

    def __init__(self, name: str, torch_device: torch.device, engine: Engine, geometry: Geometry) -> None:
        super().__init__(name, torch_device)
        self.engine = engine
        self.geometry = geometry

    def prepare(self, launch: Launch) -> Runner:
        source, phases, pointers, states = schedule(launch, self.geometry)
        buffers, engine, vector_pointers = launch.kernel.buffers, self.engine, phases[0].vector_pointers
        readers = [_SCALAR_BITS[dtype].unpack for dtype in launch.kernel.arguments[buffers:]]

        @lru_cache(maxsize=_ALIGNMENTS_KEPT)
        def launchers(aligned: tuple[int, ...]) -> list[Launcher]:
            return self.making_room(
                lambda: [engine.load(source, phase, aligned) for phase in phases], "a kernel"
            )

        def bind(arguments: tuple[Any, ...]) -> Callable[[], object]:
            shared = [arguments[buffer].address + offset for buffer, offset in pointers]
            aligned = tuple([number for number in vector_pointers if not shared[number] % VECTOR_ALIGNMENT])
            # Freed after the launch, which is safe: PyTorch gives memory out again only to later work on its stream.
            partials = [self.allocate((states,), dtype) for dtype in source.partials]
            shared += [each.address for each in partials]
            for read, scalar in zip(readers, arguments[buffers:]):
                shared += read(scalar.tobytes())
            return partial(_start_all, launchers(aligned), shared, [*arguments[:buffers], *partials])

        # Most buffers start where they were allocated.
        launchers(tuple(number for number in vector_pointers if not pointers[number][1] % VECTOR_ALIGNMENT))
        return bind

    def source(self, launch: Launch) -> str:
        source, phases, _, _ = schedule(launch, self.geometry)
        notes = [
            f"# {phase.entry.name}: programs={phase.programs}, warps={phase.warps}, "
            + ", ".join(f"{name}={value}" for name, value in zip(phase.entry.constexprs, phase.constexprs))
            for phase in phases
        ]
        return "\n".join([*notes, with_imports(source.definitions)])


def cuda_device_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _require_gpu() -> None:
    if cuda_device_count():
        return
    if torch.version.cuda is None and torch.version.hip is None:
        remedy = f"PyTorch {torch.__version__} was built without CUDA, so install a CUDA build of it"
    else:
        remedy = "PyTorch sees no GPU, so check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES"
    raise RuntimeError(
        f"The device 'cuda' is not available: {remedy}. "
        f"The device {INTERPRETER!r} runs the same kernels on the host, slowly."
    )


def current_cuda_index() -> int:
    """The GPU that plain "cuda" names: PyTorch's current one."""
    _require_gpu()
    return torch.cuda.current_device()


def open_backend(name: str) -> TritonBackend:
    """The back end of "triton-interpreter" or "cuda:N"."""
    if name == INTERPRETER:
        return TritonBackend(name, torch.device("cpu"), Interpreter(), HostGeometry())
    _require_gpu()
    index, count = int(name.removeprefix("cuda:")), cuda_device_count()
    if not 0 <= index < count:
        raise RuntimeError(
            f"There is no device {name!r}: the last GPU that PyTorch sees is 'cuda:{count - 1}'. "
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES."
        )
    require_driver()
    return TritonBackend(name, torch.device("cuda", index), Gpu(index), GpuGeometry())
