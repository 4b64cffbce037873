"""Letting `torch.compile` through the guards. It traces bytecode, and fails on a constant that is no literal."""

from __future__ import annotations

import dis
from functools import partial
from importlib import import_module
from typing import Any

from .._loops.sites import Site
from . import sides
from .formulas import SITES
from .guards import GUARDS
from .handover import for_good, numpys_own
from .stand_ins import ndarray

# What it traces in place of each guard. Among tensors there is nothing to hand over.
_STAND_INS = {"deferred": "deferred", "type": "yes", "type_of": "class_of"}
_STAND_INS |= {"CLEAR": "TRUTHS", "KEEPS": "TRUTHS", "STAND_INS": "Empty", "OPEN_CALLS": "Empty"}
_STAND_INS |= {"CREDITS": "Spent"}
TRUTHS = (True, True)
class_of = type


class Empty:
    itself = is_on = False


class Spent:
    itself = (0,) * SITES


def yes(value: Any) -> bool:
    return True


def unchanged(value: Any, *_: Any) -> Any:
    return value


def deferred(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return partial(function, *args, **kwargs)


def _show_numpy() -> None:
    """It traces NumPy's functions into PyTorch's, and knows them by identity and its arrays by class."""
    builder = import_module("torch._dynamo.variables.builder").VariableBuilder
    plain, attribute = builder.__call__, import_module("torch._dynamo.source").AttrSource
    # Compiled code fetches a global array anew at each call, by an expression.
    ndarray._as_numpys = property(for_good)  # type: ignore[attr-defined]

    def build(self: Any, value: Any) -> Any:
        if type(value) is ndarray and self.source is not None:
            return builder(self.tx, attribute(self.source, "_as_numpys"))(for_good(value))
        return plain(self, numpys_own(value) if callable(value) and sides.is_ours(value) else value)

    builder.__call__ = build


def hide_guards() -> None:
    _show_numpy()
    dynamo = import_module("torch._dynamo.symbolic_convert")
    base = dynamo.InstructionTranslatorBase
    load_constant = base.LOAD_CONST
    build, attribute = dynamo.VariableTracker.build, dynamo.AttrSource
    names = {id(guard): _STAND_INS.get(name, "unchanged") for name, guard in GUARDS.items()}

    def load(tracer: Any, instruction: Any) -> None:
        name = "Empty" if type(instruction.argval) is Site else names.get(id(instruction.argval))
        if name is None:
            load_constant(tracer, instruction)
        else:
            tracer.push(build(tracer, globals()[name], attribute(tracer.import_source(__name__), name)))

    for cls in (base, *base.__subclasses__(), dynamo.InliningGeneratorInstructionTranslator):
        cls.dispatch_table[dis.opmap["LOAD_CONST"]] = load
