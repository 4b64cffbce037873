"""NumPy's dispatch protocols, Dask and einops. This connects them without importing the last two."""

from .._array.methods import NumpyHandlers
from .._integrations import dask, einops
from .._integrations.imports import after_import
from .._numpy import table as numpy_functions
from .._numpy import ufuncs

NumpyHandlers.ufunc = ufuncs.handle_ufunc
NumpyHandlers.function = numpy_functions.handle_function
after_import("einops", einops.register)
after_import("dask", dask.register_with_schedulers)
after_import("dask.array", dask.register_chunk_type)
after_import("distributed", dask.prepare_workers)
