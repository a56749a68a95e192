"""Search by keyword and by meaning, and `similar`."""

import pytest

from konstruct import Graph, Node, QueryError, SearchResult
from konstruct.analysis import search as keyword
from konstruct.analysis import semantic
from konstruct.semantics.declared import DBT, Declared, DeclaredMetric

MODES = pytest.mark.parametrize("search", [keyword.search, semantic.search], ids=["keyword", "semantic"])


def graph_of(*columns, **described):
    graph = Graph()
    model = graph.add_node(Node("model.p.m", "model", "m"))
    for name, description in (dict.fromkeys(columns) | described).items():
        graph.add_column(model, name, description=description)
    return graph


def names(result):
    return [item.name for item in result.results]


def labels(result):
    return [item.label for item in result.results]


@pytest.fixture
def project(shop):
    shop.graph()
    return shop.project


@MODES
def test_a_name_counts_for_more_than_a_description(search):
    long = "the_fee_that_one_branch_charged_late_last_year_in_cents"
    assert names(search(graph_of(long, "town", x="A fee."), "fee", 2)) == [long, "x"]


@MODES
def test_a_rare_word_counts_for_more_and_both_for_most(search):
    graph = graph_of("loan_x", "loan_y", "loan_z", "fine_x", "fine_loan_x")
    assert names(search(graph, "loan fine"))[:2] == ["fine_loan_x", "fine_x"]


@MODES
@pytest.mark.parametrize("text", ["late fee", "late"])
def test_a_term_ranks_above_a_column_with_its_words(search, text):
    graph = graph_of("late_fee")
    graph.add_node(Node("term.late_fee", "term", "Late fee", attrs={"status": "retired"}))
    assert names(search(graph, text, 2)) == ["Late fee", "late_fee"]


@MODES
@pytest.mark.parametrize("text", ["fees", "FEES", '"fees"', "m.fees", "model.p.m#fees"])
def test_an_exact_name_is_first(search, text):
    graph = graph_of("fee", "fees_fees", "fees")
    graph.add_node(Node("term.fee", "term", "Fee"))
    assert names(search(graph, text))[0] == "fees"


@MODES
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("categories", "category_id"),
        ("category", "allCategories"),
        ("person", "people_met"),
        ("numero", "número_de_pedido"),
        ("GRÖSSE", "größe_cm"),
        ("выручка", "выручка_итого"),
        ("売上", "月間売上合計"),
        ("매출", "월_매출"),
        ("राजस्व", "कुल_राजस्व"),
        ("line 2", "address_line2"),
    ],
)
def test_words_are_found_in_any_form_and_script(search, text, name):
    result = search(graph_of("town", "顧客", name), text, kinds=["column"])
    assert (names(result), result.corrections) == ([name], {})


@MODES
def test_a_slip_is_corrected_and_said(search):
    graph = graph_of("customer_id", "post_id", "member_town")
    for typed, meant in {"custmer": "customer", "cutsomer": "customer", "twon": "town", "memb": "member"}.items():
        result = search(graph, typed)
        assert meant in names(result)[0] and f"Read '{typed}' as '{meant}'" in result.text()
    for other in ("cost", "port", "xyzzy", "%*("):
        assert search(graph, other).results == []


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("revenue", "sales_total"),
        ("client transactions", "cust_txn"),
        ("qty", "quantity_sold"),
        ("net promoter score", "nps"),
        ("cogs", "cost_of_goods_sold"),
        ("los", "length_of_stay"),
        ("per member per month", "pmpm"),
        ("shipping", "shipped_on"),
        ("zipcode", "zip_code"),
        ("zipcode", "postal_code"),
        ("life time", "lifetime"),
        ("surname", "last_name"),
    ],
)
def test_by_meaning(text, name):
    assert names(semantic.search(graph_of("town", "loan_id", name), text))[0] == name


def test_keywords_do_not_go_through_synonyms():
    assert keyword.search(graph_of("sales"), "revenue").results == []


def test_matched_says_what_a_match_rests_on(repo):
    repo.models(
        a="select loan_id, fee as x, case when days > 9 then 'overrun' end as y from @loans",
        b="select x as z, y as w from @a",
    ).graph()

    def matched(text):
        return {item.label: item.matched for item in repo.project.search(text, mode="semantic").results}

    assert matched("fee") == {"loans.fee": "words", "a.x": "lineage", "b.z": "lineage", "loans": "structure"}
    assert matched("overrun") == {"a.y": "formula", "b.w": "formula"}


