"""What the printouts of R, Stata, statsmodels, lifelines and SAS say around their coefficients.

Only the calls, the links and the words that are listed here are accepted.
"""

import re
from itertools import pairwise

from datafree.study.regression.labels import Known
from datafree.study.regression.questions import Inquiry, TidyRow, grouped
from datafree.study.regression.vocabulary import ANY_FAMILY, INTERCEPT, UNSUPPORTED, first_named

# How a printout starts: R's `Call:`, Stata's `. logit y x`, SAS's `The LOGISTIC Procedure`.
_FIRST_LINE = re.compile(
    r"\s*(Call:|[\w.:]+\(formula =|Coefficients:|\. [a-z]+ |Source +\| +SS|<lifelines|Results: "
    r"|.{0,80}(Number of obs *=|Regression Results)|Logistic Regression Model\s*$"
    r"|The \w+ Procedure|Dep\. Variable:|Linear mixed-effects model fit by)"
)
# A line above that which belongs to it too, such as `Cox regression -- Breslow method for ties`.
_TITLE = re.compile(r"(?i)(?!\W*table).{0,40}\bregression( --.*| with .*)?$|\(sum of wgt")
# An R call up to its opening bracket, as in `glm(formula = y ~ x)`.
_CALL = re.compile(r"(?m)([\w.]{1,30}(?=\(formula =)|^clogit)\(")
_ARGUMENTS = {"data", "family", "subset", "na.action", "init.theta", "link", "variance", "ties"}
_ARGUMENTS |= {"method", "x", "y", "model", "control", "maxit", "start"}
# R's functions, and the families of a generalised linear model with their links.
_FAMILY_OF_CALL = {
    "logistic": "(binomial|bernoulli)( logit)?|lrm",
    "probit": "(binomial|bernoulli) probit",
    "log_binomial": "(binomial|bernoulli) log",
    "poisson": "poisson( log)?",
    "quasi_poisson": "quasipoisson( log)?|quasi (log mu|mu log)",
    "negative_binomial": r"(negative.?binomial( [\d.]+)?|glm.nb)( log)?",
    "cox": "coxph|cph",
    "least_squares": "(gaussian|normal)( identity)?|lm|ols",
}
_FAMILY_OF_TITLE = {
    "negative_binomial": r"(?m)^Negative binomial regression|Model: +NegativeBinomial\b",
    "probit": r"(?m)^Probit regression|Model: +Probit\b",
    "poisson": r"(?m)^Poisson regression|Model: +Poisson\b|for poisson family",
    "logistic": r"(?m)^Logistic regression|Model: +Logit\b|The LOGISTIC Procedure",
    "cox": r"(?m)^Cox regression|Model: +PH Reg|CoxPHFitter|se\(coef\)|The PHREG Procedure",
    "least_squares": r"Source +\| +SS|Model: +OLS\b|Residual standard error|for gaussian family"
    r"|The REG Procedure",
    "quasi_poisson": r"for quasipoisson family",
    "logistic or probit": r"for binomial family",
}
# The words around a table that say nothing of the kind of fit, or only what is read from them.
_KNOWN_WORDS = """
a adj adjusted aic alpha analysis and are as assume at b base baseline be because bera bernoulli bic
binomial breslow brier by c call censored centering chi chibar chisq cmp codes coef coeff
coefficients col collinearity comparison computed concordance cond condition confidence cons contain
converged convergence corrected correctly correlation covariance covariate cox coxphfitter cs d data
defined degrees deleted dependent deriv design deviance df discrim discrimination dispersion
distribution does due durbin dxy e efron eigenvalue eim equation err error errors estimates
estimation events exp f factor failures family final first fisher fitted fitting fixed for freedom
full function g gamma gaussian generalized genmod glm has hazard held identity in incidence indexes
indicate information interval intervals irls is iteration iterations jarque jb kurtosis large least
lifelines likelihood linear link ll llr ln lnalpha log logistic logit logrank lower lr matrix max
maximum mean median method might min missingness ml mle model models mql ms mse multicollinearity
multiple n na negative negativebinomial no nonrobust normal not note notes null num number numerical
obs observation observations observed odds of oim ols omitted omnibus on only optimization or
ordinary other p parameter partial pearson ph phreg poisson pr prob probit problems procedure pseudo
q quasi quasipoisson r rank rate ratio ratios read refining reg regression residual residuals
results right risk root s sample scale score scoring se signif since singular singularities size
skew smallest source specified sq squ square squared squares ss standard statistic std strong
subjects sum t taken tau test that the there theta this ties time to total transformed true type u
uncentered upper used v value var variance wald was watson with without x z
"""
# These are followed by the user's own names, or by a date.
# For example `> summary(fit)`, `. logit y x` and `Dep. Variable: y`. Harmless options follow.
_FREE_TEXT = re.compile(
    r"(?i)^[>+] .*|^\. [^,[]*|(dep(\.|endent) variable|date|_[dt]|\w+ col|fit was run|data set)"
    r"[ :=]+\S+( \S+)*|\b(nolog|irr|rr|nohr|hr|eform|beta|baselevels"
    r"|level|noconstant|constant-only|a constant)\b"
)
_STATISTICS = {
    "points": r"No\. of subjects *=|Number of obs *=|No\. Observations:|Sample size:|\bn=|\nObs "
    r"|number of observations =|Observations Used|Number of obs:",
    "r_squared": r"Multiple R-squared:|(?<!Pseudo )(?<!Adj )(?<!Adj\. )R-squared *[:=]"
    r"|R-Square ",
    "residual_sd": r"Residual standard error:|Root MSE *=?",
    "total_events": r"number of events( observed )?=|No\. of failures *=|Num\. events:",
    "c_statistic": r"Concordance ?=",
    "dispersion": r"family taken to be|Scale:|Scale parameter =",
    "theta": r"Theta:",
}


