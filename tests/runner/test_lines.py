"""The table that `--profile` ends with."""

import re

import pytest

from tests.runner.support import RUNNER, run, write

PROGRAM = """\
import hashlib, threading, numpy as np, sibling
x = np.zeros(100_000) + 1
for _ in range(3):
    hashlib.md5(np.sin(x) * 2 + x)
threading.Thread(target=sibling.order, args=[x * 3]).start()
raise SystemExit(4)
"""


@pytest.mark.parametrize("core", ["auto", "python"])
def test_work_is_counted_on_the_line_that_forced_it(tmp_path, core):
    write(tmp_path, {"main.py": PROGRAM, "sibling.py": "import numpy\ndef order(x):\n    numpy.sort(x)\n"})
    status, output, table = run(
        tmp_path, *RUNNER, "--profile", "main.py", SHADOWARRAY_CORE=core, SHADOWARRAY_COMPILING="wait"
    )
    found = re.findall(r"^ +[\d.]+ +(\d+) +(\d+)  (\S+)  (.*)\n +(.*)", table, re.MULTILINE)
    rows = {place: (int(kernels), int(fallbacks), *texts) for kernels, fallbacks, place, *texts in found}
    rows = {place: row for place, row in rows.items() if any(row[:2])}
    assert (status, output, sorted(rows)) == (4, "", ["main.py:4", "sibling.py:3"])
    assert rows["main.py:4"] == (3, 0, "hashlib.md5(np.sin(x) * 2 + x)", "outside code needs the values")
    assert rows["sibling.py:3"][:3] == (1, 1, "numpy.sort(x)")
    assert "NumPy ran sort" in rows["sibling.py:3"][3]


WAITING = """\
import time, numpy as np, solver
x = np.ones(3)
for _ in range(5000):
    x = x + 1
time.sleep(0.2)
solver.solve(0.3)
np.sort(np.sin(np.arange(100_000.0)))
"""
SOLVER = """
import time, numpy as np
def solve(seconds):
    x, end = np.ones(500_000), time.perf_counter() + seconds
    while time.perf_counter() < end:
        x = x / 2 + 1
"""


@pytest.mark.parametrize("core", ["auto", "python"])
def test_the_rows_add_up_to_the_run_and_name_a_package_to_include(tmp_path, core):
    write(tmp_path, {"main.py": WAITING, "site-packages/solver.py": SOLVER})
    # Its loop of brief work must stay in Python.
    settings = {"SHADOWARRAY_CORE": core, "SHADOWARRAY_LOOPS": "off"}
    _, _, table = run(tmp_path, *RUNNER, "--profile", "main.py", path=["site-packages"], **settings)
    whole, shares = re.search(r"([\d.]+) ms in all\. (.*)", table).groups()
    rows = re.findall(r"^ +([\d.]+) +(\d+) +(\d+)  (\S+).*((?:\n {33}.*)*)", table, re.MULTILINE)
    by_place = {place: (int(kernels), int(fallbacks), notes) for _, kernels, fallbacks, place, notes in rows}
    assert sum(float(row[0]) for row in rows) == pytest.approx(float(whole), abs=1)
    assert sum(map(float, re.findall(r"[\d.]+", shares))) == pytest.approx(float(whole), abs=1)
    assert "Python" in by_place["main.py:5"][2]
    assert "solver" in by_place["main.py:6"][2]
    assert table.endswith("Try --include solver\n")
    # Brief work is no longer counted by then, and long work still is.
    assert "counted 2000 times" in table
    assert "NumPy ran sort" in by_place["main.py:7"][2]
