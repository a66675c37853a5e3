"""Finding operating regimes when no one may see a row.

The server cuts the space of standardized settings into cells, and nodes report each cell's
moments. Cells are cut again until they are tight, and are then merged by Ward's rule. Regimes are
the finest merging whose clusters stand clearly apart. If none does, the data has one regime.
"""

from collections.abc import Iterator

import numpy as np

from fedphm.errors import ConfigError
from fedphm.protocol.kmeans import Measure, kmeans
from fedphm.protocol.moments import Moments
from fedphm.rul.config import MAX_REGIMES
from fedphm.types import Array

_CUTS = 3
_NEW_CELLS = 32  # made by each cut
_TIGHT = 0.05  # a cell's radius, in standard deviations of all settings
_APART = 2.5  # in summed radii; the halves of a uniform spread are 1.7 apart
_KMEANS_PASSES = 30


def find_regimes(measure: Measure, whole: Moments, wanted: int | None) -> Array:
    """(regimes, settings) centres, given the moments of the `whole` as one cell."""
    if wanted == 1 or not whole.std.any():
        cells = whole
    else:
        cells = _cut_until_tight(measure, whole, wanted or 1)
    mergings = {len(merged.mean): merged for merged in _merge_by_ward(cells)}
    if wanted is None:
        wanted = max(k for k in mergings if k <= MAX_REGIMES and _stand_apart(mergings[k]))
    if wanted not in mergings:
        raise ConfigError(
            f"--regimes {wanted}: the settings fall into no more than {len(mergings)} groups"
        )
    centres = mergings[wanted].mean
    if not _stand_apart(mergings[wanted]):
        centres = kmeans(measure, centres, _KMEANS_PASSES)
    return np.asarray(centres[np.lexsort(centres.T[::-1])]) if centres.size else centres


def _radius(cells: Moments) -> Array:
    return np.asarray(np.linalg.norm(cells.std, axis=1))


def _cut_until_tight(measure: Measure, cells: Moments, at_least: int) -> Moments:
    rng = np.random.default_rng(0)  # regimes are a fact of the data, not of a run's seed
    for _ in range(_CUTS):
        loose = _radius(cells) > (_TIGHT if len(cells.mean) >= at_least else 0)
        if not loose.any():
            break
        pieces = max(2, _NEW_CELLS // int(loose.sum()))
        offsets = rng.standard_normal((pieces, *cells.mean[loose].shape)) * cells.std[loose]
        cut = measure(np.concatenate([cells.mean[~loose], *(cells.mean[loose] + offsets)]))
        if cut.count.sum() < cells.count.sum() / 2:
            break  # the cells are so small that nodes withhold most of them
        seen = cut.count[:, 0] > 0
        cells = Moments(cut.count[seen], cut.mean[seen], cut.std[seen])
    return cells


def _distances(centres: Array) -> Array:
    distances = np.linalg.norm(centres[:, None] - centres, axis=-1)
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances)


def _merge_by_ward(cells: Moments) -> Iterator[Moments]:
    """The cells, and then each coarser merging down to a single cluster."""
    yield cells
    while len(cells.mean) > 1:
        rows = cells.count[:, :1]
        cost = rows * rows.T / (rows + rows.T) * _distances(cells.mean) ** 2
        pair = list(divmod(int(cost.argmin()), len(cost)))
        share = rows[pair] / rows[pair].sum()
        mean = (share * cells.mean[pair]).sum(axis=0)
        variance = (share * (cells.std[pair] ** 2 + (cells.mean[pair] - mean) ** 2)).sum(axis=0)
        cells = Moments(
            np.vstack([np.delete(cells.count, pair, axis=0), cells.count[pair].sum(axis=0)]),
            np.vstack([np.delete(cells.mean, pair, axis=0), mean]),
            np.vstack([np.delete(cells.std, pair, axis=0), np.sqrt(variance)]),
        )
        yield cells


def _stand_apart(clusters: Moments) -> bool:
    radius = _radius(clusters)
    needed = np.maximum(_APART * (radius[:, None] + radius), 2 * _TIGHT)
    return bool((_distances(clusters.mean) > needed).all())
