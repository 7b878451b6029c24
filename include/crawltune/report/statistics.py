"""Statistics of the `webpage` table, as Nutch's `readdb -stats` gives them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Any

import pyarrow.compute as pc

from crawltune.files import Files
from crawltune.report.words import iso_time
from crawltune.store import parquet
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import WEBPAGE

_RANGES = ("score", "fetch_interval", "fetch_time", "next_fetch_time")


def statistics(files: Files, manifest: Manifest, *, by_host: bool) -> dict[str, Any]:
    ranges = dict.fromkeys(_RANGES, (math.inf, -math.inf, 0.0, 0))
    retries, hosts, duplicates = Counter[int](), defaultdict[str, Counter[str]](Counter), 0
    for path in manifest.paths("webpage"):
        for pages in parquet.read(files, path, WEBPAGE, (*_RANGES, "host", "status", "failed_runs", "duplicate_of")):
            for name, (low, high, total, count) in ranges.items():
                if len(values := pages[name].drop_null().to_numpy()):
                    ranges[name] = (
                        min(low, values.min()),
                        max(high, values.max()),
                        total + values.sum(),
                        count + len(values),
                    )
            retries.update({row["values"]: row["counts"] for row in pc.value_counts(pages["failed_runs"]).to_pylist()})
            duplicates += pc.count(pages["duplicate_of"]).as_py()
            for row in pages.group_by(["host", "status"]).aggregate([([], "count_all")]).to_pylist() if by_host else ():
                hosts[row["host"]][row["status"]] += row["count_all"]
    found: dict[str, Any] = {"urls": manifest.statuses.total(), "statuses": dict(sorted(manifest.statuses.items()))}
    found |= {"duplicates": duplicates, "retries": dict(sorted(retries.items()))}
    for name, (low, high, total, count) in ranges.items():
        show = iso_time if name.endswith("_time") else float
        found[name] = {"min": show(low), "avg": show(total / count), "max": show(high)} if count else {}
    return found | ({"hosts": dict(sorted(hosts.items()))} if by_host else {})


def statistics_text(found: dict[str, Any]) -> str:
    lines = [("TOTAL urls", found["urls"])]
    lines += [(f"{edge} {name.replace('_', ' ')}", value) for name in _RANGES for edge, value in found[name].items()]
    lines += [(f"retry {runs}", count) for runs, count in found["retries"].items()]
    for status, count in found["statuses"].items():
        lines.append((f"status {status}", count))
        lines += [(f"   {host}", counts[status]) for host, counts in found.get("hosts", {}).items() if counts[status]]
    lines.append(("duplicates", found["duplicates"]))
    return "\n".join(f"{name}:\t{f'{value:.7g}' if isinstance(value, float) else value}" for name, value in lines)
