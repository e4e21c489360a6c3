"""How well regression tables are read, as papers and programs print them.

`DATA/tables/` holds `published.json`, with tables of real papers and model-labelled truths, and
`layouts.json`, with known fits in the layouts of programs and journals.
"""

import json
import math
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

import datafree
from benchmarks import command
from benchmarks.scorer import show
from datafree.study.regression.questions import TidyRow
from datafree.study.regression.tidy import TidyTable, checked_row
from datafree.study.regression.vocabulary import INTERCEPT

Case = dict[str, Any]
COUNTS = ("n", "events", "controls", "person_time")


def estimates_of(entry: TidyRow) -> list[float]:
    """What a row prints of its estimate, on the scale of the linear predictor."""
    values = [entry.number("estimate")] if "estimate" in entry.keys else []
    return values + ([math.log(entry.number("ratio"))] if entry.number("ratio") > 0 else [])


def is_right(entries: list[TidyRow], label: list[Case]) -> bool:
    """Whether a fit has just the label's rows, with its estimates and its grouping into terms."""
    entries = [e for e in entries if not (e.is_reference or INTERCEPT.fullmatch(e.term))]
    label = [row for row in label if not INTERCEPT.fullmatch(row["term"])]
    ours, theirs = [entry.term for entry in entries], [row["term"] for row in label]
    return list(map(ours.index, ours)) == list(map(theirs.index, theirs)) and all(
        any(math.isclose(value, row["estimate"], abs_tol=1e-5) for value in estimates_of(entry))
        for entry, row in zip(entries, label, strict=True)
    )


def outcome(case: Case, path: Path) -> tuple[str, bool]:
    """How a published table was read, and whether it raised a question."""
    try:
        table = datafree.read_table(path)
    except datafree.InputError:
        return "no coefficient found", False
    fits, asks = list(table.fits.values()), bool(table.questions)
    if case["kind"] != "joint":
        is_one = len(fits) == 1 and sum(not entry.is_reference for entry in fits[0]) > 1
        return "taken for one fit" if is_one and not asks else "not taken for one fit", asks
    if any(is_right(entries, case["fit"]) for entries in fits):
        return "right", asks
    return "otherwise" if asks else "misread", asks


def score_published(cases: dict[str, Case], path: Path) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    asked: Counter[tuple[str, str]] = Counter()
    for case in cases.values():
        path.write_text(case["text"], encoding="utf-8")
        found, asks = outcome(case, path)
        has_misprint = case["kind"] == "joint" and "misprint" in case["features"]
        key = "joint, with a misprint" if has_misprint else case["kind"], found
        counts[key] += 1
        asked[key] += asks
    rows = [(*key, counts[key], asked[key]) for key in sorted(counts)]
    show("Published tables", ("kind", "outcome", "tables", "with a question"), rows)


def places_in_truth(entries: list[TidyRow], case: Case) -> list[int] | None:
    """Where a fit's coefficients are among the true ones, its intercept first, if all are."""
    places: list[int] = []
    for entry in sorted(entries, key=lambda entry: not INTERCEPT.fullmatch(entry.term)):
        if not entry.is_reference:
            least, most = checked_row(entry, "").effect
            truths = enumerate(case["estimates"])
            found = [at for at, x in truths if least - 1e-5 < x < most + 1e-5 and at not in places]
            if not found:
                return None
            places.append(found[0])
    return places


def typed_rows(entries: list[TidyRow], case: Case, places: list[int]) -> list[Case]:
    """The fit as a user would type it, with the table's counts and the true numbers."""
    entries = sorted(entries, key=lambda entry: not INTERCEPT.fullmatch(entry.term))
    rows, rest = [], iter(places)
    for entry in entries:
        row = {"term": entry.term, "level": entry.level}
        row |= {key: entry.keys[key] for key in COUNTS if key in entry.keys}
        if not entry.is_reference:
            at = next(rest)
            row["estimate"] = f"{case['estimates'][at]:.3e}"
            row["standard_error"] = f"{case['standard_errors'][at]:.3e}"
        rows.append(row)
    return rows


