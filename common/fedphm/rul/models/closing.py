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
    SPARSE,
    Calibration,
    count_residuals,
    fit_spread,
    history_kinds,
    residual_schema,
)
from fedphm.rul.models.distribution import LOGISTIC_STD, Logistic
from fedphm.rul.models.examples import FleetExamples
from fedphm.types import Array, Arrays

if TYPE_CHECKING:
    from fedphm.rul.models.base import RulModel

log = logging.getLogger(__name__)

_CONSTANT = 0.002  # a spread of the outputs, in standard deviations of the label
_DIVERGED = 50  # standard deviations of the label, for the root mean square of the outputs
_LEAST_CORRELATION = 0.3  # of outputs and labels, on the rows that the network trained on
_ENOUGH_ROUNDS = 5  # to expect that; a shorter run is a trial
_FURTHEST_APART = 5
_ZERO = np.zeros((1, 4))
_TRUSTED = 0.7  # a member that earns this weight earns its ensemble all of it


def _residuals(
    node: FleetExamples, own: Logistic, labels: Array, exact: Array, band: Array, bands: int
) -> Array:
    """Their histogram. A label past where the model counts is only a lower bound."""
    limit = node.model.head.counts_to
    return count_residuals(
        own.standardized(np.minimum(labels, limit)),
        exact & (labels < limit),
        band.round().astype(int),
        bands,
        node.node.min_rows,
    )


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
            kinds = history_kinds(pieces, model.constants.pieces, model.usual_gap)
            if found := node.evidence(pieces, kinds == kind):
                evidence, labels, exact = found
                own, band, *_ = model.own_distribution(
                    evidence, network, node.folds[evidence.input_units]
                )
                sums["residuals"][kind] = _residuals(node, own, labels, exact, band, self.shape[1])
        sums["failures"] += fleet.known.sum() * sums["residuals"].any()
        return sums


@dataclass(frozen=True)
class SparseCounts(Query[FleetExamples]):
    """Calibrated residuals of histories with most rows left out.

    `apart` is the squared distance from the validating member to its ensemble, in its own scale.
    """

    weights: Array
    calibration: Arrays

    def schema(self) -> Schema:
        apart = {"apart": per_row(high=_FURTHEST_APART**2), "compared": counts()}
        return residual_schema(1, 1) | apart

    def answer(self, node: FleetExamples) -> Arrays:
        sums, fleet = no_sums(self.schema()), node.withheld
        if node.sample and (found := node.evidence(fleet.thin(fleet.seen % SPARSE == 1))):
            evidence, labels, exact = found
            network, limit = node.model.network(self.weights), node.model.head.counts_to
            own = node.forecast(evidence, network, self.calibration).network
            sums["residuals"][0] = _residuals(node, own, labels, exact, np.zeros(len(labels)), 1)
            ensemble = node.model.forecast(evidence, network, self.calibration).network
            apart = np.abs((ensemble.location - own.location) / own.scale)[labels < limit]
            if len(apart) >= node.node.min_rows:
                sums["compared"] += len(apart)
                sums["apart"] += np.square(apart.clip(max=_FURTHEST_APART)).sum()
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
    """On training rows: of the first output, and at exact labels of it, them and their sum."""

    weights: Array

    def schema(self) -> Schema:
        return moment_schema(_ZERO)

    def answer(self, node: FleetExamples) -> Arrays:
        if node.rows < node.node.min_rows:
            return no_sums(self.schema())
        inputs, targets = (
            each[:: len(each) // 2048 + 1] for each in node.draw(node.node.rng("outputs"))
        )
        outputs = node.model.outputs(node.model.network(self.weights), inputs)
        first = np.nan_to_num(outputs[..., 0].mean(axis=0), nan=np.inf).clip(-1e6, 1e6)
        label = np.where(targets[:, 1], targets[:, 0], np.nan)
        values = np.column_stack([first, first + 0 * label, label, first + label])
        return moment_sums(values, None, _ZERO, node.node.min_rows)


def _check_learned(outputs: Moments, trust: float, rounds: int) -> None:
    spread, own, label, both = outputs.std[0]
    follows_labels = both**2 - own**2 - label**2 >= 2 * _LEAST_CORRELATION * own * label
    if np.hypot(outputs.mean[0, 0], spread) > _DIVERGED:
        outcome = "diverged"
    elif spread < _CONSTANT:
        outcome = "gave a network that answers every engine alike"
    elif rounds >= _ENOUGH_ROUNDS and trust < 0.1 and not follows_labels:
        outcome = "gave a network that does not fit even its own training data"
    else:
        return
    raise ConfigError(f"training {outcome}, so there is no model; start again with a lower --lr")


CLOSING_QUERIES = (OutputMoments, ResidualCounts, SparseCounts, TrustSums)


def calibrate(pool: Pool, model: RulModel, weights: Array) -> Arrays:
    outputs = Moments.from_sums(pool(OutputMoments(weights)), _ZERO)
    calibration = _fit(pool, model, weights)
    _check_learned(outputs, float(calibration["trust"]), model.config.rounds)
    return calibration


def _arrays(calibration: Calibration) -> Arrays:
    return {name: np.asarray(value) for name, value in vars(calibration).items()}


def _fit(pool: Pool, model: RulModel, weights: Array) -> Arrays:
    shape = len(model.constants.pieces) + 1, len(model.constants.bands)
    totals = pool(ResidualCounts(weights, np.array(shape)))
    if not totals["failures"]:
        log.warning("no failure could be withheld to check the network, so forecasts rest on age")
        return _arrays(Calibration(np.ones(shape), np.zeros(shape), np.zeros(())))
    fitted = fit_spread(
        totals["residuals"], float(totals["failures"]), offsets=model.head.states_mean
    )
    calibration = _arrays(Calibration(*fitted, np.ones(())))
    sparse = pool(SparseCounts(weights, calibration))
    if sparse["residuals"].any():
        spread, _ = fit_spread(sparse["residuals"], float(totals["failures"]), offsets=False)
        # A member's squared error is its ensemble's plus its distance from that. On a sparse
        # history the members differ most, so that part is taken off, up to half of the whole.
        apart = sparse["apart"] / max(sparse["compared"], 1) / LOGISTIC_STD**2
        variance = spread.item() ** 2
        calibration["sparse_spread"] = np.array(np.sqrt(max(variance - apart, variance / 2)))
    sums = pool(TrustSums(weights, calibration))
    trust = np.clip(sums["agreed"] / max(sums["added"], 1e-12) / _TRUSTED, 0, 1)
    if trust < 1:
        log.info("validation gives the sensors %.0f%% of the weight, and age the rest", 100 * trust)
    return calibration | {"trust": np.array(trust)}
