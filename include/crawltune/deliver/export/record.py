"""All that a crawl knows of one URL."""

from __future__ import annotations

from contextlib import closing

from msgspec.structs import asdict

from crawltune.config import Settings
from crawltune.config.selectors import selectors_for
from crawltune.config.table import CONTENT_PREFIX, HOST_PREFIX
from crawltune.deliver.content import Contents
from crawltune.deliver.export.pages import FIELDS, MARKS, as_record
from crawltune.errors import BadInputError
from crawltune.model.document import Choice, Wanted
from crawltune.model.page import Link, Page, Status
from crawltune.model.parsed import ParsedPage
from crawltune.model.values import Json
from crawltune.parse.pipeline import check_content_settings
from crawltune.seeds.lines import is_bare_host, shown
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.records import to_records
from crawltune.urls.normalize import RejectedError, normalize
from crawltune.urls.routes import route_of, without_route
from crawltune.urls.rules import UrlRules


def _page(snapshot: Snapshot, given: str, rules: UrlRules) -> Page:
    spelled = f"http://{given}" if is_bare_host(given) else given
    route = route_of(spelled)
    spelled = without_route(spelled)
    try:
        page = snapshot.pages.get(normalize(spelled) + route) or snapshot.pages.get(rules.admit(spelled) + route)
    except RejectedError as reason:
        raise BadInputError(f"The crawl does not know {shown(given)}: {reason}.") from None
    if not page:
        raise BadInputError(f"The crawl does not know {shown(given)}: no seed or accepted link leads to it.")
    if page.rejected and page.status == Status.GONE and page.redirect_to:  # the tombstone of an older spelling
        return snapshot.pages.get(page.redirect_to) or page
    return page


def _content(snapshot: Snapshot, page: Page, copy: ParsedPage, settings: Settings) -> Json:
    with closing(Contents(snapshot, settings, sandboxed=True)) as contents:
        content = contents.of(page, copy, Wanted(markdown=True, choice=True))
    choice = content.choice or Choice([], [], [])
    matches = {"keep_matches": choice.kept, "drop_matches": choice.dropped}
    extraction = selectors_for(settings.given, page.host)._asdict() | matches | {"template": choice.recurring}
    return {"main_text": content.main_text or None, "markdown": content.markdown, "extraction": extraction}


def full_record(
    snapshot: Snapshot, given: str, settings: Settings, *, keep: str | None = None, drop: str | None = None
) -> Json:
    """`keep` and `drop` take the place of all such settings."""
    page = _page(snapshot, given, UrlRules.from_settings(settings))
    for name, selector in (("keep", keep), ("drop", drop)):
        if selector is not None:
            others = {key: each for key, each in settings.given.items() if key != f"{HOST_PREFIX}{page.host}.{name}"}
            settings = Settings(others | {CONTENT_PREFIX + name: selector})
    check_content_settings(settings)
    copy = snapshot.texts.copy_of(page) or ParsedPage(page.url)
    values = asdict(copy) | asdict(page)
    outlinks = zip(copy.outlinks or (), copy.anchors or (), strict=True)
    inlinks = to_records(Link, snapshot.links.look_up(page.url))
    record = as_record({name: values[name] for name in (*FIELDS, "hops", "tries", "failed_runs")})
    record |= {name: bool(values[name]) for name in MARKS}
    return (
        record
        | _content(snapshot, page, copy, settings)
        | {
            "headers": snapshot.texts.headers_of(page),
            "inlinks": sorted(({"url": link.source, "anchor": link.anchor} for link in inlinks), key=str),
            "outlinks": [{"url": url, "anchor": anchor} for url, anchor in outlinks],
        }
    )
