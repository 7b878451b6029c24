"""Folders that the release of format 1 left behind."""

import shutil
from pathlib import Path

from dev.web import serve
from tests.crawling import json_lines, run
from tests.released import killed_site

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_finished_crawl_opens_whole(tmp_path):
    where = ("--dir", shutil.copytree(FIXTURES / "format-1", tmp_path / "crawl"))
    pages = json_lines("export", *where)
    assert (len(pages), sum(bool(each["text"]) for each in pages), len(json_lines("links", *where))) == (27, 24, 86)
    assert "intact" in run("verify", *where).stdout
    assert {"Fetch", "UpdateDB", "Index"} <= {each["job"] for each in json_lines("profiles", *where, "--json")}
    assert json_lines("search", "acorns", *where, "--json")[0]["title"] == "Oak"
    assert "0 sent" in run("index", *where).stderr
    assert sum(bool(each["markdown"]) for each in json_lines("export", *where, "--fields", "markdown")) == 24
    run("report", *where, "--output", tmp_path / "report.html")
    assert "A small field guide" in (tmp_path / "report.html").read_text()


def test_a_reparse_deletes_the_torn_file_of_a_killed_one(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1", tmp_path / "crawl")
    torn = folder / "segments/000001/parsed/killed.parquet"
    torn.touch()
    run("parse", "-force", "--dir", folder)
    assert not torn.exists()
    assert "intact" in run("verify", "--dir", folder).stdout


def test_a_fetch_that_was_killed_resumes_and_asks_for_no_page_again(tmp_path):
    where = ("--dir", shutil.copytree(FIXTURES / "format-1-killed", tmp_path / "crawl"))
    assert json_lines("status", *where, "--json")[0]["open_round"] == {"round": 1, "stage": "generated", "urls": 10}
    assert json_lines("frontier", *where, "--json")[0]["hosts"][0]["queued"] == 3
    with serve({"127.0.0.1": killed_site.answer}) as web:
        said = run("crawl", f"{killed_site.ORIGIN}/", *where, *killed_site.through(web)).stderr
    assert "Continuing run 1" in said
    asked = sorted(path.removeprefix(killed_site.ORIGIN) for path in web.paths())
    assert asked == ["/4", "/5", "/6", "/busy", "/dropped", "/robots.txt"]
    texts = {each["url"].removeprefix(killed_site.ORIGIN): each["text"] for each in json_lines("export", *where)}
    assert texts.pop("/").startswith("to /1")
    assert texts == {path: None if path == "/missing" else f"Text of {path}" for path in killed_site.PATHS}
    (host,) = json_lines("frontier", *where, "--json")[0]["hosts"]
    assert host["failure_kinds"] == {"5xx": 1, "permanent": 1, "reset": 1}
    assert "intact" in run("verify", *where).stdout


def test_an_upgrade_makes_no_page_look_changed(tmp_path):
    def stamped(request):
        answer = killed_site.answer(request)
        answer.body += b"<footer>Made today</footer>"
        return answer

    where = ("--dir", shutil.copytree(FIXTURES / "format-1-killed", tmp_path / "crawl"))
    for site, options in ((killed_site.answer, ()), (stamped, ("--refetch",))):
        with serve({"127.0.0.1": site}) as web:
            run("crawl", f"{killed_site.ORIGIN}/", *where, *killed_site.through(web), *options)
    assert len(web.paths()) >= len(killed_site.PATHS)
    assert json_lines("changes", *where, "--json") == []
