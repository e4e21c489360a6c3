"""A result in a few lines of text."""

from typing import Any

from datafree.report.study import words


def _table(rows: list[words.ParameterRow]) -> list[str]:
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
    first = posterior["reasons"] + words.rounding(posterior)
    verdict = [f"Verdict: {posterior['verdict']}", *(f"  {line}" for line in first)]
    blocks = [verdict, [f"{heading + ':':9} {text}" for heading, text in words.setting(posterior)]]
    if posterior["verdict"] == "consistent":
        diagnostics = posterior["diagnostics"]
        size = float(f"{diagnostics['effective_size']:.2g}")
        verdict[0] += f" (R-hat {diagnostics['r_hat']:.2f}, effective sample size {size:.0f})"
        blocks += [_table(words.parameter_rows(posterior)), words.what_is_open(posterior)]
    blocks.append([f"Note: {note}" for note in posterior["notes"]])
    return "\n\n".join("\n".join(block) for block in blocks if block)
