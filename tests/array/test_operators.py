"""Operators and assignment beside other libraries' objects give what they give with an ndarray."""

import collections
import datetime
import operator
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import shadowarray as xp

SQUARE = np.array([[2, 1], [3, 1]])
ARITHMETIC = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
BINARY = [divmod, *(getattr(operator, f"__{name}__") for name in (*ARITHMETIC, *COMPARISONS, "matmul"))]
IN_PLACE = [getattr(operator, f"__i{name}__") for name in (*ARITHMETIC, "matmul")]


class Tagged(np.ndarray):
    """A subclass that only lends its type to results."""


class Metres(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return ufunc.__name__, [np.asarray(each).tolist() for each in inputs], list(kwargs)


class OnlyKnowsNdarrays(np.lib.mixins.NDArrayOperatorsMixin):
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        if not all(isinstance(each, np.ndarray | OnlyKnowsNdarrays) for each in inputs):
            return NotImplemented
        return ufunc.__name__, [each is self for each in inputs]


class Elementwise:
    """With no protocol, NumPy hands it one element at a time."""

    def __radd__(self, other):
        return f"{other} and more"

    def __rsub__(self, other):
        return f"{other} and less"

    def __gt__(self, other):
        return np.ndim(other) == 0


class OptsOut(Elementwise):
    __array_ufunc__ = None


class Outranks(Elementwise):
    __array_priority__ = 1.0


class FloatThatOptsOut(OptsOut, float):
    pass


OTHERS = {
    "subclass": lambda: SQUARE.copy().view(Tagged),
    "subclass with ufunc rules": lambda: SQUARE.copy().view(Metres),
    "matrix": lambda: SQUARE.copy().view(np.matrix),
    "masked": lambda: np.ma.array(SQUARE.copy(), mask=[[0, 1], [0, 0]]),
    "masked constant": lambda: np.ma.masked,
    "sparse array": lambda: scipy.sparse.csr_array(SQUARE),
    "sparse matrix": lambda: scipy.sparse.csr_matrix(SQUARE),
    "series": lambda: pd.Series([2, 1], index=["a", "b"]),
    "frame": lambda: pd.DataFrame(SQUARE.copy(), columns=["a", "b"]),
    "index": lambda: pd.Index([2, 1]),
    "nullable": lambda: pd.array([2, None]),
    "pandas duration": lambda: pd.Timedelta(days=2),
    "data array": lambda: xr.DataArray(SQUARE.copy(), dims=["y", "x"]),
    "date": lambda: np.datetime64("2020-01-01"),
    "durations": lambda: np.array([2, 4], "m8[h]"),
    "duration": lambda: np.timedelta64(6, "D"),
    "python duration": lambda: datetime.timedelta(days=6),
    "list of fractions": lambda: [Fraction(1, 2), Fraction(2, 3)],
    "objects": lambda: np.array([2, 1], object),
    "long double": lambda: np.longdouble(2),
    "fraction": lambda: Fraction(1, 2),
    "decimal": lambda: Decimal(2),
    "none": lambda: None,
    "deque": lambda: collections.deque([2, 1]),
    "duck": OnlyKnowsNdarrays,
    "no protocol": Elementwise,
    "opts out": OptsOut,
    "outranks": Outranks,
    "float that opts out": lambda: FloatThatOptsOut(2),
}


def described(value):
    """What a result is and holds, with our arrays counted as NumPy's."""
    if isinstance(value, tuple):
        return [described(part) for part in value]
    if scipy.sparse.issparse(value):
        return type(value), described(value.toarray())
    if isinstance(value, pd.Series | pd.DataFrame):
        return type(value), str(value.dtypes), value.to_csv()
    if not hasattr(value, "dtype"):
        return value
    kind = np.ndarray if isinstance(value, xp.Array | np.generic) else type(value)
    mask = value.mask.tolist() if np.ma.isMaskedArray(value) else None
    return kind, str(value.dtype), repr(np.asarray(value).tolist()), mask


def outcome(function, *operands):
    """The result and the operands afterwards, or None for an error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*operands)
    except Exception:
        return None
    arrays = [each for each in operands if hasattr(each, "dtype")]
    return described((result, *arrays)), function in IN_PLACE and result is operands[0]


def assign(x, value):
    x[...] = value


def assign_to_positions(x, value):
    x[[1, 0]] = value


def disagreements(functions, make_other, *, swapped=False):
    step, found = -1 if swapped else 1, {}
    for values in (np.array([1, 4]), np.array([[1, 4], [2, 2]]), np.array([[1.0, 4.0], [3.0, 2.0]])):
        for function in functions:
            expected = outcome(function, *(values.copy(), make_other())[::step])
            got = outcome(function, *(xp.asarray(values, copy=True), make_other())[::step])
            if got != expected:
                found[function.__name__, values.shape, values.dtype.kind] = got, expected
    return found


@pytest.mark.parametrize("name", OTHERS)
def test_our_array_on_the_left(name, fusion_mode):
    assert disagreements([*BINARY, *IN_PLACE, np.maximum, np.add.outer], OTHERS[name]) == {}


# NumPy itself takes a single date for a number with one kind of key, and refuses it with the other.
@pytest.mark.parametrize("name", [name for name in OTHERS if name not in ("date", "duration")])
def test_assignment(name, fusion_mode):
    assert disagreements([assign, assign_to_positions], OTHERS[name]) == {}


@pytest.mark.parametrize("name", OTHERS)
def test_our_array_on_the_right(name, fusion_mode):
    assert disagreements([*BINARY, *IN_PLACE, np.maximum], OTHERS[name], swapped=True) == {}


def test_writes_of_foreign_values_reach_any_memory(any_memory):
    x = same = xp.zeros(3)
    before = x + 1
    x[:] = pd.Series([1.0, 2.0, 3.0])
    x += pd.Series([1.0, 1.0, 1.0])
    same *= np.full(3, 2.0).view(Tagged)
    assert (same.tolist(), before.tolist()) == ([4, 6, 8], [1, 1, 1])


def test_containers_are_handed_our_array_itself(fusing_device):
    class Wrapper:
        __array_ufunc__ = None

        def __radd__(self, other):
            return other

    x = xp.ones(4) * 2
    with xp.profile() as work:
        assert x + Wrapper() is x
        labelled = x * xr.DataArray(x)
    assert (type(labelled.data), work.kernels, work.fallbacks) == (xp.Array, 0, 0)


@pytest.mark.parametrize("option", [None, "auto", ..., object()], ids=lambda option: type(option).__name__)
def test_comparing_with_an_option_computes_nothing(option, fusing_device):
    x = xp.exp(xp.ones(2))
    with xp.profile() as work:
        equal, unequal = x == option, x != option
    assert (work.kernels, work.fallbacks) == (0, 0)
    assert (equal.tolist(), unequal.tolist()) == ([False, False], [True, True])


def test_a_count_repeats_a_string():
    count = xp.sum(xp.asarray([True, True, False]))
    assert ("-" * count, count * b"ab") == ("--", b"abab")


def test_a_memory_map_is_plain_data(tmp_path):
    mapped = np.memmap(tmp_path / "values", np.float64, "w+", shape=3)
    xp.set_fusion("always")
    with xp.profile() as work:
        assert (xp.ones(3) + mapped).tolist() == [1, 1, 1]
    assert work.fallbacks == 0


@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_numpy_shuffles_elements_and_is_refused_rows():
    rows, elements = xp.reshape(xp.arange(12), (6, 2)), xp.arange(6)
    rng, shuffle = np.random.default_rng(0), np.random.RandomState(0).shuffle
    with pytest.raises(TypeError, match=r"shuffle: .*permutation"):
        rng.shuffle(rows)
    with pytest.raises(TypeError, match="shuffle"):
        np.random.shuffle(rows[:4])
    with pytest.raises(TypeError, match="shuffle"):
        shuffle(rows)
    assert rows.ravel().tolist() == list(range(12))
    np.random.default_rng(0).shuffle(elements[: len(rows)])
    assert elements.tolist() == np.random.default_rng(0).permutation(6).tolist()
