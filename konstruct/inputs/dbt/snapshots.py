"""The columns that dbt adds to a snapshot's query."""

from __future__ import annotations

from konstruct.inputs.dbt.nodes import DbtNode
from konstruct.inputs.dbt.packages import as_dict, as_list


def with_history_columns(sql: str, node: DbtNode) -> str:
    """`sql` with a formula for each history column, over the columns that decide its value.

    The wrapper starts on the query's first line, so that lines keep their numbers.
    """
    config = node.config
    checked = [str(column) for column in as_list(config.get("check_cols")) if column != "all"]
    changed_at = str(config.get("updated_at") or "current_timestamp")
    version = ", ".join([changed_at, *checked])
    keys = ", ".join([*(str(key) for key in as_list(config.get("unique_key"))), version])
    formulas = {
        "dbt_scd_id": f"snapshot_id({keys})",
        "dbt_updated_at": changed_at,
        "dbt_valid_from": changed_at,
        "dbt_valid_to": f"snapshot_next_change({keys})",
    }
    if config.get("hard_deletes") == "new_record":
        formulas["dbt_is_deleted"] = f"snapshot_is_deleted({keys})"
    names = as_dict(config.get("snapshot_meta_column_names"))
    added = ", ".join(f"{' '.join(formula.split())} as {names.get(name) or name}" for name, formula in formulas.items())
    return f"select *, {added} from ({sql.rstrip().removesuffix(';')}\n) as snapshotted"
