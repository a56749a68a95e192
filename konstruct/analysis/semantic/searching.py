"""Search by meaning: each word counts for the best that a node has of it, as written or in any other way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from konstruct.analysis.search import ranking
from konstruct.analysis.search.ranking import Evidence, Finding
from konstruct.analysis.search.results import SearchResult
from konstruct.analysis.search.text import STOP_WORDS, meant_by, spelling, telling, tokens
from konstruct.analysis.semantic.features import idea, initials
from konstruct.analysis.semantic.index import VectorIndex, vector_index
from konstruct.analysis.semantic.senses import near_senses, rephrased, senses, senses_of
from konstruct.core.graph import Graph

# What a sense counts for in each part, and what a match there rests on. A name's word as written counts for 1.
_PARTS = {
    "names": (0.9, "words"),
    "owners": (ranking.OWNER, "words"),
    "descriptions": (ranking.DESCRIPTION, "words"),
    "formulas": (0.34, "formula"),
    "lineage": (0.38, "lineage"),
    "columns": (0.2, "structure"),
}
_NEAR = 0.55  # a word that is only near in meaning
_INITIALS = 0.7
_SAME_IDEA = 0.3  # of the way to a score of 1, for a name that means just what was asked
_SAME_LABEL = 0.88  # for a column that means it together with its relation, as `payment amount` may
_MOST_LABELS = 300
_LAYERS = frozenset(senses("stg staging int base raw src fct fact dim mart core"))
_REPEAT = 0.9  # for each better result with the same name, so that copies of one column do not fill the page


def search(
    graph: Graph,
    text: str,
    limit: int = 20,
    kinds: Sequence[str] | None = None,
    out_dir: str | Path | None = None,
    *,
    write: bool = True,
) -> SearchResult:
    """The nodes that match `text` by name or by meaning, best first, each with what its match rests on most."""
    asked, wanted = ranking.checked_text(text), ranking.checked_kinds(limit, kinds)
    index = vector_index(graph, out_dir, write=write)
    typed = tokens(rephrased(asked))
    corrections = _corrections(index, typed)
    said = [part for word in typed for part in corrections.get(word, word).split()]
    evidence = [Evidence.of(findings, len(graph.nodes)) for findings in _findings(index, said).values()]
    scores, standing = ranking.scores_of(graph, evidence), ranking.standings(graph)
    meant = " ".join(said)
    for place in scores.keys() & _spelt(index, idea(meant)):
        scores[place] += _SAME_IDEA * (standing[place] - scores[place])
    for place in ranking.best_of(graph, scores, _MOST_LABELS, ["column"]):
        if _is_label_of(graph, place, set(senses(meant))):
            scores[place] = max(scores[place], _SAME_LABEL * standing[place])
    exact = ranking.put_first(graph, scores, asked, _spelt(index, f"={spelling(asked)}"))
    _spread(graph, scores, exact)
    items = [
        ranking.scored_item(graph, place, scores[place], "words" if place in exact else _rests_on(evidence, place))
        for place in ranking.best_of(graph, scores, limit, wanted)
    ]
    return SearchResult(text, items, {} if exact else corrections)


def _spelt(index: VectorIndex, feature: str) -> list[int]:
    return [place for _, places in index.parts["spellings"].holders(feature) for place in places]


def _is_label_of(graph: Graph, place: int, meant: set[str]) -> bool:
    column = ranking.nodes_of(graph)[place]
    own, owner = set(senses(column.name)), graph.parent_of(column)
    # What comes before a double underscore is a package or a source.
    return owner is not None and own < meant == own | (set(senses(owner.name.rpartition("__")[2])) - _LAYERS)


def _is_held(index: VectorIndex, sense: str) -> bool:
    return any(sense in index.parts[part].features for part in _PARTS)


def _corrections(index: VectorIndex, typed: Sequence[str]) -> dict[str, str]:
    """Only a word that means nothing here, nor in the tables of synonyms, is a slip, or two run together."""

    def is_known(word: str) -> bool:
        return any(_is_held(index, sense) or sense in near_senses() for sense in senses_of(word))

    spellings, found = index.parts["spellings"].features, {}
    for word in set(typed) - STOP_WORDS:
        if is_known(word) or any(f"{mark}{word}" in spellings for mark in ("", "+", "^")):
            continue
        halves = ((word[:cut], word[cut:]) for cut in range(3, len(word) - 2))
        pairs = (" ".join(pair) for pair in halves if all(map(is_known, pair)))
        if meant := meant_by(word, spellings) or next(pairs, None):
            found[word] = meant
    return dict(sorted(found.items()))


def _findings(index: VectorIndex, said: Sequence[str]) -> dict[str, list[Finding]]:
    """Everywhere that each sense of the search is found."""
    found: dict[str, list[Finding]] = defaultdict(list)

    def written(words: Sequence[str], part: str, feature: str, worth: float) -> None:
        holders = index.parts[part].holders(feature)
        for sense in (sense for word in words if word in meaningful for sense in senses_of(word)):
            found[sense] += [(worth * strength, "words", places) for strength, places in holders]

    meaningful = dict.fromkeys(telling(said))
    for sense in dict.fromkeys(sense for word in meaningful for sense in senses_of(word)):
        found[sense] += _by_meaning(index, sense)
    for word in meaningful:
        written([word], "spellings", word, 1.0)
        written([word], "spellings", f"+{word}", _PARTS["names"][0])
        # A word with a known meaning is some name's initials only by chance.
        if senses_of(word) == (word,) and word not in near_senses():
            written([word], "spellings", f"^{word}", _INITIALS)
    for run in (said[start : start + size] for size in (2, 3, 4, 5) for start in range(len(said) - size + 1)):
        if len(run) == 2:
            written(run, "spellings", "".join(run), _PARTS["names"][0])
        elif run[-1] in meaningful and len(telling(run)) > 1 and (short := initials(run)) not in STOP_WORDS:
            written(run, "spellings", short, _INITIALS)
    return found


def _by_meaning(index: VectorIndex, sense: str) -> Iterator[Finding]:
    for other, closeness in ((sense, 1.0), *((near, _NEAR) for near in sorted(near_senses().get(sense, ())))):
        for part, (worth, rests_on) in _PARTS.items():
            for strength, places in index.parts[part].holders(other):
                yield closeness * worth * strength, rests_on, places


def _spread(graph: Graph, scores: dict[int, float], exact: set[int]) -> None:
    nodes, seen = ranking.nodes_of(graph), dict[str, float]()
    for place in sorted(sorted(scores), key=scores.__getitem__, reverse=True):
        node = nodes[place]
        if node.kind == "column" and place not in exact:
            left = seen.get(node.name, 1.0)
            scores[place] *= left
            seen[node.name] = max(left * _REPEAT, 0.6)


def _rests_on(evidence: Sequence[Evidence], place: int) -> str:
    shares: dict[str, float] = defaultdict(float)
    for word in evidence:
        strength, rests_on = word.best.get(place, (0.0, "words"))
        shares[rests_on] += word.weight * strength
    return max(shares, key=shares.__getitem__)
