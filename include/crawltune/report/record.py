"""All that a crawl knows of one URL."""

from __future__ import annotations

from typing import IO, Any

import pyarrow as pa

from crawltune.errors import BadInputError, CrawlError
from crawltune.files import Files
from crawltune.report.export import FIELDS, as_record
from crawltune.store import parquet, warc
from crawltune.store.lookup import Lookup
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import LINK, PARSED, WEBPAGE
from crawltune.urls.normalize import RejectedError, normalize
from crawltune.urls.rules import UrlRules
from crawltune.urls.seeds import is_bare_host, shown


def _find(files: Files, manifest: Manifest, table: str, schema: pa.Schema, url: str) -> list[dict[str, Any]]:
    return list(Lookup(files, manifest.by_bucket(table), manifest.buckets, schema).find(url).to_pylist())


def _headers(file: IO[bytes], offset: int) -> list[list[str]]:
    file.seek(offset)
    member, _ = next(warc.intact_records(file), (b"", {}))
    if not (response := warc.split_response(member)):
        raise CrawlError("The page's response is damaged in its WARC file. `crawltune verify` checks all files.")
    return [list(line) for line in warc.header_lines(response[0])]


def full_record(files: Files, manifest: Manifest, given: str, rules: UrlRules) -> dict[str, Any]:
    spelled = f"http://{given}" if is_bare_host(given) else given
    try:
        found = _find(files, manifest, "webpage", WEBPAGE, normalize(spelled))
        found = found or _find(files, manifest, "webpage", WEBPAGE, rules.admit(spelled))
    except RejectedError as reason:
        raise BadInputError(f"The crawl does not know {shown(given)}: {reason}.") from None
    if not found:
        raise BadInputError(f"The crawl does not know {shown(given)}: no seed or accepted link leads to it.")
    page, copy, headers = found[0], dict[str, Any](), []
    if page["text_file"]:
        (copy,) = next(parquet.pick(files, page["text_file"], PARSED, [page["text_row"]])).to_pylist()
        with files.open(page["warc_file"]) as file:
            headers = _headers(file, page["warc_offset"])
    outlinks = zip(copy.get("outlinks") or (), copy.get("anchors") or (), strict=True)
    inlinks = _find(files, manifest, "link", LINK, page["url"])
    return as_record({name: (copy | page).get(name) for name in (*FIELDS, "hops", "tries", "failed_runs")}) | {
        "headers": headers,
        "inlinks": sorted(({"url": each["source"], "anchor": each["anchor"]} for each in inlinks), key=str),
        "outlinks": [{"url": url, "anchor": anchor} for url, anchor in outlinks],
    }
