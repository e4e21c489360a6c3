"""The `model`, `inputs` and `parameters` that the rows of a regression table stand for."""

import math
import re
import unicodedata
from collections.abc import Sequence
from copy import copy
from typing import Any

from datafree.study.documents import Keys
from datafree.study.families import family_named
from datafree.study.inputs import MOST_SUBJECTS, variable_name
from datafree.study.printed import Coverage, Printed
from datafree.study.regression.coefficient_rows import CoefficientRow
from datafree.study.regression.standard_errors import floated, largest_skew, parameter_of
from datafree.support.errors import Fault, InputError

Variable = tuple[str, str]  # its name in the formula, and that of its coefficient

UNNAMED_REFERENCE = "reference"
COUNTS = ("poisson", "negative_binomial")
# Person-time is cut into so many units for each event that few units have one.
UNITS_PER_EVENT = 100
# A term that counts more than this fraction of the subjects may be a number with missing values.
MOST_EXPOSED = 0.8
# A fit drops whoever lacks any term, so a term may count more subjects than the fit had. With over
# this many times more, `points` has more likely lost a digit.
MOST_COUNTED = 5

_SIGNS = {"<=": "to", "≤": "to", ">=": "from", "≥": "from", "<": "under", ">": "over", "+": "plus"}
# `I(age^2)`, `age**2`, `age²` and `age squared`
_SQUARE = re.compile(r"(?i)(?:I\()?(.+?)(?:\s*(?:\^|\*\*)\s*2|²|[ _-]squared)\)?")
# The sign between an interaction's terms, as in `a:b`, `a × b`, `a*b` and `a#b`; not `× 10`.
_TIMES = re.compile(r"(?<=\S):(?=\S)| : |\s*×(?!\s*10)\s*|\s+[x*](?!\s+10)\s+|(?<=\w)[*#](?=\w)")


def kind_of(family: Any) -> str | None:
    """The base name of the family that a study names, or None if it is not a known family.

    Aliases and overdispersed forms share one base name, so that families can be compared.
    """
    named = family_named(str(family))
    return named.base_name if named else None


def name_of_family(study: Keys) -> str:
    """The true name of the family that a study gives by any alias; '' if it gives no known one."""
    named = family_named(str(study.get("family")))
    return named.name if named else ""


def grouping_of(study: Keys) -> str:
    """How a study's keys group its points: `matched`, `mixed`, or '' for not at all."""
    groups = study.get("groups")
    flag = groups.get("matched") if isinstance(groups, dict) else None
    if str(flag).lower() in ("true", "yes") or name_of_family(study) == "conditional_logistic":
        return "matched"
    return "mixed" if "groups" in study else ""


def _slug(words: str) -> str:
    """A label as words joined by underscores, with signs spelt out: `<25` gives `under_25`."""
    for sign, word in _SIGNS.items():
        words = words.replace(sign, f" {word} ")
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", words)))


def name_of(term: str) -> str:
    """The identifier by which a formula refers to a term: `Age (years)` gives `Age_years`."""
    slug = term if term.isidentifier() and term.isascii() else _slug(term)
    return slug if slug.isidentifier() else f"term_{slug}"


def inputs_of(study: Keys) -> Keys:
    """A copy of the `inputs` that the user wrote in a study, keyed by their names in a formula."""
    return {name_of(str(key)): copy(item) for key, item in study.get("inputs", {}).items()}


def levels_given(entry: Any) -> list[str]:
    """The names of the categories that one entry of a study's `inputs` lists; empty if none."""
    categories = entry.get("categories") if isinstance(entry, dict) else None
    return list(map(str, categories)) if isinstance(categories, list | dict) else []


def sum_over_levels(rows: Sequence[CoefficientRow], key: str) -> Any:
    """Add up a count, such as `events`, over the rows of one term in a regression table.

    None if the reference level has no row, or any row lacks that count.
    """
    cells = [getattr(row, key) for row in rows]
    return sum(cells) if None not in cells and any(row.is_reference for row in rows) else None


def whole_number(given: Any) -> int | None:
    """A key's value as an integer, or None if it is not written as one."""
    return int(given) if str(given).isdecimal() else None


