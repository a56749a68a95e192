"""An ontology pack: the entities and measures that a kind of business has, with the names that they often go by."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from importlib import resources
from typing import Any, TypeVar

import msgspec

from konstruct.core import yamlio
from konstruct.core.errors import FileError
from konstruct.core.names import closest
from konstruct.core.yamlio import line_of
from konstruct.inputs.dbt.packages import as_dict, as_list

FORMAT_VERSION = 1
FILE_NAME = "pack.yml"
_LISTS = ("tables", "key", "columns", "synonyms", "filters")

T = TypeVar("T")


@dataclass
class PackProperty:
    name: str
    columns: list[str] = field(default_factory=list)  # names that it goes by, after its own; the likeliest first
    refers_to: str | None = None
    sensitivity: str | None = None
    line: int | None = None


@dataclass
class PackEntity:
    name: str
    tables: list[str] = field(default_factory=list)  # after its own name
    key: list[str] = field(default_factory=list)  # after NAME_id, and before id
    time: str | None = None  # the property that dates it
    properties: list[PackProperty] = field(default_factory=list)
    line: int | None = None


@dataclass
class PackMeasure:
    name: str
    entity: str
    expression: str  # over the entity's properties, and `key`
    definition: str | None = None
    synonyms: list[str] = field(default_factory=list)
    filters: list[str] = field(default_factory=list)
    unit: str | None = None
    time: str | None = None  # where that is not the entity's
    line: int | None = None


@dataclass
class Pack:
    name: str = ""
    description: str | None = None
    format_version: int = FORMAT_VERSION
    entities: list[PackEntity] = field(default_factory=list)
    measures: list[PackMeasure] = field(default_factory=list)
    problems: list[tuple[str, int | None]] = field(default_factory=list)


def shipped() -> dict[str, str]:
    """The text of each pack that comes with Konstruct, by name."""
    files = {folder.name: folder / FILE_NAME for folder in (resources.files("konstruct") / "packs").iterdir()}
    return {name: files[name].read_text(encoding="utf-8") for name in sorted(files) if files[name].is_file()}


def read(text: str) -> Pack:
    """Raises FileError if nothing can be read. An item with a mistake is left out, and is a problem."""
    root = as_dict(yamlio.load(text))
    if not root.get("entities"):
        raise FileError("an ontology pack needs a list of `entities`", 1)
    if isinstance(version := root.get("format_version"), int) and version > FORMAT_VERSION:
        raise FileError(
            f"the pack has format {version}, and this Konstruct reads up to {FORMAT_VERSION}: upgrade it", 1
        )
    problems: list[tuple[str, int | None]] = []
    pack = _converted(root | {"entities": [], "measures": []}, Pack, 1, problems) or Pack()
    pack.problems = problems
    for item in as_list(root["entities"]):
        own = {**item, "properties": []} if isinstance(item, dict) else item
        if entity := _converted(own, PackEntity, line_of(item) or 1, problems):
            listed = ({"name": one} if isinstance(one, str) else one for one in as_list(item.get("properties")))
            found = (_converted(one, PackProperty, line_of(one) or entity.line, problems) for one in listed)
            entity.properties = [one for one in found if one]
            pack.entities.append(entity)
    measures = (_converted(item, PackMeasure, line_of(item) or 1, problems) for item in as_list(root.get("measures")))
    pack.measures = [measure for measure in measures if measure]
    _check_names(pack)
    return pack


def _converted(item: Any, kind: type[T], line: int | None, problems: list[tuple[str, int | None]]) -> T | None:
    known = [one.name for one in fields(kind) if one.name not in ("line", "problems")]  # type: ignore[arg-type]
    for key in (key for key in as_dict(item) if key not in known):
        problems.append((f"unknown key '{key}'{_meant(str(key), known)}", line))
    given = {key: value for key, value in as_dict(item).items() if key in known and value is not None}
    given |= {key: as_list(given[key]) for key in _LISTS if key in given}
    try:
        return msgspec.convert(given | {"line": line}, kind)
    except msgspec.ValidationError as error:
        problems.append((f"an item is left out: {str(error).replace('`$.', '`').replace(' | null', '')}", line))
        return None


def _meant(name: str, known: list[str]) -> str:
    return "".join(f"; did you mean '{meant}'?" for meant in closest(name, known, 1))


def _check_names(pack: Pack) -> None:
    names = [entity.name for entity in pack.entities]
    used = [(measure.entity, measure.line) for measure in pack.measures]
    used += [(one.refers_to, one.line) for entity in pack.entities for one in entity.properties if one.refers_to]
    pack.problems += [(f"there is no entity {name}{_meant(name, names)}", at) for name, at in used if name not in names]
    for entity in pack.entities:
        own = [one.name for one in entity.properties]
        times = [(entity.time, entity.line), *((m.time, m.line) for m in pack.measures if m.entity == entity.name)]
        for time, line in ((time, line) for time, line in times if time and time not in own):
            pack.problems.append((f"{entity.name} has no property {time}{_meant(time, own)}", line))
