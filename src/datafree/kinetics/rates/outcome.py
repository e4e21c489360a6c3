"""A row of a table of rates, as it was read, and with its status and its uncertainty."""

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
    """An Arrhenius fit with its recovered covariance of (ln A, n, Ea). A fixed n has zeros."""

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
        """The fraction by which the recovered designs miss each published bar of an Arrhenius fit.

        It is their bar divided by the published one, less 1, for each fitted parameter.
        """
        pairs = zip(self.fit.fitted, self.fit.bars, strict=True)
        return [self.achieved_bars[index] / bar.value - 1 for index, bar in pairs]

    def covariance_factor(self, assumption: Assumption) -> Floats:
        """A covariance factor of the fit's (ln A, n, Ea), with or without their correlations.

        It is the recovered covariance's Cholesky factor. Under `independent` it is a diagonal
        matrix of the standard errors, widened to the standard deviations of Student's t.
        """
        if assumption == "independent":
            return self.widening * np.diag(self.achieved_bars)
        block = np.ix_(self.fit.fitted, self.fit.fitted)
        cholesky = np.zeros((3, 3))
        cholesky[block] = np.linalg.cholesky(np.array(self.covariance)[block])
        return cholesky

    def ln_factor(self, temperatures_k: Floats, assumption: Assumption) -> Floats:
        """The half-width of the band on ln k at each temperature, to compare with published bars.

        It spans as many of the fit's standard errors as those bars do, so the widening for
        Student's t is divided out.
        """
        return super().ln_factor(temperatures_k, assumption) / self.widening

    def samples(self, seed: int, row: int, count: int, assumption: Assumption = "joint") -> Floats:
        """Draw (count, 3) samples of (ln A, n, Ea) from Student's t with this covariance.

        They are normal if `freedom` is None.
        """
        normal = super().samples(seed, row, count, assumption)
        if self.freedom is None:
            return normal
        squares = stream(seed, "rate noise", row).chisquare(self.freedom, (count, 1))
        return self.fit.centre + (normal - self.fit.centre) * np.sqrt((self.freedom - 2) / squares)


@dataclass(frozen=True)
class Usage:
    """How a row's rate is used in a mechanism: its limit, pressure and systematic errors."""

    applies_to: Literal["", "k0", "kinf", "efficiency"] = ""
    pressure: str = ""  # as written, since it is read only for a rate that depends on it
    sd_systematic: float | None = None  # of ln k, by the authors' own estimate
    borrowed_row: int | None = None  # whose rate this one assumed
    sensitivity: float = 0.0  # d ln k / d ln k of that row


@dataclass(frozen=True)
class RateRow:
    """The result for one row of a table of rates: its status, and its rate's uncertainty."""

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
        """The distribution of this rate's (ln A, n, Ea), from which `datafree propagate` samples.

        It was recovered from a fit's bars, or taken as stated. An invalid row has None.
        """
        return self.joint or self.stated

    @property
    def rate(self) -> Arrhenius | None:
        """The Arrhenius curve k(T) that this row of a table of rates gives, if it gives one.

        It is None if the row is invalid, or only states an uncertainty factor on a mechanism's
        rate.
        """
        if not self.band or (self.stated and self.stated.keeps_rate):
            return None
        return self.band.curve

    @property
    def reported(self) -> RateUncertainty | None:
        """The uncertainty of this row's rate, as `datafree rates` shows it in its results.

        It is None for a row that is invalid, or whose bars are inconsistent.
        """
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
        """Build the result for this row of a table of rates, with the given status and reason.

        `joint` is the recovered covariance, if any. A fit with inconsistent bars gets a cautiously
        wide uncertainty instead, so that it can still be propagated.
        """
        stated = self.content if isinstance(self.content, StatedUncertainty) else None
        if status == "inconsistent" and isinstance(self.content, ArrheniusFit):
            stated = widest_reading(self.content)
        return RateRow(
            row=self.row,
            reaction=self.reaction,
            source=self.source,
            status=status,
            reason=reason,
            joint=joint,
            stated=stated,
            usage=self.usage,
        )
