"""Which rows of a model's column were fitted together."""

import math
import re

from datafree.study.regression import vocabulary as words
from datafree.study.regression.columns import is_mostly
from datafree.study.regression.questions import Inquiry, TidyRow, grouped


def split_stacked(entries: list[TidyRow], inquiry: Inquiry) -> None:
    """Separate fits that are printed under one another, which show by repeating a term.

    The tidy rows' fit names are changed in place. The fits are told apart by their headings if that
    is enough. Otherwise a new fit starts at each repeat, and the user is asked to confirm it.
    """
    for depth in range(1 + max(len(entry.headings) for entry in entries)):
        if len({(e.headings[:depth], e.term, e.level) for e in entries}) == len(entries):
            for entry in entries:
                entry.split_off(*entry.headings[:depth])
            return
    seen: set[tuple[str, str | None]] = set()
    start = entries[0].line
    for entry in entries:
        if (entry.term, entry.level) in seen:
            doubt = f"{entry.level or entry.term!r} is printed twice. Rename it if it is another."
            inquiry.ask(entry.line, doubt, ("fit",), entries)
            seen, start = set(), entry.line
        seen.add((entry.term, entry.level))
        entry.split_off(f"from line {start}")


def _exposure(entry: TidyRow) -> str:
    """A term's name without the words for its coding, such as `per SD` or `tertiles`."""
    return words.CODING.sub("", entry.term).lower()


def split_recoded(entries: list[TidyRow]) -> None:
    """Move an exposure's continuous row to a separate fit, if the table also has it in categories.

    Papers often print both codings together, though they come from different regressions.
    """
    categorical = {_exposure(entry) for entry in entries if entry.is_reference}
    for entry in entries:
        if not entry.level and _exposure(entry) in categorical:
            entry.split_off(entry.term, "continuous")


def _share_a_reference(terms: list[list[TidyRow]]) -> bool:
    """Whether two terms of a printed table have reference levels with identical counts.

    They then probably share one reference group, such as non-smokers, and were fitted separately.
    """
    references = [e for rows in terms for e in rows if e.is_reference and e.number("events")]
    counts = [tuple(map(e.number, words.COUNTS)) for e in references]
    counts = [own for own in counts if sum(map(bool, own)) > 1]
    return len(set(counts)) < len(counts)


def _common_levels(terms: list[list[TidyRow]]) -> tuple[str, ...]:
    """The names of the levels, if every term of a printed table has the same ones; else empty.

    Such terms may really be subgroups or outcomes, each with a fit of its own. Ranges in brackets
    are ignored.
    """
    levels, *others = {
        tuple(str(entry.level).lower().partition("(")[0].strip() for entry in rows)
        for rows in terms
    }
    return levels if terms[0][0].level and not others else ()


def _match_their_counts(terms: list[list[TidyRow]]) -> bool:
    """Whether most of a table's ratios equal the crude odds ratios computed from its counts.

    If so, its terms were probably fitted one at a time, and not in one model.
    """

    def odds(entry: TidyRow) -> float:
        """The odds of an event among one row's subjects; NaN if its counts do not give them."""
        others = entry.number("controls") or entry.number("n") - entry.number("events")
        return (entry.number("events") or math.nan) / (others or math.nan)

    pairs = [(e, base) for rows in terms for base in rows if base.is_reference for e in rows]
    return is_mostly(
        math.isclose(entry.number("ratio"), odds(entry) / odds(base), rel_tol=0.005, abs_tol=0.005)
        for entry, base in pairs
        if entry is not base
    )


def unprinted_covariates(notes: str, entries: list[TidyRow]) -> list[str]:
    """The covariates that a table's notes say a fit was adjusted for, but that have no row."""
    printed = set(re.findall(r"\w{3,}", " ".join(entry.term for entry in entries).lower()))
    text = re.sub(r"\([^)]*\)", "", ",".join(words.ADJUSTED_FOR.findall(notes)).lower())
    names = filter(None, map(str.strip, re.split(r"[,;]|\band\b", text)))
    general = {"all", "other", "variables", "covariates", "factors"}
    return [name for name in names if not set(re.findall(r"\w+", name)) & (printed | general)]


def _doubt_of_joint_fit(
    terms: dict[str, list[TidyRow]], header: str, notes: str, oddity: str
) -> str | None:
    """A reason to doubt that a table's terms were fitted in one model, if there is any.

    `oddity` is what else is unusual in the table's layout.
    """
    text, rows = f"{header}\n{notes}", list(terms.values())
    if _match_their_counts(rows):
        return "the ratios are those that the counts give with no adjustment"
    if len({each for own in rows for each in own[0].headings if words.STEP.fullmatch(each)}) > 1:
        return "they were entered in steps"
    if any(map(words.INTERCEPT.fullmatch, terms)):
        return None
    is_together, is_adjusted = words.TOGETHER.search(text), words.ADJUSTED.search(text)
    apart = words.APART.search(header if is_together else text)
    if found := words.SEPARATE_MODELS.search(notes) or apart:
        return f"the table speaks of {found[0]!r}"
    if is_together:
        return None
    covariates = re.split(r"\W+", " ".join(words.ADJUSTED_FOR.findall(text)).lower())
    first_words = [re.split(r"\W", term.lower())[0] for term in terms]
    if any(covariates) and not is_mostly(word in covariates for word in first_words):
        return "each may have been adjusted only for what the note lists"
    if (found := words.CRUDE.search(notes)) and not words.ADJUSTED.search(header):
        return f"the table speaks of {found[0]!r}"
    if is_adjusted and ("multi" in text.lower() or any(e.is_reference for r in rows for e in r)):
        return None
    if not (oddity or is_adjusted) and words.COMPARISON.search(notes):
        return "the table does not say that they were"
    return oddity


def split_separate(
    entries: list[TidyRow], header: str, notes: str, oddity: str, inquiry: Inquiry
) -> None:
    """Give each term of a printed table a fit of its own, if they were fitted one at a time.

    Such terms have no joint covariance. The tidy rows' fit names are changed in place, and the user
    is asked if the table leaves it in doubt. `oddity` describes anything unusual in its layout.
    """
    terms = grouped(entries, "term")
    if sum(not words.INTERCEPT.fullmatch(term) for term in terms) < 2:
        return
    is_apart = entries[0].is_unadjusted
    doubt = _doubt_of_joint_fit(terms, header, notes, oddity)
    if is_apart and any(map(words.INTERCEPT.fullmatch, terms)):
        is_apart, doubt = False, "they are called crude, though they have one intercept"
    levels = _common_levels(list(terms.values()))
    is_likely_apart = False
    is_binary = len(levels) < 3 and {"yes", "1"} & {*levels}
    if levels and not is_binary:
        doubt = "every term has the same levels, as subgroups and outcomes do"
        events = [sum(entry.number("events") for entry in own) for own in terms.values()]
        is_apart |= min(events) < 0.8 * max(events)  # Missing data take away fewer.
        is_likely_apart = len(levels) > 2 and not words.TOGETHER.search(f"{header} {notes}")
    elif _share_a_reference(list(terms.values())):
        doubt, is_likely_apart = "two of them have the same subjects as their reference", True
    if doubt and not is_apart:
        doubt = f"the terms from here on may not have been fitted together, since {doubt}."
        answers = ("apart", "together") if is_likely_apart else ("together", "apart")
        is_apart = inquiry.ask(entries[0].line, doubt, answers, entries) == "apart"
    if is_apart:
        for entry in entries:
            entry.split_off(entry.term)
