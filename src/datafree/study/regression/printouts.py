"""The coefficient tables that R, Stata and statsmodels print."""

import re
from collections.abc import Iterator
from pathlib import Path

from datafree.study.documents import check
from datafree.study.regression.lines import Line
from datafree.study.regression.terms import Keys
from datafree.support.errors import InputError

# The programs' headers, and the keys under each. `_` is a column that adds nothing.
_COLUMNS = {
    r"log HR SE|se\(coef\)|Std\. ?Err(?:or|\.)|std\.error|std err": "standard_error",
    r"exp\(coef\)|Odds ratio|Haz\. ratio|IRR|HR": "ratio",
    r"Estimate|Coefficient|Coef\.?|log HR": "estimate",
    r"Pr\(>\|[tz]\|\)|P>\|[tz]\||p\.value|p": "_",
    r"t value|t|statistic": "t",
    r"z value|z": "z",
    r"\[\d\d% conf\. interval\]|\[0\.\d+ +0\.\d+\]|conf\.low +conf\.high": "low high",
}
_COLUMN = re.compile(r"(?i)(?<!\S)(?:" + "|".join(f"({each})" for each in _COLUMNS) + r")(?!\S)")
_NUMBER = re.compile(r"<?[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|NA")
_END = re.compile(r"\s*($|---$|={5}|-{5,}$|Signif|Likelihood ratio|```|# [^ ]* \d+ more)")
_FAMILIES = {
    "probit": r'link ?= ?"?probit|Probit regression|Link Function: +probit',
    "negative_binomial": r"glm\.nb\(|Negative ?binomial",
    "quasi_poisson": r"quasipoisson",
    "poisson": r"for poisson family|Poisson regression|Family: +Poisson",
    "logistic": r"for binomial family|Logi(stic|t) regression|Family: +Binomial|Model: +Logit",
    "cox": r"se\(coef\)|Cox regression|PH ?Reg",
    "least_squares": r"Residual standard error|Root MSE|Model: +OLS|(for|Family:) +gaussian",
}
_OTHER_FITS = re.compile(
    r"(?i)quasibinomial|cloglog|cauchit|Gamma family|Family: +Gamma|inverse\.?gaussian|tweedie"
    r"|(Conditional|Ordered|Multinomial) .*regression|MNLogit|zero-?inflat\w+"
    r"|clogit|Quant(Reg|ile regression)|Median regression|\bnls\(|Formula: "
    r"|Weighted Residuals|\bweights ?=|Model: +[WG]LS|\boffset\b|\(exposure\)|strata\(|Stratified"
    r"|(binomial|gaussian)\((link ?= ?)?\"?log\b|link ?= ?\"?(identity|sqrt)|2SLS|Tobit|Weibull"
    r"|(?s:Family: +(Binomial|Gaussian).*Function: +log\b|Family: +(Binomial|Poisson).*: +identity)"
)
_STATISTICS = {
    "r_squared": r"(?:Multiple R-squared:|(?<!Pseudo )(?<!Adj )(?<!Adj\. )R-squared *[:=])",
    "residual_sd": r"(?:Residual standard error:|Root MSE *=)",
    "events": r"(?:number of events=|No\. of failures *=|Num\. events:)",
    "c_statistic": r"Concordance=",
    "dispersion": r"quasipoisson family taken to be",
    "theta": r"Theta:",
}
_POINTS = r"(?:No\. of subjects *=|Number of obs *=|No\. Observations:|Sample size:|\bn=)"
_PATSY = re.compile(r"(?:C\(([\w.]+).*\)|([^\[]+))\[(?:T\.)?(.*)\]")
_STATA = re.compile(r"(?P<level>\d+)b?\.(?P<term>\w+)|_I(?P<stem>\w+)_(?P<number>\d+)")


def _columns(row: str) -> list[str]:
    """The keys of a header, or none if the row is not one. Its columns are apart by spaces."""
    row = re.sub(r"^.*? \| |^\s*term ", "", row)
    names = list(_COLUMNS.values())
    keys = " ".join(names[(found.lastindex or 1) - 1] for found in _COLUMN.finditer(row)).split()
    is_header = "standard_error" in keys and len(keys) > 2 and not _COLUMN.sub("", row).strip()
    return keys if is_header else []


def _rows(text: str) -> list[str]:
    """Without the marks that knitr and reprex put before output."""
    return [re.sub(r"^\s*(##|#>) ?", "", row).rstrip() for row in re.split(r"\r\n?|\n", text)]


def is_printout(text: str) -> bool:
    """A spreadsheet's columns may have the same names, but tabs keep its empty cells."""
    has_test = (keys for row in _rows(text) if "\t" not in row and (keys := _columns(row)))
    return any("_" in keys for keys in has_test)


def _after(words: str, text: str) -> str | None:
    found = re.search(words + r"\s*(\d{1,3}(?:,\d{3})+|\d*\.?\d+(?:e[-+]\d+)?)", text)
    return found[1].replace(",", "") if found else None


