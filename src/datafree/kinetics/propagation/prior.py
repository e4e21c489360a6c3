"""The prior on a whole mechanism's rates, built from a table of rates before any simulation."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from datafree.kinetics.chemistry.channels import ANY_COLLIDER, Channel, Channels, Limit, RatePart
from datafree.kinetics.chemistry.mechanism import Changes, Mechanism, changes_of, efficiency
from datafree.kinetics.chemistry.setups import load_mechanism
from datafree.kinetics.keys import MechanismFile
from datafree.kinetics.propagation.conditions import RateKeys
from datafree.kinetics.propagation.matching import USED, Match, Matcher, select
from datafree.kinetics.propagation.published import PublishedCovariance, read_covariance
from datafree.kinetics.propagation.rate_distributions import (
    GroupDistribution,
    RateDistribution,
    group_distribution,
    linked,
)
from datafree.kinetics.propagation.rate_perturbations import (
    Determination,
    make_determinations,
    refuse_gross_conflicts,
)
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.rates.uncertainty import Assumption
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import digest, user_path

# The fits' own band is narrow, so the linear model leaves its samples little to correct.
FITS_ONLY_SAMPLES = 20
BATHS = ("N2", "AR", "HE")


@dataclass(frozen=True)
class RatePrior:
    """The uncertain parts of a mechanism, the rows that inform them, and their distributions."""

    matches: list[Match]  # one for each row
    determinations: list[Determination]  # of the rows that are used
    channels: list[Channel]
    parts: list[RatePart]  # all that are uncertain; those with rows come first
    merged: dict[int, float]  # new values of A for duplicates that a fit replaces
    # `joint` is the whole prior. Where they differ from it, `independent` drops the correlations
    # within each fit, and `fits_only` has no uncertainty but the fits' bars. For constrained rates,
    # `joint` is the posterior and `prior` the prior.
    distributions: dict[str, RateDistribution]
    as_stated: RateDistribution  # the rows with no error but their own
    species: int  # how many the mechanism has
    mechanism_digest: str  # of what Cantera loaded, since a mechanism may draw on several files

    def name(self, part: RatePart) -> str:
        """An uncertain rate's name in results: its equation, with any limit, collider or term."""
        term = "" if part.term is None else f" (term {part.term + 1})"
        aspect = f"efficiency of {part.collider}" if part.collider else part.limit
        return self.channels[part.channel].text + (f" ({aspect})" if aspect else "") + term

    def number(self, part: RatePart) -> int:
        """The number in the mechanism, from 1, of the (first) reaction that has this rate."""
        return self.channels[part.channel].terms[part.term or 0][0] + 1

    def changes(self, perturbations: Floats) -> Changes:
        """Convert perturbations of each rate's (ln A, n, Ea/R) to what `set_rates` takes."""
        return changes_of(self.parts, perturbations)

    def centre(self, mechanism: Mechanism) -> None:
        """Change a freshly loaded mechanism's rates to the mean of their joint distribution.

        Rate perturbations that are applied later are then relative to that mean.
        """
        for reaction, a in self.merged.items():
            mechanism.set_nominal_a(reaction, a)
        mechanism.adopt(self.changes(self.distributions["joint"].centres))

    def central_mechanism(
        self, file: MechanismFile, folder: Path, transport: bool = False
    ) -> Mechanism:
        """Load the mechanism as `load_mechanism` does, and give it the central rates."""
        mechanism = load_mechanism(file, folder, transport)
        self.centre(mechanism)
        return mechanism


def _parts_without_rows(channels: Channels, covered: list[RatePart]) -> list[RatePart]:
    """The mechanism's rates that have no published uncertainty, and so need a presumed one.

    `covered` are those that have one. If it is for one limit of a falloff rate, or for one
    duplicate of a reaction, the others are still without.
    """
    taken = set(covered)
    split = {part.channel for part in covered if part.term is not None}

    def has_row(number: int, limit: Limit, term: int | None) -> bool:
        """Whether a published uncertainty covers this falloff limit and duplicate of a reaction."""
        return any(RatePart(number, *each) in taken for each in product(("", limit), (None, term)))

    limits: list[Limit] = ["k0", "kinf"]
    parts = []
    for number, channel in enumerate(channels.all):
        for term in range(len(channel.terms)) if number in split else [None]:
            free = [
                RatePart(number, each, term) for each in limits if not has_row(number, each, term)
            ]
            parts += [RatePart(number, "", term)] if len(free) == len(limits) else free
    return parts


