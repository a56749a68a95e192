"""SKOS and OWL files as terms."""

import sys

import pytest
import rdflib

from konstruct.analysis.define import define
from konstruct.engine.staleness import changed_inputs
from konstruct.engine.workspace import open_workspace
from konstruct.semantics import vocabulary
from tests.meaning.test_terms_in_graph import glossary_of, one_term

PREFIXES = f"""\
@prefix : <urn:library:> . @prefix skos: <{rdflib.SKOS}> . @prefix owl: <{rdflib.OWL}> . @prefix rdfs: <{rdflib.RDFS}> .
"""
WORDS = """\
:charge a skos:Concept ; skos:prefLabel "Charge" , "Frais"@fr ; skos:narrower :fee .
:fee a skos:Concept ; skos:prefLabel "Amende"@fr , "Late fee"@en-GB , "Penalty" ; skos:altLabel "Fine"@en ;
    rdfs:comment "A remark."@en ; skos:definition "Somme due."@fr , "What a member owes."@en .
:Person a owl:Class ; rdfs:subClassOf owl:Thing .
:member a owl:Class ; rdfs:label "Member"@en ; rdfs:comment "Someone with a card." ;
    rdfs:subClassOf :Person , [ a owl:Class ; owl:unionOf ( :Person :charge ) ] .
"""


@pytest.fixture
def library(repo):
    return repo.write({"konstruct.toml": '[vocabularies]\npaths = ["words/*"]\n', "words/a.ttl": PREFIXES + WORDS})


@pytest.mark.parametrize(
    ("suffix", "syntax"), [("ttl", "turtle"), ("nt", "nt"), ("rdf", "xml"), ("owl", "pretty-xml"), ("owl", "turtle")]
)
@pytest.mark.filterwarnings("ignore:Assertions on")
def test_concepts_and_classes_become_drafts(library, suffix, syntax):
    text = rdflib.Graph().parse(data=PREFIXES + WORDS, format="turtle").serialize(format=syntax)
    glossary = glossary_of(library.write({"words/a.ttl": None}).write({f"words/a.{suffix}": text}).root)
    assert glossary.problems == []
    assert {term.name: (term.synonyms, term.definition, term.broader, term.kind) for term in glossary.terms} == {
        "Charge": (["Frais"], "", [], None),
        "Late fee": (["Penalty", "Amende", "Fine"], "What a member owes.", ["Charge"], None),
        "Member": ([], "Someone with a card.", ["Person"], "entity"),
        "Person": ([], "", [], "entity"),
    }
    (fee,) = glossary.find("fine")
    assert (fee.status, fee.where) == ("draft", f"words/a.{suffix} (urn:library:fee)")


def test_one_file_may_speak_of_anothers_concepts(library):
    more = ':debt a skos:Concept ; skos:prefLabel "Debt" ; skos:narrower :charge . :fee skos:broader :debt .'
    glossary = glossary_of(library.write({"words/b.ttl": PREFIXES + more}).root)
    assert [glossary.find(name)[0].broader for name in ("charge", "fine")] == [["Debt"], ["Charge", "Debt"]]


def test_the_projects_own_terms_win(library):
    ours = one_term("Overdue fee", synonyms="late fee", status="agreed", columns="loans.fee", related="Person")
    library.write({"definitions.yml": ours + "  - {name: Penalty, definition: A ban.}\n  - name: Member\n"})
    graph = library.graph()
    assert graph.warnings == glossary_of(library.root).problems == []
    (fee,) = define(graph, "fine").terms
    assert (fee.name, fee.definition, fee.status, fee.path) == ("Overdue fee", "Words.", "agreed", "definitions.yml")
    assert (fee.synonyms, fee.broader) == (["late fee", "Amende", "Fine"], ["Charge"])
    assert define(graph, "member").terms[0].definition == "Someone with a card."
    charge = define(graph, "charge").terms[0]
    assert charge.narrower == ["Overdue fee"] and "words/a.ttl (urn:library:charge)" in charge.text()


ENTITY = f'<?xml version="1.0"?>\n<!DOCTYPE r [<!ENTITY word "Fee">]>\n<rdf:RDF xmlns:rdf="{rdflib.RDF}"/>'


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        (
            "b.ttl",
            ":x a skos:Concept ; skos:broader :y .",
            ": no file defines urn:library:y, the broader concept of 'x'",
        ),
        ("b.ttl", ':x a skos:Concept ; rdfs:label "charge" .', ": urn:library:charge and urn:library:x have the same"),
        ("b.ttl", "[] a owl:Class .", ": the vocabulary has no named skos:Concept or owl:Class"),
        ("b.ttl", ":x a skos:Concept .\n:y a nope:Concept .", ":3: the Turtle does not parse"),
        ("b.rdf", "<a>\n<b></a>", ":2: the RDF/XML does not parse"),
        ("b.rdf", ENTITY, ":2: the file declares XML entities"),
        ("b.rdf", ENTITY.encode("utf-16"), ":2: the file declares XML entities"),
    ],
    ids=range(7),
)
def test_a_bad_vocabulary_is_a_warning_and_the_others_load(library, name, text, warning):
    glossary = glossary_of(library.write({f"words/{name}": PREFIXES + text if name == "b.ttl" else text}).root)
    (problem,) = glossary.problems
    assert problem.startswith(f"words/{name}{warning}") and glossary.find("fine")


def test_a_file_that_a_vocabulary_names_is_not_opened(library):
    (library.root / "more.ttl").write_text(PREFIXES + ":extra a owl:Class .")
    (library.root / "more.dtd").write_text('<!ENTITY word "Extra">')
    library.append("words/a.ttl", f":words a owl:Ontology ; owl:imports <{(library.root / 'more.ttl').as_uri()}> .")
    concept = f'<Class xmlns="{rdflib.OWL}" rdf:about="urn:x"><label xmlns="{rdflib.RDFS}">&word;</label></Class>'
    doctype = f'<!DOCTYPE r SYSTEM "{(library.root / "more.dtd").as_uri()}">'
    library.write({"words/b.rdf": f'{doctype}<rdf:RDF xmlns:rdf="{rdflib.RDF}">{concept}</rdf:RDF>'})
    assert glossary_of(library.root).find("extra") == []


def test_a_large_file_is_refused(library, monkeypatch):
    monkeypatch.setattr(vocabulary, "LARGEST_FILE", 100)
    assert "larger than the limit" in glossary_of(library.root).unreadable["words/a.ttl"]


def test_a_missing_rdflib_is_named_and_not_remembered(library, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "rdflib", None)
        assert "pip install 'konstruct[rdf]'" in library.graph().warnings[0]
    assert library.graph(update=True).warnings == []


def test_a_vocabulary_is_an_input_of_the_build(library):
    meta = library.graph().meta
    assert changed_inputs(open_workspace(library.commit().root), meta) == []
    library.append("words/a.ttl", ":x a skos:Concept .").write({"words/b.nt": ""})
    assert changed_inputs(open_workspace(library.root), meta) == ["words/a.ttl", "words/b.nt"]
