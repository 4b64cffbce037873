"""The one table: an entry for each of NumPy's functions and ufuncs that runs on our engine."""

from __future__ import annotations

from typing import Any

from .._uninterrupted import imported
from .entry import Entry
from .functions import arranging, composites, computing, creating, elementwise, grids, inspecting, reducing

_CHAPTERS = (arranging, composites, computing, creating, elementwise, grids, inspecting, reducing)
_ENTRIES: dict[Any, Entry] = {key: entry for chapter in _CHAPTERS for key, entry in chapter.ENTRIES.items()}
# The chapters that few programs need, by how the full names of their functions start.
_PUT_OFF = {
    "shadowarray._numpy.functions.fourier": ("numpy.fft.",),
    "shadowarray._numpy.functions.histograms": ("numpy.histogram",),
    "shadowarray._numpy.functions.linalg": ("numpy.linalg.",),
    "shadowarray._numpy.functions.sets": ("numpy.unique", "numpy.isin"),
}


def entry_for(function: Any) -> Entry | None:
    if function not in _ENTRIES:
        name = f"{getattr(function, '__module__', None)}.{getattr(function, '__name__', None)}"
        for module, starts in _PUT_OFF.items():
            if name.startswith(starts) and function in (chapter := imported(module).ENTRIES):
                _ENTRIES[function] = chapter[function]
    return _ENTRIES.get(function)


def every_entry() -> dict[Any, Entry]:
    return _ENTRIES | {key: entry for module in _PUT_OFF for key, entry in imported(module).ENTRIES.items()}
