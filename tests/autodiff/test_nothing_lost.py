"""Through any function or method of NumPy's, a gradient agrees with NumPy's finite differences, or is refused."""

import copy
import warnings

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.autodiff.support import values

# These change a setting, print, or read or write a file.
NOT_CALCULATIONS = (
    "set", "save", "load", "show_", "test", "info", "fromfile", "genfromtxt", "fromregex", "memmap", "errstate",
    "printoptions", "empty", "tofile", "dump", "ndarray", "recarray",
)  # fmt: skip
STEP = 1e-6


def calls():
    def is_calculation(owner, name):
        return not name.startswith(("_", *NOT_CALCULATIONS)) and callable(getattr(owner, name))

    for path in ("", "linalg", "fft"):
        module = getattr(np, path) if path else np
        for name in module.__all__:
            if name in ("eigh", "eigvalsh"):
                # Their gradients are by a symmetric matrix.
                yield name, lambda ns, x, name=name: getattr(ns.linalg, name)(x + x.T)
            elif is_calculation(module, name):
                yield (
                    f"{path}.{name}",
                    lambda ns, *args, path=path, name=name: getattr(getattr(ns, path) if path else ns, name)(
                        *args
                    ),
                )
    for name in dir(np.ndarray):
        if is_calculation(np.ndarray, name):
            yield f"ndarray.{name}", lambda ns, x, *args, name=name: getattr(x, name)(*args)
    for name in ("T", "mT", "real", "imag"):
        yield f"ndarray.{name}", lambda ns, x, name=name: getattr(x, name)
    yield "ndarray.flat", lambda ns, x: x.flat[1:3]
    for function in (copy.copy, copy.deepcopy, list, sum):
        yield function.__name__, lambda ns, x, function=function: function(x)
    for name in ("add", "multiply", "maximum", "subtract", "logaddexp"):
        for method in ("reduce", "accumulate", "outer"):
            yield (
                f"{name}.{method}",
                lambda ns, *args, name=name, method=method: getattr(getattr(ns, name), method)(*args),
            )


def loss_through(call, ns, arrange):
    """A weighted sum of the floats that the call returns, and of its arguments afterwards."""

    def loss(x, y):
        x, y = x * 1, y * 1
        results = call(ns, *arrange(x, y))
        total = 0
        for at, each in enumerate([*(results if isinstance(results, tuple | list) else [results]), x, y]):
            kind = "f" if type(each) is float else getattr(getattr(each, "dtype", None), "kind", "O")
            if kind in "fc":
                weights = values(*np.shape(each), seed=at, low=0.5, complex=kind == "c")
                total = total + ns.sum(ns.real(each * weights))
        return total

    return loss


ARRANGEMENTS = [
    lambda x, y: (x,),
    lambda x, y: (x, y),
    lambda x, y: (x, 1),
    lambda x, y: ([x, y],),
    lambda x, y: (x > 0.5, x, y),
    lambda x, y: (x, [0, 2], y[:2]),
]


@pytest.mark.parametrize(("shape", "mode"), [((4,), "auto"), ((3, 3), "auto"), ((3, 3), "always")])
def test_a_gradient_is_right_or_refused(shape, mode):
    xp.set_fusion(mode)
    point = [values(*shape, seed=seed, low=0.1, high=0.9) for seed in (1, 2)]
    direction = [values(*shape, seed=seed) for seed in (3, 4)]
    wrong, agreed = [], 0
    with warnings.catch_warnings(action="ignore"):
        for name, call in calls():
            for number, arrange in enumerate(ARRANGEMENTS):
                theirs, ours = loss_through(call, np, arrange), loss_through(call, snp, arrange)
                try:
                    above, below = (
                        theirs(*[x + step * d for x, d in zip(point, direction)]) for step in (STEP, -STEP)
                    )
                except Exception:
                    continue
                want = (above - below) / (2 * STEP)
                if not np.isfinite(want):
                    continue
                arrays = [snp.array(each) for each in point]
                # The native core learns the call, and must not take its short cut with a tracked array.
                ours(*arrays)
                try:
                    found = xp.grad(ours, (0, 1))(*arrays)
                except (TypeError, ValueError) as error:
                    # `nditer` replaces the message of any TypeError with its own.
                    if "gradient" not in str(error) and name != ".nditer":
                        wrong.append((name, number, str(error)))
                    continue
                got = sum(float(np.sum(np.asarray(g) * d)) for g, d in zip(found, direction))
                agreed += 1
                if got != pytest.approx(want, rel=1e-5, abs=1e-6):
                    wrong.append((name, number, got, want))
    assert not wrong, "\n".join(map(str, wrong))
    assert agreed > 400
