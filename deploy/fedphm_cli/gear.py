"""Commands for studies of the gear task."""

import typer

app = typer.Typer()
