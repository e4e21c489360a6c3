"""The jobs of the target `slides`. Each takes its rule's settings, and its files by name."""

from pathlib import Path

from datafree.reproductions import Settings
from datafree.support.files import load, save, write_csv


def data(
    settings: Settings, data_file: Path, on_data_file: Path, on_fit_file: Path, surviving_file: Path
) -> None:
    """Make the raw data, then the tables that would be published."""
    from datafree.reproductions.slides.reference import raw_data

    raw = raw_data(settings)
    write_csv(on_data_file, ["t", "y", "error"], raw.bars_on_data.T)
    write_csv(on_fit_file, ["t", "y", "error"], raw.bars_on_fit.T)
    kept = raw.surviving
    write_csv(surviving_file, ["t", "y"], zip(raw.t[kept], raw.y[kept], strict=True))
    save(data_file, raw)


def compare(
    settings: Settings,
    data_file: Path,
    outcome_file: Path,
    problem_file: Path,
    chain_files: list[Path],
    comparison_file: Path,
) -> None:
    from datafree.reproductions.slides.comparison import comparison

    raw, result = load(data_file), load(outcome_file)["posterior"]
    save(comparison_file, comparison(settings["name"], raw, result, problem_file, chain_files))


def figure(
    settings: Settings, data_file: Path, comparison_files: list[Path], picture_files: list[Path]
) -> None:
    from datafree.reproductions.slides import figures
    from datafree.results.style import save_figure

    draw = getattr(figures, settings["name"])
    save_figure(draw(load(data_file), *map(load, comparison_files)), *picture_files)


def report(
    settings: Settings,
    data_file: Path,
    comparison_files: list[Path],
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    from datafree.reproductions.slides.report import write_report

    results = {path.stem: load(path) for path in comparison_files}
    write_report(settings, load(data_file), results, picture_files, claims_file, report_file)
