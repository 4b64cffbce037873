"""Code that gives NumPy's types, layouts, values, writes and errors."""

import numpy as np
import pytest

import shadowarray as xp
from tests.comparing import sample
from tests.ir.support import edge_values
from tests.namespace.comparing import assert_agrees

INPUTS = {
    "a": sample((4, 3)),
    "f": np.asfortranarray(sample((4, 3), seed=1)),
    "t": sample((2, 3, 4), "float32").transpose(1, 2, 0),
    "v": sample(6),
    "i": sample((4, 3), "int64"),
    "u": sample((4, 3), "uint8"),
    "z": sample((4, 3), "complex128"),
    "n": sample((4, 3), nans=True),
}
EXACT = [
    # Creation and conversion.
    "np.zeros((2, 3), np.float32, 'F'), np.ones(3, int), np.full((2, 2), 7), np.full(2, 2.9, int), np.zeros(())",
    "np.zeros_like(t), np.ones_like(f, order='C'), np.full_like(i, 2.5), np.zeros_like(f, shape=(2, 5))",
    "np.full((2, 3), v[:3]), np.zeros(2, 'U3'), np.empty(0, object), np.array(['a']), np.array([a, f])",
    "np.array(3), np.array(v, ndmin=2), np.array(t), np.array(f, np.float32, order='C'), np.asarray(f, order='C')",
    "np.asarray(a) is a, np.array(a) is a, np.ascontiguousarray(a) is a, a.astype(float, copy=False) is a",
    "np.arange(5), np.arange(1, 2, 0.1), np.arange(9, 2, -3, dtype=np.float32), np.arange(0.5, 5, dtype=int)",
    "np.linspace(0, 1, 7), np.linspace(1, -3, 9, False, dtype=np.float32), np.linspace(0, 1, 3, retstep=True)",
    "np.mgrid[0:3, -1:1:5j], np.ogrid[:2, :3], np.indices((2, 3)), np.r_[v, 1, 2:4], np.c_[v, v], np.eye(2, 3)",
    "np.fromfunction(lambda p, q: p * 2 + q, (2, 3)), np.meshgrid(v, v[:2]), np.meshgrid(v, v, indexing='ij')",
    "np.frombuffer(b'12345678'), np.fromiter(v, float)",
    # Subscripts.
    "a[1, 2], a[1], a[1, 2, ...], a[()], a[None, ::-1], a[np.int8(1)], a[i[0] % 2], a[a > 0], a[True]",
    "a[:, [0, 2]], t[:, [[0], [1]]], t[[0, 1], :, [1, 0]], v[f.astype(int)], t[..., [True, False]], a[[]]",
    "a[np.array(1)][0] = 5; a[1][0] = 6; a[2, 1] = '7'; a[0] = [1, 2, 3]; f[f > 0] = 0; v[[0, 0]] += 1; 0",
    "i[...] = a * 1e19; u[:2] = f[:2] * 200; u[2, 0] = 3.9; i[i > 0] = 2.5; v[::-1] = v; a[1:] += a[:-1]; 0",
    "[type(x) for x in v][0], list(a), 3 in i, len(a), list(a.flat)[5], a.T.flat[1:5], a.flat == a[0, 0]",
    "f.flat[[1, 5]] = 9; a.flat = [1, 2]; 0",
    # Operators and ufuncs.
    "f + 1, f * a, f - v[:3], -t, t * t[:, :1], 2 / f, f > f[:, :1], f.T + a.T, np.where(f > 0, f, 0)",
    "u + 200, u * np.int8(2), u / 3, u // -1.5, i % 4, i << 2, ~u, u < -1, (a > 0) ** 2, i**2, divmod(i, 3)",
    "a + [1, 2, 3], [1, 2, 3] * a, numpy.ones(3) + a, np.float32(2) * t, a == None, a != 'x', np.array(2.0) + 1",
    "a += f; i //= 2; f **= 2; u |= 3; t -= t[::-1]; v[:3] @= a[:3] > 0; 0",
    "np.add(a, f, out=a) is a, np.negative(f, f) is f, np.multiply(t, 2, out=t, where=t > 0) is t",
    "np.add(u, u, dtype=np.int32), np.divide(i, 3, dtype='f4'), np.add(a, 1, out=i, casting='unsafe')",
    "np.add(a, f, order='F'), np.add(1, 2), np.sqrt([4, 9]), np.modf(f), np.frexp(a), np.less(z, 0)",
    "np.add.reduce(i), np.maximum.accumulate(f), np.multiply.outer(v, f), np.add.reduceat(v, [0, 3])",
    "np.add.at(v, [0, 0, 1], 1), np.logical_and.reduce(i, None), np.add.accumulate(i, 1), np.subtract.reduce(i)",
    "numpy.sqrt(abs(f)), numpy.concatenate([f, f]), numpy.unique(i), numpy.add(a, 1, out=a) is a",
    # Reductions.
    "i.sum(), i.sum(0, np.int8), u.max(1, keepdims=True), t.argmax(0), t.min(1), (t > 0).any(2), np.ptp(f, 0)",
    "np.count_nonzero(i, 0), np.sum(i, where=i > 0, initial=3), np.sum(a, dtype=int), np.sum([1, 2]), a[:0].sum(0)",
    "i.T.cumsum(1), np.nanmax(n, 0), np.median(a), np.percentile(f, [5, 50], 0), np.max(z), np.array(2).sum()",
    # Composites.
    "np.gradient(a), np.gradient(f, 0.5, axis=1), np.gradient(i, 2, 3), np.gradient(v, np.arange(6) ** 2)",
    "np.gradient(t.copy(), np.float64(0.3), axis=1), np.gradient(v, edge_order=2)",
    "np.cross(a, f), np.cross(i[0], u[1]), np.cross(a.T, f.T, axis=0), np.outer(f, v), np.kron(a, i)",
    "np.isclose(n, n), np.isclose(f, 1, atol=1), np.allclose(n, n, equal_nan=True), np.array_equal(a, f)",
    "np.polyval([1, 2, 3], f), np.polyval(v, a), np.select([a > 1, f < 0], [i, t[0, 0, 0]], 7), np.fix(f)",
    "np.nan_to_num(n / 0), np.nan_to_num(n, False, 2.0) is n, np.isposinf(a / 0)",
    "np.round(f, 2), np.round(t, 1), a.round(), np.around(a * 100, -1), np.round(i, -1), np.round(z, 1)",
    "np.clip(f, -1, 1), a.clip(0), np.clip(i, 0.5, None), np.clip(u, -1, 300), np.clip(n, f, 1)",
    "np.clip(-0.0 * u, 0, 1), np.clip(t, -1, np.float32(0)), (-0.0 * a).clip(-1, 0)",
    "np.clip(a, 0, 1, out=a) is a, np.clip(f, 2, 1), np.clip(t, np.float64(0), 1), np.clip(v, np.nan, 1)",
    "np.stack([f, f]), np.stack([t, t], -1), np.hstack([f, a]), np.vstack([v, v]), np.dstack([a, i])",
    "np.column_stack([v, v]), np.append(a, 1), np.concatenate([t, t], 1), np.concatenate([a, f], None)",
    "np.array([f] * 9, 'f4'), np.vstack([v * 2] * 9), np.stack([f] * 9, 1), np.array([v] * 9, object)[0, 0]",
    "np.concatenate([v] * 20), np.concatenate(a), np.block([[a, f]]), np.concatenate([a, i], dtype='f4')",
    "np.copyto(a, f, where=f > 0), np.copyto(i, 2), np.copyto(u, f, 'unsafe'), np.putmask(v, v > 0, 0)",
    "np.roll(f, 1, 0), np.tile(f, 2), np.pad(f, 1), np.diff(f), np.triu(f), np.repeat(f, 2, 1), np.take(f, i % 3)",
    "np.histogram(v, 3), np.searchsorted(np.sort(v), f), np.bincount(u[0]), np.diag(v), np.diag(f)",
    "np.sort(f, 0), np.argsort(v), np.stack(np.nonzero(i)), np.unique(i, return_counts=True)",
    # Views and methods.
    "a.T[0] = 1; a.reshape(2, 6)[1] = 2; f.ravel()[0] = 3; f.ravel('K')[1] = 4; z.imag[0] = 5; z.real = 6; 0",
    "np.split(v, 2)[1][0] = 1; np.flip(f)[0] = 2; np.atleast_3d(a)[0] = 3; np.einsum('ii->i', i[:3])[:] = 4; 0",
    "a.sort(0), v.partition(2), i.fill(2.7), u.put([0], [9]), np.fill_diagonal(f, 1), t.byteswap(True) is t",
    "a.shape = (2, 6); v.resize(8, refcheck=False); f.shape = (2, 2, 3); 0",
    "a.item(4), a.tolist(), f.tobytes('A'), i.trace(), a.compress([0, 1], 0), t.mT, f.flatten('K'), a.imag",
    "a.astype(np.int8), f.astype(str), z.astype(float), t.astype('f8', order='F'), a.astype('>f8').dtype",
    "repr(f), str(z), f'{np.array(2.5):.2f}', repr(a[:0]), repr(u), a.nbytes, t.strides, a.base, complex(z[0, 0, ...])",
    "[(x.flags.c_contiguous, x.flags['F'], x.flags.fnc, x.flags.writeable) for x in (a, f, t, v[::2], a.diagonal())]",
    "a.flags.writeable = False; a.setflags(write=True); a[0] = 1; np.shares_memory(a, a[1:]), np.ndim(t)",
]  # fmt: skip
ROUNDED = [
    "np.exp(f), np.arctan2(u, i.astype(np.int8)), np.float_power(t, 2), np.exp2(i), 2.0**f, z**3, abs(z)",
    "t.sum(1), t.mean((0, 2), keepdims=True), f.std(ddof=1), np.var(t, 0), np.nanmean(n, 1), np.cumprod(t, 1)",
    "np.average(f, 0, weights=v[:4] + 9), np.average(i), np.average(a, 1, returned=True), np.trapezoid(f, dx=2)",
    "np.sinc(f), np.angle(z), np.angle(z.T, deg=True), np.trapezoid(v, v), np.einsum('ij,kj', a, a)",
    "np.linalg.norm(f), np.linalg.norm(z), np.linalg.norm(i, axis=1), np.linalg.norm(v, 1), np.linalg.norm(a, 2)",
    "np.linalg.norm(t, keepdims=True), np.linalg.norm(v, np.inf), np.linalg.vector_norm(t, axis=(0, 1))",
    "a @ f.T, v @ v, a.dot(v[:3]), np.tensordot(a, f), np.linalg.svd(a).S, np.linalg.inv(a[:3]), np.fft.rfft(f)",
]  # fmt: skip
REFUSED = [
    "a + v", "a.sum(2)", "u + 300", "i **= -1; 0", "i += 0.5; 0", "a[4]", "a[[9]]", "a[0, 0] = v; 0", "u[0] = 300; 0",
    "i[0, 0] = np.nan; 0", "a[1.0]", "a.reshape(5)", "bool(a)", "int(v)", "np.zeros(-1)", "np.zeros(2.0)", "-(a > 0)",
    "np.concatenate([a, v])", "np.stack([a, v])", "np.copyto(i, a)", "np.add(a, 1, out=i)", "a[:0].max()",
    "np.array(a, int, copy=False)", "f.shape = 12; 0", "a.flags.writeable = False; a += 1; 0", "hash(a)", "a.nothing",
    "np.linalg.inv(a)", "np.gradient(v[:1])", "np.std(a, ddof=1, correction=0)", "np.broadcast_to(v, (2, 6)).fill(0)",
    "len(np.array(1))", "np.float", "a.astype(int, casting='safe')",
]  # fmt: skip


