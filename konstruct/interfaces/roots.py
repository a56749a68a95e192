"""Which projects a hook or a CI run judges, when it starts at the top of a repository."""

from __future__ import annotations

import posixpath

from konstruct.core.memo import Memo
from konstruct.core.tree import GENERATED_FOLDERS, Tree
from konstruct.engine.config import FILE_NAME
from konstruct.inputs.dbt.packages import find_projects


def project_roots(tree: Tree) -> list[str]:
    """The folders that a user would give to `--project`, with "" for the top. It may be empty.

    A folder with a configuration, a lockfile or receipts is a project. Where no folder has one, the top stands for
    all the dbt projects, so that they see each other.
    """
    candidates = (path for path in tree.files if "konstruct" in path or path.endswith("pyproject.toml"))
    marked = {folder for path in candidates if (folder := _folder_marked_by(tree, path)) is not None}
    dbt = find_projects(tree, "", Memo())
    if not marked:
        return [""] if dbt else []
    apart = {folder for folder in dbt if not any(is_within(folder, root) for root in marked)}
    outermost = {folder for folder in apart if not any(is_within(folder, other) for other in apart - {folder})}
    return sorted(marked | outermost)


def _folder_marked_by(tree: Tree, path: str) -> str | None:
    above, has_receipts, _ = f"/{path}".partition("/konstruct-out/receipts/")
    folder, name = (above[1:], "") if has_receipts else posixpath.split(path)
    if any(part in GENERATED_FOLDERS or part.startswith((".", "{{")) for part in folder.split("/")):
        return None
    if name == "pyproject.toml":
        return folder if b"tool.konstruct" in tree.read(path) else None
    return folder if has_receipts or name in (FILE_NAME, "konstruct.lock") else None


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")
