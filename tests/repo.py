"""Real git repositories for tests to edit."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from konstruct import Project
from konstruct.interfaces.cli import app

PROJECT = {
    "dbt_project.yml": "name: p\nprofile: p\n",
    "profiles.yml": "p:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: p.duckdb}\n",
    ".gitignore": "target/\nlogs/\ndbt_packages/\n*.duckdb\n.user.yml\n",
    "seeds/loans.csv": "loan_id,member_id,fee,days\n1,1,2,7\n2,1,,14\n",
    "seeds/members.csv": "member_id,town\n1,Ash\n2,Oak\n",
}


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True, exist_ok=True)
        repo = cls(root)
        repo.git("init", "-qb", "main")
        return repo

    @property
    def project(self):
        return Project(self.root)

    def git(self, *args, **options):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """Text or bytes for each path; None deletes it."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def models(self, **sql):
        """Models by name. `@x` is short for a ref."""
        return self.write({f"models/{name}.sql": text and with_refs(text) for name, text in sql.items()})

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        return self.write({name: text.replace(old, new)})

    def append(self, name, text):
        return self.write({name: (self.root / name).read_text() + text})

    def commit(self, message="Change", **options):
        self.git("add", "-A")
        self.git("commit", "-qm", message, "--allow-empty", **options)
        return self

    def gate(self, **options):
        return self.project.gate(**{"base": "HEAD", "update": False, **options})

    def diff(self, **options):
        return self.project.diff(**{"base": "HEAD", **options})

    def changes(self, **options):
        """The changed columns as `model.column`, and the models whose rows changed."""
        relations = self.diff(**options).relations
        columns = {f"{relation.label}.{column.column}" for relation in relations for column in relation.columns}
        return columns, {relation.label for relation in relations if relation.rows_changed}

    def graph(self, **options):
        return self.project.build(**options).graph

    def formula(self, column):
        """A column's own formula, from a fresh build."""
        graph = self.graph()
        assert graph.resolve(column), graph.warnings
        return graph.resolve(column)[0].attrs["expression"]

    def cli(self, *args):
        return CliRunner().invoke(app, [*args, "-C", str(self.root)], catch_exceptions=False)

    def json(self, *args):
        return json.loads(self.cli(*args, "--json").stdout)

    def dbt(self, *args):
        command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *args]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True)


def with_refs(sql):
    return re.sub(r"@(\w+)", r"{{ ref('\1') }}", sql)
