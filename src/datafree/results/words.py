"""What the terminal, a notebook, the page and a report's first screen say of a result.

Numbers keep only the digits that mean something.
"""

import math
from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np

from datafree.posterior.combined import CombinedPosterior
from datafree.posterior.parts import Effect, median_and_95
from datafree.posterior.single import CategoryContrasts, Posterior
from datafree.study.bare_estimates import NO_INPUT, OUTCOME
from datafree.support.formatting import aligned, beside, second_digit_place, with_interval

# Beyond so many parameters, or contrasts of one input, a table of them all cannot be read.
MOST_CORRELATED, MOST_CONTRASTS = 12, 28
# An implied residual sd that is open by more than this factor is no check on anything.
LOOSEST_RESIDUAL_SD = 10


def contrast_rows(contrasts: CategoryContrasts) -> list[tuple[str, str, str]]:
    """The cells of a table of contrasts: what is compared, its interval and its standard error.

    If there are too many pairs, only those against the reference category are listed.
    """
    pairs = (
        contrasts.pairs if len(contrasts.pairs) <= MOST_CONTRASTS else contrasts.against_reference
    )
    effects: list[tuple[str, Effect]] = [(f"{p.category} against {p.against}", p) for p in pairs]
    if contrasts.trend:
        effects.append(("trend, for each unit of dose", contrasts.trend))
    return [
        (
            name,
            with_interval(each.value, each.low, each.high, bool(contrasts.ratio)),
            beside(each.standard_error),
        )
        for name, each in effects
    ]


def contrast_headings(contrasts: CategoryContrasts) -> tuple[str, str, str]:
    """The three column headings over `contrast_rows`."""
    error = "standard error of its logarithm" if contrasts.ratio else "standard error"
    return contrasts.input, f"{contrasts.ratio or 'difference'} (95%)", error


def _contrast_table(contrasts: CategoryContrasts) -> list[str]:
    """The terminal's lines for the table of one input's contrasts."""
    lines = aligned([contrast_headings(contrasts), *contrast_rows(contrasts)])
    if len(contrasts.pairs) > MOST_CONTRASTS:
        lines.append("The other pairs are under `contrasts` in posterior.json.")
    return lines


def held_inputs(posterior: Posterior) -> str:
    """The value at which each input is held while a band runs along another, as text."""
    held = {name: value for band in posterior.bands for name, value in band.others.items()}
    texts = []
    for band in posterior.bands:
        if band.categories:
            pairs = zip(band.categories, band.variables, strict=True)
            texts += [f"{band.input} = {name}" for name, own in pairs if held.pop(own, 0)]
        elif band.input in held:
            texts.append(f"{band.input} = {held.pop(band.input):.4g}")
    return ", ".join(texts + [f"{name} = {value:.4g}" for name, value in held.items()])


def lifetimes_caption(posterior: Posterior) -> str:
    """What a survival fit's table of lifetimes holds: its unit, its intervals and its subjects."""
    assert posterior.survival
    time, arm = posterior.survival.time, posterior.survival.arms[0].name
    unit = f" ({posterior.labels[time]})" if time in posterior.labels else ""
    inputs = posterior.provenance.settings.get("inputs") or ()
    others = [name for name in inputs if name != time and not arm.startswith(f"{name} = ")]
    held = f" Other inputs ({', '.join(others)}) are at their means or central values."
    return f"Survival times{unit}, with 95% intervals.{held if others else ''}"


