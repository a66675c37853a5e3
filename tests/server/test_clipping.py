"""The bound on updates, and the check of a total against the lengths that were declared."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.protocol import fixed_point
from fedphm.protocol.postprocessors import Clip
from fedphm.protocol.sums import add_up, find_fault
from fedphm.protocol.updates import length_sums, update_schema, update_sums
from fedphm.registry import parse_config
from fedphm_server.clipping import Lengths, find_excess, median_length


def median(lengths, rows=(10, 10, 10, 10), **options):
    config = parse_config(options)
    votes = [length_sums(config, np.array([x]), n) for x, n in zip(lengths, rows, strict=True)]
    return median_length(add_up(votes))


def test_one_node_does_not_move_the_median_unless_it_holds_most_rows():
    assert median([1, 2, 2, 200]) == median([0, 2, 2, 2]) == 2
    assert median([1, 1, 1, 64], rows=[200, 200, 200, 50_000]) == 1
    assert median([1, 1, 1, 64], rows=[200, 200, 200, 50_000], weighting="rows") == 64


def test_the_bound_outlasts_nodes_that_stand_still():
    sgd = parse_config({"optimizer": "sgd", "lr": 0.1, "lr_schedule": "constant"})
    assert Lengths(first=10, latest=4).bound(sgd, 5, size=100) == 12
    assert Lengths(first=10, latest=1e-6).bound(sgd, 5, size=100) == pytest.approx(3)
    adam = sgd.model_copy(update={"optimizer": "adam"})
    assert Lengths(first=1e-5, latest=1e-6).bound(adam, 5, size=100) == pytest.approx(20)


@given(
    nodes=st.lists(st.tuples(st.floats(-9, 3), st.integers(1, 10**7)), min_size=1, max_size=6),
    bound=st.floats(-5, 2).map(lambda power: 10**power),
    weighting=st.sampled_from(["equal", "rows"]),
)
def test_honest_updates_always_pass_as_masks_leave_them(nodes, bound, weighting):
    config, steps = parse_config({"weighting": weighting}), (Clip(length=bound),)
    schema = update_schema(config, 3, steps)
    direction = np.float32([1, 0, 0])  # all alike, which makes the longest total
    replies = [update_sums(config, 10**power * direction, rows, steps) for power, rows in nodes]
    assert not any(find_fault(r, schema) or find_excess(config, bound, r) for r in replies)
    totals = fixed_point.decode(sum(fixed_point.encode(r, schema) for r in replies), schema)
    assert find_excess(config, bound, totals) is None
    error = np.abs(totals["update"] - add_up(replies)["update"]) / totals["aggregation_weight"]
    assert error.max() < 1e-7 * bound


def test_a_total_that_hides_a_hundredfold_update_is_found_even_within_the_bound():
    config, steps = parse_config({}), (Clip(length=1000),)
    replies = [update_sums(config, np.float32([1, 1]), 10, steps) for _ in range(8)]
    replies[0]["update"] *= 100
    assert "far longer" in find_excess(config, 1000, add_up(replies))
