"""Folders that the released programs wrote open whole, and are migrated by their first write."""

import json
import shutil
import time
from pathlib import Path
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest

from crawltune.storage import schemas
from crawltune.storage.catalog.manifest import FORMAT
from crawltune.storage.fs.local import LocalFiles
from dev.web import serve
from tests.crawling import Folder, json_lines, run, snapshot
from tests.released.killed_site import ORIGIN, through
from tests.released.recorded import RELEASES, SEED, SPELLINGS, STATES, answer, unpack

NEW_RULES = ("-D", "urlnormalizer.query.sort=true", "-D", "urlnormalizer.tracking.remove=true")
TEXTS = {path: path.partition("?")[0] for path in ("/", "/a", "/slow", "/deep", *SPELLINGS.values())}
AFTER_FINISHED = ["/", "/missing"]  # the seed, and the dead link on it, which is looked at again after a day
each_release = pytest.mark.parametrize("release", RELEASES)
each_state = pytest.mark.parametrize("state", STATES)


def path_of(url):
    return url.removeprefix(ORIGIN)


def texts(folder):
    """By path, the path that each live page's own text names."""
    pages = json_lines("export", "--dir", folder, "--fields", "url,text")
    return {path_of(each["url"]): each["text"].partition("Walrus of ")[2].split()[0] for each in pages}


def carry_on(folder, *options):
    """Returns the pages that were asked for."""
    with serve({"127.0.0.1": answer}) as web:
        run("crawl", SEED, "--dir", folder, *through(web), *NEW_RULES, "--tune", "off", *options)
    return sorted(set(map(path_of, web.paths())) - {"/robots.txt"})


def due_by_now(folder):
    """The recordings age, and their URLs fall due."""
    rows = [row for row in Folder(folder).table("webpage") if row["status"] != "unfetched"]
    due = (path_of(row["url"]) for row in rows if row["next_fetch_time"].timestamp() <= time.time())
    return {SPELLINGS.get(path, path) for path in due}


def assert_as_recorded(folder):
    for command in ("export", "links"):
        old = [json.loads(line) for line in folder.with_name(f"{command}.jsonl").read_text().splitlines()]
        new = [{name: row[name] for name in old[0]} for row in json_lines(command, "--dir", folder)] if old else []
        assert sorted(new, key=str) == sorted(old, key=str)


@each_release
@each_state
def test_reading_gives_what_its_release_gave_and_changes_no_byte(tmp_path, release, state):
    folder = unpack(release, state, tmp_path)
    before = snapshot(folder)
    assert_as_recorded(folder)
    for command in ("status", "frontier", "stats", "verify", "profiles", f"show {SEED}", f"remove {SEED} --dry-run"):
        run(*command.split(), "--dir", folder)
    if state == "finished":
        assert len(json_lines("search", "walrus", "--dir", folder, "--json")) == len(TEXTS)
    assert snapshot(folder) == before


@each_release
def test_every_column_that_a_release_stored_is_still_read(tmp_path, release):
    folder = unpack(release, "finished", tmp_path)
    kinds = {"webpage": schemas.WEBPAGE, "host": schemas.HOST, "hosts": schemas.HOST, "link": schemas.LINK}
    kinds |= {"lists": schemas.FETCH_LIST, "warc": schemas.FETCHED, "parsed": schemas.PARSED, "indexed": schemas.SENT}
    for name, schema in kinds.items():
        assert set(pq.read_schema(min(folder.rglob(f"{name}/*.parquet"))).names) <= set(schema.names)


@each_release
@each_state
def test_the_first_write_migrates_in_one_commit(tmp_path, release, state):
    folder = Folder(location := unpack(release, state, tmp_path))
    before = folder.manifest
    run("prune", "--dry-run", "--dir", location)
    assert folder.manifest == before
    assert f"from format {RELEASES.index(release) + 1} to {FORMAT}" in run("upgrade", "--dir", location).stderr
    assert "already" in run("upgrade", "--dir", location).stderr
    after = folder.manifest
    assert (after.format, after.version, after.keeps_all_profiles) == (FORMAT, before.version + 1, before.format == 1)
    assert_as_recorded(location)


