"""The memory bandwidth of all cores together, from bare loops that do no arithmetic.

NumPy's copy is no ceiling: it reads each line that it is about to overwrite, and our kernels beat it.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import Contender
from shadowarray._backends.cpu import jit, pool
from shadowarray._ir.dtypes import uint8

_LOOP = """
define i64 @{name}(ptr %a, ptr %b, ptr %c, i64 %count) {{
start:
  br label %line
line:
  %at = phi i64 [0, %start], [%next, %line]
  %seen = phi <8 x i64> [zeroinitializer, %start], [%all, %line]
  %from_a = getelementptr i8, ptr %a, i64 %at
  %from_b = getelementptr i8, ptr %b, i64 %at
  %to = getelementptr i8, ptr %c, i64 %at
  %x = load <8 x i64>, ptr %from_a, align 64
  %y = load <8 x i64>, ptr %from_b, align 64
  %both = or <8 x i64> %x, %y
  %all = or <8 x i64> %seen, %both
  {store}
  %next = add i64 %at, 64
  %more = icmp ult i64 %next, %count
  br i1 %more, label %line, label %end
end:
  %result = call i64 @llvm.vector.reduce.or.v8i64(<8 x i64> %all)
  ret i64 %result
}}
"""
_STORES = {"read": "", "stream": "store <8 x i64> %both, ptr %to, align 64, !nontemporal !{i32 1}"}


def ceilings(threads: ThreadPoolExecutor, nbytes: int = 1 << 27) -> dict[str, tuple[Contender, int]]:
    """A loop that reads two arrays, and one that also streams out a third, each with the bytes that it moves."""
    text = "".join(_LOOP.format(name=name, store=store) for name, store in _STORES.items())
    text += "declare i64 @llvm.vector.reduce.or.v8i64(<8 x i64>)"
    library = jit.link([jit.compile_object(text, jit.host_target())], _STORES)
    arrays = [pool.allocate((nbytes,), uint8) for _ in range(3)]
    for array in arrays:
        array[:] = 1
    cores = os.cpu_count() or 1
    share = nbytes // cores // 64 * 64
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3, ctypes.c_int64)

    def on_all_cores(name: str) -> Contender:
        def part(core: int) -> int:
            return signature(library[name])(*(a.ctypes.data + core * share for a in arrays), share)

        return lambda: list(threads.map(part, range(cores)))

    return {name: (on_all_cores(name), (2 + bool(store)) * share * cores) for name, store in _STORES.items()}
