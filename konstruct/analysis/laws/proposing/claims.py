"""What a relation's dbt tests promise of its columns."""

from __future__ import annotations

import re
from dataclasses import dataclass

from konstruct.core.sql.totals.context import Place
from konstruct.engine.naming import Target
from konstruct.inputs.dbt import tests
from konstruct.inputs.dbt.macros import BUILT_IN
from konstruct.inputs.dbt.nodes import DbtNode
from konstruct.inputs.dbt.packages import as_list
from konstruct.inputs.dbt.project import DbtProject

UNIQUE, NOT_NULL, RELATIONSHIPS = "unique", "not_null", "relationships"

# What each test promises, and the arguments that it takes. With any other, it may check some rows only.
_TESTS = {
    "unique": (UNIQUE, ()),
    "not_null": (NOT_NULL, ()),
    "relationships": (RELATIONSHIPS, ("to", "field")),
    "dbt_utils.unique_combination_of_columns": (UNIQUE, ("combination_of_columns", "quote_columns")),
    "dbt_expectations.expect_column_values_to_be_unique": (UNIQUE, ()),
    "dbt_expectations.expect_column_values_to_not_be_null": (NOT_NULL, ()),
    "dbt_expectations.expect_compound_columns_to_be_unique": (UNIQUE, ("column_list", "quote_columns")),
}
_NAME = re.compile(r'[^\W\d]\w*|"[^"]+"|`[^`]+`')
_TEXT = re.compile(r"'[^'|]*'")


@dataclass(frozen=True)
class Claim:
    kind: str
    relation: str
    columns: frozenset[str]
    test: str  # its id
    name: str
    path: str
    parent: Place | None = None  # the far end of a relationship
    weakness: str = ""  # why it can pass while the claim is false


def claims_of(relation: Target) -> list[Claim]:
    project = relation.project
    found = (_claim(project, test) for test in tests.tests_on(project, relation.node))
    return [claim for claim in found if claim is not None]


def _claim(project: DbtProject, test: DbtNode) -> Claim | None:
    spec = test.test
    if spec is None or test.tested is None or spec.macro not in _TESTS:
        return None
    kind, arguments = _TESTS[spec.macro]
    names = [str(name) for name in as_list(spec.arguments.get(arguments[0]))] if kind == UNIQUE and arguments else []
    # If `a || '-' || b` is unique, so is the pair.
    names = names or (_joined_columns(spec.column or "") if kind == UNIQUE else [spec.column or ""])
    if not names or not all(map(_NAME.fullmatch, names)):
        return None
    parent = None
    if kind == RELATIONSHIPS:
        if len(ends := tests.named_columns(project, test)) != 2:
            return None
        parent = ends[1][0].id, ends[1][1]
    is_quoted = bool(spec.arguments.get("quote_columns"))
    columns = frozenset(project.dialect.fold(name.strip('"`'), is_quoted or name[0] in '"`') for name in names)
    return Claim(
        kind, test.tested.id, columns, test.id, test.name, test.path, parent, _weakness(project, test, arguments)
    )


def _joined_columns(expression: str) -> list[str]:
    parts = (part.strip() for part in expression.strip("() ").split("||"))
    return [part for part in parts if not _TEXT.fullmatch(part)]


def _weakness(project: DbtProject, test: DbtNode, arguments: tuple[str, ...]) -> str:
    assert test.test is not None
    config = test.config
    if config.get("where") or test.test.arguments.keys() - set(arguments):
        return "checks some rows only"
    if str(config.get("severity") or "error").lower() != "error":
        return "only warns"
    threshold = re.sub(r"\s", "", str(config.get("error_if") or "!=0"))
    if str(config.get("limit")) == "0":
        return "has a limit of 0 rows"
    if threshold not in ("!=0", "<>0", ">0", ">=1") or config.get("fail_calc") not in (None, "count(*)"):
        return "lets some rows fail"
    return "is redefined by the project" if test.test.macro in redefined_tests(project, test.package) else ""


def redefined_tests(project: DbtProject, package: str) -> list[str]:
    """Those of dbt's own tests that run someone else's macro in a package."""

    def is_redefined(name: str) -> bool:
        chosen = project.macros.find(package, name), project.macros.dispatch(package, BUILT_IN, name)
        return any(macro and macro.package != BUILT_IN for macro in chosen)

    return [test for test in (UNIQUE, NOT_NULL, RELATIONSHIPS) if is_redefined(f"test_{test}")]
