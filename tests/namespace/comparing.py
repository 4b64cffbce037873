"""Running the same code on NumPy and on `shadowarray.numpy`."""

import warnings

import numpy as np

import shadowarray.numpy as snp
from tests.programs.drop_in import assert_same_kind
from tests.programs.reference import assert_same_bits


def assert_alike(found, expected, *, exact=True, name=""):
    """NumPy's type, dtype, shape and layout, and its bits or else its values up to rounding."""
    if isinstance(expected, tuple | list):
        assert (type(found), len(found)) == (type(expected), len(expected)), name
        for pair in zip(found, expected):
            assert_alike(*pair, exact=exact, name=name)
    elif type(expected) is np.ndarray and expected.dtype.kind not in "biufc":
        assert repr(found) == repr(expected), name
        assert type(found) is np.ndarray, name
    elif type(expected) is np.ndarray or isinstance(expected, np.number):
        assert_same_kind(found, expected, name)
        if exact or expected.dtype.kind not in "fc":
            assert_same_bits(found, expected, name)
        else:
            # NumPy's own sums round at every step, so they are a few ULP of the terms off.
            tolerance = 32 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(np.asarray(found), expected, tolerance, tolerance, err_msg=name)
    else:
        assert (type(found).__name__, repr(found)) == (type(expected).__name__, repr(expected)), name


def outcome(code, namespace, inputs):
    """The value of the last of some statements, or the type of their error, and the inputs afterwards."""
    arrays = {name: namespace.array(values) for name, values in inputs.items()}
    *statements, last = code.split("; ")
    scope = {"np": namespace, "numpy": np, **arrays}
    with warnings.catch_warnings(action="ignore"):
        try:
            exec("\n".join(statements), scope)
            return eval(last, scope), list(arrays.values())
        except (TypeError, ValueError, IndexError, ArithmeticError, AttributeError) as error:
            return type(error), list(arrays.values())


def assert_agrees(code, inputs, *, exact=True, raises=False):
    """`raises` says whether NumPy refuses the code. None allows either."""
    expected, found = outcome(code, np, inputs), outcome(code, snp, inputs)
    assert raises in (None, isinstance(expected[0], type) and issubclass(expected[0], Exception)), expected[0]
    assert_alike(found, expected, exact=exact, name=code)
