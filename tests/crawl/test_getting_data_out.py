import csv
import io
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from warcio import ArchiveIterator

from crawltune import api
from crawltune.maintenance.upkeep import prune_copies
from dev.web import Response, page, redirect, serve
from tests.crawling import json_lines, run, short

HOME = "127.0.0.1"


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    site = {"/": page("Home", "/a", "/gone"), "/a": page("=1+1", "/", text='-2, "quoted"')}
    with serve({HOME: site}) as web:
        directory = tmp_path_factory.mktemp("crawl")
        api.crawl([f"{web.url()}\tteam=é"], directory, settings={"fetcher.server.delay": 0}, tune="off")
    return web, directory


def test_formats_and_filters(crawled, tmp_path):
    where = ("--dir", crawled[1])
    text = run("export", *where, "--format", "csv", "--match", "/a$", "--fields", "title,text,score").stdout
    assert list(csv.reader(io.StringIO(text))) == [["title", "text", "score"], ["'=1+1", '\'-2, "quoted" to /', "0.5"]]
    run("export", *where, "--output", file := tmp_path / "pages.parquet", "--status", "fetched", "--host", HOME)
    assert {row["title"]: row["metadata"] for row in pq.read_table(file).to_pylist()} == {
        "Home": '{"team": "é"}',
        "=1+1": None,
    }
    assert [row["title"] for row in json_lines("export", *where, "--min-score", 1)] == ["Home"]
    assert "no field 'txet'" in run("export", *where, "--fields", "txet", "-o", file, expect=2).stderr
    assert pq.read_table(file).num_rows == 2


def test_one_record_the_link_graph_and_statistics(crawled):
    web, where = crawled[0], ("--dir", crawled[1])
    record = json.loads(run("show", web.url("/a#top"), *where).stdout)
    assert ["content-type", "text/html; charset=utf-8"] in record["headers"]
    assert (record["inlinks"], record["outlinks"]) == (
        [{"url": web.url(), "anchor": "to /a"}],
        [{"url": web.url(), "anchor": "to /"}],
    )
    assert "does not know" in run("show", web.url("/b"), *where, expect=2).stderr
    links = {(short(row["source"]), short(row["url"])) for row in json_lines("links", *where)}
    assert links == {("/", "/a"), ("/", "/gone"), ("/a", "/")}
    lines = run("stats", *where, "-sort").stdout.splitlines()
    assert {"TOTAL urls:\t3", "max score:\t1.5", "status gone:\t1", f"   {HOME}:\t2", "retry 0:\t3"} <= set(lines)


def test_the_python_api_reads_arrow(crawled):
    results = api.read(crawled[1])
    assert [results.table(name).read_all().num_rows for name in ("webpage", "host", "link")] == [3, 1, 3]
    pages = results.pages(fields=["title", "fetch_time"]).read_all()
    assert (set(pages["title"].to_pylist()), str(pages["fetch_time"].type)) == (
        {"Home", "=1+1"},
        "timestamp[us, tz=UTC]",
    )


@pytest.mark.slow
def test_prune_keeps_every_last_good_copy_and_nothing_else(folder):
    def responses():
        found = []
        for path in Path(folder.location).rglob("*.warc.gz"):
            with path.open("rb") as file:
                found += [
                    short(each.rec_headers["WARC-Target-URI"]) for each in ArchiveIterator(file) if each.http_headers
                ]
        return sorted(found)

    def content(pages):
        return {path: {k: v for k, v in each.items() if not k.startswith("warc_")} for path, each in pages.items()}

    site = {"/": page("Home", "/changed", "/gone", "/failing", "/moved"), "/moved": redirect("/")}
    site |= {path: page(path, text="old") for path in ("/changed", "/gone", "/failing")}
    with serve({HOME: site}) as web:
        folder.crawl(web.url())
        site |= {"/changed": page("New"), "/gone": Response(status=404), "/failing": Response(status=500)}
        before, every = folder.crawl(web.url(), add_days=45), responses()
    with folder.open() as crawl:
        assert prune_copies(crawl, 0, dry_run=False) == 0
        assert prune_copies(crawl, 1e10, dry_run=True) > 0
        assert responses() == every
        assert prune_copies(crawl, 1e10, dry_run=False) > 0
        assert prune_copies(crawl, 1e10, dry_run=False) == 0
    assert responses() == sorted(site)
    after = folder.pages()
    assert content(after) == content(before)
    with Path(folder.location, after["/gone"]["warc_file"]).open("rb") as file:
        file.seek(after["/gone"]["warc_offset"])
        assert next(ArchiveIterator(file)).raw_stream.read() == page("/gone", text="old").body
    with folder.open() as crawl:
        crawl.parse_again(None)
        crawl.updatedb()
    assert content(folder.pages()) == content(before)
