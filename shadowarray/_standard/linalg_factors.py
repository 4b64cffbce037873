"""The `linalg` functions that rest on a factorisation, which is a library call.

Integers and bool compute in float64. Halves compute in float32 and are rounded once.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from numpy.linalg import LinAlgError

from .._calls import checks, dispatch, library, operands
from .._calls.operands import in_dtype, working_dtype
from .._ir import dtypes
from .._ir.dtypes import KIND, DType
from .._runtime import record
from .._runtime.handle import Array
from . import creation, elementwise, manipulation, statistics
from .products import product


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def floating_dtype(dtype: DType) -> DType:
    return dtype if KIND[dtype] in "fc" else dtypes.float64


def rounded(result: Array, dtype: DType) -> Array:
    """A result of computing on input of `dtype`, as a half again if that is one and the result is real."""
    return record.cast(result, dtype) if dtype in dtypes.HALVES and KIND[result._dtype] == "f" else result


def as_matrices(x: Any, function: str, error: type[ValueError] = LinAlgError) -> Array:
    matrices = operands.as_array(x, function)
    if matrices.ndim < 2:
        raise error(f"{function}: needs a matrix or a stack of them, got shape {matrices.shape}.")
    return matrices


def _as_squares(x: Any, function: str) -> Array:
    matrices = as_matrices(x, function)
    if matrices._shape[-1] != matrices._shape[-2]:
        raise LinAlgError(f"{function}: the last two axes must be equally long, got shape {matrices.shape}.")
    return matrices


def widened(x: Array) -> Array:
    """An array in one of the four dtypes that the libraries compute in."""
    return in_dtype(x, working_dtype(floating_dtype(x._dtype)))


def _call(name: str, *arrays: Array, function: str = "", detail: Any = None, **options: Any) -> list[Array]:
    """The results of a `linalg` routine for arrays of one dtype, which may be any. Errors name `function`."""
    x, function, can_fail = arrays[0], function or name, name not in ("det", "slogdet", "qr")

    def routine(lib: Any, a: Any, *others: Any) -> Any:
        # LAPACK's iterations can hang or crash on anything else.
        if name in ("eig", "eigvals", "svd", "svdvals") and not lib.all(lib.isfinite(a)):
            raise LinAlgError("Array must not contain infs or NaNs")
        if name == "cholesky" and detail:
            return lib.linalg.cholesky(a.mT).mT
        result = getattr(lib.linalg, name)(a, *others, **options)
        if name not in ("eig", "eigvals"):
            return result
        # Older versions of array-api-compat let NumPy give real arrays where it can.
        dtype = lib.result_type(a.dtype, lib.complex64)
        return [lib.astype(each, dtype) for each in result] if name == "eig" else lib.astype(result, dtype)

    try:
        result = library.call(
            function, routine, *map(widened, arrays), rule=name, detail=detail, waits=can_fail
        )
    except LinAlgError as error:
        reason = str(error).rstrip(".")
        raise LinAlgError(
            f"{function}: failed on the {x._dtype} array of shape {x.shape}: {reason}."
        ) from None
    return [rounded(each, x._dtype) for each in (result if isinstance(result, tuple) else [result])]


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The lower triangular `L` with `L @ conj(L.mT) == x`, or with `upper` its conjugate transpose.

    Only that triangle of `x` is read. A matrix that is not positive definite raises `LinAlgError`.

    Examples
    --------
    >>> xp.linalg.cholesky(xp.asarray([[4.0, 2.0], [2.0, 10.0]]))
    Array([[2., 0.],
           [1., 3.]], dtype=float64)
    """
    return _call("cholesky", _as_squares(x, "cholesky"), detail=upper)[0]


def det(x: Array, /) -> Array:
    """The determinant of each square matrix. Where it may overflow, use `slogdet`."""
    return _call("det", _as_squares(x, "det"))[0]


def eig(x: Array, /) -> EigResult:
    """The eigenvalues of each square matrix, in no set order, and its unit eigenvectors as columns.

    Both are always complex. For Hermitian matrices `eigh` is faster and more accurate.
    """
    return EigResult(*_call("eig", _as_squares(x, "eig")))


def eigvals(x: Array, /) -> Array:
    """The eigenvalues of each square matrix, as complex numbers in no set order."""
    return _call("eigvals", _as_squares(x, "eigvals"))[0]


def eigh(x: Array, /) -> EighResult:
    """The ascending real eigenvalues of each Hermitian matrix, and orthonormal eigenvectors as columns.

    Only the lower triangle is read.
    """
    return EighResult(*_call("eigh", _as_squares(x, "eigh")))


def eigvalsh(x: Array, /) -> Array:
    """The ascending real eigenvalues of each Hermitian matrix, from its lower triangle."""
    return _call("eigvalsh", _as_squares(x, "eigvalsh"))[0]


def inv(x: Array, /) -> Array:
    """The inverse of each square matrix. An exactly singular one raises `LinAlgError`."""
    return _call("inv", _as_squares(x, "inv"))[0]