def correlation_digits(value: float | None) -> str:
    """Format a correlation with enough decimals to show two digits of its distance from ±1.

    That distance sets the width of a band, so 0.9987 must not be rounded to 1.00.
    """
    if value is None or math.isnan(value):
        return "–"
    decimals = max(-second_digit_place(max(1 - abs(value), 1e-12)), 2) if abs(value) != 1 else 0
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def _lines_of_several(posterior: CombinedPosterior) -> list[tuple[str, str]]:
    """The (heading, text) lines that tell the user how a combination's experiments were read.

    They give the models, what was presumed, and any parameter that a fit held at a value from
    elsewhere. A line that several experiments share is given once.
    """
    experiments = posterior.experiments
    owners = defaultdict(list)
    for name, own in experiments.items():
        for heading, text in experiment_lines(own):
            if heading != "Data":
                owners[heading, text].append(name)
    lines = [
        (heading, text if len(names) == len(experiments) else f"{', '.join(names)}: {text}")
        for (heading, text), names in sorted(owners.items(), key=lambda item: item[0][0])
    ]
    return lines + [
        ("Borrowed", f"{row.by} held {row.parameter} at {row.value:g}")
        for row in posterior.borrowed
    ]


class ParameterRow(NamedTuple):
    """One parameter's row of the posterior's table, as text, with its 90% interval."""

    name: str
    mean: str
    sd: str
    low: str
    high: str
    correlations: list[str]


def parameter_rows(posterior: Posterior) -> list[ParameterRow]:
    """Format each parameter's mean, sd, 90% interval and correlations with those before it.

    A mean that lies outside the interval is shown as a dash.
    """
    rows, quantiles = [], posterior.quantiles
    for j, name in enumerate(posterior.parameters):
        spread = (quantiles["0.84"][j] - quantiles["0.16"][j]) / 2
        mean, low, high = posterior.mean[j], quantiles["0.05"][j], quantiles["0.95"][j]
        sd, correlations = posterior.sd[j], posterior.correlation[j][: j + 1]
        rows.append(
            ParameterRow(
                name,
                beside(mean if low < mean < high else math.nan, spread),
                beside(sd),
                beside(low, min(spread, 10 * abs(low))),
                beside(high, spread),
                [correlation_digits(entry) for entry in correlations],
            )
        )
    return rows


def rounding_warning(posterior: Posterior) -> list[str]:
    """A line that asks for more digits, if the published values' rounding made the band wide."""
    found = posterior.open
    if not (found and found.digits_wanted):
        return []
    wanted = ", ".join(f"{name} to {digits}" for name, digits in found.digits_wanted.items())
    return [
        f"Rounding makes the band up to {beside(found.widening_by_rounding)} times as"
        " wide, since each value stands for all that round to it. If the publication has them,"
        f" type {wanted} significant digits, zeros included."
    ]


def experiment_lines(posterior: Posterior) -> list[tuple[str, str]]:
    """The (heading, text) lines that tell the user how the study was understood.

    They give the model, the sample size and inputs, and whatever had to be presumed.
    """
    if not (experiment := posterior.experiment):
        return _lines_of_several(posterior) if isinstance(posterior, CombinedPosterior) else []
    table = posterior.provenance.settings.get("table_read")
    lines = [("Table", f"the fit {table['title']}")] if table else []
    noise = f", with {experiment.noise} noise" if experiment.noise else ""
    lines += [("Model", experiment.model + noise)]
    events = (posterior.provenance.settings.get("fit") or {}).get("events")
    counts = [experiment.points, *([f"{events} events"] if events else [])]
    lines += [("Data", "; ".join([*counts, *experiment.inputs]))]
    return lines + [("Presumed", line) for line in experiment.presumed]


def _is_bare(posterior: Posterior) -> bool:
    """Whether one experiment's result is of bare estimates, which were fitted to no inputs."""
    return list(posterior.provenance.settings.get("inputs") or ()) in ([NO_INPUT], [OUTCOME])


def _implied_residual_sd(posterior: Posterior) -> list[str]:
    """A line with the residual sd that the bars imply, if the user can check the study by it."""
    sd = posterior.open.residual_sd if posterior.open else None
    is_given = (posterior.provenance.settings.get("fit") or {}).get("residual_sd")
    if not sd or is_given or _is_bare(posterior) or sd.high > LOOSEST_RESIDUAL_SD * sd.low:
        return []
    spread = max((sd.high - sd.low) / 2, sd.median / 20)
    least, middle, most = (beside(each, 3 * spread) for each in (sd.low, sd.median, sd.high))
    span = "" if least == most else f" ({least} to {most})"
    return [f"The implied residual sd is {middle}{span}; check it against the publication."]