def _frequencies(amounts: Sequence[float], total: int | None, digits: int = 3) -> list[Any]:
    """The frequencies of a term's levels as a study states them: as counts, or as percentages.

    The `amounts` stay counts if they add up to the fit's `total`. Otherwise they were counted in
    other subjects than the fit's, and only their proportions are kept.
    """
    if sum(amounts) == total:
        return list(amounts)
    return [f"{100 * amount / sum(amounts):#.{digits}g}%" for amount in amounts]


def merged(table: Keys, study: Any) -> Any:
    """Merge what a table says of an input, a parameter or the groups with what the study says.

    Where both give a key, the study prevails.
    """
    if not isinstance(study, dict):
        return study or table
    return table | {
        key: merged(table[key], item) if key in {"among_events", "random"} & {*table} else item
        for key, item in study.items()
    }


class Terms:
    """The terms of one fit's table, which `translated` turns into the keys of a study."""

    def __init__(self, rows: Sequence[CoefficientRow], study: Keys) -> None:
        """Sort the rows of one fit's regression table into intercepts, terms and interactions.

        The fit's sample size, events and person-time are found too, from the table's counts or from
        `study`, which holds the keys that the user wrote beside the table. Where the fit goes by
        person-time and the study gives no sample size, units of that time stand for the subjects.
        """
        self.study, self.rows = study, rows
        self.given = inputs_of(study)
        self.intercepts = [row for row in rows if row.is_intercept]
        self.terms: dict[str, list[CoefficientRow]] = {}
        self.products: list[tuple[CoefficientRow, list[str]]] = []
        names = {name_of(row.term) for row in rows} | set(self.given)
        for row in (row for row in rows if not row.is_intercept):
            parts = _TIMES.split(row.term)
            if (square := _SQUARE.fullmatch(row.term)) and name_of(square[1]) in names:
                parts = [square[1]] * 2
            spelt = {name.lower(): name for name in names}
            parts = [
                part if name_of(part) in names else spelt.get(name_of(part).lower(), part)
                for part in parts
            ]
            # A colon may also be part of a name, as in `waist:hip`.
            if len(parts) > 1 and all(parts) and (row.level or {*map(name_of, parts)} & names):
                self.products.append((row, parts))
            else:
                self.terms.setdefault(name_of(row.term), []).append(row)
        self.kind = kind_of(study.get("family"))
        self.is_least_squares = self.kind in (None, "least_squares")
        self.points = self.subjects = whole_number(study.get("points")) or self._total("subjects")
        self.events = whole_number(study.get("fit", {}).get("events")) or self._total("events")
        self.time = self._total("person_time")
        # A Cox fit's risk sets follow the time at risk, which knows who was censored when.
        needs_time = self.kind == "poisson" or (self.kind == "cox" and "points" not in study)
        self.by_time = bool(self.time and needs_time)
        if self.by_time and "points" not in study:
            units = max(round(self.time), UNITS_PER_EVENT * (self.events or 10_000))
            if self.kind == "poisson" and self.time > 10 * len(rows):
                units = round(self.time)  # Its subjects are then the paper's own units of time.
            self.points = min(units, MOST_SUBJECTS)
        self.variables: dict[tuple[str, str | None], Variable] = {}  # by term and level
        self.names: dict[tuple[str, str | None], str] = {}  # each parameter's, by term and level

    def _total(self, key: str) -> Any:
        """The fit's total of subjects, events or person-time, if the table's counts give it.

        A fit drops whoever lacks any term, so the least of the terms' sums comes nearest to its
        own.
        """
        totals = [sum_over_levels(rows, key) for rows in self.terms.values()]
        alone = [rows[0] for rows in self.terms.values() if not rows[0].level]
        totals += [getattr(row, key) for row in self.intercepts]
        totals += [getattr(row, key) for row in alone if row.mean or row.median]
        if len(alone) > 1 and len({getattr(row, key) for row in alone}) == 1:
            totals.append(getattr(alone[0], key))
        return min(filter(None, totals), default=None)

    def _column(self, rows: list[CoefficientRow], key: str, total: Any) -> list[Any] | None:
        """One count, such as `events`, for each level of a regression's term; None if unknown.

        A reference level that has none printed gets what the others leave of the fit's `total`.
        """
        cells = [getattr(row, key) for row in rows]
        lacking = [row for row, cell in zip(rows, cells, strict=True) if cell is None]
        if len(lacking) in (0, len(rows)):
            return None if lacking else cells
        column = "n" if key == "subjects" else key
        if others := [row for row in lacking if not row.is_reference]:
            raise others[0].error(f"has no `{column}`, which the term's other levels have")
        rest = (total or 0) - sum(filter(None, cells))
        if key == "subjects" and rest <= 0:
            error = rows[-1].error("give the reference level's `n`, or all the fit's `points`")
            cause = f"must be given, and be more than the `n` of {rows[-1].term}"
            raise InputError(str(error), Fault(cause, field="points"))
        return [rest if cell is None else cell for cell in cells] if rest > 0 else None

    def _counts(self, rows: list[CoefficientRow]) -> tuple[list[Any] | None, list[Any] | None]:
        """The frequencies of a term's levels among the subjects, and among the events.

        Person-time stands for the subjects where the fit goes by time.
        """
        events = self._column(rows, "events", self.events)
        for row in rows if self.kind not in (None, "least_squares", *COUNTS) else ():
            if (row.events or 0) > (row.subjects or math.inf):
                raise row.error(f"has {row.events} events among {row.subjects} subjects")
        among = _frequencies(events, self.events) if events and any(events) else None
        if self.by_time:
            times = self._column(rows, "person_time", self.time)
            return times and _frequencies(times, None, digits=6), among
        subjects = self._column(rows, "subjects", self.points)
        return _frequencies(subjects, self.points) if subjects and any(subjects) else None, among

    def _with_reference(self, name: str, rows: list[CoefficientRow]) -> list[CoefficientRow]:
        """The rows of all levels of the term `name`, with one added for an unprinted reference.

        The table's levels are checked against any `categories` that the study lists for that input,
        and put in their order.
        """
        references = [row for row in rows if row.is_reference]
        if len(references) > 1:
            first = references[0].level
            raise references[1].error(f"has no estimate, but {first!r} is the term's reference")
        printed, listed = [row.level for row in rows], levels_given(self.given.get(name))
        if unlisted := [row for row in rows if listed and row.level not in listed]:
            raise unlisted[0].error(f"is none of the `categories` of inputs.{name}")
        others = [level for level in listed if level not in printed]
        if len(others) > 1 - len(references):
            raise rows[0].error(f"the table has no line for {others[-1]!r} of inputs.{name}")
        if not (references or listed):
            others = [UNNAMED_REFERENCE]
        rows = [CoefficientRow(term=name, level=level) for level in others] + rows
        return sorted(rows, key=lambda row: listed.index(str(row.level))) if listed else rows

    def _categorical_input(self, name: str, rows: list[CoefficientRow]) -> Keys:
        """Build the study's `inputs` entry for a categorical term of a regression table.

        The entry has the categories, and any counts and doses. The names of each level's indicator
        variable and coefficient are recorded in `self.variables`.
        """
        rows = self._with_reference(name, rows)
        if len(rows) < 2:
            raise rows[0].error("is a reference, but the term has no other level")
        levels = [str(row.level) for row in rows]
        for index, row in enumerate(rows):
            if row.level in levels[:index]:
                raise row.error("is printed twice; keep the lines of one model")
        # A formula would not tell `<25` from `≥25`.
        variables = {variable_name(level) for level in levels}
        is_plain = len(variables) == len(levels) and "".join(variables).isascii()
        categories = levels if is_plain else [_slug(level) for level in levels]
        for level, category in zip(levels, categories, strict=True):
            self.variables[name, level] = variable_name(name, category), f"{name}_{_slug(level)}"
        counts, events = self._counts(rows)
        own = self.given.get(name)
        stated = own.pop("categories", None) if isinstance(own, dict) else None
        counts = list(stated.values()) if isinstance(stated, dict) else counts
        entry: Keys = {"categories": categories}
        if counts:
            entry["categories"] = dict(zip(categories, counts, strict=True))
        if events:
            entry["among_events"] = {"categories": dict(zip(categories, events, strict=True))}
        if doses := [row.dose for row in rows if row.dose is not None]:
            if len(doses) < len(rows):
                raise rows[-1].error("give every level of this term a `dose`, or none")
            ranked = [category for _, category in sorted(zip(doses, categories, strict=True))]
            in_order = {key: entry["categories"][key] for key in ranked} if counts else ranked
            entry |= {"categories": in_order, "doses": sorted(doses), "ordered": True}
        return entry

    def _numeric_input(self, name: str, row: CoefficientRow) -> Keys:
        """Build the study's `inputs` entry for a term that has one row in a regression table.

        The term is continuous, with any printed mean, sd or quartiles; or it is a 0/1 indicator, if
        its row counts only some of the subjects. Its name is recorded in `self.variables`.
        """
        self.variables[name, None] = name, name
        entry = row.model_dump(include={"mean", "sd", "median", "quartiles"}, exclude_none=True)
        if row.is_reference:
            raise row.error("has no estimate; if it is a reference, give it a term and a `level`")
        own = {*(self.given.get(name) or ())} - {"varies"}
        if entry.keys() == {"mean"} and row.subjects and self.points:
            least, most = Printed.parse(row.mean).ends
            entry = {} if least <= row.subjects / self.points <= most else entry  # of 0s and 1s
        is_number = entry or (own and "levels" not in own)
        if is_number or not row.subjects or row.subjects >= (self.points or math.inf):
            return entry
        if not own and row.subjects > MOST_EXPOSED * (self.points or math.inf):
            raise row.error(
                f"n = {row.subjects} may count those who have it, or those in whom it was"
                " measured; give it a `level`, or a `mean`"
            )
        counts, events = self._counts([CoefficientRow(term=name), row])
        entry = {"levels": [0, 1], "counts": counts} if counts else {"levels": [0, 1]}
        return entry | ({"among_events": {"counts": events}} if events else {})

    def _input(self, name: str, rows: list[CoefficientRow]) -> Keys:
        """Build the study's `inputs` entry for one term, from its rows in a regression table."""
        if all(row.level for row in rows):
            entry = self._categorical_input(name, rows)
        elif len(rows) > 1:
            raise rows[1].error("is printed twice; give each line a `level`, or keep one model")
        else:
            entry = self._numeric_input(name, rows[0])
        for row in (row for row in rows if row.varies):
            if entry.setdefault("varies", row.varies) != row.varies:
                raise row.error(f"varies: another level of its term has {entry['varies']!r}")
        return entry | ({} if rows[0].term == name else {"label": rows[0].term})

    def _interacting_variables(self, row: CoefficientRow, parts: list[str]) -> list[Variable]:
        """Find the variables that are multiplied in an interaction's row of a regression table.

        `parts` are the interacting terms, and the row's `level` names the levels of those that are
        categorical. Each variable comes as its name in the formula and its coefficient's name.
        """
        levels, found = _TIMES.split(row.level) if row.level else [], []
        for name in map(name_of, parts):
            if name not in self.terms and name in self.given:
                self.variables.setdefault((name, None), (name, name))
            own = [each.level for each in self.terms.get(name, ()) if not each.is_reference]
            level = levels.pop(0) if levels and any(own) else own[0] if len(own) == 1 else None
            named = [pair for pair in self.variables.values() if pair[1] == name]
            if not (pair := self.variables.get((name, level)) or next(iter(named), None)):
                words = " ".join(filter(None, (name, level)))
                raise row.error(f"is read as an interaction, but {words!r} has no line of its own")
            found.append(pair)
        if levels:
            raise row.error(f"no term of this interaction has the level {levels[0]!r}")
        return found

    def _parameters(
        self, named: dict[str, CoefficientRow], coverage: Coverage | None
    ) -> tuple[Keys, list[list[str]]]:
        """Build the study's `parameters` and `correlations` from a regression table's rows.

        `named` maps each coefficient's name to its row. Correlations arise only from floating
        absolute risks, where the reference level has an interval too.
        """
        residual_df = self.points and max(self.points - len(named), 1)
        if "groups" in self.study:  # Each coefficient of a mixed model has its own.
            residual_df = None
        df = residual_df if self.is_least_squares else math.inf
        skew = 0 if self.is_least_squares else largest_skew(named.values())
        parameters = {name: parameter_of(row, coverage, df, skew) for name, row in named.items()}
        correlations = []
        for reference in (row for row in self.rows if row.is_floated):
            levels = {name: row for name, row in named.items() if row.term == reference.term}
            if not (coverage and all(row.interval for row in levels.values())):
                raise reference.error(
                    "floating risks need a `coverage`, and an interval for each level"
                )
            own, pairs = floated([reference, *levels.values()], coverage)
            parameters |= dict(zip(levels, own, strict=True))
            correlations += [[[*levels][i], [*levels][j], text] for (i, j), text in pairs.items()]
        for name, row in named.items():
            if row.crude is not None:
                parameters[name] = {**parameters[name], "crude": self._typed_crude(row)}
        return parameters, correlations

    def _typed_crude(self, row: CoefficientRow) -> Any:
        """A typed row's `crude`, once it is clear what it is the crude estimate of."""
        if name_of(row.term) not in self.terms:
            raise row.error("crude: an intercept or an interaction is never alone in a model")
        if row.ratio is not None and not isinstance(row.crude, dict):
            raise row.error(f"crude: say what it is, as in `crude: {{ratio: {row.crude}}}`")
        return row.crude

    def _check_points(self) -> None:
        """Raise an `InputError` if the study's `points` are far fewer than a term counts."""
        points = whole_number(self.study.get("points"))
        if not points or self.kind in COUNTS:  # One point of a fit to counts may pool subjects.
            return
        for rows in self.terms.values():
            counted = sum(row.subjects or 0 for row in rows)
            if counted > MOST_COUNTED * points:
                cause = (
                    f"is {points}, but the table counts {counted} subjects for {rows[0].term}; give"
                    " the fit's number of subjects, or leave out counts that are of others"
                )
                raise InputError(f"points: {cause}", Fault(cause, field="points"))

    def translated(self, coverage: Coverage | None) -> Keys:
        """Turn one fit's regression table into the keys of an ordinary study.

        The rows give the `model` (the linear predictor's formula), the `inputs`, the `parameters`,
        and any sample size and events. Keys that the user wrote prevail. A row whose numbers
        contradict each other is refused. `coverage` is that of the table's intervals.
        """
        for row in self.rows:
            if problem := row.problem() or (not self.is_least_squares and row.lopsidedness()):
                raise row.error(problem)
        self._check_points()
        inputs = {name: self._input(name, rows) for name, rows in self.terms.items()}
        # Each row, with the variables whose product its coefficient multiplies.
        factored: list[tuple[CoefficientRow, list[Variable]]]
        factored = [(row, []) for row in self.intercepts]
        factored += [
            (row, [self.variables[name, row.level]])
            for name, rows in self.terms.items()
            for row in rows
        ]
        products = [(row, parts) for row, parts in self.products if not row.is_reference]
        factored += [(row, self._interacting_variables(row, parts)) for row, parts in products]
        named: dict[str, tuple[CoefficientRow, list[str]]] = {}
        for row, factors in (pair for pair in factored if not pair[0].is_reference):
            name = "_x_".join(name for _, name in factors) or "intercept"
            if name in named:
                raise row.error(f"is a second {name!r}; keep one model, or rename the term")
            named[name] = row, [variable for variable, _ in factors]
        summands = [
            "*".join([name, *(f"x_{each}" if each in named else each for each in variables)])
            for name, (_, variables) in named.items()
        ]
        if self.intercepts and self.kind in COUNTS and self.time and self.points:
            summands.append(f"log({self.time / self.points:.9g})")
        for name, entry in self.given.items():
            inputs[name] = merged(inputs.get(name, {}), entry)
        coefficients = {name: row for name, (row, _) in named.items()}
        self.names = {(row.term, row.level): name for name, row in coefficients.items()}
        parameters, correlations = self._parameters(coefficients, coverage)
        for name, entry in self.study.get("parameters", {}).items():
            parameters[name] = merged(parameters.get(name, {}), entry)
        absent = "none" if grouping_of(self.study) == "matched" else "unprinted"
        keys: Keys = {"intercept": "printed" if self.intercepts else absent}
        keys |= {"points": self.points} if self.points else {}
        if self.by_time and self.kind in COUNTS:
            keys["output"] = f"events in {self.time / self.points:.3g} of the table's unit of time"
        keys |= {"correlations": correlations} if correlations else {}
        keys |= self.study | {"model": " + ".join(summands)}
        if self.events:
            keys["fit"] = {"events": self.events} | self.study.get("fit", {})
        return keys | {"inputs": inputs, "parameters": parameters}
