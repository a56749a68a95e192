"""konstruct-sources.yml: the columns of a project's sources, saved so that a clone with no warehouse knows them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from konstruct.core import jsonio
from konstruct.core.errors import FileError, FormatError
from konstruct.core.memo import Memo
from konstruct.core.tree import join
from konstruct.inputs.dbt.packages import Package, as_dict, as_list, read_mapping
from konstruct.inputs.dbt.settings import Columns, Fault

FILE_NAME = "konstruct-sources.yml"
FORMAT_VERSION = 2
_WITHOUT_LABELS = 1  # the format of a file that has only types, which older releases can read
_HEADER = "# Written by `konstruct build --save-sources` from dbt's catalog. Commit it.\n"
_COLUMN_KEYS = ("type", "tags", "masking_policy")


@dataclass
class Labels:
    """What the warehouse says of a column's contents."""

    tags: dict[str, Any] = field(default_factory=dict)  # None for a tag with no value
    masking_policy: str | None = None


@dataclass
class SavedSources:
    path: str = FILE_NAME
    columns: dict[str, Columns] = field(default_factory=dict)  # by source id
    labels: dict[str, dict[str, Labels]] = field(default_factory=dict)  # by source id, then by column

    def with_columns(self, columns: dict[str, Columns]) -> SavedSources:
        """A catalog has no labels, so each column keeps its own."""
        return replace(self, columns=self.columns | columns)


def read(root: Package, memo: Memo, faults: list[Fault]) -> SavedSources:
    """Raises FormatError for a file from a newer release."""
    saved = SavedSources(join(root.folder, FILE_NAME))
    if saved.path not in root.tree.files:
        return saved
    try:
        document = read_mapping(root.tree, saved.path, memo)
    except FileError as error:
        faults.append(Fault(str(error), saved.path, error.line, "Fix it, or delete it and save the sources again."))
        return saved
    jsonio.check_version(document, FORMAT_VERSION, saved.path)
    for name, columns in as_dict(document.get("sources")).items():
        if not isinstance(columns, dict):
            raise FormatError(f"{saved.path}: each source should map its column names to their types")
        types = saved.columns[f"source.{name}"] = {}
        for column, given in columns.items():
            kind = given.get("type") if isinstance(given, dict) else given
            types[str(column)] = kind and str(kind)
            if isinstance(given, dict):
                labels = _labels(given, f"{saved.path}: {name}.{column}")
                saved.labels.setdefault(f"source.{name}", {})[str(column)] = labels
    return saved


def _labels(given: dict[str, Any], where: str) -> Labels:
    # A misspelt key would leave a column unmarked.
    if unknown := [key for key in given if key not in _COLUMN_KEYS]:
        raise FormatError(f"{where} has the key '{unknown[0]}', which is not one of {', '.join(_COLUMN_KEYS)}")
    tags: dict[str, Any] = {}
    for tag in as_list(given.get("tags")):
        tags |= {str(key): value for key, value in tag.items()} if isinstance(tag, dict) else {str(tag): None}
    return Labels(tags, str(given["masking_policy"]) if given.get("masking_policy") else None)


def dump(saved: SavedSources) -> str:
    def entry(node_id: str, name: str) -> Any:
        kind, labels = saved.columns[node_id][name], saved.labels.get(node_id, {}).get(name)
        given = zip(_COLUMN_KEYS, (kind, labels.tags, labels.masking_policy), strict=True) if labels else None
        return {key: value for key, value in given if value} if given else kind

    sources = {
        node_id.removeprefix("source."): {name: entry(node_id, name) for name in saved.columns[node_id]}
        for node_id in sorted(saved.columns)
    }
    document = {"format_version": FORMAT_VERSION if saved.labels else _WITHOUT_LABELS, "sources": sources}
    return _HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
