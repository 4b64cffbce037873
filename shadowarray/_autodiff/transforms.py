"""`grad`, `value_and_grad` and `vjp`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from .._calls import checks, operands
from .._ir.dtypes import KIND
from .._numpy.policy import NUMPYS, as_class
from .._runtime import record
from .._runtime.handle import Array, Default
from .._runtime.sharing import Unchanged
from . import trees
from .backward import gradients
from .repeats import Repeat, record_of
from .tape import Tape
from .values import geometry_of, whole_of
from .views import zeros_beside
from .vocabulary import like

_VALUES = (Array, np.ndarray, np.generic, int, float, complex)


def _as_array(value: Any, role: str, function: str, beside: Sequence[Any]) -> Array:
    if not isinstance(value, _VALUES):
        raise TypeError(
            f"{function}: {role} must be arrays or numbers, in any tuples, lists and dicts, got {type(value).__name__}."
        )
    if isinstance(value, Array):
        return operands.as_standard(value)
    backend = operands.common_backend([each for each in beside if isinstance(each, Array)][:1], function)
    return operands.as_array(value, function, backend)


class _Trace:
    """One run of a function on a tape."""

    def __init__(
        self, function: str, f: Callable[..., Any], args: tuple[Any, ...], own: Any, has_aux: bool = False
    ) -> None:
        """`own` is the user's function, which `f` calls."""
        self.function, self.record = function, record_of(own)
        self.repeat: Repeat | None = None
        self.given: list[Any] = []
        self.outline = trees.flatten(args, self.given)
        usual = next((type(x) for x in self.given if isinstance(x, Array)), Default.cls)
        self.classes = [type(x) if isinstance(x, Array) else usual for x in self.given if x is not None]
        self.arrays = [
            _as_array(x, "the arguments", function, self.given) for x in self.given if x is not None
        ]
        for x in self.arrays:
            if KIND[x._dtype] not in "fc":
                raise TypeError(
                    f"{function}: cannot take a gradient by an argument of dtype {x._dtype}. Convert it to a float, "
                    "or leave it out of the arguments that the gradient is taken by."
                )
        self.tape = Tape()
        self.tape.follow(self._call, f, has_aux)
        self.value: Any = self._finished(self.value)
        self.aux: Any = self._finished(self.aux)

    def _call(self, f: Callable[..., Any], has_aux: bool) -> None:
        watched = [self.tape.argument(x) for x in self.arrays]
        self.variables, self.turns = [each[1] for each in watched], [each[2] for each in watched]
        versions = [each[0]._storage.version for each in watched]
        if all(len(each.tapes) == 1 for each in versions):
            self.record.start(self.tape, [whole_of(each[0], each[1]) for each in watched])
        copies = [as_class(cls, each[0]) for cls, each in zip(self.classes, watched)]
        self.value = f(*self._as_arguments(copies))
        self.aux = None
        if has_aux:
            if not isinstance(self.value, tuple | list) or len(self.value) != 2:
                raise TypeError(f"{self.function}: with has_aux=True, the function must return a pair.")
            self.value, self.aux = self.value
        self.results: list[Any] = []
        self.result_outline = trees.flatten(self.value, self.results)
        self.repeat = self.record.finish(self.tape, versions, self.results)
        self.places = [self._place(each) for each in self.results]

    def _as_arguments(self, arrays: list[Any]) -> Any:
        remaining = iter(arrays)
        return trees.rebuilt(self.outline, (None if x is None else next(remaining) for x in self.given))

    def _place(self, result: Any) -> Any:
        if result is not None and not isinstance(result, _VALUES):
            _as_array(result, "the function's results", self.function, ())
        version = result._storage.version if isinstance(result, Array) else None
        if version is None or self.tape.number not in version.tapes or not result.size:
            return None
        return version.variable, geometry_of(result, version.variable), result._storage.backend

    @staticmethod
    def _finished(tree: Any) -> Any:
        """In `shadowarray.numpy`, what stood for a NumPy scalar becomes one."""
        leaves: list[Any] = []
        outline = trees.flatten(tree, leaves)
        if not any(map(_stands_for_scalar, leaves)):
            return tree
        return trees.rebuilt(outline, (NUMPYS.result(x) if _stands_for_scalar(x) else x for x in leaves))

    def pull_back(self, cotangents: Sequence[Array | None], *, is_last: bool) -> Any:
        if self.repeat is not None:
            found = self.repeat.gradients(cotangents, {})
        else:
            reached = zip(self.places, cotangents)
            seeds = [(place[0], place[1], g) for place, g in reached if place and g is not None]
            found = gradients(
                self.tape.steps if is_last else self.tape.steps.copy(), seeds, self.variables, {}
            )
        results = []
        for x, cls, g, turn in zip(self.arrays, self.classes, found, self.turns):
            # A copy, since a gradient may be a broadcast view, or the very array that another is.
            g = zeros_beside(x, x._shape) if g is None else turn(record.cast(g, g._dtype))
            results.append(g if cls is Default.cls else NUMPYS.result(g))
        return self._as_arguments(results)


