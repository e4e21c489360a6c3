"""The words that regression tables use: in headers, in labels and in notes."""

import re
from collections.abc import Container
from functools import lru_cache

from datafree.study.tables.headers import LONGEST_HEADER

# What may lead the header of a count: `No. of`, `Number of` and `Total`.
_OF = r"^((no|number|n|total)\.? (of )?)?"


def _short(letters: str) -> str:
    """A regular expression that finds a ratio's abbreviation, such as OR, in a column's header.

    It matches capitals anywhere, as in `aOR`, but lower case only at the start, so that the word
    "or" is not taken for it.
    """
    return rf"(?-i:(?<![A-Z])[ACMU]?{letters}(?![A-Z])[a-z]?(?![a-z]))|^[ac]?{letters}\b(?! [a-z])"


# What a header can name. Of the kinds that suit the column's numbers, the first counts.
HEADERS = {
    "fit": r"^(fit|models?|step)$",
    "level": r"^(\w+ )?(levels?|category|categories)$|^group$|^comparison$",
    "term": r"\b(terms?|variables?|characteristics?|predictors?|covariates?|factors?|attributes?"
    r"|determinants?)\b|^(parameters?|effects?|dependent.*)$",
    "against": r"^(ref(erence|erent)?\.?( \w+)?|comparator|control group)$",
    "p_value": r"^(adj\w*\.? |wald )?p(?![a-z]{2})|^p.?val|^pr ?[(>]|^sig(n\w*)?\b|^prob\b",
    "low": r"^((conf|ci).)?low$|(\b|_)(lower|lcl|lci|lb|ll|llci)\b|^(2\.5 ?%|\[0\.0\d+$)",
    "high": r"^((conf|ci).)?high$|(\b|_)(upper|higher|ucl|uci|ub|ul|ulci)\b|^(97\.5 ?%|0\.9\d+\]$)",
    "standard_error": r"^(robust |log hr |b )?(\(?s\.? ?e\.?b?\b|error$)"
    r"|^(\w+ )?st(d|andard)?[ ._]*err",
    "interval": r"^[(\[]?(\d\d ?% ?)?(wald )?(c[./]?i|ic|cl|conf)",
    "other": r"^(df|d\.f\.|vif|tolerance|r ?[2²]?|%|label|cmp to|-log2\(p\)|exp\(-coef\))$",
    "standardised": r"(?<!un)(?<!non-)\b(standardi[sz]ed|std\.? (β|beta|coef))",
    "log_ratio": r"\b(log|ln)[ (_-]*(or|hr|rr|irr|odds|hazard)\b",
    "odds_ratio": rf"{_short('OR')}|odds?.?ratio",
    "hazard_ratio": rf"{_short('HR')}|haz\S* ?ratio",
    "rate_ratio": rf"{_short('IRR')}|rate.ratio",
    "risk_ratio": rf"{_short('R?RR')}|{_short('PR')}|(risk|prevalence).ratio|relative.risk",
    "ratio": r"\bratios?\b|exp ?\((?!-)",
    "estimate": r"β|ß|^b\b|(?-i:\bB\b(?= ?($|[(±])))|\bbeta|\bcoef|\best(imate|\.|$)|^value$|slope",
    "t": r"^t([ _-]?(value|stat\w*|ratio))?$|^statistic$",
    "z": r"^(wald )?z([ _-]?(value|score|stat\w*))?$",
    "wald": r"^wald(?! ?\(?p)|^chi.?sq|^[χx][2²]$",
    "dose": r"^(\w+ )?(dose|midpoint)\b",
    "person_time": rf"{_OF}(person[ _-]*(time|years?|months?|days?)|pyr?s?\b)",
    "events": rf"{_OF}(events?|cases?|deaths?|died|failures)\b|^n ?/ ?n\b|/ ?(total|person)",
    "controls": rf"{_OF}(controls|non-?cases|alive|survivors)\b",
    "n": rf"{_OF}(total|subjects|participants|patients|at risk|all$)\b(?! with)"
    r"|^(n|no\.|number)( ?[(,].*)?$",
    "mean": r"^mean\b",
    "sd": r"^sd$",
    "median": r"^median\b",
    "quartiles": r"quartiles$|iqr|interquartile|q1.*q3",
}
# The families of fit that give each kind of ratio.
FAMILIES_OF_RATIO = {
    "odds_ratio": "logistic",
    "hazard_ratio": "cox",
    "rate_ratio": "poisson or negative_binomial",
    "risk_ratio": "risk_ratio or poisson or negative_binomial or cox",
    "ratio": "logistic or risk_ratio or poisson or negative_binomial or cox",
}
EFFECTS = ("log_ratio", *FAMILIES_OF_RATIO, "estimate", "standardised", "unnamed")
BARS = ("interval", "low", "high", "standard_error", "t", "z", "wald", "p_value")
COUNTS = ("n", "events", "controls", "person_time")
DESCRIPTIONS = ("dose", "mean", "sd", "median", "quartiles")
# What a header or a note may say of the number in brackets after each estimate.
_IN = r"[^.]{0,30}(parenthes|bracket)"
IN_BRACKETS = {
    "standard_error": rf"(standard error|\bs\.?e\.?s?\b){_IN}"
    r"|[(±] ?(s\.?e\.?m?\b|st(d|andard)\.? err)",
    "t": rf"\b[tz].(stat|val|ratio|score){_IN}|\([tz]\b",
    "p_value": rf"\bp.val{_IN}|\(p( value)?\)",
}
ANY_FAMILY = (
    "least_squares or logistic or probit or risk_ratio or poisson or negative_binomial or cox"
)
# The two fits that `risk_ratio` stands for.
FITS_OF_RISKS = {
    "log_binomial": r"\blog\W?binomial|(?<!negative.)binomial[^.;]{0,40}\blog\W?link",
    "modified_poisson": r"modified\W+poisson",
}
FAMILIES_IN_NOTES = {
    "logistic": r"\blogi(stic|t)\b|odds ratio",
    "probit": r"\bprobit\b",
    "cox": r"\bcox\b(?! (and|&) snell)|hazard ratio|proportional.hazard",
    "negative_binomial": r"negative.binomial",
    "poisson": r"\bpoisson\b",
    "least_squares": r"(?<!ed )\blinear (regression|model|mixed)|\bOLS\b|least.squares",
}
# Lines that hold a statistic of the whole fit, by the tidy table's column that they give, if any.
STATISTICS = {
    "points": r"n|(num(ber|\.)? ?|no\. )?(of )?(obs(ervations|\.)?|subjects)",
    "r_squared": r"r.?([2²]|squared?)",
    "c_statistic": r"c[ -](statistic|index)|concordance|au(ro)?c",
    "likelihood": r".*(log.?lik|likelihood|pseudo|deviance|nagelkerke|tjur|hosmer).*",
    "test": r"p([ _-]?(values?|trend|for|inter|hetero).*)?|test for.*"
    r"|.*\b(trend|heterogeneity)(,? \(?p(.value)?\)?)?",
    "other": r".*(\b|Δ)(r.?[2²]|r.?squared?|[ab]ic|akaike|rmse|chi.?(sq\w*|2)|χ ?[2²]|p.value)\b.*"
    r"|.*(explained.*variance|variance explained).*|residual.*"
    r"|scale|num\. groups.*|f([ -]stat.*| ?\(.*)?",
    "sum": r"(total|overall|all)( (patients|participants|subjects))?",
}
MIXED, MATCHED = "a mixed model", "matched sets (conditional logistic)"
SURVIVAL = "a parametric survival curve but no `distribution` and `program`"
SEVERAL_FACTORS = "several grouping factors (crossed or nested)"
# Kinds of fit that are not supported, by their true names. A table of `MIXED` or `MATCHED` is read
# with its groups, but the printouts of only some programs are.
UNSUPPORTED = {
    "estimating equations (GEE)": r"\bGEEs?\b|geeglm|estimating equation",
    "robust or clustered errors": r"\brobust\b(?!ness)|sandwich (est|var|st|cov)|huber|linearized"
    r"|\bcluster(?!s? \d| anal)|dependence within|\bHC\d|\bHAC\b|test of coeff|modified\W+poisson",
    "bootstrap errors": r"bootstrap|jack.?knife",
    SEVERAL_FACTORS: r"(crossed|nested) random|cross.classified|\b(three|four|[34]).level\b.{0,30}"
    r"\b(model|regr)|random intercepts (for|of) \w+ and (?!random|slope|a )",
    MIXED: r"\bmixed\b[ -]?(effect|model|linear|logi|regr|lm)|multi-?level|ran_pars"
    r"|random[ -](effect|intercept|slope)|hierarchical\b(?! (multiple )?regr)|frailty"
    r"|\bg?lmer?\(|\bGLMM|Num\. groups|\(within\)|repeated.measures|correlation of fixed",
    "a conditional Poisson likelihood": r"conditional (\S+ )?poisson|ConditionalPoisson",
    MATCHED: r"\bconditional (\S+ ){0,2}(logi|regr|odds|(?-i:ORs?\b))|(?<!un)matched|clogit",
    "weights": r"(?<!un)weighted|\bweights?( ?=| col)|(sampling|survey) (weight|design)"
    r"|svy|\[[afip]w|sum of wgt|\b[WG]LS\b",
    "strata": r"strata ?[(=:]|stratified cox|(cox|model)\b[^.;]{0,200}\bstratified",
    "an offset": r"\boffset\b|\(exposure\)",
    "an ordinal outcome": r"\bordinal\b|ordered (logi|probit)|proportional.odds|\bpolr\(",
    "a multinomial outcome": r"multinom|polytomous|MNLogit|relative.risk.ratio|\bRRR\b",
    "zero inflation": r"zero.?infl|hurdle",
    "a meta-analysis": r"meta.?(analy|regr)",
    "averaged or penalised coefficients": r"model.averag|\blasso\b|\bridge\b|penali[sz]e|\bfirth",
    "a Bayesian posterior": r"\bbayesian|credible",
    SURVIVAL: r"weibull|gompertz|exponential (PH |AFT )?regr|survreg|\bAFT\b",
    "marginal effects": r"marginal effects|dy/dx",
    "competing risks": r"sub-?(distribution|hazard)|fine.{1,5}gray",
    "quantile regression": r"quant(reg|ile regression)|median regression",
    "instruments or censored outcomes": r"2SLS|instrumental var|tobit",
}


