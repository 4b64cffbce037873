"""The NPBench section runs a checkout's programs both ways, and refuses wrong results."""

import json

import pytest

from benchmarks import npbench

START = "import numpy as np\n\ndef initialize(N):\n    return np.arange(N) / 7\n"
INFO = {
    "relative_path": "own", "module_name": "own", "func_name": "kernel", "parameters": {"M": {"N": 5000}},
    "init": {"func_name": "initialize", "input_args": ["N"], "output_args": ["x"]},
    "input_args": ["x"], "array_args": ["x"], "output_args": ["x"],
}  # fmt: skip


def checkout_with(folder, statement):
    (folder / "bench_info").mkdir()
    (folder / "bench_info/own.json").write_text(json.dumps({"benchmark": INFO}))
    (code := folder / "npbench/benchmarks/own").mkdir(parents=True)
    (code / "own.py").write_text(START)
    (code / "own_numpy.py").write_text(f"import numpy as np\n\ndef kernel(x):\n    {statement}\n")
    return folder


def test_a_program_is_timed(tmp_path):
    assert "| own |" in npbench.speed_table(
        npbench.measure(checkout_with(tmp_path, "x[1:] = x[:-1] * 2"), rounds=2)
    )


def test_the_program_gets_our_numpy_and_another_result_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="own gave a wrong result"):
        npbench.measure(checkout_with(tmp_path, "x += len(np.__name__)"))


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="no checkout"):
        npbench.measure(tmp_path)
