"""Who is in the run: admitting nodes, giving them its statistics, and waiting for them."""

import logging
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from flwr.serverapp import Grid

from fedphm.errors import FederationError, RefusalCode
from fedphm.types import nest
from fedphm.views.text import duration_text
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.federation.exchange import Absence, ask
from fedphm_server.federation.waiting import STRAGGLER_WAIT, wait_for
from fedphm_server.job import Job
from fedphm_server.run_state import REVOKED

log = logging.getLogger(__name__)

_MOST_NAMED = 8  # nodes whose reasons a message gives


class Session(NamedTuple):
    """One connection of a node. A node that restarts has a new one, and so joins again."""

    node: int
    since: str


def sessions(grid: Grid) -> dict[Session, str]:
    """Each connected node's name, or "" where the host does not know it."""
    return {Session(n.node_id, n.last_activated_at): n.name for n in grid.get_nodes()}


class Attendance:
    def __init__(self, grid: Grid, checkpoint: Checkpoint, job: Job) -> None:
        self._grid, self._checkpoint, self._job = grid, checkpoint, job
        self._config, self._state = checkpoint.config, job.state
        self._joined: dict[Session, str] = {}
        self._informed: set[Session] = set()
        self._declined: set[Session] = set()
        self._seen = set(checkpoint.fingerprints)
        self._gathered = False
        self.refusals: dict[str, Absence] = {}
        """Of the nodes that are out of this run, unless they connect anew."""
        self._wait = partial(wait_for, job.state)

    @property
    def members(self) -> set[str]:
        """Those that have joined and may still take part, whether or not they are online."""
        return self._checkpoint.fingerprints.keys() - self.refusals.keys() - self._job.revoked()

    def gather(self) -> None:
        """Wait for the nodes. Unless all are needed, a quorum will do once time is up."""
        config, checkpoint = self._config, self._checkpoint
        expected = len(checkpoint.latest.participants) if checkpoint.latest else config.nodes
        if not checkpoint.latest:
            expected -= len(self._seen & self._job.revoked())
        fewest = expected if self._job.shares_data else config.replies_needed
        wanted = max(expected, fewest)
        log.info("waiting up to %s for %d nodes", duration_text(config.wait), wanted)

        def online() -> int:
            if not checkpoint.fingerprints:
                self._job.check_plan()
            return len(self._online())

        if not checkpoint.latest:
            self._wait(online, wanted, fewest, config.wait)
        elif self._wait(online, fewest, fewest, config.wait) >= fewest:
            self._wait(online, wanted, fewest, self._straggler_wait)
        if (came := online()) < wanted:
            shortfall = f"only {came} of {wanted} nodes came in time"
            if came < fewest:
                raise FederationError(f"{shortfall}; check the nodes, or change --nodes or --wait")
            log.warning("%s; going on with them", shortfall)

        self.present()
        self._gathered = True
        # One that dropped out while it read its data is given time to come back.
        self._wait(
            lambda: len(self.present()) + len(self.refusals), came, fewest, self._straggler_wait
        )
        for name, absence in self.refusals.items():
            if absence.code == RefusalCode.CHANGED_DATA and self._job.shares_data:
                raise FederationError(f"cannot resume with {name}: {absence.reason}")

    def present(self) -> dict[int, str]:
        """The nodes that can be asked now, after admitting any newcomers."""
        online = self._online()
        self._joined = {key: name for key, name in self._joined.items() if key in online}
        self._declined &= online.keys()
        self._informed &= online.keys()
        if new := online.keys() - self._joined.keys() - self._declined:
            self._admit({session: online[session] for session in new})
        if not self._checkpoint.begun:
            return {session.node: name for session, name in self._joined.items()}
        if uninformed := self._joined.keys() - self._informed:
            self._inform(uninformed)
        return {key.node: name for key, name in self._joined.items() if key in self._informed}

    def quorum(self) -> dict[int, str]:
        """The nodes that are present, once there are enough."""
        needed, wait = self._config.replies_needed, self._config.wait
        if len(nodes := self.present()) < needed and not self._too_many_refused:
            words = len(nodes), needed, duration_text(wait)
            log.warning("no quorum: %d of %d nodes; waiting up to %s", *words)
            self._wait(lambda: len(self.present()), needed, needed, wait)
            nodes = self.present()
        if len(nodes) < needed:
            raise self.no_quorum(len(nodes), self.absent(nodes))
        return nodes

    def await_return(self, names: set[str]) -> dict[int, str]:
        """Those of `names` that are present, after a short wait for any that have dropped out."""

        def here() -> dict[int, str]:
            return {node: name for node, name in self.present().items() if name in names}

        if lost := (names & self.members) - set(here().values()):
            words = duration_text(self._straggler_wait), ", ".join(sorted(lost))
            log.info("waiting up to %s for %s to come back", *words)
            wanted, fewest = len(names), self._config.replies_needed
            self._wait(
                lambda: len(here()) + len(names - self.members),
                wanted,
                fewest,
                self._straggler_wait,
            )
        return here()

    @property
    def _too_many_refused(self) -> bool:
        """So many have refused that the others cannot make a quorum."""
        others = max(len(self._seen), self._config.nodes) - len(self.refusals)
        return bool(self.refusals) and others < self._config.replies_needed

    def absent(self, asked: dict[int, str]) -> dict[str, Absence]:
        names = sorted(self._seen - set(asked.values()))
        known = self.refusals | dict.fromkeys(self._job.revoked(), Absence(REVOKED))
        return {name: known.get(name, Absence("offline")) for name in names}

    def account_for(self, left_out: dict[str, Absence]) -> None:
        """Turn out the nodes whose data does not fit, and log each reason when it is new."""
        for session, name in list(self._joined.items()):
            if name in left_out and left_out[name].code == RefusalCode.MISFIT:
                self._turn_out(session, name, left_out[name])
        reasons = {name: left_out[name].reason for name in sorted(left_out)}
        for name, reason in reasons.items():
            if self._state.left_out.get(name) != reason:
                log.warning("%s is left out: %s", name, reason)
        self._state.left_out = reasons

    def no_quorum(self, count: int, left_out: dict[str, Absence]) -> FederationError:
        named = sorted(left_out)[:_MOST_NAMED]
        reasons = "".join(f"; {name}: {left_out[name].reason}" for name in named)
        mode = " for secure aggregation" * self._config.secure_aggregation
        needed = self._config.replies_needed
        return FederationError(f"no quorum: {count} of the {needed} nodes needed{mode}{reasons}")

    @property
    def _straggler_wait(self) -> float:
        return min(self._config.wait, STRAGGLER_WAIT)

    def _online(self) -> dict[Session, str]:
        online = sessions(self._grid)
        self._state.online = tuple(sorted(self._joined.get(key, online[key]) for key in online))
        return online

    def _admit(self, newcomers: dict[Session, str]) -> None:
        checkpoint = self._checkpoint
        requests = {
            session.node: checkpoint.request(
                "join", fingerprint=checkpoint.fingerprints.get(name, "")
            )
            for session, name in newcomers.items()
        }
        # Reading its data may take a node longer than a round. Only at the start can others wait.
        timeout = max(self._config.round_timeout, 0 if self._gathered else self._config.wait)
        outcomes = ask(self._grid, requests, timeout)
        for session, name in sorted(newcomers.items(), key=lambda newcomer: newcomer[1]):
            outcome = outcomes[session.node]
            if isinstance(outcome, Absence):
                self._note_failure(session, name := name or f"node {session.node}", outcome)
            elif (name := name or outcome.name) in self._joined.values():
                taken = Absence(f"{name} is taken", RefusalCode.POLICY)
                self._note_failure(session, f"node {session.node}", taken)
            else:
                if self._gathered:
                    log.info("%s joined", name)
                self._joined[session], checkpoint.fingerprints[name] = name, outcome.fingerprint
                self.refusals.pop(name, None)
                checkpoint.simulated |= outcome.simulated
            self._seen.add(name)

    def _inform(self, uninformed: Iterable[Session]) -> None:
        """The statistics can outweigh the weights, so each connection is sent them only once."""
        checkpoint, names = self._checkpoint, {key: self._joined[key] for key in uninformed}
        stats, pooled = nest("stats", checkpoint.stats), checkpoint.pooled
        by_lateness = {
            late: checkpoint.request("stats", stats, late=late) for late in (False, True)
        }
        requests = {
            session.node: by_lateness[pooled is not None and name not in pooled]
            for session, name in names.items()
        }
        outcomes = ask(self._grid, requests, self._config.round_timeout)
        for session, name in names.items():
            if isinstance(outcome := outcomes[session.node], Absence):
                self._note_failure(session, name, outcome)
            else:
                self._informed.add(session)

    def _note_failure(self, session: Session, name: str, absence: Absence) -> None:
        log.warning("%s did not join: %s", name, absence.reason)
        if absence.code:
            self._turn_out(session, name, absence)

    def _turn_out(self, session: Session, name: str, absence: Absence) -> None:
        self._joined.pop(session, None)
        self._declined.add(session)
        self.refusals[name] = absence
        if absence.code in (RefusalCode.MISFIT, RefusalCode.UNCOVERED):
            # It may come back with corrected data, which is then no change to refuse.
            self._checkpoint.fingerprints.pop(name, None)
