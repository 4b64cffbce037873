"""Running one expression on NumPy's arrays and on ours."""

import warnings

import numpy as np

import shadowarray as xp


def sample(shape, dtype="float64", *, nans=False, seed=0):
    rng = np.random.default_rng([seed, *np.atleast_1d(shape).astype(int)])
    kind = np.dtype(dtype).kind
    if kind in "biu":
        return np.asarray(rng.integers(-5 * (kind == "i"), 2 if kind == "b" else 6, shape)).astype(dtype)
    values = np.asarray(rng.uniform(-3, 3, shape) + (1j * rng.uniform(-3, 3, shape) if kind == "c" else 0))
    return np.where(nans & (rng.random(shape) < 0.3), np.nan, values).astype(dtype)


def ours(values):
    return xp.asarray(values, copy=True)


def assert_same(found, expected):
    """Ours wherever NumPy has an array or a scalar, with its shape, dtype and values up to rounding."""
    if isinstance(expected, tuple | list):
        assert isinstance(found, tuple | list)
        assert len(found) == len(expected)
        for pair in zip(found, expected):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        assert type(found) is xp.Array
        assert found.device == xp.get_default_device()
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "fc":
            # NumPy's own sums round at every step, so they are a few ULP of the terms off.
            tolerance = 32 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(np.asarray(found), expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(np.asarray(found), expected)
    else:
        assert type(found) is type(expected)
        assert found == expected


def _outcome(expression, names):
    try:
        return eval(expression, names)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        return error


def assert_agrees(expression, inputs, *, may_raise=False):
    """The result, and every input afterwards, are NumPy's. `lib` is the namespace. Gives our profile."""
    theirs = {name: values.copy() for name, values in inputs.items()}
    mine = {name: ours(values) for name, values in inputs.items()}
    with warnings.catch_warnings(action="ignore"):
        expected = _outcome(expression, {"np": np, "lib": np, **theirs})
        with xp.profile() as work:
            found = _outcome(expression, {"np": np, "lib": xp, **mine})
    if isinstance(expected, Exception):
        assert may_raise, expected
        assert isinstance(found, type(expected)) or type(found) in type(expected).__mro__[:-3], found
        return work
    if isinstance(found, Exception):
        raise found
    assert_same(found, expected)
    assert_same(list(mine.values()), list(theirs.values()))
    return work


def ran_on_numpy(work):
    """Whether a profile shows a NumPy function that we lack, which is listed under NumPy's name."""
    return " numpy." in repr(work)
