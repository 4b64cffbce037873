"""pandas does with our arrays what it does with NumPy's."""

import numpy as np
import pandas as pd
import pytest

from tests.comparing import ours, sample

# Statements, and then the expression to compare.
PROGRAMS = [
    "s.iloc[mask]", "s.loc[mask]", "s[mask]", "s.index[mask]", "frame[mask]", "frame.iloc[mask, 0]", "frame[X > 0]",
    "frame.iloc[:, mask[:3]]", "s.iloc[i]", "s[mask] = 1; s", "frame.loc[mask] = X[mask]; frame",
    "frame['z'] = x.max(); frame", "s.isin(i)", "s.isin([i[0], 4])", "s.isin(values=i)", "s.index.isin(i)",
    "s.astype('category').isin(i)", "frame.isin(x * 2)", "frame.isin({'a': x * 2})", "s & i", "frame + X",
    "frame > X", "frame -= X; frame", "frame - X[0]", "frame.where(frame > 0, X)", "s.groupby(i).sum()",
    "frame.groupby([i, mask]).size()", "np.maximum(frame, X)", "np.maximum(x, s)",
    "kept = pd.Series(x); x[0] = 9; kept", "kept = pd.Series(x); kept.iloc[0] = 9; x",
    "kept = pd.Series(x, copy=False); x[0] = 9; kept", "kept = pd.Index(x); x[0] = 9; kept",
    "kept = pd.DataFrame(X); X[0] = 9; kept",
]  # fmt: skip


def result(program, convert):
    values = sample((6, 3))
    arrays = {"X": values, "x": values[:, 0], "mask": values[:, 0] > 0, "i": np.array([2, 0, 1, 1, 0, 2])}
    names = {name: convert(each) for name, each in arrays.items()}
    names |= {"np": np, "pd": pd, "s": pd.Series(np.arange(6) * 2)}
    names["frame"] = pd.DataFrame(values * 2, columns=list("abc"))
    statements, _, expression = program.rpartition("; ")
    exec(statements, names)
    found = eval(expression, names)
    return pd.DataFrame(found if isinstance(found, pd.Series | pd.DataFrame) else np.array(found))


@pytest.mark.parametrize("program", PROGRAMS)
def test_result_is_that_for_an_ndarray(program, fusion_mode):
    pd.testing.assert_frame_equal(result(program, ours), result(program, np.array), check_exact=True)
