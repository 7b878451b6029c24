import gzip
import json
import random
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import brotli
import pytest

from crawltune.maintenance.upkeep import prune_copies
from dev.apps.content import with_etag
from dev.web import Response, page, redirect, serve
from tests.archives import warc_files, warc_records
from tests.crawling import NO_DELAY, json_lines, run

HOME, CDN, INSIDE = "127.0.0.1", "127.0.0.2", "127.0.0.3"


def test_what_is_stored_opens_in_warcio_and_prune_keeps_what_a_revisit_needs(folder):
    words = ["First words"]

    def home(request):
        return with_etag(request, brotli.compress(words[0].encode()), "text/html", {"Content-Encoding": "br"})

    with serve({HOME: {"/": home}}) as web:
        folder.crawl(web.url())
        between = time.time()
        assert folder.crawl(web.url(), add_days=40)["/"]["text"] == "First words"
        words[0] = "Other words"
        folder.crawl(web.url(), add_days=400)
    assert "br" not in web.log[0].headers["accept-encoding"]
    with folder.open() as crawl:
        prune_copies(crawl, between, dry_run=False)
    first, revisit, last = (each for each in warc_records(folder) if each[0] != "warcinfo")
    assert [(each[0], each[3]) for each in (first, revisit, last)] == [
        ("response", b"First words"),
        ("revisit", b""),
        ("response", b"Other words"),
    ]
    for own, other in (("Refers-To", "Record-ID"), ("Refers-To-Date", "Date"), ("Payload-Digest", "Payload-Digest")):
        assert revisit[2][f"WARC-{own}"] == first[2][f"WARC-{other}"]
    run("prune", "--dir", folder.location)
    assert [each[3] for each in warc_records(folder) if each[0] != "warcinfo"] == [b"Other words"]


def test_a_body_that_is_already_packed_is_only_framed_and_opens_in_warcio(folder):
    text = random.Random(0).randbytes(70_000).hex()  # more than one stored block holds, even when packed
    packed, picture = gzip.compress(text.encode()), b"\x89PNG" + bytes(9000)
    site = {
        "/": Response(packed, headers={"Content-Encoding": "gzip"}),
        "/picture": Response(picture, headers={"Content-Type": "image/png"}),
    }
    with serve({HOME: site}) as web:
        assert folder.crawl(*map(web.url, site))["/"]["text"] == text
    assert {each[3] for each in warc_records(folder) if each[0] == "response"} == {text.encode(), picture}
    stored = b"".join(path.read_bytes() for path in warc_files(folder))
    assert (packed[:9000] in stored, picture in stored) == (True, True)


def styled(request):
    cdn, inside = (f"http://{host}:{request.port}" for host in (CDN, INSIDE))
    html = (
        f'<title>Home</title><link rel=stylesheet href="{cdn}/a.css?v=2&amp;a=1">'
        f'<img srcset="/old.png 2x, /lost.png 3x"><img src="{inside}/x.png"><img src=/big.gif><a href=/next>Next</a>'
    )
    css = {"Content-Type": "text/css"}
    return {
        "/": Response(html),
        "/next": page("Next"),
        "/old.png": redirect("/new.png"),
        "/new.png": Response(b"picture", headers={"Content-Type": "image/png"}),
        "/a.css?v=2&a=1": Response('@import "b.css";', headers=css),
        "/b.css": Response("p { background: url(soft.png) }", headers=css),
        "/soft.png": Response("<p>No such file</p><img src=more/soft.png><a href=/away>Away</a>"),
    }.get(request.path)


@pytest.mark.slow
def test_assets_come_from_any_public_host_and_are_no_pages(folder, tmp_path):
    where = "--dir", folder.location
    with serve(dict.fromkeys((HOME, CDN, INSIDE), styled)) as web:
        options = "--assets", "--exclude", "*.gif", "--index", "-D", f"http.private.hosts.allowed={CDN}", *NO_DELAY
        said = run("crawl", web.url(), *where, "--depth", 1, "--max-pages", 2, *options).stderr
    assert sorted(web.paths(HOME)) == ["/", "/lost.png", "/new.png", "/old.png"]
    assert web.paths(CDN) == ["/a.css?v=2&a=1", "/b.css", "/soft.png"]
    assert not web.paths(INSIDE)
    assert "The crawl holds 4 assets" in said
    rows = {row["url"]: row for row in json_lines("export", *where, "--fields", "url,status,score,asset,rendered")}
    assert {url: row["score"] for url, row in rows.items() if row["score"] or not row["asset"]} == {
        web.url(): 1,
        web.url("/next"): 1,
    }
    failures = {each["url"]: each["linked_from"] for each in json_lines("failures", *where, "--json")}
    assert failures == {web.url("/lost.png"): [web.url()], web.url("/x.png", INSIDE): [web.url()]}
    assert [each["url"] for each in json_lines("changes", *where, "--json")] == [web.url()]
    assert not json_lines("search", "such", *where, "--json")

    run("export", *where, "--format", "wacz", "-o", packed := tmp_path / "crawl.wacz")
    subprocess.run([Path(sys.executable).with_name("wacz"), "validate", "-f", packed], check=True)
    with zipfile.ZipFile(packed) as archive:
        _, listed = map(json.loads, archive.read("pages/pages.jsonl").splitlines())
        assert (listed["url"], listed["title"]) == (web.url(), "Home")
        assert "indexes/index.cdx.gz" in archive.namelist()


def test_a_missing_browser_is_named_before_anything_is_written(tmp_path):
    options = "--render", "auto", "-D", f"render.browser={tmp_path}/none"
    assert "apt install chromium" in run("crawl", f"http://{HOME}/", "--dir", tmp_path / "c", *options, expect=2).stderr
    assert not (tmp_path / "c").exists()


@pytest.mark.slow
def test_a_page_that_was_first_met_as_an_asset_leads_on(folder):
    site = {"/": Response("<img src=/shop><a href=/a>A</a>"), "/a": page("A", "/shop"), "/shop": page("Shop", "/item")}
    with serve({HOME: site | {"/item": page("Item")}}) as web:
        assert folder.crawl(web.url(), settings={"fetcher.assets": True})["/item"]["title"] == "Item"
