"""A small project whose totals are kept from its seeds to its marts."""

from konstruct import Project

TESTS = """\
models:
  - name: stg_shops
    columns:
      - {name: shop_id, data_tests: [unique]}
  - name: stg_sales
    columns:
      - name: shop_id
        data_tests:
          - not_null
          - relationships: {to: ref('stg_shops'), field: shop_id}
"""
FILES = {
    "seeds/loans.csv": None,
    "seeds/members.csv": None,
    "seeds/sales.csv": "sale_id,shop_id,sold_on,state,cents\n"
    "1,1,2026-01-01,paid,100\n2,2,2026-01-01,open,250\n3,2,2026-01-02,paid,70\n4,1,2026-01-02,paid,\n",
    "seeds/refunds.csv": "refund_id,made_on,cents\n1,2026-01-02,30\n",
    "seeds/shops.csv": "shop_id,town\n1,Ash\n2,Oak\n",
    "seeds/staff.csv": "shop_id,name\n1,Al\n1,Bo\n",
    "macros/units.sql": "{% macro units(x) %}{{ x }} * 0.01{% endmacro %}",
    "models/tests.yml": TESTS,
}
MODELS = {
    "stg_shops": "select shop_id, town from @shops",
    "stg_sales": "select sale_id, shop_id, sold_on, state, {{ units('cents') }} as amount from @sales",
    "sold": "select s.sold_on, s.state, h.town, s.amount\nfrom @stg_sales s\njoin @stg_shops h on h.shop_id = s.shop_id",
    "daily": "select sold_on, sum(amount) as revenue from @sold where state = 'paid' group by 1",
    "ledger": "select sold_on as booked_on, amount from @sold union all select made_on, -cents * 0.01 from @refunds",
}


def write(repo):
    return repo.write(FILES).models(**MODELS)


def confirmed(repo, warehouse):
    """Built, with its laws checked and committed."""
    laws = Project(warehouse.build(repo).root).laws(confirm=True, warehouse=warehouse.address)
    assert all(law.always_held for law in laws.laws), laws
    return repo.commit()
