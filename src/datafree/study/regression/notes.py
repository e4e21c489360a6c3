"""What a table's caption, headers and notes say of its kind of fit, and of its points' groups."""

import re

from datafree.study.regression import vocabulary as words
from datafree.study.regression.labels import Known
from datafree.study.regression.printouts import refusal
from datafree.study.regression.questions import Inquiry, TidyRow, grouped
from datafree.study.regression.vocabulary import MATCHED, MIXED, SURVIVAL, UNSUPPORTED

# What a fit has if its errors are robust, and nothing shows that it is a modified Poisson fit.
_ROBUST_ERRORS = "robust errors (other than those of `family: modified_poisson`)"
_GIVE_GROUPS = (
    "by what is said here, this is a mixed model. Give the study its `groups`, as in"
    " `groups: {count: 18, random: {intercept: 24.7}}`."
)
_MAY_BE_MATCHED = "the subjects may have been matched, and it is unclear whether the fit used that."


def _ask_about_kind(
    line: int, kind: str, entries: list[TidyRow], known: Known, inquiry: Inquiry
) -> None:
    """Ask the user about a table's `line` that suggests an unsupported `kind` of fit.

    An example is a note that mentions clusters. The tidy rows `entries` are marked as unsupported,
    unless the user has answered `ordinary`, which clears that mark.
    """
    if kind == _ROBUST_ERRORS:
        entries = [entry for entry in entries if not _is_modified_poisson(entry, known)]
    if entries:
        inquiry.ask(line, f"by what is said here, {refusal(kind)}", ("ordinary",), entries)
    for entry in entries:
        if (line, "ordinary") in inquiry.used:
            if entry.keys.get("unsupported") == kind:
                del entry.keys["unsupported"]
        elif kind != _ROBUST_ERRORS or "unsupported" not in entry.keys:
            entry.keys["unsupported"] = kind


def _is_modified_poisson(entry: TidyRow, known: Known) -> bool:
    """Whether the table or the study says that a tidy row is of a modified Poisson fit."""
    family = entry.keys.get("family", "")
    is_agreed = known.family == "risk_ratio" and "modified_poisson" in family
    return is_agreed or "modified_poisson" in (family, known.family)


def _matching(text: str, entries: list[TidyRow]) -> str:
    """Judge from the `text` around a table that speaks of matching whether its fit is conditional.

    The result is `matched`, `perhaps matched`, or '' for a plain fit.
    """
    is_plain = words.UNCONDITIONAL.search(text)
    if is_plain and not re.search(r"(?i)(?<!non-)\bconditional|(?<!y.)\bmatched o[rd]", text):
        return ""
    is_odd = is_plain or words.NOT_ONLY_MATCHED.search(text)
    is_of_odds = all(entry.keys.get("family") == "logistic" for entry in entries)
    has_intercept = any(words.INTERCEPT.fullmatch(entry.term) for entry in entries)
    is_sure = words.CONDITIONAL.search(text) and is_of_odds and not (is_odd or has_intercept)
    return "matched" if is_sure else "perhaps matched"


def _settle_grouping(
    line: int, said: str, entries: list[TidyRow], known: Known, inquiry: Inquiry
) -> None:
    """Set the `grouping` of the tidy rows `entries` to what a table's `line` has `said` of it.

    The user is asked about a mixed model that has no `groups` in the table or the study, and about
    sets that are only perhaps matched.
    """
    if said.removeprefix("perhaps ") == known.grouping:
        said = known.grouping
    elif said not in ("", "matched") and "random" not in entries[0].keys:
        doubt, answers = _MAY_BE_MATCHED, ["matched", "ordinary"]
        if said == "mixed":
            doubt, answers = _GIVE_GROUPS, ["ordinary"]
        answer = inquiry.ask(line, doubt, answers, entries)
        said = answer.replace("ordinary", "") if (line, answer) in inquiry.used else said
    for entry in entries:
        family = "logistic" if said == "matched" else entry.keys.get("family", "")
        # The plain coefficients of a mixed model need not be those of a linear one.
        family = family or (words.ANY_FAMILY if said == "mixed" else "")
        entry.keys |= {"grouping": said, "family": family}


def read_notes(
    notes: dict[int, str], entries: list[TidyRow], known: Known, inquiry: Inquiry
) -> None:
    """Mark the tidy rows `entries` with the kind of fit that the `notes` name, which are by line.

    An unsupported kind raises a question. A grouping that a printout has given is kept.
    """
    families = " ".join({entry.keys.get("family", "") for entry in entries})
    may_be_risks = re.search("risk_ratio|modified_poisson", families)
    is_survival = "survival" in (families, known.family)
    lines: dict[str, int] = {}  # the first that names each kind
    for line, text in notes.items():
        if may_be_risks and words.ROBUST.search(text):
            _ask_about_kind(line, _ROBUST_ERRORS, entries, known, inquiry)
        if may_be_risks:
            text = re.sub(r"(?i)\bmodified\b", "", words.ROBUST.sub("", text))
        named = [kind for kind, sign in UNSUPPORTED.items() if re.search(sign, text, re.I)]
        named = [kind for kind in named if not (kind == SURVIVAL and is_survival)]
        lines = dict.fromkeys(named, line) | lines
        if others := [kind for kind in named if kind not in (MIXED, MATCHED)]:
            _ask_about_kind(line, others[0], entries, known, inquiry)
    for kind in (kind for kind in (MIXED, MATCHED) if kind in lines):
        if entries and not entries[0].keys.get("grouping"):
            said = "mixed" if kind == MIXED else _matching("\n".join(notes.values()), entries)
            _settle_grouping(lines[kind], said, entries, known, inquiry)


def read_marks(entries: list[TidyRow], known: Known, inquiry: Inquiry) -> None:
    """Ask again about the kinds of fit that are marked in the rows of a saved tidy table."""
    for own in grouped(entries, "fit").values():
        if kind := own[0].keys.get("unsupported"):
            _ask_about_kind(own[0].line, kind, own, known, inquiry)
        if said := own[0].keys.get("grouping"):
            _settle_grouping(own[0].line, said, own, known, inquiry)
