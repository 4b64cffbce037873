"""Wrong arguments raise what NumPy raises, at the call, naming the function and the values."""

import re

import numpy as np
import pytest

import shadowarray as xp

# The call, with `x` of shape (2, 3), and something that its message must show.
AS_IN_NUMPY = {
    "zeros((2, -1))": "(2, -1)",
    "ones(2.5)": "2.5",
    "empty((1,) * 65)": "65",
    "zeros((1 << 40, 1 << 40))": "too big",
    "zeros(2, dtype='real')": "'real'",
    "zeros(2, device='tpu')": "'tpu'",
    "full(2, 300, dtype='int8')": "300",
    "full(2, x)": "(2, 3)",
    "eye(-1)": "-1",
    "eye(2, k=0.5)": "0.5",
    "arange(0, 5, 0)": "step",
    "arange(0, float('nan'))": "nan",
    "arange(0, float('inf'))": "inf",
    "arange(300, 305, dtype='int8')": "300",
    "arange(5, dtype=bool)": "bool",
    "linspace(0, 1, -2)": "-2",
    "linspace(0, 1, 2.5)": "2.5",
    "meshgrid(x[0], indexing='yx')": "'yx'",
    "tril(x[0, 0])": "0-d",
    "finfo('int8')": "int8",
    "iinfo('float32')": "float32",
    "isdtype(x.dtype, 'float')": "'float'",
    "result_type()": "at least one",
    "can_cast(1.5, x.dtype)": "1.5",
    "broadcast_to(x, (3, 3))": "(2, 3)",
    "broadcast_arrays(x, x.T)": "(3, 2)",
    "broadcast_shapes((2,), (3,))": "(2,) and (3,)",
    "concat([])": "at least one",
    "concat([x, x.T])": "(2, 3) and (3, 2)",
    "concat([x, x[0]], axis=1)": "(3,)",
    "concat([x], axis=2)": "axis 2",
    "concat(each for each in [x])": "generator",
    "stack([x, x.T])": "(3, 2)",
    "stack([x], axis=3)": "axis 3",
    "expand_dims(x, 3)": "axis 3",
    "expand_dims(x, (0, 0))": "(0, 0)",
    "flip(x, axis=2)": "axis 2",
    "moveaxis(x, (0, 1), 0)": "(0, 1)",
    "permute_dims(x, (0,))": "(0,)",
    "reshape(x, (4, -1))": "(4, -1)",
    "squeeze(x, axis=0)": "(2, 3)",
    "unstack(x, axis=2)": "axis 2",
    "roll(x, (1, 2, 3), axis=(0, 1))": "(1, 2, 3)",
    "tile(x, (-1,))": "-1",
    "repeat(x, -1)": "-1",
    "repeat(x, [1, -2], axis=0)": "-2",
    "repeat(x, [1, 2], axis=1)": "(2,)",
    "repeat(x, x[0], axis=1)": "float64",
    "take(x, [3], axis=1)": "index 3",
    "take(x, x[0], axis=1)": "float64",
    "take_along_axis(x, np.array([[-4]]), axis=1)": "index -4",
    "take_along_axis(x, np.array([0]), axis=1)": "(1,)",
    "take_along_axis(x, np.zeros((3, 1), int), axis=1)": "(3, 1)",
    "take_along_axis(x, x, axis=1)": "float64",
    "argmax(x[:0])": "(0, 3)",
    "argmin(x, axis=(0, 1))": "(0, 1)",
    "count_nonzero(x, axis=(1, 1))": "(1, 1)",
    "any(x, axis=2)": "axis 2",
    "nonzero(x[0, 0])": "0-d",
    "where(x, x, x.T)": "(3, 2)",
    "sort(x, axis=2)": "axis 2",
    "argsort(x, axis=-3)": "axis -3",
    "searchsorted(x, 1)": "(2, 3)",
    "searchsorted(x[0], 1, side='up')": "'up'",
    "searchsorted(x[0], 1, sorter=[0])": "(1,)",
    "searchsorted(x[0], 1, sorter=[7, 7, 7])": "3 elements",
    "searchsorted(x[0], 1, sorter=[-1, 0, 1])": "-1",
    "diff(x, n=-1)": "-1",
    "diff(x, append=x.T)": "(3, 2)",
}


@pytest.mark.parametrize("call", AS_IN_NUMPY)
def test_error_is_numpys(call):
    with pytest.raises(Exception) as theirs:
        eval(f"np.{call}", {"np": np, "x": np.ones((2, 3))})
    builtin = next(kind for kind in theirs.type.__mro__ if not kind.__name__.startswith("_"))
    with pytest.raises(builtin, match=f"^{call.partition('(')[0]}: .*{re.escape(AS_IN_NUMPY[call])}"):
        eval(f"xp.{call}", {"xp": xp, "np": np, "x": xp.ones((2, 3))})


@pytest.mark.parametrize(
    "call",
    [
        "zeros(1 << 50)",
        "arange(1 << 50)",
        "linspace(0, 1, 1 << 50)",
        "eye(1 << 25)",
        "tile(x, (1 << 50,))",
        "repeat(x, 1 << 50)",
        "repeat(x, [1, 1 << 50])",
    ],
)
def test_an_array_that_could_never_be_stored_is_refused(call):
    with pytest.raises(MemoryError, match=f"^{call.partition('(')[0]}: "):
        eval(f"xp.{call}", {"xp": xp, "x": xp.ones(2)})


@pytest.mark.parametrize(
    "call",
    [
        "concat([x, y])",
        "stack([x, y])",
        "take(x, y)",
        "isin(x, y)",
        "searchsorted(x, y)",
        "meshgrid(x, y)",
        "repeat(x, y)",
    ],
)
def test_mixed_devices_are_refused(call):
    arrays = {"x": xp.arange(2), "y": xp.arange(2, device="triton-interpreter")}
    with pytest.raises(ValueError, match=f"^{call.partition('(')[0]}: .*different devices"):
        eval(f"xp.{call}", {"xp": xp, **arrays})
