"""Writes a dbt project of any size, the same every time.

It is a warehouse of regions. Each has a seed, a staging model and a chain of marts that join to a neighbouring
region. Every tenth mart also joins one hub model, and a quarter of the marts call one macro.
"""

import random
import subprocess
from pathlib import Path

CHAIN = 12  # models in a region
AMOUNTS = [f"amount_{n}" for n in range(18)]
TRAITS = [f"trait_{n}" for n in range(6)]
LEAF, HUB, MACRO = f"models/r0/r0_{CHAIN - 1}.sql", "models/hub.sql", "macros/share.sql"

_FILES = {
    "dbt_project.yml": "name: bench\nprofile: bench\nflags: {send_anonymous_usage_stats: false}\n",
    "profiles.yml": "bench:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: bench.duckdb, threads: 2}\n",
    ".gitignore": "target/\nlogs/\ndist/\n*.duckdb\n.user.yml\n",
    MACRO: "{% macro share(part, whole) %}100 * {{ part }} / nullif({{ whole }}, 0){% endmacro %}\n",
    HUB: "select id, 100 * amount_0 as rate from {{ ref('raw_0') }}\n",
}


def _staging(region: int) -> str:
    cleaned = [f"coalesce({name}, 0) as {name}" for name in AMOUNTS] + [f"upper({name}) as {name}" for name in TRAITS]
    return f"select id, owner_id, {', '.join(cleaned)}\nfrom {{{{ ref('raw_{region}') }}}}\n"


def _mart(rng: random.Random, own: str, neighbour: str, joins_hub: bool) -> str:
    formulas = {name: f"o.{name}" for name in AMOUNTS}
    for name in rng.sample(AMOUNTS, 8):
        trait, number = rng.choice(TRAITS), rng.randrange(10**6)
        formulas[name] = rng.choice(
            [
                f"o.{name} - coalesce(n.total, {number})",
                f"case o.{trait} when 'K{number}' then n.total else o.{name} end",
                f"avg(o.{name}) over (partition by o.{trait})",
            ]
        )
    if rng.random() < 0.25:
        formulas[AMOUNTS[0]] = "{{ share('o.amount_0', 'n.total') }}"
    if joins_hub:
        formulas[AMOUNTS[1]] = "o.amount_1 * h.rate"
    columns = ",\n    ".join(f"{formula} as {name}" for name, formula in formulas.items())
    hub = "\ninner join {{ ref('hub') }} as h on h.id = o.id" if joins_hub else ""
    return f"""with own as (select * from {{{{ ref('{own}') }}}}),

neighbour as (
    select owner_id, sum({rng.choice(AMOUNTS)}) as total
    from {{{{ ref('{neighbour}') }}}}
    where {rng.choice(TRAITS)} <> 'K{rng.randrange(10**6)}'
    group by owner_id
)

select
    o.id,
    o.owner_id,
    {{% for trait in {TRAITS} %}}o.{{{{ trait }}}}, {{% endfor %}}
    {columns}
from own as o
left join neighbour as n on n.owner_id = o.id{hub}
"""


def write_project(root: Path, models: int) -> None:
    """A committed project of `models` models, each with 26 columns and two tests, and the hub."""
    rng, regions = random.Random(0), models // CHAIN
    files = dict(_FILES)
    for region in range(regions):
        values = ["1"] * (2 + len(AMOUNTS)) + ["k"] * len(TRAITS)
        files[f"seeds/raw_{region}.csv"] = f"{','.join(['id', 'owner_id', *AMOUNTS, *TRAITS])}\n{','.join(values)}\n"
        for step in range(CHAIN):
            name, neighbour = f"r{region}_{step}", f"r{(region + rng.randint(1, 4)) % regions}_{step - 1}"
            sql = _mart(rng, f"r{region}_{step - 1}", neighbour, rng.random() < 0.1) if step else _staging(region)
            described = "".join(
                f"      - {{name: {column}, description: The {column} of {name}.}}\n" for column in AMOUNTS
            )
            tested = "      - {name: id, data_tests: [unique, not_null]}\n"
            files[f"models/r{region}/{name}.sql"] = sql
            files[f"models/r{region}/{name}.yml"] = f"models:\n  - name: {name}\n    columns:\n{tested}{described}"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "-qb", "main"], cwd=root, check=True)
    commit(root, "Generate")


def commit(root: Path, message: str) -> None:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    for args in (["add", "-A"], [*identity, "commit", "-qm", message]):
        subprocess.run(["git", *args], cwd=root, check=True)


def write_terms(root: Path, count: int) -> list[str]:
    """Approved terms on the last marts of the first regions, and their names."""
    names = [f"Measure {region}" for region in range(count)]
    entries = [
        f"  - {{name: {name}, definition: An amount., owner: Finance, status: approved, approved: 2026-01-01,"
        f" columns: r{region}_{CHAIN - 1}.amount_{region % len(AMOUNTS)}}}\n"
        for region, name in enumerate(names)
    ]
    (root / "definitions.yml").write_text("terms:\n" + "".join(entries))
    return names


def write_history(root: Path, models: int, commits: int) -> None:
    """Of each hundred commits, 74 edit a model, 15 a YAML file and 1 the macro, and 10 add a model."""
    rng = random.Random(1)
    for n in range(commits):
        region = rng.randrange(models // CHAIN)
        name = f"r{region}_{rng.randrange(1, CHAIN)}"
        model = root / f"models/r{region}/{name}.sql"
        kind = n * 37 % 100
        if kind < 10:
            model.with_stem(f"extra_{n}").write_text(f"select id, amount_0 + {n} as more from {{{{ ref('{name}') }}}}")
        else:
            path, old = (model.with_suffix(".yml"), "The amount_0") if kind < 25 else (model, " as amount_2,")
            path, old = (root / MACRO, "{% endmacro") if kind == 99 else (path, old)
            path.write_text(path.read_text().replace(old, f" One {old}" if kind < 25 else f" + {n}{old}"))
        commit(root, f"Change {n}")
