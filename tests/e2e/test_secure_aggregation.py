"""Under secure aggregation the server learns the totals, and nothing else."""

import json
from functools import partial

import numpy as np
import pytest
from flwr.common import bytes_to_ndarray
from flwr.common.serde import message_from_proto
from flwr.proto.fleet_pb2 import PushMessagesRequest
from scipy.stats import kstest

import faults
from fedphm import load_model
from fedphm.protocol import fixed_point
from fedphm.protocol.messages import Reply
from fedphm.rul.data.simulator import simulate_fleet
from harness import QUICK, rounds, summary, weights

NAMES = ("alpha", "bravo", "charlie", "delta")


@pytest.mark.parametrize(
    "options", [("--weighting", "rows"), pytest.param(("--nodes", 11), marks=pytest.mark.slow)]
)
def test_it_gives_the_plain_runs_model(fedphm, tmp_path, options):
    simulate_fleet(fleet := tmp_path / "fleet", engines=44)
    for out, flags in (("plain", ()), ("secure", ("--secure-aggregation",))):
        fedphm("run", "--data", fleet, "--out", out, *QUICK, *options, *flags).succeeds()
    plain, secure = (load_model(tmp_path / out) for out in ("plain", "secure"))
    for name in ("sensors/mean", "sensors/scale", "settings/scale"):
        np.testing.assert_allclose(secure.stats[name], plain.stats[name], rtol=1e-9)
    np.testing.assert_allclose(secure.weights, plain.weights, atol=1e-4)
    validation = [summary(tmp_path / out)["validation"] for out in ("plain", "secure")]
    for name, value in validation[0].items():
        assert validation[1][name] == (
            pytest.approx(value, rel=1e-4) if isinstance(value, float) else value
        )
    assert all(record["nodes"] == {} for record in rounds(tmp_path / "secure"))


def record_a_run(site, out, *options):
    """Everything that the server received, and every reply as the nodes computed it."""
    received, computed = site.folder / f"{out}-received", site.folder / f"{out}-computed"
    received.mkdir()
    computed.mkdir()
    spy = partial(faults.record_plain_replies, computed)
    nodes = [site.node(name, "--once", prepare=spy) for name in NAMES[:3]]
    spy = partial(faults.record_received, received)
    for command in (site.server("--rounds", 2, *options, out=out, prepare=spy), *nodes):
        command.succeeds()
    replies = [Reply.from_bytes(file.read_bytes()) for file in computed.iterdir()]
    return {file.name: file.read_bytes() for file in received.iterdir()}, replies


def exposed(received, replies):
    """For each array that holds a telling value, whether the server was sent that value."""
    everything = b"".join(received.values())
    return [
        telling[:2].tobytes() in everything
        for reply in replies
        for array in reply.arrays.values()
        if (telling := _first_fraction_onwards(array.ravel())).size
    ]


def _first_fraction_onwards(values):
    fractions = np.flatnonzero(values * 1024 % 1)
    return values[fractions[0] :] if fractions.size else values[:0]


def test_no_nodes_update_or_sums_are_in_what_the_server_receives(site):
    site.invite(*NAMES[:3])
    assert all(exposed(*record_a_run(site, "plain")))  # so the search does find what is there

    received, replies = record_a_run(site, "secure", "--secure-aggregation")
    assert {reply.kind for reply in replies} >= {"prepare", "train", "validate"}
    assert len(found := exposed(received, replies)) > 30
    assert not any(found)

    masked = []
    for name in (name for name in received if name.endswith("push-messages")):
        content = message_from_proto(
            PushMessagesRequest.FromString(received[name]).messages_list[0]
        ).content
        assert not any(len(record) for record in content.array_records.values())
        if "fedphm" in content:
            plain = Reply.from_content(content)
            assert plain.kind in ("join", "stats", "deliver")
            assert not plain.arrays
        elif vectors := content.get("secaggplus_configs", {}).get("masked_params"):
            masked.append(bytes_to_ndarray(vectors[1]))
    assert len(masked) == sum(bool(reply.arrays) for reply in replies)
    # Unmasked digits would all lie in the lowest 4,096th of the range.
    assert kstest(np.concatenate(masked) / fixed_point.MODULUS, "uniform").statistic < 0.03


@pytest.mark.parametrize(
    ("stage", "round_number", "counted"),
    [
        ("setup", 0, [3, 3, 3]),
        ("share_keys", 0, [3, 3, 3]),
        ("collect_masked_vectors", 2, [4, 3, 3]),  # the others' masks with it are rebuilt
        ("unmask", 2, [4, 4, 3]),
    ],
)
def test_a_node_that_drops_out_does_not_lose_the_round(site, fleet, stage, round_number, counted):
    site.invite(*NAMES)
    for node in site.nodes(*NAMES[:3]):
        node.says("cannot reach")
    site.node("delta", prepare=partial(faults.die_at_secure_stage, stage, round_number)).says(
        "cannot"
    )
    site.server("--rounds", 3, "--secure-aggregation", "--data", fleet, "--wait", 4).succeeds()
    assert [len(record["participants"]) for record in rounds(site.run)] == counted
    assert summary(site.run)["test"]["all_cycles"]["rmse"] < 40


def test_an_update_beyond_its_bound_is_an_error_and_is_not_clipped(fedphm, fleet):
    options = ("--optimizer", "sgd", "--lr", 10, "--mu", 1, "--secure-aggregation", "--wait", 20)
    run = fedphm("run", "--data", fleet, "--out", "run", *options, "--no-clipping")
    run.fails("no quorum", "its own check", "update")


def test_the_ledger_shows_only_masked_sums_leaving(site):
    site.invite(*NAMES[:3])
    for name in NAMES[:3]:
        site.edit(name, policy={"require_secure_aggregation": True})
    site.nodes(*NAMES[:3])
    site.server("--rounds", 1, "--secure-aggregation").succeeds()
    lines = (site.folder / "alpha.node/ledger.jsonl").read_text().splitlines()
    assert {name for line in lines for name in json.loads(line)["shapes"]} == {"masked"}


def test_unequal_nodes_are_clipped_alike_in_both_modes_unless_clipping_is_off(site):
    site.invite(*NAMES[:3])
    site.nodes(*NAMES[:2])
    site.node("charlie", prepare=partial(faults.scale_updates, 100))
    modes = {"plain": (), "secure": ("--secure-aggregation",), "textbook": ("--no-clipping",)}
    for out, options in modes.items():
        site.server("--rounds", 2, *options, out=out).succeeds()
    plain, secure, textbook = (site.folder / out for out in modes)
    for run, clipped in ((plain, [1, 1]), (secure, [1, 1]), (textbook, [0, 0])):
        assert [record["clipped"] for record in rounds(run)] == clipped
    np.testing.assert_allclose(weights(secure), weights(plain), atol=1e-5)
    assert np.abs(weights(textbook) - weights(plain)).max() > 0.1


def test_a_node_that_does_not_clip_its_hundredfold_update_gets_no_model_delivered(site):
    site.invite(*NAMES[:3])
    site.nodes(*NAMES[:2])
    site.node("charlie", prepare=partial(faults.spoil, "train", ["hundredfold"]))
    site.server("--secure-aggregation").fails("total is absurd", "--resume")
    assert not list(site.folder.glob("**/model.safetensors"))
