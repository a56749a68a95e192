"""Gathers the relations that hold the same thing into one entity, and names it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import chain, count

from konstruct.core.graph import Node, business
from konstruct.semantics.ontology import keys, nouns
from konstruct.semantics.ontology.keys import Holding
from konstruct.semantics.ontology.promises import Columns, Reference
from konstruct.semantics.ontology.records import Entity
from konstruct.semantics.ontology.survey import Survey

_Group = list[Holding]


class _Families:
    """Which domains hold the same thing."""

    def __init__(self, holdings: Iterable[Holding]) -> None:
        self._holdings = list(holdings)
        self._heads: dict[Columns, Columns] = {}

    def head(self, domain: Columns) -> Columns:
        path = []
        while domain in self._heads:
            path.append(domain)
            domain = self._heads[domain]
        self._heads.update(dict.fromkeys(path, domain))
        return domain

    def unite(self, domain: Columns, into: Columns) -> None:
        if self.head(domain) != self.head(into):
            self._heads[self.head(domain)] = self.head(into)

    def groups(self) -> dict[Columns, _Group]:
        found: dict[Columns, _Group] = {}
        for holding in self._holdings:
            found.setdefault(self.head(holding.domain), []).append(holding)
        return found


def entities_of(survey: Survey, holdings: dict[str, Holding], references: list[Reference]) -> dict[Columns, Entity]:
    """The entity of each holding's domain."""
    families = _Families(holdings.values())
    of_term: dict[str, Columns] = {}
    for holding in holdings.values():
        for other in holding.others:
            families.unite(keys.domain_of(survey, other), holding.domain)
        if holding.term:
            families.unite(holding.domain, of_term.setdefault(holding.term.id, holding.domain))
    _unite_referring(survey, families, holdings, references)
    _unite_namesakes(survey, families)
    groups = list(families.groups().values())
    terms = _terms_by_name(survey)
    found = {}
    for group, name in zip(groups, _distinct_names(survey, groups), strict=True):
        entity = _entity(survey, group, name, _term_of(group) or terms.get(nouns.matching_form(name)))
        found.update({holding.domain: entity for holding in group})
    return found


def _term_of(group: _Group) -> Node | None:
    return next((holding.term for holding in group if holding.term), None)


def _terms_by_name(survey: Survey) -> dict[str, Node]:
    """A term of kind entity that is bound to nothing still describes its namesake."""
    graph = survey.graph
    terms = [
        t for t in business.all_terms(graph) if t.attrs.get("kind") == "entity" and not business.bound_to(graph, t)
    ]
    return {nouns.matching_form(term.name): term for term in reversed(terms) if term.attrs.get("status") != "retired"}


def _own_root(survey: Survey, group: _Group) -> Node | None:
    """The relation in which the key starts as that relation's own, and not as a reference to something else."""
    roots = [h.domain[0] for h in group if len(h.domain) == 1 and keys.is_own_id(survey, h.domain[0])]
    return min(map(survey.owner, roots), key=lambda relation: "formulas" in relation.attrs, default=None)


def _name(survey: Survey, group: _Group) -> str:
    if term := _term_of(group):
        return nouns.noun(term.name)
    votes = Counter(holding.name for holding in group)

    def weight(holding: Holding) -> tuple[object, ...]:
        column = survey.graph.nodes[keys.unscoped(survey, holding.key.columns)[0]]
        is_about = nouns.is_about(keys.subject(survey.owner(column.id)), holding.name)
        is_spelt_out = nouns.identified(column.name, "") == holding.name
        is_first_hand = keys.is_own_id(survey, holding.domain[0])
        is_declared = holding.key.basis == "declared"
        is_given = holding.given_name is not None
        return is_given, is_first_hand, is_about, is_declared, votes[holding.name], is_spelt_out, -len(holding.name)

    return max(group, key=weight).name


def _unite_referring(
    survey: Survey, families: _Families, holdings: dict[str, Holding], references: list[Reference]
) -> None:
    """One row for each value of a foreign key is one row for each of what it refers to."""
    groups = families.groups()
    names = {head: _name(survey, group) for head, group in groups.items()}
    targets: dict[Columns, dict[Columns, bool]] = {}
    for reference in references:
        head = families.head(keys.domain_of(survey, reference.columns))
        target = holdings.get(survey.owner(reference.to[0]).id)
        if (
            target
            and head in groups
            and (survey.is_unique(reference.to) or set(reference.to) == set(target.key.columns))
        ):
            own, other = targets.setdefault(head, {}), families.head(target.domain)
            own[other] = own.get(other, False) or reference.is_declared
    for head, found in targets.items():
        found.pop(head, None)
        # A column that is joined to several things refers to no one of them.
        meant = [other for other, is_declared in found.items() if is_declared] or list(found)
        if len(meant) == 1 and not _term_of(groups[head]):
            is_own = len(head) > 1 or _own_root(survey, groups[head]) is not None
            if not is_own or names[head] == names[meant[0]]:
                families.unite(head, meant[0])


