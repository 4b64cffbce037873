"""Check shadowarray on a GPU, with that machine's own PyTorch and no network: `python -m tools.gpu_check STEP`.

`bundle` runs beforehand, where there is a network. It fetches the pure-Python packages that the others need.
`tests`, `benchmark` and `programs` each build the native core, write a report as they go, and stop at a time limit.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
PURE_PYTHON = [
    *("array-api-compat", "platformdirs", "setuptools", "array_api_strict", "mpmath"),
    *("pytest", "iniconfig", "packaging", "pluggy", "pygments", "pytest-xdist", "execnet"),
]
# Each worker holds a CUDA context, of some 500 MB.
_MOST_WORKERS = 12
_BENCHMARKS = {
    "benchmark": ("benchmarks.gpu", "gpu-report.md"),
    "programs": ("benchmarks.gpu_programs", "gpu-programs.md"),
}
_DESCRIBE = """
import sys, llvmlite, ml_dtypes, numpy, torch, triton, shadowarray as xp
from shadowarray._core.choice import NAME
assert float(xp.sum(xp.arange(40, device=sys.argv[1]) * 2)) == 1560
card = torch.cuda.get_device_name(sys.argv[1]) if "cuda" in sys.argv[1] else sys.argv[1]
print(f"{card}; the {NAME} core;", ", ".join(f"{m.__name__} {m.__version__}" for m in (numpy, torch, triton)))
"""


def bundle(folder: Path, more: Sequence[str]) -> int:
    options = ["-q", "--no-deps", "--no-compile", "--upgrade", "-c", str(ROOT / "constraints.txt")]
    return subprocess.call(
        [sys.executable, "-m", "pip", "install", "-t", folder, *options, *PURE_PYTHON, *more]
    )


class Machine:
    """Runs this Python on the checkout and the bundle, until a deadline."""

    def __init__(self, packages: Path, minutes: float) -> None:
        self._deadline = time.monotonic() + 60 * minutes
        path = [str(ROOT), str(packages.resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}

    def run(self, *words: str | Path, **variables: str) -> int | None:
        """The exit status, or None if time ran out."""
        command, environment = [sys.executable, *words], self.environment | variables
        with subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True) as process:
            try:
                return process.wait(max(self._deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                return None
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def prepare(self, device: str) -> str:
        """Build the core if it is out of date, and run one kernel. Gives a line that describes the machine."""
        # Without a compiler the core's Python twin serves, and the description says so.
        self.run("setup.py", "-q", "build_ext", "--inplace")
        command = [sys.executable, "-c", _DESCRIBE, device]
        found = subprocess.run(command, cwd=ROOT, env=self.environment, capture_output=True, text=True)
        if found.returncode:
            raise SystemExit(
                f"{found.stderr}\nThe check cannot start. If a module is missing, run the step `bundle` where there "
                "is a network, and bring its folder along. Name any that is not pure Python after `bundle`."
            )
        return found.stdout.strip()


def outcomes_in(report: Path) -> dict[str, str]:
    """Each test's last outcome. `gpu_report.py` indents the details."""
    lines = [line.partition(" ") for line in report.read_text().splitlines()]
    return {name: outcome for outcome, _, name in lines if outcome not in ("", "#")}


def run_tests(machine: Machine, device: str, report: Path, resume: bool, more: Sequence[str]) -> int:
    with report.open("a" if resume else "w") as file:
        print("#", machine.prepare(device), file=file)
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    options = ["-q", "-p", "tools.gpu_report", "-p", "xdist.plugin", "-n", str(workers), "--tb=short"]
    options += ["--continue-on-collection-errors", f"--gpu-report={report.resolve()}"]
    status = machine.run(
        *("-m", "pytest", *options, *more),
        SHADOWARRAY_TEST_DEVICES=device,
        # The machine's own plugins need not suit the bundle's pytest.
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    counts = Counter(outcomes_in(report).values())
    summary = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or "no test ran"
    summary += ". Time ran out: go on with --resume." if status is None else "."
    with report.open("a") as file:
        print("#", summary, file=file)
    print(f"\n{report}: {summary}")
    return int(status != 0 or counts["failed"] > 0)


def run_benchmark(machine: Machine, module: str, device: str, report: Path, more: Sequence[str]) -> int:
    print(machine.prepare(device), flush=True)
    status = machine.run("-m", module, "--device", device, "--output", report.resolve(), *more)
    if status is None:
        print(f"\nTime ran out. {report} has what was measured; fewer --peers or programs take less time.")
    return int(status != 0)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.gpu_check",
        description=__doc__,
        epilog="Other arguments go to pip, pytest, benchmarks.gpu or benchmarks.gpu_programs.",
        allow_abbrev=False,
    )
    parser.add_argument("step", choices=["bundle", "tests", "benchmark", "programs"])
    parser.add_argument(
        "--packages", type=Path, default=ROOT / "build/gpu-packages", help="the bundle's folder"
    )
    parser.add_argument("--output", type=Path, default=ROOT / "build", help="the folder for the reports")
    parser.add_argument("--minutes", type=float, default=7.5, help="the time limit")
    parser.add_argument(
        "--resume", action="store_true", help="leave out the tests that the report shows passed"
    )
    parser.add_argument("--device", default="cuda", help="a stand-in for a GPU only tries out this script")
    options, more = parser.parse_known_args(arguments)
    if options.step == "bundle":
        return bundle(options.packages, more)
    options.output.mkdir(parents=True, exist_ok=True)
    machine = Machine(options.packages, options.minutes)
    if options.step == "tests":
        return run_tests(machine, options.device, options.output / "gpu-tests.txt", options.resume, more)
    module, report = _BENCHMARKS[options.step]
    return run_benchmark(machine, module, options.device, options.output / report, more)


if __name__ == "__main__":
    sys.exit(main())
