"""Machine code is found again only by a process that would have generated the same."""

import sys
from pathlib import Path

import pytest

import shadowarray as xp
from shadowarray._backends.cpu import cache
from shadowarray._backends.cpu.builder import Target
from tests.support import run_python

COMPUTE = """
import math, shadowarray as xp
with xp.profile() as work:
    small = xp.exp(xp.asarray([1.0, 2.0])).tolist()
    total = float(xp.sum(xp.arange(300_000) * 2))
assert all(map(math.isclose, small, [math.e, math.e**2])) and total == 300_000 * 299_999
print(work.compiles)
"""
CHANGES = {
    "sys.version": "3.99.0",
    "shadowarray._backends.cpu.cache.EXTENSION_SUFFIXES": [".cpython-399t.so"],
    "shadowarray._backends.cpu.cache.VERSION": "99",
    "numpy.__version__": "99",
    "ml_dtypes.__version__": "99",
    "llvmlite.__version__": "99",
    "llvmlite.binding.llvm_version_info": (99, 0, 0),
    "shadowarray._backends.cpu.jit.host_target": lambda: Target("riscv64", "generic", ""),
    "pathlib.Path.read_bytes": lambda _: b"an edited source file",
}


@pytest.mark.parametrize("name", CHANGES)
def test_code_is_not_found_after_a_change_of(name, tmp_path, monkeypatch):
    monkeypatch.setattr(cache.settings, "cache_dir", tmp_path)
    monkeypatch.setattr(cache, "_generator", cache._generator.__wrapped__)
    cache.write("bfloat16 kernel", [b"code"])
    with monkeypatch.context() as changed:
        changed.setattr(name, CHANGES[name])
        assert cache.read("bfloat16 kernel") is None
    assert cache.read("bfloat16 kernel") == [b"code"]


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
