"""Products and the linalg extension, against NumPy computing in double precision."""

import inspect
import math

import array_api_strict
import ml_dtypes
import numpy as np
import pytest

import shadowarray as xp
from tests.pytorch import torch

FLOATING = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
EXACT = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def sample(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values > 0.5 if dtype.kind == "b" else values, dtype)


def double(values):
    values = np.asarray(values)
    return values.astype(np.result_type(values.dtype if values.dtype.kind == "c" else float, float))


def real_dtype(dtype):
    return np.zeros(0, dtype).real.dtype


def assert_close(got, want, dtype):
    """A half must be the rounded answer. Wider dtypes get the error of a short computation in themselves."""
    assert (got.shape, got.dtype, got.device) == (np.shape(want), dtype, xp.asarray(0).device)
    eps = float(ml_dtypes.finfo(dtype).eps)
    working = min(eps, float(np.finfo(np.float32).eps))
    scale = np.max(np.abs(want), initial=1.0, where=np.isfinite(want))
    np.testing.assert_allclose(double(got), want, rtol=eps / 2, atol=64 * working * scale)


def assert_same(got, want):
    np.testing.assert_array_equal(np.asarray(got), np.asarray(want), strict=True)


def positive_definite(dtype, stack=(2,), size=4):
    a = double(sample((*stack, size, size), dtype))
    return (a @ a.conj().mT + size * np.eye(size)).astype(dtype)


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def test_namespace_has_the_standard_functions_and_nothing_private():
    names = {*array_api_strict.linalg.__all__, "eig", "eigvals"}
    assert sorted(xp.linalg.__all__) == sorted([*names, "LinAlgError"])
    assert {name for name in dir(xp.linalg) if not name.startswith("__")} == set(xp.linalg.__all__)
    for name in names:
        assert parameters(getattr(xp.linalg, name)) == parameters(getattr(array_api_strict.linalg, name))


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((3,), (3,)),
        ((3,), (2, 3, 4)),
        ((2, 4, 3), (3,)),
        ((2, 1, 4, 3), (5, 3, 2)),
        ((2, 0), (0, 3)),
        ((0, 2, 3), (3, 1)),
    ],
)
def test_matmul_shapes(device, left, right, dtype):
    a, b = sample(left, dtype), sample(right, dtype, 1)
    got = xp.asarray(a) @ xp.asarray(b)
    if dtype == "uint16":
        assert_same(got, a @ b)
    else:
        assert_close(got, double(a) @ double(b), dtype)


@pytest.mark.parametrize("dtype", EXACT)
def test_exact_products_wrap_as_numpy_does(device, dtype):
    a, b = sample((3, 20), dtype), sample((20, 3), dtype)
    assert_same(xp.matmul(xp.asarray(a), xp.asarray(b)), a @ b)
    assert_same(xp.vecdot(xp.asarray(a), xp.asarray(b).T), np.vecdot(a, b.T))


@pytest.mark.parametrize("dtype", FLOATING)
def test_floating_products_of_flipped_and_transposed_views(device, dtype):
    a, b = sample((3, 40), dtype), sample((3, 40), dtype, 1)
    x, y = xp.asarray(a), xp.asarray(b)
    assert_close(x[::-1] @ y.mT, double(a)[::-1] @ double(b).T, dtype)
    assert_close(xp.vecdot(x, y[:, ::-1]), np.vecdot(double(a), double(b)[:, ::-1]), dtype)


def test_products_promote(device):
    a, b = sample((2, 3), "int8"), sample((3, 2), "uint8")
    assert_same(xp.asarray(a) @ b, a @ b)
    assert_same(xp.asarray(a) @ b.astype("float32"), a @ b.astype("float32"))


def test_half_products_do_not_overflow_on_the_way(device):
    x, y = xp.asarray([300, 300, 1], dtype=xp.float16), xp.asarray([300, -300, 1], dtype=xp.float16)
    assert float(x @ y) == float(xp.vecdot(x, y)) == 1.0


@pytest.mark.parametrize("axes", [0, 1, ([0, -1], [1, 0]), ((), ()), (2, 0)])
def test_tensordot(device, axes):
    a, b = sample((2, 3, 4), "float64"), sample((4, 2, 5), "float64")
    got = xp.tensordot(xp.asarray(a), xp.asarray(b), axes=axes)
    assert_close(got, np.tensordot(a, b, axes), "float64")


@pytest.mark.parametrize(("left", "right", "axis"), [((2, 3, 4), (3, 1), -2), ((3, 2, 4), (3, 4), 0)])
def test_vector_axis_is_counted_in_each_operand(device, left, right, axis):
    a, b = sample(left, "int32"), sample(right, "int32")
    x, y = xp.asarray(a), xp.asarray(b)
    assert_same(xp.vecdot(x, y, axis=axis), np.vecdot(a, b, axis=axis))
    assert_same(xp.linalg.cross(x, y, axis=axis), np.linalg.cross(a, b, axis=axis))


