"""Several distributions that were fitted to one trial, on one plot and in one table."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from datafree.plotting.style_context import drawing
from datafree.posterior.combined import posterior_from
from datafree.posterior.single import Posterior
from datafree.posterior.survival import SurvivalSummary
from datafree.results import page, words
from datafree.results.result import Result
from datafree.results.stored import REPORT, posterior_file, read_posterior
from datafree.runs.folder import OutputFolder
from datafree.support.errors import InputError
from datafree.support.files import user_path, write_text
from datafree.support.formatting import aligned
from datafree.support.provenance import provenance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Given = Result | str | os.PathLike[str]
SAME_FOLLOW_UP = 0.02  # the relative difference that rounding may explain


def _read(given: Given) -> Posterior:
    """The posterior of a `Result`, or of a folder of results."""
    if isinstance(given, Result):
        return posterior_from(given.posterior)
    return read_posterior(posterior_file(user_path(given)))


def _named(results: Mapping[str, Given] | Sequence[Given]) -> dict[str, Posterior]:
    """Read the results, and name a list of them by the first thing that tells them all apart."""
    if isinstance(results, Mapping):
        return {str(name): _read(given) for name, given in results.items()}
    listed = [results] if isinstance(results, Result | str | os.PathLike) else list(results)
    posteriors = [_read(given) for given in listed]
    settings = [each.provenance.settings for each in posteriors]
    paths = ["" if isinstance(given, Result) else str(given) for given in listed]
    choices = [[str(own.get(key) or "") for own in settings] for key in ("distribution", "title")]
    choices += [[Path(path).name for path in paths], paths]
    numbered = [f"fit {number}" for number in range(1, len(listed) + 1)]
    distinct = (names for names in choices if len(set(names) - {""}) == len(listed))
    return dict(zip(next(distinct, numbered), posteriors, strict=True))


def _of_one_trial(posteriors: dict[str, Posterior]) -> dict[str, SurvivalSummary]:
    """Each fit's curves and lifetimes. Raises an `InputError` that names any that does not suit."""
    from datafree.fits.survival.figures import COMPARED

    fits: dict[str, SurvivalSummary] = {}
    for name, posterior in posteriors.items():
        if not posterior.is_consistent:
            raise InputError(f"compare: {name}: has no posterior, as it is {posterior.verdict}")
        if not posterior.survival:
            raise InputError(f"compare: {name}: is not the result of a single survival fit")
        own = fits[name] = posterior.survival
        first_name, first = next(iter(fits.items()))
        other = f"compare: {name}: is not of the same trial as {first_name}"
        arms = ["; ".join(arm.name for arm in fit.arms) for fit in (own, first)]
        if arms[0] != arms[1]:
            raise InputError(f"{other}: its arms are ({arms[0]}), not ({arms[1]})")
        if not math.isclose(own.follow_up, first.follow_up, rel_tol=SAME_FOLLOW_UP):
            raise InputError(
                f"{other}: its follow-up is {own.follow_up:g}, not {first.follow_up:g}"
            )
    if not 2 <= len(fits) <= len(COMPARED):
        raise InputError(f"compare: give 2 to {len(COMPARED)} results, not {len(fits)}")
    return fits


def _tables(fits: dict[str, SurvivalSummary]) -> list[list[list[str]]]:
    """A table of lifetimes for each arm and for each gain, with a row for each fit."""
    own = {name: fit.table() for name, fit in fits.items()}
    heading, *rows = next(iter(own.values()))
    if len({fit.horizon for fit in fits.values()}) > 1:
        heading[2] = "restricted mean"
        for name, fit in fits.items():
            for row in own[name][1:]:
                row[2] += f" up to {fit.horizon:g}"
    return [
        [[f"{row[0]} (95%)", *heading[1:]], *([name, *own[name][j][1:]] for name in fits)]
        for j, row in enumerate(rows, 1)
    ]


@drawing()
def compare(results: Mapping[str, Given] | Sequence[Given]) -> "Figure":
    """Plot the survival and the hazard of several distributions that were fitted to one trial.

    `results` maps names to `Result`s or to folders of results. A list of them is named by the
    studies' `distribution`, or else their `title`, or else their folders. An `InputError` names one
    that is no survival fit, has no posterior, or has other arms or another follow-up.
    """
    from datafree.fits.survival.figures import compared

    posteriors = _named(results)
    fits = _of_one_trial(posteriors)
    return compared(next(iter(posteriors.values())), fits)


@drawing()
def write_comparison(folders: Sequence[Path], out: Path) -> str:
    """Write the report of `datafree compare` into `out`, and return the text for the terminal."""
    from datafree.fits.survival.figures import compared

    posteriors = _named(folders)
    fits = _of_one_trial(posteriors)
    folder = OutputFolder(out, "compare", [REPORT], [each / REPORT for each in folders])
    tables = _tables(fits)
    report = page.render(
        Path(__file__).with_name("compare.html"),
        picture=page.embedded(compared(next(iter(posteriors.values())), fits)),
        tables=tables,
        posteriors=posteriors,
        words=words,
        provenance=provenance({name: own.provenance.settings for name, own in posteriors.items()}),
    )
    with folder.local_run() as owned:
        write_text(owned / REPORT, report)
    lines = aligned([row for table in tables for row in (*table, [""] * len(table[0]))])
    lines += [
        f"Note: {name} is consistent{words.unusual_clause(own)}"
        for name, own in posteriors.items()
        if own.unusual
    ]
    return "\n".join([*lines, f"Report: {out / REPORT}"])
