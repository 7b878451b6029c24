"""What upkeep costs, and what a crawl keeps, does not grow with the number of its rounds and runs."""

import gc
import gzip
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest

from crawltune.config import Settings
from crawltune.maintenance import prune
from crawltune.maintenance.upkeep import prune_copies
from crawltune.maintenance.verify import verify
from crawltune.model.files import WarcFile
from crawltune.model.run import Run
from crawltune.storage.catalog import segment_lists as ledgers
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.lease import Lease
from crawltune.storage.catalog.manifest import Segment, Stage, segment_folder
from crawltune.storage.fs import open_files
from crawltune.storage.history.run_notes import add_to_note
from crawltune.storage.tables.parts import Part
from dev.web import page, redirect, serve
from dev.web.sites import with_validators
from tests.crawling import Folder, json_lines, run

HOME = "127.0.0.1"


def content(folder):
    return {path: (each["status"], each["title"], each["text"]) for path, each in folder.pages().items()}


def is_intact(folder):
    return not any(verify(folder.snapshot).values())


@pytest.fixture
def three_rounds(folder):
    """Each has a copy that stays, and the record of a page that is missing."""
    site = {f"/{n}": page(f"P{n}", f"/{min(n + 1, 2)}", f"/missing{n}", "/moved") for n in range(3)}
    with serve({HOME: site | {"/moved": redirect("/0")}}) as web:
        folder.crawl(web.url("/0"), web.url("/missing"), depth=3)
    return content(folder)


@pytest.mark.slow
def test_prune_and_reparse_read_the_table_no_more_often_for_more_rounds(tmp_path, monkeypatch):
    reads, real = [], Part.read
    monkeypatch.setattr(Part, "read", lambda *given: reads.append(1) or real(*given))

    def costs(rounds):
        folder = Folder(tmp_path / str(rounds))
        with serve({HOME: {f"/{n}": page(f"P{n}", f"/{n + 1}", f"/missing{n}") for n in range(rounds)}}) as web:
            folder.crawl(web.url("/0"), web.url("/missing"), depth=rounds)
        before = content(folder)
        with folder.open() as crawl:
            version = crawl.manifest.version
            reads.clear()
            prune_copies(crawl, 1e10, dry_run=False)
            of_prune = len(reads), crawl.manifest.version - version
            assert ["pruned" in file.path for each in crawl.manifest.segments for file in each.parsed] == [
                True
            ] * rounds
            reads.clear()
            crawl.parse_again(None)
            of_reparse = len(reads)
            assert [len(each.reparsed) for each in crawl.manifest.segments] == [1] * rounds
            crawl.updatedb()
        assert content(folder) == before
        return *of_prune, of_reparse

    assert (few := costs(2)) == costs(5)
    assert min(few) > 0


