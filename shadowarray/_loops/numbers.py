"""Arithmetic on elements. NumPy picks each loop and the op table has it. This adds the checks and Python's rules."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from .._backends.cpu import primitives
from .._backends.cpu.builder import Register, literal, mangled
from .._ir import dtypes, numpy_ops, ops, scalar
from .._ir.dtypes import DType, bool_, float32, float64, int64
from .._ir.math.basic import isfinite, isnan
from .._ir.op import OPS, Op
from .._ir.program import Program, trace
from .._ir.scalar import from_parts, parts, register_dtypes
from .._numpy import ufuncs
from .abi import CAREFUL, NOT_FINITE, QUIET, STRICT
from .code import Code
from .lookups import c_function
from .values import BOOL, CHARACTER, COMPLEX, DTYPES, FLOAT, INT, Number, Unsupported, Value, integer, number

OVERFLOW = "an integer overflows"
_BY_ZERO = "it divides by zero"
_NO_FIT = "a number does not fit its dtype"
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_OVERFLOWING = {ops.ADD: "add", ops.SUBTRACT: "sub", ops.MULTIPLY: "mul"}
_BASIC = (*_OVERFLOWING, ops.DIVIDE, ops.SQRT, ops.SQUARE, ops.EXP, ops.LOG)
_CHOICES = (ops.MAXIMUM, ops.MINIMUM, numpy_ops.FMAX, numpy_ops.FMIN)
# The ufuncs whose op goes by the kind of the dtype, or by another name.
_BY_KIND: dict[Any, dict[str, Op]] = {
    np.divide: {"f": ops.DIVIDE, "c": numpy_ops.COMPLEX_DIVIDE},
    np.absolute: {"biuf": ops.ABS, "c": numpy_ops.COMPLEX_ABS},
    np.fabs: {"f": ops.ABS},
    np.floor_divide: {"iu": ops.FLOOR_DIVIDE, "f": numpy_ops.FLOORED_QUOTIENT},
    np.power: {"iuf": ops.POW},
}
_SAMPLES = {bool: True, int: 1, float: 1.0, complex: 1 + 1j}


def call_c(code: Code, name: str, *args: Register) -> Register:
    address = code.constant(c_function, name + "f" * (args[0].dtype == float32))
    return args[0]._replace(text=code.call_at(args[0].type, address, *map(format, args)))


_traced = cache(trace)


def compute(code: Code, function: Callable[..., Any], *registers: Register) -> Register:
    """A module-level function in the scalar language."""
    return primitives.inline(code, _traced(function, tuple(each.dtype for each in registers)), registers)[0]


def constant(value: Any, dtype: DType) -> Register:
    return literal(scalar.constant(value, dtype).attr, dtype)  # type: ignore[arg-type]


def literal_number(value: Any) -> Value:
    if type(value) is int and not -(1 << 63) <= value < 1 << 63:
        raise Unsupported("it has a big integer")
    if type(value) in (int, bool):
        return Value(Number(type(value)), (str(int(value)),), value)
    texts = [constant(each, float64).text for each in (value.real, value.imag)]
    return Value(Number(type(value)), tuple(texts[: 1 + (type(value) is complex)]), value)


def fail_if_any(code: Code, mask: Register, reason: str) -> None:
    code.fail_if(primitives.any_lane(code, mask), reason)


def _is_not_finite(x: scalar.Value) -> scalar.Value:
    return ~isfinite(x)


def _is_new_fault(result: scalar.Value, *operands: scalar.Value) -> scalar.Value:
    quiet_bit = 1 << np.finfo(result.dtype).nmant - 1
    is_nan, is_infinite = isnan(result), ~isfinite(result)
    signals = scalar.constant(False, bool_)
    for each in operands:
        is_nan, is_infinite = is_nan & ~isnan(each), is_infinite & isfinite(each)
        signals = signals | (isnan(each) & ((each.bits() & quiet_bit) == 0))
    return is_nan | is_infinite | signals


def require_finite(code: Code, *registers: Register) -> None:
    for each in registers:
        fail_if_any(code, compute(code, _is_not_finite, each), NOT_FINITE)


def check_warnings(code: Code, results: Sequence[Register], operands: Sequence[Register] = ()) -> None:
    """Leave to Python a result that NumPy may warn of. Give the operands if its rule is that of IEEE 754."""
    if code.checks == CAREFUL and operands and len(results) == 1:
        with code.when(primitives.any_lane(code, compute(code, _is_not_finite, *results)), likely=False):
            fail_if_any(code, compute(code, _is_new_fault, *results, *operands), NOT_FINITE)
    elif code.checks != QUIET:
        require_finite(code, *results)


@cache
def _is_outside(low: Any, high: Any) -> Callable[[scalar.Value], scalar.Value]:
    return lambda x: ~((x >= low) & (x <= high))


def require_within(code: Code, x: Register, low: Any, high: Any, reason: str = _NO_FIT) -> None:
    fail_if_any(code, compute(code, _is_outside(low, high), x), reason)


def _overflowed(narrow: scalar.Value, wide: scalar.Value) -> scalar.Value:
    return isfinite(wide) & ~isfinite(narrow)


def _is_not_zero(*registers: scalar.Value) -> scalar.Value:
    return registers[0] != 0 if len(registers) == 1 else (registers[0] != 0) | (registers[1] != 0)


def is_not_zero(code: Code, registers: Sequence[Register]) -> Register:
    return registers[0] if registers[0].dtype == bool_ else compute(code, _is_not_zero, *registers)


def converted(code: Code, registers: Sequence[Register], dtype: DType) -> list[Register]:
    """An element in another dtype. Whatever does not fit is left to Python, which wraps, warns or raises."""
    if dtype == bool_:
        return [is_not_zero(code, registers)]
    if dtype.kind == "c":
        part = dtypes.COMPONENT[dtype]
        return [*[converted(code, [each], part)[0] for each in registers], constant(0, part)][:2]
    if len(registers) > 1:
        raise Unsupported("it drops an imaginary part")
    (x,) = registers
    if x.dtype == dtype:
        return [x]
    if dtype.kind in "iu" and x.dtype.kind == "f":
        limits = np.iinfo(dtype)
        wide = x if x.dtype == float64 else primitives.convert(code, x, float64)
        require_within(code, wide, float(max(limits.min, -(1 << 62))), float(min(limits.max, 1 << 62)))
    elif dtype.kind in "iu" and not np.can_cast(x.dtype, dtype):
        own, limits = np.iinfo(x.dtype), np.iinfo(dtype)
        require_within(code, x, max(own.min, limits.min), min(own.max, limits.max))
    elif dtype == float32 and x.dtype.kind in "iu" and x.dtype.itemsize == 8:
        # Beyond this it matters whether it goes through a float64.
        require_within(code, x, max(np.iinfo(x.dtype).min, -(1 << 53)), 1 << 53)
    result = primitives.convert(code, x, dtype)
    if dtype == float32 and x.dtype == float64:
        fail_if_any(code, compute(code, _overflowed, result, x), _NO_FIT)
    return [result]


def as_dtype(code: Code, value: Value, dtype: DType) -> list[Register]:
    if not isinstance(value.kind, Number) or value.kind == CHARACTER:
        raise Unsupported("it needs a number")
    return converted(code, value.registers, dtype)


def as_index(code: Code, value: Any, takes_bool: bool = False) -> str:
    def one(value: Value) -> Value:
        is_whole = isinstance(value.kind, Number) and value.kind.dtype.kind in "iu"
        if not (is_whole or (takes_bool and value.kind == BOOL)):
            raise Unsupported("an index is no integer")
        return number(int, as_dtype(code, value, int64))

    return str(code.cases(one, value).texts[0])


@cache
def _program(op: Op, operand: DType, result: DType) -> Program:
    width = len(register_dtypes(operand))

    def applied(*values: scalar.Value) -> Sequence[scalar.Value]:
        elements = [from_parts(values[at : at + width]) for at in range(0, len(values), width)]
        return parts(op.apply(elements, operand, result))

    return trace(applied, register_dtypes(operand) * op.arity)


def apply(code: Code, op: Op, dtype: DType, *operands: Sequence[Register]) -> list[Register]:
    """An op of the table, with no checks."""
    program = _program(op, dtype, op.signatures[dtype][1])
    return primitives.inline(code, program, [each for operand in operands for each in operand])


def resolved(ufunc: np.ufunc, kinds: Sequence[Any]) -> tuple[Op, DType, DType]:
    """The op, its operands' dtype and its result's. A kind is a dtype, or the class of one of Python's numbers."""
    loop = ufuncs.loop_for(ufunc, None, *kinds)
    if loop is None or ufunc.nout > 1 or len(set(loop[:-1])) > 1 or loop[0].type not in DTYPES:
        raise Unsupported(f"{ufunc.__name__} has no loop of ours for these dtypes")
    if ufunc in _BY_KIND:
        op = next((op for letters, op in _BY_KIND[ufunc].items() if loop[0].kind in letters), None)
    else:
        op = OPS.get(getattr(ufuncs.implementation(ufunc), "__name__", ""))
    if op is None or op.signatures.get(loop[0]) != (loop[0], loop[-1]):
        raise Unsupported(f"it calls {ufunc.__name__}")
    return op, loop[0], loop[-1]


