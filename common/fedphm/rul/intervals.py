"""90% intervals around forecasts, calibrated from counts that add up across nodes.

Nodes count the sizes of their errors on engines that the network did not train on. An interval
reaches as far either side of a forecast as nine in ten errors did in like cases: those with a like
forecast and a like amount of history. This is Mondrian conformal prediction (Vovk et al., 2005) on
a histogram. Comparing like with like keeps coverage right for a fleet that is older, or less well
recorded, than the one that calibrated it.
"""

import logging
from collections.abc import Callable

import numpy as np

from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import Forecast
from fedphm.sums import Array, Arrays, Schema, counts, per_row

log = logging.getLogger(__name__)

COVERAGE = 0.9

# Forecasts and errors are in shares of the model's horizon.
_BANDS = np.array([0.04, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.94, 0.99, 1.04, 1.1, 1.2])
_ERRORS = np.concatenate([[0], np.geomspace(0.004, 1, 48)])  # the edges of the bins
_PIECES = (4, 14, 40, 160)  # the most rows in each kind of partial history; the last has no limit
_WHOLE = len(_PIECES)  # the kind of a history that starts from new and has most of its cycles
_BORROWED = 10  # rows' worth of a wider class's errors, so that a thin class leans on it
_MOST_GROUPS = 200
_SAMPLES_AN_ENGINE = 2  # its errors run together for much of its life
_HIGHEST_LEVEL = 0.99

ERROR_COUNTS: Schema = {
    "errors": per_row(_WHOLE + 1, len(_BANDS), len(_ERRORS) - 1, high=1),
    "engines": counts(),
}


def count_errors(
    fleet: Fleet,
    forecast_for: Callable[[Fleet], Forecast],
    cap: int | None,
    horizon: float,
    min_rows: int,
    rng: np.random.Generator,
) -> Arrays:
    """A node's `ERROR_COUNTS`, for engines whose failure is known.

    Its histories are cut up in turn to make each kind. No row counts twice within a kind.
    """
    histogram = np.zeros(ERROR_COUNTS["errors"].shape)
    for kind, most in enumerate((*_PIECES, None)):
        pieces = fleet
        if most:
            offset = fleet.by_row(rng.integers(most, size=len(fleet.units)))
            pieces = fleet.cut(fleet.seen % most == offset)
        forecast, rows = forecast_for(pieces), _kinds(pieces) == kind
        error = np.abs(forecast.rul - pieces.labels(cap)[0])[rows] / horizon
        band = np.digitize(forecast.unbounded[rows] / horizon, (_BANDS[1:] + _BANDS[:-1]) / 2)
        histogram[kind] = [_blurred(error[band == each], min_rows) for each in range(len(_BANDS))]
    return {"errors": histogram, "engines": np.array(float(len(fleet.units) * histogram.any()))}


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
    # The conformal allowance for a small sample, which is one of engines rather than of rows.
    level = min(COVERAGE * (1 + 1 / (_SAMPLES_AN_ENGINE * engines)), _HIGHEST_LEVEL)
    reach = np.apply_along_axis(
        lambda bins: np.interp(level, np.cumsum([0, *bins]), _ERRORS), -1, shares
    )
    return {"reach": reach}


def interval(
    fleet: Fleet, forecast: Forecast, calibration: Arrays, cap: int | None, horizon: float
) -> tuple[Array, Array]:
    """Each row's lower and upper bound. A bound at the cap means "at least"."""
    reach, kinds = np.ones(len(fleet.cycle)), _kinds(fleet)
    for kind, by_band in enumerate(calibration.get("reach", ())):
        rows = kinds == kind
        reach[rows] = np.interp(forecast.unbounded[rows] / horizon, _BANDS, by_band)
    reach *= horizon
    return np.clip(forecast.rul - reach, 0, cap), np.clip(forecast.rul + reach, 0, cap)


def _kinds(fleet: Fleet) -> Array:
    whole = ~fleet.by_row(fleet.partial) & (2 * fleet.seen > fleet.cycle)
    return np.where(whole, _WHOLE, np.searchsorted(_PIECES[:-1], fleet.seen))
