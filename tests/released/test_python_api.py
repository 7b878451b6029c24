"""`crawltune.api`, as a released program calls it."""

import logging
from datetime import UTC, datetime

import pytest

from crawltune import api
from dev.web import Response, page, serve

QUICK = {"fetcher.server.delay": 0}
# fmt: off
COLUMNS = {
    "webpage": [
        "url", "host", "url_hash", "status", "score", "cash", "seed", "hops", "metadata", "fetch_time",
        "next_fetch_time", "change_time", "fetch_interval", "run", "tries", "failed_runs", "http_status", "error",
        "redirect_to", "duplicate_of", "signature", "content_type", "warc_file", "warc_offset", "text_file",
        "text_row", "etag", "last_modified", "canonical", "noindex", "first_copy_time", "listed_time",
        "fixed_interval", "sitemap", "redirects", "parse_time", "truncated",
    ],
    "host": [
        "host", "seed", "in_scope", "robots", "next_request_time", "paused_until", "pause_run", "error",
        "errors_in_row", "delay", "latency", "successes", "failures", "denials", "bytes", "failure_kinds", "streak",
        "backoff", "pages", "cookies",
    ],
    "link": ["url", "source", "anchor", "round"],
}
# fmt: on


def test_crawl_takes_every_argument_and_returns_results(tmp_path, caplog):
    (config := tmp_path / "crawl.toml").write_text('http.agent.name = "pinned"')
    options = {"depth": 1, "top_n": 5, "add_days": 0.5, "index": True, "engine": "local", "tune": "off"}
    with serve({"127.0.0.1": {"/": page("Home", "/a")}}) as web, caplog.at_level(logging.INFO, "crawltune"):
        results = api.crawl(seeds=[web.url()], directory=tmp_path / "c", config=config, settings=QUICK, **options)
    assert isinstance(results, api.Results)
    assert web.log[0].headers["user-agent"].startswith("pinned")
    assert "1 fetched" in caplog.text
    assert (tmp_path / "c/index/meta.json").exists()
    changed = results.pages(fields=["title", "change"], changed_since=datetime(2020, 1, 1, tzinfo=UTC)).read_all()
    assert changed.to_pylist() == [{"title": "Home", "change": "new"}]
    for name, columns in COLUMNS.items():
        assert set(api.read(directory=tmp_path / "c").table(name=name).schema.names) >= set(columns)


def test_errors_keep_their_classes(tmp_path):
    assert issubclass(api.BadInputError, api.CrawlError)
    with pytest.raises(api.BadInputError, match="no crawl"):
        api.read(tmp_path)
    with serve({"127.0.0.1": {"/": Response(status=404)}}) as web, pytest.raises(api.CrawlError, match="HTTP 404"):
        api.crawl(web.url(), tmp_path, settings=QUICK, tune="off")
