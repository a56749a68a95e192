"""Remembering a result under a key made from everything it depends on."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from typing import Any, Protocol, TypeVar

import msgspec

T = TypeVar("T")


class Store(Protocol):
    """Keeps bytes between runs. It may forget any of them at any time."""

    def get(self, key: str) -> bytes | None: ...

    def has(self, key: str) -> bool: ...

    def put(self, key: str, value: bytes) -> None: ...


def digest(*parts: object) -> str:
    """A short hash of plain data."""
    return blake2b(repr(parts).encode(errors="replace"), digest_size=12).hexdigest()


_decoder: Callable[[Any], msgspec.msgpack.Decoder[Any]] = cache(msgspec.msgpack.Decoder)


class Memo:
    """Typed values, kept in memory for this run and in `store` for later ones."""

    def __init__(self, store: Store | None = None, *, reuse: bool = True) -> None:
        self.store = store
        self.reuse = reuse  # whether a node's earlier result may stand in for reading it
        self._values: dict[str, Any] = {}

    def get(self, key: str, kind: type[T]) -> T | None:
        value: T | None = self._values.get(key)
        if value is None and self.store is not None and (data := self.store.get(key)) is not None:
            try:
                value = self._values[key] = _decoder(kind).decode(data)
            except (msgspec.DecodeError, UnicodeDecodeError):
                return None
        return value

    def has(self, key: str) -> bool:
        return key in self._values or (self.store is not None and self.store.has(key))

    def put(self, key: str, value: T) -> T:
        self._values[key] = value
        if self.store is not None:
            try:
                self.store.put(key, msgspec.msgpack.encode(value))
            except (TypeError, OverflowError, UnicodeEncodeError):
                return value  # a value that a template made, and that has no stored form
        return value

    def remember(self, key: str, kind: type[T], compute: Callable[[], T]) -> T:
        value = self.get(key, kind)
        return self.put(key, compute()) if value is None else value
