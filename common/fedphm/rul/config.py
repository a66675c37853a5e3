"""The options of the remaining-life task."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fedphm.config import Commas, RunConfig

MAX_REGIMES = 32

CMAPSS_SETTINGS = ("setting_1", "setting_2", "setting_3")
CMAPSS_SENSORS = tuple(f"sensor_{number}" for number in range(1, 22))
CMAPSS_COLUMNS = ("unit", "cycle", *CMAPSS_SETTINGS, *CMAPSS_SENSORS)
# The sensors that trend with wear, as chosen by Rosero, Silva and Ribeiro (2020).
PAPER_SENSORS = tuple(f"sensor_{n}" for n in (2, 3, 4, 7, 8, 9, 11, 12, 13, 14, 15, 17, 20, 21))


class RulConfig(RunConfig):
    for_prediction = (*RunConfig.for_prediction, "labels", "cap", "settings", "sensors")

    partition: Literal["modulo", "lifespan"] = "modulo"
    labels: Literal["piecewise", "linear"] = Field(
        "piecewise", description="Remaining life capped at --cap, or uncapped."
    )
    cap: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="Life left beyond which an engine is healthy (default: from the data).",
    )
    regimes: int | None = Field(
        None, ge=1, le=MAX_REGIMES, description="Operating regimes (default: found from the data)."
    )
    settings: Annotated[tuple[str, ...], Commas] = Field(
        CMAPSS_SETTINGS, max_length=16, description="Columns that set the operating regime."
    )
    sensors: Annotated[tuple[str, ...], Commas] = Field(
        PAPER_SENSORS, min_length=1, max_length=256, description="Columns that the model reads."
    )

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        columns = ["unit", "cycle", "time", "phase", "failed", "rul", *self.settings, *self.sensors]
        for column in columns:
            if columns.count(column) > 1:
                raise ValueError(f"--settings and --sensors: the name {column} is taken already")
        return self
