"""Holdouts, partitions, and what a node lets out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.errors import ConfigError
from fedphm.gear.data.manifest import read_manifest
from fedphm.gear.data.splits import deal, holders, withheld
from fedphm.gear.preprocessing.votes import majority, occurring_bins, vote
from fedphm.registry import load_task, parse_config
from fedphm.source import Share, Source
from fedphm.types import nest


@pytest.fixture(scope="module")
def manifest(features):
    return read_manifest(
        features,
        parse_config(
            {
                "task": "gear",
            }
        ),
        labelled=True,
    )


@given(st.lists(st.integers(0, 4), min_size=1), st.integers(0, 9))
def test_folds_are_even_overall_and_within_each_level(levels, seed):
    level = np.array(levels)
    fold = deal(level, 5, np.random.default_rng(seed))
    for chosen in (fold, *(fold[level == each] for each in set(levels))):
        assert np.ptp(np.bincount(chosen, minlength=5)) <= 1


@pytest.mark.parametrize("holdout", ["recording", "condition"])
def test_the_five_folds_withhold_every_recording_once(manifest, holdout):
    tests = [
        withheld(manifest, parse_config({"task": "gear", "holdout": holdout, "fold": fold}))
        for fold in range(5)
    ]
    assert (np.sum(tests, axis=0) == 1).all()
    assert not np.array_equal(
        tests[0], withheld(manifest, parse_config({"task": "gear", "holdout": holdout, "seed": 1}))
    )


def test_a_withheld_condition_or_level_is_never_trained_on(manifest):
    test = withheld(manifest, parse_config({"task": "gear", "holdout": "condition"}))
    sides = [set(map(tuple, manifest.conditions[side])) for side in (test, ~test)]
    assert not sides[0] & sides[1]
    test = withheld(manifest, parse_config({"task": "gear", "holdout": "level=3"}))
    assert set(manifest.level[~test]) == set(manifest.level[test]) - {3} == {0, 1, 2, 4, 6}


@pytest.mark.parametrize("partition", ["modulo", "speed"])
def test_nodes_and_server_share_out_whole_recordings(gearbox, partition):
    task = load_task(parse_config({"task": "gear", "partition": partition}))
    shares = [Source(path=gearbox, share=Share(index=index, of=3)) for index in range(3)]
    parts = [task.read(share, name="n", min_rows=1).records for share in shares]
    parts.append(task.find_test(Source(path=gearbox)).recordings)
    whole = task.read(Source(path=gearbox), name="n", min_rows=1).records
    assert sorted(np.concatenate([part.ids for part in parts])) == sorted(whole.ids)
    assert sum(len(part.features) for part in parts) == len(whole.features)


def test_speed_bands_do_not_overlap(manifest):
    speed = manifest.conditions[:, 0]
    node = holders(manifest, "speed", 2)
    assert speed[node == 0].max() < speed[node == 1].min()
    with pytest.raises(ConfigError, match="5 nodes cannot share 4 speeds"):
        holders(manifest, "speed", 5)


@given(st.binary(max_size=20), st.binary(max_size=20))
def test_a_majoritys_text_is_read_from_the_sum_of_votes(common, odd):
    votes = 2 * vote(common, len(common)) + vote(odd, len(common))
    assert majority(votes, 3) == common


@given(st.lists(st.integers(0, 19), min_size=1, max_size=80), st.integers(0, 9))
def test_a_roll_call_has_no_small_count_and_names_nothing_absent(bins, seed):
    named = np.arange(20) < 3
    counts = occurring_bins(np.array(bins), named, 10, np.random.default_rng(seed))
    assert (counts[counts > 0] >= 10).all()
    assert set(np.flatnonzero(counts)) <= set(bins) - {0, 1, 2}


def test_a_node_with_too_few_rows_reports_only_zeros(features, table, tmp_path):
    task = load_task(parse_config({"task": "gear", "width": 8}))
    features[::90].to_csv(tmp_path / "few.csv", index=False)
    large, small = (
        task.read(Source(path=path), name="n", min_rows=10)
        for path in (table, tmp_path / "few.csv")
    )
    asked = []

    def pool(query):
        asked.append(query)
        return query.answer(large)

    model = task.model.prepared(pool)
    replies, network = [query.answer(small) for query in asked[2:]], model.network()
    large, small = model.examples(large), model.examples(small)

    def calibrating(query):
        replies.append(query.answer(small))
        return query.answer(large)

    assert model.calibrate(calibrating, network.vector.numpy())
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
