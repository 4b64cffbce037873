"""The example programs print and draw under the runner what they do on NumPy."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from tests.runner.support import ROOT, output_of, run


@pytest.mark.parametrize(("name", "size"), [("ripple_tank", 140), ("clustering", 3000), ("chaos_map", 140)])
def test_an_example_gives_numpys_result(tmp_path, name, size):
    words = Path(ROOT, "examples", f"{name}.py"), "--size", size, "--output"
    status, expected, _ = run(tmp_path, *words, "plain.png")
    assert status == 0
    assert output_of(tmp_path, *words, "ours.png") == expected
    np.testing.assert_array_equal(imread(tmp_path / "ours.png"), imread(tmp_path / "plain.png"))
