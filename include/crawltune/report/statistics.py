"""Statistics of the `webpage` table, as Nutch's `readdb -stats` gives them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.page import Status
from crawltune.model.values import Json
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.support import batches
from crawltune.support.words import iso_time

_RANGES = ("score", "fetch_interval", "fetch_time", "next_fetch_time")


@dataclass
class _Range:
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    count: int = 0

    def add(self, column: pa.ChunkedArray) -> None:
        values = column.drop_null().to_numpy()
        self.low = values.min(initial=self.low)
        self.high = values.max(initial=self.high)
        self.total += values.sum()
        self.count += len(values)

    def shown(self, show: Callable[[float], object]) -> dict[str, object]:
        if not self.count:
            return {}
        return {"min": show(self.low), "avg": show(self.total / self.count), "max": show(self.high)}


def statistics(snapshot: Snapshot, *, by_host: bool) -> Json:
    ranges = {name: _Range() for name in _RANGES}
    retries = Counter[int]()
    hosts = defaultdict[str, Counter[str]](Counter)
    duplicates = 0
    for pages in snapshot.pages.scan((*_RANGES, "host", "status", "failed_runs", "duplicate_of")):
        for name, span in ranges.items():
            span.add(pages[name])
        is_gone = pc.equal(pages["status"], Status.GONE.value)  # its count only spaces the looks at it
        retries.update(batches.counts(pc.if_else(is_gone, 0, pages["failed_runs"])))
        duplicates += pc.count(pages["duplicate_of"]).as_py()
        if by_host:
            for host, status, count in batches.rows(pages.group_by(["host", "status"]).aggregate([([], "count_all")])):
                hosts[host][status] += count
    statuses = snapshot.manifest.statuses
    found: Json = {"urls": statuses.total(), "statuses": dict(sorted(statuses.items()))}
    found |= {"duplicates": duplicates, "retries": dict(sorted(retries.items()))}
    found |= {name: span.shown(iso_time if name.endswith("_time") else float) for name, span in ranges.items()}
    return found | ({"hosts": dict(sorted(hosts.items()))} if by_host else {})


def statistics_text(found: Json) -> str:
    lines = [("TOTAL urls", found["urls"])]
    lines += [(f"{edge} {name.replace('_', ' ')}", value) for name in _RANGES for edge, value in found[name].items()]
    lines += [(f"retry {runs}", count) for runs, count in found["retries"].items()]
    for status, count in found["statuses"].items():
        lines.append((f"status {status}", count))
        lines += [(f"   {host}", counts[status]) for host, counts in found.get("hosts", {}).items() if counts[status]]
    lines.append(("duplicates", found["duplicates"]))
    return "\n".join(f"{name}:\t{f'{value:.7g}' if isinstance(value, float) else value}" for name, value in lines)
