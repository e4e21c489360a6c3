"""The jobs of the target `hydrogen`. Each takes its rule's settings, and its files by name."""

from pathlib import Path

from pydantic import validate_call

from datafree.reproductions import Named
from datafree.reproductions.hydrogen.settings import HydrogenSettings, Seeded, SimulationSettings
from datafree.support.files import load, read_json, save, write_csv, write_json


@validate_call
def rates(settings: Seeded, table_file: Path, outcomes_file: Path) -> None:
    """Write the hydrogen case study's table of rates; infer and save each row's uncertainty."""
    from datafree.kinetics.rates.columns import read_rates
    from datafree.kinetics.rates.inference import infer_row
    from datafree.kinetics.rates.table import read_entries
    from datafree.reproductions.hydrogen.cases import COLUMNS, table

    write_csv(table_file, COLUMNS, table())
    entries = read_entries(read_rates(table_file), coverage=None, conditional=False)
    save(outcomes_file, [infer_row(entry, i, settings.seed) for i, entry in enumerate(entries)])


@validate_call
def simulate(settings: SimulationSettings, outcomes_file: Path, results_file: Path) -> None:
    """Simulate the ignitions or the flames under one set of assumptions, and write their bands."""
    from datafree.reproductions.hydrogen.cases import CASES
    from datafree.reproductions.hydrogen.simulation import plan_of, simulate

    outcomes, case = load(outcomes_file), CASES[settings.case]
    plans = (plan_of(outcomes, case, each, settings.seed) for each in settings.experiments)
    write_json(results_file, [simulate(plan).content for plan in plans])


@validate_call
def constrain(
    settings: HydrogenSettings,
    outcomes_file: Path,
    table_file: Path,
    page_file: Path,
    recovery_file: Path,
) -> None:
    """Run the hydrogen case study's test of constraining a mechanism, and write its report.

    The rates are constrained by ignition delays in argon that are simulated from a known truth. The
    delays that they then predict in air are saved with the true ones.
    """
    from datafree.kinetics.constraining.report import write_report
    from datafree.kinetics.propagation.posterior import KnownRates
    from datafree.reproductions.hydrogen.cases import experiments
    from datafree.reproductions.hydrogen.constrained import recover
    from datafree.support.errors import RunError

    (in_air,) = experiments("ignition", settings.hydrogen)
    rates = KnownRates(load(outcomes_file))
    result, delays, truths = recover(rates, in_air, table_file, settings.seed)
    if not delays:
        raise RunError(" ".join(result.record.reasons))
    write_report(page_file, result.record)
    save(recovery_file, (delays.states, truths))


@validate_call
def gather(
    settings: HydrogenSettings,
    outcomes_file: Path,
    recovery_file: Path,
    results_files: list[Path],
    study_file: Path,
    bands_file: Path,
) -> None:
    """Collect the hydrogen case study's simulations for its report, and write `bands.csv`."""
    from datafree.kinetics.propagation.results import Delays
    from datafree.reproductions.hydrogen.report import gather, write_bands

    results = {
        (path.parent.name, path.stem): [Delays.model_validate(each) for each in read_json(path)]
        for path in results_files
    }
    study = gather(settings, load(outcomes_file), results, load(recovery_file))
    write_bands(bands_file, study)
    save(study_file, study)


def figure(settings: Named, study_file: Path, picture_files: list[Path]) -> None:
    """Draw the named figure of the case study."""
    from datafree.plotting.style import save_figure
    from datafree.reproductions.hydrogen import report

    save_figure(getattr(report, settings["name"])(load(study_file)), *picture_files)


@validate_call
def report(
    settings: HydrogenSettings, study_file: Path, picture_files: list[Path], report_file: Path
) -> None:
    """Write the case study's page."""
    from datafree.reproductions.hydrogen.report import write_report

    write_report(settings, load(study_file), picture_files, report_file)