def _likely_causes(posterior: Posterior) -> str:
    return f"Likely causes: {'; '.join(posterior.likely_causes)}."


def unusual_clause(posterior: Posterior) -> str:
    """A warning to append to the verdict, if the published numbers are possible but improbable.

    It lists the likely causes. It is empty unless the result is both consistent and unusual.
    """
    if not (posterior.is_consistent and posterior.unusual):
        return ""
    if not isinstance(posterior, CombinedPosterior):
        kind = posterior.family.title
        return f", but the published numbers are unusual for {kind}. {_likely_causes(posterior)}"
    names = [name for name, own in posterior.experiments.items() if own.unusual]
    whose = f" of {', '.join(names)}" if len(posterior.experiments) > 1 else ""
    return f", but the published numbers{whose} are unusual. {_likely_causes(posterior)}"


def band_uncertainty_lines(posterior: Posterior) -> list[str]:
    """Sentences on how far the published numbers fix the band's width, and what would help."""
    if not (found := posterior.open):
        return []
    low, high = found.band_width.low, found.band_width.high
    lines = ["What was published fixes the band's width."]
    if high - low > 0.01:
        lines = [
            f"The lost fit's own band was {low:#.2g} to {high:.2f} times as wide as ours (90%)."
        ]
    if found.widening_by_doubt > 1.05:
        causes = "" if posterior.unusual else f" {_likely_causes(posterior)}"
        lines.append(
            f"That range was widened {found.widening_by_doubt:.1f} times each way, since ordinary"
            f" designs seldom give these bars.{causes}"
        )
    if found.widening_by_rounding > 1.05 and not rounding_warning(posterior):
        lines.append(f"Rounded values widen ours up to {found.widening_by_rounding:.2g} times.")
    if found.most_useful:
        lines.append(f"It would help most to know {found.most_useful}.")
    lines += _implied_residual_sd(posterior)
    if any(map(math.isnan, posterior.sd)):
        lines.append("Where no sd is shown, the tails are too long for one: use the quantiles.")
    return lines


def bare_ratios(posterior: Posterior) -> list[str]:
    """The parameters that were given as a bare `ratio`, and so stand for its logarithm."""
    several = posterior.experiments if isinstance(posterior, CombinedPosterior) else {}
    given = {
        name
        for own in filter(_is_bare, several.values() or [posterior])
        for name, entry in own.provenance.settings["parameters"].items()
        if isinstance(entry, dict) and entry.get("ratio")
    }
    return [name for name in posterior.parameters if name in given]


def scale_notes(posterior: Posterior) -> list[str]:
    """Lines that say which parameters are logarithms: here, or in the files for a spreadsheet."""
    lines = []
    for name in bare_ratios(posterior):
        value, low, high = median_and_95(posterior.quantiles)[:, posterior.parameters.index(name)]
        ratio = with_interval(value, low, high, as_ratio=True)
        lines.append(f"{name} is the logarithm of the ratio, which is {ratio} at 95%.")
    names = posterior.normal_form.parameters if posterior.normal_form else []
    if logarithms := [name for name in names if name not in posterior.parameters]:
        lines.append(
            f"means.csv, covariance.csv and cholesky.csv are of {', '.join(logarithms)}: the"
            " samples are more nearly normal on that scale."
        )
    return lines


def _parameter_table(rows: list[ParameterRow]) -> list[str]:
    """The terminal's lines for the table of parameters, with their correlations if they are few."""
    cells = [["", "mean", "sd", "5%", "95%"], *(list(row[:5]) for row in rows)]
    name_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = [
        "  ".join([name.ljust(name_width), *map(str.rjust, numbers, widths)])
        for name, *numbers in cells
    ]
    if len(rows) > MOST_CORRELATED:
        return [*lines, "The correlations are under `correlation` in posterior.json."]
    entry_width = max(len(entry) for row in rows for entry in row.correlations)
    correlations = [
        " ".join(entry.rjust(entry_width) for entry in row.correlations) for row in rows
    ]
    pairs = zip(lines, ["correlation", *correlations], strict=True)
    return [f"{line}    {last}" for line, last in pairs]


