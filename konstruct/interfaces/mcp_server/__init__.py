"""`konstruct mcp`: the command table, served to coding agents over stdio."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path


def serve(path: str | Path = ".", tools: Sequence[str] = ()) -> None:
    """Serves the project at `path` until stdin closes. `tools` names sets or single tools, or `all`."""
    # The process that runs the tools imports this package too, and has no use for the SDK.
    from konstruct.interfaces.mcp_server import server

    server.run(Path(path).resolve(), tools)
