"""The tables and mechanisms that `datafree propagate` writes."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from datafree.kinetics.chemistry.mechanism import Changes
from datafree.kinetics.chemistry.writing import SUFFIXES, UnwritableError, write_mechanism
from datafree.kinetics.outputs import CANDIDATES, DELAYS, MECHANISMS
from datafree.kinetics.propagation.conditions import MOST_SAMPLES
from datafree.kinetics.propagation.plan import PropagationPlan
from datafree.kinetics.propagation.published import COVARIANCE_COLUMNS, PARAMETERS
from datafree.kinetics.propagation.results import OBSERVED, Delays, MatchedRow, RankedCandidate
from datafree.kinetics.propagation.simulated import Simulated
from datafree.support.errors import InputError
from datafree.support.files import write_csv, write_json

LABEL_COLUMNS = {"temperature_k": "T_K", "pressure_pa": "P_Pa"}
# A covariance below this fraction of the product of the prior's sds is rounding.
NEGLIGIBLE = 1e-8
ROWS_AT_ONCE = 200
# In reactions, of all the samples. Cantera keeps 12 kB for good of each that it reads from a file.
MOST_READ_BACK = 20_000


def _covariances(plan: PropagationPlan) -> Iterator[list[Any]]:
    """Yield the lines of `reaction_covariances.csv`: the covariance of the rate perturbations.

    They are the upper triangle's entries that are not zero, and a zero for each exact rate.
    """
    distribution = plan.distributions["joint"]
    labels = [(plan.number(p), plan.name(p), each) for p in plan.parts for each in PARAMETERS]
    sds = np.sqrt(distribution.covariance_factor.power(2).sum(axis=1))
    for exact in np.flatnonzero(~sds.reshape(-1, 3).any(axis=1)):
        yield [*labels[3 * exact] * 2, 0.0]
    free = np.flatnonzero(sds)
    for start in range(0, len(free), ROWS_AT_ONCE):
        rows = free[start : start + ROWS_AT_ONCE]
        units = np.equal.outer(rows, range(len(sds))).reshape(len(rows), -1, 3).astype(float)
        for first, row in zip(
            rows, distribution.covariances(units).reshape(len(rows), -1), strict=True
        ):
            kept = np.flatnonzero(np.abs(row) > NEGLIGIBLE * sds[first] * sds)
            yield from (
                [*labels[first], *labels[other], row[other]] for other in kept[kept >= first]
            )


def write_results(summarised: tuple[Simulated, Delays], folder: Path) -> None:
    """Write `delays.json`, and CSV tables of simulations, rates, covariances and sensitivities."""
    results_file, runs_file, matches_file, covariance_file, slopes_file = (
        folder / name for name in DELAYS
    )
    simulated, results = summarised
    plan = simulated.plan
    keys = dict.fromkeys(key for labels in plan.outputs for key in labels)
    where = [LABEL_COLUMNS.get(key, key) for key in keys]
    outputs = [keys | labels for labels in plan.outputs]
    value = OBSERVED[results.observable].column
    runs = (
        [kind, number or None, *labels.values(), found, failure]
        for (kind, number), run in simulated.runs.items()
        for labels, found, failure in zip(outputs, *run, strict=True)
    )
    write_csv(runs_file, ("rates", "number", *where, value, "failure"), runs)

    matches = ([value for _, value in match] for match in results.matches)
    write_csv(matches_file, list(MatchedRow.model_fields), matches)
    write_csv(covariance_file, COVARIANCE_COLUMNS, _covariances(plan))

    variances = simulated.variances["joint"]
    slopes = (
        [*labels.values(), plan.number(part), plan.name(part), *slope, variance]
        for labels, row, by_part in zip(outputs, simulated.slopes.tolist(), variances, strict=True)
        for part, slope, variance in zip(plan.parts, row, by_part, strict=True)
    )
    header = (*where, "number", "reaction", *(f"d_{name}" for name in PARAMETERS), "variance")
    write_csv(slopes_file, header, slopes)
    if plan.candidates:
        columns = [LABEL_COLUMNS.get(key, key) for key in RankedCandidate.model_fields]
        ranked = ([rank, *dict(each).values()] for rank, each in enumerate(results.candidates, 1))
        write_csv(folder / CANDIDATES, ["rank", *columns], ranked)
    write_json(results_file, results.content)


def write_mechanisms(plan: PropagationPlan, folder: Path, most_samples: int = MOST_SAMPLES) -> None:
    """Write mechanism files for use elsewhere: one with the mean rates, and some with draws."""
    conditions, form = plan.conditions, plan.conditions.mechanism_format
    mechanism = plan.central_mechanism(conditions, plan.folder, transport=True)

    def write(name: str, changes: Changes, is_checked: bool = True) -> None:
        """Write one mechanism file. A format that cannot hold it raises an `InputError`."""
        try:
            path = folder / MECHANISMS / (name + SUFFIXES[form])
            write_mechanism(mechanism, changes, path, conditions.mechanism, is_checked)
        except UnwritableError as error:
            cause = f"{conditions.mechanism} cannot be written as {form}: {error}"
            raise InputError(f"mechanism_format: {cause}") from None

    write("published", {})
    numbers = range(1, min(conditions.write_mechanisms, most_samples) + 1)
    for number, perturbations in zip(
        numbers, plan.distributions["joint"].perturbations(numbers), strict=True
    ):
        is_checked = (number - 1) * len(plan.channels) < MOST_READ_BACK
        write(f"sample_{number:04}", plan.changes(perturbations), is_checked)


def check_writable(plan: PropagationPlan, source: Path) -> None:
    """Write trial mechanism files, to refuse an unsuitable format before anything is simulated."""
    with TemporaryDirectory() as folder:
        try:
            write_mechanisms(plan, Path(folder), most_samples=1)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
