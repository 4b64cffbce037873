"""A repeated call of several operations gives what the first did, on whichever arrays it has now."""

import warnings

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._core import pending_count
from shadowarray._numpy import templates
from tests.comparing import sample
from tests.namespace.comparing import assert_agrees, assert_alike
from tests.programs.reference import assert_same_bits
from tests.support import native_only

EXACT = [
    "np.roll(a, 1, 0)", "np.roll(a, -1, 0)", "np.roll(a, (1, 2), (0, 1))", "np.clip(a, -1, 1)", "np.clip(a, -1, 1.5)",
    "np.clip(a, -0.0, 1)", "np.clip(a, 0.0, 1)", "a.clip(b, 2)", "np.pad(a, 1)", "np.pad(a, 1, 'edge')",
    "np.pad(a, 1, constant_values=2)", "np.concatenate([a, b])", "np.concatenate([a, a], axis=1)", "np.stack((a, b))",
    "np.outer(a[0], b[1])", "np.diff(a, axis=0)", "np.tile(a, 2)", "np.triu(a, 1)", "np.repeat(a, 2, 1)",
    "np.append(a, 1)", "np.append(a, [1, 2])", "np.diff(a, prepend=0)", "np.select([a > 0], [b], 2)",
    "np.round(a, 2)", "np.flip(a)", "np.flip(a * b, 1)", "np.swapaxes(a + b, 0, 1)", "np.ravel(a.T)",
    "v = np.flip(a, 0); v[0] = 5; v", "r = np.roll(a, 1); a[:] = 0; r", "np.gradient(a, 0.5, axis=1)",
    "np.nanmax(a, 0)", "np.nanmin(np.where(a > 0, np.nan, b), 1)", "np.linalg.norm(a[0], np.inf)",
    "np.linalg.norm(a[0], np.inf, keepdims=True)", "np.cumulative_sum(a > 0, axis=1, include_initial=True)",
    "np.nancumsum(np.where(a > 0, np.nan, 1), 0)",
]  # fmt: skip
OPERANDS = [
    "a, b = x[0], x[1]",
    "a, b = x[2], x[1]",
    "a = b = x[1]",
    "a, b = x[2] * 2, x[0] + 1",
    "a, b = x[1, ::-1], x[0]",
]


@pytest.mark.parametrize("code", EXACT)
def test_calls_alike_on_other_arrays_agree_with_numpy(code):
    for operands in OPERANDS:
        assert_agrees(f"{operands}; {code}", {"x": sample((3, 260, 256))})


@pytest.mark.parametrize(
    "code", ["np.linalg.norm(a)", "np.linalg.norm(a, axis=1)", "np.sinc(a)", "np.clip(a, 0, 1)"]
)
def test_a_small_call_keeps_its_bits_however_often_it_is_made(code):
    values, compiled = sample((5, 3)), compile(code, "<call>", "eval")
    first, *later = [eval(compiled, {"np": snp, "a": snp.array(values)}) for _ in range(300)]
    assert_alike(first, eval(code, {"np": np, "a": values}), exact=False)
    assert {each.tobytes() for each in later} == {first.tobytes()}


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "complex128"])
@pytest.mark.parametrize("options", ["", "axis=0", "axis=1, keepdims=True"])
@pytest.mark.parametrize(
    "name", ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmax", "nanmin", "average"]
)
def test_a_repeated_reduction_sees_the_nans_that_each_array_has(name, options, dtype):
    code, whole = f"np.{name}(a, {options})", (sample((4, 3)) * 2).astype(dtype)
    holed, blank = whole.copy(), whole.copy()
    if dtype != "int16":
        holed[1], holed[:, 2], blank[:] = np.nan, np.nan, np.nan
    compiled, cases = compile(code, "<call>", "eval"), [whole, holed, blank]
    with warnings.catch_warnings(action="ignore"):
        found = [eval(compiled, {"np": snp, "a": snp.array(a)}) for a in cases * 70]
        for a, first, last in zip(cases, found, found[-3:]):
            assert_alike(last, eval(code, {"np": np, "a": a}), exact=False)
            assert_same_bits(last, first)


@native_only
def test_tracing_happens_once_for_a_repeated_call_and_seldom_for_changing_ones(monkeypatch):
    traces = []
    monkeypatch.setattr(
        templates, "Symbolic", lambda name, make=templates.Symbolic: traces.append(1) or make(name)
    )
    x = snp.array(sample(70_001))
    rolled = [snp.roll(x, 17) for _ in range(20)]
    assert len(traces) == 1
    assert xp.explain(rolled[-1] * 2).kernels == 1
    pending = pending_count()
    for step in range(3000):
        snp.nan_to_num(x, nan=step)
    assert len(traces) < 200
    assert pending_count() <= pending


@pytest.mark.parametrize("rows", [9, 5000, 70_000])
@pytest.mark.parametrize(
    "code",
    [
        "a[:, 1] = a[:, 0] * 2 + a[:, 2]; a", "r = a[:, 0] + 1; a[:, 1] = 0; r, a",
        "f = a.ravel(); f[2::2] = f[:-2:2] * 2; a", "f = a.ravel(); f[1::2] = f[::2] * 2; a", "a -= a[1] * a[:, :1]; a",
        "f = a.ravel(); r = f[::2] + 1; f.view(np.int32)[1::4] = 0; r", "a[:] = np.minimum(a, a[:, 2:3] + a[2]); a",
        "r = a[:, 1] + 1; a[:, 1] = 0; r, a",
        "f = a.ravel(); r = f[::6] + 1; f[2::4] = 0; r", "np.add(a, a[::-1], a)", "np.negative(a[:, 0], a[:, 1]); a",
    ],
)  # fmt: skip
def test_a_write_beside_or_across_what_is_read(code, rows):
    assert_agrees(code, {"a": sample((rows, 4))})


VIEWS = [
    "np.real(z)", "np.imag(z)", "np.flip(z)", "np.ravel(z)", "np.reshape(z, -1)", "np.squeeze(z[None])",
    "np.expand_dims(z, 0)", "np.moveaxis(z, 0, 1)", "np.rot90(z)", "np.transpose(z)", "np.split(z, 2)[1]",
]  # fmt: skip


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("source", ["x", "-x"])
def test_a_write_through_a_repeated_view_reaches_its_array(view, source):
    for _ in range(2):
        assert_agrees(f"z = {source}; {view}[...] = 7; z", {"x": sample((260, 256)) + 1j})


@pytest.mark.parametrize("mode", ["reflect", "mean"])
def test_a_pad_that_numpy_runs_gets_no_template(mode):
    for seed in range(5):
        image = np.random.default_rng(seed).random((40, 50, 3))
        assert np.array_equal(snp.pad(snp.array(image), 2, mode), np.pad(image, 2, mode))
        assert xp.explain(snp.pad(snp.array(image), 2, mode)).kernels == 0
