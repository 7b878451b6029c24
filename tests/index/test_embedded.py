import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from crawltune.deliver.index.search import search
from crawltune.errors import BadInputError, CrawlError
from crawltune.maintenance import remove
from crawltune.maintenance.upkeep import set_removal
from crawltune.model.removal import Removal
from dev.web import Response, page, serve
from tests.crawling import NO_DELAY, Folder, json_lines, run, short
from tests.storage.fs.mock_hdfs import serving

HOME, OTHER = "127.0.0.1", "127.20.0.2"


def index(folder, **options):
    with folder.open(tune="off") as crawl:
        crawl.index(**options)
    return folder.said[-1]


def hits(folder, query, **options):
    return [short(hit.url) for hit in search(Path(folder.location, "index"), query, **options).hits]


def test_only_changes_are_sent_and_gone_duplicate_and_noindex_pages_leave(folder):
    names = ("same", "changed", "gone", "hidden", "duplicate")
    site = {"/": page("Home", *(f"/{name}" for name in names))} | {f"/{n}": page(n, text=f"heron {n}") for n in names}
    with serve({HOME: site}) as web:
        folder.crawl(web.url())
        assert "6 sent" in index(folder)
        site |= {"/changed": page("changed", text="wren"), "/gone": Response(status=404), "/duplicate": site["/same"]}
        site["/hidden"] = Response(site["/hidden"].body, headers={"X-Robots-Tag": "noindex"})
        folder.crawl(web.url(), add_days=45)
    assert index(folder) == "index: 1 sent to the embedded index, 3 deleted"
    assert (hits(folder, "heron"), hits(folder, "wren")) == (["/same"], ["/changed"])
    assert index(folder) == "index: 0 sent to the embedded index, 0 deleted"
    assert "3 sent" in index(folder, everything=True)
    shutil.rmtree(Path(folder.location, "index"))
    assert "3 sent" in index(folder)


def test_a_page_leaves_while_the_rules_exclude_it(folder):
    site = {"/": page("Home", "/a", "/b"), "/a": page("A", text="heron one"), "/b": page("B", text="heron two")}
    with serve({HOME: site}) as web:
        folder.crawl(web.url())
        index(folder)
        for excluded, left in (("*/b", ["/a"]), ("*/c", ["/a", "/b"])):
            run("crawl", web.url(), "--dir", folder.location, "--exclude", excluded, "--index", *NO_DELAY)
            assert sorted(hits(folder, "heron")) == left


def test_reindexing_deletes_what_was_removed_meanwhile(folder):
    with serve({HOME: {"/a": page("A", text="heron one"), "/b": page("B", text="heron two")}}) as web:
        folder.crawl(web.url("/a"), web.url("/b"))
    index(folder)
    with folder.open(tune="off") as crawl:  # as `remove` does when its settings do not lead to this index
        set_removal(crawl, Removal(frozenset([web.url("/b")])))
        remove.remove(crawl.context)
    index(folder, everything=True)
    assert hits(folder, "heron") == ["/a"]


@pytest.mark.slow
def test_each_machine_catches_up_with_what_another_has_indexed(tmp_path, monkeypatch):
    site = {"/a": page("A", text="heron one"), "/b": page("B", text="heron two")}
    with serving() as hdfs, serve({HOME: site}) as web:
        folder = Folder(f"webhdfs://{hdfs.address}/crawl")

        def index_on(machine):
            monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / machine))
            return index(folder)

        folder.crawl(*map(web.url, site))
        index_on("first")
        site |= {"/a": page("A", text="wren"), "/b": Response(status=410)}
        folder.crawl(*map(web.url, site), add_days=45)
        index_on("second")
        index_on("first")
        assert "0 sent" in index_on("first")
    (path,) = (tmp_path / "first").glob("*/index-*")
    assert (search(path, "heron").total, search(path, "wren").total) == (0, 1)


AS_ANOTHER_USER = """
import os, sys
from crawltune.cli.main import run_command
run_command(["search", "nothing", "--dir", sys.argv[1]])  # loads the code, which that user may be unable to read
if os.geteuid() == 0:
    os.setgid(65534)
    os.setuid(65534)
print("--", file=sys.stderr)
run_command(["search", "heron", "--dir", sys.argv[1], "--json"])
"""


@pytest.mark.parametrize("is_readable", [True, False])
def test_search_needs_no_right_to_write(folder, is_readable):
    with serve({HOME: {"/": page("Home", text="heron")}}) as web:
        folder.crawl(web.url())
    index(folder)
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o755)
        copy = shutil.copytree(folder.location, Path(shared, "crawl"))
        for path in (copy, *copy.rglob("*")):
            path.chmod(path.stat().st_mode & ~0o222 if is_readable or path.suffix != ".store" else 0)
        done = subprocess.run([sys.executable, "-c", AS_ANOTHER_USER, copy], capture_output=True, text=True)
    said = done.stderr.partition("--\n")[2]
    assert (web.url() in done.stdout) == is_readable, said
    assert ("1 hit" if is_readable else "let you read") in said
    assert "delete" not in said.lower()


def test_only_a_damaged_index_is_to_be_deleted(folder):
    with serve({HOME: {"/": page("Home", text="heron")}}) as web:
        folder.crawl(web.url())
    index(folder)
    Path(folder.location, "index/meta.json").write_text("{")
    with pytest.raises(CrawlError, match="damaged: delete it"):
        hits(folder, "heron")


def test_ranking_phrases_and_scripts_without_spaces(folder):
    site = {
        "/": Response('<a href="/1">one</a> <a href="/2">granite</a> <a href="/3">three</a>'),
        "/1": page("Rocks", text="Granite is hard. Much granite is pink. Café."),
        "/2": page("Second", text="A coarse stone."),
        "/3": page("About granite", text="Pink, and hard."),
        "/zh": page("中文", text="我们今天讨论搜索引擎的工作原理。"),
        "/ja": page("日本語", text="今日はデータベースの設計について話します。"),
        "/ko": page("한국어", text="오늘은 검색엔진에 대해 이야기합니다."),
    }
    with serve({HOME: site}) as web:
        folder.crawl(*map(web.url, site))
    index(folder)
    assert set(hits(folder, "granite")[:2]) == {"/2", "/3"}
    expected = {
        '"is pink"': "/1",
        "pink -rocks": "/3",
        "cafe": "/1",
        "搜索": "/zh",
        "設計": "/ja",
        "データ": "/ja",
        "엔진": "/ko",
    }
    assert {query: hits(folder, query) for query in expected} == {query: [path] for query, path in expected.items()}
    assert hits(folder, "索搜") == hits(folder, 'title:(a AND "') == []
    with pytest.raises(BadInputError, match="no word"):
        hits(folder, "*")


def test_the_search_command(tmp_path):
    site = {f"/{n}": page(f"Page {n}", text=f"An owl, number {n}.") for n in range(3)}
    with serve({HOME: site, OTHER: {"/": page("Other", text="owl")}}) as web:
        (seeds := tmp_path / "seeds.txt").write_text("\n".join([*map(web.url, site), web.url("/", OTHER)]))
        run("crawl", seeds, "--dir", tmp_path / "c", "--index", *NO_DELAY)
    command = ("search", "owl", "--dir", tmp_path / "c", "--json", "--host", HOME, "--limit", 2)
    found = json_lines(*command) + json_lines(*command, "--page", 2)
    assert sorted(short(hit["url"]) for hit in found) == sorted(site)
    assert all("An owl, number" in hit["snippet"] for hit in found)
