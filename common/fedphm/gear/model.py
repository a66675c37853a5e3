"""A trained gear model, as users call it."""

import os
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.gear.catalogue import read_catalogue
from fedphm.gear.challenge import UNDETERMINED, submission
from fedphm.gear.config import GearConfig
from fedphm.gear.ensemble import Ensemble
from fedphm.gear.evaluation import TestRecordings, inputs_for
from fedphm.gear.grading import Grader, Grades, Opinions
from fedphm.gear.splits import withheld
from fedphm.source import Source
from fedphm.sums import Array
from fedphm.task import Model

Data = pd.DataFrame | Source | str | os.PathLike[str]


class GearModel(Model):
    @property
    def config(self) -> GearConfig:
        return cast(GearConfig, self.task.config)

    def predict(self, data: Data, **options: Any) -> pd.DataFrame:
        """The challenge's submission: a row for each recording."""
        if given := [name for name in options if options[name]]:
            raise ConfigError(f"--{given[0].replace('_', '-')} does not apply to a gear model")
        ids, _, grades = self._grades(data)
        return submission(ids, grades.level, grades.confident, max(self.config.levels))

    def grade(self, data: Data) -> pd.DataFrame:
        """The same answers for a reader, with the networks' probability of each seen level."""
        ids, said, grades = self._grades(data)
        level = pd.Series(grades.level, dtype="Int64").mask(grades.level == UNDETERMINED)
        answers = {"level": level, "kind": grades.kind, "confidence": grades.confident.astype(int)}
        columns = zip(self.config.levels, self.stats["seen"], said.probabilities.T, strict=True)
        # Rounded down, so that a row never sums past 1.
        shares = {f"p_{at}": np.floor(p * 999.999) / 1000 for at, seen, p in columns if seen}
        return pd.DataFrame({"sample_id": ids, **answers, **shares})

    def test_set(self, source: Source) -> TestRecordings:
        """Of the data that this model was trained on, only the part that was withheld."""
        catalogue = read_catalogue(source, self.config, labelled=True)
        trained_on = catalogue.identity == self.stats["identity"].tobytes().hex()
        if trained_on and self.config.holdout != "none":
            catalogue = catalogue.select(withheld(catalogue, self.config))
        return TestRecordings(catalogue.load(self.config), catalogue.origin, self.config)

    def _grades(self, data: Data) -> tuple[Array, Opinions, Grades]:
        if not isinstance(data, pd.DataFrame | Source):
            data = Source(path=Path(data))
        catalogue = read_catalogue(data, self.config, labelled=False)
        recordings = catalogue.load(self.config)
        grader = Grader(Ensemble(self.config, self.stats), self.calibration)
        inputs = inputs_for(recordings, catalogue.origin, grader.ensemble)
        said = grader.consult(recordings, inputs, self.network)
        return recordings.ids, said, grader.grade(said, recordings.conditions, self.config.grader)
