"""Which pages are documents: those that an index or a table should hold."""

from __future__ import annotations

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.page import LIVE, Page
from crawltune.support import batches

_BARS = ("duplicate_of", "sitemap", "asset", "rejected")
_DELIVERED = ("change_time", "parse_time", "metadata", "canonical")  # a page is delivered anew if one of them moves
COLUMNS = ("status", "noindex", *_BARS, "canonical", "change_time", "first_copy_time", "debut_time", "revise_time")


def is_document(page: Page) -> bool:
    """As far as its row tells. A page that says what its canonical page says is none either."""
    return page.status in LIVE and not (page.noindex or any(getattr(page, name) for name in _BARS))


def _is_live(pages: pa.Table) -> pa.ChunkedArray:
    return pc.is_in(pages["status"], pa.array(LIVE))


def are_documents(pages: pa.Table) -> pa.ChunkedArray:
    bars = (pc.fill_null(pages["noindex"], False), *(pc.is_valid(pages[name]) for name in _BARS))
    return reduce(pc.and_not, bars, _is_live(pages))


def _differ(old: pa.ChunkedArray, new: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.coalesce(pc.not_equal(old, new), pc.xor(pc.is_valid(old), pc.is_valid(new)))


def with_revisions(old: pa.Table, new: pa.Table, now: float) -> pa.Table:
    """The new rows, dated if they have become documents, have ceased to be, or are to be delivered anew."""
    was, are = are_documents(old), are_documents(new)
    if not pc.any(pc.or_(was, are)).as_py():
        return new
    has_moved = reduce(pc.or_, (_differ(old[name], new[name]) for name in _DELIVERED))
    is_first = pc.and_(pc.and_not(are, was), pc.is_null(old["revise_time"]))
    debut = pc.if_else(_is_live(old), now, new["first_copy_time"])
    return batches.with_columns(
        new,
        debut_time=pc.if_else(is_first, debut, new["debut_time"]),
        revise_time=pc.if_else(pc.or_(pc.xor(was, are), pc.and_(are, has_moved)), now, new["revise_time"]),
    )


def is_since(pages: pa.Table, column: str, since: float) -> pa.ChunkedArray:
    return pc.fill_null(pc.greater_equal(pages[column], since), False)


def are_revised(pages: pa.Table, since: float) -> pa.ChunkedArray:
    """Whether a copy of the documents from that time is out of date for them."""
    has_left = pc.or_(pc.invert(_is_live(pages)), pc.is_valid(pages["rejected"]))
    was_barred = pc.or_(
        pc.fill_null(pages["noindex"], False),
        pc.is_valid(pc.coalesce(pages["sitemap"], pages["asset"].cast(pa.int32()))),
    )
    counts = pc.or_(are_documents(pages), pc.and_not(has_left, was_barred))
    return pc.or_(is_since(pages, "revise_time", since), pc.and_(is_since(pages, "change_time", since), counts))
