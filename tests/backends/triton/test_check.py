"""The commands that check a GPU, tried on the interpreter."""

import time

import pytest

from shadowarray._core.choice import NAME as CORE
from tests.backends.triton.support import INTERPRETER
from tools import gpu_check

TESTS = """
import os, pathlib, time, pytest, brought_along

@pytest.mark.parametrize("device", ["cpu", os.environ["SHADOWARRAY_TEST_DEVICES"]])
class TestAll:
    def test_good(self, device):
        with pathlib.Path(__file__).with_name("runs").open("a") as file:
            print(device, file=file)

    def test_bad(self, device):
        assert pathlib.Path(__file__).with_name("mended").exists(), "not mended"
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check.Machine, "prepare", lambda self, device: "a machine")
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle/brought_along.py").touch()
    (tmp_path / "pytest.ini").touch()
    words = ["tests", f"--device={INTERPRETER}", f"--output={tmp_path}", f"--packages={tmp_path}/bundle"]
    return lambda *more: gpu_check.main([*words, "-n0", str(tmp_path), *more])


def test_the_device_s_tests_are_reported_and_resumed(check, tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    (tmp_path / "test_optional.py").write_text("""raise ModuleNotFoundError("No module named 'dask'")""")
    report = tmp_path / "gpu-tests.txt"

    assert check() == 1
    assert gpu_check.outcomes_in(report) == {
        "test_optional.py": "skipped",
        f"test_it.py::TestAll::test_good[{INTERPRETER}]": "passed",
        f"test_it.py::TestAll::test_bad[{INTERPRETER}]": "failed",
    }
    assert "not mended" in report.read_text() and "it needs dask" in report.read_text()

    (tmp_path / "mended").touch()
    assert check("--resume") == 0
    assert report.read_text().endswith("# 2 passed, 1 skipped.\n")
    assert (tmp_path / "runs").read_text() == f"{INTERPRETER}\n"


def test_the_third_step_reports_statements_and_says_that_a_simulated_gpu_s_times_are_modelled(
    check, tmp_path
):
    assert gpu_check.main(["programs", "--device=simulated-gpu", f"--output={tmp_path}", "a += b"]) == 0
    _, _, header, _, row, *_ = (tmp_path / "gpu-programs.md").read_text().splitlines()
    cells = [each.strip() for each in row.split("|")[1:-1]]
    assert header.count("modelled") == 3 and cells[0] == "a += b" and min(map(float, cells[1:-1])) > 0
    assert cells[-1] == ("100 launches" if CORE == "native" else "")


def test_a_step_stops_at_its_time_limit(check, tmp_path):
    (tmp_path / "test_it.py").write_text("import time; time.sleep(200)")
    start = time.monotonic()
    assert check("--minutes=0.01") == 1
    assert time.monotonic() - start < 150
    assert "Time ran out" in (tmp_path / "gpu-tests.txt").read_text()


def test_a_missing_module_is_named_before_anything_runs(tmp_path, monkeypatch):
    (tmp_path / "llvmlite.py").write_text("import some_dependency")
    machine = gpu_check.Machine(tmp_path, minutes=1)
    monkeypatch.setattr(machine, "run", lambda *words: 0)
    with pytest.raises(SystemExit, match=r"(?s)No module named 'some_dependency'.*run the step `bundle`"):
        machine.prepare(INTERPRETER)
