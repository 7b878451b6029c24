"""Marks exact duplicates. It rides on the two link jobs, since copies on different hosts meet only in a shuffle.

LinkDBA shuffles each live page as a link from its URL (`source`) to its signature (`url`), with its present mark as
the `anchor` and its claim to be the original as the `round`. LinkDBB rewrites the buckets whose marks have changed.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.contract import Json, Task
from crawltune.jobs.merge import write_pages
from crawltune.policy.outcomes import LIVE
from crawltune.store import parquet
from crawltune.store.schemas import LINK, WEBPAGE, url_buckets

FIRST_KEY = -2  # and downwards
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_MARKS = pa.schema([WEBPAGE.field("url"), WEBPAGE.field("duplicate_of")])


def copies(task: Task, path: str) -> Iterator[pa.Table]:
    """The original may be indexed and names no other as canonical; among such, it has the shortest URL."""
    columns = ("url", "status", "signature", "duplicate_of", "canonical", "noindex", "truncated")
    is_live = pc.field("status").isin([status.value for status in LIVE]) & pc.field("signature").is_valid()
    is_live &= ~pc.field("truncated")  # equal starts do not make equal pages
    for table in parquet.read(task.files, path, WEBPAGE, columns):
        pages = table.filter(is_live)
        letters = pc.index_in(pc.utf8_slice_codeunits(pages["signature"], 5, 6), pa.array(_LETTERS)).to_numpy()
        flaws = [pc.is_valid(pages["canonical"]), pc.fill_null(pages["noindex"], False)]
        points_away, is_hidden = (flaw.cast(pa.int32()).to_numpy() for flaw in flaws)
        lengths = np.minimum(pc.utf8_length(pages["url"]).to_numpy(), (1 << 20) - 1)
        yield pa.table(
            {
                "bucket": FIRST_KEY - letters % max(1, task.params["buckets"] // 4),
                "url": pages["signature"],
                "source": pages["url"],
                "anchor": pages["duplicate_of"],
                "round": is_hidden << 21 | points_away << 20 | lengths,
            }
        )


def _changed_marks(rows: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for whole, _ in batches.align((each.select(LINK.names) for each in rows), LINK, (), LINK, "url"):
        pages = batches.sort(whole, ("url", "round", "source"))
        originals = pages["source"].take(pc.index_in(pages["url"], pages["url"]))
        marks = pc.if_else(pc.equal(originals, pages["source"]), None, originals)
        has_changed = pc.not_equal(pc.fill_null(marks, ""), pc.fill_null(pages["anchor"], ""))
        yield pa.table([pages["source"], marks], schema=_MARKS).filter(has_changed)


def find_marks(task: Task, key: int, rows: Iterator[pa.Table]) -> None:
    touched: set[int] = set()

    def noted(marks: pa.Table) -> pa.Table:
        touched.update(url_buckets(marks["url"].combine_chunks(), task.params["buckets"]).unique().to_pylist())
        return marks

    path = f"{task.params['folder']}/marks{key}-{task.attempt}.parquet"
    parquet.write(task.files, path, _MARKS, map(noted, _changed_marks(rows)))
    task.outputs.append({"marks": path, "touched": sorted(touched)})


def apply_marks(task: Task, split: Json) -> None:
    bucket = split["bucket"]
    every = chain.from_iterable(parquet.read(task.files, path, _MARKS) for path in split["marks"])
    own = (t.filter(pc.equal(url_buckets(t["url"].combine_chunks(), task.params["buckets"]), bucket)) for t in every)
    ordered = batches.sort_stream(own, ("url",), task.scratch)

    def marked() -> Iterator[pa.Table]:
        old = parquet.read(task.files, split["path"], WEBPAGE)
        for pages, marks in batches.align(old, WEBPAGE, ordered, _MARKS, "url"):
            places = pc.index_in(pages["url"], marks["url"])
            column = pc.if_else(pc.is_valid(places), marks["duplicate_of"].take(places), pages["duplicate_of"])
            yield pages.set_column(WEBPAGE.get_field_index("duplicate_of"), "duplicate_of", column)

    write_pages(task, bucket, marked())