def worst_contrast(ours: np.ndarray, true: np.ndarray, pairs: list[tuple[int, int]]) -> float:
    """The largest relative error in the standard error of a difference of two coefficients."""
    variances = [[c[i, i] + c[j, j] - 2 * c[i, j] for c in (ours, true)] for i, j in pairs]
    return max((abs(math.sqrt(a / b) - 1) for a, b in variances), default=math.nan)


def misses(study: Case, case: Case, places: list[int], terms: list[str]) -> list[float]:
    """How far a study's covariance is from the true one. `terms` has each coefficient's term.

    The first three numbers are the largest relative errors of standard errors: of a coefficient, of
    a contrast between two levels of one term, and of one between any two but the intercept. The
    last is the rms error of the correlations.
    """
    result = datafree.infer(study, cores=1)
    if result.verdict != "consistent":
        return [math.nan] * 4
    both = np.array(result.fit_covariance), np.array(case["covariance"])[np.ix_(places, places)]
    ours, true = (np.sqrt(np.diag(each)) for each in both)
    gaps = both[0] / np.outer(ours, ours) - both[1] / np.outer(true, true)
    pairs = list(combinations([k for k, x in enumerate(terms) if not INTERCEPT.fullmatch(x)], 2))
    return [
        np.abs(ours / true - 1).max(),
        worst_contrast(*both, [(i, j) for i, j in pairs if terms[i] == terms[j]]),
        worst_contrast(*both, pairs),
        np.sqrt(np.mean(gaps[np.triu_indices(len(ours), 1)] ** 2)),
    ]


def score_layout(case: Case, path: Path, table: TidyTable) -> list[Any]:
    """A user answers `levels` or `together`, as the rows are, and gives what messages ask for."""
    if stops := [question for question in table.questions if "not supported" in question]:
        raise datafree.InputError(stops[0].split(" Answer")[0])
    answers = {q.line: "together" if "together" in q.answers else "levels" for q in table.questions}
    table = datafree.read_table(path, answers)
    found = {name: places_in_truth(entries, case) for name, entries in table.fits.items()}
    name, places = max(found.items(), key=lambda pair: len(pair[1] or ()))
    if not places or len(places) < (len(case["names"]) - 1) / 2:
        return ["misread", *[""] * 6]
    entries = table.fits[name]
    study = {"family": case["family"], "coverage": "95%"}
    if len({entry.term for entry in entries}) == 1:
        study["adjusted_for"] = 2  # The truths do not say for how many.
    elif covariates := entries[0].keys.get("adjusted_for"):
        study["adjusted_for"] = covariates
    if len(places) >= len(case["names"]) - 1:  # It is not one of two fits.
        study |= {"points": case["n"], "fit": {"events": case["events"]}}
    read = study | {"regression": {"file": str(path), "fit": name, "answers": answers}}
    terms = [entry.term for entry in entries if not entry.is_reference]
    terms.sort(key=lambda term: not INTERCEPT.fullmatch(term))
    *errors, correlation = misses(read, case, places, terms)
    study["regression"] = typed_rows(entries, case, places)
    if entries[0].keys.get("grouping") == "matched":
        study["groups"] = {"matched": True}
    scores = *(f"{error:.1%}" for error in errors), f"{correlation:.3f}"
    return ["read", len(answers), *scores, f"{misses(study, case, places, terms)[-1]:.3f}"]


def score_layouts(cases: dict[str, Case], path: Path) -> None:
    def row(name: str, case: Case) -> list[Any]:
        path.write_text(case["text"], encoding="utf-8")
        try:
            return [name, *score_layout(case, path, datafree.read_table(path))]
        except datafree.InputError as refusal:
            return [name, f"refused: {str(refusal).split(': ', 1)[1]}", *[""] * 6]

    header = ["layout", "outcome", "questions", "worst standard error", "contrast of levels"]
    header += ["any contrast", "correlations", "if typed"]
    show("Layouts", header, (row(name, case) for name, case in cases.items()))


def main() -> None:
    tables = command.data_folder(__doc__) / "tables"
    published, layouts = (
        json.loads((tables / f"{name}.json").read_text("utf-8"))
        for name in ("published", "layouts")
    )
    with tempfile.TemporaryDirectory() as folder:
        score_published(published, Path(folder) / "table.txt")
        score_layouts(layouts, Path(folder) / "table.txt")


if __name__ == "__main__":
    main()
