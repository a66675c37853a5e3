"""Telling when one node's readings are far from the federation's, as with °C for °R.

The norm is made of totals alone, so a node can check itself under secure aggregation. A node is
out of line only if it is both far in terms of the usual scatter and further than nodes are from
each other. An odd minority widens the second measure, so it cannot make the majority look odd.
"""

from dataclasses import dataclass

import numpy as np

from fedphm.moments import MAX_READING, Moments
from fedphm.sums import Array, Arrays, Schema, Sum

_LEAST_SCATTER = 0.005  # of the reading: fleets may differ this much however steady a sensor is
_WIDER = 4  # times the tolerance: how much more a node's readings may scatter than is usual


def profile(own: Moments) -> Arrays:
    """What one node adds to the norm: its means and log scatters, and their squares."""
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
class Norm:
    """(2, groups, columns): the mean and the log scatter of a node's readings."""

    usual: Array
    between_nodes: Array

    @classmethod
    def from_profiles(cls, totals: Arrays) -> "Norm":
        nodes = np.maximum(totals["nodes"], 1)
        usual = totals["traits"] / nodes
        between = np.sqrt(np.maximum(totals["trait_squares"] / nodes - usual**2, 0))
        return cls(usual, np.where(totals["nodes"] > 0, between, np.inf))

    def distance(self, own: Moments) -> Array:
        """(groups, columns) how far a node's mean is from the usual one, in usual scatters."""
        return np.asarray(
            np.abs(own.mean - self.usual[0]) / np.exp(self.usual[1]) * (own.count > 0)
        )

    def out_of_line(self, own: Moments, tolerance: Array | float) -> Array:
        """(groups, columns) where a node's readings lie, or scatter, beyond `tolerance`."""
        gap = _traits(own) - self.usual
        # Just under 1, so that when the nodes split evenly both halves are told.
        lonely = (np.abs(gap) > 0.99 * self.between_nodes) & (own.count > 0)
        shifted = lonely[0] & (self.distance(own) > tolerance)
        scattered = lonely[1] & (gap[1] > np.log(_WIDER * tolerance))
        return np.asarray(shifted | scattered)
