"""Running one call in shadowarray, NumPy and array-api-strict on the same seeded inputs, and comparing."""

import zlib

import array_api_compat.numpy as numpy_namespace
import array_api_strict
import ml_dtypes
import numpy as np

import shadowarray as xp

DTYPES = {
    "b": ["bool"],
    "i": ["int8", "int16", "int32", "int64"],
    "u": ["uint8", "uint16", "uint32", "uint64"],
    "f": ["float32", "float64", "float16", "bfloat16"],
    "c": ["complex64", "complex128"],
}
HALVES = ("float16", "bfloat16")
ANY = "biufc"


def dtypes_of(kinds):
    return [name for kind in kinds for name in DTYPES[kind]]


def dtypes_to_try(kinds, label):
    """Every dtype, or where each costs a compile one of each kind, which varies with the label."""
    if xp.get_fusion() != "always":
        return dtypes_of(kinds)
    return [DTYPES[kind][zlib.crc32(label.encode()) % len(DTYPES[kind])] for kind in kinds]


def sample(shape, dtype, seed=0, *, awkward=True):
    """Values with many repeats. The `awkward` ones include the limits, both zeros, infinities and NaN."""
    rng, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    if dtype.kind == "c":
        parts = [sample(shape, np.finfo(dtype).dtype, 2 * seed + k, awkward=awkward) for k in (100, 101)]
        return np.stack(parts, axis=-1).view(dtype).reshape(shape)
    if dtype.kind == "b":
        pool = [False, True]
    elif dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = [1, 2, 3, 5, 7] + [0, least, most, most - 1, most // 2 + 1, max(least, -3)] * awkward
    else:
        pool = [*rng.uniform(-2, 2, 9), 0.5, -1.5] + [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan] * awkward
    return np.asarray(np.array(pool, dtype)[rng.integers(len(pool), size=shape)])


class Inputs:
    """Makes the same sequence of arrays for any namespace. The references get halves as float32."""

    def __init__(self, namespace, dtype, awkward):
        self.namespace, self.name, self.awkward, self.made = namespace, dtype, awkward, 0
        self.dtype = getattr(namespace, "float32" if dtype in HALVES and namespace is not xp else dtype)

    def __call__(self, *shape, dtype=None):
        self.made += 1
        return self.of(sample(shape, dtype or self.name, self.made, awkward=self.awkward))

    def of(self, values):
        widen = values.dtype.name in HALVES and self.namespace is not xp
        return self.namespace.asarray(values.astype(np.float32) if widen else values, copy=True)

    def positions(self, size, *shape):
        return self.of(np.random.default_rng(shape).integers(-size, size, shape))


def assert_same(got, want, ulps=0, label=""):
    """One shape, dtype and value, with the same zeros and NaNs. A tolerance is relative to the magnitude."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype), label
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    tolerance = ulps * float(ml_dtypes.finfo(want.dtype).eps)
    with np.errstate(invalid="ignore"):
        got, want = (each.astype(np.complex128) for each in (got, want))
    if ulps:
        np.testing.assert_allclose(got, want, rtol=tolerance, err_msg=label)
        return
    for ours, theirs in ((got.real, want.real), (got.imag, want.imag)):
        np.testing.assert_array_equal(ours, theirs, err_msg=label)
        assert np.array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[ours == 0])), label


def _arrays_in(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def compare(call, dtype, *, ulps=0, awkward=True, strict=True):
    """Check `call(namespace, inputs)` against NumPy and, if it keeps to the standard, array-api-strict."""
    ours = _arrays_in(call(xp, Inputs(xp, dtype, awkward)))
    assert all(each.device == xp.asarray(0).device for each in ours)
    for namespace in (numpy_namespace, array_api_strict)[: 1 + strict]:
        with np.errstate(all="ignore"):
            theirs = _arrays_in(call(namespace, Inputs(namespace, dtype, awkward)))
            theirs = [np.from_dlpack(each) if namespace is array_api_strict else each for each in theirs]
            if dtype in HALVES:
                theirs = [each.astype(dtype) if each.dtype == np.float32 else each for each in theirs]
        assert len(ours) == len(theirs)
        for number, (got, want) in enumerate(zip(ours, theirs)):
            assert_same(
                np.asarray(got), np.asarray(want), ulps, f"{dtype}, result {number}, {namespace.__name__}"
            )