def kind_for_numpy(value: Value) -> Any:
    kind = value.kind
    if not isinstance(kind, Number) or kind == CHARACTER:
        raise Unsupported("it computes with what is no number")
    return kind.cls if kind in (INT, FLOAT, COMPLEX) else kind.dtype


def _traps(a: scalar.Value, b: scalar.Value) -> scalar.Value:
    return (b == 0) | ((b == -1) & (a == np.iinfo(a.dtype).min)) if a.dtype.kind == "i" else b == 0


def _is_negative(x: scalar.Value) -> scalar.Value:
    return x < 0


def checked(
    code: Code, op: Op, dtype: DType, *operands: Sequence[Register], later: bool = False
) -> list[Register]:
    """A ufunc's op. With `later`, the caller knows that a fault would show in a result that it checks."""
    flat = [each for operand in operands for each in operand]
    if dtype.kind in "iu" and op in (ops.FLOOR_DIVIDE, ops.REMAINDER):
        fail_if_any(code, compute(code, _traps, *flat), _BY_ZERO)
    if dtype.kind == "i" and op is ops.POW:
        fail_if_any(code, compute(code, _is_negative, flat[1]), "an integer's exponent is negative")
    result = apply(code, op, dtype, *operands)
    may_warn = result[0].dtype.kind == "f" and (op.rounds or dtype.kind == "c")
    if may_warn and not (later and code.checks == STRICT):
        check_warnings(code, result, flat if op in _BASIC and dtype.kind == "f" else ())
    if op not in _BASIC and dtype.kind in "fc" and op.rounds and op.arity + (dtype.kind == "c") > 1:
        # These may warn of an operand, though their result is finite.
        check_warnings(code, flat if result[0].dtype != bool_ else ())
    return result


