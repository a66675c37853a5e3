"""The command with which an airline looks at its data before it joins."""

import typer

app = typer.Typer()
