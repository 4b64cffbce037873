"""`grad`, `value_and_grad` and `vjp`: their arguments, their errors, and the work that they do."""

import contextlib
import copy
import gc
import itertools
import pickle
import threading
from typing import NamedTuple

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._core import State
from tests.interrupting import run_with
from tests.support import kernels_of, peak_memory, run_python, sample

SIZE = 1 << 18


def close(got, want):
    np.testing.assert_allclose(np.asarray(got), want, rtol=1e-12, atol=1e-14)


class Layer(NamedTuple):
    weight: object
    bias: object


def test_gradients_have_the_form_of_their_arguments(device):
    def loss(parameters, x, scale, *, power):
        layer = parameters["layers"][0]
        return xp.sum(layer.weight * x + layer.bias) * scale**power

    parameters = {
        "layers": [Layer(xp.asarray([1.0, 2.0]), xp.asarray(3.0, dtype=xp.float32))],
        "unused": xp.ones(2),
    }
    value, (found, by_scale) = xp.value_and_grad(loss, (0, -1))(parameters, xp.asarray([5, 7]), 2.0, power=2)
    assert (float(value), float(by_scale)) == (100, 100)
    close(found["layers"][0].weight, [20, 28])
    assert (float(found["layers"][0].bias), found["layers"][0].bias.dtype) == (8, xp.float32)
    close(found["unused"], [0, 0])
    assert found["unused"].device == device


def test_more_results_pass_through():
    gradient, more = xp.grad(lambda x: (xp.sum(x * x), {"mean": xp.mean(x)}), has_aux=True)(
        np.array([1.0, 3.0])
    )
    close(gradient, [2, 6])
    assert float(more["mean"]) == 2


def test_orders_nest_and_keep_their_arguments_apart(device):
    close(xp.grad(xp.grad(xp.grad(xp.sin)))(0.5), -np.cos(0.5))
    close(xp.grad(lambda x: x * xp.grad(lambda y: x + y)(x))(3.0), 1)
    close(xp.grad(lambda x: x * xp.grad(lambda y: x * y * y)(x))(3.0), 54)


def test_a_pull_back_can_be_differentiated_at_zero():
    x = xp.asarray([0.5, 2.0])
    _, pull_back = xp.vjp(lambda x: xp.where(x > 1, xp.log(x), x * x), x)
    _, push_forward = xp.vjp(lambda g: pull_back(g)[0], xp.zeros(2))
    close(push_forward(xp.asarray([1.0, 10.0]))[0], [1, 5])


def test_control_flow_follows_the_values(device):
    def root(a):
        x = a
        while abs(x * x - a) > 1e-14:
            x = (x + a / x) / 2
        return x if int(a) > 1 else -x

    close(xp.grad(root)(4.0), 0.25)
    close(xp.grad(root)(0.25), -1)


@pytest.mark.parametrize("size", [3, SIZE])
def test_writes_reach_neither_the_caller_nor_a_pull_back(size):
    values, x = sample(size)
    held = np.full(size, 2.0)
    factor = xp.full(size, 3.0)

    def f(x):
        x *= x
        y = xp.exp(x * factor * 0.1) * held
        xp.evaluate(y)
        return y

    y, pull_back = xp.vjp(f, x)
    close(x, values)
    x[...], y[...], factor[1:], held[...] = 0, 0, 0, 0
    for _ in range(2):
        (gradient,) = pull_back(xp.ones(size))
        close(gradient, 1.2 * values * np.exp(0.3 * values**2))
        gradient += 1


def test_gradients_are_arrays_of_their_own():
    g = xp.ones(3)
    a, b = xp.vjp(xp.add, xp.zeros(3), xp.zeros(3))[1](g)
    a += 1
    total = xp.grad(xp.sum)(a)
    total[0] = 5
    assert [np.asarray(each).tolist() for each in (a, b, g, total)] == [[2] * 3, [1] * 3, [1] * 3, [5, 1, 1]]


