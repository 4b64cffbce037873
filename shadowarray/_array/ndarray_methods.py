"""The methods and attributes of the flavour's array. Each is NumPy's own unless the engine has a route for it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.operands import to_host
from .._core import Handle
from .._flavour import shortcuts
from .._flavour.edge import entered, left
from .._flavour.functions import attempt
from .._flavour.lending import run
from .._flavour.order import is_c, is_fortran
from .._ir import dtypes
from .._runtime import sharing
from .._runtime.handle import strides_of, view
from .._runtime.tracking import refuse_tracked
from .._standard import elementwise
from .export import Exports
from .ndarray_attributes import FlatIterator, FullFlags

Method = Callable[..., Any]


def _method(name: str, ours: Method | None = None) -> Method:
    """NumPy's method, unless `ours` gives anything but `NotImplemented`."""
    theirs, label = getattr(np.ndarray, name), f"numpy.ndarray.{name}"

    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if ours is not None and isinstance(self, Handle):
            result = ours(self, *args, **kwargs)
            if result is not NotImplemented:
                return result
        return run(label, theirs, (self, *args), kwargs)

    method.__name__, method.__qualname__, method.__doc__ = name, f"ndarray.{name}", theirs.__doc__
    method.__wrapped__ = theirs  # type: ignore[attr-defined]
    shortened: Method = shortcuts.of_method(method, name, ours is None)
    return shortened


def _function(name: str) -> Method:
    """A method that takes the arguments of NumPy's function of its name."""
    function = getattr(np, name)
    return _method(name, lambda *args, **kwargs: attempt(function, args, kwargs))


