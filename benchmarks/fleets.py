"""`trend` with default options on fleets that are not NASA's, beside two pooled rivals.

    python -m benchmarks.fleets [batteries] [filters] [engines]

Every test row is scored, with truth and forecast capped at the set's horizon.
"""

import numpy as np
import pandas as pd

from benchmarks.peers.boosting import boosting
from benchmarks.runs import SEEDS, data, federate, heading, main, row, scratch
from fedphm import load_model


def age_alone(train, test, columns):
    """The mean life left among training units that reached that age."""
    by_age = train.groupby("age")["rul"].mean()
    return np.interp(test["age"], by_age.index, by_age)


def rmse(forecast, true, horizon):
    return float(np.sqrt(np.mean((np.minimum(forecast, horizon) - true) ** 2)))


def report(name, horizon, splits, settings, sensors, seeds=SEEDS, nodes=4):
    """`splits` are (train, test, events), with `life`, `age` and `rul` for the rivals."""
    true = np.concatenate([test["rul"].clip(upper=horizon) for _, test, _ in splits])
    scored, errors, covered = ~np.isnan(true), [], []
    for seed in seeds:
        table = pd.concat(_forecasts(*split, settings, sensors, seed, nodes) for split in splits)[
            scored
        ]
        errors.append(rmse(table["rul"], true[scored], horizon))
        covered.append(
            np.mean(
                (np.minimum(table["rul_low"], horizon) <= true[scored])
                & (true[scored] <= table["rul_high"])
            )
        )
    labelled = [
        (train.dropna(subset="rul").assign(rul=lambda rows: rows["rul"].clip(upper=horizon)), test)
        for train, test, _ in splits
    ]
    rivals = (
        rmse(
            np.concatenate([rival(*pair, settings + sensors) for pair in labelled])[scored],
            true[scored],
            horizon,
        )
        for rival in (age_alone, boosting)
    )
    heading(
        "Set", "Horizon", "RMSE", "Range over seeds", "Coverage", "Age alone", "Pooled boosting"
    )
    row(
        name,
        horizon,
        float(np.mean(errors)),
        f"{min(errors):.1f} to {max(errors):.1f}",
        f"{np.mean(covered):.3f}",
        *rivals,
    )


def _forecasts(train, test, events, settings, sensors, seed, nodes):
    columns = ["unit", "cycle", *settings, *sensors]
    with scratch() as folder:
        train.filter([*columns, "failed"]).to_parquet(folder / "train.parquet")
        options = ["--data", folder / "train.parquet", "--sensors", ",".join(sensors)]
        options += ["--settings", ",".join(settings)] * bool(settings)
        if events is not None:
            events[events["unit"].isin(train["unit"])].to_parquet(folder / "events.parquet")
            options += ["--events", folder / "events.parquet"]
            events = events[events["unit"].isin(test["unit"])]
        federate(folder / "run", *options, "--model", "trend", "--seed", seed, "--nodes", nodes)
        table = load_model(folder / "run").predict(test[columns], all_cycles=True, events=events)
    return test[["unit", "cycle"]].astype({"unit": str}).merge(table, how="left")


def _run_to_failure(name):
    train, test = (pd.read_parquet(data(name) / f"{part}.parquet") for part in ("train", "test"))
    train["rul"] = train.groupby("unit")["cycle"].transform("max") - train["cycle"]
    return [(*(rows.assign(life=rows["unit"], age=rows["cycle"]) for rows in (train, test)), None)]


def batteries():
    splits = _run_to_failure("batteries")
    sensors = list(splits[0][1].loc[:, "voltage_mean":"capacity"])
    report("Batteries", 1000, splits, [], sensors)
    report("Batteries, without capacity", 1000, splits, [], sensors[:-1])


def filters():
    report(
        "Filters",
        600,
        _run_to_failure("filters"),
        ["dust_feed"],
        ["differential_pressure", "flow_rate"],
    )


def engines():
    """Each of four engines is left out in turn, and its failed lives are scored."""
    names = {"ESN": "unit", "Cycles_Since_New": "cycle"}
    rows, events = (
        pd.read_csv(data("phm2025") / f"{n}.csv").rename(columns=names)
        for n in ("readings", "events")
    )
    failures = events[events["event"] == "failure"].eval("at = cycle").sort_values("cycle")
    rows = rows.sort_values("cycle")
    ends, starts = (
        pd.merge_asof(
            rows, failures, on="cycle", by="unit", direction=way, allow_exact_matches=exact
        )["at"].to_numpy()
        for way, exact in (("forward", True), ("backward", False))
    )
    starts = np.nan_to_num(starts)
    rows = rows.assign(
        rul=ends - rows["cycle"], age=rows["cycle"] - starts, life=rows["unit"] * 1e6 + starts
    )
    splits = [
        (rows[rows["unit"] != n], rows[rows["unit"] == n], events) for n in rows["unit"].unique()
    ]
    readings = [column for column in rows if column.startswith("Sensed")]
    report("PHM 2025 engines", 2000, splits, readings[:5], readings[5:], nodes=3)


if __name__ == "__main__":
    main(batteries, filters, engines)
