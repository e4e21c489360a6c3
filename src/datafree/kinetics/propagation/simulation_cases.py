"""The simulation cases of a propagation: a grid of mixtures and states, and measured points."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cantera as ct

from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.chemistry.setups import mole_fractions, read_apparatus, species_name
from datafree.kinetics.keys import Mixture, Profile
from datafree.kinetics.measurements.compression_checks import checked_compression
from datafree.kinetics.measurements.reading import read_measurements
from datafree.kinetics.measurements.series import Measurements, Point, Series
from datafree.kinetics.measurements.translation import NotSimulatedError, at_equivalence_ratio
from datafree.kinetics.propagation.conditions import Conditions, FuelAndOxidiser
from datafree.kinetics.propagation.prior import BATHS
from datafree.support.errors import InputError

Labels = dict[str, str | float]  # cells that say which case it is, by keys of `PredictedState`


class SimulationCase(NamedTuple):
    """One number to predict: the point at which it is simulated, and its cells in the results."""

    point: Point
    labels: Labels
    most: float  # that its value can be


def _upper_bound(point: Point, gas: ct.Solution) -> float:
    """The greatest mole fraction that a point's atoms allow, or infinity for another observable.

    The species is made until an element runs out, and is then diluted by the bath gases alone.
    """
    if not point.species:
        return math.inf
    atoms = gas.species(point.species).composition
    supplies = (
        sum(x * gas.n_atoms(name, element) for name, x in point.mixture.items()) / count
        for element, count in atoms.items()
    )
    bath = sum(
        x
        for name, x in point.mixture.items()
        if name.upper() in BATHS and atoms.keys().isdisjoint(gas.species(name).composition)
    )
    return (made := min(supplies)) / (made + bath) if bath else 1.0


def _labels(point: Point) -> Labels:
    """The cells that give a point's state, and what is observed if that is a mole fraction."""
    labels: Labels = {"temperature_k": point.temperature_k, "pressure_pa": point.pressure_pa}
    if point.species:
        labels["residence_time_s" if point.apparatus.residence_time else "time_s"] = point.time_s
        labels["species"] = point.species
    if point.equivalence_ratio is not None:
        labels["equivalence_ratio"] = point.equivalence_ratio
    if point.compressed:
        labels["compressed_k"], labels["compressed_pa"] = point.compressed
    if history := point.apparatus.volume_history:
        labels["history_ends_s"] = history.times_s[-1]
    return labels


def mixture_text(mixture: Mixture) -> str:
    """A mixture as text, such as `H2: 0.02, O2: 0.01`."""
    if isinstance(mixture, str):
        return mixture
    return ", ".join(f"{name}: {amount:.4g}" for name, amount in mixture.items())


def measured_labels(series: Series, point: Point) -> Labels:
    """The cells of a measured point: its state, its mixture, its origin and its value."""
    labels = _labels(point) | {"mixture": mixture_text(point.mixture)}
    labels |= {"source": series.source, "series": series.name, "where": point.where}
    labels["correlated" if series.projection else "measured"] = point.value
    if point.stated_sd:
        labels["measured_sd"] = point.stated_sd
    return labels


def _mixtures(conditions: Conditions, gas: ct.Solution) -> Iterator[tuple[Mixture, Labels]]:
    """Yield each mixture of the conditions, with the labels that tell it from the others."""
    given = conditions.mixtures
    if isinstance(given, FuelAndOxidiser):
        for ratio in given.equivalence_ratios:
            try:
                mixture = at_equivalence_ratio(gas, given.fuel, given.oxidiser, ratio)
            except ValueError as error:
                raise InputError(f"mixtures: {error}") from None
            yield mixture, {"mixture": mixture_text(mixture), "equivalence_ratio": ratio}
    elif given:
        for each in given:
            yield each, {"mixture": mixture_text(each)}
    else:
        yield conditions.mixture, {}


def measurements_for(conditions: Conditions, folder: Path, mechanism: Mechanism) -> Measurements:
    """Read the measurements that the conditions name, and keep those of the run's observable.

    A run has one observable. If the conditions leave it open, it is the first series'.
    """
    if not conditions.measurements:
        return Measurements([], [])
    found = read_measurements(conditions.measurements, folder, mechanism, conditions.species)
    is_open = not conditions.states and "observable" not in conditions.model_fields_set
    wanted = found.series[0].quantity if is_open and found.series else conditions.quantity
    reason = "needs a run with `observable` set to {}".format
    kept = found.without(
        {n: reason(each.quantity) for n in range(len(each.points)) if each.quantity != wanted}
        for each in found.series
    )
    kept.refuse_if_empty()
    kept.set_transport(conditions.transport)
    return kept


def _grid(conditions: Conditions, folder: Path, gas: ct.Solution) -> Iterator[SimulationCase]:
    """Yield every mixture at every state, and for a mole fraction each species at each time."""
    apparatus = read_apparatus(conditions, folder)
    key = "species" if conditions.predicted else "observable.species"
    observed: list[object] = []
    for each in conditions.profiles:
        name = species_name(gas, conditions.species.get(each.species, each.species), key)
        in_time = [Profile(species=name, times=[time_s]) for time_s in each.times]
        observed += in_time or [Profile(species=name)]
    for (mixture, labels), (kelvin, pascals), observable in product(
        _mixtures(conditions, gas), conditions.states, observed or [conditions.observable]
    ):
        mole_fractions(gas, mixture)
        point = Point(
            where="",
            temperature_k=kelvin,
            pressure_pa=pascals,
            mixture=gas.mole_fraction_dict(),
            apparatus=apparatus.model_copy(update={"observable": observable}),
            value=math.nan,
        )
        if conditions.volume_history:
            try:
                point.compressed = checked_compression(point, gas)
            except NotSimulatedError as error:
                raise InputError(f"volume_history: {error}") from None
        yield SimulationCase(point, _labels(point) | labels, _upper_bound(point, gas))


def simulation_cases(
    conditions: Conditions, folder: Path, measurements: Measurements, gas: ct.Solution
) -> list[SimulationCase]:
    """The cases to simulate: those of the conditions' grid, and then each measured point."""
    return list(_grid(conditions, folder, gas)) + [
        SimulationCase(point, measured_labels(series, point), _upper_bound(point, gas))
        for series in measurements.series
        for point in series.points
    ]
