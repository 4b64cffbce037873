"""NumPy's own functions, ufuncs and methods, called on our arrays."""

import collections
import io
import re
import warnings

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._numpy import call, table
from shadowarray._numpy.functions import elementwise
from tests.comparing import assert_agrees, assert_same, ours, ran_on_numpy, sample
from tests.namespace.comparing import assert_agrees as assert_agrees_as_ndarray
from tests.numpy import test_heavy

DTYPES = ["bool", "int8", "uint8", "int64", "uint64", "float16", "float32", "float64", "complex128"]


def inputs_of(dtype="float64"):
    return {
        "x": sample((4, 6), dtype),
        "y": sample((4, 6), dtype, seed=1),
        "n": sample((4, 6), dtype, nans=True, seed=2),
        "v": sample(6, dtype),
        "c": sample((2, 3, 4), dtype),
        "s": sample((), dtype),
        "e": sample((0, 3), dtype),
        "q": np.array([[4, 1, 0], [1, 3, 1], [0, 1, 2]]).astype(dtype),
        "i": np.array([3, 0, 3, 1]),
        "m": sample((4, 6), "bool"),
    }


RECORDED = """
np.clip(x, min=0); np.clip(x, min=0, max=1); np.clip(x, a_min=0, a_max=y)
len(c.flat); list(x.T.flat); np.array(x.T.flat).tolist()
x.copy('F').strides; np.copy(c, 'F'); np.ones_like(c, order='F').strides; x.T.astype(x.dtype, 'C', copy=False)
x.T.astype(x.dtype, 'C', copy=False).strides; x.astype(x.dtype, copy=False) is x
np.diag(v); np.diag(v, 2); np.diag(v, -1); np.diag(x, 3); np.diag(x.T, -1); np.diag(x, -7)
np.all(x, 0); np.any(x, axis=(0, 1), keepdims=True); np.amax(x); np.amin(x, 1); np.max(n, 0)
np.min(x, axis=()); np.argmax(x); np.argmin(n, axis=1, keepdims=True); np.argsort(x, kind='stable')
np.argsort(x, None, stable=True); np.sort(n); np.sort(x, axis=None); np.sort(x, 0, 'stable')
np.searchsorted(np.sort(v), x, 'right'); np.searchsorted(np.sort(v), 0.1); np.round(x); np.around(x, 0)
np.astype(x, np.complex64); np.copy(x.T); np.atleast_1d(s); np.atleast_2d(v); np.broadcast_arrays(x, v)
np.broadcast_to(v, (2, 6)); np.clip(x, -1, 1); np.clip(x, None, 0.5); np.clip(x, y, np.float64(1))
np.clip(x, 2, 1); np.concatenate([x, y], 1); np.concatenate((x, np.ones(2, 'float32')), axis=None)
np.stack([x, m], -1); np.hstack([v, s]); np.hstack([x, y]); np.vstack([x, v]); np.count_nonzero(x, axis=0)
np.cumsum(x); np.cumprod(v); np.cumsum(x, 1, 'complex128'); np.cumulative_sum(v, include_initial=True)
np.cumulative_prod(x, axis=0); np.diff(x); np.diff(x, 2, 0); np.diff(v, prepend=0.5); np.dot(x, v)
np.dot(x, y.T); np.outer(x, v); np.tensordot(x, y); np.tensordot(c, x, 1); np.empty_like(x, shape=(0, 2))
np.zeros_like(x, 'int8'); np.ones_like(x, shape=()); np.full_like(x, 2.5); np.expand_dims(x, (0, -1))
np.flip(c, 1); np.flip(x); np.real(x); np.imag(x); np.matrix_transpose(c); np.mean(x, 0)
np.mean(x, dtype='complex128'); np.moveaxis(c, 0, -1); np.ndim(c); np.shape(c); np.size(c)
np.nonzero(x); np.where(x); np.where(m, x, 0); np.where(m, 1, 0.5); np.prod(x, 0); np.ptp(x, 1); np.ravel(x.T)
np.ravel(x, 'K'); np.repeat(x, 2); np.repeat(x, i, 0); np.reshape(x, (3, -1)); np.roll(x, 2)
np.roll(x, (1, -2), (0, 1)); np.squeeze(x[:1, :, None]); np.squeeze(x[:1], 0); np.std(x, 0, ddof=1); np.var(x)
np.var(x, 1, out=None, keepdims=True); np.sum(x); np.sum(x, 0, 'complex128'); np.take(x, i)
np.take(x, [[1], [-1]], 1); np.take_along_axis(x, i[:, None], 1); np.tile(x, 2); np.tril(x, 1); np.triu(c, -1)
np.unstack(x, axis=1); np.transpose(c); np.transpose(c, (1, 0, 2)); np.swapaxes(c, 0, 2); np.rollaxis(c, 2)
np.array_split(x, 4, 1); np.split(x, [1, 9]); np.hsplit(x, 3); np.vsplit(x, 2); np.dsplit(c, 2); np.fliplr(x)
np.flipud(x[::-1, 1::2]); np.rot90(c, 3, (2, 0)); np.diagonal(x, -1); np.diagonal(c, 1, 2, 1)
np.diagonal(x, 9); np.can_cast(x, 'float32'); np.result_type(x, 1.0, i); np.iscomplexobj(x); np.isrealobj(x)
np.bincount(i, v[:4]); np.einsum('ij,j', x, v); np.median(x, 0); np.nanmedian(n); np.nanargmax(n, 1)
np.nanargmin(n); np.nancumsum(n); np.nancumprod(n, 0); np.nanmax(n, 0); np.nanmin(n); np.nanmean(n, 1)
np.nanprod(n, 0); np.nansum(n, 1); np.nanstd(n, 1, ddof=1); np.nanvar(n); np.pad(x, 2, 'wrap')
np.put_along_axis(x, i[:, None], s, 1); np.lib.stride_tricks.sliding_window_view(x, 2, 0); np.zeros(3, like=x)
np.ones(2, 'int8', like=x); np.empty(0, like=x); np.asarray(x, like=v); np.asanyarray(x, 'complex64', like=v)
np.add(x, y, out=x); np.multiply(x, 2, x); np.add(x[1:], x[:-1], out=x[:-1]); np.float32(2) * x
np.ones(6) + x; np.ones((2, 4)) @ x; np.less([1, 0, 1, 0, 1, 0], x); np.add.reduce(x)
np.maximum.reduce(x, 1, keepdims=True); np.logical_or.reduce(x, axis=None); np.multiply.accumulate(x)
np.add.accumulate(x, 1); np.fabs(x); np.triu(v); np.sqrt(m); np.add(np.ones(6), np.ones(6), out=v); x.all()
x.any(0); x.argmax(1); x.argmin(); x.argsort(stable=True); x.astype('complex64'); x.clip(0); x.clip(max=1)
x.conj(); x.conjugate(); x.copy(); x.cumprod(0); x.cumsum(); x.diagonal(); x.dot(v); x.fill(1); x.T.flatten()
x.item(7); x.item(-1); x.item(1, 2); x.item((3, 0)); s.item(); x.max(0); x.mean(1, keepdims=True); x.min()
x.nonzero(); x.prod(0); x.ravel(); x.repeat(2, 0); x.reshape(3, 8); x.reshape((-1,)); s.reshape(()); x.round()
np.sort(v).searchsorted(s); x.sort(0); x[None].squeeze(); x.std(ddof=1); x.sum(axis=0); c.swapaxes(0, 1)
x.take(i); x.tobytes(); x.T.tobytes(); x.tolist(); s.tolist(); c.transpose(); c.transpose(1, 0, 2)
c.transpose((2, 0, 1)); x.var(0); x.view(); x.real; x.imag; x.nbytes; x.itemsize; x[::2].T.strides
divmod(x, 2); divmod(2, x); x.T.flags.f_contiguous; x.T.flags['C_CONTIGUOUS']; x[1, 2] in x; 99 in x
format(s, '.3f'); format(x); f'{s}'
np.sum(x, where=m); np.sum(x, initial=5); np.sum(x, 0, None, v); np.sum(x, 0, out=v)
np.mean(x, where=m); np.mean(x, dtype='float32'); np.var(x, correction=1); np.std(x, mean=np.float64(1))
np.nansum(n, where=m); np.nanmax(n, initial=9); np.median(x, overwrite_input=False)
np.einsum('ij->j', x, out=v); np.cumsum(v, out=v); np.add(x, y, where=m, out=x)
np.add(x, y, dtype='float32'); np.add(v, v, out=x); np.add.reduce(x, initial=1); np.sum(c, (0, 2), initial=2)
np.prod(x, 0, initial=2, where=m); np.min(x, 1, initial=0, where=m); np.any(x, 0, v)
np.all(x, 1, where=m); np.var(x, where=m, ddof=1); np.nanmean(n, 0, where=m[0]); np.nanvar(n, where=m)
np.nanmin(n, 0, v, initial=1, where=m); np.argmax(x, 1, i); np.ptp(x, 0, v); np.cumulative_sum(v, out=v)
np.exp(x, out=y, where=m[0]); np.nanvar(i, ddof=1); np.tensordot(v, v, -1); x.copy('f').strides
np.var(x, 0, where=m, ddof=2); np.sum(x, 1, where=[True, False] * 3); np.round(x, 1); np.round(x * 10, -1)
np.sort(x, kind='heapsort'); np.dot(c, x); np.dot(x, 2); np.clip(x, 0, 1, out=y); np.atleast_1d(s, v); x.trace()
np.searchsorted(v, x, sorter=np.argsort(v, stable=True)); np.add.outer(v, v); np.copyto(x, y, where=m)
np.copyto(src=x[:-1], dst=x[1:]); np.nan_to_num(n, copy=False); np.allclose(x, y); np.isclose(x, y, 0.5)
np.atleast_3d(x); np.angle(x); np.kron(x, v); np.sinc(x); np.trapezoid(x); np.append(x, v); np.select([m], [x])
np.array_equal(x, y); np.isneginf(x); np.isposinf(x); np.column_stack([v, v]); np.dstack([x, y]); np.polyval(v, x)
np.average(x, 0); np.cross(x[:, :3], y[:, 3:]); np.gradient(x); np.meshgrid(v, i); np.inner(x, y); np.vdot(x, y)
np.matmul(x, v); np.vecdot(x, y); np.argwhere(m); np.flatnonzero(x); np.trace(c, 1, 1, 2); np.eye(2, 3, 1, like=x)
np.identity(3, like=x); np.array(x, like=x); np.ascontiguousarray(x.T, like=x); np.asfortranarray(x, like=x)
np.full(2, 1.5, like=x); np.arange(3, like=x); np.unique(x); np.unique(n); np.unique(n.round(), True, True, True)
np.unique(n, return_counts=True); np.unique(n, equal_nan=False); np.unique_all(i); np.unique_counts(i); np.isin(i, x)
np.unique_inverse(i); np.sort(np.unique_values(i)); np.isin(i, [3, 4], invert=True); np.shares_memory(x, x[1:])
np.may_share_memory(x, y); np.fft.fft(x); np.fft.ifft(x, 8, 0, 'ortho'); np.fft.rfft(x); np.fft.irfft(x); np.fft.hfft(x)
np.fft.ihfft(x); np.fft.fft2(c); np.fft.ifft2(x.T); np.fft.rfft2(x, (3, 4)); np.fft.irfft2(x); np.fft.fftn(c)
np.fft.ifftn(c, axes=(2, 0)); np.fft.rfftn(c); np.fft.irfftn(c, (3, 5), (0, 1)); np.fft.fftshift(x)
np.fft.ifftshift(x, 1); np.linalg.cholesky(q, upper=True); np.linalg.det(q); np.linalg.inv(q); np.linalg.slogdet(q)
np.linalg.solve(q, v[:3]); np.linalg.matrix_rank(x); np.linalg.svdvals(x); np.linalg.eig(q)[0]; np.linalg.eigvals(q)
np.linalg.eigvals(x[:, :4]); np.linalg.eigh(np.triu(q), 'U').eigenvalues; np.linalg.eigvalsh(q); np.linalg.pinv(q)
np.linalg.matrix_power(q, 2); np.linalg.qr(x); np.linalg.qr(x, 'r'); np.linalg.svd(x, False).S; np.linalg.norm(x)
np.linalg.svd(c, compute_uv=False); np.linalg.norm(x, 2); np.linalg.norm(x, 1, 0); np.linalg.vector_norm(x, axis=1)
np.linalg.cross(q, x[:3, :3]); np.linalg.diagonal(c); np.linalg.matmul(x, v); np.linalg.matrix_norm(c, ord='nuc')
np.linalg.matrix_transpose(c); np.linalg.outer(v, v); np.linalg.tensordot(x, y); np.linalg.trace(c)
x.put(i, 0); x.compress([True, False, True], 0); np.putmask(x, m, y); np.fill_diagonal(x, 1); np.delete(x, 1, 0)
np.insert(x, 1, v, 0); np.convolve(v, v[:3]); np.maximum.at(v, i, v[:4].copy()); np.add.at(v, i, v[:4].copy())
np.digitize(x, i[1:3]); np.choose(i % 2, [v[:4], i]); np.maximum.accumulate(x); np.ediff1d(x); np.block([x, y])
np.linalg.vecdot(x, y); np.fmax(x, n); np.exp2(x); np.degrees(x)
"""
# Each has an argument, or a meaning, that our function of the same name lacks.
LEFT_TO_NUMPY = """
x.T.flat.__setitem__(slice(None, None, 5), [1, 2]); np.mean(x, dtype=int); np.var(x, ddof=24); np.var(x, ddof=30)
x.T.flat[5]; x.T.flat[i]; x.flat[::2].fill(1); x.flat == 1; x.flat != 1; np.sum(e, 0); np.max(e, 0, initial=1)
np.mean(e, 0); np.sum(e, 0, initial=1); np.diag(v[:0], 1); np.reshape(x, (6, 4), order='F'); np.ravel(x, 'F')
np.ravel(x.T, 'K'); np.take(x, i + 30, mode='wrap'); np.concatenate([x, y], dtype='float32'); np.diff(x, 0, prepend=1)
np.size(x, 1); np.sum(s, axis=0); np.frexp(x, out=(y, None)); np.subtract.reduce(x)
x.view('int64', np.ndarray); np.unique(x, axis=0); np.multiply.at(v, i, 2); np.put(x, i + 30, 7, 'clip'); np.spacing(x)
np.add.reduceat(v, i); np.interp(v, i, i, period=2); np.percentile(x, 10, method='lower')
np.fft.fftn(x, axes=(0, 0)); np.linalg.qr(x, 'raw')
np.sum(x, where=1); np.mean(x, where=[1, 0] * 3); np.add(x, 1, out=y, where=[1, 0] * 3); np.diff(x, True)
np.triu(x, 1.0); np.flip(x, True); np.cumulative_sum(x, axis=(0,)); np.unstack(x, axis=(1,))
np.searchsorted(i, 2**70); np.nanmedian(x, out=v); np.repeat(e, -1, 0); np.nanvar(i, ddof=4); np.nanstd(i, ddof=5)
"""


