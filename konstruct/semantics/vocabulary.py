"""SKOS and OWL vocabularies: their concepts, and how those join the project's own terms."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from konstruct.core.errors import FileError
from konstruct.semantics.term import Term, by_name, name_key

LARGEST_FILE = 20_000_000
SUFFIXES = (".ttl", ".nt", ".rdf", ".owl", ".xml")


@dataclass
class Concept:
    iri: str
    is_concept: bool = False  # False when this file only says something about it
    is_class: bool = False
    labels: list[tuple[int, str]] = field(default_factory=list)  # with a rank; the lowest is the name
    definitions: list[tuple[int, str]] = field(default_factory=list)
    broader: list[str] = field(default_factory=list)  # IRIs
    related: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The name, then the synonyms. With no label, the end of the IRI is the name."""
        labels = [text for _, text in sorted(self.labels)] or [re.split(r"[#/:]", self.iri.rstrip("#/"))[-1]]
        return _distinct(labels)


def read(data: bytes, path: str) -> list[Concept]:
    """What one file says about each IRI. Raises FileError."""
    if len(data) > LARGEST_FILE:
        raise FileError(f"the vocabulary is larger than the limit of {LARGEST_FILE // 1_000_000} MB")
    if find_spec("rdflib") is None:
        raise FileError("reading a vocabulary needs rdflib; run `pip install 'konstruct[rdf]'`")
    from konstruct.semantics import rdf

    return rdf.concepts_in(data, path)


def merge(terms: Sequence[Term], files: Mapping[str, Sequence[Concept]]) -> tuple[list[Term], list[str]]:
    """`terms` with their gaps filled, then the other concepts as drafts; and the problems. `files` is by path."""
    problems = [
        f"{path}: the vocabulary has no named skos:Concept or owl:Class"
        for path, found in files.items()
        if not any(concept.is_concept for concept in found)
    ]
    concepts = _combined(files)
    merged = [replace(term, synonyms=[*term.synonyms], broader=[*term.broader]) for term in terms]
    own = {key: found[0] for key, found in by_name(merged).items()}
    taken = dict(own)
    term_of: dict[str, Term] = {}
    first_named: dict[str, str] = {}
    # Names are given out before synonyms, so that a synonym never takes another concept's name.
    for path, concept in concepts.values():
        name, key = concept.names[0], name_key(concept.names[0])
        if first_named.setdefault(key, concept.iri) != concept.iri:
            problems.append(f"{path}: {first_named[key]} and {concept.iri} have the same label, '{name}'")
            term_of[concept.iri] = taken[key]
            continue
        if key not in taken:
            taken[key] = Term(name, "", path, 0)
            merged.append(taken[key])
        term = term_of[concept.iri] = taken[key]
        term.iri = term.iri or concept.iri
        term.definition = term.definition or min(concept.definitions, default=(0, ""))[1]
        if not term.line and concept.is_class:
            term.kind = "entity"
    for path, concept in concepts.values():
        term = term_of[concept.iri]
        for label in concept.names[1:]:
            if name_key(label) not in taken:
                taken[name_key(label)] = term
                term.synonyms.append(label)
        for iri in (iri for iri in concept.broader if iri not in term_of):
            problems.append(f"{path}: no file defines {iri}, the broader concept of '{concept.names[0]}'")
        wider = [term_of[iri] for iri in concept.broader if iri in term_of and term_of[iri] is not term]
        listed = [own.get(name_key(name)) for name in term.broader]
        term.broader = _distinct([*term.broader, *(w.name for w in wider if all(w is not other for other in listed))])
        if not term.line:
            term.related = _distinct([*term.related, *(term_of[iri].name for iri in concept.related if iri in term_of)])
    return merged, problems


def _combined(files: Mapping[str, Sequence[Concept]]) -> dict[str, tuple[str, Concept]]:
    """Each concept with all that any file says of it, and the first file that declares it."""
    combined: dict[str, tuple[str, Concept]] = {}
    for path, concepts in files.items():
        for concept in (concept for concept in concepts if concept.is_concept):
            combined.setdefault(concept.iri, (path, Concept(concept.iri, True)))
    for part in (part for concepts in files.values() for part in concepts if part.iri in combined):
        whole = combined[part.iri][1]
        whole.is_class |= part.is_class
        whole.labels += part.labels
        whole.definitions += part.definitions
        whole.broader = sorted({*whole.broader, *part.broader})
        whole.related = sorted({*whole.related, *part.related})
    return combined


def _distinct(names: Sequence[str]) -> list[str]:
    found: dict[str, str] = {}
    for name in names:
        found.setdefault(name_key(name), name)
    return list(found.values())
