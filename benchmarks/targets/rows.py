"""Each speed target, measured. A row's function yields the lines that it adds to the table."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np

from targets import studies
from targets.versions import ROOT, Cost, Inference, Version

NIST = str(ROOT / "examples" / "nist" / "study.yaml")
IMPORTS = "import numpy, numba, pandas, matplotlib.pyplot"
REPEATS = 5
# The release takes minutes on a few studies. Stopping it there leaves its median as it is.
RELEASE_FIT_LIMIT_S = 5
RELEASE_SIZE_LIMIT_S = 30


class Line(NamedTuple):
    work: str
    ours: str
    beside: str
    target: str
    met: bool


@dataclass(frozen=True)
class Bench:
    ours: Version
    release: Version
    scratch: Path
    data: Path

    def command(self, version: Version, *arguments: object) -> Cost:
        return version.command(*arguments, "--out", mkdtemp(dir=self.scratch))


def _seconds(cost: Cost) -> str:
    return f"{cost.wall_s:.3g} s ({cost.cpu_s:.3g} CPU-s)"


def _cpu(run: Inference) -> str:
    if run.verdict == "stopped":
        return f"over {run.cpu_s:.3g} CPU-s"
    return f"{run.cpu_s:.3g} CPU-s" + ("" if run.verdict == "consistent" else f", {run.verdict}")


def _ratio(work: str, ours: Cost, other: Cost, name: str, most: float) -> Line:
    ratio = ours.wall_s / other.wall_s
    figure = f"{_seconds(ours)}: {ratio:.2f} times"
    return Line(work, figure, f"{name}: {_seconds(other)}", f"{most} times", ratio <= most)


def command(bench: Bench) -> Iterator[Line]:
    bench.command(bench.ours, "run", NIST)
    pairs = [
        (bench.command(bench.ours, "run", NIST), bench.ours.cost("-c", IMPORTS))
        for _ in range(REPEATS)
    ]
    ours, floor = (Cost(*costs) for costs in np.median(pairs, axis=0))
    yield _ratio("`datafree run` on the NIST example", ours, floor, "four imports", 3)


def second_call(bench: Bench) -> Iterator[Line]:
    ours, release = (
        sorted(version.infer([NIST] * (1 + REPEATS))[1:])[REPEATS // 2]
        for version in (bench.ours, bench.release)
    )
    yield _ratio("a second `datafree.infer`", Cost(*ours[:2]), Cost(*release[:2]), "release", 0.25)
    size, least = ours.effective_size or 0, release.effective_size or 0
    yield Line(
        "its effective size", f"{size:.0f}", f"release: {least:.0f}", "no less", size >= least
    )


def real_fits(bench: Bench) -> Iterator[Line]:
    entries = json.loads((bench.data / "fits" / "fits.json").read_text())
    fits = [entry["study"] for entry in entries.values()]
    older = [NIST, *map(studies.without_levels, fits)]
    release = bench.release.infer(older, RELEASE_FIT_LIMIT_S)[1:]

    def summary(runs: list[Inference]) -> str:
        worst, name = max(zip(runs, entries, strict=True), key=lambda pair: pair[0].cpu_s)
        consistent = sum(run.verdict == "consistent" for run in runs)
        middle = median(run.cpu_s for run in runs)
        stopped = sum(run.verdict == "stopped" for run in runs)
        slowest = f"{stopped} stopped at {worst.cpu_s:.0f}" if stopped else f"{name} {_cpu(worst)}"
        return f"median {middle:.2f} CPU-s; {slowest}; {consistent} consistent"

    for state in ("new", "cached"):
        ours = bench.ours.infer([NIST, *fits])[1:]
        times = [run.cpu_s for run in ours]
        yield Line(
            f"{len(fits)} real fits, formulas {state}",
            summary(ours),
            f"release: {summary(release)}" if state == "new" else "",
            "median 0.5, none over 20",
            median(times) <= 0.5 and max(times) <= 20,
        )


def sizes(bench: Bench) -> Iterator[Line]:
    families: dict[str, tuple[Callable[[int], studies.Study], int]] = {
        "parameters": (partial(studies.rippled_decay, points=200), 20),
        "points": (partial(studies.rippled_decay, 2), 20_000),
        "rows of bars": (partial(studies.table_of_bars, folder=bench.scratch), 500),
    }
    for name, (make, size) in families.items():
        small, large = make(size // 10), make(size)
        _, tenth, ours = bench.ours.infer([small, small, large])
        _, release = bench.release.infer([NIST, large], RELEASE_SIZE_LIMIT_S)
        is_done = ours.verdict == "consistent"
        beside = f"release: {_cpu(release)}"
        yield Line(f"{size:,} {name}", _cpu(ours), beside, "20 CPU-s", is_done and ours.cpu_s <= 20)
        if name != "parameters":
            growth = ours.cpu_s / tenth.cpu_s
            beside = f"{size // 10:,} {name}: {_cpu(tenth)}"
            yield Line("their growth", f"{growth:.1f} times", beside, "10 times", growth <= 10)


def ode(bench: Bench) -> Iterator[Line]:
    ours, closed = bench.ours.infer([*studies.two_compartments()] * 2)[2:]
    costs = Cost(*ours[:2]), Cost(*closed[:2])
    yield _ratio("a two-compartment ODE", *costs, "closed form", 5)
    if not (ours.mean and closed.mean):
        yield Line("its posterior", ours.verdict, closed.verdict, "the same", False)
        return
    shift = np.abs(np.subtract(ours.mean, closed.mean) / closed.sd).max()
    stretch = np.abs(np.divide(ours.sd, closed.sd) - 1).max()
    figure = f"means within {shift:.2g} sd, sds within {stretch:.1%}"
    yield Line("its posterior", figure, "closed form", "0.1 sd, 10%", max(shift, stretch) <= 0.1)


def rates(bench: Bench) -> Iterator[Line]:
    def cost(version: Version) -> Cost:
        options = "--coverage", "2 sigma"
        bench.command(version, "rates", ROOT / "examples" / "rates" / "methane.csv", *options)
        table = bench.data / "rates" / "published_arrhenius.csv"
        return bench.command(version, "rates", table, *options)

    yield _ratio("316 rate rows", cost(bench.ours), cost(bench.release), "release", 0.5)


def paper(bench: Bench) -> Iterator[Line]:
    from solvers import tail_errors

    def cost(version: Version) -> Cost:
        bench.command(version, "paper")
        return bench.command(version, "paper")

    yield _ratio("the whole paper", cost(bench.ours), cost(bench.release), "release", 0.75)
    worst = max(error for _, _, error, _ in tail_errors())
    figure = f"within {worst:.4f}"
    yield Line("its tail probabilities", figure, "a brute-force grid", "0.002", worst <= 0.002)


ROWS = {row.__name__: row for row in (command, second_call, real_fits, sizes, ode, rates, paper)}
NEED_DATA = ("real_fits", "rates")
