"""All that a crawl knows of one URL."""

from __future__ import annotations

from msgspec.structs import asdict

from crawltune.deliver.export.pages import FIELDS, MARKS, as_record
from crawltune.errors import BadInputError
from crawltune.model.page import Link, Status
from crawltune.model.parsed import ParsedPage
from crawltune.model.values import Json
from crawltune.seeds.lines import is_bare_host, shown
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.records import to_records
from crawltune.urls.normalize import RejectedError, normalize
from crawltune.urls.routes import route_of, without_route
from crawltune.urls.rules import UrlRules


def full_record(snapshot: Snapshot, given: str, rules: UrlRules) -> Json:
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
        page = snapshot.pages.get(page.redirect_to) or page
    copy = snapshot.texts.copy_of(page) or ParsedPage(page.url)
    values = asdict(copy) | asdict(page)
    outlinks = zip(copy.outlinks or (), copy.anchors or (), strict=True)
    inlinks = to_records(Link, snapshot.links.look_up(page.url))
    record = as_record({name: values[name] for name in (*FIELDS, "hops", "tries", "failed_runs")})
    record |= {name: bool(values[name]) for name in MARKS}
    return record | {
        "headers": snapshot.texts.headers_of(page),
        "inlinks": sorted(({"url": link.source, "anchor": link.anchor} for link in inlinks), key=str),
        "outlinks": [{"url": url, "anchor": anchor} for url, anchor in outlinks],
    }