@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "complex64"])
def test_cross_outer_and_trace(device, dtype):
    a, b = sample((4, 3), dtype), sample((3,), dtype)
    x, y = xp.asarray(a), xp.asarray(b)
    assert_close(xp.linalg.cross(x, y), np.linalg.cross(double(a), double(b)), dtype)
    assert_close(xp.linalg.outer(x[:, 0], y), np.outer(double(a)[:, 0], double(b)), dtype)
    assert_close(xp.linalg.trace(x, offset=-2), np.trace(double(a), -2), dtype)


@pytest.mark.parametrize("offset", [-9, -2, 0, 1, 4])
def test_diagonals_of_stored_and_pending_views(device, offset):
    a = sample((2, 3, 4), "int16")
    want = np.linalg.diagonal(a[:, ::-1], offset=offset)
    assert_same(xp.linalg.diagonal(xp.asarray(a)[:, ::-1], offset=offset), want)
    pending = xp.asarray(a, copy=True) + 1
    assert_same(xp.linalg.trace(pending[:, ::-1], offset=offset), np.sum(want + 1, axis=-1))


def test_diagonal_and_transpose_write_through(device):
    x = xp.zeros((2, 3), dtype=xp.int64)
    xp.linalg.diagonal(x, offset=1)[...] = 7
    xp.matrix_transpose(x)[0, 1] = 5
    assert_same(x, [[0, 7, 0], [5, 0, 7]])


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
@pytest.mark.parametrize("order", [2, 1, 0, -1, 2.5, math.inf, -math.inf])
def test_vector_norm(device, dtype, order):
    a = sample((2, 3, 4), dtype)
    a[0, 0, 0] = 0
    with np.errstate(divide="ignore"):
        want = np.linalg.vector_norm(double(a), axis=(2, 0), keepdims=True, ord=order)
    got = xp.linalg.vector_norm(xp.asarray(a), axis=(2, 0), keepdims=True, ord=order)
    assert_close(got, want, real_dtype(dtype))


@pytest.mark.parametrize("scale", [2.0**-120, 2.0**120])
def test_float32_norm_survives_squares_out_of_range(device, scale):
    assert float(xp.linalg.vector_norm(xp.asarray([3 * scale, 4 * scale], dtype=xp.float32))) == 5 * scale


def test_norms_of_integers_and_of_nothing(device):
    assert_same(xp.linalg.vector_norm(xp.asarray([-128, 0], dtype=xp.int8), ord=1), np.float64(128))
    for order in (2, math.inf):
        assert_same(xp.linalg.vector_norm(xp.zeros((2, 0)), axis=1, ord=order), np.zeros(2))


