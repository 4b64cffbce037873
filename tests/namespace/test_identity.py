"""What is the same object, what owns its memory, and that one call gives one value."""

import gc
import warnings

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._numpy.functions.elementwise import ENTRIES

VIEWS = [
    "x[1:]", "x[1]", "x[...]", "x[None, ::2][0]", "x.T", "x.T.T", "x.mT", "x.reshape(-1)", "x.ravel()", "x.view()",
    "np.flip(x)", "np.flip(x, 1)", "x.swapaxes(0, 1)", "np.split(x, 2)[1]", "next(iter(x))", "x.diagonal()",
    "np.broadcast_to(x, (2, *x.shape))", "np.atleast_3d(x)", "x.real", "np.expand_dims(x, 0)", "x.T.reshape(x.T.shape)",
    "np.lib.stride_tricks.sliding_window_view(x, 2, 1)[0].base is not None", "x.view('i8')", "np.squeeze(x[None])",
]  # fmt: skip
NEW = [
    "x + 1", "x.T + 1", "np.exp(x.T)", "x.copy('F')", "np.zeros((2, 3), order='F')", "x.flatten()", "x.T.astype('f4')",
    "np.array(x.T)", "x.sum(0)", "np.concatenate([x.T, x.T])", "np.roll(x, 1, 0)", "np.sort(x.T)", "np.empty_like(x.T)",
    "x @ x.T[:, :2]", "np.where(x.T > 0, 1, 2)", "np.asarray(x)", "np.ascontiguousarray(x)", "np.atleast_2d(x)",
    "np.clip(x.T, 0, 1)", "np.stack([x, x])", "np.cumsum(x.T, 0)", "np.diff(x)", "x[x > 0]", "np.fft.fft(x)",
]  # fmt: skip


def ownership(ns, code, columns, dtype):
    x = ns.ones((4, columns), dtype) * 2
    y = eval(code, {"np": ns, "x": x})
    return y if isinstance(y, bool) else (y is x, y.base is x, y.base is None, y.flags.owndata)


@pytest.mark.parametrize("columns", [4, 40_000])
@pytest.mark.parametrize("code", VIEWS + NEW + ["(x * 1j).imag.base.shape == x.shape"])
def test_base_and_owndata_are_numpys(code, columns):
    # The second call may take a short cut that the first has taught the native core.
    assert [ownership(snp, code, columns, "f8") for _ in range(2)] == [ownership(np, code, columns, "f8")] * 2


def test_a_view_keeps_its_base_alive():
    view = (snp.zeros((2, 3)) + 1)[0][1:]
    gc.collect()
    assert view.base is view[::2].base and view.base.shape == (2, 3)


@pytest.mark.parametrize("name", ["asarray", "asanyarray", "ascontiguousarray", "atleast_1d", "real"])
def test_numpys_array_is_returned_as_it_is(name):
    given = np.zeros(5)
    assert getattr(snp, name)(given) is given
    assert snp.asarray(given, float) is snp.array(given, copy=None) is given


def test_a_view_of_foreign_memory_does_not_own_it():
    given, buffer = np.zeros(6), bytearray(16)
    assert snp.reshape(given, (2, 3)).base is given
    assert not snp.frombuffer(buffer).flags.owndata and not snp.ravel(given[::-1][::-1]).flags.owndata


@pytest.mark.parametrize("ns", [np, snp])
def test_resize_is_refused_while_there_are_views(ns):
    whole = ns.zeros(4)
    view = whole[:2]
    with pytest.raises(ValueError, match="referenced"):
        whole.resize(8)
    with pytest.raises(ValueError, match="own its data"):
        view.resize(3)
    view[:] = 1
    del view
    whole.resize(6)
    assert whole.tolist() == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_a_ufunc_gives_one_value_whoevers_the_operands_are(dtype):
    values = np.random.default_rng(0).uniform(0.1, 0.9, 40).astype(dtype) * (
        1 + 0.5j if dtype == "c16" else 1
    )
    names = ["log", "exp", "sin", "power", "tanh", "sqrt", *["arctan2", "hypot", "exp2"] * (dtype != "c16")]
    for name in names:
        ufunc = getattr(snp, name)
        assert getattr(np, name) in ENTRIES

        def of(x, ufunc=ufunc):
            return ufunc(x, *[1.3] * (ufunc.nin - 1))

        expected = of(snp.tile(snp.array(values), 100))[:40].tolist()
        assert (
            of(values).tolist() == of(values[::-1]).tolist()[::-1] == of(list(values)).tolist() == expected
        ), name
        assert [of(x).item() for x in values] == [of(np.array(x)).item() for x in values] == expected, name
        assert {type(of(x)) for x in values} == {values.dtype.type}
        if dtype != "f4":
            assert [of(x) for x in values.tolist()] == of(values.tolist()).tolist() == expected, name


