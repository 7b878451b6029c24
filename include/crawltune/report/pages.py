"""The HTML of `crawltune report` and of the dashboard. A page needs no script and no other file."""

from __future__ import annotations

import re
import time
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from crawltune.errors import BadInputError, CrawlError
from crawltune.indexing.embedded import index_path
from crawltune.indexing.search import Results, has_index, search
from crawltune.model.fetching import Outcome
from crawltune.model.page import LIVE
from crawltune.model.profile import Profile
from crawltune.model.values import Json
from crawltune.report import accuracy
from crawltune.report.crawls import overview, overviews
from crawltune.report.diagnosis import diagnose
from crawltune.report.frontier import read_frontier
from crawltune.report.status import WAITS_FOR
from crawltune.report.tuning import job_time, tuning_figures
from crawltune.settings import Settings
from crawltune.storage import folder
from crawltune.storage.files import Files
from crawltune.storage.manifest import Manifest
from crawltune.storage.schemas import WEBPAGE
from crawltune.storage.snapshot import Snapshot
from crawltune.storage.texts import TEXT_PLACE
from crawltune.tuning.history import read_history
from crawltune.words import counted, outcomes_in_words, plain_time

LISTED, LISTED_ROUNDS = 12, 30
SERVED_PROFILES = 600
_COLOURS = {Outcome.SUCCESS.value: "fetched", Outcome.RETRY.value: "gone", Outcome.DEFERRED.value: "unfetched"}


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([\w. -]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _environment() -> Environment:
    loader = PackageLoader("crawltune.report")
    made = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    made.filters |= {"duration": job_time, "counted": counted, "error": accuracy.error_in_words}
    made.filters |= {"number": "{:,}".format, "plain_time": plain_time, "code": _with_code}
    return made


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html.jinja").render({"refresh": False} | values)


def _progress(manifest: Manifest) -> str:
    run = manifest.run
    segment = manifest.open_segment
    if not run:
        return "no run has begun"
    if run.finished:
        return f"run {run.number} ended after {counted(run.rounds_done, 'round')}"
    text = f"run {run.number} is in round {run.rounds_done + 1}" + (f" of {run.depth}" if run.depth else "")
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
    best = WEBPAGE.empty_table().select(columns)
    for pages in snapshot.pages.scan(columns):
        best = pa.concat_tables([best, pages.filter(pc.field("status").isin(LIVE))]).sort_by(order).slice(0, LISTED)
    titled = list(snapshot.texts.join([best], ["title"]))
    rows = pa.concat_tables(titled).sort_by(order).to_pylist() if titled else []
    return [row | {"title": row["title"] or ""} for row in rows]


def crawl_page(files: Files, settings: Settings, *, served: bool = False) -> str:
    snapshot = folder.snapshot(files)
    manifest = snapshot.manifest
    history_error = None
    try:
        profiles, decisions = read_history(files, manifest.id, settings, SERVED_PROFILES if served else None)
    except CrawlError as error:
        profiles, decisions = [], []
        history_error = str(error)
    crawl = overview(snapshot)
    return render(
        "crawl",
        title=files.location.rstrip("/").rpartition("/")[2],
        served=served,
        searchable=served and has_index(index_path(files, manifest.id, settings)),
        refresh=served and crawl["state"] == "running",
        crawl=crawl,
        progress=_progress(manifest),
        frontier=diagnose(read_frontier(snapshot, Settings(), time.time()), crawl["state"] == "running"),
        listed=LISTED,
        segments=_segments(manifest, profiles),
        best=_best_pages(snapshot),
        history_error=history_error,
        **tuning_figures(profiles, decisions),
    )


def search_page(files: Files, settings: Settings, query: str, page: int) -> str:
    try:
        found = search(index_path(files, folder.require(files).id, settings), query, page=page)
        message = ""
    except BadInputError as error:
        found = Results(0, [])
        message = str(error)
    title = files.location.rstrip("/").rpartition("/")[2]
    return render("search", title=title, query=query, page=page, found=found, message=message)


def list_page(root: str, crawls: dict[str, Files]) -> str:
    return render("crawls", title="Crawls", root=root, crawls=overviews(crawls), refresh=True)


def message_page(message: str) -> str:
    return render("base", title=message)
