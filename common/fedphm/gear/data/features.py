"""The paper's features of a multichannel signal, for all of its segments at once.

Correlations at every lag come from one spectrum a channel, by the Wiener–Khinchin theorem.
"""

from itertools import combinations

import numpy as np
lazy from scipy import fft

from fedphm.gear.config import SUMMARIES
from fedphm.types import Array

QUANTILES = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
_BLOCK = 32_768  # samples of each channel at a time, which keeps the work in the cache


def feature_names(channels: int, lags: int) -> list[str]:
    """In the order of `segment_features`. `ccf_1_2_-3` pairs channel 1 at t − 3 with 2 at t."""
    numbers = range(1, channels + 1)
    return [
        *(f"{summary}_{channel}" for channel in numbers for summary in SUMMARIES),
        *(f"acf_{channel}_{lag}" for channel in numbers for lag in range(1, lags + 1)),
        *(
            f"ccf_{first}_{second}_{lag}"
            for first, second in combinations(numbers, 2)
            for lag in range(-lags, lags + 1)
        ),
    ]


def cut(signal: Array, length: int) -> Array:
    """(samples, channels) to (segments, channels, length). What is left over is at the start."""
    count = len(signal) // length
    whole = signal[len(signal) - count * length :]
    return whole.reshape(count, length, signal.shape[1]).transpose(0, 2, 1)


def segment_features(segments: Array, lags: int) -> Array:
    """(segments, channels, length) to (segments, features) in float32. None may be constant."""
    step = max(1, _BLOCK // segments.shape[2])
    blocks = (_standardized(segments[at : at + step]) for at in range(0, len(segments), step))
    return np.vstack([np.hstack([_summaries(z), *_correlations(z, lags)]) for z in blocks])


def _standardized(segments: Array) -> Array:
    # In float64, or a large offset would swallow a small vibration.
    values = np.array(segments, np.float64, order="C")
    values -= values.mean(axis=2, keepdims=True)
    values /= np.sqrt(np.vecdot(values, values) / values.shape[2])[..., None]
    return values.astype(np.float32)


def _summaries(z: Array) -> Array:
    length, square, negative = z.shape[2], z * z, z < 0
    ranks = np.rint(np.multiply(QUANTILES, length - 1)).astype(int)
    means = [
        np.abs(z).mean(axis=2),
        np.vecdot(square, z) / length,
        np.vecdot(square, square) / length - 3,
        (negative[..., 1:] != negative[..., :-1]).mean(axis=2, dtype=np.float32),
    ]
    return np.dstack([np.sort(z, axis=2)[..., ranks], *means]).reshape(len(z), -1)


def _correlations(z: Array, lags: int) -> tuple[Array, Array]:
    """Autocorrelations at lags 1 to `lags`, and cross-correlations from −`lags` to `lags`."""
    count, channels, length = z.shape
    padded = fft.next_fast_len(length + lags, real=True)  # so that no lag wraps round
    spectra = fft.rfft(z, padded)
    first, second = np.triu_indices(channels, 1)
    auto = fft.irfft(spectra * spectra.conj(), padded)[..., 1 : lags + 1]
    cross = fft.irfft(spectra[:, first] * spectra[:, second].conj(), padded)
    cross = cross[..., np.arange(-lags, lags + 1)]
    return auto.reshape(count, -1) / length, cross.reshape(count, -1) / length
