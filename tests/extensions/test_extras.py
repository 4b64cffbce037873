"""The functions beyond the standard, against NumPy's."""

import itertools

import numpy as np
import pytest

import shadowarray as xp
from tests.comparing import assert_agrees, assert_same, ours, sample

NAN_REDUCTIONS = [
    "nansum",
    "nanprod",
    "nanmean",
    "nanvar",
    "nanstd",
    "nanmax",
    "nanmin",
    "nanmedian",
    "median",
]
PAD_MODES = ["constant", "edge", "wrap", "reflect", "symmetric"]
SUBSCRIPTS = [
    "ij->ji", "ii", "ii->i", "iij->j", "ij->", "ij,jk", "ij,kj->ki", "ij,j", "i,i", "i,j", "ij,ij->ij", ",ij",
    "bij,bjk->kib", "ijk,jl->il", "Zi,ia", "ij,jk,kl->il", "ij,ij,ij->j", "ij,kl,jk,li", "iaj,jab->bia",
    "ie,ej", "ai,ja->iaj", " i j , j -> i ",
]  # fmt: skip
SIZES = {"i": 3, "j": 4, "k": 5, "l": 2, "b": 2, "Z": 2, "a": 1, "e": 0}


def with_gaps(dtype):
    x = sample((3, 4, 5), dtype, nans=True)
    if x.dtype.kind in "fc":
        x[1, 2] = np.nan
        x[2] = sample((4, 5), dtype)
    return x


@pytest.mark.parametrize("name", NAN_REDUCTIONS)
@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "float32", "float64", "complex64"])
def test_nan_reductions(name, dtype):
    x = with_gaps(dtype)
    if dtype == "complex64" and name in ("nanmax", "nanmin", "nanmedian", "median"):
        with pytest.raises(TypeError, match=f"{name}: got dtype complex64"):
            getattr(xp, name)(ours(x))
        return
    # In float16, NumPy's running product overflows.
    x = x[:, :2, :2] if (name, dtype) == ("nanprod", "float16") else x
    for arguments in ("", ", -1", ", (0, 2), keepdims=True", ", axis=0"):
        assert_agrees(f"lib.{name}(x{arguments})", {"x": x})


@pytest.mark.parametrize(
    "expression",
    [
        *(f"lib.{name}(x, 2)" for name in NAN_REDUCTIONS),
        "lib.nancumsum(x), lib.nancumprod(x, 1), lib.nanargmax(x[2:], 1), lib.nanargmin(x)",
        *(f"lib.pad(x, ((0, 0), (1, 0), (2, 7)), {mode!r})" for mode in [*PAD_MODES, "maximum"]),
        "lib.einsum('bij,bkj->ikb', x, x), lib.einsum('bij,bij->b', x, x), lib.einsum('ij,kj', i, i)",
        "lib.bincount(i[0]), lib.bincount(i[1], x[2, 0], 9), lib.diag(i[0], 1)",
        "lib.put_along_axis(x[2], i[:, :1] % 5, 7.0, 1), lib.logspace(-1, 2, 7)",
        "lib.sum(lib.lib.stride_tricks.sliding_window_view(x * 2, (2, 3), (1, 2)), axis=(3, 4))",
        "lib.quantile(x[2], 0.3, 1), lib.gradient(x[2], axis=0), lib.cross(x[2, :, :3], x[2, :, 2:])",
    ],
)
def test_on_every_device(expression, device):
    assert_agrees(expression, {"x": with_gaps("float32"), "i": sample((4, 5), "uint8")})


