"""A random generator whose draws are pending arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._backends.base import Backend
from .._backends.devices import Device, backend_for
from .._calls import checks, dispatch, operands
from .._calls.outputs import check_out, written
from .._core import LOCK
from .._ir import dtypes, ops, philox
from .._ir.dtypes import KIND, DType, Shape, float64, int64, uint64
from .._ir.layout import c_strides
from .._ir.op import Op
from .._runtime import record
from .._runtime.handle import Array, Default, Handle
from .._runtime.sharing import Unchanged
from .._standard import statistics
from .._standard.indexing import take
from .._standard.sorting import argsort, sort

_Size: TypeAlias = int | tuple[int, ...] | None
_Device: TypeAlias = Device | str | None
_Seed: TypeAlias = "int | Sequence[int] | Array | np.random.SeedSequence | None"
_STATE_VERSION = 1
_PERIOD = 1 << 64


def _frame(
    function: str, size: _Size, dtype: DType, device: _Device, *parameters: Any
) -> tuple[Backend, Shape, list[Any]]:
    """A draw's device and shape, and its parameters as arrays there or as Python numbers."""
    backend = operands.common_backend(parameters, function)
    if device is not None:
        found, backend = backend, backend_for(device, function)
        if found is not backend and any(isinstance(each, Handle) for each in parameters):
            raise ValueError(
                f"{function}: the parameters are on {found.name}, not {backend.name}. Use to_device."
            )
    values = [each.item() if isinstance(each, np.generic) else each for each in parameters]
    values = [x if operands.scalar_type(x) else operands.as_array(x, function, backend) for x in values]
    shape = checks.broadcast_shape([x.shape for x in values if isinstance(x, Array)], function)
    if size is not None:
        given, shape = shape, checks.as_shape(size, function)
        checks.check_broadcasts_to(given, shape, function)
    checks.check_size(shape, dtype, function)
    return backend, shape, values


def _float_dtype(dtype: DType | None, function: str) -> DType:
    dtype = float64 if dtype is None else checks.as_dtype(dtype, function)
    checks.check_kind(dtype, "f", function)
    return dtype


def _reals(values: Sequence[Any], function: str) -> list[Any]:
    """Arrays as float64, and numbers as Python floats."""
    for value in values:
        checks.check_kind(operands.promoted_dtype([value]), "biuf", function)
    return [record.cast(x, float64) if isinstance(x, Array) else float(x) for x in values]


def _anywhere(condition: Array | bool) -> bool:
    if isinstance(condition, Array):
        return condition.size > 0 and bool(statistics.max(condition))
    return condition


def _scaled(draws: Array, scale: Any, shift: Any, dtype: DType, function: str) -> Array:
    backend, wide = draws._storage.backend, draws.dtype
    for op, operand in ((ops.MULTIPLY, scale), (ops.ADD, shift)):
        draws = dispatch.apply_as(op, backend, (draws, operand), (wide, wide), wide, function)
    return draws if wide is dtype else record.cast(draws, dtype)


def _wide(dtype: DType) -> DType:
    return dtypes.float32 if dtype in dtypes.HALVES else dtype


def _bounds(low: Any, high: Any, dtype: DType, endpoint: bool, is_empty: bool) -> list[Any]:
    """Check the bounds of `integers`, and give the first value and the number of values, modulo 2**64."""
    for bound in (low, high):
        checks.check_kind(operands.promoted_dtype([bound]), "biu", "integers")
    least, most = (0, 1) if dtype is dtypes.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not is_empty and _anywhere(low > high if endpoint else low >= high):
        relation = "above" if endpoint else "at or above"
        raise ValueError(f"integers: low is {relation} high, which leaves no value. Got {low} and {high}.")
    if not is_empty and (_anywhere(low < least) or _anywhere(high > most + (not endpoint))):
        raise ValueError(f"integers: the bounds {low} and {high} do not fit in {dtype}. Use a wider dtype.")
    if not isinstance(low, Array) and not isinstance(high, Array):
        return [low % _PERIOD, (high - low + endpoint) % _PERIOD]
    first, end = [record.cast(x, uint64) if isinstance(x, Array) else x % _PERIOD for x in (low, high)]
    return [first, end - first + int(endpoint)]


