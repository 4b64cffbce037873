"""The devices that run Triton kernels: each GPU, and the interpreter on the host."""

from __future__ import annotations

import torch

from ..._ir.kernel import Launch
from ..base import Limits, Runner
from .memory import TorchMemory

INTERPRETER = "triton-interpreter"


class TritonBackend(TorchMemory):
    limits = Limits(longest_row=1 << 19, longest_lone_row=1 << 14, fewest_long_rows=256, fewest_columns=1)

    def prepare(self, launch: Launch) -> Runner:
        raise NotImplementedError

    def source(self, launch: Launch) -> str:
        raise NotImplementedError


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
        return TritonBackend(name, torch.device("cpu"))
    _require_gpu()
    index, count = int(name.removeprefix("cuda:")), cuda_device_count()
    if not 0 <= index < count:
        raise RuntimeError(
            f"There is no device {name!r}: the last GPU that PyTorch sees is 'cuda:{count - 1}'. "
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES."
        )
    return TritonBackend(name, torch.device("cuda", index))
