"""What the graph needs from a device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._ir.dtypes import DType, NDArray, Shape
from .._ir.kernel import Launch

# A strided view of a device's memory, which keeps that memory alive: on the CPU a NumPy array.
Data: TypeAlias = Any
# Takes a launch's arguments, a `Data` for each buffer and then a 0-d NumPy array for each scalar, and gives what
# starts it. On the CPU that runs no Python code, so that it can be joined to another step with no interrupt between.
Runner: TypeAlias = Callable[[tuple[Any, ...]], Callable[[], object]]


class DeviceData:
    """The `Data` of every device but the CPU: a view of the memory that `owner` keeps alive."""

    __slots__ = ("address", "dtype", "owner", "shape", "strides")

    def __init__(self, owner: Any, address: int, dtype: DType, shape: Shape, strides: Shape) -> None:
        self.owner = owner
        self.address = address
        self.dtype = dtype
        self.shape = shape
        self.strides = strides


class Limits(NamedTuple):
    """What a device's kernels do well. The planner reads these and makes the decisions.

    A row kernel keeps each row on one core or multiprocessor. So a row is at most `longest_row` long, and one
    above `longest_lone_row` needs `fewest_long_rows` of its kind to keep the device busy. A COLUMN axis below
    `fewest_columns` is flattened with the next axis, at the price of computed indices. With
    `sequential_short_rows`, `Walk.SHORT` steps through a row in order as `Walk.UNROLLED` does, and may replace it.
    With `turns_reductions`, a single pass of `Walk.INNER` can run across columns, keeping its tree.
    """

    longest_row: int
    longest_lone_row: int
    fewest_long_rows: int
    fewest_columns: int
    sequential_short_rows: bool = False
    turns_reductions: bool = False


class Backend(ABC):
    """One device's memory and kernels. Strides and offsets count elements, and may be negative."""

    name: str
    limits: Limits
    # Whether `upload` and `download` give views instead of copies.
    shares_host_memory: bool
    # True for the stand-in that user functions are traced on, whose nodes are never computed.
    symbolic = False
    # Whether kernels beat the library at some matrix products of floats. They always do those of integers.
    rivals_blas = False
    # Whether `Data` can be indexed as NumPy's arrays are, so that a key need not be turned into positions.
    takes_numpy_keys = False
    # True for the CPU, and for a back end that is the CPU to all but the native core.
    is_host = False
    # Frees what the native core keeps for reuse. `_core` binds it.
    release_kept: Callable[[], object] = staticmethod(lambda: None)

    @abstractmethod
    def allocate(self, shape: Shape, dtype: DType) -> Data:
        """Uninitialised C-contiguous memory, aligned to 64 bytes unless small. May raise `MemoryError`."""

    def view(self, base: Data, dtype: DType, shape: Shape, strides: Shape, offset: int) -> Data:
        """A view that starts `offset` elements of `dtype` after the first element of C-contiguous `base`."""
        return DeviceData(base.owner, base.address + offset * dtype.itemsize, dtype, shape, strides)

    def address(self, data: Data) -> int:
        """The address of the element whose indices are all 0."""
        return int(data.address)

    @abstractmethod
    def upload(self, array: NDArray) -> Data:
        """The values of a C-contiguous NumPy array, which may be read-only, on this device."""

    @abstractmethod
    def download(self, data: Data) -> NDArray:
        """The values of any view, once the device's work is done."""

    @abstractmethod
    def prepare(self, launch: Launch) -> Runner:
        """Find or compile the kernel, telling `profiling` of a compile, and settle all that sizes decide."""

    @abstractmethod
    def source(self, launch: Launch) -> str:
        """The generated code, without compiling it."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the kernels launched so far."""

    @abstractmethod
    def to_library(self, data: Data) -> Any:
        """An operand for the device's routines. It is a view, unless an axis runs backwards."""

    @abstractmethod
    def from_library(self, result: Any, others: Sequence[Any]) -> Data:
        """A routine's result in C-contiguous memory of its own, even if it is a view of one of `others`."""

    @abstractmethod
    def run_routine(self, name: str, function: Callable[..., Any], *operands: Any) -> Any:
        """Call `function(lib, *operands)`, and count it under the name of the public function.

        `lib` is an Array API namespace that sorts and searches in NumPy's order. It also has:

        - `transform(name, x, sizes, axes, norm)`: NumPy's "fftn", "ifftn", "rfftn" or "irfftn".
        - `row_sums(rows, targets, count)`: `count` sums, each of the real rows with that target, in a fixed order.
        - `masked(values, mask)`: the elements that a mask of their shape chooses.
        - `scatter(target, place, positions, source, repeats)`: a write at positions along the axes from `place` on.
          If one `repeats`, the last value wins.
        """

    def on_first_stream(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Make a call with the stream current on which all work on movable arrays runs."""
        return function(*arguments)

    def start_on_first_stream(self, runner: Runner, arguments: tuple[Any, ...]) -> Callable[[], object]:
        """What starts a kernel there."""
        return runner(arguments)

    def claim(self, data: Data) -> None:  # noqa: B027
        """On a device with streams, put a write by another library to this memory on the current one."""

    def defer(self, data: Data) -> None:  # noqa: B027
        """On a device with streams, keep a place on the current one for a later read of this shared memory."""

    @abstractmethod
    def release_memory(self) -> None:
        """Hand cached free memory back to the system."""
