"""Commands of the gear task: grades for a reader, and studies made of several runs."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from fedphm import load_model
from fedphm.errors import ConfigError
from fedphm.files import write_whole
from fedphm.gear.config import FOLDS, GearConfig
from fedphm.source import Source
from fedphm_cli.columns import Columns, column_map
from fedphm_cli.models import ModelPath
from fedphm_cli.options import Data, Resume, RunOptions, with_run_options

log = logging.getLogger(__name__)
app = typer.Typer()

Study = Annotated[Path, typer.Option("--out", help="The folder to make, for all of the runs.")]


@app.command()
def grade(
    model: ModelPath,
    file: Annotated[Path, typer.Argument(help="A recording, folder, manifest or table.")],
    column: Columns = None,
) -> None:
    """Print each gear recording's level, and how it was reached, as CSV."""
    from fedphm.gear.model import GearModel
    from fedphm.sheets import csv_chunks

    loaded, source = load_model(model), Source(path=file, columns=column_map(column))
    if not isinstance(loaded, GearModel):
        raise ConfigError(f"{model} is not a gear model; use `fedphm predict`")
    if loaded.simulated or source.simulated:
        log.warning("these grades rest on SIMULATED data")
    sys.stdout.buffer.writelines(csv_chunks(loaded.grade(source)))
    sys.stdout.buffer.flush()


@app.command()
@with_run_options
def cross_validate(
    options: RunOptions,
    data: Data,
    out: Study,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Sets of five folds.")] = 2,
    column: Columns = None,
    resume: Resume = False,
) -> None:
    """Gear: repeated five-fold cross-validation by recording, with a federation for each fold."""
    base = _config(options, out, resume, sets="fold")
    if base.holdout not in ("recording", "condition"):
        raise ConfigError(f"--holdout {base.holdout}: cross-validate by recording or condition")
    source = Source(path=data, columns=column_map(column))
    runs = {
        out / f"seed-{seed}-fold-{fold}": _varied(options, seed=seed, fold=fold)
        for seed in range(base.seed, base.seed + repeats)
        for fold in range(FOLDS)
    }

    from fedphm.gear.studies import fold_report
    from fedphm_cli.series import run_series
    from fedphm_server.run_folder import SUMMARY

    run_series(runs, source, resume=resume)
    results = [
        {"seed": run.seed, "fold": run.fold, "test": json.loads((at / SUMMARY).read_text())["test"]}
        for at, run in runs.items()
    ]
    _finish(out, f"Cross-validation by {base.holdout}", fold_report(results), results, source)


@app.command()
@with_run_options
def leave_level_out(
    options: RunOptions,
    data: Data,
    out: Study,
    level: Annotated[
        list[int] | None, typer.Option(help="Only this level (default: each). Repeatable.")
    ] = None,
    column: Columns = None,
    resume: Resume = False,
) -> None:
    """Gear: withhold one level after another, and set each grader beside a constant answer."""
    base = _config(options, out, resume, sets="holdout")
    source = Source(path=data, columns=column_map(column))

    from fedphm.gear.catalogue import read_catalogue
    from fedphm.gear.model import GearModel
    from fedphm.gear.studies import level_report, level_trial
    from fedphm.plotting import save_charts
    from fedphm_cli.series import run_series

    present = set(read_catalogue(source, base, labelled=True).level.tolist())
    if absent := set(level or ()) - present:
        raise ConfigError(f"--level {min(absent)}: {data} has no such level")
    runs = {
        out / f"level-{each}": _varied(options, holdout=f"level={each}")
        for each in sorted(level or present)
    }
    run_series(runs, source, resume=resume)
    trials = [level_trial(cast(GearModel, load_model(folder)), source) for folder in runs]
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
    from fedphm.gear.studies import FORMAT

    text = f"# {title}{' (SIMULATED)' * source.simulated}\n\n{report}\n"
    study = {"format": FORMAT, "title": title, "simulated": source.simulated, "runs": results}
    write_whole(out / "study.json", json.dumps(study, indent=2) + "\n")
    write_whole(out / "study.md", text)
    print(text, end="", flush=True)
