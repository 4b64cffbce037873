"""The gradients of reductions, index maps, linear algebra and transforms agree with PyTorch's."""

import numpy as np
import pytest
import torch

import shadowarray as xp
from shadowarray._autodiff import reductions
from shadowarray._ir import reducers, variance
from shadowarray._ir.dtypes import KIND, float64, int32
from tests.autodiff.support import assert_agrees, values

CUBE = values(3, 4, 5)
TIES = np.array([[1.0, 3.0, 3.0, 0.0], [0.0, 0.0, 2.0, -1.0], [2.0, 2.0, 2.0, 2.0], [0.0, 0.0, 0.0, 0.0]])
HOLES = np.array([[1.0, np.nan, 3.0, -2.0], [np.nan, 0.5, np.nan, 4.0], [2.0, -1.0, 5.0, 0.25]])


def test_every_reducer_that_gives_a_float_has_a_rule():
    traced = [variance.variance(float64, root) for root in (False, True)]
    options = {"extreme": [(True,), (False,)], "position_of_extreme": [(True, int32)]}
    for name, function in vars(reducers).items():
        if hasattr(function, "cache_info") and name not in ("logical", "running"):
            traced += [function(float64, *each) for each in options.get(name, [()])]
    assert {each.name for each in traced if KIND[each.dtype] == "f"} == set(reductions.RULES)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "max", "min", "var", "std"])
@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (1, True), ((0, 2), False)])
def test_reductions(name, axis, keepdims):
    assert_agrees(lambda xp, x: getattr(xp, name)(x, axis=axis, keepdims=keepdims), CUBE, order=2)


@pytest.mark.parametrize("name", ["max", "min", "prod", "std", "var", "cumulative_prod"])
def test_ties_and_zeros(name):
    assert_agrees(lambda xp, x: getattr(xp, name)(x, axis=1), TIES, order=1 if name == "std" else 2)


@pytest.mark.parametrize("name", ["max", "sum", "mean", "var"])
def test_reductions_of_nan(name):
    assert_agrees(lambda xp, x: getattr(xp, name)(x, axis=1), HOLES)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "cumulative_sum", "cumulative_prod"])
def test_complex_reductions(name):
    assert_agrees(lambda xp, z: getattr(xp, name)(z, axis=0), values(5, 3, complex=True), order=2)


