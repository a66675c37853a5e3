"""Metrics of grades. An undetermined recording is wrong in accuracy, and has no error."""

from collections.abc import Sequence
from statistics import median_low

import numpy as np

from fedphm.gear.data.phm2023 import UNDETERMINED, points
from fedphm.gear.models.open_set import Grades
from fedphm.protocol.sums import counts, per_row
from fedphm.types import Array, Arrays, Metrics

_SMALLEST = 1e-12  # probability, which bounds the log loss

VALIDATION_SCHEMA = {
    "n": counts(),
    "right": counts(),
    "error": per_row(high=100),
    "log_loss": per_row(high=30),
}


def validation_sums(truth: Array, levels: Array, probabilities: Array) -> dict[str, float]:
    error = np.abs(levels[probabilities.argmax(axis=1)] - truth)
    of_truth = probabilities[truth[:, None] == levels].clip(_SMALLEST, 1)
    return {
        "n": len(truth),
        "right": (error == 0).sum(),
        "error": error.sum(),
        "log_loss": -np.log(of_truth).sum(),
    }


def validation_metrics(sums: Arrays) -> Metrics | None:
    if not (count := int(sums["n"])):
        return None
    return {
        "accuracy": float(sums["right"]) / count,
        "mae": float(sums["error"]) / count,
        "log_loss": float(sums["log_loss"]) / count,
        "n": count,
    }


def answer_metrics(truth: Array, answer: Array) -> Metrics:
    answered = answer != UNDETERMINED
    error = np.abs(answer - truth)[answered]
    return {
        "accuracy": float(np.mean(answer == truth)),
        "within_one": float(np.sum(error <= 1) / len(truth)),
        "mae": float(error.mean()) if answered.any() else None,
        "undetermined": float(np.mean(~answered)),
        "n": len(truth),
    }


def control_answer(levels: Sequence[int] | Array) -> int:
    """The constant answer with the least error when all of `levels` are equally common."""
    return int(median_low(np.unique(levels)))


def grade_metrics(truth: Array, grades: Grades, seen: Array) -> Metrics:
    """If any level is not among those `seen`, also the two kinds apart, and the control."""
    score = points(truth, grades.level, grades.confident).sum()
    metrics = answer_metrics(truth, grades.level) | {"score": float(score)}
    if (new := ~np.isin(truth, seen)).any():
        constant = control_answer(np.union1d(seen, truth))
        metrics["seen"] = None if new.all() else answer_metrics(truth[~new], grades.level[~new])
        metrics["unseen"] = answer_metrics(truth[new], grades.level[new]) | {
            "noticed": float(np.mean(grades.kind[new] != "seen")),
            "control_answer": constant,
            "control_mae": float(np.abs(truth[new] - constant).mean()),
        }
    return metrics