@pytest.mark.parametrize(
    "expression",
    [
        "lib.nanvar(x, 2, ddof=3), lib.nanstd(x, ddof=0.5), lib.nanmean(x, 0, 'float32')",
        "lib.nansum(x[:0], 0)",
        "lib.nanmean(x[:0], 0), lib.median(x[:0], 0), lib.median(x[:, :0], 0), lib.median(x[2, 0, 0])",
        "lib.nanmax(x * np.inf, 0), lib.nanmin(x * np.inf, 0), lib.nanvar(x * np.inf)",
        "lib.median(x[2] * np.inf, 0)",
        "lib.median(lib.full(3, 1e308)), lib.nanargmax(x[2], keepdims=True), lib.nancumsum(x[2, 0, 0])",
        "lib.pad(x, 1, constant_values=((1, 2), (3, 4), (5, np.nan)))",
        "lib.pad(x, [[1], [0], [2]]), lib.pad(x, 0)",
        "lib.pad(i, (1, 2), constant_values=2.7), lib.pad(x[:0], 1), lib.pad(x[0, 0, 0], 1)",
        "lib.pad(i > 2, 1)",
        "lib.pad(x[2], 2, 'reflect', reflect_type='odd'), lib.pad(x[2], 2, 'linear_ramp', end_values=4)",
        "lib.einsum('...j,...j', x, x[0, :1]), lib.einsum('i...->...', x), lib.einsum('i...j,j', x, x[2, 0])",
        "lib.einsum(x, [0, 1, 2], x[2], [1, 2], [0]), lib.einsum(x, [..., 30], x[2], [2, 30])",
        "lib.einsum('ij,kj', i, i, dtype='float64'), lib.einsum('ij,j', i, x[2, 0])",
        "lib.einsum('i,i', i[0], [2] * 5)",
        "lib.bincount(i[0, :0], minlength=2), lib.bincount(i[0] > 2), lib.bincount(i[0], i[1])",
        "lib.put_along_axis(x[0], i[0, :1], [9.0], None)",
        "lib.put_along_axis(x[1], i[:1, :1] % 4, x[2, :1], 0)",
        "lib.logspace(0, 5, 5, False, 2, 'int64'), lib.logspace(0, 1), lib.logspace(1j, 2, 3)",
        "lib.logspace(0, 1, 0)",
        "lib.cumsum(i), lib.cumprod(i, 1, 'float32'), lib.transpose(x), lib.transpose(x, (1, 2, 0))",
        *(
            f"lib.lib.stride_tricks.sliding_window_view(x[::-1], {arguments})"
            for arguments in ("(1, 4, 2)", "(2, 2), (2, 2)", "0, 0")
        ),
    ],
)
def test_corners(expression, fusion_mode):
    assert_agrees(expression, {"x": with_gaps("float64"), "i": sample((4, 5), "uint8")})


@pytest.mark.parametrize("mode", PAD_MODES)
def test_pad_by_less_and_more_than_the_size(mode):
    for size, before, after in itertools.product((1, 2, 3, 5), (0, 1, 4, 11), (0, 2, 12)):
        assert_agrees(f"lib.pad(x, ({before}, {after}), {mode!r})", {"x": sample((size, 3))})


def test_bincount_of_an_empty_list():
    assert_same(xp.bincount([], minlength=2), np.zeros(2, int))


def test_pad_takes_a_dict_of_axes():
    assert_same(
        xp.pad(xp.ones((1, 2, 3)), {-1: (1, 2), 0: 1}), np.pad(np.ones((1, 2, 3)), [(1, 1), (0, 0), (1, 2)])
    )


@pytest.mark.parametrize("subscripts", SUBSCRIPTS)
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex128"])
def test_einsum(subscripts, dtype):
    terms = subscripts.replace(" ", "").partition("->")[0].split(",")
    inputs = [sample([SIZES[label] for label in term], dtype, seed=k) for k, term in enumerate(terms)]
    found = xp.einsum(subscripts, *map(ours, inputs))
    wide = "float64" if dtype == "float16" else dtype
    assert_same(found, np.einsum(subscripts, *(x.astype(wide) for x in inputs)).astype(dtype))
    assert found.flags.c_contiguous or len(terms) == 1


def test_einsum_gives_a_view_only_where_numpy_does():
    assert_agrees("lib.einsum('ii->i', x).fill(1), lib.einsum('ai->i', x[:1]).fill(2)", {"x": sample((3, 3))})


def test_einsum_sends_matrix_products_to_blas_in_a_good_order():
    a, v = sample((300, 300)), sample(300)
    x = ours(a)
    with xp.profile() as product:
        xp.evaluate(xp.einsum("ij,kj->ik", x, x))
    assert (product.kernels, product.fallbacks) == (0, 1)
    with xp.profile() as chain:
        found = np.asarray(xp.einsum("ij,jk,k", x, x, ours(v)))
    assert "matmul" not in repr(chain)
    np.testing.assert_allclose(found, a @ (a @ v), atol=1e-10)


@pytest.mark.parametrize(
    "expression",
    [
        *(f"xp.{name}(x * 2, 1)" for name in ("nansum", "nanmean", "nanmax", "nanstd", "nancumsum")),
        "xp.pad(x * 2, 1) + 1",
        "xp.pad(x, 3, 'reflect') + 1",
        "xp.einsum('ij,ij->i', x * 2, x)",
        "xp.mean(xp.lib.stride_tricks.sliding_window_view(x, 5, 1), axis=2)",
        "xp.logspace(0, 1, 50_000) + 1",
    ],
)
def test_is_one_kernel(expression):
    xp.set_fusion("always")
    x = ours(sample((200, 300), nans=True))
    with xp.profile() as work:
        xp.evaluate(eval(expression, {"xp": xp, "x": x}))
    assert (work.kernels, work.fallbacks) == (1, 0)


