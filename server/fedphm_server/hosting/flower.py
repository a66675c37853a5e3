"""The server's only use of Flower's non-public names: link state, Fleet calls and node auth.

Two things differ from stock hosting, both within the Fleet protocol. A message's content travels
inside it, so an exchange is two requests and the object routes do not exist. And a node's open
poll is its heartbeat, so its death is known as soon as its connection closes.
"""

import secrets
import threading
import time
from base64 import b64decode
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from flwr.app import ArrayRecord, ConfigRecord, Context, Error, Message, RecordDict
from flwr.common.constant import (
    HEARTBEAT_PATIENCE,
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    SUPERLINK_NODE_ID,
    SYSTEM_TIME_TOLERANCE,
    TIMESTAMP_HEADER,
    TIMESTAMP_TOLERANCE,
    ErrorCode,
)
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import (
    ActivateNodeRequest,
    DeactivateNodeRequest,
    PullMessagesRequest,
    PullMessagesResponse,
    PushMessagesRequest,
)
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import NodeInfo
from flwr.server.superlink.linkstate import InMemoryLinkState, LinkStateFactory
from flwr.server.workflow import constant as workflow
from flwr.server.workflow.secure_aggregation import secaggplus_workflow
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLWR_IN_MEMORY_DB_NAME,
    NOOP_FEDERATION_ID,
    NodeStatus,
    TaskType,
)
from flwr.supercore.error import FlowerError
from flwr.supercore.object_store import ObjectStoreFactory
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.grid import InMemoryGrid
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from flwr.superlink.servicer.fleet import fleet_handlers
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Protobuf
from starlette.exceptions import HTTPException
from starlette.requests import Request

from fedphm.protocol.enrolment import Denial, DeniedError
from fedphm.protocol.masks import replace_helpers
from fedphm_server.run_state import REVOKED

SECAGG_RECORD = RECORD_KEY_CONFIGS
MASKED_VECTORS = Key.MASKED_PARAMETERS
SecAggState = secaggplus_workflow.WorkflowState
DISCONNECTED = ErrorCode.NODE_UNAVAILABLE
FLEET_ROUTES: dict[str, type[Protobuf]] = {
    "activate-node": ActivateNodeRequest,
    "deactivate-node": DeactivateNodeRequest,
    "send-node-heartbeat": SendNodeHeartbeatRequest,
    "pull-messages": PullMessagesRequest,
    "push-messages": PushMessagesRequest,
}
_LIVENESS_CHECK = 0.25  # seconds between looks at whether the awaited nodes are still there

replace_helpers(secaggplus_workflow)


def legacy_state() -> RecordDict:
    """The least context in which Flower's legacy workflows run."""
    current = ConfigRecord({workflow.Key.CURRENT_ROUND: 0})
    return RecordDict(
        {workflow.MAIN_CONFIGS_RECORD: current, workflow.MAIN_PARAMS_RECORD: ArrayRecord()}
    )


def claimed_key(request: Request) -> str:
    """The public key that a request says it is signed with. `Link.authenticate` checks that."""
    try:
        return b64decode(request.headers[FLEET_HTTP_PUBLIC_KEY_HEADER]).decode()
    except KeyError, ValueError:
        raise DeniedError(Denial.UNAUTHENTICATED) from None


