"""The derivatives of matrix products and factorisations.

As in PyTorch, a routine that reads one triangle of a Hermitian matrix has a Hermitian gradient. Where a factor is not
unique, as at equal eigenvalues, the gradient through it is infinite or NaN.
"""

from __future__ import annotations

import math
from typing import Any

from .._ir.dtypes import bool_
from .._runtime.handle import Array
from .._standard import linalg_factors as factors
from .._standard import statistics, utility
from .._standard.creation import eye, tril, triu
from .._standard.elementwise import imag, real
from .._standard.joining import concat
from .._standard.linalg_fused import diagonal
from .._standard.manipulation import reshape
from .reductions import products_of_others
from .step import Operation, Rule
from .views import zeros_beside
from .vocabulary import conj, is_complex, where


def _h(x: Array) -> Array:
    return conj(x).mT


def _on_diagonal(like: Array, size: int) -> Array:
    return eye(size, dtype=bool_, device=like.device)


def _diagonal_matrix(values: Array) -> Array:
    return where(_on_diagonal(values, values._shape[-1]), values[..., None], 0)


def _scaled(columns: Array, scales: Array) -> Array:
    return columns * scales[..., None, :]


def _rows(x: Array) -> Array:
    return reshape(x, (math.prod(x._shape[:-1]), x._shape[-1]))


def _matmul_left(step: Operation, g: Array, b: Array) -> Array:
    if b.ndim == 1:
        return g[..., None] * conj(b)
    return (g[..., None, :] @ _h(b))[..., 0, :] if len(step.shapes[0]) == 1 else g @ _h(b)


def _matmul_right(step: Operation, g: Array, a: Array) -> Array:
    is_vector = len(step.shapes[1]) == 1
    if a.ndim == 1:
        return conj(a) * g if is_vector else conj(a)[:, None] * g[..., None, :]
    if is_vector:
        return reshape(g, (-1,)) @ conj(_rows(a))
    # One matrix under a whole stack gets one product, instead of one for each and then their sum.
    return _h(_rows(a)) @ _rows(g) if len(step.shapes[1]) == 2 else _h(a) @ g


def _inv(step: Operation, g: Array, y: Array) -> Array:
    return -(_h(y) @ g @ _h(y))


def _solved(step: Operation, g: Array, a: Array) -> Array:
    if step.shared is None:
        step.shared = factors.solve(_h(a), g[..., None] if len(step.shapes[1]) == 1 else g)
    solved: Array = step.shared
    return solved


def _solve_matrix(step: Operation, g: Array, a: Array, y: Array) -> Array:
    return -(_solved(step, g, a) @ _h(y[..., None] if len(step.shapes[1]) == 1 else y))


def _solve_right_side(step: Operation, g: Array, a: Array) -> Array:
    return _solved(step, g, a)[..., 0] if len(step.shapes[1]) == 1 else _solved(step, g, a)


def _cholesky(step: Operation, g: Array, y: Array) -> Array:
    g, lower = (_h(g), _h(y)) if step.attr else (g, y)
    inner = tril(_h(lower) @ g)
    inner = 0.5 * (inner + _h(tril(inner, k=-1)))
    return _h(factors.solve(_h(lower), _h(factors.solve(_h(lower), inner))))


def _det(step: Operation, g: Array, x: Array, y: Array) -> Array:
    if utility.all(y != 0):
        return (g * conj(y))[..., None, None] * _h(factors.inv(x))
    u, values, vh = factors.svd(x)
    scale = g * conj(factors.det(u) * factors.det(vh))
    return scale[..., None, None] * (_scaled(u, products_of_others(values)) @ vh)


def _slogdet(step: Operation, g: list[Any], x: Array, y: list[Array]) -> Array:
    by_sign, by_logarithm = g
    scale = zeros_beside(y[1], y[1]._shape) if by_logarithm is None else by_logarithm
    if by_sign is not None and is_complex(x):
        scale = scale + 1j * imag(conj(y[0]) * by_sign)
    is_singular = (y[0] == 0)[..., None, None]
    inverse = factors.inv(where(is_singular, _on_diagonal(x, x._shape[-1]), x))
    return scale[..., None, None] * where(is_singular, math.nan, _h(inverse))


def _over_gaps(numerators: Array, values: Array) -> Array:
    """Element `[i, j]` over `values[j] - values[i]`, and zeros on the diagonal."""
    gaps = values[..., None, :] - values[..., :, None]
    return where(_on_diagonal(values, values._shape[-1]), 0, numerators / gaps)


def _eigh(step: Operation, g: list[Any], y: list[Array]) -> Array:
    (by_values, by_vectors), (values, vectors) = g, y
    if by_vectors is None:
        return _scaled(vectors, by_values) @ _h(vectors)
    turn = _h(vectors) @ by_vectors
    inner = _over_gaps(0.5 * (turn - _h(turn)), values)
    return vectors @ (inner if by_values is None else inner + _diagonal_matrix(by_values)) @ _h(vectors)


def _eigvalsh(step: Operation, g: Array, x: Array) -> Array:
    return _eigh(step, [g, None], list(factors.eigh(x)))


