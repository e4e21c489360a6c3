"""`config.yaml`, checked as a whole before any job starts."""

from pathlib import Path
from typing import Any

from datafree.reproductions.hydrogen.config import Hydrogen
from datafree.reproductions.paper.config import PaperConfig
from datafree.reproductions.slides.config import Slides
from datafree.study.documents import check, read_yaml


class Config(PaperConfig):
    """The paper's sections, and one for each other target."""

    slides: Slides
    hydrogen: Hydrogen


def checked(content: dict[str, Any], source: str | Path) -> dict[str, Any]:
    """The same settings, each with its proper type. Raises an `InputError`."""
    return check(Config, content, source).model_dump(mode="json")


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), change) for key, change in changes.items()}


def read_config(defaults: Path, changes: Path | None = None) -> dict[str, Any]:
    content = _merged(read_yaml(defaults), read_yaml(changes) if changes else {})
    mechanism = (
        str(content["experiment"].get("mechanism"))
        if isinstance(content["experiment"], dict)
        else ""
    )
    if changes and (changes.parent / mechanism).is_file():
        content["experiment"]["mechanism"] = str((changes.parent / mechanism).resolve())
    return checked(content, changes or defaults)
