"""What all remaining-life models share: one path from histories to a distribution of life left."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from fedphm.errors import DataError
from fedphm.learning.model import Model, NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.evaluation.validation import VALIDATION_SCHEMA, validation_metrics
from fedphm.rul.models.calibration import Calibration
from fedphm.rul.models.closing import CLOSING_QUERIES, calibrate
from fedphm.rul.models.constants import RulConstants
from fedphm.rul.models.distribution import AgeOnly, Forecast, Logistic, link
from fedphm.rul.models.evidence import Evidence
from fedphm.rul.models.examples import FleetExamples
from fedphm.rul.models.folds import NO_FOLD, FoldCounts, id_fractions, pool_salt
from fedphm.rul.models.heads import LogisticHead, MeanHead
from fedphm.rul.preprocessing.covariance import Covariance
from fedphm.rul.preprocessing.lifetimes import LifeTable
from fedphm.rul.preprocessing.pipeline import PREPROCESSING_QUERIES, pool_preprocessing
from fedphm.rul.preprocessing.scaling import ScaledFleet, Scaling
from fedphm.types import Array, Arrays, Metrics, unnest

if TYPE_CHECKING:
    from torch import Tensor

    from fedphm.learning.network import Network


_NASA_LIFE = 200
_WIDER_WHEN_OLD = 1.5  # added to the factor on the scale, at twice the age of any engine watched


class Uncalibrated(NamedTuple):
    """What the network says of some rows."""

    distribution: Logistic
    band: Array
    """Each row's place among the bands of forecasts."""
    unsmoothed: Array
    disagreement: Array


