"""What users write, checked against a pydantic model, with messages that name the key."""

import difflib
import re
from collections import Counter
from pathlib import Path
from reprlib import repr as brief
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from datafree.study.printed import plain_number
from datafree.support.errors import Fault, InputError, UnknownCoverageError

# A study file's content, or a part of it, before it is validated.
Keys = dict[str, Any]

MOST_PROBLEMS_SHOWN = 10
# What these hold is a name or a label, however much it looks like a number.
TEXT_KEYS = {"title", "file", "columns", "species", "choose", "leave_out", "mechanism", "phase"}
TEXT_KEYS |= {"experiments", "borrowed", "categories", "label", "output", "adjusted_for"}
TEXT_KEYS |= {"term", "level", "table_read", "text", "corrections"}


def _is_slip(typed: str, word: str) -> bool:
    """Whether `typed` is `word` with at most one slip of the keyboard.

    A slip is a letter added, lost or changed, or two swapped. The first letter must be right.
    """
    ours, theirs = Counter(word), Counter(typed)
    letters = max((ours - theirs).total(), (theirs - ours).total())
    is_close = difflib.SequenceMatcher(None, typed, word).ratio() >= 0.75
    return is_close and letters <= 1 and typed[0] == word[0]


def _is_misspelt(key: str, name: str) -> bool:
    """Whether the user's `key` is a misspelling of the known key `name`.

    They are compared word by word, since `p_value` is no `value`, and `residual_ss` is no
    `residual_sd`.
    """
    typed, words = (re.findall(r"[^\W_]+", text.lower()) for text in (key, name))
    if len(typed) != len(words):
        return "".join(typed) == "".join(words)
    return all(map(_is_slip, typed, words))


class Section(BaseModel):
    """A mapping in a user's file, which takes no key but the fields of its class."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    # The type of what a validator takes in place of the mapping, for the JSON Schema.
    shorthand: ClassVar[Any] = None

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        """Refuse an unknown key, with a hint. Drop blank keys, so that they take their defaults."""
        if not isinstance(given, dict):
            return given
        known = list(cls.model_fields)
        for key in given:
            if key not in known:
                close = [name for name in known if _is_misspelt(str(key), name)]
                hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(known)}"
                raise ValueError(f"unknown key {brief(key)}; {hint}")
        return without_blanks(given)


Checked = TypeVar("Checked", bound=Section)
AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


def as_list(given: Any) -> Any:
    """Wrap a lone item in a list, for a key whose list may be written as its only item."""
    return given if isinstance(given, list) else [given]


def is_blank(item: Any) -> bool:
    """Whether a key was left blank, in any of YAML's spellings."""
    return item is None or (isinstance(item, str) and item in ("", "~", "null"))


def without_blanks(content: Keys) -> Keys:
    """A mapping less the keys that were left blank."""
    return {key: item for key, item in content.items() if not is_blank(item)}


def _with_plain_numbers(content: Any) -> Any:
    """A copy of a file's content, with numbers like `−1` and `1.5×10⁻⁴` as Python spells them.

    Every kind of field can then read them.
    """
    if isinstance(content, dict):
        return {
            key: item if key in TEXT_KEYS else _with_plain_numbers(item)
            for key, item in content.items()
        }
    if isinstance(content, list):
        return [_with_plain_numbers(item) for item in content]
    return (plain_number(content) or content) if isinstance(content, str) else content


def _key_and_cause(problem: Any) -> tuple[str, str]:
    """The key that one of pydantic's validation errors is about, and its cause in users' words."""
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "value_error":
        cause = str(error := problem["ctx"]["error"])
        if isinstance(error, InputError) and not (key or error.faults[0].source):
            key, cause = error.faults[0].field, error.faults[0].cause  # of a check across keys
    elif problem["type"] == "missing":
        cause = "is missing"
    elif problem["type"] == "too_long":
        limit = problem["ctx"]["max_length"]
        cause = f"has {len(problem['input']):,} items; the limit is {limit:,}"
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"expected keys with values, like {{key: value}}, not {brief(problem['input'])}"
    else:
        cause = f"{problem['msg'].replace('Input should', 'should')}, not {brief(problem['input'])}"
    return key, cause


def check(
    kind: type[Checked], content: Any, source: str | Path, line: int | None = None
) -> Checked:
    """Validate `content` as a `kind`, or raise an `InputError` with a fault for each problem.

    `source` names the content in messages, with its `line` if it has just one.
    """
    try:
        return kind.model_validate(_with_plain_numbers(content))
    except ValidationError as error:
        problems = error.errors()
    shown = [_key_and_cause(problem) for problem in problems[:MOST_PROBLEMS_SHOWN]]
    if len(problems) > len(shown):
        shown.append(("", f"and {len(problems) - len(shown):,} more"))
    found = InputError.of(Fault(cause, str(source), key, line) for key, cause in shown)
    if isinstance(first := problems[0].get("ctx", {}).get("error"), UnknownCoverageError):
        found.faults = first.faults  # One key settles it for every parameter.
    raise found
