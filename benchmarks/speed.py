"""`make benchmark-solvers`: the solvers and curves of docs/performance.md, on an idle machine."""

import argparse
import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import scaling
import solvers
import whole_workflow
from tables import show

from datafree.plotting.style import GREY, PAGE_INCHES, SERIES, new_figure, save_figure

PARTS = ("solvers", "scaling")
STEPS = ["sweep of the paper's chain", "step of the default method"]
CHAINS = (50, 160, 500)


def compare_solvers() -> None:
    header = [
        "solver",
        "µs a proposal",
        "times ours",
        "the paper's chains (s, extrapolated)",
        "effective samples a second",
        "tail error, rms",
        "worst",
        "peak MB",
    ]
    show("Inner solvers on the paper's problem", header, solvers.on_the_paper())
    show(
        "Tail probabilities against brute force",
        ["N", "data sets", "worst error", "µs a proposal"],
        solvers.tail_errors(),
    )
    show("Three parameters with quantiles", header[:3], solvers.on_three_parameters())


def time_workflow(cores: int) -> tuple[list[list[float]], list[list[float]]]:
    first = whole_workflow.paper(cores, compiled=False)
    whole = whole_workflow.paper(cores)
    jobs = sum(map(len, whole.by_step.values()))
    floor = whole_workflow.floor(cores, jobs)
    runs = {"start-up floor": floor, "the paper": whole, "the paper, compiling the kernels": first}
    rows = (
        [name, run.seconds, run.seconds / floor.seconds, run.largest_process_mb]
        for name, run in runs.items()
    )
    show(
        f"{jobs} jobs on {cores} cores",
        ["run", "seconds", "times the floor", "largest process (MB)"],
        rows,
    )
    by_step = sorted(whole.by_step.items(), key=lambda item: -sum(item[1]))
    show(
        "By rule",
        ["step", "jobs", "CPU seconds in all"],
        ([name, len(times), sum(times)] for name, times in by_step),
    )

    by_chains = {CHAINS[0]: whole} | {
        chains: whole_workflow.paper(cores, chains) for chains in CHAINS[1:]
    }
    chains = [[count, run.seconds, run.largest_process_mb] for count, run in by_chains.items()]
    show("Chains", ["chains", "seconds", "largest process (MB)"], chains)
    fewer = [2**power for power in range(cores.bit_length()) if 2**power < cores]
    by_cores = [
        *([count, whole_workflow.paper(count).seconds] for count in fewer),
        [cores, whole.seconds],
    ]
    show("Cores", ["cores", "seconds"], by_cores)
    return [row[:2] for row in chains], by_cores


def draw_curves(tables: list[list[list[float]]], path: Path) -> None:
    figure, grid = new_figure(2, 2, (PAGE_INCHES, 5.0))
    names = ("points, with 2 parameters", "parameters, with 50 points", "chains", "cores")
    for axes, table, name in zip(grid.flat, tables, names, strict=True):
        sizes, *times = np.array(table).T
        for series, style, marker, label in zip(times, SERIES, "os^", STEPS, strict=False):
            axes.loglog(
                sizes,
                series,
                marker=marker,
                label=label,
                **(style if len(times) > 1 else {"color": "black"}),
            )
        ideal = (sizes / sizes[0]) ** (-1 if name == "cores" else 1)
        axes.loglog(sizes, times[0][0] * ideal, color=GREY, linewidth=0.6, label="in proportion")
        axes.set(xlabel=name, ylabel="microseconds" if len(times) > 1 else "the whole paper (s)")
        axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    save_figure(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--curves", type=Path, default=Path("results/scaling.png"))
    options = parser.parse_args()
    if options.only != "solvers":
        # First, while this process is small: its children inherit its peak memory.
        workflow = time_workflow(os.cpu_count() or 1)
        points, parameters = scaling.in_points(), scaling.in_parameters()
        show("Points (µs)", ["points", *STEPS], points)
        show("Parameters (µs)", ["parameters", *STEPS], parameters)
        draw_curves([points, parameters, *workflow], options.curves)
    if options.only != "scaling":
        compare_solvers()


if __name__ == "__main__":
    main()
