"""Reading and assigning through integer arrays, lists, bools and masks, against NumPy."""

import numpy as np
import pytest

import shadowarray as xp
from conformance.differential import ANY, assert_same, dtypes_of, sample

INDEX_DTYPES = dtypes_of("iu")


def random_key(rng, shape):
    """A key for NumPy with at least one array. About one in six is wrong."""
    key, axis = [], 0
    common = tuple(rng.choice([0, 1, 2, 3], rng.integers(1, 3), p=[0.04, 0.16, 0.4, 0.4]))
    while axis < len(shape) and (not key or rng.random() < 0.85):
        size = shape[axis]
        kind = rng.choice(
            ["slice", "int", "array", "array", "list", "mask", "none", "ellipsis", "bool", "0-d"]
        )
        axis += kind not in ("none", "ellipsis", "bool")
        limit = size + (rng.random() < 0.05)
        if kind == "slice":
            key.append(slice(rng.choice([None, 1, -2]), None, rng.choice([None, -1, 2])))
        elif kind in ("int", "0-d"):
            index = int(rng.integers(-limit, limit))
            key.append(index if kind == "int" else np.array(index))
        elif kind in ("array", "list"):
            dtype = rng.choice(INDEX_DTYPES)
            sizes = [size if rng.random() < 0.8 else 1 for size in common[rng.integers(len(common)) :]]
            indices = rng.integers(0 if "u" in dtype else -limit, limit, sizes).astype(dtype)
            key.append(indices if kind == "array" else indices.tolist())
        elif kind == "mask":
            key.append(rng.random((limit, *shape[axis : axis + rng.integers(2)])) < 0.5)
            axis += key[-1].ndim - 1
        elif kind == "ellipsis":
            key.append(...)
            axis += rng.integers(len(shape) - axis)
        else:
            key.append(None if kind == "none" else [True, np.array(True), False][rng.integers(3)])
    has_array = any(isinstance(part, np.ndarray | list | bool) for part in key)
    return tuple(key) if has_array else random_key(rng, shape)


def ours(rng, key):
    return tuple(
        xp.asarray(each) if isinstance(each, np.ndarray) and rng.random() < 0.8 else each for each in key
    )


def random_view(rng, *arrays):
    steps = tuple(slice(None, None, int(step)) for step in rng.choice([1, 1, -1, 2], arrays[0].ndim))
    return [each[steps].T for each in arrays] if rng.random() < 0.3 else [each[steps] for each in arrays]


def is_our_integer(key):
    return isinstance(key, xp.Array) and key.ndim == 0 and key.dtype != xp.bool


def trials(make):
    """Fewer where each compiles a kernel."""
    return 50 if xp.get_fusion() == "always" or make is pending else 500


def computed(values):
    return xp.asarray(values, copy=True)


def pending(values):
    """A view of a large pending array, which cannot take the shortcut through NumPy."""
    padded = xp.concat([values, xp.zeros(1 << 14, dtype=values.dtype)], axis=None)
    return xp.reshape(padded[: values.size], values.shape)


@pytest.mark.parametrize("make", [computed, pending])
def test_random_reads(device, make):
    rng, refused = np.random.default_rng(1), 0
    for _ in range(trials(make)):
        values = rng.integers(1000, size=rng.integers(1, 5, rng.integers(1, 5)))
        want, x = random_view(rng, values, make(values))
        key = random_key(rng, want.shape)
        try:
            want = np.asarray(want[key])
        except IndexError:
            refused += 1
            with pytest.raises(IndexError, match=r"^indexing: "):
                x[ours(rng, key)]
            continue
        our_key = ours(rng, key)
        got = np.asarray(x[our_key])
        assert_same(got, want, label=repr(key))
        # A 0-d integer array of ours stands for a NumPy scalar, which gives a view.
        as_on_numpy = tuple(int(each) if is_our_integer(each) else part for each, part in zip(our_key, key))
        is_view = np.shares_memory(np.asarray(x)[as_on_numpy], np.asarray(x))
        assert np.shares_memory(got, np.asarray(x)) == is_view
        assert is_view or got.flags.c_contiguous
    assert 0 < refused < trials(make) / 2


@pytest.mark.parametrize("make", [computed, pending])
def test_random_writes(device, make):
    rng = np.random.default_rng(2)
    for _ in range(trials(make)):
        values = rng.integers(1000, size=rng.integers(1, 5, rng.integers(1, 5)))
        whole = make(values)
        want, x = random_view(rng, values, whole)
        key = random_key(rng, want.shape)
        try:
            shape = want[key].shape
        except IndexError:
            with pytest.raises(IndexError, match=r"^indexing: "):
                x[ours(rng, key)] = -1
        else:
            sizes = [size if rng.random() < 0.7 else 1 for size in shape[rng.choice([0, 0, 1, 9]) :]]
            value = -rng.integers(1000, size=sizes)
            want[key] = value
            x[ours(rng, key)] = xp.asarray(value) if value.ndim or rng.random() < 0.5 else int(value)
        assert_same(np.asarray(whole), values, label=repr(key))


