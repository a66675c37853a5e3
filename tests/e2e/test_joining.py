"""Inviting, enrolling and revoking, and what a node is told when it cannot get in."""

import re
import shutil
import stat
from functools import partial
from pathlib import Path

import pytest

import faults
from deployment import NAMES
from fedphm_client.config import read_node_config
from harness import free_port, rounds, summary, until


def test_airlines_join_with_one_file_and_each_ends_with_the_model(site):
    site.invite("alpha", "bravo")
    assert site.states() == {"alpha": "invited", "bravo": "invited"}
    nodes = [site.node("alpha", env={"FEDPHM_DATA": "elsewhere"}), site.node("bravo", "--once")]
    server = site.server("--rounds", 2).succeeds()
    nodes[1].succeeds()

    assert summary(site.run)["test"] is None
    assert summary(site.run)["validation"]["rmse"] > 0
    for name in ("alpha", "bravo"):
        model = site.folder / f"{name}.node/runs" / summary(site.run)["run"] / "model.safetensors"
        assert model.read_bytes() == (site.run / "model.safetensors").read_bytes()
    assert site.states() == {"alpha": "enrolled", "bravo": "enrolled"}

    secrets = ["alpha.toml", "alpha.node/node.key", "home/ca.key", "home/server.key"]
    assert {stat.S_IMODE((site.folder / name).stat().st_mode) for name in secrets} == {0o600}
    token = site.config("alpha")["server"]["token"]
    key = (site.folder / "alpha.node/node.key").read_text().splitlines()[1]
    stored = [
        f.read_text("latin-1") for top in ("home", "run") for f in (site.folder / top).iterdir()
    ]
    assert not any(s in text for s in (token, key) for text in (*stored, server.err, nodes[0].err))


def test_an_invitation_takes_its_data_pasted_from_the_manual_or_uncommented(site):
    site.start("invite", "home", "acme").succeeds()
    file = site.folder / "acme.toml"
    invitation = file.read_text()
    manual = (Path(__file__).parents[2] / "docs/airline.md").read_text()
    pasted = invitation + re.search("```toml(.*?)```", manual, re.DOTALL)[1]
    uncommented = invitation.replace("\n# ", "\n")

    for text in (pasted, uncommented):
        file.write_text(text)
        assert read_node_config(file).data.path == site.folder / "engines.csv"


def test_a_node_stays_for_the_next_run_and_rereads_its_data(site, fleet):
    site.data = shutil.copytree(fleet, site.folder / "data")
    site.invite("alpha")
    node = site.node("alpha")
    site.server("--rounds", 1, out="first").succeeds()

    file = site.data / "train_FD004.txt"
    file.write_text("".join(x for x in file.read_text().splitlines(True) if int(x.split()[0]) < 15))
    site.start("renew", "home", "--host", "127.0.0.1,localhost").succeeds()
    site.server("--rounds", 1, out="second").succeeds()

    first, second = (rounds(site.folder / out)[0]["nodes"]["alpha"] for out in ("first", "second"))
    assert second["rows"] < first["rows"]
    assert len(list((site.folder / "alpha.node/runs").iterdir())) == 2
    assert node.running


def test_inviting_and_revoking_act_on_a_running_server(site):
    site.invite(*NAMES)
    gates = {3: site.folder / "third", 6: site.folder / "sixth"}
    server = site.server("--rounds", 8)
    alpha, bravo = (
        site.node(n, prepare=partial(faults.hold, *g))
        for n, g in zip(NAMES, gates.items(), strict=False)
    )
    charlie = site.node("charlie")

    alpha.says("holding")
    site.invite("delta")
    site.node("delta").says("connected")
    until(lambda: set(site.states().values()) == {"online"}, "all to be listed as online")
    gates[3].touch()

    bravo.says("holding")
    site.start("revoke", "home", "charlie").succeeds()
    charlie.fails("revoked", "new invitation")
    assert site.states()["charlie"] == "revoked"
    gates[6].touch()
    server.succeeds()

    took_part = [record["participants"] for record in rounds(site.run)]
    assert ["delta" in names for names in took_part] == [False] * 3 + [True] * 5
    assert "charlie" in took_part[4]
    assert "charlie" not in took_part[6]


def test_a_revoked_airline_can_be_invited_again_with_a_new_key(site):
    site.invite("alpha")
    site.server("--nodes", 2)
    node = site.node("alpha").says("connected")
    site.start("invite", "home", "alpha", "--out", "again.toml").fails("enrolled already")
    site.start("revoke", "home", "alpha").succeeds()
    node.fails("revoked")

    (site.folder / "alpha.toml").unlink()
    site.invite("alpha")
    site.node("alpha").fails("revoked", "node.key")
    (site.folder / "alpha.node/node.key").unlink()
    site.node("alpha").says("connected")


