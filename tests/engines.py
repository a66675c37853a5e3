"""Fleets for tests: made by hand, read from a folder, and shared out among nodes."""

import numpy as np
import pandas as pd

from fedphm.errors import RefusalError
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.node_data import NodeFleet
from fedphm.rul.partition import assign_engines
from fedphm.rul.reader import read_training
from fedphm.rul.task import RulTask
from fedphm.source import Source
from fedphm.sums import add_up, find_fault

DEFAULTS = RulConfig()


def by_hand(*cycles, left=0, known=True, settings=None, sensors=None):
    """A fleet with one engine for each list of cycles."""
    rows, count = sum(map(len, cycles)), len(cycles)
    return Fleet(
        units=np.arange(1, count + 1).astype(str),
        lengths=np.array([len(history) for history in cycles]),
        left=np.broadcast_to(left, count).astype(float),
        known=np.broadcast_to(known, count).copy(),
        cycle=np.concatenate(cycles).astype(int),
        settings=np.zeros((rows, 1)) if settings is None else settings,
        sensors=np.zeros((rows, 1)) if sensors is None else sensors,
    )


def training_fleet(folder, subset=None):
    return read_training(Source(path=folder, subset=subset), DEFAULTS)


def as_frame(fleet):
    readings = np.hstack([fleet.settings, fleet.sensors])
    frame = pd.DataFrame(readings, columns=[*DEFAULTS.settings, *DEFAULTS.sensors])
    failed = fleet.by_row(fleet.known).astype(int)
    return frame.assign(unit=fleet.by_row(fleet.units), cycle=fleet.cycle, failed=failed)


def shares(fleet, nodes=4, partition="modulo"):
    holder = assign_engines(fleet, partition, nodes)
    return [fleet.select(holder == index) for index in range(nodes)]


def prepare(fleets, **options):
    """The stats that nodes holding `fleets` pool, and each refusal by the node's position."""
    task, refusals = RulTask(RulConfig(**options)), {}
    nodes = [NodeFleet(fleet, task.config, str(index), 10) for index, fleet in enumerate(fleets)]

    def pool(query, arguments, expects, vet=None):
        replies = []
        for index in sorted(set(range(len(nodes))) - set(refusals)):
            try:
                replies.append(nodes[index].answer(query, arguments))
            except RefusalError as refusal:
                refusals[index] = refusal
        for reply in replies:
            assert find_fault(reply, expects) is None
            assert not (vet and vet(reply))
        return add_up(replies)

    while True:
        refused, stats = len(refusals), task.prepare(pool)
        if refused == len(refusals):
            return stats, refusals
