"""Commands that show what a node gains by joining."""

import typer

app = typer.Typer()
