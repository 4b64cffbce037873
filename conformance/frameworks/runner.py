"""Running one suite in a process of its own, since each needs its own environment and pytest settings."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).parents[2]
# For each package, what a test file has in it if any of its tests takes a namespace.
SUITES = {
    "scipy": r"\bxp\b",
    "sklearn": r"yield_namespace|yield_mixed_namespace|parametrize_with_checks\(\s*list",
    "array_api_extra": r"xp: ArrayNamespace",
}
# "strict" runs array-api-strict. The others are our fusion modes.
MODES = ("auto", "always", "strict")


class Outcome(NamedTuple):
    kind: str  # "passed", "failed" or "skipped", which takes in the failures that the suite expects.
    message: str


def _site(suite):
    return Path(importlib.util.find_spec(suite).origin).parents[1]


def files_of(suite):
    site = _site(suite)
    paths = sorted((site / suite).glob("**/tests/**/test_*.py"))
    return [str(path.relative_to(site)) for path in paths if re.search(SUITES[suite], path.read_text())]


def read_outcomes(path):
    lines = path.read_text().splitlines()
    return {name: Outcome(kind, message) for name, kind, message in map(json.loads, lines)}


def run_pytest(log, root, plugin, arguments, **variables):
    """The outcome of each test under `root`, with a plugin of ours alone. They also go beside `log`, as JSON lines."""
    outcomes = log.with_suffix(".jsonl")
    outcomes.write_text("")
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        "PYTHONPATH": str(PROJECT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        **variables,
    }
    command = [
        *(sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings", "-c", os.devnull),
        *("-p", plugin, "-p", "no:cacheprovider", "-m", "not slow"),
        *(f"--rootdir={root}", f"--confcutdir={root}", f"--outcomes={outcomes}", *arguments),
    ]
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        status = subprocess.run(
            command, cwd=scratch, env=environment, stdout=output, stderr=output
        ).returncode
    if status not in (0, 1):
        raise RuntimeError(f"pytest ended with status {status}. From {log}:\n{log.read_text()[-8000:]}")
    return read_outcomes(outcomes)


def run(suite, mode, folder, *, files=None, only=None):
    """The outcome of each test, by name: of those in `only`, or else in `files`, or else of all.

    `folder` gets pytest's output as SUITE-MODE.log, and the outcomes as SUITE-MODE.jsonl.
    """
    site, log = _site(suite), Path(folder).resolve() / f"{suite}-{mode}.log"
    namespace = "array_api_strict" if mode == "strict" else "shadowarray"
    arguments = [f"--suite={suite}", "--continue-on-collection-errors", f"--namespace={namespace}"]
    with tempfile.TemporaryDirectory() as scratch:
        if only is not None:
            chosen = Path(scratch, "only.json")
            chosen.write_text(json.dumps(list(only)))
            arguments.append(f"--only={chosen}")
            files = sorted({name.partition("::")[0] for name in only})
        arguments += [str(site / file) for file in files or files_of(suite)]
        fusion = "always" if mode == "always" else "auto"
        plugin = "conformance.frameworks.plugin"
        return run_pytest(log, site, plugin, arguments, SCIPY_ARRAY_API="1", SHADOWARRAY_FUSION=fusion)
