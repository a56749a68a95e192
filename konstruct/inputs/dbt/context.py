"""Runs one node's template with the names that dbt would give it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jinja2

from konstruct.core.errors import FileError
from konstruct.core.sql.records import UNKNOWN_VALUE
from konstruct.inputs.dbt import builtins, relations
from konstruct.inputs.dbt.adapter import NEEDS_DATA, Adapter
from konstruct.inputs.dbt.builtins import MISSING, Returned, TemplateError
from konstruct.inputs.dbt.nodes import DbtNode, Gap, Ref
from konstruct.inputs.dbt.project import Questions, as_dbt_sees_it
from konstruct.inputs.dbt.relations import Relation
from konstruct.inputs.dbt.settings import Fault
from konstruct.inputs.dbt.values import has_jinja
from konstruct.inputs.jinja import limits, sandbox, skeletons

SET_IN_CONFIG = "Set it under [dbt.{table}] in konstruct.toml."
_STAND_IN = "Run `dbt deps` on each side once, with `konstruct build` after it; each version is then remembered."


@dataclass
class Findings:
    """What running a template showed, besides its output."""

    refs: dict[Ref, None] = field(default_factory=dict)
    config_calls: list[dict[str, Any]] = field(default_factory=list)
    tables: dict[str, str] = field(default_factory=dict)  # a relation's name in SQL, to the id that was asked for
    lost: dict[Ref, None] = field(default_factory=dict)
    gaps: dict[Gap, None] = field(default_factory=dict)
    queries: list[str] = field(default_factory=list)
    is_guess: bool = False  # whether the output rests on data, or on columns that are not all known
    looked_for_itself: bool = False  # whether an incremental run could render otherwise
    semicolon: int | None = None  # the line of the output's closing one


class Context(Mapping[str, Any]):
    """The names of one render. Each is made only when a template mentions it."""

    def __init__(self, questions: Questions, node: DbtNode, *, execute: bool, incremental: bool = False) -> None:
        self.ask = questions.ask
        self.project = questions.project
        self.node = node
        self.execute = execute
        self.incremental = incremental
        self.keeps_lines = False  # slower, and needed only to say where a mistake is
        self.found = Findings()
        self.adapter = Adapter(self)
        self._names: dict[str, Any] = {}
        self._bound: dict[str, Callable[..., Any]] = {}
        self._depth = 0

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            meaning = self.ask("name", self.node.package, name)
            is_built_in = name in _MADE_ON_DEMAND or name in builtins.NAMES
            if meaning is not None and not (is_built_in and meaning.startswith("dbt.")):
                self._names[name] = self.macro(meaning) if "." in meaning else _Namespace(self, meaning)
            else:
                self._names[name] = self.built_in(name)
        if self._names[name] is MISSING:
            raise KeyError(name)
        return self._names[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*builtins.NAMES, *_MADE_ON_DEMAND])

    def __len__(self) -> int:
        return len(builtins.NAMES) + len(_MADE_ON_DEMAND)

    def provide(self, **names: Any) -> None:
        """Adds names that only some templates have."""
        self._names |= names

    def built_in(self, name: str) -> Any:
        if name in _MADE_ON_DEMAND:
            return _MADE_ON_DEMAND[name](self)
        return builtins.NAMES.get(name, sandbox.environment().globals.get(name, MISSING))

    def render(self, source: str) -> str:
        lenient, memo = not self.execute, self.project.memo
        if not self.keeps_lines and (shape := skeletons.lifted(source)):
            try:
                compiled = sandbox.template(shape[0], lenient=lenient, memo=memo)
            except FileError:
                compiled = None
            if compiled is not None:
                return sandbox.run(compiled, self, shape[1])[0]
        return sandbox.run(sandbox.template(source, lenient=lenient, memo=memo), self)[0]

    def macro(self, macro_id: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            self._depth += 1
            try:
                if self._depth > limits.DEEPEST_CALLS:
                    raise limits.LimitExceeded(f"macros call each other more than {limits.DEEPEST_CALLS} deep")
                self.adapter.take_hints(kwargs)
                return self._bind(macro_id)(*args, **kwargs)
            except Returned as returned:
                return returned.value
            finally:
                self._depth -= 1

        return call

    def _bind(self, macro_id: str) -> Callable[..., Any]:
        if macro_id not in self._bound:
            self.note_package(macro_id.partition(".")[0])
            try:
                compiled = sandbox.template(
                    self.ask("macro", macro_id), macro_id, lenient=not self.execute, memo=self.project.memo
                )
            except FileError as error:
                raise _BrokenMacro(macro_id, error) from None
            self._bound[macro_id] = bound = sandbox.run(compiled, self)[1]["_macro"]
            bound.name = macro_id.partition(".")[2]  # for Jinja's messages
        return self._bound[macro_id]

    def note_package(self, name: str) -> None:
        if self.ask("package", name)[1]:
            self.gap(f"the version of {name} that this side locks is not at hand", _STAND_IN)

    def gap(self, reason: str, remedy: str, *, blind: bool = True) -> None:
        self.found.gaps[Gap(reason, remedy, blind)] = None

    def guess(self, reason: str, remedy: str) -> None:
        self.found.is_guess = True
        self.gap(reason, remedy)

    def relation(self, ref: Ref) -> Relation:
        self.found.refs[ref] = None
        adapter = self.project.settings.adapter
        answer = (
            self.ask("ref", self.node.package, ref.name, ref.package, ref.version, ref.source) if self.execute else ""
        )
        if isinstance(answer, tuple):
            node_id, relation, _ = answer
            self.found.tables.setdefault(relation.include(database=True).key(), node_id)
            return relation  # type: ignore[no-any-return]
        if answer is None and UNKNOWN_VALUE in str(ref).lower():
            self.guess("the template works out which relation to read", NEEDS_DATA)
        elif answer is None:
            self.found.lost[ref] = None
        return Relation(adapter, None, ref.source or ref.package or "missing", ref.name)

    def ref(self, *args: Any, **kwargs: Any) -> Relation:
        if not 1 <= len(args) <= 2:
            raise TemplateError("ref takes a name, or a package and a name")
        version = kwargs.get("version") or kwargs.get("v") or ""
        return self.relation(Ref(str(args[-1]), str(args[0]) if len(args) == 2 else "", str(version)))

    def source(self, source_name: Any, table_name: Any) -> Relation:
        return self.relation(Ref(str(table_name), source=str(source_name)))

    def this(self) -> Relation:
        if self.execute and self.node.relation is not None:
            return Relation(self.project.settings.adapter, *self.node.relation, None, self.ask("project")[1])
        target = self.ask("target")
        return Relation(self.project.settings.adapter, target["database"], target["schema"], self.node.name)

    def env_var(self, name: str, default: Any = None) -> Any:
        value = self.ask("env", name)
        if value is None and default is None:
            self.gap(f"the environment variable {name} is not set", SET_IN_CONFIG.format(table="env"), blind=False)
            return builtins.unset_variable(name)
        return default if value is None else value

    def model(self) -> dict[str, Any]:
        if self.execute:
            self.ask("node", self.node.id)
        return copy.deepcopy(as_dbt_sees_it(self.project, self.node))

    def failure(self, error: BaseException) -> Fault:
        """`error` with the innermost place in the user's own files that led to it."""
        message, frames = sandbox.describe(error)
        remedy = getattr(error, "remedy", "")
        if isinstance(error, _BrokenMacro):
            frames.append((error.macro_id, error.line))
        elif isinstance(error, FileError) and not frames:
            frames.append(("", error.line or 1))
        elif isinstance(error, jinja2.UndefinedError):
            remedy = "Check the name. If it belongs to a package, run `dbt deps`."
        for name, line in reversed(frames):
            macro = self.project.macros.get(name)
            package = self.project.packages.get(macro.package) if macro else None
            if macro and package and package.pin is None:
                return Fault(message, macro.path, macro.line + line - 1, remedy)
        line = frames[0][1] if frames and not frames[0][0] else 1
        return Fault(message, self.node.path, self.node.first_line + line - 1, remedy)


