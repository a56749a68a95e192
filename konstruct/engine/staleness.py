"""What a build read, and which of it has changed since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from konstruct.core.errors import FileError
from konstruct.core.memo import digest
from konstruct.core.tree import Tree
from konstruct.engine.config import Config
from konstruct.engine.glossary import OSSIE_SUFFIXES, is_named_as_ossie, matching
from konstruct.engine.workspace import Workspace
from konstruct.semantics.vocabulary import SUFFIXES


def recorded_inputs(workspace: Workspace, config: Config, tree: Tree, folders: Sequence[str]) -> dict[str, Any]:
    """The part of a graph's meta that `changed_inputs` reads."""
    patterns = [*config.definitions.paths, *config.vocabularies.paths, *config.ossie.paths, *config.ontology.packs]
    return {
        "input_folders": folders,
        "inputs": workspace.input_ids(tree, folders),
        "glossary_patterns": patterns,
        "glossary_inputs": _listed_ids(workspace, tree, patterns),
    }


def changed_inputs(workspace: Workspace, meta: Mapping[str, Any]) -> list[str]:
    """The input files that were changed, added or removed since the graph with this meta was built."""
    tree = workspace.working_tree()
    changed = workspace.input_ids(tree, meta.get("input_folders", [])).items() ^ meta.get("inputs", {}).items()
    listed = _listed_ids(workspace, tree, meta.get("glossary_patterns", []))
    return sorted({path for path, _ in changed | (listed.items() ^ meta.get("glossary_inputs", {}).items())})


def _listed_ids(workspace: Workspace, tree: Tree, patterns: Sequence[str]) -> dict[str, str]:
    """By their bytes, since a tree's id for a vocabulary changes when the file is committed."""
    ids = {}
    listed = [path for pattern in patterns for path in matching(workspace, tree, pattern, (*SUFFIXES, *OSSIE_SUFFIXES))]
    # Any YAML file is an input already, and of JSON files only those that may be Ossie's.
    others = (path for path in tree.under(workspace.folder) if path.lower().endswith(".json"))
    found = (path for path in others if is_named_as_ossie(workspace.shown(path), or_semantic=True))
    for path in (*listed, *(path for path in found if not workspace.is_generated(path))):
        with suppress(FileError):
            ids[workspace.shown(path)] = digest(tree.read(path))[:12]
    return ids
