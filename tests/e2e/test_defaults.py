"""What `fedphm server` does when nobody asks for anything, as its members come and go."""

import shutil
from functools import partial

import psutil
import pytest

import faults
from breakage import few_open_files
from deployment import NAMES
from harness import rounds, summary

SECURE = "secure aggregation is on: the server will see only totals"
PLAIN = "the server will see each node's updates"


@pytest.fixture(autouse=True)
def _no_mode_in_the_file(site):
    site.run_options(model="mlp")


def test_a_new_coordinator_trains_trend_securely_and_sends_statistics_once(site):
    site.run_options(**site.first_options)
    site.invite(*NAMES, of=3)
    server, nodes = site.server("--rounds", 3), site.nodes(*NAMES)
    server.succeeds()
    config = summary(site.run)["config"]
    assert (config["model"], config["secure_aggregation"]) == ("trend", True)
    assert all(SECURE in command.err for command in (server, *nodes))
    assert all(record["nodes"] == {} for record in rounds(site.run))
    assert (site.folder / "alpha.node/ledger.jsonl").read_text().count('"kind": "stats"') == 1
    site.server("--task", "gear", out="gear").fails("cannot use its data")  # and not of the model


@pytest.mark.parametrize(
    ("names", "options", "why"),
    [
        (NAMES, ["--no-secure-aggregation"], "options"),
        (NAMES, ["--strategy", "median"], "--strategy median"),
        (NAMES[:2], [], "needs 3 nodes"),
    ],
)
def test_when_it_is_off_both_logs_say_what_the_server_sees(site, names, options, why):
    site.invite(*names)
    server, nodes = site.server("--rounds", 1, *options), site.nodes(*names)
    assert why in server.succeeds().err
    assert all(PLAIN in command.err for command in (server, *nodes))


def test_a_secure_run_never_falls_back_even_when_resumed(site):
    site.invite(*NAMES)
    server = site.server("--rounds", 3, "--wait", 5)
    site.nodes("alpha", "bravo")
    site.node("charlie", prepare=partial(faults.hold, 2, site.folder / "never")).says("holding")
    site.start("revoke", "home", "charlie").succeeds()
    server.fails("2 of the 3 nodes needed for secure aggregation", "charlie: revoked")
    site.server("--resume", "--no-secure-aggregation").fails("--secure-aggregation was True")

    site.invite("delta")
    site.node("delta")
    assert SECURE in site.server("--resume", "--wait", 60).succeeds().err
    assert rounds(site.run)[-1]["left_out"] == {"charlie": "revoked"}
    assert rounds(site.run)[-1]["validators"] == ["alpha", "bravo", "delta"]


def test_revoking_the_one_that_has_not_come_starts_the_run(site):
    site.invite(*NAMES, "delta")
    server = site.server("--rounds", 1).says("for 4 nodes")
    for node in site.nodes(*NAMES):
        node.says("connected")
    site.start("revoke", "home", "delta").succeeds()
    server.succeeds()
    assert summary(site.run)["config"]["nodes"] == 3


def test_the_server_is_not_held_to_the_usual_limit_on_open_files(site):
    site.invite("alpha")
    server = site.server(prepare=few_open_files).says("waiting up to")
    assert psutil.Process(server.pid).rlimit(psutil.RLIMIT_NOFILE) == (2048, 2048)


def test_the_server_does_not_start_without_its_members(site):
    (site.folder / "home/members.json").unlink()
    site.server().fails("members.json is missing")


def test_a_copy_of_a_nodes_folder_is_refused_and_both_logs_say_so(site):
    site.invite("alpha", "bravo")
    server, alpha = site.server("--rounds", 1), site.node("alpha").says("connected")
    shutil.copytree(site.folder / "alpha.node", site.folder / "copy")
    site.node("alpha", "--folder", "copy").fails("another process is connected as alpha")
    site.node("bravo")
    assert "a second process has the key of alpha" in server.succeeds().err
    assert "round 1/1" in alpha.err
