"""The main namespace has the standard's names and signatures, as array-api-strict shows them."""

import inspect
import math

import array_api_strict
import pytest

import shadowarray as xp

STRICT_ONLY = ("Device", "ArrayAPIStrictFlags", "__version__")
NAMES = [name for name in array_api_strict.__all__ if name not in STRICT_ONLY and "strict" not in name]
FUNCTIONS = [name for name in NAMES if inspect.isfunction(getattr(array_api_strict, name))]
STRICT_ARRAY = type(array_api_strict.asarray(0))
MEMBERS = [
    name
    for name, member in vars(STRICT_ARRAY).items()
    if isinstance(member, property) or inspect.isfunction(member)
    if (name.startswith("__") or not name.startswith("_")) and "buffer" not in name and name != "__reduce__"
]
# What other libraries pass beyond the standard.
EXTRA_KEYWORDS = {"std": {"ddof"}, "var": {"ddof"}, "all": {"out"}, "any": {"out"}}
# The standard's keywords that they pass by position, in NumPy's order.
ALSO_POSITIONAL = {"diff": ["n", "axis"]}
# The standard's arguments that they leave out.
ALSO_OPTIONAL = {("where", "x1"), ("where", "x2")}


def parameters(function):
    return inspect.signature(function).parameters


@pytest.mark.parametrize("name", NAMES)
def test_name_is_there(name):
    assert hasattr(xp, name)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_has_the_standard_signature(name):
    function = getattr(xp, name)
    assert inspect.isfunction(function) and function.__name__ == name and function.__doc__
    ours = [each for each in parameters(function).values() if each.name not in EXTRA_KEYWORDS.get(name, ())]
    standard = dict(parameters(getattr(array_api_strict, name)))
    moved = [standard.pop(each) for each in ALSO_POSITIONAL.get(name, ())]
    theirs = [*standard.values(), *(each.replace(kind=each.POSITIONAL_OR_KEYWORD) for each in moved)]
    theirs.sort(key=lambda each: each.kind)
    assert [(each.name, each.kind) for each in ours] == [(each.name, each.kind) for each in theirs]
    for mine, wanted in zip(ours, theirs):
        assert mine.annotation is not mine.empty
        # array-api-strict marks some arguments as left out with an object of its own.
        if (name, mine.name) in ALSO_OPTIONAL:
            assert mine.default is not mine.empty
        elif isinstance(wanted.default, int | float | str | None) or wanted.default is wanted.empty:
            assert mine.default == wanted.default, mine.name


@pytest.mark.parametrize("name", MEMBERS)
def test_array_has_the_standard_member(name):
    assert any(name in vars(cls) for cls in xp.Array.__mro__[:-1])


def test_constants():
    assert (xp.e, xp.pi, xp.inf, xp.newaxis) == (math.e, math.pi, math.inf, None)
    assert math.isnan(xp.nan)
    assert xp.__array_api_version__ == "2025.12"


def test_inspection(device):
    ours, theirs = xp.__array_namespace_info__(), array_api_strict.__array_namespace_info__()
    assert ours.capabilities() == theirs.capabilities()
    assert ours.default_device() == device and device in ours.devices()
    assert {kind: getattr(array_api_strict, dtype.name) for kind, dtype in ours.default_dtypes().items()} == (
        theirs.default_dtypes()
    )
    for kind in (None, "bool", "integral", "real floating", "numeric", ("bool", "complex floating")):
        assert ours.dtypes(kind=kind, device=device) == {
            name: getattr(xp, name) for name in theirs.dtypes(kind=kind)
        }
