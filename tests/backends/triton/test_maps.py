import numpy as np
import pytest

import shadowarray as xp
from shadowarray._backends.triton import backend as triton_backend
from shadowarray._ir import dtypes
from tests.backends.triton.support import INTERPRETER, assert_same_bits, fetch, put, sample

# Each takes a namespace and an array of shape (36, 8, 12).
VIEWS = {
    "whole": lambda xp, x: x,
    "one element": lambda xp, x: x[1:2, 2, 3],
    "odd length": lambda xp, x: xp.reshape(x, (-1,))[:2051],
    "misaligned": lambda xp, x: xp.reshape(x, (-1,))[3:],
    "reversed": lambda xp, x: xp.reshape(x, (-1,))[::-1],
    "rows reversed": lambda xp, x: xp.flip(x, axis=2),
    "odd rows reversed": lambda xp, x: x[:, :, 8::-1],
    "rows of six reversed": lambda xp, x: x[:, :, 5::-1],
    "every axis reversed": lambda xp, x: xp.flip(x),
    "short rows": lambda xp, x: x[:, :, 1:4],
    "strided": lambda xp, x: x[::2, 1::3, ::5],
    "three strided axes": lambda xp, x: x[::2, ::3, 4:],
    "transposed": lambda xp, x: xp.permute_dims(x, (2, 0, 1)),
    "transposed, few columns": lambda xp, x: xp.reshape(x, (3, -1)).T,
    "transposed, few rows": lambda xp, x: xp.reshape(x, (-1, 3)).T,
    "transposed in batches": lambda xp, x: xp.permute_dims(x, (0, 2, 1))[:, ::-1],
    "broadcast row": lambda xp, x: xp.broadcast_to(x[0, 0, :7], (300, 7)),
    "broadcast column": lambda xp, x: xp.broadcast_to(x[:, :1, 0], (36, 44)),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["float32", "uint8", "complex128"])
def test_views_are_read_in_one_kernel(on, view, dtype):
    values = sample((36, 8, 12), dtype)
    want = VIEWS[view](np, values)
    other = sample(want.shape, dtype, seed=1)
    x, y = VIEWS[view](xp, put(values, on)), put(other, on)

    with xp.profile() as work:
        assert_same_bits(x + y - x, want + other - want)

    assert (work.kernels, work.fallbacks) == (1, 0)


@pytest.mark.parametrize("view", [name for name in VIEWS if "broadcast" not in name])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_views_are_updated_in_place(gpu_blocks, view, dtype):
    values = sample((36, 8, 12), dtype)
    x = put(values, gpu_blocks)
    target, want = VIEWS[view](xp, x), VIEWS[view](np, values)
    change = sample(want.shape, dtype, seed=1)

    target += put(change, gpu_blocks)
    want += change

    assert_same_bits(x, values)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_dtype_is_flipped_in_vectors(gpu_blocks, dtype):
    values = sample((70, 32), dtype)
    assert_same_bits(xp.asarray(xp.flip(put(values, gpu_blocks), axis=1), copy=True), values[:, ::-1])


def test_several_results_share_a_kernel(on):
    a, b = sample((33, 41)), sample(41, seed=1)
    x, y = put(a, on), put(b, on)
    results = x + y, x < y, xp.astype(x * y, xp.float64)

    with xp.profile() as work:
        xp.evaluate(results)

    assert work.kernels == 1
    for got, want in zip(results, (a + b, a < b, (a * b).astype("float64"))):
        assert_same_bits(got, want)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x, at: xp.concat([x[:, ::-1], x[:, :1] + x[:, 1:2], x[:, 3:]], axis=1),
        lambda xp, x, at: xp.concat([x[::2], xp.broadcast_to(x[0, 0], (2, 30))], axis=0),
        lambda xp, x, at: xp.roll(x, (3, -7), axis=(0, 1)),
        lambda xp, x, at: xp.take(x, at, axis=0),
        lambda xp, x, at: xp.take(x, at, axis=1).T,
        lambda xp, x, at: xp.tril(x),
    ],
)
def test_guarded_and_indirect_loads_stay_in_bounds(on, function, dtype):
    values, indices = sample((41, 30), dtype), np.array([29, 0, -1, 7, 7, -30, 12])
    got = function(xp, put(values, on), put(indices, on)) + 1
    assert_same_bits(got, function(np, values, indices) + 1)


def test_offsets_take_64_bits_only_when_they_must(gpu_blocks):
    # Only the pages that are written take up memory on the host.
    x = xp.empty((1 << 31) + 4096, dtype=xp.uint8, device=gpu_blocks)
    near, far = x[: 5 << 20 : 1 << 20], x[3 :: 1 << 29]
    near[...] = 1
    far[...] = put(np.arange(5, dtype="uint8"), gpu_blocks)

    assert [xp.explain(view * 2)._launches[0].kernel.index_dtype for view in (near, far)] == [
        xp.int32,
        xp.int64,
    ]
    assert fetch(far[::-1] * 2).tolist() == [8, 6, 4, 2, 0]
    assert fetch(xp.cumulative_sum(far)).tolist() == [0, 1, 3, 6, 10]
    assert int(xp.sum(far)) == 10


def test_sizes_and_scalars_cause_no_compiles(default_blocks):
    def work_for(rows, columns, scale):
        x = put(sample((rows, columns)), default_blocks)
        with xp.profile() as work:
            xp.evaluate(xp.flip(x, axis=0) * scale - xp.sign(x))
        return work.compiles

    work_for(8, 12, 2.5)
    assert [work_for(*case) for case in ((2, 4, 1.0), (300, 100, -0.0), (17, 1000, 1e30))] == [0, 0, 0]


@pytest.mark.parametrize(("read", "written", "action"), [(99, 100, "load"), (100, 99, "store")])
def test_the_bounds_check_catches_one_element_too_many(checked, read, written, action):
    backend = triton_backend.open_backend(INTERPRETER)
    (launch,) = xp.explain(-put(sample(100), INTERPRETER))._launches
    buffers = tuple(backend.allocate((size,), dtypes.float32) for size in (read, written))
    with pytest.raises(IndexError, match=f"{action} at address .* is out of bounds"):
        backend.prepare(launch)(buffers)()
