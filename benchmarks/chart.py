"""The headline chart: each workload's speed over NumPy's, for us and the two compilers."""

from pathlib import Path

from benchmarks.harness import geometric_mean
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
