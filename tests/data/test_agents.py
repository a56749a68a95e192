"""The data commands as MCP tools, over stdio."""

from tests.agents.conftest import connected

TESTS = "models: [{name: fees, columns: [{name: member_id, data_tests: [unique]}]}]"


def test_each_tool_reads_the_warehouse_that_the_server_was_given(repo, warehouse, private_home):
    repo.models(fees="select member_id, sum(fee) as fee from @loans group by 1").write({"models/s.yml": TESTS})
    warehouse.build(repo).commit().git("tag", "start")
    with connected(repo, private_home, "--warehouse", warehouse.address) as agent:
        assert agent.ask("why", column="fees.fee", where={"member_id": "1"})["value"] in (2, "2")
        assert agent.ask("verify")["passed"]
        assert {law["status"] for law in agent.ask("laws", confirm=True)["laws"]} == {"holds"}
        assert agent.ask("mutate")["models"][0]["mutants"]
        repo.edit("models/fees.sql", "sum(fee)", "sum(fee) * 2").commit()
        (change,) = agent.ask("definition_effect", since="start")["changes"]
        assert change["effect"]["columns"]
        assert "rises 100" in agent.ask("timeline_effect", since="start")["release_notes"][0]
        assert "rises 100" in str(agent.ask("diff", base="start", effect=True)["effect"])
        assert "may not set" in agent.refused("verify", warehouse="other.duckdb")["error"]
    assert repo.git("status", "--porcelain") == ""
