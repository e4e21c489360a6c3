"""The printouts of mixed models and of fits to matched sets, and the groups that they describe."""

import math
import re
from itertools import combinations, product

from datafree.study.printed import Printed
from datafree.study.regression.printouts import Printout, formula_variables
from datafree.study.regression.questions import Inquiry, TidyRow
from datafree.study.regression.spaced import LONGEST_LINE
from datafree.study.regression.standard_errors import between, sqrt_ends
from datafree.study.regression.tidy import Listed, as_cell
from datafree.study.regression.vocabulary import INTERCEPT, MATCHED, MIXED, SEVERAL_FACTORS

_NUMBER = r"-?\d+\.?\d*(?:e[-+]\d+)?"
_LME4_HEADER = r"Groups\s+Name\s+Variance\s+Std\.Dev"
# A name, its variance, its sd, and its correlations with those above it.
_LME4_ROW = re.compile(rf"(.+?)\s+{_NUMBER}\s+({_NUMBER})((?:\s+(?:-?[01]\.\d\d|NaN))*)")
# `Days Var  35.072  0.8` and `Group x Days Cov  9.605  1.8`
_MIXEDLM_ROW = re.compile(rf"\s*(?:(.+) Var|(.+) x (.+) Cov)\s+({_NUMBER})(?:\s+\S+)?\s*")
# R's `clogit` calls `coxph` with the same time for everyone.
_CONDITIONAL = re.compile(
    r"(?s)(?:Surv\((?:1 \+ 0 \*|rep\(1L?,)|\nclogit\().{0,2000}strata\(|Model: +ConditionalLogit"
    r"|Conditional \(fixed-effects\) logistic"
)


class MatchedPrintout(Printout):
    """A conditional logistic fit, as R's `clogit`, Stata's `clogit` or statsmodels prints it."""

    supported = (MATCHED,)
    more_words = "bfgs conditional conditionallogit effects group groups newton"
    names = re.compile(r"\b(strata|group)\([^()]*\)")

    def _family_and_link(self) -> list[str]:
        return ["binomial"]

    def _facts(self, entries: list[TidyRow]) -> dict[str, str]:
        count = self._number_after(r"No\. groups:")
        return super()._facts(entries) | {"grouping": "matched", "groups": count}


