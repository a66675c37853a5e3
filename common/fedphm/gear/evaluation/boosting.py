"""The paper's other model, gradient boosting, as a baseline on pooled data."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from fedphm.gear.data.recordings import Recordings
from fedphm.gear.evaluation.metrics import grade_metrics
from fedphm.gear.models.open_set import Grades
from fedphm.types import Metrics

_MOST_ROWS = 20_000  # segments of one recording say much the same, and trees are slow on them


def boosting_metrics(training: Recordings, test: Recordings, seed: int) -> Metrics:
    """It has XGBoost's default depth and step, as in the paper, and answers only seen levels."""
    training = training.thinned(max(1, _MOST_ROWS // len(training)))
    # Its own early stopping would split recordings by segment.
    trees = HistGradientBoostingClassifier(
        learning_rate=0.3, max_depth=6, l2_regularization=1, early_stopping=False, random_state=seed
    )
    trees.fit(training.columns(slice(None)), training.level[training.owner])
    columns = [*map(test.names.index, training.names), -2, -1]
    by_row = trees.predict_proba(test.columns(slice(None))[:, columns])
    probabilities, seen = test.mean(by_row[None])[0], trees.classes_
    level = seen[probabilities.argmax(axis=1)]
    grades = Grades(level, np.full(len(test), "seen"), np.ones(len(test), bool))
    metrics = grade_metrics(test.level, grades, seen)
    return metrics | {"likeliest_accuracy": metrics["accuracy"]}
