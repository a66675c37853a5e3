"""Commands that show what a node gains by joining."""

from pathlib import Path
from typing import Annotated

import typer

from fedphm import load_model
from fedphm.source import Source
from fedphm_cli.columns import Columns, column_map
from fedphm_cli.data import check_new
from fedphm_cli.options import (
    Data,
    MaybeData,
    RunOptions,
    RunToFailure,
    Subset,
    Test,
    source,
    with_run_options,
)

app = typer.Typer()


@app.command()
@with_run_options
def compare(
    options: RunOptions,
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    subset: Subset = None,
    test: Test = None,
    run_to_failure: RunToFailure = None,
    column: Columns = None,
) -> None:
    """Train each node alone, the federation, and on pooled data, and set them side by side."""
    check_new(out)
    config, columns = options.resolve(), column_map(column)
    shared = Source(path=data, subset=subset, run_to_failure=run_to_failure, columns=columns)

    from fedphm_cli import contest, jobs

    test_data = source(test, subset, columns=columns)
    job = jobs.make_job(
        config, out / "federation", data=shared, test_data=test_data, shares_data=True
    )
    comparison = contest.hold(job, shared)
    comparison.save(out)
    print(comparison.table(), flush=True)


@app.command()
def gain(
    config: Annotated[Path, typer.Argument(metavar="NAME.toml", help="Your node's config.")],
    model: Annotated[
        Path | None, typer.Argument(help="A delivered model (default: the latest).")
    ] = None,
    data: MaybeData = None,
    folder: Annotated[
        Path | None, typer.Option(help="The node's folder (default: NAME.node).")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(help="Labelled data that no node trained on.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder to make, for JSON and a plot.")] = None,
) -> None:
    """Set a delivered model beside one trained on this node's data alone. Sends nothing."""
    from fedphm_client.config import read_node_config
    from fedphm_client.deliveries import check_unchanged, latest_model

    if out:
        check_new(out)
    node = read_node_config(config, data=data, folder=folder)
    model = model or latest_model(node)
    delivered = load_model(model)
    if not test:
        check_unchanged(node, model)

    from fedphm.comparison import Comparison, Holder

    test_data = source(test, node.data.subset, columns=node.data.columns)
    test_set = delivered.test_set(test_data) if test_data else None
    holder = Holder(node.name, node.data, node.policy.min_rows)
    federated = holder.federated(delivered, test_set)
    comparison = Comparison(
        delivered.task,
        [holder.alone(delivered.task, test_set), federated],
        delivered.simulated or any(s and s.simulated for s in (node.data, test_data)),
    )
    if out:
        out.mkdir(parents=True, exist_ok=True)
        comparison.save(out)
    print(comparison.table(), flush=True)
