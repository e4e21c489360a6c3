"""What the terminal, a notebook and the report's first screen say of a result.

Numbers keep only the digits that mean something.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from datafree.results.posterior import (
    CombinedPosterior,
    ExperimentDescription,
    Posterior,
    ResidualSdRange,
)


def _place(size: float) -> int:
    """The decimal place of the second digit of `size`."""
    return math.floor(math.log10(size)) - 1


def beside(value: float | None, uncertainty: float | None = None) -> str:
    """`value`, to the second digit of its uncertainty; or to two digits of its own."""
    if value is None or math.isnan(value):
        return "–"
    size = uncertainty if uncertainty and uncertainty > 0 else abs(value)
    if not size:
        return "0"
    place = _place(size)
    rounded = round(value, -place) + 0.0
    if -5 <= place <= 3:
        return f"{rounded:.{max(-place, 0)}f}"
    digits = max(_place(abs(rounded)) + 1 - place, 0) if rounded else 0
    return f"{rounded:.{min(digits, 15)}e}"


def correlation_digits(value: float | None) -> str:
    """With two digits of its distance from 1, which is what sets a band."""
    if value is None or math.isnan(value):
        return "–"
    decimals = max(-_place(max(1 - abs(value), 1e-12)), 2) if abs(value) != 1 else 0
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def _model(experiment: ExperimentDescription) -> str:
    noise = f", with {experiment.noise} noise" if experiment.noise else ""
    return experiment.model + noise


def _setting_of_several(posterior: CombinedPosterior) -> list[tuple[str, str]]:
    """Under short headings: each model, each presumption and each borrowing, said once."""
    experiments = posterior.experiments
    owners = defaultdict(list)
    for name, own in experiments.items():
        for heading, text in setting(own):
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
    name: str
    mean: str
    sd: str
    low: str
    high: str
    correlations: list[str]


def parameter_rows(posterior: Posterior) -> list[ParameterRow]:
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


def rounding(posterior: Posterior) -> list[str]:
    """For the first lines, if the values' few digits are what made the band wide."""
    found = posterior.open
    if not (found and found.digits_wanted):
        return []
    wanted = ", ".join(f"{name} to {count}" for name, count in found.digits_wanted.items())
    return [
        f"Rounding makes the band up to {beside(found.widening_by_rounding)} times as"
        " wide, since each value stands for all that round to it. If the publication has them,"
        f" type {wanted} significant digits, zeros included."
    ]


def setting(posterior: Posterior) -> list[tuple[str, str]]:
    """The experiment as it was understood, under short headings."""
    if not (experiment := posterior.experiment):
        return _setting_of_several(posterior) if isinstance(posterior, CombinedPosterior) else []
    lines = [("Model", _model(experiment))]
    lines += [("Data", "; ".join([experiment.points, *experiment.inputs]))]
    return lines + [("Presumed", line) for line in experiment.presumed]


def _implied_noise(sd: ResidualSdRange) -> str:
    spread = max((sd.high - sd.low) / 2, sd.median / 20)
    least, middle, most = (beside(each, 3 * spread) for each in (sd.low, sd.median, sd.high))
    span = "" if least == most else f" ({least} to {most})"
    return f"The implied residual sd is {middle}{span}; check it against the publication."


def what_is_open(posterior: Posterior) -> list[str]:
    if not (found := posterior.open):
        return []
    low, high = found.band_width.low, found.band_width.high
    lines = ["What was published fixes the band's width."]
    if high - low > 0.01:
        lines = [
            f"The lost fit's own band was {low:#.2g} to {high:.2f} times as wide as ours (90%)."
        ]
    if found.widening_by_rounding > 1.05 and not rounding(posterior):
        lines.append(f"Rounded values widen ours up to {found.widening_by_rounding:.2g} times.")
    if found.most_useful:
        lines.append(f"It would help most to know {found.most_useful}.")
    if found.residual_sd:
        lines.append(_implied_noise(found.residual_sd))
    if any(map(math.isnan, posterior.sd)):
        lines.append("Where no sd is shown, the tails are too long for one: use the quantiles.")
    return lines


def _table(rows: list[ParameterRow]) -> list[str]:
    cells = [["", "mean", "sd", "5%", "95%"], *(list(row[:5]) for row in rows)]
    name_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    entry_width = max(len(entry) for row in rows for entry in row.correlations)
    correlations = [
        " ".join(entry.rjust(entry_width) for entry in row.correlations) for row in rows
    ]
    return [
        "  ".join([name.ljust(name_width), *map(str.rjust, numbers, widths), "", last])
        for (name, *numbers), last in zip(cells, ["correlation", *correlations], strict=True)
    ]


def convergence(posterior: Posterior) -> str:
    """In brackets, to follow the verdict, if chains were run and gave a posterior."""
    diagnostics = posterior.diagnostics
    if not posterior.is_consistent or math.isnan(diagnostics.r_hat):
        return ""
    size = float(f"{diagnostics.effective_size:.2g}")
    return f" (R-hat {diagnostics.r_hat:.2f}, effective sample size {size:.0f})"


def describe(posterior: Posterior) -> str:
    verdict = [f"Verdict: {posterior.verdict}{convergence(posterior)}"]
    verdict += [f"  {line}" for line in posterior.reasons + rounding(posterior)]
    blocks = [verdict, [f"{heading + ':':9} {text}" for heading, text in setting(posterior)]]
    if posterior.is_consistent:
        blocks += [_table(parameter_rows(posterior)), what_is_open(posterior)]
    blocks.append([f"Note: {note}" for note in posterior.notes])
    return "\n\n".join("\n".join(block) for block in blocks if block)
