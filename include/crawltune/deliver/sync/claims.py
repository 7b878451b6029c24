"""Which rows of a shared table are a crawl's. It must take over its own, and never another crawl's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from crawltune.deliver.sync.tables import LONGEST_CRAWL
from crawltune.storage.catalog.folder import name_of


class Source(NamedTuple):
    """The crawl that is synced."""

    id: str
    folder: str
    seed: str  # one of them
    has_seed: Callable[[str], bool]
    has_pages: bool


class Claim(NamedTuple):
    """A row of the table of crawls."""

    crawl: str
    id: str
    folder: str
    seed: str
    has_chunks: bool
    seal: str | None


def _has_moved(claim: Claim) -> bool:
    return "://" not in claim.folder and not Path(claim.folder).exists()


def own_claim(source: Source, claims: Sequence[Claim]) -> Claim | None:
    """Its folder may have been moved, or made anew for the same site. A copy under another name is a new crawl."""
    name = folder_name(source)
    tests: tuple[Callable[[Claim], bool], ...] = (
        lambda each: each.folder == source.folder and (each.id == source.id or source.has_seed(each.seed)),
        lambda each: each.id == source.id and (each.crawl == name or _has_moved(each)),
    )
    return next((each for is_own in tests for each in claims if is_own(each)), None)


def folder_name(source: Source) -> str:
    return name_of(source.folder)[: LONGEST_CRAWL - 9]


def free_name(source: Source, claims: Sequence[Claim]) -> str:
    name = folder_name(source)
    return name if all(each.crawl != name for each in claims) else f"{name}-{source.id[:8]}"
