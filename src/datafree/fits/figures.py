"""The figures and the text that each kind of fit gives to the report.

These are kept apart from `fits.kind`, since a report is drawn from a stored result, with no solver
loaded, and since a change to a figure must not rerun any chain.
"""

from pathlib import Path
from typing import Protocol

from matplotlib.figure import Figure

from datafree.fits.curve import figures as curve
from datafree.fits.regression import figures as regression
from datafree.fits.survival import figures as survival
from datafree.posterior.single import Posterior


class KindFigures(Protocol):
    """The interface of the module `figures` in the folder of a kind of fit."""

    @property
    def TEMPLATE(self) -> Path | None:
        """A template that extends the report's `study.html` with this kind's own text, if any."""

    def suits(self, posterior: Posterior) -> bool:
        """Whether the result is of this kind of fit."""

    def draw(self, posterior: Posterior) -> dict[str, Figure]:
        """Draw this kind's own figures of a consistent result, keyed by their template names."""


FIGURES: list[KindFigures] = [survival, regression, curve]


def figures_for(posterior: Posterior) -> KindFigures:
    """Find the module that draws the report's figures for this result's kind of fit."""
    return next(each for each in FIGURES if each.suits(posterior))
