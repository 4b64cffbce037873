"""Whole programs and single statements on a GPU: `python -m benchmarks.gpu_programs --npbench CHECKOUT [NAME ...]`.

On "simulated-gpu" every time of ours is modelled, by `gpu_meter.py`. On "cuda" it is measured, beside CuPy.
"""

import argparse
import ast
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.harness import geometric_mean, progress, table
from benchmarks.whole_programs import PROGRAMS, RUNNER

_SIDE = Path(__file__).with_name("gpu_side.py")
SIMULATED = "simulated-gpu"
Runs = dict[str, dict[str, Any]]


def _statements() -> list[str]:
    """Read from the source, since that file imports the runner's `numpy`."""
    (found,) = [each.value for each in ast.parse(_SIDE.read_text()).body if isinstance(each, ast.AnnAssign)]
    return [ast.literal_eval(key) for key in found.keys]


def _runs(side: str, names: Sequence[str], options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    launcher = {
        **dict.fromkeys(["cpu", "warming"], (*RUNNER, "--device", "cpu")),
        "gpu": ["-m", "benchmarks.gpu_meter"]
        if options.device == SIMULATED
        else [*RUNNER, "--device", options.device],
    }.get(side, [])
    port = "cupy" if side == "cupy" else "numpy"
    command = [sys.executable, *launcher, _SIDE, options.npbench or ".", port, str(options.limit), *names]
    environment = os.environ | {"NPBENCH_PRESET": options.preset, "STATEMENT_SIDE": str(options.side)}
    environment |= {"SHADOWARRAY_COMPILING": "wait"}
    environment |= {"SHADOWARRAY_LOOPS": "always"} if side == "warming" else {}
    environment |= {"ON_REAL_GPU": "1"} if options.device != SIMULATED else {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        yield from map(json.loads, process.stdout)


def _section(names: Sequence[str], sides: dict[str, Runs], label: str, unit: tuple[str, float]) -> str:
    def seconds(side: str, name: str) -> float | None:
        return sides.get(side, {}).get(name, {}).get("seconds")

    def ratio(slow: str, quick: str, name: str) -> float | None:
        first, second = seconds(slow, name), seconds(quick, name)
        return first and second and first / second

    ratios = [("numpy", "cpu"), ("numpy", "gpu"), ("cpu", "gpu"), *[("numpy", "cupy")] * ("cupy" in sides)]
    header = ["program", f"NumPy, {unit[0]}", f"GPU, {label}, {unit[0]}", "`--device cpu` over NumPy"]
    header += [
        f"GPU over NumPy, {label}",
        f"GPU over `--device cpu`, {label}",
        *["CuPy over NumPy"] * ("cupy" in sides),
    ]
    rows = []
    for name in names:
        ours = sides["gpu"].get(name, {})
        notes = [f"{side} stopped" for side, runs in sides.items() if runs.get(name, {}).get("stopped")]
        notes += [
            f"{side}: {runs[name]['error']}" for side, runs in sides.items() if "error" in runs.get(name, {})
        ]
        notes += [f"{ours[key]} {key}" for key in ("launches", "waits") if key in ours]
        notes += [f"{ours[key] / 1e6:.1f} MB {key}" for key in ("uploaded", "downloaded") if key in ours]
        times = [(found := seconds(side, name)) and found * unit[1] for side in ("numpy", "gpu")]
        rows.append([name, *times, *[ratio(*pair, name) for pair in ratios], ", ".join(notes)])
    columns = [[row[at] for row in rows if row[at]] for at in range(3, len(header))]
    means = [
        "**geometric mean**",
        None,
        None,
        *[geometric_mean(each) if each else None for each in columns],
        "",
    ]
    return table([*header, "notes"], [*rows, means])


def main(arguments: Sequence[str] | None = None) -> str:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_programs", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="programs, or any of npbench, scripts and statements; by default all"
    )
    parser.add_argument("--npbench", type=Path, metavar="CHECKOUT", help="a checkout of spcl/npbench")
    parser.add_argument("--device", default=SIMULATED)
    parser.add_argument("--preset", default="M")
    parser.add_argument(
        "--side", type=int, default=512, help="a statement's arrays have this many elements, squared"
    )
    parser.add_argument(
        "--limit", type=float, default=0.5, help="a call is stopped at, and counts as, so many seconds"
    )
    parser.add_argument(
        "--keep", type=Path, help="a file of the times of NumPy and the CPU, which are then reused"
    )
    parser.add_argument("--output", type=Path, help="a file for the report, which is written as it grows")
    options = parser.parse_args(arguments)
    found = (
        sorted(each.stem for each in (options.npbench / "bench_info").glob("*.json"))
        if options.npbench
        else []
    )
    groups = {"statements": _statements(), "npbench": found, "scripts": [each.stem for each in PROGRAMS]}
    if unknown := set(options.names).difference(groups, *groups.values()):
        parser.error(f"no such program: {', '.join(unknown)}. Those of NPBench need --npbench.")
    is_real, report = options.device != SIMULATED, ""
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    for group, members in groups.items():
        names = [each for each in members if not options.names or {group, each} & set(options.names)]
        sides: dict[str, Runs] = {}
        has_cupy = is_real and group != "scripts" and find_spec("cupy") is not None
        if names and group != "statements":
            # Loops compile in the background, so whichever side came first would run them in Python.
            list(_runs("warming", names, options))
        for side in ["gpu", "numpy", "cpu", *["cupy"] * has_cupy] if names else []:
            sides[side] = runs = {} if side == "gpu" else kept.setdefault(side, {})
            missing = [each for each in names if each not in runs]
            for run in _runs(side, missing, options) if missing else ():
                progress(f"{side}: {run}")
                runs[run["name"]] = run
            if options.keep:
                options.keep.write_text(json.dumps(kept))
        if names:
            unit = ("µs", 1e6) if group == "statements" else ("ms", 1e3)
            report += (
                f"## {group}\n\n{_section(names, sides, 'measured' if is_real else 'modelled', unit)}\n\n"
            )
        if options.output:
            options.output.write_text(report, encoding="utf-8")
    return report


if __name__ == "__main__":
    print(main())
