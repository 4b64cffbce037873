"""Random loop nests do the same with their loops compiled as without."""

import pytest

from tests.loops.generator import check


@pytest.mark.parametrize("first", [0, 20])
def test_random_loop_nests(first):
    trips = [check(seed) for seed in range(first, first + 20)]
    assert sum(each > 0 for each in trips) >= 10
