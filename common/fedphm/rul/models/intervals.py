"""90% intervals around forecasts, calibrated from counts that add up across nodes.

Nodes count the sizes of their errors on engines that the network did not train on. An interval
reaches as far either side of a forecast as nine in ten errors did in like cases: those with a like
forecast and a like amount of history. That keeps coverage near 90% for a fleet that is older, or
less well recorded. It is no guarantee, since an engine's rows are not independent.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array, Arrays

log = logging.getLogger(__name__)

COVERAGE = 0.9

_ERRORS = np.concatenate([[0], np.geomspace(0.004, 1, 48)])  # the bins' edges, in horizons
_BORROWED = 10  # rows' worth of a wider class's errors, so that a thin class leans on it
_MOST_GROUPS = 200
_SAMPLES_AN_ENGINE = 2  # its errors run together for much of its life
_HIGHEST_LEVEL = 0.99


@dataclass(frozen=True)
class Forecast:
    """(rows,) in cycles."""

    raw: Array
    """Before smoothing."""
    rul: Array
    unbounded: Array
    """Before clipping to the cap. The further it is past the cap, the surer the forecast."""


@dataclass(frozen=True)
class ErrorClasses:
    """Rows are alike if they have the same kind of history, and a forecast in the same band."""

    bands: Array
    pieces: Sequence[int]
    horizon: float
    cap: int | None

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.pieces) + 1, len(self.bands), len(_ERRORS) - 1

    def count(
        self,
        fleet: Fleet,
        forecast_for: Callable[[Fleet], Forecast],
        min_rows: int,
        rng: np.random.Generator,
    ) -> Arrays:
        """Histories are cut up in turn to make each kind. No row counts twice within a kind."""
        histogram, edges = np.zeros(self.shape), (self.bands[1:] + self.bands[:-1]) / 2
        for kind, most in enumerate((*self.pieces, None)):
            pieces = fleet
            if most:
                offset = fleet.by_row(rng.integers(most, size=len(fleet.units)))
                pieces = fleet.cut(fleet.seen % most == offset)
            forecast, rows = forecast_for(pieces), self._kinds(pieces) == kind
            error = np.abs(forecast.rul - pieces.labels(self.cap)[0])[rows] / self.horizon
            band = np.digitize(forecast.unbounded[rows] / self.horizon, edges)
            histogram[kind] = [_blurred(error[band == n], min_rows) for n in range(len(self.bands))]
        return {"errors": histogram, "engines": np.array(float(len(fleet.units) * histogram.any()))}

    def interval(
        self, fleet: Fleet, forecast: Forecast, calibration: Arrays
    ) -> tuple[Array, Array]:
        """Each row's lower and upper bound. A bound at the cap means "at least"."""
        reach, kinds = np.ones(len(fleet.cycle)), self._kinds(fleet)
        for kind, by_band in enumerate(calibration.get("reach", ())):
            rows = kinds == kind
            reach[rows] = np.interp(forecast.unbounded[rows] / self.horizon, self.bands, by_band)
        reach *= self.horizon
        return (forecast.rul - reach).clip(0, self.cap), (forecast.rul + reach).clip(0, self.cap)

    def _kinds(self, fleet: Fleet) -> Array:
        """The last kind is a history that starts from new and has most of its cycles."""
        whole = ~fleet.by_row(fleet.partial) & (2 * fleet.seen > fleet.cycle)
        return np.where(whole, len(self.pieces), np.searchsorted(self.pieces[:-1], fleet.seen))


def _blurred(errors: Array, min_rows: int) -> Array:
    """A histogram from which no single error can be read back.

    Sorted errors go in groups of `min_rows` or more, and each group is spread evenly over the span
    that has its mean and variance.
    """
    groups = min(len(errors) // min_rows, _MOST_GROUPS)
    if not groups:
        return np.zeros(len(_ERRORS) - 1)
    errors, starts = np.sort(errors), np.arange(groups) * len(errors) // groups
    sizes = np.diff(starts, append=len(errors))
    mean, square = (np.add.reduceat(errors**power, starts) / sizes for power in (1, 2))
    span = np.sqrt(12 * np.abs(square - mean**2)) + 1e-9
    below = np.clip((_ERRORS[1:-1, None] - mean) / span + 0.5, 0, 1)
    return np.asarray(np.diff(below, axis=0, prepend=0, append=1) @ sizes)


def calibrate(totals: Arrays) -> Arrays:
    """How far intervals reach, by kind and band."""
    histogram, engines = totals["errors"], float(totals["engines"])
    if not (engines and histogram.any()):
        log.warning("too few failed engines to calibrate on: intervals will rule nothing out")
        return {"reach": np.ones(histogram.shape[:2])}
    shares = histogram.sum(axis=(0, 1)) / histogram.sum()
    for errors in (histogram.sum(axis=0), histogram):
        shares = (errors + _BORROWED * shares) / (errors.sum(axis=-1, keepdims=True) + _BORROWED)
    # An allowance for a small sample, which is one of engines rather than of rows.
    level = min(COVERAGE * (1 + 1 / (_SAMPLES_AN_ENGINE * engines)), _HIGHEST_LEVEL)
    reach = np.apply_along_axis(
        lambda bins: np.interp(level, np.cumsum([0, *bins]), _ERRORS), -1, shares
    )
    return {"reach": reach}
