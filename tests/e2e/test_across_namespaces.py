"""Companies on separate hosts: network namespaces on a bridge of the test's own. Needs root."""

import os
import shutil
import subprocess
from functools import partial

import pytest

import faults
from deployment import NAMES
from harness import rounds, summary, until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        os.geteuid() != 0 or not shutil.which("ip"), reason="needs root and iproute2"
    ),
]
SERVER = "10.77.0.1"


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def hosts():
    """A namespace for the server and each airline, joined by a bridge in one more."""
    spaces = {name: f"fedphm-{os.getpid()}-{name}" for name in ("switch", "server", *NAMES)}
    switch = spaces["switch"]
    try:
        for space in spaces.values():
            ip(f"netns add {space}")
            ip(f"-n {space} link set lo up")
        ip(f"-n {switch} link add hub up type bridge")
        for number, name in enumerate(("server", *NAMES), start=1):
            ip(f"-n {switch} link add {name} type veth peer name wan netns {spaces[name]}")
            ip(f"-n {switch} link set {name} master hub up")
            ip(f"-n {spaces[name]} address add 10.77.0.{number}/24 dev wan")
            ip(f"-n {spaces[name]} link set wan up")
        yield spaces
    finally:
        for space in spaces.values():
            subprocess.run(["ip", "netns", "delete", space], check=False)


def test_a_link_is_cut_and_mended_and_every_company_ends_with_the_model(site, hosts):
    shutil.rmtree(site.folder / "home")
    site.start("init", "home", "--host", SERVER).succeeds()
    site.run_options(model="mlp", secure_aggregation=False)  # so that two can go on alone
    site.invite(*NAMES)
    inside = {name: partial(faults.enter_namespace, hosts[name]) for name in hosts}
    gate = site.folder / "gate"
    server = site.server("--rounds", 40, "--round-timeout", 3600, prepare=inside["server"])
    slowly = partial(
        faults.in_turn, inside["alpha"], partial(faults.dawdle, 0.2), partial(faults.hold, 38, gate)
    )
    nodes = [site.node(n, "--once", prepare=slowly if n == "alpha" else inside[n]) for n in NAMES]

    site.reaches(2)
    ip(f"-n {hosts['switch']} link set charlie nomaster")  # packets vanish, and no one is told
    server.says("left out: charlie", times=3)
    ip(f"-n {hosts['switch']} link set charlie master hub")
    until(lambda: site.states()["charlie"] == "online", "charlie to be back")
    gate.touch()

    for command in (server, *nodes):
        command.succeeds()
    assert rounds(site.run)[-1]["participants"] == list(NAMES)
    assert len(list(site.folder.glob(f"*.node/runs/{summary(site.run)['run']}/*.safetensors"))) == 3


def test_a_disk_that_is_really_full(site):
    site.run.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", site.run], check=True)
    try:
        site.invite("alpha")
        gate = site.folder / "gate"
        server = site.server("--rounds", 3)
        site.node("alpha", prepare=partial(faults.hold, 2, gate)).says("holding")
        with pytest.raises(OSError, match="No space"):
            (site.run / "ballast").write_bytes(bytes(9 << 20))
        gate.touch()
        server.fails("cannot write", "No space left")
        (site.run / "ballast").unlink()
        site.server("--resume").says("resuming after round 1").succeeds()
        assert [record["round"] for record in rounds(site.run)] == [1, 2, 3]
    finally:
        subprocess.run(["umount", "--lazy", site.run], check=True)
