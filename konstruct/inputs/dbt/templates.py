"""Templates as written, not as run: a digest that ignores layout, and the branches that a render may skip."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import jinja2
from jinja2 import nodes

from konstruct.core.memo import digest
from konstruct.inputs.dbt import configs, sqltext
from konstruct.inputs.dbt.builtins import MISSING
from konstruct.inputs.dbt.context import Context
from konstruct.inputs.dbt.macros import BUILT_IN, Macro
from konstruct.inputs.dbt.nodes import DbtNode
from konstruct.inputs.dbt.parsing import RENDER_ERRORS
from konstruct.inputs.dbt.project import DbtProject, Questions
from konstruct.inputs.jinja import limits, sandbox

_OUTSIDE = frozenset({"target", "env_var", "run_query", "load_result"})
_REMARKS = ("log", "print", "exceptions")
_Assigned = dict[str, list[nodes.Node]]  # what a template sets each of its own names to


@dataclass(eq=False)
class Branch:
    """What a template does when the last of `tests` is `outcome`, and all before it are false."""

    key: str  # a digest of the tests and the body
    line: int
    tests: list[nodes.Node]
    outcome: bool
    assigned: _Assigned

    def inputs(self) -> list[nodes.Node]:
        return _with_definitions(self.tests, self.assigned)

    def is_about_the_adapter(self) -> bool:
        attributes = (found for part in self.inputs() for found in _all(part) if isinstance(found, nodes.Getattr))
        return any(found.attr == "type" and _names(found) == ["target"] for found in attributes)


def syntax_error(source: str) -> tuple[str, int] | None:
    try:
        sandbox.environment().parse(source)
    except jinja2.TemplateSyntaxError as error:
        return str(error.message), error.lineno
    except RecursionError:
        pass
    return None


def _all(node: nodes.Node) -> list[nodes.Node]:
    return [node, *node.find_all(nodes.Node)]


def _names(node: nodes.Node) -> list[str]:
    return [found.name for found in _all(node) if isinstance(found, nodes.Name)]


def _with_definitions(parts: list[nodes.Node], assigned: _Assigned) -> list[nodes.Node]:
    """`parts`, then all that the template's own names in them are set to."""
    found, waiting = list(parts), dict(assigned)
    for part in found:
        found += [value for name in _names(part) for value in waiting.pop(name, [])]
    return found


def _parsed(source: str) -> tuple[nodes.Template, _Assigned]:
    tree = sandbox.environment().parse(source)
    assigned: _Assigned = {}
    for node in tree.find_all((nodes.Assign, nodes.AssignBlock, nodes.For)):
        assert isinstance(node, nodes.Assign | nodes.AssignBlock | nodes.For)
        value = node.node if isinstance(node, nodes.Assign) else node.iter if isinstance(node, nodes.For) else node
        for name in _names(node.target):
            assigned.setdefault(name, []).append(value)
    return tree, assigned


def _is_remark(node: nodes.Node) -> bool:
    call = node.node if isinstance(node, nodes.ExprStmt) else node
    return isinstance(call, nodes.Call) and any(name in _REMARKS for name in _names(call.node)[:1])


def _returns(body: Sequence[nodes.Node]) -> bool:
    return any("return" in _names(part) for part in body if isinstance(part, nodes.Output | nodes.ExprStmt))


