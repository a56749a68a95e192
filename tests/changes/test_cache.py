"""The cache only saves time."""

import json
import os
import random
import re
import sqlite3
import subprocess
import sys

import pytest

from konstruct.engine import cache

MODELS = [f"m{n}" for n in range(7)]
BODIES = [
    "select loan_id, fee, days from @{parent}",
    "select * from @{parent} where fee > {n}",
    "select loan_id, {{{{ scaled('fee') }}}} as fee, days from @{parent}",
    "select loan_id, fee, days + {{{{ var('grace', 0) }}}} as days from @{parent}",
    "select {{{{ listed(ref('{parent}')) }}}} from @{parent}",
    "select days, fee, loan_id from @{parent}",
    "select loan_id, fee from @{parent}",
    "select *, {n} as extra_{n} from @{parent}",
    "select * from @{parent} union all select * from @loans",
    "{{{{ config(materialized='ephemeral') }}}} select * from @{parent}",
    "{{{{ config(tags=['t{n}']) }}}} select * from @{parent}",
    "{{{{ config(alias='other_{n}') }}}} select * from @{parent}",
    "{{{{ config(enabled=is_on()) }}}} select * from @{parent}",
    "select *, {{{{ graph.nodes.values() | selectattr('tags') | list | length if execute }}}} as tagged from @{parent}",
    "select * from {{{{ ref('{parent}') if execute else 'x' }}}}",
    "select * from {{{{ source('raw', 'visits') }}}}",
    "select {{{{ late_comer() }}}} as fee, loan_id, days from @{parent}",
    "select (",
    "select * from @{parent};",
    "with kept as (select * from @{parent}) select * from kept{n}",
    "{{{{ config(post_hook=\"select {{{{ scaled('1') }}}}\") }}}} select * from @{parent}",
    "select * from @{parent} {{% if target.name == 'prod' %}} limit {{{{ scaled('{n}') }}}} {{% endif %}}",
]
LISTED = (
    "{% macro listed(r) %}{{ adapter.get_columns_in_relation(r) | map(attribute='name') | join(', ') }}{% endmacro %}"
)


def path_of(repo, name):
    return next(
        (str(path.relative_to(repo.root)) for path in repo.root.glob(f"models/**/{name}.sql")), f"models/{name}.sql"
    )


def rewrite_model(rng, repo, name=None, bodies=BODIES):
    name = name or rng.choice(MODELS)
    body = rng.choice(bodies).format(parent=rng.choice(["loans", *MODELS[: MODELS.index(name)]]), n=rng.randrange(3))
    repo.models(**{path_of(repo, name)[len("models/") : -len(".sql")]: body})


def edit_macros(rng, repo):
    scaled = rng.choice(["{{ x }} * 2", "{{ x }} * 3", "{{ x }} * {{ var('rate', 1) }}", "{{ 1 / 0 }}"])
    text = "\n" * rng.randrange(2) + f"{LISTED}{{% macro scaled(x) %}}{scaled}{{% endmacro %}}"
    text += f"{{% macro is_on() %}}{{{{ return({rng.random() < 0.7}) }}}}{{% endmacro %}}"
    repo.write({"macros/m.sql": text + rng.choice(["", "{% macro late_comer() %}1{% endmacro %}"])})


def shadow_ref(rng, repo):
    shadow = "{% macro ref(name) %}{{ return(builtins.ref('loans')) }}{% endmacro %}"
    repo.write({"macros/shadow.sql": rng.choice(["", "", shadow])})


def edit_project(rng, repo):
    settings = rng.choice(["", "models: {p: {moved: {+enabled: false}}}", "models: {p: {+materialized: table}}"])
    repo.write(
        {
            "dbt_project.yml": f"name: p\nprofile: p\nvars: {{{rng.choice(['grace', 'rate'])}: {rng.randrange(3)}}}\n{settings}"
        }
    )


def edit_yaml(rng, repo):
    column = f"{{name: {rng.choice(['fee', 'days'])}, tests: [unique, {{not_null: {{where: days > 0}}}}]}}"
    source = f"sources: [{{name: raw, tables: [{{name: visits, identifier: v{rng.randrange(2)}}}]}}]"
    repo.write(
        {"models/s.yml": f"models: [{{name: {rng.choice(MODELS)}, columns: [{column}]}}]\n{rng.choice([source, ''])}"}
    )


