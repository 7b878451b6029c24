"""A seed that has passed the rules."""

from __future__ import annotations

from msgspec import Struct

from crawltune.model.values import Int32


class StoredSeed(Struct, gc=False):
    bucket: Int32
    url: str
    line: int
    score: float | None
    fetch_interval: float | None
    fixed_interval: bool | None
    metadata: str | None  # JSON
