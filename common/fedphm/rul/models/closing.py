"""What nodes are asked of the final weights: are they sound, how wide, and how far to trust."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fedphm.errors import ConfigError
from fedphm.learning.model import no_sums
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, counts, per_row
from fedphm.rul.evaluation.metrics import MAX_ERROR
from fedphm.rul.models.calibration import (
    Calibration,
    count_residuals,
    fit_spread,
    history_kinds,
    residual_schema,
)
from fedphm.rul.models.examples import FleetExamples
from fedphm.types import Array, Arrays

if TYPE_CHECKING:
    from fedphm.rul.models.base import RulModel

log = logging.getLogger(__name__)

_CONSTANT = 0.002  # a spread of the outputs, in standard deviations of the label
_DIVERGED = 50  # standard deviations of the label, for the root mean square of the outputs
_TRUSTED = 0.7  # a member that earns this weight earns its ensemble all of it


@dataclass(frozen=True)
class ResidualCounts(Query[FleetExamples]):
    """Histories are cut up in turn to make each kind. No row counts twice within a kind."""

    weights: Array
    shape: Array
    """(kinds, bands)"""

    def schema(self) -> Schema:
        return residual_schema(*self.shape) | {"failures": counts()}

    def answer(self, node: FleetExamples) -> Arrays:
        model, fleet, rng = node.model, node.withheld, node.node.rng("residuals")
        network, sums = model.network(self.weights), no_sums(self.schema())
        for kind, most in enumerate((*model.constants.pieces, None) if node.sample else ()):
            pieces = fleet
            if most:
                offset = fleet.by_row(rng.integers(most, size=len(fleet.units)))
                pieces = fleet.cut(fleet.seen % most == offset)
            if found := node.evidence(
                pieces, history_kinds(pieces, model.constants.pieces) == kind
            ):
                evidence, labels, exact = found
                own, band, _ = model.own_distribution(
                    evidence, network, node.folds[evidence.input_units]
                )
                limit = model.head.counts_to
                sums["residuals"][kind] = count_residuals(
                    own.standardized(np.minimum(labels, limit)),
                    exact & (labels < limit),
                    band.round().astype(int),
                    self.shape[1],
                    node.node.min_rows,
                )
        sums["failures"] += fleet.known.sum() * sums["residuals"].any()
        return sums


@dataclass(frozen=True)
class TrustSums(Query[FleetExamples]):
    """For a regression of what age alone misses on what the network adds to it."""

    weights: Array
    calibration: Arrays

    def schema(self) -> Schema:
        most = MAX_ERROR**2
        return {"added": per_row(high=most), "agreed": per_row(low=-most, high=most)}

    def answer(self, node: FleetExamples) -> Arrays:
        if not node.sample:
            return no_sums(self.schema())
        evidence, labels, exact = node.sample
        forecast = node.forecast(evidence, node.model.network(self.weights), self.calibration)
        cap, both = forecast.cap, (forecast.network, forecast.age_only)
        # A life that has not ended is completed by both, each as far as it foresaw the survival.
        foresaw = np.array([each.survival(labels) for each in both]) + 1e-9
        completed = [each.moments(cap, np.minimum(labels, cap))[0] for each in both]
        true = np.where(exact, np.minimum(labels, cap), np.average(completed, 0, foresaw))
        by_age = forecast.age_only.moments(cap)[0]
        added = forecast.network_mean - by_age
        return {"added": np.array(added @ added), "agreed": np.array(added @ (true - by_age))}


@dataclass(frozen=True)
class OutputMoments(Query[FleetExamples]):
    """Of the network's first output, on the rows that it trained on."""

    weights: Array

    def schema(self) -> Schema:
        return moment_schema(np.zeros((1, 1)))

    def answer(self, node: FleetExamples) -> Arrays:
        inputs, _ = node.draw(node.node.rng("outputs"))
        outputs = node.model.outputs(
            node.model.network(self.weights), inputs[:: len(inputs) // 2048 + 1]
        )
        first = np.nan_to_num(outputs[..., :1].mean(axis=0), nan=np.inf).clip(-1e6, 1e6)
        return moment_sums(first, None, np.zeros((1, 1)), node.node.min_rows)


CLOSING_QUERIES = (OutputMoments, ResidualCounts, TrustSums)


def calibrate(pool: Pool, model: "RulModel", weights: Array) -> Arrays:
    outputs = Moments.from_sums(pool(OutputMoments(weights)), np.zeros((1, 1)))
    if (diverged := np.hypot(outputs.mean, outputs.std) > _DIVERGED) or outputs.std < _CONSTANT:
        what = "diverged" if diverged else "gave a network that answers every engine alike"
        raise ConfigError(f"training {what}, so there is no model; start again with a lower --lr")

    shape = len(model.constants.pieces) + 1, len(model.constants.bands)
    totals = pool(ResidualCounts(weights, np.array(shape)))
    if not totals["failures"]:
        log.warning("no failure could be withheld to check the network, so forecasts rest on age")
        return vars(Calibration(np.ones(shape), np.zeros(shape), np.zeros(())))
    fitted = fit_spread(
        totals["residuals"], float(totals["failures"]), offsets=model.head.states_mean
    )
    calibration = vars(Calibration(*fitted, np.ones(())))
    sums = pool(TrustSums(weights, calibration))
    trust = np.clip(sums["agreed"] / max(sums["added"], 1e-12) / _TRUSTED, 0, 1)
    if trust < 1:
        log.info("validation gives the sensors %.0f%% of the weight, and age the rest", 100 * trust)
    return calibration | {"trust": np.array(trust)}