BRANCHES = {
    "plain": lambda x: xp.where(x > 0, xp.sqrt(x), 0),
    "other side": lambda x: xp.where(x <= 0, 0, 2 * xp.sqrt(x) - xp.sqrt(x)),
    "view": lambda x: xp.where((x > 0)[::-1, None], xp.sqrt(x)[::-1, None], 0),
    "part": lambda x: xp.where((x > 0)[1:], xp.sqrt(x)[1:], 0),
    "broadcast": lambda x: xp.where((x > 0)[:, None], xp.sqrt(x)[:, None] * xp.full(2, 0.5), 0),
    "reduction": lambda x: xp.where(x > 0, xp.mean(xp.sqrt(xp.stack([x, x])), axis=0), 0),
    "gather": lambda x: xp.where(x[[2, 0, 1]] > 0, xp.sqrt(x)[[2, 0, 1]], 0),
    "nansum": lambda x: xp.nansum(xp.sqrt(x - xp.asarray([0.0, 1.0, 0.0]))),
    "masked write": lambda x: (y := xp.sqrt(x), y.__setitem__(x <= 0, 0))[0],
}


@pytest.mark.parametrize("name", BRANCHES)
def test_nothing_comes_from_the_branch_not_taken(name, fusion_mode):
    def f(x):
        return xp.sum(BRANCHES[name](x))

    x = xp.asarray([-1.0, 0.0, 4.0])
    close(xp.grad(f)(x), [0, 0, 0.25])
    close(xp.grad(lambda x: xp.sum(xp.grad(f)(x)))(x), [0, 0, -1 / 32])


def test_a_gradient_follows_a_move_between_devices():
    gradient = xp.grad(lambda x: xp.sum(xp.square(x.to_device("triton-interpreter"))))(xp.asarray([1.0, 2.0]))
    close(gradient, [2, 4])
    assert gradient.device == "cpu"


def test_the_drop_in_keeps_its_class_scalars_and_layouts():
    def loss(w, x):
        total = 0.0
        for row in snp.tanh(x @ w):
            total += snp.dot(row, row) + row[0]
        return total + snp.linalg.norm(w) * 0

    w, x = (sample(*shape)[0] for shape in [(3, 2), (4, 3)])
    value, gradient = xp.value_and_grad(loss)(snp.asfortranarray(w), snp.asarray(x))
    y = np.tanh(x @ w)
    assert (type(value), type(gradient), gradient.flags.f_contiguous) == (np.float64, snp.ndarray, True)
    close(value, np.sum(y * y) + y[:, 0].sum())
    close(gradient, x.T @ ((2 * y + [1, 0]) * (1 - y * y)))


@pytest.mark.parametrize(
    "call", ["roll(x, 1, 1)", "diff(x)", "pad(x, 1)", "tile(x, 2)", "tril(x)", "diag(x[0])", "matmul(x, x)"]
)
def test_the_drop_in_keeps_a_gradient_through_an_operand_that_is_not_in_c_order(call, fusion_mode):
    def loss(ns, v):
        return (eval(f"ns.{call}", {"ns": ns, "x": v.T}) ** 2).sum()

    # NumPy's own derivative, by a complex step.
    values, step = np.arange(27.0).reshape(3, 3, 3), 2.0**-100
    want = [loss(np, values + 1j * step * unit).imag / step for unit in np.eye(27).reshape(27, 3, 3, 3)]
    close(xp.grad(lambda v: loss(snp, v))(snp.array(values)).ravel(), want)


def _write_to_numpys(x):
    held = np.zeros(3)
    xp.asarray(held)[...] = x
    return held.sum()