def matrix_power(x: Array, n: int, /) -> Array:
    """Each square matrix multiplied by itself `n` times, or its inverse if `n` is negative.

    Integers stay integers unless `n` is negative.

    Examples
    --------
    >>> int(xp.linalg.matrix_power(xp.asarray([[1, 1], [1, 0]]), 10)[0, 1])
    55
    """
    x, n = _as_squares(x, "matrix_power"), checks.as_integer(n, "n", "matrix_power")
    if n == 0:
        identity = creation.eye(x._shape[-1], dtype=x._dtype, device=x.device)
        return record.cast(manipulation.broadcast_to(identity, x._shape), x._dtype)
    if n == 1:
        return record.cast(x, x._dtype)
    result = base = (
        _call("inv", widened(x), function="matrix_power")[0]
        if n < 0
        else in_dtype(x, working_dtype(x._dtype))
    )
    for bit in f"{abs(n):b}"[1:]:
        result = product(result, result, x._shape, "matrix_power")
        if bit == "1":
            result = product(result, base, x._shape, "matrix_power")
    return rounded(result, x._dtype)


def singular_values(x: Array, function: str) -> Array:
    return _call("svdvals", x, function=function)[0]


def _eps(dtype: DType) -> float:
    return float(dtypes.finfo(dtype).eps)


def _as_tolerance(x: Array, rtol: Any, function: str) -> Any:
    """`rtol` in a form that broadcasts against the singular values of `x`."""
    if rtol is None:
        # The factorisation's error grows with the side, but the input's rounding does not. A side of 128
        # times the `eps` of bfloat16 would be 1, and leave no singular value.
        dtype = floating_dtype(x._dtype)
        return max(max(x._shape[-2:]) * _eps(working_dtype(dtype)), _eps(dtype))
    if operands.scalar_type(rtol) in (int, float):
        return rtol
    _, tolerance = operands.as_arrays((x, rtol), function)
    checks.check_kind(tolerance._dtype, "iuf", function)
    checks.broadcast_shape((x._shape[:-2], tolerance._shape), function)
    return tolerance[..., None]


def _significant(values: Array, tolerance: Any) -> Array:
    return elementwise.greater(values, values[..., :1] * tolerance)


def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """How many singular values of each matrix are above `rtol` times its largest one.

    `rtol` broadcasts against the stack. By default it is the longer side times the dtype's `eps`. For a
    half it is that of float32, which it computes in, but at least the half's own `eps`.
    """
    x = as_matrices(x, "matrix_rank")
    tolerance = _as_tolerance(x, rtol, "matrix_rank")
    values = singular_values(widened(x), "matrix_rank")
    return statistics.sum(_significant(values, tolerance), axis=-1)


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The Moore-Penrose pseudo-inverse of each matrix. Singular values count as in `matrix_rank`."""
    x = as_matrices(x, "pinv")
    tolerance = _as_tolerance(x, rtol, "pinv")
    matrices = widened(x)
    u, values, vh = _call("svd", matrices, function="pinv", full_matrices=False)
    scaled = (
        elementwise.conj(u) * dispatch.where(_significant(values, tolerance), 1 / values, 0)[..., None, :]
    )
    shape = (*scaled._shape[:-2], x._shape[-1], x._shape[-2])
    result = product(elementwise.conj(vh).mT, scaled.mT, shape, "pinv")
    # The gradient of its steps would be NaN wherever two singular values are equal.
    library.note("pinv", (matrices,), result, rule="pinv")
    return rounded(result, x._dtype)


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factor each matrix as `Q @ R`, with orthonormal columns in `Q` and an upper triangular `R`.

    For M rows and N columns, `Q` has `min(M, N)` columns if "reduced", and M if "complete".
    """
    x = as_matrices(x, "qr")
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: mode must be 'reduced' or 'complete', got {mode!r}.")
    return QRResult(*_call("qr", x, mode=mode))


def slogdet(x: Array, /) -> SlogdetResult:
    """Each determinant as a sign, of modulus 1, and the logarithm of its modulus. Zero gives 0 and -inf."""
    return SlogdetResult(*_call("slogdet", _as_squares(x, "slogdet")))


def solve(x1: Array, x2: Array, /) -> Array:
    """The `y` with `x1 @ y == x2`. An exactly singular matrix in `x1` raises `LinAlgError`.

    `x2` is one vector if it has one axis, and otherwise a stack of matrices that broadcasts against `x1`.

    Examples
    --------
    >>> xp.linalg.solve(xp.asarray([[2.0, 0.0], [1.0, 4.0]]), xp.asarray([2.0, 9.0]))
    Array([1., 2.], dtype=float64)
    """
    x1, x2 = operands.as_arrays((x1, x2), "solve")
    size = _as_squares(x1, "solve")._shape[-1]
    if x2._shape[-2:][:1] != (size,):
        raise ValueError(
            f"solve: for x1 of shape {x1.shape}, x2 must have shape ({size},) or (..., {size}, K), "
            f"got {x2.shape}."
        )
    checks.broadcast_shape((x1._shape[:-2], x2._shape[:-2]), "solve")
    dtype = dtypes.promote(floating_dtype(x1._dtype), floating_dtype(x2._dtype))
    return _call("solve", in_dtype(x1, dtype), in_dtype(x2, dtype))[0]


def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    """Factor each matrix into orthonormal columns `U`, descending real values `S` and orthonormal rows `Vh`.

    With `full_matrices`, `U` and `Vh` are square. Without, `(U * S[..., None, :]) @ Vh` is `x`. An infinity
    or a NaN raises `LinAlgError`.
    """
    return SVDResult(*_call("svd", as_matrices(x, "svd"), full_matrices=bool(full_matrices)))


def svdvals(x: Array, /) -> Array:
    """The singular values of each matrix, largest first."""
    return singular_values(as_matrices(x, "svdvals"), "svdvals")
