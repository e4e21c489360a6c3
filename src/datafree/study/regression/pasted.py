"""A table that was copied from a paper into a spreadsheet or a text file."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from reprlib import repr as brief

from datafree.study.documents import check
from datafree.study.printed import MINUS_SIGNS, plain_number
from datafree.study.regression.lines import MOST_LINES, REFERENCE, Line
from datafree.study.regression.terms import Keys, inputs_of, levels_given, name_of
from datafree.study.tables import delimited, read_records
from datafree.study.tables.headers import LONGEST_HEADER, Record, Wanted, listed
from datafree.study.tables.sheets import Numeric
from datafree.support.errors import InputError

_TIME = r"person[ _-]?(time|years?|months?|days?)|pyr?s?\b"
_OF = r"((no|number|n)\.? (of )?)?"
_EVENTS = rf"{_OF}(events?|cases?|deaths?|failures)\b"
_SUBJECTS = rf"{_OF}(total|subjects|participants|patients|at risk)\b|(n|no\.?|number)( ?[(,].*)?$"
# A header is of the first kind that it matches, in lower case.
KINDS = {
    "term": r"(terms?|variables?|characteristics?|predictors?|covariates?|parameters?)$",
    "level": r"(levels?|category|categories|group)$",
    "p_value": r"p\b|p_val|pr\(|sig\b",
    "low": r"((conf|ci).)?low$|([^(]*[ ._])?(lower|lcl|lci|lb|ll)\b|2\.5 ?%",
    "high": r"((conf|ci).)?high$|([^(]*[ ._])?(upper|ucl|uci|ub|ul)\b|97\.5 ?%",
    "standard_error": r"(robust )?(s\.? ?e\b|st(d|andard)[ ._]*err)",
    "estimate": r"(\w+ )?(β|b\b|beta|coef|estimate)|(log|ln)[ (_-]*(or|hr|rr|irr|odds|hazard)\b",
    "ratio": r".*\b(a?(or|hr|rr|irr)|ratios?|relative risk)\b|exp ?\(",
    "interval": r"[(\[]?(\d\d ?% ?)?(c\.?i\b|conf)",
    "t": r"t([ _-]?(value|stat\w*))?$|statistic$",
    "z": r"z([ _-]?(value|score|stat\w*))?$",
    "dose": r"(\w+ )?(dose|midpoint)",
    "person_time": rf"{_OF}({_TIME})",
    "events": rf"{_EVENTS}|n ?/ ?n\b",
    "controls": rf"{_OF}(controls|non-?cases)",
    "n": _SUBJECTS,
    "mean": r"mean\b",
    "sd": r"sd$",
    "median": r"median\b",
    "quartiles": r"quartiles$|iqr$",
}
# Missing data may leave a term so many times the subjects of another.
MOST_SURPLUS = 1.2
EFFECTS = ("ratio", "estimate")
OF_A_MODEL = (*EFFECTS, "interval", "low", "high", "standard_error", "t", "z", "p_value")
COUNTS = ("n", "events", "controls")

_MARKS = re.compile(r"[*†‡§¶‖ᵃᵇᶜᵈᵉᶠ]+|(?<=[\d)\]])\s?[a-f](,[a-f])*$")
_EMPTY = re.compile(r"(?i)|n/?a|ns|nr|\.+|…|··|\(merged in .*")
_NUMBER = re.compile(
    r"(?:(?<![\d.])(?<![\d.] )-|(?<=\d )-(?=[\d.]))?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
)
_BETWEEN = re.compile(r"(?i)\d\d ?% ?ci:?|\bto\b|\+/-|[\s()\[\],;/±+—-]")
_NO_LEVEL = re.compile(
    r"(?i)p[ _-]?(values?\b|(for )?(linear )?(trend|hetero|interaction))|test for"
    r"|(total|overall|all)( [\d–—-]|$)"
)
_LIKE_A_TERM = re.compile(
    r"(?i).*\b(per|vs|versus|continuous)\b|[^\d(]+\([^\d)]+\)$|\(?(intercept|constant)"
)
_NAMED_REFERENCE = re.compile(r"(?i)(.+?)\s*[(\[]ref(?:erence)?\b\.?\s*[:=]?\s*(.*)[)\]]")


def kind_of_column(header: str) -> str | None:
    text = " ".join(_MARKS.sub("", header[:LONGEST_HEADER]).lower().split())
    return next((kind for kind, start in KINDS.items() if re.match(start, text)), None)


def _label(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip().strip("*†‡§¶‖ᵃᵇᶜᵈᵉᶠ: ")


class _Headers(Wanted):
    def count(self, cells: Sequence[str]) -> int:
        """A title may name a ratio too, but it has no second cell."""
        kinds = {kind_of_column(cell) for cell in cells} - {None}
        is_named = bool(set(self.names) & {cell.strip() for cell in cells})
        has_effect = is_named or not kinds.isdisjoint(EFFECTS)
        is_split = len(cells) > 1 and "\t" not in "".join(cell.strip() for cell in cells)
        return len(kinds) + 1 if has_effect and is_split else 0


@dataclass
class Pasted:
    path: Path
    header: list[str]
    separator: str
    positions: dict[str, int] = field(default_factory=dict)
    decimal_mark: str = "."

    def title(self, kind: str) -> str:
        return self.header[self.positions[kind]].strip() if kind in self.positions else ""

    def _chosen(self, kind: str, title: str) -> int:
        found = [at for at, cell in enumerate(self.header) if " ".join(cell.split()) == title]
        if title.isdecimal() and 0 < int(title) <= len(self.header):
            found = [int(title) - 1]
        if kind not in KINDS:
            raise InputError(f"{self.path}: columns: {kind!r} is none of {', '.join(KINDS)}")
        if len(found) != 1:
            raise InputError(
                f"{self.path}: columns.{kind}: {len(found)} columns are headed {title!r}; give the"
                f" header or the number of one of {listed(self.header)}"
            )
        return found[0]

    def find_columns(self, columns: dict[str, str]) -> None:
        self.positions = {kind: self._chosen(kind, title) for kind, title in columns.items()}
        kinds, taken = list(map(kind_of_column, self.header)), set(self.positions.values())
        # A model's columns run from its estimate to the next model's.
        start = min((self.positions[kind] for kind in EFFECTS if kind in columns), default=0)
        later = [at for at in range(start + 1, len(kinds)) if kinds[at] == kinds[start]]
        own = range(start, later[0] if start and later else len(kinds))
        for kind in (kind for kind in dict.fromkeys([*EFFECTS, *KINDS]) if kind not in columns):
            found = [at for at, each in enumerate(kinds) if each == kind and at not in taken]
            found = [at for at in found if at in own or kind not in OF_A_MODEL]
            if len(found) > 1 and kind != "p_value":
                self._refuse_several(kind, found)
            if len(found) == 1:
                self.positions[kind] = found[0]
        free = [at for at in range(len(kinds)) if at not in self.positions.values()]
        labels = [at for at in free if kinds[at] is None and at < 2]
        for kind in ("term", "level"):
            if kind not in self.positions and labels and labels[0] >= self.positions.get("term", 0):
                self.positions[kind] = labels.pop(0)
        if "term" not in self.positions and "level" not in self.positions:
            raise InputError(f"{self.path}: no column names the terms; head one `term`")

    def _refuse_several(self, kind: str, found: list[int]) -> None:
        raise InputError(
            f"{self.path}: the columns {listed([self.header[at] for at in found])} each hold a"
            f" {kind}, as if of several models; pick one by its header or number, as in"
            f" `regression: {{file: {self.path.name}, columns: {{{kind}: {found[-1] + 1}}}}}`"
        )

    def find_decimal_mark(self, body: list[Record]) -> None:
        read = [at for kind, at in self.positions.items() if kind in OF_A_MODEL]
        cells = [cells[at] for _, cells in body for at in read if at < len(cells)]
        typed = " ".join(cell for cell in cells if not isinstance(cell, Numeric))
        if re.search(r"\d,\d", typed) and not re.search(r"[.·]\d", typed):
            if not delimited.shown_marks(re.findall(r"\d+,\d+", typed)):
                raise InputError(f"{self.path}: its commas are ambiguous; write decimal points")
            self.decimal_mark = ","

    def _numbers(self, kind: str, cell: str) -> list[str]:
        if isinstance(cell, Numeric) and not cell.endswith("%"):
            return [cell]
        text = " ".join(_MARKS.sub("", cell).split()).translate(MINUS_SIGNS).lower()
        text = re.sub(r"(?<=\d)·(?=\d)", ".", text)
        if kind in (*COUNTS, "person_time"):
            text = re.sub(r"\s*\([\d.,\s]*%?\)", "", text)  # the share in `n (%)`
            marks = ".,'’ " if kind in COUNTS else "'’ " + ".,".replace(self.decimal_mark, "")
            text = re.sub(rf"(?<=\d)[{marks}](?=\d{{3}}(?!\d))", "", text)
        if self.decimal_mark == ",":
            text = re.sub(r"(?<![^\s(<=-]),(?=\d)|(?<=\d),(?=\d)", ".", text)
        if kind == "p_value":
            return [text.removeprefix("p").strip().removeprefix("=")]
        if plain := plain_number(text):
            return [plain]
        has_comma = re.match(r"[^(\[.]*\d,\d", text)
        if has_comma or _BETWEEN.sub("", _NUMBER.sub("", _BETWEEN.sub(" ", text))):
            return []
        return _NUMBER.findall(re.sub(r"\d\d ?% ?ci", "", text))

    def _keys(self, kind: str, count: int) -> Sequence[str]:
        """What the numbers of one cell are, if there are so many."""
        title = self.title(kind).lower()
        if kind == "interval":
            return "low", "high"
        if kind == "quartiles":
            return "lower_quartile", "upper_quartile"
        if count == 3 and kind in (*EFFECTS, "median"):
            is_range = kind == "median" and not re.search("iqr|quartile|q1|25", title)
            return (
                (kind,)
                if is_range
                else (kind, *self._keys("interval" if kind in EFFECTS else "quartiles", 2))
            )
        second = kind_of_column(re.split("[(/±]", title + "(")[1].strip(" )"))
        pairs = {"events": ("controls", "person_time", "n"), "mean": ("sd",)}
        if count == 2 and second in pairs.get(
            kind, ("standard_error", "t", "z") * (kind in EFFECTS)
        ):
            return kind, str(second)
        return (kind,)

    def read(self, number: int, cells: list[str]) -> Keys:
        """A row's keys. `is_marked` if it says that it is the reference."""
        keys: Keys = {}
        padded = cells + [""] * (len(self.header) - len(cells))
        for kind, at in self.positions.items():
            cell, bare = padded[at], " ".join(_MARKS.sub("", padded[at]).split())
            if kind in ("term", "level"):
                words = _label(cell)
                keys |= {kind: words} if words and not words.startswith("(merged in") else {}
            elif REFERENCE.fullmatch(bare):
                keys |= {"is_marked": True} if kind in EFFECTS else {}
            elif not _EMPTY.fullmatch(bare):
                numbers = self._numbers(kind, cell)
                names = self._keys(kind, len(numbers))
                if len(names) != len(numbers):
                    raise InputError(
                        f"{self.path}: row {number}, column {self.title(kind)!r}: {brief(cell)}"
                        f" cannot be read as {' and '.join(names)}; the header must name each"
                        " number of a cell, as `β (SE)` and `cases/controls` do"
                    )
                keys |= dict(zip(names, numbers, strict=True))
        if "lower_quartile" in keys:
            keys["quartiles"] = keys.pop("lower_quartile"), keys.pop("upper_quartile")
        is_short = len(cells) < len(self.header) and self.separator.startswith(" ")
        is_cut = is_short and len(cells) > 1 and not _is_null(keys)
        if len(cells) > len(self.header) or is_cut:
            raise InputError(
                f"{self.path}: row {number}: has {len(cells)} cells under {len(self.header)}"
                " headers; separate the columns by tabs, or save the table from a spreadsheet"
            )
        return keys