def refusal(kind: str) -> str:
    """The sentence that refuses an unsupported `kind` of fit, such as `a mixed model`."""
    return f"a fit with {kind} is not supported as a table."


def _words(text: str) -> list[str]:
    """The runs of letters in a text, in lower case."""
    return re.findall(r"[a-z]+", text.lower())


def split_arguments(text: str) -> list[str]:
    """Split an R call's arguments, which `text` starts with. Empty if its bracket never closes."""
    cuts, depth = [-1], 0
    for at, letter in enumerate(text):
        depth += (letter in "([") - (letter in ")]")
        if depth < 0:
            return [text[start + 1 : end] for start, end in pairwise([*cuts, at])]
        if letter == "," and not depth:
            cuts.append(at)
    return []


def formula_variables(formula: str) -> list[str]:
    """The variables on the right of an R formula."""
    names = re.findall(r"`[^`]*`|[\w.]+\([^()]*\)|[\w.$]+", formula.partition("~")[2])
    return [name for name in names if re.search(r"[^\W\d]", name)]


class Printout:
    """The text that a statistics program printed for a fit, from its first line on."""

    supported: tuple[str, ...] = ()  # the kinds of fit in `UNSUPPORTED` that a subclass reads
    more_words = ""  # those that it knows besides
    names = re.compile("$^")  # where it has the user's names, which may be any words
    advice = ""  # what to save instead, if the printout has no table that can be read

    def __init__(self, lines: list[str], start: int) -> None:
        """Hold a statistics program's printout of a fit, which begins at index `start` of `lines`.

        If it has an R call, that is split into its function, the variables on the right of its
        formula, and its other arguments.
        """
        self.lines = [re.sub(r": *,| ,", ":  ", line) for line in lines]  # It may be saved as CSV.
        self.start, self.text = start, "\n".join(self.lines[start:])
        self.function, self.call, self.call_lines = "", "", range(0)
        if found := _CALL.search(printed := "\n".join(lines[start:])):
            self.function, self.call = found[1], ",".join(split_arguments(printed[found.end() :]))
            first = start + 1 + printed.count("\n", 0, found.start())
            self.call_lines = range(first, first + self.call.count("\n") + 1)
        # The formula ends before the first named argument, such as `, data =`.
        formula, *rest = re.split(r",\s+(?=[\w.]+ =(?![^(]*\)))", self.call, maxsplit=1)
        self.arguments = "".join(rest)
        self.variables = formula_variables(formula)
        self.asides: set[int] = set()  # the numbers of lines that hold no coefficient
        self.named: set[int] = set()  # and of those that hold only the user's names and numbers

    @property
    def _own_words(self) -> dict[int, str]:
        """The printout's lines by their numbers, without the names that a subclass has marked."""
        text = self.names.sub(lambda found: "\n" * found[0].count("\n"), self.text)
        lines = enumerate(text.split("\n"), start=self.start + 1)
        return {number: line for number, line in lines if number not in self.named}

    @classmethod
    def find(cls, lines: list[str]) -> "Printout | None":
        """Find a regression printout of R, Stata, SAS or Python in a file's lines, or give None."""
        start = next((at for at, line in enumerate(lines) if _FIRST_LINE.match(line)), None)
        if start is None:
            return None
        return cls(lines, next((at for at in range(start) if _TITLE.match(lines[at])), start))

    def _number_after(self, words: str) -> str:
        """The first number that follows the pattern `words` in the printout, or ''."""
        number = r"\d{1,3}(?:,\d{3})+|\d*\.?\d+(?:e[-+]\d+)?"
        found = re.search(rf"(?:{words})\s*(?P<number>{number})", self.text)
        return found["number"].replace(",", "") if found else ""

    def _family_and_link(self) -> list[str]:
        """The words by which a printout names its family and link, like `binomial` and `logit`.

        For an R call other than `glm`, the function's name stands for the family.
        """
        if self.function == "glm":
            family = re.search(r"family =\s*([^,(]*(?:\([^)]*\))?)", self.arguments)
            return re.findall(r"[\w.^]+\b(?! =)", family[1] if family else "gaussian")
        if self.function:
            return [self.function, *re.findall(r'link = "?(\w+)', self.arguments)]
        keys = (r"Family:|Distribution|Variance function.*\[", r"Link Function:?|Link function.*\[")
        return [name for key in keys for name in re.findall(rf"(?:{key}) *(\w+)", self.text)]

    @property
    def family(self) -> str | None:
        """The supported families that the printout's fit may belong to, joined by `or`.

        None if the printout shows a family, a link or a dispersion that is not supported.
        """
        names = " ".join(self._family_and_link())
        found = first_named(_FAMILY_OF_CALL, names, whole=True)
        found = found if names else first_named(_FAMILY_OF_TITLE, self.text) or ANY_FAMILY
        if self._is_dispersed and found not in ("least_squares", "quasi_poisson"):
            return "quasi_poisson" if found == "poisson" else None
        return found

    @property
    def _is_dispersed(self) -> bool:
        """Whether the printout gives a dispersion other than 1."""
        return float(self._number_after(_STATISTICS["dispersion"]) or 1) != 1

    @property
    def unsupported(self) -> str | None:
        """A phrase, such as `weights`, for a feature of the printout's fit that is not supported.

        None if the fit has no such feature. The phrase goes into the message that refuses the fit.
        """
        # The names of variables may be any words.
        # So drop `Dep. Variable: y`, and the label that starts each row of numbers.
        text = "\n".join(self._own_words.values())
        text = re.sub(r"(?m)^(Dep\S* [vV]ariable: +\S+|\s*\S+ +(?=\||-?[\d.]+ ))", "", text)
        kinds = {kind: sign for kind, sign in UNSUPPORTED.items() if kind not in self.supported}
        if named := first_named(kinds, text):
            return named
        if not self.family:
            model, *link = self._family_and_link() or ["printed"]
            is_ours = first_named(_FAMILY_OF_CALL, " ".join(self._family_and_link()), whole=True)
            if is_ours and self._is_dispersed:
                return f"the {model} family and a free dispersion"
            return f"the {model} family and the {link[0]} link" if link else f"`{model}`"
        residual_df = float(self._number_after("Df Residuals:") or 0)
        if residual_df > float(self._number_after("Observations:") or "inf"):
            return "weights"
        unknown = set(re.findall(r"([\w.]+) =(?!=)", self.arguments)) - _ARGUMENTS
        return f"the argument `{min(unknown)}`" if unknown else None

    def _facts(self, entries: list[TidyRow]) -> dict[str, str]:
        """Read the statistics around a printout's coefficients, such as the sample size and R².

        They are keyed by the tidy table's column names. `entries` are the coefficients' rows.
        """
        facts = {key: self._number_after(words) for key, words in _STATISTICS.items()}
        if self.family != "quasi_poisson":
            del facts["dispersion"]
        if not any(INTERCEPT.fullmatch(entry.term) for entry in entries):
            del facts["r_squared"]  # which is then about zero, and not about the mean
            facts["intercept"] = "none"
        residual_df = self._number_after(r"Residual (?:standard error|deviance): +\S+ +on")
        if residual_df:
            facts["points"] = f"{float(residual_df) + sum(not e.is_reference for e in entries):.0f}"
        if re.search(r"cbind\(|Variable: +\[", self.text):
            del facts["points"]  # Grouped rows of data are not subjects.
        alpha = float(self._number_after(r"\n *alpha[ |]+") or 0)
        if alpha and self.family == "negative_binomial":
            facts["theta"] = f"{1 / alpha:#.3g}"
        return {key: text for key, text in facts.items() if text}

    def _ask_about_words(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Ask the user about each line of a printout that has an unfamiliar word.

        Such a word may be an option that changes how the standard errors were computed. The lines
        of the coefficients, whose numbers are in `table`, and those of R's call are skipped.
        """
        labels = [f"{entry.term} {entry.term}{entry.level} {entry.level}" for entry in entries]
        known = {*_words(" ".join([_KNOWN_WORDS, self.more_words, *labels]))}
        for number, line in self._own_words.items():
            unknown = [word for word in _words(_FREE_TEXT.sub("", line)) if word not in known]
            if unknown and number not in table and number not in self.call_lines:
                shown = " ".join(unknown[:8])
                doubt = f"{shown!r} is not known in a printout, and may change the fit."
                inquiry.ask(number, doubt, ("ordinary",))

    def add_to(self, entries: list[TidyRow], table: range, inquiry: Inquiry) -> None:
        """Copy the family and the statistics in a program's printout into its tidy rows, `entries`.

        A fit of an unsupported kind is marked and refused. Otherwise the user is asked about any
        unfamiliar words. `table` holds the line numbers of the coefficients and their header.
        """
        facts, family = self._facts(entries), self.family or ANY_FAMILY
        if kind := self.unsupported:
            facts["unsupported"] = kind
            signs = (re.search(UNSUPPORTED.get(kind, "$^"), line, re.I) for line in self.lines)
            found = [(n, f"by {s[0]!r}, ") for n, s in enumerate(signs, start=1) if s and s[0]]
            number, sign = found[0] if found else (table.start, "")
            inquiry.ask(number, sign + refusal(kind), ())
        else:
            self._ask_about_words(entries, table, inquiry)
        for entry in entries:
            is_wider = family == ANY_FAMILY and entry.keys["family"]
            entry.keys |= facts | ({} if is_wider else {"family": family})


def ask_about_coding(entries: list[TidyRow], is_sas: bool, known: Known, inquiry: Inquiry) -> None:
    """Ask the user about each categorical term of a printed table that may have effect coding.

    Its coefficients would then compare each level with the mean of all levels, as by SAS's default
    and R's `contr.sum`. Only comparisons with a reference level are supported.
    """
    is_sas = is_sas and any(INTERCEPT.fullmatch(entry.term) for entry in entries)  # not in Cox fits
    for term, own in grouped(entries, "term").items():
        levels, listed = [entry.level for entry in own], known.categories(term)
        is_numbered = len(own) > 1 and levels == [str(n + 1) for n in range(len(own))]
        is_r = known.is_formula and is_numbered and listed is not None and "0" not in listed
        is_patsy = all(re.match(r"[SHD]\.", level or "") for level in levels)
        lacks_reference = all(entry.level and not entry.is_reference for entry in own)
        if lacks_reference and (is_sas or is_r or is_patsy):
            doubt = (
                f"{term!r} may have effect coding (sum contrasts), which is not supported. Its"
                " levels must be set against a reference, as they are in a table of ratios."
            )
            inquiry.ask(own[0].line, doubt, ("reference",), own)