def _colliders(mechanism: Mechanism, number: int, measured_in: set[str]) -> list[str]:
    """The colliders whose efficiencies in one of the mechanism's reactions count as uncertain.

    They are those that the reaction lists and the common bath gases, less those that the rate's own
    uncertainty already covers: the colliders that it was `measured_in`, or else one bath gas of
    default efficiency.
    """
    rate = mechanism.nominal_rate(mechanism.channels[number].reactions[0])
    species = mechanism.gas.species_names
    baths = [name for bath in BATHS for name in species if name.upper() == bath]
    plain = [name for name in baths if efficiency(rate, name) == efficiency(rate, ANY_COLLIDER)]
    listed = [name for name in rate.get("efficiencies", {}) if name in species]
    names = {*baths, *listed} - (measured_in or {*plain[:1]})
    return sorted(name for name in names if efficiency(rate, name) > 0)


def _efficiencies_without_rows(
    mechanism: Mechanism, matches: list[Match], covered: list[RatePart]
) -> list[RatePart]:
    """The collision efficiencies that have no published uncertainty, and so need a presumed one."""
    measured_in = defaultdict(set)
    for match in matches:
        is_of_bath = match.kind == USED and match.limit != "kinf" and not match.collider
        if is_of_bath and match.located and match.located.collider:
            measured_in[match.located.channel].add(match.located.collider)
    parts = (
        RatePart(number, collider=name)
        for number, channel in enumerate(mechanism.channels.all)
        if channel.has_efficiencies
        for name in _colliders(mechanism, number, measured_in[number])
    )
    return [part for part in parts if part not in covered]


def _means(groups: list[GroupDistribution], parts: int) -> Floats:
    """The mean change of (ln A, n, Ea/R) for each of a mechanism's uncertain rates, as (parts, 3).

    The rates of the `groups` come first. The rest have nothing published, and get zeros.
    """
    means = np.concatenate([np.zeros((0, 3)), *(group.mean for group in groups)])
    return np.pad(means, ((0, parts - len(means)), (0, 0)))


def _overlap(first: RatePart, second: RatePart) -> bool:
    """Whether two rates of a mechanism are the same, or one is a limit or term of the other."""
    return (
        first._replace(limit="", term=None) == second._replace(limit="", term=None)
        and (first.limit == second.limit or "" in (first.limit, second.limit))
        and (first.term == second.term or None in (first.term, second.term))
    )


def _superseded(
    of_rows: list[GroupDistribution], published: list[tuple[list[RatePart], Floats]], seed: int
) -> list[GroupDistribution]:
    """Let a published covariance replace the uncertainty that the table of rates gives those rates.

    `of_rows` are the distributions of independent groups of rates, from the table. A group that the
    covariance names keeps only its mean. A covariance that names only some of a group raises an
    `InputError`.
    """
    centres = {part: np.zeros(3) for parts, _ in published for part in parts}
    kept = []
    for group in of_rows:
        pairs = product(group.parts, centres)
        if all(part in centres for part in group.parts):
            centres.update(zip(group.parts, group.mean, strict=True))
        elif any(own.channel == other.channel and _overlap(own, other) for own, other in pairs):
            rows = ", ".join(str(each.row) for each in group.determinations)
            raise InputError(
                f"covariance: overlaps the rates of rows {rows} without naming just those; name"
                " them as `sensitivities.csv` does, or put the rows under leave_out"
            )
        else:
            kept.append(group)
    return kept + [
        PublishedCovariance(
            determinations=[],
            assumption="joint",
            laboratories=None,
            seed=seed,
            centres={part: centres[part] for part in parts},
            covariance_factor=covariance_factor,
        )
        for parts, covariance_factor in published
    ]


