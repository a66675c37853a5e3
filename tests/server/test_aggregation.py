"""The strategies, on updates that can be combined by hand."""

import numpy as np
import pytest

from fedphm.protocol.messages import Reply
from fedphm.registry import parse_config
from fedphm_server.aggregation import advance, combine, single_updates
from fedphm_server.exchange import Collected
from fedphm_server.hosting.flower import Link


@pytest.fixture(autouse=True)
def _identity():
    Link()  # Flower makes no message until a run has an identity


def updates(*steps, says=None, rows=None):
    replies = {
        f"n{index}": Reply(
            run="r",
            kind="train",
            round=1,
            name="n",
            seconds=0,
            arrays={
                "update": np.float32([step * say]),
                "aggregation_weight": np.array(float(say)),
                "rows": np.array(rows[index] if rows else say),
            },
        )
        for index, (step, say) in enumerate(zip(steps, says or [1] * len(steps), strict=True))
    }
    return single_updates(Collected.of(replies, {}))


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("fedavg", 2.8), ("fedprox", 2.8), ("median", 4), ("trimmed-mean", 13 / 3), ("krum", 5)],
)
def test_each_strategy_by_hand(strategy, expected):
    config = parse_config({"strategy": strategy, "nodes": 5})
    kept, _ = updates(3, 4, 6, 7, -6)
    assert combine(config, 1, kept, bad=1) == pytest.approx([expected])


def test_weighting_by_rows():
    kept, _ = updates(1, 2, says=[300, 100])
    assert combine(parse_config({"weighting": "rows"}), 1, kept, bad=0) == pytest.approx([1.25])


def test_a_long_update_is_shortened_and_an_enormous_one_left_out():
    kept, rejected = updates(1, 2, 2, -20, 900)
    assert [update.step.item() for update in kept.values()] == pytest.approx([1, 2, 2, -6])
    assert [update.clipped for update in kept.values()] == [False, False, False, True]
    assert list(rejected) == ["n4"]


def test_a_large_node_beside_a_tiny_one_is_not_taken_for_a_bad_one():
    kept, rejected = updates(1, 50, rows=[200, 50_000])
    assert not rejected
    assert kept["n1"].step == pytest.approx([3])
    kept, _ = updates(1, 50, says=[200, 50_000])
    assert kept["n1"].step == pytest.approx([50])


def test_server_momentum_accumulates():
    config = parse_config({"server_momentum": 0.5, "server_lr": 2})
    state = {"weights": np.zeros(1), "velocity": np.zeros(1)}
    for _ in range(2):
        state = advance(config, state, np.ones(1))
    assert state["weights"] == [2 * 1 + 2 * 1.5]
