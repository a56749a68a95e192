"""Business terms in a project: which files are read, what the build warns of, and where the terms show."""

import subprocess
import sys

import pytest

from konstruct import QueryError
from konstruct.analysis.define import define
from konstruct.analysis.query import walk
from konstruct.core.memo import Memo
from konstruct.core.sql import printing, terms
from konstruct.engine import snapshot
from konstruct.engine.glossary import read_glossary
from konstruct.engine.graphing import graph_of
from konstruct.engine.reading import Reader
from konstruct.engine.workspace import open_workspace
from tests.meaning.test_definitions import FULL


def one_term(name, **fields):
    return f"terms:\n  - name: {name}\n    definition: Words.\n" + "".join(f"    {k}: {v}\n" for k, v in fields.items())


def glossary_of(root, tree=None):
    workspace = open_workspace(root)
    tree = tree or workspace.working_tree()
    return read_glossary(workspace, workspace.config_in(tree), tree, Memo())


def labels(items):
    return [item.label for item in items]


@pytest.fixture
def library(repo):
    repo.models(
        fees="select loan_id, member_id, fee from @loans",
        totals="select member_id, sum(fee) as total_fee, count(*) as loan_count from @fees group by 1",
    )
    return repo.write({"definitions.yml": FULL})


def test_the_files_that_are_read(repo):
    ours = ["definitions.yml", "models/logs/definitions.yaml"]
    others = ["target/definitions.yml", "dbt_packages/x/definitions.yml", "vendor/x/definitions.yml"]
    repo.write({path: one_term(path) for path in [*ours, *others, ".venv/definitions.yml", "my_definitions.yml"]})
    repo.write({".gitignore": "", "models/definitions.yml": "version: 2\nmodels:\n  - name: fees\n"})
    repo.append("dbt_project.yml", "packages-install-path: vendor\n")
    glossary = glossary_of(repo.root)
    assert ([term.name for term in glossary.terms], glossary.files, glossary.problems) == (ours, ours, [])


def test_pinned_files_in_a_project_below_the_top(repo):
    paths = '[definitions]\npaths = ["terms/*.yml", "../common.yml", "gone.yml"]\n'
    names = ["app/terms/a.yml", "app/terms/old/b.yml", "app/definitions.yml", "common.yml"]
    repo.write({"app/konstruct.toml": paths, **{name: one_term(name) for name in names}})
    glossary = glossary_of(repo.root / "app")
    assert [term.path for term in glossary.terms] == ["terms/a.yml", "../common.yml"]
    assert glossary.problems == ["konstruct.toml: 'gone.yml' under [definitions] matches no file in the repository"]


def test_a_commit_is_read_whatever_is_on_disk(library):
    library.commit().write({"definitions.yml": "terms: ["})
    tree = snapshot.commit_tree(open_workspace(library.root).repository, "HEAD")
    assert [term.name for term in glossary_of(library.root, tree).find(" Overdue  CHARGE")] == ["Late fee"]
    assert list(glossary_of(library.root).unreadable) == ["definitions.yml"]


def test_a_remembered_glossary_loads_no_parser(library):
    library.write({"konstruct.toml": '[vocabularies]\npaths = "v.nt"\n'})
    library.write({"v.nt": "<urn:Book> a <http://www.w3.org/2002/07/owl#Class> ."})
    script = """
import pathlib, sys
from konstruct.engine import cache, glossary, workspace
place = workspace.open_workspace(pathlib.Path())
tree = place.working_tree()
with cache.open_memo(place.top) as memo:
    print(len(glossary.read_glossary(place, place.config_in(tree), tree, memo).terms))
print(sorted({"yaml", "rdflib", "sqlglot"} & set(sys.modules)))
"""
    runs = [subprocess.check_output([sys.executable, "-c", script], cwd=library.root, text=True) for _ in range(2)]
    assert runs == ["3\n['rdflib', 'yaml']\n", "3\n[]\n"]


def test_a_term_is_defined_by_its_name_its_synonym_or_its_column(library):
    assert library.project.build().warnings == []
    graph = library.project.graph
    for ref in ("late  FEE", "Fine", "fees.fee", "totals", "term.late_fee"):
        (term,) = define(graph, ref).terms
        assert (term.name, term.owner) == ("Late fee", {"name": "Finance", "role": "Billing"})
        assert labels(term.columns) == ["fees.fee", "totals.total_fee"]
    assert "[approved, Finance (Billing), approved 2026-10-30]" in term.text()
    assert define(graph, "loan").terms[0].narrower == ["Late fee"]
    assert define(graph, "fees.loan_id").text() == "No business term is bound to fees.loan_id."
    with pytest.raises(QueryError, match="Did you mean Late fee"):
        define(graph, "late fea")
    with pytest.raises(QueryError, match="could be"):
        define(graph, "member_id")


