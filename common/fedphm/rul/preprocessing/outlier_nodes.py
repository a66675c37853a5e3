"""Telling when one node's readings are far from the federation's, as with °C for °R.

The consensus rests on totals alone, so a node can check itself under secure aggregation. A node is
out of line only if it is both far in terms of the usual scatter and further than nodes are from
each other. An odd minority widens the second measure, so it cannot make the majority look odd.
"""

from dataclasses import dataclass

import numpy as np

from fedphm.protocol.moments import Moments
from fedphm.protocol.sums import Schema, Sum
from fedphm.types import MAX_READING, Array, Arrays

_LEAST_SCATTER = 0.005  # of the reading: fleets may differ this much however steady a sensor is
_WIDER = 4  # times the tolerance: how much more a node's readings may scatter than is usual
_OTHER_UNIT = 0.25  # of a setting: airlines that differ by less just fly differently

# Tolerances, in usual scatters.
_SENSOR_IN_REGIME = 8
_SETTING = 1.5
_ALIKE = 0.5
_LIFE = 50


def profile(own: Moments) -> Arrays:
    """What one node adds to the consensus: its means and log scatters, and their squares."""
    present = own.count > 0
    traits = _traits(own) * present
    return {"nodes": present.astype(float), "traits": traits, "trait_squares": traits**2}


def profile_schema(shape: tuple[int, ...]) -> Schema:
    return {
        "nodes": Sum(shape=shape, low=0, high=1, whole=True),
        "traits": Sum(shape=(2, *shape), low=-MAX_READING, high=MAX_READING),
        "trait_squares": Sum(shape=(2, *shape), low=0, high=MAX_READING**2),
    }


def _traits(own: Moments) -> Array:
    scatter = own.std + _LEAST_SCATTER * np.abs(own.mean) + 1e-9
    return np.stack([own.mean, np.log(scatter)])


@dataclass(frozen=True)
class Consensus:
    """(2, groups, columns): the mean and the log scatter of a node's readings."""

    usual: Array
    between_nodes: Array
    nodes: Array
    """(groups, columns) how many nodes have such readings."""

    @classmethod
    def from_profiles(cls, totals: Arrays) -> Consensus:
        nodes = np.maximum(totals["nodes"], 1)
        usual = totals["traits"] / nodes
        between = np.sqrt(np.maximum(totals["trait_squares"] / nodes - usual**2, 0))
        return cls(usual, np.where(totals["nodes"] > 0, between, np.inf), totals["nodes"])

    def overall_misfits(self, own: Moments, settings: int) -> Array:
        """(1, columns) for the moments of all rows' settings, sensors, cycle and label."""
        tolerance = np.full(own.mean.shape, np.inf)
        tolerance[:, -2:] = _LIFE
        # Other settings are innocent if the sensors show that the engines really fly elsewhere.
        if (self._distance(own)[:, settings:-2] < _ALIKE).all():
            other_unit = _other_unit(own.mean, self.usual[0]) / np.exp(self.usual[1])
            tolerance[:, :settings] = np.maximum(_SETTING, other_unit[:, :settings])
        return self._out_of_line(own, tolerance)

    def regime_misfits(self, own: Moments, settings: int) -> Array:
        """(regimes, columns) for the moments of each regime's settings and sensors."""
        # A node is judged where it has most company: elsewhere one odd node could outvote it.
        company = self.nodes * (own.count > 0)
        odd = self._out_of_line(own, _SENSOR_IN_REGIME) & (company == company.max(axis=0))
        odd[:, :settings] = self._twinned(own, settings)
        return np.asarray(odd)

    def _distance(self, own: Moments) -> Array:
        """How far a node's mean is from the usual one, in usual scatters."""
        gap = np.abs(own.mean - self.usual[0]) * (own.count > 0)
        return np.asarray(gap / np.exp(self.usual[1]))

    def _out_of_line(self, own: Moments, tolerance: Array | float) -> Array:
        """Where a node's readings lie, or scatter, beyond `tolerance`."""
        gap = _traits(own) - self.usual
        # Just under 1, so that when the nodes split evenly both halves are told.
        lonely = (np.abs(gap) > 0.99 * self.between_nodes) & (own.count > 0)
        shifted = lonely[0] & (self._distance(own) > tolerance)
        from_the_others = gap[1] * self.nodes / np.maximum(self.nodes - 1, 1)
        scattered = lonely[1] & (from_the_others > np.log(_WIDER * tolerance))
        return np.asarray(shifted | scattered)

    def _twinned(self, own: Moments, settings: int) -> Array:
        """(regimes, settings) where a node's regime is another's, but for the unit of a setting.

        A node that logs feet makes regimes of its own, with the sensor readings of the real ones.
        """
        mean, scatter = self.usual[0], np.exp(self.usual[1])
        held, attendance = own.count.max(axis=1) > 0, self.nodes.max(axis=1)
        rival = held[:, None] & ~held & (attendance[:, None] <= attendance) & (attendance > 0)
        gap = np.abs(mean[:, None] - mean)
        alike = (gap < np.minimum(scatter[:, None], scatter))[..., settings:].all(axis=-1)
        apart = gap > np.maximum(
            _SENSOR_IN_REGIME * np.maximum(scatter[:, None], scatter),
            _other_unit(mean[:, None], mean),
        )
        return np.asarray(((rival & alike)[..., None] & apart[..., :settings]).any(axis=1))


def _other_unit(one: Array, other: Array) -> Array:
    """The least gap between two values of a setting that suggests two units."""
    return np.asarray(_OTHER_UNIT * np.maximum(np.abs(one), np.abs(other)))
