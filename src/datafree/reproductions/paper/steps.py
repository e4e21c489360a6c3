"""The jobs of the target `paper`. Each takes its rule's settings, and its files by name."""

from itertools import islice
from pathlib import Path

from pydantic import validate_call

from datafree.reproductions import Named
from datafree.reproductions.paper.settings import (
    ConvergenceSettings,
    DataSettings,
    PaperSettings,
    ReferenceSettings,
    RequestSettings,
    SurrogateSettings,
    SurrogateTestSettings,
    VariantSettings,
)
from datafree.support.files import load, read_json, save, write_csv, write_json
from datafree.support.provenance import provenance


@validate_call
def data(settings: DataSettings, data_file: Path) -> None:
    """Simulate and save the noisy methane ignition delays that play the part of the lost data."""
    from datafree.reproductions.paper.chemistry import synthetic_data

    save(data_file, synthetic_data(settings.experiment, settings.data))


@validate_call
def reference(
    settings: ReferenceSettings, data_file: Path, reference_file: Path, summaries_file: Path
) -> None:
    """Find the posterior given the data, and write its summaries to `reference.json`."""
    from datafree.posterior.parts import FORMAT
    from datafree.reproductions.paper.reference import reference_posterior

    found = reference_posterior(settings, load(data_file))
    save(reference_file, found)
    header = {"format": FORMAT, "verdict": "consistent", "summaries": []}
    made_by = provenance(settings.model_dump(mode="json"))
    write_json(summaries_file, {**header, **found.summary, "provenance": made_by})


@validate_call
def request(settings: RequestSettings, summaries_file: Path, request_file: Path) -> None:
    """Write the study that DFI starts from, which has the parameters' summaries but no data."""
    from datafree.reproductions.paper.studies import chosen_summaries, summary_study

    summaries = settings.summaries
    intervals = chosen_summaries(summaries, read_json(summaries_file))
    study = summary_study(settings.experiment, summaries.levels, intervals)
    study |= settings.study
    write_json(request_file, {"study": study, "source": "config.yaml", "folder": "."})


@validate_call
def surrogate(settings: SurrogateSettings, summaries_file: Path, surrogate_file: Path) -> None:
    """Fit and save the polynomial that stands in for the slow one-reaction model of ignition."""
    from datafree.reproductions.paper.chemistry import fit_surrogate

    save(surrogate_file, fit_surrogate(settings, read_json(summaries_file)))


@validate_call
def surrogate_test(
    settings: SurrogateTestSettings, surrogate_file: Path, errors_file: Path
) -> None:
    """Measure the surrogate's error against Cantera."""
    from datafree.reproductions.paper.chemistry import surrogate_errors

    polynomial = load(surrogate_file).polynomial
    save(errors_file, surrogate_errors(polynomial, settings.experiment, settings.test_mesh))


def paths(settings: object, problem_file: Path, chain_files: list[Path], paths_file: Path) -> None:
    """Save a thinned record of the steps of the chains over data sets, for Figs. 7 to 11."""
    from datafree.reproductions.paper.pools import read_stratum, thinned_paths

    save(paths_file, thinned_paths(read_stratum(problem_file), chain_files))


def pools(
    settings: object,
    reference_file: Path,
    problem_file: Path,
    chain_files: list[Path],
    pools_file: Path,
) -> None:
    """Save the pools of growing numbers of data sets and chains, which Figs. 12 to 16 show."""
    from datafree.reproductions.paper.pools import growing_pools, read_stratum

    save(pools_file, growing_pools(load(reference_file), read_stratum(problem_file), chain_files))


@validate_call
def convergence(
    settings: ConvergenceSettings,
    problem_file: Path,
    chain_files: list[Path],
    convergence_file: Path,
    table_file: Path,
) -> None:
    """Measure how fast the pool settles as chains are added, and write `table1.csv`."""
    from datafree.reproductions.paper.convergence import divergence_table
    from datafree.reproductions.paper.pools import read_stratum, read_sums

    table = divergence_table(
        read_stratum(problem_file),
        read_sums(chain_files),
        permutations=settings.permutations,
        groups=settings.groups,
        seed=settings.seed,
    )
    save(convergence_file, table)
    columns = table.columns()
    write_csv(table_file, list(columns), zip(*columns.values(), strict=True))


@validate_call
def variants(
    settings: VariantSettings,
    reference_file: Path,
    problem_files: list[Path],
    chain_files: list[Path],
    variants_file: Path,
) -> None:
    """Compare the pool of each variant of the paper's study with the posterior given the data.

    The variants differ in their sample size or their method. `chain_files` lists all the chains of
    the first, then those of the second, and so on.
    """
    from datafree.reproductions.paper.pools import summarise_variant

    truth = load(reference_file)
    remaining = iter(chain_files)
    found = {}
    for (name, plan), problem_file in zip(settings.studies, problem_files, strict=True):
        own_files = list(islice(remaining, plan.chains))
        found[name] = summarise_variant(truth, plan.pooling, problem_file, own_files)
    save(variants_file, found)


def figure(settings: Named, result_files: list[Path], picture_files: list[Path]) -> None:
    """Draw and save one of the paper's figures, from the results stored in `result_files`.

    `settings` names the function of the module `figures` that draws it.
    """
    from datafree.plotting.style import save_figure
    from datafree.reproductions.paper import figures

    save_figure(getattr(figures, settings["name"])(*map(load, result_files)), *picture_files)


@validate_call
def report(
    settings: PaperSettings,
    result_files: list[Path],
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    """Judge the paper's claims, and write them and the figures as one page."""
    from datafree.reproductions.paper.report import PaperResults, write_report

    stored = {path.stem: load(path) for path in result_files}
    posterior = stored.pop("outcome")["posterior"]
    results = PaperResults(**stored, posterior=posterior)
    write_report(settings, results, picture_files, claims_file, report_file)