def _is_null(keys: Keys) -> bool:
    return keys.get("is_marked") or bool(re.fullmatch(r"1(\.0*)?", keys.get("ratio", "")))


def _indents(text: str, body: list[Record], at: int) -> list[int]:
    """Of each row's term. A text file's cells have lost theirs, and its lines have not."""
    lines = re.split(r"\r\n?|\n", text)
    starts = [lines[n - 1] if text and not at else "".join(cells[at : at + 1]) for n, cells in body]
    starts = [re.sub(r'^["\t]', "", start) for start in starts]
    return [len(start) - len(start.lstrip()) for start in starts]


def _check_unindented(lines: list[Line], headings: set[str], study: Keys) -> None:
    """Something must show that the last line under a heading is no term of its own."""
    groups = {term: [line for line in lines if line.term == term] for term in sorted(headings)}
    totals = [sum(line.subjects or 0 for line in group) for group in groups.values()]
    points = [int(study["points"])] if str(study.get("points")).isdecimal() else []
    known = [*filter(None, totals), *points]
    all_have_levels = all(line.level or line.is_intercept for line in lines)
    for (term, group), total in zip(groups.items(), totals, strict=True):
        is_whole = known.count(total) > 1
        is_like_others = total <= MOST_SURPLUS * min(known) if total else len(groups) > 1
        is_ranked = all(re.search(r"\d", str(line.level)) or line.dose for line in group[1:])
        is_listed = levels_given(inputs_of(study).get(name_of(term)))
        is_settled = is_whole or is_ranked or is_listed or (all_have_levels and is_like_others)
        if len(group) > 2 and not is_settled:
            raise group[-1].error(
                f"may be a level of {term!r} or a term of its own; indent the levels, or list them"
                f" as `inputs: {{{name_of(term)}: {{categories: [...]}}}}`"
            )