def _are_both_zero(a: scalar.Value, b: scalar.Value) -> scalar.Value:
    return (a == b) & (a.bits() != b.bits())


def _is_special_exponent(x: scalar.Value) -> scalar.Value:
    return (x == 2) | (x == 0.5) | (x == -1)


def without_special_exponent(code: Code, exponent: Register) -> None:
    """Those select ops of their own."""
    if exponent.dtype.kind == "f":
        fail_if_any(code, compute(code, _is_special_exponent, exponent), "an exponent is 2, 0.5 or -1")


def call_ufunc(code: Code, ufunc: np.ufunc, *values: Value) -> Value:
    """`np.exp(x)` and the like, on numbers."""
    op, dtype, result = resolved(ufunc, list(map(kind_for_numpy, values)))
    if dtype.kind == "c":
        raise Unsupported(f"it calls {ufunc.__name__} on a complex number")
    operands = [as_dtype(code, each, dtype) for each in values]
    if op is ops.POW:
        without_special_exponent(code, operands[1][0])
    if op in _CHOICES and dtype.kind == "f":
        fail_if_any(
            code, compute(code, _are_both_zero, *operands[0], *operands[1]), "two zeros differ in sign"
        )
    return number(result.type, checked(code, op, dtype, *operands))


def _without_overflow(code: Code, name: str, a: Register, b: Register) -> Register:
    pair = f"{{{a.type}, i1}}"
    sign = "s" if a.dtype.kind == "i" else "u"
    both = code.call(pair, f"llvm.{sign}{name}.with.overflow.{mangled(a.dtype, 1)}", f"{a}", f"{b}")
    code.fail_if(code.let(f"extractvalue {pair} {both}, 1"), OVERFLOW)
    return a._replace(text=code.let(f"extractvalue {pair} {both}, 0"))


