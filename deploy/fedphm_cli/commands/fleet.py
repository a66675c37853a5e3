"""Commands with which an airline runs its fleet on the model."""

import typer

app = typer.Typer()
