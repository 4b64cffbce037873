"""Unedited NumPy programs, under the runner's `--device`."""

import re

from benchmarks import whole_programs
from tests.runner.support import output_of, run

# Between them: stencils, masks, random numbers, matrix products and FFTs. Each gets smaller numbers on one line.
SIZES = {
    "heat_equation": "n, steps = 12, 3",
    "k_means": "n, dimensions, k, iterations = 300, 8, 3, 2",
    "spectral": "n, length, steps = 16, 20.0, 2",
    "neural_network": "samples, classes, hidden, batch, epochs = 96, 3, 8, 48, 1",
}


def test_programs_print_what_they_do_with_numpy(tmp_path, default_blocks):
    texts = {path.stem: path.read_text() for path in whole_programs.PROGRAMS}
    for name, line in SIZES.items():
        text, count = re.subn(f"(?m)^{line.partition('=')[0]}=.*", line, texts[name])
        assert count == 1
        (tmp_path / f"{name}.py").write_text(text)
    (tmp_path / "main.py").write_text(f"import {', '.join(SIZES)}")
    _, want, _ = run(tmp_path, "main.py")
    whole_programs.check_printed("main.py", output_of(tmp_path, "--device", default_blocks, "main.py"), want)
