"""A project as one tree has it, with everything that follows from its files worked out on demand."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from konstruct.core.tree import Tree
from konstruct.engine import config as configuration
from konstruct.engine import snapshot
from konstruct.engine.binding import Binding, bind
from konstruct.engine.cache import open_memo
from konstruct.engine.config import ConfigError
from konstruct.engine.git import GitError
from konstruct.engine.glossary import Glossary, read_glossary
from konstruct.engine.meaning.ancestry import Stamps
from konstruct.engine.meaning.composing import Meanings
from konstruct.engine.naming import Directory, Target
from konstruct.engine.reading import Reader, Reading, no_progress
from konstruct.engine.workspace import Workspace
from konstruct.inputs.dbt.reader import Progress
from konstruct.semantics.term import Term

if TYPE_CHECKING:
    from konstruct.core.graph import Graph


@dataclass(eq=False)
class Edition:
    reader: Reader
    tree: Tree

    @classmethod
    def of(cls, reader: Reader, reading: Reading) -> Edition:
        edition = cls(reader, reading.tree)
        edition.reading = reading
        return edition

    @property
    def workspace(self) -> Workspace:
        return self.reader.workspace

    def at(self, commit: str | None) -> Edition:
        """The same project at a commit, read with the same settings."""
        assert self.workspace.repository is not None
        return Edition(self.reader, snapshot.commit_tree(self.workspace.repository, commit))

    @cached_property
    def reading(self) -> Reading:
        return self.reader.read(self.tree)

    @cached_property
    def directory(self) -> Directory:
        return Directory(self.reading)

    @cached_property
    def meanings(self) -> Meanings:
        return Meanings()

    @cached_property
    def stamps(self) -> Stamps:
        return Stamps()

    @cached_property
    def glossary(self) -> Glossary:
        """From the files that this tree's own configuration lists, so that a change cannot hide the base's terms."""
        read = partial(read_glossary, self.workspace, tree=self.tree, memo=self.reader.memo)
        with suppress(ConfigError):
            own = self.workspace.config_in(self.tree)
            # A tree with neither may be of a project whose configuration git ignores.
            if (found := read(own)).files or own.path:
                return found
        return read(self.reader.config)

    @cached_property
    def bindings(self) -> list[tuple[Term, Binding]]:
        return [(term, bind(self.directory, term)) for term in self.glossary.terms]

    def terms_on(self, target: Target) -> list[Term]:
        return [term for term, binding in self.bindings if target in binding.targets]

    @property
    def lacks_packages(self) -> bool:
        return any(fault.kind == "not installed" for fault in self.reading.faults)

    def graph_below(self, ids: set[str]) -> Graph:
        """The graph of these relations and all that is downstream of them."""
        from konstruct.engine.graphing import graph_of

        return graph_of(self.reading, self.workspace.shown, self.reading.downstream(ids), self.glossary.terms)


@contextmanager
def open_edition(workspace: Workspace, progress: Progress = no_progress, *, staged: bool = False) -> Iterator[Edition]:
    """The working tree or the index, read as a fresh clone would read it: with no trust, environment or artefacts."""
    config = configuration.load(workspace.root)
    if not staged:
        tree = workspace.working_tree()
    elif workspace.repository is None:
        raise GitError(f"{workspace.root} is not in a git repository, so nothing is staged")
    else:
        tree = snapshot.index_tree(workspace.repository)
        in_index = workspace.config_in(tree)
        config = in_index if in_index.path else config
    with open_memo(workspace.top) as memo:
        yield Edition(Reader(workspace, replace(config, waivers=[]), memo, False, progress), tree)
