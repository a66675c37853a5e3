"""The graders' rules and the challenge's score, on cases that can be worked by hand."""

import numpy as np
import pytest
import torch

from fedphm.gear.data.phm2023 import UNDETERMINED, points, submission
from fedphm.gear.evaluation.metrics import grade_metrics
from fedphm.gear.models.mlp import Ensemble
from fedphm.gear.models.open_set import Grader, Predictions
from fedphm.gear.models.thresholds import thresholds
from fedphm.gear.preprocessing.votes import CONDITION_BINS, condition_bins
from fedphm.protocol.moments import Moments
from fedphm.registry import parse_config
from fedphm.types import nest

LEVELS, SEEN = np.arange(11), [0, 1, 2, 3, 4, 6, 8]
FAMILIAR, NEW = [300.0, 50.0], [1500.0, 50.0]


def grade(method, shares, estimate=0, distance=0, condition=FAMILIAR):
    stats = nest("constants", dict(Ensemble.Constants())) | {"familiar": np.zeros(CONDITION_BINS)}
    familiar = np.arange(CONDITION_BINS) == condition_bins(np.array([FAMILIAR]), stats)
    ensemble = Ensemble(
        parse_config(
            {
                "task": "gear",
            }
        ),
        stats | {"seen": np.isin(LEVELS, SEEN), "familiar": familiar},
    )
    peaks = np.eye(11)[SEEN]
    # For cluster these are peaks of 0.91 and 0.19.
    limits = np.array([[5, 0.3], [9, 0.9]])
    grader = Grader(ensemble, {"centres": np.vstack([peaks, peaks.mean(0)]), "thresholds": limits})
    probabilities = np.array([[shares.get(level, 0) for level in LEVELS]], float)
    predicted = Predictions(probabilities, np.array([estimate], float), np.array([distance]))
    return grader.grade(predicted, np.array([condition]), method)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("cluster", {4: 0.95, 6: 0.05}), (4, "seen", True)),
        (("cluster", {4: 0.5, 6: 0.5}), (5, "interpolated", False)),
        (("cluster", {8: 0.8, 2: 0.2}), (9, "extrapolated", False)),
        (("cluster", dict.fromkeys(SEEN, 1 / 7)), (UNDETERMINED, "undetermined", False)),
        (("ordinal", {6: 1}, 6.6, 4), (6, "seen", True)),
        (("ordinal", {6: 1}, 6.6, 6), (7, "interpolated", False)),
        (("ordinal", {8: 1}, 12, 6), (10, "extrapolated", False)),
        (("ordinal", {6: 1}, 6.6, 10), (UNDETERMINED, "undetermined", False)),
        (("ordinal", {6: 1}, 6.6, 10, NEW), (6, "seen", False)),
        (("seen", {6: 1}, 6.6, 10), (6, "seen", True)),
    ],
)
def test_doubt_decides_between_seen_unseen_and_undetermined(arguments, expected):
    assert tuple(each[0] for each in grade(*arguments)) == expected


def test_a_row_loses_half_a_point_a_level_and_counts_a_fifth_if_unsure():
    answer, confident = np.array([3, 4, 9, 9, UNDETERMINED]), np.array([1, 1, 1, 0, 0], bool)
    assert points(np.full(5, 3), answer, confident) == pytest.approx([1, 0.5, -2, -0.4, 0])


def test_an_undetermined_row_is_submitted_as_zeros():
    rows = submission(np.array(["1", "2"]), np.array([2, UNDETERMINED]), np.array([1, 0], bool), 3)
    assert rows.to_numpy().tolist() == [["1", 0, 0, 1, *[0] * 8, 1], ["2", *[0] * 12]]


def test_undetermined_is_wrong_in_accuracy_and_stands_beside_the_error():
    rows = [grade("ordinal", {6: 1}, 6.6, distance) for distance in (4, 4, 6, 10)]
    grades = type(rows[0])(*map(np.concatenate, zip(*rows, strict=True)))
    figures = grade_metrics(np.array([6, 5, 5, 5]), grades, np.array(SEEN))
    assert [figures[name] for name in ("accuracy", "mae", "undetermined")] == [0.25, 1, 0.25]
    assert figures["seen"]["accuracy"] == 1
    unseen = figures["unseen"]
    assert [unseen[name] for name in ("mae", "control_answer", "control_mae")] == [1.5, 3, 2]


def test_a_threshold_keeps_to_the_alarm_budget_and_uses_any_clear_gap():
    mean = np.array([[0.0, 0], [1, 20]])
    lower, upper = thresholds(Moments(np.ones((2, 2)), mean, np.ones((2, 2))), 0.025)
    assert lower == pytest.approx([1.96, 10], abs=0.01)
    assert upper == pytest.approx([3.96, 22], abs=0.01)


def test_a_member_learns_nothing_from_what_it_leaves_out():
    ensemble = Ensemble(
        parse_config(
            {
                "task": "gear",
            }
        ),
        {"seen": np.isin(LEVELS, SEEN)},
    )
    level, fold = np.repeat(SEEN, 5), np.tile(np.arange(5), 7)
    targets = ensemble.targets(level[:, None] == LEVELS, level, ensemble.trains_on(level, fold))
    outputs = torch.zeros(8, 35, 12, requires_grad=True)
    ensemble.loss(outputs, torch.from_numpy(targets)).backward()
    ignored = (outputs.grad == 0).all(dim=2).numpy()
    assert [set(fold[each]) for each in ignored[:5]] == [{0}, {1}, {2}, {3}, {4}]
    assert [set(level[each]) for each in ignored[5:]] == [{8}, {4}, {1}]