def _nan_rows(reduce):
    return lambda x: torch.stack([reduce(row[~row.isnan()]) for row in x])


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("nansum", lambda x: torch.nansum(x, 1)),
        ("nanmean", lambda x: torch.nanmean(x, 1)),
        ("nanprod", _nan_rows(torch.prod)),
        ("nanmax", _nan_rows(torch.max)),
        ("nanmin", _nan_rows(torch.min)),
        ("nanvar", _nan_rows(lambda row: row.var(correction=0))),
        ("nanstd", _nan_rows(lambda row: row.std(correction=0))),
        ("nanmedian", _nan_rows(lambda row: row.quantile(0.5))),
        ("nancumsum", lambda x: x.nan_to_num(0).cumsum(1)),
        ("nancumprod", lambda x: x.nan_to_num(1).cumprod(1)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_reductions_that_skip_nan(name, theirs):
    assert_agrees(lambda xp, x: getattr(xp, name)(x, axis=1), HOLES, theirs=theirs, order=2)


def _windows(x, shape):
    return xp.lib.stride_tricks.sliding_window_view(x, shape)


def _padded(mode):
    widths = ((0, 0), (1, 2), (3, 1))
    positions = np.pad(np.arange(CUBE.size).reshape(CUBE.shape), widths, mode)
    return lambda xp, x: xp.pad(x, widths, mode), lambda x: x.reshape(-1)[positions]


INDICES = np.array([[0, 2, 2], [-1, 0, 2]])
LINES = np.random.default_rng(0).integers(0, 4, (3, 6, 5))
# A function of `CUBE`, or a pair of ours and PyTorch's.
ARRANGEMENTS = {
    "slices": lambda xp, x: x[1:, ::2, 1:-1] * x[:-1, 1::2, 2:],
    "halves": lambda xp, x: x[:, :2] * x[:, 2:],
    "element": lambda xp, x: x[1, 2, 3] * x[0, ..., None],
    "flat slice": lambda xp, x: xp.reshape(x, (-1,))[7:41:3],
    "flip": lambda xp, x: xp.flip(x, axis=(0, 2))[:, 1:],
    "transpose": lambda xp, x: xp.reshape(xp.permute_dims(x, (2, 0, 1)), (10, 6)),
    "broadcast": lambda xp, x: xp.broadcast_to(x[:, :1], (2, 3, 6, 5)),
    "rows": lambda xp, x: [row * row for row in xp.unstack(xp.reshape(x, (20, 3)))],
    "diagonal": lambda xp, x: xp.linalg.diagonal(x, offset=1),
    "trace": lambda xp, x: xp.linalg.trace(x),
    "windows": (
        lambda xp, x: _windows(x, (2, 3, 2)),
        lambda x: x.unfold(0, 2, 1).unfold(1, 3, 1).unfold(2, 2, 1),
    ),
    "concat": lambda xp, x: xp.concat([x, x[:, :0], 2 * x[:, 1:]], axis=1),
    "many pieces": lambda xp, x: xp.stack([x[0] * number for number in range(11)], axis=1),
    "nested list": (lambda xp, x: xp.asarray([x[0, 0, 0], x[1, 1, 1]]), lambda x: x[[0, 1], [0, 1], [0, 1]]),
    "roll": lambda xp, x: xp.roll(x, (1, -2), axis=(0, 2)),
    "tile": lambda xp, x: xp.tile(x, (2, 1, 2)),
    "repeat": (lambda xp, x: xp.repeat(x, xp.asarray([2, 0, 3]), axis=0), lambda x: x[[0, 0, 2, 2, 2]]),
    "triangles": lambda xp, x: xp.tril(x) + 2 * xp.triu(x, k=2),
    "meshgrid": lambda xp, x: xp.meshgrid(x[0, 0], x[1, :, 0]),
    "diff": lambda xp, x: xp.diff(x, n=2),
    "take": (lambda xp, x: xp.take(x, xp.asarray(INDICES), axis=1), lambda x: x[:, INDICES]),
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, xp.asarray(LINES), axis=1),
    "two index arrays": lambda xp, x: x[xp.asarray(INDICES), :, xp.asarray(INDICES[:1])],
    "mask": lambda xp, x: x[x > 0],
    "sort": lambda xp, x: xp.sort(x, axis=1, descending=True),
    "unique": (lambda xp, x: xp.unique_values(x), lambda x: x.reshape(-1).sort().values),
    "median": (lambda xp, x: xp.median(x, axis=1), lambda x: x.quantile(0.5, 1)),
    "cumulative_sum": lambda xp, x: xp.cumulative_sum(x, axis=1, include_initial=True),
    "cumulative_prod": lambda xp, x: xp.cumulative_prod(x, axis=2),
    "correction": lambda xp, x: xp.std(x, axis=2, correction=1),
    "pad": (lambda xp, x: xp.pad(x, 1, constant_values=7), lambda x: torch.nn.functional.pad(x, (1,) * 6)),
    **{f"pad {mode}": _padded(mode) for mode in ("edge", "wrap", "reflect", "symmetric")},
    "scaled_sum": (
        lambda xp, x: xp.scaled_sum([x[0], x[1], x[2, 0]], [2, x[0, 0, 0], -1]),
        lambda x: 2 * x[0] + x[0, 0, 0] * x[1] - x[2, 0],
    ),
    "einsum": lambda xp, x: [xp.einsum("ijk,ilk,jl->jk", x, x, x[0, :, :4]), xp.einsum("iij->j", x[:, :3])],
    "tensordot": lambda xp, x: xp.tensordot(x, x, axes=((0, 2), (0, 2))),
    "vecdot": lambda xp, x: xp.vecdot(x, x[0]),
    "cross": lambda xp, x: xp.linalg.cross(x[..., :3], x[..., 2:]),
    "outer": lambda xp, x: xp.linalg.outer(x[0, 0], x[1, :, 1]),
}


def _check_arrangement(name, x, **options):
    case = ARRANGEMENTS[name]
    ours, theirs = case if isinstance(case, tuple) else (case, None)
    # The cube makes the second order depend on the transpose's own derivative.
    assert_agrees(
        lambda xp, x: ours(xp, x * x * x),
        x,
        theirs=theirs and (lambda x: theirs(x * x * x)),
        tolerance=1e-9,
        **options,
    )


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_arrangements_to_second_order(name):
    _check_arrangement(name, CUBE, order=2)


@pytest.mark.parametrize(
    "name",
    ["slices", "halves", "rows", "diagonal", "concat", "take", "take_along_axis", "sort", "cumulative_prod"],
)
def test_arrangements_when_fused(name, fusing_device):
    _check_arrangement(name, CUBE)


