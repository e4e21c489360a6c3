"""What becomes of a row: its status and, if its bars can be met, a joint distribution."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from datafree.kinetics.rates.uncertainty import (
    Arrhenius,
    ArrheniusFit,
    Assumption,
    RateUncertainty,
    StatedUncertainty,
    widest_reading,
)
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

Status = Literal["consistent", "scale_error", "evaluated", "inconsistent", "invalid"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class RecoveredFit(RateUncertainty):
    """A fit with its recovered covariance. Where n was fixed, its entries are zero."""

    fit: ArrheniusFit
    covariance: list[list[float]]
    achieved_bars: list[float]  # in standard deviations; A's is conditional if the published one is
    correlation_range: tuple[float, float]  # of ln A with Ea: 5% and 95% over the designs
    sd_scale: float  # of the error in ln k that is common to all points
    monte_carlo_error: float  # relative, of the band's width
    freedom: float | None = None  # of its Student's t; None for a normal distribution
    widening: float = 1.0  # its sds over the fit's standard errors, which the bars count in

    @property
    def curve(self) -> Arrhenius:
        return self.fit

    @property
    def sigmas(self) -> float:
        return self.fit.sigmas

    @property
    def misses(self) -> list[float]:
        """Each achieved bar over the published one, less 1. One for each of `fit.fitted`."""
        pairs = zip(self.fit.fitted, self.fit.bars, strict=True)
        return [self.achieved_bars[index] / bar.value - 1 for index, bar in pairs]

    def covariance_factor(self, assumption: Assumption) -> Floats:
        if assumption == "independent":
            return self.widening * np.diag(self.achieved_bars)
        root, block = np.zeros((3, 3)), np.ix_(self.fit.fitted, self.fit.fitted)
        root[block] = np.linalg.cholesky(np.array(self.covariance)[block])
        return root

    def ln_factor(self, temperatures_k: Floats, assumption: Assumption) -> Floats:
        return super().ln_factor(temperatures_k, assumption) / self.widening

    def samples(self, seed: int, row: int, count: int, assumption: Assumption = "joint") -> Floats:
        normal = super().samples(seed, row, count, assumption)
        if self.freedom is None:
            return normal
        squares = stream(seed, "rate noise", row).chisquare(self.freedom, (count, 1))
        return self.fit.centre + (normal - self.fit.centre) * np.sqrt((self.freedom - 2) / squares)


@dataclass(frozen=True)
class Usage:
    """What a row says that matters only in a mechanism."""

    applies_to: Literal["", "k0", "kinf", "efficiency"] = ""
    pressure: str = ""  # as written, since it is read only for a rate that depends on it
    sd_systematic: float | None = None  # of ln k, by the authors' own estimate
    borrowed_row: int | None = None  # whose rate this one assumed
    sensitivity: float = 0.0  # d ln k / d ln k of that row


@dataclass(frozen=True)
class RateRow:
    row: int  # the line of the user's table
    reaction: str
    source: str
    status: Status
    reason: str
    joint: RecoveredFit | None
    stated: StatedUncertainty | None = None  # for an `evaluated` or an `inconsistent` row
    usage: Usage = field(default_factory=Usage)

    @property
    def band(self) -> RateUncertainty | None:
        """What `propagate` samples."""
        return self.joint or self.stated

    @property
    def rate(self) -> Arrhenius | None:
        """The row's own k(T), unless it is only a factor on a mechanism's."""
        return (
            None if not self.band or (self.stated and self.stated.keeps_rate) else self.band.curve
        )

    @property
    def reported(self) -> RateUncertainty | None:
        """What `rates` writes out. An inconsistent row has none."""
        return None if self.status == "inconsistent" else self.band


@dataclass(frozen=True)
class Entry:
    """A row as it was read: a fit to infer, an uncertainty to take as stated, or its fault."""

    row: int
    reaction: str
    source: str
    content: ArrheniusFit | StatedUncertainty | str
    remark: str = ""
    usage: Usage = field(default_factory=Usage)

    def outcome(self, status: Status, reason: str, joint: RecoveredFit | None = None) -> RateRow:
        stated = self.content if isinstance(self.content, StatedUncertainty) else None
        if status == "inconsistent" and isinstance(self.content, ArrheniusFit):
            stated = widest_reading(self.content)
        return RateRow(
            self.row, self.reaction, self.source, status, reason, joint, stated, self.usage
        )
