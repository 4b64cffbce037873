import pytest

from tests.programs.reference import shrink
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
