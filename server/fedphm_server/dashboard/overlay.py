"""Several runs on the same charts, as in Figure 6 of Rosero, Silva and Ribeiro (2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from fedphm.config import OPERATIONAL, RunConfig
from fedphm.errors import ConfigError, DataError
from fedphm.registry import load_task
from fedphm.views.charts import Chart
from fedphm.views.svg import COLOURS
from fedphm.views.text import setting
from fedphm_server.dashboard.curves import Lines, lines_of
from fedphm_server.dashboard.pages import render
from fedphm_server.run_folder import CHECKPOINT, METRICS, SUMMARY, RunFolder

MOST_RUNS = 2 * COLOURS  # each colour once solid and once dashed


@dataclass(frozen=True)
class Run:
    path: Path
    config: RunConfig
    lines: Lines
    round: int
    simulated: bool
    test_fingerprint: str
    data: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        folder = RunFolder(path)
        if not (checkpoint := folder.stored()):
            raise DataError(f"{path} is not a run's folder: it has no {CHECKPOINT}")
        try:
            records, summary = folder.records(), folder.summary()
            lines = lines_of(load_task(checkpoint.config), records)
            source = summary["data"] if summary else {}
            data = source.get("subset") or Path(source.get("path") or "").name
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"{path}: {METRICS} or {SUMMARY} is damaged, or from a later release"
            ) from error
        if not records:
            raise DataError(f"{path} has no round to show yet")
        config, fingerprint = checkpoint.config, checkpoint.test_fingerprint
        simulated = checkpoint.simulated
        return cls(path, config, lines, records[-1].round, simulated, fingerprint, data or None)


def overlay(paths: Sequence[Path]) -> str:
    if len(paths) > MOST_RUNS:
        raise ConfigError(f"{len(paths)} runs cannot be told apart; give {MOST_RUNS} at most")
    runs = [Run.read(path) for path in {path.resolve(): path for path in paths}.values()]
    for run in runs:
        if run.config.task != runs[0].config.task:
            raise ConfigError(
                f"{runs[0].path} is a {runs[0].config.task} run and {run.path} a "
                f"{run.config.task} run, so their figures do not compare; give runs of one task"
            )
    options = [run.config.model_dump(mode="json", exclude=set(OPERATIONAL)) for run in runs]
    differing = [key for key in options[0] if any(o[key] != options[0][key] for o in options)]
    test_sets = list(dict.fromkeys(run.test_fingerprint for run in runs if run.test_fingerprint))
    labels = [
        label + _data_mark(run, test_sets)
        for run, label in zip(runs, _labels(runs, options), strict=True)
    ]
    return render(
        "overlay.html",
        runs=list(zip(labels, runs, options, strict=True)),
        charts=_shared_charts(runs, labels),
        differing=differing,
        common={key: value for key, value in options[0].items() if key not in differing},
        simulated=any(run.simulated for run in runs),
        mixed_data=len(test_sets) > 1,
        written=datetime.now(UTC),
    )


def _labels(runs: Sequence[Run], options: Sequence[Mapping[str, Any]]) -> list[str]:
    """The first options that tell the runs apart, and the folder where none does."""
    labels: list[tuple[str, ...]] = [()] * len(runs)
    # Two runs that differ in a strategy and in a seed are about the strategy.
    for key in sorted(options[0], key=lambda key: key == "seed"):
        longer = [
            (*label, f"{key.replace('_', '-')} {setting(given[key])}")
            for label, given in zip(labels, options, strict=True)
        ]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    return [
        ", ".join(label if label and labels.count(label) == 1 else (*label, str(run.path)))
        for run, label in zip(runs, labels, strict=True)
    ]


def _data_mark(run: Run, test_sets: list[str]) -> str:
    mark = " (simulated)" if run.simulated else ""
    if len(test_sets) > 1 and run.test_fingerprint:
        return f", test set {test_sets.index(run.test_fingerprint) + 1}{mark}"
    return mark


def _shared_charts(runs: Sequence[Run], labels: Sequence[str]) -> list[Chart]:
    """A line's name gives its protocol, so only lines of the same name share a chart."""
    first = runs[0].lines
    charts = [
        Chart(
            f"{title}: {line}",
            "round",
            "",
            [
                replace(
                    run.lines[title][line],
                    label=labels[index],
                    style="line" if index < COLOURS else "dashed",
                )
                for index, run in enumerate(runs)
            ],
        )
        for line in dict.fromkeys(line for lines in first.values() for line in lines)
        for title in first
        if all(line in run.lines.get(title, {}) for run in runs)
    ]
    if not charts:
        raise ConfigError(
            "these runs have no figure that was measured in the same way; "
            "give runs that all have test data, or that were validated alike"
        )
    return charts
