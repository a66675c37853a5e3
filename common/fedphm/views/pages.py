"""Rendering pages. The operator's and the airline's share the templates beside this file."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fedphm import __version__
from fedphm.views.charts import Confusion
from fedphm.views.security import chart_script, content_policy
from fedphm.views.svg import colours, draw
from fedphm.views.text import counted, duration_text, number_text, printable, setting


class Pages:
    """The templates in the `templates` folder of `package`, which may use the shared ones."""

    def __init__(self, package: str, **filters: Any) -> None:
        self._templates = templates = Environment(
            loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=_as_text,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        templates.globals.update(version=__version__, draw=draw, colours=colours)
        templates.globals.update(policy=content_policy(), chart_script=Markup(chart_script()))
        templates.filters.update(duration=duration_text, setting=setting, figure=number_text)
        templates.filters.update(counted=counted, **filters)
        templates.tests.update(confusion=lambda plot: isinstance(plot, Confusion))

    def render(self, template: str, **values: Any) -> str:
        return self._templates.get_template(template).render(values)

    def macro(self, template: str, name: str, *arguments: Any) -> Markup:
        return Markup(getattr(self._templates.get_template(template).module, name)(*arguments))


def _as_text(value: object) -> object:
    """Escaping leaves control characters, with which others' text could reorder a line."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
