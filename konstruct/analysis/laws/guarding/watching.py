"""Which laws a change can reach, told without proving them all again or reading the whole of laws.json."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from konstruct.analysis.diff.sides import Sides
from konstruct.analysis.laws.guarding.differences import steps_by_total, under_a_filter
from konstruct.analysis.laws.guarding.judging import Judge
from konstruct.analysis.laws.guarding.touching import touched_by
from konstruct.analysis.laws.proposing.project import file_ids
from konstruct.analysis.laws.records import Law, Step
from konstruct.analysis.laws.results import Laws
from konstruct.core.memo import digest

_PROPERTIES = (".yml", ".yaml")
_LAWS = msgspec.msgpack.Decoder(list[Law])
_STEPS = msgspec.msgpack.Decoder(list[list[Step]])


class Basis(msgspec.Struct, array_like=True):
    """What one model's part in the laws follows from."""

    files: dict[str, str]  # each with its id at that time
    tests: list[str]


class _Model(msgspec.Struct, array_like=True):
    basis: Basis
    steps: msgspec.Raw  # for each of its totals. This and the laws are decoded only if a change reaches the model
    laws: msgspec.Raw  # those about it
    readers: list[str]  # the models whose laws run through it
    is_filtered: bool  # whether one of those laws has a filter that rests on its columns


class Index(msgspec.Struct):
    """The laws that always held, by model."""

    models: dict[str, _Model]
    count: int

    def laws_about(self, model: str) -> list[Law]:
        return _LAWS.decode(self.models[model].laws)


def index_of(laws: Laws) -> Index:
    held = [law for law in laws.laws if law.always_held]
    about: dict[str, list[Law]] = {}
    steps: dict[str, dict[str | None, list[Step]]] = {}
    readers: dict[str, dict[str, None]] = {}
    for law in held:
        about.setdefault(law.relation, []).append(law)
        for (model, column), own in steps_by_total(law).items():
            steps.setdefault(model, {})[column] = own
            readers.setdefault(model, {})[law.relation] = None
    models, filtered = {}, {model for law in held for model in under_a_filter(law)}
    for model in about | steps:
        own_laws, totals = about.get(model, []), list(steps.get(model, {}).values())
        files, tests = _rested_on((step for own in totals for step in own), (p for law in own_laws for p in law.files))
        basis = Basis({path: laws.file_ids.get(path, "") for path in files or [""]}, tests)
        packed = (msgspec.Raw(msgspec.msgpack.encode(part)) for part in (totals, own_laws))
        models[model] = _Model(basis, next(packed), next(packed), list(readers.get(model, ())), model in filtered)
    return Index(models, len(held))


def _rested_on(steps: Iterable[Step], other_files: Iterable[str]) -> tuple[list[str], list[str]]:
    files, tests = set(other_files), set[str]()
    for step in steps:
        files.update(step.files)
        tests.update(step.relies_on)
    return sorted(files), sorted(tests)


@dataclass(eq=False)
class Watch:
    sides: Sides
    judge: Judge
    index: Index
    key: str  # of the index, in the cache
    _laws: dict[str, list[Law]] = field(default_factory=dict)
    _tests_in: dict[str, set[str]] = field(default_factory=dict)

    def reached(self) -> list[Law]:
        """Those with a step that the change may have altered."""
        before, after = self.judge.before, self.judge.after
        touched = touched_by(self.sides, before.facts, after.facts)
        found: dict[str, Law] = {}
        for model in self.index.models if touched.paths or touched.tests else ():
            basis = self._basis(model)
            paths, has_lost_a_test = touched.paths.intersection(basis.files), not touched.tests.isdisjoint(basis.tests)
            if not (paths or has_lost_a_test):
                continue
            # A model's own test may vouch for its input, through any of its columns.
            is_own_edit = len(paths) == 1 and not has_lost_a_test
            is_own_edit = is_own_edit and before.facts.strict_tests(model).isdisjoint(basis.tests)
            spared = touched.spared.get(model, set()) if is_own_edit else set()
            classes = (law for law in self._about(model) if law.kind == "additivity" and law.column not in spared)
            found |= {law.id: law for law in (*self._in_doubt(model, after.follows, spared), *classes)}
        return list(found.values())

    def _about(self, model: str) -> list[Law]:
        if model not in self._laws:
            self._laws[model] = self.index.laws_about(model)
        return self._laws[model]

    def _in_doubt(
        self, model: str, follows: Callable[[list[Step]], bool], spared: Container[str | None] = ()
    ) -> list[Law]:
        entry = self.index.models[model]
        columns = {s[0].column for s in _STEPS.decode(entry.steps) if s[0].column not in spared and not follows(s)}
        laws = (
            law for reader in (entry.readers if columns or entry.is_filtered else ()) for law in self._about(reader)
        )
        return [
            law
            for law in laws
            if model in under_a_filter(law) or any(s.model == model and s.column in columns for s in law.steps)
        ]

    def _basis(self, model: str) -> Basis:
        """At the base. Harmless changes since the laws were confirmed may have made them rest on other things."""
        recorded = self.index.models[model].basis
        if self._is_current(recorded):
            return recorded
        memo, key = self.sides.reader.memo, f"{self.key} {model} {self._settings}"
        known = memo.get(key, Basis)
        if known and self._is_current(known):
            return known
        doubted = self._in_doubt(model, self.judge.before.follows)
        basis = self._work_out(model, doubted)
        # A law that is lost may come back with a test in any file.
        is_settled = all(self.judge.before.keeps(law) for law in doubted)
        return memo.put(key, basis) if is_settled else basis

    def _work_out(self, model: str, doubted: list[Law]) -> Basis:
        before, entry = self.judge.before, self.index.models[model]
        steps = [step for own in _STEPS.decode(entry.steps) for step in before.steps_of(own[0].model, own[0].column)]
        files = [*entry.basis.files, *before.files_of(model)]
        for law in doubted:
            derived = before.derived(law)
            steps += derived.steps if derived else []
            files += (path for term in (derived.terms if derived else ()) for path in before.files_of(term.source))
        files += (path for law in self._about(model) if law.kind == "additivity" for path in before.class_of(law)[1])
        files, tests = _rested_on(steps, files)
        return Basis(file_ids(before.facts.edition, files), tests)

    @cached_property
    def _settings(self) -> str:
        return digest([(p.settings.dialect, p.settings.vars, p.settings.target) for p in self.sides.old.projects])

    @cached_property
    def _ids(self) -> dict[str, str]:
        paths = {path for entry in self.index.models.values() for path in entry.basis.files}
        return file_ids(self.judge.before.facts.edition, paths)

    def _is_current(self, basis: Basis) -> bool:
        if unseen := basis.files.keys() - self._ids.keys():
            self._ids.update(file_ids(self.judge.before.facts.edition, unseen))
        edited = [path for path, was in basis.files.items() if self._ids[path] != was]
        if not edited or not all(path in self._described for path in edited):
            return not edited
        # A properties file is edited often, and what counts is that the tests are still there.
        return set(basis.tests) <= {test for path in basis.files for test in self._strict_tests(path)}

    @cached_property
    def _described(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for _, node in self.sides.old.nodes():
            if node.entry_path and node.entry_path.endswith(_PROPERTIES):
                found.setdefault(self.sides.reader.workspace.shown(node.entry_path), []).append(node.id)
        return found

    def _strict_tests(self, path: str) -> set[str]:
        if path not in self._tests_in:
            facts = self.judge.before.facts
            self._tests_in[path] = {test for node in self._described.get(path, ()) for test in facts.strict_tests(node)}
        return self._tests_in[path]
