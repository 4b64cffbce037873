"""Usual calls stay out of Python once their case has been seen, and a plan serves every size."""

import itertools
import operator
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks.small import EVERYDAY, scope_of
from shadowarray._compiler import binding
from shadowarray._core.choice import NAME as CORE
from shadowarray._ir.op import OPS
from tests.interrupting import PACKAGE
from tests.namespace.comparing import assert_alike
from tests.support import native_only, run_python, sample

CHAINS = [
    "xp.evaluate((x * y + x) * 0.5)",
    "x[:3000] += 0.5 * y[:3000]",
    "x -= 1e-9 * (x * x); float(x[0])",
    "x[1:-1] = 0.5 * (x[2:] + x[:-2]); x[0] = 1",
    "kept = x * 2; x += y",
    "float(ns.sum(ns.exp(-x) * y))",
    "np.float64(2) * np.sqrt(x)",
]
OF_BOTH = [
    "ns.concat([x, y])",
    "ns.stack((m, m), axis=1)",
    "x.take(n)",
    "m.transpose()",
    "ns.take(x, n)",
    "m[:, :3] * (1.0, 2.0, 3.0)",
    "[1, 2] < m[:, :2]",
    "m[:, :2] += (0, 1)",
    "m[:, :2] @ (1.0, 2.0)",
]
OF_ARRAY = ["np.where(mask, x, y)", "np.where(mask)", "np.concatenate([x, y], axis=0)", "np.sum(m, axis=0)"]
NUMPYS = [
    "m.T * 2",
    "ns.add(x, y, out=x)",
    "ns.sqrt(2.0)",
    "ns.concatenate((x, y))",
    "rng.random(3)",
    "x[mask] = 1",
    "m[:, ns.flatnonzero(x > 1e9)].sum(1)",
    "ns.arange(0, 50, np.float64(0.01))",
    "ns.linspace(0, 1, num=5000)",
    "ns.nanmean(x) + ns.nanmax(x) + ns.nanstd(m, axis=0)",
    "ns.average(x) + ns.linalg.norm(x, np.inf)",
    "ns.divide(x, y, out=ns.zeros(100), where=mask)",
    "ns.ascontiguousarray(m.T)",
    "ns.ones((70, 70)).T.copy()",
]
IN_PLACE = {
    "add": operator.iadd, "subtract": operator.isub, "multiply": operator.imul, "divide": operator.itruediv,
    "remainder": operator.imod, "bitwise_and": operator.iand, "bitwise_xor": operator.ixor,
    "bitwise_left_shift": operator.ilshift,
}  # fmt: skip


def python_calls(code, scope):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code))
    try:
        exec(code, scope)
    finally:
        sys.setprofile(None)
    return [each.co_qualname for each in names if each.co_filename.startswith(PACKAGE)]


@native_only
@pytest.mark.parametrize(
    ("ns", "statement"),
    [
        *itertools.product([xp, snp], EVERYDAY + CHAINS + OF_BOTH),
        *itertools.product([xp], OF_ARRAY),
        *itertools.product([snp], NUMPYS),
    ],
)
def test_a_seen_case_does_not_enter_python(ns, statement):
    scope = scope_of(ns, 3500 if statement in CHAINS else 100) | {
        "np": np,
        "xp": xp,
        "rng": snp.random.default_rng(),
    }
    code = compile(statement, "statement", "exec")
    for _ in range(2100):
        exec(code, scope)
    assert python_calls(code, scope) == []
    assert python_calls("xp.explain(x)", scope)


@native_only
@pytest.mark.parametrize(
    "code", ["(n > 3).sum(1)", "np.prod(n, axis=0)", "n.cumsum()", "np.max(n)", "np.count_nonzero(n)"]
)
def test_a_small_reduction_of_integers_is_numpys_from_its_second_call(code):
    values = np.arange(-6, 14, dtype=np.int8).reshape(4, 5)
    scope = {"np": snp, "n": snp.array(values)}
    assert_alike(eval(code, scope), eval(code, {"np": np, "n": values}))
    assert python_calls(code, scope) == []


def test_a_small_sum_of_integers_as_floats_is_still_accurate():
    n = snp.array([2**60, 1, -(2**60)])
    assert n.sum(dtype=float) == n.sum(0, float) == snp.sum(n, dtype=float, axis=0) == 1


def test_small_exact_work_needs_no_compiler():
    script = """
        import sys, shadowarray as xp
        x = xp.arange(100)
        x[:50] += x[50:] // 3
        print(int(xp.sum(xp.where(x > 7, x, 0))), bool(xp.any(x * 0.5 < 0)), "llvmlite.binding" in sys.modules)
    """
    assert run_python(script) == "6175 False False\n"


@pytest.fixture
def plans(new_plans, monkeypatch):
    made, plan = [], binding.plan_exactly
    monkeypatch.setattr(binding, "plan_exactly", lambda *arguments: made.append(None) or plan(*arguments))
    binding._variants.cache_clear()
    return made


