"""A plan that is bound to other sizes is the plan that those sizes would have got."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._backends.cpu.backend import CPU
from shadowarray._compiler import binding
from shadowarray._compiler.sizes import Tape
from shadowarray._runtime.evaluate import describe

EXPRESSIONS = [
    lambda ns, m: m[1:, ::2] * 2 + m[:-1, :1],
    lambda ns, m: (m + 1)[1:, 1:] - (m * 3)[:-1, -2::-1],
    lambda ns, m: ns.reshape((m + 1).T, (-1,)) * 2,
    lambda ns, m: ns.roll(m * 2, 1, axis=1) + ns.concat([m[1:], m[:1]]),
    lambda ns, m: m - ns.max(m, axis=1, keepdims=True),
    lambda ns, m: ns.sum(m.T * 2, axis=1) + ns.argmax(m, axis=0),
    lambda ns, m: ns.cumulative_sum(m + 1, axis=0),
]
SIZES = [2, 3, 4, 5, 11, 12, 15, 16, 17, 130, 700]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_bound_plans_equal_fresh_ones_and_give_numpys_values(expression):
    xp.set_fusion("always")
    for rows, columns in itertools.product(SIZES, repeat=2):
        m = np.arange(rows * columns).reshape(rows, columns) * 7919 % 101
        result = expression(xp, xp.asarray(m, copy=True))
        arguments = CPU.limits, describe([result._storage.node])[0], 1, None
        bound, fresh = binding.bound_plan(*arguments), binding.plan_exactly(*arguments)
        # Strides that are equal by chance may share a parameter in one plan and not in the other.
        assert [(each.label, each.launch.sizes, each[2:]) for each in bound] == [
            (each.label, each.launch.sizes, each[2:]) for each in fresh
        ]
        assert_array_equal(result, expression(np, m))


def test_a_formula_is_exact_wherever_its_guards_hold():
    def function(a, b):
        steps = max(a // b, 3) if a - b else -b
        return [steps * abs(b) - a, (abs(a) - 1).bit_length(), int(b) if a == 9 else a >> 1, 0 * a + b // b]

    pairs = list(itertools.permutations([-9, -4, -2, 2, 3, 5, 6, 7, 9, 40, 50], 2))
    served = 0
    for traced in pairs:
        tape = Tape(traced)
        formula = tape.formula(function(*tape.inputs))
        assert formula(traced) == function(*traced)
        for pair in pairs:
            outputs = formula(pair)
            assert outputs in (None, function(*pair))
            served += outputs is not None
    assert served > 3 * len(pairs)


def test_a_size_that_outlives_its_trace_raises():
    tape = Tape([5])
    leaked = tape.inputs[0] + 1
    tape.formula([])
    with pytest.raises(AttributeError):
        hash(leaked)
