"""The array class: operators, methods, pickling and export."""

# Defining them binds them for the layers below.
from . import array as array
from . import ndarray as ndarray