def _eig(step: Operation, g: list[Any], y: list[Array]) -> Array:
    (by_values, by_vectors), (values, vectors) = g, y
    inner = None if by_values is None else _diagonal_matrix(by_values)
    if by_vectors is not None:
        turn = _h(vectors) @ by_vectors
        # Each vector has length 1, so it cannot change along itself.
        turn = _over_gaps(turn - _h(vectors) @ _scaled(vectors, real(diagonal(turn))), conj(values))
        inner = turn if inner is None else inner + turn
    assert inner is not None
    return factors.solve(_h(vectors), inner @ _h(vectors))


def _eigvals(step: Operation, g: Array, x: Array, y: Array) -> Array:
    """With its vectors, the routine may give the values in another order."""
    values, vectors = factors.eig(x)
    distances = abs(values[..., :, None] - y[..., None, :])
    is_nearest = distances == statistics.min(distances, axis=-1, keepdims=True)
    shares = statistics.sum(where(is_nearest, g[..., None, :], 0), axis=-1)
    return _eig(step, [shares / statistics.sum(is_nearest, axis=-1, dtype=g._dtype), None], [values, vectors])


def _svd(step: Operation, g: list[Any], y: list[Array]) -> Array:
    (by_u, by_values, by_vh), (u, values, vh) = g, y
    size, (rows, columns) = values._shape[-1], step.shapes[0][-2:]
    if (by_u is not None and utility.any(by_u[..., size:] != 0)) or (
        by_vh is not None and utility.any(by_vh[..., size:, :] != 0)
    ):
        raise ValueError(
            "svd: the singular vectors that full_matrices=True adds are not unique, so they have no gradient. "
            "Pass full_matrices=False."
        )
    u, vh, across, down = u[..., :size], vh[..., :size, :], values[..., None, :], values[..., :, None]
    if by_u is None and by_vh is None:
        return _scaled(u, by_values) @ vh
    by_u = zeros_beside(u, u._shape) if by_u is None else by_u[..., :size]
    by_vh = zeros_beside(vh, vh._shape) if by_vh is None else by_vh[..., :size, :]
    left, right = _h(u) @ by_u, vh @ _h(by_vh)
    inner = _over_gaps((left - _h(left)) * across + down * (right - _h(right)), values * values)
    if by_values is not None:
        inner = inner + _diagonal_matrix(by_values)
    if is_complex(u):
        inner = inner + _diagonal_matrix(diagonal(left - _h(left)) / (2 * values))
    result = u @ inner @ vh
    if rows > size:
        result = result + ((by_u - u @ left) / across) @ vh
    if columns > size:
        result = result + u @ ((by_vh - _h(right) @ vh) / down)
    return result


def _svdvals(step: Operation, g: Array, x: Array) -> Array:
    return _svd(step, [None, g, None], list(factors.svd(x, full_matrices=False)))


def _pinv(step: Operation, g: Array, x: Array, y: Array) -> Array:
    """At a constant rank."""
    outside_range, outside_rows = _h(g) - x @ (y @ _h(g)), _h(g) - (_h(g) @ y) @ x
    return outside_range @ (y @ _h(y)) + _h(y) @ (y @ outside_rows - g @ _h(y))


def _qr_of_tall(by_q: Array, by_r: Array, q: Array, r: Array) -> Array:
    inner = triu(by_r @ _h(r) - _h(q) @ by_q)
    inner = where(_on_diagonal(r, r._shape[-1]), real(inner), inner + _h(inner))
    return _h(factors.solve(r, _h(by_q + q @ inner)))


def _qr(step: Operation, g: list[Any], x: Array, y: list[Array]) -> Array:
    q, r = y
    by_q, by_r = (zeros_beside(factor, factor._shape) if each is None else each for each, factor in zip(g, y))
    size = min(x._shape[-2:])
    if q._shape[-1] > size and utility.any(by_q[..., size:] != 0):
        raise ValueError(
            "qr: the columns that mode='complete' adds are not unique, so they have no gradient. Pass mode='reduced'."
        )
    q, by_q, r, by_r = q[..., :size], by_q[..., :size], r[..., :size, :], by_r[..., :size, :]
    if x._shape[-1] == size:
        return _qr_of_tall(by_q, by_r, q, r)
    # The square on the left fixes `q`, and the rest of `r` is the rest of `x` in that basis.
    square = _qr_of_tall(by_q + x[..., size:] @ _h(by_r[..., size:]), by_r[..., :size], q, r[..., :size])
    return concat([square, q @ by_r[..., size:]], axis=-1)


RULES = {
    "matmul": Rule(_matmul_left, _matmul_right),
    "inv": Rule(_inv),
    "solve": Rule(_solve_matrix, _solve_right_side),
    "cholesky": Rule(_cholesky),
    "det": Rule(_det),
    "slogdet": Rule(_slogdet),
    "eigh": Rule(_eigh),
    "eigvalsh": Rule(_eigvalsh),
    "eig": Rule(_eig),
    "eigvals": Rule(_eigvals),
    "svd": Rule(_svd),
    "svdvals": Rule(_svdvals),
    "pinv": Rule(_pinv),
    "qr": Rule(_qr),
}
