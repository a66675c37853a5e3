"""Commands that use a trained model."""

import json
import logging
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import pandas as pd

from fedphm import load_model
from fedphm.io.parallel import progress_bars
from fedphm.logs import shows_progress
from fedphm_cli.options.data import DataOptions, with_data_options
from fedphm_cli.options.model import ModelOrNode, OtherData, find_inputs
lazy from fedphm.io.csv_export import converted_by_spreadsheets, csv_chunks
lazy from fedphm.rul.model import TrainedRulModel
lazy from fedphm.views.images import check_plot_name, save_charts

log = logging.getLogger(__name__)
app = typer.Typer()

ModelPath = Annotated[Path, typer.Argument(help="A model.safetensors, or its run folder.")]


@app.command()
@with_data_options
def predict(
    reading: DataOptions,
    model: ModelOrNode,
    file: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="A file, folder or SQL URL (default: the node's)."),
    ] = None,
    all_cycles: Annotated[bool, typer.Option("--all-cycles", help="Not only the latest.")] = False,
    rank: Annotated[bool, typer.Option("--rank", help="The most urgent engines first.")] = False,
    unit: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this engine. Repeatable.")
    ] = None,
    within: Annotated[
        list[float] | None,
        typer.Option(metavar="N", help="Add the chance of failing within N cycles. Repeatable."),
    ] = None,
    coverage: Annotated[
        float | None, typer.Option(help="The share that the interval covers (default: 0.9).")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the sensors that shorten each forecast most.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw --unit, or the most urgent engines, as .png, .svg or .pdf."),
    ] = None,
    spreadsheet: Annotated[
        bool, typer.Option("--spreadsheet", help='For Excel: a BOM, and ="007" for ids like 007.')
    ] = False,
) -> None:
    """Print predictions as CSV."""
    inputs = find_inputs(model, reading, file)
    source = inputs.source
    if plot:
        check_plot_name(plot)
    loaded = load_model(inputs.model_file())
    if loaded.simulated:
        log.warning("this model was trained on SIMULATED data")
    elif source.simulated:
        log.warning("%s is SIMULATED data", source.name)

    terms: dict[str, Any] = {"all_cycles": all_cycles, "units": unit, "within": within}
    terms |= {"coverage": coverage, "explain": explain}
    if isinstance(loaded, TrainedRulModel) and all_cycles and not (rank or plot):
        # The table is as long as the data, so it is printed as it is made.
        with progress_bars(shows_progress() and not sys.stdout.isatty()):
            _print_csv(loaded.predictions(source, **terms), spreadsheet)
        return
    with progress_bars(shows_progress()):
        table = loaded.predict(source, rank=rank, **terms)
        if plot:
            save_charts(loaded.charts(source, unit), plot)
    _print_csv([table], spreadsheet)


def _print_csv(tables: Iterable[pd.DataFrame], spreadsheet: bool) -> None:
    """One below another, under the first one's header."""
    may_warn = not spreadsheet
    for number, table in enumerate(tables):
        undated = table.drop(columns=["date", "rul_date"], errors="ignore")
        if may_warn and (text := converted_by_spreadsheets(undated)):
            log.warning(
                "a spreadsheet would turn %s into a number or date; see --spreadsheet", text
            )
            may_warn = False
        chunks = csv_chunks(table, spreadsheet=spreadsheet)
        sys.stdout.buffer.writelines(islice(chunks, 1, None) if number else chunks)
    # Typer ends the command quietly if the reader has gone, so the flush must happen in here.
    sys.stdout.buffer.flush()


@app.command()
@with_data_options
def evaluate(reading: DataOptions, model: ModelOrNode, data: OtherData = None) -> None:
    """Print a model's figures on labelled test data, as JSON."""
    inputs = find_inputs(model, reading, data)
    loaded = load_model(inputs.model_file())
    if inputs.node and isinstance(loaded, TrainedRulModel):
        figures = loaded.evaluate(inputs.source, training=inputs.node.data)
    else:
        figures = loaded.evaluate(inputs.source)
    print(json.dumps(figures, indent=2), flush=True)
