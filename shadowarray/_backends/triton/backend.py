"""The devices that run Triton kernels: each GPU, and the interpreter on the host."""

from __future__ import annotations

import torch

from ..._ir.kernel import Launch
from .cuda import Gpu, require_driver
from .engine import Engine
from .geometry import LIMITS, Geometry, GpuGeometry, HostGeometry
from .interpreter import Interpreter
from .launches import Launches
from .memory import TorchMemory
from .schedule import schedule
from .writer import with_imports

INTERPRETER = "triton-interpreter"


class TritonBackend(TorchMemory):
    """A device whose `engine` runs generated source, in blocks that its `geometry` sizes."""

    limits = LIMITS

    def __init__(self, name: str, torch_device: torch.device, engine: Engine, geometry: Geometry) -> None:
        super().__init__(name, torch_device)
        self.engine = engine
        self.geometry = geometry

    def prepare(self, launch: Launch) -> Launches:
        return Launches(self, self.engine, self.geometry, launch)

    def launch_numbers(self, launch: Launch) -> list[int]:
        """What may differ between launches of the same code, whose sizes may be traced.

        That is the bytes to add to each pointer, the bytes of each partial, and for each phase its programs, the count
        of its integers, and those.
        """
        source, phases, pointers, states = schedule(launch, self.geometry)
        numbers = [offset for _, offset in pointers] + [states * dtype.itemsize for dtype in source.partials]
        return numbers + [each for p in phases for each in (p.programs, len(p.integers), *p.integers)]

    def direct_stream(self) -> int | None:
        """The stream for the native core to launch on now. None leaves the launch to Python."""
        return self.streams.only()

    def context(self) -> tuple[int, ...] | None:
        return self.engine.context()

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
    with torch.cuda.device(index):
        require_driver()
    gpu = Gpu(index)
    return TritonBackend(name, torch.device("cuda", index), gpu, GpuGeometry(gpu.card()))
