"""Memory that a function of NumPy's goes on holding."""

import pytest

import shadowarray as xp
import shadowarray.numpy as np


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("size", [1, 3])
def test_it_counts_as_shared_whatever_its_values(size):
    x = np.zeros(size)
    kept = np.asmatrix(x)
    xp.set_fusion("always")
    before = x + 1
    kept[0, 0] = 5
    assert (before[0], x[0]) == (1, 5)
