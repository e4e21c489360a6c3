"""The four forms: which rows each has for what was typed so far, and the job that they make."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from datafree.dose_response import table as dose_table
from datafree.page.grid import BY_LINE, FIT, PASTED, Grid
from datafree.page.jobs import Job
from datafree.page.rows import Field, Key, Row, Typed, dotted, fields
from datafree.page.study_keys import Item, flattened, nested
from datafree.study.families import family_named, family_names
from datafree.study.regression import grids
from datafree.study.regression.terms import name_of, name_of_family
from datafree.study.regression.translate import TEXT
from datafree.study.self_contained import check_self_contained
from datafree.study.survival_curves import FORMULAS, curves_named
from datafree.study.survival_keys import program_of
from datafree.study.yaml_files import Lines, parse_yaml, read_yaml, yaml_text
from datafree.support.errors import Fault, InputError
from datafree.support.provenance import workflow_root

EXAMPLES = workflow_root() / "examples"
STUDY, STUDIES = "study.yaml", "studies.csv"

# These three fields are no keys of a study, but give some.
MORE = Field(("More keys",), "More keys", "text", example="fit: {c_statistic: 0.68}")
INPUTS = Field(("Inputs",), "Which names are inputs", example="x, T")
CORRELATIONS = Field(("Correlations",), "Correlations of terms", "text", example="age, bmi, 0.21")
COVERAGE = Field(("coverage",), "Intervals cover", example="95%")
SUBJECTS = Field(("points",), "Subjects in all")
EVENTS = Field(("fit", "events"), "Events in all")
OF_PARAMETER: dict[str, Key] = {
    "value": ("value",),
    "standard error": ("standard_error",),
    "or interval from": ("interval", 0),
    "to": ("interval", 1),
}
MOMENTS: dict[str, Key] = {"mean": ("mean",), "sd": ("sd",)}
# The place in a form of the library's advice on what would help most.
ADVICE = Row("finding")


class Layout(NamedTuple):
    """A form's rows, with the job that they make or else the faults that prevent one."""

    rows: list[Row]
    job: Job | None = None
    faults: tuple[Fault, ...] = ()


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[,;]", text)))))


def _choice(key: str, label: str, options: Iterable[str]) -> Field:
    return Field((key,), label, "list", tuple((name, name) for name in ("", *options)))


def _entry(section: str, name: str, keys: dict[str, Key], *others: Field) -> Row:
    """The fields that describe one of a study's `inputs` or `parameters`."""
    own = (Field((section, name, *key), f"{label} of {name}") for label, key in keys.items())
    return fields(*own, *others, words=name)


class Form(ABC):
    """One of the things that the page can do."""

    name: ClassVar[str]  # in its address
    title: ClassVar[str]
    table: ClassVar[Field | None] = None  # into which a table is pasted or uploaded

    def table_text(self, path: Path) -> str:
        """An uploaded table as the text that would be pasted."""
        return grids.table_text(path)

    @abstractmethod
    def example(self) -> Typed:
        """What would be typed for a worked example."""

    @abstractmethod
    def lay_out(self, typed: Typed) -> Layout:
        """The rows to show for what was `typed`, and their job."""


