"""What the terminal and the report's first screen both say of a result."""

from typing import Any, NamedTuple

from datafree.report import digits
from datafree.report.combined.words import settings_of_several

Posterior = dict[str, Any]


class ParameterRow(NamedTuple):
    name: str
    mean: str
    sd: str
    low: str
    high: str
    correlations: list[str]


def parameter_rows(posterior: Posterior) -> list[ParameterRow]:
    rows, quantiles = [], posterior["quantiles"]
    for j, name in enumerate(posterior["parameters"]):
        spread = (quantiles["0.84"][j] - quantiles["0.16"][j]) / 2
        mean, low, high = posterior["mean"][j], quantiles["0.05"][j], quantiles["0.95"][j]
        sd, correlations = posterior["sd"][j], posterior["correlation"][j][: j + 1]
        rows.append(
            ParameterRow(
                name,
                digits.beside(mean if mean is not None and low < mean < high else None, spread),
                digits.beside(sd),
                digits.beside(low, min(spread, 10 * abs(low))),
                digits.beside(high, spread),
                [digits.correlation(entry) for entry in correlations],
            )
        )
    return rows


def rounding(posterior: Posterior) -> list[str]:
    """For the first lines, if the values' few digits are what made the band wide."""
    found = posterior.get("open", {})
    if not found.get("digits_wanted"):
        return []
    wanted = ", ".join(f"{name} to {count}" for name, count in found["digits_wanted"].items())
    return [
        f"Rounding makes the band up to {digits.beside(found['widening_by_rounding'])} times as"
        " wide, since each value stands for all that round to it. If the publication has them,"
        f" type {wanted} significant digits, zeros included."
    ]


def setting(posterior: Posterior) -> list[tuple[str, str]]:
    """The experiment as it was understood, under short headings."""
    if not (experiment := posterior.get("experiment")):
        return settings_of_several(posterior)
    lines = [("Model", f"{experiment['model']}, with {experiment['noise']} noise")]
    lines += [("Data", "; ".join([experiment["points"], *experiment["inputs"]]))]
    return lines + [("Presumed", line) for line in experiment["presumed"]]


def what_is_open(posterior: Posterior) -> list[str]:
    if not (found := posterior.get("open")):
        return []
    low, high = found["band_width"]["low"], found["band_width"]["high"]
    lines = ["What was published fixes the band's width."]
    if high - low > 0.01:
        lines = [
            f"The lost fit's own band was {low:#.2g} to {high:.2f} times as wide as ours (90%)."
        ]
    if found["widening_by_rounding"] > 1.05 and not rounding(posterior):
        lines.append(f"Rounded values widen ours up to {found['widening_by_rounding']:.2g} times.")
    if found["most_useful"]:
        lines.append(f"It would help most to know {found['most_useful']}.")
    sd = found["residual_sd"]
    spread = max((sd["high"] - sd["low"]) / 2, sd["median"] / 20)
    least, middle, most = (digits.beside(sd[key], 3 * spread) for key in ("low", "median", "high"))
    span = "" if least == most else f" ({least} to {most})"
    lines.append(f"The implied residual sd is {middle}{span}; check it against the publication.")
    if None in posterior["sd"]:
        lines.append("Where no sd is shown, the tails are too long for one: use the quantiles.")
    return lines
