"""konstruct-sources.yml: the columns of a project's sources, saved so that a clone with no warehouse knows them."""

from __future__ import annotations

import yaml

from konstruct.core import jsonio
from konstruct.core.errors import FileError, FormatError
from konstruct.core.memo import Memo
from konstruct.core.tree import join
from konstruct.inputs.dbt.packages import Package, as_dict, read_mapping
from konstruct.inputs.dbt.settings import Columns, Fault

FILE_NAME = "konstruct-sources.yml"
FORMAT_VERSION = 1
_HEADER = "# Written by `konstruct build --save-sources` from dbt's catalog. Commit it.\n"


def read(root: Package, memo: Memo, faults: list[Fault]) -> dict[str, Columns]:
    """The saved columns by source id. Raises FormatError for a file from a newer release."""
    path = join(root.folder, FILE_NAME)
    if path not in root.tree.files:
        return {}
    try:
        document = read_mapping(root.tree, path, memo)
    except FileError as error:
        faults.append(Fault(str(error), path, error.line, "Fix it, or delete it and save the sources again."))
        return {}
    jsonio.check_version(document, FORMAT_VERSION, path)
    sources = as_dict(document.get("sources"))
    if not all(isinstance(columns, dict) for columns in sources.values()):
        raise FormatError(f"{path}: each source should map its column names to their types")
    return {
        f"source.{name}": {str(column): kind and str(kind) for column, kind in columns.items()}
        for name, columns in sources.items()
    }


def dump(columns: dict[str, Columns]) -> str:
    sources = {node_id.removeprefix("source."): columns[node_id] for node_id in sorted(columns)}
    document = {"format_version": FORMAT_VERSION, "sources": sources}
    return _HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
