"""A new model against the one in use, on an airline's engines that neither trained on."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.operations.replay import outcome_weights, replay, withheld_lives, withholds
from fedphm.source import Source
from fedphm.types import Array

FEWEST_FAILURES = 5
"""With fewer, an airline's own engines cannot tell two models apart."""
_TOLERATED = 1.05  # times the error in use: two runs on the same data differ by as much
_CONFIDENCE = 0.95
_MOST_ROWS = 150_000  # of failed lives, and as many of the others


@dataclass(frozen=True)
class Challenge:
    """Errors are RMSEs of life left, counted up to the lower of the two caps."""

    new: float
    in_use: float
    worse: bool
    """By more than is tolerated, and more than the choice of engines could explain."""
    engines: int
    failures: int


def challenge(new: TrainedRulModel, in_use: TrainedRulModel, source: Source) -> Challenge | None:
    """None if the engines that both withheld have had too few failures."""
    models = new, in_use
    fleets = [new.read_training(source)] * 2
    if _columns(new) != _columns(in_use):
        fleets[1] = in_use.read_training(source)
    in_use.model.check_phases(fleets[1].phase)
    if not np.array_equal(fleets[0].units, fleets[1].units):
        return None  # an export came between the two readings
    fair = withheld_lives(new.model, fleets[0]) & withheld_lives(in_use.model, fleets[0])
    if (fleets[0].known & fair).sum() < FEWEST_FAILURES:
        return None

    lives, stands_for = _sample(fleets[0], fair)
    cap = min(each.model.cap or each.model.horizon for each in models)
    (new_errors, weights), (old_errors, old_weights) = (
        _errors(model, fleet.take(lives), stands_for, cap)
        for model, fleet in zip(models, fleets, strict=True)
    )
    # An engine's errors go together, so chance is judged from engine to engine.
    engine = np.unique(fleets[0].units[lives], return_inverse=True)[1]
    new_errors, old_errors = new_errors / weights.sum(), old_errors / old_weights.sum()
    excess = np.bincount(engine, new_errors - _TOLERATED**2 * old_errors)
    weights = np.bincount(engine, weights) / weights.sum()
    engines = max(2, int(np.count_nonzero(weights)))
    spread = math.sqrt(np.square(excess - weights * excess.sum()).sum() * engines / (engines - 1))
    return Challenge(
        new=math.sqrt(new_errors.sum()),
        in_use=math.sqrt(old_errors.sum()),
        worse=bool(excess.sum() > stdtrit(engines - 1, _CONFIDENCE) * spread),
        engines=len(weights),
        failures=int(fleets[0].known[lives].sum()),
    )


def _columns(trained: TrainedRulModel) -> object:
    return trained.model.config.settings, trained.model.config.sensors


def _sample(fleet: Fleet, fair: Array) -> tuple[Array, Array]:
    """Some of the `fair` lives, and how many each stands for. Rare failures are all kept."""
    stands_for = np.zeros(len(fair))
    for alike in (np.flatnonzero(fair & fleet.known), np.flatnonzero(fair & ~fleet.known)):
        stride = min(fleet.lengths[alike].sum() // _MOST_ROWS, len(alike) // 50) + 1
        stands_for[alike[::stride]] = stride
    return np.flatnonzero(stands_for), stands_for[stands_for > 0]


def _errors(
    trained: TrainedRulModel, fleet: Fleet, stands_for: Array, cap: float
) -> tuple[Array, Array]:
    """(lives,) the weighted sum of squared errors, and of the weights."""
    left, exact = fleet.labels(cap)
    weights = outcome_weights(left, exact, fleet.by_row(stands_for))
    rows = np.flatnonzero(weights)
    rows = rows[:: len(rows) // (2 * _MOST_ROWS) + 1]
    forecast = replay(trained, fleet, rows).forecast

    def by_life(values: Array | float) -> Array:
        return np.bincount(fleet.life[rows], weights[rows] * values, len(fleet.units))

    errors = by_life(np.square(np.minimum(forecast.mean, cap) - left[rows]))
    if not withholds(trained.model):
        # It may have learnt these engines by heart, but its intervals were set on withheld ones.
        expected = by_life(forecast.network.moments(cap)[1])
        errors = max(errors, expected, key=np.sum)
    return errors, by_life(1.0)
