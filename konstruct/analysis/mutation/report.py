"""Mutation testing for a reader: the survivors that reach furthest, then the scores, then what was left out."""

from __future__ import annotations

from konstruct.analysis.mutation.results import ROW_COUNT, STATUSES, ModelMutation, MutantResult, MutationTesting
from konstruct.core.document import Block, Code, Heading, Paragraph, Span, Table, Text, Tone, dim, name, section
from konstruct.core.errors import located
from konstruct.core.names import counted, cut, joined, where_they_differ

NOTHING_TO_MUTATE = "nothing in the SQL for these operators to change"
_MOST_SHOWN = 10


def view(result: MutationTesting, *, in_full: bool = False) -> list[Block]:
    survivors = [(model, survivor) for model in result.checked for survivor in model.survivors]
    survivors.sort(key=lambda pair: -pair[1].reach)
    shown = survivors if in_full or len(result.checked) == 1 else survivors[:_MOST_SHOWN]
    tone: Tone = "warning" if survivors or result.score is None else "good"
    blocks: list[Block] = [Paragraph(Span(result.summary(), tone))]
    for number, (model, survivor) in enumerate(shown, 1):
        blocks += _survivor(number, model, survivor)
    if rest := len(survivors) - len(shown):
        advice = "MUTATION.md and --json have them all; --model shows one model's."
        blocks.append(Paragraph(f"{counted(rest, 'more survivor')}. {advice}"))
    if result.checked:
        rows: list[list[Text]] = [
            [name(m.label), _percent(m.score), *(str(m.count(status)) for status in STATUSES), *_sizes(m)]
            for m in result.checked
        ]
        blocks += [Heading("Scores", 3), Table(["model", "score", *STATUSES, "mutants", "tests", "rows"], rows)]
    if in_full and (columns := _column_scores(result)):
        blocks += [Heading("Scores by column", 3), Table(["model", "column", "score", "killed", "survived"], columns)]
    blocks += _left_out(result, in_full=in_full)
    settings = f"On {result.warehouse}, with seed {result.seed} and at most {result.max_rows:,} rows of each input."
    meaning = " An equivalent mutant gave the same output on this data, and does not count."
    return [*blocks, Paragraph(dim(settings + meaning * bool(result.totals()["equivalent"])))]


def _percent(score: float | None) -> str:
    return "-" if score is None else f"{score:.0%}"


def _sizes(model: ModelMutation) -> list[str]:
    used = sum(test.state == "used" for test in model.tests)
    return [f"{len(model.mutants)} of {model.sites}", str(used), f"{model.rows:,}" + " (sample)" * model.is_sampled]


def _survivor(number: int, model: ModelMutation, survivor: MutantResult) -> list[Block]:
    mutant = survivor.mutant
    inside = f", in {mutant.scope or mutant.column}" if mutant.scope or mutant.column else ""
    place = dim(f"({located(model.path, survivor.line)}{inside})")
    before, after = where_they_differ(" ".join(mutant.before.split()), " ".join(mutant.after.split()), 200)
    changes = [f"the row count, from {model.rows:,} to {survivor.rows:,}"] * (ROW_COUNT in survivor.changed)
    changes = [*(column for column in survivor.changed if column != ROW_COUNT), *changes]
    effect = f"It changes {joined(changes, 5)}"
    effect += f", and reaches {counted(survivor.reach, 'node')} downstream." if survivor.reach else "."
    effect += f" It only draws a warning from {joined(survivor.warned_by)}." if survivor.warned_by else ""
    blocks: list[Block] = [
        Heading([f"{number}. ", name(model.label), f": {mutant.description} ", place], 3),
        Code(f"- {before}" + (f"\n+ {after}" if after else ""), "diff"),
        Paragraph(effect),
    ]
    for suggestion in survivor.suggestions:
        if suggestion.yaml:
            advice = Paragraph(f"{suggestion.reason} Add this to {suggestion.where}:")
            blocks += [advice, Code(suggestion.yaml.rstrip(), "yaml")]
        else:
            blocks.append(Paragraph(suggestion.reason))
    if survivor.no_suggestion:
        blocks.append(Paragraph(f"No test is suggested: {survivor.no_suggestion}."))
    return blocks


def _column_scores(result: MutationTesting) -> list[list[Text]]:
    return [
        [name(model.label), name(column), _percent(score.score), str(score.killed), str(score.survived)]
        for model in result.checked
        for column, score in model.columns().items()
    ]


def _left_out(result: MutationTesting, *, in_full: bool) -> list[Block]:
    mutants = [(model, found) for model in result.checked for found in model.mutants]
    later: list[Text] = [
        [name(model.label), f": {found.mutant.description}, by {joined(found.killed_by, 2)}"]
        for model, found in mutants
        if found.killed_downstream
    ]
    unused: list[Text] = [
        [name(test.name), f" on {model.label}: {test.state}" + f" ({cut(test.reason or '', 200)})" * bool(test.reason)]
        for model in result.checked
        for test in model.tests
        if test.state != "used"
    ]
    varying: list[Text] = [[name(m.label), f": {joined(m.varying)}"] for m in result.checked if m.varying]
    invalid: list[Text] = [
        [name(model.label), f": {found.mutant.description} ({cut(found.error or '', 200)})"]
        for model, found in mutants
        if found.status == "invalid" and in_full
    ]
    by_reason: dict[str, list[str]] = {}
    for model in result.models:
        if model.skipped:
            by_reason.setdefault(model.skipped, []).append(model.label)
    skipped: list[Text] = [
        [joined(labels, len(labels) if in_full else 8), f": {why}"] for why, labels in by_reason.items()
    ]
    return [
        *section("Caught only downstream", later),
        *section("Tests that were not used", unused),
        *section("Outputs that vary by themselves, and were not compared", varying),
        *section("Mutants that do not run", invalid),
        *section("Skipped", skipped),
    ]