def test_complex_parts_and_gathers(device):
    def f(xp, z):
        return xp.real(z)[1:] * xp.imag(z)[:-1], z[xp.asarray(INDICES)], xp.std(xp.imag(z))

    assert_agrees(f, values(3, 4, complex=True))


def test_the_sum_of_a_gather_is_accurate_in_float32(fusing_device):
    positions = xp.zeros(1 << 12, dtype=xp.int64)
    gradient = xp.grad(lambda x: xp.sum(x[positions] * 0.1))(xp.ones(2, dtype=xp.float32))
    assert np.asarray(gradient).tolist() == [float(np.float32(0.1)) * (1 << 12), 0]


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize(
    "shapes",
    [((3,), (3,)), ((3,), (2, 3, 4)), ((2, 4, 3), (3,)), ((2, 4, 3), (3, 5)), ((2, 1, 4, 3), (5, 3, 2))],
    ids=str,
)
def test_matmul(shapes, complex):
    assert_agrees(lambda xp, a, b: a @ b, *[values(*each, complex=complex) for each in shapes], order=2)


def _h(xp, x):
    return xp.conj(x).mT


def _eig(xp, x):
    """What does not depend on the order of the eigenvalues, or on the phases of the vectors."""
    eigenvalues, vectors = xp.linalg.eig(x)
    return (vectors * xp.exp(eigenvalues)[..., None, :]) @ _h(xp, vectors)


def _eigh(xp, x):
    eigenvalues, vectors = xp.linalg.eigh(x + _h(xp, x))
    return eigenvalues, xp.abs(vectors)


def _svd(xp, x):
    u, singular, vh = xp.linalg.svd(x, full_matrices=False)
    return singular, xp.abs(u), (u * xp.exp(singular)[..., None, :]) @ vh


SQUARE = {
    "inv": lambda xp, x: xp.linalg.inv(x),
    "det": lambda xp, x: xp.linalg.det(x),
    "slogdet": lambda xp, x: xp.linalg.slogdet(x),
    "solve": lambda xp, x: xp.linalg.solve(x[0], x[..., :2] * 2),
    "solve vector": lambda xp, x: xp.linalg.solve(x, x[0, 0]),
    "cholesky": lambda xp, x: xp.linalg.cholesky(x @ _h(xp, x)),
    "cholesky upper": lambda xp, x: xp.linalg.cholesky(x @ _h(xp, x), upper=True),
    "matrix_power": lambda xp, x: xp.linalg.matrix_power(x, -3),
    "eigh": _eigh,
    "eigvalsh": lambda xp, x: xp.linalg.eigvalsh(x + _h(xp, x)),
    "eig": _eig,
    "eigvals": lambda xp, x: xp.sum(xp.exp(xp.linalg.eigvals(x)) * xp.abs(xp.linalg.eigvals(x)), axis=-1),
}
ANY_SHAPE = {
    "svd": _svd,
    "svdvals": lambda xp, x: xp.linalg.svdvals(x),
    "pinv": lambda xp, x: xp.linalg.pinv(x),
    "qr": lambda xp, x: xp.linalg.qr(x),
}


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("name", SQUARE)
def test_square_matrices(name, complex):
    assert_agrees(SQUARE[name], values(2, 3, 3, complex=complex) + 2 * np.eye(3), order=2, tolerance=1e-8)


@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("shape", [(2, 3, 3), (4, 2), (2, 4)], ids=str)
@pytest.mark.parametrize("name", ANY_SHAPE)
def test_rectangular_matrices(name, shape, complex):
    assert_agrees(ANY_SHAPE[name], values(*shape, complex=complex), order=2, tolerance=1e-8)


def test_library_routines_on_every_device(fusing_device):
    def f(xp, x):
        return xp.linalg.solve(x, x.mT @ x), xp.linalg.slogdet(x).logabsdet, xp.fft.irfft(xp.fft.rfft(x) ** 2)

    assert_agrees(f, values(4, 4), tolerance=1e-9)


def test_singular_and_degenerate_matrices():
    singular = np.array([[[1.0, 2.0], [2.0, 4.0]], [[0.0, 0.0], [0.0, 0.0]], [[3.0, 1.0], [0.0, 2.0]]])

    def by_definition(x):
        return x[:, 0, 0] * x[:, 1, 1] - x[:, 0, 1] * x[:, 1, 0]

    assert_agrees(SQUARE["det"], singular, theirs=by_definition)
    assert_agrees(ANY_SHAPE["pinv"], np.eye(3))
    assert_agrees(ANY_SHAPE["pinv"], singular[0])
    assert_agrees(SQUARE["cholesky"], np.eye(3))
    gradient = np.asarray(xp.grad(lambda x: xp.sum(xp.linalg.slogdet(x).logabsdet))(xp.asarray(singular)))
    assert np.isfinite(gradient).all(axis=(1, 2)).tolist() == [False, False, True]


