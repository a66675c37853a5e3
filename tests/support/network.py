"""Long, thin and broken links, and proxies, on loopback."""

import asyncio
import threading
import time
from base64 import b64encode
from contextlib import suppress

from harness import free_port

_PIECE = 4096  # bytes that one connection sends before another has its turn


class Relay:
    """Carries bytes to the port `target`: `delay` seconds late, at `rate` bits a second each way,
    and not at all while `cut`. Like many a proxy, it takes any amount at once."""

    def __init__(self, target, delay=0.0, rate=float("inf"), port=None):
        self.port, self.cut, self.carried = port or free_port(), False, {"up": 0, "down": 0}
        self._target, self._delay, self._rate = target, delay, rate
        self._free_at = {"up": 0.0, "down": 0.0}

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(ready),), daemon=True)
        self._thread.start()
        assert ready.wait(30)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(30)

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._join, "127.0.0.1", self.port)
        ready.set()
        await self._stop.wait()
        server.close()

    async def _connect(self, reader, writer):
        return await asyncio.open_connection("127.0.0.1", self._target)

    async def _join(self, reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            far_reader, far_writer = await self._connect(reader, writer)
            up, down = (
                self._carry("up", reader, far_writer),
                self._carry("down", far_reader, writer),
            )
            await asyncio.gather(up, down)
        writer.close()

    async def _carry(self, way, reader, writer):
        queue = asyncio.Queue()

        async def deliver():
            while True:
                due, data = await queue.get()
                await asyncio.sleep(due - time.monotonic())
                if not data or writer.is_closing():
                    return writer.close()
                start = max(self._free_at[way], time.monotonic() - 0.01)
                self._free_at[way] = start + 8 * len(data) / self._rate
                await asyncio.sleep(self._free_at[way] - time.monotonic())
                self.carried[way] += len(data)
                writer.write(data)

        delivering = asyncio.create_task(deliver())
        with suppress(OSError):
            while data := await reader.read(_PIECE if self._rate < float("inf") else 1 << 16):
                if not self.cut:
                    queue.put_nowait((time.monotonic() + self._delay, data))
        queue.put_nowait((time.monotonic() + self._delay, b""))
        await delivering


class HttpProxy(Relay):
    """Tunnels a CONNECT to `target` for whoever gives its name and password."""

    @property
    def url(self):
        return f"http://airline:secret@127.0.0.1:{self.port}"

    async def _connect(self, reader, writer):
        request, status = await reader.readuntil(b"\r\n\r\n"), "502 Bad Gateway"
        try:
            if b64encode(b"airline:secret") not in request:
                status = "407 Proxy Authentication Required"
                raise EOFError
            if not request.startswith(f"CONNECT 127.0.0.1:{self._target} ".encode()):
                status = "403 Forbidden"
                raise EOFError
            far, status = await super()._connect(reader, writer), "200 OK"
        finally:
            writer.write(f"HTTP/1.1 {status}\r\n\r\n".encode())
        return far


class SocksProxy(Relay):
    """SOCKS 5 with no password, to `target` whatever IPv4 address is asked for."""

    async def _connect(self, reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        await reader.readexactly(10)
        far = await super()._connect(reader, writer)
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        return far