def _is_level(label: str, keys: Keys, heading: str, inputs: Keys) -> bool:
    """Of a row under a heading, where no indentation tells."""
    if categories := levels_given(inputs.get(name_of(heading))):
        return label in categories or _is_null(keys)
    is_term = name_of(label) in inputs or _LIKE_A_TERM.match(label) or "mean" in keys
    return _is_null(keys) or not is_term


def _lines(table: Pasted, body: list[Record], indents: list[int], study: Keys) -> list[Line]:
    """A term may be named once: above its levels, or beside the first."""
    lines: list[Line] = []
    heading, depth, unindented = "", 0, set[str]()
    for (number, cells), indent, below in zip(body, indents, [*indents[1:], 0], strict=True):
        words = [cell.strip() for cell in cells if cell.strip()]
        if _NO_LEVEL.match(" ".join(words)):
            continue
        keys = table.read(number, cells) if len(words) > 1 else {"term": _label(words[0])}
        label = keys.pop("term", "")
        if named := _NAMED_REFERENCE.fullmatch(label):
            label, keys = named[1], keys | ({} if named[2] else {"is_marked": True})
        has_bar = not keys.keys().isdisjoint({*EFFECTS, "is_marked"})
        if heading and depth and indent >= depth and label and "level" not in keys:
            keys["level"] = label
        elif keys.keys() <= {"p_value"} or (below > indent and not has_bar):
            heading, depth = label, below if below > indent else 0
            unindented |= set() if depth else {label}
            keys = {"level": named[2]} if named and named[2] else {}
        elif "level" in keys:
            heading = label or heading
            unindented.discard(heading)
        elif heading in unindented and _is_level(label, keys, heading, inputs_of(study)):
            keys["level"] = label
        else:
            heading = ""
        if keys:
            keys["term"] = heading or label or (table.title("level") if "level" in keys else "")
            keys.pop("is_marked", None)
            place = f"{table.path}: row {number}"
            lines.append(check(Line, keys, place).at(place))
    _check_unindented(lines, unindented, study)
    return lines