def test_an_operator_can_bring_a_certificate(site):
    theirs = [
        f"--{flag}=home/{file}" for flag, file in (("certificate", "server.pem"), ("ca", "ca.pem"))
    ]
    init = ["init", "own", "--host", "127.0.0.1", "--port", free_port(), *theirs]
    site.start(*init, "--key=home/ca.key").fails("ca.key", "key")
    site.start(*init, "--key=home/server.key").succeeds()
    assert not (site.folder / "own/ca.key").exists()
    site.start("invite", "own", "alpha").succeeds()
    node = site.node("alpha", "--once", "--data", site.data)
    site.start("server", "own", "--out", "run", "--rounds", 1).succeeds()
    node.succeeds()


def test_an_operators_certificate_is_proved_and_no_key_reaches_an_invitation(site):
    site.start("init", "other", "--host", "127.0.0.1").succeeds()
    combined = "".join((site.folder / "home" / name).read_text() for name in ("ca.key", "ca.pem"))
    (site.folder / "combined.pem").write_text(combined)
    init = partial(
        site.start, "init", "own", "--certificate=home/server.pem", "--key=home/server.key"
    )

    init("--host=127.0.0.1,phm.example.com", "--ca=home/ca.pem").fails(
        "phm.example.com", "mismatch"
    )
    init("--host=127.0.0.1", "--ca=other/ca.pem").fails("other/ca.pem", "would refuse")
    init("--host=127.0.0.1").fails("the system's authorities", "--ca")
    init("--host=127.0.0.1", "--ca=home/ca.key").fails("holds no certificate")
    assert not (site.folder / "own").exists()

    init("--host=127.0.0.1", "--ca=combined.pem").succeeds()
    site.start("invite", "own", "alpha").succeeds()
    assert site.config("alpha")["server"]["ca"] == (site.folder / "home/ca.pem").read_text()


def test_a_node_that_cannot_get_in_says_why_and_what_to_do(site):
    names = ["ca", "host", "used", "unknown", "fast", "slow", "version", "web"]
    site.invite(*names)
    site.invite("expired", options=("--days", 0))
    site.start("init", "other", "--host", "127.0.0.1").succeeds()
    server = site.server()

    site.edit("ca", server={"ca": (site.folder / "other/ca.pem").read_text()})
    site.node("ca").fails("wrong CA", "new invitation")
    site.edit("host", server={"address": f"localhost:{site.port}"})
    site.node("host").fails("host name mismatch", "fedphm renew")
    site.node("used").says("connected")
    site.node("used").fails("running", "already")
    site.node("used", "--folder", "thief").fails("already used", "invite it again")
    site.edit("unknown", server={"token": "made-up"})
    site.node("unknown").fails("does not know this token")
    site.node("expired").fails("expired", "new invitation")
    site.node("fast", prepare=partial(faults.skew_clock, 60)).fails("clock", "ahead", "NTP")
    site.node("slow", prepare=partial(faults.skew_clock, -900)).fails("clock", "behind")
    site.node("version", prepare=faults.other_version).fails("this node 0.0.1", "install")
    site.edit("web", server={"address": f"127.0.0.1:{free_port()}"})
    site.node("web", "--wait", 0.3).fails("could not reach", "firewall")
    assert server.running


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"data": {"path": "absent.csv"}}, ["absent.csv", "does not exist"]),
        ({"data": {"pth": "x"}}, ["alpha.toml", "data.pth", "no such setting"]),
        ({"policy": {"min_rows": 0}}, ["policy.min_rows"]),
        ({"policy": {"tasks": ["weather"]}}, ["policy.tasks"]),
        ({"server": {"ca": "cut off"}}, ["server.ca"]),
        ({"server": {"address": "https://host/"}}, ["server.address"]),
    ],
)
def test_a_node_checks_its_config_and_data_before_it_connects(site, tables, words):
    site.invite("alpha")
    site.edit("alpha", **tables)
    site.node("alpha").fails(*words)


def test_the_operators_mistakes_are_named(site):
    site.start("init", "home", "--host", "a.example").fails("already")
    site.start("init", "new", "--host", "https://a.example").fails("--host", "scheme")
    site.start("invite", "nowhere", "alpha").fails("fedphm init")
    site.start("invite", "home", "../alpha", "--out", "a.toml").fails("letters")
    site.start("revoke", "home", "nobody").fails("no node called nobody")
    site.invite("alpha")
    site.start("invite", "home", "bravo", "--out", "alpha.toml").fails("exists already")
    site.server().says("waiting")
    site.server(out="second").fails(str(site.port), "in use")
