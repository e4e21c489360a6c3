"""Self-contained HTML pages. Everything that a template prints is escaped."""

import base64
import io
import math
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup, escape

from datafree.support.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def embedded(picture: "Figure | Path") -> str:
    """Encode a figure or a PNG file as a data URL, for the `src` of an image."""
    if isinstance(picture, Path):
        png = picture.read_bytes()
    else:
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        buffer = io.BytesIO()
        picture.set_dpi(150)
        # `savefig` would lay the figure out and draw it twice.
        FigureCanvasAgg(picture).print_png(buffer)
        png = buffer.getvalue()
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _number(value: float | None, digits: int = 4) -> str:
    """Format a number for a page, with a true minus sign, or as a dash if it is missing."""
    if value is None or math.isnan(value):
        return "–"
    return f"{value:.{digits}g}".replace("-", "−")


def prose(message: str) -> Markup:
    """Turn a message for the terminal into HTML, with its `keys` set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


@cache
def templates(folder: Path) -> jinja2.Environment:
    """The Jinja environment for the templates in `folder`, and for the common ones here."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "prose": prose}
    environment.tests["finite"] = math.isfinite
    return environment


def render(template: Path, **content: Any) -> str:
    """Fill in a template file with `content`, and return the HTML."""
    return templates(template.parent).get_template(template.name).render(**content)


def write_page(path: Path, template: Path, **content: Any) -> None:
    """Render `template`, which extends `page.html`, and write it to `path`."""
    write_text(path, render(template, **content))
