"""What `crawltune remove` has taken out of a crawl, and keeps out."""

from __future__ import annotations

from msgspec import Struct


class Removal(Struct, frozen=True):
    urls: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()
    patterns: frozenset[tuple[str, str]] = frozenset()  # each after its host, or after "" for any
    seeds: frozenset[str] = frozenset()  # among what was removed. Their folders stay in the scope

    def __bool__(self) -> bool:
        return bool(self.urls or self.hosts or self.patterns)

    def plus(self, other: Removal) -> Removal:
        return Removal(
            self.urls | other.urls, self.hosts | other.hosts, self.patterns | other.patterns, self.seeds | other.seeds
        )

    def minus(self, other: Removal) -> Removal:
        return Removal(self.urls - other.urls, self.hosts - other.hosts, self.patterns - other.patterns, self.seeds)
