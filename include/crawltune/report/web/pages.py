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
from crawltune.model.profile import Profile
from crawltune.model.values import Json
from crawltune.report.crawls import overview, overviews
from crawltune.report.diagnosis import diagnose
from crawltune.report.failures import MAY_BE_FAILING, Failure, Failures
from crawltune.report.frontier import read_frontier
from crawltune.report.status import WAITS_FOR
from crawltune.report.summary import shells_in_words
from crawltune.report.web.html import render, title_of
from crawltune.report.web.tuning import tuning_figures
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.manifest import Manifest
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.history.run_notes import read_note
from crawltune.storage.schemas import WEBPAGE
from crawltune.support import batches
from crawltune.support.words import counted, outcomes_in_words
from crawltune.tuning.history import read_history

LISTED, LISTED_ROUNDS = 12, 30
SERVED_PROFILES = 600
FIRST_FAILURES, REPORTED_FAILURES = 3, 200
_COLOURS = {Outcome.SUCCESS.value: "fetched", Outcome.RETRY.value: "gone", Outcome.DEFERRED.value: "unfetched"}


def _progress(manifest: Manifest) -> str:
    run = manifest.run
    segment = manifest.open_segment
    if not run:
        return "no run has begun"
    if run.finished:
        return f"run {run.number} ended after {counted(run.rounds_done, 'round')}"
    text = f"run {run.number} is in round {run.rounds_done + 1}" + (
        f" of {run.rounds_done + left}" if (left := run.rounds_left) else ""
    )
    if segment:
        return f"{text}, with {counted(segment.urls, 'URL')} {WAITS_FOR[segment.stage]}"
    return f"run {run.number} has finished {counted(run.rounds_done, 'round')} so far"


def _segments(manifest: Manifest, profiles: list[Profile]) -> list[Json]:
    started = {each["round"]: each["started"] for each in profiles if each["job"] == "GenerateB"}
    return [
        {
            "round": each.round,
            "run": each.run,
            "started": started.get(each.round),
            "tries": sum(each.outcomes.values()) or each.urls,
            "words": outcomes_in_words(each.outcomes) if each.outcomes else f"{each.urls:,} to fetch",
            "parts": [(_COLOURS.get(name, name), count) for name, count in each.outcomes.items()] or [("unfetched", 1)],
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


def crawl_page(files: Files, settings: Settings, run_url: Callable[[str, str], str] | None = None) -> str:
    """With `run_url`, which gives the address of a DAG's run, it is the dashboard's. Without, it stands alone."""
    snapshot = folder.snapshot(files)
    manifest = snapshot.manifest
    served = run_url is not None
    history_error = None
    try:
        profiles, decisions = read_history(files, manifest.id, settings, SERVED_PROFILES if served else None)
    except CrawlError as error:
        profiles, decisions = [], []
        history_error = str(error)
    crawl = overview(snapshot)
    most = FIRST_FAILURES if served else REPORTED_FAILURES
    with ThreadPoolExecutor() as threads:  # each reads the whole table, mostly outside the interpreter
        failed = threads.submit(_failures, snapshot, most)
        best = threads.submit(_best_pages, snapshot)
        frontier = diagnose(read_frontier(snapshot, Settings(), time.time()), crawl["state"] == "running")
    failures, by_status = failed.result()
    failing = Counter[str]({status: by_status[status] for status in MAY_BE_FAILING})
    crawl["statuses"] = {name: count - failing[name] for name, count in crawl["statuses"].items()}
    crawl["statuses"]["failing"] = failing.total()
    note = read_note(files, manifest.run.number if manifest.run else 0)
    searchable = served and has_index(index_path(files, manifest.id, settings))
    return render(
        "crawl",
        title=title_of(files),
        view="overview",
        served=served,
        searchable=searchable,
        refresh=served and crawl["state"] == "running" and not searchable,  # it would empty the search box
        crawl=crawl,
        shells=note.shells and shells_in_words(note.shells),
        progress=_progress(manifest),
        airflow_run=run_url(note.dag_id, note.run_id) if run_url and note.dag_id and note.run_id else None,
        frontier=frontier,
        failures=failures[:most],
        has_more_failures=len(failures) > most,
        listed=LISTED,
        segments=_segments(manifest, profiles),
        best=best.result(),
        history_error=history_error,
        **tuning_figures(profiles, decisions),
    )


def progress_page(files: Files) -> str:
    """One line that refreshes itself, for a frame in a page that must not."""
    snapshot = folder.snapshot(files)
    crawl = overview(snapshot)
    return render(
        "progress", title="", crawl=crawl, progress=_progress(snapshot.manifest), refresh=crawl["state"] == "running"
    )


def list_page(root: str, crawls: dict[str, Files]) -> str:
    rows = sorted(overviews(crawls), key=lambda row: row["state"] not in ("failed", "damaged"))
    return render("crawls", title="Crawls", root=root, crawls=rows, refresh=True)