def _exact_integer(code: Code, op: Op, *operands: Register) -> Register | None:
    """The ops whose overflow makes NumPy's scalars warn, and Python's integers grow."""
    x = operands[0]
    if op in _OVERFLOWING:
        return _without_overflow(code, _OVERFLOWING[op], *operands)
    if op is ops.NEGATIVE:
        return _without_overflow(code, "sub", x._replace(text="0"), x)
    if op is ops.ABS and x.dtype.kind == "i":
        code.fail_if(code.let(f"icmp eq {x}, {np.iinfo(x.dtype).min}"), OVERFLOW)
    return None


def _of_numpys(code: Code, ufunc: np.ufunc, values: Sequence[Value]) -> Value:
    op, dtype, result = resolved(ufunc, list(map(kind_for_numpy, values)))
    if dtype.kind == "c":
        return number(result.type, _of_complex(code, op, [as_dtype(code, each, dtype) for each in values]))
    if ufunc in _COMPARISONS and dtype.kind in "iu" and dtype.itemsize < 8:
        dtype = int64
    elif ufunc is np.divide:
        # NumPy first gives Python's integer the dtype of the one beside it.
        for each, other in zip(values, values[::-1]):
            if each.kind == INT and other.kind.dtype.kind in "iu":
                as_dtype(code, each, other.kind.dtype)
    operands = [as_dtype(code, each, dtype) for each in values]
    flat = [each[0] for each in operands]
    if dtype.kind in "iu" and code.checks != QUIET and (exact := _exact_integer(code, op, *flat)):
        return number(result.type, [exact])
    if op is ops.POW and dtype.kind == "f":
        # NumPy's scalars then call its ufunc, which does not round as the C library does.
        if not any(isinstance(kind := kind_for_numpy(each), np.dtype) and kind == dtype for each in values):
            raise Unsupported("it has a power whose operands must both be promoted")
        check_warnings(code, [power := call_c(code, "pow", *flat), *flat])
        return number(result.type, [power])
    return number(result.type, checked(code, op, dtype, *operands))


def _product(a: scalar.Value, b: scalar.Value, c: scalar.Value, d: scalar.Value) -> Sequence[scalar.Value]:
    return a * c - b * d, a * d + b * c


@cache
def _multiplies_plainly(cls: type) -> bool:
    """Whether the product of two complex scalars was compiled as it is written, with no fused operation."""
    pairs = [(cls(complex(1 / n, 1 / (n + 1))), cls(complex(1 / (n + 2), 1 / (n + 3)))) for n in range(3, 40)]
    return all(
        ((z * w).real, (z * w).imag) == _product(z.real, z.imag, w.real, w.imag) for z, w in pairs
    ) and sys.version_info < (3, 14)  # From then on, a real operand is not made complex first.


def _of_complex(code: Code, op: Op, operands: Sequence[Sequence[Register]]) -> list[Register]:
    """Operators on complex scalars, which are plainer than the table's."""
    flat = [each for operand in operands for each in operand]
    dtype: Any = dtypes.complex128 if flat[0].dtype == float64 else dtypes.complex64
    if not (_multiplies_plainly(complex) and _multiplies_plainly(dtype.type)):
        raise Unsupported("it has complex numbers")
    if op is ops.MULTIPLY:
        result = primitives.inline(code, _traced(_product, (flat[0].dtype,) * 4), flat)
    elif op in (ops.ADD, ops.SUBTRACT, ops.NEGATIVE, ops.EQUAL, ops.NOT_EQUAL):
        result = apply(code, op, dtype, *operands)
    else:
        raise Unsupported(f"it takes {op.name} of a complex number")
    require_finite(code, *[each for each in result if each.dtype != bool_])
    return result


def _whole_power(code: Code, base: Register, exponent: Value) -> Register:
    count = as_dtype(code, exponent, int64)[0]
    require_within(code, count, 0, 63, "an integer's exponent is negative or large")
    result = code.variable(base._replace(text="1"))
    with code.loop(0, count.text):
        result.set(_without_overflow(code, "mul", result.get(), base))
    return result.get()


