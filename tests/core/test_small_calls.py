"""Tuples as operands, NumPy's functions on small arrays of the standard's class, and templates for any length."""

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._numpy import templates
from tests.comparing import sample
from tests.namespace.comparing import assert_agrees
from tests.programs.drop_in import assert_same_kind
from tests.support import native_only


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64", "bool"])
@pytest.mark.parametrize(
    "code",
    [
        "m * (1, 2, 3)", "m.T * (1, 2, 3)", "[0.5, 2, True] - m.T", "m == (True, False, True)", "m + (1j,)",
        "m += (1, 2, 300); m", "m.T[:] *= [0.5, 1, 2]; m", "m ** (2, -1, 0)", "m + (1, 2)", "m + (2**63, 1, 1)",
        "m @ (1, 2, 4)", "np.dot((1, 2, 4), m)", "np.where((True, False, True), m, (7, 8, 9))", "m[:, :0] + ()",
    ],
)  # fmt: skip
def test_a_tuple_or_list_is_an_array(code, dtype):
    for _ in range(2):
        assert_agrees(code, {"m": np.arange(9).reshape(3, 3).astype(dtype)}, raises=None)


@pytest.mark.parametrize(
    "code",
    [
        "np.concatenate([m, n])", "np.concatenate((m.T, m.T), 1)", "np.stack([m, m], axis=-1)", "np.where(x > 1)[0]",
        "np.where(m > 1)[1]", "np.where(m > 1, m, n)", "np.take(m, 4)", "np.take(m, n, axis=1)", "m.take(n)",
        "np.append(x, [1, 2])", "np.sum(m)", "np.max(m, axis=0, keepdims=True)", "np.cumsum(m)", "np.hstack([x])",
        "ns.concat([m.T, m.T])", "ns.concat([m, n], axis=-1)", "ns.take(m, n[0], axis=1)", "(m + 1j).conj()",
    ],
)  # fmt: skip
def test_a_result_is_a_new_array_of_the_standards_class_in_c_order(code):
    given = {"m": np.arange(6.0).reshape(2, 3), "n": np.arange(6).reshape(2, 3) % 3, "x": np.arange(4.0)}
    want = eval(code, {"np": np, "ns": np, **given})
    for _ in range(3):
        ours = {name: xp.asarray(a, copy=True) for name, a in given.items()}
        got = eval(code, {"np": np, "ns": xp, **ours})
        assert type(got) is xp.Array
        assert np.asarray(got).flags.c_contiguous
        np.testing.assert_array_equal(np.asarray(got), np.asarray(want), strict=True)
        got[...] = 9
        assert all(np.array_equal(ours[name], given[name]) for name in given)


@pytest.mark.parametrize(
    "code, words",
    [
        ("xp.concat([m, m[0]])", "concat: shapes"),
        ("xp.concat([m, m], 0)", "positional"),
        ("xp.stack([m, m], axis=3)", "stack"),
        ("xp.take(m, xp.arange(2), 0)", "positional"),
        ("xp.take(m[0], m[0])", "take"),
        ("xp.take(m[0], xp.arange(9))", "take: index 8"),
    ],
)
def test_the_standards_functions_keep_their_own_errors(code, words):
    with pytest.raises((TypeError, ValueError, IndexError), match=words):
        eval(code, {"xp": xp, "m": xp.ones((2, 3))})


ONE_TEMPLATE = [
    "np.clip(a, -0.5, 0.25)", "np.clip(p, p[0], 0.75)", "np.linalg.norm(a)", "np.linalg.norm(p, axis=1)",
    "np.linalg.norm(p[:, 1])", "np.nanmean(p, axis=0)", "np.ptp(a)", "np.trapezoid(a)", "np.diff(a * 2, 2)",
    "np.concatenate([p * 2, p[:2]])", "np.cross(p * 2, p)", "np.outer(a, p[0])",
]  # fmt: skip
# The length shows in their constants, offsets or other axes.
SEVERAL_TEMPLATES = [
    "np.nanvar(a)", "np.average(a)", "np.nanmean((a * 9).astype(int))", "np.gradient(a * 2)",
    "np.stack([a * 2, a])",
    "np.concatenate([a * 2, a])", "np.outer(a[:40], a[:40])", "np.diff(a[:30] * 2, 12)", "np.kron(a, a[:2])",
    "np.clip(a[:, None][:50], a[:50], 1)", "np.nancumsum(p)", "np.cumulative_sum(a, include_initial=True)",
]  # fmt: skip


@native_only
@pytest.mark.parametrize("code", ONE_TEMPLATE + SEVERAL_TEMPLATES)
def test_a_template_for_any_length(code, monkeypatch):
    traces = []
    monkeypatch.setattr(
        templates, "Symbolic", lambda name, make=templates.Symbolic: traces.append(1) or make(name)
    )
    for rows in [*range(16, 230), 5001, 200_000, 200_003, 16]:
        given = {"a": abs(sample(rows)), "p": sample((rows, 3), seed=1)}
        ours = {name: snp.array(a) for name, a in given.items()}
        got, want = eval(code, {"np": snp, **ours}), eval(code, {"np": np, **given})
        assert_same_kind(got, want, code)
        np.testing.assert_allclose(np.asarray(got), want, rtol=1e-10, atol=1e-10)
    assert len(traces) <= 4 or code in SEVERAL_TEMPLATES