def _words(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case."""
    return re.compile(pattern, re.IGNORECASE)


# A cell that marks a reference: `Ref.`, `1.00 (referent)` and `(base)`.
REFERENCE = _words(
    r"([01]([.,·]0*)?\s*)?[(\[]?\s*(ref(erence|erent)?\.?( group| category| level| value)?"
    r"|base(line)?)\s*[)\]]?"
)
# A label that says that it is the reference, or names it: `White (ref)`, `Race (ref: white)`.
NAMED_REFERENCE = _words(
    r"(.*?) ?[(\[](?:ref(?:eren\w+)?|vs|versus)\b\.?(?: group| category)?[ :=]*(.*)[)\]] ?[a-h]?"
)
# `(n = 1,234)`
SUBJECTS = _words(r"[(\[]?\bn ?= ?(\d+(?:[,. ]\d{3}\b)*)[)\]]?")
# A column of a spline or a polynomial: `ns(age, 3)1` and `grade.L`.
SPLINE = re.compile(r"\b(poly|[nb]s|rcs|pspline|c[rc]|te)\(|\.[LQ]$")
# A note that speaks of floating risks, whose reference has an interval too.
FLOATED = _words(r"float|group.specific|quasi.?var")
INTERCEPT = _words(r"\(?(intercept|constant|const|_cons(tant)?)\)?( term)?")
# Words for estimates with no adjustment (`univariable`, `cOR`), and with it (`multivariate`,
# `aHR`).
CRUDE = _words(
    r"crude|\b(un|non-?)adj\w*|\b(uni|bi)-?varia\w*|simple (\w+ )?regr|(?-i:\b[cCuU][OHR]R)"
)
ADJUSTED = _words(r"(?<!non-)\badj|multi-?varia|multiple (\w+ )?regr|(?-i:\b[aA](I?R|O|H|P)R)")
# What a note says after a model's name if it has no covariates, as in `Model 1: unadjusted.`
IS_CRUDE = (
    r"\W{1,4}((was|is) )?(the |an? )?(crude|(un|non-?|not )adjusted|univaria\w+|no adjustments?)"
    r"( model| analysis)?\)?(?=[.;\n]|,? model|$)"
)
# A note that adjusts the crude fits too, as in `All models were adjusted for centre`.
ALL_ADJUSTED = _words(
    r"\b(all|both|each|crude|unadjusted|(uni|bi)varia\w+) (models?|analys[ie]s|estimates|\w+ ratios"
    r"|[ohr]rs?) (\w+ ){0,2}(adjust|controll|includ)"
)
# The words of a fit's name that say how it was adjusted, and not whose fit it is or of what.
ABOUT_ADJUSTMENT = _words(
    r"\b((age|sex|and|fully|mutually|multi\w+|un|non)\W*)*adj(usted|\.|\b)( for [^(]*)?"
    r"|(^\w\W)?\b(uni|bi|multi)-?varia\w+|\bmodel ?(\d+|[IV]+|[a-e])\b|\b[acmu]?(or|hr|i?rr|pr)\b"
    r"|\b(crude|simple|multiple|full|final|models?|analys[ie]s|logistic|linear|cox|regression"
    r"|(odds|hazard|risk|rate|prevalence) ratios?)\b"
)
# Words for ratios of risks, which a bare `RR` need not be; and signs that they are of rates. `PR`
# counts only in the first line, which is the header, since a note may use it for something else.
OF_RISKS = _words(r"(risk|prevalence).ratio|^.*(?-i:\b[acAC]?PRs?\b)")
OF_RATES = _words(r"rate.ratio|person.(time|year|month|day)|\bhazard|\bcox\b|negative.binomial")
ROBUST = _words(r"\brobust\b|sandwich(?= (est|var|st|cov))|huber|\bHC\d")
# A mixed model's row that may be no coefficient, or its heading: `Variance (ward)`, `sd(_cons)`.
OF_RANDOM_EFFECTS = _words(
    r"\brandom\b(?!.*model)|variance|\b(var|cov|corr?|icc|residual|sigma|tau)\b|(^|\n)sd\b|[στ]"
)
# A note of a fit to matched sets; one of a plain fit; and words that cast doubt on the first, since
# `forward conditional` is a way to choose terms.
CONDITIONAL = _words(r"\bconditional (\S+ )?logi|(?<![-\w])matched (odds|(?-i:ORs?\b))|clogit")
UNCONDITIONAL = _words(
    r"\b(un|non)-?conditional|frequency.match|matched (by|on) frequency\b(?! of)"
)
NOT_ONLY_MATCHED = _words(
    r"unmatched|(ward|stepwise)\W+(\w+\W+)?conditional|propensity|similar|sensitivity"
    r"|(ordinary|standard) logistic"
)
# `Adjusted for age and sex`, whose group is the list of covariates.
ADJUSTED_FOR = _words(r"(?:adjust|controll)\w* for:? ([^.\n]*)")
# A caption such as `Association of X with Y`, which need not be of one model.
COMPARISON = _words(
    r"effects? of|associat|correlat(?!ion of fixed)|(?<!cor)relation|compar|differen"
)
# Signs that the terms were in one model (`mutually adjusted`), or in several (`subgroups`).
TOGETHER = _words(
    r"mutual|simultaneous|each other|\ball (\w+ ){0,3}(variables|covariates|factors|predictors)"
    r"|(other|remaining) (variables|covariates|factors)|(final|full) model|stepwise|backward"
)
APART = _words(
    r"sub-?group|stratif\w*|separate|individually|one at a time|each \w+ (was|is)|\bby (sex|age)"
    r"|outcomes|end ?points|adverse events"
)
SEPARATE_MODELS = _words(r"separate (\w+ )?(models|regressions)")
# A label that names a fit and no term; and a heading that names the subjects of one.
# For example `Model 2`, `Crude` and `Age-adjusted`; and `Women`.
FIT_NAME = _words(
    r"(\w\W)?(model ?([\dIV]+\w?|[a-e])\b.*|(uni|bi|multi)-?varia\w+( .*)?|crude( .*)?"
    r"|([\w, -]+[ -]|un)?adjusted( (model|analysis|for|[ohr]r)\b.*| \w)?|"
    r"(full|final|basic) model.*)"
)
STEP = _words(r"(step|block) ?[\dIV]+\w?\b.*")  # of a hierarchical regression
STRATUM = _words(r"((wo)?men|(fe)?males?|boys|girls)( \(.*\))?")
# A heading over several terms (`Clinical characteristics`), and one over levels (`Smoking status`).
SECTION = _words(
    r"\b(characteristics|factors|variables|covariates|predictors|\w*morbidit\w+|demographics?"
    r"|conditions|symptoms|medications|parameters|findings|history$|controls$)"
)
FACTOR = _words(
    r"\b(status|types?|levels?|groups?|categor\w+|race|ethnicity|region|site|season)[a-h]?\b"
)
# Labels that are usually one level of a term, a term of their own, or a term's linear trend.
# This one matches `≥65`, `Q2`, `Stage III`, `yes` and `former smoker`.
LIKE_A_LEVEL = _words(
    r"([<>≤≥=~ ]*|(q|t|quartile|quintile|tertile|stage|grade|class|under|over|less than|more than"
    r"|at least) ?)(\d.*|[IV]+\b.*)|yes|no|(fe)?males?|(wo)?men|urban|rural|absent|present|negative"
    r"|positive|none|never|some|all|other|others|unknown|missing|mild|moderate|severe|normal|poor"
    r"|good|fair|(very )?(low|high|medium|mid|middle|intermediate)(er|est)?|(under|over)weight"
    r"|obese|(current|former|past|ex|never|non)\b.{0,10}|primary|secondary|tertiary|white|black"
    r"|hispanic|asian|single|married|divorced|widowed|one|two|three|second|third|fourth"
)
# `Age, per year`, `Male vs female` and `Weight (kg)`
LIKE_A_TERM = _words(
    r".*\b(per|vs|versus|continuous)\b.*|[^\d(]+\([^\d)]+\)|(age|sex|gender|bmi)(,.*)?"
)
# A level that is made of others: `Ever smoked`, `Dominant` and `Q2-Q4`.
POOLED_LEVEL = _words(r"(ever|any|dominant|recessive|(log.)?additive)\b.*|[QT]\d ?[-–+] ?[QT]\d.*")
# What a label says of the way that an exposure is coded, and not of which exposure it is.
# For example `per SD`, `quartiles` and `(continuous)`.
CODING = _words(
    r"[(,].*|\b(per .*|as|an?|of|by|in|continuous|(quar|quin|ter|dec)t?iles?|categor\w+|groups?"
    r"|variable|index|score|levels?)\b|\W"
)
# `Male vs female` and `Age (high vs low)`, whose groups are the two sides.
VERSUS = _words(r"(.+?)[ (]+(?:vs\.?|versus|compared (?:to|with)) (.+?)\)?")
# `Per 10 g/day`, `Continuous` and `P for trend`
TREND = _words(
    r"\(?(per|for each|each|continuous|as continuous|linear|(p.?(for )?)?trend|dose.response"
    r"|(1|one)[ -]?(sd|unit) (incre\w+|higher))\b.*"
)

_HEADERS = {kind: _words(pattern) for kind, pattern in HEADERS.items()}
# Stars and footnotes' signs.
MARKS = re.compile(r"[*∗†‡§¶‖ᵃᵇᶜᵈᵉᶠ]+")


@lru_cache(maxsize=4096)
def kinds_named(header: str) -> tuple[str, ...]:
    """What a table's column with this header may hold, such as `odds_ratio`; likeliest first."""
    text = " ".join(MARKS.sub("", header[:LONGEST_HEADER]).split())
    return tuple(kind for kind, pattern in _HEADERS.items() if pattern.search(text))


def has_kind(header: str, kinds: Container[str]) -> bool:
    """Whether a table's header may name any of these `kinds` of column, such as `p_value`."""
    return any(kind in kinds for kind in kinds_named(header))


def first_named(names: dict[str, str], text: str, whole: bool = False) -> str | None:
    """Classify a text: return the first key of `names` whose regular expression it matches.

    Case is ignored. With `whole`, all of the text must match. None is returned if none does.
    """
    find = re.fullmatch if whole else re.search
    return next((name for name, words in names.items() if find(words, text, re.IGNORECASE)), None)
