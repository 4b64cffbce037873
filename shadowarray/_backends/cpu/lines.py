"""NumPy's FFTs and sorts, with the lines of a large array shared among threads.

NumPy itself does each line, so the bits are its own. So is any call that is small, unusual or wrong.
"""

from __future__ import annotations

import _thread
import contextlib
import contextvars
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._ir.dtypes import NDArray
from ..settings import settings

# With fewer elements for each, a second thread gains no more than it takes to start.
_LEAST_SHARE = 1 << 17
# NumPy transforms lines in vectors, and those left over one by one. Cuts at multiples of this leave the same ones over.
_GROUP = 16


def share_out(tasks: list[Callable[[], object]]) -> None:
    """After an interrupt, a helper finishes the task that it has, on a result that nobody will get."""
    errors: list[BaseException] = []
    remaining, running = iter(tasks), []

    def assist(done: Any) -> None:
        try:
            for task in remaining:
                task()
        except BaseException as error:
            errors.append(error)
        done.release()

    # POSIX gives a new thread its starter's flush-to-zero setting. Threads that were kept would have a stale one.
    with contextlib.suppress(RuntimeError):  # The system has no thread to spare.
        for _ in tasks[1:]:
            (done := _thread.allocate_lock()).acquire()
            _thread.start_new_thread(contextvars.copy_context().run, (assist, done))
            running.append(done)
    for task in remaining:
        task()
    for done in running:
        done.acquire()
    if errors:
        raise errors.pop()


def _fill(result: NDArray, source: NDArray, axis: int, fill: Callable[[NDArray, NDArray], object]) -> NDArray:
    """Call `fill` with matching parts of both arrays, which hold whole lines along an axis."""
    others = [k for k in range(source.ndim) if k != axis % source.ndim]
    count = max(1, min(settings.num_threads, source.size // _LEAST_SHARE))
    cut = next((k for k in others if source.shape[k] >= count * _GROUP), None)
    cut = max(others, key=source.shape.__getitem__) if cut is None else cut
    step = _GROUP * -(-source.shape[cut] // (count * _GROUP))
    keys = [(*[slice(None)] * cut, slice(at, at + step)) for at in range(0, source.shape[cut], step)]
    share_out([partial(fill, result[key], source[key]) for key in keys])
    return result


def _is_large(a: Any) -> bool:
    is_plain = type(a) is np.ndarray and a.ndim > 1 and a.flags.c_contiguous and a.dtype.kind in "biufc"
    return is_plain and a.size >= 2 * _LEAST_SHARE


def _is_axis(axis: Any, a: NDArray) -> bool:
    return type(axis) is int and -a.ndim <= axis < a.ndim


def _without_lines(a: NDArray, axis: int) -> NDArray:
    """On this, NumPy checks a call's arguments and shows the dtype and length of its result."""
    return a[:, :0] if axis % a.ndim == 0 else a[:0]


def _transformed(name: str, a: NDArray, n: Any, axis: int, norm: Any, is_spare: bool = False) -> NDArray:
    theirs = partial(getattr(np.fft, name), n=n, axis=axis, norm=norm)
    empty, shape = theirs(_without_lines(a, axis)), list(a.shape)
    shape[axis] = empty.shape[axis]
    fits = is_spare and a.dtype == empty.dtype and a.shape == tuple(shape)
    return _fill(
        a if fits else np.empty(shape, empty.dtype), a, axis, lambda out, part: theirs(part, out=out)
    )


def _along_axis(name: str, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
    return _transformed(name, a, n, axis, norm) if out is None and _is_axis(axis, a) else None


def _over_axes(
    name: str, a: Any, s: Any = None, axes: Any = ..., norm: Any = None, out: Any = None
) -> NDArray | None:
    if axes is ...:
        axes = (-2, -1) if name.endswith("2") else None
    if axes is None and s is None:
        axes = tuple(range(a.ndim))
    if out is not None or type(axes) not in (tuple, list) or not all(_is_axis(axis, a) for axis in axes):
        return None
    if s is None:
        s = [None] * len(axes)
    elif type(s) not in (tuple, list) or len(s) != len(axes) or not all(type(n) is int and n > 0 for n in s):
        return None
    if not axes or len({axis % a.ndim for axis in axes}) < len(axes):
        return None
    # The order is NumPy's, since it decides the rounding.
    last = name[:-1]
    steps = [(last.replace("r", ""), n, axis) for n, axis in zip(s, axes)]
    steps[-1] = last, s[-1], axes[-1]
    result = a
    for each, n, axis in steps if last == "irfft" else steps[::-1]:
        result = _transformed(each, result, n, axis, norm, is_spare=result is not a)
    return result  # type: ignore[no-any-return]


def _sorted(name: str, a: Any, axis: Any = -1, *args: Any, **kwargs: Any) -> NDArray | None:
    if not _is_axis(axis, a):
        return None

    def fill(out: NDArray, part: NDArray) -> None:
        if name == "sort":
            out[...] = part
            out.sort(axis, *args, **kwargs)
        else:
            out[...] = part.argsort(axis, *args, **kwargs)

    empty = getattr(np, name)(_without_lines(a, axis), axis, *args, **kwargs)
    return _fill(np.empty(a.shape, empty.dtype), a, axis, fill)


_TRANSFORMS = ("fft", "ifft", "rfft", "irfft")
_WAYS: dict[str, Callable[..., NDArray | None]] = {
    **{f"numpy.fft.{name}": _along_axis for name in _TRANSFORMS},
    **{f"numpy.fft.{name}{suffix}": _over_axes for name in _TRANSFORMS for suffix in "2n"},
    "numpy.sort": _sorted,
    "numpy.argsort": _sorted,
}


def in_threads(theirs: Callable[..., Any], name: str) -> Callable[..., Any]:
    """What does the work of one of NumPy's functions, whose full name is given. For most, that is the function."""
    if name not in _WAYS:
        return theirs
    way = partial(_WAYS[name], name.rpartition(".")[2])

    def shared(*args: Any, **kwargs: Any) -> Any:
        if args and _is_large(args[0]):
            # NumPy words the error for arguments that do not fit.
            with contextlib.suppress(TypeError):
                if (result := way(*args, **kwargs)) is not None:
                    return result
        return theirs(*args, **kwargs)

    # A profile names what NumPy ran.
    shared.__name__ = name.rpartition(".")[2]
    return shared
