"""A result in a few lines of text."""

from typing import Any


def describe(posterior: dict[str, Any]) -> str:
    lines = [f"Verdict: {posterior['verdict']}", *(f"  {line}" for line in posterior["reasons"])]
    if posterior["verdict"] == "consistent":
        names, diagnostics = posterior["parameters"], posterior["diagnostics"]
        lines[0] += (
            f" (R-hat {diagnostics['r_hat']:.3f},"
            f" effective sample size {diagnostics['effective_size']:.0f})"
        )
        width = max(map(len, names))
        lines += ["", f"{'':{width}} {'mean':>12} {'sd':>10}   correlation"]
        rows = zip(names, posterior["mean"], posterior["sd"], posterior["correlation"], strict=True)
        for index, (name, mean, sd, row) in enumerate(rows):
            entries = " ".join(f"{entry:8.5f}" for entry in row[: index + 1])
            lines.append(f"{name:{width}} {mean:12.6g} {sd:10.3g}  {entries}")
    if posterior["notes"]:
        lines += ["", *(f"Note: {note}" for note in posterior["notes"])]
    return "\n".join(lines)
