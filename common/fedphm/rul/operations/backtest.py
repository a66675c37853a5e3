"""How a model would have served an airline in the past, beside the rule that goes by age alone."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from fedphm.errors import DataError
from fedphm.io.parallel import in_parallel
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.forecast_table import cycle_rows
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.distribution import COVERAGE
from fedphm.rul.operations.drift import Drift, sensor_drift
from fedphm.rul.operations.replay import outcome_weights, replay, withheld_lives, withholds
from fedphm.rul.operations.urgency import URGENT, usual_horizon
from fedphm.source import Source
from fedphm.types import Array

PREMATURE = 2
"""Times its horizon: an engine that outlasts a warning by more has had a false alarm."""


class Record(BaseModel):
    """Of one way to forecast. A figure is null where the records cannot tell."""

    warned: int = Field(description="Failures whose first warning came, and was not false.")
    median_lead: float | None = Field(description="Life left at those warnings.")
    shortest_lead: float | None
    false_alarms: int = Field(description="Lives that outlasted a warning by twice its horizon.")
    rmse: float | None
    coverage: float | None = Field(description="How often the 90% interval held the truth.")

    @classmethod
    def of(cls, truth: pd.DataFrame, said: pd.DataFrame, lead: Array, within: float) -> Self:
        def mean(values: pd.Series[float] | pd.Series[bool]) -> float | None:
            known = truth["weight"].any()
            return float(np.average(values, weights=truth["weight"])) if known else None

        squared = mean((said["rul"] - truth["capped"]) ** 2)
        early = said["warns"] & (truth["left"] > PREMATURE * within)
        lead = lead[(lead > 0) & (lead <= PREMATURE * within)]
        return cls(
            warned=len(lead),
            median_lead=float(np.median(lead)) if len(lead) else None,
            shortest_lead=float(lead.min()) if len(lead) else None,
            false_alarms=truth["life"][early].nunique(),
            rmse=squared and squared**0.5,
            coverage=mean(truth["capped"].between(said["low"], said["high"])),
        )


class Failure(BaseModel):
    unit: str
    cycle: float
    lead: float | None = Field(description="Life left at the first warning; null if none came.")
    age_only_lead: float | None


class Backtest(BaseModel):
    """A warning is a chance of one half or more of failing `within` so many cycles or days."""

    within: float
    age_limit: float = Field(description="The age at which age alone warns.")
    time_unit: str
    in_sample: bool = Field(description="The model cannot tell which engines it trained on.")
    simulated: bool
    lives: int = Field(description="Those that were replayed.")
    trained_on: int = Field(description="Lives left out, since every network may have seen them.")
    forecast: Record
    age_only: Record
    failures: list[Failure]
    drift: list[Drift]


def past_records(trained: TrainedRulModel, source: Source) -> Fleet:
    """What a node would train on, or else histories that say nothing of their ends."""
    try:
        return trained.read_training(source)
    except DataError:
        return trained.read(source)  # which refuses in its turn if the fault is another


def backtest(
    trained: TrainedRulModel, fleet: Fleet, source: Source, within: float | None = None
) -> Backtest:
    model = trained.model
    within = usual_horizon(model) if within is None else within
    trained.check_terms([within])
    if not (lives := np.flatnonzero(withheld_lives(model, fleet))).size:
        raise DataError(
            f"the model withheld none of the engines of {source.name}, so none can be replayed; "
            "a `trend` model can replay every engine"
        )
    _ = trained.network  # built once, before threads share it
    parts = in_parallel(
        lambda at: _replayed(trained, fleet.take(at), at, within), fleet.batches(lives), "replaying"
    )
    truth, forecast, age_only = (
        pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)
    )
    truth["weight"] = outcome_weights(truth["capped"].to_numpy(), truth["exact"].to_numpy())

    failed = lives[fleet.known[lives]]
    lead, lead_by_age = (
        (truth["left"] * said["warns"]).groupby(truth["life"]).max()[failed].to_numpy()
        for said in (forecast, age_only)
    )
    ends = fleet.cycle[fleet.last] + fleet.origin + fleet.left
    return Backtest(
        within=within,
        age_limit=_age_limit(model, within),
        time_unit=model.time_unit,
        in_sample=not withholds(model),
        simulated=trained.simulated or source.simulated,
        lives=len(lives),
        trained_on=len(fleet.units) - len(lives),
        forecast=Record.of(truth, forecast, lead, within),
        age_only=Record.of(truth, age_only, lead_by_age, within),
        failures=[
            Failure(unit=unit, cycle=end, lead=own or None, age_only_lead=by_age or None)
            for unit, end, own, by_age in zip(
                fleet.units[failed], ends[failed], *np.nan_to_num([lead, lead_by_age]), strict=True
            )
        ],
        drift=sensor_drift(model, fleet, source.columns),
    )


def _age_limit(model: RulModel, within: float) -> float:
    """The limit that warns of the most failures in time, and so is age alone at its best."""
    table = model.life_table
    lasting = table.survival(np.zeros(()), table.ages)
    in_time = lasting * (1 - table.survival(table.ages, PREMATURE * within))
    return round(float(table.ages[in_time.argmax()]))


def _replayed(
    trained: TrainedRulModel, fleet: Fleet, lives: Array, within: float
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """At each cycle: the truth, what the model said, and what age alone did."""
    rows = cycle_rows(fleet)
    forecast = replay(trained, fleet, rows).forecast
    by_age, cap = forecast.age_only, forecast.cap
    capped, exact = fleet.labels(cap)
    truth = {"life": fleet.by_row(lives), "left": fleet.labels(None)[0]}
    truth |= {"capped": capped, "exact": exact}

    def said(mean: Array, low: Array, high: Array, warns: Array) -> pd.DataFrame:
        return pd.DataFrame({"rul": mean, "low": low, "high": high, "warns": warns})

    low, high = (by_age.life_at(np.array(0.5 + s * COVERAGE / 2)).clip(0, cap) for s in (1, -1))
    return (
        pd.DataFrame(truth).iloc[rows],
        said(forecast.mean, *forecast.interval(), forecast.risk(within) >= URGENT),
        said(by_age.moments(cap)[0], low, high, by_age.age >= _age_limit(trained.model, within)),
    )