def test_a_loop_over_changing_slices_plans_once(plans, fusing_device):
    (a, x), (b, y) = sample(300), sample(300, seed=1)
    for k in range(20, 60):
        a[:k] += 0.5 * b[k : 2 * k]
        x[:k] += 0.5 * y[k : 2 * k]
    assert_array_equal(x, a)
    assert len(plans) <= 1


@native_only
def test_new_lengths_and_offsets_are_bound_without_python():
    xp.set_num_threads(1)
    (a, x), (b, y) = sample(30_000), sample(30_000, seed=1)
    for k in range(9000, 9010):
        calls = python_calls("x[k : 2 * k] += 0.5 * y[:k]", {"x": x, "y": y, "k": k})
        a[k : 2 * k] += 0.5 * b[:k]
        assert k == 9000 or calls == []
    assert_array_equal(x, a)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32", "float64", "complex64"])
def test_every_exact_op_is_right_in_every_layout(dtype):
    whole = (np.arange(2400).reshape(40, 60) % 7 - 2).astype(dtype)
    keys = [np.s_[:, :2], np.s_[::-1, ::20], np.s_[:2, ::-2], np.s_[:, 3], np.s_[::8, 1], np.s_[1, ::8]]
    views = [lambda x, key=key: x[key] for key in keys] + [
        lambda x: x[:2].T,
        lambda x: np.broadcast_to(x[0, :2], (30, 2)),
    ]
    tried = 0
    for op, view in itertools.product(OPS.values(), views):
        if isinstance(op.numpy, np.ufunc) and whole.dtype.kind in op.numpy_exact and hasattr(xp, op.name):
            operands = [view(each) for each in (whole, whole[::-1])[: op.arity]]
            ours = [view(xp.asarray(each, copy=True)) for each in (whole, whole[::-1])[: op.arity]]
            with np.errstate(all="ignore"):
                assert_array_equal(getattr(xp, op.name)(*ours), op.numpy(*operands), op.name)
                if op.arity == 2 and (method := IN_PLACE.get(op.name)) and operands[0].flags.writeable:
                    assert_array_equal(method(*ours), op.numpy(*operands), op.name)
            tried += 1
    assert tried > 50


@pytest.mark.parametrize("ns", [xp, snp], ids=["standard", "drop-in"])
@pytest.mark.parametrize("name", ["any", "all", "max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("shape", [(1,), (70,), (50, 301)], ids=str)
def test_a_search_of_a_computed_mask_needs_no_kernel(ns, name, shape):
    for usual, position in itertools.product([0, 1], [None, 0, 0.6, 0.9999]):
        a = np.full(shape, usual, bool)
        if position is not None:
            a.flat[int(position * a.size) :: 2] = not usual
        mask = ns.asarray(a, copy=True)
        with xp.profile() as work:
            found = np.asarray(getattr(ns, name)(mask))
        assert_array_equal(found, getattr(np, name)(a), strict=True)
        assert work.kernels == 0 or CORE != "native"
        for key in (np.s_[::-1], np.s_[..., ::2], np.s_[len(a) // 2 :]):
            assert getattr(ns, name)(mask[key]) == getattr(np, name)(a[key])


def test_a_search_of_a_mask_sees_the_writes_before_it_and_none_after():
    mask = xp.asarray(np.zeros(50_000, bool))
    before = xp.any(mask)
    mask |= ~mask & (xp.arange(50_000) > 40_000)
    first = xp.argmax(mask)
    mask[3] = True
    assert (bool(before), int(first), int(xp.argmax(mask))) == (False, 40_001, 3)


@pytest.mark.parametrize("size", [120, 12_000])
def test_the_parts_of_a_split_are_views(size):
    a = np.arange(float(size)).reshape(2, -1)
    x = snp.array(a)
    before = x * 2
    for ns, whole in ((np, a), (snp, x)):
        parts = ns.split(whole, 20, axis=1) + ns.split(whole, [3, 3], axis=1)
        assert {type(part) for part in parts} == {ns.ndarray}
        parts[7][1] = -1
        parts[-1][0, -2:] = -2
    assert_array_equal(x, a)
    assert_array_equal(before, 2.0 * np.arange(size).reshape(2, -1))
    if CORE == "native":
        assert python_calls("np.split(x, 20, axis=1)", {"np": snp, "x": x}) == []


@pytest.mark.parametrize(
    "expression",
    ["m[:, none]", "m[:, none].sum(1)", "m[none].prod(0)", "ns.cumsum(none)", "ns.exp(m[none]).T"],
)
def test_an_empty_selection_gives_numpys_result(expression):
    found, expected = (
        eval(expression, {"ns": ns, "m": ns.ones((3, 4), "f"), "none": ns.where(ns.zeros(3))[0]})
        for ns in (snp, np)
    )
    assert type(found) is snp.ndarray
    assert_array_equal(np.asarray(found), expected, strict=True)
