"""Arrays as addresses, shapes and strides: subscripts, single elements, and new arrays in the arena."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._backends.cpu import primitives
from .._backends.cpu.builder import Register, type_of
from .._ir import casts
from .._ir.dtypes import DType, bool_, int64, uint8
from .._ir.scalar import register_dtypes
from . import numbers, undoing
from .abi import HEADER, LARGE, MOST_AXES, MOST_ELEMENTS
from .code import IN_NUMBERS, Code, literal_of
from .values import Strided, Unsupported, Value, number

NEW_AXIS, ELLIPSIS = "None", "..."


class Slice(NamedTuple):
    """Each part is an int64, or None. `literals` has those of the three that are written as numbers."""

    start: str | None
    stop: str | None
    step: str | None
    literals: tuple[Any, ...] = (None, None, None)


class Position(NamedTuple):
    text: str


def within(code: Code, index: str, length: str) -> str:
    """A position, which may count from the end."""
    # Without a branch, so that LLVM can move it out of a loop.
    position = code.i64("add", index, code.i64("and", code.i64("ashr", index, 63), length))
    code.fail_if(code.i64("icmp uge", position, length), "an index is out of range")
    return position


def _clamped(code: Code, bound: str, length: str, low: int) -> str:
    known = literal_of(bound)
    if known is not None and known >= 0:
        return code.least(bound, code.i64("add", length, low))
    from_end = code.most(code.i64("add", bound, length), low)
    if known is not None:
        return from_end
    return code.choose(
        code.i64("icmp slt", bound, 0), from_end, code.least(bound, code.i64("add", length, low))
    )


def _sliced(code: Code, part: Slice, length: str) -> tuple[str, str, str]:
    """The first position, the count and the step."""
    step, is_backward = part.step or "1", (part.literals[2] or 1) < 0
    if part.step is not None:
        low, high = (-(1 << 30), -1) if is_backward else (1, 1 << 30)
        numbers.require_within(code, Register(step, int64), low, high, "a slice has an unusual step")
    ends = (code.i64("sub", length, 1), "-1") if is_backward else ("0", length)
    start, stop = (
        end if bound is None else _clamped(code, bound, length, -is_backward)
        for bound, end in zip(part[:2], ends)
    )
    span = code.most(code.i64("sub", *((start, stop) if is_backward else (stop, start))), 0)
    if part.step is not None:
        size = code.i64("mul", step, -1 if is_backward else 1)
        span = code.i64("udiv", code.i64("add", span, code.i64("sub", size, 1)), size)
    return code.choose(code.i64("icmp eq", span, 0), 0, start), span, step


def view(code: Code, x: Value, kind: Strided, address: str, axes: Sequence[tuple[str, str, int]]) -> Value:
    """Each axis is its length, its stride and its likely length."""
    if not x.kind.is_ours:
        raise Unsupported("it takes a view of a library's array")
    if len(axes) > MOST_AXES:
        raise Unsupported("an array has too many axes")
    serial = code.i64("sub", code.get(code.serial), 1)
    code.put(code.serial, serial)
    shape, strides, likely = zip(*axes)
    return Value(kind, (address, x.texts[1], serial, *shape, *strides), likely)


def axes_of(x: Value) -> list[tuple[str, str, int]]:
    strides = list(x.strides)
    if x.kind.is_dense:
        strides[-1] = str(x.kind.dtype.itemsize)
    return list(zip(x.shape, strides, x.known or [1] * len(strides)))


def locate(code: Code, x: Value, parts: Sequence[Any]) -> Value | str:
    """A view, or the address of one element."""
    remaining = list(zip(axes_of(x), x.kind.ones))
    spare = len(remaining) - sum(isinstance(each, Slice | Position) for each in parts)
    if spare < 0 or parts.count(ELLIPSIS) > 1:
        raise Unsupported("it has too many indices")
    address, axes, ones, is_dense = x.texts[0], [], [], False
    for part in parts if ELLIPSIS in parts else [*parts, ELLIPSIS]:
        if part == NEW_AXIS:
            axes.append(("1", "0", 1))
            ones.append(True)
            is_dense = False
            continue
        for _ in range(spare if part == ELLIPSIS else 1):
            (length, stride, likely), is_one = remaining.pop(0)
            if isinstance(part, Position):
                address = code.i64("add", address, code.i64("mul", within(code, part.text, length), stride))
                continue
            is_dense = x.kind.is_dense and not remaining
            if isinstance(part, Slice) and part[:3] != (None, None, None):
                first, length, step = _sliced(code, part, length)
                address = code.i64("add", address, code.i64("mul", first, stride))
                stride, is_dense, is_one = code.i64("mul", stride, step), is_dense and step == "1", False
                is_literal = all((a is None) == (b is None) for a, b in zip(part, part.literals))
                likely = (
                    len(range(likely)[slice(*part.literals)]) if is_literal and part.literals[2] != 0 else 1
                )
            axes.append((length, stride, likely))
            ones.append(is_one)
    if axes:
        return view(code, x, x.kind._replace(ones=tuple(ones), is_dense=is_dense), address, axes)
    if ELLIPSIS in parts:
        raise Unsupported("it makes an array with no axes")
    return address


def transposed(code: Code, x: Value) -> Value:
    kind = x.kind._replace(ones=x.kind.ones[::-1], is_dense=x.kind.is_dense and len(x.shape) == 1)
    return view(code, x, kind, x.texts[0], axes_of(x)[::-1])


def _stored_dtypes(dtype: DType) -> list[DType]:
    return [casts.memory_dtype(dtype)] * len(register_dtypes(dtype))


def load(code: Code, address: str, dtype: DType, lanes: int = 1, stride: str | None = None) -> list[Register]:
    """Some elements, which lie side by side unless there is a stride."""
    stored, pointer = _stored_dtypes(dtype), code.pointer(address)
    if lanes > 1 and stride == str(-dtype.itemsize) and len(stored) == 1:
        (backwards,) = load(code, code.i64("sub", address, (lanes - 1) * dtype.itemsize), dtype, lanes)
        return [code.shuffle(backwards, range(lanes)[::-1])]
    if lanes == 1 or (stride is None and len(stored) == 1):
        registers = [
            Register(
                code.get(code.at(pointer, at * each.itemsize), type_of(each, lanes), IN_NUMBERS), each, lanes
            )
            for at, each in enumerate(stored)
        ]
        return [numbers.is_not_zero(code, registers)] if dtype == bool_ else registers
    vectors = [Register("poison", each, lanes) for each in register_dtypes(dtype)]
    for lane in range(lanes):
        one = load(code, code.i64("add", address, code.i64("mul", stride or dtype.itemsize, lane)), dtype)
        vectors = [
            v._replace(text=code.let(f"insertelement {v}, {x}, i32 {lane}")) for v, x in zip(vectors, one)
        ]
    return vectors


def _for_memory(code: Code, register: Register) -> Register:
    return primitives.convert(code, register, uint8) if register.dtype == bool_ else register


def put(
    code: Code, address: str, registers: Sequence[Register], lanes: int = 1, stride: str | None = None
) -> None:
    """The counterpart of `load`. Nothing is logged."""
    registers = [code.splat(_for_memory(code, each), lanes) for each in registers]
    size = registers[0].dtype.itemsize
    if lanes == 1 or (stride is None and len(registers) == 1):
        for at, each in enumerate(registers):
            code.put(code.at(code.pointer(address), at * size), each.text, each.type, IN_NUMBERS)
        return
    for lane in range(lanes):
        place = code.i64("add", address, code.i64("mul", stride or size * len(registers), lane))
        put(code, place, [code.shuffle(each, [lane]) for each in registers])


def element(code: Code, x: Value, address: str) -> Value:
    return number(x.kind.dtype.type, load(code, address, x.kind.dtype))


def about_to_write(code: Code, x: Value) -> None:
    if not x.kind.is_writable:
        raise Unsupported("it writes into a read-only array")
    code.written.add(x.texts[1])
    code.changes += 1


def set_element(code: Code, x: Value, address: str, value: Value) -> None:
    about_to_write(code, x)
    for at, register in enumerate(numbers.as_dtype(code, value, x.kind.dtype)):
        stored = _for_memory(code, register)
        size = stored.dtype.itemsize
        undoing.store(
            code, code.i64("add", address, at * size), stored.text, stored.type, size, in_array=True
        )


def size_of(code: Code, shape: Sequence[str]) -> str:
    size = shape[0]
    for length in shape[1:]:
        size = code.i64("mul", size, length)
    return size


def require_small(code: Code, shape: Sequence[str], limit: int = MOST_ELEMENTS) -> str:
    """The size, which is found without overflow."""
    size = "1"
    for length in shape:
        size = code.i64("mul", size, length)
        code.fail_if(code.i64("icmp uge", code.i64("or", size, length), limit), LARGE)
    return size


def on_memory(code: Code, address: str, dtype: DType, shape: Sequence[str]) -> Value:
    """An array in C order."""
    strides = [str(dtype.itemsize)]
    for length in shape[:0:-1]:
        strides.insert(0, code.i64("mul", strides[0], length))
    return Value(Strided(dtype, (False,) * len(shape), True), (address, address, address, *shape, *strides))


def allocate(code: Code, dtype: DType, shape: Sequence[str], ones: tuple[bool, ...] | None = None) -> Value:
    if not 0 < len(shape) <= MOST_AXES:
        raise Unsupported("an array has too many axes, or none")
    code.makes_arrays = True
    nbytes = code.i64("mul", require_small(code, shape), dtype.itemsize)
    nbytes = code.i64("and", code.i64("add", nbytes, HEADER + 15), -16)
    start = code.take(code.arena, None, nbytes)
    code.put(code.arena, code.i64("add", start, nbytes))
    for at, word in enumerate([str(len(shape)), *shape]):
        code.put(code.at(code.pointer(start), 8 * at), word)
    x = on_memory(code, code.i64("add", start, HEADER), dtype, shape)
    return x._replace(kind=x.kind._replace(ones=ones)) if ones and len(ones) > 1 else x


def _extent(code: Code, x: Value) -> tuple[str, str]:
    low, high = x.texts[0], code.i64("add", x.texts[0], x.kind.dtype.itemsize)
    for length, stride, _ in axes_of(x):
        span = code.i64("mul", code.i64("sub", length, 1), stride)
        low, high = code.i64("add", low, code.least(span, 0)), code.i64("add", high, code.most(span, 0))
    return low, high


def may_clash(code: Code, target: Value, sources: Sequence[Value]) -> str:
    """Whether a store into the target could change an element of a source that belongs to another position."""
    (low, high), found, size = _extent(code, target), "false", target.kind.dtype.itemsize
    for x in sources:
        first, last = _extent(code, x)
        clashes = code.both(code.i64("icmp ult", first, high), code.i64("icmp ult", low, last))
        if x.kind.ones == target.kind.ones and x.kind.dtype.itemsize == size:
            gap = code.i64("sub", x.texts[0], target.texts[0])
            is_apart = code.i64("icmp eq", gap, 0)
            if len(x.shape) == 1:
                # Such as two columns of one matrix.
                gap = code.most(gap, code.i64("sub", 0, gap))
                fits = code.i64("icmp sle", code.i64("add", gap, size), axes_of(x)[0][1])
                is_apart = code.let(f"or i1 {is_apart}, {code.both(fits, code.i64('icmp sge', gap, size))}")
            for (_, stride, _), (_, other, _) in zip(axes_of(x), axes_of(target)):
                is_apart = code.both(is_apart, code.i64("icmp eq", stride, other))
            clashes = code.both(clashes, code.negated(is_apart))
        found = code.let(f"or i1 {found}, {clashes}")
    return found
