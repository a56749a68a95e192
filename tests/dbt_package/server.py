"""Runs dbt commands, one JSON list of arguments to a line, in one process: importing dbt is most of a small run."""

import io
import json
import sys
from contextlib import redirect_stdout

from dbt.cli.main import dbtRunner

for line in sys.stdin:
    with redirect_stdout(io.StringIO()) as output:
        done = dbtRunner().invoke(["--no-use-colors", "--log-level-file=none", "--no-write-json", *json.loads(line)])
    ran = [each for each in getattr(done.result, "results", []) if hasattr(each, "node")]
    results = {each.node.name: (str(each.status), each.message or "") for each in ran}
    print(json.dumps([done.success, output.getvalue() + str(done.exception or ""), results]), flush=True)
