"""Which warehouse to open: the one that the user names or, on a trusted project, the one that it is set up with."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from konstruct.core.errors import FileError
from konstruct.core.names import closest, joined
from konstruct.engine.config import WarehouseConfig
from konstruct.engine.reading import Reader
from konstruct.inputs.dbt import profiles
from konstruct.inputs.dbt.builtins import MISSING, TemplateError
from konstruct.inputs.dbt.packages import Package, as_dict, as_list
from konstruct.inputs.dbt.values import ValueRenderer
from konstruct.sandbox.base import Limits, Sandbox, SandboxError
from konstruct.sandbox.sampled import SampledSandbox, Source

VARIABLE = "KONSTRUCT_WAREHOUSE"  # stands for --warehouse, and keeps a password off the command line
ENGINES = ("duckdb", "postgres")
# By dbt's name for a warehouse, how to connect to it with a target's settings.
SAMPLED: dict[str, Callable[[dict[str, Any]], Source]] = {}
SAMPLED_ROWS = 10_000
_GIVE_ONE = "Give --warehouse a DuckDB file or a postgresql:// URL."
_POSTGRES_KEYS = (
    "host", "port", "user", "password", "dbname", "sslmode", "sslcert", "sslkey", "sslrootcert", "connect_timeout",
    "role", "search_path",
)  # fmt: skip
_LIBPQ = {"database": "dbname", "pass": "password", **{key: key for key in _POSTGRES_KEYS}}


@dataclass
class Choice:
    type: str
    name: str = ""
    target: str | None = None  # the dbt target that it comes from
    folder: Path = field(default_factory=Path)  # where its paths start
    settings: Callable[[], dict[str, Any]] = dict  # rendered only for the one that is chosen

    def open(self, limits: Limits) -> Sandbox:
        settings = self.settings()
        if self.type == "duckdb":
            return _duckdb(settings, self.folder, limits)
        if self.type == "postgres":
            return _postgres(settings, limits)
        if self.type not in SAMPLED:
            raise SandboxError(f"Konstruct runs SQL on DuckDB and Postgres, and not on {self.type}. {_GIVE_ONE}")
        return SampledSandbox(SAMPLED[self.type](settings), limits, SAMPLED_ROWS)


def choose(reader: Reader, roots: list[Package], given: str | Path | None) -> Choice:
    """`given` is a file, a URL, or the name or type of a configured warehouse or a dbt target."""
    text = str(given or os.environ.get(VARIABLE, ""))
    if text.startswith(("postgresql://", "postgres://")):
        return Choice("postgres", settings=lambda: {"url": text})
    if "://" in text or re.search(r"\w=|@.*:|:.*@", text):
        # It may hold a password, so it is not repeated.
        raise SandboxError(f"that warehouse is neither a file nor a postgresql:// URL. {_GIVE_ONE}")
    if isinstance(given, Path) or re.search(r"[./\\]", text) or Path(text).is_file():
        path = Path(text).expanduser()
        start = Path.cwd() if path.exists() or not (reader.workspace.root / path).exists() else reader.workspace.root
        return Choice("duckdb", folder=start, settings=lambda: {"path": str(path)})
    if not reader.trusted:
        raise SandboxError(
            "a project's own connections are used only once it is trusted. Review it and run `konstruct trust`, or give"
            " --warehouse a DuckDB file or a postgresql:// URL.",
            hint="konstruct trust",
        )
    known = [_configured(reader, entry) for entry in reader.config.warehouses]
    known += [choice for root in roots for choice in _targets(reader, root)]
    fitting = [c for c in known if text in ("", c.name)] or [c for c in known if c.type == text.lower()]
    if not fitting:
        names = list(dict.fromkeys(choice.name or choice.type for choice in known))
        found = f"There is no warehouse '{text}'; there is {joined(names)}." if names else "No warehouse was found."
        raise SandboxError(f"{found} {_GIVE_ONE}", suggestions=closest(text, names))
    return fitting[0]


def _renderer(reader: Reader) -> ValueRenderer:
    """It sees secret variables too, so nothing that it gives may reach a model's template."""
    stated = {name: str(value) for name, value in reader.config.dbt.env.items()}

    def env_var(name: str, default: Any = None) -> Any:
        if (value := stated.get(name, os.environ.get(name, default))) is None:
            raise TemplateError(f"the environment variable {name} is not set")
        return value

    return ValueRenderer(os.environ.get, lambda name: reader.config.dbt.vars.get(name, MISSING), {"env_var": env_var})


