"""One module for each outside library. This connects them without importing them."""

from functools import partial

from .._ir import dtypes
from . import array_api_compat, dask, einops, pandas, threadpoolctl, xarray
from .imports import after_import

# From then on an array of bfloat16 may arrive.
after_import("ml_dtypes", dtypes.load_bfloat16)
after_import("einops", einops.register)
after_import("pandas", pandas.register)
after_import("xarray", xarray.register)
after_import("dask", dask.register_with_schedulers)
after_import("dask.array", dask.register_chunk_type)
after_import("distributed", dask.prepare_workers)
after_import("threadpoolctl", threadpoolctl.register)
for _package in array_api_compat.PACKAGES:
    after_import(_package, partial(array_api_compat.register, _package))
