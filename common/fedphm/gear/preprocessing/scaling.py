"""From features to the network's inputs: compressed, standardized, clipped and whitened."""

from dataclasses import dataclass

import numpy as np

from fedphm.gear.data.recordings import Recordings
from fedphm.types import Array

KNEE = 0.4
"""Of a feature's typical size: below it `compress` is linear, and above it logarithmic."""
_RIDGE = 0.1  # added to each variance, so that whitening does not blow up what is only noise
_MOST_INPUTS = 512
_CHUNK = 4096


def slices(rows: int) -> list[slice]:
    """A few rows at a time, so that nothing but the features and inputs is ever held whole."""
    return [slice(start, start + _CHUNK) for start in range(0, rows, _CHUNK)]


def compress(values: Array, knee: Array) -> Array:
    """Powers and ratios span ten decades. Unlike the logarithm, asinh takes zero and signs."""
    return np.asarray(np.arcsinh(values / knee))


def standardize(values: Array, knee: Array, mean: Array, scale: Array, clip: Array) -> Array:
    return np.asarray(np.clip((compress(values, knee) - mean) / scale, -clip, clip))


def whitener(products: Array) -> Array:
    """(columns, inputs) from the mean products of standardized columns.

    Most features rise together with speed. Whitening stops that from drowning the small
    differences between them in which pitting shows.
    """
    variance, axes = np.linalg.eigh(products)
    variance, axes = variance[::-1][:_MOST_INPUTS].clip(0), axes[:, ::-1][:, :_MOST_INPUTS]
    gain = (variance + _RIDGE) ** -0.5
    overall = np.sqrt(np.mean(variance * gain**2)) or 1
    return np.asarray(axes * gain / overall, np.float32)


@dataclass(frozen=True)
class Scaling:
    knee: Array
    mean: Array
    scale: Array
    whitener: Array
    clip: Array

    def inputs(self, recordings: Recordings) -> Array:
        """(rows, inputs) in float32."""
        inputs = np.empty((len(recordings.features), self.whitener.shape[1]), np.float32)
        for rows in slices(len(inputs)):
            scores = standardize(
                recordings.columns(rows), self.knee, self.mean, self.scale, self.clip
            )
            inputs[rows] = scores @ self.whitener
        return inputs
