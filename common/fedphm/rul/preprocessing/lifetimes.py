"""How long the federation's engines live: the forecast from age alone, and the choice of a cap.

Nodes count failures and time at risk in bands of age. Their ratio is the hazard, which allows both
for engines that are still running and for records that begin mid-life.
"""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fedphm.errors import DataError, RefusalCode, RefusalError
from fedphm.learning.model import NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, Sum, counts, per_row
from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array, Arrays, nest

log = logging.getLogger(__name__)

FEWEST_FAILURES = 3
_AGES = np.concatenate([[0], np.geomspace(1, 2e6, 300)])  # the bands' edges, 5% apart
_LEADING = np.r_[10:17, 18:31:2, 35:100:5]  # the first two digits of a round number
_ROUND_NUMBERS = np.r_[1:10, np.outer(10 ** np.arange(6), _LEADING).ravel()]
_CAP_SHARE = 2 / 3  # of a typical life, at least
_ONE = Sum(shape=(), low=0, high=1, whole=True)


class Lifetimes(Query[NodeData[Fleet]]):
    """Failures and lives at risk by band of age, and how much data the node holds."""

    def schema(self) -> Schema:
        bands = len(_AGES) - 1
        return {
            "failures": counts(bands),
            "at_risk": per_row(bands, high=1),
            **dict.fromkeys(("units", "lives", "rows"), counts()),
            **dict.fromkeys(("nodes", "in_days", "lacks_settings"), _ONE),
        }

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        fleet = node.records
        start, end = fleet.cycle[fleet.first] - 1, fleet.cycle[fleet.last] + fleet.left
        # A life is at risk in whole bands only, so that no sum gives away an exact age.
        first, last = (
            np.searchsorted(_AGES, age).clip(1, len(_AGES) - 1) - 1 for age in (start, end)
        )
        entered, ended = (np.bincount(band, minlength=len(_AGES) - 1) for band in (first, last))
        sums: dict[str, Any] = {
            "failures": np.bincount(last, fleet.known, len(ended)),
            "at_risk": np.cumsum(entered) - np.cumsum(ended) + ended / 2,
            "units": len(set(fleet.units)),
            "lives": len(fleet.units),
            "rows": len(fleet.cycle),
        }
        enough = float(len(fleet.cycle) >= node.min_rows)
        votes = {"nodes": 1, "in_days": fleet.in_days, "lacks_settings": fleet.lacks_settings}
        return {n: np.asarray(sums[n] * enough) for n in sums} | {
            n: np.array(float(votes[n])) for n in votes
        }


@dataclass(frozen=True)
class LifeTable:
    ages: Array
    hazard: Array
    """Cumulative, at each of `ages`. It is linear in between."""
    oldest: Array
    """The age up to which any engine has been watched."""

    @classmethod
    def from_sums(cls, failures: Array, at_risk: Array) -> Self:
        band, count = np.arange(len(failures)), failures.sum()
        spread = np.sqrt(np.cov(band, aweights=failures, ddof=0))
        kernel = np.exp(-0.5 * ((band[:, None] - band) / max(0.5, 0.6 * spread / count**0.2)) ** 2)
        in_band = kernel @ failures / np.maximum(kernel @ at_risk, 1e-12)
        # Past the last few failures nothing is known, so their hazard is taken to go on.
        last = np.flatnonzero(at_risk)[-1]
        tail = np.flatnonzero(np.cumsum(failures[::-1])[::-1] >= max(FEWEST_FAILURES, count / 10))[
            -1
        ]
        in_band[last + 1 :] = max(in_band[last], failures[tail:].sum() / at_risk[tail:].sum())
        in_band[last + 1 :] *= np.diff(_AGES)[last + 1 :] / np.diff(_AGES)[last]
        in_band += 1e-3 / count * np.diff(_AGES) / _AGES[last + 1]  # no age is quite safe
        return cls(_AGES, np.concatenate([[0], np.cumsum(in_band)]), np.array(_AGES[last + 1]))

    def survival(self, age: Array, cycles: Array | float) -> Array:
        """The chance that an engine of `age` lasts over `cycles` more."""
        now, then = (np.interp(at, self.ages, self.hazard) for at in (age, age + cycles))
        return np.asarray(np.exp(now - then))

    def life_at(self, age: Array, survival: Array) -> Array:
        """The inverse of `survival`."""
        reached = np.interp(age, self.ages, self.hazard) - np.log(survival)
        return np.asarray(np.interp(reached, self.hazard, self.ages) - age)

    @property
    def unseen(self) -> float:
        """The share of lives that outlast all records."""
        return float(self.survival(np.zeros(()), self.oldest))

    @property
    def typical_life(self) -> float:
        """The median, but not far beyond all that has been seen."""
        return min(float(self.life_at(np.zeros(()), np.array(0.5))), 1.5 * float(self.oldest))


def pool_lifetimes(pool: Pool, config: RulConfig) -> Arrays:
    """The stats of a `LifeTable`, the `cap`, the `time_scale` of wear, and what was `counted`."""
    totals = pool(Lifetimes())
    in_days, lacks = (bool(2 * totals[n] > totals["nodes"]) for n in ("in_days", "lacks_settings"))
    counted = {name: totals[name].sum() for name in ("units", "lives", "failures", "rows")}
    unit, failures = "days" if in_days else "cycles", int(counted["failures"])
    log.info("learning from %d units, %d lives and %d failures", *list(counted.values())[:3])
    if failures < FEWEST_FAILURES:
        raise DataError(
            f"the nodes' records hold {failures} failures, and a model needs at least "
            f"{FEWEST_FAILURES}; check that failures are marked, or add a member that has some"
        )
    table = LifeTable.from_sums(totals["failures"], totals["at_risk"])
    suited = int(_ROUND_NUMBERS[np.searchsorted(_ROUND_NUMBERS, _CAP_SHARE * table.typical_life)])
    cap, typical = config.cap or suited, f"a typical life of {table.typical_life:.0f} {unit}"
    if config.cap is None:
        log.info("cap: %d %s, a round number over two thirds of %s", cap, unit, typical)
    elif cap < suited / 4:
        log.warning("--cap %d is short beside %s; without it the cap is %d", cap, typical, suited)
    scales = {
        "cap": cap,
        "time_scale": min(cap, 2 * suited),
        "in_days": in_days,
        "lacks_settings": lacks,
    }
    return (
        nest("lives", vars(table))
        | nest("counted", counted)
        | {n: np.array(scales[n]) for n in scales}
    )


def check_alike(stats: Arrays, fleet: Fleet) -> None:
    """Refuse records of another form than most nodes'."""
    if fleet.lacks_settings != stats["lacks_settings"]:
        own, others = ("no", "have") if fleet.lacks_settings else ("its", "have none")
        remedy = 'export them, or ask the operator to train without any: --settings ""'
        raise RefusalError(
            RefusalCode.MISFIT, f"it has {own} settings, and most nodes {others}", remedy
        )
    if fleet.in_days != stats["in_days"]:
        own, other = ("days", "cycles") if fleet.in_days else ("cycles", "days")
        remedy = "add a cycle column" if fleet.in_days else "give a time column and no cycle column"
        raise RefusalError(
            RefusalCode.MISFIT, f"it counts life in {own}, and the federation in {other}", remedy
        )