def _system(survey: Survey, group: _Group) -> str | None:
    """The outside system that the key comes from."""
    relation = _own_root(survey, group) or survey.owner(group[0].domain[0])
    if relation.kind == "source":
        return "_".join(nouns.words(relation.id.split(".")[2]))
    names = [relation.name, *(survey.graph.nodes[holding.key.relation].name for holding in group)]
    return next(filter(None, map(nouns.system_of, names)), None)


def _unite_namesakes(survey: Survey, families: _Families) -> None:
    """Namesakes are one entity, unless each starts in a table of its own: two systems number their customers apart."""
    by_name: dict[str, list[_Group]] = {}
    for group in families.groups().values():
        by_name.setdefault(_name(survey, group), []).append(group)
    for groups in (groups for groups in by_name.values() if len(groups) > 1):
        loaded: dict[str | None, list[_Group]] = {}
        rest = []
        for group in groups:
            root = _own_root(survey, group)
            if root and (root.kind != "model" or not survey.graph.in_edges(root.id, "feeds")):
                loaded.setdefault(_system(survey, group), []).append(group)
            else:
                rest.append(group)
        everywhere = list(chain.from_iterable(loaded.values()))
        unplaced: list[_Group] = []
        for group in rest:
            homes = loaded.get(_system(survey, group), everywhere)
            unplaced += [] if len(homes) == 1 else [group]
            families.unite(group[0].domain, (homes if len(homes) == 1 else unplaced)[0][0].domain)


def _distinct_names(survey: Survey, groups: list[_Group]) -> list[str]:
    plain = [_name(survey, group) for group in groups]
    uses = Counter(plain)
    systems = [_system(survey, group) if uses[name] > 1 else None for group, name in zip(groups, plain, strict=True)]
    in_system = Counter(zip(plain, systems, strict=True))
    names = {position: name for position, name in enumerate(plain) if uses[name] == 1}
    taken = set(names.values())
    numbers = count(2)
    for position in sorted(range(len(groups)), key=lambda position: _term_of(groups[position]) is None):
        if position not in names:
            group, name, system = groups[position], plain[position], systems[position]
            root = _own_root(survey, group)
            wishes = [name] if _term_of(group) or root is None or root.kind == "model" else []
            # Claims are grouped from a table of claim lines that is called `medical_claim`.
            spelt = {nouns.identified(survey.graph.nodes[column].name, "") for column in group[0].domain}
            wishes += [own for own in spelt if own and len(spelt) == 1 and name.endswith(f"_{own}")]
            wishes += [f"{system}_{name}"] if system and in_system[name, system] == 1 else []
            relation = root or survey.graph.nodes[group[0].key.relation]
            wishes += [keys.subject(relation), nouns.noun(survey.graph.label(relation)), nouns.noun(relation.id)]
            names[position] = next(w for w in chain(wishes, (f"{name}_{n}" for n in numbers)) if w not in taken)
            taken.add(names[position])
    return [names[position] for position in range(len(groups))]


def _entity(survey: Survey, group: _Group, name: str, term: Node | None) -> Entity:
    own = sorted((holding.key for holding in group), key=lambda key: key.label)
    spellings = Counter(survey.names(key.columns) for key in own)
    bases = {key.basis for key in own}
    declared = survey.promises.uniques
    return Entity(
        name,
        max(spellings, key=lambda spelling: (spellings[spelling], name in spelling)),
        [key.label for key in own],
        [survey.graph.label(survey.graph.nodes[key.relation]) for key in own],
        list(dict.fromkeys(evidence for key in own for evidence in key.evidence)),
        term.name if term else None,
        term.description if term else None,
        "declared" if "declared" in bases and "inferred" not in bases else "inferred",
        key_ids=[column for key in own for column in key.columns],
        unique_ids=[c for key in own for c in key.columns if frozenset({c}) in declared.get(key.relation, {})],
        relation_keys=own,
    )
