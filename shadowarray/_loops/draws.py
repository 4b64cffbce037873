"""Single draws, by the generators' own C functions and so in the same stream. Their states are logged."""

from __future__ import annotations

import ast
import ctypes
import platform
import struct
import sys
from functools import cache
from types import BuiltinFunctionType, MethodType
from typing import Any

import numpy as np

from .._backends.cpu.builder import Register
from .._ir import ops
from .._ir.dtypes import float64, int64
from .._namespace.mirror import FIRST_BOUND
from . import lookups, numbers, objects, undoing
from .code import Code
from .expressions import Expressions
from .values import FLOAT, Held, Unsupported, Value, number

_UNUSUAL = "a draw has unusual arguments"
# The words of a Mersenne Twister, and how many of them one draw is taken to need at most.
_WORDS, _MOST_FOR_AN_INTEGER = 624, 128
# For each method: its way, and its parameters with their defaults.
_PLAIN: tuple[str, dict[str, Any]] = ("random", {})
_SHARED: dict[str, tuple[str, dict[str, Any]]] = {
    "random": _PLAIN,
    "standard_normal": ("normal", {}),
    "normal": ("normal", {"loc": 0.0, "scale": 1.0}),
    "uniform": ("uniform", {"low": 0.0, "high": 1.0}),
}
_METHODS: dict[str, Any] = {
    "Generator": _SHARED
    | {"integers": ("integer", {"low": None, "high": None}), "exponential": ("exponential", {"scale": 1.0})},
    "RandomState": _SHARED
    | {"rand": _PLAIN, "random_sample": _PLAIN, "randn": ("normal", {})}
    | {"randint": ("integer", {"low": None, "high": None})},
}


def _bytes_of(value: object) -> bytes:
    return ctypes.string_at(id(value), type(value).__basicsize__)


@cache
def _spare_normal_at() -> int:
    """Where a `RandomState` says whether it has a normal draw in stock. The draw is the next word."""
    probe = np.random.RandomState(0)
    probe.set_state({**probe.get_state(legacy=False), "has_gauss": 1, "gauss": 0.3})
    at = _bytes_of(probe).find(struct.pack("d", 0.3)) - 8
    # Elsewhere its arithmetic may have been compiled with fused operations.
    if at < 0 or _bytes_of(probe)[at] != 1 or platform.machine() not in ("x86_64", "AMD64"):
        raise Unsupported("it draws normal numbers from a `RandomState`")
    return at


@cache
def _has_usual_state(cls: Any) -> bool:
    bits = cls(1)
    state, address = bits.state["state"], bits.ctypes.state_address
    if cls is np.random.PCG64:
        return bool(
            int.from_bytes(ctypes.string_at(lookups.word_at(address).value, 16), "little") == state["state"]
        )
    return bool(ctypes.string_at(address, 4 * _WORDS + 4) == struct.pack("625I", *state["key"], state["pos"]))


def _save_twister(code: Code, words: str, position: str, needed: int) -> None:
    with code.when(
        code.let(f"icmp sgt i32 {code.get(code.pointer(position), 'i32')}, {_WORDS - needed}"), likely=False
    ):
        undoing.save(code, words, "4", str(_WORDS), 4)
    undoing.store(code, position, code.get(code.pointer(position), "i32"), "i32", 4)


