"""Run by `test_launcher.py`. Each launch is interpreted from nothing but the bytes that reach the stub driver."""

import ctypes
import gc
import re

import numpy
import numpy as np
import pytest
from triton.compiler import CompiledKernel

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks.stub_cuda import STREAM, StubCuda
from shadowarray._backends.triton import direct, host_language
from shadowarray._core.choice import NAME as CORE
from shadowarray._runtime.gpu_plans import plan_on_gpu
from tests.backends.triton.support import assert_same_bits, put, sample

GPU = "cuda:1"
stub, launches, refusals = StubCuda(), [], []


def interpret(is_direct, function, shape, stream, parameters):
    if refusals:
        return refusals.pop()
    (kernel,) = (
        each for each in gc.get_objects() if type(each) is CompiledKernel and each.function == function
    )
    widths = re.findall(rf"\.param \.[ub](\d+) .*{kernel.name}_param_", kernel.asm["ptx"])
    values = [
        getattr(ctypes, f"c_int{bits}").from_address(parameters[at]).value for at, bits in enumerate(widths)
    ]
    launches.append((bool(is_direct), kernel.name, list(shape.contents), stream, stub.device))
    assert shape.contents[1:] == [1, 1, 32 * kernel.metadata.num_warps, 1, 1, kernel.metadata.shared, 0]
    for (number,), ((_, divisor),) in kernel.src.attrs.items():
        assert values[number] % divisor == 0
    remaining = iter(values)
    typed = [
        kernel.src.constants[at,]
        if kind == "constexpr"
        else host_language.argument_maker(kind)(next(remaining))
        for at, kind in enumerate(kernel.src.signature.values())
    ]
    assert list(remaining) == [0, 0]
    host_language.run(kernel.src.fn.fn, shape.contents[0], typed)
    return 0


def launched(call, want):
    launches.clear()
    assert_same_bits(call(), want)
    return launches[:]


def movable_arrays():
    def steps(np):
        a = np.arange(1200.0).reshape(30, 40) * np.array(list(range(40)))
        for _ in range(3):
            a[1:-1] += a[2:] / 4
            a[:, 0] = 3
        return a, a[3:].max()

    want = steps(np)
    xp.set_default_device(GPU)
    xp.set_fusion("always")
    steps(snp)
    launches.clear()
    a, greatest = steps(snp)
    assert a._storage.is_away and {(each[0], *each[3:]) for each in launches} == {(True, STREAM, 1)}
    assert_same_bits(a, want[0])
    assert greatest == want[1]
    with xp.profile():
        assert_same_bits(steps(snp)[0], want[0])
    sizes_share_their_plans()
    xp.set_default_device("cpu")
    xp.set_fusion("auto")


def sizes_share_their_plans():
    statements = [
        "a[1 : k + 1] += 3 * a[-k:]",
        "q[:30, : k // 16] = q[1:31, 2 : k // 16 + 2] - q[: k // 16, :30].T",
        "a[: k // 16] = q[: k // 16, 1:].sum(axis=1)",
        "a[0] = (a[: 40 * k] % 5).sum()",
    ]
    ours, theirs = ({"a": np.arange(40_000) % 7, "q": np.arange(4096).reshape(64, 64)} for np in (snp, numpy))
    for statement in statements:
        for count, k in enumerate([*range(580, 900, 64), 581, 647]):
            if count == 2:
                planned = plan_on_gpu.cache_info().misses
            launches.clear()
            for names in (ours, theirs):
                exec(statement, {**names, "k": k})
            for name in ours:
                assert_same_bits(numpy.array(ours[name].tolist()), theirs[name])
            assert launches and all(each[0] for each in launches)
            assert count != 4 or plan_on_gpu.cache_info().misses == planned, statement


def main():
    stub.watch(interpret)
    values, counts = sample(1030), sample(40_000, "int8")
    x, n, z = put(values, GPU), put(counts, GPU), put(values.astype("complex64"), GPU)
    cases = [
        (lambda: x[:1028] / -0.3, values[:1028] / np.float32(-0.3), ["map_kernel"]),
        (lambda: x[1:1029] / -0.3, values[1:1029] / np.float32(-0.3), ["map_kernel"]),
        (lambda: z + (2 - 3j), values + np.complex64(2 - 3j), ["map_kernel"]),
        (lambda: xp.sum(n * -1) - (1 << 40), -counts.sum() - (1 << 40), ["reduce_kernel", "finish_kernel"]),
    ]
    for call, want, names in cases:
        usual = launched(call, want)
        # Inside a profile every launch is Triton's.
        with xp.profile():
            tritons = launched(call, want)
        assert [(each[0], each[1], *each[3:]) for each in tritons] == [
            (False, name, STREAM, 1) for name in names
        ]
        assert usual == [(CORE == "native", *each[1:]) for each in tritons]

    call, want, _ = cases[0]
    stub.device = 0
    assert [(each[0], each[-1]) for each in launched(call, want)] == [
        (CORE == "native", 1)
    ] and stub.device == 0
    stub.device = 1

    refusals[:] = [201] * (1 + (CORE == "native"))
    result = call()
    with pytest.raises(RuntimeError, match="refused by the stub"):
        xp.evaluate(result)
    assert_same_bits(result, want)

    if CORE == "native":
        movable_arrays()

    # As if a later Triton had added a parameter.
    direct._SCRATCH_POINTERS = 1
    assert [each[0] for each in launched(lambda: x[:1024] / -0.3, want[:1024])] == [False]
    print("done")
