"""Whose values no output may show. It errs towards hiding: that costs a reader less than a leak does."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.core.sql.disclosure import Clarity
from konstruct.engine.edition import Edition
from konstruct.engine.sensitive.flow import flow_of
from konstruct.engine.sensitive.lineage import upstream_of
from konstruct.engine.sensitive.marks import Column
from konstruct.engine.sensitive.spread import Spread

MASK = "***"


@dataclass(frozen=True)
class Hiding:
    columns: frozenset[Column] = field(default_factory=frozenset)  # names are in lower case, without quotes
    relations: frozenset[str] = field(default_factory=frozenset)  # those of which any column may be sensitive

    def hides(self, relation_id: str, name: str) -> bool:
        return relation_id in self.relations or (relation_id, _plain(name)) in self.columns

    def __bool__(self) -> bool:
        return bool(self.columns or self.relations)

    def __or__(self, other: Hiding) -> Hiding:
        return Hiding(self.columns | other.columns, self.relations | other.relations)


def hiding_of(edition: Edition) -> Hiding:
    spread, relations = Spread.of(edition), edition.directory.by_id
    hidden = [column for column, _ in spread.whole_flow.columns()]
    # A document that an address is taken out of holds it too, and so do its copies. Its other fields do not.
    holding = {
        column
        for marked in spread.marks.columns
        for column in upstream_of(marked, relations, spread.settings, Clarity.TRANSFORMED)
    }
    around = flow_of(edition, sorted(holding - spread.originals.keys()), spread.settings)
    hidden += [
        column for column, trails in around.columns() if any(t.clarity >= Clarity.TIDIED for t in trails.values())
    ]
    # An input that is marked as a whole does not say which of its columns is meant.
    whole = [
        key for key in spread.marks.relations if not spread.is_built(key) and key not in spread.whole_flow.relations
    ]
    unknown = edition.reading.downstream([*spread.whole_flow.uncertain, *around.uncertain, *whole])
    return Hiding(frozenset((key, _plain(name)) for key, name in hidden), frozenset(unknown))


def _plain(name: str) -> str:
    return name.strip('"').lower()
