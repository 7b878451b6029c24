"""Writes a large `webpage` table directly, in seconds where injecting it would take many minutes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.model.files import TableFiles
from crawltune.settings import Settings
from crawltune.storage.files import open_files
from crawltune.storage.folder import Writer
from crawltune.storage.lease import Lease
from crawltune.storage.schemas import WEBPAGE, bucket_of
from crawltune.urls.normalize import host_of

_UNFETCHED = {"status": "unfetched", "seed": False, "hops": 3, "tries": 0, "failed_runs": 0}
_DUE = {"next_fetch_time": 1e9, "fetch_interval": 2_592_000.0}


def fill(location: str, sites: list[str], urls_each: int, real_pages: int) -> None:
    """A new crawl of due URLs with low scores. They sort between the real pages, so an update touches every part."""
    files, chance = open_files(location), np.random.default_rng(0)
    paths = pa.array(sorted(f"articles/{n % real_pages}/comments/{n}.html" for n in range(urls_each)))

    def pages(own: list[str]) -> Iterator[pa.Table]:
        for site in sorted(own):
            same = {name: pa.repeat(value, urls_each) for name, value in (_UNFETCHED | _DUE).items()}
            scores = chance.random(urls_each) / 1000
            columns = {"url": pc.binary_join_element_wise(site, paths, ""), "host": pa.repeat(host_of(site), urls_each)}
            columns |= {"url_hash": chance.integers(2**32, size=urls_each), "score": scores, "cash": scores}
            yield batches.conform(pa.table(same | columns), WEBPAGE)

    lease = Lease(files, 600)
    try:
        writer = Writer(files, lease, Settings())
        table = writer.snapshot.pages
        buckets = {site: bucket_of(host_of(site), table.bucket_count) for site in sites}
        written = [
            table.replace(bucket, pages([site for site in sites if buckets[site] == bucket]), "filler-0", run=0)
            for bucket in set(buckets.values())
        ]
        with writer.commit() as draft:
            draft.tables.replace([TableFiles(written)])
    finally:
        lease.close()
