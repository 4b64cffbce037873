import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._ir import dtypes
from shadowarray.precision import Precision, pack, unpack


@pytest.mark.parametrize(
    ("name", "code", "bits", "is_float", "is_signed", "storage"),
    [
        ("FP32", 10, 32, True, True, "float32"),
        ("FP16", 11, 16, True, True, "float16"),
        ("Q78", 20, 16, False, True, "int16"),
        ("I16", 30, 16, False, True, "int16"),
        ("U8", 40, 8, False, False, "uint8"),
        ("I8", 50, 8, False, True, "int8"),
        ("U16", 60, 16, False, False, "uint16"),
        ("I32", 70, 32, False, True, "int32"),
        ("BIN", 71, 1, False, False, "uint8"),
        ("I64", 72, 64, False, True, "int64"),
        ("BF16", 12, 16, True, True, "bfloat16"),
        ("FP64", 13, 64, True, True, "float64"),
        ("BOOL", 41, 8, False, False, "bool"),
        ("U64", 73, 64, False, False, "uint64"),
        ("U32", 74, 32, False, False, "uint32"),
    ],
)
def test_the_engines_formats(name, code, bits, is_float, is_signed, storage):
    found = Precision(code)
    assert found == Precision(f" {name.lower()}\t") == Precision(found)
    assert (found.name, found.bits, found.is_float, found.is_signed) == (name, bits, is_float, is_signed)
    assert found.storage_dtype == storage and found.can_be_stored_in(storage)
    assert found.nbytes(9) == (2 if name == "BIN" else 9 * bits // 8)


def test_every_dtype_has_its_own_precision():
    assert len({Precision(dtype) for dtype in dtypes.ALL}) == len(dtypes.ALL)
    for dtype in dtypes.ALL:
        found = Precision(dtype)
        assert (found.storage_dtype, found.bits) == (dtype, 8 * dtype.itemsize)
        assert found == Precision(dtype.name) == Precision(found.code) == Precision(dtype.type)
    assert (Precision(xp.int16).name, Precision(xp.uint8).name) == ("I16", "U8")


@pytest.mark.parametrize(("name", "code"), [("MIXED", 0), ("CUSTOM", 80), ("UNSPECIFIED", 255)])
def test_formats_with_no_size(name, code):
    found = Precision(name)
    assert (found.code, found.storage_dtype, bool(found)) == (code, None, name != "UNSPECIFIED")
    assert not found.can_be_stored_in(xp.float64)
    with pytest.raises(ValueError, match="has no size"):
        found.nbytes(1)


def test_custom_precisions():
    nibble = Precision.custom(4, "I4")
    assert (nibble.name, nibble.code, nibble.nbytes(3)) == ("I4", 80, 2)
    assert len({nibble, Precision.custom(4, "I4"), Precision.custom(5, "I4"), Precision.custom(4, "U4")}) == 3
    assert Precision.custom(32, "FP32") != Precision("FP32")
    assert Precision.custom(32, "posit").can_be_stored_in(xp.float32)
    for each in (nibble, Precision("Q78")):
        assert pickle.loads(pickle.dumps(each)) == each == eval(repr(each))


def test_which_dtypes_store_a_precision():
    def stores(name):
        return {dtype.name for dtype in dtypes.ALL if Precision(name).can_be_stored_in(dtype)}

    assert stores("FP16") == {"float16", "int16", "uint16"}
    assert stores("BIN") == {"int8", "uint8"}
    assert stores("I32") == {"int32"}


def test_masks_and_mxnet_flags():
    assert Precision.mask("FP32", Precision("FP16")) == 0x0B0A
    assert Precision.mask(xp.uint8, "MIXED", 20, "UNSPECIFIED") == 0xFF140028
    for flag, name in enumerate(["float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"]):
        assert Precision.from_mxnet(flag).storage_dtype == name
        assert Precision(name).to_mxnet() == flag


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Precision("FP8"), ValueError, r"no precision 'FP8'.*FP32 \(10\).*UNSPECIFIED"),
        (lambda: Precision(99), ValueError, "no precision 99"),
        (lambda: Precision(None), TypeError, "a name, a dtype or a code"),
        (lambda: Precision.custom(0, "none"), ValueError, "at least 1 bit"),
        (lambda: Precision.mask("FP32"), ValueError, "two to four"),
        (lambda: Precision.mask(*["FP32"] * 5), ValueError, "two to four"),
        (lambda: Precision.from_mxnet(-1), ValueError, "no type flag -1"),
        (lambda: Precision("Q78").to_mxnet(), ValueError, "Q78 has no type flag"),
        (lambda: Precision("BIN").nbytes(-1), ValueError, "negative"),
        (lambda: pack([1.0], "MIXED"), ValueError, "pack: MIXED"),
        (lambda: pack([1.0], Precision.custom(8, "mine")), ValueError, "pack: mine"),
        (lambda: pack([1j], "Q78"), TypeError, "pack: got dtype complex128"),
        (lambda: unpack([1.0], "Q78"), TypeError, "unpack: Q78 is stored as int16"),
        (lambda: unpack(np.zeros(1, np.uint8), "BIN", shape=(3, 3)), ValueError, "takes 2 bytes"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_q78_rounds_to_even_and_saturates(device):
    steps = [0.5, 1.5, 2.5, -0.5, -1.5, 0.5 + 2**-40, 32766.5, 32767.5, -32768.5, 1e300, -np.inf, np.nan]
    want = np.array([0, 2, 2, 0, -2, 1, 32766, 32767, -32768, 32767, -32768, 0], np.int16)
    assert_array_equal(pack(xp.asarray(steps) / 256, "Q78"), want, strict=True)
    assert_array_equal(pack(xp.asarray([1, -128, 127], dtype=xp.int8), "Q78"), [256, -32768, 32512])


def test_every_q78_value_survives_a_round_trip():
    codes = np.arange(-(2**15), 2**15).astype(np.int16)
    values = unpack(codes, "Q78")
    assert_array_equal(values, (codes / 256).astype(np.float32), strict=True)
    assert_array_equal(pack(values, "Q78"), codes)
    assert_array_equal(
        unpack(codes.view(np.uint16), "Q78", dtype=xp.float16), (codes / 256).astype(np.float16)
    )


@pytest.mark.parametrize("shape", [(), (0,), (9,), (4, 16), (7, 11)])
def test_bits_lie_as_numpy_packs_them(device, shape):
    host = np.random.default_rng(0).integers(-1, 2, shape).T / 2
    packed = pack(xp.asarray(host), "BIN")
    want = np.packbits(host != 0, bitorder="little")
    assert_array_equal(packed, want, strict=True)
    assert_array_equal(unpack(packed, "BIN", shape=host.shape), host != 0, strict=True)
    assert_array_equal(unpack(packed, "BIN", dtype=xp.uint8), np.unpackbits(want, bitorder="little"))


@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16], ids=str)
def test_halves_unpack_from_their_own_dtype_or_their_bits(device, dtype):
    host = np.array([1 / 3, -2.5, 1e-6], np.float32)
    assert_array_equal(pack(host, dtype), host.astype(dtype), strict=True)
    for data in (host.astype(dtype), host.astype(dtype).view(np.int16)):
        assert_array_equal(unpack(data, dtype, dtype=xp.float32), host.astype(dtype).astype(np.float32))


def test_unpacking_fuses_into_its_consumer(fusing_device):
    rng = np.random.default_rng(0)
    mask, weights = rng.random((5, 21)) < 0.5, rng.integers(-999, 999, (5, 21), np.int16)
    bits, codes = xp.asarray(np.packbits(mask, bitorder="little")), xp.asarray(weights, copy=True)
    with xp.profile() as work:
        total = float(xp.sum(unpack(bits, "BIN", shape=(5, 21)) * unpack(codes, "Q78")))
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert total == weights[mask].sum() / 256