@pytest.mark.slow
@each_release
@each_state
def test_a_crawl_carries_on_and_asks_again_only_for_what_is_due(tmp_path, release, state):
    folder = unpack(release, state, tmp_path)
    left = {"finished": AFTER_FINISHED, "killed": ["/c?utm_source=x", "/deep", "/missing", "/slow"]}
    expected = sorted({*left.get(state, ["/deep"]), *due_by_now(folder)})
    assert carry_on(folder, "--index") == expected
    assert texts(folder) == TEXTS
    assert {path_of(each["url"]) for each in json_lines("search", "walrus", "--dir", folder, "--json")} == TEXTS.keys()
    links = sorted((path_of(each["source"]), path_of(each["url"])) for each in json_lines("links", "--dir", folder))
    from_home = [("/", path) for path in ("/a", "/b?y=2&z=1", "/c", "/missing", "/slow")]
    assert links == [*from_home, ("/b?y=2&z=1", "/c"), ("/b?y=2&z=1", "/deep")]
    assert "intact" in run("verify", "--dir", folder).stdout
    assert carry_on(folder, "--refetch") == sorted([*TEXTS, "/missing"])
    assert json_lines("changes", "--dir", folder, "--json") == []


@pytest.mark.slow
@each_release
def test_all_upkeep_finds_a_page_that_was_respelled(tmp_path, release):
    where = ("--dir", folder := unpack(release, "finished", tmp_path))
    run("prune", *where)  # it leaves a backup with the old spellings
    carry_on(folder)
    changes = {path_of(each["url"]): each["change"] for each in json_lines("changes", *where, "--json")}
    assert changes == dict.fromkeys(SPELLINGS, "gone") | dict.fromkeys(SPELLINGS.values(), "new")
    assert [path_of(each["url"]) for each in json_lines("failures", *where, "--json")] == ["/missing"]
    for path in ("/c", "/c?utm_source=x"):
        assert json.loads(run("show", ORIGIN + path, *where).stdout)["title"] == "Page /c"
    run("export", *where, "--format", "wacz", "--output", packed := tmp_path / "all.wacz")
    assert f"{ORIGIN}/c?utm_source=x" in ZipFile(packed).read("pages/pages.jsonl").decode()

    for file in Folder(folder).manifest.tables.webpage:
        Path(folder, file.path).write_bytes(b"PAR1")
    assert "No page lost its copy" in run("verify", "--repair", *where).stderr
    assert texts(folder) == TEXTS
    run("parse", "--force", *where, "-D", "fields.name=title")
    run("updatedb", *where)
    run("prune", *where)
    assert texts(folder) == TEXTS
    assert all(each["fields"] == {"name": each["title"]} for each in json_lines("export", *where) if each["text"])
    assert "intact" in run("verify", *where).stdout


@pytest.mark.slow
@each_release
def test_a_kill_at_any_point_of_the_migration_loses_nothing(tmp_path, monkeypatch, release):
    """A copy of the folder from just before a change to it is what a kill at that moment leaves."""
    folder = unpack(release, "finished", tmp_path)
    copies = []

    def copying_first(real):
        def change(files, *arguments, **options):
            copies.append(shutil.copytree(folder, tmp_path / str(len(copies)), ignore=shutil.ignore_patterns("work")))
            return real(files, *arguments, **options)

        return change

    with monkeypatch.context() as patch:
        for name in ("create", "publish", "rename", "delete"):
            patch.setattr(LocalFiles, name, copying_first(getattr(LocalFiles, name)))
        with Folder(folder).open() as crawl:
            crawl.apply_rules()
    seen = set()
    for copy in copies:
        stored = texts(copy)
        seen.add((Folder(copy).manifest.format == FORMAT, "/c" in stored))
        assert {SPELLINGS.get(path, path): text for path, text in stored.items()} == TEXTS
    assert seen == {(False, False), (True, False), (True, True)}
    # Of the copies at one commit, the last holds the most files that no manifest names.
    for copy in {Folder(each).manifest.version: each for each in copies}.values():
        expected = sorted({*AFTER_FINISHED, *due_by_now(copy)})
        assert (carry_on(copy), texts(copy)) == (expected, TEXTS)
        assert "intact" in run("verify", "--dir", copy).stdout
