"""Each speed target, measured. A row's function yields the lines that it adds to the table."""

import multiprocessing
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np

import datafree
from benchmarks import ROOT
from benchmarks.kinetics.ffcm2 import write_factors
from benchmarks.kinetics.propagation import HEXANE
from benchmarks.speed import features, studies, whole_workflow

NIST = ROOT / "examples" / "nist" / "study.yaml"
FLOOR = "import numpy, numba, pandas, matplotlib.pyplot"
CORES = 2
REPEATS = 5
PAPER_FLOOR_JOBS = 99
LIMIT_CPU_S = 60  # after which a study is stopped
LINEAR_REGRESSIONS = 8
METHANE = {"CH4": 1, "O2": 2, "N2": 7.52}


class Line(NamedTuple):
    work: str
    measured: str
    beside: str
    target: str = ""
    met: bool | None = None


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float

    def __str__(self) -> str:
        return f"{self.wall_s:.3g} s ({self.cpu_s:.3g} CPU-s)"


def _cpu_of_children_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _python(*arguments: object) -> Cost:
    """Of the interpreter with these arguments, and of every process that it waits for."""
    cpu_before_s, started = _cpu_of_children_s(), time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return Cost(time.perf_counter() - started, _cpu_of_children_s() - cpu_before_s)


def _median(costs: list[Cost]) -> Cost:
    return Cost(*np.median(costs, axis=0))


@dataclass(frozen=True)
class Bench:
    scratch: Path
    data: Path | None

    def floor(self) -> Cost:
        """Time the bare imports. Each row does so anew, since a machine's speed drifts."""
        return _median([_python("-c", FLOOR) for _ in range(REPEATS)])

    def run_nist(self) -> Cost:
        return self.command("run", NIST)

    def command(self, *arguments: object) -> Cost:
        out = mkdtemp(dir=self.scratch)
        return _python("-m", "datafree", *arguments, "--cores", CORES, "--out", out)


def _infer(study: studies.Study) -> tuple[float, str]:
    """The CPU seconds on one core, and the verdict."""
    started = time.process_time()
    verdict = datafree.infer(study, cores=1).verdict
    return time.process_time() - started, verdict


def _infer_within_limit(study: studies.Study) -> tuple[float, str]:
    """In a copy of this process, which the limit's signal ends."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def work() -> None:
        signal.setitimer(signal.ITIMER_PROF, LIMIT_CPU_S)
        results.put(_infer(study))

    process = context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode == -signal.SIGPROF:
        return LIMIT_CPU_S, "stopped"
    return (np.nan, "failed") if process.exitcode else results.get()


def _against_floor(work: str, cost: Cost, floor: Cost, most: float) -> Line:
    ratio = cost.wall_s / floor.wall_s
    measured = f"{cost}: {ratio:.2f} times"
    return Line(work, measured, f"the floor: {floor}", f"{most} times", ratio <= most)


def _consistent_within(work: str, study: studies.Study, beside: str, most_s: float) -> Line:
    cpu_s, verdict = _infer_within_limit(study)
    is_met = verdict == "consistent" and cpu_s <= most_s
    return Line(work, f"{cpu_s:.3g} CPU-s, {verdict}", beside, f"{most_s} CPU-s", is_met)


def first(bench: Bench) -> Iterator[Line]:
    """It is the first row, so the cache is still empty."""
    floor = bench.floor()
    yield _against_floor("the first study on a machine", bench.run_nist(), floor, 12)


def later(bench: Bench) -> Iterator[Line]:
    bench.run_nist()
    cost = _median([bench.run_nist() for _ in range(REPEATS)])
    yield _against_floor("a later study, with its report", cost, bench.floor(), 2.0)


def paper(bench: Bench) -> Iterator[Line]:
    whole_workflow.paper(CORES, chains=2)  # This compiles its kernels.
    seconds = whole_workflow.paper(CORES)
    floor_s = whole_workflow.floor(CORES, PAPER_FLOOR_JOBS)
    yield Line(
        "the whole paper, as 50 chain jobs",
        f"{seconds:.3g} s: {seconds / floor_s:.2f} times",
        f"{PAPER_FLOOR_JOBS} jobs that import NumPy and numba: {floor_s:.3g} s",
        "1.45 times",
        seconds / floor_s <= 1.45,
    )


def odes(bench: Bench) -> Iterator[Line]:
    """Each time includes compiling the study's own equations, but not the solvers."""
    for saturates in (False, True):
        _infer(studies.chain_as_ode(3, saturates))
    beside = f"30 states in closed form: {_infer(studies.chain_in_closed_form(30))[0]:.3g} CPU-s"
    for states, saturates, most_s in ((30, False, 3), (10, True, 6), (30, True, 20)):
        work = f"a {'nonlinear' if saturates else 'linear'} ODE of {states} states"
        yield _consistent_within(work, studies.chain_as_ode(states, saturates), beside, most_s)


