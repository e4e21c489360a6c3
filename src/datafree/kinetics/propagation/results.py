"""A propagation in a few lines, and the warnings that its report shares."""

from collections import Counter
from typing import Any

TITLES = {
    "ignition_delay": "Ignition delay",
    "flame_speed": "Flame speed",
    "mole_fraction": "Mole fraction",
}
MOST_SHOWN = 8
# A row's k this many times the mechanism's, or the reverse, is likelier a slip than a finding.
SUSPECT_RATIO = 30
# A row this many of its own sds from the combined curve contradicts the others.
CONFLICT_SIGMAS = 3


def warnings(results: dict[str, Any]) -> list[str]:
    found = []
    for used in results["used"]:
        low, high = used["k_over_own"]
        if low is not None and (high is None or high > SUSPECT_RATIO or low < 1 / SUSPECT_RATIO):
            found.append(
                f"Row {used['row']}'s k is {ratio(used)} times the mechanism's own;"
                " check its A, n, T0 and units."
            )
    conflicting = [
        str(used["row"])
        for used in results["used"]
        if used["combined_with"] and abs(used["offset_ln"]) > CONFLICT_SIGMAS * used["own_sd_ln"]
    ]
    if conflicting and results["provenance"]["settings"]["systematic"] == "none":
        found.append(
            f"Rows that contradict the others for their reaction: {', '.join(conflicting)}."
            " With `systematic: none`, the band is too narrow."
        )
    if widest := [str(used["row"]) for used in results["used"] if used["status"] == "inconsistent"]:
        found.append(f"Inconsistent rows, used at their bars' widest reading: {', '.join(widest)}.")
    return found


def ratio(used: dict[str, Any]) -> str:
    """A row's k over the mechanism's own, across the row's range."""
    ends = dict.fromkeys(f"{end:.3g}" for end in used["k_over_own"] if end is not None)
    return " to ".join(ends)


def _some(rows: list[int]) -> str:
    rest = len(rows) - MOST_SHOWN
    return ", ".join(map(str, rows[:MOST_SHOWN])) + (f" and {rest} more" if rest > 0 else "")


def _span(band: dict[str, Any]) -> str:
    return "none" if band["low"] is None else f"{band['low']:.3e} to {band['high']:.3e}"


def _bands(results: dict[str, Any]) -> list[str]:
    line = "{:>6} {:>8}{}  {:<24}{:<24}{:<19}{}".format
    unit = results["unit"] and f" ({results['unit']})"
    time = "   time (s)" if "time_s" in results["states"][0] else ""
    lines = [f"{TITLES[results['observable']]}, 5% to 95%{unit}:"]
    header = ("whole band", "fits alone", "fit/lab/eval/pres", "rows outside their range")
    lines.append(line("T (K)", "p (bar)", time, *header))
    for state in results["states"]:
        place = f"{state['temperature_k']:g}", f"{state['pressure_pa'] / 1e5:.4g}"
        spans = _span(state["joint"]), _span(state["fits_only"])
        shares = [share for share in state["budget"].values() if share is not None]
        budget = "/".join(f"{share:.0%}" for share in shares)
        outside = _some(state["rows_outside_range"])
        when = time and f"{state['time_s']:11.4g}"
        lines.append(line(*place, when, *spans, budget, outside).rstrip())
    return lines


def describe(results: dict[str, Any]) -> str:
    counts = Counter(match["match"] for match in results["matches"])
    lines = ["Rows: " + ", ".join(f"{count} {kind}" for kind, count in counts.most_common())]
    if fits := [used for used in results["used"] if ratio(used)]:
        lines.append("Each row's k over the mechanism's own, in the row's range:")
        lines += [f"{u['row']:>6}  {ratio(u):<22}{u['reaction']}" for u in fits[:MOST_SHOWN]]
        if len(fits) > MOST_SHOWN:
            lines.append(f"  and {len(fits) - MOST_SHOWN} more, listed in the report")
    lines += _bands(results)
    if needed := [each for each in results["need_a_row"][:3] if each["largest_share"] >= 0.01]:
        named = (f"{each['reaction']} ({each['largest_share']:.0%})" for each in needed)
        lines.append(f"Most in need of a row: {'; '.join(named)}")
    lines += warnings(results)[:MOST_SHOWN]
    what = "flames" if results["observable"] == "flame_speed" else "integrations"
    return "\n".join([*lines, f"Failed {what}: {results['failed']} of {results['integrations']}"])
