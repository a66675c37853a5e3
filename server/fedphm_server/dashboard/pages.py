"""The templates that the live page and the reports share, and how they write numbers."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fedphm import __version__
from fedphm.charts import Confusion
from fedphm.logs import duration_text, printable
from fedphm_server.console import figure_text
from fedphm_server.dashboard.drawing import colours, draw


def setting(value: object) -> str:
    """An option's value, or any other that is shown as it was given."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(setting, value)) or "none"
    return "–" if value is None else str(value)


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
_templates.filters.update(duration=duration_text, setting=setting, figure=figure_text)
_templates.tests.update(confusion=lambda exhibit: isinstance(exhibit, Confusion))


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def part(macro: str, *arguments: Any) -> Markup:
    """One macro of parts.html."""
    return Markup(getattr(_templates.get_template("parts.html").module, macro)(*arguments))
