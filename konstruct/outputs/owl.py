"""The ontology as OWL 2, in Turtle."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from konstruct.core.graph import Graph, business
from konstruct.outputs.exporting import ExportError, ExportRequest, exportable_ontology, project_name
from konstruct.semantics.ontology import Entity, Relationship
from konstruct.semantics.world import Metric, properties_of
from konstruct.semantics.world.metrics import defined_metrics

_PREFIXES = {
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "konstruct": "urn:konstruct:vocabulary#",
}
_ANNOTATIONS = (
    "additive", "approved", "cardinality", "check", "column", "confidence", "currency", "entity", "evidence", "formula",
    "grain", "key", "owner", "relation", "requiredFilter", "status", "unit", "unsupported", "via",
)  # fmt: skip
_SKOS_ANNOTATIONS = ("prefLabel", "altLabel", "definition")
_IRI = re.compile(r"""[A-Za-z][A-Za-z0-9+.-]*:[^\s<>"{}|^`\\#\x00-\x1f\x7f-\x9f]+#?""")
# The first that matches. OWL 2 has no xsd:date, and a type that is not known gets no range.
_RANGES = {
    r"bool(ean)?": "boolean",
    r"u?(tiny|small|big|huge)?int(eger|\d+)?": "integer",
    r"(big)?(numeric|decimal)|number": "decimal",
    r"float\d*|double( precision)?|real": "double",
    r"timestamp\w*( with(out)? time zone)?|datetime": "dateTime",
    r"n?(var)?char|character( varying)?|text|string": "string",
}
_ESCAPES = {code: f"\\u{code:04X}" for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}
_ESCAPES |= {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n"}

Facts = dict[str, Sequence[str]]  # each predicate's objects, in Turtle


def as_owl(graph: Graph, request: ExportRequest) -> str:
    iri = request.namespace or f"urn:konstruct:{quote(project_name(graph), safe='')}"
    if not _IRI.fullmatch(iri):
        raise ExportError(f"'{iri}' is not an IRI for an ontology. Write one such as https://example.com/shop.")
    turtle = _Turtle(graph, iri if iri.endswith(("#", "/")) else f"{iri}#")
    annotations = [*(f"konstruct:{name}" for name in _ANNOTATIONS), *(f"skos:{name}" for name in _SKOS_ANNOTATIONS)]
    blocks = [
        "\n".join(f"@prefix {name}: <{address}> ." for name, address in _PREFIXES.items()),
        _block(f"<{iri.removesuffix('#')}>", ["owl:Ontology"], {"rdfs:label": _texts(project_name(graph))}),
        "\n".join(f"{name} a owl:AnnotationProperty ." for name in annotations),
        *turtle.blocks(),
    ]
    return "\n\n".join(blocks) + "\n"


def _texts(*texts: str | None) -> list[str]:
    return [f'"{text.translate(_ESCAPES)}"' for text in dict.fromkeys(texts) if text]


def _block(subject: str, types: list[str], facts: Facts) -> str:
    lines = [f"{predicate} {', '.join(objects)}" for predicate, objects in {"a": types, **facts}.items() if objects]
    return f"{subject} " + " ;\n    ".join(lines) + " ."


def _range(data_type: str | None) -> list[str]:
    name = re.sub(r"\([\d, ]*\)", "", data_type or "").strip().lower()
    return [f"xsd:{kind}" for pattern, kind in _RANGES.items() if re.fullmatch(pattern, name)][:1]


class _Turtle:
    def __init__(self, graph: Graph, base: str) -> None:
        self.graph, self.base, self.ontology = graph, base, exportable_ontology(graph)
        self.metrics = defined_metrics(graph)
        self.broader = {concept.name: concept.broader for concept in self.ontology.concepts}
        self.classes = {entity.term: entity.name for entity in self.ontology.entities if entity.term}

    def _iri(self, *parts: str) -> str:
        """Only a class has a name of one part, so no two things share an IRI."""
        return f"<{self.base}{'/'.join(quote(part, safe='') for part in parts)}>"

    def _of_term(self, name: str) -> str:
        return self._iri(self.classes[name]) if name in self.classes else self._iri("term", name)

    def blocks(self) -> Iterator[str]:
        ontology = self.ontology
        for entity in ontology.entities:
            yield from self._entity(entity)
        ends = {end for link in ontology.relationships for end in (link.source, link.target)}
        for name in sorted(ends - {entity.name for entity in ontology.entities}):
            yield _block(self._iri(name), ["owl:Class"], {"rdfs:label": _texts(name)})
        yield from map(self._relationship, ontology.relationships)
        yield from map(self._metric, self.metrics)
        written = {*self.classes, *(metric.name for metric in self.metrics if metric.term_id)}
        for term in business.all_terms(self.graph):
            if term.name in self.broader and term.name not in written:
                yield self._concept(self._of_term(term.name), term.name, term.description, self._above(term.name))

    def _above(self, term: str | None) -> Facts:
        iris = {concept.name: concept.iri for concept in self.ontology.concepts}
        own = iris.get(term or "")
        return {
            "skos:broader": [self._of_term(name) for name in self.broader.get(term or "", [])],
            "rdfs:seeAlso": [f"<{quote(own, safe='%/:#?&=@+,;~')}>"] if own else [],
        }

    def _entity(self, entity: Entity) -> Iterator[str]:
        subject = self._iri(entity.name)
        properties = {each.name: each for each in properties_of(self.graph, entity)}
        keys = {key.label: [self.graph.nodes[column] for column in key.columns] for key in entity.relation_keys}
        shown = next((keys[key.label] for key in entity.relation_keys if key.is_shown_unique), [])
        above = [self.classes[name] for name in self.broader.get(entity.term or "", []) if name in self.classes]
        members = " ".join(self._iri(entity.name, "property", column.name.lower()) for column in shown)
        facts = {
            "rdfs:label": _texts(entity.term or entity.name),
            "rdfs:comment": _texts(entity.description),
            "rdfs:subClassOf": [self._iri(name) for name in above],
            **self._above(entity.term),
            "owl:hasKey": [f"( {members} )"] if shown else [],
            "konstruct:key": _texts(*entity.keys),
            "konstruct:relation": _texts(*entity.relations),
            **_trust(entity),
        }
        yield _block(subject, ["owl:Class"], facts)
        columns = {name: (p.columns, p.description, p.data_type) for name, p in properties.items()}
        for column in (column for key in keys.values() for column in key if column.name.lower() not in properties):
            labels, _, _ = columns.setdefault(column.name.lower(), ([], column.description, column.data_type))
            labels.append(self.graph.label(column))
        for name, (labels, description, data_type) in sorted(columns.items()):
            facts = {"rdfs:label": _texts(name), "rdfs:comment": _texts(description), "rdfs:domain": [subject]}
            facts |= {"rdfs:range": _range(data_type), "konstruct:column": _texts(*labels)}
            yield _block(self._iri(entity.name, "property", name), ["owl:DatatypeProperty"], facts)

    def _relationship(self, link: Relationship) -> str:
        # A reasoner takes two values of a functional property for one thing, so it is said only where it is shown.
        cardinality = None if link.check == "failed" else link.cardinality
        types = ["owl:ObjectProperty", *(["owl:FunctionalProperty"] if cardinality else [])]
        types += ["owl:InverseFunctionalProperty"] if cardinality == "one-to-one" else []
        ends = ("+".join(self.graph.label(self.graph.nodes[c]) for c in side) for side in zip(*link.pairs, strict=True))
        facts: Facts = {
            "rdfs:label": _texts(f"{link.source} refers to {link.target}"),
            "rdfs:domain": [self._iri(link.source)],
            "rdfs:range": [self._iri(link.target)],
            "konstruct:via": _texts(link.via),
            "konstruct:cardinality": _texts(cardinality),
            **_trust(link),
        }
        return _block(self._iri(link.source, "relationship", *ends), types, facts)

    def _metric(self, metric: Metric) -> str:
        declared = metric.declared
        facts: Facts = {
            "skos:altLabel": _texts(*metric.synonyms),
            **self._above(metric.name if metric.term_id else None),
            "konstruct:entity": [self._iri(metric.entity)] if metric.entity else [],
            "konstruct:formula": _texts(metric.formula),
            "konstruct:requiredFilter": _texts(*((declared and declared.conditions) or metric.filters)),
            "konstruct:unsupported": _texts(declared.unsupported if declared else None),
            "konstruct:additive": [] if metric.additive is None else [str(metric.additive).lower()],
            "konstruct:column": _texts(*(column.column for column in metric.columns)),
        }
        for name in ("grain", "unit", "currency", "owner", "status", "approved", "confidence"):
            facts[f"konstruct:{name}"] = _texts(getattr(metric, name))
        subject = self._of_term(metric.name) if metric.term_id else self._iri("metric", metric.source, metric.name)
        return self._concept(subject, metric.name, metric.definition, facts)

    def _concept(self, subject: str, name: str, definition: str | None, facts: Facts) -> str:
        labels: Facts = {
            "rdfs:label": _texts(name),
            "skos:prefLabel": _texts(name),
            "skos:definition": _texts(definition),
        }
        return _block(subject, ["owl:NamedIndividual", "skos:Concept"], labels | facts)


def _trust(thing: Entity | Relationship) -> Facts:
    return {
        "konstruct:confidence": _texts(thing.confidence),
        "konstruct:check": _texts(thing.check),
        "konstruct:evidence": _texts(*thing.evidence),
    }
