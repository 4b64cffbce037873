"""The two logs of what a trip has overwritten: one of bytes, and one of references to Python's numbers.

A record of bytes ends in a word with the address, and the size of an element in its top byte. Before that is the old
element, or for a row its elements, its stride and its length. A record of a reference has a list and a position in it
(or 0 and an address), and the old object, which is null for an `append`.

A loop that does much work on small arrays logs those once, whole, and none of its stores. See `Control.LOGS_ONCE`.
"""

from __future__ import annotations

from .abi import Control
from .code import IN_LOG, IN_NUMBERS, Code

_ROW_TRAILER = 24
_IS_ROW = 1 << 6
# Where a list keeps its length and its items.
SIZE, LIST_ITEMS = 16, 24

HELPERS = f"""
define internal void @undo_bytes(i64 %first, i64 %end) noinline cold nounwind {{
entry:
  br label %next
next:
  %at = phi i64 [%end, %entry], [%record, %element], [%data, %row]
  %more = icmp ugt i64 %at, %first
  br i1 %more, label %read, label %done
read:
  %top = inttoptr i64 %at to ptr
  %last = getelementptr i8, ptr %top, i64 -8
  %word = load i64, ptr %last
  %address = and i64 %word, {(1 << 56) - 1}
  %target = inttoptr i64 %address to ptr
  %high = lshr i64 %word, 56
  %size = and i64 %high, {_IS_ROW - 1}
  %second = getelementptr i8, ptr %top, i64 -16
  %is_row = icmp uge i64 %high, {_IS_ROW}
  br i1 %is_row, label %measure, label %element
element:
  call void @llvm.memcpy.p0.p0.i64(ptr %target, ptr %second, i64 %size, i1 false)
  %record = sub i64 %at, 16
  br label %next
measure:
  %count = load i64, ptr %second
  %third = getelementptr i8, ptr %top, i64 -24
  %stride = load i64, ptr %third
  %bytes = mul i64 %count, %size
  %over = add i64 %bytes, {_ROW_TRAILER + 7}
  %padded = and i64 %over, -8
  %data = sub i64 %at, %padded
  %old = inttoptr i64 %data to ptr
  br label %row
row:
  %left = phi i64 [%count, %measure], [%index, %copy]
  %any = icmp sgt i64 %left, 0
  br i1 %any, label %copy, label %next
copy:
  %index = sub i64 %left, 1
  %near = mul i64 %index, %size
  %far = mul i64 %index, %stride
  %from = getelementptr i8, ptr %old, i64 %near
  %to = getelementptr i8, ptr %target, i64 %far
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  br label %row
done:
  ret void
}}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
"""


def _last_word(code: Code, address: str, top_byte: int) -> str:
    return code.i64("or", address, top_byte << 56)


def store(code: Code, address: str, text: str, type: str, nbytes: int, in_array: bool = False) -> None:
    """Store up to 8 bytes."""
    target = code.pointer(address)
    code.changes += 1
    code.changes_more |= not in_array
    with code.when(code.logs_each_trip if in_array else "true"):
        start = code.take(code.log, Control.LOG_END, 16)
        record = code.pointer(start)
        code.put(record, code.get(target, type, IN_NUMBERS), type, IN_LOG)
        code.put(code.at(record, 8), _last_word(code, address, nbytes), "i64", IN_LOG)
        code.put(code.log, code.i64("add", start, 16))
    code.put(target, text, type, IN_NUMBERS)


def copy_row(
    code: Code, to: str, to_stride: str, source: str, stride: str, length: str, itemsize: int
) -> None:
    if to_stride == stride == str(itemsize):
        given = code.pointer(to), code.pointer(source), code.i64("mul", length, itemsize)
        code.do("call void @llvm.memcpy.p0.p0.i64(ptr {}, ptr {}, i64 {}, i1 false)".format(*given))
        return
    with code.loop(0, length) as at:
        first, second = (
            code.i64("add", a, code.i64("mul", at, b)) for a, b in ((to, to_stride), (source, stride))
        )
        code.put(code.pointer(first), code.get(code.pointer(second), f"i{8 * itemsize}"), f"i{8 * itemsize}")


def save(code: Code, address: str, stride: str, length: str, itemsize: int) -> None:
    """Log a row, which is about to change."""
    nbytes = code.i64("and", code.i64("add", code.i64("mul", length, itemsize), _ROW_TRAILER + 7), -8)
    start = code.take(code.log, Control.LOG_END, nbytes)
    copy_row(code, start, str(itemsize), address, stride, length, itemsize)
    end = code.i64("add", start, nbytes)
    for offset, word in ((-24, stride), (-16, length), (-8, _last_word(code, address, _IS_ROW | itemsize))):
        code.put(code.at(code.pointer(end), offset), word, "i64", IN_LOG)
    code.put(code.log, end)


def room_for_reference(code: Code) -> str:
    code.logs_objects = code.changes_more = True
    code.changes += 1
    return code.take(code.object_log, Control.OBJECT_LOG_END, 24)


def log_reference(code: Code, start: str, container: str, position: str, old: str) -> None:
    record = code.pointer(start)
    for offset, (text, type) in enumerate([(container, "ptr"), (position, "i64"), (old, "ptr")]):
        code.put(code.at(record, 8 * offset), text, type)
    code.put(code.object_log, code.i64("add", start, 24))


def commit(code: Code) -> None:
    """End a trip for good."""
    code.put(code.log, code.choose(code.logs_each_trip, code.field(Control.LOG), code.get(code.log)))
    if code.logs_objects:
        first = code.field(Control.OBJECT_LOG)
        with code.loop(first, code.get(code.object_log), 24) as record:
            code.call("void", "Py_DecRef", f"ptr {code.get(code.at(code.pointer(record), 16), 'ptr')}")
        code.put(code.object_log, first)


def undo(code: Code) -> None:
    """The bytes come first, since some may be those of a number that the trip made."""
    code.do(f"call void @undo_bytes(i64 {code.field(Control.LOG)}, i64 {code.get(code.log)})")
    if not code.logs_objects:
        return
    end = code.get(code.object_log)
    with code.loop(0, code.i64("sub", end, code.field(Control.OBJECT_LOG)), 24) as back:
        record = code.pointer(code.i64("sub", code.i64("sub", end, back), 24))
        container, position = code.get(record, "ptr"), code.get(code.at(record, 8))
        old, place = code.get(code.at(record, 16), "ptr"), code.cell("ptr")
        code.put(place, code.pointer(position), "ptr")
        with code.when(code.let(f"icmp ne ptr {container}, null")):
            code.put(place, code.at(code.get(code.at(container, LIST_ITEMS), "ptr"), position, "ptr"), "ptr")
            with code.when(code.let(f"icmp eq ptr {old}, null")):
                code.put(code.at(container, SIZE), position)
        new = code.get(code.get(place, "ptr"), "ptr")
        code.put(code.get(place, "ptr"), old, "ptr")
        code.call("void", "Py_DecRef", f"ptr {new}")