def _reader(name: str) -> Method:
    """A method that only reads, and whose result is no array."""
    theirs = getattr(np.ndarray, name)

    def read(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        refuse_tracked([x], f"numpy.ndarray.{name}")
        return theirs(to_host(x), *args, **kwargs)

    return _method(name, read)


def _one_or_many(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


def _reshape(x: Any, /, *shape: Any, **kwargs: Any) -> Any:
    return attempt(np.reshape, (x, _one_or_many(shape)), kwargs) if shape else NotImplemented


def _transpose(x: Any, /, *axes: Any) -> Any:
    return attempt(np.transpose, (x, _one_or_many(axes) if axes else None), {})


def _copy(x: Any, /, order: Any = "C") -> Any:
    return attempt(np.copy, (x, order or "C"), {})


def _flatten(x: Any, /, order: Any = "C") -> Any:
    return x.copy().reshape(-1) if order == "C" else NotImplemented


def _astype(
    x: Any, /, dtype: Any, order: Any = "K", casting: Any = "unsafe", subok: Any = True, copy: Any = True
) -> Any:
    if casting != "unsafe" or dtype is None or not isinstance(copy, bool) or order in ("A", "a"):
        return NotImplemented
    return attempt(np.array, (x, dtype), {"order": order, "copy": copy or None})


def _view(x: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_same = not kwargs and (not args or (len(args) == 1 and args[0] is type(x)))
    return view(x, x._shape, strides_of(x), x._offset) if is_same else NotImplemented


def _fill(x: Any, /, value: Any) -> Any:
    if isinstance(value, Handle) or not x._writable:
        return NotImplemented
    element = np.empty(1, x._dtype)
    element.fill(value)
    x[...] = element[0]
    return None


def _clip(x: Any, /, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Any:
    return attempt(np.clip, (x, min, max), {"out": out, **kwargs})


def _conjugate(x: Any, /, *out: Any) -> Any:
    return NotImplemented if out else np.conjugate(x) if x._dtype in dtypes.COMPLEXES else x


def _item(x: Any, /, *index: Any) -> Any:
    refuse_tracked([x], "numpy.ndarray.item")
    return to_host(x).item(*index)


def _resize(x: Any, /, *shape: Any, refcheck: bool = True) -> None:
    """Other views keep the old memory, so there is nothing for `refcheck` to prevent."""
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

    x._become(run("numpy.ndarray.resize", resized, (x,), {}))


def _setflags(x: Any, /, write: Any = None, align: Any = None, uic: Any = None) -> None:
    np.empty(0).setflags(align=align, uic=uic)
    if write is not None:
        x.flags.writeable = write


def _to_device(x: Any, device: Any, /, *, stream: Any = None) -> Any:
    moved = entered(x).to_device(device, stream=stream)
    return x if moved._storage is x._storage else left(moved, scalars=False)


def _attribute(function: Callable[..., Any], name: str, part: Callable[..., Any] | None = None) -> Any:
    """`part` is a short way to the same view of a complex array."""

    def get(self: Any) -> Any:
        if part is not None and self._dtype in dtypes.COMPONENT:
            return left(part(entered(self)), scalars=False)
        result = attempt(function, (self,), {})
        return run(f"numpy.ndarray.{name}", getattr, (self, name), {}) if result is NotImplemented else result

    calls = shortcuts.Calls.SMALL | shortcuts.Calls.WITHOUT_COMPLEX * (part is not None)
    get = shortcuts.lending(get, operator.attrgetter(name), calls)

    def assign(self: Any, value: Any) -> None:
        run(f"numpy.ndarray.{name}", setattr, (self, name, value), {})

    return property(get, assign, doc=getattr(np.ndarray, name).__doc__)


class Methods(Exports):
    """All of `numpy.ndarray` but its operators and the attributes that describe its layout."""

    __slots__ = ()

    all, any, argmax, argmin, argsort = map(_function, ("all", "any", "argmax", "argmin", "argsort"))
    max, mean, min, prod, std, sum, var = map(_function, ("max", "mean", "min", "prod", "std", "sum", "var"))
    cumprod, cumsum, diagonal, dot, nonzero = map(
        _function, ("cumprod", "cumsum", "diagonal", "dot", "nonzero")
    )
    ravel, repeat, round, searchsorted = map(_function, ("ravel", "repeat", "round", "searchsorted"))
    squeeze, swapaxes, take, trace = map(_function, ("squeeze", "swapaxes", "take", "trace"))
    argpartition, byteswap, choose, compress = map(
        _method, ("argpartition", "byteswap", "choose", "compress")
    )
    getfield, partition, put, setfield, sort = map(
        _method, ("getfield", "partition", "put", "setfield", "sort")
    )
    dump, dumps, tobytes, tofile, tolist = map(_reader, ("dump", "dumps", "tobytes", "tofile", "tolist"))
    if hasattr(np.ndarray, "tostring"):  # Until NumPy 2.3.
        tostring = _reader("tostring")
    astype = _method("astype", _astype)
    clip = _method("clip", _clip)
    conj, conjugate = _method("conj", _conjugate), _method("conjugate", _conjugate)
    copy = _method("copy", _copy)
    fill = _method("fill", _fill)
    flatten = _method("flatten", _flatten)
    item = _method("item", _item)
    reshape = _method("reshape", _reshape)
    resize = _method("resize", _resize)
    setflags = _method("setflags", _setflags)
    to_device = _method("to_device", _to_device)
    transpose = _method("transpose", _transpose)
    view = _method("view", _view)
    real, imag, mT = (
        _attribute(np.real, "real", elementwise.real),
        _attribute(np.imag, "imag", elementwise.imag),
        _attribute(np.matrix_transpose, "mT"),
    )
    __copy__ = _method("__copy__", lambda x: x.copy("K"))
    __deepcopy__ = _method("__deepcopy__", lambda x, memo: x.copy("K"))
    __array_finalize__ = _method("__array_finalize__", lambda x, source: None)
    __array_wrap__ = _method("__array_wrap__")
    __setstate__ = _method(
        "__setstate__", lambda x, state: x._become(left(_from_state(state), scalars=False))
    )

    @property
    def nbytes(self) -> int:
        """The bytes of all elements, whether or not they have been computed."""
        return math.prod(self._shape) * self._dtype.itemsize

    @property
    def flags(self) -> FullFlags:
        """How the array is laid out, and whether it can be written."""
        return FullFlags(self)

    @property
    def flat(self) -> FlatIterator:
        """The elements in C order, to iterate over, index or assign to."""
        return FlatIterator(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        run("numpy.ndarray.flat", setattr, (self, "flat", values), {})

    @property
    def base(self) -> Any:
        """An array on the whole memory that this is a view of, or None if this is all of it."""
        whole = entered(self).base
        return None if whole is None else left(whole, scalars=False)

    def _on_host(self, attribute: str) -> Any:
        if not self._storage.backend.shares_host_memory or dtypes.is_bfloat16(self._dtype):
            raise AttributeError(f"{attribute}: the memory of this array cannot be shown. Use numpy.asarray.")
        return sharing.export_host(self)

    def _by_address(self, attribute: str) -> Any:
        """Whoever has a bare address may write at any time, so the memory counts as shared for good."""
        exported = self._on_host(attribute)
        sharers = self._storage.sharers
        if sharers is not None and sharing.always_shared not in sharers:
            sharers.insert(0, sharing.always_shared)
        return getattr(exported, attribute)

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
