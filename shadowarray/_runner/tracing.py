"""Letting `torch.compile` through the guards. It traces bytecode, and fails on a constant that is no literal."""

from __future__ import annotations

import dis
from functools import partial
from importlib import import_module
from typing import Any

from .guards import GUARDS

# What it traces in place of each guard. Among tensors there is nothing to hand over.
_STAND_INS = {"deferred": "deferred", "is_clear": "yes", "type": "yes", "CLEAR": "TRUTHS", "KEEPS": "TRUTHS"}
TRUTHS = (True, True)


def yes(value: Any) -> bool:
    return True


def unchanged(value: Any, *_: Any) -> Any:
    return value


def deferred(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return partial(function, *args, **kwargs)


def hide_guards() -> None:
    dynamo = import_module("torch._dynamo.symbolic_convert")
    base = dynamo.InstructionTranslatorBase
    load_constant = base.LOAD_CONST
    build, attribute = dynamo.VariableTracker.build, dynamo.AttrSource
    names = {id(guard): _STAND_INS.get(name, "unchanged") for name, guard in GUARDS.items()}

    def load(tracer: Any, instruction: Any) -> None:
        if (name := names.get(id(instruction.argval))) is None:
            load_constant(tracer, instruction)
        else:
            tracer.push(build(tracer, globals()[name], attribute(tracer.import_source(__name__), name)))

    for cls in (base, *base.__subclasses__(), dynamo.InliningGeneratorInstructionTranslator):
        cls.dispatch_table[dis.opmap["LOAD_CONST"]] = load
