"""The tables and mechanisms that `datafree propagate` writes."""

import re
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.chemkin import within_columns
from datafree.kinetics.chemistry.mechanism import (
    Changes,
    Mechanism,
    cantera_message,
    load_gas,
)
from datafree.kinetics.propagation.conditions import MOST_SAMPLES
from datafree.kinetics.propagation.plan import PropagationPlan
from datafree.kinetics.propagation.published import COVARIANCE_COLUMNS, PARAMETERS
from datafree.kinetics.propagation.results import OBSERVED, Delays, MatchedRow
from datafree.kinetics.propagation.simulated import Simulated
from datafree.kinetics.rates.outputs import DELAYS
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import write_csv, write_text, writing

SUFFIXES = {"yaml": ".yaml", "chemkin": ".inp"}
STATES = list(product((500.0, 1200.0, 2500.0), (1e3, 1e5, 1e7)))  # in K and Pa
# Cantera writes a Chemkin file's efficiencies to four digits.
WRITTEN_TOLERANCE = 1e-3


class UnwritableError(Exception):
    """The format cannot hold the mechanism."""


def _rates(gas: ct.Solution, mixture: dict[str, float]) -> Floats:
    """Every reaction's forward and reverse rates of progress, at a few temperatures and pressures.

    They serve to check that a written mechanism is read back with the same rates. The result has
    two rows for each of `STATES`, and a column for each reaction.
    """
    rates = []
    for state in STATES:
        gas.TPX = *state, mixture
        rates += [gas.forward_rates_of_progress, gas.reverse_rates_of_progress]
    return np.array(rates)


def _as_chemkin(gas: ct.Solution) -> tuple[str, str]:
    """The mechanism as the text of one Chemkin file, and as the YAML that this converts back to.

    The file includes the thermodynamic and transport data.
    """
    from cantera import ck2yaml

    with TemporaryDirectory() as folder, writing(f"a trial Chemkin file in {folder}"):
        written, converted = Path(folder, "mechanism.inp"), Path(folder, "mechanism.yaml")
        gas.write_chemkin(written, quiet=True)
        text = within_columns(written.read_text(encoding="utf-8"))
        written.write_text(text, encoding="utf-8")
        ck2yaml.convert(written, out_name=converted, quiet=True, permissive=True)
        return text, converted.read_text(encoding="utf-8")


def _text_and_copy(gas: ct.Solution, is_chemkin: bool) -> tuple[str, ct.Solution]:
    """Write a mechanism as Chemkin or YAML text; return that, and what Cantera reads back from it.

    The copy lets the caller check that the text keeps the rates. A failure raises an
    `UnwritableError`.
    """
    from cantera import ck2yaml

    try:
        text, as_yaml = _as_chemkin(gas) if is_chemkin else [gas.write_yaml(precision=17)] * 2
        with warnings.catch_warnings(action="ignore"):  # They were given for the original.
            copy = ct.Solution(yaml=as_yaml, transport_model=None)
    except (ct.CanteraError, ck2yaml.InputError, ValueError) as error:
        raise UnwritableError(cantera_message(error)[:300]) from None
    # Cantera stamps the time, and no two runs would give the same file.
    return re.sub(r"(?m)^(! )?date: .*\n", "", text, count=1), copy


def write_mechanism(mechanism: Mechanism, changes: Changes, path: Path, origin: str) -> None:
    """Write the mechanism with these changes of its rates, in the format of the path's suffix.

    The text is read back first. Unless it gives the simulated rates, an `UnwritableError` is raised
    and no file is left. `origin` names the original mechanism in the header.
    """
    # Unequal amounts of every species let each order and efficiency show.
    mixture = {name: 1.0 + index % 7 for index, name in enumerate(mechanism.gas.species_names)}
    mechanism.set_rates(changes)
    expected = _rates(mechanism.gas, mixture)
    mechanism.set_rates(changes, in_expressions=True)
    gas = mechanism.gas
    gas.update_user_header({"datafree": f"{path.stem}, from {origin}"})
    text, loaded = _text_and_copy(gas, path.suffix == SUFFIXES["chemkin"])
    if (loaded.n_reactions, {*loaded.species_names}) != (gas.n_reactions, {*mixture}):
        raise UnwritableError("it is read back with other species or reactions")
    is_same = np.isclose(
        _rates(loaded, mixture), expected, WRITTEN_TOLERANCE, 1e-200, equal_nan=True
    )
    if not is_same.all():
        equation = gas.reaction(int(is_same.all(axis=0).argmin())).equation
        raise UnwritableError(f"{equation} is read back with another rate")
    write_text(path, text)


LABEL_COLUMNS = {"temperature_k": "T_K", "pressure_pa": "P_Pa", "time_s": "time_s"}
# A covariance below this fraction of the product of the prior's sds is rounding.
NEGLIGIBLE = 1e-8
ROWS_AT_ONCE = 200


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


def write_results(folder: Path, simulated: Simulated, results: Delays) -> None:
    """Write `delays.json`, and CSV tables of simulations, rates, covariances and sensitivities."""
    results_file, runs_file, matches_file, covariance_file, slopes_file = (
        folder / name for name in DELAYS
    )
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
    results.write(results_file)


def write_mechanisms(folder: Path, plan: PropagationPlan, most_samples: int = MOST_SAMPLES) -> None:
    """Write mechanism files for use elsewhere: one with the mean rates, and some with draws."""
    conditions, form = plan.conditions, plan.conditions.mechanism_format
    # With the transport model that ignition does without and flames need.
    mechanism = Mechanism(load_gas(conditions.mechanism, plan.folder, conditions.phase, True))
    plan.centre(mechanism)

    def write(name: str, changes: Changes) -> None:
        """Write one mechanism file. A format that cannot hold it raises an `InputError`."""
        try:
            path = folder / (name + SUFFIXES[form])
            write_mechanism(mechanism, changes, path, conditions.mechanism)
        except UnwritableError as error:
            cause = f"{conditions.mechanism} cannot be written as {form}: {error}"
            raise InputError(f"mechanism_format: {cause}") from None

    write("published", {})
    numbers = range(1, min(conditions.write_mechanisms, most_samples) + 1)
    for number, perturbations in zip(
        numbers, plan.distributions["joint"].perturbations(numbers), strict=True
    ):
        write(f"sample_{number:04}", plan.changes(perturbations))


def check_writable(plan: PropagationPlan, source: Path) -> None:
    """Write trial mechanism files, to refuse an unsuitable format before anything is simulated."""
    with TemporaryDirectory() as folder:
        try:
            write_mechanisms(Path(folder), plan, most_samples=1)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
