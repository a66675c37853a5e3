"""All that faces the network: enrolment, and the four Fleet routes that a node needs."""

import asyncio
import logging
import time
from contextlib import suppress

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fedphm import __version__
from fedphm.errors import FedphmError
from fedphm.protocol.enrolment import (
    ENROL_ROUTE,
    POLL_SECONDS,
    VERSION_HEADER,
    Denial,
    DeniedError,
    Enrolment,
)
from fedphm.protocol.keys import canonical_public_key
from fedphm_server.hosting.flower import FLEET_ROUTES, Link, claimed_key
from fedphm_server.hosting.home import Home
from fedphm_server.hosting.membership import Register

log = logging.getLogger(__name__)

MAX_REPLY_BYTES = 32 << 20
_MAX_CALL_BYTES = 4 << 10
_CALL_SECONDS = 10  # to send any body but a reply's, which has the whole round
_GRACE = 10  # seconds for a node to open its next poll
_RECONNECT = 2  # seconds for a node whose connection closed to come back unnoticed
_STATUS = {
    Denial.INCOMPLETE: 408,
    Denial.MALFORMED: 400,
    Denial.FORBIDDEN: 403,
    Denial.VERSION: 409,
    Denial.TOO_LARGE: 413,
}


class Gateway:
    def __init__(self, home: Home, link: Link, reply_seconds: float) -> None:
        self._home, self._link, self._reply_seconds = home, link, reply_seconds
        self._register: Register | None = None
        self._names: dict[str, str] = {}
        self._polls: dict[int, asyncio.Event] = {}
        self._closing = False
        self._last_complaint = 0.0
        routes = [Route(ENROL_ROUTE, self._enrol, methods=["POST"])] + [
            Route(f"/v1/fleet/{name}", self._fleet, methods=["POST"]) for name in FLEET_ROUTES
        ]
        self.app = Starlette(routes=routes, exception_handlers={FedphmError: self._deny})
        self.app.router.redirect_slashes = False
        self.app.state.linkstate_factory = link.factory

    async def keep_current(self) -> None:
        """Follow the membership file, and note who is online for `fedphm nodes`."""
        loop, noted = asyncio.get_running_loop(), None
        self._link.on_message = lambda node: loop.call_soon_threadsafe(self._wake, node)
        while True:
            with suppress(FedphmError):  # a full disk is for the run to report
                self._follow_membership()
                if (online := {node.name for node in self._link.get_nodes()}) != noted:
                    self._home.note_online(online)
                    noted = online
            await asyncio.sleep(0.5)

    def release_polls(self) -> None:
        self._closing = True
        for poll in self._polls.values():
            poll.set()

    def _wake(self, node: int) -> None:
        if poll := self._polls.get(node):
            poll.set()

    def _follow_membership(self) -> Register:
        register = self._home.membership.current()
        if register is not self._register:
            self._register = register
            self._names = {
                member.public_key: name
                for name, member in register.members.items()
                if member.public_key and not member.revoked
            }
            self._link.admit_only(self._names)
        return register

    async def _enrol(self, request: Request) -> Response:
        _check_version(request)
        try:
            body = await _body(request, _MAX_CALL_BYTES, _CALL_SECONDS)
            enrolment = Enrolment.model_validate_json(body)
            key = canonical_public_key(enrolment.public_key)
        except ValueError:
            raise DeniedError(Denial.MALFORMED) from None
        log.debug("%s enrolled", self._home.membership.enrol(enrolment.token, key))
        return JSONResponse({})

    async def _fleet(self, request: Request) -> Response:
        route, key = request.url.path.rpartition("/")[2], claimed_key(request)
        _check_version(request)
        name = self._member(key)
        if route == "push-messages":
            body = await _body(request, MAX_REPLY_BYTES, self._reply_seconds)
        else:
            body = await _body(request, _MAX_CALL_BYTES, _CALL_SECONDS)
        node, call = self._link.authenticate(route, request, body)

        if route == "activate-node":
            self._end_poll(node)
            content = self._link.activate(node, call)
        elif route == "deactivate-node":
            self._end_poll(node)
            content = self._link.deactivate(node)
        elif route == "pull-messages":
            content = self._link.pull(node, call) if await self._hold(node, request) else b""
            if self._closing and not content:
                return Response(status_code=503)
            self._member(key)
        elif (pushed := self._link.push(node, call)) is None:
            self._complain(f"{name} replied to an old round; the reply is left out")
            content = b""
        else:
            content = pushed
        return Response(content, media_type="application/protobuf")

    def _member(self, key: str) -> str:
        if key in self._follow_membership().revoked_keys:
            raise DeniedError(Denial.REVOKED)
        if key not in self._names:
            raise DeniedError(Denial.UNKNOWN_KEY)
        return self._names[key]

    def _end_poll(self, node: int) -> None:
        if poll := self._polls.pop(node, None):
            poll.set()

    async def _hold(self, node: int, request: Request) -> bool:
        """Keep a poll open until there is work. False if it broke or a newer one replaced it."""
        self._end_poll(node)
        poll = self._polls[node] = asyncio.Event()
        self._link.count_online(node, POLL_SECONDS + _GRACE)
        hung_up = asyncio.ensure_future(request.receive())  # only a disconnect can follow the body
        hung_up.add_done_callback(lambda _: poll.set())
        if not (self._link.has_message(node) or self._closing):
            with suppress(TimeoutError):
                await asyncio.wait_for(poll.wait(), POLL_SECONDS)
        connected = hung_up.cancel()
        if self._polls.get(node) is not poll:
            return False
        del self._polls[node]
        self._link.count_online(node, _GRACE if connected else _RECONNECT)
        return connected

    async def _deny(self, request: Request, error: Exception) -> Response:
        if not isinstance(error, DeniedError):  # the server's own trouble, so the node tries again
            self._complain(str(error))
            return Response(status_code=503)
        # A new node tries its key before its token, and one from before a restart its old id.
        if error.denial not in (Denial.UNKNOWN_KEY, Denial.UNAUTHENTICATED):
            self._complain(f"refused {request.client.host if request.client else '?'}: {error}")
        body = {"denial": error.denial, "detail": error.detail}
        return JSONResponse(body, _STATUS.get(error.denial, 401), {"connection": "close"})

    def _complain(self, message: str) -> None:
        """At most one line a second, so that a flood cannot fill the log."""
        if time.monotonic() - self._last_complaint > 1:
            self._last_complaint = time.monotonic()
            log.warning("%s", message)


def _check_version(request: Request) -> None:
    if request.headers.get(VERSION_HEADER) != __version__:
        raise DeniedError(Denial.VERSION, __version__)


async def _body(request: Request, limit: int, seconds: float) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise DeniedError(Denial.TOO_LARGE)
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise DeniedError(Denial.TOO_LARGE)
    except (TimeoutError, ClientDisconnect):
        raise DeniedError(Denial.INCOMPLETE) from None
    return bytes(body)
