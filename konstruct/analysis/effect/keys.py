"""What a relation's tests and constraints offer as its key. Whether one is unique today is for the data to say."""

from __future__ import annotations

import re

from konstruct.engine import key_graphing
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.tests import tests_on

_UNIQUE_TESTS = (
    "unique", "unique_combination_of_columns", "expect_column_values_to_be_unique",
    "expect_compound_columns_to_be_unique",
)  # fmt: skip


def declared_keys(relation: Target) -> list[list[str]]:
    """Primary keys first, then the narrowest."""
    project, node = relation.project, relation.node
    attrs = key_graphing.relation_attrs(project, node, _name)
    constraints = attrs.get("constraints", [])
    primary = [each["columns"] for each in constraints if each["type"] == "primary_key"]
    others = [attrs.get("unique_key"), *(each["columns"] for each in constraints if each["type"] == "unique")]
    for test in tests_on(project, node):
        if test.test and test.test.macro.rpartition(".")[2] in _UNIQUE_TESTS:
            # A composite key is often tested as an expression, such as `day || '-' || shop`.
            words = re.findall(r"\w+", re.sub(r"'[^']*'", "", test.test.column or "").lower())
            named = [word for word in dict.fromkeys(words) if word in relation.shape.columns]
            others.append(key_graphing.test_attrs(project, test, _name).get("columns", named))
    return [*primary, *sorted(filter(None, others), key=len)]


def _name(relation_id: str, column: str) -> str:
    return column
