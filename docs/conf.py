"""The settings of `make docs`."""

project = html_title = "datafree"
# The site carries its own copy of MathJax, so it needs no network.
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx-mathjax-offline"]
default_role = "literal"
highlight_language = "none"

# Anchors and equations are written as GitHub reads them, so a page serves there too.
myst_heading_anchors = 3
myst_fence_as_directive = ["math"]

autodoc_member_order = "bysource"
autodoc_typehints = "none"

html_theme = "furo"
html_show_copyright = html_copy_source = False
