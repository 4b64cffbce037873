"""The fifteen dtypes, their kinds, and promotion.

ml_dtypes takes several times as long to import as NumPy, so bfloat16 is loaded when it is first wanted: by reading
`bfloat16`, or by looping over a group that has it. Code that every program runs does neither. It asks `is_bfloat16`
or `in`, and builds its tables with `table` or `for_each`, which add the entry for bfloat16 later.
"""

from _thread import RLock
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

_Value = TypeVar("_Value")
DType: TypeAlias = np.dtype[Any]
NDArray: TypeAlias = np.ndarray[Any, Any]
Shape: TypeAlias = tuple[int, ...]

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")


class _NotLoaded(np.void):  # type: ignore[misc]
    """The scalar type of what keeps bfloat16's place, which no array has."""


_STAND_IN: DType = np.dtype((_NotLoaded, [("bfloat16, not loaded", uint16)]))
_bfloat16 = _STAND_IN
_waiting: list[Callable[[DType], object]] = []
_LOADING = RLock()


class _Group(list[DType]):
    """Dtypes among which is bfloat16."""

    def __iter__(self) -> Iterator[DType]:
        load_bfloat16()
        return super().__iter__()


SIGNED = (int8, int16, int32, int64)
UNSIGNED = (uint8, uint16, uint32, uint64)
HALVES = _Group([float16, _STAND_IN])
FLOATS = _Group([*HALVES.copy(), float32, float64])
COMPLEXES = (complex64, complex128)
ALL = _Group([bool_, *SIGNED, *UNSIGNED, *FLOATS.copy(), *COMPLEXES])


def load_bfloat16() -> DType:
    global _bfloat16
    if _bfloat16 is _STAND_IN or _waiting:
        import ml_dtypes

        with _LOADING:
            loaded = np.dtype(ml_dtypes.bfloat16)
            for group in (HALVES, FLOATS, ALL):
                group[group.index(float16) + 1] = loaded
            _bfloat16 = loaded
            # Each is dropped only once it is done, so that the next call makes up for an interrupt.
            while _waiting:
                _waiting[0](loaded)
                del _waiting[:1]
    return _bfloat16


if TYPE_CHECKING:
    bfloat16: DType
else:

    def __getattr__(name: str) -> DType:
        if name != "bfloat16":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return load_bfloat16()


def is_bfloat16(dtype: object) -> bool:
    return dtype is _bfloat16


def when_bfloat16_loads(action: Callable[[DType], object]) -> None:
    """Call `action` with bfloat16 once that is loaded, which may be now. An interrupt may make it run twice."""
    with _LOADING:
        _waiting.append(action) if _bfloat16 is _STAND_IN else action(_bfloat16)


def for_each(action: Callable[[DType], object], among: _Group = ALL) -> None:
    for dtype in among.copy():
        when_bfloat16_loads(action) if dtype is _STAND_IN else action(dtype)


def table(value_of: Callable[[DType], _Value | None], among: _Group = ALL) -> dict[DType, _Value]:
    """A value for each dtype of a group, but for those that give None."""
    values: dict[DType, _Value] = {}

    def enter(dtype: DType) -> None:
        if dtype not in values and (value := value_of(dtype)) is not None:
            values[dtype] = value

    for_each(enter, among)
    return values


def parse(description: Any) -> DType:
    """`np.dtype`, which knows the name "bfloat16" only once that is loaded."""
    is_named = isinstance(description, str) and description == "bfloat16"
    return load_bfloat16() if is_named else np.dtype(description)


def named(name: str) -> DType | None:
    """The dtype with exactly this name, if it is one of ours."""
    return load_bfloat16() if name == "bfloat16" else _NAMED.get(name)


def finfo(dtype: DType) -> Any:
    if not is_bfloat16(dtype):
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


# NumPy's kind letters. Use this instead of `dtype.kind`, which is "V" for bfloat16.
KIND: dict[DType, str] = table(lambda dtype: "f" if is_bfloat16(dtype) else dtype.kind)
# Equal dtypes need not be one object (`long` and `long long`); this picks ours, so that `is` works.
CANONICAL: dict[DType, DType] = table(lambda dtype: dtype)
_NAMED = {dtype.name: dtype for dtype in CANONICAL}
OF_SCALAR_TYPE: dict[type, DType] = {}
for_each(lambda dtype: OF_SCALAR_TYPE.setdefault(dtype.type, dtype))
COMPONENT: dict[DType, DType] = {complex64: float32, complex128: float64}
SIGNED_OF_SIZE: dict[int, DType] = {dtype.itemsize: dtype for dtype in SIGNED}
UNSIGNED_OF_SIZE: dict[int, DType] = {dtype.itemsize: dtype for dtype in UNSIGNED}


@cache
def promote(a: DType, b: DType) -> DType:
    """The dtype of arithmetic between two arrays: NumPy's, with bfloat16 promoting as float16 does."""
    a, b = CANONICAL[a], CANONICAL[b]
    if not (is_bfloat16(a) or is_bfloat16(b)):
        return CANONICAL[np.promote_types(a, b)]
    if float16 in (a, b):
        return float32
    like_float16 = np.promote_types(*(float16 if is_bfloat16(dtype) else dtype for dtype in (a, b)))
    return _bfloat16 if like_float16 == float16 else CANONICAL[like_float16]


def promote_with_scalar(dtype: DType, scalar_type: type) -> DType:
    """The dtype of arithmetic with a Python scalar, which only matters when it is of a higher kind."""
    kind = KIND[dtype]
    if scalar_type is complex:
        return promote(dtype, complex64) if kind in "fc" else complex128
    if scalar_type is float:
        return dtype if kind in "fc" else float64
    return int64 if scalar_type is int and kind == "b" else dtype


DEFAULT_OF_SCALAR: dict[type, DType] = {bool: bool_, int: int64, float: float64, complex: complex128}
