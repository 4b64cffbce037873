"""`scaled_sum`, `mirror`, `convert_layout` and `empty_padded`."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from tests.pytorch import torch


def random_arrays(count, shape, dtype=np.float32):
    return [np.random.default_rng(seed).standard_normal(shape).astype(dtype) for seed in range(count)]


def copies(hosts):
    return [xp.asarray(host, copy=True) for host in hosts]


@pytest.mark.parametrize("count", [1, 2, 16, 90])
def test_scaled_sum_equals_the_loop(device, count):
    hosts, scales = random_arrays(count, (3, 5)), [0.1 * n - 1 for n in range(count)]
    got = xp.scaled_sum(copies(hosts), scales)
    assert got.dtype == xp.float32
    assert_array_equal(got, sum(scale * host for scale, host in zip(scales, hosts)))


def test_sixteen_shared_inputs_are_one_kernel_whatever_the_scales(fusing_device):
    hosts = random_arrays(16, 40)
    arrays = [xp.asarray(host) for host in hosts]
    xp.scaled_sum(arrays, range(16), out=arrays[3])
    want = sum(2.5 * np.array(x) for x in arrays)
    with xp.profile() as work:
        xp.scaled_sum(arrays, [2.5] * 16, out=arrays[3])
    assert (work.kernels, work.compiles, work.fallbacks) == (1, 0, 0)
    assert_array_equal(arrays[3], want)


def test_layouts_dtypes_and_shapes_mix(device):
    a, b = random_arrays(2, (4, 4))
    row, weights = np.arange(4, dtype=np.int16), np.array([[1.0], [2.0], [3.0], [4.0]])
    got = xp.scaled_sum([xp.asarray(a).T, xp.asarray(b)[::-1], row], [2, weights, np.float32(3)])
    assert_array_equal(got, 2 * a.T.astype(float) + weights * b[::-1] + 3 * row, strict=True)
    assert_array_equal(xp.scaled_sum([[True, False]] * 3), [3, 0])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_python_number_among_the_arrays_yields_to_their_dtype(device, dtype):
    host = np.array([1, 2], dtype)
    assert_array_equal(np.asarray(xp.scaled_sum([1.5, xp.asarray(host)], [2, 3])), 3 + 3 * host, strict=True)
    assert float(xp.scaled_sum([1.5, 2])) == 3.5


def test_one_unscaled_array_is_copied(device):
    x = xp.asarray([1.0, 2.0])
    total = xp.scaled_sum([x])
    total[0] = 5
    assert float(x[0]) == 1


def test_out_may_overlap_an_input(device):
    (host,) = random_arrays(1, (6, 6))
    x = xp.asarray(host, copy=True)
    assert xp.scaled_sum([x, x.T, x[0]], [1, 2, 3], out=x) is x
    assert_array_equal(x, host + 2 * host.T + 3 * host[0])


@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16], ids=str)
def test_halves_accumulate_in_float32_and_round_once(device, dtype):
    hosts = random_arrays(5, 200, dtype)
    want = sum(0.3 * host.astype(np.float32) for host in hosts).astype(dtype)
    assert_array_equal(xp.scaled_sum(copies(hosts), [0.3] * 5), want, strict=True)


@pytest.mark.parametrize(
    ("arrays", "scales", "error", "message"),
    [
        ([], None, ValueError, "at least one"),
        ([[1, 2]] * 2, [1], ValueError, "2 arrays but 1 scales"),
        ([[1, 2]], 3, TypeError, "scales must be a sequence"),
        ([[1, 2], [1, 2, 3]], None, ValueError, "cannot be broadcast"),
        ([[1, 2, 3]], None, ValueError, "cannot broadcast"),
        ([[1, 2]], [0.5], TypeError, "cannot write"),
        ([[1, 2]] * 2, [1, "2"], TypeError, "expected an array"),
    ],
)
def test_bad_input_raises_before_out_is_touched(arrays, scales, error, message):
    out = xp.asarray([7, 7])
    with pytest.raises(error, match=f"scaled_sum: .*{message}"):
        xp.scaled_sum(arrays, scales, out=out)
    assert_array_equal(out, [7, 7])


def test_mirror_is_a_view_that_fuses(fusing_device):
    (host,) = random_arrays(1, (2, 3, 37))
    x = xp.asarray(host, copy=True)
    with xp.profile() as work:
        assert_array_equal(xp.mirror(x * 2) + x, host[..., ::-1] * 2 + host)
    assert work.kernels == 1
    xp.mirror(x)[0, 0, 0] = 9
    assert float(x[0, 0, -1]) == 9
    with pytest.raises(ValueError, match="mirror: x needs at least 2 axes"):
        xp.mirror(x[0, 0])


def test_mirror_takes_vector_loads():
    source = str(xp.explain(xp.mirror(xp.asarray(np.ones((300, 300), np.float32))) + 1).source)
    assert "shufflevector" in source and "gather" not in source


@pytest.mark.parametrize("family", ["NCW NWC CWN", "NCHW NHWC CHWN", "NCDHW NDHWC CDHWN"])
def test_convert_layout_is_a_view(family):
    for source, target in itertools.product(family.split(), repeat=2):
        (host,) = random_arrays(1, range(2, 2 + len(source)))
        got = np.asarray(xp.convert_layout(xp.asarray(host), source.lower(), target.title()))
        assert_array_equal(got, np.einsum(f"{source}->{target}", host))
        assert np.shares_memory(got, host)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [("NCHW", "HWCN", "no layout 'HWCN'. Use one of NCW"), ("NCHW", "NWC", "NWC has 3 axes")],
)
def test_convert_layout_refuses_other_layouts(source, target, message):
    with pytest.raises(ValueError, match=message):
        xp.convert_layout(xp.zeros((1, 2, 3, 4)), source, target)


@pytest.mark.parametrize(
    ("shape", "dtype", "pitch"),
    [
        ((3, 33), xp.float32, 192),
        ((3, 32), xp.float32, 128),
        ((3, 31), xp.float32, 124),
        ((2, 3, 129), xp.uint8, 192),
        ((2, 9), xp.complex128, 192),
    ],
)
@pytest.mark.shares_with_torch
def test_padded_rows_start_on_cache_lines(fusing_device, shape, dtype, pitch):
    x = xp.empty_padded(shape, dtype=dtype)
    assert (x.shape, x.dtype) == (shape, dtype)
    tensor = torch.from_dlpack(x)
    assert (tensor.data_ptr() % 64, tensor.stride(-2) * dtype.itemsize) == (0, pitch)
    x[...] = 2
    assert complex(xp.sum(x)) == 2 * x.size


@pytest.mark.parametrize("shape", [(), 50, (0, 50), (4, 0)])
def test_empty_padded_takes_degenerate_shapes(shape):
    assert np.asarray(xp.empty_padded(shape)).shape == np.empty(shape).shape
