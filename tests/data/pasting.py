"""Does with a mutation run what a user would: pastes its suggestions, and writes a mutant into a model's file."""

import json
import re

import yaml


def entry(items, name):
    if not any(item["name"] == name for item in items):
        items.append({"name": name})
    return next(item for item in items if item["name"] == name)


def paste(document, suggestion, name):
    """Into a properties file's YAML. The test is called `name`, so that dbt's verdict on it can be found."""
    (test,) = yaml.safe_load(suggestion.yaml)
    if suggestion.test == "unit_test":
        document.setdefault("unit_tests", []).append(test | {"name": name})
        return
    kind, _, relation = suggestion.node_id.split(".")[:3]
    holder = entry(document.setdefault(f"{kind}s", []), relation)
    if suggestion.column:
        holder = entry(holder.setdefault("columns", []), suggestion.column)
    body = {} if isinstance(test, str) else test[suggestion.test]
    holder.setdefault(suggestion.key, []).append({suggestion.test: body | {"name": name}})


def in_full(model, survivor):
    """The suggestion with its YAML, which an earlier survivor may carry."""
    (own,) = survivor.suggestions
    given = [s for other in model.survivors for s in other.suggestions if s.yaml]
    if own.yaml:
        return [own]
    if own.test == "unit_test":
        return [s for s in given if s.test == "unit_test" and f" {yaml.safe_load(s.yaml)[0]['name']}," in own.reason]
    return [s for s in given if (s.test, s.node_id, s.column) == (own.test, own.node_id, own.column)]


def as_template(sql, calls):
    """Compiled SQL with a ref or a source, from `calls` by table name, in place of each table."""
    pattern = r'(?:"?\w+"?\.){2}"?(\w+)"?|__dbt__cte__(\w+)'
    return re.sub(pattern, lambda found: f"{{{{ {calls[found[1] or found[2]]} }}}}", sql)


def statuses(root):
    """What dbt's last run made of each node, by its name."""
    results = json.loads((root / "target/run_results.json").read_text())["results"]
    ids = {result["unique_id"]: result["status"] for result in results}
    return {node.split(".")[3 if node.startswith("unit_test") else 2]: status for node, status in ids.items()}
