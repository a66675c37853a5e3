"""Fleets for tests: made by hand, read from a folder, and shared out among nodes."""

import numpy as np
import pandas as pd

from fedphm.errors import RefusalError
from fedphm.learning.model import NodeData
from fedphm.protocol.sums import add_up, find_fault
from fedphm.registry import load_task, parse_config
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.partition import assign_engines
from fedphm.rul.data.reader import read_training
from fedphm.source import Source

DEFAULTS = parse_config({})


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


def node_data(fleet, name="node", **options):
    return NodeData(fleet, load_task(parse_config(options)).model, name, 10)


def examples(fleet, stats, **options):
    node = node_data(fleet, **options)
    return node.model.with_stats(stats).examples(node)


def prepare(fleets, **options):
    """The stats that nodes holding `fleets` pool, and each refusal by the node's position."""
    nodes = [node_data(fleet, str(index), **options) for index, fleet in enumerate(fleets)]
    refusals = {}

    def pool(query, vet=None):
        replies = []
        for index in sorted(set(range(len(nodes))) - set(refusals)):
            try:
                replies.append(query.answer(nodes[index]))
            except RefusalError as refusal:
                refusals[index] = refusal
        for reply in replies:
            assert find_fault(reply, query.schema()) is None
            assert not (vet and vet(reply))
        return add_up(replies)

    while True:
        refused, stats = len(refusals), nodes[0].model.prepared(pool).stats
        if refused == len(refusals):
            return stats, refusals