class StudyForm(Form):
    """A form for a study file. Only the fields in view count, though others keep their text."""

    example_file: ClassVar[str]

    @abstractmethod
    def rows(self, typed: Typed, grid: Grid | None) -> Iterator[Row]:
        """Yield the form's rows. `grid` is its pasted table, if that could be read."""

    @abstractmethod
    def check_begun(self, content: dict[str, Any]) -> None:
        """Ask for what the form starts from, if it is missing. The library would ask for keys."""

    def implied(self, given: dict[Key, Any]) -> dict[Key, Any]:
        """The study's keys that go without saying in this form, beside those `given`."""
        return {}

    def _items(self, typed: Typed, more: dict[Key, Any]) -> list[Item]:
        """The flat keys of the study, from the form's fields and from `more` of them."""
        shown = [field for row in self.rows(typed, None) for field in row.fields]
        given = {field.key: field.value(typed).strip() for field in shown}
        if given.get(PASTED):  # Its first spaces and lines count.
            given |= {PASTED: typed[PASTED], FIT: typed.get(FIT, "")}
        lines = filter(None, map(_names, given.pop(CORRELATIONS.key, "").splitlines()))
        pairs = [[*map(name_of, line[:2]), *line[2:]] for line in lines]
        if any(len(pair) != 3 for pair in pairs):
            cause = "each line needs two terms and a number, with commas between them"
            raise InputError.at("", CORRELATIONS.place, cause)
        given |= flattened(pairs or "", ("input_correlations",))
        given = {key: text for key, text in given.items() if text and key != INPUTS.key}
        implied = [item for item in self.implied(given | more).items() if item[0] not in more]
        # Entries keep the form's order. An empty one stays, to be refused by its name, unless More
        # keys may describe it in another way.
        filled = {key[:2] for key in given | more}
        entries = [field.key[:2] for field in shown if field.key[0] in ("inputs", "parameters")]
        entries = [key for key in entries if key in filled or not more]
        return [*((key, {}) for key in entries), *implied, *given.items(), *more.items()]

    def lay_out(self, typed: Typed) -> Layout:
        faults: tuple[Fault, ...] = ()
        grid, job, more = None, None, {}
        try:
            if MORE.value(typed).strip():
                more = dict(flattened(parse_yaml(MORE.value(typed), MORE.label)))
        except InputError as error:
            faults = error.faults  # The table is still shown, while these keys are half typed.
        try:
            content = nested(self._items(typed, more))
            check_self_contained(content, "")
            if self.table and typed.get(PASTED, "").strip():
                grid = Grid(content, typed)
                table = content.pop("regression") | grid.edits()
                content["regression"] = table | {"text": Lines(table["text"].split("\n"))}
            if not (faults or more):
                self.check_begun(content)
            job = None if faults else Job("run", STUDY, yaml_text(content), {})
        except InputError as error:
            faults += error.faults
        about = "Any other key of a study file goes here, as the manual writes it."
        of_more = Row("aside", places=tuple(map(dotted, more)))
        last = Row("aside", about), fields(MORE), of_more
        return Layout([*self.rows(typed, grid), *last], job, faults)

    def typed_from(self, content: dict[str, Any]) -> Typed:
        """What would be typed for a study. Keys that no field has go under More keys."""
        given = dict(flattened(content))
        lines = [given.pop(key) for key in list(given) if key[:2] == PASTED]
        by_line = [key for key in given if lines and key[:2] in BY_LINE and key[2:]]
        edits = {key: given.pop(key) for key in by_line}
        shown = {field.key[:2] for row in self.rows({}, None) for field in row.fields}
        inputs = (key for key in given if key[0] == "inputs" and key[1:] and key[:2] not in shown)
        names = dict.fromkeys(str(key[1]) for key in inputs)
        typed = {key: item for key, item in given.items() if isinstance(item, str)}
        typed |= {PASTED: "\n".join(map(str, lines)), INPUTS.key: ", ".join(names)}
        made = dict(self._items(typed, {}))
        more = {key: item for key, item in given.items() if made.get(key) != item}
        typed = {key: text for key, text in typed.items() if key not in more}
        typed |= {key: str(item) for key, item in edits.items()}
        return typed | ({MORE.key: yaml_text(nested(more.items()))} if more else {})

    def example(self) -> Typed:
        return self.typed_from(read_yaml(EXAMPLES / self.example_file))


class RegressionForm(StudyForm):
    """A table of coefficients, or a program's printout of one."""

    name, title, example_file = "regression", "Regression table", "pasted/regression.yaml"
    table = Field(PASTED, "Paste the table, with its headers and notes", "text")

    def rows(self, typed: Typed, grid: Grid | None) -> Iterator[Row]:
        yield Row(
            "aside", "Odds, risk, rate or hazard ratios, or coefficients, as they were printed."
        )
        yield fields(self.table)
        yield from grid.estimates() if grid else ()
        yield Row("heading", "The fit")
        yield Row("aside", "Fill in what the table does not say.")
        families = [(name, family_named(name).title) for name in family_names()]
        family = Field(("family",), "Kind of fit", "list", (("", ""), *families))
        adjusted = Field(("adjusted_for",), "Also adjusted for", example="age, sex")
        yield fields(family, adjusted)
        yield fields(COVERAGE, SUBJECTS, EVENTS)
        yield Row("heading", "The subjects")
        yield from grid.subjects() if grid else ()
        yield ADVICE
        yield Row("fields", "", (CORRELATIONS,), ("input_correlations",))

    def check_begun(self, content: dict[str, Any]) -> None:
        if "regression" not in content:
            raise InputError.at("", TEXT, "is needed")


