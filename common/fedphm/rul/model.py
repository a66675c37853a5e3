"""A trained remaining-life model, as users call it."""

from collections.abc import Sequence
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.reader import read_histories
from fedphm.rul.evaluation.plots import engine_charts
from fedphm.source import Source
from fedphm.task import Data, TrainedModel
from fedphm.types import Array
from fedphm.views.charts import Chart


class TrainedRulModel(TrainedModel):
    def predict(
        self,
        data: Data,
        all_cycles: bool = False,
        rank: bool = False,
        units: Sequence[str] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """A row for each engine at its latest cycle, or with `all_cycles` at every cycle.

        With `rank`, the engine with the least life left at its latest cycle comes first.
        """
        if options:
            raise ConfigError(
                f"a remaining-life model has no option {', '.join(options)}; "
                "its options are all_cycles, rank and units"
            )
        if not isinstance(data, pd.DataFrame | Source):
            data = Source(path=Path(data))
        fleet = read_histories(data, self.model.config)
        table = self.forecast(fleet)

        rows = np.arange(len(table)) if all_cycles else fleet.last
        if units:
            if unknown := sorted(set(units) - set(fleet.units)):
                raise ConfigError(
                    f"--unit {unknown[0]}: no such engine; one id is {fleet.units[0]}"
                )
            rows = rows[np.isin(fleet.units, units)[fleet.life[rows]]]
        if rank:
            latest = table.iloc[fleet.last]
            place = np.argsort(np.lexsort((latest["rul_low"], latest["rul"])))
            rows = rows[np.argsort(place[fleet.life[rows]], kind="stable")]
        return table.iloc[rows].reset_index(drop=True)

    def charts(self, source: Source, units: Sequence[str] | None) -> list[Chart]:
        mark = " (SIMULATED)" * (self.simulated or source.simulated)
        return engine_charts(self.predict(source, all_cycles=True, units=units), units, mark)

    def forecast(self, fleet: Fleet) -> pd.DataFrame:
        """The table of `predict`, for every row of a fleet that has been read."""
        model = self.model
        cap, scores = model.config.label_cap, model.scaling.scores(fleet)
        forecast = model.forecast(fleet, model.inputs(fleet, scores), self.network)
        low, high = model.error_classes.interval(fleet, forecast, self.calibration)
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
