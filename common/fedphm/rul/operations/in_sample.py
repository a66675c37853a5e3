"""Whether labelled engines are ones that a model trained on, which flatters its figures."""

from contextlib import suppress
from typing import Literal, cast

import numpy as np

from fedphm.errors import DataError
from fedphm.rul.data.fleet import Fleet
from fedphm.source import Source
from fedphm.task import TrainedModel


def in_sample(
    trained: TrainedModel, test: Fleet, training: Source | None
) -> Literal["yes", "possibly"] | None:
    """`training` is some of what the model trained on, where that is known.

    A model holds nothing of any one engine, so without that only its totals can tell.
    """
    counted = trained.model.learned_from()
    if (counted.get("rows"), counted.get("lives")) == (len(test.cycle), len(test.units)):
        return "yes"
    with suppress(DataError):
        if training:
            seen = cast(Fleet, trained.task.read_training(training))
            return "yes" if _beginnings(test) & _beginnings(seen) else None
    # Labels that lie beyond the last row are a test set's: training takes none.
    return None if (test.known & (test.left > 1)).any() else "possibly"


def _beginnings(fleet: Fleet) -> set[bytes]:
    """Each life's first readings. Ids cannot tell, since NASA's test engines reuse them."""
    readings = fleet.sensors[fleet.first].astype(np.float32)
    return {row.tobytes() for row in readings if not np.isnan(row).all()}
