"""Random loop nests do the same with their loops compiled as without."""

import pytest

from tests.loops.generator import check


@pytest.mark.parametrize("first", [0, 20])
def test_random_loop_nests(first):
    trips = [check(seed) for seed in range(first, first + 20)]
    assert sum(each > 0 for each in trips) >= 10


@pytest.mark.parametrize(
    "seed",
    [33153, 34756, 50678],
    ids=["a power that promotes both", "a sum under errstate", "a deleted variable"],
)
def test_loops_that_python_must_run_give_its_bits(seed):
    check(seed)
