"""definitions.yml as people write it, and what a change to it amounts to."""

import json
from dataclasses import fields
from importlib.resources import files

import jsonschema
import pytest

from konstruct.analysis.diff.definitions import definitions_changes
from konstruct.core import yamlio
from konstruct.engine.glossary import Glossary
from konstruct.semantics import parsing
from konstruct.semantics.definitions import Owner, Term, parse, parse_file, validate

FULL = """\
version: 1
terms:
  - name: Late fee
    kind: measure
    synonyms: [fine, overdue charge]
    definition: What a member owes for a late return.
    owner: {name: Finance, role: Billing}
    status: approved
    approved: 2026-10-30
    grain: one row per loan
    columns: [fees.fee, totals.total_fee]
    filters: ["loans.days > 14", "members.town <> 'Oak'"]
    unit: currency
    currency: AUD
    related: [Loan]
    broader: [Loan]
    exceptions: Waived fees still count.
    sensitivity: financial
  - name: Loan
    definition: One book lent to one member.
"""


def edited(old, new):
    assert old in FULL
    return FULL.replace(old, new, 1)


def first_term(old, new):
    terms, problems = parse(edited(old, new), "d.yml")
    assert terms[-1].name == "Loan"
    return terms[0], problems


def test_every_field_is_read():
    (term, loan), problems = parse(FULL, "d.yml")
    assert problems == validate([term, loan]) == []
    assert [field.name for field in fields(Term) if not getattr(term, field.name)] == ["iri"]
    assert (term.where, term.slug, term.owner) == ("d.yml:3", "late_fee", Owner("Finance", "Billing"))
    assert (term.names, loan.status, loan.line) == (["Late fee", "fine", "overdue charge"], "draft", 19)
    assert Term.from_dict(json.loads(json.dumps(term.to_dict()))) == term


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("status: approved", "status: APPROVED"),
        ("status: approved", "Status: Approved"),
        ("version: 1", "# no version"),
        ("version: 1", "\ufeffversion: '1.0'"),
        ("related: [Loan]", "related: Loan"),
        ("[fine, overdue charge]", "fine, overdue charge"),
        ("[fees.fee, totals.total_fee]", "fees.fee, totals.total_fee"),
        ("AUD", "aud"),
        ("Waived fees still count.", "[Waived fees still count.]"),
        *(
            ("2026-10-30", day)
            for day in ("'2026-10-30'", "2026-10-30T23:30:00-08:00", "2026-10-30 09:00", "2026/10/30")
        ),
        *(("2026-10-30", day) for day in ("20261030", "30/10/2026", "10/30/2026", "30 October 2026", "Oct 30th, 2026")),
    ],
)
def test_other_spellings_read_as_meant(old, new):
    assert parse(edited(old, new).replace("\n", "\r\n"), "d.yml") == parse(FULL, "d.yml")


def test_values_stay_as_typed():
    term, problems = first_term("[fine, overdue charge]", "[NO, 007, 1.10]")
    assert (term.synonyms, problems) == (["NO", "007", "1.10"], [])
    assert first_term("{name: Finance, role: Billing}", "Finance")[0].owner == Owner("Finance")


