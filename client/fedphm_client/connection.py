"""The node's line to the server. It only dials out, and keeps one poll open at all times."""

import logging
import queue
import random
import ssl
import threading
import time
from contextlib import suppress

import httpx
from flwr.app import Message

from fedphm import __version__
from fedphm.errors import ConfigError, FederationError
from fedphm.protocol.enrolment import ENROL_ROUTE, POLL_SECONDS, VERSION_HEADER, Denial, Enrolment
from fedphm.protocol.keys import create_key, public_pem, read_key
from fedphm.views.text import duration_text
from fedphm_client import ledger
from fedphm_client.config import NodeConfig
from fedphm_client.connection_errors import denial_of, diagnose
from fedphm_client.flower import FleetClient

log = logging.getLogger(__name__)

KEY_FILE = "node.key"
CONTACT_FILE = "last-contact"
"""Touched whenever the node has heard from the server or tried to, for health checks."""
_TIMEOUT = 2 * POLL_SECONDS
_LONGEST_PAUSE = 5.0


class Connection:
    def __init__(self, node: NodeConfig, wait: float) -> None:
        """`wait` is how many seconds the server may stay out of reach."""
        if node.server is None:
            raise ConfigError("the config has no [server] table; start from your invitation file")
        self._node, self._server, self._wait = node, node.server, wait
        try:
            self._trust = ssl.create_default_context(cadata=self._server.ca)
        except (ssl.SSLError, TypeError, ValueError) as error:
            raise ConfigError("server.ca is damaged; copy it again from the invitation") from error
        key_file = node.folder / KEY_FILE
        self._key = read_key(key_file) if key_file.exists() else create_key(key_file)
        self._url = f"https://{self._server.address}"
        self._fleet = FleetClient(self._url, self._trust, self._key, _TIMEOUT)
        self._inbox: queue.SimpleQueue[Message | Exception] = queue.SimpleQueue()
        self._closed = threading.Event()

    def open(self) -> None:
        # Polling on its own thread shows the server that the node is alive while it trains.
        threading.Thread(target=self._poll, daemon=True).start()

    def close(self, *, take_leave: bool) -> None:
        self._closed.set()
        if take_leave and self._fleet.node_id:
            with suppress(httpx.HTTPError):
                self._fleet.deactivate(timeout=1)

    def receive(self) -> Message:
        """The newest request: the server has stopped waiting for any before it."""
        item = self._inbox.get()
        while not (isinstance(item, Exception) or self._inbox.empty()):
            item = self._inbox.get()
        if isinstance(item, Exception):
            raise item
        return item

    def send(self, reply: Message) -> None:
        """Keep trying for as long as the reply could still count."""
        pause, deadline = 0.1, time.monotonic() + self._wait
        while time.monotonic() < deadline:
            try:
                return self._fleet.push(reply)
            except httpx.HTTPError as error:
                denied = denial_of(error)
                if (denied and denied.denial != Denial.INCOMPLETE) or not self._inbox.empty():
                    log.warning("the server did not take this node's reply: %s", denied or error)
                    return None
            pause = _back_off(pause)
        return None

    def _poll(self) -> None:
        try:
            self._poll_until_closed()
        except Exception as error:
            self._inbox.put(error)

    def _poll_until_closed(self) -> None:
        active, pause, failing_since = False, 0.05, None
        while not self._closed.is_set():
            try:
                if not active:
                    self._activate()
                    active = True
                    log.info("connected to %s as %s", self._server.address, self._node.name)
                elif message := self._fleet.pull():
                    self._inbox.put(message)
                pause, failing_since = 0.05, None
            except httpx.HTTPError as error:
                denied = denial_of(error)
                if active and denied and denied.denial == Denial.UNAUTHENTICATED:
                    active = False  # a restarted server gives every node a new id
                    continue
                if fatal := diagnose(error, self._node, self._server.address):
                    raise fatal from error
                if failing_since is None and not self._closed.is_set():
                    log.info(
                        "cannot reach %s, as is usual between runs; trying for up to %s",
                        self._server.address,
                        duration_text(self._wait),
                    )
                failing_since = failing_since or time.monotonic()
                if time.monotonic() - failing_since > self._wait:
                    raise FederationError(
                        f"could not reach {self._server.address} in {duration_text(self._wait)}: "
                        f"{error}. Check the address and any firewall, and that the server is up"
                    ) from error
                pause = _back_off(pause)
            (self._node.folder / CONTACT_FILE).touch()

    def _activate(self) -> None:
        try:
            self._fleet.activate()
        except httpx.HTTPError as error:
            denied = denial_of(error)
            if not (denied and denied.denial == Denial.UNKNOWN_KEY and self._server.token):
                raise
            self._enrol(self._server.token.get_secret_value())
            self._fleet.activate()

    def _enrol(self, token: str) -> None:
        body = Enrolment(
            token=token, public_key=public_pem(self._key.public_key())
        ).model_dump_json()
        ledger.record(self._node.folder, "enrol", body.encode(), {}, round=None)
        httpx.post(
            self._url + ENROL_ROUTE,
            content=body,
            headers={VERSION_HEADER: __version__},
            verify=self._trust,
            timeout=_TIMEOUT,
        ).raise_for_status()


def _back_off(pause: float) -> float:
    """Sleep for about `pause`, out of step with other nodes, and return the next pause."""
    time.sleep(pause * random.uniform(0.5, 1))
    return min(2 * pause, _LONGEST_PAUSE)
