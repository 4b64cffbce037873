"""Subscripts with arrays, at sizes on both sides of where the native core changes its method."""

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.comparing import sample
from tests.namespace.comparing import assert_agrees

MASKED = [
    "x[m]", "(x + x)[m]", "x[x > 1]", "x[m] = 1; x", "x[x > 1] = 0; x", "y = x * x; y[m] = 1; y", "x[m] = y[m]; x",
    "x[m] *= y[m]; x", "x[m] = x[m][::-1]; x", "z = x + y; x[m] = 0; z", "x[m] = y[:1]; x",
    "x[::-1][m]", "x[numpy.array(m)]", "x[m] = numpy.array(y)[numpy.array(m)]; x", "m[m] = False; m",
    "m[m] = ~m[m]; m", "x[(m.view(np.uint8) * 128).view(bool)]",
]  # fmt: skip
TAKEN = [
    "x[i]", "x[-1 - i]", "x[i.astype(np.int32)]", "x[(i % 100).astype(np.uint8)]", "x[i[:6].reshape(2, 3)]",
    "(x + y)[i]", "x[i[:0]]", "x[[0, -1, 2]]", "z = x[i]; x[:] = 0; z", "z = x[i]; i[:] = 0; z", "x[i[:9]] = y[:9]; x",
    "x[np.arange(9)[::-1]] = x[:9]; x", "x[i[:9]] += 1; x", "z = x + y; x[i[:9]] = 7; z", "x[i[:5], None]", "x[i[::2]]",
]  # fmt: skip


def inputs(shape, dtype, share=0.5):
    rng = np.random.default_rng(0)
    rows = shape[0]
    # Long stretches that are all true or all false take their own paths.
    mask = np.where(np.arange(rows) // 200 % 2, rng.random(rows) < share, np.arange(rows) // 400 % 2 == 0)
    return {
        "x": sample(shape, dtype),
        "y": sample(shape, dtype, seed=1),
        "m": mask,
        "i": rng.integers(0, rows, rows),
    }


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(63,), (1025,), (100_003,), (1100, 3)])
def test_masks_and_positions_agree_with_numpy(shape, dtype):
    for code in MASKED + TAKEN:
        assert_agrees(code, inputs(shape, dtype))


@pytest.mark.parametrize("share", [0, 0.001, 1])
@pytest.mark.parametrize("threads", [1, 3])
def test_any_share_of_a_mask_on_any_threads(share, threads):
    xp.set_num_threads(threads)
    xp.evaluate(xp.exp(xp.ones(5000)))
    given = inputs((150_001,), "complex128") | {"m": np.random.default_rng(0).random(150_001) < share}
    for code in ("x[m]", "x[m] = y[m]; x", "x[m] = 2j; x", "x[i[:60_000]]"):
        assert_agrees(code, given)


@pytest.mark.parametrize(
    "code",
    ["x[i + 1]", "x[i - 2 * len(x)]", "x[m[1:]]", "x[m] = y; x", "x[i + 1] = 0; x", "x[m[1:]] = 0; x", "x[i * 1.0]"],
)  # fmt: skip
@pytest.mark.parametrize("rows", [500, 20_000])
def test_a_wrong_key_raises_and_changes_nothing(code, rows):
    assert_agrees(code, inputs((rows,), "float64") | {"i": np.arange(rows)}, raises=True)


def test_one_value_through_a_pending_mask_fuses():
    values = sample(100_000)
    y = snp.array(values) * 2
    y[y > 1] = 0
    assert xp.explain(y).kernels == 1
    np.testing.assert_array_equal(y, np.where(values > 0.5, 0, values * 2))


@pytest.mark.parametrize("rows", [500, 100_003])
def test_an_overlapping_masked_write_equals_the_one_out_of_place(rows):
    given = inputs((rows,), "float64")
    values, mask, x = given["x"], given["m"], snp.array(given["x"])
    x[snp.array(mask)] = x[: mask.sum()]
    values[mask] = values[: mask.sum()].copy()
    np.testing.assert_array_equal(x, values)
