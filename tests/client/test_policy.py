"""A node's policy, its ledger, and what its refusals give away."""

import hashlib
import json
from functools import partial

import numpy as np
import pytest
from flwr.app import ConfigRecord
from flwr.proto.fleet_pb2 import PushMessagesRequest

import faults
from deployment import NAMES
from fedphm.errors import RefusalError
from fedphm.protocol import fixed_point
from fedphm.protocol.messages import Request
from fedphm.protocol.moments import moment_schema
from fedphm.source import Source
from fedphm.types import nest
from fedphm_client.config import NodeConfig
from fedphm_client.secagg import _check_terms
from fedphm_client.worker import Worker
from harness import rounds


@pytest.mark.parametrize(
    "policy",
    [
        {"max_rounds": 1},
        {"max_local_epochs": 1},
        {"max_parameters": 200},
        {"require_secure_aggregation": True},
        {"min_rows": 100_000},
    ],
    ids=lambda policy: next(iter(policy)),
)
def test_a_server_that_asks_too_much_is_refused_and_both_logs_say_why(site, policy):
    site.invite(*NAMES)
    site.edit("charlie", policy=policy)
    *_, charlie = site.nodes(*NAMES)
    server = site.server("--rounds", 2, "--local-epochs", 2).succeeds()
    (setting,) = policy
    assert setting in server.err
    assert setting in charlie.err
    assert all(setting in record["left_out"]["charlie"] for record in rounds(site.run))
    assert charlie.running


def test_a_run_that_every_node_refuses_ends_at_once(site):
    site.invite("alpha")
    site.edit("alpha", policy={"tasks": ["rul"]})
    site.node("alpha")
    site.server("--task", "gear").fails("no quorum", "does not allow the task gear")


def test_an_error_reply_carries_nothing_of_the_data(site):
    site.invite(*NAMES)
    site.nodes("alpha", "bravo")
    secret = "engine ESN-731204 reads 642.15 in /srv/fleet.csv"
    charlie = site.node("charlie", prepare=partial(faults.crash_with, secret))
    server = site.server("--rounds", 1).succeeds()
    assert secret in charlie.err
    assert "ESN" not in server.err + (site.run / "metrics.jsonl").read_text()

    charlie.kill()
    site.node("charlie")
    server = site.server("--sensors", "egt", out="other").fails("cannot use its data")
    assert str(site.data) not in server.err


def test_the_ledger_holds_exactly_what_the_server_received(site):
    site.invite("alpha")
    (received := site.folder / "received").mkdir()
    node = site.node("alpha", "--once")
    site.server("--rounds", 2, prepare=partial(faults.record_received, received)).succeeds()
    node.succeeds()

    sent = [file.read_bytes() for file in received.glob("*-enrol")]
    for file in sorted(received.glob("*-push-messages")):
        (message,) = PushMessagesRequest.FromString(file.read_bytes()).messages_list
        sent.append(message.content.SerializeToString(deterministic=True))
    lines = (site.folder / "alpha.node/ledger.jsonl").read_text().splitlines()
    ledger = [json.loads(line) for line in lines]
    assert [(entry["bytes"], entry["sha256"]) for entry in ledger] == [
        (len(content), hashlib.sha256(content).hexdigest()) for content in sent
    ]
    updates = [entry for entry in ledger if entry["kind"] == "train"]
    assert [(entry["round"], entry["shapes"]["update"]) for entry in updates] == [
        (1, [201]),
        (2, [201]),
    ]


def ask(fleet, tmp_path, query, arguments, expects, config=None, **policy):
    node = NodeConfig(name="a", folder=tmp_path, data=Source(path=fleet), policy=policy)
    request = Request(
        run="r",
        kind="prepare",
        round=0,
        config=config or {},
        query=query,
        expects=expects,
        arrays=nest("arguments", arguments),
    )
    return Worker(lambda: node).answer(request, masked=False).arrays


def test_a_regime_drawn_around_one_row_gives_nothing_back(fleet, tmp_path):
    settings = np.loadtxt(fleet / "train_FD004.txt", usecols=(2, 3, 4))
    highest, second = np.sort(settings[:, 0])[[-1, -2]]
    centres = np.array([[highest, 0.84, 100], [second, 0.84, 100]])
    arguments = {"centres": centres, "settings/mean": np.zeros(3), "settings/scale": np.ones(3)}
    question = (fleet, tmp_path, "CellMoments", arguments, moment_schema(centres))
    assert ask(*question, min_rows=1)["count"][0, 0] == 1
    assert not any(sums[0].any() for sums in ask(*question).values())


def test_a_server_cannot_claim_secure_aggregation_and_then_ask_in_the_clear(fleet, tmp_path):
    config = {"secure_aggregation": True}
    with pytest.raises(RefusalError, match="requires --secure-aggregation"):
        ask(fleet, tmp_path, "OverallMoments", {}, {}, config, require_secure_aggregation=True)


SOUND = {
    "stage": "setup",
    "threshold": 3,
    "share_num": 4,
    "clipping_range": float(fixed_point.CLIPPING_RANGE),
    "target_range": fixed_point.QUANTIZATION_RANGE,
    "mod_range": fixed_point.MODULUS,
    "max_weight": 1.0,
}


@pytest.mark.parametrize(
    "change",
    [
        {"threshold": 2},
        {"share_num": 6},
        {"mod_range": 2},
        {"stage": "unmask", "active_nids": [1, 2, 3], "dead_nids": [3]},
    ],
)
def test_terms_that_would_lift_a_mask_are_refused(change):
    _check_terms(ConfigRecord(SOUND))
    with pytest.raises(RefusalError):
        _check_terms(ConfigRecord(SOUND | change))
