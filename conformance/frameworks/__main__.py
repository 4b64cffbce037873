"""Run the suites of SciPy, scikit-learn and array-api-extra. It fails if a test fails for no known cause."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .known_failures import cause_of
from .runner import MODES, SUITES, files_of, run


def _parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m conformance.frameworks", description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument(
        "--mode", nargs="+", choices=MODES, default=["auto", "always"], help="strict runs array-api-strict"
    )
    parser.add_argument("--files", default="", metavar="TEXT", help="only the files with this in their path")
    parser.add_argument("--compare", action="store_true", help="run what fails on array-api-strict too")
    parser.add_argument("--logs", type=Path, help="a folder for pytest's output; by default a new one")
    return parser, parser.parse_args()


def _report(suite, mode, files, folder, compare):
    """Run a suite and print how it went. Gives the number of failures with no known cause."""
    outcomes = run(suite, mode, folder, files=files)
    counts = Counter(outcome.kind for outcome in outcomes.values())
    print(
        f"{suite}, {mode}:", ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))
    )
    if mode == "strict":
        return 0
    causes = {name: cause_of(name, message) for name, (kind, message) in outcomes.items() if kind == "failed"}
    for cause, count in Counter(filter(None, causes.values())).items():
        print(f"  {count} known: {cause}")
    if compare and causes:
        (folder / mode).mkdir(exist_ok=True)
        on_strict = Counter(kind for kind, _ in run(suite, "strict", folder / mode, only=causes).values())
        print("  those on array-api-strict:", ", ".join(f"{n} {kind}" for kind, n in on_strict.items()))
    unknown = [name for name, cause in causes.items() if cause is None]
    for name in unknown:
        print(f"  FAILED {name}: {outcomes[name].message.strip().partition(chr(10))[0]}")
    return len(unknown)


def main():
    parser, arguments = _parse_arguments()
    chosen = {
        suite: [file for file in files_of(suite) if arguments.files in file] for suite in arguments.suite
    }
    if not any(chosen.values()):
        parser.error(f"no test file has {arguments.files!r} in its path")
    folder = arguments.logs or Path(tempfile.mkdtemp(prefix="shadowarray-frameworks-"))
    folder.mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Logs are in {folder}")
    unknown = [
        _report(suite, mode, files, folder, arguments.compare)
        for mode in arguments.mode
        for suite, files in chosen.items()
        if files
    ]
    return int(any(unknown))


if __name__ == "__main__":
    sys.exit(main())
