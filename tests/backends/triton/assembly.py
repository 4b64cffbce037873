"""An engine that compiles what a GPU would be given, runs nothing, and lets tests read the result."""

import re
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path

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

    def _dump(self, option):
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(self.kernel.asm["cubin"])
            file.flush()
            tool = Path(triton.knobs.nvidia.cuobjdump.path)
            environment = {"NVDISASM_PATH": str(tool.parent)}
            return subprocess.check_output([tool, option, file.name], text=True, env=environment)

    def spilled_bytes(self):
        return int(re.search(r"STACK:(\d+)", self._dump("-res-usage"))[1])

    def registers(self):
        return int(re.search(r"REG:(\d+)", self._dump("-res-usage"))[1])

    @cached_property
    def _listing(self):
        """Each machine instruction's address, opcode and operands, without the subroutines of slow paths."""
        found = re.findall(r"/\*([\da-f]{4,})\*/\s+(?:@!?U?P\d\s+)?([\w.]+)([^;]*);", self._dump("-sass"))
        end = max(at for at, (_, opcode, _) in enumerate(found) if opcode == "EXIT")
        return [(int(address, 16), *rest) for address, *rest in found[: end + 1]]

    def _jumps(self):
        jumps = [(at, operands) for at, opcode, operands in self._listing if opcode.startswith("BRA")]
        return [(at, int(operands.rpartition("0x")[2], 16)) for at, operands in jumps]

    def _opcodes(self, first, last):
        return [opcode for at, opcode, _ in self._listing if first <= at <= last]

    def _float32_loads(self, first, last):
        """Loads of 64 bits are left out, since those fetch what an earlier phase left."""
        opcodes = self._opcodes(first, last)
        return 4 * opcodes.count("LDG.E.128") + opcodes.count("LDG.E")

    def machine_code(self, loop=False):
        """The opcodes that a thread usually runs: all of them, or those of the last loop that loads the most.

        A stretch that is jumped over and calls a subroutine is a slow path, unless it touches memory.
        """
        first, last = 0, self._listing[-1][0]
        if loop:
            loops = [(target, at) for at, target in self._jumps() if target < at]
            first, last = max(loops, key=lambda ends: (self._float32_loads(*ends), ends[0]))
        slow = set()
        for at, target in self._jumps():
            skipped = {opcode.split(".")[0] for opcode in self._opcodes(at, target - 1)}
            if "CALL" in skipped and not skipped & {"LDG", "STG"}:
                slow.update(range(at + 1, target))
        return [opcode for at, opcode, _ in self._listing if first <= at <= last and at not in slow]


class CompileOnly:
    def __init__(self, target=SM_90):
        self.target = target
        self.launched = []

    def load(self, source, phase, alignments):
        variant = variant_of(source, phase, alignments)
        return Loaded(lambda shared, memory: self.launched.append((variant, phase)))

    def context(self):
        return None

    def kernels(self, *arrays):
        """What evaluating these arrays launches."""
        self.launched = []
        xp.evaluate(*arrays)
        return [Compiled(compile_variant(variant, self.target), phase) for variant, phase in self.launched]
