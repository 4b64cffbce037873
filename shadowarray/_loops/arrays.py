"""Work on small arrays: each statement's elementwise operations in one vector loop, reductions and products."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from .._backends.cpu import primitives
from .._backends.cpu.builder import Register
from .._calls.dispatch import POWERS
from .._core import State
from .._ir import ops
from .._ir.dtypes import CANONICAL, DType, bool_, float64, int64
from . import lookups, numbers, undoing, views
from .abi import LARGE, MOST_ELEMENTS, Control
from .code import Code, literal_of
from .values import FLOAT, INT, Lazy, Unsupported, Value, is_array, number

_LANES, _COMPLEX_LANES = 8, 4
# Elements that lie apart wait for memory, which a kernel's threads do side by side.
_MOST_STRIDED = 1 << 12
_SHAPES = "the shapes of its arrays differ"
# With these, a NaN or an infinity in an operand shows in the result.
_PASS_FAULTS_ON = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.SQUARE)


class Cursor:
    """One vector's place in a loop over a shape. Arrays broadcast to it."""

    def __init__(self, code: Code, outer: Sequence[str], column: str, lanes: int) -> None:
        self.code, self.outer, self.column, self.lanes = code, outer, column, lanes

    def address(self, x: Value) -> str:
        code, address = self.code, x.texts[0]
        positions = [*self.outer, self.column][-len(x.shape) :]
        for position, (_, stride, _), is_one in zip(positions, views.axes_of(x), x.kind.ones):
            address = address if is_one else code.i64("add", address, code.i64("mul", position, stride))
        return address

    def load(self, x: Value) -> list[Register]:
        lanes = 1 if x.kind.ones[-1] else self.lanes
        return views.load(
            self.code, self.address(x), x.kind.dtype, lanes, None if x.kind.is_dense else x.strides[-1]
        )

    def put(self, x: Value, registers: Sequence[Register]) -> None:
        views.put(
            self.code, self.address(x), registers, self.lanes, None if x.kind.is_dense else x.strides[-1]
        )


def _rows(code: Code, shape: Sequence[str]) -> Iterator[list[str]]:
    with ExitStack() as loops:
        yield [loops.enter_context(code.loop(0, length)) for length in shape[:-1]]


def lanes_for(arrays: Sequence[Value]) -> int:
    return _COMPLEX_LANES if any(x.kind.dtype.kind == "c" for x in arrays) else _LANES


def _elements(code: Code, shape: Sequence[str]) -> Iterator[Cursor]:
    """Iterate over this to write the body of a loop."""
    start = code.length
    for outer in _rows(code, shape):
        with code.loop(0, shape[-1]) as column:
            yield Cursor(code, outer, column, 1)
    code.spend(code.i64("mul", views.size_of(code, shape), code.length - start))


