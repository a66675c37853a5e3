"""The numbers that define every remaining-life model. A run stores them with its statistics."""

from typing import Annotated, Literal

from pydantic import Field

from fedphm.learning.model import Model

Width = Annotated[int, Field(ge=1, le=1024)]


class RulConstants(Model.Constants):
    far: float = 10
    """Standard deviations beyond which a reading or an age is outside the training range."""
    regime_reach: float = 6
    """How far settings may lie from their regime's centre, in its own spread."""
    least_reach: float = 0.1
    """Added to that, in standard deviations of the setting over all regimes."""
    horizon: float = 4
    """Without a cap: the longest life left, in standard deviations above the mean."""
    uncapped: float = 10
    """Without a cap: the horizons at which a forecast stops counting."""
    bands: tuple[float, ...] = (
        *(0.04, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
        *(0.8, 0.88, 0.94, 0.99, 1.04, 1.1, 1.2),
    )
    """The forecasts at which intervals are calibrated, in shares of the horizon."""
    pieces: tuple[int, ...] = (4, 14, 40, 160)
    """The most rows in each kind of partial history. The last has no limit."""
    outputs: Literal[1, 2] = 1
    """1 for a `MeanHead`, or 2 for a `LogisticHead`."""
    members: Width = 1
    """Each of several withholds its own fold of the engines. A single one withholds 15%."""

    shift: float = 0.1
    """Of a `LogisticHead`'s link, in horizons."""
    linked: tuple[float, float] = (0.17, 0.06)
    """About the mean and spread of a linked label, in horizons, by which outputs are scaled."""
    least_scale: float = 0.02
    """Of a `LogisticHead`, in that spread."""
    usual_scale: float = 0.05
    """Of a `MeanHead` before calibration, in horizons."""

    recent: float = 0.09
    """Time scales over which an engine's distance, and its guessed readings, are averaged."""
    unlike: float = 3
    """Times the limit of distance, at which the network has no say left."""
    ignorance: float = 0.25
    """Its weight where the federation has no experience to go by."""
    too_little: float = 0.25
    """Share of the sensors' slow variance. A row that lacks more is not usable."""
    guess: float = 1 / 12
    """What guessing a whole sensor adds to a forecast's scale, as a share of the horizon."""
