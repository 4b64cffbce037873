"""The benchmark of whole programs refuses wrong results."""

import re

import pytest

from benchmarks import whole_programs

PRINTED = "energy 1.250000000000e+02\nlargest cluster 4100\n"


def test_rounding_is_accepted():
    whole_programs.check_printed("it", PRINTED.replace("0000e", "0001e"), PRINTED)


@pytest.mark.parametrize(
    "old, new",
    [
        ("1.250000", "1.250001"),
        ("1.25", "-1.25"),
        ("e+02", "e-02"),
        ("4100", "4101"),
        ("1.250000000000e+02", "nan"),
        ("largest cluster 4100\n", ""),
        ("4100", "4100 7"),
    ],
)
def test_another_output_is_refused(old, new):
    with pytest.raises(SystemExit, match="where NumPy printed"):
        whole_programs.check_printed("it", PRINTED.replace(old, new), PRINTED)


def test_an_output_without_numbers_is_refused():
    with pytest.raises(SystemExit):
        whole_programs.check_printed("it", "energy nan\n", "energy nan\n")


def test_a_shortened_program_agrees_with_numpy(tmp_path):
    (source,) = [path.read_text() for path in whole_programs.PROGRAMS if path.stem == "heat_equation"]
    short, count = re.subn(r"n, steps = \d+, \d+", "n, steps = 50, 5", source)
    assert count == 1
    (tmp_path / "heat.py").write_text(short)
    assert "| heat |" in whole_programs.programs([tmp_path / "heat.py"], rounds=1)
