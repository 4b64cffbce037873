"""The CPU compiler's output, for this processor and for others."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from benchmarks.workloads import WORKLOADS
from shadowarray._backends.cpu import driver, jit, kernels, launcher, primitives
from shadowarray._backends.cpu.builder import Target
from tests.support import run_python, sample

AVX2 = Target("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma,+f16c")
OTHERS = {
    "aarch64": (Target("aarch64-unknown-linux-gnu", "generic", "+neon"), r"fmul\s+v\d+\.4s"),
    "x86-64": (Target("x86_64-unknown-linux-gnu", "x86-64", "+sse2"), r"\bmulps"),
    "avx512": (Target("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx2,+avx512bw,+f16c"), r"vmulps.*zmm"),
}


def assembly_of(arrays, target):
    listings = []
    for launch in xp.explain(*arrays)._launches:
        text, helpers, _ = kernels.generate(launch.kernel, target)
        texts = [text, *(primitives.helper_module(helper, target)[0] for helper in helpers)]
        listings += [jit.assembly(each, target) for each in texts]
    return "\n".join(listings)


@pytest.mark.parametrize("name", OTHERS)
def test_kernels_compile_for_other_processors(name):
    target, vector_multiply = OTHERS[name]
    xp.set_fusion("always")
    _, x = sample(30, 9, dtype=np.float32)
    arrays = [
        xp.cumulative_sum(x, axis=0),
        xp.roll(xp.astype(x, xp.float16), 1, axis=1) * 2,
        xp.argmax(x, axis=1),
    ]
    for function, make_inputs in WORKLOADS.values():
        inputs = make_inputs(np.random.default_rng(0), 1 << 14)
        result = function(
            xp, *(xp.asarray(a.astype(np.float32) if a.dtype.kind == "f" else a) for a in inputs)
        )
        arrays += result if isinstance(result, tuple) else [result]

    assert re.search(vector_multiply, assembly_of(arrays, target))
    assert "PyThread_acquire_lock" in jit.assembly(driver.driver_text(target), target)


def test_arithmetic_is_vectorised_and_never_contracted():
    _, x = sample(20_000, dtype=np.float32)
    listing = assembly_of([x * x + x], AVX2)
    assert re.search(r"vmulps.*ymm", listing)
    assert "fmadd" not in listing
    assert "vcvtph2ps" in assembly_of([xp.astype(x, xp.float16) * 2], AVX2)


@pytest.mark.skipif(not jit.host_target().is_x86, reason="it runs x86-64 code")
@pytest.mark.parametrize("target", [OTHERS["x86-64"][0], AVX2], ids=["plain", "avx2"])
def test_code_for_an_older_x86_64_gives_the_same_bits(tmp_path, target):
    """The plain one has no AVX2, no FMA and no F16C, and each reads tables in its own way."""
    if target.has("avx2") and not jit.host_target().has("avx2"):
        pytest.skip("it runs AVX2 code")
    script = f"""
        import os, numpy as np, shadowarray as xp
        from shadowarray._backends.cpu import builder, jit
        if os.environ["PLAIN"] == "1":
            plain = builder.Target(jit.host_target().triple, *{target[1:]})
            jit.host_target = lambda: plain
        halves = xp.asarray(np.arange(1 << 16, dtype=np.uint16).view(np.float16))
        x = xp.asarray(np.random.default_rng(0).standard_normal((255, 257)).astype(np.float32))
        results = [halves * xp.flip(halves) + halves, xp.astype(x * 1e-5, xp.float16), xp.exp(x), xp.floor(x * 9)]
        results += [xp.sum(xp.tanh(x), axis=1), xp.var(x, axis=0), xp.pad(xp.roll(x, 9, axis=1), 20)]
        wide = xp.astype(x, xp.float64)
        results += [xp.sin(wide * 9) + xp.exp(wide), xp.log(wide.T), xp.atan(wide[0, 0])]
        np.savez(f"{tmp_path}/{{os.environ['PLAIN']}}", *map(np.asarray, results))
    """
    for plain in "01":
        run_python(script, PLAIN=plain, SHADOWARRAY_CACHE_DIR=tmp_path / "cache" / plain)
    with np.load(tmp_path / "0.npz") as host, np.load(tmp_path / "1.npz") as plain:
        assert len(host) == 10
        for name in host:
            assert_array_equal(plain[name], host[name])


@pytest.mark.parametrize("has_jitlink", [False, True], ids=["as on Windows", "as on macOS"])
def test_kernels_run_when_llvm_links_them(tmp_path, has_jitlink):
    script = f"""
        import numpy as np, shadowarray as xp
        from shadowarray._backends.cpu import elf, jit
        elf.WORKS_HERE = False
        jit._HAS_JITLINK &= {has_jitlink}
        angles = np.arange(300_000.0) * 1e9
        with xp.profile() as work:
            found = np.asarray(xp.sin(xp.arange(300_000.0) * 1e9))
        np.testing.assert_array_max_ulp(found, np.sin(angles), 2)
        print(work.kernels, work.fallbacks)
    """
    assert run_python(script, SHADOWARRAY_CACHE_DIR=tmp_path) == "1 0\n"


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("width", [37, 1021])
def test_streaming_stores_are_right_at_any_alignment(new_plans, monkeypatch, dtype, width):
    monkeypatch.setattr(launcher, "_STREAM_FROM_BYTES", 1)
    a = (np.arange((600_000 // width) * width).reshape(-1, width) % 11).astype(dtype)
    x, target = xp.asarray(a, copy=True), xp.asarray(a, copy=True)
    short, long, row = (
        x[:, 1:] + x[:, :-1],
        x[:, 1:],
        x - xp.sum(x[:, ::-1] * 0, axis=1, keepdims=True, dtype=dtype),
    )
    for _ in range(30):
        long = long * 1 + 0
    xp.evaluate(short, long, row)
    target[:, 3:-1] = x[:, 4:] * 2

    assert_array_equal(short, a[:, 1:] + a[:, :-1])
    assert_array_equal(long, a[:, 1:])
    assert_array_equal(row, a)
    assert_array_equal(target, np.concatenate([a[:, :3], a[:, 4:] * 2, a[:, -1:]], axis=1))
