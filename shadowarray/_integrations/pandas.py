"""Giving pandas ndarrays in the few places where it would take our array for something else."""

from __future__ import annotations

from .wrapping import as_numpy, as_numpy_inside, convert_arguments


def register() -> None:
    import pandas

    # These would find no match for an element that they cannot hash, such as `x[0]`, and raise nothing.
    for cls in (pandas.Series, pandas.Index, pandas.DataFrame):
        convert_arguments(cls, "isin", as_numpy_inside)
    # These copy only an ndarray, and would go on sharing our memory.
    convert_arguments(pandas.Series, "__init__", as_numpy)
    convert_arguments(pandas.Index, "__new__", as_numpy)
    # These would take the array for a function, and a matrix for a list of rows.
    for cls in (pandas.Series, pandas.DataFrame):
        convert_arguments(cls, "groupby", as_numpy_inside)
    convert_arguments(pandas.DataFrame, "_align_for_op", as_numpy)
