"""What fuses, what NumPy runs, and that neither shows in the values."""

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.comparing import ran_on_numpy, sample
from tests.namespace.comparing import assert_agrees
from tests.programs.reference import assert_same_bits
from tests.support import kernels_of

ONE_KERNEL = [
    "np.exp(a.T * 2) + b.T", "np.add(a * a, b, dtype=np.float32)", "np.multiply(a + 1, b, out=b, where=a > 0)",
    "np.add.reduce(a * b, 1)", "np.subtract.outer(v, v) ** 2", "np.sum(a * b, 1, np.float32, keepdims=True)",
    "(a * b).std()", "numpy.sin(a).sum(0)", "np.linalg.norm(a - b)", "np.linalg.norm(a - b, axis=1)",
    "np.average(a * 2, 1)", "np.gradient(a * b, 0.1, axis=1) * 2", "np.hypot(*np.meshgrid(v, v))", "np.outer(v, v) + 1",
    "np.cross(a[:, :3] * 2, b[:, :3])", "np.isclose(a * 2, b)", "np.allclose(a * 2, b)", "np.polyval([3, 2, 1], a + b)",
    "np.select([a > 1, a < 0], [a * 2, b], 0.5)", "np.nan_to_num(a / b)", "np.round(a * b, 2)", "np.sinc(a * b)",
    "np.angle(a + 1j * b)", "np.trapezoid(a * b)", "np.stack([a * 2, b]).sum(0)", "np.hstack([a * 2, b])",
    "np.column_stack([v * 2, v])", "np.dstack([a, b + 1])", "np.clip(a * 99, 0, 255).astype(np.uint8)",
    "np.degrees(a) // np.fmod(b, 2)", "np.sin(np.linspace(0, 1, 50) * np.arange(50))", "np.where(a > b, a, 0).T.copy()",
]  # fmt: skip


@pytest.mark.parametrize("code", ONE_KERNEL)
def test_fuses_into_one_kernel(code, fusing_device):
    inputs = {"a": sample((6, 5)), "b": sample((6, 5), seed=1), "v": sample(7)}
    scope = {"np": snp, "numpy": np} | {name: snp.array(values) for name, values in inputs.items()}
    with xp.profile() as work:
        found = np.array(eval(code, scope))
    assert (work.kernels, work.fallbacks) == (1, 0)
    np.testing.assert_allclose(found, eval(code, {"np": np, "numpy": np} | inputs), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "code", ["np.hypot(*np.meshgrid(v, v))", "np.outer(v, v) + 1", "np.add.outer(v, v) * 2"]
)
def test_a_large_product_of_small_vectors_fuses(code):
    values = sample(300)
    found = eval(code, {"np": snp, "v": snp.array(values)})
    total = found.sum(0)
    assert kernels_of(total) == 1
    np.testing.assert_allclose(total, eval(code, {"np": np, "v": values}).sum(0), rtol=1e-12)


@pytest.mark.parametrize("size", [50, 5000, 70_000])
@pytest.mark.parametrize(
    "code",
    [
        "np.arange(-1, 2, 3 / n)", "np.arange(n / 7, 0, -1 / 7, dtype='f')", "np.arange(0.5, step=0.5 / n)",
        "np.linspace(-3, 0.7, n)", "np.linspace(1, 1e5, num=n, endpoint=False, dtype='f')",
        "np.linspace(a[:2], 1, n, retstep=True)", "np.meshgrid(a[:3], a[: n // 3] * 2)", "np.indices((2, n // 2))",
        "r = a * 2; np.divide(1, a, out=a, where=a > 0), r", "np.subtract(a[1:], a[:-1], out=a[:-1], where=a[1:] > 0)",
        "r = a.reshape(10, -1).T.copy(); a[:] = 0; r", "(a * 2).reshape(10, -1).T.flatten()",
        "np.ascontiguousarray(a)[1] = 5; np.asfortranarray(a.reshape(10, -1))",
        "z = a + 1j; z.imag[::2] = 3; z, z.real",
        "np.count_nonzero(a.reshape(10, -1).T > 0, 1), (a > 9).any(where=a > 0)",
    ],
)  # fmt: skip
def test_exact_work_is_numpys_whichever_of_us_does_it(code, size):
    assert_agrees(f"n = len(a); {code}", {"a": sample(size)})


@pytest.mark.parametrize("code", ["np.arange(0, 1e5, 1e-6)", "np.linspace(0, 1e5, 10**11, endpoint=False)"])
def test_a_long_range_takes_no_memory(code):
    assert eval(code, {"np": snp})[3] == 3 * 1e-6


def test_a_large_grid_takes_no_memory():
    y, x = snp.mgrid[:100_000, :100_000]
    assert (x * y)[99_999, 3] == 299_997


@pytest.mark.parametrize(
    "code", ["snp.array(table)[image]", "snp.sqrt(table**2)[image]", "snp.take(table, image)"]
)
def test_a_table_lookup_is_a_fused_gather(code):
    table, pixels = np.linspace(0, 1, 256), np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8)
    picked = eval(code, {"snp": snp, "table": table, "image": snp.array(pixels)})
    assert "gather" in str(xp.explain(picked * 2))
    assert xp.explain(picked * 2).kernels == 1
    assert_same_bits(picked * 2, table[pixels] * 2)


