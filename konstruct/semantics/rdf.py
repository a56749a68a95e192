"""Turtle, N-Triples and RDF/XML, read by rdflib from bytes at hand. Nothing that a file names is opened."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from io import BytesIO
from typing import NoReturn
from urllib.parse import quote
from xml.parsers import expat

from rdflib import OWL, RDF, RDFS, SKOS, Graph, Literal, URIRef

from konstruct.core.errors import FileError
from konstruct.core.files import decode
from konstruct.semantics.term import one_line
from konstruct.semantics.vocabulary import SUFFIXES, Concept

# Every class is a kind of these, and no file defines them.
_TOP_CLASSES = (OWL.Thing, OWL.Nothing, RDFS.Resource, SKOS.Concept)
_ENGLISH, _UNTAGGED, _FOREIGN = 0, 2, 3
_XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!|[\w:]+\s)")

# rdflib logs a traceback for each literal that does not fit its datatype, and none of those is used here.
logging.getLogger("rdflib").addHandler(logging.NullHandler())


def concepts_in(data: bytes, path: str) -> list[Concept]:
    graph = _parse(data, path)
    found: dict[str, Concept] = {}

    def about(iri: URIRef) -> Concept:
        return found.setdefault(str(iri), Concept(str(iri)))

    def links(predicate: URIRef) -> Iterator[tuple[URIRef, URIRef]]:
        for subject, other in graph.subject_objects(predicate):
            if isinstance(subject, URIRef) and isinstance(other, URIRef) and subject != other:
                yield subject, other

    def texts(*predicates: URIRef) -> Iterator[tuple[Concept, int, int, str]]:
        for position, predicate in enumerate(predicates):
            for subject, text in graph.subject_objects(predicate):
                if isinstance(subject, URIRef) and isinstance(text, Literal) and text.strip():
                    yield about(subject), position, _language_rank(text), str(text).strip()

    for subject, kind in links(RDF.type):
        if kind in (SKOS.Concept, OWL.Class) and subject not in _TOP_CLASSES:
            about(subject).is_concept = True
            about(subject).is_class |= kind == OWL.Class
    for concept, position, language, text in texts(SKOS.prefLabel, RDFS.label):
        concept.labels.append((_rank(position, language), one_line(text)))
    for concept, position, language, text in texts(SKOS.altLabel, SKOS.hiddenLabel):
        concept.labels.append((100 + _rank(position, language), one_line(text)))
    for concept, position, language, text in texts(SKOS.definition, RDFS.comment):
        concept.definitions.append((_rank(position, language), text))
    upward = [*links(SKOS.broader), *links(RDFS.subClassOf), *((low, high) for high, low in links(SKOS.narrower))]
    for lower, higher in upward:
        about(lower).broader += [] if higher in _TOP_CLASSES else [str(higher)]
    for subject, other in links(SKOS.related):
        about(subject).related.append(str(other))
    return [found[iri] for iri in sorted(found)]


def _language_rank(text: Literal) -> int:
    language = (text.language or "").lower()
    if language.partition("-")[0] == "en":
        return _ENGLISH + (language != "en")
    return _FOREIGN if language else _UNTAGGED


def _rank(position: int, language: int) -> int:
    """English first, then no language; among equals, the property that is listed first."""
    return 10 * (0 if language < _UNTAGGED else language) + 4 * position + language


def _parse(data: bytes, path: str) -> Graph:
    suffix = "." + path.lower().rpartition(".")[2]
    if suffix not in SUFFIXES:
        raise FileError(f"a vocabulary is Turtle, N-Triples or RDF/XML, in a file that ends in {', '.join(SUFFIXES)}")
    # Ontology editors save either syntax as .owl.
    is_xml = suffix in (".rdf", ".xml") or (suffix == ".owl" and _XML_START.match(data) is not None)
    # Without a base, a relative IRI would take in the folder that Konstruct was started from.
    base = f"file:///{quote(path)}"
    try:
        if is_xml:
            _refuse_entities(data)
            return Graph().parse(BytesIO(data), format="xml", publicID=base)
        return Graph().parse(data=decode(data), format="turtle", publicID=base)  # N-Triples is a part of Turtle
    except FileError:
        raise
    except Exception as error:  # rdflib's parsers report a mistake with whatever exception they trip over
        line = re.search(r"line (\d+)|:(\d+):\d+:", str(error))
        cause = re.search(r"Bad syntax \((.*?)\) at \^|:\d+:\d+: (.*)", str(error))
        detail = (cause[1] or cause[2]) if cause else one_line(str(error))[:200]
        message = f"the {'RDF/XML' if is_xml else 'Turtle'} does not parse: {detail}"
        raise FileError(message, int(line[1] or line[2]) if line else None) from None


def _refuse_entities(data: bytes) -> None:
    """An entity can name another file, or make a small file stand for a huge one."""

    def refuse(*_: object) -> NoReturn:
        raise FileError(
            "the file declares XML entities, so it is not read; save it as Turtle", parser.CurrentLineNumber
        )

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse
    parser.Parse(data, True)
