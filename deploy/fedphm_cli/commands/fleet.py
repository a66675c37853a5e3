"""Commands with which an airline runs its fleet on the model. None of them sends anything."""

import json
import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fedphm import load_model
from fedphm.errors import ConfigError
from fedphm.io.parallel import progress_bars
from fedphm.logs import shows_progress
from fedphm.views.site import Site
from fedphm_cli import garbage
from fedphm_cli.options.data import DataOptions, with_data_options
from fedphm_cli.options.model import ModelOrNode, OtherData, find_inputs
from fedphm_cli.options.run import LogFormat, Logs
lazy from fedphm.rul.model import TrainedRulModel
lazy from fedphm.rul.operations import backtest_text
lazy from fedphm.rul.operations.backtest import backtest, past_records
lazy from fedphm_client import deliveries
lazy from fedphm_client.catalogue import list_models, models_text
lazy from fedphm_client.config import read_node_config
lazy from fedphm_client.service.web.app import run

log = logging.getLogger(__name__)
app = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def models(
    config: Annotated[Path, typer.Argument(metavar="NODE.toml", help="Your node's config.")],
    use: Annotated[
        str | None,
        typer.Option(
            metavar="RUN|auto", help="Pin this run's model, or let verdicts choose again."
        ),
    ] = None,
    data: OtherData = None,
    folder: Annotated[
        Path | None, typer.Option(help="The node's folder (default: NAME.node).")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the node's models with their verdicts, and show which is in use."""
    try:
        node, has_data = read_node_config(config, data=data, folder=folder), True
    except ConfigError:  # the node may be given its data by flag, which only a verdict needs
        node, has_data = read_node_config(config, data=config, folder=folder), False
    if use is not None:
        deliveries.use(node, use)
    elif has_data:
        deliveries.judge_waiting(node)
    listed = list_models(node)
    if as_json:
        print(json.dumps([each.model_dump(mode="json") for each in listed], indent=2), flush=True)
    else:
        print(models_text(listed), flush=True)


@app.command("backtest")
@with_data_options
def replay(
    reading: DataOptions,
    model: ModelOrNode,
    data: OtherData = None,
    within: Annotated[
        float | None,
        typer.Option(metavar="N", help="Warn when failure within N cycles is as likely as not."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Replay the fleet's history: how early the warnings came, and how often they were false."""
    inputs = find_inputs(model, reading, data, or_the_runs=True)
    trained = load_model(inputs.model_file())
    if not isinstance(trained, TrainedRulModel):
        raise ConfigError(f"a {trained.task.config.task} model has no back-test; see `evaluate`")
    with progress_bars(shows_progress()):
        fleet = past_records(trained, inputs.source)
        found = backtest(trained, fleet, inputs.source, within)
    print(found.model_dump_json(indent=2) if as_json else backtest_text.report(found), flush=True)


@app.command()
@with_data_options
def serve(
    reading: DataOptions,
    model: ModelOrNode,
    data: OtherData = None,
    bind: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: 127.0.0.1:8090.")
    ] = None,
    log_format: Logs = LogFormat.TEXT,
) -> None:
    """Serve the fleet's pages, a JSON API and Prometheus metrics. FEDPHM_TOKEN sets the token."""
    site = Site.parse("--bind", bind)
    find = partial(find_inputs, model, reading, data, or_the_runs=True)
    inputs = find()
    if not inputs.node:  # a node's model and data may come later, but here they are mistyped
        load_model(inputs.model_file())
        inputs.source.check_exists()
    garbage.settle(run)
    run(find, site)
