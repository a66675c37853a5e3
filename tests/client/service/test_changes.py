"""`fedphm serve` as its data and its model come, change and break."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from airline import Served, model, records, write_node
from fedphm import load_model
from fedphm.gear.data.simulator import simulate_gearbox
from fedphm_client.deliveries import keep_model
from harness import until

PAGES = ("", "planning", "trust", "engine?unit=1")


def flying(engines):
    return records().train.query("unit <= @engines and cycle <= 140").drop(columns="failed")


def test_a_first_model_new_data_a_broken_export_and_a_new_model_need_no_restart(fedphm, tmp_path):
    node = write_node(tmp_path, flying(3))
    served = Served(fedphm, "acme.toml", token="a chosen token")

    def units():
        return len(served.json("api/engines")["engines"])

    assert "holds no model" in served.get("api/engines").json()["detail"]
    assert all("holds no model" in served.get(page).raise_for_status().text for page in PAGES)
    assert "fedphm_forecasts_current 0" in served.get("metrics").text
    assert not node.folder.exists()

    keep_model(node, "good", model().to_bytes())
    until(lambda: served.get("api/engines").is_success, "the first model")
    write_node(tmp_path, flying(5))
    until(lambda: units() == 5, "the new data")

    good = served.json("api/engines")
    (tmp_path / "engines.csv").write_text("unit,cycle\n1,never\n")
    kept = until(lambda: (answer := served.json("api/engines"))["fault"] and answer, "the fault")
    assert kept["engines"] == good["engines"]
    assert "engines.csv" in kept["fault"]
    assert all("These figures are from" in served.get(page).text for page in PAGES)
    assert served.json("api/engines")["read_at"] == kept["read_at"]

    write_node(tmp_path, flying(4))
    keep_model(node, "other", model("other", seed=1, cap=150).to_bytes())
    until(lambda: served.json("api/engines")["model"]["run"] == "other", "the new model")
    assert (units(), served.json("api/engines")["fault"]) == (4, None)
    assert "a chosen token" not in served.command.out + served.command.err
    assert "Traceback" not in served.command.err


@pytest.mark.slow
def test_a_database_is_read_again(fedphm, tmp_path):
    def export(engines):
        with closing(sqlite3.connect(tmp_path / "engines.db")) as database:
            flying(engines).to_sql("trend", database, if_exists="replace", index=False)

    export(2)
    (tmp_path / "model.safetensors").write_bytes(model().to_bytes())
    served = Served(fedphm, ".", "--data", "sqlite:///engines.db", "--query", "trend")
    assert len(served.json("api/engines")["engines"]) == 2
    export(3)
    until(lambda: len(served.json("api/engines")["engines"]) == 3, "the new rows")


def test_odd_fleets_have_every_page(fedphm, tmp_path):
    """One engine has failed, one has a single row, one no readings, and one stopped reporting."""
    rows = records().train.query(
        "unit == 1 or (unit == 2 and cycle == 1) or (2 < unit < 6 and cycle < 90)"
    )
    rows = rows.assign(failed=(rows["unit"] == 1) * 1)
    rows.loc[rows["unit"] == 3, rows.filter(like="sensor").columns] = np.nan
    behind = (
        rows.groupby("unit")["cycle"].transform("max") - rows["cycle"] + 40 * (rows["unit"] == 4)
    )
    rows["time"] = pd.Timestamp("2026-01-01") - pd.to_timedelta(behind, "D")
    keep_model(write_node(tmp_path, rows), "good", model().to_bytes())
    served = Served(fedphm, "acme.toml")

    engines = {
        e["unit"]: (e["status"], e["silent_days"]) for e in served.json("api/engines")["engines"]
    }
    assert [engines[unit] for unit in "1345"] == [
        ("failed", None),
        ("check", None),
        ("check", 40),
        ("healthy", None),
    ]
    assert "The newest row is" in served.get("planning").text
    each = [
        f"{page}{unit}"
        for unit in engines
        for page in ("engine?sensor=sensor_2&unit=", "api/engines/")
    ]
    for path in ("api/trust", *PAGES, "fleet.csv", "metrics", "?sort=rul_date&reverse=true", *each):
        served.get(path).raise_for_status()


def test_a_folder_of_runs_is_served_on_its_latest_runs_own_data(fedphm, fleet):
    fedphm("serve", "runs").fails("runs is no model", "fedphm demo")
    fedphm("run", "--data", fleet, "--out", "runs/demo", "--nodes", 1, "--rounds", 3).succeeds()
    assert len(Served(fedphm, "runs").json("api/engines")["engines"]) == 28
    fedphm("serve", "runs", "--data", "absent.csv").fails("absent.csv")


def test_a_gear_model_serves_its_grades_and_opens_no_file_that_a_request_names(fedphm, tmp_path):
    simulate_gearbox(tmp_path / "gears", recordings=28, seed=1)
    options = "--task", "gear", "--nodes", 1, "--width", 8, "--rounds", 1, "--holdout", "none"
    fedphm("run", "--data", "gears", "--out", "run", *options).succeeds()
    recording = next((tmp_path / "gears").rglob("V*_*N_*.txt"))
    served = Served(fedphm, "run", "--data", recording)

    (grade,) = served.json("api/recordings")["recordings"]
    assert grade["kind"] == load_model(tmp_path / "run").grade(recording)["kind"][0]
    speed, torque = recording.stem[1:].replace("N", "").split("_")[:2]
    conditions = {"speed": speed, "torque": torque}
    posted = served.post("api/predict", params=conditions, content=recording.read_bytes()).json()
    assert posted["recordings"] == [grade | {"sample_id": "1"}]
    assert all(served.get(page).is_success for page in ("", "trust", "metrics", "api/trust"))

    manifest = f"file,rpm,torque\n{recording},{speed},{torque}\n"
    assert "may not name files" in served.post("api/predict", content=manifest).json()["detail"]
