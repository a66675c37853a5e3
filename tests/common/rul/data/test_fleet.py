"""Arithmetic along histories: labels, recurrences, pieces, partitions and the smoother."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from hypothesis import given
from hypothesis import strategies as st

from engines import by_hand
from fedphm.errors import ConfigError
from fedphm.rul.data.partition import assign_engines
from fedphm.rul.models.kalman import kalman_gains, smooth

GAINS = kalman_gains()
lengths = st.lists(st.integers(1, 40), min_size=1, max_size=6)


def lives(lengths, **options):
    return by_hand(*(range(1, length + 1) for length in lengths), **options)


def test_a_censored_label_is_a_lower_bound_and_exact_only_at_the_cap():
    fleet = by_hand([1, 2, 9], [1, 6, 8, 11], known=[True, False])
    labels, exact = fleet.labels(5)
    assert labels.tolist() == [5, 5, 0, 5, 5, 3, 0]
    assert exact.tolist() == [True, True, True, True, True, False, False]
    assert fleet.labels(None)[1].tolist() == [True] * 3 + [False] * 4


@given(lengths, st.integers(0, 99))
def test_a_recurrence_equals_the_plain_loop_and_never_crosses_engines(lengths, seed):
    fleet, rng = lives(lengths), np.random.default_rng(seed)
    keep, add = rng.random(sum(lengths)), rng.normal(size=(sum(lengths), 2))
    expected = add.copy()
    for row in np.flatnonzero(fleet.cycle > 1):
        expected[row] += keep[row] * expected[row - 1]
    assert fleet.recur(keep, add) == pytest.approx(expected)


@given(lengths, st.integers(0, 99))
def test_cutting_and_thinning_keep_every_rows_label(lengths, seed):
    fleet = lives(lengths, left=7, known=np.arange(len(lengths)) % 2 == 0)
    mask = np.random.default_rng(seed).random(sum(lengths)) < 0.3
    for whole, cut, thin in zip(
        *(each.labels(20) for each in (fleet, fleet.cut(mask), fleet.thin(mask))), strict=True
    ):
        assert np.array_equal(cut, whole)
        assert np.array_equal(thin, whole[mask])


@pytest.mark.parametrize(
    ("nodes", "sizes"), [(2, [125, 124]), (4, [63, 62, 62, 62]), (8, [32] + [31] * 7)]
)
def test_modulo_gives_the_papers_shares_of_249_engines(nodes, sizes):
    holder = assign_engines(lives([3] * 249), "modulo", nodes)
    assert sorted(np.bincount(holder), reverse=True) == sizes
    assert np.array_equal(holder, np.arange(1, 250) % nodes)


def test_lifespan_gives_the_first_node_the_shortest_lives():
    assert assign_engines(lives([9, 2, 7, 3, 8, 4]), "lifespan", 3).tolist() == [2, 0, 1, 0, 2, 1]
    with pytest.raises(ConfigError, match="2 engines"):
        assign_engines(lives([9, 2]), "lifespan", 3)


def filtered(forecasts, start, variance):
    """The paper's filter, on RUL/Rc, a cycle at a time."""
    kalman = KalmanFilter(dim_x=1, dim_z=1)
    kalman.x[:], kalman.P[:], kalman.H[:] = start / 130, variance, 1
    kalman.Q[:], kalman.R[:] = 1 / 209, 0.09
    for forecast in forecasts:
        kalman.predict()
        kalman.update(forecast / 130)
        yield kalman.x.item() * 130


def test_the_smoother_is_filterpys_filter_step_by_step():
    forecasts = np.random.default_rng(0).uniform(0, 130, 300)
    smoothed = smooth(by_hand(range(1, 251), range(80, 130)), forecasts, GAINS, healthy=130)
    assert smoothed[:250] == pytest.approx(list(filtered(forecasts[:250], 130, 0)))
    # The second history starts mid-life, and so at its own first forecast.
    assert smoothed[250] == pytest.approx(forecasts[250])
    assert smoothed[251:] == pytest.approx(list(filtered(forecasts[251:], forecasts[250], 0.09)))


def test_the_smoother_steps_by_cycles_and_not_by_rows():
    cycles, forecasts = np.array([1, 2, 7, 30, 400]), np.array([120.0, 90, 100, 60, 10])
    each_cycle = list(filtered(np.repeat(forecasts, np.diff(cycles, prepend=0)), 130, 0))
    smoothed = smooth(by_hand(cycles), forecasts, GAINS, healthy=130)
    assert smoothed == pytest.approx(np.take(each_cycle, cycles - 1))
