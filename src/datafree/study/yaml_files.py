"""A YAML file as dicts, lists and text, and those as a YAML file.

The content is put together from the parser's events. That is where its size can be limited before
any of it is expanded, and where `1,000` can still be told from `1, 000`.
"""

import math
import re
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import yaml

from datafree.study.text import SPACES, read_text
from datafree.support.errors import InputError

MOST_MEGABYTES = 20
MOST_VALUES = 500_000  # with each alias counted as all that it stands for
MOST_DEPTH = 30

_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+([eE][-+−]?\d+)?")


class _Builder:
    """A builder of dicts, lists and text from a YAML parser's events, within limits of size."""

    def __init__(self, source: str, text: str) -> None:
        """Start parsing a YAML file's `text`, with tallies to limit its size and its nesting."""
        self.source = source
        self.events = yaml.parse(text, Loader=yaml.CBaseLoader)
        self.values = 0
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the content, its values, its depth
        self.deepest = 0

    def error(self, event: Any, cause: str) -> InputError:
        return InputError.at(self.source, "", cause, event.start_mark.line + 1)

    def document(self) -> Any:
        """The content of the file's one document. None if it is empty."""
        contents = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (content := self.node(event, 0)):
                contents.append(content)
                if len(contents) > 1:
                    raise self.error(event, "a second document starts here; keep one")
        return contents[0] if contents else None

    def count(self, event: Any, values: int, depth: int) -> None:
        """Add to the tally of values, and refuse a file that is too large or too deeply nested."""
        self.values += values
        self.deepest = max(self.deepest, depth)
        if self.values > MOST_VALUES:
            raise self.error(event, f"a file may hold {MOST_VALUES:,} values, with its aliases")
        if depth > MOST_DEPTH:
            raise self.error(event, f"lists and keys may be nested {MOST_DEPTH} deep")

    def node(self, event: Any, depth: int) -> Any:
        """Build the text, list or dict that starts at this event of the YAML parser.

        Its size and depth count towards the file's limits, and an alias counts as all that it
        stands for. If it has an anchor, it is remembered for later aliases.
        """
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(event, f"the alias *{event.anchor} has no finished anchor above")
            content, values, height = self.anchors[event.anchor]
            self.count(event, values, depth + height)
            return content
        values_before, deepest_before = self.values, self.deepest
        self.deepest = 0
        self.count(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            content = event.value
        else:
            content = self.collection(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = content, self.values - values_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return content

    def collection(self, start: Any, depth: int) -> Any:
        """Build a YAML list or mapping from the parser's events, from `start` up to its end.

        A comma that may be part of a number, as in `1,000`, is refused.
        """
        events, items = [], []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            events.append(event)
            items.append(self.node(event, depth + 1))
        if isinstance(start, yaml.SequenceStartEvent):
            self.check_commas(events)
            return items
        for value, key, its_value in zip(events[1::2], events[2::2], items[3::2], strict=False):
            if its_value == "" and _are_adjacent(value, key):
                self.refuse_comma([value, key])
        return self.mapping(events[::2], items[::2], items[1::2])

    def mapping(self, events: list[Any], keys: list[Any], items: list[Any]) -> dict[str, Any]:
        """Make a dict of keys and items, refusing duplicate keys and applying `<<` merges."""
        content: dict[str, Any] = {}
        for event, key, item in zip(events, keys, items, strict=True):
            if not isinstance(key, str):
                raise self.error(event, "a key must be a word or a number, not a list or a mapping")
            if key in content:
                raise self.error(event, f"not valid YAML: found duplicate key {key!r}")
            content[key] = item
        merged = content.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self.error(events[keys.index("<<")], "`<<` merges only mappings")
            content |= {key: item for key, item in defaults.items() if key not in content}
        return content

    def check_commas(self, events: list[Any]) -> None:
        """Refuse a list in which a comma may be part of a number.

        `[950, 1,000]` and `[0,5, 1,5]` are refused, but not `[1,2,3]` or `[1,500]`.
        """
        runs, spaced = [events[:1]], False
        for left, right in pairwise(events):
            if _are_adjacent(left, right):
                runs[-1].append(right)
                if re.match(r"0\d", right.value):
                    self.refuse_comma([left, right])
            else:
                runs.append([right])
                spaced |= left.end_mark.line == right.start_mark.line
        joined = [run for run in runs if len(run) > 1]
        if joined and spaced and all(map(_is_one_number, joined)):
            self.refuse_comma(joined[0])

    def refuse_comma(self, run: list[Any]) -> None:
        """Raise an error if these adjacent scalars can be read as one number with commas."""
        if _is_one_number(run):
            text = ",".join(event.value for event in run)
            raise self.error(
                run[0],
                f"{text!r} is ambiguous; write one number without a comma, like 1000 or 0.5,"
                " and put a space after each comma between numbers",
            )


def _are_adjacent(left: Any, right: Any) -> bool:
    """Whether two unquoted YAML values have only a comma between them, and so may be one number."""
    return (
        right.start_mark.index == left.end_mark.index + 1
        and right.start_mark.line == left.end_mark.line
        and all(isinstance(event, yaml.ScalarEvent) and not event.style for event in (left, right))
    )


def _is_one_number(run: list[Any]) -> bool:
    """Whether adjacent scalars, joined by their commas, read as one number: 1,000 or 0,5."""
    text = ",".join(event.value for event in run)
    return bool(_THOUSANDS.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text))


def parse_yaml(text: str, source: str) -> dict[str, Any]:
    """Read YAML text as a mapping in which every scalar stays text. `source` names it in messages.

    So `1e-8` reaches the check, and `2.50` keeps its last digit.
    """
    text = text.translate(SPACES)
    try:
        content = _Builder(source, text).document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if mark and "\t" in "".join(text.splitlines()[mark.line : mark.line + 1]):
            problem += "; indent with spaces, not tabs"
        line = mark.line + 1 if mark else None
        raise InputError.at(source, "", f"not valid YAML: {problem}", line) from None
    if not isinstance(content, dict):
        raise InputError.at(source, "", "expected lines of the form `key: value`")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a user's YAML file as a mapping in which every scalar stays text."""
    return parse_yaml(read_text(path, MOST_MEGABYTES), str(path))


class Lines(list[str]):
    """The lines of a text. YAML gets each in quotation marks, which keep its tabs and spaces."""


class _Writer(yaml.SafeDumper):
    """A writer of YAML that leaves numbers unquoted though they are text, as a user types them."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}

    def represent_text(self, text: str) -> yaml.Node:
        style = None if text.isprintable() else '"'
        return self.represent_scalar(self.DEFAULT_SCALAR_TAG, text, style)

    def represent_lines(self, lines: Lines) -> yaml.Node:
        quoted = [self.represent_scalar(self.DEFAULT_SCALAR_TAG, line, '"') for line in lines]
        return yaml.SequenceNode(self.DEFAULT_SEQUENCE_TAG, quoted, flow_style=False)


_Writer.add_representer(str, _Writer.represent_text)
_Writer.add_representer(Lines, _Writer.represent_lines)


def yaml_text(content: dict[str, Any]) -> str:
    """Write dicts, lists and text as the YAML that `parse_yaml` reads them from."""
    style = {"sort_keys": False, "allow_unicode": True, "default_flow_style": None}
    text = str(yaml.dump(content, Dumper=_Writer, width=math.inf, **style))
    return text.translate({code: f"\\u{code:04x}" for code in SPACES})  # They are all in quotes.
