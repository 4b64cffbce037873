"""User-defined reducers, and tools for inference code."""

from .divisor import FixedDivisor
from .layouts import convert_layout, empty_padded, mirror
from .reducer import Reducer, reduce
from .scaled import scaled_sum

__all__ = ["FixedDivisor", "Reducer", "convert_layout", "empty_padded", "mirror", "reduce", "scaled_sum"]
