"""The features' arithmetic, against the definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedphm.gear.data.features import cut, feature_names, segment_features


def named(signal, lags):
    (row,) = segment_features(cut(signal, len(signal)), lags)
    return dict(zip(feature_names(signal.shape[1], lags), row, strict=True))


@given(st.integers(0, 99), st.integers(1, 4), st.integers(32, 300), st.integers(1, 31))
def test_every_feature_is_what_its_name_says(seed, channels, length, lags):
    signal = np.random.default_rng(seed).gamma(2, size=(length, channels))
    z = stats.zscore(signal)
    for name, value in named(signal, lags).items():
        match name.split("_"):
            case ["acf", channel, lag]:
                a = b = z[:, int(channel) - 1]
                expected = np.correlate(a, b, "full")[length - 1 + int(lag)] / length
            case ["ccf", first, second, lag]:
                a, b = z[:, int(first) - 1], z[:, int(second) - 1]
                expected = np.correlate(a, b, "full")[length - 1 + int(lag)] / length
            case [*words, channel]:
                x = z[:, int(channel) - 1]
                shares = {"min": 0, "q05": 5, "q25": 25, "median": 50, "q75": 75, "q95": 95}
                expected = {
                    **{key: np.percentile(x, at, method="nearest") for key, at in shares.items()},
                    "max": x.max(),
                    "mean_abs": np.abs(x).mean(),
                    "skewness": stats.skew(x),
                    "kurtosis": stats.kurtosis(x),
                    "zero_crossings": np.mean(x[1:] * x[:-1] < 0),
                }["_".join(words)]
        assert value == pytest.approx(expected, abs=1e-4), name


def test_a_sensors_gain_and_offset_change_nothing():
    signal = np.random.default_rng(0).normal(size=(1000, 3))
    assert named(signal * 1e-3 + 1e6, 5) == pytest.approx(named(signal, 5), abs=1e-4)


def test_a_segments_features_depend_on_it_alone_and_the_start_is_dropped():
    signal = np.random.default_rng(0).normal(size=(70_123, 2))
    rows = segment_features(cut(signal, 1000), 5)
    assert len(rows) == 70
    for index in (0, 33, 69):
        alone = named(signal[123 + 1000 * index :][:1000], 5)
        assert rows[index] == pytest.approx(list(alone.values()), abs=1e-5)
