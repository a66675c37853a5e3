"""What is pooled before training: regimes, z-scores, wear signals, and who is told to check."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.cluster import KMeans

from deployment import Deployment
from engines import (
    as_frame,
    by_hand,
    examples,
    node_data,
    prepare,
    shares,
    training_fleet,
)
from fedphm import load_model
from fedphm.errors import ConfigError, RefusalError
from fedphm.rul.models.trend.slow_features import PairProducts, pool_mixtures, wear_signals
from fedphm.rul.preprocessing.scaling import Scaling
from harness import summary

ONE_OF_EACH = {"settings": ["altitude"], "sensors": ["egt"]}


@pytest.fixture(scope="module")
def simulated(fleet):
    return training_fleet(fleet)


@pytest.fixture(scope="module")
def nasa(real_data):
    return {name: training_fleet(real_data / "cmapss", name) for name in ("FD001", "FD004")}


def scaling_of(fleets, **options):
    stats, refusals = prepare(fleets, **options)
    assert not refusals
    return Scaling.from_stats(stats)


def in_celsius(fleet):
    sensors = fleet.sensors.copy()
    sensors[:, :3] = sensors[:, :3] / 1.8 - 273.15
    return replace(fleet, sensors=sensors)


def in_feet(fleet):
    return replace(fleet, settings=fleet.settings * [1000, 1, 1])


def with_placeholders(fleet):
    sensors = fleet.sensors.copy()
    sensors[::50, 4] = -9999
    return replace(fleet, sensors=sensors)


@pytest.mark.parametrize(("subset", "regimes"), [("FD004", 6), ("FD001", 1)])
def test_nasas_regimes_are_found(nasa, subset, regimes):
    assert len(scaling_of(shares(nasa[subset], 4)).regimes.mean) == regimes


def test_regimes_and_z_scores_over_unequal_nodes_are_those_of_the_pooled_rows(simulated):
    holder = np.digitize(np.arange(28), [2, 8])
    scaling = scaling_of([simulated.select(holder == node) for node in range(3)])
    scores = scaling.apply(simulated)
    points = (simulated.settings - simulated.settings.mean(0)) / simulated.settings.std(0)
    clusters = KMeans(6, n_init=3, random_state=0).fit_predict(points)
    assert len(set(zip(clusters, scores.regime, strict=True))) == len(set(scores.regime)) == 6
    assert np.allclose(scaling.settings.apply(simulated.settings), points)
    for cluster in range(6):
        readings = simulated.sensors[clusters == cluster]
        expected = (readings - readings.mean(0)) / readings.std(0)
        assert np.allclose(scores.sensors[clusters == cluster], expected, atol=1e-8)


@pytest.mark.parametrize("wanted", [1, 3, 8])
def test_regimes_can_be_asked_for(simulated, wanted):
    scaling = scaling_of(shares(simulated, 2), regimes=wanted)
    assert len(set(scaling.apply(simulated).regime)) == wanted


def test_more_regimes_than_the_settings_have_are_refused():
    with pytest.raises(ConfigError, match="--regimes 3"):
        prepare([by_hand(*[range(1, 200)] * 3)], regimes=3, **ONE_OF_EACH)


@pytest.mark.parametrize("model", ["mlp", "trend"])
def test_a_constant_sensor_scores_zero(simulated, model):
    sensors = simulated.sensors.copy()
    sensors[:, 0] = 518.67
    fleet = replace(simulated, sensors=sensors)
    stats, _ = prepare(shares(fleet, 3), model=model)
    assert np.abs(Scaling.from_stats(stats).apply(fleet).sensors[:, 0]).max() < 1e-9
    assert all(np.isfinite(array).all() for array in stats.values())


def test_wear_signals_are_the_simulators_two_faults_however_the_fleet_is_shared(simulated):
    alone, shared = (prepare(shares(simulated, n), model="trend")[0] for n in (1, 3))
    assert alone["mixtures"].shape[-1] == 2
    assert np.allclose(alone["mixtures"], shared["mixtures"], atol=1e-6)
    pool = partial(PairProducts.answer, node=node_data(simulated, model="trend"))
    signals = wear_signals(Scaling.from_stats(shared).apply(simulated), pool_mixtures(pool, shared))
    noise = np.diff(signals, axis=0)[simulated.seen[1:] > 1].std(axis=0) / np.sqrt(2)
    assert noise == pytest.approx(1, abs=0.1)
    assert signals.std(axis=0).min() > 2


def test_no_sum_of_pairs_rests_on_fewer_than_min_rows(simulated):
    fleet = simulated.select(np.arange(28) < 2)
    pairs = PairProducts(prepare([simulated], model="trend")[0]).answer(
        replace(node_data(fleet, model="trend"), min_rows=12)
    )["across"]
    counts = pairs[:, :, -1, -1]
    assert counts[counts > 0].min() >= 12
    assert (counts == 0).any()
    assert not pairs[counts == 0].any()


@pytest.mark.parametrize(("fd004", "fd001"), [(1, 1), (1, 9), (2, 2), (3, 1), (9, 1)])
def test_fd001_nodes_beside_fd004_nodes_are_not_flagged(nasa, fd004, fd001):
    fleets = shares(nasa["FD004"], fd004) + shares(nasa["FD001"], fd001)
    stats, refusals = prepare(fleets)
    assert (len(stats["regimes/mean"]), refusals) == (6, {})
    for fleet in fleets:
        examples(fleet, stats)


@pytest.mark.parametrize(("subset", "nodes"), [("FD004", 10), ("FD004", 60), ("FD001", 10)])
def test_nodes_split_by_lifespan_are_not_flagged(nasa, subset, nodes):
    assert not prepare(shares(nasa[subset], nodes, "lifespan"))[1]


def test_an_airline_that_cruises_a_little_higher_is_not_flagged():
    rng = np.random.default_rng(0)
    fleets = [
        by_hand(range(1, 301), settings=rng.normal(at, 0.3, (300, 1)), sensors=rng.random((300, 1)))
        for at in (35, 35, 35, 39)
    ]
    assert not prepare(fleets, **ONE_OF_EACH)[1]


@pytest.mark.parametrize(
    ("fault", "column"),
    [(in_celsius, "sensor_2"), (in_feet, "setting_1"), (with_placeholders, "sensor_8")],
)
def test_a_node_in_other_units_is_told_and_leaves_no_trace(simulated, fault, column):
    odd, *others = shares(simulated, 3)
    (stats, refusals), (clean, _) = prepare([fault(odd), *others]), prepare(others)
    assert list(refusals) == [0]
    assert column in refusals[0].reason
    assert all(np.array_equal(stats[name], clean[name]) for name in clean)
    with pytest.raises(RefusalError, match="far from the federation's"):  # or if it joins late
        examples(fault(odd), clean)


@pytest.mark.parametrize(("fault", "fd004"), [(in_celsius, 2), (in_feet, 3)])
def test_only_the_odd_node_is_told_among_unlike_fleets(nasa, fault, fd004):
    odd, *others = shares(nasa["FD004"], fd004) + shares(nasa["FD001"], 2)
    assert list(prepare([fault(odd), *others])[1]) == [0]


@pytest.mark.parametrize(
    ("fault", "column", "options"),
    [
        (in_celsius, "sensor_2", ["--secure-aggregation", "--model", "trend"]),
        (in_feet, "setting_1", ["--secure-aggregation"]),
        (in_celsius, "sensor_2", []),
    ],
)
def test_a_real_run_tells_the_odd_node_and_goes_on(
    fedphm, simulated, tmp_path, fault, column, options
):
    deployment, names = Deployment(fedphm, tmp_path, tmp_path), ("odd", "a", "b", "c")
    deployment.invite(*names)
    odd, *others = shares(simulated, 4)
    for name, own in zip(names, [fault(odd), *others], strict=True):
        as_frame(own).to_parquet(tmp_path / f"{name}.parquet")
        data = {"path": f"{name}.parquet", "share": {"index": 0, "of": 1}}
        deployment.edit(name, data=data)
    server = deployment.server("--nodes", 4, "--rounds", 1, *options)
    told, *_ = deployment.nodes(*names)
    assert "odd is left out: its readings of " + column in server.succeeds().err
    told.says("Check the units")
    assert summary(deployment.run)["data"]["nodes"] == ["a", "b", "c"]
    pooled = Scaling.from_stats(load_model(deployment.run).stats)
    assert np.allclose(pooled.sensors.scale, scaling_of(others).sensors.scale)
