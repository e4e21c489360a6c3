"""The file that tells `datafree constrain` which mechanism to compare with which measurements."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datafree.kinetics.chemistry.mechanism import locate_file
from datafree.kinetics.chemistry.setups import load_mechanism, mole_fractions, observe
from datafree.kinetics.constraining.calibration_problem import CalibrationProblem
from datafree.kinetics.constraining.results import Constrained
from datafree.kinetics.keys import Transport
from datafree.kinetics.measurements.condition_errors import with_condition_errors
from datafree.kinetics.measurements.reading import (
    MeasurementEntries,
    measurement_files,
    merged,
    read_measurements,
)
from datafree.kinetics.measurements.series import Measurements, Series
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.propagation.posterior import (
    HasRows,
    PathLike,
    open_rates,
    rate_files,
    with_recorded_keys,
)
from datafree.kinetics.propagation.prior import make_prior
from datafree.study.documents import check
from datafree.study.yaml_files import read_yaml
from datafree.support.errors import InputError
from datafree.support.files import plain, user_path

MOST_POINTS = 20_000


class Targets(RateKeys):
    """The measurements that `datafree constrain` fits, and the mechanism whose rates it adjusts."""

    measurements: MeasurementEntries
    transport: Transport = "multicomponent"


def _usable(read: Measurements) -> list[Series]:
    """The series of measurements to fit, sorted by source and observable.

    An `InputError` is raised if there are no points, or too many.
    """
    read.refuse_if_empty()
    if (count := len(read.points)) > MOST_POINTS:
        raise InputError(f"measurements: {count:,} points are over the limit of {MOST_POINTS:,}")
    return sorted(read.series, key=lambda each: (each.source, each.kind, each.name))


def _problem(
    rates: HasRows | PathLike | None, targets: Targets, source: Path, cores: int | None
) -> CalibrationProblem:
    """Set up a calibration: load the mechanism and the measurements, and build the rates' prior.

    If `rates` is the result of an earlier calibration, its measurements are fitted again, and share
    their sources' errors with the new ones.
    """
    known = open_rates(rates)
    files = rate_files(rates)
    folder = source.resolve().parent
    if known.record:
        targets = with_recorded_keys(known.record, targets)
    keys = RateKeys(**{key: value for key, value in targets if key in RateKeys.model_fields})
    mechanism = load_mechanism(keys, folder)
    read = read_measurements(targets.measurements, folder, mechanism, keys.species, cores)
    read.set_transport(targets.transport)
    read = with_condition_errors(read, keys, folder, cores)
    if earlier := known.record:
        if not isinstance(earlier, Constrained):
            earlier = Constrained.model_validate_json(files["constraint"].read_bytes())
        read = merged(Measurements([*earlier.series], []), read)

    series = _usable(read)
    for each in series:  # Refuse now a reactor or flame that cannot be set up.
        observe(mechanism, each.points[0].apparatus, each.points[0].mixture)
    mixtures = Counter(tuple(point.mixture.items()) for each in series for point in each.points)
    bath = dict(mixtures.most_common(1)[0][0])
    fractions = mole_fractions(mechanism.gas, bath)
    prior = make_prior(known.rows, keys, mechanism, fractions, samples=1, folder=folder)
    inputs = [*files.values(), *measurement_files(targets.measurements, folder)]
    if keys.covariance:
        inputs.append(folder / user_path(keys.covariance))
    inputs += filter(Path.is_file, (source, locate_file(keys.mechanism, folder)))
    return CalibrationProblem(
        keys=keys,
        folder=folder,
        files=inputs,
        rows=known.rows,
        prior=prior,
        bath=bath,
        series=series,
        left_out=read.left_out,
    )


def read_problem(
    rates: HasRows | PathLike | None, targets: PathLike | Mapping[str, Any], cores: int | None = 1
) -> CalibrationProblem:
    """Read and check published rates and the measurements to fit, as a calibration problem.

    `targets` names the mechanism and the measurements. It is a file, or a dict with the same keys.
    Bad input raises an `InputError`.
    """
    source = Path("targets") if isinstance(targets, Mapping) else user_path(targets)
    content = plain(dict(targets)) if isinstance(targets, Mapping) else read_yaml(source)
    read = check(Targets, content, source)
    try:
        return _problem(rates, read, source, cores)
    except InputError as error:
        is_of_a_key = str(error).partition(":")[0].partition(".")[0] in Targets.model_fields
        raise InputError(f"{source}: {error}" if is_of_a_key else str(error)) from None
