"""All that faces the network: enrolment, the Fleet routes that a node needs, and a health check."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from fedphm import __version__
from fedphm.errors import FedphmError
from fedphm.protocol.enrolment import (
    ENROL_ROUTE,
    PROCESS_HEADER,
    RECEIVED_HEADER,
    VERSION_HEADER,
    Denial,
    DeniedError,
    Enrolment,
)
from fedphm.protocol.keys import canonical_public_key
from fedphm_server.hosting.flower import FLEET_ROUTES, Link, claimed_key
from fedphm_server.hosting.home import Home
from fedphm_server.hosting.membership import Register
from fedphm_server.hosting.polls import Polls

log = logging.getLogger(__name__)

MAX_REPLY_BYTES = 32 << 20
_MASKED_FACTOR = 4  # times as many bytes for the same sums
_MAX_CALL_BYTES = 4 << 10
_CALL_SECONDS = 10  # to send any body but a reply's, which has the whole round
_LARGE_BYTES = 256 << 10  # more than a socket takes at once
_MEMBERSHIP_CHECK = 0.5  # seconds between looks at the membership file
_PROTOBUF = "application/protobuf"
_STATUS = {
    Denial.INCOMPLETE: 408,
    Denial.MALFORMED: 400,
    Denial.FORBIDDEN: 403,
    Denial.VERSION: 409,
    Denial.DUPLICATE: 409,
    Denial.TOO_LARGE: 413,
}


class Gateway:
    def __init__(self, home: Home, link: Link) -> None:
        self._home, self._link, self._polls = home, link, Polls(link)
        self._register: Register | None = None
        self._names: dict[str, str] = {}
        self._last_complaint = 0.0
        routes = [Route(ENROL_ROUTE, self._enrol, methods=["POST"])] + [
            Route(f"/v1/fleet/{name}", self._fleet, methods=["POST"]) for name in FLEET_ROUTES
        ]
        routes.append(Route("/healthz", PlainTextResponse("ok\n"), methods=["GET"]))
        self.app = Starlette(routes=routes, exception_handlers={FedphmError: self._deny})
        self.app.router.redirect_slashes = False
        self.app.state.linkstate_factory = link.factory

    async def keep_current(self) -> None:
        """Follow the membership file, and note who is online for `fedphm nodes`."""
        loop, noted = asyncio.get_running_loop(), None
        self._link.on_message = lambda node: loop.call_soon_threadsafe(self._polls.wake, node)
        while True:
            with suppress(FedphmError):  # a full disk is for the run to report
                self._follow_membership()
                if (online := {node.name for node in self._link.get_nodes()}) != noted:
                    self._home.note_online(online)
                    noted = online
            await asyncio.sleep(_MEMBERSHIP_CHECK)

    def release_polls(self) -> None:
        self._polls.release_all()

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
        name, node = self._member(key), self._link.authenticate(request)
        process, polls = request.headers.get(PROCESS_HEADER, ""), self._polls
        if route != "activate-node" and not polls.speaks_for(node, process):
            raise DeniedError(Denial.UNAUTHENTICATED)  # so it activates, and one of the two stays
        if route == "push-messages":
            seconds = max(self._link.timeout, _CALL_SECONDS)
            limit = MAX_REPLY_BYTES * (_MASKED_FACTOR if self._link.awaits_masked(node) else 1)
            body = await _body(request, limit, seconds, partial(polls.transferring, node))
        else:
            body = await _body(request, _MAX_CALL_BYTES, _CALL_SECONDS)
        call, content = self._link.read_call(route, node, request, body), b""

        if route == "activate-node":
            if not await polls.claim(node, process):
                raise DeniedError(Denial.DUPLICATE, f"a second process has the key of {name}")
            content = self._link.activate(node, call)
        elif route == "deactivate-node":
            polls.end(node)
            content = self._link.deactivate(node)
        elif route == "send-node-heartbeat":
            polls.transferring(node)
        elif route == "pull-messages":
            return await self._pull(node, process, request)
        elif not self._link.push(node, call):
            self._complain(f"{name} replied to an old round; the reply is left out")
        return Response(content, media_type=_PROTOBUF)

    async def _pull(self, node: int, process: str, request: Request) -> Response:
        received = request.headers.get(RECEIVED_HEADER, "")
        held = await self._polls.hold(node, process, received, request)
        content = self._link.pull(node, received) if held else b""
        if self._polls.closing and not content:
            return Response(status_code=503)
        self._member(claimed_key(request))
        if len(content) < _LARGE_BYTES:
            return Response(content, media_type=_PROTOBUF)
        self._polls.transferring(node)
        headers = {"content-length": str(len(content)), "connection": "close"}
        stream = _until_taken(content, request, self._link.timeout)
        return StreamingResponse(stream, headers=headers, media_type=_PROTOBUF)

    def _member(self, key: str) -> str:
        if key in self._follow_membership().revoked_keys:
            raise DeniedError(Denial.REVOKED)
        if key not in self._names:
            raise DeniedError(Denial.UNKNOWN_KEY)
        return self._names[key]

    async def _deny(self, request: Request, error: Exception) -> Response:
        if not isinstance(error, DeniedError):  # the server's own trouble, so the node tries again
            self._complain(str(error))
            return Response(status_code=503)
        # A new node tries its key before its token, and one from before a restart its old id.
        if error.denial not in (Denial.UNKNOWN_KEY, Denial.UNAUTHENTICATED):
            message = f"refused {request.client.host if request.client else '?'}: {error}"
            # Only a member can be a duplicate, and the operator must not miss it.
            (log.warning if error.denial == Denial.DUPLICATE else self._complain)(message)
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


async def _until_taken(content: bytes, request: Request, seconds: float) -> AsyncIterator[bytes]:
    """Hold the response open until the node hangs up: one that has ended counts as idle, and
    would be cut off while a slow link still carries it."""
    yield content
    with suppress(TimeoutError):
        await asyncio.wait_for(request.receive(), seconds)


async def _body(
    request: Request, limit: int, seconds: float, on_progress: Callable[[], None] = lambda: None
) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise DeniedError(Denial.TOO_LARGE)
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                if body and chunk:
                    on_progress()
                body += chunk
                if len(body) > limit:
                    raise DeniedError(Denial.TOO_LARGE)
    except TimeoutError, ClientDisconnect:
        raise DeniedError(Denial.INCOMPLETE) from None
    return bytes(body)
