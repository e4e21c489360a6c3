"""`datafree.propagate`: in this process, with the numbers of the command of that name."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.kinetics.propagation.conditions import Conditions, read_conditions
from datafree.kinetics.propagation.export import check_writable, write_mechanisms, write_results
from datafree.kinetics.propagation.plan import (
    TrialPlan,
    batch_count,
    expected_s,
    make_plan,
    run_batch,
    run_original,
)
from datafree.kinetics.propagation.results import Delays, describe
from datafree.kinetics.propagation.summary import BANDS, Simulated, summarise
from datafree.kinetics.rates.api import Rates
from datafree.kinetics.rates.outputs import DELAYS, MECHANISMS, RATES, REPORT
from datafree.kinetics.rates.results import read_results
from datafree.results.easel import drawing
from datafree.runs.folder import OutputFolder
from datafree.study.documents import check
from datafree.support.files import digest, plain, user_path
from datafree.support.guest import as_guest
from datafree.support.parallel import map_on_cores

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Request:
    """A plan, with the files that it was made from."""

    plan: TrialPlan
    source: Path  # what messages call the conditions
    files: dict[str, Path]

    @classmethod
    def checked(
        cls, rates: Rates | PathLike, conditions: PathLike | Mapping[str, Any]
    ) -> "Request":
        files = {}
        if isinstance(rates, Rates):
            outcomes = rates.rows
        else:
            given = user_path(rates)
            files["results"] = given if given.is_file() else given / RATES[0]
            outcomes = read_results(files["results"]).rows
        if isinstance(conditions, Mapping):
            source = Path("conditions")
            read = check(Conditions, plain(dict(conditions)), source)
        else:
            source = files["conditions"] = user_path(conditions)
            read = read_conditions(source)
        plan = make_plan(outcomes, read, source)
        check_writable(plan, source)
        return cls(plan, source, files)

    @property
    def settings(self) -> dict[str, str]:
        """Each file, and a digest of its content."""
        paths = {name: str(path.absolute()) for name, path in self.files.items()}
        digests = {f"{name}_digest": digest(path.read_bytes()) for name, path in self.files.items()}
        return paths | digests | {"mechanism_digest": self.plan.mechanism_digest}

    def output_folder(self, path: Path) -> OutputFolder:
        mechanism = Path(self.plan.conditions.mechanism_file(self.plan.folder))
        inputs = [*self.files.values(), mechanism]
        return OutputFolder(path, "propagate", (*DELAYS, MECHANISMS, REPORT), inputs)

    def run(self, cores: int | None) -> "Propagation":
        plan, count, settings = self.plan, batch_count(self.plan), self.settings
        original = run_original(plan, str(self.source))
        work = partial(run_batch, plan, count=count)
        batches = map_on_cores(work, range(count), cores, expected_s(plan), "samples")
        simulated = Simulated.gather(plan, original, batches)
        return Propagation(self, simulated, summarise(simulated, settings))


@dataclass(frozen=True, repr=False)
class Propagation:
    """`results` is the content of `delays.json`, whose keys can be looked up here too."""

    request: Request
    simulated: Simulated
    delays: Delays

    @cached_property
    def results(self) -> dict[str, Any]:
        return self.delays.content

    def __getitem__(self, key: str) -> Any:
        return self.results[key]

    @property
    @as_guest()
    def bands(self) -> "pd.DataFrame":
        """A row for each state: the central values, each band in SI units, and the budget."""
        import pandas as pd

        places, keys = self.request.plan.conditions.places, ("low", "median", "high", "sd_ln")
        return pd.DataFrame(
            place
            | {key: state[key] for key in ("original", "published")}
            | {f"{band}_{key}": state[band][key] for band in BANDS for key in keys}
            | state["budget"]
            for place, state in zip(places, self["states"], strict=True)
        )

    @drawing()
    def plot(self) -> "Figure":
        """The report's figure of the bands and their budgets."""
        from datafree.kinetics.propagation.report import band_figure

        return band_figure(self.delays)

    @drawing()
    def write(self, folder: Path) -> None:
        from datafree.kinetics.propagation.report import write_report

        write_results(folder, self.simulated, self.delays)
        write_mechanisms(folder / MECHANISMS, self.request.plan)
        write_report(folder / REPORT, self.delays)

    @as_guest()
    def save(self, folder: PathLike) -> None:
        """Write what `datafree propagate` writes."""
        with self.request.output_folder(user_path(folder)).local_run() as owned:
            self.write(owned)

    @as_guest()
    def __repr__(self) -> str:
        return describe(self.delays)


@as_guest()
def propagate(
    rates: Rates | PathLike, conditions: PathLike | Mapping[str, Any], *, cores: int | None = None
) -> Propagation:
    """Carry the result of `infer_rates`, or a folder of `datafree rates`, through a mechanism.

    `conditions` is a file, or a dict with the same keys. Bad input raises `InputError`.
    """
    return Request.checked(rates, conditions).run(cores)
