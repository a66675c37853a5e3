"""A simulated fleet's records as an airline would keep them, troubles and all."""

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.rul.config import CMAPSS_SENSORS, CMAPSS_SETTINGS
from fedphm.rul.data.simulator import engine
from fedphm.rul.data.simulator.service import MOVED_BY, fly
from fedphm.rul.data.simulator.troubles import Trouble
from fedphm.source import mark_simulated

DEAD_SENSOR = "sensor_11"
LACKING = ["sensor_4", "sensor_11"]
LONG = 40
"""Under `long-lives`, the cycles from one row to the next."""

_SENSORS = list(CMAPSS_SENSORS)
_READINGS = [*CMAPSS_SETTINGS, *CMAPSS_SENSORS]
# The columns that a test engine loses, and for how many of its last flights.
_OUTAGES = {
    Trouble.BLANK_FEED: (_SENSORS, 30),
    Trouble.FROZEN_FEED: (_READINGS, 30),
    Trouble.BLANK_SETTING: (["setting_2"], 30),
    Trouble.DEAD_SENSOR: ([DEAD_SENSOR], 60),
}


@dataclass(frozen=True)
class SimulatedRecords:
    train: pd.DataFrame
    """Engines 1 to n. It has a `failed` column unless `events` tells the failures."""
    test: pd.DataFrame
    """As many more, cut short. `rul` is on every row of an engine's latest life."""
    events: pd.DataFrame
    """Of the training engines. Empty without `overhauls` or `washes`."""
    test_events: pd.DataFrame
    lives: pd.DataFrame
    """The truth: each life's `unit`, `first` and `last` cycle, `fault`, and the `sensors` moved."""

    def write(self, folder: Path) -> None:
        """Each table that has rows, but for the truth, as a CSV file."""
        folder.mkdir(parents=True, exist_ok=True)
        mark_simulated(folder)
        for name in ("train", "test", "events", "test_events"):
            if len(table := getattr(self, name)):
                table.to_csv(folder / f"{name.replace('_', '-')}.csv", index=False)


def simulate_records(
    *troubles: str, engines: int = engine.ENGINES, seed: int = 0
) -> SimulatedRecords:
    """A fleet with all of `troubles`. For one seed, what they do not touch is the same."""
    engine.check_size(engines)
    has, rng = set(map(Trouble, troubles)), np.random.default_rng(seed)
    flights = [fly(n, has, seed, to_failure=n <= engines) for n in range(1, 2 * engines + 1)]
    train = _watched(pd.concat(flights[:engines], ignore_index=True), has)
    test = _with_outages(pd.concat(flights[engines:], ignore_index=True), has)
    train, test = _recorded(train, has, rng), _recorded(test, has, rng)

    lives = pd.concat([train, test]).groupby(["unit", "life"])
    truth = lives.agg(first=("cycle", "min"), last=("cycle", "max"), fault=("fault", "first"))
    truth = truth.reset_index("unit").reset_index(drop=True)

    when = ["time"] if Trouble.DATES in has else [c for c in ("cycle", "time") if c in train]
    columns = ["unit", *when, *(["phase"] if Trouble.PHASES in has else []), *_READINGS]
    events, test_events = (_events(rows, has)[["unit", *when, "event"]] for rows in (train, test))
    if not has & {Trouble.OVERHAULS, Trouble.WASHES}:
        train["failed"] = (_at_end(train, "rul") == 0).astype(int)
    test["rul"] = test["rul"].where(test["life"] == _at_end(test, "life"))
    return SimulatedRecords(
        train=train.filter([*columns, "failed"]),
        test=test[[*columns, "rul"]],
        events=events,
        test_events=test_events,
        lives=truth.assign(sensors=truth["fault"].map(MOVED_BY)),
    )


def _at_end(rows: pd.DataFrame, column: str) -> pd.Series:
    return rows.groupby("unit")[column].transform("last")


def _on_one_node(rows: pd.DataFrame) -> pd.Series:
    """The engines that one node of four holds under the `modulo` partition."""
    return rows["unit"] % 4 == 0


def _watched(rows: pd.DataFrame, has: Set[Trouble]) -> pd.DataFrame:
    """The part of the training engines' histories that has happened so far."""
    until = _at_end(rows, "cycle")
    if Trouble.YOUNG in has:
        until = until.clip(upper=int(until.groupby(rows["unit"]).first().quantile(1 / 3)))
    if Trouble.ONE_FAILING_NODE in has:
        until = until.where(_on_one_node(rows), until / 3)
    if Trouble.NO_FAILURES in has:
        until = until / 2
    return rows[rows["cycle"] <= until].reset_index(drop=True)


def _with_outages(rows: pd.DataFrame, has: Set[Trouble]) -> pd.DataFrame:
    for trouble, (columns, flights) in _OUTAGES.items():
        if trouble in has:
            out = rows["cycle"] > (_at_end(rows, "cycle") - flights).clip(lower=10)
            rows.loc[out, columns] = np.nan
            if trouble is Trouble.FROZEN_FEED:
                rows[columns] = rows[columns].ffill()
    return rows


def _recorded(rows: pd.DataFrame, has: Set[Trouble], rng: np.random.Generator) -> pd.DataFrame:
    """The flights as the airline's systems write them down."""
    if Trouble.PHASES in has:
        takeoff = rows.assign(phase="takeoff", event="")
        hotter = 60 * engine.NOISE + engine.noise(len(rows), rng)
        takeoff[_SENSORS] = (takeoff[_SENSORS] + hotter).round(4)
        rows = pd.concat([takeoff, rows.assign(phase="cruise")])
        rows = rows.sort_index(kind="stable").reset_index(drop=True)
    if Trouble.LONG_LIVES in has:
        rows = rows.assign(cycle=(rows["cycle"] - 1) * LONG + 1, rul=rows["rul"] * LONG)
    if has & {Trouble.DATES, Trouble.DATES_AND_CYCLES}:
        hours_apart = 24 if Trouble.DATES in has else 24 // (2 + rows["unit"] % 3)
        hours = 24 * (rows["unit"] * 11 % 365) + hours_apart * rows["cycle"]
        rows["time"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(hours, "h")
    if Trouble.PLACEHOLDERS in has:
        values = rows[_SENSORS].to_numpy()
        kind = rng.integers(1500, size=values.shape)
        rows[_SENSORS] = np.select(
            [kind == 0, kind == 1, kind == 2], [-9999, 0, 40 * values], values
        )
    if Trouble.LACKS_SENSORS in has:
        rows.loc[_on_one_node(rows), LACKING] = np.nan
    return rows


def _events(rows: pd.DataFrame, has: Set[Trouble]) -> pd.DataFrame:
    told = (rows["event"] != "") & bool(has & {Trouble.OVERHAULS, Trouble.WASHES})
    if Trouble.UNMARKED_OVERHAULS in has:
        told &= (rows["event"] == "wash") | (rows["life"] == _at_end(rows, "life"))
    return rows[told].reset_index(drop=True)
