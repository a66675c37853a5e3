import pandas as pd
import pytest

from airline import Served, model, records, write_node
from fedphm_client import ledger
from fedphm_client.deliveries import keep_model
from harness import starter

ODD_IDS = {61: "007", 62: "<img src=x onerror=alert(1)>", 63: "=1+1", 64: "A/B ?#&%2F"}
EGT = "<b>EGT</b>"


@pytest.fixture(scope="session")
def airline(tmp_path_factory):
    """A served node with dates, events, its own names, and three engines whose feed is blank.

    Tests must not change it.
    """
    folder, fleet = tmp_path_factory.mktemp("airline"), records("overhauls", "dates-and-cycles")
    rows, events = fleet.test.drop(columns="rul"), fleet.test_events.drop(columns="time")
    to_go = rows.groupby("unit")["cycle"].transform("max") - rows["cycle"]
    rows["time"] = pd.Timestamp("2026-03-01") - pd.to_timedelta(to_go * 12, "h")
    rows.loc[rows["unit"].isin([70, 71, 72]) & (to_go < 30), rows.filter(like="sensor").columns] = (
        None
    )
    for table in (rows, events):
        table["unit"] = table["unit"].map(lambda unit: ODD_IDS.get(unit, f"ESN-{unit}"))
    events.to_csv(folder / "events.csv", index=False)
    rows = rows.rename(columns={"sensor_4": EGT})
    node = write_node(folder, rows, events="events.csv", columns={"sensor_4": EGT})
    keep_model(node, "good", model().to_bytes())
    keep_model(node, "bad", model("bad").to_bytes())
    ledger.record(node.folder, "train", b"x" * 1500, {"update": model().weights}, run="good")
    with starter(folder) as start, pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDPHM_CACHE", str(folder / "cache"))
        served = Served(start, "acme.toml")
        patch.undo()
        served.start, served.folder = start, folder
        yield served
        assert "Traceback" not in served.command.err
