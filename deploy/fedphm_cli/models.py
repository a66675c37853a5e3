"""Commands that use a trained model."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from fedphm import load_model
from fedphm.source import Source
from fedphm_cli.options import Data, Subset

log = logging.getLogger(__name__)
app = typer.Typer()

ModelPath = Annotated[Path, typer.Argument(help="A model.safetensors, or its run folder.")]


@app.command()
def predict(
    model: ModelPath,
    file: Annotated[Path, typer.Argument(help="The data to predict for.")],
    all_cycles: Annotated[bool, typer.Option("--all-cycles", help="Not only the latest.")] = False,
) -> None:
    """Print predictions as CSV."""
    loaded = load_model(model)
    if loaded.simulated:
        log.warning("this model was trained on SIMULATED data")
    loaded.predict(file, all_cycles=all_cycles).to_csv(sys.stdout, index=False, float_format="%.2f")


@app.command()
def evaluate(model: ModelPath, data: Data, subset: Subset = None) -> None:
    """Print a model's figures on labelled test data, as JSON."""
    print(json.dumps(load_model(model).evaluate(Source(path=data, subset=subset)), indent=2))
