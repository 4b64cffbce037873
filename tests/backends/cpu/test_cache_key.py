"""Machine code is found again only by a process that would have generated the same."""

import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._backends.cpu import cache, elf, fingerprint
from shadowarray._backends.cpu.builder import Target
from tests.support import run_python

COMPUTE = """
import math, shadowarray as xp
with xp.profile() as work:
    small = xp.exp(xp.asarray([1.0, 2.0], dtype=xp.complex64)).tolist()
    total = float(xp.sum(xp.arange(300_000) * 2))
assert abs(sum(small) - math.e - math.e**2) < 1e-5 and total == 300_000 * 299_999
print(work.compiles)
"""
CHANGES = {
    "sys.version": "3.99.0",
    "shadowarray._backends.cpu.fingerprint.EXTENSION_SUFFIXES": [".cpython-399t.so"],
    "shadowarray._backends.cpu.fingerprint.VERSION": "99",
    "numpy.__version__": "99",
    "ml_dtypes.__version__": "99",
    "llvmlite.__version__": "99",
    "llvmlite.binding.llvm_version_info": (99, 0, 0),
    "shadowarray._backends.cpu.jit.host_target": lambda: Target("riscv64", "generic", ""),
}


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Stores some code, and gives what tells whether it is found as things are now."""
    monkeypatch.setattr(cache.settings, "cache_dir", tmp_path / "cache")
    monkeypatch.setattr(cache, "_fingerprints", fingerprint.fingerprints)

    def stored():
        cache.write("bfloat16 kernel", [b"code"])
        assert cache.read("bfloat16 kernel") == [b"code"]
        return lambda: cache.read("bfloat16 kernel") is not None

    return stored


@pytest.mark.parametrize("name", CHANGES)
def test_code_is_not_found_after_a_change_of(name, store, monkeypatch):
    monkeypatch.setattr(elf, "WORKS_HERE", False)
    is_found = store()
    with monkeypatch.context() as changed:
        changed.setattr(name, CHANGES[name])
        assert not is_found()
    assert is_found()


@pytest.mark.parametrize(
    "source",
    [
        "_backends/cpu/kernels.py",
        "_ir/math/exponential.py",
        "_compiler/planner.py",
        "_runtime/native_plans.py",
    ],
)
def test_code_is_not_found_after_an_edit_of(source, store, tmp_path, monkeypatch):
    for part in ("_backends/cpu", "_ir", "_compiler", "_runtime"):
        shutil.copytree(Path(xp.__file__).parent / part, tmp_path / part)
    is_found = store()
    monkeypatch.setattr(fingerprint, "_PACKAGE", tmp_path)
    assert is_found()
    (tmp_path / source).write_text((tmp_path / source).read_text() + "#")
    assert not is_found()


@pytest.mark.skipif(not elf.WORKS_HERE, reason="elsewhere LLVM is asked")
def test_the_processor_and_llvmlite_count_without_llvm(store, tmp_path, monkeypatch):
    info, library = tmp_path / "cpuinfo", tmp_path / "llvmlite/binding/libllvmlite.so"
    real = Path(fingerprint._CPU_INFO).read_text()
    info.write_text(real)
    library.parent.mkdir(parents=True)
    library.write_text("one release")
    monkeypatch.setattr(fingerprint, "_CPU_INFO", info)
    spec = SimpleNamespace(submodule_search_locations=[str(library.parents[1])])
    monkeypatch.setattr(fingerprint, "find_spec", lambda _: spec)

    is_found = store()
    info.write_text(re.sub(r"(cpu MHz|bogomips).*", r"\1 : 1", real))
    assert is_found()
    for edited in (real.replace(" sse2", ""), re.sub(r"model\t.*", "model : 999", real)):
        info.write_text(edited)
        assert not is_found()
    info.write_text(real)
    with monkeypatch.context() as emulated:
        emulated.setitem(np._core._multiarray_umath.__cpu_features__, "SSE2", False)
        assert not is_found()
    assert is_found()
    library.write_text("another release")
    assert not is_found()


def test_prebuilt_code_is_found_with_other_tools_but_not_on_another_processor(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_fingerprints", fingerprint.fingerprints)
    monkeypatch.setattr(cache, "PREBUILT", tmp_path / "built")
    monkeypatch.setattr(cache.settings, "cache_dir", cache.PREBUILT)
    monkeypatch.setattr(elf, "WORKS_HERE", False)
    cache.write("a kernel", [b"code"])
    monkeypatch.setattr(cache.settings, "cache_dir", None)
    for name in ("numpy.__version__", "llvmlite.__version__", "shadowarray._backends.cpu.jit.host_target"):
        assert cache.read("a kernel") == [b"code"]
        monkeypatch.setattr(name, CHANGES[name])
    assert cache.read("a kernel") is None


def test_two_interpreters_share_one_folder_and_no_code(tmp_path, request):
    """Unless `--other-python` names one, as in `make test-versions`, the second is this one under another version."""
    other = request.config.getoption("other_python")
    second = (other, COMPUTE) if other else (sys.executable, "import sys; sys.version += '+'" + COMPUTE)
    compiles, files = [], []
    for python, script in [(sys.executable, COMPUTE), second] * 2:
        output = run_python(
            script, python=python, SHADOWARRAY_CACHE_DIR=tmp_path, PYTHONPATH=Path(xp.__file__).parents[1]
        )
        compiles.append(int(output))
        files.append(len(list(tmp_path.iterdir())))
    assert compiles == [2, 2, 0, 0]
    assert files[1:] == [2 * files[0]] * 3
