"""Counts of sm_90 instructions, which bound a kernel's speed on a card that we cannot time."""

import numpy as np
import pytest

import shadowarray as xp
from benchmarks.workloads import laplacian, layer_norm, nearest_distance, softmax, weighted_sum_of_16
from shadowarray._backends.triton.geometry import Card, GpuGeometry
from shadowarray._ir.math import coefficients
from tests.backends.triton.assembly import unwritten

# Conversions to and from float64 go through the same units.
FLOAT64 = ("DADD", "DMUL", "DFMA", "DSETP", "F2F.")
LOAD_BITS = {"LDG.E.U16": 16, "LDG.E": 32, "LDG.E.64": 64, "LDG.E.128": 128}


def count(code, prefixes):
    return sum(opcode.startswith(prefixes) for opcode in code)


def elements_loaded(code, bits=32):
    return sum(LOAD_BITS.get(opcode, 0) for opcode in code) / bits


@pytest.mark.parametrize(
    ("shape", "axis"), [((9999, 1000), 1), ((9999, 1000), 0), ((1 << 26,), 0), ((1 << 22, 4), 0)]
)
def test_a_float32_running_sum_leaves_the_float64_units_time(compiler, shape, axis):
    kernels = compiler().kernels(xp.cumulative_sum(unwritten(shape), axis=axis))
    loops = [kernel.machine_code(loop=True) for kernel in kernels]
    assert 3 <= sum(count(loop, FLOAT64) / elements_loaded(loop) for loop in loops) <= 21
    assert not any(kernel.spilled_bytes() for kernel in kernels)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_scan_down_columns_needs_no_other_thread(compiler, dtype):
    (kernel,) = compiler().kernels(xp.cumulative_sum(unwritten((300, 40, 100), dtype), axis=1))
    assert (count(kernel.machine_code(), ("SHFL", "BAR")), kernel.spilled_bytes()) == (0, 0)


def test_every_load_starts_before_the_first_division(compiler):
    (kernel,) = compiler().kernels(weighted_sum_of_16(xp, *[unwritten(1 << 20) for _ in range(16)]))
    code = kernel.machine_code()
    first_branch = next(at for at, opcode in enumerate(code) if opcode.startswith("BRA"))
    assert code[:first_branch].count("LDG.E.128") == 16
    # One reciprocal for each divisor, where a thread has four quotients.
    assert code.count("MUFU.RCP") == 15


def test_a_loop_starts_its_loads_together_and_has_no_reciprocal(compiler):
    code = compiler().kernels(xp.sum(unwritten(1 << 24) / 3))[0].machine_code(loop=True)
    first_branch = next(at for at, opcode in enumerate(code) if opcode.startswith("BRA"))
    assert (code[:first_branch].count("LDG.E.128"), code.count("MUFU.RCP")) == (4, 0)


@pytest.mark.parametrize("columns", [768, 4096])
def test_bfloat16_layer_norm_is_lean(compiler, columns):
    (kernel,) = compiler().kernels(layer_norm(xp, unwritten((999, columns), "bfloat16")))
    code = kernel.machine_code()
    assert set(kernel.access_bits("ld") + kernel.access_bits("st")) == {128}
    assert len(code) / elements_loaded(code, 16) <= 30


def test_odd_rows_in_registers_move_as_vectors(compiler):
    (kernel,) = compiler().kernels(softmax(xp, unwritten((999, 1001))))
    # Single accesses serve only the vectors that a row's ends cut, in the first step and the last two.
    for action in ("ld", "st"):
        assert sorted(kernel.access_bits(action)) == [32] * 12 + [128] * 8
    assert kernel.registers() <= 96


def test_long_odd_rows_move_as_vectors(compiler):
    (kernel,) = compiler().kernels(softmax(xp, unwritten((300, 50_257))))
    code = kernel.machine_code(loop=True)
    assert {opcode for opcode in code if opcode[:3] in ("LDG", "STG")} == {"LDG.E.128", "STG.E.128"}
    assert kernel.registers() <= 80


@pytest.mark.parametrize(("columns", "bits"), [(10, 64), (12, 128)])
def test_short_rows_move_as_vectors_in_few_registers(compiler, columns, bits):
    (kernel,) = compiler().kernels(softmax(xp, unwritten((99_999, columns))))
    assert set(kernel.access_bits("ld") + kernel.access_bits("st")) == {bits}
    assert kernel.registers() <= 48


def test_a_stencil_loads_pairs_from_its_even_addresses(compiler):
    (kernel,) = compiler().kernels(laplacian(xp, unwritten((1026, 1024))))
    # Two of the five operands start at even addresses, and a thread has eight outputs.
    assert sorted(kernel.access_bits("ld")) == [32] * 3 * 8 + [64] * 2 * 4


def test_variance_steps_without_float64_where_that_is_slow(compiler):
    engine = compiler(geometry=GpuGeometry(Card(has_slow_float64=True)))
    kernel, _ = engine.kernels(xp.var(unwritten(1 << 26)))
    code = kernel.machine_code(loop=True)
    assert (count(code, FLOAT64), kernel.spilled_bytes()) == (0, 0)
    assert len(code) / elements_loaded(code) <= 60


def test_float64_exp_reads_its_tables_from_memory(compiler):
    (kernel,) = compiler().kernels(xp.exp(unwritten(1 << 20, "float64")))
    code = kernel.machine_code()
    elements = elements_loaded(code, 64)
    assert code.count("LDG.E.64.CONSTANT") == 2 * elements and len(code) / elements <= 64
    # Each read declares a table of the same name, and must get its own.
    for table in (coefficients.POWERS_OF_TWO, coefficients.POWERS_OF_TWO_RATIO):
        assert kernel.kernel.asm["cubin"].count(np.array(table).tobytes()) == elements


def test_many_sums_of_16_share_their_threads(compiler):
    first, _ = compiler().kernels(nearest_distance(xp, unwritten((1 << 17, 16)), unwritten((32, 16))))
    code = first.machine_code()
    assert len(code) / code.count("FMUL") <= 24 and not first.spilled_bytes()
