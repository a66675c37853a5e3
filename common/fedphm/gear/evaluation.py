"""Scoring a model on labelled recordings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedphm.charts import Exhibit
from fedphm.errors import DataError
from fedphm.gear.config import GearConfig
from fedphm.gear.ensemble import Ensemble
from fedphm.gear.exhibits import confusion, parallel_coordinates
from fedphm.gear.grading import Grader, Opinions
from fedphm.gear.metrics import grade_figures
from fedphm.gear.recordings import Recordings
from fedphm.gear.survey import difference, feature_names_of
from fedphm.sums import Array, Arrays
from fedphm.task import Figures, Model, TestSet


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
class TestRecordings(TestSet):
    recordings: Recordings
    origin: str
    config: GearConfig

    @property
    def fingerprint(self) -> str:
        return self.recordings.fingerprint

    def scorer(self, stats: Arrays) -> Callable[[Model], Figures]:
        recordings, ensemble = self.recordings, Ensemble(self.config, stats)
        inputs = inputs_for(recordings, self.origin, ensemble)

        def score(model: Model) -> Figures:
            grader = Grader(ensemble, model.calibration)
            said = grader.consult(recordings, inputs, model.network)
            grades = grader.grade(said, recordings.conditions, self.config.grader)
            likeliest = ensemble.levels[said.probabilities.argmax(axis=1)]
            figures = grade_figures(recordings.level, grades, ensemble.seen)
            return figures | {"likeliest_accuracy": float(np.mean(likeliest == recordings.level))}

        return score

    def consult(self, model: Model) -> tuple[Grader, Opinions]:
        grader = Grader(Ensemble(self.config, model.stats), model.calibration)
        inputs = inputs_for(self.recordings, self.origin, grader.ensemble)
        return grader, grader.consult(self.recordings, inputs, model.network)

    def exhibits(self, model: Model) -> list[Exhibit]:
        grader, said = self.consult(model)
        truth = self.recordings.level
        grades = grader.grade(said, self.recordings.conditions, self.config.grader)
        return [
            confusion("Test recordings by true and answered level", truth, grades.level),
            *parallel_coordinates(grader, said.probabilities, truth),
        ]