@dataclass
class Templates:
    """Those of one project, as the nodes of `package` see them. A name counts as what it stands for."""

    project: DbtProject
    package: str
    _digests: dict[str, str] = field(default_factory=dict)
    _branches: dict[str, list[Branch]] = field(default_factory=dict)
    _definitions: dict[int, tuple[nodes.Node, str]] = field(default_factory=dict)  # by id, so each is kept alive
    _skipped: dict[Branch, bool] = field(default_factory=dict)

    def digest_of(self, source: str) -> str:
        """It changes with any macro or var that `source` names, on whichever branch."""
        if source not in self._digests:
            self._digests[source] = ""  # for a macro that calls itself
            try:
                tree, assigned = _parsed(source)
                self._digests[source] = digest(self._body(tree.body, assigned))
            except (jinja2.TemplateSyntaxError, RecursionError):
                self._digests[source] = digest(source.split())
        return self._digests[source]

    def _body(self, body: Sequence[nodes.Node], assigned: _Assigned) -> list[str]:
        parts: list[nodes.Node] = []
        for node in body:
            parts += node.nodes if isinstance(node, nodes.Output) else (node,)
        texts = (
            part.data if isinstance(part, nodes.TemplateData) else f"<{digest(self._plain(part, assigned))}>"
            for part in parts
            if not _is_remark(part)
        )
        return sqltext.words("".join(texts))

    def _plain(self, value: object, assigned: _Assigned) -> object:
        if isinstance(value, list):
            if any(isinstance(item, nodes.Stmt) for item in value):
                return self._body(value, assigned)
            return [self._plain(item, assigned) for item in value]
        if isinstance(value, nodes.Name) and value.name in assigned:
            used = _with_definitions([value], assigned)[1:] if value.ctx == "load" else []
            return value.name, [self._flat(found) for found in used]
        if macro := self._macro(value):
            return self.digest_of(macro.source)
        if isinstance(value, nodes.Const) and isinstance(value.value, str):
            return value.value, self._named_by(value.value)
        if isinstance(value, nodes.Node):
            return type(value).__name__, [self._plain(inner, assigned) for _, inner in value.iter_fields()]
        return value

    def _flat(self, definition: nodes.Node) -> str:
        if id(definition) not in self._definitions:
            self._definitions[id(definition)] = definition, digest(self._plain(definition, {}))
        return self._definitions[id(definition)][1]

    def _macro(self, value: object) -> Macro | None:
        macros, macro = self.project.macros, None
        if isinstance(value, nodes.Name):
            macro = macros.find(self.package, value.name)
        elif isinstance(value, nodes.Getattr) and isinstance(value.node, nodes.Name):
            macro = macros.get(f"{value.node.name}.{value.attr}")
        return macro if macro and macro.package != BUILT_IN else None

    def _named_by(self, text: str) -> list[object]:
        """A string may be the name of a var, or of a macro to dispatch."""
        project = self.project
        value = configs.variable(text, project.packages[self.package], project.root, project.settings.vars)
        dispatched = (project.macros.get(f"{p}.{a}__{text}") for p in project.packages for a in project.macros.prefixes)
        return [None if value is MISSING else value, *(self.digest_of(macro.source) for macro in dispatched if macro)]

    def branches(self, source: str) -> list[Branch]:
        if source not in self._branches:
            try:
                has_any = re.search(r"\bif\b", source) is not None
                self._branches[source] = list(self._branches_in(*_parsed(source))) if has_any else []
            except (jinja2.TemplateSyntaxError, RecursionError):
                self._branches[source] = []
        return self._branches[source]

    def _branches_in(self, tree: nodes.Template, assigned: _Assigned) -> Iterator[Branch]:
        def branch(tests: list[nodes.Node], outcome: bool, body: object, line: int) -> Branch:
            return Branch(digest(self._plain(tests, assigned), outcome, body), line, tests, outcome, assigned)

        for node in _all(tree):
            if isinstance(node, nodes.CondExpr):
                for outcome, value in ((True, node.expr1), (False, node.expr2)):
                    yield branch([node.test], outcome, self._plain(value, assigned), node.lineno)
            for block in (found for name, found in node.iter_fields() if name in ("body", "else_")):
                for position, choice in enumerate(block):
                    if not isinstance(choice, nodes.If):
                        continue
                    arms = [choice, *choice.elif_]
                    blocks = [*(arm.body for arm in arms), choice.else_]
                    # What follows a branch that returns belongs to the others.
                    rest = block[position + 1 :] if any(map(_returns, blocks)) else []
                    bodies = [self._body([*each, *([] if _returns(each) else rest)], assigned) for each in blocks]
                    tests: list[nodes.Node] = [arm.test for arm in arms]
                    for number, body in enumerate(bodies if any(bodies) else []):
                        line = arms[min(number, len(arms) - 1)].lineno
                        yield branch(tests[: number + 1], number < len(arms), body, line)

    def is_skipped(self, branch: Branch, node: DbtNode) -> bool:
        """Whether the target, the environment or a query decides on `branch`, and it may not have been taken here."""
        if branch not in self._skipped:
            self._skipped[branch] = _is_skipped(self.project, node, branch)
        return self._skipped[branch]


def _is_skipped(project: DbtProject, node: DbtNode, branch: Branch) -> bool:
    questions = Questions(project)
    try:
        for incremental in (False, True)[: 1 + node.keeps_rows]:
            context = Context(questions, node, execute=True, incremental=incremental)
            with limits.limited():
                results = [bool(_value(test, context, branch.assigned)) for test in branch.tests]
            if context.found.is_guess:
                return True
            if results == [False] * (len(results) - 1) + [branch.outcome]:
                return False
    except RENDER_ERRORS:
        return any(not _OUTSIDE.isdisjoint(_names(part)) for part in branch.inputs())
    return questions.rest_on_the_environment() or bool(context.found.gaps)


def _value(expression: nodes.Node, context: Context, assigned: _Assigned) -> object:
    """Raises LookupError where that rests on a macro's argument, a loop, or a name that is set twice."""
    if isinstance(expression, nodes.And | nodes.Or):
        left = _value(expression.left, context, assigned)
        return _value(expression.right, context, assigned) if bool(left) == (expression.operator == "and") else left
    local = {}
    for name in _names(expression):
        if len(assigned.get(name, [])) == 1 and isinstance(assigned[name][0], nodes.Expr):
            others = {other: values for other, values in assigned.items() if other != name}
            local[name] = _value(assigned[name][0], context, others)
        elif name in assigned or name not in context:
            raise LookupError(name)
    return sandbox.evaluate(expression, context, local)
