import shutil
from pathlib import Path

import pytest

from crawltune.errors import BadInputError
from crawltune.indexing.search import search
from dev.web import Response, page, serve
from tests.crawling import NO_DELAY, json_lines, run, short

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
