"""Users' classes that override NumPy's functions."""

from tests.runner.support import same_as_python, write

PROGRAM = """
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

HANDLED = {np.mean: "mean", np.linalg.norm: "norm"}

class Box(NDArrayOperatorsMixin):
    def __array_function__(self, function, types, args, kwargs):
        "A docstring."
        return HANDLED[function], function is np.mean, types == (Box,)

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return ufunc is np.add, method

box = Box()
print(np.mean(box), np.linalg.norm(box), box + 1, 1 - box, np.ones(2) + box, np.add.reduce(box))
print(eval("numpy.mean(box)", {"numpy": __import__("numpy"), "box": box}), Box.__array_function__.__doc__)
"""


def test_they_get_the_function_that_their_module_names_whoever_calls(tmp_path):
    write(tmp_path, {"main.py": PROGRAM})
    same_as_python(tmp_path, "main.py")