def _rendered(reader: Reader, settings: dict[str, Any], where: str) -> dict[str, Any]:
    values, result = _renderer(reader), {}
    for key, value in settings.items():
        try:
            result[key] = values.value(value)
        except FileError as error:
            # The message starts with the value itself.
            cause = str(error).rpartition("does not render: ")[2]
            cause = cause if "environment variable" in cause else "it is not valid Jinja"
            raise SandboxError(f"`{key}` of {where} cannot be used: {cause}") from None
    return result


def _configured(reader: Reader, entry: WarehouseConfig) -> Choice:
    settings = {"path": entry.path, "url": entry.url}
    kind = entry.type or ("postgres" if entry.url else "duckdb")
    where = f"a warehouse in {reader.config.path}"
    return Choice(kind.lower(), entry.name, None, reader.workspace.root, lambda: _rendered(reader, settings, where))


def _targets(reader: Reader, root: Package) -> Iterator[Choice]:
    """The project's own target first."""
    options, folder = reader.options(root), reader.workspace.top / root.folder
    values = _renderer(reader)
    files = [reader.workspace.root / options.profiles_dir / "profiles.yml"] if options.profiles_dir else []
    files += [profiles.user_profiles()] if "DBT_PROFILES_DIR" in os.environ else []
    files += [folder / "profiles.yml", profiles.user_profiles()]
    files += [reader.workspace.top / path for path in profiles.profile_files(root.tree, root.folder)]
    profile = profiles.first_profile(files, str(values.lenient(root.spec.get("profile") or root.name)))
    outputs = {str(name): as_dict(output) for name, output in as_dict(profile.get("outputs")).items()}
    own = options.target or str(values.lenient(profile.get("target", "default")))
    for name in sorted(outputs, key=lambda name: name != own):

        def settings(name: str = name) -> dict[str, Any]:
            return _rendered(reader, outputs[name], f"the dbt target {name}")

        yield Choice(str(values.lenient(outputs[name].get("type"))).lower(), name, name, folder, settings)


def _duckdb(settings: dict[str, Any], folder: Path, limits: Limits) -> Sandbox:
    from konstruct.sandbox.duck import DuckDBSandbox

    path = str(settings.get("path") or ":memory:")
    if path.startswith((":memory:", "md:", "motherduck:")) or "://" in path:
        raise SandboxError(f"the DuckDB warehouse is not a file on this machine, so it cannot be read. {_GIVE_ONE}")
    others = [as_dict(entry) for entry in as_list(settings.get("attach"))]
    files = ((entry, folder / str(entry.get("path"))) for entry in others if entry.get("type", "duckdb") == "duckdb")
    attach = {str(entry.get("alias") or file.stem): file for entry, file in files if file.is_file()}
    file = folder / os.path.expanduser(path)
    return DuckDBSandbox(file, limits, file.name, attach)


def _postgres(settings: dict[str, Any], limits: Limits) -> Sandbox:
    try:
        from konstruct.sandbox.postgres import PostgresSandbox, settings_from
    except ImportError:
        raise SandboxError("Postgres needs its driver: install Konstruct with the extra [postgres].") from None
    own = {_LIBPQ[key]: value for key, value in settings.items() if key in _LIBPQ}
    return PostgresSandbox(settings_from(str(settings["url"])) if settings.get("url") else own, limits)
