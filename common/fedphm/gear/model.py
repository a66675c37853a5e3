"""A trained gear model, as users call it."""

from typing import Any, cast

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.gear.config import GearConfig
from fedphm.gear.data.manifest import read_manifest
from fedphm.gear.data.phm2023 import UNDETERMINED, submission
from fedphm.gear.data.splits import withheld
from fedphm.gear.evaluation.test_recordings import TestRecordings
from fedphm.gear.models.open_set import Grades, Predictions
from fedphm.source import Source
from fedphm.task import Data, TrainedModel
from fedphm.types import Array


class TrainedGearModel(TrainedModel):
    @property
    def config(self) -> GearConfig:
        return cast(GearConfig, self.task.config)

    def predict(self, data: Data, **options: Any) -> pd.DataFrame:
        """The challenge's submission: a row for each recording."""
        if given := [name for name in options if options[name]]:
            flag = given[0].replace("_", "-").replace("units", "unit")
            raise ConfigError(f"--{flag} does not apply to a gear model")
        ids, _, grades = self._grades(data)
        return submission(ids, grades.level, grades.confident, max(self.config.levels))

    def grade(self, data: Data) -> pd.DataFrame:
        """The same answers for a reader, with the networks' probability of each seen level."""
        ids, predicted, grades = self._grades(data)
        level = pd.Series(grades.level, dtype="Int64").mask(grades.level == UNDETERMINED)
        answers = {"level": level, "kind": grades.kind, "confidence": grades.confident.astype(int)}
        columns = zip(
            self.config.levels, self.stats["seen"], predicted.probabilities.T, strict=True
        )
        # Rounded down, so that a row never sums past 1.
        shares = {f"p_{at}": np.floor(p * 999.999) / 1000 for at, seen, p in columns if seen}
        return pd.DataFrame({"sample_id": ids, **answers, **shares})

    def test_set(self, source: Source) -> TestRecordings:
        """Of the data that this model was trained on, only the part that was withheld."""
        manifest = read_manifest(source, self.config, labelled=True)
        trained_on = manifest.identity == self.stats["identity"].tobytes().hex()
        if trained_on and self.config.holdout != "none":
            manifest = manifest.select(withheld(manifest, self.config))
        return TestRecordings(manifest.load(self.config), manifest.origin)

    def _grades(self, data: Data) -> tuple[Array, Predictions, Grades]:
        if not isinstance(data, pd.DataFrame | Source):
            data = Source(path=data)
        manifest = read_manifest(data, self.config, labelled=False)
        recordings = manifest.load(self.config)
        grader, predicted = TestRecordings(recordings, manifest.origin).predict(self)
        return (
            recordings.ids,
            predicted,
            grader.grade(predicted, recordings.conditions, self.config.grader),
        )
