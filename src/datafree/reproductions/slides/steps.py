"""The jobs of the target `slides`. Each takes its rule's settings, and its files by name."""

from pathlib import Path

from pydantic import validate_call

from datafree.reproductions import Named
from datafree.reproductions.slides.settings import DataSettings, SlidesSettings
from datafree.support.files import load, save, write_csv


@validate_call
def data(
    settings: DataSettings,
    data_file: Path,
    on_data_file: Path,
    on_fit_file: Path,
    surviving_file: Path,
) -> None:
    """Simulate the slides' raw data, and write the tables that would be published in their place.

    Those hold error bars on the data, error bars on the fit, and the surviving points.
    """
    from datafree.reproductions.slides.reference import raw_data

    raw = raw_data(settings)
    write_csv(on_data_file, ["t", "y", "error"], raw.bars_on_data.T)
    write_csv(on_fit_file, ["t", "y", "error"], raw.bars_on_fit.T)
    kept = raw.surviving
    write_csv(surviving_file, ["t", "y"], zip(raw.t[kept], raw.y[kept], strict=True))
    save(data_file, raw)


def compare(
    settings: Named,
    data_file: Path,
    outcome_file: Path,
    problem_file: Path,
    chain_files: list[Path],
    comparison_file: Path,
) -> None:
    """Measure the named demonstration's pools against the posterior of the raw data."""
    from datafree.reproductions.slides.comparison import comparison

    raw, result = load(data_file), load(outcome_file)["posterior"]
    save(comparison_file, comparison(settings["name"], raw, result, problem_file, chain_files))


def figure(
    settings: Named, data_file: Path, comparison_files: list[Path], picture_files: list[Path]
) -> None:
    """Draw the named figure, from the raw data and the demonstrations that it shows."""
    from datafree.plotting.style import save_figure
    from datafree.reproductions.slides import figures

    draw = getattr(figures, settings["name"])
    save_figure(draw(load(data_file), *map(load, comparison_files)), *picture_files)


@validate_call
def report(
    settings: SlidesSettings,
    data_file: Path,
    comparison_files: list[Path],
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    """Judge the slides' claims, and write them and the figures as one page."""
    from datafree.reproductions.slides.report import write_report

    results = {path.stem: load(path) for path in comparison_files}
    write_report(settings, load(data_file), results, picture_files, claims_file, report_file)
