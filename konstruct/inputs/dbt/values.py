"""Renders the Jinja inside YAML values, which gives booleans, numbers and lists as well as text."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import jinja2

from konstruct.core.errors import FileError
from konstruct.inputs.dbt import builtins
from konstruct.inputs.dbt.builtins import MISSING, TemplateError
from konstruct.inputs.jinja import limits, sandbox

_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}", re.S)
_CONVERTED = re.compile(r"\|\s*as_(bool|number|native)\b")
_HOOKS = frozenset({"pre-hook", "post-hook", "pre_hook", "post_hook", "sql_header"})


def has_jinja(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value or "{#" in value)


def native(text: str, names: Mapping[str, Any]) -> Any:
    """The value of a template. One that is a single expression keeps its type."""
    if single := _ONE_EXPRESSION.fullmatch(text.rstrip("\n")):
        value = sandbox.run(sandbox.template(f"{{% set _value = {single[1]} %}}"), names)[1]["_value"]
        value = "" if isinstance(value, jinja2.Undefined) else value
    else:
        value = sandbox.run(sandbox.template(text), names)[0]
    if isinstance(value, str) and _CONVERTED.search(text):
        try:
            return ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, MemoryError, RecursionError):
            return value
    return value


def truthy(value: object) -> bool:
    """A YAML setting as a switch, when it may have been rendered to text."""
    return value.strip().lower() not in ("false", "0", "none", "no", "") if isinstance(value, str) else bool(value)


class ValueRenderer:
    """Renders the values of dbt_project.yml, profiles and properties, which see no macros."""

    def __init__(
        self, env: Callable[[str], str | None], variables: Callable[[str], Any], extra: Mapping[str, Any] | None = None
    ) -> None:
        def env_var(name: str, default: Any = None) -> Any:
            value = env(name)
            return value if value is not None else builtins.unset_variable(name) if default is None else default

        def var(name: str, default: Any = MISSING) -> Any:
            value = variables(name)
            if value is MISSING and default is MISSING:
                raise TemplateError(f"the var '{name}' is not set")
            value = default if value is MISSING else value
            return sandbox.run(sandbox.template(value), self._names)[0] if has_jinja(value) else value

        self._names = {**builtins.NAMES, "env_var": env_var, "var": var, **(extra or {})}
        self._rendered: dict[str, Any] = {}

    def value(self, value: Any) -> Any:
        """`value` with every string in it rendered, but for hooks. Raises FileError."""
        if isinstance(value, dict):
            return {k: v if str(k).lstrip("+") in _HOOKS else self.value(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if not has_jinja(value):
            return value
        if value not in self._rendered:
            names = self._names | {"modules": builtins.modules()} if "modules" in value else self._names
            try:
                with limits.limited():
                    self._rendered[value] = native(value, names)
            except (Exception, limits.LimitExceeded, builtins.Returned) as error:
                raise FileError(f"'{value.strip()[:80]}' does not render: {sandbox.describe(error)[0]}") from None
        return self._rendered[value]

    def lenient(self, value: Any) -> Any:
        """As `value`, leaving as written any string that does not render."""
        if isinstance(value, dict):
            return {k: v if str(k).lstrip("+") in _HOOKS else self.lenient(v) for k, v in value.items()}
        try:
            return self.value(value)
        except FileError:
            return value
