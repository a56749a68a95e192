"""The one way that Konstruct reads data: a single query at a time, under limits, with nothing written."""

from konstruct.sandbox.base import Column, Copy, Limits, Rows, Sandbox, SandboxError, StatementError, Unbuilt
from konstruct.sandbox.quoting import literal, quote

__all__ = [
    "Column", "Copy", "Limits", "Rows", "Sandbox", "SandboxError", "StatementError", "Unbuilt", "literal", "quote",
]  # fmt: skip
