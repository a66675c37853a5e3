"""The operator's templates."""

from functools import partial

from fedphm.views.pages import Pages
from fedphm.views.text import number_text

_pages = Pages(__package__, latest=lambda of: {s.label: number_text(s.y[-1]) for s in of.series})
render, part = _pages.render, partial(_pages.macro, "parts.html")
