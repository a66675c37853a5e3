"""The operator's pages. Importing this loads the templates and the drawing library."""

from datetime import UTC, datetime
from functools import partial

from fedphm.views.pages import Pages


def _moment(when: float | datetime) -> str:
    moment = when if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC)
    return f"{moment:%Y-%m-%d %H:%M} UTC"


pages = Pages(__package__, moment=_moment)
render, part = pages.render, partial(pages.macro, "parts.html")
