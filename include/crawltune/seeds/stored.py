"""The seeds that a crawl has stored, as a seed list."""

from __future__ import annotations

import json
from collections.abc import Iterator

from crawltune.config.stored import StoredConfig, no_seeds_stored
from crawltune.model.seed import StoredSeed
from crawltune.seeds.lines import SeedLine
from crawltune.seeds.seedlist import SeedList
from crawltune.storage.fs import Files


class StoredSeeds(SeedList):
    def __init__(self, files: Files, stored: StoredConfig) -> None:
        if not stored.seeds:
            raise no_seeds_stored(files)
        super().__init__(())
        self._name = "The stored seed list"
        self._files = files
        self.parts = stored.seeds

    def __iter__(self) -> Iterator[tuple[str, SeedLine]]:
        from crawltune.storage import parquet

        for part in self.parts:
            for seed in parquet.read_records(self._files, part.path, StoredSeed):
                interval = "nutch.fetchInterval.fixed" if seed.fixed_interval else "nutch.fetchInterval"
                numbers = {"nutch.score": seed.score, interval: seed.fetch_interval}
                cells = {key: repr(value) for key, value in numbers.items() if value is not None}
                yield "stored seed", SeedLine(seed.url, cells | json.loads(seed.metadata or "{}"))
