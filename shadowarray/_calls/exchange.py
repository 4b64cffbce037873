"""What imports and exports of memory share: DLPack's devices, and when a copy is allowed."""

from __future__ import annotations

from typing import Any

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import SIMULATED, backend_for
from .._backends.dlpack import GPU_TYPES, HOST, HOST_TYPES, SIMULATED_GPU, DeviceType
from .._runtime.handle import Array, Handle
from . import operands


class CopyRequiredError(BufferError, ValueError):
    """`copy=False` cannot be kept. The standard names both of these classes for that."""


def allow_copy(copy: bool | None, function: str, reason: str) -> None:
    if copy is False:
        raise CopyRequiredError(f"{function}: {reason}, so the data must be copied. Leave out copy=False.")


def gpu_support() -> Any:
    from . import exchange_gpu

    return exchange_gpu


def dlpack_device(backend: Backend) -> tuple[DeviceType, int]:
    if backend.is_host:
        return HOST
    if backend.name == SIMULATED:
        return SIMULATED_GPU
    kind, _, index = backend.name.partition(":")
    return (gpu_support().device_type(), int(index)) if kind == "cuda" else HOST


def backend_at(device: Any, function: str) -> Backend:
    """The back end for one of DLPack's devices."""
    kind, index = device
    if kind in HOST_TYPES:
        return CPU
    if (kind, index) == SIMULATED_GPU:
        return backend_for(SIMULATED, function)
    if kind in GPU_TYPES:
        try:
            backend = backend_for(f"cuda:{index}", function)
        except (RuntimeError, ValueError) as error:
            raise BufferError(
                f"{function}: cannot reach DLPack's device {int(kind), index}. {error}"
            ) from None
        if (kind == DeviceType.ROCM) == (gpu_support().device_type() == DeviceType.ROCM):
            return backend
    raise BufferError(
        f"{function}: DLPack's device {int(kind), index} is not supported. Move the data to the CPU."
    )


def moved(x: Handle, backend: Backend, copy: bool | None, function: str) -> Array:
    allow_copy(copy, function, f"the array is on {x._storage.backend.name} and not on {backend.name}")
    return operands.from_host(backend, operands.to_host(x), function, copy=True)