def _stands_for_scalar(x: Any) -> bool:
    return isinstance(x, Array) and type(x) is not Default.cls and not x._shape and not x._writable


def _check_callable(f: Any, function: str) -> None:
    if not callable(f):
        raise TypeError(
            f"{function}: expected a function, got {type(f).__name__}. Call it as {function}(f)(x)."
        )


def _differentiated(function: str, f: Callable[..., Any], argnums: Any, has_aux: bool) -> Callable[..., Any]:
    _check_callable(f, function)
    numbers = checks.as_integers(argnums, "argnums", function)

    def run(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise TypeError(
                f"{function}: argnums is {argnums}, but {len(args)} arguments were given by position."
            )
        positions = [number % len(args) for number in numbers]
        if len(set(positions)) < len(positions):
            raise ValueError(f"{function}: argnums names an argument twice: {argnums}.")

        def of_chosen(*chosen: Any) -> Any:
            replaced = dict(zip(positions, chosen))
            return f(*[replaced.get(at, each) for at, each in enumerate(args)], **kwargs)

        trace = _Trace(function, of_chosen, tuple([args[at] for at in positions]), f, has_aux)
        if trace.result_outline is not None or trace.value is None:
            raise TypeError(
                f"{function}: the function must return one number, got a {type(trace.value).__name__}. "
                "Use has_aux=True to return more beside it, or vjp."
            )
        value = _as_array(trace.results[0], "the result", function, trace.arrays)
        if value._shape or KIND[value._dtype] != "f":
            raise TypeError(
                f"{function}: the function must return a real floating-point number, got shape {value._shape} "
                f"and dtype {value._dtype}. Reduce it with sum, or use vjp."
            )
        one, aux = like(value, 1), trace.aux
        del value
        shown = trace.value if function == "value_and_grad" else None
        # What only the result kept alive must not look wanted to the backward pass.
        trace.value = trace.results = None  # type: ignore[assignment]
        found = trace.pull_back([one], is_last=True)
        found = found if isinstance(argnums, tuple | list) else found[0]
        if function == "grad":
            return (found, aux) if has_aux else found
        return ((shown, aux) if has_aux else shown), found

    return wraps(f, updated=())(run)


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives the gradient of `f`, which returns one real number.

    Parameters
    ----------
    argnums
        The position of the argument to take it by, or several for a tuple of gradients. An argument may be nested
        tuples, lists and dicts of arrays, and its gradient has the same form. `f` gets copies of these arrays.
    has_aux
        `f` returns a pair, whose second item is passed through: the result is `(gradient, item)`.

    Examples
    --------
    >>> xp.grad(lambda x: xp.sum(x**3))(xp.asarray([1.0, 2.0]))
    Array([ 3., 12.], dtype=float64)
    """
    return _differentiated("grad", f, argnums, has_aux)


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """As `grad`, but the function gives what `f` returns and then the gradient, from one run of `f`."""
    return _differentiated("value_and_grad", f, argnums, has_aux)


def vjp(f: Callable[..., Any], *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args)`, and a function from a gradient of that result to a tuple with the gradient of each argument.

    That function may be called any number of times. Later writes to the arguments or the result do not change it.

    Examples
    --------
    >>> y, pull_back = xp.vjp(xp.square, xp.asarray([1.0, 2.0]))
    >>> pull_back(xp.asarray([1.0, 10.0]))
    (Array([ 2., 40.], dtype=float64),)
    """
    _check_callable(f, "vjp")
    trace = _Trace("vjp", f, args, f)
    value, kinds = (
        trace.value,
        [None if x is None else (np.shape(x), getattr(x, "dtype", None)) for x in trace.results],
    )
    trace.value = trace.results = None  # type: ignore[assignment]

    def checked(given: Any, place: Any, kind: Any) -> Array | None:
        if given is None or kind is None:
            return None
        backend = place and place[2]
        g = operands.as_array(given, "vjp", backend)
        if g._shape != kind[0]:
            raise ValueError(
                f"vjp: a result of shape {kind[0]} needs a gradient of that shape, got {g._shape}."
            )
        if place and KIND[g._dtype] == "c" and KIND[kind[1]] != "c":
            raise TypeError(f"vjp: a result of dtype {kind[1]} needs a real gradient, got dtype {g._dtype}.")
        if place and g._storage.backend is not backend:
            raise ValueError(
                f"vjp: the result is on {backend.name}, but its gradient on {g._storage.backend.name}."
            )
        return g

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        leaves = trees.leaves_like(trace.result_outline, cotangent)
        if leaves is None:
            raise TypeError("vjp: the gradient must have the tuples, lists and dicts that the result has.")
        with Unchanged():
            found: tuple[Any, ...] = trace.pull_back(
                list(map(checked, leaves, trace.places, kinds)), is_last=False
            )
        return found

    return value, pull_back
