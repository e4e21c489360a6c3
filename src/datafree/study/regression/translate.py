"""A study with `regression`, rewritten in the keys that any other study has."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import Field

from datafree.study.documents import Section, check
from datafree.study.printed import Coverage, Printed
from datafree.study.priors import StatedCoverage
from datafree.study.regression.lines import Line, RegressionTable, gives_test, log_ends
from datafree.study.regression.pasted import read_pasted
from datafree.study.regression.printouts import is_printout, read_printout
from datafree.study.regression.terms import Keys, Terms, kind_of, levels_given, name_of
from datafree.study.schema import DEPENDENT_POINTS
from datafree.study.text import read_text
from datafree.support.errors import InputError
from datafree.support.files import user_path

MOST_MEGABYTES = 1
# The kinds of fit that give each ratio.
RATIOS = {
    r"(?i)\ba?or\b|odds.ratio": ("logistic",),
    r"(?i)\ba?hr\b|haz\S* ratio": ("cox",),
    r"(?i)\ba?irr\b|rate.ratio": ("poisson", "negative_binomial"),
    r"(?i)\ba?rr\b|risk.ratio|relative.risk": ("poisson", "negative_binomial", "cox"),
}
_DEPENDENT = re.compile(
    r"(?im)\brobust\b(?!\w*\s+regression)|sandwich|\bclustered\b|\bcluster ?[(=]|\bclusters in"
    r"|Type: +(cluster|HC\d|HAC)|\bGEE\b|geeglm|estimating equations"
    r"|\bmixed[ -](effects?|model|linear)"
    r"|MixedLM|(random|fixed)[ -]effects:|random[ -](effects|intercepts?)|ran_pars|frailty|svyglm"
    r"|Linearized|Bootstrap *$|^[tz] test of coefficients"
)
_CURVE = re.compile(r"\b(poly|[nb]s|rcs|pspline)\(|\.[LQ]$")
_FUNCTION = re.compile(r"(?:np\.)?(?:log\w*|ln|sqrt|exp)\((.+)\)|I\((.+?) ?(?:\^|\*\*) ?[3-9]\)")


class Beside(Section):
    """The keys that the table's reader needs. They are checked in full afterwards."""

    regression: RegressionTable
    coverage: StatedCoverage | None = None
    inputs: dict[Any, Any] = Field(default={})
    parameters: dict[Any, Any] = Field(default={})
    fit: dict[Any, Any] = Field(default={})


def _unglued(line: Line, factors: list[str], numbers: set[str]) -> Line:
    """R prints the level `black` of `race` as `raceblack`."""
    terms, levels = [], list[str]()
    for part in line.term.split(":"):
        starts = [name for name in factors if part.startswith(name) and part not in numbers]
        term = max(starts, key=len, default=part)
        terms.append(re.sub(r"^(?:as\.)?factor\((.*)\)$", r"\1", term))
        levels += filter(None, [part.removeprefix(term).removeprefix("_")])
    if line.level or line.is_intercept or not levels:
        return line
    return line.at("", term=":".join(terms), level=":".join(levels))


def _with_levels(lines: list[Line], variables: list[str], inputs: Keys) -> list[Line]:
    """By the variables of R's formula or the study's `inputs`. Others must not look like levels."""
    factors = [str(name) for name, entry in inputs.items() if levels_given(entry)]
    factors += re.findall(r"(?:as\.)?factor\([^()]*\)", " ".join(line.term for line in lines))
    known = {*variables, *map(str, inputs)}
    lines = [_unglued(line, factors + variables, known) for line in lines]
    unknown = [
        line
        for line in lines
        if not (line.level or ":" in line.term or {line.term, name_of(line.term)} & known)
    ]
    for first, second in pairwise(unknown):
        stem = re.findall(r"^(.*).*\n\1", f"{first.term}\n{second.term}")[0].rstrip("_")
        is_glued = len(stem) > 2 and not re.search(r"[\s(]", stem) and first.term != second.term
        against = {re.sub(r".*\b(vs\.?|versus) |\)", "", line.term) for line in (first, second)}
        is_contrast = len(against) == 1 and first.term != second.term and against != {"no"}
        if (is_glued and not re.search(r"\^|\*\*|²|squared", second.term)) or is_contrast:
            raise second.error(
                f"this and {first.term!r} may be levels of one term, or separate terms; say which,"
                f" with `inputs: {{{stem or 'term'}: {{categories: [...]}}}}` or"
                f" `inputs: {{{name_of(first.term)}: {{}}, {name_of(second.term)}: {{}}}}`"
            )
    return lines


def _on_their_scale(lines: list[Line]) -> list[Line]:
    """`tidy(exponentiate = TRUE)` heads its ratios `estimate`, and only arithmetic shows it."""

    def is_ratio(line: Line) -> bool:
        if None in (line.estimate, line.standard_error, line.test) or line.ratio:
            return False
        is_positive = Printed.parse(line.estimate).value > 0
        return is_positive and gives_test(log_ends(line.estimate), line.standard_error, line.test)

    if all(map(is_ratio, lines)):
        return [line.at("", ratio=line.estimate, estimate=None) for line in lines]
    return lines


