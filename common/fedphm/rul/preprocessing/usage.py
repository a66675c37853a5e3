"""What the records hold beside readings: phases, maintenance, gaps, and how engines are used."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, counts, per_row
from fedphm.rul.data.fleet import PHASE_CODES, Fleet
from fedphm.rul.preprocessing.sampling import sample_stretches
from fedphm.types import Array, Arrays

_BOUND = 100  # on a jump, in standard deviations
_DIFFERENT = 10  # times the variance between lives that chance gives a setting's mean
_LEFT_OF_A_JUMP = 0.1  # of its square, at most, for the regimes' means to be what explains it


@dataclass(frozen=True)
class Usage(Query[NodeData[Fleet]]):
    """`jumps` are of the readings where the regime changes: as they are, and less its means."""

    stats: Arrays

    def schema(self) -> Schema:
        settings, most = len(self.stats["settings/mean"]), float(self.stats["constants/far"]) ** 2
        return {
            "phases": counts(PHASE_CODES),
            "maintained": counts(),
            "log_gaps": per_row(high=20),
            "jumps": per_row(2, high=_BOUND**2),
            "duty": per_row(settings, high=most),
        }

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        fleet, scaling = node.records, node.model.with_stats(self.stats).scaling
        points = scaling.settings.apply(fleet.settings).clip(-scaling.far, scaling.far)
        totals = np.add.reduceat(points, fleet.first)
        duty = (totals**2 / fleet.lengths[:, None])[fleet.lengths >= node.min_rows].sum(axis=0)
        counted: dict[str, Any] = {
            "phases": np.bincount(fleet.phase, minlength=PHASE_CODES),
            "maintained": np.count_nonzero(fleet.maintained),
        }
        enough = {name: np.asarray(n * (n >= node.min_rows), float) for name, n in counted.items()}
        log_gaps = np.log(fleet.mean_gaps(fleet.last)) @ fleet.lengths
        return enough | {
            "log_gaps": np.array(log_gaps * (len(fleet.cycle) >= node.min_rows)),
            "duty": duty,
            "jumps": self._jumps(sample_stretches(fleet), node),
        }

    def _jumps(self, records: Fleet, node: NodeData[Fleet]) -> Array:
        fleet = node.model.with_stats(self.stats).scaling.apply(records)
        earlier, later = fleet.pairs(fleet.usable)
        changes = fleet.regime[earlier] != fleet.regime[later]
        earlier, later = earlier[changes], later[changes]
        means, readings = self.stats["sensors/mean"], records.sensors
        jump = readings[later] - readings[earlier]
        left = jump - (means[fleet.regime[later]] - means[fleet.regime[earlier]])
        sizes = np.nan_to_num([jump, left] / self.stats["overall/scale"]).clip(-_BOUND, _BOUND)
        return np.asarray(np.square(sizes).mean(axis=2).sum(axis=1) * (len(later) >= node.min_rows))


def pool_usage(pool: Pool, stats: Arrays) -> Arrays:
    totals = pool(Usage(stats))
    phases = np.flatnonzero(totals["phases"])
    return {
        "phases": phases if len(phases) > 1 else phases[:0],
        "maintained": np.array(totals["maintained"] > 0),
        "gap": np.exp(totals["log_gaps"] / stats["counted/rows"]),
        # Settings in which engines differ only by chance would let a network tell them apart.
        "duty": totals["duty"] > _DIFFERENT * stats["counted/lives"],
        "by_regime": np.array(totals["jumps"][1] < _LEFT_OF_A_JUMP * totals["jumps"][0]),
    }
