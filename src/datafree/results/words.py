"""What the terminal, a notebook and the report's first screen say of a result."""

from collections import defaultdict
from typing import Any, NamedTuple

from datafree.results import digits


def settings_of_several(posterior: dict[str, Any]) -> list[tuple[str, str]]:
    """Under short headings: each model, each presumption and each borrowing, said once."""
    experiments = posterior.get("experiments", {})
    owners = defaultdict(list)
    for name, own in experiments.items():
        read = own["experiment"]
        owners["Model", f"{read['model']}, with {read['noise']} noise"].append(name)
        for line in read["presumed"]:
            owners["Presumed", line].append(name)
    lines = [
        (heading, text if len(names) == len(experiments) else f"{', '.join(names)}: {text}")
        for (heading, text), names in sorted(owners.items(), key=lambda item: item[0][0])
    ]
    return lines + [
        ("Borrowed", f"{row['by']} held {row['parameter']} at {row['value']:g}")
        for row in posterior.get("borrowed", [])
    ]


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


def describe(posterior: dict[str, Any]) -> str:
    first = posterior["reasons"] + rounding(posterior)
    verdict = [f"Verdict: {posterior['verdict']}", *(f"  {line}" for line in first)]
    blocks = [verdict, [f"{heading + ':':9} {text}" for heading, text in setting(posterior)]]
    if posterior["verdict"] == "consistent":
        diagnostics = posterior["diagnostics"]
        size = float(f"{diagnostics['effective_size']:.2g}")
        verdict[0] += f" (R-hat {diagnostics['r_hat']:.2f}, effective sample size {size:.0f})"
        blocks += [_table(parameter_rows(posterior)), what_is_open(posterior)]
    blocks.append([f"Note: {note}" for note in posterior["notes"]])
    return "\n\n".join("\n".join(block) for block in blocks if block)
