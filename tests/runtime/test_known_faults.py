"""Small inputs on which other array libraries have gone wrong. Each case sets `r`, which is compared exactly."""

import textwrap
from math import inf, nan

import numpy as np
import pytest

import shadowarray as xp
from tests.pytorch import torch

CASES = {
    "sum-f32-axis0": (
        """
        x = xp.concat([xp.full((1, 2), 2.0**24, dtype=xp.float32), xp.ones((1000, 2), dtype=xp.float32)])
        r = xp.sum(x, axis=0)
        """,
        [16778216.0, 16778216.0],
    ),
    "std-f32-const": ("r = xp.std(xp.full((300_000, 2), 77.0, dtype=xp.float32), axis=0)", [0.0, 0.0]),
    "sum-f16-axis0": ("r = xp.sum(xp.ones((5000, 2), dtype=xp.float16), axis=0)", [5000.0, 5000.0]),
    "sum-bf16": ("r = xp.sum(xp.ones(1024, dtype=xp.bfloat16))", [1024.0]),
    "cumsum-f32": (
        """
        x = xp.asarray([2.0**24] + [1.0] * 64, dtype=xp.float32)
        r = xp.cumulative_sum(x)[-1]
        """,
        [16777280.0],
    ),
    "sum-cancel": ("r = xp.sum(xp.asarray([1e17, 3.0, -1e17, 4.0], dtype=xp.float64))", [7.0]),
    "sum-inf": (
        """
        r = [xp.sum(xp.asarray(v, dtype=xp.float64))
            for v in ([inf, 2.0, 3.0], [1.5e308, 1.5e308, 1.0], [inf, 1.0, -inf])]
        """,
        [inf, inf, nan],
    ),
    "argmax-nan": (
        """
        (x,) = [xp.asarray([2.0, 9.0, nan, -4.0, nan], dtype=xp.float32)]
        r = [xp.max(x), xp.argmax(x), xp.argmin(x)]
        """,
        [nan, 2, 2],
    ),
    "sort-nan": (
        "r = xp.sort(xp.asarray([5.0, -nan, -1.0, nan, 2.0], dtype=xp.float32))",
        [-1.0, 2.0, 5.0, nan, nan],
    ),
    "minimum-zero": (
        """
        a, b = [xp.asarray([-0.0, 0.0], dtype=xp.float32), xp.asarray([0.0, -0.0], dtype=xp.float32)]
        r = xp.minimum(a, b)
        """,
        [-0.0, -0.0],
    ),
    "add-zero": (
        """
        (x,) = [xp.asarray([-0.0], dtype=xp.float32)]
        r = [1.0 / (x + xp.zeros_like(x)), 1.0 / (-xp.abs(x))]
        """,
        [inf, -inf],
    ),
    "fma": (
        """
        a, b, c = [xp.full(2, 4097.0, dtype=xp.float32) for _ in range(3)]
        r = a * b - c * b
        """,
        [0.0, 0.0],
    ),
    "half-intermediate": (
        """
        a, b = [xp.asarray([2048.0], dtype=xp.float16), xp.asarray([1.0], dtype=xp.float16)]
        r = [(a + b) - a, (a + b) == a]
        """,
        [0.0, 1],
    ),
    "lazy-then-write": (
        """
        x = xp.asarray([3, 4, 5]); y = x * 2; v = x[1:]
        v[0] = 100
        r = y
        """,
        [6, 8, 10],
    ),
    "foreign-write": (
        """
        src = np.ones(4); y = xp.from_dlpack(src) + 1
        src[:] = 50
        r = y
        """,
        [2.0, 2.0, 2.0, 2.0],
    ),
    "iadd-shifted": (
        """
        x = xp.asarray([1, 10, 100, 1000])
        x[1:] += x[:-1]
        r = x
        """,
        [1, 11, 110, 1100],
    ),
    "deep-chain": (
        """
        x = xp.zeros(2, dtype=xp.int32)
        for _ in range(120_000): x = x + 1
        r = x
        """,
        [120000, 120000],
    ),
    "pinned-inputs": (
        """
        acc = xp.zeros(100_000, dtype=xp.float64)
        for i in range(200): acc += xp.asarray(np.full(100_000, float(i)), copy=True)
        r = acc[0]
        """,
        [19900.0],
    ),
    "intmin-floordiv": (
        "r = xp.asarray([-2**31, 6], dtype=xp.int32) // xp.asarray([-1, -1], dtype=xp.int32)",
        [-2147483648, -6],
    ),
    "mod-zero": (
        """
        a, b = [xp.asarray([9], dtype=xp.int32), xp.asarray([0], dtype=xp.int32)]
        r = [a % b, a // b]
        """,
        [0, 0],
    ),
    "floor-signs": (
        """
        a, b = [xp.asarray([-11, 11]), xp.asarray([4, -4])]
        r = [a // b, a % b]
        """,
        [-3, -3, 1, -1],
    ),
    "big-shift": (
        """
        a, n = [xp.asarray([5, -5, 5], dtype=xp.int32), xp.asarray([32, 40, 64], dtype=xp.int32)]
        r = [a << n, a >> n]
        """,
        [0, 0, 0, 0, -1, 0],
    ),
    "floordiv-inf": ("r = xp.asarray([inf, -2.0, 2.0]) // xp.asarray([2.0, inf, 0.0])", [inf, -0.0, inf]),
    "dl-negstride": ("r = xp.from_dlpack(np.asarray([1.0, 2.0, 3.0])[::-1])", [3.0, 2.0, 1.0]),
    "dl-readonly": (
        """
        src = np.asarray([1.0, 2.0]); src.flags.writeable = False
        y = xp.from_dlpack(src)
        try: y[0] = 9.0
        except (ValueError, TypeError, RuntimeError): pass
        r = src
        """,
        [1.0, 2.0],
    ),
    "dl-bf16": ("r = xp.from_dlpack(torch.tensor([1.5, -256.0], dtype=torch.bfloat16))", [1.5, -256.0]),
    "dl-grad": ("r = xp.from_dlpack(torch.ones(2, requires_grad=True))", BufferError),
    "dl-conj": ("r = xp.from_dlpack(torch.tensor([1 + 2j]).conj())", BufferError),
    "dl-negbit": ("r = xp.from_dlpack(torch.tensor([1 + 2j]).conj().imag)", [-2.0]),
    "byte-order": ('r = xp.asarray(np.asarray([1.0, 6.5], dtype=">f4")) + 1', [2.0, 7.5]),
}


@pytest.fixture(params=["auto", "always", "gpu"])
def route(request):
    xp.set_fusion("auto" if request.param == "auto" else "always")
    xp.set_default_device("triton-interpreter" if request.param == "gpu" else "cpu")


@pytest.mark.parametrize("name", CASES)
def test_known_fault(route, name):
    code, want = CASES[name]
    scope = {"xp": xp, "np": np, "torch": torch, "inf": inf, "nan": nan}
    if isinstance(want, type):
        with pytest.raises(want):
            exec(textwrap.dedent(code), scope)
        return
    exec(textwrap.dedent(code), scope)
    parts = scope["r"] if isinstance(scope["r"], list) else [scope["r"]]
    got = [value for part in parts for value in np.asarray(part).ravel().tolist()]
    assert [repr(float(value)) for value in got] == [repr(float(value)) for value in want]
