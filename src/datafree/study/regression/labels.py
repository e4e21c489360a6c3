"""What the labels of rows tell of their terms and levels."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from datafree.study.regression import vocabulary as words
from datafree.study.regression.terms import name_of

# A term and its level as statsmodels, rms, Stata and R print them.
# `C(race)[T.black]`, `race[T.black]`, `race=black`, `_Irace_2`, `factor(race)black` and `2.race`.
_NOTATION = re.compile(
    r"(?:C\(([\w.]+).*\)|([^\[]+)(?=\[T\.))\[(?:T\.)?(.*)\]|(\w+)=(\S.*)|_I(\w+)_(\d+)"
    r"|(?:as\.)?factor\(([^()]*)\)(.+)|(?P<level>\d+)b?\.([^\W\d]\w*)"
)
# Where a term ends and its level begins, as in `Age: 40–49`, `Soil_clay` and `raceBlack`.
_STEM = re.compile(r".*(?:[:,_(\[=] ?|[a-z](?=[A-Z\d<>≤≥])| )")
_IN_RANGES = re.compile(r"(?i)\b(and|or|to|over|above|more|under|less|than)\b|s\b")


@dataclass(frozen=True)
class Known:
    """The inputs and the number of points, as known from the study or a printout's formula."""

    inputs: dict[str, list[str]]  # each with its categories, if it has any and they are known
    points: int | None = None
    is_formula: bool = False  # whether every term is among the inputs
    family: str = ""  # the study's own
    grouping: str = ""  # `mixed` or `matched`, if the study has `groups`
    summarised: frozenset[str] = frozenset()  # the names of the inputs with a mean or the like

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return {name_of(name): categories for name, categories in self.inputs.items()}

    def categories(self, term: str) -> list[str] | None:
        """The categories that the study lists for the input that a table's `term` names.

        The list is empty for a known input that has none listed. None means that it is no known
        input.
        """
        return self._by_name.get(name_of(term))

    def _split_factor(self, name: str) -> tuple[str, str]:
        """Split a coefficient's name, like `raceblack` or `2.race`, into its term and its level.

        The level is '' if the name has none.
        """
        if found := _NOTATION.fullmatch(name):
            term, level = (group for group in found.groups() if group is not None)
            return (level, term) if found["level"] else (term, level)
        rests = {x: name.removeprefix(x).strip("_: ") for x in self.inputs if name.startswith(x)}
        terms = [
            term for term, rest in rests.items() if self.is_formula or rest in self.inputs[term]
        ]
        if terms and self.categories(name) is None:
            return max(terms, key=len), rests[max(terms, key=len)]
        return re.sub(r"^c\.(?=\w)|`", "", name), ""

    def split(self, name: str) -> tuple[str, str | None]:
        """Split a coefficient's name, like `C(race)[T.black]:age`, into its term and its level.

        An interaction's terms are joined by colons, and so are its levels: this example gives
        `race:age` and `black`. The level is None if there is none.
        """
        # Split at each `:` or `#` that is not within brackets.
        factors = re.split(r"(?<=\S)[:#](?=\S)(?![^\[(]*[\])])", name)
        terms, levels = zip(*map(self._split_factor, factors), strict=True)
        return ":".join(terms), ":".join(filter(None, levels)) or None


def _shared_start(labels: list[str]) -> str:
    """The longest text that all the labels start with."""
    common = takewhile(lambda letters: len(set(letters)) == 1, zip(*labels, strict=False))
    return "".join(letters[0] for letters in common)


def stem_of(labels: list[str]) -> str:
    """The prefix that some row labels share, which may name their term.

    For `Soil_clay` and `Soil_sand` it is `Soil_`. It ends where a level could begin, as at a
    separator or a capital, and is '' if there is no such place.
    """
    shared = _shared_start(labels)
    found = _STEM.match(labels[-1][: len(shared) + 1])
    return found[0][: len(shared)] if found else ""


def are_alike(first: str, second: str) -> bool:
    """Whether a printed table's `second` row label looks like a level that follows the `first`.

    It does if both are numeric ranges in like words, such as `40–49` and `50–59`, or if it is a
    usual name for a level, such as `former`.
    """
    if re.search(r"\d", first) and re.search(r"\d", second):
        one, two = _words_in(first), _words_in(second)
        return not two or bool(one & two)
    is_sex = words.STRATUM.fullmatch(second) and not words.STRATUM.fullmatch(first)
    return bool(words.LIKE_A_LEVEL.fullmatch(second)) and not is_sex


def _words_in(label: str) -> set[str]:
    """The words of a label, without those that only make a range, such as `to` and `over`."""
    return set(re.findall(r"[^\W\d]+", _IN_RANGES.sub("", label)))


def likeness(first: str, second: str) -> str | None:
    """Judge from their wording how likely two adjacent row labels are to be levels of one term.

    The result is `certain`, `likely` or `possible`, or None if nothing suggests that they are.
    """
    stem = stem_of([first, second])
    if (one := words.VERSUS.fullmatch(first)) and (two := words.VERSUS.fullmatch(second)):
        # `Age (high vs low)` and `BMI (high vs low)` are two terms.
        differ = re.split(r"[ (]", one[1])[-1] != re.split(r"[ (]", two[1])[-1]
        is_shared = one[2] == two[2] and not re.fullmatch(r"(?i)no|absent", one[2])
        if not (is_shared and differ):
            return None
        is_level = stem or words.LIKE_A_LEVEL.fullmatch(two[1])
        return "certain" if is_level else "possible" if "(" in first else "likely"
    if first.startswith(second) or second.startswith(first) or re.search(r"[*×^]| x ", second):
        return None
    if re.fullmatch(r" \[.+\]|\(\d+\)", second.removeprefix(stem.rstrip(" [("))):
        return "certain"  # as sjPlot and SPSS print levels
    rests = [label.removeprefix(stem).strip(" )") for label in (first, second)]
    if all(map(words.LIKE_A_LEVEL.fullmatch, rests)) and (len(stem) > 2 or are_alike(*rests)):
        return "possible" if re.match(r"[1I]\b(?![-–])", rests[0]) else "likely"
    is_glued = re.search(r"[a-z]$", stem) and all(
        x[len(stem)].isalnum() or x[len(stem)] in "<>≤≥" for x in (first, second)
    )
    if len(stem) > 2 and (is_glued or re.search(r"[:,_=] ?$", stem)):
        return "likely"
    are_limits = all(re.search("[<>≤≥]", label) for label in (first, second))
    if are_limits and _words_in(first) == _words_in(second):
        return "likely"
    return "possible" if len(_shared_start([first, second])) > 3 and " " not in first else None
