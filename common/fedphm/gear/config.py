"""The options of the gear task."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from fedphm.config import Commas, RunConfig

FOLDS = 5
MAX_FEATURES = 1024
CHALLENGE_LEVELS = tuple(range(11))
SUMMARIES = (
    "min",
    "q05",
    "q25",
    "median",
    "q75",
    "q95",
    "max",
    "mean_abs",
    "skewness",
    "kurtosis",
    "zero_crossings",
)

Method = Literal["ordinal", "cluster", "seen"]


class GearConfig(RunConfig):
    for_prediction = (
        *RunConfig.for_prediction,
        *("holdout", "fold", "levels", "grader", "width", "features", "speed_column"),
        *("torque_column", "channels", "sample_rate", "settle", "segment", "lags"),
    )

    task: str = "gear"
    partition: Literal["modulo", "speed"] = "modulo"
    holdout: str = Field(
        "recording",
        description="The test split of shared gear data: recording, condition, level=N or none.",
    )
    fold: int = Field(0, ge=0, lt=FOLDS, description="Which fifth --holdout withholds, 0 to 4.")
    levels: Annotated[tuple[Annotated[int, Field(ge=0, le=99)], ...], Commas] = Field(
        CHALLENGE_LEVELS,
        min_length=2,
        max_length=32,
        description="Every pitting level that can occur, seen or not.",
    )
    grader: Method = Field(
        "ordinal", description="How unseen levels are found; `seen` never answers one."
    )
    false_alarms: float = Field(
        0.01, gt=0, lt=0.5, description="Share of seen-level recordings that may be called unseen."
    )
    width: int = Field(64, ge=4, le=512, description="Units in each hidden layer, for gear.")

    features: Annotated[tuple[str, ...], Commas] = Field(
        ("A_*", "B_*", "C_*", "feature_*"),
        min_length=1,
        description="Patterns for a table's feature columns.",
    )
    speed_column: str = Field("rpm", description="A manifest's or table's column of shaft speed.")
    torque_column: str = Field("torque", description="Its column of torque or load.")

    channels: int = Field(3, ge=1, le=16, description="Vibration columns in a recording.")
    sample_rate: float = Field(20_480, gt=0, le=1e8, description="Samples a second.")
    settle: float = Field(0.05, ge=0, le=3600, description="Seconds dropped from each start.")
    segment: int = Field(1000, ge=32, le=1_000_000, description="Samples in a segment.")
    lags: int = Field(55, ge=1, description="The longest lag of the correlations, in samples.")

    @field_validator("holdout")
    @classmethod
    def _check_holdout(cls, holdout: str) -> str:
        if not re.fullmatch(r"recording|condition|none|level=[0-9]{1,2}", holdout):
            raise ValueError("choose recording, condition, level=N or none")
        return holdout

    @field_validator("levels")
    @classmethod
    def _sort_levels(cls, levels: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(levels)) < len(levels):
            raise ValueError("name each level once")
        return tuple(sorted(levels))

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        if self.lags >= self.segment:
            raise ValueError(f"--lags {self.lags} must be below --segment {self.segment}")
        pairs = self.channels * (self.channels - 1) // 2
        count = self.channels * (len(SUMMARIES) + self.lags) + pairs * (2 * self.lags + 1)
        if count > MAX_FEATURES:
            raise ValueError(
                f"--channels {self.channels} with --lags {self.lags} makes {count} features, "
                f"and the limit is {MAX_FEATURES}; lower --lags"
            )
        return self

    @property
    def withheld_level(self) -> int | None:
        _, _, level = self.holdout.partition("=")
        return int(level) if level else None

    @property
    def settling_samples(self) -> int:
        return round(self.settle * self.sample_rate)
