"""Switching the runner on in a process, and in the children that `multiprocessing` starts afresh."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .._integrations import joblib
from .._integrations.imports import after_import
from . import disguises, finding
from .compiling import compile_script
from .sides import REWRITTEN
from .stand_ins import ndarray


def _keep_freed_memory() -> None:
    """Spare the temporaries of NumPy's own functions from faulting their pages in again at every call.

    glibc keeps twice as much as the largest block that was ever freed, if that was under 32 MiB. Our pool seldom
    frees one, so this does, without touching its pages. Limits that the user has set stay as they are.
    """
    with suppress(MemoryError):
        np.empty(31 << 20, np.uint8)


def _hide_from_debuggers() -> None:
    from . import tools

    tools.hide_from_debuggers()


def _serve_numba() -> None:
    from . import compilers

    compilers.serve_numba()


def _hide_from_torch() -> None:
    from . import tracing

    tracing.hide_guards()


def start() -> None:
    """From now on the user's modules get our NumPy."""
    _keep_freed_memory()
    finding.start()
    disguises.put_on()
    after_import("bdb", _hide_from_debuggers)
    after_import("joblib", joblib.register)
    after_import("multiprocessing.forkserver", _reach_fork_server)
    after_import("multiprocessing.spawn", _reach_children)
    after_import("numba.core.bytecode", _serve_numba)
    after_import("torch._dynamo", _hide_from_torch)


def stop() -> None:
    finding.stop()
    disguises.take_off()


class _Preparation(dict[str, Any]):
    """What `spawn` and `forkserver` send a child first. Unpickling it does the preparing, and leaves none to do."""

    script: str | None

    def __reduce__(self) -> tuple[Any, ...]:
        return _prepare_child, (dict(self), self.script, finding.INCLUDED)


def _prepare_child(data: dict[str, Any], script: str | None, included: set[str]) -> dict[str, Any]:
    finding.INCLUDED.update(included)
    start()
    sys.modules["multiprocessing.spawn"].prepare(data)
    if script is not None:
        main = ModuleType("__mp_main__")
        main.__file__ = script
        sys.modules["__main__"] = sys.modules["__mp_main__"] = main
        exec(compile_script(Path(script).read_bytes(), script), vars(main))
    return {}


def _reach_children() -> None:
    spawn: Any = sys.modules["multiprocessing.spawn"]
    plain = getattr(spawn.get_preparation_data, "plain", spawn.get_preparation_data)

    def get_preparation_data(name: str) -> dict[str, Any]:
        data = _Preparation(plain(name))
        # `multiprocessing` would compile the script itself.
        is_rewritten = getattr(sys.modules["__main__"], "__file__", None) in REWRITTEN
        data.script = data.pop("init_main_from_path", None) if is_rewritten else None
        return data

    get_preparation_data.plain = plain  # type: ignore[attr-defined]
    spawn.get_preparation_data = get_preparation_data
    # Between our own processes an array stays ours.
    spawn.reduction.register(ndarray, ndarray.__reduce__)
    for cls in disguises.NAMED:
        spawn.reduction.register(cls, disguises.reduce_as_ours)


def _reach_fork_server() -> None:
    cls: Any = sys.modules["multiprocessing.forkserver"].ForkServer
    plain, first = getattr(cls.ensure_running, "plain", cls.ensure_running), f"{__package__}.fork_server"

    def ensure_running(server: Any) -> None:
        server.set_forkserver_preload([first, *(each for each in server._preload_modules if each != first)])
        plain(server)

    ensure_running.plain = plain  # type: ignore[attr-defined]
    cls.ensure_running = ensure_running
    # The module's function is a method that was bound at import.
    module: Any = sys.modules["multiprocessing.forkserver"]
    module.ensure_running = module._forkserver.ensure_running
