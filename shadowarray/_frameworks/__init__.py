"""NumPy's dispatch protocols, Dask and einops. This connects them without importing the last two."""

from .._api.extras.methods import NumpyHandlers
from . import dask, einops, numpy_functions, ufuncs
from .imports import after_import

NumpyHandlers.ufunc = ufuncs.handle_ufunc
NumpyHandlers.function = numpy_functions.handle_function
after_import("einops", einops.register)
after_import("dask", dask.register_with_schedulers)
after_import("dask.array", dask.register_chunk_type)
after_import("distributed", dask.prepare_workers)