def convergence_clause(posterior: Posterior) -> str:
    """R-hat and the effective sample size in brackets, if chains were run and gave a posterior."""
    diagnostics = posterior.diagnostics
    if not posterior.is_consistent or math.isnan(diagnostics.r_hat):
        return ""
    size = float(f"{diagnostics.effective_size:.2g}")
    return f" (R-hat {diagnostics.r_hat:.2f}, effective sample size {size:.0f})"


def _heterogeneity_lines(posterior: Posterior) -> list[str]:
    """The terminal's lines on how far a combination's bare estimates differ in each parameter."""
    pooled = posterior.pooled if isinstance(posterior, CombinedPosterior) else {}
    cells = [
        ["" if index else f"{name} (95%):", line]
        for name, each in pooled.items()
        for index, line in enumerate(each.lines())
    ]
    return aligned(cells)


def _strongest_correlation(posterior: Posterior) -> list[str]:
    """Sentences on the largest of the parameters' correlations, and how far it is pinned down."""
    names, correlation = posterior.parameters, np.nan_to_num(posterior.correlation)
    if not (pairs := list(combinations(range(len(names)), 2))):
        return []
    i, j = max(pairs, key=lambda pair: abs(correlation[pair]))
    digits = correlation_digits(correlation[i, j])
    line = f"The strongest correlation is {digits}, between {names[i]} and {names[j]}."
    if own := posterior.fit_correlation:
        low, high = (correlation_digits(end[i, j]) for end in (own.low, own.high))
        line += f" In the lost fit it was {low} to {high} (90%)." if low != high else ""
    return [line.replace(" -", " −")]


def in_plain_words(posterior: Posterior) -> list[str]:
    """Sentences that give a result to a reader who knows nothing of the method."""
    if not posterior.is_consistent:
        causes = {
            "inconsistent": "the published numbers conflict",
            "unconverged": "the sampler did not settle",
        }
        return [f"There is no answer: {causes[posterior.verdict]}.", *posterior.reasons]
    return [
        f"A covariance was recovered{unusual_clause(posterior) or '.'}",
        "It is an average over all the data that could have given the published numbers.",
        *posterior.reasons,
        *rounding_warning(posterior),
        *_strongest_correlation(posterior),
        *band_uncertainty_lines(posterior),
    ]


def describe(posterior: Posterior, is_built_in: bool = False) -> str:
    """The terminal's whole summary of a result: its verdict, experiment, tables and notes.

    A study that `is_built_in` has no file to amend, so its presumptions and advice are left out.
    """
    clauses = convergence_clause(posterior) + unusual_clause(posterior)
    verdict = [f"Verdict: {posterior.verdict}{clauses}"]
    verdict += [f"  {line}" for line in posterior.reasons + rounding_warning(posterior)]
    understood, band_lines = experiment_lines(posterior), band_uncertainty_lines(posterior)
    if is_built_in:
        understood = [(heading, text) for heading, text in understood if heading != "Presumed"]
        band_lines = band_lines[:1]
    blocks = [verdict, [f"{heading + ':':9} {text}" for heading, text in understood]]
    if posterior.is_consistent:
        blocks.append(_parameter_table(parameter_rows(posterior)) + scale_notes(posterior))
        caption = [lifetimes_caption(posterior)] if posterior.survival else []
        blocks += [caption + aligned(table) for table in posterior.further_tables]
        blocks.append(_heterogeneity_lines(posterior))
        blocks += [*map(_contrast_table, posterior.contrasts), band_lines]
    blocks.append([f"Note: {note}" for note in posterior.notes])
    return "\n\n".join("\n".join(block) for block in blocks if block)
