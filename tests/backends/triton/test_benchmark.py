import pytest
import torch

from benchmarks import gpu
from benchmarks.workloads import WORKLOADS
from tests.backends.triton.support import INTERPRETER


def test_the_benchmark_runs_every_workload_and_writes_its_report(tmp_path):
    file = tmp_path / "report.md"
    gpu.main(["--device", INTERPRETER, "--size", "4096", "--peers", "eager PyTorch", "--output", str(file)])
    lines = file.read_text().splitlines()
    assert "says nothing of a GPU" in lines[0]
    assert set(WORKLOADS) <= {line.split()[1] for line in lines if line.startswith("| ")}
    assert not [line for line in lines if "failed" in line]


def test_targets_are_judged_from_the_times():
    times = {
        name: {gpu.OURS: 1.0, gpu.COPY: 1.0, "eager PyTorch": 4.0, "torch.compile": 0.5} for name in WORKLOADS
    }
    traffic = dict.fromkeys(WORKLOADS, 95) | {gpu.COPY: 100, "laplacian": 80}
    text = gpu.report("# A card", gpu.Measured(times, traffic, []))
    assert "(laplacian) | 85.0 | 80.0 | missed |" in text
    assert "| speed over eager PyTorch | 3.00 | 4.00 | met |" in text
    assert "| speed over torch.compile | 1.00 | 0.50 | missed |" in text
    assert "| speed over CuPy | 3.00 |  | not measured |" in text


@pytest.mark.parametrize("result", [torch.tensor([1.0, 2.1]), torch.tensor([1.0, torch.nan]), torch.ones(3)])
def test_a_wrong_result_is_noticed(result):
    assert not gpu.is_right(result, [torch.tensor([1.0, 2.0])], 1e-2)


def test_the_report_grows_as_it_goes_and_survives_a_wrong_result(tmp_path, monkeypatch):
    file, seen = tmp_path / "report.md", []

    def wrong(xp, x):
        return x + (xp is gpu.xp)

    def watching(xp, x):
        seen.append(file.read_text())
        return x + x

    ramp = WORKLOADS["total"][1]
    monkeypatch.setattr(
        gpu, "WORKLOADS", {"add": WORKLOADS["add"], "odd": (wrong, ramp), "last": (watching, ramp)}
    )
    with pytest.raises(SystemExit):
        gpu.main(["--device", INTERPRETER, "--size", "64", "--peers", "eager PyTorch", "--output", str(file)])
    assert "| add |" in seen[0] and "wrong result** on odd" in seen[0]
    assert (
        "| last |" in file.read_text()
        and "| speed over eager PyTorch | 3.00 |  | not measured |" in file.read_text()
    )
