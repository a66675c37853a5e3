"""One request to many nodes, with every reply checked before anything is added up."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from flwr.app import Message, MessageType, RecordDict
from flwr.serverapp import Grid

from fedphm.errors import RefusalCode
from fedphm.protocol.messages import Reply, Request
from fedphm.protocol.queries import Vet
from fedphm.protocol.sums import add_up, find_fault
from fedphm.types import Arrays
from fedphm_server.hosting.flower import DISCONNECTED

_MESSAGE_TYPES = {"train": MessageType.TRAIN, "validate": MessageType.EVALUATE}
_LONGEST_REASON = 300
_TTL_MARGIN = 3600  # a message must outlive the round's deadline by any clock difference

Check = Callable[[Arrays], str | None]
"""Finds a fault that shows in a total as it does in one reply, so that masks do not hide it."""


@dataclass(frozen=True)
class Absence:
    reason: str
    code: RefusalCode | None = None
    """Set if the node itself declined, or its sums were vetted out."""
    disconnected: bool = False
    """Its connection ended, so it may answer when it is back."""


@dataclass(frozen=True)
class Collected:
    names: list[str]
    """Whose replies count, sorted."""
    totals: Arrays
    left_out: dict[str, Absence]
    replies: dict[str, Reply] = field(default_factory=dict)
    """Single replies, in the order of `names`. Empty under secure aggregation."""

    @classmethod
    def of(cls, replies: Mapping[str, Reply], left_out: dict[str, Absence]) -> Collected:
        names = sorted(replies)
        totals = add_up([replies[name].arrays for name in names]) if names else {}
        return cls(names, totals, left_out, {name: replies[name] for name in names})


def plain_exchange(
    grid: Grid,
    nodes: Mapping[int, str],
    request: Request,
    timeout: float,
    vet: Vet | None = None,
    check: Check | None = None,
) -> Collected:
    replies, left_out = {}, {}
    for node, outcome in ask(grid, dict.fromkeys(nodes, request), timeout).items():
        if isinstance(outcome, Absence):
            left_out[nodes[node]] = outcome
        elif check and (fault := check(outcome.arrays)):
            left_out[nodes[node]] = Absence(f"its reply has {fault}")
        elif vet and (objection := vet(outcome.arrays)):
            left_out[nodes[node]] = Absence(objection, RefusalCode.MISFIT)
        else:
            replies[nodes[node]] = outcome
    return Collected.of(replies, left_out)


def ask(grid: Grid, requests: Mapping[int, Request], timeout: float) -> dict[int, Reply | Absence]:
    """Each node's well-formed reply to its request, or why there is none."""
    distinct = {id(request): request for request in requests.values()}
    contents = {key: request.to_content() for key, request in distinct.items()}
    messages = [
        Message(contents[id(request)], node, _MESSAGE_TYPES.get(request.kind, MessageType.QUERY))
        for node, request in requests.items()
    ]
    return {
        node: answer if isinstance(answer, Absence) else _read(answer.content, requests[node])
        for node, answer in send(grid, messages, timeout).items()
    }


def send(grid: Grid, messages: Iterable[Message], timeout: float) -> dict[int, Message | Absence]:
    """Each addressee's answer, by node id."""
    messages = list(messages)
    for message in messages:
        message.metadata.ttl = timeout + _TTL_MARGIN
    answers: dict[int, Message | Absence] = {
        message.metadata.dst_node_id: Absence(f"no reply within {timeout:g} s")
        for message in messages
    }
    for reply in grid.send_and_receive(messages, timeout=timeout):
        if (node := reply.metadata.src_node_id) in answers:
            answers[node] = _absence(reply) if reply.has_error() else reply
    return answers


def _absence(reply: Message) -> Absence:
    code = next((code for code in RefusalCode if code == reply.error.code), None)
    return Absence(
        (reply.error.reason or "it failed")[:_LONGEST_REASON],
        code,
        reply.error.code == DISCONNECTED,
    )


def _read(content: RecordDict, request: Request) -> Reply | Absence:
    try:
        reply = Reply.from_content(content)
    except ValueError:
        return Absence("its reply is malformed")
    if (reply.run, reply.kind, reply.round) != (request.run, request.kind, request.round):
        return Absence(f"its reply belongs to an old round or another run (round {reply.round})")
    if fault := find_fault(reply.arrays, request.expects):
        return Absence(f"its reply has {fault}")
    return reply
