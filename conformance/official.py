"""Run the official data-apis/array-api-tests from a checkout, and print a summary.

python -m conformance.official PATH --device cpu --fusion always --examples 100 [pytest arguments]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

OUTCOMES = ("passed", "failed", "skipped", "xfailed")


def parse_arguments(arguments: Sequence[str] | None) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="python -m conformance.official",
        description="Run the official Array API test suite on shadowarray.",
        epilog="Other arguments go to pytest, which runs in the checkout.",
        allow_abbrev=False,
    )
    parser.add_argument("path", type=Path, help="a checkout of data-apis/array-api-tests")
    parser.add_argument("--device", default="cpu", help="cpu (default), cuda or triton-interpreter")
    parser.add_argument("--fusion", default="auto", choices=("auto", "always", "off"))
    parser.add_argument("--examples", type=int, default=100, help="Hypothesis examples a test (default 100)")
    options, rest = parser.parse_known_args(arguments)
    if options.examples < 1:
        parser.error(f"--examples must be at least 1, got {options.examples}")
    if not (options.path / "array_api_tests").is_dir():
        parser.error(f"{options.path} has no folder array_api_tests, so it is not a checkout of the suite")
    if not (options.path / "array-api" / "src").is_dir():
        parser.error(f"the standard's text is missing: run `git submodule update --init` in {options.path}")
    return options, rest


def commit_of(checkout: Path) -> str:
    if not (checkout / ".git").exists():
        return "unknown"
    command = ["git", "-C", str(checkout), "rev-parse", "--short=7", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def outcome_of(case: ElementTree.Element) -> tuple[str, str]:
    """One of `OUTCOMES` for a test in a JUnit report, and pytest's reason."""
    for child in case:
        reason = child.get("message", "").partition("\n")[0]
        if child.tag in ("failure", "error"):
            return "failed", reason
        if child.tag == "skipped":
            return "xfailed" if child.get("type") == "pytest.xfail" else "skipped", reason
    return "passed", ""


def summarise(report: Path) -> str:
    """The counts, then each test that did not pass."""
    results = [(*outcome_of(case), case.get("name")) for case in ElementTree.parse(report).iter("testcase")]
    counts = Counter(outcome for outcome, _, _ in results)
    totals = ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES)
    notes = [f"  {outcome}: {name}: {reason}" for outcome, reason, name in results if outcome != "passed"]
    return "\n".join([f"{len(results)} tests: {totals}", *sorted(notes)])


def main(arguments: Sequence[str] | None = None) -> int:
    options, pytest_arguments = parse_arguments(arguments)
    environment = os.environ | {
        "ARRAY_API_TESTS_MODULE": "shadowarray",
        "SHADOWARRAY_DEVICE": options.device,
        "SHADOWARRAY_FUSION": options.fusion,
    }
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [
            *(sys.executable, "-m", "pytest", "-o", "testpaths=array_api_tests", f"--junitxml={report}"),
            # An example that compiles a kernel would miss Hypothesis's deadline.
            *(f"--max-examples={options.examples}", "--disable-deadline", *pytest_arguments),
        ]
        status = subprocess.run(command, cwd=options.path, env=environment, check=False).returncode
        print(
            f"\narray-api-tests at commit {commit_of(options.path)}, device {options.device}, "
            f"fusion {options.fusion}, {options.examples} examples"
        )
        print(summarise(report) if report.exists() else "pytest stopped before it ran a test. See above.")
    return status


if __name__ == "__main__":
    sys.exit(main())