class _BrokenMacro(Exception):
    def __init__(self, macro_id: str, error: FileError) -> None:
        super().__init__(str(error))
        self.macro_id, self.line = macro_id, error.line or 1


class _Namespace(Mapping[str, Any]):
    """A package's macros."""

    def __init__(self, context: Context, package: str) -> None:
        self._context, self._package = context, package

    def __getitem__(self, name: str) -> Any:
        if not self._context.ask("has macro", f"{self._package}.{name}"):
            raise KeyError(name)
        return self._context.macro(f"{self._package}.{name}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._context.project.macros.by_package[self._package])

    def __len__(self) -> int:
        return len(self._context.project.macros.by_package[self._package])


class _View(Mapping[str, Any]):
    """A mapping that shows a template nothing of the objects behind it."""

    def __init__(self, lookup: Callable[[str], Any], names: Callable[[], Iterator[str]]) -> None:
        self._lookup, self._names = lookup, names

    def __getitem__(self, name: str) -> Any:
        value = self._lookup(name)
        if value is MISSING:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return self._names()

    def __len__(self) -> int:
        return len(list(self._names()))


def _lazy(make: Callable[[], Mapping[str, Any]]) -> _View:
    """Many macros mention `model` or `graph` in a branch that is not taken; that should not count as a use."""
    made: list[Mapping[str, Any]] = []

    def value() -> Mapping[str, Any]:
        if not made:
            made.append(make())
        return made[0]

    return _View(lambda name: value().get(name, MISSING), lambda: iter(value()))


class _Var:
    def __init__(self, context: Context) -> None:
        self._context = context

    def has_var(self, name: str) -> bool:
        return bool(self._context.ask("var", self._context.node.package, name))

    def __call__(self, name: str, default: Any = MISSING) -> Any:
        context = self._context
        found = context.ask("var", context.node.package, name)
        if found:
            # A copy, since templates append to the lists they are given.
            return context.render(found[0]) if has_jinja(found[0]) else copy.deepcopy(found[0])
        if default is MISSING and context.execute:
            raise TemplateError(f"the var '{name}' is not set", SET_IN_CONFIG.format(table="vars"))
        return None if default is MISSING else default


class _Config:
    def __init__(self, context: Context) -> None:
        self._context = context

    def __call__(self, *args: Any, **kwargs: Any) -> str:
        self._context.found.config_calls.append(dict(*args, **kwargs))
        return ""

    def set(self, name: str, value: Any) -> str:
        return self({name: value})

    def get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        if not self._context.execute:
            return ""
        node = self._context.node
        config = {"materialized": node.materialized, **node.config}
        value = config.get(name)
        return default if value is None else copy.deepcopy(value)

    def require(self, name: str, validator: Any = None) -> Any:
        return self.get(name)

    def meta_get(self, name: str, default: Any = None) -> Any:
        return (self.get("meta") or {}).get(name, default)

    meta_require = meta_get

    def persist_relation_docs(self) -> bool:
        return False

    persist_column_docs = persist_relation_docs


def _public(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: function(*args, **kwargs)


def _dbt_setting(context: Context, name: str) -> Any:
    if name != "dependencies":
        return getattr(context.adapter, f"config.{name}")
    return {package: {"version": version} for package, version in context.ask("versions").items()}


def _ref(context: Context) -> Callable[..., Any]:
    ref = _public(context.ref)
    # Some packages reach dbt's own settings this way.
    vars(ref)["config"] = _View(lambda name: _dbt_setting(context, name), lambda: iter(()))
    return ref


_MADE_ON_DEMAND: dict[str, Callable[[Context], Any]] = {
    "ref": _ref,
    "source": lambda context: _public(context.source),
    "env_var": lambda context: _public(context.env_var),
    "render": lambda context: _public(context.render),
    "var": _Var,
    "config": _Config,
    "this": Context.this,
    "run_started_at": lambda context: builtins.CLOCK.get(),
    "execute": lambda context: context.execute,
    "adapter": lambda context: context.adapter,
    "target": lambda context: dict(context.ask("target")),
    "project_name": lambda context: context.ask("project")[0],
    "database": lambda context: context.this().database,
    "schema": lambda context: context.this().schema,
    "model": lambda context: _lazy(context.model),
    "graph": lambda context: _lazy(lambda: context.ask("graph") if context.execute else {}),
    "api": lambda context: relations.api(context.project.settings.adapter, context.ask("project")[1]),
    "modules": lambda context: {name: dict(members) for name, members in builtins.modules().items()},
    "builtins": lambda context: _View(context.built_in, context.__iter__),
    "context": lambda context: _View(lambda name: context.get(name, MISSING), context.__iter__),
    "store_result": lambda context: context.adapter.store_result,
    "store_raw_result": lambda context: context.adapter.store_result,
    "load_result": lambda context: context.adapter.load_result,
    "function": lambda context: lambda *names: names[-1],
    "pre_hooks": lambda context: [],
    "post_hooks": lambda context: [],
    "sql": lambda context: None,
    "defer_relation": lambda context: None,
}
