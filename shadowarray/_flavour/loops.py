"""The engine's function for each ufunc, on operands that already have the dtypes of NumPy's loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._numpy.ufuncs import OURS

LOOPS: dict[np.ufunc, Callable[..., Any]] = {
    ufunc: each for ufunc, each in OURS.items() if not ufunc.signature
}
