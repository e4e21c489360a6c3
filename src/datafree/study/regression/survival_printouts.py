"""The printouts of parametric survival fits, by flexsurv, survreg, streg and lifelines.

Every line must be a row, or one that the program prints for a plain fit to right-censored times.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from datafree.study.regression.printouts import Printout, split_arguments
from datafree.study.regression.questions import Inquiry, TidyRow
from datafree.study.regression.spaced import LONGEST_LINE, spaced_records
from datafree.study.regression.vocabulary import SURVIVAL, UNSUPPORTED, first_named
from datafree.study.survival_curves import curves_named
from datafree.study.tables.headers import Record

Row = dict[str, str]  # its label and its numbers, by the tidy table's columns

_NUMBER = re.compile(r"[-−<]?[\d.]+(e[-+]\d+)?|NA|NaN|nan|-?[iI]nf")
_ANCILLARY = "covariates on an ancillary parameter"
# What changes a survival fit, as an argument of its call or in a line that a plain fit lacks.
_UNSUPPORTED = {
    "splines": r"spline",
    "a frailty": r"frailty",
    "left or interval censoring": r"(left|interval)-censored|bound col",
    _ANCILLARY: r"\banc =|\b(shape|sdlog|sigma|Q)\(|(?m:^(ln\w+|gamma|kappa) +\|)",
    "fixed parameters": r"fixedpars =|\bscale =|Scale fixed|(?m:^ *\( *\d+\) )|constrained",
    "a background hazard (`bhazard`)": r"bhazard =",
} | {kind: sign for kind, sign in UNSUPPORTED.items() if kind != SURVIVAL}
# R's prompts and the names in a list, which may stand between fits.
_BETWEEN = r"[>+#$].*|\[\[?\d+\].*"


def _lines_like(*patterns: str) -> re.Pattern[str]:
    """Compile a pattern for whole lines that are any of `patterns`, with any spaces between."""
    either = "|".join([*patterns, _BETWEEN]).replace(" ", " *+")
    return re.compile(rf"(?mi)^ *+({either}) *$")


class SurvivalPrintout(Printout):
    """A parametric survival fit's printout. A subclass reads one program's, line by line."""

    program = ""
    title = re.compile("$^")  # starts the line that each fit has once
    lead = re.compile("$^")  # lines above that which belong to the fit
    columns: tuple[tuple[str, str], ...] = ()  # each header's pattern, with its tidy column or ''
    subjects = events = late_entry = "$^"  # the words before these numbers, or that state it
    flaw: str | None = None

    def __init__(self, lines: list[str], start: int) -> None:
        """Read the fit that begins at index `start` of `lines`, and is the only one in them."""
        super().__init__(lines, start)
        self.heading = next(self.title.finditer(self.text))
        self.distribution = ""  # as printed; empty if the printout does not show it
        self.doubts: dict[int, str] = {}  # by line
        table = dict(self._read())
        others = {n: [line] for n, line in enumerate(lines, start=1) if line.strip()}
        self.records: list[Record] = sorted((others | table).items()) if table else []
        if len(curves := curves_named(self.program, self.distribution)) == 1:
            self.distribution = curves[0].distribution

    def _read(self) -> list[Record]:
        """Read the distribution and any flaw, and return the table's header and rows as cells."""
        raise NotImplementedError

    def _rows(self) -> dict[int, Row]:
        """Read the rows under the headers of `columns`, by line, and join a wrapped table's parts.

        A header that comes again, as flexsurv's `L95%` does for exp(est), is passed over.
        """
        either = "|".join(f"({pattern})" for pattern, _ in self.columns)
        header = re.compile(rf"(?<!\S)(?:{either})(?!\S)")
        parts: list[dict[int, Row]] = []
        keys: list[str] = []
        for number, line in enumerate(self.lines[self.start :], self.start + 1):
            words = line.replace("< ", "<").split()
            if words and not header.sub("", " ".join(words)).strip():
                found = header.finditer(" ".join(words))
                keys = [self.columns[(each.lastindex or 1) - 1][1] for each in found]
                parts.append({})
            elif keys and words[len(keys) :] and all(map(_NUMBER.fullmatch, words[-len(keys) :])):
                cells = dict(zip(keys[::-1], words[::-1], strict=False))
                parts[-1][number] = cells | {"term": " ".join(words[: -len(keys)])}
            else:
                keys = keys if parts and not parts[-1] else []
                continue
            self.named.add(number)
        rows = parts[0] if parts else {}
        for part in parts[1:]:
            if [row["term"] for row in part.values()] != [row["term"] for row in rows.values()]:
                self.flaw = "a table whose parts have different rows"
            rows = {n: b | a for (n, a), b in zip(rows.items(), part.values(), strict=False)}
        if bare := [row for row in rows.values() if row.get("standard_error") in ("NA", "NaN")]:
            self.flaw = f"no standard error for {bare[0]['term']!r}"
        return rows

    def _grid(self, rows: dict[int, Row]) -> list[Record]:
        """Lay out rows as a plain table of coefficients, with headers that the reader knows."""
        level = self._number_after(r"(?<!\S)L(?=[\d.]+%)|coef lower")
        self.coverage = f"{level}%" if level else ""
        headers = {"term": "", "estimate": "coef", "ratio": "exp(coef)"}
        headers |= {key: key for key in ("low", "high", "standard_error", "z", "p_value", "mean")}
        keys = [key for key in headers if any(row.get(key) for row in rows.values())]
        body = [(n, [row.get(key, "") for key in keys]) for n, row in rows.items()]
        return [(min(rows) - 1, [headers[key] for key in keys]), *body] if rows else []

    @property
    def family(self) -> str:
        return "survival"

    @property
    def _signs(self) -> str:
        """The text that may show an unsupported feature: the lines that a plain fit lacks."""
        return "\n".join(self._own_words.values())

    @property
    def unsupported(self) -> str | None:
        is_other = self.distribution and not curves_named(self.program, self.distribution)
        other = f"the distribution `{self.distribution}`" if is_other else None
        return first_named(_UNSUPPORTED, self._signs) or self.flaw or other

    def _facts(self, entries: list[TidyRow]) -> dict[str, str]:
        facts = {
            "program": self.program,
            "distribution": self.distribution,
            "points": self._number_after(self.subjects),
            "total_events": self._number_after(self.events),
            "entry": "unknown" if re.search(self.late_entry, self.text) else "",
            "coverage": self.coverage,
        }
        return {key: text for key, text in facts.items() if text}

    def _ask_about_words(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Ask the user about each unfamiliar line of the fit, and any other table above it."""
        above = enumerate(self.lines[: self.start], start=1)
        odd = {n: line for n, line in above if len(re.findall(r"\d\.\d", line)) > 2}
        for number, line in (odd | self._own_words).items():
            if words := " ".join(line.split())[:40]:
                doubt = f"{words!r} is not known in a printout, and may change the fit."
                inquiry.ask(number, doubt, ("ordinary",))
        for number, doubt in self.doubts.items():
            inquiry.ask(number, doubt, ("ordinary",))


class RPrintout(SurvivalPrintout):
    """The printout of an R function whose call has `Surv(...)` on the left of its formula."""

    lead = re.compile(r"\s*Call:")
    harmless = "formula data subset na.action dist control"  # the arguments that change no fit

    @property
    def _each_argument(self) -> list[str]:
        """The call's arguments, each on one line."""
        return [" ".join(each.split()) for each in split_arguments(f"{self.call})")]

    def _read_call(self, own: list[str]) -> dict[str, str]:
        """Check the call's censoring and arguments, and return those by name.

        `own` are the labels of the curve's parameters, which no covariate's name may split.
        """
        pairs = (each.partition(" = ") for each in self._each_argument)
        given = {name: text for name, _, text in pairs}
        self.named.update(self.call_lines)
        self.variables += own if self.variables else []
        if unknown := given.keys() - self.harmless.split():
            self.flaw = f"the argument `{min(unknown)}`"
        if not (outcome := re.match(r"(?:survival::)?Surv\((.*)", given.get("formula", ""))):
            self.doubts[self.call_lines.start] = (
                "the call does not show `Surv(...)`, so times may be censored on the left or in"
                " intervals. If subjects entered late, give `entry`."
            )
            return given
        parts = [part.strip() for part in split_arguments(outcome[1])]
        if any(re.match(r'(type = |")(?!"?(right|counting)")', part) for part in parts):
            self.flaw = "left or interval censoring"
        if sum(not re.match(r'type =|origin =|"', part) for part in parts) > 2:
            self.late_entry = "Surv"
        return given

    @property
    def _signs(self) -> str:
        """The lines that a plain fit lacks, with the call's arguments and functions by name."""
        names = [re.sub(r" = .*", " =", each) for each in self._each_argument]
        functions = re.findall(r"[\w.]+\(", "".join(self._each_argument[:1]))
        return "\n".join([self.function, *names, *functions, super()._signs])


class FlexsurvPrintout(RPrintout):
    """A fit by `flexsurvreg`, as R prints it."""

    program, subjects, events = "flexsurv", r"\bN =", "Events:"
    title = re.compile(r" *(flexsurv::)?flexsurv(reg|spline)\(formula =")
    harmless = f"{RPrintout.harmless} inits cl method hessian hess.control integ.opts sr.control"
    columns = (
        ("data mean", "mean"),
        ("est", "estimate"),
        ("se", "standard_error"),
        (r"L[\d.]+%", "low"),
        (r"U[\d.]+%", "high"),
        (r"exp\(est\)", ""),
    )
    names = _lines_like(
        r"Call:|Estimates:|N = \d+, Events: \d+, Censored: \d+|Total time at risk: \S+",
        r"Log-likelihood = \S+ df = \d+|AIC = \S+",
    )

    def _read(self) -> list[Record]:
        """Read the call and the table. The curve's own rows are those with no `data mean`.

        Their intervals may be symmetric in the logarithm, so only their standard errors are kept.
        """
        rows = self._rows()
        own = [row for row in rows.values() if row.get("mean", "NA") == "NA"]
        for row in own:
            row |= dict.fromkeys(row.keys() & {"low", "high", "mean"}, "")
        name = self._read_call([row["term"] for row in own]).get("dist", "")
        self.distribution = name.strip('"') if name.startswith('"') else ""
        return self._grid(rows)

    def add_to(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Copy the printout into the tidy rows. A category's `data mean` gives its subjects."""
        super().add_to(entries, table, inquiry)
        for entry in (each for each in entries if each.level and "mean" in each.keys):
            count = round(float(entry.keys.pop("mean")) * entry.number("points"))
            entry.keys |= {"n": str(count)} if count and ":" not in entry.term else {}


class SurvregPrintout(RPrintout):
    """The `summary` of a fit by R's `survreg`. It does not count the events."""

    program, subjects = "survreg", r"\bn="
    title = re.compile(r" *(survival::)?survreg\(formula =")
    harmless = f"{RPrintout.harmless} init x y model score maxiter iter.max rel.tolerance"
    columns = (("Value", "estimate"), (r"Std\. Error", "standard_error"), ("z", "z"), ("p", ""))
    names = _lines_like(
        r"Call:|Scale= \S+|Scale fixed at 1|[\w-]+ [a-z]* distribution|Loglik\(model\)=.*|Chisq=.*",
        r"Number of Newton-Raphson Iterations: \d+|n= \d+ (\(\d+ observations? deleted.*)?",
        r"Correlation of Coefficients:\n.*(\n.*(\d\.\d+|\)) )+",
    )
    advice = "has no standard errors; save what `summary(fit)` prints"

    def _read(self) -> list[Record]:
        """Read the call and the table. The distribution is the footer's, or else the call's."""
        name = self._read_call(["(Intercept)", "Log(scale)"]).get("dist", "weibull")
        found = re.search(r"(?m)^ *(\w.*) distribution", self.text)
        self.distribution = found[1] if found else name.strip('"')
        return self._grid(self._rows())


class LifelinesPrintout(SurvivalPrintout):
    """What `print_summary` gives for one of lifelines' parametric fitters."""

    program, late_entry = "lifelines", "entry col"
    subjects, events = "number of observations =", "number of events observed ="
    title = re.compile(r" *<lifelines\.(?!Cox)(\w+).*\n.* = ")
    columns = (
        (r"coef lower \d+%", "low"),
        (r"coef upper \d+%", "high"),
        (r"exp\(coef\) lower \d+%", "low ratio"),
        (r"exp\(coef\) upper \d+%", "high ratio"),
        ("coef", "estimate"),
        (r"exp\(coef\)", "ratio"),
        (r"se\(coef\)", "standard_error"),
        ("cmp to", "null"),
        ("z", "z"),
        ("p", "p_value"),
        (r"-log2\(p\)", ""),
    )
    names = _lines_like(
        r"<lifelines.*right-censored observations>|(duration|event|entry) col =.*|param covariate",
        r"(number of (observations|events observed)|log-likelihood( ratio test)?|hypothesis) =.*",
        r"(time fit was run|Concordance|AIC|-log2\(p\) of ll-ratio test) =.*",
    )

    def _read(self) -> list[Record]:
        """Read the table, with whichever of its two intervals has more digits.

        An AFT fitter names each parameter once, before its first row. Only the first parameter may
        have covariates. A test is kept only if it compares its estimate with zero.
        """
        self.distribution, rows = self.heading[1], self._rows()
        own = [x for c in curves_named(self.program, self.distribution) for x in c.parameters]
        parameter = ""
        for row in rows.values():
            first, _, rest = row["term"].partition(" ")
            if first in own and rest:
                parameter, row["term"] = first, rest
            if row["term"] == "Intercept":
                row["term"] = f"{parameter} Intercept"
            elif parameter in own[1:]:
                self.flaw = _ANCILLARY
            if not re.fullmatch(r"0\.?0*", row.get("null", "")):
                row |= {"z": "", "p_value": ""}
            if re.fullmatch(r"[1-9]\d*\.\d+", row.get("low ratio", "")) and "ratio" in row:
                row |= {"low": row["low ratio"], "high": row.get("high ratio", "")}
        return self._grid(rows)


class StregPrintout(SurvivalPrintout):
    """What Stata's `streg` prints, with coefficients, hazard ratios or time ratios."""

    program, late_entry, coverage = "streg", "(?i)enter on or after", ""
    subjects, events = r"No\. of subjects *=", r"No\. of failures *="
    title = re.compile(
        r"(?i) *(exponential|weibull|gompertz|log-?logistic|log-?normal|(?:generalized )?gamma)"
        r" ((PH|AFT) regression(?= ?\n|  )|regression -+ (log relative|accelerated))"
    )
    lead = re.compile(r"(?i)\s*(\. (\w+: *)?streg\b|failure _d:)")
    names = _lines_like(
        r"\..*|\w+.{,25}regression( -+.{,30}form)?|(failure _d|analysis time _t|origin):.*",
        r"(enter on or after|exit on or before|id( variable)?):.*",
        r"Fitting (constant-only|full) model:|Iteration \d+: log likelihood =.*",
        r"(No\. of (subjects|failures)|Time at risk|Log likelihood|(LR|Wald) chi2\(\d+\)) =.*",
        r"Prob > chi2 =.*|Note: (_cons estimates|Estimates are transformed|.*omitted because).*",
    )

    def _read(self) -> list[Record]:
        """Read the title and the table, without the rows below it that only transform `/ln_p`."""
        name = re.sub("(?i)^gamma", "ggamma", self.heading[1])  # as Stata 13 called it
        form = "hazard" if re.search("(?i) PH |relative", self.heading[0]) else "time"
        self.distribution = f"{name}, {form}" if curves_named("streg", name)[1:] else name
        if self._number_after(self.subjects) != self._number_after("Number of obs *="):
            self.flaw = "several records for a subject, or weights,"
        numbered = enumerate(self.lines[self.start :], self.start + 1)
        table = {n: x for n, x in numbered if re.match(r"[^|]*\| *($|[-\d.(]|\w.*Std\. )", x)}
        # These are a second equation's heading, and the row of an offset or a constraint.
        is_odd = re.compile(r"(ln\w+|gamma|kappa) +\| *$|.*\|.*\((?!base|omitted|empty)").match
        self.named |= {number for number, line in table.items() if not is_odd(line)}
        last = max((n for n, x in table.items() if x.lstrip()[:1] == "/"), default=len(self.lines))
        kept = [table.get(number, "") for number in range(1, last + 1)]
        return list(spaced_records(kept))

    def add_to(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Copy the printout into the tidy rows. `/ln_p` and its like are never ratios."""
        for entry in entries:
            if entry.term.startswith("/") and "ratio" in entry.keys:
                entry.keys["estimate"] = entry.keys.pop("ratio")
        super().add_to(entries, table, inquiry)


_KINDS = (FlexsurvPrintout, SurvregPrintout, LifelinesPrintout, StregPrintout)


def survival_printouts(lines: list[str]) -> Iterator[SurvivalPrintout]:
    """Find each parametric survival fit in a file's lines. To each, the others' lines are blank."""
    lines = [re.sub(r"\s", " ", line[:LONGEST_LINE]) for line in lines]
    pairs = enumerate(map("\n".join, pairwise(lines)))
    titles = {at: kind for at, pair in pairs for kind in _KINDS if kind.title.match(pair)}
    starts = [
        next((k for k in range(above + 1, at) if titles[at].lead.match(lines[k])), at)
        for above, at in pairwise([-1, *titles])
    ]
    for kind, (start, end) in zip(titles.values(), pairwise([*starts, len(lines)]), strict=True):
        above = lines[:start] if start == starts[0] else [""] * start
        yield kind(above + lines[start:end], start)