def _stated(text: str, lines: list[Line]) -> Keys:
    """What the printout says around its table, as keys of a study."""
    family = next(
        (name for name, sign in _FAMILIES.items() if re.search(f"(?i){sign}", text)), None
    )
    fit = {key: found for key, words in _STATISTICS.items() if (found := _after(words, text))}
    if not any(line.is_intercept for line in lines):
        fit.pop("r_squared", None)  # which is then about zero, and not about the mean
    points = _after(_POINTS, text)
    residual = _after(r"Residual (?:standard error|deviance): +\S+ +on", text)
    if residual and "cbind(" not in text:
        points = str(int(residual) + sum(not line.is_reference for line in lines))
    tail = _after(r"\[(?=0\.\d+ +0\.\d+\])", text)
    coverage = f"{100 - 200 * float(tail):g}%" if tail else None
    if level := re.search(r"(?i)\[(\d\d%) conf", text):
        coverage = level[1]
    keys = {"family": family, "points": points, "coverage": coverage, "fit": fit}
    return {key: item for key, item in keys.items() if item}


def _term_and_level(label: str) -> Keys:
    """From `C(race)[T.black]:smoke`, `2.race` or `c.age#c.age`."""
    terms, levels = [], []
    for part in re.split(r"[:#](?![^\[(]*[\])])", label):
        found = _PATSY.fullmatch(part) or _STATA.fullmatch(part)
        words = [word for word in found.groups() if word] if found else [part.removeprefix("c.")]
        words = words[::-1] if found and found.groupdict().get("level") else words
        terms.append(words[0].strip("`"))
        levels += words[1:]
    return {"term": ":".join(terms), "level": ":".join(levels)}


def _lines(path: Path, rows: list[str], start: int) -> Iterator[Line]:
    columns, heading = _columns(rows[start]), ""
    is_tibble = "<dbl>" in "".join(rows[start + 1 : start + 2])
    is_numbered = rows[start].split()[0] == "term"
    for number, row in enumerate(rows[start + 1 + is_tibble :], start=start + 2 + is_tibble):
        place = f"{path}: line {number}"
        if re.fullmatch(r"-+\+-+", row.strip()) or (number == start + 2 and _END.match(row)):
            continue
        if _END.match(row) or re.match(r"\s*/lnalpha", row):
            return
        label, bar, cells = row.partition("|")
        if bar and not cells:  # Stata breaks a long interaction after its #
            heading = heading * heading.endswith("#") + label.strip()
            continue
        row = re.sub(r"\s+(\*+|\.)$", "", cells if bar else row)
        # A tibble lines up its exponents, and R sets a bound apart from its sign.
        words = re.sub(r"(?<=[\d.]) *e([-+]) *(?=\d)", r"e\1", row).replace("< ", "<").split()
        if "(omitted)" in words or "(empty)" in words or words[-len(columns) :][:1] == ["NA"]:
            raise InputError(f"{place}: the fit dropped this term; delete the line")
        keys: Keys = {}
        if "(base)" not in words:
            numbers = words[-len(columns) :]
            if len(numbers) < len(columns) or not all(map(_NUMBER.fullmatch, numbers)):
                raise InputError(f"{place}: expected a term and {len(columns)} numbers")
            keys = {key: cell for key, cell in zip(columns, numbers, strict=True) if key != "_"}
        name = label.strip() if bar else " ".join(words[is_numbered : -len(columns)])
        # Stata sets a level one place further from the bar than a term.
        if heading and label.endswith("  "):
            levels = re.split("#" if "#" in name or "#" not in heading else " ", name)
            keys |= {"term": _term_and_level(heading)["term"], "level": ":".join(levels)}
        else:
            keys |= _term_and_level(name)
        yield check(Line, keys, place).at(place)


def read_printout(path: Path, text: str) -> tuple[list[Line], Keys, list[str]]:
    """The lines, the study's keys that it states, and the variables of R's formula."""
    rows = _rows(text)
    text = "\n".join(rows)
    if other := _OTHER_FITS.search(text):
        raise InputError(
            f"{path}: is the printout of a fit with {other[0].split()[-1]!r}, which a table cannot"
            " describe; write the study with `model`, `inputs` and `parameters`"
        )
    starts = [index for index, row in enumerate(rows) if _columns(row)]
    if len(starts) > 1:
        raise InputError(f"{path}: line {starts[1] + 1}: starts a second table; keep one model")
    lines = list(_lines(path, rows, starts[0]))
    if re.search(r"Model: +NegativeBinomial", text):
        lines = [line for line in lines if line.term != "alpha"]
    formula = re.search(r"(?s)formula =[^~]*~(.*?)(,\s+\w+ =|\n\s*\n)", text)
    return (
        lines,
        _stated(text, lines),
        re.findall(r"[\w.]+\([^()]*\)|[\w.]+", formula[1]) if formula else [],
    )
