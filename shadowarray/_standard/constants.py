"""The standard's constants."""

from math import e, inf, nan, pi

__all__ = ["API_VERSIONS", "__array_api_version__", "e", "inf", "nan", "newaxis", "pi"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
__array_api_version__ = API_VERSIONS[-1]
newaxis = None