@pytest.mark.parametrize("code", EXACT)
def test_gives_numpys_bits(code, device):
    assert_agrees(code, INPUTS)


@pytest.mark.parametrize("code", ROUNDED)
def test_gives_numpys_values(code, device):
    assert_agrees(code, INPUTS, exact=False)


def test_raises_numpys_error(device):
    for code in REFUSED:
        assert_agrees(code, INPUTS, raises=True)


def test_an_array_on_a_buffer_is_ours_where_the_device_can_share_it(fusion_mode):
    assert_agrees("np.ndarray((2,), int, bytearray(16)), np.frombuffer(bytearray(8))", INPUTS)


def test_writes_and_results_cross_to_any_memory(any_memory):
    for code in (
        "np.add.at(v, [0, 0], 1), np.fill_diagonal(f, 1), a.sort(0), np.cbrt(f), np.unique(i, return_counts=True)",
        "np.array([[1, 2], [3, 4]], order='F'), np.linalg.inv(a[:3]), np.random.default_rng(0).shuffle(a)",
        "np.atleast_3d(a)[0] = 3; f.ravel('F')[1] = 4; a.shape = (2, 6); v[[1, 2]] = [8, 9]; np.interp(v, v, v)",
    ):
        assert_agrees(code, INPUTS)


UFUNCS = sorted(
    {each.__name__ for each in vars(np).values() if isinstance(each, np.ufunc) and not each.signature}
)
DTYPES = ["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "c8"]


@pytest.mark.parametrize("name", UFUNCS)
def test_each_ufunc_picks_numpys_loop(name):
    xp.set_fusion("off")
    inputs = {f"x{at}": np.array([1, 2, 3]).astype(dtype) for at, dtype in enumerate(DTYPES)}
    others = [*inputs, "True", "2", "2.5", "1j", "np.float32(2)"] if getattr(np, name).nin == 2 else [""]
    for x, values in inputs.items():
        for y in others:
            given = {x: values} | ({y: inputs[y]} if y in inputs else {})
            assert_agrees(f"np.{name}({x}, {y})", given, exact=False, raises=None)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_numpys_rules_hold_at_the_edges(dtype, fusing_device):
    with np.errstate(all="ignore"):
        x = np.append(
            edge_values(np.dtype(dtype)), np.array([300.5, -300.5, 7e4, 3e9, -3e9, 1e19]).astype(dtype)
        )
    casts = ", ".join(
        f"x.astype(np.{name})" for name in ["int8", "uint8", "int16", "uint16", "int32", "int64", "uint64"]
    )
    assert_agrees(casts, {"x": x})
    assert_agrees("np.nextafter(x[:, None], x), np.nextafter(x, -0.0), np.nextafter(0, x)", {"x": x})
    pairs = "x[:, None] // x, np.fmod(x[:, None], x), np.heaviside(x[:, None], x), np.fmax(x[:, None], x) + 0"
    assert_agrees(f"x ** 0.5, np.degrees(x), np.deg2rad(x), {pairs}, np.fmin(x[:, None], x) + 0", {"x": x})
