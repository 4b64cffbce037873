"""The names, the classes, and what NumPy itself does for us: files, random streams and subclasses."""

import copy
import importlib
import inspect
import pickle
import warnings

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.namespace.comparing import assert_agrees, assert_alike
from tests.support import run_python

MODULES = [
    "char",
    "ctypeslib",
    "dtypes",
    "exceptions",
    "fft",
    "lib",
    "linalg",
    "ma",
    "polynomial",
    "random",
    "rec",
    "strings",
    "testing",
    "typing",
]
MODULES += ["lib.stride_tricks", "lib.recfunctions", "lib.format", "ma.extras", "polynomial.chebyshev"]


def signature_of(function):
    try:
        return inspect.signature(function).parameters.keys()
    except (TypeError, ValueError):
        return None


@pytest.mark.parametrize("name", ["numpy", *(f"numpy.{each}" for each in MODULES)])
def test_every_name_is_there_with_numpys_signature(name):
    theirs, ours = importlib.import_module(name), importlib.import_module(f"shadowarray.{name}")
    stars = [{}, {}]
    with warnings.catch_warnings(action="ignore"):
        for scope, module in zip(stars, (theirs, ours)):
            exec(f"from {module.__name__} import *", scope)
        assert stars[0].keys() == stars[1].keys()
        assert set(dir(theirs)) <= set(dir(ours))
        for each in [each for each in dir(theirs) if not each.startswith("_")]:
            original, found = getattr(theirs, each), getattr(ours, each)
            if callable(original) and not isinstance(original, type) and signature_of(original) is not None:
                assert list(signature_of(found)) == list(signature_of(original)), each


def test_the_array_has_every_attribute():
    names = [name for name in dir(np.ndarray) if hasattr(np.ones((2, 2)), name)]
    # It has no buffer on purpose, since `torch.asarray` would read that as float32.
    assert {name for name in names if not hasattr(snp.ones((2, 2)), name)} == {"__buffer__"} & set(names)


def test_what_numpy_lacks_is_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("shadowarray.numpy.linalg.nothing")
    with pytest.raises(AttributeError, match="nothing"):
        _ = snp.nothing


def test_submodules_load_when_first_used():
    code = """
        import sys, shadowarray.numpy as np
        print("numpy.fft" in sys.modules, np.fft.fftfreq(2), np.emath.sqrt(-1))
    """
    assert run_python(code) == "False [ 0.  -0.5] 1j\n"


def test_functions_pickle_and_bind_as_numpys_do():
    class Holder:
        make, activate, draw = snp.array, snp.tanh, snp.random.rand

    assert (Holder().make([1]).shape, Holder().activate(0.0), Holder().draw(2).shape) == ((1,), 0.0, (2,))
    for function in (snp.array, snp.tanh, snp.random.rand, snp.sum, snp.linalg.inv, snp.concat, snp.sort):
        assert pickle.loads(pickle.dumps(function)) is function
    assert (snp.abs is snp.absolute, isinstance(snp.add, snp.ufunc), snp.add.identity) == (True, True, 0)


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles_and_copies_keep_the_class_and_fortran_order(protocol, device):
    values = np.arange(24.0).reshape(2, 3, 4)
    for x, expected in zip(*[(a, a.T, a[:, ::2], a[0, 0, 0, ...]) for a in (snp.array(values) + 0, values)]):
        assert_alike(pickle.loads(pickle.dumps(x, protocol)), pickle.loads(pickle.dumps(expected, protocol)))
        assert_alike([copy.copy(x), copy.deepcopy(x)], [copy.copy(expected)] * 2)


@pytest.mark.parametrize(
    "code",
    [
        "np.random.seed(3); x = np.eye(4); np.random.shuffle(x); x, np.random.randn(3), np.random.rand()",
        "g = np.random.default_rng(3); g.normal(np.ones(3)), g.choice(np.arange(9), 4), g.permutation(np.eye(3))",
        "g = np.random.default_rng(3); x = np.eye(4); g.shuffle(x); g.random(out=x[0]); x, g.spawn(1)[0].random(2)",
        "g = np.random.RandomState(3); g.multivariate_normal(np.zeros(2), np.eye(2), 2), g.randint(9, size=3)",
        "g = np.random.Generator(np.random.PCG64(1)); g.integers(9, size=2), np.random.default_rng(g) is g",
        "isinstance(numpy.random.default_rng(), np.random.Generator)",
        "isinstance(np.random.default_rng(), numpy.random.Generator)",
    ],
)  # fmt: skip
def test_random_streams_are_numpys(code):
    assert_agrees(code, {})


