"""Device names, and the back end behind each."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from .base import Backend
from .cpu.backend import CPU
from .movable import Movable
from .settings import settings

INTERPRETER, SIMULATED = "triton-interpreter", "simulated-gpu"
_NAME = re.compile(rf"cpu(:0)?|{INTERPRETER}|{SIMULATED}|cuda(:[0-9]{{1,4}})?")
_opened: dict[str, Backend] = {"cpu": CPU}
MOVABLE: dict[str, Movable] = {}
# True inside a function of `shadowarray.numpy`, where a GPU's name stands for its movable back end. False where even
# those functions' arrays must stay on the GPU.
MOVES: ContextVar[bool | None] = ContextVar("shadowarray_moves", default=None)


class Device(str):
    """Where an array lives. It equals its name: `"cpu"`, `"cuda:0"`, `"simulated-gpu"` or `"triton-interpreter"`.

    The current CUDA device also equals `"cuda"`.
    """

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and str(other) == "cuda" and self.startswith("cuda:"):
            other = _full_name("cuda", "Device")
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


def _full_name(device: object, function: str) -> str:
    """It neither loads PyTorch nor starts CUDA."""
    is_torch_device = type(device).__module__ == "torch" and type(device).__name__ == "device"
    name = str(device).strip().lower()
    if not (isinstance(device, str) or is_torch_device) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{function}: no device {device!r}. Use 'cpu', 'cuda', 'cuda:N', '{SIMULATED}' or '{INTERPRETER}'."
        )
    if name == "cuda":
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        return f"cuda:{cuda.current_device() if cuda and cuda.is_initialized() else 0}"
    return "cpu" if name.startswith("cpu") else f"cuda:{int(name[5:])}" if name.startswith("cuda") else name


def _open(name: str, function: str) -> Backend:
    if name in _opened:
        return _opened[name]
    if name == SIMULATED:
        from .simulated import SimulatedGpu

        return _opened.setdefault(name, SimulatedGpu(name))
    return _opened.setdefault(name, _gpu_module(name, function).open_backend(name))


def backend_for(device: object, function: str) -> Backend:
    """The back end for a `device=` argument: a name in any letter case, a `torch.device`, or None."""
    if device is None:
        device, function = settings.device, "SHADOWARRAY_DEVICE"
    found = _opened.get(device) if isinstance(device, str) else None
    if found is not CPU and MOVES.get():
        return movable_for(device, function)
    return found or _open(_full_name(device, function), function)


def _seems_present(name: str) -> bool:
    """Whether a GPU is likely to open, by signs that cost nothing."""
    if name == SIMULATED or name in _opened:
        return True
    try:
        cards = sum(bool(re.fullmatch(r"nvidia\d+", each)) for each in os.listdir("/dev"))
    except OSError:
        return False
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        cards = min(cards, sum(each.strip() not in ("", "-1") for each in visible.split(",")))
    return int(name[5:]) < cards and all(
        each in sys.modules or find_spec(each) for each in ("torch", "triton")
    )


def movable_for(device: object, function: str, *, opens: bool = True) -> Backend:
    """`backend_for` for `shadowarray.numpy`. A GPU is opened only if it `opens` and seems absent, for the error."""
    if device is None:
        device, function = settings.device, "SHADOWARRAY_DEVICE"
    if isinstance(device, str) and device in MOVABLE and MOVES.get() is not False:
        return MOVABLE[device]
    name = _full_name(device, function)
    if name == "cpu":
        return CPU
    if name == INTERPRETER or MOVES.get() is False or not (name in MOVABLE or _seems_present(name)):
        if not opens:
            raise RuntimeError(f"{function}: {name} is not open.")
        opened = _open(name, function)
        if name == INTERPRETER or MOVES.get() is False:
            return opened
    if name not in MOVABLE:
        MOVABLE.setdefault(name, Movable(name, partial(_open, name, function)))
        settings.on_change()
    return MOVABLE[name]


def moving(function: Callable[..., Any], *arguments: Any, moves: bool = True) -> Any:
    """Make a call with `MOVES` set."""
    before = MOVES.get()
    try:
        MOVES.set(moves)
        return function(*arguments)
    finally:
        MOVES.set(before)


def opened_backends() -> list[Backend]:
    return list(_opened.values())


def available_devices() -> tuple[Device, ...]:
    """The CPU, each usable GPU, and a stand-in for one if that is the default."""
    try:
        gpus = _gpu_module("cuda", "devices").cuda_device_count()
    except RuntimeError:
        gpus = 0
    names = ["cpu", *(f"cuda:{index}" for index in range(gpus))]
    if (default := _full_name(settings.device, "SHADOWARRAY_DEVICE")) in (INTERPRETER, SIMULATED):
        names.append(default)
    return tuple(map(Device, names))
