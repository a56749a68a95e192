import subprocess
import sys
import zipfile
from pathlib import Path

import duckdb
from typer.testing import CliRunner

from konstruct.interfaces.cli import app
from tests.repo import Repo

CHECKOUT = Path(__file__).parents[2]


def test_the_demo_from_a_wheel_builds_the_shop_and_catches_what_dbt_fails_on(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(tmp_path)], cwd=CHECKOUT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    # Run from the unpacked wheel, which then comes before the checkout on the path.
    command = [sys.executable, "-m", "konstruct", "demo", str(tmp_path / "my demo")]
    done = subprocess.run(command, cwd=tmp_path / "site", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "dbt has built it" in done.stdout and "breaking  models/marts/customers.sql:17" in done.stdout

    demo = Repo(tmp_path / "my demo")
    assert len(demo.git("log", "--oneline").splitlines()) == 6
    assert "'Order amount', approved by Finance" in done.stdout
    assert demo.project.history("customers.customer_lifetime_value").last_approval.commit.author == "Finance"
    with duckdb.connect(demo.root / "shop.duckdb") as warehouse:
        assert warehouse.execute("select count(*) from customers").fetchone() == (12,)
    assert "Failure in model customers" in demo.dbt("run").stdout


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    done = CliRunner().invoke(app, ["demo", str(tmp_path)])
    assert done.exit_code == 2 and [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
