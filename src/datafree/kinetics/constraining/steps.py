"""The steps of `datafree constrain`. Each reruns only for what it and this module import."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from datafree.kinetics.constraining.campaign import Campaign, Simulations
from datafree.kinetics.constraining.search import Search
from datafree.kinetics.propagation.constraint import Constraint
from datafree.kinetics.rates.outputs import REPORT

if TYPE_CHECKING:
    from datafree.kinetics.constraining.conclusion import HeldOut
    from datafree.kinetics.constraining.results import Constrained


class Concluded(NamedTuple):
    record: "Constrained"
    constraint: Constraint


def prepare(rates: str, targets: str, **digests: str) -> Campaign:
    """The digests are among the settings so that an edited file is read again."""
    from datafree.kinetics.constraining.targets import read_campaign

    return read_campaign(rates, targets)


def simulate(campaign: Campaign, search: Search, index: int, count: int) -> Simulations | None:
    return search.request and campaign.simulate(search.request, index, count)


def start(campaign: Campaign) -> Search:
    return Search.start(campaign)


def advance(campaign: Campaign, search: Search, batches: list[Simulations]) -> Search:
    return search.after(campaign, Simulations.joined(batches)) if search.request else search


def hold_out(campaign: Campaign, search: Search, index: int, count: int) -> dict[int, "HeldOut"]:
    from datafree.kinetics.constraining.conclusion import hold_out

    assert search.fit
    sources = sorted({*search.fit.observations.sources})[index::count]
    return {source: hold_out(search.fit, source, campaign.keys.seed) for source in sources}


def conclude(
    campaign: Campaign, search: Search, batches: list[Mapping[int, "HeldOut"]], **files: Any
) -> Concluded:
    from datafree.kinetics.constraining.conclusion import conclude, constraint_of

    assert search.fit
    by_source = {source: found for batch in batches for source, found in batch.items()}
    record = conclude(campaign, search, [by_source[each] for each in sorted(by_source)], files)
    return Concluded(record, constraint_of(campaign, search.fit))


def export(campaign: Campaign, concluded: Concluded, folder: Path) -> None:
    from datafree.kinetics.constraining.results import write_results

    write_results(folder, campaign.rows, *concluded)


def report(concluded: Concluded, folder: Path) -> None:
    from datafree.kinetics.constraining.report import write_report
    from datafree.results.easel import drawing

    with drawing():
        write_report(folder / REPORT, concluded.record)
