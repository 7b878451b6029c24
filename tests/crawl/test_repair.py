"""Readers finish, and damage is named and mended."""

import json
from pathlib import Path
from unittest import mock

import pytest

from crawltune import api
from dev.web import page, serve
from dev.web.sites import with_validators
from tests.crawling import Folder, json_lines, run
from tests.stories import QUICK, article, articles

HOME = "127.0.0.1"


@pytest.fixture
def site():
    return {
        "/": page("Home", *(f"/{n}" for n in range(6))),
        **{f"/{n}": page(f"P{n}", "/", text="old") for n in range(6)},
    }


@pytest.fixture
def web(site, folder):
    with serve({HOME: with_validators(site)}) as running:
        folder.crawl(running.url())
        yield running


def damage(folder, pattern, how):
    paths = list(Path(folder.location).glob(pattern))
    assert paths
    for path in paths:
        data = path.read_bytes()
        if how == "spoil":
            # Within the record of a page that keeps its copy, wherever the fetch has put it.
            at = next(row["warc_offset"] for row in folder.table("webpage") if row["url"].endswith("/2")) + 50
            path.write_bytes(data[:at] + b"spoiled" + data[at + 7 :])
        elif how == "cut":
            path.write_bytes(data[: len(data) // 2])
        else:
            path.unlink()


def content(folder):
    pages = {path: (each["title"], each["text"]) for path, each in folder.pages().items()}
    return pages, sorted((link["url"], link["source"]) for link in folder.table("link"))


def check_slow_reader(folder, site, web):
    results = api.read(folder.location)
    pages, links = results.pages(fields=["text"]), results.table("link")
    site.update({f"/{n}": page(f"P{n}", text=f"new {n}") for n in range(5)})
    folder.crawl(web.url(), add_days=45, settings={"storage.grace.period": 0})
    prune = ("prune", "--dir", folder.location, "-D", "storage.grace.period=0")
    run(*prune)
    assert sum("old" in text for text in pages.read_all()["text"].to_pylist()) == 6
    assert len(links.read_all()) == 12
    del pages, links
    run(*prune)
    assert folder.manifest.retired == {}


def test_a_slow_reader_finishes_and_then_the_files_go(folder, site, web):
    check_slow_reader(folder, site, web)


@pytest.mark.services
@pytest.mark.timeout(900)
def test_a_slow_reader_finishes_on_hdfs(hdfs_folder, site):
    with serve({HOME: site}) as web:
        (folder := Folder(hdfs_folder)).crawl(web.url())
        check_slow_reader(folder, site, web)


@pytest.mark.parametrize("back", [1, 2])
@pytest.mark.slow
def test_the_way_back_to_an_earlier_manifest_is_open_after_prune(folder, site, web, back):
    site["/1"] = page("P1", text="new")
    folder.crawl(web.url(), add_days=45)
    before = content(folder)
    run("prune", "--dir", folder.location, "-D", "storage.grace.period=0")
    for path in sorted(Path(folder.location, "manifests").iterdir())[-back:]:
        path.unlink()
    assert "intact" in run("verify", "--dir", folder.location).stdout
    assert content(folder) == before


@pytest.mark.parametrize("how", ["cut", "spoil"])
def test_prune_names_a_damaged_file_and_does_not_copy_it(folder, site, web, how):
    site["/5"] = page("P5", text="new")
    folder.crawl(web.url(), add_days=45)
    damage(folder, "segments/000002/warc/*.gz", how)
    assert "segments/000002/warc" in run("prune", "--dir", folder.location, expect=1).stderr


@pytest.mark.parametrize(
    ("pattern", "how", "downloads"),
    [
        ("segments/000002/*/*", "lose", 6),
        ("segments/000002/warc/*.gz", "spoil", 1),
        ("segments/*/warc/*.parquet", "lose", 0),
        ("segments/*/parsed/*", "cut", 0),
        ("segments/*/lists/*", "lose", 0),
        ("webpage/*", "cut", 0),
        ("host/*", "lose", 0),
        ("link/*", "cut", 0),
        ("indexed/*", "cut", 0),
    ],
)
@pytest.mark.slow
def test_repair(folder, web, pattern, how, downloads):
    where = ("--dir", folder.location)
    run("index", *where)
    before = content(folder)
    damage(folder, pattern, how)
    assert "--repair" in run("verify", *where, expect=1).stderr
    assert "intact" in run("verify", *where, "--repair").stdout
    assert len(json_lines("export", *where)) == 7
    run("index", *where)
    run("prune", *where)
    web.clear()
    folder.crawl(web.url())
    assert [hit.status for hit in web.log if hit.path != "/robots.txt"] == [200] * downloads
    assert content(folder) == before
    assert not folder.result().changes
    assert json.loads(run("show", web.url("/3"), *where).stdout)["headers"]
    assert len(json_lines("search", "old", *where, "--json")) == 6
    assert "intact" in run("verify", *where).stdout


@pytest.mark.parametrize("pattern", ["lists/*", "warc/*.gz", "parsed/*"])
@pytest.mark.slow
def test_repair_of_an_open_round(folder, web, pattern):
    where = ("--dir", folder.location, "-D", "fetcher.server.delay=0")
    for stage in (("generate", "--refetch"), ("fetch",), ("parse",)):
        run(*stage, *where)
    damage(folder, f"segments/000003/{pattern}", "cut")
    run("verify", *where, "--repair")
    assert {each["status"] for each in folder.crawl(web.url(), add_days=31).values()} == {"notmodified"}


def state(story):
    kept = ("status", "score", "metadata", "title", "duplicate_of")
    pages = {path: [row[name] for name in kept] for path, row in story.rows("export").items()}
    return pages, sorted((row["source"], row["url"]) for row in json_lines("links", "--dir", story.folder))


@pytest.mark.slow
@pytest.mark.parametrize("prunes", [True, False])
def test_a_repair_gives_back_what_the_crawl_knew(story, tmp_path, prunes):
    story.pages = articles(5) | {"/p2": article("/p2", "/p0", "/only"), "/only": article("/only")}
    (seeds := tmp_path / "seeds.txt").write_text(f"{story.web.url()}\tnutch.score=8\tteam=red")
    story.repeat(seeds, *QUICK)
    del story.pages["/p2"]
    story.repeat(story.web.url("/second"), "--refetch", "--exclude", "/p3")
    if prunes:
        story.run("prune")
    story.pages["/p1"] = article("/p1", news="narwhal")
    story.repeat("--refetch-matching", "/p1")
    story.run("inject", story.web.url("/never"))
    before = state(story)
    for path in (*story.folder.glob("webpage/*"), *story.folder.glob("link/*")):
        path.write_bytes(path.read_bytes()[:100])
    story.run("verify", "--repair")
    assert state(story) == before
    assert "narwhal" in story.live()["/p1"]
    story.repeat("--refetch")
    assert "/p3" not in story.asked


@pytest.mark.slow
def test_an_interrupted_repair_is_named_and_completed(story, monkeypatch):
    story.pages = articles(2)
    story.start()
    before = state(story)
    for path in story.folder.glob("webpage/*"):
        path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr("crawltune.stages.updatedb.job.replay", mock.Mock(side_effect=KeyboardInterrupt))
        story.run("verify", "--repair", expect=130)
    assert "a repair was interrupted" in story.run("verify", expect=1).stdout
    story.run("verify", "--repair")
    assert state(story) == before


@pytest.mark.slow
def test_prune_keeps_to_the_size_of_parts(story):
    story.pages = articles(150)
    story.start("-D", "storage.part.rows=64")
    story.pages["/p1"] = article("/p1", news="narwhal")
    story.repeat("--refetch-matching", "/p1$")
    story.run("prune", "-D", "storage.part.rows=64")
    listed = Folder(story.folder).manifest.tables.webpage
    assert "whole" not in {file.layer for file in listed}
    # Every page has moved. By the default size, that would fit into deltas as large as their parts.
    assert sum(file.rows for file in listed if file.layer == "delta") < 150 / 4