def test_shared_memory_fuses_within_a_call():
    held = sample((200, 300), nans=True)
    with xp.profile() as work:
        found = xp.nanstd(held, 1)
    assert work.kernels == 1
    assert_same(found, np.nanstd(held, 1))


def test_put_along_no_axis_counts_in_c_order_in_any_layout():
    x = xp.zeros((2, 2))
    xp.put_along_axis(x.T, xp.asarray([1]), 5.0, None)
    assert x.tolist() == [[0, 0], [5, 0]]


def test_nanvar_survives_a_large_mean():
    x = xp.asarray([1e15, xp.nan, 1e15 + 1, 1e15 + 1])
    assert float(xp.nanvar(x)) == pytest.approx(2 / 9, rel=1e-15)
    assert float(xp.nanvar(x, correction=1)) == pytest.approx(1 / 3, rel=1e-15)
    assert float(xp.nanvar(xp.asarray([1e200, 3e200, 4e200]))) == xp.inf
    assert float(xp.nanvar(xp.asarray([1e7, xp.nan, 1e7 + 1, 1e7 + 2, 1e7 + 5], dtype=xp.float32))) == 3.5


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("xp.nansum(x, 2)", IndexError, "nansum: axis 2"),
        ("xp.nanmean(x, dtype=int)", TypeError, "nanmean: got dtype int64"),
        ("xp.nanmax(x[:0])", ValueError, "nanmax: .* no elements"),
        ("xp.nanargmin(x * xp.nan, 1)", ValueError, "nanargmin: .* only NaNs"),
        ("xp.pad(x, -1)", ValueError, "pad: .* negative"),
        ("xp.pad(x, 1.0)", TypeError, "pad: .* integers"),
        ("xp.pad(x, (1, 2, 3))", ValueError, "pad: pad_width must be"),
        ("xp.pad(x[:0], 1, 'wrap')", ValueError, "pad: axis 0 is empty"),
        ("xp.pad(x, 1, 'edge', constant_values=1)", ValueError, "constant_values"),
        ("xp.pad(x, 1 << 40)", ValueError, "pad: .* too big"),
        ("xp.einsum('ij')", ValueError, "einsum: give"),
        ("xp.einsum('i.j', x)", ValueError, "einsum: 'i.j' is not like"),
        ("xp.einsum('ij,ij', x)", ValueError, "describes 2 arrays"),
        ("xp.einsum('i', x)", ValueError, "does not fit"),
        ("xp.einsum('ij->k', x)", ValueError, "only the operands' letters"),
        ("xp.einsum('...j->j', x)", ValueError, "their ..."),
        ("xp.einsum('ii', x)", ValueError, "two sizes"),
        ("xp.einsum('ij,jk', x, x)", ValueError, "3 != 2"),
        ("xp.einsum(x, [0, 52])", ValueError, "from 0 to 51"),
        ("xp.einsum('ij', x, dtype=int)", TypeError, "cannot hold"),
        ("xp.bincount(x[0])", TypeError, "bincount: got dtype float64"),
        ("xp.bincount(i)", ValueError, "one axis"),
        ("xp.bincount(-i[0])", ValueError, "negative"),
        ("xp.bincount(i[0] << 60)", ValueError, "too big"),
        ("xp.bincount(xp.astype(-i[0], xp.uint64))", ValueError, "too big"),
        ("xp.nanstd(x, ddof=1, correction=1)", ValueError, "only one"),
        ("xp.bincount(i[0], x)", ValueError, "shape of x"),
        ("xp.put_along_axis(x, i * 3, 0, 1)", IndexError, "put_along_axis: index 3"),
        ("xp.put_along_axis(x, x, 0, 1)", IndexError, "integers"),
        ("xp.put_along_axis(x, i[0], 0, 1)", ValueError, "equally many"),
        ("xp.put_along_axis([0], i[0], 0, 0)", TypeError, "shadowarray array"),
        ("xp.diag(x[None])", ValueError, "a vector or a matrix"),
        ("xp.logspace(0, 1, axis=1)", np.exceptions.AxisError, "logspace"),
        ("window(x, 4, 1)", ValueError, "does not fit"),
        ("window(x, 2)", ValueError, "one size for each"),
        ("window(x, 2, 1, writeable=True)", ValueError, "cannot be writeable"),
        ("window(x, 2, 1).fill(0)", ValueError, "read-only"),
    ],
)
def test_errors(expression, error, message):
    names = {"x": xp.ones((2, 3)), "i": xp.ones((2, 3), dtype=int)}
    with pytest.raises(error, match=message):
        eval(expression, {"xp": xp, "window": xp.lib.stride_tricks.sliding_window_view, **names})