def fill(code: Code, target: Value, element: Callable[[Cursor], Sequence[Register]], lanes: int) -> Value:
    """A row's last vector overlaps the one before. So each is stored only once the next has been read."""
    length, start = target.shape[-1], code.length
    lanes = 1 if (literal_of(length) or lanes) < lanes else lanes
    for outer in _rows(code, target.shape):
        for in_vectors in code.either(code.i64("icmp sge", length, lanes)) if lanes > 1 else [False]:
            if not in_vectors:
                with code.loop(0, length) as column:
                    (at := Cursor(code, outer, column, 1)).put(target, element(at))
                continue
            first = Cursor(code, outer, "0", lanes).load(target)
            place, *held = map(code.variable, [Register("0", int64), *[code.splat(x, lanes) for x in first]])
            with code.loop(0, length, lanes, runs=True) as column:
                at = Cursor(code, outer, code.least(column, code.i64("sub", length, lanes)), lanes)
                new = element(at)
                Cursor(code, outer, place.get().text, lanes).put(target, [each.get() for each in held])
                for variable, register in zip([place, *held], [Register(at.column, int64), *new]):
                    variable.set(register)
            Cursor(code, outer, place.get().text, lanes).put(target, [each.get() for each in held])
    code.spend(code.i64("mul", views.size_of(code, target.shape), 1 + (code.length - start) // 16))
    return target


def _fill_from(code: Code, target: Value, x: Lazy) -> Value:
    lanes = 1 if x.is_gather else lanes_for([target, *x.leaves])
    return fill(code, target, lambda at: x.element(at, False), lanes)


def lazy(code: Code, x: Value | Lazy) -> Lazy:
    if isinstance(x, Lazy):
        return x
    if not x.kind.is_ours:
        raise Unsupported("it computes with a library's array")
    if math.prod(x.known or ()) >= (MOST_ELEMENTS if x.kind.is_dense else _MOST_STRIDED):
        raise Unsupported(LARGE)
    return Lazy(x.kind.dtype, x.kind.ones, x.shape, [x], lambda at, later: at.load(x), partial(_stored, code))


def require_c_order(code: Code, arrays: Sequence[Value]) -> None:
    """A result takes its layout from its operands, and a reduction its order."""
    for x in arrays:
        strides = [stride for stride, is_one in zip(x.strides, x.kind.ones) if not is_one]
        for outer, inner in zip(strides, strides[1:]):  # noqa: RUF007
            is_ordered = code.both(code.i64("icmp sge", outer, inner), code.i64("icmp sgt", inner, 0))
            code.require(is_ordered, "an array is not in C order")


def _stored(code: Code, x: Lazy) -> Value:
    require_c_order(code, x.leaves)
    return _fill_from(code, views.allocate(code, x.dtype, x.shape, x.ones), x)


def copy(code: Code, x: Value | Lazy) -> Value:
    return _stored(code, lazy(code, x))


def _broadcast(code: Code, arrays: Sequence[Lazy]) -> tuple[tuple[str, ...], tuple[bool, ...]]:
    shape, ones = [], []
    for axis in range(-max(len(x.shape) for x in arrays), 0):
        lengths = [x.shape[axis] for x in arrays if len(x.shape) >= -axis and not x.ones[axis]]
        for other in dict.fromkeys(lengths[1:]):
            code.require(code.i64("icmp eq", lengths[0], other), _SHAPES)
        shape.append(min(lengths, key=lambda text: not text.isdecimal(), default="1"))
        ones.append(not lengths)
    return tuple(shape), tuple(ones)


def _operand(code: Code, x: Any, dtype: DType, ones: tuple[bool, ...]) -> Any:
    """A `Lazy` in a dtype, or a number's registers. Work that would be repeated, or not done at all, is done first."""
    if not is_array(x):
        return numbers.as_dtype(code, x, dtype)
    return cast(code, lazy(code, code.settled(x) if isinstance(x, Lazy) and x.ones != ones else x), dtype)


def cast(code: Code, x: Lazy, dtype: DType) -> Lazy:
    if x.dtype == dtype:
        return x
    return x._replace(
        dtype=dtype, element=lambda at, later: numbers.converted(code, x.element(at, False), dtype)
    )


def _combined(code: Code, values: Sequence[Any], dtypes: Sequence[DType], result: DType, emit: Any) -> Lazy:
    """`emit` takes each operand's registers, and whether a later check covers its result."""
    shape, ones = _broadcast(code, [lazy(code, x) for x in values if is_array(x)])
    operands = [_operand(code, x, dtype, ones) for x, dtype in zip(values, dtypes)]
    arrays = [x for x in operands if isinstance(x, Lazy)]
    passes_on = getattr(emit, "passes_faults_on", False)

    def element(at: Cursor, later: bool) -> list[Register]:
        registers: list[Register] = emit(
            [x.element(at, passes_on) if isinstance(x, Lazy) else x for x in operands], later
        )
        return registers

    leaves = [leaf for x in arrays for leaf in x.leaves]
    return Lazy(
        result, ones, shape, leaves, element, partial(_stored, code), any(x.is_gather for x in arrays)
    )


def dtype_of(x: Any) -> DType:
    dtype: DType = x.dtype if isinstance(x, Lazy) else x.kind.dtype
    return dtype


def _kinds(values: Sequence[Any]) -> list[Any]:
    return [dtype_of(x) if is_array(x) else numbers.kind_for_numpy(x) for x in values]


def elementwise(code: Code, ufunc: np.ufunc, *values: Any) -> Lazy:
    op, dtype, result = numbers.resolved(ufunc, _kinds(values))
    if op is ops.POW:
        base, exponent = values
        if is_array(exponent) or not is_array(base) or dtype != dtype_of(base):
            raise Unsupported("it has an unusual power")
        if (
            exponent.kind in (INT, FLOAT)
            and exponent.known in POWERS
            and (dtype.kind == "f" or exponent.known == 2)
        ):
            op, values = ops.SQRT if exponent.known == 0.5 else POWERS[exponent.known], (base,)
        else:
            numbers.without_special_exponent(code, numbers.as_dtype(code, exponent, dtype)[0])

    def emit(operands: Sequence[list[Register]], later: bool) -> list[Register]:
        return numbers.checked(code, op, dtype, *operands, later=later)

    emit.passes_faults_on = op in _PASS_FAULTS_ON and dtype.kind == "f"  # type: ignore[attr-defined]
    return _combined(code, values, [dtype] * len(values), result, emit)


def where(code: Code, *values: Any) -> Lazy:
    if not any(map(is_array, values)):
        raise Unsupported("it makes an array with no axes")
    dtype = numbers.resolved(np.add, _kinds(values[1:]))[1]

    def emit(operands: Sequence[list[Register]], later: bool) -> list[Register]:
        return [primitives.select(code, operands[0][0], yes, no) for yes, no in zip(*operands[1:])]

    return _combined(code, values, [bool_, dtype, dtype], dtype, emit)


def gather(code: Code, x: Value, positions: Value | Lazy) -> Value:
    source, indices = lazy(code, x._replace(known=None)), lazy(code, positions)
    if len(source.shape) > 1 or len(indices.shape) > 1 or indices.dtype.kind not in "iu":
        raise Unsupported("it indexes with a mask, or with an array of several axes")

    def element(at: Cursor, later: bool) -> list[Register]:
        (index,) = numbers.converted(code, indices.element(at, False), int64)
        return Cursor(code, (), views.within(code, index.text, x.shape[0]), 1).load(x)

    return _stored(code, indices._replace(dtype=source.dtype, element=element, is_gather=True))


def concatenate(code: Code, pieces: Sequence[Value]) -> Value:
    if not all(is_array(x) and len(x.shape) == 1 for x in pieces):
        raise Unsupported("it joins what are no vectors")
    dtype = CANONICAL[np.result_type(*map(dtype_of, pieces))]
    ends = list(accumulate([x.shape[0] for x in pieces], partial(code.i64, "add"), initial="0"))
    result = views.allocate(code, dtype, ends[-1:])
    for x, start in zip(pieces, ends):
        place = code.i64("add", result.texts[0], code.i64("mul", start, dtype.itemsize))
        _fill_from(code, views.on_memory(code, place, dtype, x.shape), cast(code, lazy(code, x), dtype))
    return result


def filled(code: Code, x: Value, registers: Sequence[Register]) -> Value:
    return fill(code, x, lambda at: registers, lanes_for([x]))


def assign(code: Code, target: Value, value: Any) -> None:
    views.about_to_write(code, target)
    dtype, shape = target.kind.dtype, target.shape
    arrays = [lazy(code, x) for x in (target, value) if is_array(x)]
    if len(arrays[-1].shape) > len(shape) or _broadcast(code, arrays)[1] != target.kind.ones:
        raise Unsupported(_SHAPES)
    source = _operand(code, value, dtype, target.kind.ones)
    views.require_small(code, shape)
    with code.when(code.logs_each_trip):
        save(code, target)
    if not isinstance(source, Lazy):
        filled(code, target, source)
        return
    # If the two sides overlap, the new elements first go into the free part of the log.
    clashes = views.may_clash(code, target, source.leaves)
    nbytes = code.i64("mul", views.size_of(code, shape), dtype.itemsize)
    spare = views.on_memory(code, code.take(code.log, Control.LOG_END, nbytes), dtype, shape)
    _fill_from(
        code,
        target._replace(texts=tuple(map(partial(code.choose, clashes), spare.texts, target.texts))),
        source,
    )
    with code.when(clashes):
        for outer in _rows(code, shape):
            to, start = map(Cursor(code, outer, "0", 1).address, (target, spare))
            undoing.copy_row(
                code, to, views.axes_of(target)[-1][1], start, spare.strides[-1], shape[-1], dtype.itemsize
            )


def save(code: Code, x: Value) -> None:
    for outer in _rows(code, x.shape):
        address = Cursor(code, outer, "0", 1).address(x)
        undoing.save(code, address, views.axes_of(x)[-1][1], x.shape[-1], x.kind.dtype.itemsize)


def update(code: Code, ufunc: np.ufunc, target: Value, value: Any) -> None:
    result = elementwise(code, ufunc, target, value)
    if not np.can_cast(result.dtype, target.kind.dtype, "same_kind"):
        raise Unsupported("its result does not suit the array's dtype")
    assign(code, target, result)


def _multiply(code: Code, a: Value, b: Value, result: Value | None, place: str) -> None:
    dtype = a.kind.dtype
    words: list[Any]
    if result is None and dtype == float64:
        words = [a.texts[0], views.axes_of(a)[0][1], b.texts[0], views.axes_of(b)[0][1], place, a.shape[0], 0]
        code.call_at("void", code.constant(lookups.dot_of_doubles), *[f"i64 {each}" for each in words])
        return
    (rows, row_step), (columns, column_step) = (
        views.axes_of(x)[axis][:2] if len(x.shape) == 2 else ("1", "0") for x, axis in ((a, 0), (b, 1))
    )
    steps: list[Any] = [row_step, views.axes_of(a)[-1][1], views.axes_of(b)[0][1], column_step]
    steps += (
        [result.strides[0] if len(a.shape) == 2 else 0, dtype.itemsize * (len(b.shape) == 2)]
        if result
        else [0, 0]
    )
    words = [a.texts[0], b.texts[0], place, 1, rows, a.shape[-1], columns, 0, 0, 0, *steps]
    block = code.stack_slot(f"[{len(words)} x i64]")
    for at, word in enumerate(words):
        code.put(code.at(block, 8 * at), word)
    function, data = (code.constant(lookups.matmul_loop, dtype, each) for each in (False, True))
    code.call_at("void", function, *[f"ptr {code.at(block, 8 * at)}" for at in (0, 3, 7)], f"ptr {data}")


def product(code: Code, left: Any, right: Any, *, is_dot: bool) -> Value:
    """By the inner loop of NumPy's `matmul`, as outside a loop, and so with the bits of BLAS."""
    a, b = factors = [code.settled(x) for x in (left, right)]
    if not all(is_array(x) and len(x.shape) <= 2 for x in factors) or a.kind.dtype != b.kind.dtype:
        raise Unsupported("it has an unusual product")
    dtype = a.kind.dtype
    for at, x in enumerate(factors):
        lazy(code, x)
        code.fail_if(code.i64("icmp sge", views.require_small(code, x.shape), State.long_vector), LARGE)
        if len(x.shape) == 2:
            # Otherwise the choice of BLAS's routine depends on more than is followed here.
            require_c_order(code, [x] * is_dot)
            is_usual = code.i64("icmp sgt", code.least(*x.shape), 1)
            code.require(is_usual if x.kind.is_dense or not is_dot else "false", "it has an unusual product")
        elif is_dot and not x.kind.is_dense:
            factors[at] = _forwards(code, x)
    a, b = factors
    code.require(code.i64("icmp eq", a.shape[-1], b.shape[0]), _SHAPES)
    shape = [*a.shape[:-1], *b.shape[1:]]
    result = views.allocate(code, dtype, shape) if shape else None
    place = result.texts[0] if result else code.let(f"ptrtoint ptr {code.stack_slot('[2 x i64]')} to i64")
    _multiply(code, a, b, result, place)
    code.spend(code.i64("add", views.size_of(code, [*shape, a.shape[-1], "4"]), 100))
    if result is not None:
        for cursor in _elements(code, shape) if dtype.kind in "fc" else ():
            numbers.check_warnings(code, cursor.load(result))
        return result
    total = views.load(code, place, dtype)
    if dtype.kind in "fc":
        numbers.check_warnings(code, total)
        if is_dot:
            # NumPy's `dot` multiplies single elements itself, which shows in the sign of a zero.
            is_zero = code.negated(numbers.is_not_zero(code, total).text) if dtype.kind == "f" else "true"
            code.fail_if(code.both(is_zero, code.i64("icmp eq", a.shape[0], 1)), "it has an unusual product")
    return number(dtype.type, total)


def _forwards(code: Code, x: Value) -> Value:
    """`dot` copies a reversed vector for BLAS."""
    address, stride = (code.variable(Register(each, int64)) for each in (x.texts[0], x.strides[0]))
    code.fail_if(code.i64("icmp eq", x.strides[0], 0), "it has an unusual product")
    with code.when(code.i64("icmp slt", x.strides[0], 0)):
        dense = copy(code, x)
        address.set(Register(dense.texts[0], int64))
        stride.set(Register(dense.strides[0], int64))
    return x._replace(texts=(address.get().text, *x.texts[1:-1], stride.get().text))
