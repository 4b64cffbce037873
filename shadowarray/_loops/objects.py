"""Lists, tuples, strings and the attributes of plain instances, read and written in CPython's own memory.

The code holds the GIL and never lets go of anything but a number, so it needs no reference to what it reads.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends.cpu import primitives
from .._backends.cpu.builder import Register
from .._ir.dtypes import int64, uint8
from . import lookups, undoing, views
from .code import IN_OBJECTS, Code, Join
from .undoing import LIST_ITEMS, SIZE
from .values import BOOL, CHARACTER, FLOAT, INT, Kind, Number, Unsupported, Value, number

_TYPE, _PAYLOAD = 8, 16
_ITEMS = {tuple: tuple.__basicsize__, bytes: bytes.__basicsize__ - 1, str: sys.getsizeof("") - 1}
_OTHER_TYPE = "an item or an attribute has another type than before"
_NO_MEMORY = "there is no memory"


def _has_type(code: Code, pointer: str, cls: type) -> str:
    return code.let(
        f"icmp eq ptr {code.get(code.at(pointer, _TYPE), 'ptr', IN_OBJECTS)}, {code.constant(id, cls)}"
    )


def _is_null(code: Code, pointer: str) -> str:
    return code.let(f"icmp eq ptr {pointer}, null")


def _payload(code: Code, pointer: str) -> str:
    return code.let(f"ptrtoint ptr {code.at(pointer, _PAYLOAD)} to i64")


def _unboxed(code: Code, pointer: str, kind: Kind) -> Value:
    if not isinstance(kind, Number):
        return Value(kind, (pointer,))
    if kind == BOOL:
        return number(bool, [code.let(f"icmp eq ptr {pointer}, {code.constant(id, True)}")])
    if kind != INT:
        return number(kind.cls, views.load(code, _payload(code, pointer), kind.dtype))
    overflow = code.cell("i32")
    text = code.call("i64", "PyLong_AsLongLongAndOverflow", f"ptr {pointer}", f"ptr {overflow}")
    code.fail_if(code.let(f"icmp ne i32 {code.get(overflow, 'i32')}, 0"), "it meets a big integer")
    return number(int, [text])


def unbox(code: Code, pointer: str, kinds: Sequence[Kind]) -> Any:
    if not kinds:
        raise Unsupported("an item or an attribute is neither a number, a list nor a plain object")
    if len(kinds) == 1:
        code.require(_has_type(code, pointer, kinds[0].cls), _OTHER_TYPE)  # type: ignore[union-attr]
        return _unboxed(code, pointer, kinds[0])
    join = Join(code)
    for kind in kinds:
        yes, no = code.label(), code.label()
        code.branch(_has_type(code, pointer, kind.cls), yes, no)  # type: ignore[union-attr]
        code.begin(yes)
        join.arrive(_unboxed(code, pointer, kind))
        code.begin(no)
    code.jump(code.exit_label(_OTHER_TYPE))
    return join.finish()


def _give_up_if(code: Code, has_failed: str) -> None:
    with code.when(has_failed, likely=False):
        code.call("void", "PyErr_Clear")
        code.fail_if("true", _NO_MEMORY)


def taken(code: Code, pointer: str, kind: Kind) -> Value:
    """The number in a new reference."""
    _give_up_if(code, _is_null(code, pointer))
    value = _unboxed(code, pointer, kind)
    code.call("void", "Py_DecRef", f"ptr {pointer}")
    return value


def _box(code: Code, value: Value) -> str:
    """A new reference."""
    kind = value.kind
    if not isinstance(kind, Number) or kind == CHARACTER:
        raise Unsupported("it keeps what is no number in a list or an attribute")
    if kind.dtype.kind == "b":
        yes, no = (code.constant(lookups.of_truth, kind.cls, each) for each in (True, False))
        code.call("void", "Py_IncRef", f"ptr {(pointer := code.choose(value.texts[0], yes, no, 'ptr'))}")
        return pointer
    if kind in (INT, FLOAT):
        pointer = code.call(
            "ptr", "PyLong_FromLongLong" if kind == INT else "PyFloat_FromDouble", f"{value.registers[0]}"
        )
    else:
        pointer = code.call("ptr", "PyType_GenericAlloc", f"ptr {code.constant(id, kind.cls)}", "i64 0")
    _give_up_if(code, _is_null(code, pointer))
    if kind not in (INT, FLOAT):
        views.put(code, _payload(code, pointer), value.registers)
    return pointer


def _replace(
    code: Code, place: str, container: str, position: str, value: Value, kinds: Sequence[Kind]
) -> None:
    """Only a number is replaced, since letting go of anything else might run Python code."""
    old, is_number = code.get(place, "ptr", IN_OBJECTS), "false"
    code.fail_if(_is_null(code, old), "an attribute is new")
    cls: Any
    for cls in dict.fromkeys(
        [float, int, type(None), *[each.cls for each in kinds if isinstance(each, Number)]]
    ):
        is_number = code.let(f"or i1 {is_number}, {_has_type(code, old, cls)}")
    code.require(is_number, _OTHER_TYPE)
    is_reusable = "false"
    if value.kind in (FLOAT, Number(np.float64)):
        is_reusable = code.both(_has_type(code, old, value.kind.cls), code.i64("icmp eq", code.get(old), 1))
    for reuses in code.either(is_reusable):
        if not reuses:
            record = undoing.room_for_reference(code)
            code.put(place, _box(code, value), "ptr")
            undoing.log_reference(code, record, container, position, old)
            code.spend(200)
        elif is_reusable != "false":
            undoing.store(code, _payload(code, old), value.texts[0], "double", 8)


def length(code: Code, x: Value) -> str:
    if x.kind.cls not in (list, *_ITEMS):
        raise Unsupported("it takes items of an object")
    return code.get(code.at(x.texts[0], SIZE), "i64", IN_OBJECTS)


def _items(code: Code, x: Value) -> str:
    pointer = x.texts[0]
    return (
        code.get(code.at(pointer, LIST_ITEMS), "ptr", IN_OBJECTS)
        if x.kind.cls is list
        else code.at(pointer, _ITEMS[x.kind.cls])
    )


def item(code: Code, x: Value, index: str, kinds: Sequence[Kind]) -> Any:
    position = views.within(code, index, length(code, x))
    if x.kind.cls in (str, bytes):
        byte = Register(code.get(code.at(_items(code, x), position), "i8"), uint8)
        return number(str if x.kind.cls is str else int, [primitives.convert(code, byte, int64)])
    return unbox(code, code.get(code.at(_items(code, x), position, "ptr"), "ptr", IN_OBJECTS), kinds)


def set_item(code: Code, x: Value, index: str, value: Value, kinds: Sequence[Kind]) -> None:
    position = views.within(code, index, length(code, x))
    _replace(code, code.at(_items(code, x), position, "ptr"), x.texts[0], position, value, kinds)


def append(code: Code, x: Value, value: Value) -> None:
    record, position, new = undoing.room_for_reference(code), length(code, x), _box(code, value)
    status = code.call("i32", "PyList_Append", f"ptr {x.texts[0]}", f"ptr {new}")
    code.call("void", "Py_DecRef", f"ptr {new}")
    _give_up_if(code, code.let(f"icmp ne i32 {status}, 0"))
    undoing.log_reference(code, record, x.texts[0], position, "null")
    code.spend(200)


def _values(code: Code, pointer: str) -> str:
    values = code.get(code.at(pointer, lookups.VALUES), "ptr", IN_OBJECTS)
    code.fail_if(_is_null(code, values), "an object's `__dict__` has been used")
    return values


def attribute_place(code: Code, pointer: str, found: tuple[bool, int] | None) -> str:
    if found is None or found == lookups.NO_ROOM:
        raise Unsupported("it uses an attribute of an object that this Python keeps in a dict")
    is_member, word = found
    return code.at(pointer if is_member else _values(code, pointer), 8 * word)


def attribute(code: Code, place: str, kinds: Sequence[Kind]) -> Any:
    pointer = code.get(place, "ptr", IN_OBJECTS)
    code.fail_if(_is_null(code, pointer), "an object lacks an attribute")
    return unbox(code, pointer, kinds)


def require_unset(code: Code, pointer: str, found: tuple[bool, int] | None) -> None:
    if found == lookups.NO_ROOM:
        _values(code, pointer)
    else:
        own = code.get(attribute_place(code, pointer, found), "ptr")
        code.require(_is_null(code, own), "an object hides a method of its class")


def set_attribute(code: Code, place: str, value: Value, kinds: Sequence[Kind]) -> None:
    _replace(code, place, "null", code.let(f"ptrtoint ptr {place} to i64"), value, kinds)
