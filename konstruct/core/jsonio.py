"""JSON for results and stored files, and the version that each stored format carries."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import msgspec

from konstruct.core.errors import FormatError

# The version of what `--json` prints.
RESULT_FORMAT = 1


def _plain(value: object) -> object:
    if isinstance(value, PurePath):
        return str(value)
    raise NotImplementedError(f"{type(value).__name__} has no JSON form")


def dumps(data: object) -> str:
    """`data`, which may hold dataclasses and paths, as indented JSON."""
    return msgspec.json.format(msgspec.json.encode(data, enc_hook=_plain), indent=2).decode()


def check_version(data: object, newest: int, source: str) -> int:
    """The `format_version` of a stored document, if this release can read it."""
    version = data.get("format_version") if isinstance(data, Mapping) else None
    if type(version) is not int or version < 1:
        raise FormatError(f"{source} was not written by Konstruct: it has no format_version")
    if version > newest:
        raise FormatError(f"{source} has format {version}, and this Konstruct reads up to {newest}: upgrade Konstruct")
    return version


def loads(data: bytes | str, source: str) -> Any:
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FormatError(f"{source} is not valid JSON: {error}") from None
