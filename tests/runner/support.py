"""Running one program under plain Python and under the runner."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import shadowarray

RUNNER = ("-m", "shadowarray")
ROOT = str(Path(shadowarray.__file__).parents[1])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())


def start(folder, *words, path=(), stdin=subprocess.DEVNULL, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHONDONTWRITE")}
    search = os.pathsep.join([ROOT, *map(str, path), *filter(None, [os.environ.get("PYTHONPATH")])])
    return subprocess.Popen(
        [sys.executable, *map(str, words)],
        cwd=folder,
        env=inherited | {"PYTHONPATH": search, "PYTHONUTF8": "1", "MPLBACKEND": "Agg"} | environment,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process):
    """The exit status, the output and the error output."""
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    return process.returncode, output, errors


def run(folder, *words, **options):
    return finish(start(folder, *words, **options))


def output_of(folder, *words, **options):
    """What a program prints under the runner, where it must succeed in silence."""
    status, output, errors = run(folder, *RUNNER, *words, **options)
    assert (status, errors) == (0, ""), errors
    return output


def same_as_python(folder, *words, **options):
    """The exit status and both outputs, which must be those of plain Python."""
    expected = run(folder, *words, **options)
    got = run(folder, *RUNNER, *words, **options)
    assert got == expected, f"{got} is not {expected}"
    return expected
