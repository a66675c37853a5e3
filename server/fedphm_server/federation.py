"""Who is in the run, and `collect`, through which every exchange with them passes."""

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from flwr.serverapp import Grid

from fedphm.errors import FederationError, RefusalCode
from fedphm.protocol.messages import Kind, Request
from fedphm.protocol.queries import Vet
from fedphm.types import Arrays
from fedphm.views.text import duration_text
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.exchange import Absence, Check, Collected, ask, plain_exchange
from fedphm_server.run_state import RunState

log = logging.getLogger(__name__)

_ATTEMPTS = 3  # at one exchange, before the run stops for want of a quorum
_STRAGGLER_WAIT = 30  # seconds that a resumed run with a quorum waits for its other nodes
_REMINDER = 60  # seconds between lines that say who is awaited


class Session(NamedTuple):
    """One connection of a node. A node that restarts has a new one, and so joins again."""

    node: int
    since: str


class Federation:
    def __init__(self, grid: Grid, checkpoint: Checkpoint, state: RunState) -> None:
        self._grid, self._checkpoint, self._state = grid, checkpoint, state
        self._config = checkpoint.config
        self._joined: dict[Session, str] = {}
        self._declined: dict[Session, tuple[str, Absence]] = {}
        self._asked: set[Session] = set()
        self._seen = set(checkpoint.fingerprints)
        self.misfits: set[str] = set()
        """Every node whose readings have been found far from the rest."""

    def request(self, kind: Kind, arrays: Arrays, **fields: Any) -> Request:
        return Request(
            run=self._checkpoint.run,
            config=self._config.model_dump(mode="json"),
            kind=kind,
            arrays=arrays,
            **{"round": self._checkpoint.round, **fields},
        )

    def gather(self, *, everyone: bool) -> None:
        """Wait for the nodes. Unless `everyone` is needed, a quorum will do once time is up."""
        config, latest = self._config, self._checkpoint.latest
        expected = len(latest.participants) if latest else config.nodes
        log.info("waiting up to %s for %d nodes", duration_text(config.wait), expected)
        fewest = expected if everyone else config.replies_needed
        if latest:
            self._wait(lambda: len(self._online()) >= fewest, config.wait)
        patience = min(config.wait, _STRAGGLER_WAIT) if latest else config.wait
        if not self._wait(lambda: len(self._online()) >= expected, patience):
            came = len(self._online())
            shortfall = f"only {came} of {expected} nodes came in time"
            if came < fewest:
                raise FederationError(f"{shortfall}; check the nodes, or change --nodes or --wait")
            log.warning("%s; going on with them", shortfall)

        present = self._present()
        for name, absence in self._declined.values():
            if absence.code == RefusalCode.CHANGED_DATA:
                raise FederationError(f"cannot resume with {name}: {absence.reason}")
        if len(present) < config.replies_needed:
            raise self._no_quorum(len(present), dict(self._declined.values()))

    def collect(
        self, request: Request, vet: Vet | None = None, check: Check | None = None
    ) -> Collected:
        """Checked replies from a quorum of nodes."""
        for _ in range(_ATTEMPTS):
            nodes = self._quorum()
            collected = self._exchange(nodes, request, vet, check)
            self._account_for(nodes, collected)
            if len(collected.names) >= self._config.replies_needed:
                return collected
            if len(self._refusals()) > len(self._seen) - self._config.replies_needed:
                break
        raise self._no_quorum(len(collected.names), collected.left_out)

    def broadcast(self, request: Request) -> Collected:
        """Tell whoever is there. Nothing is learned from it, so it needs no quorum and no masks."""
        nodes = self._present()
        collected = plain_exchange(self._grid, nodes, request, self._config.round_timeout)
        self._account_for(nodes, collected)
        return collected

    def _exchange(
        self, nodes: dict[int, str], request: Request, vet: Vet | None, check: Check | None
    ) -> Collected:
        if self._config.secure_aggregation:
            from fedphm_server.secagg import secure_exchange

            return secure_exchange(self._grid, nodes, request, self._config, check)
        return plain_exchange(self._grid, nodes, request, self._config.round_timeout, vet, check)

    def _online(self) -> dict[Session, str]:
        """Each connected node's name, or "" where the host does not know it."""
        online = {Session(n.node_id, n.last_activated_at): n.name for n in self._grid.get_nodes()}
        self._state.online = tuple(sorted(self._joined.get(key, online[key]) for key in online))
        return online

    def _present(self) -> dict[int, str]:
        """The nodes that are online and have joined, after inviting any newcomers to."""
        online = self._online()
        self._joined = {key: name for key, name in self._joined.items() if key in online}
        self._declined = {key: why for key, why in self._declined.items() if key in online}
        if new := online.keys() - self._joined.keys() - self._declined.keys():
            self._admit({session: online[session] for session in new})
        return {session.node: name for session, name in self._joined.items()}

    def _admit(self, newcomers: dict[Session, str]) -> None:
        fingerprints = self._checkpoint.fingerprints
        requests = {
            session.node: self.request(
                "join", {}, fingerprint=fingerprints.get(name, ""), again=session in self._asked
            )
            for session, name in newcomers.items()
        }
        # Reading its data may take a node longer than a round. Only at the start can others wait.
        timeout = max(self._config.round_timeout, 0 if self._asked else self._config.wait)
        outcomes = ask(self._grid, requests, timeout)
        self._asked = set(newcomers)
        for session, name in sorted(newcomers.items(), key=lambda newcomer: newcomer[1]):
            outcome = outcomes[session.node]
            if isinstance(outcome, Absence):
                name = name or f"node {session.node}"
                log.warning("%s did not join: %s", name, outcome.reason)
                if outcome.code:
                    self._declined[session] = name, outcome
            elif (name := name or outcome.name) in self._joined.values():
                self._declined[session] = f"node {session.node}", Absence(f"{name} is taken")
            else:
                if self._state.stage != "waiting":
                    log.info("%s joined", name)
                self._joined[session], fingerprints[name] = name, outcome.fingerprint
                self._checkpoint.simulated |= outcome.simulated
            self._seen.add(name)

    def _quorum(self) -> dict[int, str]:
        needed, wait = self._config.replies_needed, self._config.wait
        if len(nodes := self._present()) >= needed:
            return nodes
        log.warning(
            "no quorum: %d of %d nodes; waiting up to %s", len(nodes), needed, duration_text(wait)
        )
        stage, self._state.stage = self._state.stage, "waiting"
        if not self._wait(lambda: len(self._present()) >= needed, wait):
            raise self._no_quorum(len(self._joined), self._absent(self._present()))
        self._state.stage = stage
        return self._present()

    def _refusals(self) -> dict[str, Absence]:
        return dict(self._declined.values())

    def _absent(self, nodes: dict[int, str]) -> dict[str, Absence]:
        refusals = self._refusals()
        return {
            name: refusals.get(name, Absence("offline"))
            for name in sorted(self._seen - set(nodes.values()))
        }

    def _account_for(self, nodes: dict[int, str], collected: Collected) -> None:
        """Add those who were not asked to `left_out`, and log each reason when it is new."""
        collected.left_out.update(self._absent(nodes))
        for session, name in list(self._joined.items()):
            absence = collected.left_out.get(name)
            if absence and absence.code == RefusalCode.MISFIT:
                # It may come back with corrected data, which is then no change to refuse.
                del self._joined[session], self._checkpoint.fingerprints[name]
                self._declined[session] = name, absence
                self.misfits.add(name)
        reasons = {name: collected.left_out[name].reason for name in sorted(collected.left_out)}
        for name, reason in reasons.items():
            if self._state.left_out.get(name) != reason:
                log.warning("%s is left out: %s", name, reason)
        self._state.left_out = reasons

    def _no_quorum(self, count: int, left_out: dict[str, Absence]) -> FederationError:
        reasons = "".join(f"; {name}: {left_out[name].reason}" for name in sorted(left_out)[:8])
        return FederationError(
            f"no quorum: {count} of the {self._config.replies_needed} nodes needed{reasons}"
        )

    def _wait(self, done: Callable[[], bool], seconds: float) -> bool:
        start = reminded = time.monotonic()
        while not done():
            if (now := time.monotonic()) - start > seconds:
                return False
            if now - reminded > _REMINDER:
                reminded = now
                log.info("still waiting; online: %s", ", ".join(self._state.online) or "none")
            time.sleep(min(0.25, 0.005 + (now - start) / 50))
        return True
