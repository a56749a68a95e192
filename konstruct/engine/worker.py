"""Runs dbt in a process of its own.

This file is run by the interpreter that has the user's dbt, where Konstruct may not be installed, so it imports
nothing from Konstruct. dbt keeps global state and holds DuckDB's lock until its process ends.

Usage: python worker.py RESULT_FILE COMMAND [ARGUMENT ...]
"""

import json
import sys


def run(command: str, arguments: list[str]) -> str:
    """What went wrong, or nothing."""
    try:
        from dbt.cli.main import dbtRunner
    except ImportError:
        return f"dbt is not installed for {sys.executable}"
    words = [command]
    if command == "catalog":
        from importlib.metadata import version

        is_first_generation = version("dbt-core").startswith("1.")
        words = ["docs", "generate"] if is_first_generation else ["compile", "--write-catalog"]
    result = dbtRunner().invoke([*words, *arguments])
    return "" if result.success else str(result.exception or f"dbt {' '.join(words)} failed")


if __name__ == "__main__":
    # This folder's modules would hide dbt's own dependencies of the same names.
    del sys.path[0]
    problem = run(sys.argv[2], sys.argv[3:])
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump({"problem": problem}, file)