def test_where_terms_show(library):
    library.append("definitions.yml", "    columns: totals.loan_count\n").graph()
    project = library.project
    assert labels(project.impact("loans.fee").terms) == ["Late fee"]
    assert labels(project.impact("loans").terms) == ["Late fee", "Loan"]
    assert "approved, its filter reads members.town" in project.impact("members.town").text()
    assert project.impact("fees.loan_id").terms == project.trace("members.town").terms == []
    assert labels(project.trace("Late fee").columns) == ["fees.fee", "totals.total_fee", "loans.fee"]
    assert project.describe("fees.fee").terms == project.describe("fees").terms == ["Late fee"]
    described = project.describe("fine")
    assert (described.defines, described.related) == (["fees.fee", "totals.total_fee"], ["Loan"])
    assert "owner: Finance (Billing)" in described.text()
    assert labels(project.list(["term"]).items) == ["Late fee", "Loan"]
    row = "| Late fee | approved | Finance (Billing) | `fees.fee`, `totals.total_fee` |"
    assert row in (library.root / "konstruct-out/REPORT.md").read_text()


def test_a_term_never_shadows_a_model_or_another_term(library):
    text = one_term("Fees", columns="fees") + "  - {name: Fees %, definition: A share.}\n"
    graph = library.write({"definitions.yml": text}).graph()
    assert [library.project.impact(ref).target.kind for ref in ("fees", "Fees", "term.fees")] == [
        "model",
        "model",
        "term",
    ]
    assert [define(graph, ref).terms[0].id for ref in ("fees", "fees %")] == ["term.fees", "term.fees_2"]


def test_a_column_that_a_star_carries_is_bound(repo):
    repo.write({"models/s.yml": "sources:\n  - name: raw\n    tables: [{name: fines}]\n"})
    repo.models(fines="select * from {{ source('raw', 'fines') }}")
    assert repo.write({"definitions.yml": one_term("Fine", columns="fines.amount")}).graph().warnings == []
    assert labels(repo.project.impact("raw.fines.amount").terms) == ["Fine"]


def test_part_of_a_graph_has_its_terms(library):
    workspace = open_workspace(library.root)
    reading = Reader(workspace, library.project.config(), Memo()).read(workspace.working_tree())
    graph = graph_of(reading, workspace.shown, {"model.p.totals"}, glossary_of(library.root).terms)
    assert labels(walk(graph, graph.nodes["model.p.totals#total_fee"], "downstream").terms) == ["Late fee"]


@pytest.mark.parametrize(
    ("condition", "formula"),
    [
        ("where fee > 0", "fees.fee > 0"),
        ("main.loans.days > 7 and MEMBERS.Town = 'Ash'", "loans.days > 7 AND members.town = 'Ash'"),
        ("fees.member_id in (select member_id from members)", "members.member_id"),
        ("exists (select 1 from members m where m.member_id = fees.member_id)", "EXISTS"),
        ("current_date > date '2026-01-01'", "CURRENT_DATE"),
    ],
)
def test_a_filter_is_kept_as_a_formula(library, condition, formula):
    library.write({"definitions.yml": one_term("A", columns="fees.fee", filters=condition)})
    for graph in (library.graph(), library.graph(update=True)):
        (packed,) = graph.nodes["term.a"].attrs["filter_formulas"]
        assert graph.warnings == [] and formula in printing.to_sql(terms.unpack(packed)[0])


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"columns": "totals.total_fees"}, "totals.total_fees, which does not exist; did you mean totals.total_fee?"),
        ({"columns": "total.total_fee"}, "did you mean totals.total_fee?"),
        ({"columns": "total_fee"}, "did you mean totals.total_fee?"),
        ({"status": "agreed"}, "is agreed but is bound to no column"),
        ({"filters": "loans.day > 1"}, "has a filter on loans.day, which does not exist; did you mean loans.days?"),
        ({"filters": "loan.days > 1"}, "has a filter on loan.days, which does not exist; did you mean loans.days?"),
        ({"filters": "town = 'Ash'", "columns": "fees.fee"}, "did you mean members.town?"),
        ({"filters": "loans.days >"}, "has the filter `loans.days >`, which cannot be read"),
        ({"filters": "drop table loans"}, "it must be one SQL condition"),
        ({"related": "Nothing"}, "the related term 'Nothing' of 'A' is not defined"),
    ],
)
def test_the_build_warns(library, fields, warning):
    (found,) = library.write({"definitions.yml": one_term("A", **fields)}).project.build().warnings
    assert found.startswith("definitions.yml:2: ") and warning in found


def test_a_retired_term_may_outlive_its_columns(library):
    assert (
        library.write({"definitions.yml": one_term("A", status="retired", columns="fees.gone")}).graph().warnings == []
    )
