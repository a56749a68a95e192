"""`Project`: every command, as a method.

Each method imports what it needs, so that asking about a built graph never loads the parser or Jinja.
"""

from __future__ import annotations

import builtins
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from konstruct.core.errors import FormatError, QueryError

if TYPE_CHECKING:
    from konstruct.analysis.define import Definitions
    from konstruct.analysis.diff import Diff
    from konstruct.analysis.diff.sides import Sides
    from konstruct.analysis.doctor import Doctor
    from konstruct.analysis.english import English
    from konstruct.analysis.explain import Explanation
    from konstruct.analysis.gate import Gate
    from konstruct.analysis.history import History
    from konstruct.analysis.lock import LockCheck, LockResult
    from konstruct.analysis.lock.upstream import Estate
    from konstruct.analysis.query import Description, Listing, PathResult, Walk
    from konstruct.analysis.receipts import Receipt, ReceiptCheck, Retirement
    from konstruct.analysis.release_notes import ReleaseNotes
    from konstruct.core.graph import Graph
    from konstruct.engine.build import BuildResult
    from konstruct.engine.config import Config
    from konstruct.engine.edition import Edition
    from konstruct.engine.trust import Trust
    from konstruct.interfaces.setup.writing import Setup
    from konstruct.sandbox.bench import Bench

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

    @classmethod
    def at_root(cls, path: str | Path) -> Project:
        """The project whose root is `path` itself, whatever the folders above it hold."""
        project = cls(path)
        project.root = project._start
        return project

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

    def init(self, *, repo: str | None = None, rev: str | None = None) -> Setup:
        """Writes the configuration, starter definitions, hooks and workflow that the repository lacks.

        `repo` and `rev` say where hooks and CI get Konstruct. By default that is where this copy came from.
        """
        from konstruct.engine.workspace import open_workspace
        from konstruct.interfaces.setup.origin import find_origin
        from konstruct.interfaces.setup.writing import set_up

        return set_up(open_workspace(self.root), find_origin(repo, rev))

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
        from konstruct.engine import build, out_folder, workspace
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
        out_folder.prepare(out_dir)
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
        from konstruct.engine import staleness, workspace

        return (
            staleness.changed_inputs(workspace.open_workspace(self.root), self.graph.meta) if self.has_graph() else []
        )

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

    def english(self, ref: str) -> English:
        """A column's formula, its rows and its terms in plain English, by a fixed grammar."""
        from konstruct.analysis import english, query

        return english.english(self.graph, query.find(self.graph, ref))

    def define(self, ref: str) -> Definitions:
        """The business term with this name or synonym, or the terms that are bound to a column or relation."""
        from konstruct.analysis.define import define

        return define(self.graph, ref)

    def history(self, ref: str, *, limit: int = 50) -> History:
        """Each change to a column's own formula and to its terms, from at most `limit` commits for each."""
        from konstruct.analysis.history.column import history

        with self._edition() as edition:
            return history(edition, ref, limit)

    def release_notes(self, since: str | None = None, *, until: str | None = None, limit: int = 200) -> ReleaseNotes:
        """The formulas, rows and terms that each commit changed, newest first.

        `since` and `until` are commits, tags or dates. By default they are the latest tag and HEAD.
        """
        from konstruct.analysis.release_notes.writing import release_notes

        with self._edition() as edition:
            return release_notes(edition, since, until, limit)

    def lock(
        self, reads: Sequence[str] | None = None, *, update: bool | Sequence[str] = False, write: bool = True
    ) -> LockResult:
        """Pins in konstruct.lock what columns mean: those in `reads`, or every one that is read and not built here.

        A column that is already pinned keeps its pin, unless `update` is true or names it.
        """
        from konstruct.analysis.lock.locking import lock

        with self._estate() as estate:
            return lock(estate, reads, update=update, write=write)

    def check_lock(self, *, history: bool = True, staged: bool = False, head: str | None = None) -> LockCheck:
        """Whether each pinned column still means what was locked. With `history`, who changed those that do not.

        It checks the working tree, or the index with `staged`, or the commit `head`.
        """
        from konstruct.analysis.lock.checking import check

        with self._holder_of("konstruct.lock")._estate(staged, head) as estate:
            return check(estate, history=history)

    def receipt(
        self, refs: Sequence[str], *, question: str | None = None, answer: str | None = None, write: bool = True
    ) -> Receipt:
        """Records what an answer rests on: columns, or the relations, exposures or terms that stand for them."""
        from konstruct.analysis.receipts import issuing

        with self._estate() as estate:
            receipt = issuing.issue(estate, self.graph_path, self.changed_inputs(), refs, question, answer)
            if write:
                issuing.record(estate.own, self.graph_path.parent, receipt)
        return receipt

    def receipts(self, ids: Sequence[str] | None = None) -> builtins.list[Receipt]:
        """The receipts in the order issued, or those whose ids start as in `ids`."""
        from konstruct.analysis.receipts import issuing

        return issuing.listed(self.graph_path.parent, ids)

    def retire_receipt(self, id: str, *, reason: str | None = None) -> Retirement:
        """Appends a record that ends a receipt, so that it is no longer checked."""
        from konstruct.analysis.receipts import issuing

        return issuing.retire(self.graph_path.parent, id, reason)

    def check_receipts(
        self,
        ids: Sequence[str] | None = None,
        *,
        history: bool = True,
        refresh: bool = True,
        base: str | None = None,
        staged: bool = False,
        head: str | None = None,
    ) -> ReceiptCheck:
        """Whether what each receipt rests on still holds in the files.

        With `base` or `staged`, only a receipt that the change makes stale or alters fails the check.
        `head` is a commit to check in place of the working tree.
        Without `refresh`, none is said to hold while the built graph is older than the files.
        """
        from konstruct.analysis.receipts.checking import branch_point, check

        project = self if self._given_out_dir else self._holder_of(f"{_OUT_DIR}/receipts")
        changed = [] if refresh else project.changed_inputs()
        with project._estate(staged, head) as estate:
            since = branch_point(estate.own, base or "HEAD", head) if base or staged else None
            return check(estate, project.graph_path, ids, history=history, base=since, changed_inputs=changed)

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

    def _bench(self, warehouse: str | Path | None) -> AbstractContextManager[Bench]:
        from konstruct.engine.workspace import open_workspace
        from konstruct.sandbox.bench import open_bench

        return open_bench(open_workspace(self.root), self.graph_path.parent, warehouse, self._progress)

    def _sides(self, base: str | None, head: str | None, staged: bool, run_dbt: bool) -> AbstractContextManager[Sides]:
        from konstruct.analysis.diff.sides import open_sides
        from konstruct.engine.workspace import open_workspace

        workspace = open_workspace(self.root)
        return open_sides(
            workspace, self.graph_path.parent, self._progress, base=base, head=head, staged=staged, run_dbt=run_dbt
        )

    def _holder_of(self, name: str) -> Project:
        """This project or, when it has no `name`, the one below it that does: a hook runs at the repository's top."""
        from konstruct.engine.workspace import open_workspace

        folders = [] if (self.root / name).exists() else open_workspace(self.root).folders_holding(name)
        if len(folders) > 1:
            raise QueryError(
                f"{' and '.join(folders)} each have a {name}. Check each with --project.", suggestions=folders
            )
        if not folders:
            return self
        project = Project.at_root(self.root / folders[0])
        project._progress = self._progress
        return project

    def _edition(self, staged: bool = False, head: str | None = None) -> AbstractContextManager[Edition]:
        from konstruct.engine.edition import open_edition
        from konstruct.engine.workspace import open_workspace

        return open_edition(open_workspace(self.root), self._progress, staged=staged, head=head)

    @contextmanager
    def _estate(self, staged: bool = False, head: str | None = None) -> Iterator[Estate]:
        from konstruct.analysis.lock.upstream import open_estate

        with self._edition(staged, head) as edition, open_estate(edition) as estate:
            yield estate
