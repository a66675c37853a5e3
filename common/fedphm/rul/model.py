"""A trained remaining-life model, as users call it."""

import os
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from fedphm.rul.config import RulConfig
from fedphm.rul.forecaster import Forecaster
from fedphm.rul.reader import read_histories
from fedphm.source import Source
from fedphm.task import Model


class RulModel(Model):
    def predict(
        self, data: pd.DataFrame | Source | str | os.PathLike[str], **options: Any
    ) -> pd.DataFrame:
        """A row for each engine at its latest cycle, or with `all_cycles=True` at every cycle."""
        config = cast(RulConfig, self.task.config)
        if not isinstance(data, pd.DataFrame | Source):
            data = Source(path=Path(data))
        fleet = read_histories(data, config)
        forecaster = Forecaster(config, self.stats)
        forecast = forecaster.forecast(fleet, forecaster.inputs(fleet), self.network)
        table = pd.DataFrame(
            {
                "unit": fleet.by_row(fleet.units),
                "cycle": fleet.cycle,
                "rul": forecast.rul,
                "note": np.where(fleet.by_row(fleet.partial), "partial_history", ""),
            }
        )
        return table if options.get("all_cycles") else table.iloc[fleet.last].reset_index(drop=True)
