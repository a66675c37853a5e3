"""From histories to forecasts: the one path that nodes, the server and `predict` all take."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from fedphm.network import Architecture, Network
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.scaling import FAR, Scaling, Scores, Standard
from fedphm.rul.smoother import smooth
from fedphm.rul.trend import feature_count, trend_features
from fedphm.rul.wear import wear_signals
from fedphm.sums import Array, Arrays, unnest

MEMBERS = 5
_HIDDEN = (48, 48)
_OLDEST = 4  # standard deviations of the training cycles: an older engine counts as that old


@dataclass(frozen=True)
class Forecast:
    """(rows,) in cycles."""

    raw: Array
    """Before smoothing."""
    rul: Array
    unbounded: Array
    """Before clipping to the cap. The further it is past the cap, the surer the forecast."""


@dataclass(frozen=True)
class Forecaster(ABC):
    config: RulConfig
    stats: Arrays

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.from_stats(self.stats)

    @property
    def horizon(self) -> float:
        """The longest remaining life that the model can speak of."""
        label = self.scaling.label
        return float(self.config.label_cap or label.mean + 4 * label.scale)

    @property
    @abstractmethod
    def architecture(self) -> Architecture: ...

    @abstractmethod
    def inputs(self, fleet: Fleet, scores: Scores | None = None) -> Array:
        """(rows, inputs) in float32. Pass the fleet's `scores` if they are at hand."""

    def forecast(self, fleet: Fleet, inputs: Array, network: Network) -> Forecast:
        """The mean of the network's members."""
        return self.finish(fleet, network.infer(inputs)[:, :, 0].mean(axis=0, dtype=np.float64))

    def finish(self, fleet: Fleet, outputs: Array) -> Forecast:
        raw = self.scaling.label.undo(outputs)
        smoothed, cap = self._smooth(fleet, raw), self.config.label_cap
        return Forecast(np.clip(raw, 0, cap), np.clip(smoothed, 0, cap), smoothed)

    def _smooth(self, fleet: Fleet, raw: Array) -> Array:
        return raw


class PaperForecaster(Forecaster):
    """The 18-10-1 on each row alone, and a Kalman filter along each history."""

    @property
    def architecture(self) -> Architecture:
        inputs = len(self.config.sensors) + len(self.config.settings) + 1
        return Architecture((inputs, 10, 1), torch.sigmoid)

    def inputs(self, fleet: Fleet, scores: Scores | None = None) -> Array:
        scaling = self.scaling
        columns = [
            (scores or scaling.scores(fleet)).sensors,
            scaling.settings.apply(fleet.settings).clip(-FAR, FAR),
            scaling.cycle.apply(fleet.cycle).clip(-FAR, FAR)[:, None],
        ]
        return np.hstack(columns, dtype=np.float32)

    def _smooth(self, fleet: Fleet, raw: Array) -> Array:
        return smooth(fleet, raw, self.stats["gains"], healthy=self.config.label_cap)


class TrendForecaster(Forecaster):
    """Small networks on each engine's trends, each trained without a different fold of engines."""

    @property
    def architecture(self) -> Architecture:
        inputs = feature_count(self.stats["mixtures"].shape[-1])
        return Architecture((inputs, *_HIDDEN, 1), torch.nn.functional.silu, members=MEMBERS)

    def features(self, fleet: Fleet, scores: Scores | None = None) -> Array:
        """The inputs before they are standardized."""
        scores = scores or self.scaling.scores(fleet)
        signals = wear_signals(scores, self.stats["mixtures"])
        oldest = float(self.scaling.cycle.undo(np.array(_OLDEST)))
        return trend_features(fleet, signals, scores.usable, self.config.cap, oldest)

    def inputs(self, fleet: Fleet, scores: Scores | None = None) -> Array:
        features, standard = self.features(fleet, scores), Standard(**unnest("trend", self.stats))
        features -= standard.mean.astype(np.float32)
        features /= standard.scale.astype(np.float32)
        return features.clip(-FAR, FAR, out=features)


def forecaster_for(config: RulConfig, stats: Arrays) -> Forecaster:
    return (TrendForecaster if config.model == "trend" else PaperForecaster)(config, stats)
