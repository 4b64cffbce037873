"""Triton's language, pointed at a builder that computes with NumPy.

`TRITON_INTERPRET=1` would stop the process from compiling any kernel, ours or PyTorch's. So we do what
Triton's executor does, with its private parts: patch the language, call the kernel as a Python function, and
put the language back. The patches are worked out once, and not for every call of every device function.
"""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime import interpreter as stock
from triton.runtime.jit import JITFunction

from ..._ir import dtypes
from ..._ir.dtypes import NDArray, Shape
from ..._ir.interpret import interpret
from ..._ir.math.basic import maximum, minimum
from ..._ir.program import trace
from ..._ir.scalar import Value, fma

_Handle = stock.TensorHandle
_HALF_NAN = np.uint16(0x7FFF)
_traced = cache(trace)
_numpy_dtype = cache(stock._get_np_dtype)


def _repeated(data: NDArray, shape: Shape) -> NDArray:
    if data.size == 1:
        return np.ndarray(shape, data.dtype, data, 0, (0,) * len(shape))
    return np.broadcast_to(data, shape)


def _round_subnormals_once(result: NDArray, a: NDArray, b: NDArray, c: NDArray) -> None:
    """Mend the few float64 `fma` results that `interpret` may round twice. Only tiny products give them."""
    tiny = (np.abs(result) <= 2.0**-1022) & (np.abs(a * b) < 2.0**-900) & (a != 0) & (b != 0)
    for at in zip(*np.nonzero(tiny)):
        result[at] = math.copysign(Fraction(a[at]) * Fraction(b[at]) + Fraction(c[at]), result[at])


