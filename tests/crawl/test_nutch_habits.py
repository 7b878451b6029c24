"""Nutch 2's flags, and rule files that change in the middle of a crawl."""

import pytest

from dev.web import page, redirect, serve
from tests.crawling import NO_DELAY, comparable, json_lines, run, short

HOME, OTHER = "127.0.0.1", "127.20.0.2"


def site():
    pages = {"/": page("Home", "/a", "/b", "/moved"), "/a": page("A", "/b", "/index.html"), "/b": page("B", "/c")}
    return pages | {"/moved": redirect("/b/new"), "/b/new": page("New"), "/c": page("C"), "/index.html": page("Index")}


def rules(tmp_path, text):
    (file := tmp_path / "regex-urlfilter.txt").write_text(text)
    return {"urlfilter.regex.file": str(file)}


@pytest.mark.slow
def test_step_by_step_with_nutchs_flags_equals_crawl(folder, tmp_path):
    crawl_id = ("-crawlId", "steps", "-D", f"storage.root={tmp_path}", *NO_DELAY, "--tune", "off")
    with serve({HOME: site(), OTHER: site()}) as web:
        (seeds := tmp_path / "seeds.txt").write_text(f"{web.url()}\n{web.url('/', OTHER)}")
        run("inject", seeds, *crawl_id)
        while batch := run("generate", "-topN", 50, "-noFilter", "-noNorm", "-adddays", 0, *crawl_id).stdout.strip():
            which = batch if batch != "2" else "-all"
            run("fetch", which, "-resume", "-numTasks", 1, *crawl_id)
            run("parse", which, "-resume", *(["-force"] if batch == "1" else []), *crawl_id)
            run("updatedb", which, *crawl_id)
        whole = folder.crawl(web.url(), web.url("/", OTHER))
    assert "6 sent" in run("index", "-all", *crawl_id).stderr  # the second host's pages are duplicates
    assert comparable(json_lines("export", *crawl_id[:4])) == comparable(whole.values())
    assert {
        len(each["tasks"]) for each in json_lines("profiles", "--json", *crawl_id[:4]) if each["job"] == "Fetch"
    } == {1}
    assert "no batch 9" in run("fetch", 9, *crawl_id, expect=2).stderr


def test_a_tightened_filter_applies_to_stored_urls_which_stay(folder, tmp_path):
    with serve({HOME: site()}) as web:
        folder.crawl(web.url(), depth=1)
        pages = folder.crawl(web.url(), settings=rules(tmp_path, "-/b\n+."))
    assert pages["/b"]["status"] == "unfetched"
    assert sorted(web.paths()) == ["/", "/a", "/index.html", "/moved"]


@pytest.mark.slow
def test_parsing_again_recovers_what_a_filter_rejected_and_pays_nothing_twice(folder, tmp_path):
    with serve({HOME: site()}) as web:
        before = folder.crawl(web.url(), settings=rules(tmp_path, "-/b\n+."))
        for _ in range(2):
            with folder.open() as crawl:
                crawl.parse_again(None)
                crawl.updatedb()
        after = folder.pages()
        assert {path: after[path]["score"] for path in after.keys() - before.keys()} == {"/b": 0, "/b/new": 0}
        assert comparable(after[path] for path in before) == comparable(before.values())
        assert folder.crawl(web.url())["/c"]["title"] == "C"
    assert len(web.paths()) == len(set(web.paths()))
    assert sorted(short(row["url"]) for row in folder.table("link") if short(row["source"]) == "/a") == [
        "/b",
        "/index.html",
    ]
