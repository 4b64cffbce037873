"""Helpers for tests of the work done."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._backends.settings import settings
from shadowarray._core import State, forget_plans
from shadowarray._core.choice import NAME as CORE

native_only = pytest.mark.skipif(CORE != "native", reason="it tests the native core")


def sample(*shape, dtype=np.float64, seed=0):
    """Random values as a NumPy array, and as an array of ours that shares nothing with it."""
    values = np.random.default_rng(seed).standard_normal(shape).astype(dtype)
    return values, xp.asarray(values, copy=True)


def run_step_by_step(fusion="always"):
    """Until the settings next change, plan only what cannot run step by step."""
    settings.compiling = "auto"
    xp.set_fusion(fusion)
    State.first_look = State.longest_steps = sys.maxsize
    forget_plans()


def kernels_of(*arrays):
    """The launches that computing these takes, none of which may be NumPy's."""
    with xp.profile() as work:
        xp.evaluate(*arrays)
    assert work.fallbacks == 0
    return work.kernels


@contextmanager
def peak_memory():
    """The most bytes of host arrays and Python objects that the block held at once."""
    xp.release_memory()
    peak = SimpleNamespace(bytes=None)
    tracemalloc.start()
    try:
        yield peak
        peak.bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def start_python(code, *, python=sys.executable, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SHADOWARRAY_")}
    inherited["SHADOWARRAY_CORE"] = CORE
    return subprocess.Popen(
        [python, "-c", textwrap.dedent(code)],
        env=inherited | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output_of(process, *, succeeds=True):
    try:
        output, _ = process.communicate(timeout=240)
    finally:
        process.kill()
    assert (process.returncode == 0) == succeeds, output
    return output


def run_python(code, *, succeeds=True, **environment):
    """The output of a script in a fresh interpreter."""
    return output_of(start_python(code, **environment), succeeds=succeeds)
