"""`Project`: every command, as a method.

Each method imports what it needs, so that asking about a built graph never loads the parser or Jinja.
"""

from __future__ import annotations

import builtins
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from konstruct.core.errors import FormatError, QueryError

if TYPE_CHECKING:
    from konstruct.analysis.diff import Diff
    from konstruct.analysis.diff.sides import Sides
    from konstruct.analysis.doctor import Doctor
    from konstruct.analysis.explain import Explanation
    from konstruct.analysis.gate import Gate
    from konstruct.analysis.query import Description, Listing, PathResult, Walk
    from konstruct.core.graph import Graph
    from konstruct.engine.build import BuildResult
    from konstruct.engine.config import Config
    from konstruct.engine.trust import Trust

_OUT_DIR = "konstruct-out"
_GRAPH = "graph.json"


def _folders_up(start: Path) -> builtins.list[Path]:
    """`start` and the folders above it, as far as the top of its repository."""
    folders = [start, *start.parents]
    tops = [depth for depth, folder in enumerate(folders) if (folder / ".git").exists()]
    return folders[: tops[0] + 1] if tops else folders


def find_out_dir(start: str | Path) -> Path:
    """The nearest konstruct-out at or above `start` that holds a graph, or else the one in `start`."""
    start = Path(start).resolve()
    built = (folder / _OUT_DIR for folder in _folders_up(start) if (folder / _OUT_DIR / _GRAPH).is_file())
    return next(built, start / _OUT_DIR)


def _find_root(start: Path) -> Path:
    from konstruct.engine.config import is_configured

    folders = _folders_up(start)
    marked = (folder for folder in folders if (folder / _OUT_DIR / _GRAPH).is_file() or is_configured(folder))
    return next(marked, None) or next((folder for folder in folders if (folder / "dbt_project.yml").is_file()), start)


