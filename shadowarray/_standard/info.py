"""The inspection API."""

from __future__ import annotations

from .._backends.devices import Device, available_devices, backend_for
from .._calls.checks import MAX_AXES
from .._ir import dtypes
from .._ir.dtypes import DType
from .data_types import is_of_kind


class Info:
    """What this library can do, and on which devices and dtypes."""

    def capabilities(self) -> dict[str, bool | int]:
        """Which of the standard's optional features are here, and the most axes that an array may have."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_AXES}

    def default_device(self) -> Device:
        """Where new arrays go when no device is given."""
        return Device(backend_for(None, "default_device").name)

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """The dtype of each kind that is used when none is given. They are the same on every device."""
        backend_for(device, "default_dtypes")
        return {
            "real floating": dtypes.float64,
            "complex floating": dtypes.complex128,
            "integral": dtypes.int64,
            "indexing": dtypes.int64,
        }

    def devices(self) -> tuple[Device, ...]:
        """The CPU, each usable GPU, and a stand-in for one if that is the default."""
        return available_devices()

    def dtypes(
        self, *, device: Device | str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes by name, or those of a `kind` as in `isdtype`. It allows no halves here."""
        backend_for(device, "dtypes")
        return {
            dtype.name: dtype
            for dtype in list(dtypes.CANONICAL)
            if dtype not in dtypes.HALVES and (kind is None or is_of_kind(dtype, kind, "dtypes"))
        }


def __array_namespace_info__() -> Info:
    """An object that tells of this library's capabilities, devices and dtypes."""
    return Info()
