"""How many links lie between a URL and the nearest seed. A redirect is no link."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.support import batches


def with_hops(pages: pa.Table, hops: pa.Array) -> pa.Table:
    """A page that comes closer after its links were counted is marked, since they come closer too."""
    leads_on = pc.or_(pc.is_valid(pages["text_file"]), pc.is_valid(pages["redirect_to"]))
    is_closer = pc.and_(pc.fill_null(pc.less(hops, pages["hops"]), False), leads_on)
    return batches.with_columns(
        pages, hops=pc.min_element_wise(pages["hops"], hops), closer=pc.if_else(is_closer, True, pages["closer"])
    )
