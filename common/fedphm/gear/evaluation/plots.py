"""The paper's confusion tables and parallel-coordinate plots."""

import numpy as np

from fedphm.gear.data.phm2023 import UNDETERMINED
from fedphm.gear.models.open_set import Grader
from fedphm.protocol.kmeans import nearest
from fedphm.types import Array
from fedphm.views.charts import Chart, Confusion, Series

_MOST_LINES = 60  # of each kind, in one cluster's chart


def confusion(title: str, truth: Array, answer: Array) -> Confusion:
    true = np.unique(truth)
    answered = np.union1d(true, answer)
    counts = [[int(np.sum(answer[truth == row] == column)) for column in answered] for row in true]
    labels = ["undetermined" if level == UNDETERMINED else str(level) for level in answered]
    return Confusion(title, [str(level) for level in true], labels, counts)


def parallel_coordinates(grader: Grader, probabilities: Array, truth: Array) -> list[Chart]:
    """A chart for each cluster that holds any recording, with a line for each recording."""
    if not grader.calibration:
        return []
    centres, ensemble = grader.calibration["centres"], grader.ensemble
    cluster, new = nearest(probabilities, centres), ~np.isin(truth, ensemble.seen)
    axis, columns = ensemble.seen.tolist(), ensemble.stats["seen"]

    charts = []
    for index in np.unique(cluster):
        inside, series = cluster == index, []
        for label, kind in (("seen level", ~new), ("unseen level", new)):
            vectors = probabilities[inside & kind][:, columns]
            shown = vectors[:: len(vectors) // _MOST_LINES + 1]
            series += [Series(label, axis, vector.tolist(), "faint") for vector in shown]
        series.append(Series("centre", axis, centres[index, columns].tolist(), "dashed"))
        name = f"Cluster of level {axis[index]}" if index < len(axis) else "No clear peak"
        title = f"{name}: {np.sum(inside & ~new)} seen, {np.sum(inside & new)} unseen"
        charts.append(Chart(title, "level", "mean probability", series))
    return charts
