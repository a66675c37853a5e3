"""An airline's records as a model forecasts from them: read, screened, and taken in batches."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.rul.config import RulConfig
from fedphm.rul.data.calendar import Calendar
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.reader import EventData, open_fleet
from fedphm.rul.screening import Screen
from fedphm.source import Source
from fedphm.types import Array, fingerprint


class Records:
    """Making one raises any fault in the data. After that the source is not read again."""

    def __init__(
        self, data: Source | pd.DataFrame, config: RulConfig, events: EventData | None = None
    ) -> None:
        self._name = data.name if isinstance(data, Source) else "the data frame"
        self.columns = data.columns if isinstance(data, Source) else {}
        """The federation's name for a column, to the airline's."""
        self._config, self._fleet = config, open_fleet(data, config, events)
        self.phase = self._fleet.phase
        self._screen, self.calendar = Screen(self._fleet), Calendar.of(self._fleet)

    def each[Result](
        self, work: Callable[[Fleet], Result], doing: str, units: Sequence[str] | None = None
    ) -> Iterator[Result]:
        """`work` on a few whole engines at a time, in order: on `units`, or on all."""
        lives = self._lives(units) if units else None
        yield from self._screen.each(lambda part, found: work(found.remove(part)), doing, lives)
        self._screen.tally.report(self._config, self._name)

    def whole(self) -> Fleet:
        return Fleet.joined(self.each(lambda part: part, "screening"), len(self._fleet.cycle))

    def engine(self, unit: str) -> Fleet:
        return self._screen.cleaned(self._lives([unit]))

    def sample(self) -> Fleet:
        """All of a small fleet, and stretches from all over a large one."""
        sample = self._screen.sample
        return self._screen.examine(sample).remove(sample)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that a forecast rests on."""
        fleet = self._fleet
        parts = [fleet.take(batch).loaded().fingerprint for batch in fleet.batches()]
        names = np.array([*parts, *fleet.units], str)
        return fingerprint(names, fleet.time, fleet.origin, fleet.rejected)

    def _lives(self, units: Sequence[str]) -> Array:
        units, known = list(map(str, units)), self._fleet.units
        if unknown := sorted(set(units) - set(known)):
            raise ConfigError(f"--unit {unknown[0]}: no such engine; one id is {known[0]}")
        return np.flatnonzero(pd.Index(known).isin(units))
