import inspect
import re

import array_api_strict
import pytest

import shadowarray as xp
from tests.programs.generator import generate
from tests.programs.reference import failure_of, shrink
from tests.programs.soak import report_of


@pytest.mark.parametrize("large", [False, True], ids=["small", "large"])
def test_generated_programs_equal_numpy(fusion_mode, large):
    for seed in range(60):
        assert report_of(seed, large=large) is None


def test_generated_programs_equal_numpy_on_each_back_end(fusing_device):
    for seed in range(100, 125):
        assert report_of(seed, large=False) is None


def test_shrinking_keeps_only_what_the_failure_needs():
    assert shrink(list("abcdefg"), fails=lambda program: {"b", "f"} <= set(program)) == ["b", "f"]


def test_the_generator_reaches_every_function_of_the_standard_that_computes():
    programs = [generate(seed, large=False) for seed in range(200, 600)]
    assert [program for program in programs if failure_of(program) is not None] == []
    text = "\n".join(statement for program in programs for statement in program)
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
