"""Device names, and the back end behind each."""

from __future__ import annotations

import re
from types import ModuleType

from .base import Backend
from .cpu.backend import CPU
from .settings import settings

INTERPRETER, SIMULATED = "triton-interpreter", "simulated-gpu"
_NAME = re.compile(rf"cpu(:0)?|{INTERPRETER}|{SIMULATED}|cuda(:[0-9]{{1,4}})?")
_opened: dict[str, Backend] = {"cpu": CPU}


class Device(str):
    """Where an array lives. It equals its name: `"cpu"`, `"cuda:0"`, `"simulated-gpu"` or `"triton-interpreter"`.

    The current CUDA device also equals `"cuda"`.
    """

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and str(other) == "cuda" and self.startswith("cuda:"):
            other = backend_for("cuda", "Device").name
        return str(self) == (str(other) if isinstance(other, str) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __repr__(self) -> str:
        return f"Device({str(self)!r})"


def _gpu_module(name: str, function: str) -> ModuleType:
    try:
        from .triton import backend
    except ImportError as error:
        raise RuntimeError(
            f"{function}: the device {name!r} needs PyTorch and Triton ({error}). "
            'Install shadowarray with its gpu extra: pip install ".[gpu]" in its folder.'
        ) from error
    return backend


def backend_for(device: object, function: str) -> Backend:
    """The back end for a `device=` argument: a name in any letter case, a `torch.device`, or None."""
    if device is None:
        device, function = settings.device, "SHADOWARRAY_DEVICE"
    if isinstance(device, str) and device in _opened:
        return _opened[device]
    is_torch_device = type(device).__module__ == "torch" and type(device).__name__ == "device"
    name = str(device).strip().lower()
    if not (isinstance(device, str) or is_torch_device) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{function}: no device {device!r}. Use 'cpu', 'cuda', 'cuda:N', '{SIMULATED}' or '{INTERPRETER}'."
        )
    if name.startswith("cpu"):
        return CPU
    if name == SIMULATED:
        from .simulated import SimulatedGpu

        return _opened.setdefault(name, SimulatedGpu(name))
    gpu = _gpu_module(name, function)
    if name != INTERPRETER:
        name = f"cuda:{gpu.current_cuda_index() if name == 'cuda' else int(name[5:])}"
    if name not in _opened:
        _opened.setdefault(name, gpu.open_backend(name))
    return _opened[name]


def opened_backends() -> list[Backend]:
    return list(_opened.values())


def available_devices() -> tuple[Device, ...]:
    """The CPU, each usable GPU, and a stand-in for one if that is the default."""
    try:
        gpus = _gpu_module("cuda", "devices").cuda_device_count()
    except RuntimeError:
        gpus = 0
    names = ["cpu", *(f"cuda:{index}" for index in range(gpus))]
    if (default := backend_for(None, "devices").name) in (INTERPRETER, SIMULATED):
        names.append(default)
    return tuple(map(Device, names))
