"""Commands of the gear task: grades for a reader, and studies made of several runs."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from fedphm import load_model
from fedphm.errors import ConfigError
from fedphm.gear.config import FOLDS, GearConfig
from fedphm.io.atomic import write_atomically
from fedphm.source import Source
from fedphm_cli.commands.predict import ModelPath
from fedphm_cli.help import GroupedHelp
from fedphm_cli.options.data import DataOptions, DataPath, with_data_options
from fedphm_cli.options.run import Resume, RunOptions, with_run_options
lazy from fedphm.gear.data.manifest import read_manifest
lazy from fedphm.gear.evaluation.experiments import FORMAT, fold_report, level_report, level_trial
lazy from fedphm.gear.model import TrainedGearModel
lazy from fedphm.io.csv_export import csv_chunks
lazy from fedphm.views.images import save_charts
lazy from fedphm_cli.launch.sweep import run_sweep
lazy from fedphm_server.run_folder import SUMMARY

log = logging.getLogger(__name__)
app = typer.Typer()

Study = Annotated[Path, typer.Option("--out", help="The folder to make, for all of the runs.")]


@app.command()
@with_data_options
def grade(
    reading: DataOptions,
    model: ModelPath,
    file: Annotated[str, typer.Argument(help="A recording, folder, manifest or table.")],
) -> None:
    """Print each gear recording's level, and how it was reached, as CSV."""
    loaded, source = load_model(model), reading.source(file)
    if not isinstance(loaded, TrainedGearModel):
        raise ConfigError(f"{model} is not a gear model; use `fedphm predict`")
    if loaded.simulated or source.simulated:
        log.warning("these grades rest on SIMULATED data")
    sys.stdout.buffer.writelines(csv_chunks(loaded.grade(source)))
    sys.stdout.buffer.flush()


@app.command(cls=GroupedHelp)
@with_run_options
@with_data_options
def cross_validate(
    options: RunOptions,
    reading: DataOptions,
    data: DataPath,
    out: Study,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Sets of five folds.")] = 2,
    resume: Resume = False,
) -> None:
    """Cross-validate in five folds of recordings, with a federation for each."""
    base = _config(options, out, resume, sets="fold")
    if base.holdout not in ("recording", "condition"):
        raise ConfigError(f"--holdout {base.holdout}: cross-validate by recording or condition")
    source = reading.source(data)
    runs = {
        out / f"seed-{seed}-fold-{fold}": _varied(options, seed=seed, fold=fold)
        for seed in range(base.seed, base.seed + repeats)
        for fold in range(FOLDS)
    }

    run_sweep(runs, source, resume=resume)
    results = [
        {"seed": run.seed, "fold": run.fold, "test": json.loads((at / SUMMARY).read_text())["test"]}
        for at, run in runs.items()
    ]
    _finish(out, f"Cross-validation by {base.holdout}", fold_report(results), results, source)


@app.command(cls=GroupedHelp)
@with_run_options
@with_data_options
def leave_level_out(
    options: RunOptions,
    reading: DataOptions,
    data: DataPath,
    out: Study,
    level: Annotated[
        list[int] | None, typer.Option(help="Only this level (default: each). Repeatable.")
    ] = None,
    resume: Resume = False,
) -> None:
    """Withhold one level after another, and set each grader beside a constant answer."""
    base = _config(options, out, resume, sets="holdout")
    source = reading.source(data)

    present = set(read_manifest(source, base, labelled=True).level.tolist())
    if absent := set(level or ()) - present:
        raise ConfigError(f"--level {min(absent)}: {data} has no such level")
    runs = {
        out / f"level-{each}": _varied(options, holdout=f"level={each}")
        for each in sorted(level or present)
    }
    run_sweep(runs, source, resume=resume)
    trials = [level_trial(cast(TrainedGearModel, load_model(folder)), source) for folder in runs]
    for trial in trials:
        if trial.charts:
            plot = out / f"level-{trial.level}{'-simulated' * source.simulated}.png"
            save_charts(trial.charts, plot, columns=3)
    results = [trial.to_json() for trial in trials]
    _finish(out, "One level withheld", level_report(trials), results, source)


def _config(options: RunOptions, out: Path, resume: bool, *, sets: str) -> GearConfig:
    if options.values.get("task", "gear") != "gear":
        raise ConfigError(f"{options.places['task']}: this command is for the gear task")
    if sets in options.values:
        raise ConfigError(f"{options.places[sets]}: this command sets that for each of its runs")
    if out.is_file() or (any(out.glob("*")) and not resume):
        raise ConfigError(f"{out} is not an empty folder; choose another --out, or add --resume")
    return _varied(options)


def _varied(options: RunOptions, **values: Any) -> GearConfig:
    return cast(GearConfig, RunOptions({"task": "gear", **values}, {}).over(options).resolve())


def _finish(out: Path, title: str, report: str, results: list[Any], source: Source) -> None:
    text = f"# {title}{' (SIMULATED)' * source.simulated}\n\n{report}\n"
    study = {"format": FORMAT, "title": title, "simulated": source.simulated, "runs": results}
    write_atomically(out / "study.json", json.dumps(study, indent=2) + "\n")
    write_atomically(out / "study.md", text)
    print(text, end="", flush=True)
