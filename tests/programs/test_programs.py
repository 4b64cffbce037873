import contextlib
import inspect
import itertools
import re

import array_api_strict
import numpy as np
import pytest

import shadowarray as xp
from shadowarray._core.choice import NAME as CORE
from tests.programs.drop_in import DropInGenerator, DropInMachine
from tests.programs.foreign import KINDS
from tests.programs.generator import Generator, generate
from tests.programs.moving import MOVES_SEEN, MovingGenerator
from tests.programs.reference import EVENTS_SEEN, Machine, failure_of, shrink
from tests.programs.soak import report_of
from tests.support import run_step_by_step


@pytest.mark.parametrize("large", [False, True], ids=["small", "large"])
def test_generated_programs_equal_numpy(fusion_mode, large):
    for seed in range(60):
        assert report_of(seed, large=large) is None


@pytest.mark.parametrize("generator", [Generator, DropInGenerator])
def test_generated_programs_equal_numpy_step_by_step(generator):
    run_step_by_step()
    for seed in range(80):
        assert report_of(seed, large=seed < 15, generator=generator) is None


def test_generated_programs_equal_numpy_on_each_back_end(fusing_device):
    for seed in range(100, 125):
        assert report_of(seed, large=False) is None


@pytest.mark.parametrize("generator", [Generator, DropInGenerator])
def test_generated_programs_equal_numpy_in_separate_memory(separate_memory, generator):
    for seed in range(40):
        assert report_of(seed, large=seed < 10, generator=generator) is None


@pytest.mark.skipif(CORE != "native", reason="the twin keeps every movable array on the host")
@pytest.mark.parametrize("mode", ["auto", "always"])
def test_generated_programs_equal_numpy_while_arrays_move_and_the_gpu_fills_up(separate_memory, mode):
    xp.set_fusion(mode)
    MOVES_SEEN.clear()
    for seed in range(16):
        assert report_of(seed, large=seed < 4, generator=MovingGenerator) is None
    assert min(MOVES_SEEN[each] for each in ("to the GPU", "to the host", "no room")) > 1


@pytest.mark.parametrize(
    ("mode", "large", "count"),
    [("auto", False, 60), ("auto", True, 12), ("always", False, 16), ("off", True, 8)],
)
def test_generated_programs_equal_numpy_in_the_drop_in(mode, large, count):
    xp.set_fusion(mode)
    for seed in range(count):
        assert report_of(seed, large=large, generator=DropInGenerator) is None


def test_generated_programs_equal_numpy_in_the_drop_in_on_each_back_end(fusing_device):
    for seed in range(100, 112):
        assert report_of(seed, large=False, generator=DropInGenerator) is None


def test_a_wrong_layout_or_type_is_a_failure_in_the_drop_in():
    for ours, message in (("v1.copy('C')", "strides"), ("np.array(v1)", "v2")):
        program = ["v1 = xp.ones((2, 3)).T", f"v2 = v1.copy('K') if type(v1) is np.ndarray else {ours}"]
        assert message in str(failure_of(program, DropInMachine))


@pytest.mark.parametrize("machine", [Machine, DropInMachine])
def test_each_namespace_has_its_own_rule_for_the_neighbour_of_a_half_zero(machine, fusion_mode):
    program = [
        "v1 = xp.zeros(3, dtype=xp.float16)",
        "v2 = xp.nextafter(-v1, v1)",
        "v3 = xp.nextafter(v1, -0.0)",
    ]
    assert failure_of(program, machine) is None


def test_numpy_accepts_what_is_generated():
    """A program that it refuses would pass untried."""
    for seed in range(100):
        machine, program = Machine(on_numpy=True), generate(seed, large=False)
        for statement in program:
            machine.run(statement)
        assert machine.arrays()


def test_a_lost_interrupt_and_a_half_done_write_are_failures(monkeypatch):
    def swallow(x, other):
        with contextlib.suppress(KeyboardInterrupt):
            x[...] = xp.flip(x + other)
        return x

    def in_two_steps(x, other):
        np.asarray(x)[0] += other
        x[1:] = xp.flip(x[1:] + other)
        return x

    def failures():
        programs = (
            ["v1 = xp.ones(3)", f"disturbed('interrupt', {line}, 'v1 += 1')"] for line in range(0, 400, 5)
        )
        return "".join(str(failure_of(program) or "") for program in programs)

    assert failures() == ""
    for faulty, message in ((swallow, "the interrupt was lost"), (in_two_steps, "v1 is half written")):
        monkeypatch.setattr(xp.Array, "__iadd__", faulty)
        assert message in failures()


def test_shrinking_keeps_only_what_the_failure_needs():
    assert shrink(list("abcdefg"), fails=lambda program: {"b", "f"} <= set(program)) == ["b", "f"]


def test_the_generator_reaches_every_function_operand_and_event_and_makes_long_chains():
    programs = [generate(seed, large=False) for seed in range(200, 600)]
    EVENTS_SEEN.clear()
    assert [program for program in programs if failure_of(program) is not None] == []
    text = "\n".join(statement for program in programs for statement in program)
    assert set(EVENTS_SEEN) == set(itertools.product(["interrupt", "memory", "read"], [False, True]))
    for side in (r"[-+*<=] foreign\('(\w+)", r"r\d+ = foreign\('(\w+)"):
        assert set(re.findall(side, text)) == set(KINDS)
    shuffled = [
        re.findall(r"(v\d+) = xp.permute_dims\(xp.reshape\(\1,", "\n".join(each)) for each in programs
    ]
    assert sum(max(map(names.count, names), default=0) >= 14 for names in shuffled) >= 10
    called = set(re.findall(r"xp\.([\w.]+)\(", text))
    standard = {name for name in array_api_strict.__all__ if inspect.isfunction(getattr(xp, name, None))}
    no_values = {
        "broadcast_shapes",
        "can_cast",
        "empty",
        "empty_like",
        "finfo",
        "iinfo",
        "isdtype",
        "result_type",
    }
    assert standard - called - no_values == {"__array_namespace_info__", "from_dlpack"} & standard
