"""What a browser may do with a page: load nothing from elsewhere, and run only our scripts."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


@cache
def chart_script() -> str:
    """It is written into each page, so that a page saved as a file needs no other."""
    return (files(__package__) / "templates" / "chart.js").read_text("utf-8")


@cache
def content_policy() -> str:
    digest = base64.b64encode(hashlib.sha256(chart_script().encode()).digest()).decode()
    return (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
        f"script-src 'self' 'sha256-{digest}'; connect-src 'self'; form-action 'self'"
    )


class SecurityHeaders:
    """ASGI middleware that puts the policy on every response."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._headers = {
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            "Content-Security-Policy": f"{content_policy()}; frame-ancestors 'none'",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        await self._app(scope, receive, send_with_headers)