def _order_of(keys: Array) -> Array:
    """The stable `argsort` of random uint64."""
    if not keys._storage.backend.is_host:
        return argsort(keys)
    # NumPy sorts values several times faster than indices, and what is nearly in order faster still. So
    # first sort the keys with their positions in place of their last bits.
    bits = keys.size.bit_length()
    tagged = sort(
        keys >> bits << bits | record.iota(Default.cls, keys._storage.backend, keys.shape, (1,), uint64)
    )
    nearly = record.cast(tagged & (1 << bits) - 1, int64)
    return take(nearly, argsort(take(keys, nearly)))


class Generator:
    """A stream of random numbers, with the methods of NumPy's `Generator` but not its values.

    Each element of a draw is computed from its position in the stream, so a draw fuses into what consumes it
    and is the same on every device. Threads may share a generator. Make one with `default_rng`.

    Every method takes `size`, the shape of the result, which by default is that of the parameters, and
    `device`, which by default is that of the parameters or else the default device.
    """

    __module__ = "shadowarray.random"

    def __init__(self, seed: _Seed = None) -> None:
        if isinstance(seed, Array):
            seed = seed.tolist()
        try:
            sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
        except (TypeError, ValueError) as error:
            raise type(error)(
                "default_rng: a seed is None, an integer that is not negative, a sequence of these or a "
                f"SeedSequence, got {seed!r}."
            ) from None
        self._key = int(sequence.generate_state(1, np.uint64)[0])
        self._position = 0

    def __getstate__(self) -> dict[str, int]:
        return {"version": _STATE_VERSION, "key": self._key, "position": self._position}

    def __setstate__(self, state: dict[str, int]) -> None:
        if state.get("version") != _STATE_VERSION:
            raise ValueError(
                f"Generator: cannot read a state of version {state.get('version')}. Upgrade shadowarray."
            )
        self._key, self._position = state["key"], state["position"]

    def __repr__(self) -> str:
        return f"Generator(Philox4x32-10, key={self._key:#018x}, position={self._position})"

    def _draw(self, op: Op, backend: Backend, shape: Shape, dtype: DType, *more: Any) -> Array:
        with LOCK:
            start = self._position
            self._position = (start + math.prod(shape)) % _PERIOD
        positions = record.iota(Default.cls, backend, shape, c_strides(shape), uint64) + start
        values = positions, self._key, *more
        return dispatch.apply_as(op, backend, values, (uint64,) * len(values), dtype, op.name)

    def _standard(
        self, table: dict[DType, Op], function: str, size: _Size, dtype: Any, out: Any, device: _Device
    ) -> Array:
        if out is None:
            dtype = _float_dtype(dtype, function)
            backend, shape, _ = _frame(function, size, dtype, device)
            return self._draw(table[dtype], backend, shape, dtype)
        check_out(out, function)
        dtype = _float_dtype(out.dtype if dtype is None else dtype, function)
        backend, shape, _ = _frame(function, size, dtype, device, out)
        if dtype is not out.dtype:
            raise TypeError(f"{function}: out has dtype {out.dtype}, but {dtype} was asked for.")
        if shape != out.shape:
            raise ValueError(f"{function}: out has shape {out.shape}, but size is {shape}.")
        return written(self._draw(table[dtype], backend, shape, dtype), out)

    def random(
        self,
        size: _Size = None,
        dtype: DType | None = None,
        out: Array | None = None,
        *,
        device: _Device = None,
    ) -> Array:
        """Floats spread evenly over `[0, 1)`. The dtype is by default that of `out`, or float64."""
        return self._standard(philox.UNIFORM, "random", size, dtype, out, device)

    def standard_normal(
        self,
        size: _Size = None,
        dtype: DType | None = None,
        out: Array | None = None,
        *,
        device: _Device = None,
    ) -> Array:
        """Normal floats with mean 0 and standard deviation 1. The dtype is as in `random`."""
        return self._standard(philox.NORMAL, "standard_normal", size, dtype, out, device)

    def uniform(
        self,
        low: float | Array = 0.0,
        high: float | Array = 1.0,
        size: _Size = None,
        *,
        dtype: DType | None = None,
        device: _Device = None,
    ) -> Array:
        """`low + (high - low) * random()`. As in NumPy, rounding can give `high` itself."""
        dtype = _float_dtype(dtype, "uniform")
        backend, shape, values = _frame("uniform", size, dtype, device, low, high)
        with Unchanged():
            low, high = _reals(values, "uniform")
            span = high - low
            if _anywhere((span != span) | (abs(span) > float(np.finfo(_wide(dtype)).max))):
                raise OverflowError(f"uniform: high - low must be finite in {dtype}, got {span}.")
            most = float(dtypes.finfo(dtype).max)
            if dtype is not float64 and _anywhere((low < -most) | (high > most)):
                raise OverflowError(
                    f"uniform: the bounds {low} and {high} do not fit in {dtype}. Use a wider dtype."
                )
            if _anywhere(span < 0):
                raise ValueError(f"uniform: high - low cannot be negative, got {span}. Swap the bounds.")
            draws = self._draw(philox.UNIFORM[_wide(dtype)], backend, shape, _wide(dtype))
            return _scaled(draws, span, low, dtype, "uniform")

    def normal(
        self,
        loc: float | Array = 0.0,
        scale: float | Array = 1.0,
        size: _Size = None,
        *,
        dtype: DType | None = None,
        device: _Device = None,
    ) -> Array:
        """Normal floats with mean `loc` and standard deviation `scale`."""
        dtype = _float_dtype(dtype, "normal")
        backend, shape, values = _frame("normal", size, dtype, device, loc, scale)
        with Unchanged():
            loc, scale = _reals(values, "normal")
            if _anywhere(scale < 0):
                raise ValueError(f"normal: scale cannot be negative, got {scale}.")
            draws = self._draw(philox.NORMAL[_wide(dtype)], backend, shape, _wide(dtype))
            return _scaled(draws, scale, loc, dtype, "normal")

    def integers(
        self,
        low: int | Array,
        high: int | Array | None = None,
        size: _Size = None,
        dtype: DType | None = None,
        endpoint: bool = False,
        *,
        device: _Device = None,
    ) -> Array:
        """Equally likely integers in `[low, high)`, or in `[0, low)`. `endpoint` includes the upper bound.

        The dtype is by default int64, and does not change the values.
        """
        dtype = int64 if dtype is None else checks.as_dtype(dtype, "integers")
        checks.check_kind(dtype, "biu", "integers")
        bounds = (0, low) if high is None else (low, high)
        backend, shape, (low, high) = _frame("integers", size, dtype, device, *bounds)
        with Unchanged():
            first, span = _bounds(low, high, dtype, bool(endpoint), 0 in shape)
            draws: Array = self._draw(philox.BELOW, backend, shape, uint64, span) + first
            return record.cast(draws, dtype)

    def permutation(self, x: int | Array, axis: int = 0, *, device: _Device = None) -> Array:
        """A copy of an array shuffled along an axis, or for an integer, the shuffled `arange(x)`."""
        function = "permutation"
        backend, shape, (source,) = _frame(function, None, int64, device, x)
        if shape:
            axis = checks.as_axis(axis, len(shape), function)
        elif KIND[operands.promoted_dtype([source])] not in "iu":
            raise TypeError(f"permutation: x must be an integer or an array with an axis, got {x!r}.")
        count = shape[axis] if shape else max(int(source), 0)
        checks.check_storable((count,), int64, function)
        order = _order_of(self._draw(philox.BITS, backend, (count,), uint64))
        return take(source, order, axis=axis) if shape else order


def default_rng(seed: _Seed | Generator = None) -> Generator:
    """A random generator. The same seed gives the same numbers on every device and thread count.

    A seed is an integer, a sequence of them or a `numpy.random.SeedSequence`. None takes one from the
    operating system, and a `Generator` is returned as it is.

    Examples
    --------
    >>> rng = xp.random.default_rng(0)
    >>> x, y = rng.random(1_000_000), rng.random(1_000_000)
    >>> round(4 * float(xp.mean(x * x + y * y < 1)), 1)
    3.1
    """
    return seed if isinstance(seed, Generator) else Generator(seed)
