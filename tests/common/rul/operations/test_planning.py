import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from fedphm.rul.operations.planning import plan


def test_independent_engines_give_the_binomial_band():
    (period,) = plan(np.full((1, 400), 0.25), shared=0)
    assert period.removals.expected == 100
    band = period.removals.low, period.removals.high
    assert band == pytest.approx(binom.interval(0.9, 400, 0.25), abs=1)
    assert period.spares == pytest.approx(binom.ppf(0.95, 400, 0.25), abs=1)


def test_an_error_that_all_forecasts_share_does_not_average_out():
    alone, shared = (plan(np.full((1, 4000), 0.5), share)[0].removals for share in (0, 0.01))
    assert shared.high - shared.low == pytest.approx(2 * 1.645 * 163, rel=0.1)
    assert alone.high - alone.low == pytest.approx(2 * 1.645 * 31.6, rel=0.1)


@pytest.mark.parametrize(
    ("turnaround", "spares"),
    [(None, [2, 3, 6, 6]), (1, [2, 3, 4, 4]), (0, [2, 2, 3, 3]), (9, [2, 3, 6, 6])],
)
def test_an_engine_that_is_back_from_the_shop_is_a_spare(turnaround, spares):
    fails_in = np.array([0, 0, 1, 2, 2, 2, 7])
    periods = plan((fails_in <= np.arange(4)[:, None]) * 1.0, 0.01, 0.1, turnaround)
    assert [each.removals.expected for each in periods] == [2, 1, 3, 0]
    assert [each.spares for each in periods] == spares


@given(st.lists(st.lists(st.floats(0, 1), min_size=3, max_size=3), min_size=1, max_size=20))
def test_bands_are_ordered_and_within_the_fleet(risks):
    periods = plan(np.sort(risks).T, 0.05, 0.1)
    for each in periods:
        assert (
            0
            <= each.removals.low
            <= each.removals.high
            <= each.so_far.high
            <= each.spares
            <= len(risks)
        )
    assert sum(each.removals.expected for each in periods) == pytest.approx(
        np.max(risks, 1).sum(), abs=0.02
    )
