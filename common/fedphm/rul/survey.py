"""Pooling regimes and scaling before training: the server's questions and a node's answers.

    overall    settings, sensors, cycle and label, over all rows
    cells      standardized settings, by nearest centre, to find the regimes
    regimes    settings and sensors, by regime

`overall` and `regimes` take two passes. The second carries the first's mean as its pivot, and the
norm against which each node's readings are checked.
"""

import logging
from dataclasses import dataclass

import numpy as np

from fedphm.errors import FederationError, Ground, RefusalError
from fedphm.moments import Moments, moment_schema, moment_sums
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.regimes import find_regimes, nearest
from fedphm.rul.scaling import Scaling, Standard
from fedphm.rul.screening import Norm, profile, profile_schema
from fedphm.sums import Array, Arrays, nest, unnest
from fedphm.task import Pool

log = logging.getLogger(__name__)


def pool_scaling(pool: Pool, config: RulConfig) -> Arrays:
    """The server's side. Returns a `Scaling`, and the norm for nodes that join later, as stats."""
    count = len(config.settings)
    overall, _ = _pool_screened(pool, "overall", {}, (1, len(_columns("overall", config))), config)
    if not overall.count.all():
        empty = _columns("overall", config)[int(overall.count[0].argmin())]
        raise FederationError(f"no node has enough readings of {empty} to report on")
    mean, scale = overall.mean[0], overall.scale[0]
    settings = Standard(mean[:count], scale[:count])
    space = nest("settings", vars(settings))

    def measure(centres: Array) -> Moments:
        totals = pool("cells", space | {"centres": centres}, moment_schema(centres))
        return Moments.from_sums(totals, centres)

    spread = np.where(overall.std == overall.scale, 1.0, 0.0)[:, :count]
    whole = Moments(overall.count[:, :count], np.zeros((1, count)), spread)
    centres = find_regimes(measure, whole, config.regimes)
    log.info("operating regimes: %d, from %d rows", len(centres), overall.count.max())

    shape = (len(centres), len(_columns("regimes", config)))
    within, norm = _pool_screened(pool, "regimes", space | {"centres": centres}, shape, config)
    seen = within.count[:, count:] > 0
    scaling = Scaling(
        settings,
        cycle=Standard(mean[-2], scale[-2]),
        label=Standard(mean[-1], scale[-1]),
        regimes=Standard(centres, within.std[:, :count] / settings.scale),
        sensors=Standard(
            np.where(seen, within.mean[:, count:], mean[count:-2]),
            np.where(seen, within.scale[:, count:], scale[count:-2]),
        ),
    )
    return scaling.to_stats() | nest("norm", vars(norm))


def _pool_screened(
    pool: Pool, query: str, arguments: Arrays, shape: tuple[int, int], config: RulConfig
) -> tuple[Moments, Norm]:
    zero = np.zeros(shape)

    def vet_profile(sums: Arrays) -> str | None:
        implied = profile(Moments.from_sums(sums, zero))
        agree = all(np.allclose(sums[name], implied[name]) for name in implied)
        return None if agree else "its sums contradict each other"

    expects = moment_schema(zero) | profile_schema(shape)
    first = pool(query, arguments | {"pivot": zero}, expects, vet_profile)
    pivot, norm = Moments.from_sums(first, zero).mean, Norm.from_profiles(first)

    def vet_readings(sums: Arrays) -> str | None:
        misfit = _misfit(query, Moments.from_sums(sums, pivot), norm, config)
        return misfit.reason if misfit else None

    arguments = arguments | {"pivot": pivot} | nest("norm", vars(norm))
    second = pool(query, arguments, moment_schema(pivot), vet_readings)
    return Moments.from_sums(second, pivot), norm


@dataclass(frozen=True)
class Respondent:
    """A node's side."""

    fleet: Fleet
    config: RulConfig
    min_rows: int

    def answer(self, query: str, arguments: Arrays) -> Arrays:
        fleet, groups = self.fleet, None
        if query == "overall":
            labels, _ = fleet.labels(self.config.label_cap)
            values = np.column_stack([fleet.settings, fleet.sensors, fleet.cycle, labels])
        else:
            points = Standard(**unnest("settings", arguments)).apply(fleet.settings)
            groups = nearest(points, arguments["centres"])
            if query == "cells":
                return moment_sums(points, groups, arguments["centres"], self.min_rows)
            values = np.column_stack([fleet.settings, fleet.sensors])

        sums = moment_sums(values, groups, arguments["pivot"], self.min_rows)
        own = Moments.from_sums(sums, arguments["pivot"])
        if not (norm := unnest("norm", arguments)):
            return sums | profile(own)
        if misfit := _misfit(query, own, Norm(**norm), self.config):
            raise misfit
        return sums

    def check_against(self, stats: Arrays) -> None:
        """Refuse to train on readings that are far from those that made `stats`."""
        pivot = stats["norm/usual"][0]
        self.answer("regimes", stats | {"centres": stats["regimes/mean"], "pivot": pivot})
        if Scaling.from_stats(stats).scores(self.fleet).out_of_range.mean() > 0.5:
            raise RefusalError(
                Ground.MISFIT,
                "its readings are far from the federation's",
                "most rows lie outside the regimes and ranges that this run began with. Check the "
                "units of the settings, or join a run from its start",
            )


def _columns(query: str, config: RulConfig) -> list[str]:
    life = ["cycle", "remaining life"] if query == "overall" else []
    return [*config.settings, *config.sensors, *life]


def _misfit(query: str, own: Moments, norm: Norm, config: RulConfig) -> RefusalError | None:
    judge = norm.overall_misfits if query == "overall" else norm.regime_misfits
    odd = judge(own, len(config.settings))
    if not odd.any():
        return None
    columns = _columns(query, config)
    names = [columns[index] for index in np.flatnonzero(odd.any(axis=0))]
    group, column = np.argwhere(odd)[0]
    alone = norm.nodes[group, column] == 1
    elsewhere = (
        "no other node has that" if alone else f"{norm.usual[0, group, column]:.5g} is usual"
    )
    return RefusalError(
        Ground.MISFIT,
        f"its readings of {', '.join(names)} are far from the federation's",
        f"{columns[column]} is {own.mean[group, column]:.5g} ± {own.std[group, column]:.2g} here, "
        f"and {elsewhere}. Check the units, the "
        "column mapping, and any placeholder such as -9999",
    )
