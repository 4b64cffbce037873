"""The charts: speed over NumPy's of each workload, and of each NPBench program."""

from pathlib import Path

from benchmarks.harness import geometric_mean
from benchmarks.npbench import Speeds
from benchmarks.throughput import Times, speedups

COLOURS = {"shadowarray": "#1b6ca8", "torch.compile": "#e0883a", "jax.jit": "#8a8f98"}


def draw(times: Times, path: Path) -> None:
    from matplotlib.figure import Figure

    groups: dict[str, Times] = {}
    for label, row in times.items():
        groups.setdefault(label.rsplit(",", 1)[0], {})[label] = row
    groups["geometric mean"] = times
    figure = Figure(figsize=(7.5, 6.5), layout="constrained")
    axes = figure.subplots()
    for number, (name, colour) in enumerate(COLOURS.items()):
        ratios = [geometric_mean(speedups(group, name)) for group in groups.values()]
        bars = axes.barh(
            [row + 0.28 * (number - 1) for row in range(len(groups))], ratios, 0.27, color=colour, label=name
        )
        axes.bar_label(bars, fmt="%.1f", fontsize=7, padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set_ylim(len(groups) - 0.4, -0.6)
    axes.set_xlabel("speed as a multiple of NumPy's (float32 and float64, $2^{22}$ elements, CPU)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def draw_programs(speeds: dict[str, Speeds], path: Path) -> None:
    from matplotlib.figure import Figure

    names = sorted(speeds, key=lambda name: -speeds[name].ours)
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    axes = figure.subplots()
    heights = [speeds[name].ours - 1 for name in names]
    axes.bar(names, heights, bottom=1, color=COLOURS["shadowarray"], label="shadowarray, unedited")
    ported = [name for name in names if speeds[name].numba]
    axes.plot(
        ported, [speeds[name].numba for name in ported], "_", color="#e0883a", mew=2, label="Numba port"
    )
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylabel("speed as a multiple of NumPy's")
    axes.set_xlim(-1, len(names))
    axes.tick_params(axis="x", labelrotation=90, labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)
