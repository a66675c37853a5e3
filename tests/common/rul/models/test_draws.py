"""What a model trains on in a round."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import by_hand, examples, prepare, training_fleet
from fedphm.rul.data.simulator.records import simulate_records
from fedphm.rul.models.trend.augmentation import vary_records, vary_signals
from fedphm.rul.models.trend.features import Features
from fedphm.rul.models.trend.wear import Wear


def wearing(lengths, signal=lambda left: left / 100):
    """Lives whose one signal is a function of their life left."""
    fleet = by_hand(*(np.arange(1, length + 1) for length in lengths))
    return Wear.of(fleet, signal(fleet.labels(None)[0])[:, None], fleet.settings)


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=6), st.integers(0, 99))
def test_a_drawn_row_is_the_mean_of_recorded_rows_and_keeps_the_last_ones_label(lengths, seed):
    drawn = wearing(lengths).draw(np.random.default_rng(seed), 2000)
    left, _ = drawn.labels(None)
    assert np.allclose(100 * drawn.sensors[:, 0], left + (drawn.merged - 1) / 2)
    assert (np.diff(drawn.cycle)[drawn.seen[1:] > 1] >= drawn.merged[1:][drawn.seen[1:] > 1]).all()


@pytest.mark.parametrize("lengths", [[200] * 3, [200] * 2000, [20_000] * 50])
def test_a_draw_has_the_rows_asked_for_whatever_the_fleets_size(lengths):
    drawn = wearing(lengths).draw(np.random.default_rng(0), 10_000)
    assert 10_000 <= len(drawn.cycle) <= 10_300


def test_merged_rows_give_the_features_of_the_rows_themselves():
    wear = wearing([9000], lambda left: 1 - np.exp(-left / 2000))
    drawn = wear.draw(np.random.default_rng(0), 300)
    assert drawn.merged.sum() == 9000

    def features(of, at):
        made = Features(of, at, 6000)
        return np.hstack([made.wear(of.sensors, [0.03, 0.25, 2], [0.2]), made.record(1e5, 0.09)])

    apart = np.abs(features(drawn, np.arange(300)) - features(wear, drawn.cycle - 1))
    assert apart[:, :-1].max() < 0.005
    assert apart[:, -1].max() < 0.03  # the log of the recent rows, which is half a merger high


def test_varied_records_begin_mid_life_or_are_sparse_and_still_end_at_failure():
    varied = vary_records(wearing([200] * 60), np.random.default_rng(0), life=200)
    remaining, _ = varied.labels(None)
    assert 0.2 < varied.partial.mean() < 0.8
    assert np.diff(varied.cycle).max() > 5
    assert remaining.min() == 0
    assert (np.diff(remaining)[varied.seen[1:] > 1] < 0).all()


def test_a_records_density_does_not_tell_how_far_it_was_stretched():
    varied = vary_records(wearing([200] * 60), np.random.default_rng(0), life=200)
    later = varied.seen[1:] > 1
    rows_a_cycle = varied.merged[1:][later] / np.diff(varied.cycle)[later]
    assert varied.merged.std() > 0.05
    assert np.isclose(rows_a_cycle, 1).mean() > 0.8


def test_varied_health_still_reaches_zero_at_failure():
    wear = wearing([200] * 60)
    varied = vary_signals(wear, np.random.default_rng(0), (0.1, 0.5))
    assert not varied.sensors[varied.last].any()
    assert np.log(varied.sensors[varied.first]).std() == pytest.approx(0.1, abs=0.03)


def test_the_papers_network_meets_other_rows_of_a_large_fleet_in_each_round(tmp_path):
    simulate_records(engines=500, seed=0).train.to_parquet(tmp_path / "fleet.parquet")
    fleet = training_fleet(tmp_path / "fleet.parquet")
    node = examples(fleet, prepare([fleet])[0])
    first, second = (
        {row.tobytes() for row in np.hstack(node.draw(np.random.default_rng(seed)))}
        for seed in (0, 1)
    )
    assert len(first) == len(second) == 65_536 < len(first | second) <= node.rows