class Project:
    """A repository, or a folder of one, and the questions that can be asked of it. Making one reads nothing.

    `path` is the project's root or any folder inside it. `out_dir` is where the graph is kept.
    """

    def __init__(self, path: str | Path = ".", *, out_dir: str | Path | None = None, plugins: bool = True) -> None:
        self._start = Path(path).resolve()
        self._given_out_dir = Path(out_dir).resolve() if out_dir else None
        self._loaded: tuple[tuple[int, int, int], Graph] | None = None
        self._progress: Callable[[str, int, int], None] = lambda what, done, total: None

    @cached_property
    def root(self) -> Path:
        """The nearest folder at or above `path` with a graph or a configuration, or else with a dbt project."""
        return _find_root(self._start)

    @property
    def graph_path(self) -> Path:
        return (self._given_out_dir or self.root / _OUT_DIR) / _GRAPH

    def has_graph(self) -> bool:
        return self.graph_path.is_file()

    @property
    def graph(self) -> Graph:
        """The built graph, read again whenever a build replaces it."""
        from konstruct.core.graph import Graph

        if not self.has_graph():
            raise QueryError(
                f"There is no graph in {self.graph_path.parent}. Run `konstruct build`.", hint="konstruct build"
            )
        if self._loaded is None or self._loaded[0] != self._graph_stamp():
            try:
                self._loaded = self._graph_stamp(), Graph.read(self.graph_path)
            except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
                raise FormatError(f"{self.graph_path} is damaged ({error}). Run `konstruct build`.") from None
        return self._loaded[1]

    def _graph_stamp(self) -> tuple[int, int, int]:
        status = self.graph_path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def config(self) -> Config:
        """konstruct.toml, or `[tool.konstruct]` in pyproject.toml, over the defaults."""
        from konstruct.engine import config

        return config.load(self.root)

    def trust(self, *, revoke: bool = False) -> Trust:
        """Lets Konstruct run dbt in this project and read the environment for it, until its settings change."""
        from konstruct.engine import trust

        return trust.revoke(self.root) if revoke else trust.trust(self.root)

    def build(
        self,
        *,
        update: bool = False,
        run_dbt: bool | None = None,
        warehouses: bool = True,
        dialect: str | None = None,
        config: Config | None = None,
        save_sources: bool = False,
    ) -> BuildResult:
        """Reads the working tree, and writes graph.json and REPORT.md. Bad inputs become the graph's warnings.

        `update` reuses what is unchanged. dbt runs on a trusted project whose artefacts are missing or stale,
        unless `run_dbt` or `warehouses` is false. `save_sources` also writes konstruct-sources.yml.
        """
        from konstruct.core.files import write_atomically
        from konstruct.engine import build, workspace
        from konstruct.outputs import report

        config = config or self.config()
        out_dir = self.graph_path.parent
        result = build.build(
            workspace.open_workspace(self.root),
            replace(config, dialect=dialect or config.dialect),
            out_dir,
            update=update,
            run_dbt=run_dbt if warehouses else False,
            save_sources=save_sources,
            progress=self._progress,
        )
        if out_dir.name == _OUT_DIR and not (out_dir / ".gitignore").exists():
            write_atomically(out_dir / ".gitignore", "*\n")
        result.graph.write(self.graph_path)
        result.outputs += [self.graph_path, report.write(result.graph, out_dir / "REPORT.md")]
        return result

    def doctor(self, *, against_dbt: bool = False) -> Doctor:
        """How much of the project is understood from its files, and what would make it more.

        `against_dbt` also compares each model with dbt's compiled SQL and catalog, running dbt as `build` would.
        """
        from konstruct.analysis.doctor import doctor
        from konstruct.engine.workspace import open_workspace

        return doctor(open_workspace(self.root), self.graph_path.parent, self._progress, against_dbt=against_dbt)

    def changed_inputs(self) -> builtins.list[str]:
        """The input files that were changed, added or removed since the graph was built."""
        from konstruct.engine import workspace

        if not self.has_graph():
            return []
        place, meta = workspace.open_workspace(self.root), self.graph.meta
        now = place.input_ids(place.working_tree(), meta.get("input_folders", []))
        return sorted({path for path, _ in now.items() ^ meta.get("inputs", {}).items()})

    def impact(self, ref: str, max_depth: int | None = None) -> Walk:
        """Everything downstream of a relation or a column."""
        from konstruct.analysis import query

        return query.walk(self.graph, query.find(self.graph, ref), "downstream", max_depth)

    def trace(self, ref: str, max_depth: int | None = None) -> Walk:
        """Everything upstream of a relation or a column."""
        from konstruct.analysis import query

        return query.walk(self.graph, query.find(self.graph, ref), "upstream", max_depth)

    def path_between(self, start: str, end: str) -> PathResult:
        """The shortest connection between two nodes, along the flow of data if there is one."""
        from konstruct.analysis import query

        return query.path_between(self.graph, query.find(self.graph, start), query.find(self.graph, end))

    def describe(self, ref: str) -> Description:
        """One node in detail."""
        from konstruct.analysis import query

        return query.describe(self.graph, query.find(self.graph, ref))

    def list(self, kinds: Sequence[str] | None = None) -> Listing:
        """Every node of the given kinds; by default, every relation."""
        from konstruct.analysis import query

        return query.listing(self.graph, kinds)

    def explain(self, ref: str) -> Explanation:
        """How a column is calculated, down to source columns."""
        from konstruct.analysis import explain, query

        return explain.explain(self.graph, query.find(self.graph, ref))

    def diff(
        self, base: str | None = None, head: str | None = None, *, staged: bool = False, run_dbt: bool = False
    ) -> Diff:
        """What changed between `base` and `head`, each a commit, branch, tag or date. It needs no graph.

        By default `base` is the merge base with the default branch and `head` is the working tree.
        With `staged`, they are HEAD and the index.
        """
        from konstruct.analysis.diff import report

        with self._sides(base, head, staged, run_dbt) as sides:
            return report.diff(sides)

    def gate(
        self,
        base: str | None = None,
        *,
        update: bool = True,
        run_dbt: bool | None = None,
        warehouses: bool = True,
        head: str | None = None,
        staged: bool = False,
        strict: bool = False,
    ) -> Gate:
        """What stops a change, compared as `diff` compares it.

        `update` first brings the graph up to date, as `build` does. The verdict does not rest on the graph,
        and takes dbt's catalog into account only if `run_dbt` is true.
        """
        from konstruct.analysis.gate import rules

        with self._sides(base, head, staged, bool(run_dbt and warehouses)) as sides:
            result = rules.gate(sides, strict=strict)
            is_readable = bool(sides.new.projects)
        if update and is_readable:
            self.build(update=True, run_dbt=run_dbt, warehouses=warehouses)
        return result

    def _sides(self, base: str | None, head: str | None, staged: bool, run_dbt: bool) -> AbstractContextManager[Sides]:
        from konstruct.analysis.diff.sides import open_sides
        from konstruct.engine.workspace import open_workspace

        workspace = open_workspace(self.root)
        return open_sides(
            workspace, self.graph_path.parent, self._progress, base=base, head=head, staged=staged, run_dbt=run_dbt
        )
