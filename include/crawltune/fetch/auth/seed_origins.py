"""The origins that the user's seeds name, which decide where credentials go."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.schemas import WEBPAGE, part_of
from crawltune.storage.tables.merging import Mask
from crawltune.support import batches
from crawltune.urls.normalize import host_of, origin_of


def _is_seed(rows: pa.Table) -> Mask:
    return np.asarray(rows["seed"].to_numpy(zero_copy_only=False))


def seed_origins(tables: Tables) -> list[str]:
    """A seed's redirect target counts as a seed too, but it is the site's choice and not the user's."""
    pages = tables.pages
    named = tables.hosts.marked("seed")
    files = (file for bucket in pages.buckets_for(named) for file in pages.files_of(bucket) if file.seeds != 0)
    given, redirected = set[str](), set[str]()
    for file in files:
        for rows in pages.sift(file, ["url", "hops", "redirects"], part_of(WEBPAGE, ["seed"]), _is_seed):
            for url, hops, redirects in batches.rows(rows.select(["url", "hops", "redirects"])):
                if not hops and host_of(url) in named:
                    (redirected if redirects else given).add(origin_of(url))
    # A URL that a redirect had led to may have been injected later.
    hosts = {host_of(f"{origin}/") for origin in given}
    return sorted(given | {origin for origin in redirected if host_of(f"{origin}/") not in hosts})
