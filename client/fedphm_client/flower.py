"""The node's only use of Flower's non-public names: the Fleet client, its signing, and SecAgg+.

Flower's own connection swallows errors and polls in a loop, so this uses the client beneath it.
"""

import secrets
import ssl
from importlib import import_module

import httpx
import socksio
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message, RecordDict
from flwr.common import FitRes
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.secure_aggregation.secaggplus_constants import (
    RECORD_KEY_CONFIGS,
    RECORD_KEY_STATE,
    Key,
    Stage,
)
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.compat.common import recorddict_compat
from flwr.proto.fleet_pb2 import (
    ActivateNodeRequest,
    DeactivateNodeRequest,
    PullMessagesRequest,
    PushMessagesRequest,
)
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.protobuf.client import ProtobufCall, ProtobufRequestContext
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedphm import __version__
from fedphm.protocol.enrolment import (
    ENROL_ROUTE,
    POLL_SECONDS,
    PROCESS_HEADER,
    RECEIVED_HEADER,
    VERSION_HEADER,
)
from fedphm.protocol.keys import public_pem
from fedphm.protocol.masks import replace_helpers

SECAGG_RECORD = RECORD_KEY_CONFIGS
SECAGG_STATE = RECORD_KEY_STATE
SecAggKey = Key
SecAggStage = Stage
_TIMEOUT = 2 * POLL_SECONDS
_SLOWEST_LINK = 4_000  # bytes a second

# By its path, since a function of the same name hides the module.
replace_helpers(import_module("flwr.client.mod.secure_aggregation.secaggplus_mod"))


def fit_content(result: FitRes) -> RecordDict:
    return recorddict_compat.fitres_to_recorddict(result, keep_input=False)


def payload(message: Message) -> bytes:
    """A message's content or error, as it goes on the wire."""
    proto = message_to_proto(message)
    return (proto.error if message.has_error() else proto.content).SerializeToString(
        deterministic=True
    )


class FleetClient(FleetHttpClient):
    """Enrolment, and signed calls to the Fleet routes. They raise httpx's errors."""

    def __init__(
        self,
        url: str,
        trust: ssl.SSLContext,
        key: ec.EllipticCurvePrivateKey,
        proxy: httpx.Proxy | None = None,
    ) -> None:
        # Not Flower's constructor, whose client reads the environment and follows redirects.
        self._base_url, self._retry_invoker = url, None
        self._interceptors = self, NodeAuthHttpInterceptor(key, key.public_key())
        self._client = httpx.Client(
            transport=httpx.HTTPTransport(verify=trust, proxy=proxy),
            trust_env=False,
            timeout=_TIMEOUT,
            headers={VERSION_HEADER: __version__, PROCESS_HEADER: secrets.token_hex(8)},
            event_hooks={"response": [self._note_download]},
        )
        self._public_key = public_pem(key.public_key()).encode()
        self.node_id = 0
        self.received = ""
        """The id of the latest message."""
        self.downloading = False

    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        request = context.request
        request.headers[RECEIVED_HEADER] = self.received
        # A proxy may take a whole upload at once, and the node then sees nothing of its progress.
        seconds = _TIMEOUT + len(request.content) / _SLOWEST_LINK
        leaving = isinstance(context.message, DeactivateNodeRequest)
        request.extensions["timeout"] = httpx.Timeout(
            1 if leaving else seconds, connect=1 if leaving else _TIMEOUT
        ).as_dict()
        try:
            return call_next(context)
        except socksio.SOCKSError as error:  # which httpx lets through
            raise httpx.ProxyError(str(error)) from error

    def enrol(self, body: bytes) -> None:
        self._client.post(self._base_url + ENROL_ROUTE, content=body).raise_for_status()

    def activate(self) -> None:
        call = ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        self.node_id = self.ActivateNode(call).node_id

    def deactivate(self) -> None:
        self.DeactivateNode(DeactivateNodeRequest(node_id=self.node_id))

    def heartbeat(self) -> None:
        self.SendNodeHeartbeat(SendNodeHeartbeatRequest(node=Node(node_id=self.node_id)))

    def pull(self) -> Message | None:
        try:
            response = self.PullMessages(PullMessagesRequest(node=Node(node_id=self.node_id)))
        finally:
            self.downloading = False
        if not response.messages_list:
            return None
        self.received = response.messages_list[0].metadata.message_id
        return message_from_proto(response.messages_list[0])

    def push(self, reply: Message) -> None:
        node = Node(node_id=reply.metadata.src_node_id)
        self.PushMessages(PushMessagesRequest(node=node, messages_list=[message_to_proto(reply)]))

    def _note_download(self, response: httpx.Response) -> None:
        """Called with a response's headers, before its body is read."""
        if response.request.url.path.endswith("pull-messages"):
            self.downloading = True
