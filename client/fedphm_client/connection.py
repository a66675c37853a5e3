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

from fedphm.errors import ConfigError, FederationError
from fedphm.protocol.enrolment import Denial, Enrolment
from fedphm.protocol.keys import create_key, public_pem, read_key
from fedphm.protocol.tls import trusting
from fedphm.views.text import duration_text
from fedphm_client import ledger
from fedphm_client.config import NodeConfig
from fedphm_client.connection_errors import denial_of, diagnose, outage
from fedphm_client.flower import FleetClient
from fedphm_client.proxy import proxy_for
from fedphm_client.state import StateFile

log = logging.getLogger(__name__)

KEY_FILE = "node.key"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0  # seconds before trying again
_HEARTBEAT = 2.0  # seconds between signs of life during a download
_LAST_REPLY = 10  # seconds that a node which is leaving tries to get its last reply through


class Connection:
    def __init__(self, node: NodeConfig, wait: float, state: StateFile) -> None:
        """`wait` is how many seconds the server may stay out of reach."""
        if node.server is None:
            raise ConfigError("the config has no [server] table; start from your invitation file")
        self._node, self._server, self._wait, self._state = node, node.server, wait, state
        try:
            trust = trusting(self._server.ca)
        except (ssl.SSLError, TypeError, ValueError) as error:
            raise ConfigError("server.ca is damaged; copy it again from the invitation") from error
        self._proxy = proxy_for(self._server.address)
        key_file = node.folder / KEY_FILE
        self._key = read_key(key_file) if key_file.exists() else create_key(key_file)
        self._fleet = FleetClient(f"https://{self._server.address}", trust, self._key, self._proxy)
        self._inbox: queue.SimpleQueue[Message | Exception] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._upload: threading.Thread | None = None

    def open(self) -> None:
        # Polling on its own thread shows the server that the node is alive while it trains.
        for work in (self._poll, self._beat):
            threading.Thread(target=work, daemon=True).start()

    def flush(self) -> None:
        if self._upload:
            self._upload.join(_LAST_REPLY)

    def close(self, *, take_leave: bool) -> None:
        self._closed.set()
        self._state.note(connected=False)
        if take_leave and self._fleet.node_id:
            with suppress(httpx.HTTPError):
                self._fleet.deactivate()

    def receive(self) -> Message:
        """The newest request: the server has stopped waiting for any before it."""
        while True:
            with suppress(queue.Empty):
                item = self._inbox.get(timeout=1)  # on Windows, Ctrl-C ends no endless wait
                if isinstance(item, Exception):
                    raise item
                if self._inbox.empty():
                    return item

    def send(self, reply: Message) -> None:
        """In the background, so that an upload which is stuck cannot hold up the next request."""
        self._upload = threading.Thread(target=self._push, args=(reply,), daemon=True)
        self._upload.start()

    def _push(self, reply: Message) -> None:
        """Keep trying for as long as the reply could still count."""
        pause = _FIRST_PAUSE
        while not self._closed.is_set():
            try:
                return self._fleet.push(reply)
            except httpx.HTTPError as error:
                denied = denial_of(error)
                if denied and denied.denial != Denial.INCOMPLETE:
                    log.warning("the server did not take this node's reply: %s", denied)
                    return None
            if self._fleet.received != reply.metadata.reply_to_message_id:
                return None
            pause = _back_off(pause)
        return None

    def _beat(self) -> None:
        """No poll is open during a download, which on a slow link may take minutes."""
        while not self._closed.wait(_HEARTBEAT):
            if self._fleet.downloading:
                self._state.touch()
                with suppress(httpx.HTTPError):
                    self._fleet.heartbeat()

    def _poll(self) -> None:
        try:
            self._poll_until_closed()
        except Exception as error:
            self._inbox.put(error)

    def _poll_until_closed(self) -> None:
        active, pause, failing_since, reported = False, _FIRST_PAUSE, None, ""
        address = self._server.address
        while not self._closed.is_set():
            self._state.touch()
            try:
                if not active:
                    self._activate()
                    active = True
                    log.info("connected to %s as %s", address, self._node.name)
                elif message := self._fleet.pull():
                    self._inbox.put(message)
                pause, failing_since, reported = _FIRST_PAUSE, None, ""
                self._state.note(connected=not self._closed.is_set())
            except httpx.HTTPError as error:
                self._state.note(connected=False)
                denied = denial_of(error)
                if active and denied and denied.denial == Denial.UNAUTHENTICATED:
                    active = False  # a restarted server gives every node a new id
                    continue
                if fatal := diagnose(error, self._node, address):
                    raise fatal from error
                what, wait = outage(error, address, self._proxy), duration_text(self._wait)
                if what != reported and not self._closed.is_set():
                    log.info("%s; trying for up to %s", reported := what, wait)
                failing_since = failing_since or time.monotonic()
                if time.monotonic() - failing_since > self._wait:
                    raise FederationError(
                        f"could not reach {address} in {wait}: {error}. "
                        "Check the address, any firewall or proxy, and that the server is up"
                    ) from error
                pause = _back_off(pause)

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
        enrolment = Enrolment(token=token, public_key=public_pem(self._key.public_key()))
        body = enrolment.model_dump_json().encode()
        ledger.record(self._node.folder, "enrol", body, {}, round=None)
        self._fleet.enrol(body)


def _back_off(pause: float) -> float:
    """Sleep for about `pause`, out of step with other nodes, and return the next pause."""
    time.sleep(pause * random.uniform(0.5, 1))
    return min(2 * pause, _LONGEST_PAUSE)