def test_files_are_numpys(tmp_path):
    x = snp.arange(6.0).reshape(2, 3).T * 2
    snp.save(tmp_path / "x.npy", x)
    snp.savez(tmp_path / "x.npz", x=x)
    snp.savetxt(tmp_path / "x.txt", x)
    for read, name in (("load", "x.npy"), ("loadtxt", "x.txt"), ("genfromtxt", "x.txt")):
        assert_alike(getattr(snp, read)(tmp_path / name), getattr(np, read)(tmp_path / name))
    with snp.load(tmp_path / "x.npz") as archive:
        assert archive["x"].tolist() == x.tolist() == [[0, 6], [2, 8], [4, 10]]
    mapped = snp.load(tmp_path / "x.npy", mmap_mode="r+")
    mapped += x
    mapped.flush()
    assert (type(mapped), np.load(tmp_path / "x.npy")[2, 1]) == (np.memmap, 20)


def test_a_subclass_is_numpys_own():
    class Labelled(snp.ndarray):
        def __new__(cls, values, label):
            self = snp.asarray(values).view(cls)
            self.label = label
            return self

        def __array_finalize__(self, source):
            self.label = getattr(source, "label", None)

        def __getitem__(self, key):
            return snp.ndarray.__getitem__(self, key)

        def total(self):
            return snp.ndarray.sum(self.view(snp.ndarray))

    x = Labelled([1.0, 2.0], "metres")
    for result in (snp.ones(2) + x, snp.sqrt(x), x[::-1], x * snp.ones(2)):
        assert (type(result), result.label) == (Labelled, "metres")
    assert (issubclass(Labelled, np.ndarray), issubclass(Labelled, snp.ndarray), x.total()) == (True, True, 3)
    assert [isinstance(each, snp.ndarray) for each in (x, np.ones(1), snp.ones(1), [1], xp.ones(1))] == [
        1,
        1,
        1,
        0,
        0,
    ]


def test_a_class_may_give_our_array_from_its_array_method():
    class Series:
        def __array__(self, dtype=None, copy=None):
            return snp.arange(3.0)

    assert (snp.ones(3) + Series()).tolist() == [1, 2, 3]
    assert snp.mean(Series()) == 1


@pytest.mark.parametrize(
    "code",
    [
        "m = np.ma.masked_less(x, 1); m.mean(), m * x, x * m, np.ma.getmaskarray(m).tolist(), np.sum(m)",
        "np.datetime64('2020-01-01') + x.astype(int), np.char.upper(['a', 'b']), np.array(['a', 'b', 'c'])[x > 0]",
        "r = np.zeros(3, [('p', float), ('q', int)]); r['p'] = x; r, np.rec.fromarrays([x, x]), np.sort(r, order='p')",
        "np.matrix(x).T * x, np.poly1d(x)(2.0), np.polynomial.Polynomial(x).deriv(), np.vectorize(lambda p: p + 1)(x)",
        "[p.__imul__(2) for p in np.nditer(x, op_flags=['readwrite'])][:0]",
        "list(np.ndenumerate(x)), np.broadcast(x, 1).shape",
        "np.apply_along_axis(np.cumsum, 0, x), np.piecewise(x, [x > 0], [np.negative, 5]), np.frompyfunc(abs, 1, 1)(x)",
        "np.array([x, x[:2]], object)[1].tolist(), np.float32(x).tolist(), np.isscalar(x[0]), np.iterable(x)",
    ],
)  # fmt: skip
def test_what_only_numpy_has_keeps_working(code):
    assert_agrees(code, {"x": np.arange(3.0)})


def test_numpys_assertions_see_our_values():
    x = snp.arange(3.0)
    for check in (snp.testing.assert_equal, snp.testing.assert_allclose, np.testing.assert_array_equal):
        check(x * 2, [0, 2, 4])
        with pytest.raises(AssertionError, match="1 / 3"):
            check(x * 2, snp.array([0, 2, 5]))