def _of_integers(code: Code, ufunc: np.ufunc, values: Sequence[Value]) -> Value:
    flat = [as_dtype(code, each, int64)[0] for each in values]
    if ufunc is np.power:
        return number(int, [_whole_power(code, flat[0], values[1])])
    op = resolved(ufunc, [int64] * len(flat))[0]
    if exact := _exact_integer(code, op, *flat):
        return number(int, [exact])
    if ufunc in (np.left_shift, np.right_shift):
        require_within(code, flat[1], 0, 63, "a shift is negative or large")
    (result,) = checked(code, op, int64, *[[each] for each in flat])
    if ufunc is np.left_shift:
        code.require(code.i64("icmp eq", code.i64("ashr", result.text, flat[1].text), flat[0].text), OVERFLOW)
    return number(bool if result.dtype == bool_ else int, [result])


def _of_pythons(code: Code, ufunc: np.ufunc, values: Sequence[Value]) -> Value:
    kinds = {each.kind for each in values}
    if kinds == {BOOL} and ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor):
        return number(
            bool, apply(code, resolved(ufunc, [bool_] * 2)[0], bool_, *[v.registers for v in values])
        )
    if kinds <= {BOOL, INT} and ufunc is not np.divide:
        return _of_integers(code, ufunc, values)
    if ufunc in _COMPARISONS or kinds <= {BOOL, INT}:
        # Python does these exactly, without rounding the integer first.
        for each in values:
            if each.kind == INT:
                require_within(code, each.registers[0], -(1 << 53), 1 << 53, "an integer is beyond 2**53")
    if COMPLEX in kinds:
        return _of_pythons_complex(code, ufunc, values)
    operands = [as_dtype(code, each, float64) for each in values]
    op = resolved(ufunc, [float64] * len(values))[0]
    if ufunc in (np.divide, np.floor_divide, np.remainder):
        code.require(is_not_zero(code, operands[1]).text, _BY_ZERO)
    result = (
        [call_c(code, "pow", *operands[0], *operands[1])]
        if op is ops.POW
        else apply(code, op, float64, *operands)
    )
    if ufunc in (np.power, np.floor_divide, np.remainder):
        require_finite(code, *result)
    return number(bool if result[0].dtype == bool_ else float, result)


def _of_pythons_complex(code: Code, ufunc: np.ufunc, values: Sequence[Value]) -> Value:
    operands = [as_dtype(code, each, dtypes.complex128) for each in values]
    if ufunc is np.absolute:
        require_finite(code, size := call_c(code, "hypot", *operands[0]))
        return number(float, [size])
    if ufunc is np.power and values[1].kind == INT and values[1].known == 2:
        square = _of_complex(code, ops.MULTIPLY, [operands[0]] * 2)
        return number(complex, _of_complex(code, ops.MULTIPLY, [literal_number(1 + 0j).registers, square]))
    result = _of_complex(code, resolved(ufunc, [dtypes.complex128] * len(values))[0], operands)
    return number(bool if len(result) == 1 else complex, result)


@cache
def _class_of_result(python: Callable[..., Any], *classes: type) -> type:
    try:
        with np.errstate(all="ignore"):
            return type(python(*[_SAMPLES.get(cls) or cls(1) for cls in classes]))
    except TypeError:
        raise Unsupported("its operands do not suit its operator") from None


def operate(code: Code, python: Callable[..., Any], ufunc: np.ufunc, *values: Value) -> Value:
    """An operator on numbers. The class of its result is checked against what Python itself gives."""
    if all(each.kind == CHARACTER for each in values) and ufunc in _COMPARISONS:
        values = tuple(integer(each.texts[0]) for each in values)
    for each in values:
        kind_for_numpy(each)
    expected = _class_of_result(python, *[each.kind.cls for each in values])
    if python is operator.invert and values[0].kind == BOOL:
        raise Unsupported("it inverts a bool, which Python warns of")
    if python is operator.pos:
        result = values[0]
    else:
        result = (_of_pythons if all(v.kind.is_pythons for v in values) else _of_numpys)(code, ufunc, values)
    if result.kind.cls is not expected:
        raise Unsupported(f"its operator gives {expected.__name__}")
    return result
