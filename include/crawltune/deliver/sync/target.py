"""Where a sync goes."""

from __future__ import annotations

from dataclasses import dataclass, field

from crawltune.config import Settings
from crawltune.errors import BadInputError

NAME_PREFIX = "the table "  # of a destination's name in the manifest


@dataclass(frozen=True)
class Target:
    url: str = field(repr=False)
    table: str
    crawl: str  # empty: the folder's name
    chunks: bool | None  # None: as the last sync of this crawl to that table had it
    chunk_size: int


def target_of(
    settings: Settings, url: str | None = None, table: str | None = None, chunks: bool | None = None
) -> Target:
    """What is given holds for this sync only."""
    own = settings.sync
    if not (url := (url or own.url).strip()):
        raise BadInputError(
            "Name the database, as in postgresql://user@host/db or sqlite:///pages.db, here, in sync.url or in "
            "CRAWLTUNE_SYNC_URL. A sync.url with a password is not stored."
        )
    chunks = (own.chunks or None) if chunks is None else chunks  # only --no-chunks deletes them
    return Target(url, own.table if table is None else table, own.crawl, chunks, own.chunk_size)
