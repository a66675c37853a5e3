"""Proxies, and links on which one message takes longer than any timeout."""

from contextlib import ExitStack
from functools import partial

import pytest

import faults
import harness
from deployment import NAMES
from fedphm.gear.data.simulator import simulate_gearbox
from harness import free_port, rounds, summary
from network import HttpProxy, Relay, SocksProxy

NO_PROXIES = dict.fromkeys(("https_proxy", "all_proxy", "no_proxy"), "")


def through(url, exempt="[::1],example.org"):
    return NO_PROXIES | {"https_proxy": url, "no_proxy": exempt}


def test_nodes_go_through_proxies_and_say_what_is_wrong_with_one(site):
    site.invite(*NAMES)
    with HttpProxy(site.port) as http, SocksProxy(site.port) as socks:
        wrong = site.node("alpha", env=through(http.url.replace("secret", "hunter2")))
        assert "hunter2" not in wrong.fails("407", "name and password").err
        site.node("alpha", env=through("socks4://127.0.0.1:1")).fails("HTTPS_PROXY", "socks5://")
        site.node("alpha", env=through(closed := f"127.0.0.1:{free_port()}")).says(
            f"cannot reach the proxy {closed}"
        ).kill()

        site.node("alpha", env=through(http.url)).says("502 Bad Gateway), as is usual")
        site.node("bravo", env=through(f"socks5://127.0.0.1:{socks.port}"))
        site.node("charlie", env=through(closed, exempt="[::1], 127.0.0.0/8"))
        site.server("--rounds", 1).succeeds()
    assert rounds(site.run)[0]["participants"] == list(NAMES)
    assert min(http.carried["up"], socks.carried["up"]) > 10_000


@pytest.mark.parametrize("seconds", [12, pytest.param(45, marks=pytest.mark.slow)])
def test_a_transfer_that_is_moving_is_alive(site, monkeypatch, seconds):
    """The request and the reply each take that long, and neither is sent twice."""
    monkeypatch.setattr(harness, "PATIENCE", 200)
    site.invite("alpha")
    heavy = partial(faults.pad, "train", size := seconds * 125_000)
    with Relay(site.port, delay=0.01, rate=1e6) as link:
        site.edit("alpha", server={"address": f"127.0.0.1:{link.port}"})
        site.node("alpha", prepare=heavy)
        server = site.server("--rounds", 1, prepare=heavy).succeeds()
    assert "left out" not in server.err
    assert size < min(link.carried.values()) < max(link.carried.values()) < size + 900_000


def test_a_request_that_is_lost_on_its_way_is_sent_again(site):
    site.invite("alpha")
    heavy = partial(faults.pad, "train", 1_000_000)
    with Relay(site.port, rate=4e6) as link:
        site.edit("alpha", server={"address": f"127.0.0.1:{link.port}"})
        site.node("alpha", prepare=heavy)
        server = site.server("--rounds", 1, prepare=heavy)
        harness.until(lambda: link.carried["down"] > 400_000, "the download")
    with Relay(site.port, port=link.port):
        server.succeeds()
    assert "left out" not in server.err


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("options", [("--model", "trend"), ("--task", "gear")], ids=lambda o: o[1])
def test_a_secure_run_finishes_through_a_proxy_at_a_megabit(site, monkeypatch, options):
    monkeypatch.setattr(harness, "PATIENCE", 1500)
    if "gear" in options:
        simulate_gearbox(gearbox := site.folder / "gearbox", recordings=84, seed=1)
        site.data = gearbox
    site.invite(*NAMES, of=3)
    with ExitStack() as stack:
        links = [stack.enter_context(HttpProxy(site.port, delay=0.2, rate=1e6)) for _ in NAMES]
        for name, link in zip(NAMES, links, strict=True):
            site.node(name, env=through(link.url))
        server = site.server(*options, "--secure-aggregation", "--rounds", 2).succeeds()
    print(server.err, "bytes carried for one node:", links[0].carried)
    assert "left out" not in server.err
    assert all(summary(site.run)["run"] in site.models(name) for name in NAMES)
