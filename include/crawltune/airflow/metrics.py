"""What a crawl tells Airflow's stats. Unless those are turned on, they drop it."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import conf
from airflow.sdk.observability.stats import Stats

from crawltune.model.fetching import Outcome
from crawltune.model.run import RunResult
from crawltune.storage.catalog.manifest import Segment, Stage

if TYPE_CHECKING:
    from crawltune.crawl import Crawl


def _send(send: Callable[..., None], crawl_id: str, name: str, value: Any) -> None:
    """Plain StatsD has no tags, so like Airflow's own metrics, each also goes out with the tag in its name."""
    plain = re.sub(r"[^\w-]", "_", crawl_id, flags=re.ASCII)
    send(f"crawltune.{name}", value, tags={"crawl": plain})
    if conf.getboolean("metrics", "legacy_names_on", fallback=True):
        send(f"crawltune.crawl.{plain}.{name}", value)


def _counts(fetched: Segment) -> dict[str, int]:
    def total(*outcomes: Outcome) -> int:
        return sum(fetched.outcomes.get(each, 0) for each in outcomes)

    return {
        "pages": total(Outcome.SUCCESS, Outcome.NOTMODIFIED),
        "bytes": fetched.warc_bytes,
        "failures": total(Outcome.GONE, Outcome.RETRY),
    }


@contextmanager
def measured(crawl_id: str, stage: str, crawl: Crawl) -> Iterator[None]:
    """A round is counted by the task that commits its fetch, so a repeated task does not count it again."""
    before = crawl.manifest.open_segment
    start = time.monotonic()
    yield
    _send(Stats.timing, crawl_id, f"stage.{stage}", timedelta(seconds=time.monotonic() - start))
    if stage == "fetch" and before and before.stage == Stage.GENERATED and not before.is_check:
        for name, count in _counts(crawl.manifest.segment(before.round)).items():
            _send(Stats.incr, crawl_id, name, count)


def run_has_ended(crawl_id: str, result: RunResult) -> None:
    for change in ("new", "changed", "gone"):
        _send(Stats.incr, crawl_id, f"changes.{change}", result.changes[change])
    _send(Stats.gauge, crawl_id, "outages", len(result.unconfirmed_outages))