def _stated_in(headers: list[str], study: Keys, path: Path) -> Keys:
    """The coverage and the family, which headers such as `OR (95% CI)` give or contradict."""
    text = " ".join(headers)
    stated = {"coverage": found[1]} if (found := re.search(r"(?<![\d.])(\d\d ?%)", text)) else {}
    kinds = next((kinds for sign, kinds in RATIOS.items() if re.search(sign, text)), ())
    if kinds and kind_of(study.get("family")) not in (None, *kinds):
        raise InputError(
            f"{path}: the column {headers[0] or headers[1]!r} is of a {' or '.join(kinds)} fit, but"
            f" `family` is {study['family']}; correct one of the two"
        )
    return stated | ({"family": kinds[0]} if len(kinds) == 1 else {})


def _completed(study: Keys, stated: Keys, path: Path) -> Keys:
    """The study prevails over what the file states, but for the kind of fit and the coverage."""
    both = study.keys() & stated.keys()
    agrees = {
        "family": lambda own, its: kind_of(own) in (None, kind_of(its)),
        "coverage": lambda own, its: Coverage.parse(own).is_like(Coverage.parse(its)),
    }
    for key in (key for key in agrees if key in both and not agrees[key](study[key], stated[key])):
        raise InputError(f"{path}: its {key} is {stated[key]}, but the study's is {study[key]}")
    fit = stated.get("fit", {}) | study.get("fit", {})
    return stated | study | ({"fit": fit} if fit else {})


def _refuse_dependent(text: str, path: Path) -> None:
    if found := _DEPENDENT.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"{path}: line {line}: {found[0]!r} is not supported. {DEPENDENT_POINTS}")


def _read(path: Path, columns: dict[str, str], study: Keys) -> tuple[list[Line], Keys]:
    is_sheet = path.suffix.lower().startswith((".xls", ".ods", ".numbers"))
    text = "" if is_sheet else read_text(path, MOST_MEGABYTES)
    _refuse_dependent(text, path)
    variables: list[str] = []
    if is_printout(text):
        lines, stated, variables = read_printout(path, text)
        has_none = stated.get("family") and not any(line.is_intercept for line in lines)
        stated |= {"intercept": "none"} if has_none else {}
    else:
        lines, headers, words = read_pasted(path, text, columns, study)
        _refuse_dependent(words, path)
        stated = _stated_in(headers, study, path)
        is_adjusted = re.search(
            r"(?i)\b(adjusted|multivaria\w+|a(OR|HR|I?RR))\b", " ".join(headers)
        )
        is_alone = len({line.term for line in lines}) == 1 and "adjusted_for" not in study
        if is_alone and (is_adjusted or re.search(r"(?i)\badjusted for", words)):
            raise InputError(f"{path}: its estimates are adjusted; say for what, in `adjusted_for`")
    if not lines:
        raise InputError(f"{path}: the table has no line with an estimate")
    if (is_printout(text) or "std.error" in text) and "family" not in stated | study:
        raise InputError(f"{path}: does not say what kind of fit it is; give its `family`")
    lines = _with_levels(_on_their_scale(lines), variables, study.get("inputs", {}))
    return lines, _completed(study, stated, path)


def _check_terms(lines: list[Line], study: Keys) -> None:
    """Columns that are tied to each other must not be taken for separate inputs."""
    terms, kind = {line.term for line in lines}, kind_of(study.get("family"))
    for line in lines:
        alike = [term for term in terms - {line.term} if term.lower() == line.term.lower()]
        if alike and line.level:
            raise line.error(f"differs from the term {alike[0]!r} only in case; write them alike")
        inner = _FUNCTION.fullmatch(line.term)
        if _CURVE.search(f"{line.term}{line.level or ''}") or (inner and {*inner.groups()} & terms):
            raise line.error("is one of several functions of an input; write them in a `model`")
        if line.ratio and not line.is_reference and "family" not in study:
            raise line.error("is a ratio, so say what fit gave it, such as `family: logistic`")
        if line.z is not None and "family" not in study:
            raise line.error("has a z, so say what fit gave it, such as `family: logistic`")
        if line.level and study.get("intercept") == "none" and kind != "cox":
            raise line.error("is a level in a fit without an intercept; write that in a `model`")


def translate(content: Keys, source: str, folder: Path) -> tuple[RegressionTable, Keys]:
    study = {key: item for key, item in content.items() if item not in (None, "", "~", "null")}
    beside = check(
        Beside, {key: content[key] for key in Beside.model_fields if key in content}, source
    )
    if "model" in study:
        raise InputError(f"{source}: model: `regression` gives the model; keep one of the two")
    table = beside.regression
    del study["regression"]
    lines = [line.at(f"{source}: regression.{index}") for index, line in enumerate(table.rows)]
    if table.file:
        lines, study = _read(folder / user_path(table.file), table.columns, study)
    _check_terms(lines, study)
    coverage = Coverage.parse(study["coverage"]) if "coverage" in study else None
    return table, Terms(lines, study).translated(coverage)
