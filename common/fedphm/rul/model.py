"""A trained remaining-life model, as users call it."""

import os
from itertools import compress, product
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import forecaster_for
from fedphm.rul.intervals import interval
from fedphm.rul.reader import read_histories
from fedphm.source import Source
from fedphm.sums import Array
from fedphm.task import Model


class RulModel(Model):
    def predict(
        self,
        data: pd.DataFrame | Source | str | os.PathLike[str],
        all_cycles: bool = False,
        rank: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """A row for each engine at its latest cycle, or with `all_cycles` at every cycle.

        With `rank`, the engine with the least life left at its latest cycle comes first.
        """
        if options:
            raise ConfigError(
                f"a remaining-life model has no option {', '.join(options)}; "
                "its options are all_cycles and rank"
            )
        if not isinstance(data, pd.DataFrame | Source):
            data = Source(path=Path(data))
        fleet = read_histories(data, cast(RulConfig, self.task.config))
        table = self.forecast(fleet)

        rows = np.arange(len(table)) if all_cycles else fleet.last
        if rank:
            latest = table.iloc[fleet.last]
            place = np.argsort(np.lexsort((latest["rul_low"], latest["rul"])))
            rows = rows[np.argsort(place[fleet.engine[rows]], kind="stable")]
        return table.iloc[rows].reset_index(drop=True)

    def forecast(self, fleet: Fleet) -> pd.DataFrame:
        """The table of `predict`, for every row of a fleet that has been read."""
        forecaster = forecaster_for(cast(RulConfig, self.task.config), self.stats)
        cap, scores = forecaster.config.label_cap, forecaster.scaling.scores(fleet)
        forecast = forecaster.forecast(fleet, forecaster.inputs(fleet, scores), self.network)
        low, high = interval(fleet, forecast, self.calibration, cap, forecaster.horizon)
        notes = _notes(
            at_cap=forecast.rul >= (cap or np.inf) - 0.5,
            partial_history=fleet.by_row(fleet.partial),
            out_of_range=scores.out_of_range,
            simulated=np.full(len(low), self.simulated),
        )
        return pd.DataFrame(
            {
                "unit": fleet.by_row(fleet.units.astype(object)),
                "cycle": fleet.cycle,
                "rul": forecast.rul.round(2),
                "rul_low": low.round(2),
                "rul_high": high.round(2),
                "note": notes,
            }
        )


def _notes(**applies: Array) -> Array:
    """(rows,) the names of the masks that are true of each row, joined by a space."""
    wordings = [" ".join(compress(applies, on)) for on in product((0, 1), repeat=len(applies))]
    which = np.ravel_multi_index(tuple(applies.values()), [2] * len(applies))
    return np.array(wordings, object)[which]