def expressions(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


@pytest.mark.parametrize("expression", expressions(RECORDED))
def test_what_we_have_equals_numpy_in_every_dtype(expression, monkeypatch):
    # As on a GPU, the engine gets every call. On small arrays it then needs few kernels.
    monkeypatch.setattr(call, "runs_numpy", lambda backend: False)
    for dtype in DTYPES:
        assert_agrees(expression, inputs_of(dtype), may_raise=dtype != "float64")


@pytest.mark.parametrize("expression", expressions(RECORDED))
def test_what_we_have_stays_on_a_gpu(expression):
    xp.set_default_device("simulated-gpu")
    assert not ran_on_numpy(assert_agrees(expression, inputs_of()))
    turned = {name: np.asfortranarray(x) if x.ndim else x for name, x in inputs_of().items()}
    # NumPy gives some vectors as views of a wider array.
    if not re.search(r"like=|nonzero\(|where\(x|eig\(|eigvals\(", expression):
        assert_agrees_as_ndarray(expression, turned, exact=False)


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_every_result_on_a_gpu_can_move(mode):
    xp.set_default_device("simulated-gpu"), xp.set_fusion(mode)
    arrays, fixed = {name: snp.array(values) for name, values in inputs_of().items()}, []
    for each in [*expressions(RECORDED.rstrip() + LEFT_TO_NUMPY), "np.mgrid[:3, :4]", "np.indices((2, 3))"]:
        with warnings.catch_warnings(action="ignore"):
            result = eval(each, {"np": snp, **{name: x.copy() for name, x in arrays.items()}})
        parts = [
            x for x in (result if isinstance(result, tuple | list) else [result]) if type(x) is snp.ndarray
        ]
        fixed += [each for x in parts if x._storage.backend is not arrays["x"]._storage.backend]
    assert fixed == []


def numpys_share(convert, expression, inputs):
    arrays = {name: convert(ours(values)) for name, values in inputs.items()}
    with xp.profile() as work, warnings.catch_warnings(action="ignore"):
        eval(expression, {"np": np, **arrays})
    return ran_on_numpy(work)


@pytest.mark.parametrize(
    ("device", "mode"), [("cpu", "auto"), ("cpu", "always"), ("simulated-gpu", "always")]
)
def test_both_classes_get_the_same_route_for_every_entry(device, mode):
    xp.set_default_device(device), xp.set_fusion(mode)
    # The arithmetic of operators is the standard's for one class. NumPy's scalars do their own for the other.
    calls = [
        each
        for each in expressions(RECORDED.rstrip() + LEFT_TO_NUMPY)
        if not re.search(r"\bs\b|@|divmod| in ", each)
    ]
    calls += [f"np.{u.__name__}({'i, i' if u.nin == 2 else 'i'})" for u in elementwise.ENTRIES]
    routes = {each: [numpys_share(f, each, inputs_of()) for f in (xp.asarray, snp.asarray)] for each in calls}
    assert [each for each, (first, second) in routes.items() if first != second] == []
    assert {first for first, _ in routes.values()} == {False, True}


def test_every_entry_of_the_table_is_tried():
    tried = RECORDED + LEFT_TO_NUMPY + test_heavy.CALLS + " ".join(WITHOUT_ARRAYS)
    functions = table.every_entry().keys() - elementwise.ENTRIES.keys()
    assert [f.__name__ for f in functions if f".{f.__name__}(" not in tried] == []


WITHOUT_ARRAYS = [
    *("np.eye(3, 4, -1, 'f4')", "np.identity(2)", "np.tri(3, 2, 1, bool)", "np.indices((2, 3))"),
    *("np.linspace(0, 1, 5)", "np.fft.fftfreq(5, 0.5)", "np.fft.rfftfreq(6)"),
]


@pytest.mark.parametrize("expression", WITHOUT_ARRAYS)
def test_new_arrays_are_made_on_a_gpu(expression):
    xp.set_default_device("simulated-gpu"), xp.set_fusion("always")
    with xp.profile() as work:
        xp.evaluate(eval(expression, {"np": snp}))
    assert (work.fallbacks, work.downloaded_bytes) == (0, 0)
    assert_agrees_as_ndarray(expression, {})


@pytest.mark.parametrize("expression", expressions(LEFT_TO_NUMPY))
def test_the_rest_runs_on_numpy_and_is_counted(expression, any_memory):
    assert ran_on_numpy(assert_agrees(expression, inputs_of()))


@pytest.mark.parametrize("ufunc", elementwise.ENTRIES, ids=lambda u: u.__name__)
def test_ufuncs_have_numpys_dtypes_and_values(ufunc):
    xp.set_fusion("off")
    operands = (
        ["x"] if ufunc.nin == 1 else ["x, y", "x, 2", "1.5, x", "x, np.int16(3)", "True, x", "x, i[:, None]"]
    )
    if ufunc is np.reciprocal:
        operands = ["x[x != 0]"]  # For an integer 0, NumPy gives whatever the processor does.
    for dtype in DTYPES:
        for each in operands:
            assert_agrees(f"np.{ufunc.__name__}({each})", inputs_of(dtype), may_raise=True)


@pytest.mark.parametrize(
    "spelling",
    [
        *("v.sum()", "v.sum(initial=0)", "np.sum(v, where=v == v)", "np.add.reduce(v, initial=0.0)"),
        *(
            "v.sum(out=xp.empty(()))",
            "v[1:].sum(initial=1e17)",
            "4 * v.mean(where=v != 0)",
            "xp.nansum(v, where=v != 0)",
        ),
        *("v.cumsum(out=xp.empty(4))[-1]", "xp.einsum('i->', v, out=xp.empty(()))", "v.sum(dtype=float)"),
    ],
)
def test_a_sum_does_not_depend_on_its_spelling(spelling, fusing_device):
    assert float(eval(spelling, {"np": np, "xp": xp, "v": xp.asarray([1e17, 3, -1e17, 4])})) == 7


def test_an_error_of_ours_is_not_hidden_by_numpy(monkeypatch):
    def broken(a):
        raise ValueError("a fault in the route")

    monkeypatch.setattr(table.entry_for(np.cumsum), "function", broken)
    with pytest.raises(ValueError, match="a fault in the route"):
        np.cumsum(xp.ones(2))


def test_methods_reach_the_table_without_numpys_dispatch(monkeypatch):
    monkeypatch.setattr(xp.Array, "__array_function__", None)
    assert xp.arange(6).reshape(2, 3).transpose().clip(1, 4).sum(1).tolist() == [4, 5, 6]


def test_logspace_takes_arrays_and_an_axis():
    assert_agrees("lib.logspace(v, 2, 3, axis=1), lib.logspace(0, 1, 3, base=abs(v), axis=-1)", inputs_of())


def test_numpy_spellings_fuse(fusing_device):
    values = sample((8, 5))
    x = ours(values)

    def chain(x):
        return np.sum(np.where(x > 0, np.exp(np.float32(2) * x), np.rot90(x, 2).clip(-1, 1)), axis=1)

    with xp.profile() as work:
        result = chain(x)
        assert work.kernels == 0
        xp.evaluate(result)
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert_same(result, chain(values))


def test_scipys_ufuncs_reach_ours():
    from scipy import special

    values = np.linspace(0.1, 3, 20_000)
    with xp.profile() as work:
        found = special.digamma(special.expit(ours(values)))
        xp.evaluate(found)
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert_same(found, special.digamma(special.expit(values)))


def test_questions_about_layout_compute_nothing():
    x = xp.arange(100_000.0) * 2
    with xp.profile() as work:
        (
            np.shape(x),
            np.result_type(x, 1),
            np.iterable(x),
            np.split(x, 4),
            x.nbytes,
            x.flags,
            x[1:].base,
            x.strides,
        )
    assert (work.kernels, work.fallbacks) == (0, 0)
    assert x.base is None
    assert x[5::2].base.shape == x.shape


def test_an_ndarray_is_updated_in_place(any_memory):
    target = alias = np.ones(3, "float32")
    target += xp.arange(3.0)
    assert target is alias
    assert np.sum(xp.ones((2, 3)), axis=0, out=np.empty(3)).tolist() == [2, 2, 2]
    np.testing.assert_array_equal(alias, [1, 2, 3])
    with pytest.raises(TypeError, match="cast"):
        np.add(xp.ones(3), 1, out=np.zeros(3, int))


def test_out_is_returned_and_needs_no_temporary():
    x, out = ours(np.ones(50_000)), xp.empty(50_000)
    with xp.profile() as work:
        assert np.add(x, x, out=out) is out
    assert work.kernels == 1
    assert np.spacing(x, out=out) is out


def test_a_write_by_numpy_spares_earlier_results(any_memory):
    xp.set_fusion("always")
    x = ours(np.arange(4.0))
    earlier = x + 1
    np.copyto(x, 9)
    assert (earlier.tolist(), x.tolist()) == ([1, 2, 3, 4], [9, 9, 9, 9])


@pytest.mark.parametrize("write", ["np.copyto(x, 1)", "np.add(x, 1, out=x)", "x.sort()", "x.imag.fill(1)"])
def test_read_only_arrays_refuse_numpys_writes(write, any_memory):
    x = xp.broadcast_to(xp.arange(3.0), (2, 3))
    with pytest.raises(ValueError, match="read-only"):
        eval(write, {"np": np, "x": x})


@pytest.mark.parametrize(
    "window",
    ["np.swapaxes(x, 0, 1)", "np.split(x, 2)[1]", "x.ravel()", "x.real", "np.rot90(x)[0]", "x.view()"],
)
def test_views_write_through_and_copies_do_not(window, any_memory):
    assert_agrees(f"({window}.fill(7), x.flatten().fill(1), x[:, ::2].ravel().fill(2))", inputs_of())


def test_a_view_that_numpy_makes_writes_through_or_refuses(any_memory):
    x = xp.zeros(2)
    bits = x.view("int64", np.ndarray)
    if any_memory == "cpu":
        bits[0] = 1
        assert x.tolist() == [5e-324, 0]
    else:
        with pytest.raises(ValueError, match="read-only"):
            bits[0] = 1


def test_a_view_in_another_dtype_writes_through(any_memory):
    x = xp.zeros(2)
    before = x + 1
    x.view("int64")[0], x.view("uint8")[15] = 1, 0x40
    assert (x.tolist(), before.tolist()) == ([5e-324, 2], [1, 1])


def test_overlap_is_seen(any_memory):
    x = ours(np.arange(8.0))
    assert np.shares_memory(x[:5], x[4:])
    assert not np.shares_memory(x[::2], x[1::2])
    assert np.may_share_memory(x[::2], x[1::2])
    assert not np.may_share_memory(x, x + 1)


def test_an_array_can_be_made_read_only():
    x = xp.zeros(2)
    x.flags.writeable = False
    assert x[:1].flags.c_contiguous and not x[:1].flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    with pytest.raises(ValueError, match="cannot set WRITEABLE"):
        x.flags.writeable = True


def test_parts_can_be_assigned():
    z = xp.asarray([1 + 2j])
    z.real += 2
    z.imag = 7
    assert z.tolist() == [3 + 7j]


def test_results_that_we_cannot_hold_stay_numpys():
    x = xp.asarray([1, 2])
    assert x.astype(str).tolist() == ["1", "2"]
    masked = np.ma.masked_array([1, 2], mask=[True, False])
    assert np.add(x, masked).tolist() == [None, 4]
    assert (np.datetime64("2000-01-01") + x).dtype == "datetime64[D]"


def test_none_among_arrays_is_an_object():
    numbers, nothing = np.broadcast_arrays(xp.arange(2), None)
    assert (numbers.tolist(), nothing.tolist()) == ([0, 1], [None, None])
    assert np.where(xp.arange(2) > 0, 1, None).tolist() == [None, 1]


@pytest.mark.parametrize(
    "spelling",
    ["any(m, axis=0, out=m[0])", "all(m, out=None)", "diff(x, 2)", "diff(x, 1, 0)", "where(m)"],
)
def test_the_namespace_takes_the_numpy_calls_that_libraries_make(spelling, device):
    assert not ran_on_numpy(assert_agrees(f"lib.{spelling}", inputs_of()))


def test_where_needs_both_choices_or_none():
    with pytest.raises(TypeError, match=r"where: .*both"):
        xp.where(xp.ones(2), 1)


def test_masked_arrays_see_our_values():
    # `numpy.ma` takes any attribute named `_data` for an object's values.
    values = np.arange(20_000.0)
    assert (np.ma.masked_array(values) == xp.arange(20_000.0) * 1).all()


def test_arrays_in_other_containers_do_not_recurse():
    assert np.column_stack(collections.deque([xp.arange(2), xp.arange(2)])).tolist() == [[0, 0], [1, 1]]


def test_other_array_types_get_their_turn():
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "theirs"

        __array_function__ = __array_ufunc__

    assert np.add(xp.ones(2), Other()) == np.concatenate([xp.ones(2), Other()]) == "theirs"


def test_mixed_devices_are_refused():
    x, y = xp.ones(2), xp.ones(2, device="triton-interpreter")
    for function in (np.add, np.fmax, np.dot, np.kron):
        with pytest.raises(ValueError, match="different devices"):
            function(x, y)


def test_bfloat16_keeps_our_promotion():
    x = xp.ones(2, dtype=xp.bfloat16)
    assert np.multiply(x, 0.5).dtype == (np.ones(2, "int8") + x).dtype == np.nanmean(x).dtype == xp.bfloat16


def test_python_protocols():
    assert round(xp.asarray(2.5)) == 2
    assert_same(round(xp.asarray(2.567), 1), np.float64(2.6))
    with pytest.raises(TypeError, match="0-d"):
        format(xp.ones(2), ".1f")
    with pytest.raises(ValueError, match="size 1"):
        xp.ones(2).item()
    with pytest.raises(IndexError, match="out of bounds"):
        xp.ones(2).item(2)
    with pytest.raises(TypeError, match="safe"):
        xp.ones(2).astype("int8", casting="safe")


def test_save_pandas_and_matplotlib_accept_our_arrays():
    import pandas as pd
    from matplotlib.figure import Figure

    values = sample((4, 3))
    x = ours(values)
    file = io.BytesIO()
    np.save(file, x)
    np.testing.assert_array_equal(np.load(io.BytesIO(file.getvalue())), values)
    pd.testing.assert_frame_equal(pd.DataFrame(x), pd.DataFrame(values))
    pd.testing.assert_frame_equal(pd.DataFrame({"a": x[0]}), pd.DataFrame({"a": values[0]}))
    pd.testing.assert_series_equal(
        x[1] + pd.Series(x[0]) * x[2], pd.Series(values[1] + values[0] * values[2])
    )

    def drawn(data):
        figure = Figure(figsize=(1, 1))
        axes = figure.subplots()
        (
            axes.imshow(data),
            axes.plot(data[0], data[1]),
            axes.scatter(data[1], data[2], c=data[3]),
            axes.hist(data[0]),
        )
        image = io.BytesIO()
        figure.savefig(image, format="raw")
        return image.getvalue()

    assert drawn(x) == drawn(values)


@pytest.mark.parametrize(
    "reduction",
    [
        lambda ns: np.ptp(ns.asarray([True, False]), out=ns.zeros(())),
        lambda ns: np.nancumprod(ns.zeros(0), out=ns.zeros(3)),
        lambda ns: np.add.reduce(ns.asarray([300.0, 2.0]), dtype="u1"),
        lambda ns: np.sum(ns.asarray([300.0, 2.0]), dtype="u1", where=ns.asarray([True, True])),
    ],
)
def test_a_reduction_with_rules_of_numpys_own_gives_its_result(reduction, fusion_mode):
    assert np.asarray(reduction(xp)).tolist() == reduction(np).tolist()
