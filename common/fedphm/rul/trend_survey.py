"""What the trend model pools once regimes and scaling are known: two more questions.

pairs       products of successive rows' scores, to find the wear signals
features    moments of the features that training will see, to standardize them
"""

import logging

import numpy as np

from fedphm.moments import Moments, moment_schema, moment_sums
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import TrendForecaster
from fedphm.rul.scaling import Scaling
from fedphm.rul.trend import feature_count
from fedphm.rul.variation import vary
from fedphm.rul.wear import find_mixtures, pair_schema, pair_sums
from fedphm.sums import Arrays, nest
from fedphm.task import Pool

log = logging.getLogger(__name__)

TREND_QUERIES = ("pairs", "features")


def pool_trend(pool: Pool, stats: Arrays) -> Arrays:
    """The server's side. Returns the stats to add to a `Scaling`'s."""
    regimes, sensors = Scaling.from_stats(stats).sensors.mean.shape
    found = {"mixtures": find_mixtures(pool("pairs", stats, pair_schema(regimes, sensors)))}
    signals = found["mixtures"].shape[-1]
    log.info("wear signals: %d, from %d sensors", signals, sensors)

    # One pass is enough: no feature's mean is large beside its spread.
    zero = np.zeros((1, feature_count(signals)))
    moments = Moments.from_sums(pool("features", stats | found, moment_schema(zero)), zero)
    return found | nest("trend", {"mean": moments.mean[0], "scale": moments.scale[0]})


def answer_trend(
    query: str,
    stats: Arrays,
    fleet: Fleet,
    config: RulConfig,
    min_rows: int,
    rng: np.random.Generator,
) -> Arrays:
    """A node's side."""
    if query == "pairs":
        scaling = Scaling.from_stats(stats)
        return pair_sums(fleet, scaling.scores(fleet), len(scaling.regimes.mean), min_rows)
    features = TrendForecaster(config, stats).features(vary(fleet, rng))
    return moment_sums(features, None, np.zeros((1, features.shape[1])), min_rows)
