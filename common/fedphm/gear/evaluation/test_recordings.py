"""Scoring a model on labelled recordings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedphm.errors import DataError
from fedphm.gear.data.recordings import Recordings
from fedphm.gear.evaluation.metrics import grade_metrics
from fedphm.gear.evaluation.plots import confusion, parallel_coordinates
from fedphm.gear.models.mlp import Ensemble
from fedphm.gear.models.open_set import Grader, Predictions
from fedphm.gear.preprocessing.pooled_stats import difference, feature_names_of
from fedphm.task import TrainedModel
from fedphm.types import Array, Metrics
from fedphm.views.charts import Plot


def inputs_for(recordings: Recordings, origin: str, ensemble: Ensemble) -> Array:
    """The network's inputs. Features that it was not trained on are passed over."""
    names = feature_names_of(ensemble.stats)
    if recordings.names != names:
        if missing := difference(set(recordings.names) & set(names), names):
            raise DataError(
                f"{origin} {missing}; a model reads the features that it was trained on, "
                "whether a table's or those of raw recordings"
            )
        features = recordings.features[:, [recordings.names.index(name) for name in names]]
        recordings = replace(recordings, names=names, features=features)
    return ensemble.scaling.inputs(recordings)


@dataclass(frozen=True)
class TestRecordings:
    recordings: Recordings
    origin: str

    @property
    def fingerprint(self) -> str:
        return self.recordings.fingerprint

    def scorer(self, model: Ensemble) -> Callable[[TrainedModel], Metrics]:
        recordings, inputs = self.recordings, inputs_for(self.recordings, self.origin, model)

        def score(trained: TrainedModel) -> Metrics:
            grader = Grader(model, trained.calibration)
            predicted = grader.predict(recordings, inputs, trained.network)
            grades = grader.grade(predicted, recordings.conditions, grader.ensemble.config.grader)
            likeliest = model.levels[predicted.probabilities.argmax(axis=1)]
            metrics = grade_metrics(recordings.level, grades, model.seen)
            return metrics | {"likeliest_accuracy": float(np.mean(likeliest == recordings.level))}

        return score

    def predict(self, trained: TrainedModel) -> tuple[Grader, Predictions]:
        grader = Grader(trained.model, trained.calibration)
        inputs = inputs_for(self.recordings, self.origin, grader.ensemble)
        return grader, grader.predict(self.recordings, inputs, trained.network)

    def plots(self, trained: TrainedModel) -> list[Plot]:
        grader, predicted = self.predict(trained)
        truth = self.recordings.level
        grades = grader.grade(predicted, self.recordings.conditions, grader.ensemble.config.grader)
        return [
            confusion("Test recordings by true and answered level", truth, grades.level),
            *parallel_coordinates(grader, predicted.probabilities, truth),
        ]