def experiments(bench: Bench) -> Iterator[Line]:
    for work, make, most_s in (
        ("100 experiments", studies.one_rate, 10),
        ("41 parameters among 40 experiments", studies.one_slope, 8),
    ):
        _infer(make(2))
        beside = f"two of them: {_infer(make(2))[0]:.3g} CPU-s"
        yield _consistent_within(work, make(), beside, most_s)


def linear(bench: Bench) -> Iterator[Line]:
    _infer(studies.linear_regression(LINEAR_REGRESSIONS))
    runs = [_infer_within_limit(studies.linear_regression(k)) for k in range(LINEAR_REGRESSIONS)]
    times_s, found = zip(*runs, strict=True)
    consistent = found.count("consistent")
    yield Line(
        "a linear regression on three inputs, with means, sds and R²",
        f"{np.median(times_s):.3g} CPU-s at the median, and {max(times_s):.3g} at worst",
        f"{consistent} of {len(runs)} are consistent",
        "1.5 CPU-s",
        consistent == len(runs) and max(times_s) <= 1.5,
    )


def coefficients(bench: Bench) -> Iterator[Line]:
    small = studies.logistic_table(6, 1000)
    _infer(small)
    beside = f"6 and a thousand: {_infer(small)[0]:.3g} CPU-s"
    large = studies.logistic_table(60, 10**6)
    yield _consistent_within("60 coefficients and a million subjects", large, beside, 5)


def _plain_delay_cpu_s(mechanism: Path) -> float:
    import cantera

    gas = cantera.Solution(mechanism)
    gas.TPX = 1400, 10 * cantera.one_atm, METHANE
    reactor = cantera.IdealGasConstPressureReactor(gas, clone=False)
    network, started = cantera.ReactorNet([reactor]), time.process_time()
    while reactor.T < 1800:
        network.step()
    return time.process_time() - started


def band(bench: Bench) -> Iterator[Line]:
    if bench.data:
        yield _ffcm2_band(bench.data.resolve() / "mechanisms" / "ffcm2", bench.scratch)
    rates = datafree.infer_rates(ROOT / "examples/rates/methane.csv", coverage="2 sigma", cores=1)
    started = time.process_time()
    datafree.propagate(rates, HEXANE | {"temperatures": 1100, "pressures": "15 atm"}, cores=1)
    cpu_s = time.process_time() - started
    yield Line("a band on n-hexane's delay, with 1,268 species", f"{cpu_s:.3g} CPU-s", "")


def _ffcm2_band(folder: Path, scratch: Path) -> Line:
    table = scratch / "factors.csv"
    write_factors(folder, table)
    rates = datafree.infer_rates(table, coverage="2 sigma", cores=1)
    conditions = {
        "mechanism": str(folder / "mechanism.yaml"),
        "mixture": METHANE,
        "reactor": "constant_pressure",
        "ignition": {"temperature_rise": 400},
        "temperatures": 1400,
        "pressures": "10 atm",
    }
    started = time.process_time()
    result = datafree.propagate(rates, conditions, cores=1)
    cpu_s = time.process_time() - started
    error = result["states"][0]["joint"]["monte_carlo_error"]["sd_ln"]
    peer_s = _plain_delay_cpu_s(folder / "mechanism.yaml")
    return Line(
        "a band on FFCM-2's methane delay, at one state",
        f"{cpu_s:.3g} CPU-s, for a Monte Carlo error of {error:.2g} in the sd of ln τ",
        f"one delay by Cantera's defaults: {peer_s:.2g} CPU-s",
        "12 CPU-s",
        cpu_s <= 12,
    )


