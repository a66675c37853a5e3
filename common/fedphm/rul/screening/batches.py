"""Screening a fleet of any size, a batch of engines at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from fedphm.io.parallel import in_parallel
from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.findings import Findings, Tally
from fedphm.rul.screening.norms import Norms, Verdicts, sample_of
from fedphm.rul.screening.overhauls import unmarked_overhauls, usual_wear
from fedphm.types import Array


class Screen:
    """It learns from the whole `fleet`, and can then judge any of its engines apart."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.tally = fleet, Tally()
        self.sample = sample = sample_of(fleet)
        self._norms = {phase: Norms.learn(part) for phase, _, part in _phases(sample)}
        self._wear = 0 if fleet.one_life_each else usual_wear(sample, self._judge(sample).readings)

    def examine(self, part: Fleet) -> Findings:
        wild_settings, wild_sensors, frozen, readings = self._judge(part)
        overhauls = np.zeros(0, int)
        if not part.one_life_each:
            overhauls = unmarked_overhauls(part, readings, self._wear)
        stand_in = self._norms[min(self._norms)].settings.ordinary
        return Findings(wild_settings, wild_sensors, frozen, overhauls, stand_in)

    def each[Result](
        self, work: Callable[[Fleet, Findings], Result], doing: str, lives: Array | None = None
    ) -> Iterator[Result]:
        """`work` on each batch of `lives`, or of all, with its findings. `tally` counts those."""

        def one(batch: Array) -> tuple[Result, Tally]:
            found = self.examine(part := self.fleet.take(batch).loaded())
            return work(part, found), Tally.of(part, found)

        self.tally = Tally()
        for result, counted in in_parallel(one, self.fleet.batches(lives), doing):
            self.tally.add(counted)
            yield result

    def cleaned(self, lives: Array) -> Fleet:
        """Those lives in memory, without what screening finds in them."""
        part = self.fleet.take(lives).loaded()
        return self.examine(part).remove(part)

    def _judge(self, fleet: Fleet) -> Verdicts:
        judged = [(rows, self._norms[phase].judge(part)) for phase, rows, part in _phases(fleet)]
        if len(judged) == 1:
            return judged[0][1]
        whole = [np.empty((len(fleet.cycle), a.shape[1]), a.dtype, "F") for a in judged[0][1]]
        for rows, verdicts in judged:
            for into, own in zip(whole, verdicts, strict=True):
                into[rows] = own
        return Verdicts(*whole)


def screen(fleet: Fleet, config: RulConfig, name: str) -> Fleet:
    """In memory, without wild and frozen readings, and cut at unmarked overhauls."""
    judge = Screen(fleet)
    parts = judge.each(lambda part, found: found.remove(part), "screening")
    screened = Fleet.joined(parts, len(fleet.cycle))
    judge.tally.report(config, name)
    return screened


def _phases(fleet: Fleet) -> Iterator[tuple[int, Array | slice, Fleet]]:
    """Each phase's code and rows, since take-off is compared with take-off."""
    if not fleet.phase.any():
        yield 0, slice(None), fleet
        return
    for phase in np.flatnonzero(np.bincount(fleet.phase)).tolist():
        rows = fleet.phase == phase
        yield phase, rows, fleet.thin(rows)
