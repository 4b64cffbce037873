"""Telling the native core what a call does, by trying it once on stand-in arrays and reading the graph.

So promotion and every check stay in the function itself. A call that raises, or that records anything but one
operation, gets no route and always runs in Python.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._backends.symbolic import Symbolic
from .._core import Node, connect, from_node, shortcut
from .._ir import dtypes, numpy_routines, ops
from .._ir.dtypes import KIND, DType, Shape
from .._ir.kinds import APPLY, IOTA, PLACEHOLDER, REDUCE, SCALAR, SCAN
from .._ir.op import CAST, Op
from .._runtime import native_plans  # noqa: F401  It connects itself.
from .._runtime.handle import Array
from .dispatch import POWERS
from .division import FIXED

_Function = TypeVar("_Function", bound=Callable[..., Any])
_REFUSE, _RETURN_OPERAND, _APPLY_OP, _REDUCE_AXES, _SCAN_AXIS = range(5)
# The core numbers the dtypes, and then Python's scalars. These values fit every dtype and are special to no op.
_SCALAR_SAMPLES = (True, 3, 3.0, 3j)
# Distinct, and few enough elements for positions in 32 bits, as the core checks.
_SIZES = (17, 19, 23, 29, 31, 37)
# About as many calls through Python as a compile costs.
_PATIENCE = 2000
_SOUGHT = {"any": True, "max": True, "argmax": True, "all": False, "min": False, "argmin": False}


def native(kind: str, detail: object = None) -> Callable[[_Function], _Function]:
    """Let the native core answer a function's usual calls. `_core/native/shortcuts.c` has the kinds.

    What a routed function records may depend on dtypes, options and the number of axes. It may not depend on sizes,
    strides or the values of scalars, beyond what this module knows of powers and of integer division.
    """
    return lambda function: shortcut(function, kind, detail)


class Route(NamedTuple):
    """Dtypes are given by their numbers.

    Attributes
    ----------
    swaps, casts
        Whether an op takes its two arguments in reverse, and the dtype of each input. A reduction's casts come one
        after another.
    routine
        The ufunc that gives the op's bits, if there is one.
    patience
        How many small calls to leave to Python, where NumPy needs no compile for them.
    small_only, no_negatives
        Large arrays take another op, and a last argument below 0 is an error.
    axes, keepdims, positions, correction
        A bit for each reduced axis, the dtype of the positions or -1, and what the reducer's parameter is less than
        the count, or NaN if it has none.
    seeks
        For a reduction of a whole mask: the value whose first occurrence decides it, or else -1.
    exponent, special
        `special` leads to the routes that take this one's place if the last argument is their `exponent`.
    """

    action: int
    attr: Any = None
    label: str = ""
    dtype: int = 0
    inputs: int = 0
    swaps: bool = False
    casts: Shape = ()
    routine: object = None
    patience: int = 0
    small_only: bool = False
    no_negatives: bool = False
    axes: int = 0
    keepdims: bool = False
    positions: int = -1
    correction: float = math.nan
    seeks: int = -1
    exponent: float = math.nan
    special: Route | None = None


def _uncast(node: Node) -> tuple[Node, list[DType]]:
    """What a node is cast from, and the dtypes on the way."""
    steps: list[DType] = []
    while node.kind is APPLY and node.attr is CAST:
        steps[:0] = [node.dtype] * (node.dtype is not node.inputs[0].dtype)
        node = node.inputs[0]
    return node, steps


def _routine(op: Op, dtype: DType) -> object:
    kinds, ufunc = numpy_routines.UFUNCS.get(op.numpy, (op.numpy_exact, op.numpy))
    is_direct = isinstance(ufunc, np.ufunc) and KIND[dtype] in kinds and not dtypes.is_bfloat16(dtype)
    return ufunc if is_direct or op is ops.WHERE else None


def _of_op(node: Node, arguments: Sequence[Any]) -> Route | None:
    scalars = [at for at, each in enumerate(arguments) if not isinstance(each, Node)]
    order = []
    for operand in node.inputs:
        source, steps = _uncast(operand)
        if len(steps) <= 1 and any(source is each for each in arguments):
            order.append([each is source for each in arguments].index(True))
        elif (
            operand.kind is SCALAR
            and scalars
            and (operand.dtype is dtypes.bool_ or operand.data == arguments[scalars[0]])
        ):
            order.append(scalars.pop(0))
        else:
            return None
    if order not in ([1, 0], list(range(len(order)))):
        return None
    op, last = node.attr, node.inputs[-1].dtype
    casts = tuple([dtypes.ALL.index(operand.dtype) for operand in node.inputs])
    patience = _PATIENCE if op is CAST or KIND[last] in op.numpy_exact else 0
    dtype = dtypes.ALL.index(node.dtype)
    return Route(
        _APPLY_OP, op, op.name, dtype, len(order), order == [1, 0], casts, _routine(op, last), patience
    )


def _of_reduction(node: Node, x: Node) -> Route | None:
    (reduction, axes, width), (elements, *others) = node.attr, node.inputs
    source, steps = _uncast(elements)
    expected = [IOTA] * (width - 1) + [SCALAR] * (len(others) - width + 1)
    if source is not x or len(steps) > 3 or expected not in ([], [IOTA], [SCALAR]):
        return None
    if [each.kind for each in others] != expected:
        return None
    route = Route(_REDUCE_AXES, node.attr, reduction.name, dtypes.ALL.index(node.dtype), len(steps))._replace(
        casts=tuple(map(dtypes.ALL.index, steps)),
        patience=_PATIENCE
        * (reduction.order_free and reduction.numpy is not None and KIND[node.dtype] != "f"),
        axes=sum(1 << axis for axis in axes),
        keepdims=len(node.shape) == len(x.shape),
    )
    if x.dtype is dtypes.bool_ and not steps and not node.shape:
        route = route._replace(seeks=_SOUGHT.get(reduction.name, -1))
    if expected == [IOTA]:
        return route._replace(positions=dtypes.ALL.index(others[0].dtype))
    if expected == [SCALAR]:
        correction = math.prod([x.shape[axis] for axis in axes]) - float(others[0].data)
        is_count = others[0].dtype is dtypes.float64 and correction.is_integer()
        return route._replace(correction=correction) if is_count else None
    return route


def _of_scan(node: Node, x: Node) -> Route | None:
    (reduction, axis), (source, steps) = node.attr, _uncast(node.inputs[0])
    if source is not x or len(steps) > 3:
        return None
    route = Route(
        _SCAN_AXIS, node.attr, reduction.name, dtypes.ALL.index(node.dtype), len(steps), axes=1 << axis
    )
    return route._replace(
        casts=tuple(map(dtypes.ALL.index, steps)), patience=_PATIENCE * reduction.order_free
    )


def _tried(
    function: Callable[..., Any], cls: type[Array], samples: Sequence[Any], ndim: int
) -> tuple[Route | None, Any]:
    """The route for arrays of some dtypes and for scalars, and the attr that was recorded."""
    backend = Symbolic("cpu")
    nodes = [
        Node(PLACEHOLDER, each, _SIZES[:ndim]) if isinstance(each, np.dtype) else each for each in samples
    ]
    arguments = [from_node(cls, backend, each) if isinstance(each, Node) else each for each in nodes]
    try:
        result = function(*arguments)
    except (TypeError, ValueError, IndexError, OverflowError):
        return None, None
    if result is arguments[0] and result._storage.node is nodes[0]:
        return Route(_RETURN_OPERAND), None
    node = result._storage.node if isinstance(result, Array) and result._strides is None else None
    if node is None or node.shape != result._shape or node.kind not in (APPLY, REDUCE, SCAN):
        return None, None
    if node.kind is not APPLY:
        return (_of_reduction if node.kind is REDUCE else _of_scan)(node, nodes[0]), None
    return _of_op(node, nodes) if node.shape == _SIZES[:ndim] else None, node.attr


def _route_for(
    function: Callable[..., Any],
    cls: type[Array],
    types: Shape,
    ndim: int,
    options: tuple[Any, ...] | None,
    names: Sequence[str] | None,
) -> Route | None:
    """The arguments are operands of some types, and then options, of which the last have names."""
    numbered: list[Any] = [*dtypes.ALL.copy(), *_SCALAR_SAMPLES]
    *leading, last = samples = [numbered[each] for each in types]
    if ndim > len(_SIZES) or min(types) >= len(dtypes.ALL):
        return None
    options, names = options or (), names or ()
    split = len(options) - len(names)

    def call(*operands: Any) -> Any:
        return function(*operands, *options[:split], **dict(zip(names, options[split:])))

    route, op = _tried(call, cls, samples, ndim)
    if op in FIXED.values():
        route, _ = _tried(call, cls, [*leading, 0], ndim)
        return route and route._replace(small_only=True)
    if route and route.action == _APPLY_OP and route.inputs != len(samples):
        return None
    if route is not None and op is ops.POW:
        kind = None if route.swaps or type(last) not in (int, float) else type(last)
        # Python refuses the negative powers of signed integers.
        if KIND[dtypes.ALL[route.dtype]] == "i":
            route = route._replace(no_negatives=True) if kind is int else Route(_REFUSE)
        for exponent in [kind(each) for each in POWERS if kind and kind(each) == each]:
            special, special_op = _tried(call, cls, [*leading, exponent], ndim)
            if special_op is ops.POW:
                continue
            route = route._replace(
                special=(special or Route(_REFUSE))._replace(exponent=exponent, special=route.special)
            )
    return route


connect(route=_route_for)
