"""The commands about sensitive data."""

from pathlib import Path
from typing import Annotated

import typer

from konstruct.interfaces.console import Folder, Form, Format, Json, show

commands = typer.Typer()


@commands.command()
def sensitivity(
    ref: Annotated[str | None, typer.Argument(help="A model, column or exposure. Default: the whole project.")] = None,
    form: Form = Format.text,
    as_json: Json = False,
    folder: Folder = Path(),
) -> None:
    """Show where sensitive data is, where it goes and what stops it."""
    show(folder, as_json, lambda project: project.sensitivity(ref), form)
