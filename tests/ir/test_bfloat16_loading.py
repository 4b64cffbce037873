"""bfloat16 is loaded by its first use, whichever that is."""

import pickle

import shadowarray as xp
from tests.support import run_python

# Each way starts in a fork of one process. The real import is slow, so it is done once and hidden again.
SCRIPT = """
import ctypes, importlib.machinery, os, pickle, sys, traceback, types, warnings
import ml_dtypes as real
import numpy as np

producer = np.array([0x3FC0, 0x4000], np.uint16)
del sys.modules["ml_dtypes"], np.sctypeDict["bfloat16"]

class Finder:
    def find_spec(self, name, *_):
        return importlib.machinery.ModuleSpec(name, self) if name == "ml_dtypes" else None
    def create_module(self, spec):
        return types.ModuleType(spec.name)
    def exec_module(self, module):
        vars(module).update(bfloat16=real.bfloat16, finfo=real.finfo, __version__=real.__version__)
        np.sctypeDict["bfloat16"] = real.bfloat16

sys.meta_path.insert(0, Finder())
import shadowarray as xp, shadowarray.numpy as snp

# From 3.12, Python warns of a fork beside any thread, even the one that has just finished a compile.
warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
floats = xp.asarray([1.5, 2.0], dtype=xp.float16)
assert (floats * floats + 1).tolist() == [3.25, 5.0] and xp.finfo(xp.float16).bits == 16
assert len(xp.__array_namespace_info__().dtypes()) == 13 and "bfloat16" in dir(xp)
assert pickle.loads(pickle.dumps(floats)).dtype == xp.from_dlpack(floats).dtype == xp.float16
assert xp.precision.Precision("FP16").bits == 16 and xp.nextafter(floats, floats).dtype == xp.float16
assert snp.sum(snp.ones(5000, snp.float16) * 2) == 10_000

def starred():
    exec("from shadowarray import *", scope := {})
    return xp.astype(floats, scope["bfloat16"])

def from_dlpack():
    capsule = producer.__dlpack__()
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_uint8.from_address(tensor + 20).value = 4  # The type code, from unsigned to bfloat.
    methods = {"__dlpack__": lambda *_, **__: capsule, "__dlpack_device__": lambda _: (1, 0)}
    return xp.from_dlpack(type("Producer", (), methods)())

WAYS = {
    "attribute": lambda: xp.astype(floats, xp.bfloat16),
    "star": starred,
    "name": lambda: xp.asarray([1.5, 2.0], dtype="bfloat16"),
    "method": lambda: floats.astype("bfloat16"),
    "NumPy's function": lambda: np.full_like(floats, 0, dtype="bfloat16") + xp.astype(floats, "bfloat16"),
    "their array": lambda: xp.asarray(producer.view(__import__("ml_dtypes").bfloat16)),
    "DLPack": from_dlpack,
    "pickle": lambda: pickle.loads(PICKLE),
    "precision": lambda: xp.astype(floats, xp.precision.Precision("BF16").storage_dtype),
}
for name, way in WAYS.items():
    assert "ml_dtypes" not in sys.modules
    if child := os.fork():
        print(name, os.waitpid(child, 0)[1], flush=True)
        continue
    try:
        x = xp.asarray(way())
        assert x.dtype is xp.bfloat16 and (x * x + real.bfloat16(1)).tolist() == [3.25, 5.0]
        assert (x + floats).dtype == xp.float32 and xp.nextafter(x, x * 2).tolist() == [1.5078125, 2.015625]
        assert xp.from_dlpack(x).dtype is xp.bfloat16 and xp.finfo(x.dtype).eps == 2**-7
        os._exit(0)
    except BaseException:
        traceback.print_exc(file=sys.stdout)
        sys.stdout.flush()
        os._exit(1)
"""


def test_any_first_use_loads_bfloat16_and_nothing_else_does():
    stored = pickle.dumps(xp.asarray([1.5, 2.0], dtype=xp.bfloat16))
    lines = run_python(f"PICKLE = {stored!r}\n{SCRIPT}").splitlines()
    assert len(lines) >= 9
    assert [line for line in lines if not line.endswith(" 0")] == []
