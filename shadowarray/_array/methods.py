"""The methods and attributes that both array classes have. A method is NumPy's own unless the engine has a way."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from .._backends.devices import Device
from .._calls.operands import inspected, to_host
from .._core import Handle, shortcut, with_slots
from .._ir import dtypes
from .._ir.dtypes import DType, Shape
from .._numpy import call, shortcuts
from .._numpy.fallback import in_its_layout, run
from .._numpy.operators import Operators
from .._numpy.order import permuted
from .._numpy.ownership import reinterpreted
from .._numpy.policy import Policy, policy_of
from .._runtime.handle import strides_of, view
from .._runtime.placement import is_remote
from .._runtime.tracking import refuse_tracked
from .._standard import manipulation
from .attributes import Flags, FlatIterator
from .export import Exports
from .shuffling import note_length

Method = Callable[..., Any]
_Class = TypeVar("_Class", bound=type)


def method(name: str, ours: Method | None = None) -> Method:
    """NumPy's method, unless `ours` gives anything but `NotImplemented`."""
    theirs, label = getattr(np.ndarray, name), f"numpy.ndarray.{name}"

    def either(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if ours is not None and isinstance(self, Handle):
            result = ours(self, *args, **kwargs)
            if result is not NotImplemented:
                return result
        return run(label, theirs, (self, *args), kwargs, policy_of(self))

    either.__name__, either.__qualname__, either.__doc__ = name, f"ndarray.{name}", f"As `{label}`."
    vars(either).update(__wrapped__=theirs, own_way=ours)
    return either


def attempt(function: Any, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call.attempt(policy_of(x), function, (x, *args), kwargs)


def _function(name: str) -> Method:
    """A method that takes the arguments of NumPy's function of its name."""
    return method(name, partial(attempt, getattr(np, name)))


def reader(name: str) -> Method:
    """A method that only reads, and whose result is no array."""

    def read(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        refuse_tracked([x], f"numpy.ndarray.{name}")
        return getattr(in_its_layout(x, inspected), name)(*args, **kwargs)

    return method(name, read)


def _one_or_many(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


def _reshape(x: Any, /, *shape: Any, **kwargs: Any) -> Any:
    return attempt(np.reshape, x, _one_or_many(shape), **kwargs) if shape else NotImplemented


def _astype(
    x: Any, /, dtype: Any, order: Any = "K", casting: Any = "unsafe", subok: Any = True, copy: Any = True
) -> Any:
    if dtype is None or not isinstance(copy, bool) or order in ("A", "a"):
        return NotImplemented
    if casting != "unsafe" and not (
        casting in ("safe", "same_kind") and np.can_cast(x._dtype, dtype, casting)
    ):
        return NotImplemented
    return attempt(np.array, x, dtype, order=order, copy=copy or None)


def _view(x: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_same = not kwargs and (not args or (len(args) == 1 and args[0] is type(x)))
    if is_same:
        return policy_of(x).view(view(x, x._shape, strides_of(x), x._offset), x)
    is_dtype = len(args) + len(kwargs) == 1 and kwargs.keys() <= {"dtype"} and is_remote(x)
    found = reinterpreted(x, *args, *kwargs.values()) if is_dtype else None
    return NotImplemented if found is None else policy_of(x).view(found, x)


def _fill(x: Any, /, value: Any) -> Any:
    if not x._writable or np.ndim(value):
        return NotImplemented
    if not isinstance(value, Handle):
        (element := np.empty(1, x._dtype)).fill(value)
        value = element[0]
    x[...] = value
    return None


def _in_place(function: Any, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_usual = x._writable and None not in (*args[function is np.partition :][:1], kwargs.get("axis", 0))
    if not is_usual or (result := attempt(function, x, *args, **kwargs)) is NotImplemented:
        return NotImplemented
    x[...] = result
    return None


def _conjugate(x: Any, /, *out: Any) -> Any:
    return NotImplemented if out else np.conjugate(x) if x._dtype in dtypes.COMPLEXES else x


def _item(x: Any, /, *index: Any) -> Any:
    """Of a large array, only that element is computed or fetched."""
    refuse_tracked([x], "numpy.ndarray.item")
    np.broadcast_to(False, x._shape).item(*index)  # For its errors.
    if not index:
        return to_host(x).item()
    key = _one_or_many(index)
    is_full = isinstance(key, tuple) and len(key) == x.ndim
    return x[key if is_full else np.unravel_index(int(np.ravel(key)[0]) % x.size, x.shape)].item()


def part(function: Callable[..., Any], name: str) -> Any:
    """The getter of an attribute that is one of NumPy's functions."""

    def get(self: Any) -> Any:
        result = attempt(function, self)
        return run(f"numpy.ndarray.{name}", getattr, (self, name), {}) if result is NotImplemented else result

    get.__doc__ = f"`numpy.{function.__name__}` of this array."
    return get


def setter(name: str) -> Method:
    def assign(self: Any, value: Any) -> None:
        if self._dtype in dtypes.COMPLEXES and name != "flat":
            getattr(self, name)[...] = value
        else:
            run(f"numpy.ndarray.{name}", setattr, (self, name, value), {}, policy_of(self))

    return assign


class Methods(Operators, Exports):
    __slots__ = ()

    all, any, argmax, argmin, argsort = map(_function, ("all", "any", "argmax", "argmin", "argsort"))
    max, mean, min, prod, std, sum, var = map(_function, ("max", "mean", "min", "prod", "std", "sum", "var"))
    cumprod, cumsum, diagonal, dot, nonzero = map(
        _function, ("cumprod", "cumsum", "diagonal", "dot", "nonzero")
    )
    ravel, repeat, round, searchsorted = map(_function, ("ravel", "repeat", "round", "searchsorted"))
    squeeze, swapaxes, take, trace = map(_function, ("squeeze", "swapaxes", "take", "trace"))
    argpartition, put = map(_function, ("argpartition", "put"))
    tobytes, tolist = map(reader, ("tobytes", "tolist"))

    astype = method("astype", _astype)
    clip = method(
        "clip",
        lambda x, /, min=None, max=None, out=None, **more: attempt(np.clip, x, min, max, out=out, **more),
    )
    conj, conjugate = method("conj", _conjugate), method("conjugate", _conjugate)
    copy = method("copy", lambda x, /, order="C": attempt(np.copy, x, order or "C"))
    fill = method("fill", _fill)
    flatten = method(
        "flatten",
        lambda x, /, order="C": (
            policy_of(x).result(manipulation.reshape(x, (-1,), copy=True)) if order == "C" else NotImplemented
        ),
    )
    item = method("item", _item)
    reshape = method("reshape", _reshape)
    sort = method("sort", partial(_in_place, np.sort))
    partition = method("partition", partial(_in_place, np.partition))
    compress = method(
        "compress",
        lambda x, /, condition, *args, **kwargs: call.attempt(
            policy_of(x), np.compress, (condition, x, *args), kwargs
        ),
    )
    transpose = method(
        "transpose", lambda x, /, *axes: attempt(np.transpose, x, _one_or_many(axes) if axes else None)
    )
    view = method("view", _view)
    __copy__ = method("__copy__", lambda x: x.copy("K"))
    __deepcopy__ = method("__deepcopy__", lambda x, memo: x.copy("K"))

    real, imag = (
        property(part(np.real, "real"), setter("real")),
        property(part(np.imag, "imag"), setter("imag")),
    )
    flat = property(
        FlatIterator, setter("flat"), doc="The elements in C order, to iterate over, index or assign to."
    )
    flags = property(Flags, doc="How the array is laid out, and whether it can be written.")

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def device(self) -> Device:
        """Where the elements live."""
        return Device(self._storage.backend.name)

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all elements, whether or not they have been computed."""
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        """The bytes from one element to the next along each axis."""
        return tuple([stride * self.itemsize for stride in strides_of(self)])

    @property
    def T(self) -> Self:
        """A view with the axes reversed."""
        turned: Self = policy_of(self).view(permuted(self, tuple(reversed(range(self.ndim)))), self)
        return turned

    def __array_function__(
        self, func: Callable[..., Any], types: Collection[type], args: Any, kwargs: Any
    ) -> Any:
        if not isinstance(self, Handle):
            return np.ndarray.__array_function__(self, func, types, args, kwargs)
        return call.array_function(self, func, types, args, kwargs)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of unsized object: a 0-d array has no length.")
        if len(self._shape) > 1:
            note_length(self, sys._getframe().f_back)
        return self._shape[0]

    def __iter__(self: Any) -> Iterator[Any]:
        if not self._shape:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(self._shape[0]))

    def __contains__(self, value: object, /) -> bool:
        return bool(np.any(self == value))


def array_class(policy: Policy) -> Callable[[_Class], _Class]:
    """Make a class the one of a policy, and let the native core answer its usual calls."""

    def bind(cls: _Class) -> _Class:
        for name in dir(cls):
            if name[0] != "_" and hasattr(shared := getattr(cls, name), "own_way"):
                # Each class has a function of its own, by the name that `pickle` looks up.
                function = method(name, shared.own_way)
                function.__module__, function.__qualname__ = cls.__module__, f"{cls.__name__}.{name}"
                function.__doc__ = (shared.__wrapped__ if policy.follows_numpy else shared).__doc__
                setattr(cls, name, shortcuts.of_method(function, name, policy))
        product = shortcut(Operators.__matmul__, "product", np.matmul, policy.follows_numpy)
        setattr(cls, "__matmul__", product)  # noqa: B010
        policy.cls = with_slots(cls)
        return cls

    return bind
