"""The report on a study or on a combination: which figures it has, and its page."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from datafree.fits.figures import figures_for
from datafree.plotting.bands import widening
from datafree.plotting.style import MOST_PANELS
from datafree.posterior.combined import CombinedPosterior
from datafree.posterior.single import Posterior
from datafree.results import combined_figures, effect_figures, study_figures, words
from datafree.results.page import embedded, render
from datafree.support.arrays import Floats
from datafree.support.formatting import beside, with_interval

CORNER_BESIDE_A_FOREST = 5  # parameters in a corner plot, where a forest plot has the coefficients
BAND_KEYS = ["prediction", *(f"prediction_{number}" for number in range(2, MOST_PANELS + 1))]


def _effect_figures(posterior: Posterior) -> dict[str, Figure]:
    """Draw whichever of the forest plot and the dose-response figures apply, by name."""
    drawn = {}
    if posterior.coefficients and isinstance(posterior, CombinedPosterior):
        drawn["forest"] = effect_figures.forest_of_several(posterior)
    elif posterior.coefficients:
        drawn["forest"] = effect_figures.forest_of_one(posterior)
    if any(each.doses for each in posterior.contrasts):
        drawn["dose_response"] = effect_figures.dose_response(posterior)
    if isinstance(posterior, CombinedPosterior) and combined_figures.pooled_trends(posterior):
        drawn["pooled_trend"] = combined_figures.along_doses(posterior)
    return drawn


def _most_in_corner(posterior: Posterior) -> int:
    """The largest number of parameters that this result's corner plot may show.

    It is smaller for a regression, whose coefficients are all in a forest plot.
    """
    return (
        CORNER_BESIDE_A_FOREST if posterior.coefficients else study_figures.MOST_CORNER_PARAMETERS
    )


def _study_figures(posterior: Posterior, samples: Floats) -> dict[str, Figure]:
    """Draw the figures of one experiment's report, by name."""
    names = posterior.parameters[: _most_in_corner(posterior)]
    drawn = {"corner": study_figures.corner(names, samples)} | _effect_figures(posterior)
    drawn |= figures_for(posterior).draw(posterior)
    if posterior.fit_correlation and len(posterior.parameters) > 1:
        drawn["correlations"] = study_figures.correlations(posterior, posterior.fit_correlation)
    if len(posterior.sensitivity.points) > 1 and (posterior.sd > 0).any():
        drawn["against_count"] = study_figures.against_sample_size(posterior)
    return drawn


def _largest_widening(posterior: Posterior) -> float:
    """The largest factor by which ignoring the parameters' correlations would widen any band.

    It is 0 if the result has no bands.
    """
    ratios = [ratio for band in posterior.bands for ratio in widening(band)]
    return float(max(filter(np.isfinite, ratios), default=0.0))


def _groups_on_one_curve(posterior: CombinedPosterior) -> list[list[str]]:
    """Group the names of experiments whose bands can go in one figure, the largest group first.

    Those with baselines of their own have no curve in common, and categories and bare estimates
    make no curve.
    """
    groups = defaultdict(list)
    for name, row in ({} if posterior.pooled else posterior.comparison).items():
        own, band = posterior.experiments[name], row.band
        if not (own.baseline or band.categories or (own.is_from_designs and band.is_binary)):
            groups[band.family, own.family.name, band.input, *band.others.values()].append(name)
    return sorted(groups.values(), key=len, reverse=True)


def _most_fitted(posterior: CombinedPosterior) -> list[int]:
    """Choose the parameters for a combination's leave-one-out figure, and give their indices.

    They are those that the most experiments fitted, up to `MOST_PANELS` of them.
    """
    uses = Counter(name for row in posterior.comparison.values() for name in row.fitted)
    names = posterior.parameters
    return sorted(sorted(range(len(names)), key=lambda i: -uses[names[i]])[:MOST_PANELS])


def _combined_corner(posterior: CombinedPosterior, samples: Floats) -> Figure:
    """Draw the corner plot of a combination's posterior samples.

    A positive parameter whose tails are too long for an sd is shown as its logarithm.
    """
    wide = (samples.min(axis=0) > 0) & np.isnan(posterior.sd)
    names = zip(posterior.parameters, wide, strict=True)
    labels = [f"ln {name}" if is_wide else name for name, is_wide in names]
    return study_figures.corner(
        labels[: _most_in_corner(posterior)], np.log(samples, out=samples.copy(), where=wide)
    )


def _combined_figures(posterior: CombinedPosterior, samples: Floats | None) -> dict[str, Figure]:
    """Draw the figures of a combination's report, by name.

    `prediction` is of the largest group of experiments on one curve, `prediction_2` of the next,
    and so on. For bare estimates they are the forest plots of the parameters in turn.
    """
    drawn = {
        key: combined_figures.forest_of_bare_estimates(posterior, name)
        for key, name in zip(BAND_KEYS, posterior.pooled, strict=False)
    }
    for key, names in zip(BAND_KEYS, _groups_on_one_curve(posterior), strict=False):
        drawn[key] = combined_figures.compared_bands(posterior, names)
    if samples is not None:
        drawn |= _effect_figures(posterior)
        drawn["corner"] = _combined_corner(posterior, samples)
        if len(posterior.experiments) > 1:
            drawn["leaving_out"] = combined_figures.leaving_out(posterior, _most_fitted(posterior))
    return drawn


def draw_figures(posterior: Posterior, samples: Floats | None) -> dict[str, Figure]:
    """Draw the figures of a result's report, by name. `samples` is None unless it is consistent."""
    if isinstance(posterior, CombinedPosterior):
        return _combined_figures(posterior, samples)
    return {} if samples is None else _study_figures(posterior, samples)


def report_page(posterior: Posterior, samples: Floats | None) -> str:
    """The HTML of a result's report, with its figures embedded."""
    drawn = draw_figures(posterior, samples)
    content = {
        "result": posterior,
        "provenance": posterior.provenance,
        "pictures": {name: embedded(figure) for name, figure in drawn.items()},
        "most_in_corner": _most_in_corner(posterior),
        "words": words,
        "beside": beside,
        "with_interval": with_interval,
    }
    if isinstance(posterior, CombinedPosterior):
        template = Path(__file__).with_name("combined.html")
        groups = _groups_on_one_curve(posterior)
        content["bands"] = list(zip(groups, BAND_KEYS, strict=False))
        content["forests"] = list(zip(posterior.pooled, BAND_KEYS, strict=False))
        content["hidden_bands"] = [name for names in groups[MOST_PANELS:] for name in names]
    else:
        template = figures_for(posterior).TEMPLATE or Path(__file__).with_name("study.html")
        content["widest"] = _largest_widening(posterior)
    return render(template, **content)
