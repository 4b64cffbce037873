"""The CPU benchmark: `python -m benchmarks [SECTION ...] [--output FOLDER] [--npbench CHECKOUT]`."""

import argparse
import os
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import shadowarray as xp
from benchmarks import (
    chart,
    draws_and_products,
    gradients,
    growth,
    heavy,
    library_calls,
    loops,
    npbench,
    overheads,
    single_calls,
    small,
    throughput,
    whole_programs,
)
from benchmarks.other_shapes import OTHER_SHAPES
from benchmarks.peers import PEERS
from benchmarks.workloads import WORKLOADS
from shadowarray._backends.settings import settings

SIZE = 1 << 22
# With these, glibc keeps freed memory, so that nobody pays page faults.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
COMPILERS = ["NumPy", "shadowarray", "eager PyTorch", "torch.compile", "jax.jit"]


def workloads(output: Path | None) -> str:
    times = throughput.measure(WORKLOADS, list(PEERS), SIZE)
    if output is not None:
        chart.draw(times, output / "speed.png")
    return throughput.speed_table(times)


def unedited(checkout: Path | None, output: Path | None) -> str:
    if checkout is None:
        return "Not run: pass --npbench with a checkout of spcl/npbench."
    speeds = npbench.measure(checkout)
    if output is not None:
        chart.draw_programs(speeds, output / "npbench.png")
    return npbench.speed_table(speeds)


def no_page_faults() -> str:
    if KEEP_PAGES.items() <= os.environ.items():
        return throughput.speed_table(throughput.measure(WORKLOADS, COMPILERS, SIZE), each_row=False)
    command = [sys.executable, "-m", "benchmarks", "no-page-faults"]
    report = subprocess.check_output(command, env=os.environ | KEEP_PAGES, text=True)
    return report[report.index("|") :].strip()


def main() -> None:
    sections = {
        "numpy": lambda: throughput.speed_table(throughput.measure(WORKLOADS, COMPILERS[:2], SIZE)),
        "workloads": lambda: workloads(options.output),
        "no-page-faults": no_page_faults,
        "other-shapes": lambda: throughput.speed_table(
            throughput.measure(OTHER_SHAPES, COMPILERS, SIZE, rounds=3)
        ),
        "library-calls": library_calls.library_calls,
        "gradients": gradients.gradients,
        "bandwidth": throughput.bandwidth,
        "numerics": throughput.numerics,
        "sizes": throughput.sizes,
        "heavy-functions": heavy.heavy_functions,
        "single-calls": single_calls.single_calls,
        "draws-and-products": draws_and_products.draws_and_products,
        "small": small.everyday,
        "worth_recording": small.worth_recording,
        "npbench": lambda: unedited(options.npbench, options.output),
        "programs": whole_programs.programs,
        "analyses": whole_programs.analyses,
        "loops": loops.loops,
        "library-arrays": whole_programs.library_arrays,
        "profile-cost": whole_programs.profile_cost,
        "start-up": whole_programs.start_up,
        "first-call": overheads.first_calls,
        "growth": growth.growth,
        "memory": overheads.peak_memory,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; the first needs no peers")
    parser.add_argument("--output", type=Path, help="a folder for results.md and the charts")
    parser.add_argument("--npbench", type=Path, metavar="CHECKOUT", help="a checkout of spcl/npbench")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    if options.output is not None:
        options.output.mkdir(parents=True, exist_ok=True)

    # So that one call warms up. The processes that this one starts keep the default.
    settings.set_compiling("wait")
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    packages = ("numpy", "llvmlite", "torch", "jax", "numexpr", "numba", "scipy", "scikit-learn")
    versions = ", ".join(f"{name} {installed[name]}" for name in packages if name in installed)
    report = [
        f"{platform.machine()}, {xp.get_num_threads()} threads, Python {platform.python_version()}, {versions}"
    ]
    print(report[0], flush=True)
    for name in options.sections or list(sections)[1:]:
        report.append(f"\n## {name}\n\n{sections[name]()}")
        print(report[-1], flush=True)
        if options.output is not None:
            (options.output / "results.md").write_text("\n".join(report) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
