"""Text and data as YAML. `Disclosure.value` is the only way by which a value from the warehouse enters a suggestion."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field

import yaml

from konstruct.core import yamlio
from konstruct.core.graph import column_id
from konstruct.engine.sensitive.hiding import Hiding
from konstruct.inputs.dbt.values import has_jinja
from konstruct.sandbox.base import Column, StatementError

Value = str | int | float | bool | None

_PLAIN = re.compile(r"[A-Za-z_][\w.@-]*( [\w.@-]+)*", re.ASCII)
_SHORT_NUMBER = re.compile(r"-?[\d.]{1,15}")


class Sensitive(StatementError):
    """A suggestion would show a value of a hidden column, which the message names."""


@dataclass
class Disclosure:
    """The data that one suggestion shows."""

    hiding: Hiding
    made_up: frozenset[tuple[str, Column]] = frozenset()  # by relation id, the columns that hold no real value
    columns: list[str] = field(default_factory=list)  # the ids of those it came from

    def value(self, relation_id: str, column: Column, text: str | None) -> Value:
        """A value that the warehouse cast to text, in a form that dbt casts back to the same. Raises Sensitive."""
        if text is None:
            return None
        if (relation_id, column) not in self.made_up:
            if self.hiding.hides(relation_id, column.name):
                raise Sensitive(column.name)
            if (source := column_id(relation_id, column.name)) not in self.columns:
                self.columns.append(source)
        if column.kind == "integer":
            return int(text)
        if column.kind == "boolean":
            return text == "true"
        if column.is_number and _SHORT_NUMBER.fullmatch(text):
            number = float(text) if "." in text else int(text)
            return number if str(number) == text else text  # YAML would drop the zero of 1.50
        return text


def scalar(value: Value) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if not isinstance(value, str) or (_PLAIN.fullmatch(value) and yamlio.load(value) == value):
        return str(value)
    return yaml.safe_dump(value, default_style='"', allow_unicode=value.isprintable(), width=sys.maxsize).rstrip("\n")


def unrendered(value: Value) -> str:
    """For a place where dbt renders Jinja."""
    return scalar(f"{{{{ {value!r} }}}}" if has_jinja(value) else value)
