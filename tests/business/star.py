"""A small star schema whose rows have repeated values, NULLs and references that find nothing."""

import random
from datetime import date, timedelta

_chance = random.Random(8)


def _some(*values):
    return _chance.choice([*values, None])


REGIONS = [{"region_id": n, "zone": zone} for n, zone in enumerate(["north", "north", "south", None], 1)]
CUSTOMERS = [
    {"customer_id": n, "tier": _some("gold", "gold", "o'neil"), "region_id": _some(1, 2, 3, 4, 9), "status": "open"}
    for n in range(1, 10)
]
SALES = [
    {
        "sale_id": n,
        "customer_id": _some(*range(1, 9), 77),
        "sold_on": _some(*(date(2023, 12, 24) + timedelta(days) for days in (0, 1, 7, 8, 14, 45, 98, 99))),
        "status": _some("paid", "paid", "void"),
        "amount": _some(5, 5, 12, -3, 40),
    }
    for n in range(1, 61)
]
LINES = [{"line_id": n, "sale_id": _some(*range(1, 20), 99), "quantity": _some(1, 2, 2)} for n in range(1, 41)]
TABLES = {"regions": REGIONS, "customers": CUSTOMERS, "sales": SALES, "lines": LINES}

KEYS = """\
seeds:
  - name: regions
    columns: [{name: region_id, data_tests: [unique]}]
  - name: customers
    columns:
      - {name: customer_id, data_tests: [unique]}
      - {name: region_id, data_tests: [{relationships: {to: ref('regions'), field: region_id}}]}
  - name: sales
    columns:
      - {name: sale_id, data_tests: [unique]}
      - {name: customer_id, data_tests: [{relationships: {to: ref('customers'), field: customer_id}}]}
  - name: lines
    columns:
      - {name: line_id, data_tests: [unique]}
      - {name: sale_id, data_tests: [{relationships: {to: ref('sales'), field: sale_id}}]}
"""
TERMS = """\
version: 1
terms:
  - {name: Takings, kind: measure, currency: USD, columns: [sales.amount]}
  - {name: Net takings, kind: measure, currency: USD, columns: [sales.amount], filters: ["sales.status <> 'void'"]}
  - name: Northern units
    kind: measure
    unit: count
    columns: [lines.quantity]
    filters: ["regions.zone = 'north' or regions.zone is null"]
"""


def write_star(repo):
    def text(rows):
        lines = [list(rows[0]), *(["" if value is None else str(value) for value in row.values()] for row in rows)]
        return "".join(",".join(line) + "\n" for line in lines)

    seeds = {f"seeds/{name}.csv": text(rows) for name, rows in TABLES.items()}
    return repo.write({**seeds, "seeds/keys.yml": KEYS, "definitions.yml": TERMS})


def measure(repo, column, *filters, name="It"):
    """Adds a term for a column, and gives the project, freshly built."""
    repo.append(
        "definitions.yml", f"  - {{name: {name}, kind: measure, columns: [{column}], filters: {list(filters)}}}\n"
    )
    repo.graph()
    return repo.project


def run(warehouse, compiled):
    assert compiled.compiled, compiled.refused
    sql = compiled.sql.replace('"p"."main".', "").replace("p.main.", "").replace('"shop"."main".', "")
    return sorted(warehouse.run(sql), key=repr)


def flat(table, row):
    """A row with the properties of all that it refers to, which are None where that is missing."""
    found = {}
    for entity in ("line", "sale", "customer", "region")[("lines", "sales", "customers").index(table) :]:
        rows = TABLES[f"{entity}s"]
        if found:
            found[entity] = row.get(f"{entity}_id")
            row = next((other for other in rows if other[f"{entity}_id"] == found[entity]), {})
        else:
            found[entity] = row[f"{entity}_id"]
        found |= {f"{entity}.{name}": row.get(name) for name in rows[0]}
    day = found.get("sale.sold_on")
    return found | {
        "day": day,
        "week": day and day - timedelta(day.weekday()),
        "month": day and day.replace(day=1),
        "quarter": day and date(day.year, (day.month - 1) // 3 * 3 + 1, 1),
        "year": day and date(day.year, 1, 1),
    }


def total(values):
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def grouped(rows, by, value):
    groups = {} if by else {(): []}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in by), []).append(row)
    return sorted(((*key, value(members)) for key, members in groups.items()), key=repr)
