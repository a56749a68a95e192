def test_inexact_models_are_grouped_by_cause(repo):
    repo.write(
        {
            "models/s.yml": "sources: [{name: raw, tables: [{name: a}, {name: b}]}]",
            "models/py.py": "def model(dbt, session): ...",
        }
    )
    repo.models(
        fine="select fee from @loans",
        a="select * from {{ source('raw', 'a') }}",
        b="select * from {{ source('raw', 'b') }}",
        one="select {{ var('one') }} as x",
        two="select {{ var('two') }} as x",
    )
    result = repo.json("doctor")
    assert result["models"] == {"exact": 1, "partial": 2, "opaque": 3}
    assert [(cause["cause"], cause["models"]) for cause in result["causes"]] == [
        ("a var is not set", ["one", "two"]),
        ("it is a Python model", ["py"]),
        ("a star carries the unknown columns of a source", ["a", "b"]),
    ]
    assert "[dbt.vars]" in result["causes"][0]["remedy"] and "--save-sources" in repo.cli("doctor").stdout


def test_against_dbt_needs_compiled_sql(shop):
    done = shop.cli("doctor", "--against-dbt")
    assert done.exit_code == 2 and "dbt docs generate" in done.stderr


def test_against_dbt_lists_each_model_that_differs(repo):
    repo.models(
        brief="{{ config(materialized='ephemeral') }} select fee, '{{ run_started_at }} {{ invocation_id }}' as run from @loans",
        same="select fee * 2 as x, run, {{ run_started_at.year }} as this_year from @brief",
        from_data="select {{ run_query('select 41')[0][0] if execute }} + 1 as x",
        fooled="select {{ 1 if flags.WHICH == 'run' else 2 }} as x",
    )
    assert repo.dbt("build").returncode == 0
    repo.project.trust()
    done = repo.cli("doctor", "--against-dbt")
    assert done.exit_code == 1 and "x is 1 here, and 2 for dbt" in done.stdout
    agreement = repo.project.doctor(against_dbt=True).against_dbt
    assert [(found.model, found.status) for found in agreement.differences] == [
        ("fooled", "exact"),
        ("from_data", "partial"),
    ]
    assert (agreement.models_agreeing, agreement.models, agreement.columns_agreeing, agreement.columns) == (2, 4, 5, 7)
