"""What all remaining-life models share: one path from histories to forecasts and intervals."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

import numpy as np
from pydantic import Field

from fedphm.learning.model import Model, NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.evaluation.metrics import ERROR_SCHEMA, error_metrics
from fedphm.rul.models.examples import ErrorCounts, FleetExamples
from fedphm.rul.models.intervals import ErrorClasses, Forecast, calibrate
from fedphm.rul.preprocessing.pooled_stats import (
    CellMoments,
    OverallMoments,
    RegimeMoments,
    pool_scaling,
)
from fedphm.rul.preprocessing.scaling import Scaling, Scores
from fedphm.types import Array, Arrays, Metrics

if TYPE_CHECKING:
    from torch import Tensor

    from fedphm.learning.network import Network

Width = Annotated[int, Field(ge=1, le=1024)]


@dataclass(frozen=True)
class RulModel(Model):
    """A subclass gives `name`, `defaults`, `inputs` and `module`, whose output is the z-score of
    the life left, as (rows, 1) or (members, rows, 1)."""

    config: RulConfig
    queries: ClassVar[tuple[type[Query[Any]], ...]] = (
        OverallMoments,
        CellMoments,
        RegimeMoments,
        ErrorCounts,
    )
    validation_schema = ERROR_SCHEMA
    smooths: ClassVar[bool] = False

    class Constants(Model.Constants):
        far: float = 10
        """Standard deviations beyond which a reading or an age is outside the training range."""
        regime_reach: float = 6
        """How far settings may lie from their regime's centre, in its own spread."""
        least_reach: float = 0.1
        """Added to that, in standard deviations of the setting over all regimes."""
        horizon: float = 4
        """Without a cap: the longest life left, in standard deviations above the mean."""
        bands: tuple[float, ...] = (
            *(0.04, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
            *(0.8, 0.88, 0.94, 0.99, 1.04, 1.1, 1.2),
        )
        """The forecasts at which intervals are calibrated, in shares of the horizon."""
        pieces: tuple[int, ...] = (4, 14, 40, 160)
        """The most rows in each kind of partial history. The last has no limit."""

    @abstractmethod
    def inputs(self, fleet: Fleet, scores: Scores) -> Array:
        """(rows, inputs) in float32."""

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.from_stats(self.stats)

    @property
    def horizon(self) -> float:
        """The longest remaining life that the model can speak of."""
        label = self.scaling.label
        return float(self.config.label_cap or label.mean + self.constants.horizon * label.scale)

    def pool_stats(self, pool: Pool) -> Arrays:
        return pool_scaling(pool, self.config)

    def examples(self, node: NodeData[Fleet]) -> FleetExamples:
        return FleetExamples(self, node)

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """RMSE. A label that is only a lower bound costs nothing once the forecast is above it."""
        return cast("Tensor", self.errors(outputs, targets).norm())

    def errors(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """(members, rows), whose squares add up to the mean square."""
        label, exact = targets[:, 0], targets[:, 1]
        error = outputs.view(-1, len(label)) - label
        return error.mul(exact.maximum(error.detach() < 0) / len(label) ** 0.5)

    def validation_metrics(self, sums: Arrays) -> Metrics | None:
        return error_metrics(sums, self.config.label_cap)

    def error(self, validation: Metrics) -> float:
        return float(validation["rmse"])

    def calibrate(self, pool: Pool, weights: Array) -> Arrays:
        return calibrate(pool(ErrorCounts(weights, np.array(self.error_classes.shape))))

    def inputs_of(self, fleet: Fleet) -> Array:
        return self.inputs(fleet, self.scaling.scores(fleet))

    def forecast(self, fleet: Fleet, inputs: Array, network: "Network") -> Forecast:
        """The mean of the network's members."""
        outputs = network.infer(inputs).reshape(-1, len(inputs))
        return self.finish(fleet, outputs.mean(axis=0, dtype=np.float64))

    def finish(self, fleet: Fleet, outputs: Array) -> Forecast:
        raw = self.scaling.label.undo(outputs)
        smoothed, cap = self.smooth(fleet, raw), self.config.label_cap
        return Forecast(np.clip(raw, 0, cap), np.clip(smoothed, 0, cap), smoothed)

    def smooth(self, fleet: Fleet, raw: Array) -> Array:
        return raw

    @property
    def error_classes(self) -> ErrorClasses:
        bands, pieces = np.array(self.constants.bands), self.constants.pieces
        return ErrorClasses(bands, pieces, self.horizon, self.config.label_cap)
