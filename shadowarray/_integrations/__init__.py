"""One module for each outside library. It is loaded and connected once that library has been imported."""

from importlib import import_module

from .._ir import dtypes
from .imports import after_import

# SciPy and scikit-learn have copies of their own.
_ARRAY_API_COMPATS = (
    "array_api_compat",
    "scipy._external.array_api_compat",
    "scipy._lib.array_api_compat",
    "sklearn.externals.array_api_compat",
    # It has taken the function already, if scikit-learn was imported before us.
    "sklearn.externals.array_api_extra._lib._compat",
)


def _connect(library: str, ours: str, function: str = "register", *arguments: str) -> None:
    after_import(library, lambda: getattr(import_module(f"{__name__}.{ours}"), function)(*arguments))


# From then on an array of bfloat16 may arrive.
after_import("ml_dtypes", dtypes.load_bfloat16)
for _library in ("einops", "opt_einsum", "pandas", "xarray", "threadpoolctl"):
    _connect(_library, _library)
_connect("torch._dynamo", "torch")
_connect("dask", "dask", "register_with_schedulers")
_connect("dask.array", "dask", "register_chunk_type")
_connect("distributed", "dask", "prepare_workers")
for _library in _ARRAY_API_COMPATS:
    _connect(_library, "array_api_compat", "register", _library)
