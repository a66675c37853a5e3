"""Serving the dashboard beside the runs, so that no failure of it reaches them."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from fedphm.errors import ConfigError
from fedphm.io.listener import listen, serving
from fedphm.views.site import Site
from fedphm_server.dashboard.nodes import Roster
from fedphm_server.dashboard.web import Dashboard
from fedphm_server.hosting.home import ServerFile
from fedphm_server.service import Service

log = logging.getLogger(__name__)

USUAL_PORT = 9093


@contextmanager
def showing_dashboard(
    service: Service, site: Site | None, roster: Roster, server: ServerFile
) -> Iterator[None]:
    with ExitStack() as stack:
        if site:
            try:
                sock = stack.enter_context(_bind(site, server.port))
                named = replace(site, names=(*site.names, *server.hosts))
                dashboard = Dashboard(named, service, roster)
                stack.enter_context(serving(dashboard.app, sock, before_stop=dashboard.close))
                url = site.url(sock.getsockname()[1])
                log.info("dashboard: %s", url, extra={"fields": {"dashboard": url}})
            except Exception as error:
                log.warning("going on without the dashboard: %s", error)
        yield


def _bind(site: Site, nodes_port: int) -> socket.socket:
    if site.port == nodes_port:
        raise ConfigError(f"port {nodes_port} is the nodes'; give --dashboard another")
    if site.port is None and nodes_port != USUAL_PORT:
        with suppress(ConfigError):
            return listen(site.host, USUAL_PORT)
    return listen(site.host, site.port or 0)
