"""What upkeep costs, and what a crawl keeps, does not grow with the number of its rounds and runs."""

import pytest

from crawltune.stages import prune
from crawltune.storage.pages import PageTable
from crawltune.storage.verify import verify
from crawltune.upkeep import prune_copies
from dev.web import page, redirect, serve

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


@pytest.fixture
def scans(monkeypatch):
    """The reads of the table in this process, apart from those by which a bucket is rewritten."""
    found, real = [], PageTable.scan

    def scan(table, columns=None, buckets=None, *others, **options):
        found.extend([columns] if buckets is None else [])
        return real(table, columns, buckets, *others, **options)

    monkeypatch.setattr(PageTable, "scan", scan)
    return found


def test_prune_and_reparse_read_the_table_once(folder, three_rounds, scans):
    with folder.open() as crawl:
        version = crawl.manifest.version
        assert prune_copies(crawl, 1e10, dry_run=False) > 0
        assert (len(scans), crawl.manifest.version - version) == (1, 3)  # one commit, and two that let the files go
        assert all("pruned" in file.path for each in crawl.manifest.segments for file in each.parsed)
        crawl.parse_again(None)
        assert sum("warc_file" in columns for columns in scans) == 2
        assert all(each.reparsed for each in crawl.manifest.segments)
        crawl.updatedb()
    assert content(folder) == three_rounds


@pytest.mark.slow
def test_a_large_prune_spills_and_commits_in_batches(folder, three_rounds, monkeypatch):
    monkeypatch.setattr("crawltune.batches.SORT_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(prune, "_batch_bytes", lambda _: 1)
    with folder.open() as crawl:
        version = crawl.manifest.version
        prune_copies(crawl, 1e10, dry_run=False)
        assert crawl.manifest.version - version > 9
        assert prune_copies(crawl, 1e10, dry_run=False) == 0
    assert content(folder) == three_rounds
    assert is_intact(folder)