NUMBERS = (
    "log(10) power(2,3) power(2,0.5) exp(True) sin(np.int8(1)) power(np.float32(2),3) power(2,-1) exp([])"
)


@pytest.mark.parametrize("code", [f"np.{each}" for each in (*NUMBERS.split(), "log(2**70)")])
def test_numbers_have_numpys_types(code):
    def outcome(ns):
        try:
            result = eval(code, {"np": ns})
        except (TypeError, ValueError) as error:
            return type(error)
        return result.dtype, result.shape, np.round(result, 2).tolist()

    assert outcome(snp) == outcome(snp) == outcome(np)


@pytest.mark.parametrize("name", ["sum", "mean", "std", "cumsum", "nansum", "average", "trapezoid"])
def test_a_reduction_gives_one_value_whoevers_the_operand_is(name):
    function, values = (
        getattr(snp, name),
        np.random.default_rng(1).normal(size=999) * 10.0 ** np.arange(-4, 5).repeat(111),
    )
    expected = function(snp.array(values)).tolist()
    assert function(values).tolist() == function(values.tolist()).tolist() == expected


def test_a_histogram_of_logarithms_loses_no_count():
    x = snp.linspace(10, 100, 120_000, dtype="f4")
    assert snp.histogram(snp.log(x), 5, (snp.log(x.min()), snp.log(x.max())))[0].sum() == x.size


def test_a_number_takes_the_dtype_of_what_it_is_joined_to():
    for size in (3, 100_000):
        assert snp.concatenate([snp.ones(size, "f4"), 0.5], axis=None).dtype == np.float32


def test_a_descending_sort_keeps_nan_last_and_ties_in_order(any_memory):
    x = snp.array([1.0, np.nan, 3.0, 1.0, -np.inf])
    assert snp.argsort(x, descending=True, stable=True).tolist() == [2, 0, 3, 4, 1]
    np.testing.assert_array_equal(snp.sort(x, descending=True), [3, 1, 1, -np.inf, np.nan])


class Container:
    def __array_function__(self, function, types, args, kwargs):
        return function is snp.linalg.norm or {snp.sum: (types, args[0] is self)}[function]

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return ufunc is snp.add and any(each is self for each in inputs)


def test_a_users_protocol_methods_get_our_functions():
    box = Container()
    assert snp.sum(box) == ((Container,), True)
    assert snp.linalg.norm(box) is snp.add(box, 1) is snp.add.reduce(box) is (snp.ones(2) + box) is True


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return snp.arange(3.0)


def test_a_class_whose_array_method_gives_ours_works_and_is_left_alone():
    method = Wrapper.__array__
    assert snp.asarray(Wrapper()).tolist() == (snp.zeros(3) + Wrapper()).tolist() == [0, 1, 2]
    assert snp.mean([Wrapper(), Wrapper()]) == 1
    assert Wrapper.__array__ is method and type(Wrapper().__array__()) is snp.ndarray


def test_the_namespaces_dict_is_whole():
    for ours, theirs in ((snp, np), (snp.linalg, np.linalg)):
        assert {name for name in vars(theirs) if name[0] != "_"} <= vars(ours).keys()
    assert vars(snp)["sin"] is snp.sin


@pytest.mark.parametrize("ns", [xp, snp])
def test_a_shuffle_that_would_lose_rows_is_refused_under_any_name(ns):
    rows = ns.reshape(ns.arange(12), (6, 2))
    for mix in (np.random.default_rng(0).shuffle, np.random.RandomState(0).shuffle):
        with pytest.raises(TypeError, match="overwrite rows"), warnings.catch_warnings(action="ignore"):
            mix(rows)
    assert rows.tolist() == np.arange(12).reshape(6, 2).tolist()
    rows[len(rows) - 1] = rows[0]
    assert rows[-1].tolist() == [0, 1]
