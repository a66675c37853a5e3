"""The dashboard's web server. It only reads the run, and no failure of it reaches the run."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from fedphm.errors import ConfigError
from fedphm_server.dashboard.site import USUAL_PORT, Site
from fedphm_server.hosting.listener import listen, serving

log = logging.getLogger(__name__)


@contextmanager
def showing_page(site: Site | None, nodes_port: int) -> Iterator[None]:
    with ExitStack() as stack:
        if site:
            try:
                sock = stack.enter_context(_bind(site, nodes_port))
                app = Starlette(routes=[Route("/healthz", lambda _: PlainTextResponse("ok\n"))])
                stack.enter_context(serving(app, sock))
                log.info("dashboard: %s", site.url(sock.getsockname()[1]))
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
