"""The list of crawls, and a crawl's overview, which is also what `crawltune report` writes."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.deliver.index.embedded import index_path
from crawltune.deliver.index.search import has_index
from crawltune.errors import CrawlError
from crawltune.model.fetching import Outcome
from crawltune.model.page import LIVE
from crawltune.model.profile import Decision, Profile
from crawltune.model.values import Json
from crawltune.report.crawls import overview, overviews
from crawltune.report.diagnosis import diagnose
from crawltune.report.failures import MAY_BE_FAILING, Failure, Failures
from crawltune.report.frontier import read_frontier
from crawltune.report.open_round import so_far
from crawltune.report.runs import DagRunState, progress_in_words
from crawltune.report.summary import shells_in_words
from crawltune.report.web.freshness import freshness_figures
from crawltune.report.web.html import render
from crawltune.report.web.tuning import tuning_figures
from crawltune.report.web.view import CrawlView
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog.manifest import Manifest
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.schemas import WEBPAGE
from crawltune.support import batches
from crawltune.support.words import outcomes_in_words
from crawltune.tuning.history import read_history

LISTED, LISTED_ROUNDS, LISTED_RUNS = 12, 30, 5
SERVED_PROFILES = 600
FIRST_FAILURES, REPORTED_FAILURES = 3, 200
_HOST_STATES = {"exhausted": "done", "retired": "limited", "snoozed": "waiting"}  # `frontier` keeps Heritrix's words
_COLOURS = {Outcome.SUCCESS.value: "fetched", Outcome.RETRY.value: "gone", Outcome.DEFERRED.value: "unfetched"}


def _segments(manifest: Manifest, profiles: list[Profile]) -> list[Json]:
    started = {each["round"]: each["started"] for each in profiles if each["job"] == "GenerateB"}
    return [
        {
            "round": each.round,
            "run": each.run,
            "started": started.get(each.round),
            "tries": sum(each.outcomes.values()) or each.urls,
            "words": outcomes_in_words(each.verdicts) if each.outcomes else f"{each.urls:,} to fetch",
            "parts": [(_COLOURS.get(name, name), count) for name, count in each.verdicts.items()] or [("unfetched", 1)],
        }
        for each in manifest.segments[-LISTED_ROUNDS:]
    ]


def _best_pages(snapshot: Snapshot) -> list[Json]:
    columns = ["url", "score", "status", *TEXT_PLACE]
    order = [("score", "descending"), ("url", "ascending")]
    best = batches.empty(WEBPAGE).select(columns)
    for pages in snapshot.pages.scan(columns):
        both = pa.concat_tables([best, pages.filter(pc.field("status").isin(LIVE))])
        best = both.take(pc.select_k_unstable(both, LISTED, order)) if len(both) else both
    titled = list(snapshot.texts.join([best], ["title"]))
    rows = pa.concat_tables(titled).sort_by(order).to_pylist() if titled else []
    return [row | {"title": row["title"] or ""} for row in rows]


def _failures(snapshot: Snapshot, count: int) -> tuple[list[Failure], Counter[str]]:
    """The first of them with one more, and how many failed pages have each status."""
    failures = Failures(snapshot)
    return list(islice(failures.listed(), count + 1)), Counter(failures.statuses)


def crawl_page(view: CrawlView, settings: Settings) -> str:
    files, snapshot, served = view.files, view.snapshot, view.is_served
    manifest = snapshot.manifest
    profiles: list[Profile] = []
    decisions: list[Decision] = []
    history_error = None
    try:
        if manifest.version:
            profiles, decisions = read_history(files, manifest.id, settings, SERVED_PROFILES if served else None)
    except CrawlError as error:
        history_error = str(error)
    crawl = overview(snapshot, view.runs)
    most = FIRST_FAILURES if served else REPORTED_FAILURES
    with ThreadPoolExecutor() as threads:  # each reads the whole table, mostly outside the interpreter
        failed = threads.submit(_failures, snapshot, most)
        best = threads.submit(_best_pages, snapshot)
        frontier = diagnose(read_frontier(snapshot, Settings(), time.time()), view.is_running)
    failures, by_status = failed.result()
    failing = Counter[str]({status: by_status[status] for status in MAY_BE_FAILING})
    crawl["statuses"] = {name: count - failing[name] for name, count in crawl["statuses"].items()}
    crawl["statuses"]["failing"] = failing.total()
    last = view.runs.last
    return view.render(
        "crawl",
        "overview",
        stamp=view.stamp,
        searchable=served and manifest.version and has_index(index_path(files, manifest.id, settings)),
        crawl=crawl,
        note=view.runs.current,
        runs=view.runs.latest(LISTED_RUNS)[::-1],
        shells=last and last.shells and shells_in_words(last.shells),
        progress=progress_in_words(view.runs.current, manifest),
        so_far=so_far(files, segment) if (segment := manifest.open_segment) else None,
        **freshness_figures(files),
        host_states=_HOST_STATES,
        frontier=frontier,
        failures=failures[:most],
        has_more_failures=len(failures) > most,
        listed=LISTED,
        segments=_segments(manifest, profiles),
        best=best.result(),
        history_error=history_error,
        **tuning_figures(profiles, decisions),
    )


def list_page(root: str, crawls: dict[str, Files], run_url: Callable[[str, str], str], ask: DagRunState) -> str:
    rows = sorted(overviews(crawls, ask), key=lambda row: row[0]["state"] not in ("failed", "damaged"))
    return render("crawls", title="Crawls", root=root, crawls=rows, run_url=run_url, stamp="")
