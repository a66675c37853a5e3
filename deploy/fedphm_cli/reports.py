"""The command that lays runs over each other."""

import typer

app = typer.Typer()
