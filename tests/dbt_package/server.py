"""Runs dbt commands, one JSON list of arguments to a line. It imports dbt and parses once, as those take the time."""

import io
import json
import sys
from contextlib import redirect_stdout

from dbt.cli.main import dbtRunner

QUIETLY = ["--no-use-colors", "--log-level-file=none", "--no-write-json"]

manifest = None
for arguments in map(json.loads, sys.stdin):
    with redirect_stdout(io.StringIO()) as output:
        if manifest is None and arguments != ["deps"]:
            manifest = dbtRunner().invoke([*QUIETLY, "parse"]).result
        done = dbtRunner(manifest).invoke([*QUIETLY, *arguments])
    ran = [each for each in getattr(done.result, "results", []) if hasattr(each, "node")]
    results = {each.node.name: (str(each.status), each.message or "") for each in ran}
    print(json.dumps([done.success, output.getvalue() + str(done.exception or ""), results]), flush=True)
