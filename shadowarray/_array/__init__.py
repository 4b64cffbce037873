"""The array class: operators, methods, pickling and export."""

# Defining a class binds it for the layers below. That of `shadowarray.numpy` waits for its import.
from . import array as array
