"""The strategies, on updates that can be combined by hand."""

import numpy as np
import pytest

from fedphm.protocol.messages import Reply
from fedphm.protocol.updates import update_sums
from fedphm.registry import parse_config
from fedphm_server.aggregation import advance, combine_updates
from fedphm_server.federation.exchange import Collected
from fedphm_server.hosting.flower import Link


@pytest.fixture(autouse=True)
def _identity():
    Link()  # Flower makes no message until a run has an identity


def combined(options, *steps, rows=None):
    config = parse_config(options)
    replies = {
        f"n{index}": Reply(
            run="r",
            kind="train",
            round=1,
            name="n",
            seconds=0,
            arrays=update_sums(config, np.float32([step]), count, ()),
        )
        for index, (step, count) in enumerate(zip(steps, rows or [10] * len(steps), strict=True))
    }
    return combine_updates(config, 1, Collected.of(replies, {}))


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("fedavg", 2.8), ("fedprox", 2.8), ("median", 4), ("trimmed-mean", 13 / 3), ("krum", 5)],
)
def test_each_strategy_by_hand(strategy, expected):
    assert combined({"strategy": strategy, "nodes": 5}, 3, 4, 6, 7, -6) == pytest.approx([expected])


def test_weighting_by_rows():
    assert combined({"weighting": "rows"}, 1, 2, rows=[300, 100]) == pytest.approx([1.25])


def test_server_momentum_accumulates():
    config = parse_config({"server_momentum": 0.5, "server_lr": 2})
    state = {"weights": np.zeros(1), "velocity": np.zeros(1)}
    for _ in range(2):
        state = advance(config, state, np.ones(1))
    assert state["weights"] == [2 * 1 + 2 * 1.5]