def edit_seed(rng, repo):
    repo.write({"seeds/loans.csv": rng.choice(["loan_id,fee,days\n", "loan_id,days,fee\n", "loan_id,fee,days,town\n"])})


def move_model(rng, repo):
    path = repo.root / path_of(repo, rng.choice(MODELS))
    (repo.root / "models/moved").mkdir(exist_ok=True)
    path.rename(repo.root / rng.choice(["models", "models/moved"]) / path.name)


def switch_branch(rng, repo):
    repo.commit().git(
        "checkout", "-q", "-B", f"b{rng.randrange(10**6)}", rng.choice(repo.git("rev-list", "--all").split())
    )


EDITS = (
    [rewrite_model] * 8
    + [edit_macros] * 3
    + [shadow_ref, edit_project, edit_yaml, edit_seed, move_model, switch_branch]
)


def answers(repo):
    return repo.gate().to_dict(), repo.diff().to_dict(), repo.graph(update=True).to_dict()


@pytest.mark.parametrize("seed", range(4))
def test_warm_equals_cold_after_random_edits(repo, seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    for name in MODELS:
        rewrite_model(rng, repo, name, BODIES[:6])
    edit_macros(rng, repo)
    # Dates are fixed, so that the commits and the choices among them are the same on every run.
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2026-01-01T00:00:00Z")
    repo.commit()
    for step in range(20):
        edit = rng.choice(EDITS)
        edit(rng, repo)
        warm = answers(repo)
        with monkeypatch.context() as patch:
            patch.setattr(cache.SqliteStore, "get", lambda self, key: None)
            patch.setenv("XDG_CACHE_HOME", str(tmp_path / "unused"))
            assert warm == answers(repo), (step, edit.__name__)
        if rng.random() < 0.3:
            repo.commit()


@pytest.mark.parametrize("damage", ["garbage", "truncated", "bad values", "half gone", "no folder"])
def test_a_damaged_cache_changes_no_answer(shop, damage, monkeypatch):
    expected = answers(shop.edit("macros/in_dollars.sql", "100", "10"))
    file = cache.cache_file(shop.root)
    if damage in ("garbage", "truncated"):
        file.write_bytes(b"not a database" * 999 if damage == "garbage" else file.read_bytes()[:9000])
    elif damage == "no folder":
        monkeypatch.setenv("XDG_CACHE_HOME", str(shop.root / "dbt_project.yml"))
    else:
        with sqlite3.connect(file) as connection:
            connection.execute(
                "update entries set value = x'00'" if damage == "bad values" else "delete from entries where rowid % 2"
            )
        connection.close()
    assert answers(shop) == expected
    assert damage == "no folder" or shop.project.build(update=True).cache_misses == 0


def test_the_cache_keeps_to_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LARGEST_SIZE", 300_000)
    store = cache.SqliteStore(tmp_path / "cache.sqlite")
    for number in range(200):
        store.put(str(number), os.urandom(10_000))
        store.flush()
    assert store.get("0") is None and store.get("199") is not None
    store.close()
    assert (tmp_path / "cache.sqlite").stat().st_size < 400_000


def test_runs_at_once_and_on_every_core_agree_with_one_on_its_own(repo, tmp_path):
    repo.models(**{f"a{n}": f"select fee + {n} as x from @loans" for n in range(60)})
    repo.models(
        **{f"b{n}": f"select *, {n} as y from @a{n} union all select x, 0 from @a{(n + 1) % 60}" for n in range(60)}
    )
    repo.commit().models(a7="select fee as z from @loans")
    # A new process has no other thread, so it may fork.
    command = [sys.executable, "-m", "konstruct", "diff", "--json"]
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "shared")}
    runs = [subprocess.Popen(command, cwd=repo.root, env=env, stdout=subprocess.PIPE) for _ in range(3)]
    results = [json.loads(run.communicate()[0]) for run in runs]
    assert results == [repo.json("diff")] * 3 and results[0]["counts"]["breaking"] == 1


def test_a_warm_gate_and_a_question_load_no_more_than_they_need(shop):
    def imported(*args):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "konstruct", *args],
            cwd=shop.root,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0
        return set(re.findall(r"\| +(\w+)$", done.stderr, re.M))

    shop.graph()
    assert imported("gate").isdisjoint({"sqlglot", "rich", "dbt", "rapidfuzz"})
    assert imported("explain", "orders.amount").isdisjoint({"sqlglot", "jinja2", "yaml", "rich"})