@pytest.mark.parametrize(
    "make",
    ["np.random.rand(300, 200)", "np.asfortranarray(np.cbrt(x))", "np.linalg.qr(x)[0]", "np.sort(x.T)", "x"],
)
def test_numpys_results_are_private_and_so_are_its_arguments_afterwards(make):
    x = snp.array(sample((300, 200)))
    made = eval(make, {"np": snp, "x": x})
    snp.unique(made), snp.flatnonzero(made), np.asarray(made).sum(), made.reshape(-1, order="F")
    with xp.profile() as work:
        result = made * 2 + 1
    assert work.kernels + work.fallbacks == 0
    assert xp.explain(result).kernels == 1


def test_numpys_result_is_not_copied():
    addresses = []

    def row_sums(x, axis):
        result = np.asfortranarray(np.ones((300, 200)))
        addresses.append(result.ctypes.data)
        return result

    result = snp.apply_over_axes(row_sums, snp.zeros((2, 2)), 0)
    assert (type(result), result.flags.f_contiguous) == (snp.ndarray, True)
    assert addresses == [np.asarray(result).ctypes.data]


@pytest.mark.parametrize(
    "keep",
    [
        "np.ma.array(x)", "x.view(np.int64)", "np.asmatrix(x)", "x.view('S8')", "x.data", "numpy.asarray(x)",
        "np.lib.stride_tricks.as_strided(x, (2, 2), (8, 8))[0]",
        "numpy.ctypeslib.as_array(ctypes.cast(x.ctypes.data, ctypes.POINTER(ctypes.c_double)), (4,))",
    ],
)  # fmt: skip
def test_a_write_through_what_numpy_keeps_reaches_no_earlier_result(keep, fusion_mode):
    x = snp.ones(4)
    before = x * 2
    kept = eval(keep, {"np": snp, "numpy": np, "ctypes": __import__("ctypes"), "x": x})
    after = x * 3
    kept[0] = b"" if "S8" in keep else 0
    assert (x[0], before[0], after[0]) == (0, 2, 3)


@pytest.mark.parametrize(
    "code",
    [
        "np.linalg.norm(x)", "np.average(x)", "np.sinc(x)", "np.trapezoid(x)", "np.angle(x + 2j)",
        "np.clip(-0.0 * x, 0, 1)", "(-0.0 * x).clip(max=0)", "np.polyval([1j, 0.3, 2], x * 1j)", "np.round(x, 3)",
        "np.gradient(x, 0.3)", "x.sum()",
    ],
)  # fmt: skip
def test_the_bits_do_not_depend_on_what_has_been_computed(code):
    computed = snp.array(sample(600))
    pending = snp.concatenate([computed, snp.zeros(100_000)])[:600]
    assert xp.explain(pending).kernels == 1
    assert_same_bits(*(eval(code, {"np": snp, "x": x}) for x in (pending, computed)))


@pytest.mark.parametrize(
    "code", ["1 / x", "np.log(x)", "x.__itruediv__(0)", "(x + 1e308).sum()", "(x + np.nan).astype(int)"]
)
def test_numpy_runs_what_errstate_watches(code, device):
    def run():
        return eval(code, {"np": snp, "x": snp.zeros(3)})

    with xp.profile() as work:
        run()
    assert not ran_on_numpy(work) or "astype" in code
    with snp.errstate(all="raise"), pytest.raises(FloatingPointError):
        run()
    calls = []
    with snp.errstate(all="call", call=lambda *error: calls.append(error)):
        run()
    assert calls


def test_the_two_classes_convert_without_work(fusing_device):
    with xp.profile() as work:
        standard = xp.arange(6.0) * 2
        drop_in = snp.asarray(standard)
        back = xp.asarray(drop_in)
        mixed = [standard + drop_in, drop_in + standard, snp.exp(standard)]
        total = xp.sum(drop_in)
    assert work.kernels + work.fallbacks == 0
    assert list(map(type, [drop_in, *mixed])) == [snp.ndarray, xp.Array, snp.ndarray, snp.ndarray]
    assert type(back) is type(total) is xp.Array
    drop_in[0] = 7
    assert (float(standard[0]), float(back[0]), float(total)) == (7, 7, 30)
    assert float(xp.var(drop_in)) == pytest.approx(np.var([7, 2, 4, 6, 8, 10]), rel=1e-15)


def test_a_weighted_average_stores_neither_operand():
    a, w = np.random.default_rng(0).random((2, 50_000))
    x, weights = snp.array(a) * 2, snp.array(w) + 1
    found = snp.average(x, weights=weights)
    assert xp.explain(x).kernels == 1
    np.testing.assert_allclose(found, np.average(a * 2, weights=w + 1), rtol=1e-14, strict=True)
    with pytest.raises(ZeroDivisionError):
        snp.average(x, weights=weights * 0)


def test_a_named_tuple_of_our_arrays_reaches_numpy():
    def results(ns):
        found, table = ns.unique_counts(ns.asarray([3.0, 1.0, 3.0])), ns.zeros((3, 2))
        table[[2, 0]] = found
        return table.tolist(), ns.lexsort(found).tolist(), ns.array(found).tolist()

    assert results(snp) == results(np)
