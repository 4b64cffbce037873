"""The op table is complete, and what it says of NumPy is true."""

import inspect

import numpy as np
import pytest
from array_api_strict import _elementwise_functions

from shadowarray._ir import dtypes, ops
from shadowarray._ir.dtypes import KIND
from shadowarray._ir.op import OPS
from shadowarray._ir.program import trace
from tests.ir.support import TABLE, edge_values, quietly
from tools import derive_coefficients


def test_every_elementwise_function_of_the_standard_has_an_entry():
    functions = {
        name: function
        for name, function in inspect.getmembers(_elementwise_functions, inspect.isfunction)
        if function.__module__ == _elementwise_functions.__name__ and not name.startswith("_")
    }
    assert {op.name for op in TABLE} == set(functions) - {"clip", "positive"}
    for op in TABLE:
        assert getattr(ops, op.name.upper()) is op
        assert op.arity == len(inspect.signature(functions[op.name]).parameters)


def test_a_bound_above_two_has_a_reason():
    assert [op for op in OPS.values() if max(op.max_ulp, op.complex_max_ulp) > 2 and not op.why] == []


def test_numpy_routines_return_fresh_arrays_of_the_result_dtype():
    for op in (*TABLE, ops.POW_HALF):
        for dtype, result_dtype in set(op.signatures.values()):
            if KIND[dtype] in op.numpy_wrong:
                continue
            for operand in (np.ones(3, dtype), np.ones((), dtype)):
                result = quietly(op.numpy, *[operand] * op.arity)
                assert (result.dtype, result.shape) == (result_dtype, operand.shape), (op, dtype)
                assert not np.shares_memory(result, operand), (op, dtype)


def test_accepted_dtypes_are_numpys():
    # The standard does not order complex numbers.
    ordering = {"less", "less_equal", "greater", "greater_equal", "maximum", "minimum"}
    for op in TABLE:
        for dtype in set(dtypes.ALL) - {dtypes.bfloat16}:
            try:
                want = quietly(getattr(np, op.name), *[edge_values(dtype)[:2]] * op.arity).dtype
            except TypeError:
                want = None
            if op.name in ordering and KIND[dtype] == "c":
                want = None
            assert str(op.signatures.get(dtype, (None, None))[1]) == str(want), (op, dtype)


def test_the_script_reproduces_the_coefficients():
    assert derive_coefficients.source() == derive_coefficients.TARGET.read_text()


@pytest.mark.parametrize(
    ("name", "float32_budget", "float64_budget"),
    [
        ("exp", 21, 30),
        ("expm1", 23, 29),
        ("log", 20, 39),
        ("log1p", 25, 31),
        ("sin", 16, 37),
        ("cos", 18, 36),
        ("tanh", 25, 30),
        ("asin", 21, 29),
        ("atan", 21, 39),
    ],
)
def test_the_usual_path_stays_short(name, float32_budget, float64_budget):
    for dtype, budget in ((dtypes.float32, float32_budget), (dtypes.float64, float64_budget)):
        steps = [instruction.op for instruction in trace(OPS[name].expand["f"], [dtype]).instructions]
        assert sum(step not in ("input", "const", "bitcast", "result") for step in steps) <= budget
        assert steps.count("div") + steps.count("sqrt") <= 1
