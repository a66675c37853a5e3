"""Unlike fleets, and a death at each exchange of their run in turn."""

from functools import partial

import numpy as np
import pytest

import faults
from deployment import NAMES
from engines import as_frame, shares, training_fleet
from fedphm import load_model
from harness import rounds, summary, until

OPTIONS = ("--rounds", 2, "--local-epochs", 4, "--wait", 60, "--dashboard", "off")
MODES = ("--no-secure-aggregation", "--secure-aggregation")


@pytest.fixture
def unlike(site, fleet):
    """alpha and bravo fly in one regime, and charlie in all six."""
    for name, share in zip(NAMES, shares(training_fleet(fleet), 3), strict=True):
        frame = as_frame(share)
        site.give(name, frame if name == "charlie" else frame[frame["setting_1"] < 5])
    return site


def run_with_death(site, mode, victim, number):
    """Whoever dies is started again at once, as by a supervisor. Returns the servers."""
    out = f"{victim}-{number}"
    fault = partial(faults.die_at_exchange, number if victim == "server" else None)
    fault = partial(faults.in_turn, faults.skip_report, fault)
    servers = [site.server(*OPTIONS, mode, out=out, prepare=fault).says("waiting up to")]
    die = partial(faults.die_at_message, number)
    nodes = {name: site.node(name, prepare=die if name == victim else None) for name in NAMES}
    resume = partial(site.server, "--resume", *OPTIONS, out=out, prepare=faults.skip_report)
    if victim == "server":
        assert servers[0].wait() == -9
        servers.append(resume())
    elif victim:
        assert nodes[victim].wait() == -9
        nodes[victim] = site.node(victim)
    if "did not reach" in servers[-1].succeeds().err:
        servers.append(resume().succeeds())

    run, model = summary(site.folder / out)["run"], site.folder / out / "model.safetensors"
    for name, node in nodes.items():
        assert node.running, node.err
        assert site.models(name)[run] == model.read_bytes()
        assert not (site.folder / f"{name}.node/snapshot").exists()
        node.kill()
    return site.folder / out, servers


def check_deaths(site, fleet, mode, victims, choose):
    whole, (server,) = run_with_death(site, mode, None, 0)
    unbroken, exchanges = load_model(whole), len(server.out.split())
    assert len(unbroken.stats["regimes/mean"]) == 6
    error = unbroken.evaluate(fleet)["all_cycles"]["rmse"]
    for victim in victims:
        for number in choose(range(1, exchanges + 1)):
            out, servers = run_with_death(site, mode, victim, number)
            model, case = load_model(out), (victim, number, servers[0].err)
            for name, value in unbroken.stats.items():
                np.testing.assert_allclose(model.stats[name], value, 1e-7, 1e-9, err_msg=str(case))
            if all(len(record["participants"]) == 3 for record in rounds(out)):
                assert np.array_equal(model.weights, unbroken.weights), case
            else:
                assert f"{victim} is left out" in servers[0].err, case
                ratio = model.evaluate(fleet)["all_cycles"]["rmse"] / error
                print(victim, number, f"missed a round: {ratio:.2f} times the error")
                assert ratio < 1.25, case
    print(f"{mode}: {exchanges} exchanges")


@pytest.mark.parametrize("mode", MODES)
def test_a_death_while_statistics_are_pooled_changes_nothing(unlike, fleet, mode):
    check_deaths(unlike, fleet, mode, ["charlie"], lambda numbers: [numbers[len(numbers) // 2]])


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("victim", [*NAMES, "server"])
@pytest.mark.parametrize("mode", MODES)
def test_a_death_at_any_exchange_leaves_a_good_model(unlike, fleet, mode, victim):
    check_deaths(unlike, fleet, mode, [victim], list)


def test_a_node_that_stays_away_is_pooled_without_and_then_waits_for_the_next_run(unlike):
    site, gate = unlike, unlike.folder / "gate"
    alpha, bravo = site.node("alpha", prepare=partial(faults.hold, 1, gate)), site.node("bravo")
    for node in (alpha, bravo, site.node("charlie", prepare=partial(faults.die_at_message, 6))):
        node.says("cannot reach")
    server = site.server("--rounds", 3, "--wait", 4).says("the sums of charlie are missing")
    alpha.says("holding")
    charlie = site.node("charlie").says("connected")
    gate.touch()
    server.succeeds()

    assert len(load_model(site.run).stats["regimes/mean"]) == 1
    assert all(record["participants"] == ["alpha", "bravo"] for record in rounds(site.run))
    assert "charlie was in 0 of 3 rounds" in server.err
    for log in (server.err, charlie.err):
        assert "came after this run's statistics were pooled" in log
        assert "Check the units" not in log
    assert not site.models("charlie")

    site.server("--rounds", 1, out="next").succeeds()
    assert rounds(site.folder / "next")[0]["participants"] == list(NAMES)
    until(lambda: site.models("charlie"), "charlie's model")
