"""Statistics settle long before millions of rows, so a large node pools them over a sample."""

import numpy as np

from fedphm.rul.data.fleet import Fleet

_MOST_ROWS = 100_000
_STRETCH = 100  # successive rows, so that changes from one row to the next are still seen


def sample_stretches(fleet: Fleet) -> Fleet:
    """Stretches from all over the fleet, or all of a small one."""
    if len(fleet.cycle) <= _MOST_ROWS:
        return fleet
    # At random, since even steps could fall in with the length of the lives.
    kept = np.random.default_rng(0).random(len(fleet.cycle) // _STRETCH + 1)
    return fleet.thin(np.repeat(kept < _MOST_ROWS / len(fleet.cycle), _STRETCH)[: len(fleet.cycle)])
