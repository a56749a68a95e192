"""An erasure map, and how it reads."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from konstruct.core.document import Block, Heading, Paragraph, Span, Table, Text, dim, name, section
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result

if TYPE_CHECKING:
    from konstruct.analysis.erasure.lookups import Lookup

ACTIONS = ("delete", "full refresh", "rebuild", "none")


@dataclass
class ErasureKey(Record):
    """A column with the person's key, or with the key of something that the person owns."""

    column: str
    how: str  # key, copy, transformed, hashed or foreign key
    via: str | None = None  # the column that it was reached from
    entity: str | None = None
    condition: str | None = None  # SQL that finds the rows, with :key for the person's; None if none is known
    in_others_rows: bool = False  # as `referred_by` is: clear the value, and keep the row
    lookup: Lookup | None = field(default=None, repr=False)

    _unlisted = ("lookup",)


@dataclass
class Holding(Record):
    relation: str
    relation_id: str
    kind: str
    action: str  # one of ACTIONS
    keys: list[ErasureKey] = field(default_factory=list)  # none, for sensitive data that was copied without a key
    personal: list[str] = field(default_factory=list)  # its sensitive columns
    level: int = 0  # 0 for rows keyed by the person, 1 for those of something that the person owns, and so on
    path: list[str] = field(default_factory=list)


@dataclass
class ErasureMap(Result):
    subject: str
    key: str
    entity: str | None = None
    holdings: list[Holding] = field(default_factory=list)
    exposures: list[str] = field(default_factory=list)
    seconds: float = 0.0
    derived: list[Holding] = field(default_factory=list)  # stored, computed from those rows, with no key or mark
    uncertain: list[Holding] = field(default_factory=list)  # they read a holding, and their lineage is not known
    not_followed: list[str] = field(default_factory=list)  # where more of the person's rows may be
    cautions: list[str] = field(default_factory=list)  # why a condition may also find other people's rows
    warnings: list[str] = field(default_factory=list)  # files and packages that this checkout could not read

    def actions(self) -> dict[str, int]:
        counts = Counter(holding.action for holding in self.holdings)
        return {action: counts[action] for action in ACTIONS if counts[action]}

    def summary(self) -> str:
        actions = ", ".join(f"{count:,} {action}" for action, count in self.actions().items())
        holds = counted(len(self.holdings), "relation holds", "relations hold")
        unknown = f" {len(self.uncertain):,} more may." if self.uncertain else ""
        return f"{holds} the rows of one {self.entity or self.key}: {actions}.{unknown}"

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary(), "actions": self.actions()} | super().to_dict()

    def view(self) -> list[Block]:
        def actions(holdings: list[Holding]) -> list[Text]:
            return [[name(holding.relation), f": {holding.action}"] for holding in holdings]

        rows: list[list[Text]] = [
            [name(h.relation), h.action, _found_by(h), ", ".join(h.personal)] for h in self.holdings
        ]
        return [
            Heading(self.summary()),
            Table(["Relation", "Action", "Found by", "Sensitive"], rows),
            *section("May also find other people's rows", self.cautions),
            *section("May hold them: column lineage is not known", actions(self.uncertain)),
            *section("Computed from them, with no key", actions(self.derived)),
            *section("Not followed", self.not_followed),
            *section("Warnings", self.warnings),
            *section("Exposures", [name(exposure) for exposure in self.exposures]),
            Paragraph(
                dim("Delete from the bottom of the table up, then rebuild. --json has the SQL that finds the rows.")
            ),
        ]


def _found_by(holding: Holding) -> Text:
    def one(key: ErasureKey) -> str:
        notes = [key.how if holding.level == 0 else f"{key.how}, {key.entity}"]
        notes += ["in others' rows"] if key.in_others_rows else []
        return f"{key.column.removeprefix(holding.relation + '.')} ({', '.join(notes)})"

    return joined([one(key) for key in holding.keys], 3) or Span("no key", "warning")
