"""The nodes' open polls, which show who is alive, and which process speaks for each node."""

import asyncio
import time
from contextlib import suppress

from starlette.requests import Request

from fedphm.protocol.enrolment import POLL_SECONDS
from fedphm_server.hosting.flower import Link

_GRACE = 10  # seconds for a node to open its next poll
_TRANSFER_GRACE = 30  # seconds for one whose link is full to show that its transfer moves
_RECONNECT = 2  # seconds for a node whose connection closed to come back unnoticed
_PROOF_OF_LIFE = 5  # seconds for a node's process to show that it is alive, when another turns up


class Polls:
    """For the gateway's event loop only."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._open: dict[int, asyncio.Event] = {}
        self._processes: dict[int, str] = {}
        self._heard: dict[int, float] = {}
        self.closing = False

    def wake(self, node: int) -> None:
        if poll := self._open.get(node):
            poll.set()

    def end(self, node: int) -> None:
        self._processes.pop(node, None)
        if poll := self._open.pop(node, None):
            poll.set()

    def release_all(self) -> None:
        self.closing = True
        for poll in self._open.values():
            poll.set()

    def speaks_for(self, node: int, process: str) -> bool:
        return self._processes.get(node, process) == process

    async def claim(self, node: int, process: str) -> bool:
        """Let `process` speak for the node, unless another one does and is alive.

        A node that restarts may leave a poll that looks open. Only a live one opens the next.
        """
        start = time.monotonic()
        self.wake(node)
        while not self.speaks_for(node, process) and time.monotonic() < start + _PROOF_OF_LIFE:
            if self._heard.get(node, 0) > start:
                return False
            await asyncio.sleep(0.02)
        self.end(node)
        self._processes[node] = process
        return True

    def transferring(self, node: int) -> None:
        self._heard[node] = time.monotonic()
        self._link.count_online(node, _TRANSFER_GRACE)

    async def hold(self, node: int, process: str, received: str, request: Request) -> bool:
        """Keep a poll open until there is work. False if it broke or a newer one replaced it."""
        self.end(node)
        self._processes[node], self._heard[node] = process, time.monotonic()
        if self._link.has_message(node, received):
            self._link.count_online(node, _GRACE)
            return True
        poll = self._open[node] = asyncio.Event()
        self._link.count_online(node, POLL_SECONDS + _GRACE)
        hung_up = asyncio.ensure_future(request.receive())  # only a disconnect can follow the body
        hung_up.add_done_callback(lambda _: poll.set())
        if not self.closing:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await poll.wait()
        connected = hung_up.cancel()
        if self._open.get(node) is not poll:
            return False
        del self._open[node]
        if not connected:
            self.end(node)
        self._link.count_online(node, _GRACE if connected else _RECONNECT)
        return connected
