"""The web application, and the process that serves it."""

import asyncio
import logging
import os
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address

from fastapi import FastAPI, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from fedphm import __version__
from fedphm.errors import ConfigError, FedphmError, message_of
from fedphm.io.listener import listen, serving
from fedphm.views.security import SecurityHeaders
from fedphm.views.site import Site
from fedphm.views.text import printable
from fedphm_client.inputs import Inputs
from fedphm_client.service.watcher import Watcher
from fedphm_client.service.web import api, pages
from fedphm_client.service.web.access import LINK_MINUTES, Gate, Token
from fedphm_client.service.web.prometheus import exposition

log = logging.getLogger(__name__)

USUAL_PORT = 8090


def run(find: Callable[[], Inputs], site: Site) -> None:
    """Serve until the process is told to stop."""
    token, watcher = Token(os.environ.get("FEDPHM_TOKEN")), Watcher(find)
    with (
        _bind(site) as sock,
        serving(make_app(watcher, token, port := sock.getsockname()[1]), sock),
    ):
        print(f"{site.url(port)}?token={token.in_link}", flush=True)
        if token.chosen:
            log.info(
                "the link signs a browser in for %d minutes; later, give it FEDPHM_TOKEN",
                LINK_MINUTES,
            )
        if not ip_address(sock.getsockname()[0]).is_loopback:
            log.warning("this is plain HTTP; reach it from other machines through a TLS proxy")
        watcher.run()


def make_app(watcher: Watcher, token: Token, port: int) -> FastAPI:
    app = FastAPI(
        title="fedphm",
        version=__version__,
        summary="An airline's forecasts, from the model that it has in use.",
        docs_url=None,  # these two load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.watcher, app.state.predicting = watcher, asyncio.Lock()
    described = [Security(HTTPBearer(auto_error=False))]  # the gate does the checking
    app.include_router(api.router, dependencies=described)
    app.include_router(pages.router, include_in_schema=False)

    @app.get("/metrics", include_in_schema=False)
    def metrics(within: api.Within = None) -> Response:
        return Response(exposition(watcher, within), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def health() -> Response:
        return PlainTextResponse("ok\n")

    for kind in (HTTPException, RequestValidationError, FedphmError, MemoryError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Gate, token=token, port=port, sign_in=pages.sign_in)
    app.add_middleware(SecurityHeaders)
    return app


def _refuse(request: Request, error: Exception) -> Response:
    status, cause, headers = HTTPStatus.UNPROCESSABLE_ENTITY.value, str(error), None
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, MemoryError):
        status, cause = HTTPStatus.SERVICE_UNAVAILABLE.value, message_of(error)
    elif isinstance(error, RequestValidationError):
        cause = f"{error.errors()[0]['loc'][1]}: {error.errors()[0]['msg']}"
    # The command line's flags are parameters here.
    cause = re.sub(r"^--(within|coverage)", r"\1", cause)
    if request.scope["path"].startswith(("/api", "/metrics")):
        return JSONResponse({"detail": printable(cause)}, status, headers)
    return pages.problem(request, status, cause)


def _bind(site: Site) -> socket.socket:
    if site.port is None:
        with suppress(ConfigError):
            return listen(site.host, USUAL_PORT)
    return listen(site.host, site.port or 0)