@pytest.mark.parametrize("name", ["svd", "qr"])
def test_the_spare_columns_of_a_full_factorisation_are_refused(name):
    def factor(xp, x):
        return xp.linalg.svd(x)[0] if name == "svd" else xp.linalg.qr(x, mode="complete")[0]

    def reduced(x):
        return (torch.linalg.svd(x, full_matrices=False) if name == "svd" else torch.linalg.qr(x))[0].abs()

    assert_agrees(lambda xp, x: xp.abs(factor(xp, x)[:, :2]), values(4, 2), theirs=reduced)
    with pytest.raises(ValueError, match=f"{name}: .* not unique"):
        xp.grad(lambda x: xp.sum(factor(xp, x)))(values(4, 2))


@pytest.mark.parametrize("order", [2, 1, 3, 0.5, -1.5, np.inf, -np.inf])
def test_vector_norms(order):
    def norm(xp, x):
        return xp.linalg.vector_norm(x, axis=1, ord=order)

    assert_agrees(norm, CUBE, order=2, tolerance=1e-9)
    assert_agrees(norm, values(3, 4, complex=True))
    assert_agrees(norm, TIES)


@pytest.mark.parametrize("order", ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
def test_matrix_norms(order):
    assert_agrees(lambda xp, x: xp.linalg.matrix_norm(x, ord=order), CUBE, order=2, tolerance=1e-9)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize(("n", "norm"), [(None, "backward"), (3, "ortho"), (8, "forward"), (13, "backward")])
def test_transforms_along_an_axis(name, n, norm):
    x = values(5, 2, complex=name not in ("rfft", "ihfft"))
    assert_agrees(lambda xp, x: getattr(xp.fft, name)(x * x, n=n, axis=0, norm=norm), x, order=2)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize(
    "options", [{}, {"s": (6, 2), "axes": (2, 0)}, {"s": (3, 7), "axes": (0, 1)}], ids=str
)
def test_transforms_over_axes(name, options):
    assert_agrees(lambda xp, x: xp.fft.fftshift(getattr(xp.fft, name)(x, **options)), CUBE)


@pytest.mark.parametrize("name", ["median", "nanmedian"])
def test_ties_share_the_gradient_of_a_median(name):
    rows = np.array([[0.0, 1, 1, 3], [2, 2, 2, 2], [5, 1, 1, 3], [4, 1, 2, 3], [-np.inf, 1, 1, np.inf]])
    want = np.array([[0, 2, 2, 0], [1, 1, 1, 1], [0, 1, 1, 2], [0, 0, 2, 2], [0, 2, 2, 0]]) / 4
    if name == "nanmedian":
        rows, want = np.vstack([rows, [7, np.nan, 7, 0]]), np.vstack([want, [0.5, 0, 0.5, 0]])

    def gradient(x, axis):
        return xp.grad(lambda x: xp.sum(getattr(xp, name)(x, axis=axis)))(xp.asarray(x)).tolist()

    assert gradient(rows, 1) == want.tolist()
    assert gradient(rows.T, 0) == want.T.tolist()
    assert gradient(rows[0], None) == want[0].tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(
    ("name", "order"),
    [("vector_norm", order) for order in (2, 1, 3, 1.5, 0.5, -1, -2, np.inf, -np.inf)]
    + [("matrix_norm", order) for order in ("fro", 1, -1, np.inf, 2, -2, "nuc")],
)
def test_a_norm_of_zeros_has_a_gradient_of_zero(name, order, dtype):
    x = values(2, 3, 3).astype(dtype)
    x[0] = 0
    options = {"ord": order} | ({"axis": -1} if name == "vector_norm" else {})
    got = np.asarray(xp.grad(lambda x: xp.sum(getattr(xp.linalg, name)(x, **options)))(xp.asarray(x)))
    rest = torch.tensor(x[1], requires_grad=True)
    getattr(torch.linalg, name)(rest, **options).sum().backward()
    assert not got[0].any()
    np.testing.assert_allclose(got[1], rest.grad.numpy(), atol=1e-12)
