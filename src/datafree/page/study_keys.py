"""A study's nested keys as one flat mapping, in which each field of a form has an entry."""

from collections.abc import Iterable, Iterator
from typing import Any

from datafree.page.rows import Key, dotted
from datafree.support.errors import InputError

Item = tuple[Key, Any]  # The value is text, or else an empty list or mapping.


def flattened(content: Any, key: Key = ()) -> Iterator[Item]:
    """Yield each value in nested lists and mappings, with the way to it."""
    if content and isinstance(content, dict | list):
        for name, item in content.items() if isinstance(content, dict) else enumerate(content):
            yield from flattened(item, (*key, name))
    elif key:
        yield key, content


def _with_lists(node: Any) -> Any:
    """Make a list of each mapping whose keys are positions. A position that it lacks is blank."""
    if not (node and isinstance(node, dict)):
        return node
    if all(isinstance(name, int) for name in node):
        return [_with_lists(node.get(position, "")) for position in range(max(node) + 1)]
    return {str(name): _with_lists(item) for name, item in node.items()}


def nested(items: Iterable[Item]) -> dict[str, Any]:
    """Undo `flattened`. Two values for one key are refused, but an empty mapping gives way."""
    content: dict[str | int, Any] = {}
    for key, item in items:
        node = content
        for name in key[:-1]:
            node = node.setdefault(name, {}) if isinstance(node, dict) else node
        if not isinstance(node, dict) or (node.get(key[-1], {}) != {} and item != {}):
            cause = "is given both in a field and under More keys; keep one"
            raise InputError.at("", dotted(key), cause)
        node[key[-1]] = node.get(key[-1]) or ({} if item == {} else item)
    return dict(_with_lists(content))
