"""Inputs and comparisons for the tests of the Triton back end."""

import numpy as np
import torch

import shadowarray as xp
from shadowarray._backends.triton.backend import INTERPRETER, TritonBackend
from shadowarray._calls import dispatch
from shadowarray._ir import dtypes, numpy_ops, ops, pcg64, philox, toolbox_ops
from shadowarray._ir.op import CAST, OPS
from tests.ir.support import identical


def host_backend(engine, geometry, name=INTERPRETER):
    return TritonBackend(name, torch.device("cpu"), engine, geometry)


def sample(shape, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return rng.integers(0, 2 if dtype.kind == "b" else 100, shape).astype(dtype)
    real, imaginary = rng.standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def put(values, device):
    """A copy that nothing else can write to, so that operations on it fuse."""
    return xp.asarray(values, device=device, copy=True)


def fetch(x):
    return np.asarray(x.to_device("cpu"))


def assert_same_bits(got, want, label=""):
    got, want = (fetch(x) if isinstance(x, xp.Array) else np.asarray(x) for x in (got, want))
    assert (got.shape, got.dtype) == (want.shape, want.dtype), label
    wrong = np.flatnonzero(~identical(got, want))
    assert not wrong.size, f"{label} at {wrong[:5]}: {got.flat[wrong[:5]]}, not {want.flat[wrong[:5]]}"


def assert_within_ulps(got, exact, ulps):
    """`exact` is in long double, whose eleven further bits are enough to measure one ULP."""
    got = fetch(got)
    assert got.shape == exact.shape
    errors = np.abs(got - exact) / np.spacing(np.abs(exact).astype(got.dtype))
    assert errors.max() <= ulps


def _by_dispatch(op):
    return lambda x, y: dispatch.apply(op, (x, y, x)[: op.arity], op.name)


def _into(op, dtype):
    return lambda x, y: dispatch.apply_as(op, x._storage.backend, (x,), (x.dtype,), dtype, op.name)


def _drawn(op, dtype):
    def draw(x, y):
        operands = (x, y, x)[: op.arity]
        return dispatch.apply_as(op, x._storage.backend, operands, (x.dtype,) * op.arity, dtype, op.name)

    return draw


def op_calls(dtype):
    """For each op that takes `dtype` as it is, a function of two such arrays that records it."""
    integers = [*dtypes.SIGNED, *dtypes.UNSIGNED]
    draws = [*philox.UNIFORM.items(), *philox.NORMAL.items()]
    draws += [(dtypes.uint64, philox.BITS), (dtypes.uint64, philox.BELOW)]
    draws += [(dtypes.uint64, op) for op in (*pcg64.SUM_OF_POWERS, pcg64.CARRY, pcg64.OUTPUT)]
    # The ops whose operands or result do not follow from their signatures.
    special = {
        ops.WHERE: (dtypes.ALL, lambda x, y: xp.where(x == y, x, y)),
        ops.NEXTAFTER: ([dtypes.float32, dtypes.float64], xp.nextafter),
        toolbox_ops.FIXED_FLOOR_DIVIDE: (integers, lambda x, y: x // 7),
        toolbox_ops.FIXED_REMAINDER: (integers, lambda x, y: x % 7),
        **{op: ([half], xp.nextafter) for half, op in ops.NEXTAFTER_HALF.items()},
        **{op: ([dtypes.uint16], _into(op, half)) for half, op in toolbox_ops.HALF_FROM_BITS.items()},
        **{op: (dtypes.FLOATS, _into(op, result)) for result, op in numpy_ops.WRAPPING.items()},
        **{op: ([dtypes.uint64], _drawn(op, result)) for result, op in draws},
    }
    calls = {op.name: call for op, (takes, call) in special.items() if dtype in takes}
    for op in OPS.values():
        if op not in special and dtype in op.signatures and op.signatures[dtype][0] == dtype:
            calls[op.name] = _by_dispatch(op)
    for target in dtypes.ALL:
        if dtype not in dtypes.COMPONENT or target in (*dtypes.COMPLEXES, dtypes.bool_):
            calls[f"{CAST.name} {target}"] = lambda x, y, target=target: xp.astype(x, target)
    return calls
