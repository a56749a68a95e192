import os
import shutil
import sys
from contextlib import contextmanager

import mcp
import pytest
from anyio.from_thread import start_blocking_portal

from konstruct.interfaces.demo import example_folder
from tests.repo import Repo


class Agent:
    """The SDK's client, talking over stdio to a real `konstruct mcp`. It checks each answer against its schema."""

    def __init__(self, portal, client, repo):
        self.portal, self.client, self.repo = portal, client, repo
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}

    def call(self, tool, /, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def ask(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def refused(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error
        assert result.structured_content["error"] in result.content[0].text
        return result.structured_content


@contextmanager
def connected(repo, home, *options):
    env = {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "DO_NOT_TRACK": "1"}
    env |= {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    command = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "konstruct", "mcp", *options], cwd=repo.root, env=env
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(mcp.Client(command)) as client:
        yield Agent(portal, client, repo)


@pytest.fixture(scope="package")
def shared_agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(example_folder(), folder / "shop")
    with pytest.MonkeyPatch.context() as patch:
        # This is set up before any test's private home, perhaps under a git hook.
        for name in [name for name in os.environ if name.startswith("GIT_")]:
            patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        repo = Repo.create(folder / "shop").commit()
        repo.git("tag", "start")
    with connected(repo, folder) as agent:
        yield agent


@pytest.fixture
def agent(shared_agent):
    """One server for every test, on the example shop as first committed."""
    shared_agent.repo.git("reset", "-q", "--hard", "start")
    shared_agent.repo.git("clean", "-qfdx")
    return shared_agent