LOSSES = {
    "float": lambda x: float(x[0]),
    "tolist": lambda x: x.tolist(),
    "item": lambda x: x[0].item(),
    "__array__": np.asarray,
    "__dlpack__": np.from_dlpack,
    "numpy.i0": np.i0,
    "numpy.roots": lambda x: snp.roots(snp.asarray(x)),
    "bincount": lambda x: xp.bincount(xp.arange(3), x),
    "reduce": lambda x: xp.reduce(xp.Reducer(0.0, xp.add, xp.add), x),
    "erf": lambda x: xp.special.erf(x * 1j),
    "pickling": pickle.dumps,
    "assignment": _write_to_numpys,
}


@pytest.mark.parametrize("name", LOSSES)
def test_what_would_lose_the_gradient_raises_and_names_itself(name, fusion_mode):
    with pytest.raises(TypeError, match=f"{name}.*: a gradient is being taken"):
        xp.grad(LOSSES[name])(xp.asarray([1.0, 2.0, 3.0]))
    assert State.tapes == 0


def test_an_interrupt_at_any_line_closes_the_tape():
    def interrupt():
        raise KeyboardInterrupt

    scope = {"gradient": xp.grad(lambda x: xp.sum(x * x)), "x": xp.asarray([1.0, 2.0])}
    scope["gradient"](scope["x"])
    for number in itertools.count():
        with contextlib.suppress(KeyboardInterrupt):
            assert not run_with(interrupt, number, "found = gradient(x)", scope)
            break
        assert State.tapes == 0, number
    assert number > 100
    close(scope["found"], [2, 4])


