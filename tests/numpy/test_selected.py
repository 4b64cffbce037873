"""`z[m] = f(z[m])` on a GPU: NumPy's outcome, and no wait where `f` is elementwise."""

import copy
import pickle
import warnings
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._core import State
from shadowarray._core.choice import NAME as CORE
from tests.runner.support import output_of, write

pytestmark = pytest.mark.skipif(CORE != "native", reason="the twin keeps every movable array on the host")
SHAPE = 256, 260


def polynomial(z):
    square = z * z
    square -= 3
    return square / 2 + z


def names(np):
    n = np.arange(SHAPE[0] * SHAPE[1]).reshape(SHAPE) % 11 - 3
    found = {"z": n / 4, "c": n % 3 + 0.5j, "n": n, "m": n > 0, "k": n % 2 == 0, "h": n.astype("float32")}
    if np is snp:
        xp.evaluate(list(found.values()))
    return found | {"np": np, "f": polynomial, "kept": [], "copy": copy, "pickle": pickle}


def assert_same(ours, theirs):
    for name in "zcnmkh":
        assert_array_equal(np.asarray(ours[name]), theirs[name], strict=True)
    for got, want in zip(ours["kept"], theirs["kept"], strict=True):
        assert_array_equal(np.asarray(got), want, strict=True)


@pytest.mark.parametrize(
    "statement",
    [
        "c[m] = c[m] ** 2 + z[m]",
        "z[m] = f(z[m])",
        "z[m] += 1",
        "n[m] //= n[m]",
        "z[m] = np.sqrt(z[m]) - 1 / z[m] * np.float32(0)",
        "h[m] = np.maximum(-z[m], abs(n[m]) ** 2)",
        "k[m] = ~k[m] & (z[m] > 1)",
        "m[m] = z[m] < 1.5",
        "m = abs(z) < 2; n[m] = 7; z[m] = z[m] * z[m] + n[m]",
        "z.T[(t := m.T)] = 0; z.T[t] = h.T[t] + 1",
    ],
)
def test_a_loop_through_one_mask_never_waits(separate_memory, statement):
    ours, theirs, loop = names(snp), names(np), f"for _ in range(3): {statement}"
    with warnings.catch_warnings(record=True, action="always") as seen, xp.profile() as work:
        exec(loop, ours)
    assert (work.waits, work.uploaded_bytes, work.fallbacks, seen) == (0, 0, 0, [])
    exec(loop, theirs)
    assert_same(ours, theirs)


USES = [
    "np.sort(x)", "x[::-1]", "x - x.max()", "x * len(x)", "np.cumsum(x)", "x + np.arange(x.size)",
    "np.arange(x.size) + x",
    "x.astype(int)", "np.where(x > 1, x, 0)", "np.add(x, 1, out=x)", "np.add.accumulate(x)", "list(x)[5]", "x @ x",
    "np.concatenate([x[1:], x[:1]])", "np.array(x)", "np.asarray([x, x])[1]", "np.clip(x, 1, 2)", "np.modf(x)[0]",
    "np.spacing(x)", "divmod(x, 2)[1]", "copy.copy(x)", "pickle.loads(pickle.dumps(x))", "len(repr(x))", "np.ndim(x)",
    "isinstance(x, np.ndarray)", "0.25 in x", "np.zeros_like(x)", "np.stack((x, x)).min(0)", "np.dot(x, x)",
    "x.__setitem__(0, 9) or x", "kept.append(x) or x + 1", "kept.append(x * 2) or z.fill(5) or x", "x + z[k].max()",
    "m.fill(True) or x", "m.__ixor__(k) is None or x", "np.copyto(x, 3) or x", "x + [1]", "x + np.ones(1)", "x + 'a'",
    "np.ones(x.shape).__iadd__(x)", "np.full(1, 2.0) * x", "float(x)", "x & 1", "x + 1j", "np.ndarray.sum(x)",
]  # fmt: skip


def outcome(statement, given):
    with warnings.catch_warnings(action="ignore"):
        try:
            exec(statement, given)
        except Exception as error:
            return next(each for each in type(error).__mro__ if each.__module__ == "builtins")
    return None


@pytest.mark.parametrize(
    "statement",
    [
        *[f"z[m] = (lambda x: {use})(z[m] + 1)" for use in USES],
        "z[m] = z[m] + z[k]",
        "z[m] = z[m] + (m.__ixor__(m[::-1] & ~m[::-1]) is None) + h[m]",
        "n[m] = n[m] ** (n[m] - 1)",
        "n[k] = 2 ** n[k]",
        "n[m] = n[m] ** -1",
        "m[:] = False; n[m] = n[m] ** -1",
        "n[m] += z[m]",
        "n[m] = z[m] * 3",
        "z[m] = c[m]",
        "z.flags.writeable = False; z[m] = h[m]",
        "z[1:][m] = z[m]",
        "class Box:\n    def __setitem__(self, key, x): kept.append(x)\nBox()[m] = z[m] * 2; z[...] = 0",
    ],
)
def test_any_other_use_has_numpy_s_outcome(separate_memory, statement):
    ours, theirs = names(snp), names(np)
    assert outcome(statement, ours) is outcome(statement, theirs)
    assert_same(ours, theirs)


@pytest.mark.parametrize("statement", ["z[m] = np.log(z[m])", "z[m] = np.sort(1 / z[m])", "z[m] /= z[m]"])
@pytest.mark.parametrize("mask", ["m", "k"])
@pytest.mark.parametrize("setting", ["errstate", "filter", "full"])
def test_only_chosen_elements_give_errors_and_warnings(
    separate_memory, monkeypatch, statement, mask, setting
):
    def full(*_):
        raise MemoryError

    def faults(given):
        given["m"] = given[mask]
        action = "error" if setting == "filter" else "always"
        with warnings.catch_warnings(record=True, action=action) as seen, ExitStack() as stack:
            stack.enter_context(np.errstate(all="raise" if setting == "errstate" else "warn"))
            try:
                exec(statement, given)
                given["z"].tobytes(), given["n"].tobytes()
            except (FloatingPointError, RuntimeWarning) as error:
                return type(error)
        return bool(seen)

    ours = names(snp)
    if setting == "full":
        # Then the host does the work, and its kernels warn.
        xp.release_memory()
        monkeypatch.setattr(State.home.gpu, "allocate", full)
        ours["z"]._storage.move_to_host(), ours["n"]._storage.move_to_host()
    assert faults(ours) == faults(names(np)) == (mask == "k" and faults(names(np)))


def test_under_the_runner_a_library_gets_numpy_s_array(tmp_path, separate_memory):
    program = """if True:
        import base64, numpy as np, shadowarray as xp
        from numpy.polynomial.polynomial import polyval
        def step(z):
            return z * z
        c = np.linspace(-2, 0.5, 1 << 17) + 0.1j
        z = c.copy()
        with xp.profile() as work:
            for _ in range(20):
                m = abs(z) < 2
                z[m] = step(z[m]) + c[m]
        x = np.arange(1 << 17) / 8
        x[m] = len(base64.b64encode(x[m] + 1)) + polyval(x[m], [1, 2])
        x[m] = (type(x[m]) is np.ndarray) + len(b''.join([c, x[m]])) + len(b''.join(held := [c, x[m]]))
        print(work.waits, m.sum(), x.sum())
    """
    write(tmp_path, {"main.py": program})
    on_gpu, on_cpu = (output_of(tmp_path, "--device", each, "main.py") for each in (separate_memory, "cpu"))
    assert on_gpu == on_cpu and on_gpu.startswith("0 ")
