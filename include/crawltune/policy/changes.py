"""Which pages are new, changed or gone."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.page import LIVE
from crawltune.policy.due import IS_PAGE

COLUMNS = ("status", "change_time", "first_copy_time", "sitemap", "asset", "rejected")


def changes_since(pages: pa.Table, since: float) -> pa.Table:
    """The rows that changed from that time on, with a column `change`. A redirect, a block and a page that the URL
    rules now exclude count as gone.

    Sitemaps and feeds are not pages.
    """
    changed = pages.filter((pc.field("change_time") >= since) & IS_PAGE)
    is_live = pc.and_(pc.is_in(changed["status"], pa.array(LIVE)), pc.is_null(changed["rejected"]))
    is_new = pc.fill_null(pc.greater_equal(changed["first_copy_time"], since), False)
    return changed.append_column("change", pc.if_else(is_live, pc.if_else(is_new, "new", "changed"), "gone"))
