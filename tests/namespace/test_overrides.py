"""Users' classes that override ufuncs are asked in NumPy's order."""

import numpy as np

import shadowarray.numpy as snp


class Base:
    def __array_ufunc__(self, *args, **kwargs):
        return type(self).__name__


class Derived(Base):
    pass


class Declining:
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


def test_a_subclass_is_asked_first_and_every_class_has_its_turn():
    for pair in ((Base(), Derived()), (Declining(), Base())):
        assert snp.multiply(*pair) == np.multiply(*pair) == type(pair[1]).__name__