@pytest.mark.parametrize("dtype", ["bfloat16", "complex128"])
@pytest.mark.parametrize("order", ["fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf])
def test_matrix_norm(device, dtype, order):
    a = sample((2, 3, 4), dtype)
    want = np.linalg.matrix_norm(double(a), ord=order, keepdims=True)
    assert_close(xp.linalg.matrix_norm(xp.asarray(a), ord=order, keepdims=True), want, real_dtype(dtype))


FUSING = {
    "vecdot": lambda lib, x: lib.vecdot(x * 2, x) + 1,
    "vector_norm": lambda lib, x: lib.linalg.vector_norm(x * 2, axis=0) + 1,
    "frobenius": lambda lib, x: lib.linalg.matrix_norm(x * 2) + 1,
    "outer": lambda lib, x: lib.linalg.outer(x[0], x[1]) + 1,
    "cross": lambda lib, x: lib.linalg.cross(x[:, :3], x[:, 3:6]) + 1,
    "trace": lambda lib, x: lib.linalg.trace(x * 2) + 1,
    "diagonal": lambda lib, x: lib.linalg.diagonal(x * 2) + 1,
}


@pytest.mark.parametrize("name", FUSING)
def test_runs_in_one_kernel_with_its_neighbours(fusing_device, name):
    a = sample((20, 30), "float32")
    x = xp.asarray(a, copy=True)
    with xp.profile() as work:
        result = FUSING[name](xp, x)
        xp.evaluate(result)
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert_close(result, FUSING[name](np, double(a)), "float32")


@pytest.mark.parametrize("function", [lambda x: xp.vecdot(x, x), lambda x: xp.linalg.vector_norm(x, axis=-1)])
def test_shared_memory_is_read_at_once_in_one_kernel(fusing_device, function):
    a = np.ones((20, 64), np.float16)
    x = xp.asarray(a)
    want = np.asarray(function(xp.asarray(a, copy=True)))
    with xp.profile() as work:
        result = function(x)
        a[...] = 0
        assert_same(result, want)
    assert work.kernels == 1


def test_integer_matmul_on_the_gpu_back_end_is_one_kernel():
    a = sample((20, 20), "uint32")
    x = xp.asarray(a, device="triton-interpreter")
    with xp.profile() as work:
        assert_same(x @ x, a @ a)
    assert (work.kernels, work.fallbacks) == (1, 0)


@pytest.mark.parametrize("dtype", FLOATING)
def test_results_that_are_unique(device, dtype):
    a, b = positive_definite(dtype), sample((4, 2), dtype)
    x, y, wide = xp.asarray(a), xp.asarray(b), double(a)
    for name in ("cholesky", "det", "inv", "pinv"):
        assert_close(getattr(xp.linalg, name)(x), getattr(np.linalg, name)(wide), dtype)
    for name in ("eigvalsh", "svdvals"):
        assert_close(getattr(xp.linalg, name)(x), getattr(np.linalg, name)(wide), real_dtype(dtype))
    sign, logabsdet = xp.linalg.slogdet(x[:, ::-1, [0, 1, 3, 2]])
    assert_close(sign, -np.ones(2), dtype)
    assert_close(logabsdet, np.linalg.slogdet(wide).logabsdet, real_dtype(dtype))
    assert_close(xp.linalg.solve(x, y), np.linalg.solve(wide, double(b)), dtype)
    assert_close(xp.linalg.solve(x, y[:, 0]), np.linalg.solve(wide, double(b)[:, 0]), dtype)
    assert_close(xp.linalg.pinv(y.T), np.linalg.pinv(double(b).T), dtype)
    for n in (-2, 0, 1, 3):
        assert_close(xp.linalg.matrix_power(x, n), np.linalg.matrix_power(wide, n), dtype)


@pytest.mark.parametrize("dtype", FLOATING)
def test_factors_multiply_back(device, dtype):
    def assert_near(got, want):
        eps = float(ml_dtypes.finfo(dtype).eps)
        np.testing.assert_allclose(got, want, atol=(32 if eps < 1e-6 else 4) * eps * np.max(np.abs(want)))

    a, h = sample((2, 4, 3), dtype), positive_definite(dtype)
    for mode, columns in (("reduced", 3), ("complete", 4)):
        q, r = xp.linalg.qr(xp.asarray(a), mode=mode)
        assert (q.shape, q.dtype, r.dtype) == ((2, 4, columns), dtype, dtype)
        assert_near(double(q) @ np.triu(double(r)), double(a))
        u, s, vh = xp.linalg.svd(xp.asarray(a), full_matrices=mode == "complete")
        assert (u.shape, u.dtype, s.dtype) == (q.shape, dtype, real_dtype(dtype))
        assert_near(double(u)[..., :3] * double(s)[:, None] @ double(vh), double(a))
    w, v = xp.linalg.eigh(xp.asarray(h))
    assert (w.dtype, v.dtype) == (real_dtype(dtype), dtype)
    assert_near(double(v) * double(w)[:, None] @ double(v).conj().mT, double(h))
    w, v = xp.linalg.eig(xp.asarray(h))
    assert w.dtype == v.dtype == (xp.complex128 if real_dtype(dtype) == "float64" else xp.complex64)
    assert_near(double(v) * double(w)[:, None], double(h) @ double(v))
    assert_near(np.sort(double(xp.linalg.eigvals(xp.asarray(h))).real), np.linalg.eigvalsh(double(h)))


@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_reads_the_triangle_that_numpy_does(device, upper):
    a = positive_definite("complex128")
    a = np.triu(a) if upper else np.tril(a)
    got = xp.linalg.cholesky(xp.asarray(a), upper=upper)
    assert_close(got, np.linalg.cholesky(a, upper=upper), "complex128")


def test_solve_takes_a_matrix_as_a_matrix_whatever_the_stack(device):
    a, b = positive_definite("float64", (4,)), sample((4, 4), "float32")
    assert_close(xp.linalg.solve(xp.asarray(a), xp.asarray(b)), np.linalg.solve(a, b), "float64")


def test_integer_matrices(device):
    a = np.array([[2, 1], [1, 1]], np.uint32)
    x = xp.asarray(a)
    assert_same(xp.linalg.matrix_power(x, 45), np.linalg.matrix_power(a, 45))
    assert_close(xp.linalg.matrix_power(x, -1), np.linalg.inv(a), "float64")
    assert_close(xp.linalg.solve(x, x[0]), np.linalg.solve(a, a[0]), "float64")


def test_rank_and_pseudo_inverse_cut_at_rtol(device):
    a = np.stack([np.diag([4.0, 1.0, 1e-20])] * 3)
    x, rtol = xp.asarray(a), np.array([0.0, 0.1, 0.25])
    assert_same(xp.linalg.matrix_rank(x), [2, 2, 2])
    assert_same(xp.linalg.matrix_rank(x, rtol=0.5), [1, 1, 1])
    assert_same(xp.linalg.matrix_rank(x, rtol=xp.asarray(rtol)), [3, 2, 1])
    want = np.linalg.pinv(a[1:], rtol=rtol[1:])
    assert_close(xp.linalg.pinv(x[1:], rtol=xp.asarray(rtol[1:])), want, "float64")
    assert_same(xp.linalg.pinv(xp.zeros((2, 3))), np.zeros((3, 2)))


@pytest.mark.parametrize("shape", [(0, 2, 2), (2, 0, 0)])
def test_empty_stacks_and_matrices(device, shape):
    for name in ("cholesky", "det", "eigh", "inv", "pinv", "qr", "slogdet", "svd", "svdvals"):
        got, want = getattr(xp.linalg, name)(xp.ones(shape)), getattr(np.linalg, name)(np.ones(shape))
        for part, expected in zip(got, want) if isinstance(got, tuple) else [(got, want)]:
            assert_same(part, expected)
    assert_same(xp.linalg.matrix_rank(xp.ones(shape)), np.zeros(shape[0], np.int64))
    assert xp.linalg.eigvals(xp.ones(shape)).shape == shape[:2]


def test_results_are_fresh_and_contiguous(device):
    x = xp.asarray(positive_definite("float64", ()))
    before = np.array(x)
    for result in (xp.linalg.matrix_power(x, 1), xp.linalg.inv(x), *xp.linalg.svd(x)):
        xp.reshape(result, (-1,), copy=False)[...] = 0
    assert_same(x, before)


ones = np.ones
BAD_CALLS = [
    ("matmul", (ones(()), ones(2)), {}, ValueError),
    ("matmul", (ones((2, 3)), ones((2, 3))), {}, ValueError),
    ("matmul", (ones((2, 1, 1)), ones((3, 1, 1))), {}, ValueError),
    ("matrix_transpose", (ones(2),), {}, ValueError),
    ("tensordot", (ones((2, 3)), ones((3, 2))), {}, ValueError),
    ("vecdot", (ones(3), ones(1)), {}, ValueError),
    ("vecdot", (ones(3), ones(3)), {"axis": 1}, np.exceptions.AxisError),
    ("cross", (ones(2), ones(2)), {}, ValueError),
    ("outer", (ones((2, 2)), ones(2)), {}, ValueError),
    ("trace", (ones(2),), {}, ValueError),
    ("vector_norm", (ones(2),), {"ord": "fro"}, ValueError),
    ("vector_norm", (ones(0),), {"ord": -math.inf}, ValueError),
    ("matrix_norm", (ones((2, 2)),), {"ord": 3}, ValueError),
    ("matrix_power", (ones((2, 2)), 0.5), {}, TypeError),
    ("matrix_power", (ones((2, 2)), -1), {}, np.linalg.LinAlgError),
    ("det", (ones((2, 3)),), {}, np.linalg.LinAlgError),
    ("qr", (ones(2),), {}, np.linalg.LinAlgError),
    ("qr", (ones((2, 2)),), {"mode": "both"}, ValueError),
    ("inv", (ones((2, 2)),), {}, np.linalg.LinAlgError),
    ("cholesky", (-ones((2, 2)),), {}, np.linalg.LinAlgError),
    ("solve", (ones((2, 2)), ones(2)), {}, np.linalg.LinAlgError),
    ("solve", (np.eye(2), ones(3)), {}, ValueError),
    ("svd", (np.full((2, 2), np.nan),), {}, np.linalg.LinAlgError),
    ("eigvals", (np.full((2, 2), np.inf),), {}, np.linalg.LinAlgError),
]


@pytest.mark.parametrize(("name", "arguments", "options", "error"), BAD_CALLS)
def test_bad_input_raises_what_numpy_does(device, name, arguments, options, error):
    with pytest.raises(error):
        getattr(np.linalg, name)(*arguments, **options)
    ours = [xp.asarray(each) if isinstance(each, np.ndarray) else each for each in arguments]
    with pytest.raises(error, match=f"^{name}: "):
        getattr(xp.linalg, name)(*ours, **options)


def test_pytorch_settings_do_not_lower_a_product(device):
    a = sample((64, 64), "float32")
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cuda" if device == "cuda" else "cpu", dtype=torch.bfloat16):
            got = xp.asarray(a) @ xp.asarray(a)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert_close(got, double(a) @ double(a), "float32")