class Link(InMemoryGrid):
    """A Flower Grid for the ServerApp's thread, and the Fleet calls for the network's."""

    state: InMemoryLinkState

    def __init__(self) -> None:
        store = ObjectStoreFactory(FLWR_IN_MEMORY_DB_NAME)
        self.factory = LinkStateFactory(FLWR_IN_MEMORY_DB_NAME, NoOpFederationManager(), store)
        super().__init__(self.factory)
        run_id = self.state.create_run(
            "", "", "", {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        (run,) = self.state.get_run(run_ids=[run_id])
        assert run.primary_task_id is not None
        self.state.claim_task(run.primary_task_id)
        self.state.activate_task(run.primary_task_id)
        # The ServerApp shares this process, so it needs no lease that could lapse during a stall.
        self.state.task_token_store.clear()
        self.set_run(run)
        TaskIdentity.task_id, TaskIdentity.run_id = run.primary_task_id, run_id
        TaskIdentity.node_id = SUPERLINK_NODE_ID
        self.context = Context(run_id, SUPERLINK_NODE_ID, {}, RecordDict(), {})

        self.on_message: Callable[[int], object] = lambda node: None
        self._changed = threading.Condition()
        self._awaited: dict[int, Message] = {}
        self._replies: list[Message] = []
        self.timeout = 0.0
        """Of the latest exchange."""

    # The Grid

    def get_nodes(self) -> list[NodeInfo]:
        return list(self.state.get_node_info(statuses=[NodeStatus.ONLINE]))

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        """Send at most one message to each node, and wait until each has replied or gone."""
        assert timeout is not None, "every wait has a deadline"
        deadline, self.timeout = time.monotonic() + timeout, timeout
        with self._changed:
            for message in messages:
                message.metadata.__dict__["_message_id"] = secrets.token_hex(32)
                self._awaited[node := message.metadata.dst_node_id] = message
                self.on_message(node)
            while self._awaited and (left := deadline - time.monotonic()) > 0:
                if not self._changed.wait(min(left, _LIVENESS_CHECK)):
                    for node in self._awaited.keys() - set(self.get_node_ids()):
                        self._give_up_on(node, "it went offline")
            replies, self._replies, self._awaited = self._replies, [], {}
        return replies

    def _give_up_on(self, node: int, reason: str, code: int = DISCONNECTED) -> None:
        with self._changed:
            if message := self._awaited.get(node):
                self._settle(node, Message(Error(code, reason), reply_to=message))

    def _settle(self, node: int, reply: Message) -> None:
        del self._awaited[node]
        self._replies.append(reply)
        if not self._awaited:
            self._changed.notify()

    # Membership and presence

    def admit_only(self, names_by_key: Mapping[str, str]) -> None:
        """Make the link state's nodes those of `names_by_key`."""
        known = {info.public_key.decode(): info for info in self.state.get_node_info()}
        for key in names_by_key.keys() - known.keys():
            self.state.create_node(
                NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key.encode(), 0, name=names_by_key[key]
            )
        for key in known.keys() - names_by_key.keys():
            if known[key].status != NodeStatus.UNREGISTERED:
                self.state.delete_node(NOOP_FLWR_AID, known[key].node_id)
                self._give_up_on(known[key].node_id, REVOKED, ErrorCode.UNKNOWN)
                self.on_message(known[key].node_id)

    def count_online(self, node: int, seconds: float) -> None:
        """Take the node to be online for `seconds` from now, and no longer."""
        self.state.acknowledge_node_heartbeat(node, seconds / HEARTBEAT_PATIENCE)

    def has_message(self, node: int, received: str) -> bool:
        """Whether the node is to answer a message other than the one that it last `received`."""
        message = self._awaited.get(node)
        return message is not None and message.metadata.message_id != received

    def awaits_masked(self, node: int) -> bool:
        message = self._awaited.get(node)
        return message is not None and SECAGG_RECORD in message.content

    # The Fleet routes

    def authenticate(self, request: Request) -> int:
        """The node that signed the request. It needs no body, whose upload may outlast the
        five minutes for which a signature holds."""
        key = claimed_key(request).encode()
        request.state.protobuf_request = ActivateNodeRequest(public_key=key)
        try:
            authenticate_node(request)
        except HTTPException:
            raise _why_unauthenticated(request) from None
        if (node := self.state.get_node_id_by_public_key(key)) is None:
            raise DeniedError(Denial.UNKNOWN_KEY)
        return node

    def read_call(self, route: str, node: int, request: Request, body: bytes) -> Any:
        """The request's protobuf, which must name the node that signed it."""
        try:
            call: Any = FLEET_ROUTES[route].FromString(body)
        except DecodeError:
            raise DeniedError(Denial.MALFORMED) from None
        if isinstance(call, ActivateNodeRequest):
            own = call.public_key == claimed_key(request).encode()
        else:
            own = getattr(call, "node", call).node_id == node
        if not own:
            raise DeniedError(Denial.UNAUTHENTICATED)
        return call

    def activate(self, node: int, call: ActivateNodeRequest) -> bytes:
        # Stock Flower refuses a restarted node until its last heartbeat has run out.
        self.state.deactivate_node(node)
        self._give_up_on(node, "it restarted")
        try:
            return fleet_handlers.activate_node(call, self.state).SerializeToString()
        except FlowerError:
            raise DeniedError(Denial.MALFORMED) from None

    def deactivate(self, node: int) -> bytes:
        self.state.deactivate_node(node)
        self._give_up_on(node, "it left")
        return b""

    def pull(self, node: int, received: str) -> bytes:
        with self._changed:
            if not self.has_message(node, received):
                return b""
            message = message_to_proto(self._awaited[node])
        return PullMessagesResponse(messages_list=[message]).SerializeToString()

    def push(self, node: int, call: PushMessagesRequest) -> bool:
        """False if nobody is waiting for this reply."""
        if len(call.messages_list) != 1:
            raise DeniedError(Denial.MALFORMED)
        metadata = call.messages_list[0].metadata
        if metadata.src_node_id != node:
            raise DeniedError(Denial.FORBIDDEN, "a node may reply only as itself")
        with self._changed:
            asked = self._awaited.get(node)
            if asked is None or asked.metadata.message_id != metadata.reply_to_message_id:
                return False
            try:
                reply = message_from_proto(call.messages_list[0])
                if reply.has_content() == reply.has_error():
                    raise ValueError("a reply holds content or an error")
            except KeyError, TypeError, ValueError:
                self._give_up_on(node, "its reply is malformed", ErrorCode.UNKNOWN)
                raise DeniedError(Denial.MALFORMED) from None
            self._settle(node, reply)
        return True


def _why_unauthenticated(request: Request) -> DeniedError:
    try:
        signed = datetime.fromisoformat(request.headers[TIMESTAMP_HEADER])
        ahead = (signed - datetime.now(UTC)).total_seconds()
    except KeyError, TypeError, ValueError:
        return DeniedError(Denial.UNAUTHENTICATED)
    if -TIMESTAMP_TOLERANCE < ahead < SYSTEM_TIME_TOLERANCE - 0.1:
        return DeniedError(Denial.UNAUTHENTICATED)
    return DeniedError(Denial.CLOCK, f"{abs(ahead):.0f} s {'ahead of' if ahead > 0 else 'behind'}")
