"""Serving an ASGI app from a thread, on a socket that was bound before anything else started."""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

lazy import uvicorn

from fedphm.errors import ConfigError

_SHUTDOWN_SECONDS = 2
_IDLE_SECONDS = 15


def listen(bind: str, port: int) -> socket.socket:
    """Port 0 picks a free one."""
    family = socket.AF_INET6 if ":" in bind else socket.AF_INET
    try:
        sock = socket.create_server((bind, port), family=family, dualstack_ipv6=bind == "::")
    except (OSError, ValueError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise ConfigError(f"cannot listen on {bind} port {port}: {cause}") from error
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def allow_many_connections() -> None:
    """Raise the limit on open files as far as it goes: the usual 1,024 serves only 500 nodes."""
    with suppress(ImportError, ValueError):  # Windows has no limit, and macOS refuses "unlimited"
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@contextmanager
def serving(
    app: Any,
    sock: socket.socket,
    *,
    alongside: Callable[[], Coroutine[None, None, None]] | None = None,
    before_stop: Callable[[], None] = lambda: None,
    **options: Any,
) -> Iterator[None]:
    """`alongside` and `before_stop` run on the app's event loop. `options` are uvicorn's."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_IDLE_SECONDS,  # longer than a node keeps an idle connection
        **options,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    async def serve() -> None:
        # Not `server.serve()`: it polls for its stop signal, and waits for every idle TLS peer.
        companions = [asyncio.create_task(_drop_idle(server.server_state.connections))]
        companions += [asyncio.create_task(alongside())] if alongside else []
        await server.startup([sock])
        await stop.wait()
        for acceptor in server.servers:
            acceptor.close()
        before_stop()
        if answering := set(server.server_state.tasks):
            await asyncio.wait(answering, timeout=_SHUTDOWN_SECONDS)
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        for companion in companions:
            companion.cancel()
        await asyncio.sleep(0)

    thread = threading.Thread(target=loop.run_until_complete, args=(serve(),), daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join(2 * _SHUTDOWN_SECONDS)


async def _drop_idle(connections: set[Any]) -> None:
    """Uvicorn sets no deadline for a request's headers, so a silent peer could stay for ever."""
    idle: set[tuple[Any, Any]] = set()
    while True:
        await asyncio.sleep(_IDLE_SECONDS)
        now = {(c, c.cycle) for c in connections if c.cycle is None or c.cycle.response_complete}
        for connection, _ in now & idle:
            connection.transport.abort()
        idle = now