def verdicts(bench: Bench) -> Iterator[Line]:
    _infer(studies.chain_in_closed_form(3))
    beside = f"the floor: {bench.floor().cpu_s:.3g} CPU-s"
    cases = {
        "mixed units": studies.mixed_units(),
        "clustered errors": studies.clustered_errors(),
        "a mistyped bar among 8": studies.mistyped_bar(),
        "a mistyped bar among 60": studies.mistyped_bar(60, 10**6),
    }
    for name, study in cases.items():
        cpu_s, verdict = _infer_within_limit(study)
        work, is_met = f"a verdict on {name}", verdict != "consistent" and cpu_s <= 8
        yield Line(work, f"{cpu_s:.3g} CPU-s, {verdict}", beside, "8 CPU-s", is_met)


def meta(bench: Bench) -> Iterator[Line]:
    def cost(count: int) -> Cost:
        return bench.command(*features.meta_analysis(bench.scratch, count).command)

    few, many = _median([cost(20) for _ in range(REPEATS)]), cost(500)
    yield _against_floor("a meta-analysis of 20 studies", few, bench.floor(), 4)
    yield Line("one of 500 studies", str(many), f"20: {few}", "60 CPU-s", many.cpu_s <= 60)


def sizes(bench: Bench) -> Iterator[Line]:
    """Each feature at its usual size and at ten times that, in Python and as a command."""
    for name, (make, usual) in features.FEATURES.items():
        make(bench.scratch, **usual).in_python()  # This compiles its kernels.
        for times in (1, 10):
            size = {key: times * count for key, count in usual.items()}
            work = make(bench.scratch, **size)
            started = time.process_time()
            outcome = work.in_python()
            cpu_s = time.process_time() - started
            yield Line(
                f"{name}: " + ", ".join(f"{count:,} {key}" for key, count in size.items()),
                f"{cpu_s:.3g} CPU-s in Python, {outcome}",
                f"the command, with its report: {bench.command(*work.command)}",
            )


def page(bench: Bench) -> Iterator[Line]:
    """Times are from an action in the browser until its outcome is in the document."""
    from helpers.browser import Tab, chromium, serving

    def seconds(action: Callable[[], object], selector: str) -> float:
        started = time.perf_counter()
        action()
        tab.page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
        return time.perf_counter() - started

    for example in ("nist/study.yaml", "pasted/regression.yaml", "pasted/survival.yaml"):
        datafree.infer(NIST.parents[1] / example)  # The page finds its kernels compiled.
    times = []
    with chromium() as window:
        for seed in range(REPEATS):
            table = features.odds_ratios(terms=10, subjects=2000, seed=seed)
            started = time.perf_counter()
            with serving(bench.scratch) as server:
                tab = Tab(window, server.address)
                up = time.perf_counter() - started
                shown = seconds(partial(tab.paste, table), ".cells")
                tab.fill({"Subjects in all": "2000"})
                words = seconds(tab.button("Run").click, ".answer table")
                times.append([up, shown, words, words + seconds(bool, ".answer img")])
                tab.page.close()
    works = ("the page is up", "it shows a pasted table", "a regression's matrix", "and its figure")
    for work, own, most in zip(works, np.transpose(times), (3, 1, 3, 3), strict=True):
        median = np.median(own)
        yield Line(
            work, f"{median:.2g} s", f"at worst {max(own):.2g} s", f"{most} s", median <= most
        )


_IN_ORDER = [first, later, paper, odes, experiments, linear, coefficients, band, verdicts, meta]
_IN_ORDER += [sizes, page]
ROWS = {row.__name__: row for row in _IN_ORDER}
