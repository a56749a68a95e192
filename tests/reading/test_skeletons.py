"""Lifting the text out of a template must not change its output. Jinja is the oracle."""

import random

from konstruct.inputs.jinja import limits, sandbox, skeletons

TEXTS = ["", " ", "\n", " a \n", "\n\n b", "'", '"', "} ", "-- c\n", "é"]
TAGS = [
    "{{L 'x y' R}}", '{{L "}}" ~ \'"\' R}}', r"{{L 'a\n' R}}", "{#L it's {{ R#}", "{%L set v = 'p' ~ 'q' R%}{{ v }}",
    "{{L {'k': {'j': 'v'} }['k']['j'] R}}", "{{L 'two\nlines' R}}", "{{L 'a' if 'b' in 'abc' else 'c' R}}", "{{L 3 - 1 R}}",
]  # fmt: skip
PAIRS = [
    ("{%L if 'x' R%}", "{%L endif R%}"),
    ("{%L for c in 'ab' R%}", "{%L endfor R%}"),
    ("{%L set s R%}", "{%L endset R%}{{ s }}"),
]


def template(rng, depth=0):
    parts = []
    for _ in range(rng.randrange(4)):
        opening, closing = rng.choice(PAIRS)
        parts += [
            rng.choice(TEXTS),
            rng.choice(TAGS) if depth > 1 or rng.random() < 0.6 else opening + template(rng, depth + 1) + closing,
        ]
    return "".join(
        rng.choice(["", "-"]) if letter in "LR" else letter for letter in "".join([*parts, rng.choice(TEXTS)])
    )


def test_a_lifted_template_gives_the_same_output():
    rng = random.Random(0)
    for _ in range(400):
        source = template(rng)
        skeleton, constants = skeletons.lifted(source)
        with limits.limited():
            assert (
                sandbox.run(sandbox.template(skeleton), {}, constants)[0]
                == sandbox.run(sandbox.template(source), {})[0]
            ), source


def test_what_cannot_be_lifted_still_renders(repo):
    repo.models(raw="select '{% raw %}{{ a }}{% endraw %}' as x", joined="select '{{ 'a' 'b' }}' as x")
    assert (repo.formula("raw.x"), repo.formula("joined.x")) == ("'{{ a }}'", "'ab'")
