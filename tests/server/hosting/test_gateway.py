"""What the network can reach on a real server."""

import ssl
from functools import partial

import httpx
import pytest
from flwr.proto.fleet_pb2 import PullMessagesRequest, PushMessagesRequest
from flwr.proto.message_pb2 import PullObjectRequest
from flwr.proto.node_pb2 import Node

import faults
from fedphm import __version__
from fedphm.protocol.enrolment import ENROL_ROUTE, VERSION_HEADER
from fedphm.protocol.keys import create_key, public_pem, read_key
from fedphm_client.flower import FleetClient
from fedphm_server.hosting.gateway import MAX_REPLY_BYTES
from harness import rounds

OTHER_ROUTES = [
    "/",
    "/docs",
    "/metrics",
    "/v1/control/start-run",
    "/v1/runtime/push-messages",
    "/v1/fleet/register-node",
    "/v1/fleet/get-fab",
]


def refusal(call):
    with pytest.raises(httpx.HTTPStatusError) as caught:
        call()
    response = caught.value.response
    return response.status_code if response.status_code == 404 else response.json()["denial"]


def test_whatever_is_not_a_members_own_call_is_refused_and_the_run_goes_on(site):
    site.invite("alpha", "bravo", "mallory")
    gate = site.folder / "gate"
    server = site.server("--rounds", 2, "--nodes", 2)
    site.node("alpha", prepare=partial(faults.hold, 1, gate))
    site.node("bravo").says("round 1/2")

    url, trust = (
        f"https://127.0.0.1:{site.port}",
        ssl.create_default_context(cadata=site.config("alpha")["server"]["ca"]),
    )
    key = create_key(site.folder / "mallory.key")
    mallory = FleetClient(url, trust, key)
    with httpx.Client(base_url=url, verify=trust, headers={VERSION_HEADER: __version__}) as web:
        for route in OTHER_ROUTES:
            assert web.post(route).status_code == web.get(route).status_code == 404
        assert web.get("/healthz").text == "ok\n"
        assert web.post("/v1/fleet/pull-messages").json()["denial"] == "unauthenticated"
        assert refusal(mallory.activate) == "unknown-key"

        enrol = partial(web.post, ENROL_ROUTE)
        public = public_pem(key.public_key())
        assert enrol(content=b"{").status_code == 400
        assert enrol(json={"token": "x", "public_key": "not a key"}).status_code == 400
        assert enrol(content=b"x" * 5000).status_code == 413
        assert enrol(content=iter([b"x" * 5000])).status_code == 413
        flood = {
            enrol(json={"token": str(n), "public_key": public}).status_code for n in range(200)
        }
        assert flood == {401}
        token = site.config("mallory")["server"]["token"]
        bravo_key = public_pem(read_key(site.folder / "bravo.node/node.key").public_key())
        assert enrol(json={"token": token, "public_key": bravo_key}).status_code == 403
        assert enrol(json={"token": token, "public_key": public}).status_code == 200
    assert server.err.count("unknown-token") < 50

    mallory.activate()
    flower, own, other = mallory, Node(node_id=mallory.node_id), Node(node_id=12345)
    assert (
        refusal(lambda: flower.PullMessages(PullMessagesRequest(node=other))) == "unauthenticated"
    )
    assert refusal(lambda: flower.PullObject(PullObjectRequest(node=own))) == 404
    forged = PushMessagesRequest(node=own, messages_list=[{"metadata": {"src_node_id": 12345}}])
    assert refusal(lambda: flower.PushMessages(forged)) == "forbidden"
    assert refusal(lambda: flower.PushMessages(PushMessagesRequest(node=own))) == "malformed"
    forged.messages_list[0].metadata.group_id = "x" * MAX_REPLY_BYTES
    with pytest.raises(httpx.HTTPError) as caught:
        flower.PushMessages(forged)
    # The server may close the connection while the body is still on its way.
    assert (
        isinstance(caught.value, httpx.TransportError) or caught.value.response.status_code == 413
    )
    mallory.deactivate()

    gate.touch()
    server.succeeds()
    assert [record["participants"] for record in rounds(site.run)] == [["alpha", "bravo"]] * 2