def test_terms_can_share_fields_through_an_anchor():
    text = (
        "x-ours: &ours {owner: Finance, status: agreed}\nterms:\n- {<<: *ours, name: A, definition: a, status: draft}"
    )
    (term,), problems = parse(text, "d.yml")
    assert (term.owner, term.status, problems) == (Owner("Finance"), "draft", [])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("2026-10-30", "01/02/2026", "9: the approval date '01/02/2026' could be 2026-01-02 or 2026-02-01"),
        ("2026-10-30", "2026-02-30", "9: the approval date '2026-02-30' is not a date"),
        ("status: approved", "status: aproved", "8: the status 'aproved' is not"),
        ("status: approved", "status: final", "8: the status 'final' is not"),
        ("status: approved", "staus: approved", "8: unknown key 'staus'; did you mean 'status'?"),
        ("columns:", "column:", "11: unknown key 'column'; did you mean 'columns'?"),
        ("definition: What", "description: What", "6: unknown key 'description'; did you mean 'definition'?"),
        ("kind: measure", "kind: number", "4: the kind 'number' is not entity, measure or term"),
        ("one row per loan", "{per: loan}", "10: 'grain' takes text"),
        ("unit: currency", "status: draft", "13: 'status' is repeated from line 8"),
        ("[fees.fee, totals.total_fee]", "fees.fee\n    columns: totals.total_fee", "12: 'columns' is repeated"),
        ("  - name: Loan", "    name: Loan", "19: 'name' is repeated, and is read as a new term"),
        ("  - name: Loan", "terms:\n  - name: Loan", "19: 'terms' is repeated"),
        ("  - name: Loan", "  - Member\n  - name: Loan", "19: a term is a mapping"),
        ("  - name: Loan", "  - definition: x\n  - name: Loan", "19: the term has no name"),
        ("  - name: Loan", "  - name: X\n    definition: a: b\n  - name: Loan", "20: the YAML does not parse"),
        ("  - name: Loan", '  - name: "X\n  - name: Loan', "19: the YAML does not parse"),
    ],
)
def test_a_mistake_is_located_and_the_approved_term_stays_protected(old, new, problem):
    term, problems = first_term(old, new)
    assert problems[0].startswith(f"d.yml:{problem}")
    assert (term.status, term.columns) == ("approved", ["fees.fee", "totals.total_fee"])


def test_unapproved_is_not_taken_for_approved():
    (term,), problems = parse("terms: [{name: A, definition: a, status: unapproved}]", "d.yml")
    assert (term.status, len(problems)) == ("draft", 1)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (edited("version: 1", "version: 2"), "d.yml:1: the file has version 2, and this Konstruct reads up to 1"),
        (edited("version: 1", "version: 3") + "  - name: a: b\n", "d.yml:1: the file has version 3"),
        (edited("    grain", "<<<<<<< HEAD\n    grain"), "d.yml:10: the file has an unresolved merge conflict"),
        ("terms: none yet", "d.yml:1: `terms` must be a list"),
        ("some words", "d.yml:1: the file has no `terms:` list"),
        ("terms: " + "[" * 5000, "d.yml:1: the YAML"),
        (FULL.replace("  ", "\t"), "d.yml:3: the YAML does not parse: the line is indented with a tab"),
        (edited("version: ", "version:\xa0"), "d.yml:1: the YAML does not parse: the line has a no-break space"),
        (f"```yaml\n{FULL}```", "d.yml:1: the YAML does not parse: the line is a Markdown code fence"),
    ],
    ids=range(9),
)
def test_a_file_is_refused_by_name(text, problem):
    terms, problems = parse(text, "d.yml")
    assert terms == [] and problems[0].startswith(problem)


def test_files_on_disk(tmp_path):
    (tmp_path / "d.yml").write_bytes(b"terms:\n  - name: Caf\xe9\n")
    assert parse_file(tmp_path / "d.yml", "d.yml") == ([], ["d.yml:2: the file is not UTF-8; save it as UTF-8"])
    assert "cannot be read" in parse_file(tmp_path / "absent.yml")[1][0]
    assert parse("", "d.yml") == parse("# none yet\nterms:\n", "d.yml") == ([], [])


def test_problems_between_terms():
    terms = [
        Term("Fee", "a", "d.yml", 1, status="approved", related=["Lone"], broader=["Loan"]),
        Term("Loan", "b", "d.yml", 2, synonyms=["loan", " FEE"], broader=["fee"]),
    ]
    assert validate(terms) == [
        "d.yml:1: 'Fee' is approved but has no owner",
        "d.yml:1: 'Fee' is approved but has no approval date",
        "d.yml:2: 'Loan' shares the name ' FEE' with 'Fee' (d.yml:1)",
        "d.yml:1: broader terms form a cycle: Fee -> Loan -> Fee",
        "d.yml:1: the related term 'Lone' of 'Fee' is not defined; did you mean 'Loan'?",
    ]


