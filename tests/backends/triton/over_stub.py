"""Run by `test_launcher.py`. Each launch is interpreted from nothing but the bytes that reach the stub driver."""

import ctypes
import gc
import re
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy
import numpy as np
import pytest
import torch
from triton.compiler import CompiledKernel

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks.stub_cuda import STREAM, StubCuda
from shadowarray._backends.triton import direct, host_language
from shadowarray._core import State
from shadowarray._core.choice import NAME as CORE
from shadowarray._runtime.evaluate import evaluate_storages
from shadowarray._runtime.gpu_plans import plan_on_gpu
from tests.backends.triton.support import assert_same_bits, fetch, put, sample

GPU = "cuda:1"
stub, launches, refusals = StubCuda(), [], []
# The launches that each capturing stream has been given.
graphs = {}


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
    run = partial(host_language.run, kernel.src.fn.fn, shape.contents[0], typed)
    graphs[stream].append(run) if stream in graphs else run()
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
    # Otherwise the host would sum what it has just been shown.
    State.host_speed = 1
    sizes_share_their_plans(snp)
    sizes_share_their_plans(xp)
    xp.set_default_device("cpu")
    xp.set_fusion("auto")


def sizes_share_their_plans(module):
    statements = [
        "a[1 : k + 1] += 3 * a[-k:]",
        "q[:30, : k // 16] = q[1:31, 2 : k // 16 + 2] - q[: k // 16, :30].T",
        "a[: k // 16] = q[: k // 16, 1:].sum(axis=1)",
        "a[0] = (a[: 32 * k] % 5).sum()",
    ]
    ours, theirs = (
        {"a": np.arange(40_000) % 7, "q": np.arange(4096).reshape(64, 64)} for np in (module, numpy)
    )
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


@contextmanager
def captured(stream):
    """As `torch.cuda.graph`: launches are kept and not run, and so is the memory that PyTorch gives out meanwhile."""
    backend, graph, pool = stub.backend, graphs.setdefault(stream, []), []
    allocator = SimpleNamespace(
        new_empty=lambda size: pool.append(torch.empty(size, dtype=torch.uint8)) or pool[-1]
    )
    with (
        mock.patch.object(backend, "_no_bytes", allocator),
        mock.patch.object(stub, "stream", stream),
        mock.patch.object(torch.cuda, "is_current_stream_capturing", lambda: True),
        mock.patch.object(backend, "synchronize", side_effect=AssertionError("a capture may not wait")),
    ):
        yield lambda: pool and [run() for run in graph]
    del graphs[stream]


def a_graph_replays_writes_and_results(stream):
    def step(x, y):
        x[1:] += y[:-1] * 2
        x[2:] = x[:-2] - 1
        x[0] = 5
        return x + y

    want = np.arange(1024), np.arange(1024) % 5
    x, y = (put(each, GPU) for each in want)
    for _ in range(2):
        evaluate_storages([step(x, y)._storage])
        step(*want)
    launches.clear()
    with captured(stream) as replay:
        result = step(x, y)
        evaluate_storages([result._storage])
    assert {(each[0], each[3]) for each in launches} == {(stream == STREAM and CORE == "native", stream)}
    assert_same_bits(x, want[0])
    others = [x * 0 for _ in range(4)]
    evaluate_storages([each._storage for each in others])
    for _ in range(2):
        replay()
        assert_same_bits(result, step(*want))
    assert not any(fetch(each).any() for each in others)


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

    a_graph_replays_writes_and_results(STREAM)

    # As if a later Triton had added a parameter.
    direct._SCRATCH_POINTERS = 1
    assert [each[0] for each in launched(lambda: x[:1024] - 2, values[:1024] - 2)] == [False]

    direct._SCRATCH_POINTERS = 2
    with (
        mock.patch.object(torch.Tensor, "record_stream"),
        mock.patch.multiple(
            torch.cuda, current_stream=mock.Mock(), is_current_stream_capturing=lambda: False
        ),
    ):
        a_graph_replays_writes_and_results(STREAM + 8)
    print("done")
