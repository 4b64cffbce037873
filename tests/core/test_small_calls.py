"""Tuples as operands, NumPy's functions on small arrays of the standard's class, and templates for any shape."""

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._numpy import templates
from tests.comparing import sample
from tests.namespace.comparing import assert_agrees, assert_alike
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


@native_only
@pytest.mark.parametrize("code", ["np.clip(a, -0.5, 0.25)", "np.clip(a, b, 0.75)", "np.round(a * b, 3)"])
def test_one_template_serves_an_elementwise_function_at_every_shape(code, monkeypatch):
    traces = []
    monkeypatch.setattr(
        templates, "Symbolic", lambda name, make=templates.Symbolic: traces.append(1) or make(name)
    )
    for shape in [*[(n,) for n in range(2, 260)], (5001,), (70, 300), (3, 1, 30_000)]:
        given = {"a": sample(shape), "b": sample(shape, seed=1)}
        ours = {name: snp.array(a) for name, a in given.items()}
        assert_alike(eval(code, {"np": snp, **ours}), eval(code, {"np": np, **given}))
    assert len(traces) <= 1
    for a, b in [(given["a"].T, given["b"].T), (given["a"], given["b"][0]), (given["a"][:1], given["b"])]:
        assert_agrees(code, {"a": a, "b": b})
