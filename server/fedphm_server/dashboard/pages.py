"""The templates that the live page and the reports share, and how they write numbers."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fedphm import __version__
from fedphm.views.charts import Confusion
from fedphm.views.svg import colours, draw
from fedphm.views.text import duration_text, number_text, printable, setting


def _as_text(value: object) -> object:
    """Escaping leaves control characters, with which others' text could reorder a line."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(version=__version__, draw=draw, colours=colours)
_templates.filters.update(duration=duration_text, setting=setting, figure=number_text)
_templates.tests.update(confusion=lambda plot: isinstance(plot, Confusion))


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def part(macro: str, *arguments: Any) -> Markup:
    """One macro of parts.html."""
    return Markup(getattr(_templates.get_template("parts.html").module, macro)(*arguments))
