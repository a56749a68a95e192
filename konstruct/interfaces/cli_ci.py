"""The command that CI runs."""

import typer

commands = typer.Typer()