class SurvivalForm(StudyForm):
    """A parametric survival fit, from a printout or from its typed parameters."""

    name, title, example_file = "survival", "Survival curve", "pasted/survival.yaml"
    table = Field(PASTED, "Paste the printout, if you have one", "text")
    follow_up = Field(("inputs", "t", "range", 1), "Longest follow-up")

    def rows(self, typed: Typed, grid: Grid | None) -> Iterator[Row]:
        yield Row("aside", "Paste a printout, or choose the program and type the parameters.")
        yield fields(self.table)
        program = _choice("program", "Program", FORMULAS)
        known = program_of({"program": program.value(typed)})
        distribution = _choice("distribution", "Distribution", FORMULAS.get(known, ()))
        is_printed = grid and "program" in grid.entries[0].keys
        if not is_printed or program.value(typed) or distribution.value(typed):
            yield from (fields(program), fields(distribution))
        curves, covariates = curves_named(known, distribution.value(typed)), []
        if grid:
            yield from grid.estimates()
        elif curves and not self.table.value(typed).strip():
            yield Row("heading", "The parameters")
            yield Row("aside", f"S(t) = `{curves[0].template}`")
            yield fields(INPUTS._replace(label="Covariates, if any", example="treated, age"))
            covariates = _names(INPUTS.value(typed))
            for name in curves[0].parameters + covariates:
                yield _entry("parameters", name, OF_PARAMETER)
            yield fields(COVERAGE)
        yield Row("heading", "The subjects")
        yield fields(self.follow_up, SUBJECTS, EVENTS, Field(("horizon",), "Mean survival up to"))
        counts: dict[str, Key] = {"subjects at 0": ("counts", 0), "subjects at 1": ("counts", 1)}
        yield from (_entry("inputs", name, counts | MOMENTS) for name in covariates)
        yield from grid.subjects() if grid else ()
        yield ADVICE

    def check_begun(self, content: dict[str, Any]) -> None:
        if content.keys().isdisjoint({"regression", "program"}):
            raise InputError.at("", "program", "is needed, or else a printout")
        if not content["inputs"]["t"] and content.keys() & {"regression", "parameters"}:
            raise InputError.at("", self.follow_up.place, "is needed, and no program prints it")

    def implied(self, given: dict[Key, Any]) -> dict[Key, Any]:
        """The family, a time that starts at zero, and the levels of a covariate that has counts."""
        keys: dict[Key, Any] = {("family",): "survival"}
        keys |= {("inputs", "t", "range", 0): "0"} if self.follow_up.key in given else {}
        for key in (key for key in given if key[2:3] == ("counts",)):
            keys |= flattened(["0", "1"], (*key[:2], "levels"))
        return keys


class CurveForm(StudyForm):
    """A formula that was fitted by least squares."""

    name, title, example_file = "curve", "Curve", "nist/study.yaml"
    formula = Field(("model",), "Formula", example="a * exp(-b * x)")

    def rows(self, typed: Typed, grid: Grid | None) -> Iterator[Row]:
        yield Row(
            "aside", "Type the formula as it was fitted, and copy every digit that was printed."
        )
        yield fields(self.formula)
        if not self.formula.value(typed).strip():
            return
        from datafree.models.expression import names_in  # It loads sympy.

        names = names_in(self.formula.value(typed))
        listed = INPUTS._replace(default=", ".join(name for name in names if name in ("x", "t")))
        inputs = _names(listed.value(typed))
        yield Row("heading", "The inputs")
        yield Row("fields", "", (listed,), ("inputs",))
        ends: dict[str, Key] = {"least value": ("range", 0), "greatest value": ("range", 1)}
        yield from (_entry("inputs", name, ends | MOMENTS) for name in inputs)
        yield Row("heading", "The parameters")
        for name in (name for name in names if name not in inputs):
            options = ("", "fitted"), ("true", "fixed")
            role = Field(("parameters", name, "fixed"), f"role of {name}", "list", options)
            yield _entry("parameters", name, OF_PARAMETER, role)
        yield Row("heading", "The fit")
        noise = _choice("noise", "Noise", ("additive", "multiplicative", "lognormal", "mixed"))
        statistics = Field(("fit", "residual_sd"), "Residual sd"), Field(("fit", "r_squared"), "R²")
        yield fields(Field(("points",), "Points"), noise, COVERAGE, *statistics)
        yield ADVICE

    def check_begun(self, content: dict[str, Any]) -> None:
        if "inputs" not in content:
            lacking = INPUTS if "model" in content else self.formula
            raise InputError.at("", lacking.place, "is needed")


class MetaForm(Form):
    """A dose-response meta-analysis. It has no study file, but a table and two options."""

    name, title = "meta", "Meta-analysis"
    table = Field((STUDIES,), "Paste the table, with its headers", "text")
    options = COVERAGE._replace(key=("--coverage",)), Field(("--per",), "Give ratios per dose of")

    def table_text(self, path: Path) -> str:
        return dose_table.table_text(path)

    def example(self) -> Typed:
        text = self.table_text(EXAMPLES / "dose_response/alcohol.csv")
        return {self.table.key: text, ("--coverage",): "95%", ("--per",): "10"}

    def lay_out(self, typed: Typed) -> Layout:
        about = (
            "A row for each exposure category of each study: `id`, `type` (cc, ci or ir), `dose`,"
            " `cases`, `n`, and either `rr`, `lb` and `ub` or `logrr` and `se`."
        )
        options = {f.place: text for f in self.options if (text := f.value(typed).strip())}
        rows = [Row("aside", about), fields(self.table), fields(*self.options), ADVICE]
        return Layout(rows, Job("meta", STUDIES, self.table.value(typed), options))


REGRESSION, SURVIVAL, CURVE = RegressionForm(), SurvivalForm(), CurveForm()
FORMS = {form.name: form for form in (REGRESSION, SURVIVAL, CURVE, MetaForm())}


def opened(path: Path) -> tuple[Form, Typed]:
    """Read a study file, and return the form that suits it with what would be typed there."""
    content = read_yaml(path)
    check_self_contained(content, str(path))
    form: StudyForm = REGRESSION if "regression" in content else CURVE
    if "model" not in content and ("program" in content or name_of_family(content) == "survival"):
        form = SURVIVAL
    return form, form.typed_from(content)
