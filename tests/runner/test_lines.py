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
    status, output, table = run(tmp_path, *RUNNER, "--profile", "main.py", SHADOWARRAY_CORE=core)
    found = re.findall(r"^ +[\d.]+ +(\d+) +(\d+)  (\S+)  (.*)\n +(.*)", table, re.MULTILINE)
    rows = {place: (int(kernels), int(fallbacks), *texts) for kernels, fallbacks, place, *texts in found}
    assert (status, output, sorted(rows)) == (4, "", ["main.py:4", "sibling.py:3"])
    assert rows["main.py:4"] == (3, 0, "hashlib.md5(np.sin(x) * 2 + x)", "outside code needs the values")
    assert rows["sibling.py:3"][:3] == (1, 1, "numpy.sort(x)")
    assert "NumPy ran sort" in rows["sibling.py:3"][3]
