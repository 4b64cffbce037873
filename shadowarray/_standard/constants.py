"""The standard's constants."""

from math import e, inf, nan, pi

from .._array.array import API_VERSIONS

__all__ = ["__array_api_version__", "e", "inf", "nan", "newaxis", "pi"]

__array_api_version__ = API_VERSIONS[-1]
newaxis = None
