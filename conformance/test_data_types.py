"""The functions about dtypes, on every dtype and pair."""

import itertools

import array_api_strict
import numpy as np
import pytest

import shadowarray as xp
from conformance.differential import ANY, HALVES, dtypes_of
from tests.pytorch import torch

STANDARD = [name for name in dtypes_of(ANY) if name not in HALVES]
KINDS = [
    "bool",
    "signed integer",
    "unsigned integer",
    "integral",
    "real floating",
    "complex floating",
    "numeric",
]


def test_promotion_and_casting_are_numpys():
    for a, b in itertools.product(map(np.dtype, [*STANDARD, "float16"]), repeat=2):
        assert xp.result_type(xp.zeros(1, dtype=a), b) == np.result_type(a, b)
        assert xp.can_cast(a, b) == np.can_cast(a, b)
        for scalar in (True, 1, 1.0, 1j):
            assert xp.result_type(scalar, a, b) == np.result_type(np.result_type(a, b), scalar)


def test_bfloat16_promotes_as_float16_does():
    assert xp.result_type(xp.bfloat16, xp.int8, 1.0) == xp.bfloat16
    assert xp.result_type(xp.bfloat16, xp.int16) == xp.result_type(xp.bfloat16, xp.float16) == xp.float32
    assert xp.can_cast(xp.bfloat16, xp.float32) and not xp.can_cast(xp.bfloat16, xp.float16)


@pytest.mark.parametrize("name", dtypes_of(ANY))
def test_isdtype(name):
    dtype, theirs = getattr(xp, name), getattr(array_api_strict, "float32" if name in HALVES else name)
    for kind in (*KINDS, ("bool", "real floating")):
        assert xp.isdtype(dtype, kind) == array_api_strict.isdtype(theirs, kind)
    assert [other for other in dtypes_of(ANY) if xp.isdtype(dtype, getattr(xp, other))] == [name]


@pytest.mark.parametrize("name", dtypes_of("iufc"))
def test_limits_are_pytorchs(name):
    function, fields = ("iinfo", ()) if "int" in name else ("finfo", ("eps", "smallest_normal"))
    theirs = getattr(torch, function)(getattr(torch, name))
    for given in (getattr(xp, name), xp.zeros(1, dtype=name)):
        ours = getattr(xp, function)(given)
        assert ours.dtype.name == theirs.dtype
        for field in ("bits", "max", "min", *fields):
            assert repr(getattr(ours, field)) == repr(getattr(theirs, field))


def test_broadcast_shapes():
    for shapes in ([], [()], [(3, 1), (4,)], [(0,), (5, 1), (1, 1, 1)]):
        assert xp.broadcast_shapes(*shapes) == np.broadcast_shapes(*shapes)
