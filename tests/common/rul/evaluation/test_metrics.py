"""Losses, metrics and intervals, on cases that can be worked by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engines import DEFAULTS, by_hand
from fedphm.protocol.sums import add_up, find_fault
from fedphm.registry import load_task
from fedphm.rul.evaluation.metrics import (
    alpha_lambda,
    error_metrics,
    error_sums,
    interval_metrics,
    prognostic_horizon,
)
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.examples import ErrorCounts
from fedphm.rul.models.intervals import ErrorClasses, Forecast, calibrate

CLASSES = ErrorClasses(np.array(RulModel.Constants().bands), (4, 14, 40, 160), 125, 125)


def test_errors_by_hand():
    figures = error_metrics(error_sums(np.array([60.0, 37, 50]), np.full(3, 50)), 125)
    score = 2 * (math.e - 1)  # 10 cycles late cost as much as 13 early
    expected = {"rmse": math.sqrt(269 / 3), "mae": 23 / 3, "mse": 269 / 3, "score": score}
    assert figures == pytest.approx(expected | {"n": 3, "cap": 125})
    assert error_metrics(error_sums(np.zeros(0), np.zeros(0)), 125) is None


@given(st.lists(st.integers(0, 200), min_size=1, max_size=5))
def test_figures_pooled_over_unequal_nodes_are_those_of_the_pooled_rows(borders):
    rows = np.random.default_rng(0).uniform(0, 125, (2, 200))
    total = add_up([error_sums(*part) for part in np.split(rows, sorted(borders), axis=1)])
    assert error_metrics(total, 125) == pytest.approx(error_metrics(error_sums(*rows), 125))


def test_a_lower_bound_costs_only_a_forecast_below_it():
    loss, outputs = load_task(DEFAULTS).model.loss, torch.tensor([[[5.0], [0.0], [5.0], [2.0]]])
    targets = torch.tensor([[2.0, 0], [4, 0], [2, 1], [2, 1]])
    assert loss(outputs, targets).item() == pytest.approx(math.sqrt((0 + 16 + 9 + 0) / 4))


def test_coverage_and_width_by_hand():
    figures = interval_metrics(
        np.array([0, 10, 90]), np.array([10, 30, 125]), np.array([5, 9, 125])
    )
    assert figures == pytest.approx({"coverage": 2 / 3, "width": 65 / 3})


def test_alpha_lambda_accuracy_by_hand():
    # All fail at cycle 101. The second is last seen at 80, and the third's failure is not known.
    cycles = [range(1, 102), range(1, 81), range(1, 102)]
    fleet = by_hand(*cycles, left=[0, 21, 0], known=[True, True, False])
    forecast = fleet.labels(None)[0] + fleet.by_row(np.array([4, 7, 0]))
    # With 50, 25 and 10 cycles left, ±20% allows 10, 5 and 2.
    points = alpha_lambda(fleet, forecast, None)["at"]
    assert [(point["accuracy"], point["n"]) for point in points] == [(1, 2), (0.5, 2), (0, 1)]


def test_prognostic_horizon_by_hand():
    fleet = by_hand(*[range(1, 91)] * 4, left=[10, 10, 10, 500])
    forecast = fleet.labels(None)[0]
    forecast[[5, 59]] += 11  # the band is ±10, so the first settles at cycle 61, with 39 left
    forecast[179] += 11  # the second never does, and the third is always right
    figures = prognostic_horizon(fleet, forecast, 125)
    assert figures == {"alpha": 0.1, "mean": (39 + 0 + 99) / 3, "median": 39, "n": 3}


def noisy_forecast(fleet):
    """Its error grows with the life left, and is three times as large on a short history."""
    labels, _ = fleet.labels(125)
    spread = (1 + labels / 20) * np.where(fleet.by_row(fleet.partial) & (fleet.seen < 5), 3, 1)
    raw = labels + fleet.sensors[:, 0] * spread
    return Forecast(raw, raw.clip(0, 125), raw)


def noisy_fleet(engines, seed):
    noise = np.random.default_rng(seed).normal(size=(engines * 200, 1))
    return by_hand(*[range(1, 201)] * engines, sensors=noise)


def counted(fleet, min_rows=10):
    return CLASSES.count(fleet, noisy_forecast, min_rows, np.random.default_rng(0))


# Tiny nodes must blur their errors in wide groups, which errs towards wide intervals.
@pytest.mark.parametrize(("sizes", "most"), [([60], 0.95), ([40, 15, 5], 0.95), ([3] * 20, 0.98)])
def test_intervals_cover_nine_in_ten_for_every_kind_of_history_and_age(sizes, most):
    replies = [counted(noisy_fleet(engines, seed)) for seed, engines in enumerate(sizes)]
    assert not any(
        find_fault(reply, ErrorCounts(None, CLASSES.shape).schema()) for reply in replies
    )
    calibration, fresh = calibrate(add_up(replies)), noisy_fleet(100, 99)
    for fleet in (fresh, fresh.cut(fresh.seen % 4 == 0)):
        low, high = CLASSES.interval(fleet, noisy_forecast(fleet), calibration)
        labels, _ = fleet.labels(125)
        for rows in (labels < 40, (labels >= 40) & (labels < 100), labels >= 0):
            assert 0.87 < interval_metrics(low[rows], high[rows], labels[rows])["coverage"] < most


def test_no_count_of_errors_rests_on_fewer_than_min_rows():
    fleet = noisy_fleet(5, 0)
    counts = counted(fleet, min_rows=25)["errors"]
    classes = counts.sum(axis=-1).round()
    assert classes[classes > 0].min() >= 25
    assert classes.sum(axis=1).max() <= len(fleet.cycle)
    assert not counted(fleet.thin(fleet.cycle == 1))["errors"].any()


def test_counts_tell_only_the_mean_and_variance_of_a_group_of_errors():
    def counts(errors):
        def forecast(fleet):
            return Forecast(*[125.0 - np.take(errors, fleet.cycle - 1)] * 2, np.full(3, 125.0))

        fleet = by_hand([1, 2, 3], left=500)
        return CLASSES.count(fleet, forecast, 3, np.random.default_rng(0))["errors"][-1]

    assert counts([1, 5, 6]) == pytest.approx(counts([2, 3, 7]))
    assert counts([1, 5, 6]) != pytest.approx(counts([1, 5, 9]))


def test_with_no_failed_engine_an_interval_rules_nothing_out(caplog):
    fleet = replace(noisy_fleet(2, 0), known=np.zeros(2, bool))
    calibration = calibrate(counted(fleet.select(fleet.known)))
    low, high = CLASSES.interval(fleet, noisy_forecast(fleet), calibration)
    assert (low.max(), high.min()) == (0, 125)
    assert "too few failed engines" in caplog.text
