"""The jobs of the target `paper`. Each takes its rule's settings, and its files by name."""

from itertools import islice
from pathlib import Path

from datafree.reproductions import Settings
from datafree.support.files import load, read_json, save, write_csv, write_json
from datafree.support.provenance import provenance


def data(settings: Settings, data_file: Path) -> None:
    from datafree.reproductions.paper.chemistry import synthetic_data

    save(data_file, synthetic_data(settings["experiment"], settings["data"]))


def reference(
    settings: Settings, data_file: Path, reference_file: Path, summaries_file: Path
) -> None:
    from datafree.reproductions.paper.reference import reference_posterior
    from datafree.results.posterior import FORMAT

    found = reference_posterior(settings, load(data_file))
    save(reference_file, found)
    header = {"format": FORMAT, "verdict": "consistent", "summaries": []}
    write_json(summaries_file, header | found.summary | {"provenance": provenance(settings)})


def request(settings: Settings, summaries_file: Path, request_file: Path) -> None:
    """Discard the data: write a study that holds only the reference's summaries."""
    from datafree.reproductions.paper.studies import chosen_summaries, summary_study

    summaries = settings["summaries"]
    intervals = chosen_summaries(summaries, read_json(summaries_file))
    study = summary_study(settings["experiment"], summaries["levels"], intervals)
    study |= settings["study"]
    write_json(request_file, {"study": study, "source": "config.yaml", "folder": "."})


def surrogate(settings: Settings, summaries_file: Path, surrogate_file: Path) -> None:
    from datafree.reproductions.paper.chemistry import fit_surrogate

    save(surrogate_file, fit_surrogate(settings, read_json(summaries_file)))


def surrogate_test(settings: Settings, surrogate_file: Path, errors_file: Path) -> None:
    from datafree.reproductions.paper.chemistry import surrogate_errors

    polynomial = load(surrogate_file).polynomial
    save(errors_file, surrogate_errors(polynomial, settings["experiment"], settings["test_mesh"]))


def paths(
    settings: Settings, problem_file: Path, chain_files: list[Path], paths_file: Path
) -> None:
    from datafree.reproductions.paper.pools import read_stratum, thinned_paths

    save(paths_file, thinned_paths(read_stratum(problem_file), chain_files))


def pools(
    settings: Settings,
    reference_file: Path,
    problem_file: Path,
    chain_files: list[Path],
    pools_file: Path,
) -> None:
    from datafree.reproductions.paper.pools import growing_pools, read_stratum

    save(pools_file, growing_pools(load(reference_file), read_stratum(problem_file), chain_files))


def convergence(
    settings: Settings,
    problem_file: Path,
    chain_files: list[Path],
    convergence_file: Path,
    table_file: Path,
) -> None:
    from datafree.reproductions.paper.convergence import divergence_table
    from datafree.reproductions.paper.pools import read_stratum, read_sums

    table = divergence_table(
        read_stratum(problem_file),
        read_sums(chain_files),
        permutations=settings["permutations"],
        groups=settings["groups"],
        seed=settings["seed"],
    )
    save(convergence_file, table)
    columns = table.columns()
    write_csv(table_file, list(columns), zip(*columns.values(), strict=True))


def variants(
    settings: Settings,
    reference_file: Path,
    problem_files: list[Path],
    chain_files: list[Path],
    variants_file: Path,
) -> None:
    from datafree.reproductions.paper.pools import in_brief

    truth, remaining, found = load(reference_file), iter(chain_files), {}
    for (name, plan), problem_file in zip(settings["studies"], problem_files, strict=True):
        own_files = list(islice(remaining, plan["chains"]))
        found[name] = in_brief(truth, plan["pooling"], problem_file, own_files)
    save(variants_file, found)


def figure(settings: Settings, result_files: list[Path], picture_files: list[Path]) -> None:
    from datafree.reproductions.paper import figures
    from datafree.results.style import save_figure

    save_figure(getattr(figures, settings["name"])(*map(load, result_files)), *picture_files)


def report(
    settings: Settings,
    result_files: list[Path],
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    from datafree.reproductions.paper.report import write_report

    results = {path.stem: load(path) for path in result_files}
    write_report(settings, results, picture_files, claims_file, report_file)
