"""dbt itself judges every verdict and every suggestion. Each mutant becomes a model, so that one run builds them all."""

import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta

import yaml
from psycopg.conninfo import conninfo_to_dict

from tests.data.pasting import as_template, in_full, paste, statuses

AWKWARD = "O'Hara {{ x }}: #1 é"
MODELS = {
    "fees": "select l.loan_id, coalesce(l.fee, 0) as fee, m.town from @loans l left join @members m using (member_id)"
    " where l.days > 7",
    "totals": "select town, sum(fee) as fee from (select {{ every_column(ref('members')) }} from @members) m"
    " join @loans l using (member_id) group by 1",
    "recent": "select loan_id, due from @dues where due >= current_date - 3",
    "running": "{{ config(materialized='incremental') }} select loan_id,"
    " min(days) over (order by loan_id rows 1 preceding) as days from @passing"
    " {% if is_incremental() %} where loan_id > 0 {% endif %}",
    "spine": "select n from generate_series(1, 60) as g(n) where n <= 50",
    "states": "select loan_id, case when days < 3 then 'odd' else 'it''s fine' end as state from @loans"
    " left join @members using (member_id)",
    "passing": "{{ config(materialized='ephemeral') }} select loan_id, days from @loans",
    "dues": "select loan_id, due, array[days] as tags from @loans",
}
OPERATORS = {
    "fees": ["filter", "coalesce", "join_type", "boundary"],
    "totals": ["aggregate", "join_type"],
    "recent": ["date"],
    "running": ["boundary"],
    "spine": ["boundary"],
    "states": ["join_type", "comparison"],
}
# The tests of `fees`, which each of its mutants gets a copy of.
TESTS = """
models:
  - name: fees
    columns:
      - name: fee
        data_tests: [{not_null: {config: {severity: warn}}}]
      - name: loan_id
        data_tests:
          - dbt_utils.expression_is_true: {arguments: {expression: "> 1"}, config: {where: "town like 'O%'"}}
unit_tests:
  - name: fees_of_long_loans
    model: fees
    overrides: {vars: {unused: 1}}
    given:
      - {input: "ref('loans')", format: csv, rows: "loan_id,member_id,fee,days\\n1,1,2.5,8\\n"}
      - {input: "ref('members')", rows: [{member_id: 1, town: Ash}]}
    expect: {rows: [{fee: 2.50, town: Ash}]}
"""
SINGULAR = "{{ config(error_if='> 5') }} select * from {{ ref('fees') }}"
MACROS = """{% macro every_column(relation) %}{% if execute %}
{{ adapter.get_columns_in_relation(relation) | map(attribute='name') | join(', ') }}{% endif %}{% endmacro %}"""
EXPRESSION_TEST = """{% test expression_is_true(model, expression, column_name='') %}
select 1 from {{ model }} where not ({{ column_name }} {{ expression }}){% endtest %}"""
# In one process, which loads dbt and parses the project once.
RUN_THEN_TEST = """
from dbt.cli.main import dbtRunner
flags = ["--log-level-file", "none", "--no-partial-parse"]
runner = dbtRunner(dbtRunner().invoke(["parse", "--no-write-json", *flags]).result)
assert runner.invoke(["run", "--full-refresh", "--no-write-json", *flags]).success
runner.invoke(["test", *flags])
"""
# The fixtures of `recent` must then be made up.
MARKS = "models: [{name: dues, columns: [{name: due, tags: [pii]}]}]"


def profile(warehouse):
    output = {"type": "duckdb", "path": warehouse.address}
    if warehouse.engine == "postgres":
        login = conninfo_to_dict(warehouse.address)
        output = login | {"type": "postgres", "port": int(login["port"]), "schema": "public"}
    return yaml.safe_dump({"p": {"target": "dev", "outputs": {"dev": output}}})