def changes(head, path="d.yml", **unreadable):
    new = Glossary(parse(head, path)[0], unreadable=unreadable)
    return definitions_changes(Glossary(parse(FULL, "d.yml")[0]), new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("What a member owes", ">\n      What a member\n      owes"),
        ("[fees.fee, totals.total_fee]", "[TOTALS.total_fee, fees.Fee]"),
        ('''"loans.days > 14", "members.town <> 'Oak'"''', '''"Members.Town<>'Oak'", "loans.days>14 -- late"'''),
    ],
)
def test_retyping_or_moving_a_term_is_no_change(old, new):
    assert changes(edited(old, new), "finance/definitions.yml") == []


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("'Oak'", "'oak'", "filters +members.town <> 'oak', -members.town <> 'Oak'"),
        ("per loan", "per member", 'grain "one row per loan" -> "one row per member"'),
        ("AUD", "NZD", "currency AUD -> NZD"),
        (", totals.total_fee", "", "columns -totals.total_fee"),
    ],
)
def test_a_new_meaning_needs_a_new_approval(old, new, line):
    head = edited(old, new)
    (change,) = changes(head)
    assert (change.changed, change.approved_changed) == ([f"Late fee: {line}"], ["Late fee"])
    assert changes(head.replace("2026-10-30", "soon"))[0].approved_changed == ["Late fee"]
    assert changes(head.replace("2026-10-30", "2026-11-02"))[0].approved_changed == []
    assert changes(head.replace("status: approved", "status: agreed"))[0].approved_changed == []


def test_terms_added_removed_and_renamed():
    (change,) = changes(edited("name: Loan", "name: Member"))
    assert change.lines() == ["Member: added", "Loan: removed"]
    (change,) = changes(edited("name: Loan", "name: Lending\n    synonyms: Loan"))
    assert change.lines() == ["Lending: name Loan -> Lending", "Lending: synonyms +Loan"]
    assert changes("terms: [", **{"d.yml": "does not parse"}) == []


def test_marks_of_sensitivity():
    (change,) = changes(edited("totals.total_fee", "totals.owed"))
    assert change.marked == ["totals.owed"]
    assert change.unmarked == ["Late fee: totals.total_fee is no longer marked financial"]
    assert len(changes(edited("financial", ""))[0].unmarked) == 2


SCHEMA = json.loads((files("konstruct") / "schemas/definitions.schema.json").read_text())


def test_the_schema_has_the_parsers_keys():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    term = SCHEMA["definitions"]["term"]["properties"]
    assert (set(SCHEMA["properties"]), set(term)) == (set(parsing.FILE_KEYS), set(parsing.TERM_KEYS))
    assert set(term["owner"]["anyOf"][1]["properties"]) == set(parsing.OWNER_KEYS)
    assert set(term["status"]["anyOf"][0]["enum"]) == {*parsing.STATUSES, None}
    assert set(term["kind"]["anyOf"][0]["enum"]) == {*parsing.KINDS, None}


@pytest.mark.parametrize("key", [*parsing.TERM_KEYS, "colour", "x-ticket"])
def test_the_schema_accepts_what_the_parser_reads_without_a_problem(key):
    values = [
        "words",
        "Approved",
        "MEASURE",
        "2026-10-30",
        "01/02/2026",
        "",
        "[a, b]",
        "[{a: b}]",
        "{name: a}",
        "{a: b}",
    ]
    for value in values:
        term = {"name": "A", "definition": "a", "status": "agreed", key: value}
        text = "terms:\n  - " + "\n    ".join(f"{name}: {given}" for name, given in term.items())
        assert jsonschema.Draft7Validator(SCHEMA).is_valid(yamlio.load(text)) == (not parse(text, "d.yml")[1]), text
