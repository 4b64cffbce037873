"""Run NumPy's own tests on `shadowarray.numpy`, and count the failures by cause."""

import argparse
import collections
import sys
from pathlib import Path

from conformance.numpy_suite.known_failures import cause_of
from conformance.numpy_suite.runner import SUITES, run


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance.numpy_suite", description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--mode", choices=("auto", "always"), default="auto", help="the fusion mode")
    parser.add_argument(
        "--output", type=Path, default=Path("build/numpy-suite"), help="a folder for the logs"
    )
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    causes = collections.Counter()
    for suite in options.suite:
        outcomes = run([suite], options.mode, options.output)
        kinds = collections.Counter(outcome.kind for outcome in outcomes.values())
        print(
            f"{suite}: {kinds['passed']} passed, {kinds['failed']} failed, {kinds['skipped']} skipped",
            flush=True,
        )
        for name, (kind, message) in outcomes.items():
            if kind == "failed":
                causes[cause := cause_of(name, message)] += 1
                if cause is None:
                    print(f"  {name}: {' '.join(message.split())[:200]}")
    for cause, count in causes.most_common():
        print(f"{count:5} {cause or 'no known cause'}")
    return None in causes


if __name__ == "__main__":
    sys.exit(main())
