"""Nodes that die, freeze, lose their link, lag, or come back."""

import signal
import socket
import ssl
import time
from functools import partial

import pytest

import faults
from deployment import NAMES
from harness import rounds, summary, until
from network import Relay


def start_with_held(site, name, round_number, *options):
    """A run in which `name` has reached that round, and stays there until the gate opens."""
    gate = site.folder / "gate"
    server = site.server(*options)
    hold = partial(faults.hold, round_number, gate)
    nodes = {n: site.node(n, prepare=hold if n == name else None) for n in NAMES}
    nodes[name].says("holding")
    return server, nodes, gate


def test_a_killed_node_is_not_waited_for(site):
    site.invite(*NAMES)
    server, nodes, _ = start_with_held(site, "charlie", 2, "--rounds", 4, "--round-timeout", 3600)
    nodes["charlie"].kill()
    server.succeeds()  # long before the round's deadline
    assert "charlie is left out: it went offline" in server.err
    assert "the model did not reach charlie" in server.err
    assert [list(record["left_out"]) for record in rounds(site.run)] == [[], *[["charlie"]] * 3]

    site.node("charlie")
    site.server("--resume").succeeds()
    assert (site.folder / "charlie.node/runs" / summary(site.run)["run"]).is_dir()
    assert len(rounds(site.run)) == 4


def test_a_restarted_node_is_in_the_next_round(site):
    site.invite(*NAMES)
    server, nodes, gate = start_with_held(site, "alpha", 2, "--rounds", 3)
    nodes["bravo"].says("round 2/3").kill()
    site.node("bravo").says("connected")
    gate.touch()
    server.succeeds()
    assert rounds(site.run)[2]["participants"] == list(NAMES)


def test_a_slow_node_misses_the_deadline_and_its_late_reply_is_not_used(site):
    site.invite(*NAMES)
    server, _, gate = start_with_held(site, "charlie", 2, "--rounds", 4, "--round-timeout", 6)
    server.says("charlie is left out: no reply within 6 s")
    site.reaches(1)
    gate.touch()
    server.succeeds()
    assert "charlie replied to an old round" in server.err
    assert [list(record["left_out"]) for record in rounds(site.run)] == [[], ["charlie"], [], []]


def test_a_frozen_node_is_dropped_and_rejoins_when_it_thaws(site):
    site.invite(*NAMES)
    server = site.server("--rounds", 1000, "--round-timeout", 3600)
    *_, charlie = site.nodes(*NAMES)
    site.reaches(2)
    charlie.signal(signal.SIGSTOP)
    server.says("left out: charlie", times=3)
    charlie.signal(signal.SIGCONT)
    until(lambda: not rounds(site.run)[-1]["left_out"], "charlie to be back")


def test_a_node_that_is_cut_off_is_dropped_and_rejoins_with_its_link(site):
    site.invite(*NAMES)
    with Relay(site.port) as link:
        site.edit("charlie", server={"address": f"127.0.0.1:{link.port}"})
        server = site.server("--rounds", 1000, "--round-timeout", 6)
        site.node("alpha", prepare=partial(faults.dawdle, 0.3))
        site.nodes("bravo", "charlie")
        site.reaches(2)
        link.cut = True
        server.says("charlie is left out: no reply within 6 s").says("left out: charlie", times=2)
        link.cut = False
        until(lambda: not rounds(site.run)[-1]["left_out"], "charlie to be back")


def test_training_that_outlasts_every_idle_timeout_still_counts(site):
    site.invite(*NAMES)
    server, _, gate = start_with_held(site, "charlie", 1, "--rounds", 1)
    trust = ssl.create_default_context(cadata=site.config("alpha")["server"]["ca"])
    plain = socket.create_connection(("127.0.0.1", site.port), timeout=5)
    with trust.wrap_socket(plain, server_hostname="127.0.0.1") as silent:
        silent.send(b"POST /v1/enrol HTTP/1.1\r\n")
        time.sleep(65)  # Flower's longest lease, on a run, is 60 s
        assert silent.recv(1) == b""  # whereas a peer that never ends its request was dropped
    gate.touch()
    server.succeeds()
    assert rounds(site.run)[0]["participants"] == list(NAMES)


@pytest.mark.parametrize("survivors", [0, 1])
def test_without_a_quorum_the_run_stops_and_can_be_resumed(site, survivors):
    site.invite(*NAMES)
    server, nodes, _ = start_with_held(site, "charlie", 2, "--rounds", 4, "--wait", 8)
    for name in NAMES[survivors:]:
        nodes[name].signal(signal.SIGSTOP)
    for name in NAMES[survivors:]:
        nodes[name].kill()
    server.fails("no quorum", "charlie: offline", "--resume")

    site.nodes(*NAMES[survivors:])
    site.server("--resume", "--wait", 100).succeeds()
    assert [record["round"] for record in rounds(site.run)] == [1, 2, 3, 4]


def test_a_server_that_no_one_joins_gives_up(site):
    site.invite(*NAMES)
    site.server("--wait", 0.5).fails("only 0 of 3 nodes")


def test_reading_its_data_may_take_a_node_longer_than_a_round(site):
    site.invite("alpha", "bravo")
    site.node("alpha", prepare=partial(faults.read_slowly, 5))
    site.server("--nodes", 1, "--rounds", 1000, "--round-timeout", 3).says("nodes 1/1")
    site.node("bravo", prepare=partial(faults.read_slowly, 5))
    until(lambda: "bravo" in rounds(site.run)[-1]["participants"], "bravo to take part")