class MixedPrintout(Printout):
    """A mixed model's printout. A subclass reads its random effects, by their printed names."""

    supported = (MIXED,)
    flaw: str | None = None  # why the random effects are not supported, if they are not
    residual_sd = ""

    def __init__(self, lines: list[str], start: int) -> None:
        """Read the printout that begins at index `start` of `lines`, with its random effects."""
        super().__init__(lines, start)
        self.sds: list[tuple[str, str]] = []
        self.correlations: Listed = []
        numbered = enumerate(lines[start:], start + 1)
        self.filled = {n: line.strip()[:LONGEST_LINE] for n, line in numbered if line.strip()}
        self._read()
        if len({name for name, _ in self.sds}) < max(len(self.sds), 1):
            self.flaw = self.flaw or "random effects that cannot be read"
        if len(re.findall(r"Random effects:|No\. Groups:", self.text)) > 1:
            self.flaw = "another model in the same file"

    def _read(self) -> None:
        """Fill in the random effects, and mark the lines that hold no coefficient."""
        raise NotImplementedError

    def _labels(self, entries: list[TidyRow]) -> dict[str, str]:
        """The label of each coefficient in the tidy table, by the name that the program printed."""
        labels = {}
        for entry in entries:
            estimate = re.escape(entry.keys.get("estimate", ""))
            labels[re.split(rf"\s+{estimate}\s", self.filled.get(entry.line, ""))[0]] = entry.label
        return labels

    @property
    def unsupported(self) -> str | None:
        return self.flaw or super().unsupported

    @property
    def _is_dispersed(self) -> bool:
        return False  # The scale is a linear model's residual variance.

    def add_to(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Copy the family, the statistics and the random effects into the tidy rows, `entries`."""
        intercept = next((e.label for e in entries if INTERCEPT.fullmatch(e.term)), "intercept")
        labels = {"(Intercept)": intercept} | self._labels(entries)
        if lacking := [name for name, _ in self.sds if name not in labels]:
            self.flaw = self.flaw or f"a random effect of {lacking[0]!r} but no fixed one"
        super().add_to(entries, table, inquiry)
        facts = {"grouping": "mixed", "residual_sd": self.residual_sd}
        if not self.flaw:
            facts["groups"] = self._number_after(r"No\. Groups:|groups: +\S+")
            facts["random"] = as_cell([(labels[name], sd) for name, sd in self.sds])
            pairs = [(labels[a], labels[b], text) for a, b, text in self.correlations]
            facts["random_correlations"] = as_cell(pairs)
        for entry in entries:
            entry.keys |= facts


class Lme4Printout(MixedPrintout):
    """The `summary` of a fit by `lmer` or `glmer`, of R's packages lme4 and lmerTest."""

    more_words = """adaptive also approximation autoscale bobyqa boundary code consider criterion
    default different effects fit gauss glmermod help hermite if improve issingular it kenward l
    laplace lmercontrol lmermod lmermodlmertest loglik may mead mixed nagq need nelder nloptwrap ok
    optimizer predictor print quadrature random reml rescaling resid roger satterthwaite scaled
    scales see shown some stability tests use variables vcov very warnings you"""
    names = re.compile(r"(?m)^\s*(Data|Subset|Control):.*(\n {4}.*\)$)?|Groups .*|groups: .*")

    def _between(self, first: str, last: str) -> dict[int, str]:
        """The lines between one that starts with `first` and the next with `last`, by number."""
        start = next((n for n, line in self.filled.items() if re.match(first, line)), math.inf)
        rest = {n: line for n, line in self.filled.items() if n > start}
        end = next((n for n, line in rest.items() if re.match(last, line)), math.inf)
        return {n: line for n, line in rest.items() if n < end}

    def _read(self) -> None:
        """Read the formula and the random effects. Only the fixed effects are coefficients."""
        found = re.search(r"(?s)Formula:.*?(?=\n\s*(\w+:\s|AIC|REML|Random))", self.text)
        formula = found[0] if found else ""
        self.variables = formula_variables(formula)
        self.text = self.text.replace("Weights:", "weights =")
        rows = self._between(_LME4_HEADER, "Number of obs")
        fixed = self._between("Fixed effects:", "Correlation |optimizer|fit warnings")
        self.asides = self.filled.keys() - fixed.keys()
        self.named = {*rows} | {n for n, line in self.filled.items() if line in formula}
        groups = "".join(re.findall(r"groups: +(.*)", self.text))
        self._read_blocks(list(rows.values()), groups.partition(",")[0])
        if "offset(" in formula:
            self.flaw = "an offset"
        if ";" in groups or not fixed:
            self.flaw = SEVERAL_FACTORS if fixed else MIXED

    def _read_blocks(self, lines: list[str], group: str) -> None:
        """Read the `lines` of the table under `Random effects` as sds and correlations.

        Each of the formula's brackets has a block of rows there, which starts with the name of the
        `group`. The random effects of different blocks are uncorrelated.
        """
        block: list[str] = []
        for line in lines:
            rest = re.sub(rf"^{re.escape(group)}(\.\d+)?\s+(?!\d)", "", line)
            if not (row := _LME4_ROW.fullmatch(rest)):
                self.flaw = "random effects that cannot be read"
            elif row[1] == "Residual":
                self.residual_sd = row[2]
            else:
                block = block if rest == line else []
                printed = dict.fromkeys(block, "NaN") | dict(
                    zip(block, row[3].split(), strict=False)
                )
                pairs = [(name, row[1], printed.get(name, "0.000")) for name, _ in self.sds]
                self.correlations += [pair for pair in pairs if pair[2] != "NaN"]
                self.sds.append((row[1], "0.000" if row[2] == "0" else row[2]))
                block.append(row[1])

    def _family_and_link(self) -> list[str]:
        found = re.search(r"Family: *(.*)", self.text)
        unnamed = ["gaussian"] if self.residual_sd else []
        return re.findall(r"[A-Za-z]+", found[1].replace(" Bin", "Bin")) if found else unnamed

    def add_to(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Copy all that the printout says into the tidy rows, with the coefficients' correlations.

        R prints those as a lower triangle with abbreviated names, in several parts if it is wide.
        They are used only if each name abbreviates that of the coefficient in its place.
        """
        lines = self._between("Correlation of Fixed", "optimizer|fit warnings|converge|boundary|>")
        self.named |= lines.keys()
        super().add_to(entries, table, inquiry)
        names, texts = list(self._labels(entries)), list(lines.values())
        triangle: list[Listed] = []
        for at, name in enumerate(names[1:], start=1):
            own = texts[at :: len(names)]  # Each part has a header, and all rows but the first.
            numbers = re.findall(r"(?<!\S)-?[01]\.\d{3}(?!\S)", " ".join(own))
            letters = iter(name)
            if len(numbers) != at or not all(each in letters for each in own[0].split()[0]):
                return
            pairs = zip(entries, numbers, strict=False)
            triangle.append([(other.label, entries[at].label, text) for other, text in pairs])
        for entry, row in zip(entries[1:], triangle, strict=False):
            entry.keys["correlations"] = as_cell(row)


class MixedLmPrintout(MixedPrintout):
    """The `summary` of statsmodels' `MixedLM`, whose last rows are variances and covariances."""

    more_words = "group groups mixed mixedlm reml yes"

    def _read(self) -> None:
        """Read the rows `Var` and `Cov` as sds and correlations, with what rounding leaves open.

        Random effects have a covariance for each pair, and variance components have none.
        """
        rows = {n: row for n, x in self.filled.items() if (row := _MIXEDLM_ROW.fullmatch(x))}
        self.asides = self.named = set(rows)
        ends = {row[1]: sqrt_ends(row[4]) for row in rows.values() if row[1]}
        self.sds = [(name, between(*own)) for name, own in ends.items()]
        covariances = {(row[2], row[3]): row[4] for row in rows.values() if row[2]}
        if covariances.keys() != set(combinations(ends, 2)):
            self.flaw, covariances = "variance components", {}
        for (a, b), text in covariances.items():
            if ends[a][0] and ends[b][0]:
                corners = product(Printed.parse(text).ends, ends[a], ends[b])
                values = [min(max(c / (s * t), -1), 1) for c, s, t in corners]
                self.correlations.append((a, b, between(min(values), max(values))))
        if scale := self._number_after("Scale:"):
            self.residual_sd = between(*sqrt_ends(scale))

    def _family_and_link(self) -> list[str]:
        return ["gaussian"]

    def _labels(self, entries: list[TidyRow]) -> dict[str, str]:
        """The coefficients' labels by their printed names. The groups' name is the intercept's."""
        labels = super()._labels(entries)
        intercept = next((x for x in labels.values() if INTERCEPT.fullmatch(x)), "intercept")
        return {name: intercept for name, _ in self.sds[:1]} | labels

    def add_to(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Copy the printout into the tidy rows, and ask about a lone variance with any name."""
        super().add_to(entries, table, inquiry)
        names = {"Group", *super()._labels(entries)}
        if len(self.sds) == 1 and self.sds[0][0] not in names:
            doubt = f"'{self.sds[0][0]} Var' may be a variance component, which is not supported."
            inquiry.ask(min(self.asides), doubt, ("intercept",))


def find_printout(lines: list[str]) -> Printout | None:
    """Find a program's printout of any kind of regression in a file's lines, or give None."""
    text = "\n".join(lines)
    if re.search(_LME4_HEADER, text):
        first = rf".*mixed model fit|\s*(Family:|Formula:|Random effects:|{_LME4_HEADER})"
        return Lme4Printout(lines, next((n for n, x in enumerate(lines) if re.match(first, x)), 0))
    if re.search(r"Model:\s+MixedLM|\nGroup Var  +\d", text):
        return MixedLmPrintout(lines, next((n for n, x in enumerate(lines) if "Mixed" in x), 0))
    return (MatchedPrintout if _CONDITIONAL.search(text) else Printout).find(lines)
