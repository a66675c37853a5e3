"""Who may ask: whoever shows the token, or a browser that has followed the printed link."""

import hashlib
import hmac
import secrets
import time
from collections.abc import Callable
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

LINK_MINUTES = 15
_COOKIE_SECONDS = 30 * 86_400


class Token:
    def __init__(self, chosen: str | None) -> None:
        self.chosen = bool(chosen := (chosen or "").strip())
        self._token = chosen or secrets.token_urlsafe(24)
        # A token that someone chose lasts, so it is kept out of the log that the link goes to.
        self.in_link = secrets.token_urlsafe(24) if self.chosen else self._token
        self._link_ends = time.monotonic() + 60 * LINK_MINUTES
        # Browsers send a cookie to every port of a host, so it is not the token either.
        self.cookie = hmac.new(self._token.encode(), b"cookie", hashlib.sha256).hexdigest()

    def is_shown(self, given: str) -> bool:
        return _same(given, self._token)

    def signs_in(self, given: str) -> bool:
        in_time = time.monotonic() < self._link_ends
        return self.is_shown(given) or (in_time and _same(given, self.in_link))


class Gate:
    """ASGI middleware that lets nothing but `/healthz` through without the token."""

    def __init__(
        self, app: ASGIApp, token: Token, port: int, sign_in: Callable[[], Response]
    ) -> None:
        self._app, self._token, self._sign_in = app, token, sign_in
        self._cookie = f"fedphm-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._in_place_of_app(Request(scope)) or self._app)(scope, receive, send)

    def _in_place_of_app(self, request: Request) -> Response | None:
        path, query = request.scope["path"], request.query_params
        if path == "/" and self._token.signs_in(query.get("token", "")):
            rest = urlencode([pair for pair in query.multi_items() if pair[0] != "token"])
            signed_in = RedirectResponse(f"./?{rest}" if rest else "./", 303)
            signed_in.set_cookie(self._cookie, self._token.cookie, _COOKIE_SECONDS, httponly=True)
            return signed_in
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if (
            path == "/healthz"
            or (scheme.lower() == "bearer" and self._token.is_shown(given.strip()))
            or _same(request.cookies.get(self._cookie, ""), self._token.cookie)
        ):
            return None
        if "text/html" in request.headers.get("accept", ""):
            refusal = self._sign_in()
        else:
            refusal = JSONResponse({"detail": "send the token as `Authorization: Bearer TOKEN`"})
        refusal.status_code, refusal.headers["WWW-Authenticate"] = 401, "Bearer"
        return refusal


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))
