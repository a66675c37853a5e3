"""What the API answers. The pages show the same objects."""

import datetime as dt
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fedphm.rul.check import DataReport
from fedphm.rul.operations.backtest import Backtest
from fedphm.rul.operations.planning import Period
from fedphm.rul.operations.urgency import Status
from fedphm_client.catalogue import Listed
from fedphm_client.state import NodeState


class Problem(BaseModel):
    detail: str


class ModelName(BaseModel):
    run: str = Field(description="The run that trained it.")
    name: str
    task: str
    date: dt.datetime
    simulated: bool = Field(description="Whether it trained on simulated data.")
    time_unit: str | None = Field(None, description="What life is counted in: cycles or days.")
    horizon: float | None = Field(None, description="The furthest that it looks ahead.")


class Named(BaseModel):
    model: ModelName


class Answer(Named):
    read_at: dt.datetime = Field(description="When the data behind this was last found readable.")
    fault: str | None = Field(description="Why it has not been since. These are the last figures.")


class Driver(BaseModel):
    sensor: str
    moved: float = Field(description="From healthy, in its own units, corrected for conditions.")
    cost: float = Field(description="The life that the forecast would gain if it had not.")


class Point(BaseModel):
    cycle: float
    rul: float = Field(description="Life left, in the model's time unit.")
    rul_low: float
    rul_high: float
    note: str = Field(description="As `fedphm predict` prints it.")
    date: dt.date | None = None


class Engine(Point):
    """Also has `risk_N` for each horizon N that was asked for."""

    model_config = ConfigDict(extra="allow")

    unit: str
    rul_date: dt.date | None = Field(None, description="When `rul` runs out, at the recent use.")
    risk: float = Field(description="The chance of failing within the first horizon.")
    status: Status
    in_doubt: bool = Field(description="The forecast cannot be taken at its word.")
    silent_days: int | None = Field(description="Set if its rows stop well before the fleet's.")
    drivers: list[Driver]


class Forecasts(Named):
    within: list[float]
    engines: list[Engine]


class Engines(Answer, Forecasts):
    pass


class Event(BaseModel):
    cycle: float
    event: Literal["failure", "overhaul", "suspected overhaul", "maintenance"]


class Survival(BaseModel):
    within: float
    chance: float = Field(description="Of lasting longer.")


class Sensor(BaseModel):
    """In its own units, corrected for conditions, from the fleet's healthy median."""

    sensor: str
    level: float | None = Field(description="Averaged over recent rows; null if it has none.")
    normal_low: float = Field(description="Nine in ten healthy readings lie within these.")
    normal_high: float


class EngineDetail(Answer, Engine):
    history: list[Point] = Field(description="Evenly thinned if it is long.")
    events: list[Event]
    survival: list[Survival]
    sensors: list[Sensor]


class PlannedPeriod(Period):
    ends: float = Field(description="From now, in `counted_in`.")
    ends_on: dt.date | None
    due: list[str] = Field(description="The engines that are as likely as not to be off by then.")


class Schedule(BaseModel):
    counted_in: Literal["cycles", "days"]
    period: float
    turnaround: float | None
    starts_on: dt.date | None
    periods: list[PlannedPeriod]


class Plan(Answer, Schedule):
    pass


class Grades(Named):
    recordings: list[dict[str, Any]] = Field(
        description="sample_id, level, kind, confidence, and p_LEVEL for each level trained on."
    )


class Recordings(Answer, Grades):
    pass


class Sent(BaseModel):
    """The ledger's entries of one run, or of none."""

    run: str | None
    first: dt.datetime
    last: dt.datetime
    messages: int = 0
    bytes: int = 0
    masked: int = Field(0, description="Messages whose numbers secure aggregation hid.")
    unmasked: int = Field(0, description="Messages with numbers that the server could read.")
    refusals: int = 0


class Node(BaseModel):
    name: str
    state: NodeState
    models: list[Listed]
    sent: list[Sent]


class Review(BaseModel):
    """The slow part of what tells whether to trust the forecasts."""

    check: DataReport | None = None
    backtest: Backtest | None = None
    faults: dict[str, str] = Field({}, description="Why a part is missing, by its name.")


class Trust(Answer):
    node: Node | None
    review: Review | None = Field(description="Null while it is being worked out.")
