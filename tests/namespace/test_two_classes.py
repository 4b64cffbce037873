"""Going from the standard's array to NumPy's snp."""

import pickle

import shadowarray as xp
import shadowarray.numpy as np


def test_asarray_and_unpickling_give_the_drop_in_class():
    x = np.arange(3.0)
    assert np.asarray(x) is x
    assert type(np.asarray(xp.arange(3.0))) is type(pickle.loads(pickle.dumps(x))) is np.ndarray
