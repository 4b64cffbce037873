"""An engine that compiles what a GPU would be given, runs nothing, and lets tests read the result."""

import re
import subprocess
import tempfile

import numpy as np
import triton
from triton.backends.compiler import GPUTarget

import shadowarray as xp
from shadowarray._backends.triton.compiler import compile_variant, variant_of
from shadowarray._backends.triton.engine import Loaded
from tests.backends.triton.support import INTERPRETER

SM_90 = GPUTarget("cuda", 90, 32)


def unwritten(shape, dtype="float32"):
    """Its pages are never touched, so it may be as large as on a GPU."""
    x = xp.empty(shape, dtype=np.dtype(dtype), device=INTERPRETER)
    xp.evaluate(x)
    return x


class Compiled:
    def __init__(self, kernel, phase):
        self.kernel = kernel
        self.name = phase.entry.name
        self.programs = phase.programs

    @property
    def instructions(self):
        """The PTX opcodes, with their modifiers."""
        return re.findall(r"^\s*(?:@!?%p\d+\s+)?([a-z][\w.:]*)[\s;]", self.kernel.asm["ptx"], re.MULTILINE)

    def access_bits(self, action):
        """The width of each global load ("ld") or store ("st")."""
        shapes = [
            re.fullmatch(rf"{action}\.global.*?(?:\.v(\d))?\.[bfsu](\d+)", op) for op in self.instructions
        ]
        return [int(shape[1] or 1) * int(shape[2]) for shape in shapes if shape]

    def spilled_bytes(self):
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(self.kernel.asm["cubin"])
            file.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
            report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return int(re.search(r"STACK:(\d+)", report)[1])


class CompileOnly:
    def __init__(self, target=SM_90):
        self.target = target
        self.launched = []

    def load(self, source, phase, alignments):
        variant = variant_of(source, phase, alignments)
        return Loaded(lambda shared, memory: self.launched.append((variant, phase)))

    def is_current(self):
        return False

    def kernels(self, *arrays):
        """What evaluating these arrays launches."""
        self.launched = []
        xp.evaluate(*arrays)
        return [Compiled(compile_variant(variant, self.target), phase) for variant, phase in self.launched]
