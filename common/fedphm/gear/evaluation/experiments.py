"""What several runs show together: cross-validation, and leaving out one level after another."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, stdev

import numpy as np

from fedphm.gear.data.phm2023 import UNDETERMINED
from fedphm.gear.evaluation.metrics import answer_metrics, control_answer
from fedphm.gear.evaluation.plots import confusion, parallel_coordinates
from fedphm.gear.model import TrainedGearModel
from fedphm.gear.models.open_set import OOD_SCORES
from fedphm.source import Source
from fedphm.types import Metrics
from fedphm.views.charts import Chart, Confusion
from fedphm.views.text import markdown_table

FORMAT = 1
CONTROL = "control"
_FOLD_METRICS = ("accuracy", "likeliest_accuracy", "mae", "undetermined")
_LEVEL_METRICS = (
    "mae",
    "undetermined",
    "accuracy",
    "within_one",
    "noticed",
    "mae_if_told",
    "seen_accuracy",
)


def fold_report(runs: Sequence[Metrics]) -> str:
    """Each of `runs` has a `seed`, a `fold` and its `test` metrics."""
    columns = [[run["test"][name] for run in runs] for name in _FOLD_METRICS]
    known = [[value for value in column if value is not None] for column in columns]
    rows = [
        [run["seed"], run["fold"], run["test"]["n"], *metrics]
        for run, *metrics in zip(runs, *columns, strict=True)
    ]
    rows.append(["mean", "", "", *map(_mean, known)])
    rows.append(["deviation", "", "", *(stdev(each) if len(each) > 1 else None for each in known)])
    return markdown_table(["seed", "fold", "recordings", *_FOLD_METRICS], rows)


@dataclass(frozen=True)
class LevelTrial:
    """One model's answers for a level that it never saw, and for a fifth of the others."""

    level: int
    interior: bool
    metrics: dict[str, Metrics]
    """By grader, and for the control."""
    confusions: list[Confusion]
    charts: list[Chart]

    def to_json(self) -> Metrics:
        tables = [asdict(table) for table in self.confusions]
        return {"level": self.level, "interior": self.interior, **self.metrics, "tables": tables}


def level_trial(model: TrainedGearModel, data: Source) -> LevelTrial:
    level, test = model.config.withheld_level, model.test_set(data)
    assert level is not None
    grader, predicted = test.predict(model)
    truth, seen = test.recordings.level, grader.ensemble.seen
    new, metrics, confusions = truth == level, dict[str, Metrics](), []

    for method in (*OOD_SCORES, "seen"):
        grades = grader.grade(predicted, test.recordings.conditions, method)
        noticed = grades.kind != "seen"
        # The paper's study knows which level is missing, and so names all that it notices rightly.
        told = np.where(noticed & (grades.level != UNDETERMINED), level, grades.level)
        metrics[method] = answer_metrics(truth[new], grades.level[new]) | {
            "noticed": float(noticed[new].mean()),
            "mae_if_told": answer_metrics(truth[new], told[new])["mae"],
            "seen_accuracy": float(np.mean(grades.level[~new] == truth[~new])),
        }
        if method in OOD_SCORES:
            confusions.append(confusion(f"Level {level} withheld: {method}", truth, grades.level))

    constant = np.full(len(truth), control_answer([*seen, level]))
    metrics[CONTROL] = answer_metrics(truth[new], constant[new]) | {
        "answer": int(constant[0]),
        "seen_accuracy": float(np.mean(constant[~new] == truth[~new])),
    }
    charts = parallel_coordinates(grader, predicted.probabilities, truth)
    return LevelTrial(level, bool(seen.min() < level < seen.max()), metrics, confusions, charts)


def level_report(trials: Sequence[LevelTrial]) -> str:
    groups = {str(trial.level): [trial] for trial in trials}
    if len(interior := [trial for trial in trials if trial.interior]) > 1:
        groups["interior mean"] = interior
    rows = [
        [
            label,
            method,
            *(_mean(t.metrics[method].get(name) for t in group) for name in _LEVEL_METRICS),
        ]
        for label, group in groups.items()
        for method in group[0].metrics
    ]
    parts = [
        markdown_table(["withheld", "grader", *_LEVEL_METRICS], rows),
        f"The control always answers {trials[0].metrics[CONTROL]['answer']}.",
    ]
    for table in (table for trial in trials for table in trial.confusions):
        counts = [[true, *row] for true, row in zip(table.true, table.counts, strict=True)]
        parts += [
            f"## {table.title}",
            markdown_table(["true \\ answered", *table.answered], counts),
        ]
    return "\n\n".join(parts)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
