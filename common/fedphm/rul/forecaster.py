"""From histories to forecasts: the one path that nodes, the server and `predict` all take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedphm.network import Network
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.scaling import Scaling
from fedphm.rul.smoother import smooth
from fedphm.sums import Array, Arrays


@dataclass(frozen=True)
class Forecast:
    """(rows,) in cycles."""

    raw: Array
    rul: Array


@dataclass(frozen=True)
class Forecaster:
    config: RulConfig
    stats: Arrays

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.from_stats(self.stats)

    def inputs(self, fleet: Fleet) -> Array:
        """(rows, inputs) in float32."""
        scaling = self.scaling
        columns = [
            scaling.sensor_scores(fleet),
            scaling.settings.apply(fleet.settings),
            scaling.cycle.apply(fleet.cycle),
        ]
        return np.column_stack(columns).astype(np.float32)

    def forecast(self, fleet: Fleet, inputs: Array, network: Network) -> Forecast:
        cap = self.config.label_cap
        raw = self.scaling.label.undo(network.infer(inputs)[0, :, 0].astype(np.float64))
        smoothed = smooth(fleet, raw, self.stats["gains"], healthy=cap)
        return Forecast(np.clip(raw, 0, cap), np.clip(smoothed, 0, cap))