@pytest.mark.parametrize("dtype", dtypes_of(ANY))
def test_every_dtype_is_read_and_written_bit_for_bit(device, dtype):
    want, new = sample((6, 4), dtype), sample((3, 4), dtype, 1)
    x = xp.asarray(want, copy=True)
    mask = np.array([True, False, True, False, False, True])
    for each in (want, x):
        each[::-1, ::-1][[4, 0, 4]] = new
        each[mask, 1] = new[:, 0]
    assert_same(np.asarray(x), want)
    assert_same(np.asarray(x[xp.asarray(mask)]), want[mask])


def test_the_last_of_repeated_positions_wins(device):
    rng = np.random.default_rng(3)
    positions, values = rng.integers(-7, 7, (300, 200)), rng.random((300, 200))
    x = xp.zeros(7)
    x[xp.asarray(positions).T[::-1]] = xp.asarray(values).T[::-1]
    want = dict(zip((positions.T[::-1] % 7).ravel(), values.T[::-1].ravel()))
    assert np.asarray(x).tolist() == [want[position] for position in range(7)]


def test_the_value_and_the_key_may_overlap_the_target(device):
    start = np.random.default_rng(4).permutation(50)
    x, want = xp.asarray(start, copy=True), start.copy()
    x[x] = x[::-1]
    want[start] = start[::-1]
    assert_same(np.asarray(x), want)

    mask = np.arange(50) > 0
    want[mask] = want[:-1].copy()
    x[mask] = x[:-1]
    assert_same(np.asarray(x), want)

    flags = xp.asarray(start < 30, copy=True)
    flags[flags[::-1]] = False
    assert_same(np.asarray(flags), (start < 30) & ~(start < 30)[::-1])


def test_earlier_results_keep_their_values(device):
    x, positions = xp.asarray([1.0, 2.0, 3.0]), xp.asarray([2, 0])
    doubled, taken = x * 2, x[positions]
    x[positions] = xp.asarray([7.0, 8.0])
    positions[0] = 99
    x[x > 7] = 0
    assert [np.asarray(each).tolist() for each in (doubled, taken, x)] == [[2, 4, 6], [3, 1], [0, 2, 7]]


def test_values_are_cast_as_astype_casts(device):
    x = xp.zeros(4, dtype=xp.int8)
    x[[0, 1]] = xp.asarray([1e9, float("nan")])
    x[xp.asarray([False, False, True, False])] = xp.asarray(-1e9)
    assert np.asarray(x).tolist() == [127, 0, -128, 0]


def test_a_0d_array_takes_a_0d_mask(device):
    x = xp.asarray(2.0) + 1
    x[x < 0] = 5.0
    assert x[x > 0].shape == (1,) and x[x < 0].shape == (0,) and float(x) == 3.0
    x[x > 0] = xp.asarray([4.0])
    assert float(x) == 4.0


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (np.array([(1 << 64) - 1], np.uint64), "index 18446744073709551615 is out of bounds for axis 0"),
        ((0, [-5]), "index -5 is out of bounds for axis 1 with size 4"),
        ([1 << 70], "only integers of 64 bits"),
        (["a"], "only integers"),
        (np.array([1.0]), "got dtype float64"),
        (np.ones(4, bool), r"mask of shape \(4,\) does not match the sizes \(3,\)"),
        (([0, 1], [0, 1, 2]), r"shapes \(2,\) and \(3,\) cannot be broadcast"),
        (([0], [0], [0]), "got 3 indices"),
        (([0], 1.5), "1.5 is no index"),
    ],
)
def test_a_bad_key_is_refused_and_writes_nothing(device, key, message):
    x = xp.ones((3, 4))
    with pytest.raises(IndexError, match=message):
        x[key]
    with pytest.raises(IndexError, match=message):
        x[key] = 0
    assert np.all(np.asarray(x) == 1)


def test_a_bad_value_is_refused(device):
    x = xp.ones((3, 4))
    with pytest.raises(ValueError, match=r"assignment: cannot broadcast shape \(3,\) to shape \(2, 4\)"):
        x[[0, 1]] = xp.zeros(3)
    with pytest.raises(ValueError, match=r"shape \(5,\) to shape \(12,\)"):
        x[x > 0] = xp.zeros(5)
    with pytest.raises(TypeError, match=r"assignment: .* got shape \(3, 4\)"):
        x[x > 0] = xp.zeros((3, 4))
    with pytest.raises(ValueError, match="read-only"):
        xp.broadcast_to(x, (2, 3, 4))[[0]] = 0


def test_a_key_on_another_device_is_refused():
    x, key = xp.ones(3), xp.asarray([0], device="triton-interpreter")
    with pytest.raises(ValueError, match="different devices"):
        x[key]
    with pytest.raises(ValueError, match="different devices"):
        x[key] = 0