class _Stream:
    def __init__(self, on: Expressions, generator: int, is_legacy: bool) -> None:
        self.on, self.code, self.generator, self.is_legacy = on, on.code, generator, is_legacy
        bits = on.inputs.add(generator, lookups.bits_of)
        self.cls = type(on.inputs.samples[bits])
        if self.cls is not (np.random.MT19937 if is_legacy else np.random.PCG64) or not _has_usual_state(
            self.cls
        ):
            raise Unsupported("it draws from an unusual bit generator")
        self.interface = self.code.pointer(
            numbers.as_index(self.code, on.found(on.inputs.add(bits, lookups.interface_of)))
        )

    def save(self, needed: int = 2) -> None:
        code = self.code
        state = code.get(self.interface)
        code.spend(100)
        if self.is_legacy:
            _save_twister(code, state, code.i64("add", state, 4 * _WORDS), needed)
            return
        # The counter's two words, and the half of a draw that may be in stock.
        counter = code.get(code.pointer(state))
        for address in (counter, code.i64("add", counter, 8), code.i64("add", state, 8)):
            undoing.store(code, address, code.get(code.pointer(address)), "i64", 8)

    def call(self, name: str, *arguments: Register) -> Value:
        self.save()
        given = f"ptr {self.interface}", *map(format, arguments)
        return number(
            float, [self.code.call_at("double", self.code.constant(lookups.in_numpy, name), *given)]
        )

    def reals(self, *values: Value) -> list[Register]:
        registers = [numbers.as_dtype(self.code, each, float64)[0] for each in values]
        numbers.require_finite(self.code, *registers)
        return registers

    def unsigned(self, value: Value) -> Register:
        (register,) = self.reals(value)
        self.code.require(self.code.i64("icmp sge", self.code.let(f"bitcast {register} to i64"), 0), _UNUSUAL)
        return register

    def random(self) -> Value:
        return self.call("random_standard_uniform")

    def uniform(self, low: Value, high: Value) -> Value:
        start, stop = self.reals(low, high)
        span = number(float, numbers.apply(self.code, ops.SUBTRACT, float64, [stop], [start]))
        return self.call("random_uniform", start, self.unsigned(span))

    def exponential(self, scale: Value) -> Value:
        return self.call("random_exponential", self.unsigned(scale))

    def normal(self, *given: Value) -> Value:
        shape = [*self.reals(given[0]), self.unsigned(given[1])] if given else []
        if not self.is_legacy:
            return self.call("random_normal" if given else "random_standard_normal", *shape)
        drawn = self.legacy_normal()
        if given:
            scaled = self.on.operate(ast.Mult(), number(float, shape[1:]), drawn)
            drawn = self.on.operate(ast.Add(), number(float, shape[:1]), scaled)
        return drawn

    def legacy_normal(self) -> Value:
        """Marsaglia's polar method, which gives two at a time. NumPy exports no function for it."""
        code, owner = self.code, self.on.inputs.pointer(self.code, Held(self.generator))
        flag = code.i64("add", code.let(f"ptrtoint ptr {owner} to i64"), _spare_normal_at())
        stock, result = code.i64("add", flag, 8), code.cell("double")
        for has_one in code.either(code.let(f"icmp ne i32 {code.get(code.pointer(flag), 'i32')}, 0")):
            drawn, spare = code.get(code.pointer(stock), "double"), "0.0"
            if not has_one:
                with code.repeat() as accepted:
                    doubled = [code.let(f"fmul double {self.random().texts[0]}, 2.0") for _ in range(2)]
                    pair = [code.let(f"fsub double {each}, 1.0") for each in doubled]
                    radius = code.let(
                        "fadd double " + ", ".join(code.let(f"fmul double {x}, {x}") for x in pair)
                    )
                    tests = (
                        code.let(f"fcmp {test} double {radius}, {bound}")
                        for test, bound in (("olt", 1.0), ("one", 0.0))
                    )
                    code.leave_unless(code.negated(code.both(*tests)), accepted)
                logarithm = numbers.call_c(code, "log", Register(radius, float64))
                ratio = code.let(f"fdiv double {code.let(f'fmul {logarithm}, -2.0')}, {radius}")
                factor = code.call("double", "llvm.sqrt.f64", f"double {ratio}")
                spare, drawn = (code.let(f"fmul double {factor}, {each}") for each in pair)
            undoing.store(code, stock, spare, "double", 8)
            undoing.store(code, flag, str(int(not has_one)), "i32", 4)
            code.put(result, drawn, "double")
        return number(float, [code.get(result, "double")])

    def integer(self, *bounds: Value) -> Value:
        code, result = self.code, self.code.cell("i64")
        low, high = ["0", *[numbers.as_index(code, each) for each in bounds]][-2:]
        code.require(code.i64("icmp slt", low, high), _UNUSUAL)
        self.save(_MOST_FOR_AN_INTEGER)
        widest = code.i64("sub", code.i64("sub", high, low), 1)
        given = f"i64 {low}", f"i64 {widest}", "i64 1", f"i32 {int(self.is_legacy)}", f"ptr {result}"
        fill = code.constant(lookups.in_numpy, "random_bounded_uint64_fill")
        code.call_at("void", fill, f"ptr {self.interface}", *given)
        return number(int if self.is_legacy else int64.type, [code.get(result)])


