"""The methods and attributes that only the array of `shadowarray.numpy` has."""

from __future__ import annotations

import operator
import sys
from functools import partial
from typing import Any

import numpy as np

from .._calls.operands import as_standard
from .._ir import dtypes
from .._numpy import shortcuts
from .._numpy.fallback import run
from .._numpy.order import is_c, is_fortran
from .._numpy.policy import NUMPYS
from .._runtime import sharing
from .._runtime.handle import strides_of
from .._standard import elementwise
from .methods import Methods, attempt, method, part, reader, setter


def _resize(x: Any, /, *shape: Any, refcheck: bool = True) -> None:
    if not (is_c(x) or is_fortran(x)):
        raise ValueError("resize: only a contiguous array can be resized in place. Use numpy.resize.")

    def resized(array: Any) -> Any:
        other = array.view()
        try:
            other.resize(*shape)
        except ValueError:
            other = array.copy("A")
            other.resize(*shape, refcheck=False)
        return other

    other = run("numpy.ndarray.resize", resized, (x,), {})
    if other._storage is not x._storage:
        if x._base is not None:
            raise ValueError("cannot resize this array: it does not own its data")
        # Each array on a storage holds it once, as does each export.
        if refcheck and sys.getrefcount(x._storage) > sys.getrefcount(other._storage):
            raise ValueError(
                "cannot resize an array that references or is referenced by another array in this way.\n"
                "Use the np.resize function or refcheck=False"
            )
    x._become(other)


def _setflags(x: Any, /, write: Any = None, align: Any = None, uic: Any = None) -> None:
    np.empty(0).setflags(align=align, uic=uic)
    if write is not None:
        x.flags.writeable = write


def _to_device(x: Any, device: Any, /, *, stream: Any = None) -> Any:
    moved = as_standard(x).to_device(device, stream=stream)
    return x if moved._storage is x._storage else NUMPYS.result(moved, scalars=False)


def _attribute(function: Any, name: str, of_complex: Any = None) -> property:
    """`of_complex` is a short way to the same view of a complex array."""
    general = part(function, name)

    def get(x: Any) -> Any:
        is_short = of_complex is not None and x._dtype in dtypes.COMPONENT
        return NUMPYS.view(of_complex(x), x) if is_short else general(x)

    calls = shortcuts.Calls.SMALL | shortcuts.Calls.WITHOUT_COMPLEX * (of_complex is not None)
    return property(
        shortcuts.on_numpy(get, operator.attrgetter(name), calls),
        of_complex and setter(name),
        doc=general.__doc__,
    )


class NdarrayMethods(Methods):
    __slots__ = ()

    byteswap, getfield, setfield = map(method, ("byteswap", "getfield", "setfield"))
    choose = method("choose", partial(attempt, np.choose))
    dump, dumps, tofile = map(reader, ("dump", "dumps", "tofile"))
    if hasattr(np.ndarray, "tostring"):  # Until NumPy 2.3.
        tostring = reader("tostring")

    resize = method("resize", _resize)
    setflags = method("setflags", _setflags)
    to_device = method("to_device", _to_device)
    real, imag = _attribute(np.real, "real", elementwise.real), _attribute(np.imag, "imag", elementwise.imag)
    mT = _attribute(np.matrix_transpose, "mT")

    __array_finalize__ = method("__array_finalize__", lambda x, source: None)
    __array_wrap__ = method("__array_wrap__")
    __setstate__ = method("__setstate__", lambda x, state: x._become(_from_state(state)))

    @property
    def base(self) -> Any:
        """The array or other object that owns the memory, if this is a view."""
        return self._base

    def _on_host(self, attribute: str) -> Any:
        if not self._storage.backend.shares_host_memory or dtypes.is_bfloat16(self._dtype):
            raise AttributeError(f"{attribute}: the memory of this array cannot be shown. Use numpy.asarray.")
        return sharing.export_host(self)

    def _by_address(self, attribute: str) -> Any:
        """Whoever has a bare address may write at any time, so the memory counts as shared for good."""
        exported = self._on_host(attribute)
        reader_of_address = str(sys._getframe(2).f_globals.get("__name__")).partition(".")[0]
        if reader_of_address not in sharing.KEEP_NO_ADDRESS:
            sharing.share_for_good(self._storage)
        found = getattr(exported, attribute)
        # A library that keeps the interface may write through it, so that keeps the export too.
        return found | {"__ref": exported} if isinstance(found, dict) else found

    @property
    def data(self) -> Any:
        """A `memoryview` of the elements."""
        return self._on_host("data").data

    @property
    def ctypes(self) -> Any:
        """The memory, for `ctypes`."""
        return self._by_address("ctypes")

    @property
    def __array_struct__(self) -> Any:
        # NumPy asks for this before `__array_interface__` and keeps it, so the memory is shared no longer than need be.
        return self._on_host("__array_struct__").__array_struct__

    @property
    def __array_interface__(self) -> Any:
        # With strides, consumers such as Pillow call `tobytes` instead of taking the array for a buffer.
        strides = tuple([stride * self._dtype.itemsize for stride in strides_of(self)])
        return self._by_address("__array_interface__") | {"strides": strides}


def _from_state(state: Any) -> Any:
    def restored() -> Any:
        array = np.empty(0)
        array.__setstate__(state)
        return array.copy("K")

    return run("numpy.ndarray.__setstate__", restored, (), {})
