"""The command line. Exit codes: 0 passed, 1 findings, 2 could not run."""

import io
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from konstruct.core import jsonio
from konstruct.core.errors import KonstructError, QueryError
from konstruct.core.result import Result
from konstruct.core.terminal import printable
from konstruct.core.workers import relaxed_collector
from konstruct.interfaces import progress
from konstruct.interfaces.layout import style_for
from konstruct.interfaces.project import Project

R = TypeVar("R", bound=Result)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


Folder = Annotated[Path, typer.Option("--project", "-C", help="The project, or a folder inside it.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Form = Annotated[Format, typer.Option("--format", help="text, markdown or json.")]
Name = Annotated[str, typer.Argument(help="A model, source, column or other node, such as orders or orders.amount.")]
Depth = Annotated[int | None, typer.Option("--depth", min=0, help="Stop after this many steps.")]
Base = Annotated[
    str | None, typer.Option(help="A commit, branch, tag or date. Default: the merge base with the default branch.")
]
Head = Annotated[str | None, typer.Option(help="A commit, branch, tag or date. Default: the working tree.")]
Staged = Annotated[bool, typer.Option("--staged", help="Compare the index with HEAD.")]
RunDbt = Annotated[bool, typer.Option("--run-dbt", help="Also take the sources' columns from dbt. Needs trust.")]


def _show(folder: Path, as_json: bool, ask: Callable[[Project], R], form: Format = Format.text) -> R:
    """Prints what `ask` returns, or the error that it raises."""
    as_json = as_json or form is Format.json
    try:
        with progress.reporting() as report:
            project = Project(folder)
            project._progress = report
            result = ask(project)
    except (KonstructError, OSError) as error:
        _fail(error, as_json)
        raise typer.Exit(2) from None
    if as_json:
        print(jsonio.dumps({"format_version": jsonio.RESULT_FORMAT, **result.to_dict()}))
    else:
        print(result.markdown() if form is Format.markdown else result.text(style_for(sys.stdout)))
    return result


def _fail(error: Exception, as_json: bool) -> None:
    suggestions, hint = (error.suggestions, error.hint) if isinstance(error, QueryError) else ([], None)
    print(printable(f"Error: {error}" + (f"\nTry: {hint}" if hint and hint not in str(error) else "")), file=sys.stderr)
    if as_json:
        print(
            jsonio.dumps(
                {"format_version": jsonio.RESULT_FORMAT, "error": str(error), "suggestions": suggestions, "hint": hint}
            )
        )


def _ask_graph(folder: Path, as_json: bool, ask: Callable[[Project], R]) -> R:
    """As `_show`, with a warning when the graph is older than the files."""

    def checked(project: Project) -> R:
        if changed := project.changed_inputs():
            more = f" and {len(changed) - 1:,} more" if len(changed) > 1 else ""
            print(
                printable(
                    f"Warning: {changed[0]}{more} changed since the graph was built. Run `konstruct build --update`."
                ),
                file=sys.stderr,
            )
        return ask(project)

    return _show(folder, as_json, checked)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"konstruct {version('konstruct')}")
        raise typer.Exit()


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """What a change to a dbt project does to the meaning of its numbers."""


@app.command()
def gate(
    base: Base = None,
    head: Head = None,
    staged: Staged = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on whatever could not be checked.")] = False,
    run_dbt: RunDbt = False,
    form: Form = Format.text,
    as_json: Json = False,
    folder: Folder = Path(),
) -> None:
    """Check a change: fail if it breaks something, or makes something unreadable."""
    result = _show(
        folder,
        as_json,
        lambda p: p.gate(base, update=False, run_dbt=run_dbt, head=head, staged=staged, strict=strict),
        form,
    )
    raise typer.Exit(0 if result.passed else 1)


@app.command()
def diff(
    base: Base = None,
    head: Head = None,
    staged: Staged = False,
    run_dbt: RunDbt = False,
    form: Form = Format.text,
    as_json: Json = False,
    folder: Folder = Path(),
) -> None:
    """Show the formulas and rows that a change alters, what it reaches, and what to rebuild."""
    _show(folder, as_json, lambda project: project.diff(base, head, staged=staged, run_dbt=run_dbt), form)


@app.command()
def build(
    update: Annotated[bool, typer.Option("--update", help="Reuse whatever has not changed.")] = False,
    run_dbt: Annotated[
        bool | None,
        typer.Option(
            "--run-dbt/--no-run-dbt",
            help="Default: run it on a trusted project whose artefacts are missing or stale.",
            show_default=False,
        ),
    ] = None,
    save_sources: Annotated[
        bool, typer.Option("--save-sources", help="Write the sources' columns to konstruct-sources.yml.")
    ] = False,
    dialect: Annotated[str | None, typer.Option(help="Read the SQL as this dialect, whatever the adapter.")] = None,
    as_json: Json = False,
    folder: Folder = Path(),
) -> None:
    """Read the project, and write its graph and report to konstruct-out/."""
    _show(
        folder, as_json, lambda p: p.build(update=update, run_dbt=run_dbt, dialect=dialect, save_sources=save_sources)
    )


@app.command()
def impact(name: Name, depth: Depth = None, as_json: Json = False, folder: Folder = Path()) -> None:
    """Show everything downstream of a relation or column."""
    _ask_graph(folder, as_json, lambda project: project.impact(name, depth))


@app.command()
def trace(name: Name, depth: Depth = None, as_json: Json = False, folder: Folder = Path()) -> None:
    """Show everything upstream of a relation or column."""
    _ask_graph(folder, as_json, lambda project: project.trace(name, depth))


@app.command()
def path(start: Name, end: Name, as_json: Json = False, folder: Folder = Path()) -> None:
    """Show the shortest connection between two nodes."""
    _ask_graph(folder, as_json, lambda project: project.path_between(start, end))


@app.command()
def describe(name: Name, as_json: Json = False, folder: Folder = Path()) -> None:
    """Show one node in detail."""
    _ask_graph(folder, as_json, lambda project: project.describe(name))


@app.command("list")
def list_nodes(
    kinds: Annotated[
        list[str] | None, typer.Argument(help="Such as model, source or test. Default: every relation.")
    ] = None,
    as_json: Json = False,
    folder: Folder = Path(),
) -> None:
    """List the project's nodes."""
    _ask_graph(folder, as_json, lambda project: project.list(kinds))


@app.command()
def explain(name: Name, as_json: Json = False, folder: Folder = Path()) -> None:
    """Show how a column is calculated, down to source columns."""
    _ask_graph(folder, as_json, lambda project: project.explain(name))


@app.command()
def doctor(
    against_dbt: Annotated[
        bool, typer.Option("--against-dbt", help="Compare each model with dbt's compiled SQL and catalog.")
    ] = False,
    as_json: Json = False,
    folder: Folder = Path(),
) -> None:
    """Show how much of the project is understood, and what would make it more."""
    result = _show(folder, as_json, lambda project: project.doctor(against_dbt=against_dbt))
    raise typer.Exit(1 if result.against_dbt and not result.against_dbt.holds else 0)


@app.command()
def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw the trust.")] = False,
    as_json: Json = False,
    folder: Folder = Path(),
) -> None:
    """Let Konstruct run dbt in this project and read environment variables for it."""
    _show(folder, as_json, lambda project: project.trust(revoke=revoke))


@app.command()
def demo(
    folder: Annotated[Path | None, typer.Argument(help="A new folder. Default: konstruct-demo.")] = None,
    as_json: Json = False,
) -> None:
    """Set up an example shop, make a tempting wrong edit, and show the gate catching it."""
    from konstruct.interfaces import demo

    _show(Path(), as_json, lambda project: demo.run(folder, project._progress))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe gets UTF-8 whatever the locale; a terminal gets what it can show.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        with relaxed_collector():
            app(prog_name="konstruct")
    except Exception:
        # Python's own exit code for this is 1, which here would read as findings.
        import traceback

        traceback.print_exc()
        print("Error: Konstruct failed, so nothing was checked. The traceback above shows where.", file=sys.stderr)
        sys.exit(2)