def test_the_shop(project):
    found = project.search("lifetime value", kinds=["column"])
    assert isinstance(found, SearchResult) and found.results[0].matched is None
    assert labels(found)[:2] == ["customer_ltv.lifetime_value", "customers.customer_lifetime_value"]
    assert labels(project.search("LTV", 1)) == ["Customer lifetime value"]
    assert labels(project.search("revenue", mode="semantic"))[0] == "Net sales"
    assert "orders.amount" in labels(project.search("net sales", 3, mode="semantic"))
    assert labels(project.search("payment amount", mode="semantic"))[0].endswith("_payments.amount")


@pytest.mark.parametrize("mode", ["keyword", "semantic"])
def test_a_limit_or_a_kind_only_cuts_the_list(project, mode):
    whole = project.search("order amount", 100, mode=mode).results
    scores = [item.score for item in whole]
    assert scores == sorted(scores, reverse=True) and scores[-1] > 0
    assert project.search("order amount", 3, mode=mode).results == whole[:3]
    assert project.search("order amount", 100, ["Models"], mode).results == [i for i in whole if i.kind == "model"]


def test_similar_sees_one_formula_through_other_models_and_names(repo):
    repo.models(
        renamed="select member_id as who, fee as x from @loans",
        a="select member_id, sum(fee * 2) as takings from @loans group by 1",
        b="select who, sum(2 * x) as zork from @renamed group by 1",
        c="select member_id, max(days) as longest, sum(fee * 3) as thrice from @loans group by 1",
    ).graph()
    result = repo.project.similar("a.takings")
    assert (result.node.label, labels(result)[0], result.results[0].matched) == ("a.takings", "b.zork", "formula")
    assert "c.thrice" in labels(result) and not {"a.takings", "members.town"} & set(labels(result))


def test_similar_on_the_shop(project):
    assert labels(project.similar("customers.customer_lifetime_value", 1)) == ["customer_ltv.lifetime_value"]
    siblings = {"orders.credit_card_amount", "orders.bank_transfer_amount"}
    assert set(labels(project.similar("orders.voucher_amount", 2))) == siblings
    assert labels(project.similar("orders", 1, ["seed"])) == ["raw_orders"]
    for node in project.graph.nodes.values():
        assert all(0 < item.score <= 1 and item.id != node.id for item in project.similar(node.id).results)


def test_a_cycle_and_an_empty_graph():
    graph = graph_of("fee", "fine")
    graph.add_edge("model.p.m#fee", "model.p.m#fine", "derived_from", transform="direct")
    graph.add_edge("model.p.m#fine", "model.p.m#fee", "derived_from", transform="direct")
    assert names(semantic.similar(graph, "m.fee"))[0] == "fine"
    assert semantic.search(Graph(), "fee").results == keyword.search(Graph(), "fee").results == []


def test_bad_input(shop, project):
    for args, said in [
        (["search", " "], "is empty"),
        (["search", "x" * 2001], "2,000 characters"),
        (["search", "x", "--mode", "fuzzy"], "keyword and semantic"),
        (["search", "x", "--kind", "colum"], "'colum' is not a kind"),
        (["search", "x", "--mode", "semantic", "-n", "0"], "1 or more"),
        (["similar", "orders", "-n", "-1"], "1 or more"),
        (["similar", "ordrs"], "Did you mean orders"),
        (["query", ""], "question is empty"),
        (["query", "orders", "--depth", "-1"], "negative"),
    ]:
        result = shop.cli(*args)
        assert (result.exit_code, said in result.stderr) == (2, True), args
    with pytest.raises(QueryError):
        project.search("x", limit=0)
    assert not (shop.root / "konstruct-out/vectors.bin").exists()


def test_the_command_line(shop, project):
    found = shop.json("search", "order", "amount", "-k", "column", "-n", "1", "--mode", "semantic")
    assert (found["query"], [item["label"] for item in found["results"]]) == ("order amount", ["orders.amount"])
    assert "Nothing matches 'xyzzy'" in shop.cli("search", "xyzzy").stdout
    assert "stg_orders" in shop.cli("similar", "orders").stdout


def test_a_declared_metric_names_its_column(repo):
    repo.models(
        orders="select fee as price, fee as tax_paid, member_id as ordered_at, loan_id as opened_date from @loans"
    )
    graph = repo.graph()
    metric = DeclaredMetric("revenue", DBT, relation="model.p.orders", columns=["model.p.orders#price"])
    Declared(metrics=[metric]).keep_in(graph)
    for find in (keyword.search, semantic.search):
        assert find(graph, "revenue").results[0].label == "orders.price"
    assert semantic.search(graph, "order date").results[0].label == "orders.ordered_at"
