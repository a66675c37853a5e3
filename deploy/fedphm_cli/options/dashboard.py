"""The options of every command that serves the live page."""

from typing import Annotated

import typer

from fedphm.views.site import Site
from fedphm_cli.options.groups import option_group


def _site(
    dashboard: Annotated[
        str | None,
        typer.Option(
            envvar="FEDPHM_DASHBOARD",
            metavar="HOST:PORT|off",
            help="Where to serve the live page (default: 127.0.0.1:9093, or a free port).",
        ),
    ] = None,
    dashboard_names: Annotated[
        str | None,
        typer.Option(
            envvar="FEDPHM_DASHBOARD_NAMES",
            metavar="NAME,...",
            help="Further host names that the live page answers to.",
        ),
    ] = None,
) -> Site | None:
    return None if dashboard == "off" else Site.parse("--dashboard", dashboard, dashboard_names)


with_dashboard_options = option_group("site", _site)
