"""The laws of `world_diff`, on the worlds of randomly edited shops."""

import json
import random
from itertools import combinations
from operator import attrgetter

import pytest

from konstruct import FormatError
from konstruct.analysis.timeline.facts import world_of
from konstruct.engine.edition import open_edition
from konstruct.engine.workspace import open_workspace
from konstruct.semantics.world_facts import World, world_diff
from tests.business.test_timeline import CUSTOMERS, LAYER, LTV, PAYMENTS, extract

EDITS = [
    extract,
    lambda shop: shop.edit(CUSTOMERS, "count(*)", "count(order_id)"),
    lambda shop: shop.edit(CUSTOMERS, "c.last_name", "c.last_name as surname"),
    lambda shop: shop.edit(CUSTOMERS, "as number_of_orders,", "as order_count,"),
    lambda shop: shop.edit(CUSTOMERS, "left join ordering", "join ordering"),
    lambda shop: shop.edit("macros/in_dollars.sql", "100", "1000"),
    lambda shop: shop.append(PAYMENTS, "where amount > 0"),
    lambda shop: shop.edit("definitions.yml", LTV, "Worth"),
    lambda shop: shop.edit("definitions.yml", "name: Customer\n", "name: Client\n"),
    lambda shop: shop.edit("definitions.yml", "Finance", "Sales"),
    lambda shop: shop.edit("definitions.yml", "'returned'", "'placed'"),
    lambda shop: shop.write({"models/marts/orders.yml": None}),
    lambda shop: shop.write({"models/layer.yml": LAYER}),
    lambda shop: shop.write({"models/marts/customer_ltv.sql": "select from from"}),
]


place = attrgetter("kind", "name", "status")


def assert_laws(worlds):
    statuses = set()
    for world in worlds:
        assert world_diff(world, World.from_dict(json.loads(json.dumps(world.to_dict())))) == []
    for a, b in combinations(worlds, 2):
        forth, back = world_diff(a, b), world_diff(b, a)
        assert sorted(back, key=place) == sorted((change.mirrored() for change in forth), key=place)
        assert all(c.english and c.mirrored().mirrored() == c for c in forth)
        statuses.update(change.status for change in forth)
    assert statuses == {"added", "removed", "renamed", "changed"}


def test_the_laws_hold_between_edited_projects(shop):
    chance, worlds = random.Random(8), [World()]
    for _ in range(14):
        for edit in chance.sample(EDITS, chance.randint(0, 5)):
            edit(shop)
        with open_edition(open_workspace(shop.root)) as edition:
            worlds.append(world_of(edition))
        shop.git("checkout", ".")
        shop.git("clean", "-fdq")
    assert_laws(worlds)


def test_the_laws_hold_where_signatures_collide():
    chance = random.Random(8)

    def metrics():
        names = chance.sample("abcdef", chance.randint(0, 5))
        return {name: {"formula": chance.choice("xyz"), "owner": chance.choice(["Sales", None])} for name in names}

    assert_laws([World(metrics=metrics()) for _ in range(40)])


def test_a_rename_needs_exactly_one_on_each_side():
    def statuses(*new):
        changes = world_diff(World(metrics={"a": {"formula": "x"}}), World(metrics={n: {"formula": "x"} for n in new}))
        return [change.status for change in changes]

    assert statuses("b") == ["renamed"] and statuses("b", "c") == ["removed", "added", "added"]


def test_a_newer_format_is_refused():
    with pytest.raises(FormatError):
        World.from_dict({"format_version": 2})
