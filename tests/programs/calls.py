"""Calls that the generator makes from a template, so that its programs reach the whole namespace.

`{x}` is any real array and `{y}` one of its shape. `{f}` is a finite float64 copy of `{x}`, `{v}` a short vector
of those values, and `{m}` a well-conditioned symmetric matrix of them.
"""

_OF_TWO = "add subtract multiply divide equal not_equal less less_equal greater greater_equal"
_OF_TWO += " bitwise_and bitwise_or bitwise_xor nextafter"
_OF_A_MATRIX = "cholesky det eigvals eigvalsh inv matrix_norm matrix_rank pinv svdvals trace"
_FOURIER = "fft ifft fftn ifftn rfft irfft rfftn irfftn hfft ihfft fftshift ifftshift"
_SPECIAL = "erf erfc erfinv ndtr ndtri log_ndtr expit logit gammaln digamma entr"

CALLS = [
    *(f"xp.{name}({{x}}, {{y}})" for name in _OF_TWO.split()),
    *(f"xp.{name}_like({{x}})" for name in ("zeros", "ones")),
    *(f"xp.linalg.{name}({{m}})" for name in _OF_A_MATRIX.split()),
    *(f"xp.linalg.{name}({{m}})[1]" for name in ("eig", "eigh", "qr", "slogdet", "svd")),
    *(f"xp.fft.{name}({{v}})" for name in _FOURIER.split()),
    *(f"xp.special.{name}({{f}})" for name in _SPECIAL.split()),
    *(f"xp.special.{name}({{f}}, {{f}})" for name in ("xlogy", "xlog1py", "rel_entr")),
    *(f"xp.unique_{name}({{f}})[1]" for name in ("all", "counts", "inverse")),
    "xp.sort(xp.unique_values({f}))",
    "xp.copysign({x}, {f})",
    "xp.signbit({f})",
    "xp.reciprocal({f})",
    "xp.full_like({x}, 1)",
    "xp.multiply(xp.ones({x}.shape), {x})",
    "xp.linspace(0, 1, {x}.size)",
    "xp.add(*xp.meshgrid({v}, {v}))",
    "xp.add(*xp.broadcast_arrays({v}[:, None], {v}))",
    "xp.asarray(xp.squeeze({x}[None], axis=0), copy=True)",
    "xp.asarray(xp.unstack({x}[None])[0], copy=True)",
    "xp.asarray(xp.matrix_transpose({m}), copy=True)",
    "xp.asarray(xp.linalg.diagonal({m}), copy=True)",
    "xp.searchsorted(xp.sort({v}), {f})",
    "xp.isin({f}, {v})",
    "xp.matmul({m}, {m})",
    "xp.tensordot({m}, {m}, axes=1)",
    "xp.linalg.solve({m}, {m})",
    "xp.linalg.matrix_power({m}, 3)",
    "xp.linalg.outer({v}, {v})",
    "xp.linalg.cross({v}[:3], {v}[-3:])",
    "xp.linalg.vector_norm({f})",
    "xp.pad({v}, 2)",
    "xp.median({v})",
    "xp.nanmax({v})",
]

_FINITE = "fresh(xp.clip(xp.where(xp.isnan({x}), 1.0, xp.astype({x}, xp.float64)), -50.0, 50.0) + 0.0)"
_VECTOR = f"xp.reshape({_FINITE}, (-1,))[:9]"
_MATRIX = f"fresh(xp.sin(fresh({_VECTOR}[:, None] + {_VECTOR})) + 10 * xp.eye({_VECTOR}.size))"


def filled(template, x, y):
    parts = {"f": _FINITE, "v": _VECTOR, "m": _MATRIX}
    return template.format(x=x, y=y, **{name: text.format(x=x) for name, text in parts.items()})
