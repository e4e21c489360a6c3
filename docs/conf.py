"""The settings of `make docs`."""

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

project = html_title = "datafree"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
highlight_language = "none"

# Anchors and equations are written as GitHub reads them, so a page serves there too.
myst_heading_anchors = 3
myst_fence_as_directive = ["math"]

autodoc_member_order = "bysource"
autodoc_typehints = "none"

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"


def write_equation(page: HTML5Translator, equation: nodes.math | nodes.math_block) -> None:
    display = "block" if isinstance(equation, nodes.math_block) else "inline"
    page.body.append(convert(equation.astext(), display=display))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    """Browsers draw MathML themselves, so the site needs no network."""
    app.add_html_math_renderer("mathml", (write_equation, None), (write_equation, None))
