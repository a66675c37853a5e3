"""Metrics, on cases that can be worked by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import by_hand
from fedphm.protocol.sums import add_up
from fedphm.rul.evaluation.metrics import (
    alpha_lambda,
    error_metrics,
    error_sums,
    interval_metrics,
    prognostic_horizon,
)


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
