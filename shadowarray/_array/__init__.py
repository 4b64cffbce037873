"""The array class: operators, methods, pickling and export."""

# Defining a class binds it for the layers below. NumPy's flavour waits for `shadowarray.numpy`.
from . import array as array