class _Builder(stock.InterpreterBuilder):  # type: ignore[misc]
    """Triton's NumPy builder, with checks, and mended where it computes something else than a GPU."""

    def __init__(self) -> None:
        super().__init__()
        # Integers wrap.
        self.options: Any = dataclasses.replace(self.options, sanitize_overflow=False)
        self.checks = False
        # The address ranges that the running kernel was given, while checking.
        self.regions: list[tuple[int, int]] = []

    def create_splat(self, block_type: Any, scalar: Any) -> Any:
        # Triton's own takes the handle's dtype, which for a comparison is that of the operands.
        return _Handle(_repeated(scalar.data, tuple(map(int, block_type.shape))), scalar.dtype.scalar)

    def cast_impl(self, source: Any, to: Any) -> Any:
        if to.scalar == tl.bfloat16:
            # Triton holds these as integers, and its own rounding is wrong.
            data = source.data.astype(dtypes.bfloat16).view(dtypes.uint16)
            return _Handle(np.where(np.isnan(source.data), _HALF_NAN, data), to.scalar)
        data = source.data.astype(_numpy_dtype(to.scalar))
        if self.checks and dtypes.float16 in (data.dtype, source.data.dtype):
            # As on a GPU, a NaN loses its sign.
            data[np.isnan(data)] = np.nan
        return _Handle(data, to.scalar)

    def create_bitcast(self, source: Any, to: Any) -> Any:
        return _Handle(source.data.view(_numpy_dtype(to.scalar)), to.scalar)

    def create_minimumf(self, *operands: Any) -> Any:
        return self._exactly(minimum, operands)  # NumPy's does not put -0 below +0.

    def create_maximumf(self, *operands: Any) -> Any:
        return self._exactly(maximum, operands)

    def create_fma(self, *operands: Any) -> Any:
        if hasattr(stock._interpreter, "fma_fp64"):
            return super().create_fma(*operands)
        # Triton 3.6 rounds twice.
        result = self._exactly(fma, operands)
        if result.data.dtype == dtypes.float64:
            _round_subnormals_once(result.data, *(operand.data for operand in operands))
        return result

    def create_umulhi(self, *operands: Any) -> Any:
        return self._exactly(Value.mulhi, operands)  # Triton's own loops in Python over 64-bit lanes.

    def _exactly(self, primitive: Callable[..., Value], operands: Sequence[Any]) -> Any:
        arrays = [operand.data for operand in operands]
        (result,) = interpret(_traced(primitive, tuple(array.dtype for array in arrays)), arrays)
        return _Handle(result, operands[0].dtype.scalar)

    def create_masked_load(self, pointers: Any, mask: Any, *rest: Any) -> Any:
        if not self.checks:
            return super().create_masked_load(pointers, mask, *rest)
        self._check("load", pointers, mask)
        loaded = super().create_masked_load(pointers, mask, *rest)
        # A GPU may leave anything in the masked lanes, so zeros there must not be relied on.
        loaded.data.view(dtypes.SIGNED_OF_SIZE[loaded.data.itemsize])[~mask.data] = -1
        return loaded

    def create_masked_store(self, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        if self.checks:
            self._check("store", pointers, mask)
        return super().create_masked_store(pointers, value, mask, *rest)

    def _check(self, action: str, pointers: Any, mask: Any) -> None:
        strays = pointers.data[mask.data]
        itemsize = pointers.get_element_ty().primitive_bitwidth // 8
        for start, stop in self.regions:
            strays = strays[(strays < start) | (strays + itemsize > stop)]
        if strays.size:
            raise IndexError(f"a kernel's {action} at address {int(strays[0]):#x} is out of bounds")


class _Semantic(TritonSemantic):  # type: ignore[misc]
    """Triton's rules, with a quicker way to compare shapes. Its own costs far more than a small addition."""

    def broadcast_impl_value(self, a: Any, b: Any) -> tuple[Any, Any]:
        shape, other = (x.handle.data.shape if x.type.is_block() else () for x in (a, b))
        if shape == other:
            return a, b
        joint = np.broadcast_shapes(shape, other) if shape and other else shape or other
        return (
            a if shape == joint else _tensor(_repeated(a.handle.data, joint), a.dtype),
            b if other == joint else _tensor(_repeated(b.handle.data, joint), b.dtype),
        )

    def _bool_like(self, x: Any) -> Any:
        return _block_type(tl.int1, x.handle.data.shape) if x.type.is_block() else tl.int1


builder = _Builder()
_semantic = _Semantic(builder)


_block_types: dict[tuple[str, Shape], Any] = {}
_initialise_tensor = tl.tensor.__init__


def _block_type(dtype: Any, shape: Shape) -> Any:
    """One object for each type. Shapes are a few powers of two, so there are not many."""
    key = dtype.name, shape
    if key not in _block_types:
        _block_types[key] = tl.block_type(dtype, list(shape))
    return _block_types[key]


def _with_element_type(block_type: Any, dtype: Any) -> Any:
    return _block_type(dtype, tuple(map(int, block_type.shape.values)))


def _initialise_from_type(tensor: Any, handle: Any, triton_type: Any) -> None:
    """`tl.tensor.__init__`, with what it derives from a block type derived once."""
    if attributes := getattr(triton_type, "tensor_attributes", None):
        vars(tensor).update(attributes, handle=handle)
    elif triton_type.is_block():
        _initialise_tensor(tensor, None, triton_type)
        triton_type.tensor_attributes = dict(vars(tensor))
        tensor.handle = handle
    else:
        _initialise_tensor(tensor, handle, triton_type)


def _tensor(data: NDArray, dtype: Any) -> Any:
    if data.ndim == 0:
        return tl.tensor(_Handle(data.reshape(1), dtype), dtype)
    return tl.tensor(_Handle(data, dtype), _block_type(dtype, data.shape))


def _reduce(operands: Any, axis: int | None, combine: Callable[..., Any], keep_dims: bool = False) -> Any:
    """`tl.reduce` by halving. Triton's own calls `combine` once for each element."""
    if combine is tl.standard._elementwise_max:
        return stock.ReduceOps(axis, combine, keep_dims).apply(operands)
    if not isinstance(operands, tuple):
        return _reduce((operands,), axis, combine, keep_dims)[0]
    assert axis is not None
    arrays, before = [operand.handle.data for operand in operands], (slice(None),) * axis
    while half := arrays[0].shape[axis] // 2:
        parts = [slice(half), slice(half, None)][:: -1 if builder.checks else 1]
        halves = [
            _tensor(a[(*before, part)], like.dtype) for part in parts for a, like in zip(arrays, operands)
        ]
        results = combine(*halves)
        shape = halves[0].handle.data.shape
        arrays = [np.broadcast_to(r.handle.data, shape) for r in (results if len(arrays) > 1 else [results])]
    return tuple(
        _tensor(a if keep_dims else a.squeeze(axis), like.dtype) for a, like in zip(arrays, operands)
    )


class _Diverged(Exception):
    """Its argument is a condition that holds in some lanes only."""


def _uniform_truth(condition: Any) -> bool:
    data = condition.handle.data
    if data.any() != data.all():
        raise _Diverged(data)
    return bool(data.all())


def _map_elementwise(function: Callable[..., Any], *operands: Any, pack: int) -> Any:
    """Triton's own calls `function` once for each pack. This calls it once for all that branch alike."""
    arrays = np.broadcast_arrays(*(operand.handle.data for operand in operands))
    places = [(place, x.dtype) for array, x in zip(arrays, operands) for place in array.reshape(-1, pack).T]
    result = np.empty_like(arrays[0], order="C")
    pending, truth = [np.arange(result.size // pack)], tl.tensor.__bool__
    try:
        tl.tensor.__bool__ = _uniform_truth
        while pending:
            packs = np.unique(pending.pop())
            # A block's length is a power of two.
            packs = np.resize(packs, 1 << (packs.size - 1).bit_length())
            try:
                values = function(*(_tensor(place[packs], dtype) for place, dtype in places))
                result.reshape(-1, pack)[packs] = np.transpose([each.handle.data for each in values])
            except _Diverged as diverged:
                pending += packs[diverged.args[0]], packs[~diverged.args[0]]
    finally:
        tl.tensor.__bool__ = truth
    return (_tensor(result, operands[0].dtype),)


def _inline_asm(code: str, constraints: str, operands: Any, dtype: Any, is_pure: bool, pack: int) -> Any:
    """The only assembly in generated code is `writer.py`'s read of a table."""
    (index,), entries = operands, [int(each, 16) for each in re.findall(r"0x\w+", code)]
    values = np.array(entries, np.uint64).view(np.float64)[index.handle.data]
    return _tensor(values if index.type.is_block() else values.reshape(()), dtype)


def _range(start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """`tl.range`, whose counter is a tensor as it is when compiled."""
    for value in range(start.handle.data.item(), stop.handle.data.item(), step):
        yield _tensor(np.array(value, stop.handle.data.dtype), stop.dtype)


def _hint(name: str, holds: Callable[[NDArray], NDArray]) -> Callable[..., Any]:
    """A promise about groups along the last axis. A GPU would silently act on a false one."""

    def promise(x: Any, sizes: Sequence[int]) -> Any:
        if builder.checks and not holds(x.handle.data.reshape(-1, sizes[-1])).all():
            raise AssertionError(f"tl.{name}({list(sizes)}) is false of {x.handle.data}")
        return x

    return promise


def _bound_to_our_builder(builtin: Callable[..., Any]) -> Callable[..., Any]:
    def bound(*args: Any, _semantic: Any = None, _ours: Any = _semantic, **kwargs: Any) -> Any:
        return builtin(*args, _semantic=_ours, **kwargs)

    return bound


@cache
def _patches() -> list[tuple[Any, str, Any]]:
    """Each attribute to set while a kernel runs."""
    scope = stock._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    patches: dict[tuple[Any, str], Any] = {}
    for owner, name, original in scope._changes:
        if (owner, name) not in patches:
            patches[owner, name] = getattr(owner, name)
            is_stock_wrapper = "member" in (getattr(patches[owner, name], "__kwdefaults__", None) or ())
            if is_stock_wrapper:
                patches[owner, name] = _bound_to_our_builder(original)
    scope.restore()
    ours = {
        "reduce": _reduce,
        "range": _range,
        "inline_asm_elementwise": _inline_asm,
        "map_elementwise": _map_elementwise,
        "multiple_of": _hint("multiple_of", lambda groups: groups[:, 0] % groups.shape[1] == 0),
        "max_contiguous": _hint("max_contiguous", lambda groups: np.diff(groups) == 1),
        "max_constancy": _hint("max_constancy", lambda groups: np.diff(groups) == 0),
    }
    patches |= {(language, name): value for language in (tl, tl.core) for name, value in ours.items()}
    patches[tl.tensor, "__init__"] = _initialise_from_type
    patches[tl.block_type, "with_element_ty"] = _with_element_type
    for function_class in (JITFunction, stock.InterpretedFunction):
        patches[function_class, "__call__"] = lambda self, *args, **kwargs: self.fn(*args, **kwargs)
    return [(owner, name, value) for (owner, name), value in patches.items()]


def run(kernel: Callable[..., None], programs: int, arguments: Sequence[Any]) -> None:
    patches = _patches()
    originals = [(owner, name, vars(owner).get(name)) for owner, name, _ in patches]
    try:
        for owner, name, value in patches:
            setattr(owner, name, value)
        builder.set_grid_dim(programs, 1, 1)
        with np.errstate(all="ignore"):
            for program in range(programs):
                builder.set_grid_idx(program, 0, 0)
                kernel(*arguments)
    finally:
        for owner, name, value in originals:
            if value is not None:
                setattr(owner, name, value)
            elif name in vars(owner):
                delattr(owner, name)


@cache
def argument_maker(spelled: str) -> Callable[[int], Any]:
    """A function from an integer or an address to the kernel argument of a signature's type."""
    dtype = tl.str_to_ty(spelled, None)
    carrier = stock._get_np_dtype(dtype)
    return lambda value: _tensor(np.array(value, carrier), dtype)
