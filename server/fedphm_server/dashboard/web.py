"""The dashboard's routes. Every one of them only reads."""

import asyncio
import base64
import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route
lazy from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from fedphm.views.security import SecurityHeaders
from fedphm.views.site import Site
from fedphm_server.dashboard.files import offered
from fedphm_server.dashboard.nodes import Roster
from fedphm_server.dashboard.status import Status
from fedphm_server.service import Service
lazy from fedphm_server.dashboard.pages import render
lazy from fedphm_server.dashboard.pages.history import HistoryPage
lazy from fedphm_server.dashboard.pages.run import RunPage
lazy from fedphm_server.dashboard.prometheus import exposition

log = logging.getLogger(__name__)

_REFRESH = 1  # seconds between looks at the state, for each open page


class Dashboard:
    """Templates and libraries load at the first request, so a run that no one watches pays less."""

    def __init__(self, site: Site, service: Service, roster: Roster) -> None:
        self._site, self._service, self._roster = site, service, roster
        self._status: Status | None = None
        self._pages: dict[str, tuple[str, RunPage | HistoryPage]] = {}
        self._closing = asyncio.Event()
        self._failures: set[str] = set()
        routes = [
            Route("/healthz", PlainTextResponse("ok\n"), methods=["GET"]),
            self._route("/", lambda _: self._frame("run")),
            self._route("/live.js", self._script),
            self._route("/events", self._events),
            self._route("/metrics", self._metrics),
            self._route("/runs/{run}/{file}", self._file),
        ]
        if service.history:
            routes.append(self._route("/history", lambda _: self._frame("history")))
        self.app = Starlette(routes=routes, middleware=[Middleware(SecurityHeaders)])

    def close(self) -> None:
        """Send every open page the run's last state."""
        self._closing.set()

    def _route(self, path: str, respond: Callable[[Request], Response]) -> Route:
        async def endpoint(request: Request) -> Response:
            if not self._site.answers_to(request.headers.get("host", "")):
                refusal = "unknown host name; give it to the server with --dashboard-names\n"
                return PlainTextResponse(refusal, 421)
            try:
                return respond(request)
            except Exception as error:
                self._note(error)
                return PlainTextResponse("this view failed; the run goes on\n", 500)

        return Route(path, endpoint)

    def _note(self, error: Exception) -> None:
        if (kind := type(error).__name__) not in self._failures:
            self._failures.add(kind)
            log.warning("the dashboard failed, and the run goes on: %s: %s", kind, error)

    def _current(self) -> Status | None:
        job = self._service.job
        if job and not (self._status and self._status.job is job):
            self._status = Status(job, self._roster)
            self._pages.pop("run", None)
        return self._status

    def _page(self, wanted: str) -> tuple[str, RunPage | HistoryPage]:
        """With a token that tells a page left open whether it is still this one."""
        status = self._current() if wanted == "run" and not self._service.next_start else None
        if (name := "run" if status else "history") not in self._pages:
            page = RunPage(status) if status else HistoryPage(self._service, self._roster)
            self._pages[name] = secrets.token_hex(8), page
        return self._pages[name]

    def _frame(self, wanted: str) -> Response:
        token, page = self._page(wanted)
        live = {"token": token, "wanted": wanted, "scheduled": bool(self._service.history)}
        return HTMLResponse(
            render(page.template, sections=page.sections(), **page.values(), **live)
        )

    def _script(self, _: Request) -> Response:
        return Response(render("live.js"), media_type="text/javascript")

    def _metrics(self, _: Request) -> Response:
        text = exposition(self._current(), self._service)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _file(self, request: Request) -> Response:
        run, name = request.path_params["run"], request.path_params["file"]
        job = self._service.job
        for folder in [*self._service.folders(), *([job.folder] if job else [])]:
            if folder.path.resolve().name == run and name in offered(folder):
                return FileResponse(folder.path / name)
        return PlainTextResponse("no such file\n", 404)

    def _events(self, request: Request) -> Response:
        changes = self._changes(request.query_params.get("page", "run"))
        return StreamingResponse(changes, media_type="text/event-stream")

    async def _changes(self, wanted: str) -> AsyncIterator[str]:
        """Pushed rather than polled, so that the last state gets out before the server ends."""
        shown: dict[str, str] = {}
        while True:
            closing = self._closing.is_set()
            try:
                token, page = self._page(wanted)
                sections = page.sections()
                files = self._embedded_files() if closing else None
            except Exception as error:
                self._note(error)
                return
            changed = {place: html for place, html in sections.items() if shown.get(place) != html}
            shown |= changed
            event = {"token": token, "sections": changed, "closing": closing, "files": files}
            yield f"data: {json.dumps(event)}\n\n"
            if closing:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _REFRESH)

    def _embedded_files(self) -> dict[str, str]:
        """The latest run's files by address, so that a page's links outlive the server."""
        if not (job := self._service.job):
            return {}
        return {
            address: base64.b64encode((job.folder.path / name).read_bytes()).decode()
            for name, address in offered(job.folder).items()
        }
