"""Keeping `torch.compile` out of our code, so that a call of it breaks the graph."""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Any

_PACKAGE = Path(__file__).parents[1]
# What a decorated function runs before it reaches its one node in the graph, and what stands for the runner's guards.
_TRACED = tuple(
    _PACKAGE / name
    for name in ("_integrations/torch_decorator.py", "_autodiff/trees.py", "_runner/tracing.py")
)


def _all_but_traced(folder: Path) -> list[str]:
    found = []
    for path in folder.iterdir():
        if any(path in each.parents for each in _TRACED):
            found += _all_but_traced(path)
        elif path not in _TRACED:
            found.append(path.as_posix())
    return found


def register() -> None:
    rules: Any = import_module("torch._dynamo.trace_rules")
    rules.SKIP_DIRS += _all_but_traced(_PACKAGE)
    rules._recompile_re()
    # Skipping a frame does not skip those that it calls, where NumPy's work would be traced into PyTorch's.
    frames: Any = import_module("torch._dynamo.eval_frame")
    with_callees = frames.FrameExecStrategy(frames.FrameAction.SKIP, frames.FrameAction.SKIP)
    traced = {str(path) for path in _TRACED}
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("shadowarray._") else ():
            if (
                type(value) is FunctionType
                and value.__module__ == name
                and value.__code__.co_filename not in traced
            ):
                frames.set_code_exec_strategy(value.__code__, with_callees)
