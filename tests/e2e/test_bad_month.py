"""Three months of a federation, in the second of which one member mislabels its engines."""

import json

import pytest

from airline import mislabelled, records
from fedphm import load_model


@pytest.mark.parametrize("secure", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_honest_airline_keeps_a_good_model_throughout(site, tmp_path, secure):
    fleet = records(engines=90)
    fleet.test.to_csv(tmp_path / "test.csv")
    # Alpha has failures enough to judge by, and bravo has three.
    engines = {"alpha": range(1, 38), "bravo": range(38, 41), "careless": range(41, 91)}
    site.run_options(model="trend", secure_aggregation=secure, local_epochs=10)
    for name in engines:
        site.start("invite", "home", name, "--out", f"{name}.toml").succeeds()
        site.edit(name, data={"path": f"{name}.csv"})

    def error(model):
        return load_model(model).evaluate(tmp_path / "test.csv")["all_cycles"]["rmse"]

    delivered, used, verdicts = [], {"alpha": [], "bravo": []}, {}
    for month in (1, 2, 3):
        for name, own in engines.items():
            rows = fleet.train[
                fleet.train["unit"].isin(own[: len(own) - (3 - month) * (len(own) > 3)])
            ]
            rows = mislabelled(rows, own[:20]) if (name, month) == ("careless", 2) else rows
            rows.to_csv(tmp_path / f"{name}.csv", index=False)
        server = site.start(
            "server", "home", "--out", f"month-{month}", "--nodes", 3, "--rounds", 12
        )
        nodes = [site.node(name, "--once") for name in engines]
        for command in (*nodes, server):
            command.succeeds()
        assert ("is rejected" in nodes[0].err) == (month == 2)
        delivered.append(error(tmp_path / f"month-{month}"))
        for name in used:
            models = json.loads(site.start("models", f"{name}.toml", "--json").succeeds().out)
            (run,) = (each["run"] for each in models if each["in_use"])
            used[name].append(error(tmp_path / f"{name}.node/runs/{run}"))
            verdicts[name] = [
                (each["verdict"]["accepted"], each["verdict"]["basis"]) for each in models
            ]

    assert delivered[1] > 1.3 * max(delivered[0], delivered[2])
    assert used["alpha"] == used["bravo"] == [delivered[0], delivered[0], delivered[2]]
    assert verdicts["alpha"][1:] == [(False, "own"), (True, "own")]
    assert verdicts["bravo"][1:] == [(False, "federation"), (True, "federation")]
