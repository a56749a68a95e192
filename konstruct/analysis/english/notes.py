"""The lines about rows that have no formula: which relations are read, and how an incremental model keeps its rows."""

from __future__ import annotations

import re

from konstruct.analysis.english.clauses import UNMATCHED
from konstruct.analysis.english.naming import role_words

_INPUTS = {
    "FROM": "reads {}",
    "CROSS JOIN": "pairs each row with every row of {}",
    "SEMI JOIN": "keeps only rows that have a match in {}",
    "ANTI JOIN": "keeps only rows that have no match in {}",
    **{join: f"joins {{}}, {unmatched}" for join, unmatched in UNMATCHED.items()},
}
_SETTINGS = {
    "UNION ALL": "stacks {}, keeping duplicate rows",
    "UNIQUE_KEY": "matches new rows to stored ones by {}",
    "INCREMENTAL_STRATEGY": "stores new rows by the {} strategy",
    "MERGE_UPDATE_COLUMNS": "updates only {} in a stored row",
    "MERGE_EXCLUDE_COLUMNS": "updates everything but {} in a stored row",
    "EVENT_TIME": "dates each row by {}",
    "BATCH_SIZE": "loads rows one {} at a time",
    "LOOKBACK": "loads the {} batches before the latest again",
    "BEGIN": "loads rows from {} onwards",
    "STRATEGY": "finds changed rows by the {} strategy",
}
_CHOICES = {
    "AGGREGATE: all rows as one": "makes one row out of all rows",
    "HARD_DELETES: ignore": "leaves a row current when its source row is deleted",
    "HARD_DELETES: invalidate": "closes a row when its source row is deleted",
    "HARD_DELETES: new_record": "adds a row that records the deletion when a source row is deleted",
    "INVALIDATE_HARD_DELETES: true": "closes a row when its source row is deleted",
    "INVALIDATE_HARD_DELETES: false": "leaves a row current when its source row is deleted",
}
# Settings that hold SQL, which stays quoted.
_AROUND_SQL = {
    "INCREMENTAL_PREDICATES": "matches only stored rows where {}",
    "PREDICATES": "matches only stored rows where {}",
    "DBT_VALID_TO_CURRENT": "marks a current row as valid until {}",
}
_RELATION = re.compile(r'([\w.$"`-]+)(?:@(\d+))?')
_WORDS = re.compile(r'[\w.,:+" -]+')


def note(text: str) -> tuple[str, str]:
    """The wording, and any SQL to be quoted where it has a `{}`."""
    topic, _, value = text.partition(": ")
    if text in _CHOICES:
        return _CHOICES[text], ""
    if topic in _INPUTS and (relation := _RELATION.fullmatch(value)):
        name, role = relation.groups()
        return _INPUTS[topic].format(f"{role_words([role])} of {name}" if role else name), ""
    if topic in _SETTINGS and _WORDS.fullmatch(value):
        return _SETTINGS[topic].format(value), ""
    if value and (words := _SETTINGS.get(topic) or _AROUND_SQL.get(topic)):
        return words, value
    return "{}", text