def _is_exactly(value: Any, name: str) -> bool:
    modules = (sys.modules.get(each) for each in ("numpy.random", "shadowarray.numpy.random"))
    return any(type(value) is getattr(module, name) for module in modules if module)


def _of_numpy(
    on: Expressions, owner: int, cls: str, name: str, values: list[Any], keywords: dict[str, Any]
) -> Any:
    if name not in _METHODS[cls] or (cls == "RandomState" and np.dtype("l") != int64):
        raise Unsupported(f"it draws with `{name}`")
    way, defaults = _METHODS[cls][name]
    if len(values) > len(defaults) or not keywords.keys() <= set(list(defaults)[len(values) :]):
        raise Unsupported(_UNUSUAL)
    given = dict(zip(defaults, values)) | keywords
    if way == "integer" and "low" not in given:
        raise Unsupported(_UNUSUAL)
    arguments = [
        given[each] if each in given else numbers.literal_number(usual)
        for each, usual in defaults.items()
        if each in given or usual is not None
    ]
    return on.code.cases(getattr(_Stream(on, owner, cls == "RandomState"), way), *arguments)


@cache
def _pythons_twister_at() -> int:
    probe = sys.modules["random"].Random(1)
    *words, position = probe.getstate()[1]
    if (at := _bytes_of(probe).find(struct.pack("625I", position, *words))) < 0:
        raise Unsupported("it draws from `random`")
    return at


def _of_python(on: Expressions, owner: int, name: str, values: list[Any], keywords: dict[str, Any]) -> Any:
    if keywords or (name, len(values)) not in (("random", 0), ("uniform", 2)):
        raise Unsupported(f"it draws with `{name}`")
    code, pointer = on.code, on.inputs.pointer(on.code, Held(owner))
    position = code.i64("add", code.let(f"ptrtoint ptr {pointer} to i64"), _pythons_twister_at())
    _save_twister(code, code.i64("add", position, 4), position, 2)
    method = code.constant(lookups.of_pythons_draw)
    drawn = objects.taken(
        code, code.call("ptr", "PyObject_CallOneArg", f"ptr {method}", f"ptr {pointer}"), FLOAT
    )
    code.spend(200)
    if not values:
        return drawn
    low, high = map(on.computed, values)
    return on.operate(ast.Add(), low, on.operate(ast.Mult(), on.operate(ast.Sub(), high, low), drawn))


def _is_pythons(value: Any) -> bool:
    return type(value) is getattr(sys.modules.get("random"), "Random", None)


def method(on: Expressions, x: Any, name: str, values: list[Any], keywords: dict[str, Any]) -> Any:
    """A draw, or None if `x` is no generator."""
    sample = on.inputs.samples[x.kind.number] if isinstance(x.kind, Held) else None
    if _is_pythons(sample):
        return _of_python(on, x.kind.number, name, values, keywords)
    cls = next((each for each in _METHODS if _is_exactly(sample, each)), None)
    return cls and _of_numpy(on, x.kind.number, cls, name, values, keywords)


def function(on: Expressions, callee: Any, values: list[Any], keywords: dict[str, Any]) -> Any:
    """A draw, or None if this is no function of `random` or of `numpy.random`."""
    if not isinstance(callee.kind, Held):
        return None
    inputs, number = on.inputs, callee.kind.number
    sample = inputs.samples[number]
    if type(sample) in (BuiltinFunctionType, MethodType) and _is_pythons(sample.__self__):
        name = (inputs.pin(number, getattr, "__func__") if type(sample) is MethodType else sample).__name__
        return _of_python(on, inputs.add(number, getattr, "__self__"), name, values, keywords)
    names = [each for each in _METHODS["RandomState"] if FIRST_BOUND.get(f"numpy.random.{each}") is sample]
    if names and sample:
        return _of_numpy(
            on, inputs.add(number, lookups.global_generator), "RandomState", names[0], values, keywords
        )
    return None
