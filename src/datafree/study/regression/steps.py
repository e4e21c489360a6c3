"""Terms whose coefficient is per a step, such as 10 years, and the unit of their summaries.

A paper summarises such a term in years, and its user may or may not have divided by the step. So
that is asked. The input then keeps the unit of its summaries, and the model does any dividing.
"""

import re
from collections.abc import Collection, Sequence

from datafree.study.documents import Keys
from datafree.study.regression.questions import Inquiry, TidyRow
from datafree.study.regression.terms import name_of
from datafree.support.errors import InputError

# The keys of a row or an input whose numbers have a unit.
WITH_UNIT = {"mean", "sd", "median", "quartiles", "range", "values", "levels", "among_events"}

_THOUSANDS = r"[1-9]\d{0,2}(?:[, ]\d{3})+"
_NUMBER = rf"(?>{_THOUSANDS}|\d*[.,·]\d+|\d+)"
_PER = r"\b(?:per|each|every)[ -]?(?:(?:an?|additional|extra|(?:in|de)cre\w+ (?:of|by)) |\+)*"
_CHANGE = r"(?:(?:in|de)cre(?:ase|ment)|change|higher|lower|older|rise|steps?\b)"
_SPREAD = r"(?:s\.?d\b|standard dev|iqr|inter.?quartile|fold|doubling)"
_LOG = r"(?:ln|log(?:arithm\w*)?)(?![a-z])"
# Steps that are no stated number of units: `per 1-SD`, `IQR increase` and `per log unit`.
_UNSTATED = re.compile(
    rf"(?i){_PER}(?:{_NUMBER}|one|two|ten|unit|[ -])*(?:{_SPREAD}|{_LOG}|\w+[ci]ile|\w+tile)"
    rf"|{_PER}(?:two|five|ten|hundred|thousand|10[\^²³⁴⁵⁶⁹])|(?<![a-z]){_SPREAD}\w*[ -]{_CHANGE}"
)
# `per 10 years`, `5-kg increase`, `increments of 5`, `Age (10 years)` and `age/10`. The 1.73 m² of
# a kidney's filtration rate is a part of its unit.
_STATED = re.compile(
    rf"(?i){_PER}(?!1[.,·]73)({_NUMBER})|(?<![\w./<>≤≥])({_NUMBER})[ -]?[^\s,()]* {_CHANGE}"
    rf"|(?:increments|units|steps) of ({_NUMBER})|\([+/]?(10+|5(?=[ -]y))[ -]?[a-z][^()]*\)"
    rf"|/ ?({_NUMBER})\)?$"
)


def _number(text: str) -> float:
    """A step's size, whose commas may mark thousands or decimals."""
    return float(re.sub("[, ·]", "" if re.fullmatch(_THOUSANDS, text) else ".", text))


def step_in(label: str) -> float | None:
    """How many units a label says that its coefficient is per; None if that is no one number."""
    label = re.sub(r"(?i)(per )?\bdecades?\b", "per 10", label.replace("_", " "))
    steps = {_number("".join(groups)) for groups in _STATED.findall(label)}
    return None if _UNSTATED.search(label) or len(steps) > 1 else max(steps, default=1) or None


def _step_of(entry: TidyRow) -> float | None:
    """The step of a tidy row, by its own label, or else by its headings or its fit's name."""
    labels = () if entry.level else (entry.term, *entry.headings[::-1], *entry.fit_parts)
    return next((step for step in map(step_in, labels) if step != 1), 1)


def ask_about_steps(entries: Sequence[TidyRow], summarised: Collection[str], asks: Inquiry) -> None:
    """Ask in which unit the summaries are, of each term whose coefficient is per a step.

    They are in its row, or under the study's `inputs` if its name is among those `summarised`.
    """
    for entry in entries:
        has_summaries = WITH_UNIT & entry.keys.keys() or name_of(entry.term) in summarised
        if has_summaries and (step := _step_of(entry)) != 1:
            size = f"{step:g} units" if step else "several units, or on another scale"
            doubt = f"the coefficient of {entry.term!r} seems to be per step of {size}."
            doubt += " In which unit are its mean, sd or other summaries?"
            entry.unit = asks.ask(entry.line, doubt, ("original", "steps"), [entry])


def apply_steps(keys: Keys, entries: Sequence[TidyRow], source: str) -> str:
    """Have the model in a study's `keys` divide each input in original units by its step.

    Returns the clauses that tell the user in which unit each input with a step is taken.
    """
    clauses = ""
    for entry in entries:
        name, step = name_of(entry.term), _step_of(entry)
        if step == 1 or name not in keys["inputs"]:
            continue
        unit = f"steps of {step:g}" if step else "steps"
        if entry.unit == "original":
            if not step:
                cause = (
                    f"{entry.term!r}: its step is no stated number. Give its summaries in steps,"
                    " such as mean 0 and sd 1 for a standardised term, or those of log2 for a"
                    " doubling, and answer `steps`"
                )
                raise InputError.at(source, "", cause, entry.line)
            keys["model"] = re.sub(rf"\bx_{name}\b", rf"\g<0>/{step:g}", keys["model"])
            own = keys["inputs"][name]
            if isinstance(own, dict) and own.get("label", entry.term) == entry.term:
                own["label"] = f"{entry.term} (shown in original units)"
            unit = f"original units, not {unit}"
        clauses += f"; predictions and figures take {name} in {unit}"
    return clauses