@dataclass(frozen=True)
class RulModel(Model):
    """A subclass gives `name`, `defaults`, `inputs` and `module`.

    The module's output is (rows, outputs) or (members, rows, outputs), as its head reads it.
    """

    config: RulConfig
    queries: ClassVar[tuple[type[Query[Any]], ...]] = (
        *PREPROCESSING_QUERIES,
        FoldCounts,
        *CLOSING_QUERIES,
    )
    validation_schema = VALIDATION_SCHEMA
    smooths: ClassVar[bool] = False
    benchmark_cap: ClassVar[int] = 125
    """The literature's cap for this model on NASA's files."""

    Constants: ClassVar[type[RulConstants]] = RulConstants

    @abstractmethod
    def inputs(self, fleet: ScaledFleet, at: Array) -> Array:
        """(at, …) in float32, for the rows `at`. Every row is usable, and has all its readings."""

    def smooth(self, fleet: ScaledFleet, medians: Array) -> Array:
        """For a model that `smooths`."""
        return medians

    # What was pooled

    def pool_stats(self, pool: Pool) -> Arrays:
        stats = pool_preprocessing(pool, self.config, self.stats)
        return stats | {"fold_salt": pool_salt(pool, self.members, self.withheld_share)}

    def chosen_options(self) -> dict[str, Any]:
        return {"cap": int(self.stats["cap"])} if self.stats else {}

    def learned_from(self) -> dict[str, Any]:
        counted = {name: int(count) for name, count in unnest("counted", self.stats).items()}
        return counted | {"time_unit": self.time_unit} if counted else {}

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.from_stats(self.stats)

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance(**unnest("covariance", self.stats))

    @cached_property
    def life_table(self) -> LifeTable:
        return LifeTable(**unnest("lives", self.stats))

    @property
    def cap(self) -> int | None:
        return int(self.stats["cap"]) if self.config.labels == "piecewise" else None

    @property
    def horizon(self) -> float:
        """The longest remaining life that the model can speak of."""
        label = self.scaling.label
        return float(self.cap or label.mean + self.constants.horizon * label.scale)

    @property
    def limit(self) -> float:
        """Where a forecast stops counting."""
        return float(self.cap or self.constants.uncapped * self.horizon)

    @property
    def time_scale(self) -> float:
        """About how long wear takes to show. Every memory is a share of it."""
        return float(self.stats["time_scale"])

    @property
    def usual_gap(self) -> float:
        """Cycles from one row to the next in the federation's records."""
        return float(self.stats["usage/gap"])

    @property
    def time_unit(self) -> str:
        return "days" if self.stats["in_days"] else "cycles"

    @property
    def score_unit(self) -> float:
        """What stands for one cycle in NASA's score: itself, for lives about as long as NASA's."""
        ratio = self.life_table.typical_life / _NASA_LIFE
        return 1 if 0.5 <= ratio <= 3 else round(ratio, 2)

    # Training

    @cached_property
    def head(self) -> MeanHead:
        kind = MeanHead if self.constants.outputs == 1 else LogisticHead
        return kind(self.scaling.label, self.cap, self.horizon, self.constants)

    @property
    def members(self) -> int:
        return int(self.constants.members)

    @property
    def withheld_share(self) -> float:
        return 1 if self.members > 1 else 0.15

    def folds(self, units: Array, salt: int | None = None) -> Array:
        """(lives,) the member that does not train on each engine, or `NO_FOLD`."""
        salt = int(self.stats["fold_salt"]) if salt is None else salt
        place = id_fractions(units, self.config.seed, salt) / self.withheld_share
        return np.asarray(np.where(place < 1, place * self.members, NO_FOLD), int)

    def split_like(self, other: Model) -> Self:
        stats = {name: self.stats[name] for name in self.stats.keys() - {"fold_salt"}}
        return self.with_stats(
            stats | {n: other.stats[n] for n in other.stats.keys() & {"fold_salt"}}
        )

    def examples(self, node: NodeData[Fleet]) -> FleetExamples:
        return FleetExamples(self, node)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.head.loss(outputs, targets)

    def validation_metrics(self, sums: Arrays) -> Metrics | None:
        metrics = validation_metrics(sums, self.cap)
        if metrics and self.head.states_mean:  # it has no distribution until it is calibrated
            metrics |= {"log_score": None, "age_only_log_score": None}
        if metrics and not self.learned_from():  # its life table was assumed, not counted
            metrics |= {"age_only_rmse": None, "age_only_log_score": None}
        return metrics and metrics | {"time_unit": self.time_unit}

    def error(self, validation: Metrics) -> float:
        return float(validation["rmse" if self.head.states_mean else "log_score"])

    def calibrate(self, pool: Pool, weights: Array) -> Arrays:
        return calibrate(pool, self, weights)

    # Forecasting

    def scale(self, fleet: Fleet) -> ScaledFleet:
        if fleet.in_days != self.stats["in_days"]:
            needed = (
                "a time column and no cycle column" if self.stats["in_days"] else "a cycle column"
            )
            raise DataError(
                f"the model counts life in {self.time_unit}, so the data needs {needed}"
            )
        if self.stats["lacks_settings"]:
            fleet = replace(fleet, settings=np.zeros_like(fleet.settings))
        elif fleet.lacks_settings:
            names = ", ".join(self.config.settings)
            raise DataError(f"the data has none of the settings that the model needs: {names}")
        return self.covariance.fill(self.scaling.apply(fleet), self.constants.too_little)

    def check_phases(self, phases: Array) -> None:
        """Of a whole fleet, since some of its engines may have only phases that are unknown."""
        known = self.scaling.conditions.phases
        if known.size and not np.isin(phases, known).any():
            raise DataError("the data has no phase that the model knows; name them as in training")

    def usable(self, fleet: Fleet) -> ScaledFleet:
        """The scaled rows that a network can learn from."""
        scaled = self.scale(fleet)
        return scaled if scaled.usable.all() else scaled.thin(scaled.usable)

    def outputs(self, network: Network, inputs: Array, folds: Array | None = None) -> Array:
        """(members, rows, outputs), or with `folds` (rows,) only that member's of each row."""
        if folds is None or self.members == 1:
            return (
                network.infer(inputs).reshape(-1, len(inputs), self.constants.outputs).astype(float)
            )
        outputs = np.empty((1, len(inputs), self.constants.outputs))
        for fold in np.unique(folds):
            outputs[:, folds == fold] = network.infer(inputs[folds == fold], member=int(fold))
        return outputs

    def own_distribution(
        self, evidence: Evidence, network: Network, folds: Array | None = None
    ) -> Uncalibrated:
        outputs, at = self.outputs(network, evidence.inputs, folds), evidence.outputs_at
        raw = self.head.median(outputs)
        median, bands = self.smooth(evidence.usable, raw)[at], self.constants.bands
        band = np.interp(median / self.horizon, bands, np.arange(len(bands)))
        own = self.head.distribution(median, outputs[:, at], evidence.elapsed)
        return Uncalibrated(own, band, raw[at], self.head.disagreement(outputs[:, at]))

    def forecast(
        self,
        evidence: Evidence,
        network: Network,
        calibration: Arrays,
        folds: Array | None = None,
    ) -> Forecast:
        """Without a `calibration`, as during training, it is the network's alone."""
        own, band, raw, disagreement = self.own_distribution(evidence, network, folds)
        stated = own.location if self.head.states_mean else None
        age_only, trust = AgeOnly(self.life_table, evidence.age), 1.0
        weights = np.ones(len(band)), np.zeros(len(band))
        if calibration:
            own, trust = (
                Calibration(**calibration).apply(own, evidence.kind, band, evidence.gap),
                float(calibration["trust"]),
            )
            # A guessed reading may be off, and move the forecast as a true one of that size would.
            spread = link(self.horizon, own.shift) * self.constants.guess
            scale = np.sqrt(own.scale**2 + disagreement**2 + evidence.guessed * spread**2)
            own = replace(own, scale=scale * (1 + _WIDER_WHEN_OLD * np.sqrt(evidence.too_old)))
            median, by_age = (each.life_at(np.array(0.5)) for each in (own, age_only))
            # Ignorance makes room for an early failure, and must not put off one that is near.
            ignorance = self.constants.ignorance * np.clip(median / self.horizon, 0, 1) ** 2
            weights = evidence.weights(trust, ignorance, warns=median < by_age)
        cap = self.limit
        return Forecast(own, age_only, *weights, self.horizon, cap, stated, raw.clip(0, cap))
