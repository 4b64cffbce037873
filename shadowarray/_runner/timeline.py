"""Where the main thread's time goes, for `--profile`: work that reports itself is timed, and the rest is sampled."""

from __future__ import annotations

import _thread
import dis
import linecache
import os
import sys
from collections import defaultdict, deque
from time import perf_counter, sleep
from types import FrameType

from .._numpy.warning import is_relay
from .._runtime.sharing import KEEP_NO_ADDRESS
from .sides import PACKAGE, REWRITTEN

# A file and a line.
Place = tuple[str, int]
NO_PLACE = "", 0
KERNELS, NUMPY, COMPILING, IMPORTS, PYTHON = "kernels", "NumPy", "compiling", "imports", "Python"
_PERIOD = 0.004
# The sampler waits this long for the interpreter's lock. With a longer wait it would mostly wake during array work.
_SWITCH_INTERVAL = 0.0002
_COMPILERS = tuple(
    PACKAGE + part for part in ("_compiler", "_uninterrupted", os.path.join("_runtime", "native_plans"))
)
_OPERATORS = {dis.opmap["BINARY_OP"], dis.opmap["COMPARE_OP"]}


def users_stack(frame: FrameType | None) -> tuple[FrameType | None, Place, list[FrameType]]:
    """The user's innermost frame, its place, and the frames that it has called, innermost first."""
    called = []
    while frame is not None and (frame.f_code.co_filename not in REWRITTEN or is_relay(frame.f_code)):
        called.append(frame)
        frame = frame.f_back
    return frame, (frame.f_code.co_filename, frame.f_lineno or 0) if frame else NO_PLACE, called


def _library_of(frame: FrameType) -> str | None:
    """The installed package that a frame runs in."""
    # Generated code, such as a named tuple's, has globals that are no module's.
    name = frame.f_globals.get("__name__") if "__spec__" in frame.f_globals else "__main__"
    package = str(name).partition(".")[0]
    is_other = package in sys.stdlib_module_names or package in ("__main__", "shadowarray")
    return None if is_other or is_relay(frame.f_code) else package


def _is_at_arrays(frame: FrameType) -> bool:
    """Python switches threads in the middle of an operator only if that lets go of the lock, as NumPy's do."""
    code = frame.f_code
    return code.co_code[frame.f_lasti] in _OPERATORS or "np." in linecache.getline(
        code.co_filename, frame.f_lineno or 0
    )


class Timeline:
    """Every second since its start belongs to one place and one kind of work: a name above, or a library's."""

    def __init__(self) -> None:
        self.seconds: defaultdict[Place, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        # By package, the time that its Python files spent in NumPy's arithmetic.
        self.on_arrays: defaultdict[str, float] = defaultdict(float)
        self.start = self.end = perf_counter()
        self.thread = _thread.get_ident()
        # Only the sampler changes the rest, so there is no lock that a fork or a signal handler could find held.
        self.reports: deque[tuple[float, float, Place, str]] = deque()
        self._latest: deque[tuple[float, Place, str]] = deque(maxlen=1 << 16)
        self._unplaced = 0.0
        self._is_stopping, self._running = False, _thread.allocate_lock()
        self._running.acquire()
        sys.setswitchinterval(_SWITCH_INTERVAL)
        _thread.start_new_thread(self._run, ())

    def report(self, place: Place, kind: str, seconds: float) -> None:
        """Work that has just ended. That of other threads comes on top of the main thread's time."""
        self.reports.append(
            (perf_counter() if _thread.get_ident() == self.thread else 0, seconds, place, kind)
        )

    def stop(self) -> None:
        self._is_stopping = True
        self._running.acquire()

    def _run(self) -> None:
        try:
            while not self._is_stopping:
                sleep(_PERIOD)
                self._sample()
        finally:
            self._running.release()

    def _give(self, seconds: float, place: Place, kind: str) -> None:
        self.seconds[place][kind] += seconds
        self._latest.append((seconds, place, kind))

    def _take_back(self) -> None:
        """Samples and reports from the middle of some work have been given time that is its own."""
        while self._unplaced < 0 and self._latest:
            seconds, place, kind = self._latest.pop()
            self.seconds[place][kind] -= seconds
            self._unplaced += seconds
            if self._unplaced > 0:
                self._give(self._unplaced, place, kind)
                self._unplaced = 0

    def _sample(self) -> None:
        _, place, called = users_stack(sys._current_frames().get(self.thread))
        libraries = [(name, frame) for frame in called if (name := _library_of(frame))]
        files = [frame.f_code.co_filename for frame in called]
        inner = next(((name, frame) for name, frame in libraries if name != "numpy"), None)
        is_at_arrays = inner is not None and (libraries[0][0] == "numpy" or _is_at_arrays(inner[1]))
        now = perf_counter()
        while self.reports and self.reports[0][0] <= now:
            end, seconds, where, kind = self.reports.popleft()
            if not end:
                self.seconds[where][kind] += seconds
                continue
            self._unplaced, self.end = self._unplaced + end - seconds - self.end, end
            self._take_back()
            self._give(seconds, where, kind)
        seconds, self._unplaced, self.end = self._unplaced + now - self.end, 0, now
        if any(file.startswith("<frozen importlib") for file in files):
            kind = IMPORTS
        elif any(file.startswith(_COMPILERS) for file in files):
            kind = COMPILING
        else:
            kind = PYTHON if not libraries else NUMPY if libraries[-1][0] == "numpy" else libraries[-1][0]
            if inner is not None and is_at_arrays:
                self.on_arrays[inner[0]] += seconds
        self._give(seconds, place, kind)

    def worth_including(self) -> list[tuple[str, float]]:
        """The packages with much array arithmetic. The large ones that we know of do theirs in compiled code."""
        least = (self.end - self.start) / 20
        return [each for each in self.on_arrays.items() if each[1] > least and each[0] not in KEEP_NO_ADDRESS]
