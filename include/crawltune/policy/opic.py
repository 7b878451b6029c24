"""OPIC scores. A page's `cash` is what it has received and not yet passed on; its `score` is all that it received."""

from __future__ import annotations

import pyarrow as pa

# Shares travel as decimals, whose sum does not depend on the order of adding. So scores, and with them the choice of
# URLs, are the same on every engine and for any number of tasks.
SHARE = pa.decimal128(38, 24)


def cash_to_pass(cash: float, outlinks: int, unchanged: bool) -> float:
    """All of it, unless no link leads on or the page has not changed: an idle recrawl moves no score."""
    return cash if outlinks and not unchanged else 0.0


def as_shares(amounts: pa.Array) -> pa.Array:
    return amounts.cast(SHARE, safe=False)
