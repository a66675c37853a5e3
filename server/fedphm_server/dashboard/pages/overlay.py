"""Several runs on the same charts, as in Figure 6 of Rosero, Silva and Ribeiro (2020)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

from fedphm.config import OPERATIONAL, RunConfig
from fedphm.errors import ConfigError, DataError
from fedphm.registry import load_task
from fedphm.views.captions import Line, Measure
from fedphm.views.svg import COLOURS
from fedphm_server.dashboard.pages import render
from fedphm_server.dashboard.pages.curves import Lines, Panel, lines_of, panel, round_points
from fedphm_server.dashboard.pages.options import Option, in_force
from fedphm_server.run_folder import CHECKPOINT, METRICS, SUMMARY, RunFolder

MOST_RUNS = 2 * COLOURS  # each colour once solid and once dashed


@dataclass(frozen=True)
class Run:
    path: Path
    config: RunConfig
    options: dict[str, Option]
    lines: Lines
    round: int
    simulated: bool
    test_fingerprint: str
    data: str

    @classmethod
    def read(cls, path: Path) -> Self:
        folder = RunFolder(path)
        if not (stored := folder.stored()):
            raise DataError(f"{path} is not a run's folder: it has no {CHECKPOINT}")
        config, task = stored.config, load_task(stored.config)
        try:
            records, summary = folder.records(), folder.summary()
            lines = lines_of(round_points(task.captions, records, summary))
            source = summary["data"] if summary else {}
            data = source.get("subset") or Path(source.get("path") or "").name
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"{path}: {METRICS} or {SUMMARY} is damaged, or from a later release"
            ) from error
        if not records:
            raise DataError(f"{path} has no round to show yet")
        options = in_force(config, task.model.with_stats(stored.stats).chosen_options())
        for key in OPERATIONAL:
            del options[key.replace("_", "-")]
        reached, test = records[-1].round, stored.test_fingerprint
        return cls(path, config, options, lines, reached, stored.simulated, test, data)


class Row(NamedTuple):
    run: Run
    label: str
    folder: str
    value: float
    """Its last figure on the first chart, by which the runs are ranked."""


def overlay(paths: Sequence[Path]) -> str:
    if len(paths) > MOST_RUNS:
        raise ConfigError(f"{len(paths)} runs cannot be told apart; give {MOST_RUNS} at most")
    runs = [Run.read(path) for path in {path.resolve(): path for path in paths}.values()]
    first = runs[0]
    for run in runs:
        if run.config.task != first.config.task:
            raise ConfigError(
                f"{first.path} is a {first.config.task} run and {run.path} a "
                f"{run.config.task} run, so their figures do not compare; give runs of one task"
            )
    shared, folders = _shared_lines(runs), _folders(runs)
    measure, line = shared[0]
    test_sets = list(dict.fromkeys(run.test_fingerprint for run in runs if run.test_fingerprint))
    rows = [
        Row(
            run,
            label + _data_mark(run, test_sets),
            folder,
            run.lines[measure][line].y[-1] / measure.shown(1),
        )
        for run, label, folder in zip(runs, _labels(runs, folders), folders, strict=True)
    ]
    ranked = sorted(rows, key=lambda row: row.value, reverse=measure.better == "higher")
    best = [row for row in ranked if row.value == ranked[0].value]
    common = {k: v for k, v in first.options.items() if all(run.options[k] == v for run in runs)}
    return render(
        "overlay.html",
        subject=load_task(first.config).captions.subject,
        rows=rows,
        measure=measure,
        line=line,
        best=best,
        second=next(iter(ranked[len(best) :]), None),
        panels=[_panel(rows, *each) for each in shared],
        differing=[flag for flag in first.options if flag not in common],
        common=common,
        simulated=any(run.simulated for run in runs),
        mixed_data=len(test_sets) > 1,
        written=datetime.now(UTC),
    )


def _folders(runs: Sequence[Run]) -> list[str]:
    """As much of each path as tells it from the others, since the page may be passed on."""
    paths = [run.path.resolve() for run in runs]
    shared = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(shared).as_posix() for path in paths]


def _labels(runs: Sequence[Run], folders: Sequence[str]) -> list[str]:
    """The first options that tell the runs apart, and the folder where none does."""
    labels: list[tuple[str, ...]] = [()] * len(runs)
    # Two runs that differ in a strategy and in a seed are about the strategy.
    for flag in sorted(runs[0].options, key=lambda flag: flag == "seed"):
        longer = [
            (*label, f"{flag} {run.options[flag].value}")
            for label, run in zip(labels, runs, strict=True)
        ]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    return [
        ", ".join(label if label and labels.count(label) == 1 else (*label, folder))
        for folder, label in zip(folders, labels, strict=True)
    ]


def _data_mark(run: Run, test_sets: list[str]) -> str:
    mark = " (simulated)" if run.simulated else ""
    if len(test_sets) > 1 and run.test_fingerprint:
        return f", test set {test_sets.index(run.test_fingerprint) + 1}{mark}"
    return mark


def _shared_lines(runs: Sequence[Run]) -> list[tuple[Measure, Line]]:
    """A line's name gives its protocol, so only lines of the same name share a chart."""
    first = runs[0].lines
    shared = [
        (measure, line)
        for line in dict.fromkeys(line for lines in first.values() for line in lines)
        for measure in first
        if not line.rival and all(line in run.lines.get(measure, {}) for run in runs)
    ]
    if not shared:
        raise ConfigError(
            "these runs have no figure that was measured in the same way; "
            "give runs that all have test data, or that were validated alike"
        )
    return shared


def _panel(rows: Sequence[Row], measure: Measure, line: Line) -> Panel:
    series = [
        replace(
            row.run.lines[measure][line],
            label=row.label,
            style="line" if index < COLOURS else "dashed",
        )
        for index, row in enumerate(rows)
    ]
    return panel(f"{measure.title}: {line.name}", "round", measure, series)
