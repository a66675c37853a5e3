"""The node's only use of Flower's non-public names: the Fleet client, its signing, and SecAgg+.

Flower's own connection swallows errors and polls in a loop, so this uses the client beneath it.
"""

import ssl
from collections.abc import Mapping

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message, RecordDict
from flwr.common import FitRes
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key, Stage
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.compat.common import recorddict_compat
from flwr.proto.fleet_pb2 import (
    ActivateNodeRequest,
    DeactivateNodeRequest,
    PullMessagesRequest,
    PushMessagesRequest,
)
from flwr.proto.node_pb2 import Node
from flwr.supercore.protobuf.client import ProtobufCall, ProtobufRequestContext
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedphm import __version__
from fedphm.protocol.enrolment import VERSION_HEADER
from fedphm.protocol.keys import public_pem

SECAGG_RECORD = RECORD_KEY_CONFIGS
SecAggKey = Key
SecAggStage = Stage


def fit_config(content: RecordDict) -> Mapping[str, object]:
    return recorddict_compat.recorddict_to_fitins(content, keep_input=True).config


def fit_content(result: FitRes) -> RecordDict:
    return recorddict_compat.fitres_to_recorddict(result, keep_input=False)


def payload(message: Message) -> bytes:
    """A message's content or error, as it goes on the wire."""
    proto = message_to_proto(message)
    return (proto.error if message.has_error() else proto.content).SerializeToString(
        deterministic=True
    )


class _VersionHeader:
    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        context.request.headers[VERSION_HEADER] = __version__
        return call_next(context)


class FleetClient:
    """Signed calls to the Fleet routes. They raise httpx's errors."""

    def __init__(
        self, url: str, trust: ssl.SSLContext, key: ec.EllipticCurvePrivateKey, timeout: float
    ) -> None:
        self._public_key = public_pem(key.public_key()).encode()
        signer = NodeAuthHttpInterceptor(key, key.public_key())
        self._client = FleetHttpClient(
            url, interceptors=[_VersionHeader(), signer], verify=trust, timeout=timeout
        )
        self._client._client.follow_redirects = False  # signed headers go to the server alone
        self.node_id = 0

    def activate(self) -> None:
        call = ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        self.node_id = self._client.ActivateNode(call).node_id

    def deactivate(self, timeout: float) -> None:
        self._client._client.timeout = httpx.Timeout(timeout)
        self._client.DeactivateNode(DeactivateNodeRequest(node_id=self.node_id))

    def pull(self) -> Message | None:
        response = self._client.PullMessages(PullMessagesRequest(node=Node(node_id=self.node_id)))
        return message_from_proto(response.messages_list[0]) if response.messages_list else None

    def push(self, reply: Message) -> None:
        node = Node(node_id=reply.metadata.src_node_id)
        self._client.PushMessages(
            PushMessagesRequest(node=node, messages_list=[message_to_proto(reply)])
        )
