"""`remove` takes URLs out of everything, and keeps them out."""

import gzip
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from dev.web import page, serve
from tests.crawling import NO_DELAY, json_lines, run

HOME, OTHER = "127.0.0.1", "127.20.0.2"


def files_with(word, location):
    def content(path):
        if path.suffix == ".parquet":
            return str(pq.read_table(path).to_pylist()).encode()
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    return {path.suffix for path in Path(location).rglob("*") if path.is_file() and word.encode() in content(path)}


@pytest.fixture
def site():
    return {"/": page("Home", "/a", "/private/b"), "/a": page("A"), "/private/b": page("B", "/a", text="zqxjkv")}


@pytest.fixture
def web(site, folder, tmp_path):
    with serve({HOME: site, OTHER: {"/": page("Other")}}) as served:
        (seeds := tmp_path / "seeds.txt").write_text(f"{served.url()}\n{served.url('/', OTHER)}")
        run("crawl", seeds, "--dir", folder.location, *NO_DELAY, "--index", "--tune", "off")
        yield served


@pytest.mark.slow
def test_a_removed_page_leaves_no_trace_and_does_not_return(web, site, folder):
    where = ("--dir", folder.location)
    site["/private/b"] = page("B", "/a", text="zqxjkv again")
    for _ in range(2):
        run("crawl", *where, "--refetch")
    assert run("remove", "--match", "private", "--dry-run", *where).stdout == web.url("/private/b") + "\n"
    assert "/private/b" in folder.pages()
    assert "Warning" not in run("remove", "--match", "private", *where).stderr
    assert json_lines("search", "zqxjkv", *where, "--json") == json_lines("changes", "--run", 2, *where, "--json") == []
    assert "private" not in run("links", *where).stdout + run("export", "--fields", "url", *where).stdout
    assert files_with("zqxjkv", folder.location) >= {".gz", ".parquet"}
    run("prune", *where)
    assert not files_with("zqxjkv", folder.location)
    assert len(json_lines("search", "home", *where, "--json")) == 1
    assert "intact" in run("verify", *where).stdout

    site["/"] = page("Home", "/private/b", "/private/new")
    web.clear()
    assert "2  it was removed" in run("crawl", *where, "--refetch").stderr
    assert not any("private" in path for path in web.paths())
    run("remove", "--match", "private", "--undo", *where)
    run("crawl", *where, "--refetch")
    assert "/private/b" in folder.pages()


def test_seeds_and_hosts_stay_out_and_a_repair_does_not_bring_them_back(web, folder):
    where = ("--dir", folder.location)
    run("remove", web.url("/?utm_source=x"), "--host", OTHER, *where)
    run("crawl", *where, "--refetch")
    assert folder.pages().keys() == {"/a", "/private/b"}
    for path in Path(folder.location, "webpage").iterdir():
        path.unlink()
    run("verify", "--repair", *where)
    assert folder.pages().keys() == {"/a", "/private/b"}


def test_what_matches_nothing_is_refused_with_its_cause(web, folder):
    for arguments, cause in (
        ((), "Name what to remove"),
        ((web.url("/nowhere"),), "no URL that the crawl now holds matches http"),
        (("--host", OTHER, "--match", "private"), f"--host {OTHER}, --match private"),
        (("--host", f"{HOME}:1"), "on any port"),
        (("--match", "("), "Invalid regular expression"),
        (("--host", HOME, "--undo"), "not removed"),
    ):
        assert cause in run("remove", *arguments, "--dir", folder.location, expect=2).stderr
    assert len(folder.pages()) == 4
