"""Holdouts, partitions, and what a node lets out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.errors import ConfigError
from fedphm.gear.catalogue import read_catalogue
from fedphm.gear.census import majority, roll_call, vote
from fedphm.gear.config import GearConfig
from fedphm.gear.splits import deal, holders, withheld
from fedphm.gear.task import GearTask
from fedphm.network import Network
from fedphm.source import Share, Source
from fedphm.sums import nest
from fedphm.tasks import parse_config


@pytest.fixture(scope="module")
def catalogue(features):
    return read_catalogue(features, GearConfig(), labelled=True)


@given(st.lists(st.integers(0, 4), min_size=1), st.integers(0, 9))
def test_folds_are_even_overall_and_within_each_level(levels, seed):
    level = np.array(levels)
    fold = deal(level, 5, np.random.default_rng(seed))
    for chosen in (fold, *(fold[level == each] for each in set(levels))):
        assert np.ptp(np.bincount(chosen, minlength=5)) <= 1


@pytest.mark.parametrize("holdout", ["recording", "condition"])
def test_the_five_folds_withhold_every_recording_once(catalogue, holdout):
    tests = [withheld(catalogue, GearConfig(holdout=holdout, fold=fold)) for fold in range(5)]
    assert (np.sum(tests, axis=0) == 1).all()
    assert not np.array_equal(tests[0], withheld(catalogue, GearConfig(holdout=holdout, seed=1)))


def test_a_withheld_condition_or_level_is_never_trained_on(catalogue):
    test = withheld(catalogue, GearConfig(holdout="condition"))
    sides = [set(map(tuple, catalogue.conditions[side])) for side in (test, ~test)]
    assert not sides[0] & sides[1]
    test = withheld(catalogue, GearConfig(holdout="level=3"))
    assert set(catalogue.level[~test]) == set(catalogue.level[test]) - {3} == {0, 1, 2, 4, 6}


@pytest.mark.parametrize("partition", ["modulo", "speed"])
def test_nodes_and_server_share_out_whole_recordings(gearbox, partition):
    task = GearTask(GearConfig(partition=partition))
    shares = [Source(path=gearbox, share=Share(index=index, of=3)) for index in range(3)]
    parts = [task.read(share, name="n", min_rows=1).recordings for share in shares]
    parts.append(task.find_test(Source(path=gearbox)).recordings)
    whole = task.read(Source(path=gearbox), name="n", min_rows=1).recordings
    assert sorted(np.concatenate([part.ids for part in parts])) == sorted(whole.ids)
    assert sum(len(part.features) for part in parts) == len(whole.features)


def test_speed_bands_do_not_overlap(catalogue):
    speed = catalogue.conditions[:, 0]
    node = holders(catalogue, "speed", 2)
    assert speed[node == 0].max() < speed[node == 1].min()
    with pytest.raises(ConfigError, match="5 nodes cannot share 4 speeds"):
        holders(catalogue, "speed", 5)


@given(st.binary(max_size=20), st.binary(max_size=20))
def test_a_majoritys_text_is_read_from_the_sum_of_votes(common, odd):
    votes = 2 * vote(common, len(common)) + vote(odd, len(common))
    assert majority(votes, 3) == common


@given(st.lists(st.integers(0, 19), min_size=1, max_size=80), st.integers(0, 9))
def test_a_roll_call_has_no_small_count_and_names_nothing_absent(bins, seed):
    named = np.arange(20) < 3
    counts = roll_call(np.array(bins), named, 10, np.random.default_rng(seed))
    assert (counts[counts > 0] >= 10).all()
    assert set(np.flatnonzero(counts)) <= set(bins) - {0, 1, 2}


def test_a_node_with_too_few_rows_reports_only_zeros(features, table, tmp_path):
    task = GearTask(GearConfig(width=8))
    features[::90].to_csv(tmp_path / "few.csv", index=False)
    large, small = (
        task.read(Source(path=path), name="n", min_rows=10)
        for path in (table, tmp_path / "few.csv")
    )
    asked = []

    def pool(query, arguments, expects):
        asked.append((query, arguments.copy()))
        return large.answer(query, arguments)

    stats = task.prepare(pool)
    replies = [small.answer(*each) for each in asked if each[0] not in ("outline", "names")]
    architecture = task.architecture(stats)
    network = Network(architecture, architecture.initial_weights(0))
    large, small = large.examples(stats), small.examples(stats)

    def calibrating(query, arguments, expects):
        replies.append(small.answer(query, arguments, network))
        return large.answer(query, arguments, network)

    assert task.calibrate(calibrating, stats)
    replies.append(nest("validation", small.validate(network)))
    assert len(replies) == 8
    assert not any(array.any() for reply in replies for array in reply.values())


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"holdout": "level"}, "level=N"),
        ({"levels": "1,1"}, "once"),
        ({"channels": 8}, "lower --lags"),
        ({"segment": 40}, "below --segment"),
        ({"partition": "lifespan"}, "speed"),
    ],
)
def test_a_bad_option_is_explained(values, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_config({"task": "gear", **values})
