"""Frameworks know our arrays whichever is imported first, and we import none of them."""

import subprocess
import sys

import pytest

from shadowarray._integrations.imports import after_import

OURS = """
import sys
before = set(sys.modules)
import shadowarray as xp
assert not {"dask", "distributed", "einops", "scipy", "xarray"} & (set(sys.modules) - before)
"""
THEIRS = """
import importlib.util
importlib.util.find_spec("einops")
import dask.array as da, dask.sizeof, einops
"""
USE = """
import gc
gc.collect()
x = xp.ones((2, 3))
assert einops.rearrange(x, "a b -> b a").shape == (3, 2)
assert dask.sizeof.sizeof(xp.ones(1000)) == 8000
assert type((da.from_array(x) + x).compute()) is xp.Array
assert type(einops.__loader__) is type(einops.__spec__.loader) is type(xp.__loader__)
"""


@pytest.mark.parametrize("imports", [OURS + THEIRS, THEIRS + OURS], ids=["ours first", "theirs first"])
def test_either_order(imports):
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", imports + USE], check=True, timeout=300)


def test_a_framework_that_has_changed_still_imports(tmp_path, monkeypatch):
    (tmp_path / "changed_framework.py").write_text("VERSION = 99")
    monkeypatch.syspath_prepend(tmp_path)
    after_import("changed_framework", lambda: sys.modules["changed_framework"].gone)
    with pytest.warns(UserWarning, match="cannot register with this version of changed_framework"):
        import changed_framework
    assert changed_framework.VERSION == 99


def test_two_actions_wait_for_one_module(tmp_path, monkeypatch):
    (tmp_path / "twice_awaited.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    done = []
    after_import("twice_awaited", lambda: done.append(1))
    after_import("twice_awaited", lambda: done.append(2))
    __import__("twice_awaited")
    assert done == [1, 2]
