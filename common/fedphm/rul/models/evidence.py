"""All that a forecast takes from a fleet's records, and how far that can be relied on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from fedphm.rul.models.calibration import history_kinds
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array

if TYPE_CHECKING:
    from fedphm.rul.models.base import RulModel

_STALE = 0.015  # time scales without a usable row, from which that is worth a note


@dataclass(frozen=True)
class Evidence:
    """For some rows of a fleet. A forecast for each starts from its life's last usable row."""

    usable: ScaledFleet
    inputs: Array
    """The network's: of all of `usable` for a model that smooths, and else one for each row."""
    input_units: Array
    """The engine of each input."""
    outputs_at: Array
    """(rows,) where each row's input is."""
    informed: Array
    """(rows,) whether there is a usable row to start from."""
    elapsed: Array
    """(rows,) cycles since that row."""
    age: Array
    kind: Array
    """(rows,) of history, as `Calibration` tells them apart."""
    gap: Array
    """(rows,) the mean gap between the usable rows so far, as a multiple of the usual one."""
    guessed: Array
    """(rows,) `ScaledFleet.guessed`, averaged over recent rows."""
    novelty: Array
    """(rows,) from 0 for an engine like those in training, to 1 for one far from them."""
    too_old: Array
    """(rows,) by what share, up to 1, the engine is older than any that has been watched."""
    time_scale: float

    @classmethod
    def of(cls, model: RulModel, fleet: ScaledFleet, rows: Array) -> Self:
        source = fleet.latest(fleet.usable, rows)
        informed = source >= 0
        kept = fleet.usable.copy()
        kept[0] |= not kept.any()  # the network needs some row, though nothing will rest on it
        usable = fleet if kept.all() else fleet.thin(kept)
        at = (np.cumsum(kept) - 1)[source].clip(0)
        needed = np.arange(len(usable.cycle)) if model.smooths else at

        guessed, recent = np.zeros(len(at)), model.constants.recent * model.time_scale
        if usable.guessed.any():
            guessed = usable.average(usable.guessed[:, None], recent, at)[0][:, 0]
        distance = model.covariance.distance(usable, recent, at) / model.covariance.limit
        return cls(
            usable,
            model.inputs(usable, needed),
            usable.units[usable.life[needed]],
            at if model.smooths else np.arange(len(at)),
            informed,
            (fleet.cycle[rows] - fleet.cycle[source]) * informed,
            fleet.cycle[rows],
            history_kinds(usable, model.constants.pieces, model.usual_gap)[at],
            usable.mean_gaps(at) / model.usual_gap,
            guessed,
            np.minimum(np.log(distance.clip(1)) / np.log(model.constants.unlike), 1) * informed,
            np.clip(fleet.cycle[rows] / model.life_table.oldest - 1, 0, 1),
            model.time_scale,
        )

    @property
    def stale(self) -> Array:
        return np.asarray(~self.informed | (self.elapsed > _STALE * self.time_scale))

    def weights(self, trust: float, ignorance_at_most: Array, warns: Array) -> tuple[Array, Array]:
        """Of the network and of ignorance. An unlike engine keeps half of a warning."""
        fresh = np.exp(-np.square(self.elapsed / self.time_scale)) * self.informed
        ignorance = ignorance_at_most * np.maximum(self.novelty, self.too_old**2)
        return trust * fresh * (1 - self.novelty / (1 + warns)) * (1 - ignorance), ignorance
