"""Write the table of what fuses from the NumPy table: `python -m tools.fusion_table docs/numpy.md`."""

import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from shadowarray._numpy.entry import Use
from shadowarray._numpy.functions.elementwise import FOLDS
from shadowarray._numpy.table import every_entry

HEADER = "| kind | on the CPU | names |"
ROWS = {
    "ufuncs": "fused, with `out=`, `where=` and `dtype=` too",
    "ufunc methods": "as the function of the same meaning",
    Use.ALWAYS: ("our own rounding", "fused at every size"),
    Use.LARGE: ("NumPy's bits", "fused; NumPy takes small arrays that are computed already"),
    Use.VIEW: ("views and questions", "nothing is computed"),
    Use.NEW: ("new arrays and conversions", "a large one stays pending"),
    Use.DEVICE: ("routines", "NumPy's own; they end a fused chain"),
}


def render() -> str:
    names = defaultdict(set)
    for function, entry in every_entry().items():
        is_elementwise = isinstance(function, np.ufunc) and not function.signature
        module = (getattr(function, "__module__", None) or "numpy").removeprefix("numpy").lstrip(".")
        name = f"{module}.{function.__name__}" if module in ("fft", "linalg") else function.__name__
        if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
            name = f"{owner.__name__}.{name}"
        names["ufuncs" if is_elementwise else entry.use].add(name)
    names["ufunc methods"] = {f"{ufunc.__name__}.{method}" for ufunc, method in FOLDS}
    rows = [
        (*(row if isinstance(row, tuple) else (key, row)), " ".join(sorted(names[key])))
        for key, row in ROWS.items()
    ]
    return "\n".join([HEADER, "| --- | --- | --- |", *[f"| {a} | {b} | `{c}` |" for a, b, c in rows]]) + "\n"


if __name__ == "__main__":
    page = Path(sys.argv[1])
    text = re.sub(rf"{re.escape(HEADER)}\n(\|.*\n)*", lambda _: render(), page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
