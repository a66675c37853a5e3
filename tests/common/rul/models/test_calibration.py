"""Losses, distributions and their calibration, on cases whose truth is known."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import logistic

from engines import by_hand
from fedphm.rul.models.calibration import count_residuals, fit_spread, history_kinds
from fedphm.rul.models.constants import RulConstants
from fedphm.rul.models.distribution import AgeOnly, Forecast, Logistic, link
from fedphm.rul.models.heads import MeanHead
from fedphm.rul.preprocessing.lifetimes import LifeTable
from fedphm.rul.preprocessing.scaling import ZScore


def test_a_lower_bound_costs_only_a_forecast_below_it():
    outputs = torch.tensor([[[5.0], [0.0], [5.0], [2.0]]])
    targets = torch.tensor([[2.0, 0, 1], [4, 0, 1], [2, 1, 1], [2, 1, 1]])
    loss = MeanHead(ZScore(0, 1), 125, 125, RulConstants()).loss(outputs, targets)
    assert loss.item() == pytest.approx(math.sqrt((0 + 16 + 9 + 0) / 4))


@pytest.mark.parametrize("censored", [0, 0.7])
@pytest.mark.parametrize("nodes", [1, 20])
def test_the_true_spread_of_each_band_is_found_however_many_lives_are_open(censored, nodes):
    rng, true = np.random.default_rng(0), np.array([0.5, 1, 3])
    band = rng.integers(3, size=12_000)
    residuals = rng.logistic(0, true[band])
    watched = np.where(rng.random(len(band)) < censored, rng.normal(0, 2, len(band)), np.inf)
    parts = np.minimum(residuals, watched), residuals <= watched, band
    histogram = sum(
        count_residuals(*(each[n::nodes] for each in parts), 3, 10) for n in range(nodes)
    )
    spread, _ = fit_spread(histogram[None], 1000, offsets=False)
    assert spread[0] == pytest.approx(true, rel=0.12)


def test_counts_tell_only_the_mean_and_variance_of_a_group_of_min_rows():
    def counts(residuals, min_rows=3):
        return count_residuals(np.array(residuals), np.ones(3, bool), np.zeros(3, int), 1, min_rows)

    assert counts([1, 5, 6]) == pytest.approx(counts([2, 3, 7]))
    assert counts([1, 5, 6]) != pytest.approx(counts([1, 5, 9]))
    assert not counts([1, 5, 6], min_rows=4).any()


@pytest.mark.parametrize("gap", [1, 10, 50])
def test_a_history_is_of_the_same_kind_however_far_apart_rows_usually_are(gap):
    whole, late, sparse = np.arange(60), np.arange(100, 120), np.arange(0, 40, 4)
    fleet = by_hand(*(1 + gap * rows for rows in (whole, late, sparse)))
    assert history_kinds(fleet, (4, 14, 40, 160), gap)[fleet.last].tolist() == [4, 2, 1]


def mixture(median, scale, elapsed, trust):
    table = LifeTable(np.array([0, 150, 300.0]), np.array([0, 0.01, 3]), np.array(300))
    one = np.ones(1)
    own = Logistic(link(median * one, 12.5), scale * one, 12.5, elapsed * one)
    return Forecast(
        own, AgeOnly(table, 120 * one), trust * one, (1 - trust) / 4 * one, 125, 125, None, one
    )


@given(
    st.floats(0, 300), st.floats(0.1, 3), st.sampled_from([0, 5, 40]), st.sampled_from([0, 0.6, 1])
)
def test_point_interval_and_risk_are_of_one_distribution(median, scale, elapsed, trust):
    forecast, cycles = mixture(median, scale, elapsed, trust), np.arange(0.05, 125, 0.1)
    risk = forecast.risk(cycles[:, None])[:, 0]
    assert (np.diff(risk) >= -1e-12).all()
    assert forecast.mean == pytest.approx(0.1 * (1 - risk).sum(), abs=1)
    for coverage in (0.5, 0.9):
        (low,), (high,) = forecast.interval(coverage)
        assert low <= forecast.mean <= high
        for bound, wanted in ((low, 0.5 - coverage / 2), (high, 0.5 + coverage / 2)):
            if 0.01 < bound < 125 and bound != forecast.mean:
                assert forecast.risk(bound) == pytest.approx(wanted, abs=1e-3)


def test_an_old_forecast_counts_down_given_that_the_engine_has_lasted():
    fresh, stale, overdue = (mixture(60, 0.5, elapsed, 1) for elapsed in (0, 30, 70))
    assert stale.mean == pytest.approx(fresh.mean - 30, abs=0.5)
    assert 0 < overdue.mean < 10
    expected = logistic.cdf(link(50, 12.5), link(60, 12.5), 0.5)
    assert fresh.risk(50) == pytest.approx(expected)
