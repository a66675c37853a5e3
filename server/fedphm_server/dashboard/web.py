"""The dashboard's routes. Every one of them only reads."""

import asyncio
import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from fedphm.views.security import SecurityHeaders
from fedphm.views.site import Site
from fedphm_server.dashboard.status import Status

if TYPE_CHECKING:
    from fedphm_server.dashboard.sections import Sections

log = logging.getLogger(__name__)

_REFRESH = 1  # seconds between looks at the state, for each open page


class Dashboard:
    """Templates and libraries load at the first request, so a run that no one watches pays less."""

    def __init__(self, site: Site, name: str, status: Status) -> None:
        self._site, self._name, self._status = site, name, status
        self._instance = secrets.token_hex(8)  # tells a page left open that another run is here
        self._closing = asyncio.Event()
        self._failures: set[str] = set()
        self.app = Starlette(
            routes=[
                Route("/healthz", PlainTextResponse("ok\n"), methods=["GET"]),
                self._route("/", self._page),
                self._route("/live.js", self._script),
                self._route("/events", self._events),
                self._route("/metrics", self._metrics),
            ],
            middleware=[Middleware(SecurityHeaders)],
        )

    def close(self) -> None:
        """Send every open page the run's last state."""
        self._closing.set()

    def _route(self, path: str, respond: Callable[[], Response]) -> Route:
        async def endpoint(request: Request) -> Response:
            if not self._site.answers_to(request.headers.get("host", "")):
                refusal = "unknown host name; give it to the server with --dashboard-names\n"
                return PlainTextResponse(refusal, 421)
            try:
                self._status.refresh()
                response = respond()
            except Exception as error:
                self._note(error)
                response = PlainTextResponse("this view failed; the run goes on\n", 500)
            return response

        return Route(path, endpoint)

    def _note(self, error: Exception) -> None:
        if (kind := type(error).__name__) not in self._failures:
            self._failures.add(kind)
            log.warning("the dashboard failed, and the run goes on: %s: %s", kind, error)

    @cached_property
    def _sections(self) -> "Sections":
        from fedphm_server.dashboard.sections import Sections

        return Sections(self._status)

    def _page(self) -> Response:
        from fedphm_server.dashboard.pages import render

        values = {"name": self._name, "instance": self._instance, "status": self._status}
        return HTMLResponse(render("live.html", sections=self._sections.current(), **values))

    def _script(self) -> Response:
        from fedphm_server.dashboard.pages import render

        return Response(render("live.js"), media_type="text/javascript")

    def _metrics(self) -> Response:
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

        from fedphm_server.dashboard.prometheus import exposition

        return Response(exposition(self._status), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _events(self) -> Response:
        return StreamingResponse(self._changes(), media_type="text/event-stream")

    async def _changes(self) -> AsyncIterator[str]:
        """Pushed rather than polled, so that the last state gets out before the server ends."""
        shown: dict[str, str] = {}
        while True:
            self._status.refresh()
            ended = self._status.state.ended or self._closing.is_set()
            try:
                sections = self._sections.current()
            except Exception as error:
                self._note(error)
                return
            changed = {place: html for place, html in sections.items() if shown.get(place) != html}
            shown |= changed
            event = {"instance": self._instance, "sections": changed, "ended": ended}
            yield f"data: {json.dumps(event)}\n\n"
            if ended:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _REFRESH)
