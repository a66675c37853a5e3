"""The ways in which a fleet in service differs from NASA's."""

from enum import StrEnum
from typing import NoReturn

from fedphm.errors import ConfigError


class Trouble(StrEnum):
    """docs/check.md describes each."""

    PLAIN = "plain"
    LONG_LIVES = "long-lives"
    CONTINUOUS = "continuous"
    DUTY = "duty"
    YOUNG = "young"
    ONE_FAILING_NODE = "one-failing-node"
    NO_FAILURES = "no-failures"
    PLACEHOLDERS = "placeholders"
    BLANK_FEED = "blank-feed"
    FROZEN_FEED = "frozen-feed"
    BLANK_SETTING = "blank-setting"
    DEAD_SENSOR = "dead-sensor"
    LACKS_SENSORS = "lacks-sensors"
    OVERHAULS = "overhauls"
    UNMARKED_OVERHAULS = "unmarked-overhauls"
    WASHES = "washes"
    DATES = "dates"
    DATES_AND_CYCLES = "dates-and-cycles"
    PHASES = "phases"

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise ConfigError(f"--trouble {value} is unknown; choose from {', '.join(cls)}")
