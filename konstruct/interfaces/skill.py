"""`konstruct skill`: a guide for coding agents, in the form of a SKILL.md."""

from __future__ import annotations

from dataclasses import dataclass

from konstruct.core.document import Block, Paragraph, Style
from konstruct.core.result import Result

_GUIDE = """\
---
name: konstruct
description: Checks what an edit to a dbt project does to the meaning of its numbers. Use it before and after \
editing a model, macro, seed or YAML file, and when asked what a metric means or where a column comes from.
---

# Konstruct

Konstruct reads a dbt project's files and git history. Only the commands under "On the data" need a warehouse.
Every command here takes `--json`. Exit code 0 means passed, 1 means findings, and 2 means that nothing was checked.
The names below are examples: use the project's own.

If you have Konstruct's MCP tools, prefer them: they follow your edits by themselves. On the command line, build
first, and again after editing:

```sh
konstruct build --update --no-run-dbt
```

## Before you edit

```sh
konstruct list model                  # what there is
konstruct search lifetime value       # or find it by its words
konstruct describe orders             # its file, columns, row conditions and tests
konstruct impact stg_payments.amount  # the columns, tests, dashboards and terms that rest on it
konstruct trace orders.amount         # where it comes from
konstruct sensitivity                 # the columns that must not spread
```

## After you edit

```sh
konstruct gate              # must pass before you say that you are done
konstruct diff --base HEAD  # formulas and rows before and after, and the dbt command that rebuilds them
```

- Each finding comes with a fix. Make it in the SQL or YAML, and run the gate again.
- A refactor should show no column or row changing meaning. If the diff shows one, it is not a refactor.
- A pass means that nothing broke and no approved or pinned meaning moved. Read the diff for the rest, and report it.
- Unknown is not unchanged. Pass on every notice. `konstruct doctor` says what could not be read, and the remedy.

## When asked about a number

```sh
konstruct define lifetime value                # the agreed wording, owner, columns and required filters
konstruct explain customer_ltv.lifetime_value  # the formula, down to source columns
konstruct english customer_ltv.lifetime_value  # the same in words
konstruct history orders.amount                # when it changed, and who approved it
```

Have Konstruct write the query where it can, since it applies the required filters and joins safely. Check any that you
write yourself:

```sh
konstruct compile "lifetime value" --by customer.first_name
konstruct check-sql "select sum(amount) as order_amount from orders"
```

Say so if a term is not approved. When an answer will be relied on, record what it rests on, and quote the citation:

```sh
konstruct receipt orders.amount --question "What did we sell in May?" --answer "1,672"
konstruct receipts check  # whether earlier answers still hold
```

## On the data

These commands read a DuckDB or Postgres warehouse, and never write to it. They mask sensitive values.

- `diff --effect` says how far your change moves the numbers.
- `why COLUMN KEY=VALUE` gives the source rows behind one value.
- `mutate` finds the mistakes that a model's tests would miss, and suggests tests.

## Leave these to a person

Each can make a check pass without making the change right, or lets the project's code run. Stop, show the finding,
and name the owner if it has one. Do one only when the person tells you to.

- Changing a term's `approved` date or `status`, or deleting the term.
- Adding a waiver to konstruct.toml, or skipping the commit hooks.
- `konstruct lock --update`, or anything else that changes konstruct.lock. `konstruct lock --check` only reads.
- Taking away a mark of sensitivity, changing `[sensitivity]` in konstruct.toml, or rewriting laws.json.
- `konstruct receipts retire ID`, or editing a receipt.
- `konstruct trust`."""


@dataclass
class Skill(Result):
    guide: str = _GUIDE

    def view(self) -> list[Block]:
        return [Paragraph(self.guide)]

    def text(self, style: Style | None = None) -> str:
        """It is Markdown already, so a terminal must not wrap it."""
        return self.guide

    def markdown(self) -> str:
        return self.guide