def test_looking_at_values_and_copying_them_lose_nothing():
    def f(x):
        assert (str(x), f"{x[0]:.1f}", int(xp.argmax(x))) == ("[1. 2.]", "1.0", 1)
        return xp.sum(copy.copy(x) * copy.deepcopy(x))

    close(xp.grad(f)(xp.asarray([1.0, 2.0])), [2, 4])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.grad(3), TypeError, "grad: expected a function"),
        (lambda: xp.grad(xp.sum, 1)(1.0), TypeError, "grad: argnums is 1"),
        (lambda: xp.grad(xp.add, (0, -2))(1.0, 2.0), ValueError, "twice"),
        (lambda: xp.grad(xp.sum)(xp.arange(3)), TypeError, "dtype int64"),
        (lambda: xp.grad(xp.sum)("x"), TypeError, "must be arrays or numbers"),
        (lambda: xp.grad(xp.sin)(xp.ones(3)), TypeError, r"got shape \(3,\)"),
        (lambda: xp.value_and_grad(xp.sin)(1j), TypeError, "value_and_grad: .* real"),
        (lambda: xp.grad(lambda x: (x, x))(1.0), TypeError, "has_aux=True"),
        (lambda: xp.grad(xp.sin, has_aux=True)(1.0), TypeError, "must return a pair"),
        (lambda: xp.vjp(lambda x: object(), 1.0), TypeError, "results must be arrays"),
        (lambda: xp.vjp(xp.sin, xp.ones(3))[1](xp.ones(2)), ValueError, "vjp: a result of shape"),
        (lambda: xp.vjp(xp.sin, 1.0)[1](1j), TypeError, "needs a real gradient"),
        (lambda: xp.vjp(lambda x: (x, x), 1.0)[1](1.0), TypeError, "tuples, lists and dicts"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert State.tapes == 0


def test_an_array_that_escapes_is_an_ordinary_one_afterwards():
    escaped = xp.zeros(2)

    def f(x):
        escaped[...] = x * x
        return xp.sum(escaped)

    close(xp.grad(f)(xp.asarray([1.0, 2.0])), [2, 4])
    assert escaped.tolist() == [1, 4]


def test_threads_have_their_own_tapes():
    both_inside, found = threading.Barrier(2), {}

    def run(power):
        def f(x):
            both_inside.wait(60)
            y = x**power
            both_inside.wait(60)
            return y

        found[power] = float(xp.grad(f)(2.0))

    threads = [threading.Thread(target=run, args=(power,)) for power in (3, 4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert found == {3: 12, 4: 32}


def _gelu(x):
    return 0.5 * x * (1 + xp.tanh(0.8 * (x + 0.045 * x * x * x)))


def _softmax_loss(x):
    e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return xp.sum(xp.square(e / xp.sum(e, axis=1, keepdims=True)))


@pytest.mark.parametrize(
    "f",
    [lambda x: xp.sum(_gelu(x)), _softmax_loss, lambda x: xp.sum(xp.square(x[1:, :-1] - x[:-1, 1:]))],
    ids=["gelu", "softmax", "stencil"],
)
def test_a_gradient_is_one_kernel_and_one_array(f):
    _, x = sample(512, 512)
    xp.evaluate(xp.grad(f)(x))
    with peak_memory() as peak, xp.profile() as work:
        xp.evaluate(xp.grad(f)(x))
    assert work.kernels == 1
    assert peak.bytes < 1.3 * x.nbytes


def test_a_result_and_its_gradient_share_a_kernel(fusing_device):
    _, x = sample(64)
    value, gradient = xp.value_and_grad(lambda x: xp.sum(_gelu(x)))(x)
    assert kernels_of(value, gradient) == 1


def test_a_pull_back_keeps_no_cheap_value():
    _, x = sample(SIZE)
    xp.evaluate(_gelu(_gelu(x)))
    with peak_memory() as peak:
        y, pull_back = xp.vjp(lambda x: _gelu(_gelu(x)), x)
        xp.evaluate(y)
    assert peak.bytes < 1.3 * x.nbytes
    assert kernels_of(pull_back(y)) == 1


def test_a_matrix_product_copies_neither_operand():
    (values, w), (_, v) = sample(512, 512), sample(512)
    with peak_memory() as peak:
        gradient = xp.grad(lambda w, v: xp.sum(w @ (w @ v)), 1)(w, v)
        by_both = xp.grad(lambda both: xp.sum(both[0] @ (both[0] @ both[1])))((w, v))
        close(by_both[1], np.asarray(gradient))
    assert peak.bytes < w.nbytes / 2
    np.testing.assert_allclose(np.asarray(gradient), np.ones(512) @ values @ values, atol=1e-9)


def test_filling_an_array_row_by_row_takes_linear_memory():
    rows, width = 64, 4096

    def last_row(start):
        table = xp.zeros((rows, width))
        table[0] = start
        for row in range(1, rows):
            table[row] = xp.sin(table[row - 1])
        return xp.sum(table[-1])

    values, x = sample(width)
    xp.evaluate(xp.grad(last_row)(x))
    with peak_memory() as peak:
        gradient = np.asarray(xp.grad(last_row)(x))
    assert peak.bytes < 4 * rows * x.nbytes
    want = 1
    for _ in range(1, rows):
        want, values = want * np.cos(values), np.sin(values)
    close(gradient, want)


@pytest.mark.parametrize("size", [2, 4096])
def test_a_long_chain_needs_no_deep_recursion(size):
    def decay(x):
        for _ in range(1200):
            x = x * 0.999
        return xp.sum(x * x)

    np.testing.assert_allclose(np.asarray(xp.grad(decay)(xp.ones(size))), 2 * 0.999**2400, rtol=1e-12)


def test_a_tape_leaves_nothing_for_the_collector():
    _, x = sample(64, 64)

    def run():
        return xp.grad(lambda x: xp.sum(xp.grad(_softmax_loss)(x @ x) ** 2))(x)

    xp.evaluate(run())
    gc.collect()
    gc.disable()
    try:
        xp.evaluate(run())
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_code_that_takes_no_gradient_loads_none_of_it():
    code = """
        import sys, shadowarray as xp
        float(xp.sum(xp.linalg.inv(xp.eye(2)) * 2))
        print([name for name in sys.modules if "_autodiff" in name or "torch" in name])
    """
    assert run_python(code) == "[]\n"