def make_prior(
    table_rows: list[RateRow],
    keys: RateKeys,
    mechanism: Mechanism,
    bath: Floats,
    samples: int,
    folder: Path,
) -> RatePrior:
    """Build the prior on a mechanism's rates from a table's rows or a published covariance.

    Each uncertain part of the mechanism has its rate perturbed as

        ln k(T) = ln k_own(T) + Δln A + Δn ln T − Δ(Ea/R) / T.

    The perturbations Δ fall into independent groups. A rate with one row has that fit's
    distribution plus a laboratory's systematic error (`SingleRow`). Linked rows are combined
    (`CombinedRows`). A published covariance is normal. Every other rate and efficiency has a normal
    Δln A, of mean 0 and the sd ln(factor) / 2, with the factor of `other_reactions`.

    Args:
        table_rows: The results of `datafree rates`. There may be none.
        keys: The user's choices of rows, names of species, presumed factor and seed.
        mechanism: One that was just loaded. It is left with other rates.
        bath: Mole fractions, for a rate at a pressure that names no collider.
        samples: How many draws will be simulated.
        folder: The folder of the file that gave the keys.
    """
    gas, channels = mechanism.gas, mechanism.channels
    for name, target in keys.species.items():
        if target not in gas.species_names:
            raise InputError(f"species.{name}: the mechanism has no species {target!r}")
    loaded: list[Any] = [*gas.species(), *gas.reactions()]
    content = repr([each.input_data for each in loaded]).encode()
    published = []
    if keys.covariance:
        path = folder / user_path(keys.covariance)
        published = list(read_covariance(path, mechanism, keys.species))
        content += path.read_bytes()
    matcher = Matcher(mechanism, bath, keys.species)
    matches = [matcher.match(table_row) for table_row in table_rows]
    matches = select(matches, keys, channels) if matches else []
    determinations, merged = make_determinations(matcher, matches)

    linked_rows = linked(determinations) if determinations else []
    seed = keys.seed
    has_errors = keys.systematic != "none"
    if has_errors:
        refuse_gross_conflicts(determinations)

    def groups(assumption: Assumption, with_errors: bool = has_errors) -> list[GroupDistribution]:
        """The distribution of each independent group of rates that have a published uncertainty.

        `with_errors` adds the laboratories' systematic errors.
        """
        of_rows = [
            group_distribution(rows, assumption, with_errors, seed, samples) for rows in linked_rows
        ]
        return _superseded(of_rows, published, seed)

    joint = groups("joint")
    covered = [part for group in joint for part in group.parts]
    presumed_sd = keys.other_reactions.sd
    parts = list(covered)
    if presumed_sd:
        parts += _parts_without_rows(channels, covered)
        parts += _efficiencies_without_rows(mechanism, matches, covered)
    if not parts:
        raise InputError("other_reactions: with these fixed and no row used, no rate is uncertain")
    positions = {part: position for position, part in enumerate(parts)}
    centres = _means(joint, len(parts))
    presumed = np.arange(len(covered), len(parts))

    def distribution(
        chosen: list[GroupDistribution], sd: float = presumed_sd, count: int = samples
    ) -> RateDistribution:
        """The joint distribution of a mechanism's rates, with the `chosen` published groups.

        Each rate that has no published uncertainty gets this `sd` of ln k. `count` draws will be
        simulated.
        """
        return RateDistribution(
            positions=positions,
            centres=centres,
            groups=chosen,
            presumed=presumed,
            presumed_sd=sd,
            samples=count,
            seed=seed,
        )

    as_stated = groups("joint", with_errors=False) if has_errors else joint
    measured = [
        group for group in as_stated if any(each.is_measured for each in group.determinations)
    ]
    distributions = {"joint": distribution(joint)}
    if any(each.table_row.joint for group in joint for each in group.determinations):
        distributions["independent"] = distribution(groups("independent"))
    if has_errors or presumed_sd or len(measured) < len(joint):
        count = max(FITS_ONLY_SAMPLES, samples // 5) if measured else 0
        # About the central rates too. The plain product of conflicting fits may lie far from them.
        own_centres = _means(as_stated, len(parts))
        distributions["fits_only"] = replace(
            distribution(measured, 0.0, count), centres=own_centres
        )
    return RatePrior(
        matches=matches,
        determinations=[each for each in determinations if each.is_used],
        channels=channels.all,
        parts=parts,
        merged=merged,
        distributions=distributions,
        as_stated=distribution(as_stated, 0.0),
        species=gas.n_species,
        mechanism_digest=digest(content),
    )
