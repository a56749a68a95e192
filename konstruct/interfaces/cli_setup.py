"""The commands that set a repository up, and that its hooks run."""

import typer

commands = typer.Typer()