def library(repo, warehouse):
    rows = ["1,1,2.5,7", "2,1,,14", "3,2,5.25,14", "4,9,11,21", "5,2,3,28", "6,2,8,3"]
    loans = "".join(f"{row},{date.today() - timedelta(days=ago)}\n" for ago, row in enumerate(rows))
    files = {
        "profiles.yml": profile(warehouse),
        "seeds/loans.csv": f"loan_id,member_id,fee,days,due\n{loans}",
        "seeds/members.csv": f"member_id,town\n1,{AWKWARD}\n2,O'Neil {{{{ y }}}}\n3,no\n",
        "macros/every_column.sql": MACROS,
        "packages.yml": "packages: [{local: utils}]",
        "models/fees.yml": TESTS,
        "models/dues.yml": MARKS,
        "tests/few_fees.sql": SINGULAR,
    }
    for folder in ("utils", "dbt_packages/dbt_utils"):
        files |= {f"{folder}/dbt_project.yml": "name: dbt_utils", f"{folder}/macros/test.sql": EXPRESSION_TEST}
    return warehouse.build(repo.write(files).models(**MODELS))


def test_dbt_agrees_with_each_verdict_and_each_suggestion(repo, warehouse):
    project = library(repo, warehouse).project
    calls = {name: f"ref('{name}')" for name in (*MODELS, "loans", "members")}
    document, killed, on_originals, on_mutants, kinds = yaml.safe_load(TESTS), {}, [], [], set()
    for label, operators in OPERATORS.items():
        (model,) = project.mutate(warehouse=warehouse.address, models=[label], operators=operators, write=False).checked
        assert model.survivors and all(test.state == "used" for test in model.tests)
        for found in model.mutants:
            copy = f"{label}_{found.mutant.id.replace(':', '')}"
            repo.write({f"models/{copy}.sql": as_template(found.mutant.sql, calls)})
            if label == "fees":
                own = yaml.safe_load(TESTS.replace("fees", copy))
                document = {key: [*items, *own.get(key, [])] for key, items in document.items()}
                repo.write({f"tests/few_{copy}.sql": SINGULAR.replace("fees", copy)})
                killed[copy] = {name.replace("fees", copy) for name in found.killed_by}
            if found.status == "survived":
                assert found.suggestions, found.no_suggestion
                (suggestion,) = in_full(model, found)
                kinds.add(suggestion.test)
                assert ("made up" in suggestion.reason) == (label == "recent" and suggestion.test == "unit_test")
                text = suggestion.yaml.replace(f"model: {label}", f"model: {copy}").replace(f"'{label}'", f"'{copy}'")
                on_mutants.append(f"on_mutant_{len(on_mutants)}")
                moved = replace(suggestion, yaml=text, node_id=suggestion.node_id.replace(label, copy))
                paste(document, moved, on_mutants[-1])
                if found.suggestions[0].yaml:
                    on_originals.append(f"on_original_{len(on_originals)}")
                    paste(document, suggestion, on_originals[-1])
    repo.write({"models/fees.yml": yaml.safe_dump(document), "models/dues.yml": None})

    # `dbt build` would skip a model whose unit test fails, and its data tests with it.
    done = subprocess.run([sys.executable, "-c", RUN_THEN_TEST], cwd=repo.root, capture_output=True, text=True)
    tested = done.stdout
    assert done.returncode == 0, tested
    verdicts = statuses(repo.root)
    assert {verdicts[name] for name in on_originals} == {"pass"}, tested
    assert {verdicts[name] for name in on_mutants} == {"fail"}, tested
    failed = [name for name, status in verdicts.items() if status not in ("pass", "warn")]
    assert {copy: {name for name in failed if copy in name} for copy in killed} == killed
    assert {name.partition("_")[0] for names in killed.values() for name in names} == {"fees", "few", "dbt"}
    assert kinds == {"unit_test", "not_null", "accepted_values", "relationships", "dbt_utils.expression_is_true"}
    for covered in ("{{ y }}", "current_date + interval", "every_column", "is_incremental"):
        assert covered in str(document)
