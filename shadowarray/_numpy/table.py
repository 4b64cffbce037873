"""The one table: an entry for each of NumPy's functions and ufuncs that runs on our engine."""

from __future__ import annotations

from typing import Any

from .._uninterrupted import imported
from .entry import Entry
from .functions import arranging, composites, computing, creating, elementwise, grids, inspecting, reducing

_CHAPTERS = (arranging, composites, computing, creating, elementwise, grids, inspecting, reducing)
_ENTRIES: dict[Any, Entry] = {key: entry for chapter in _CHAPTERS for key, entry in chapter.ENTRIES.items()}
# The chapters that few programs need, each with how the names of its functions start.
_PUT_OFF = {
    "fourier": "fft.",
    "histograms": "histogram",
    "linalg": "linalg.",
    "scattering": "at fill_diagonal place put reduceat",
    "searching": "argpartition digitize histogram2d histogramdd interp isin lexsort partition percentile quantile "
    "ravel_multi_index searchsorted sort_complex unravel_index",
    "selecting": "block choose compress delete diagflat ediff1d extract insert iscomplex "
    "isfortran isreal ix_ packbits real_if_close resize trim_zeros unpackbits",
    "sets": "intersect1d setdiff1d setxor1d union1d unique",
    "signals": "convolve corrcoef correlate cov poly unwrap vander",
}
_STARTS = {
    f"{__package__}.functions.{chapter}": tuple(starts.split()) for chapter, starts in _PUT_OFF.items()
}


def entry_for(function: Any) -> Entry | None:
    if function not in _ENTRIES:
        # A ufunc's method has no module.
        module, name = getattr(function, "__module__", None) or "numpy", getattr(function, "__name__", None)
        name = f"{module}.{name}".removeprefix("numpy.")
        for chapter, starts in _STARTS.items():
            if name.startswith(starts) and function in (entries := imported(chapter).ENTRIES):
                _ENTRIES[function] = entries[function]
    return _ENTRIES.get(function)


def every_entry() -> dict[Any, Entry]:
    return _ENTRIES | {key: entry for chapter in _STARTS for key, entry in imported(chapter).ENTRIES.items()}
