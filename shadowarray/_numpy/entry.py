"""An entry of the table: our implementation of one of NumPy's functions, and when and how it serves."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, Flag, auto
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._calls.operands import is_numeric
from .._ir import dtypes
from .._ir.dtypes import CANONICAL, KIND
from .._runtime.handle import Array
from .layouts import Layout

# The parameters that may hold more than numbers.
_OPTIONS = frozenset(
    ("UPLO", "bitorder", "casting", "indexing", "kind", "mode", "norm", "obj", "optimize", "options", "side")
)
# Where None means something, though it is not the default. Elsewhere it is an object, or NumPy's to refuse.
_TAKE_NONE = frozenset(("a_max", "a_min", "axes", "axis", "keepdims", "rtol", "subok"))
_INTEGERS = frozenset(("axes", "axis", "destination", "k", "n", "source"))
_ORDERS = ("C", "F", "A", "K", None)


def is_mask(where: Any) -> bool:
    """False for a `where=` of other numbers, which NumPy takes as truth values in a list and refuses in an array."""
    if isinstance(where, list | tuple):
        return is_numeric(where, "where") and all(map(is_mask, where))
    return type(where) is bool or (is_numeric(where, "where") and getattr(where, "dtype", None) == np.bool_)


def _is_served(optional: frozenset[str], name: str, value: Any) -> bool:
    if name in _OPTIONS:
        return True
    if name == "order":
        return value in _ORDERS
    if value is None:
        return name in optional
    if name == "where":
        return is_mask(value)
    if type(value) is int and name not in ("dtype", "out"):
        return -(1 << 63) <= value < 1 << 64  # NumPy holds any other as an object.
    if name in _INTEGERS and isinstance(value, bool | float):
        return False  # Some of NumPy's functions take these, and some refuse them.
    if name == "dtype":
        return dtypes.parse(value) in CANONICAL
    if name == "out":
        return isinstance(value, Array) or (type(value) is np.ndarray and value.dtype in CANONICAL)
    return is_numeric(value, name)


class Use(Enum):
    """When a call runs on the engine instead of on NumPy. A gradient or a GPU makes each worth its while."""

    # It only makes views or looks at shapes, so no error state matters.
    VIEW = auto()
    # At every size, since the engine's rounding is its own.
    ALWAYS = auto()
    # The bits are NumPy's, so NumPy takes small computed arrays, on which it is quicker.
    LARGE = auto()
    # Nothing fuses, and on the CPU the engine would only call NumPy.
    DEVICE = auto()
    # It makes or converts an array, so it needs no operand of ours, and gets any in the class of its result.
    NEW = auto()


class Trait(Flag):
    NONE = 0
    # It is written on `shadowarray.numpy`, so it gets that class, and lays out its own result.
    COMPOSITE = auto()
    # It looks at the values of its own arguments.
    UNCHECKED = auto()
    # A result with no axes stays an array in NumPy.
    NO_SCALARS = auto()
    # Its first argument may be a long list of arrays, which it only reads.
    JOINS = auto()
    # It records the same graph whenever its arguments are alike, and never warns, so the native core can copy that.
    TEMPLATE = auto()
    # It takes the same steps for every length from 16 on, so one template can serve them all.
    ANY_LENGTH = auto()
    # NumPy has the same bits for integers.
    EXACT_ON_INTEGERS = auto()
    # The engine rounds floats in its own way, so it takes NumPy's arrays, lists and numbers too.
    ROUNDS = auto()
    # The engine rounds complex products and magnitudes in its own way, so those are ours at every size.
    ROUNDS_COMPLEX = auto()
    # A view that may be a copy, have another dtype, or refuse a write that NumPy's takes.
    UNUSUAL_VIEW = auto()


class Entry:
    """A call is ours if `function` has a parameter for each argument, and all data is in our dtypes.

    Its parameters are NumPy's, in NumPy's order, but only those that it honours. It may still return
    `NotImplemented` for the values of its arguments.

    Parameters
    ----------
    layout
        None if the function's result is laid out as NumPy's already.
    kinds
        The first argument must be an array of ours, of one of these kinds of dtype. None allows any data.
    pays
        Given the arguments, whether the engine does better on the CPU than NumPy's routine.
    native
        The kind of the native core's shortcut, and its detail.
    """

    # The kinds of dtype that `dtype=` or `out=` may ask for. With "i" the result is a position.
    result_kinds = "biufc"

    def __init__(
        self,
        function: Callable[..., Any],
        use: Use,
        layout: Layout | None = None,
        traits: Trait = Trait.NONE,
        *,
        kinds: str | None = "biufc",
        pays: Callable[..., bool] | None = None,
        native: tuple[str, object] | None = None,
    ) -> None:
        self.function, self.use, self.layout, self.traits = function, use, layout, traits
        self.kinds, self.pays, self.native = kinds, pays, native
        # A test of a flag takes as long as a small operation.
        self.is_composite = Trait.COMPOSITE in traits
        self.has_scalars = not traits & (Trait.NO_SCALARS | Trait.COMPOSITE)
        self.is_checked = not traits & (Trait.UNCHECKED | Trait.COMPOSITE)

    @cached_property
    def _parameters(self) -> tuple[list[str], str | None, frozenset[str] | None]:
        """The positional names, the name for any further arguments, and the keywords, or None for any."""
        every = inspect.signature(self.function).parameters.values()
        positional = [each.name for each in every if each.kind <= each.POSITIONAL_OR_KEYWORD]
        further = next((each.name for each in every if each.kind is each.VAR_POSITIONAL), None)
        keywords = [
            each.name for each in every if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        ]
        takes_any = any(each.kind is each.VAR_KEYWORD for each in every)
        return positional, further, None if takes_any else frozenset(keywords)

    @cached_property
    def _is_served(self) -> Callable[[str, Any], bool]:
        every = inspect.signature(self.function).parameters.values()
        return partial(_is_served, _TAKE_NONE | {each.name for each in every if each.default is None})

    def by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self._parameters[0], args), **kwargs)

    def has_parameters_for(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        names, further, keywords = self._parameters
        return (len(args) <= len(names) or further is not None) and (
            keywords is None or kwargs.keys() <= keywords
        )

    def serves(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        if not self.is_checked:
            return self.has_parameters_for(args, kwargs)
        if self.kinds and len(args) == 1 and not kwargs:
            return isinstance(args[0], Array) and KIND[args[0]._dtype] in self.kinds
        if not self.has_parameters_for(args, kwargs):
            return False
        names, further, _ = self._parameters
        if further is not None:
            names = names + [further] * (len(args) - len(names))
        if self.kinds is not None:
            first = args[0] if args else kwargs.get(names[0])
            if not isinstance(first, Array) or KIND[first._dtype] not in self.kinds:
                return False
        return all(map(self._is_served, (*names[: len(args)], *kwargs), (*args, *kwargs.values())))
