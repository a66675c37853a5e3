"""Commands that show what a node gains by joining."""

from pathlib import Path
from typing import Annotated

import typer

from fedphm import load_model
from fedphm.registry import load_task, recorded_config
from fedphm_cli.commands.data import check_new
from fedphm_cli.help import GroupedHelp
from fedphm_cli.options.data import (
    DataOptions,
    DataPath,
    OptionalDataPath,
    TestPath,
    with_data_options,
)
from fedphm_cli.options.run import RunOptions, with_run_options
lazy from fedphm.learning.comparison import Comparison, DataOwner, attempt
lazy from fedphm_cli.launch import jobs
lazy from fedphm_cli.launch.compare import run_comparison
lazy from fedphm_client.config import read_node_config
lazy from fedphm_client.deliveries import check_unchanged, model_in_use

app = typer.Typer()


@app.command(cls=GroupedHelp)
@with_run_options
@with_data_options
def compare(
    options: RunOptions,
    reading: DataOptions,
    data: DataPath,
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    test: TestPath = None,
) -> None:
    """Train each node alone, the federation, and on pooled data, and set them side by side."""
    check_new(out)
    config, shared = options.resolve(), reading.source(data)

    job = jobs.sharing_job(config, out / "federation", shared, test_data=reading.test(test))
    comparison = run_comparison(job, shared)
    comparison.save(out)
    print(comparison.table(), flush=True)


@app.command()
@with_data_options
def gain(
    reading: DataOptions,
    config: Annotated[Path, typer.Argument(metavar="NAME.toml", help="Your node's config.")],
    model: Annotated[
        Path | None, typer.Argument(help="A delivered model (default: the one in use).")
    ] = None,
    data: OptionalDataPath = None,
    folder: Annotated[
        Path | None, typer.Option(help="The node's folder (default: NAME.node).")
    ] = None,
    test: Annotated[str | None, typer.Option(help="Labelled data that no node trained on.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder to make, for JSON and a plot.")] = None,
) -> None:
    """Set a delivered model beside one trained on this node's data alone. Sends nothing."""
    if out:
        check_new(out)
    node = read_node_config(config, data=data, folder=folder)
    node = node.model_copy(update={"data": reading.over(node.data)})
    model = model or model_in_use(node)
    delivered = load_model(model)
    if not test:
        check_unchanged(node, model)

    test_events = DataOptions(events=reading.test_events)
    test_data = test_events.over(node.data.without_events(), test) if test else None
    test_set = delivered.test_set(test_data) if test_data else None
    holder = DataOwner(node.name, node.data, node.policy.min_rows)
    federated = holder.federated(delivered, test_set)
    task = load_task(recorded_config(delivered.provenance.options, model))
    comparison = Comparison(
        task,
        [
            attempt(
                f"{node.name} alone", "alone", lambda: holder.alone(task, test_set, delivered.model)
            ),
            federated,
        ],
        delivered.simulated or any(s and s.simulated for s in (node.data, test_data)),
    )
    if out:
        out.mkdir(parents=True, exist_ok=True)
        comparison.save(out)
    print(comparison.table(), flush=True)