def _under_one_term(lines: list[Line], header: str) -> list[Line]:
    """A column that holds only levels has their term for its header."""
    has_reference = any(line.is_reference for line in lines)
    if (
        any(line.level for line in lines)
        or not (has_reference and header)
        or kind_of_column(header)
    ):
        return lines
    return [
        line if line.is_intercept else line.at("", term=header, level=line.term) for line in lines
    ]


def _without_notes(body: list[Record]) -> list[Record]:
    """They begin under the last row that has a number or a reference beside its first cell."""
    for end in range(len(body), 0, -1):
        cells = [cell.strip() for cell in body[end - 1][1][1:]]
        if any(re.match(r"\W*\d", cell) or REFERENCE.fullmatch(cell) for cell in cells):
            return body[:end]
    return []


def read_pasted(
    path: Path, text: str, columns: dict[str, str], study: Keys
) -> tuple[list[Line], list[str], str]:
    """The lines, the headers of the model's columns, and all the file's words."""
    wanted = _Headers(tuple(columns.values()))
    records, separator = read_records(path, wanted, MOST_LINES + 1)
    count, index = wanted.find_header(records)
    if not count:
        raise InputError(
            f"{path}: no header names a column of estimates, such as `OR (95% CI)`, `HR`, `β (SE)`,"
            " `ratio` or `estimate`"
        )
    if len(records) > MOST_LINES:
        raise InputError(f"{path}: has too many rows; the limit is {MOST_LINES:,}")
    table = Pasted(path, records[index][1], separator)
    body = [record for record in records[index + 1 :] if record[1] != table.header]
    if separator:
        delimited.check_quotes(path, body, separator, len(table.header))
    table.find_columns(columns)
    body = _without_notes(body)
    if "level" in table.positions and "term" in table.positions:
        at = table.positions["level"]
        if not any("".join(cells[at : at + 1]).strip() for _, cells in body):
            del table.positions["level"]
    table.find_decimal_mark(body)
    indents = _indents(text, body, table.positions.get("term", 0))
    lines = (
        _under_one_term(_lines(table, body, indents, study), table.title("term")) if body else []
    )
    words = "\n".join(" ".join(cells) for _, cells in records)
    return lines, [table.title(kind) for kind in OF_A_MODEL], words
