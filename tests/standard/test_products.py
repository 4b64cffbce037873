"""Each way of taking a matrix product, chosen by its shapes."""

import math

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.comparing import sample

FUSED = [
    ((30_000, 3), (3, 16), "float64"),
    ((2, 2), (2, 40_000), "complex128"), ((9000, 3, 3), (9000, 3, 1), "float32"), ((30_000, 3), (3,), "float64"),
    ((300, 250), (250, 70), "int64"), ((300, 250), (250,), "int8"), ((16_384,), (16_384,), "float64"),
]  # fmt: skip
ON_BLAS = [
    ((4096,), (4096, 2049), "float64"),
    ((16_383,), (16_383,), "float64"), ((20_000,), (20_000,), "float32"),
    ((40, 30, 1, 64), (64, 9), "float64"), ((40, 30, 64), (64,), "float32"),
    ((300, 250), (250, 70), "float64"), ((300, 250), (250,), "bool"),
    ((30_000, 3), (3, 2), "float64"), ((30_000, 4), (4, 15), "float32"), ((200, 150, 3), (3, 3), "float32"),
]  # fmt: skip


@pytest.mark.parametrize("ns", [xp, snp])
@pytest.mark.parametrize("left, right, dtype", FUSED + ON_BLAS)
def test_agrees_with_numpy_whether_or_not_an_operand_waits(ns, left, right, dtype):
    a, b = sample(left, dtype), sample(right, dtype, seed=1)
    x, y = ns.asarray(a, copy=True), ns.asarray(b, copy=True)
    xp.evaluate(x, y)
    with xp.profile() as work:
        found = ns.maximum(x, x) @ y if dtype == "bool" else (x + x) @ y
        np.asarray(found)
    assert ("matmul" not in str(work) and work.kernels == 1) == ((left, right, dtype) in FUSED)
    xp.evaluate(doubled := ns.asarray(a + a, copy=True))
    assert type(found) is (type(x) if found.ndim or ns is xp else a.dtype.type)
    assert found.dtype == a.dtype
    np.testing.assert_array_equal(found, doubled @ y)
    if a.dtype.kind in "fc":
        wide = np.result_type(a, float)
        bound = np.finfo(dtype).eps * np.sqrt(left[-1]) * 4 * (abs(a + a) @ abs(b))
        assert np.all(abs(np.asarray(found) - (a + a).astype(wide) @ b.astype(wide)) <= bound)
    else:
        np.testing.assert_array_equal(found, (a + a) @ b)


@pytest.mark.parametrize("ns", [xp, snp])
@pytest.mark.parametrize("narrow, wide", [("f4", "f8"), ("i2", "f4"), ("?", "f8"), ("f8", "c16")])
def test_a_matrix_is_not_converted_for_a_vector(ns, narrow, wide):
    a, b = sample((300, 300), np.dtype(narrow).name), sample(300, np.dtype(wide).name, seed=1)
    matrix, vector = ns.asarray(a, copy=True), ns.asarray(b, copy=True)
    xp.evaluate(matrix, vector)
    with xp.profile() as work:
        found = np.asarray(matrix @ vector), np.asarray(vector @ matrix)
    assert (work.kernels, work.fallbacks) == (2, 0)
    for got, rows in zip(found, (a, a.T)):
        assert got.dtype == wide
        assert np.all(abs(got - rows.astype(complex) @ b) <= 20 * np.finfo(wide).eps * (abs(rows * b).sum(1)))


@pytest.mark.parametrize("ns", [xp, snp])
def test_a_large_matrix_times_a_vector_is_never_stored(ns):
    a, b = sample((4099, 2051)), sample(2051, seed=1)
    matrix, vector = ns.asarray(a, copy=True), ns.asarray(b, copy=True)
    with xp.profile() as work:
        found = np.asarray((2 * matrix) @ vector)
    # Four parts, the rows left over, and their concatenation.
    assert (work.kernels, work.fallbacks) == (3, 0)
    assert np.all(abs(found - 2 * a @ b) <= 1e-14 * (abs(a) @ abs(b)))
    xp.evaluate(doubled := 2 * matrix)
    np.testing.assert_array_equal(found, doubled @ vector)
    np.testing.assert_array_equal(matrix.T @ matrix[:, 0], a.T @ a[:, 0])


def test_dot_of_a_reversed_vector_has_numpys_bits():
    a, b = sample(5000), sample(5000, seed=1)
    assert snp.dot(snp.flip(snp.array(a)), snp.array(b)) == np.dot(np.flip(a), b)


@pytest.mark.parametrize("ns", [xp, snp])
@pytest.mark.parametrize("size", [20_001, 100_003])
def test_a_long_vector_product_has_the_same_bits_however_it_is_reached(ns, size):
    a, b = sample(size) ** 5, sample(size, seed=1)
    x, y, shared = ns.asarray(a, copy=True), ns.asarray(b, copy=True), ns.asarray(xp.asarray(a))
    longer = ns.asarray(np.concatenate([[9.0], a]))
    found = [
        x @ y,
        y @ x,
        x.dot(y),
        np.dot(x, y),
        np.matmul(x, y),
        ns.matmul(x, y),
        (x * 1) @ y,
        x @ b,
        a @ y,
    ]
    found += [y.dot(a), shared @ y, (longer * 1)[1:] @ y]
    found += [snp.inner(x, y), snp.vdot(x * 1, y), snp.vdot(a, y)] if ns is snp else []
    with xp.assume_unchanged():
        found += [shared @ y, ns.matmul(shared * 1, y), shared.dot(y)]
    exact, bound = math.fsum(a * b), 1e-15 * (abs(a) @ abs(b))
    x[:], a[:], b[:] = 0, 0, 0
    (value,) = set(map(float, found))
    assert abs(value - exact) <= bound