@pytest.mark.slow
def test_a_large_prune_spills_and_commits_in_batches(folder, three_rounds, monkeypatch):
    monkeypatch.setattr("crawltune.support.batches.SORT_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(prune, "_batch_bytes", lambda _: 1)
    with folder.open() as crawl:
        version = crawl.manifest.version
        prune_copies(crawl, 1e10, dry_run=False)
        assert crawl.manifest.version - version > 9
        assert prune_copies(crawl, 1e10, dry_run=False) == 0
    assert content(folder) == three_rounds
    assert is_intact(folder)


@pytest.fixture
def small_ledgers(monkeypatch):
    monkeypatch.setattr(ledgers, "KEPT_ROUNDS", 1)
    monkeypatch.setattr(ledgers, "LEAST_ROUNDS", 1)


@pytest.fixture
def recrawl(folder, small_ledgers):
    """Each call is a run of one round, in which `/news` has changed and `/` has not."""
    site = {"/": page("Home", "/news"), "/news": page("News")}
    with serve({HOME: with_validators(site)}) as web:

        def again(runs=1, **settings):
            for _ in range(runs):
                site["/news"] = page("News", text=f"Issue {len(web.log)}")
                given = {"db.fetch.interval.default": 60, "db.fetch.schedule.class": "fixed", **settings}
                folder.crawl(web.url(), web.url("/news"), add_days=1, settings=given)

        yield again


def test_ledgers_stay_few_and_lose_no_round_or_file(tmp_path, small_ledgers):
    files = open_files(str(tmp_path))
    with closing(Lease(files, 60)) as lease:
        writer = Writer(files, lease, Settings())
        for number in range(1, 101):
            files.publish(path := f"{segment_folder(number)}/warc/0", b"x")
            with writer.commit() as draft:
                draft.run = Run(number, "", 0.0)
                draft.segments.append(Segment(number, number, Stage.INVERTED, 1, [], [WarcFile(path, path, 1)]))
            ledgers.close_rounds(writer)
            assert (len(writer.manifest.segments), writer.manifest.warc_bytes) == (1, number)
            assert len(writer.manifest.segment_lists) <= 6
        writer.flush()
    segments = ledgers.all_segments(files, writer.manifest)
    assert [(each.round, files.read(each.fetched[0].path)) for each in segments] == [(n, b"x") for n in range(1, 101)]
    assert len(files.names("rounds")) == len(writer.manifest.segment_lists)


@pytest.mark.slow
def test_every_command_reaches_the_rounds_in_ledgers(folder, recrawl, tmp_path):
    where = ("--dir", folder.location)
    recrawl(5)
    before, reader = content(folder), folder.snapshot
    assert [each.round for each in folder.manifest.segments] == [4, 5]
    on_disk = sum(path.stat().st_size for path in Path(folder.location).rglob("*.warc.gz"))
    assert json_lines("status", *where, "--json")[0]["warc_bytes"] == on_disk
    assert "segments/000001/warc/0000-0000.warc.gz" in verify(reader)
    assert "round 1 is done" in run("fetch", "1", *where).stderr
    run("index", "1", *where)
    run("export", *where, "--format", "wacz", "--output", packed := tmp_path / "all.wacz")
    assert gzip.decompress(ZipFile(packed).read("archive/data.warc.gz")).count(b"WARC-Type: response") == 2

    run("prune", *where)
    assert not any(verify(reader).values())
    del reader
    gc.collect()  # the commands above ran in this process, and their snapshots may lie in cycles
    run("prune", *where)
    assert folder.files.names("segments") == ("000001", "000005")
    assert folder.manifest.segment_lists
    run("parse", "1", "--force", *where)
    assert folder.manifest.segment(1).reparsed
    run("updatedb", *where)
    assert content(folder) == before
    assert is_intact(folder)
    assert [each["change"] for each in json_lines("changes", "--run", "2", *where, "--json")] == ["changed"]


@pytest.mark.slow
def test_a_damaged_ledger_stops_no_crawl_and_is_mended(folder, recrawl):
    recrawl(3)
    Path(folder.location, path := folder.manifest.segment_lists[0].path).write_bytes(b"spoiled")
    recrawl(2)
    before = content(folder)
    assert run("verify", "--dir", folder.location, expect=1).stdout.startswith(path)
    assert path in run("prune", "--dir", folder.location, expect=1).stderr
    said = run("verify", "--repair", "--dir", folder.location).stderr
    assert "listed rounds 1 to" in said
    assert "dropped 1 damaged file. No page lost its copy" in said
    run("prune", "--dir", folder.location)
    assert content(folder) == before


@pytest.mark.slow
def test_old_runs_expire_only_when_a_setting_says_so(folder, recrawl):
    recrawl(5)
    folder.files.publish("changes/old.parquet", b"")
    add_to_note(folder.files, 1, interval_file="changes/old.parquet")
    assert (len(folder.files.names("segments")), len(folder.files.names("runs"))) == (5, 13)
    recrawl(**{"storage.keep.runs": 2})
    assert [each.round for each in ledgers.all_segments(folder.files, folder.manifest)] == [1, 4, 5, 6]
    assert (folder.files.names("segments"), folder.files.names("changes")) == (
        ("000001", "000004", "000005", "000006"),
        (),
    )
    assert "storage.keep.runs" in run("changes", "--run", "3", "--dir", folder.location, expect=2).stderr
    assert len(json_lines("changes", "--run", "4", "--dir", folder.location, "--json")) == 1
    assert content(folder)["/"][1] == "Home"
    assert is_intact(folder)
