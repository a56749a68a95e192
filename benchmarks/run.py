"""Times Konstruct on a generated project, beside dbt and dbt-colibri. It prints the table of docs/performance.md."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from project import CHAIN, HUB, LEAF, MACRO, commit, write_history, write_project, write_terms

BIN = Path(sys.executable).parent
QUIET = {"DO_NOT_TRACK": "1", "DBT_COLIBRI_NO_VERSION_CHECK": "1", "DISABLE_COLIBRI_TELEMETRY": "1"}
ROUNDS = 3
# What is timed, the file, the text to replace, its replacement in round n, and the gate's exit code.
EDITS = [
    ("a leaf model", LEAF, "o.owner_id,", "o.owner_id + {n} as owner_id,", 0),
    ("the hub model", HUB, "100 *", "10{n} *", 0),
    ("a macro of a quarter of the models", MACRO, "100 *", "10{n} *", 0),
    ("a YAML file", LEAF.replace(".sql", ".yml"), "The amount_0", "Round {n} of the amount_0", 0),
    ("the hub, breaking its readers", HUB, "as rate", "as rate_{n}", 1),
]

HOLD_ALL = """
import konstruct
laws = konstruct.Project().laws()
for law in laws.laws:
    law.status, law.held, law.checked = "holds", 1, 1
laws.write("konstruct-out/laws.json")
"""


@dataclass
class Measure:
    seconds: float
    megabytes: float
    cpu_seconds: float


def resident_megabytes(pid: int) -> float:
    """The memory of a process and its workers, counting shared pages once. Only Linux says."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    except OSError:
        return 0
    own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
    return own + sum(resident_megabytes(int(child)) for child in children)


def measure(root: Path, program: str, *args: str, code: int = 0) -> Measure:
    home = {"XDG_CACHE_HOME": str(root.parent / "cache"), "XDG_CONFIG_HOME": str(root.parent / "config")}
    peak, started, spent = 0.0, time.perf_counter(), sum(os.times()[2:4])
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [BIN / program, *args], cwd=root, env=os.environ | QUIET | home, stdout=output, stderr=output
        )
        sampled = started
        while process.poll() is None:
            time.sleep(0.005)
            if time.perf_counter() - sampled > 0.25:
                peak, sampled = max(peak, resident_megabytes(process.pid)), time.perf_counter()
        seconds = time.perf_counter() - started
        if process.returncode != code:
            output.seek(0)
            sys.exit(f"{program} {' '.join(args)} exited {process.returncode}:\n{output.read().decode()[-2000:]}")
    return Measure(seconds, peak, sum(os.times()[2:4]) - spent)


def median(measures: list[Measure]) -> Measure:
    seconds, cpu_seconds = [m.seconds for m in measures], [m.cpu_seconds for m in measures]
    return Measure(statistics.median(seconds), max(m.megabytes for m in measures), statistics.median(cpu_seconds))


def gate_after(root: Path, file: str, old: str, new: str, code: int, command: Sequence[str] = ("gate",)) -> Measure:
    """A check as a hook runs it, on edits that it has not seen before."""
    text, measures = (root / file).read_text(), []
    for n in range(1, ROUNDS + 1):
        (root / file).write_text(text.replace(old, new.format(n=n)))
        subprocess.run(["git", "add", file], cwd=root, check=True)
        measures.append(measure(root, "konstruct", *command, "--staged", code=code))
    subprocess.run(["git", "checkout", "-q", "HEAD", "--", file], cwd=root, check=True)
    return median(measures)


def measure_meaning(root: Path, models: int, show: Callable[[str, Measure], None]) -> None:
    """With 20 approved terms, each pinned and cited in a receipt."""
    names = write_terms(root, 20)
    show("`konstruct lock` of 20 terms", measure(root, "konstruct", "lock", *names))
    for name in names:
        measure(root, "konstruct", "receipt", name)
    commit(root, "Define, pin and cite")
    edits = [
        ("another column", "models/r0/r0_0.sql", "select id,", "select id, {n} as extra,", 0),
        ("a column under them", "models/r0/r0_0.sql", "select id,", "select id + {n} as id,", 1),
    ]
    for command in (["gate"], ["lock", "--check"], ["receipts", "check"]):
        for what, *edit in edits:
            show(f"`konstruct {' '.join(command)} --staged` after editing {what}", gate_after(root, *edit, command))
    write_history(root, models, 200)
    shutil.rmtree(root.parent / "cache")
    show(
        "`konstruct release-notes` of 200 commits, cold",
        measure(root, "konstruct", "release-notes", "--since", "HEAD~200"),
    )


def measure_laws(root: Path, show: Callable[[str, Measure], None]) -> None:
    """Every proposed law is recorded as having held, which is the most that the gate can be asked to guard."""
    show("`konstruct laws`", measure(root, "konstruct", "laws"))
    measure(root, "python", "-c", HOLD_ALL)
    commit(root, "Confirm")
    show("`konstruct gate`, first reading of laws.json", measure(root, "konstruct", "gate"))
    for what, file, old, new, _ in EDITS[:-1]:
        code = int(file == HUB)  # its factor is a law's
        new = new.replace("{n}", "9{n}")  # the cache has seen the others
        show(f"`konstruct gate --staged` with laws, after editing {what}", gate_after(root, file, old, new, code))
    subprocess.run(["git", "rm", "-q", "konstruct-out/laws.json"], cwd=root, check=True)
    commit(root, "Drop the laws")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1200)
    parser.add_argument("--no-peers", action="store_true", help="leave out dbt and dbt-colibri")
    parser.add_argument("--no-terms", action="store_true", help="leave out terms, pins, receipts and release notes")
    parser.add_argument("--laws", action="store_true", help="time the gate with a laws.json too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "bench")
        write_project(root, options.models)
        unit = median([measure(root, "python", "-c", "import dbt.cli.main") for _ in range(ROUNDS)])

        def show(work: str, result: Measure) -> None:
            print(
                f"| {work} | {result.seconds:.1f} | {result.seconds / unit.seconds:.2f} | {result.megabytes:.0f} |"
                f" {result.cpu_seconds:.1f} |",
                flush=True,
            )

        print("| Work | Seconds | Imports of dbt | Peak MB | CPU seconds |\n|---|---|---|---|---|")
        show("Importing dbt", unit)
        show("`konstruct build`, cold", measure(root, "konstruct", "build"))
        for what, *edit in EDITS:
            show(f"`konstruct gate --staged` after editing {what}", gate_after(root, *edit))
        if options.laws:
            measure_laws(root, show)
        leaf = f"r0_{CHAIN - 1}.amount_1"
        for command, name in (("impact", "r0_0.amount_1"), ("trace", leaf), ("explain", leaf)):
            show(f"`konstruct {command}`", median([measure(root, "konstruct", command, name) for _ in range(ROUNDS)]))
        if not options.no_peers:
            # dbt-colibri reads a catalog, which needs the tables to exist.
            measure(root, "dbt", "build", "--exclude-resource-type", "test")
            show("`dbt compile`", measure(root, "dbt", "compile"))
            measure(root, "dbt", "docs", "generate", "--no-compile")
            show("dbt-colibri, after `dbt compile` and a catalog", measure(root, "../colibri/bin/colibri", "generate"))
        if not options.no_terms:
            measure_meaning(root, options.models, show)


if __name__ == "__main__":
    main()
