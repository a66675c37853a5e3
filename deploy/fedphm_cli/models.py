"""Commands that use a trained model."""

import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedphm import load_model
from fedphm.errors import ConfigError
from fedphm.source import Source
from fedphm_cli.columns import Columns, column_map
from fedphm_cli.options import Data, RunToFailure, Subset

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
app = typer.Typer()

ModelPath = Annotated[Path, typer.Argument(help="A model.safetensors, or its run folder.")]


@app.command()
def predict(
    model: ModelPath,
    file: Annotated[Path, typer.Argument(help="The data to predict for.")],
    all_cycles: Annotated[bool, typer.Option("--all-cycles", help="Not only the latest.")] = False,
    rank: Annotated[bool, typer.Option("--rank", help="The most urgent engines first.")] = False,
    unit: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this engine. Repeatable.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw --unit, or the most urgent engines, as .png, .svg or .pdf."),
    ] = None,
    subset: Subset = None,
    column: Columns = None,
    spreadsheet: Annotated[
        bool, typer.Option("--spreadsheet", help='For Excel: a BOM, and ="007" for ids like 007.')
    ] = False,
) -> None:
    """Print predictions as CSV."""
    source = Source(path=file, subset=subset, columns=column_map(column))
    if plot:
        from fedphm.plotting import check_plot_name

        check_plot_name(plot)
    loaded = load_model(model)
    if loaded.simulated:
        log.warning("this model was trained on SIMULATED data")
    elif source.simulated:
        log.warning("%s is SIMULATED data", file)

    options = {name: True for name, on in (("all_cycles", all_cycles), ("rank", rank)) if on}
    table = loaded.predict(source, **options)
    if plot or unit:
        from fedphm.rul.outlook import outlook, select_engines

        if "unit" not in table:
            raise ConfigError(f"--plot and --unit are for engines; {model} is not a rul model")
        table = select_engines(table, unit, file)
        if plot:
            from fedphm.plotting import save_charts

            history = table if all_cycles else loaded.predict(source, all_cycles=True)
            mark = " (SIMULATED)" * (loaded.simulated or source.simulated)
            save_charts(outlook(history, unit, mark), plot)
    _print_csv(table, spreadsheet)


def _print_csv(table: "pd.DataFrame", spreadsheet: bool) -> None:
    from fedphm.sheets import converted_by_spreadsheets, csv_chunks

    if not spreadsheet and (text := converted_by_spreadsheets(table)):
        log.warning("a spreadsheet would turn %s into a number or date; see --spreadsheet", text)
    # Typer ends the command quietly if the reader has gone, so the flush must happen in here.
    sys.stdout.buffer.writelines(csv_chunks(table, spreadsheet=spreadsheet))
    sys.stdout.buffer.flush()


@app.command()
def evaluate(
    model: ModelPath,
    data: Data,
    subset: Subset = None,
    run_to_failure: RunToFailure = None,
    column: Columns = None,
) -> None:
    """Print a model's figures on labelled test data, as JSON."""
    source = Source(
        path=data, subset=subset, run_to_failure=run_to_failure, columns=column_map(column)
    )
    print(json.dumps(load_model(model).evaluate(source), indent=2), flush=True)
