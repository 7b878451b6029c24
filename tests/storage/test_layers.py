"""Whatever is done to `webpage`, its parts and layers hold the rows that one file would."""

import random
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from crawltune.config import Settings
from crawltune.model.files import Layer, TableFiles
from crawltune.model.page import Page, Status
from crawltune.model.run import Run
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.lease import Lease
from crawltune.storage.fs import open_files
from crawltune.storage.records import to_records, to_table
from crawltune.storage.tables.pages import PageTable
from crawltune.support import batches
from tests.crawling import documented_view

ONE_FILE = 10**9  # rows of a part
URLS = [f"http://{host}.test/{number:03}" for host in "ab" for number in range(400)]
BLANK = Page("", next_fetch_time=50.0)


@pytest.fixture(autouse=True)
def one_clock(monkeypatch):
    """Both tables date their rows alike."""
    monkeypatch.setattr("crawltune.storage.tables.pages.time", SimpleNamespace(time=lambda: 1000.0))


def change(pages, updates, is_new):
    """Each update's `lot` decides what happens, and what happens depends on the old row."""
    rows = {page.url: page for page in to_records(Page, pages)}
    for page, new in zip(rows.values(), is_new, strict=True):
        page.hops = 0 if new else page.hops + 1
    for url, lot, run in batches.rows(updates):
        page = rows[url]
        page.score += lot % 4 / 3
        page.seed |= lot == 0
        if lot >= 70:
            page.status, page.run, page.tries = list(Status)[lot % 6], run, lot % 5 // 4
            page.change_time = float(run) if lot % 2 else page.change_time
            page.next_fetch_time, page.asset = lot * 7.3 % 90, lot % 7 == 0 or None
    return to_table(Page, list(rows.values()))


class Stored:
    def __init__(self, files, part_rows):
        self.files, self.part_rows, self.listed = files, part_rows, TableFiles()

    @property
    def table(self):
        return PageTable(self.files, self.listed.webpage, 1, self.part_rows)

    def update(self, updates, name, run):
        """Each key apart, as reducers do."""
        table = self.table
        keys = table.keys_of(updates.append_column("bucket", [[0] * len(updates)]))
        shares = (batches.slices(updates.filter(pc.equal(keys, key)), 7) for key in keys.unique())
        self.listed.replace([TableFiles(table.apply(0, share, change, BLANK, name, run)) for share in shares])

    def remove(self, ending, name, run):
        rows = (each.filter(~pc.ends_with(pc.field("url"), ending)) for each in self.table.scan())
        self.listed.replace([TableFiles(self.table.replace(0, rows, name, run))])

    def summary(self, run):
        table, listed = self.table, self.listed
        is_due = [bool(table.parts_due(Run(run, "", 0), horizon + 0.05)) for horizon in range(0, 90, 3)]
        return table.rows, listed.statuses, round(listed.next_due, 5), table.room(1000), table.seeds(), is_due


def check_sequence(tmp_path, seed, steps):
    chance = random.Random(seed)
    files = open_files(str(tmp_path))
    with closing(Lease(files, 60)) as lease:
        writer = Writer(files, lease, Settings())
        plain, layered = Stored(files, ONE_FILE), Stored(files, ONE_FILE if seed % 2 else 200)
        seen = Counter()
        for step in range(steps):
            run = 1 + step // 5
            urls = sorted(chance.choices(URLS, k=chance.choice([1, 4, 8, 8, 12, 20, 60]) if step else 500))
            updates = pa.table({"url": urls, "lot": [chance.randrange(100) for _ in urls], "run": [run] * len(urls)})
            ending = str(chance.randrange(10)) if step > 3 and chance.random() < 0.05 else None
            for name, each in ((f"plain{step}", plain), (f"layered{step}", layered)):
                each.remove(ending, name, run) if ending else each.update(updates, name, run)
            layered.part_rows = 200  # with an odd seed, it began as one large file
            expected = pa.concat_tables(plain.table.scan())
            assert pa.concat_tables(layered.table.scan(rows=chance.choice([30, 1000]))) == expected
            assert layered.summary(run) == plain.summary(run)
            recent = pc.field("change_time") >= run
            changed = batches.gather(layered.table.changed(run, expected.schema.names), expected.schema)
            assert changed.filter(recent) == expected.filter(recent)
            assert [layered.table.get(url) for url in urls[:2]] == [plain.table.get(url) for url in urls[:2]]
            seen.update(file.layer for file in layered.listed.webpage if f"layered{step}" in file.path)
        views = []
        for each in (plain, layered):
            with writer.commit() as draft:
                draft.tables = each.listed
            views.append(sorted(documented_view(tmp_path, "webpage"), key=lambda row: row["url"]))
    assert views[0] == views[1]
    assert len(views[0]) == len(expected)
    assert layered.table.part_count > 1
    assert seen[Layer.DELTA] > 1 < seen[Layer.FRONTIER]


def test_a_few_updates_give_the_rows_of_one_file(tmp_path):
    check_sequence(tmp_path, 0, 6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 5))
def test_any_sequence_of_updates_and_compactions_gives_the_rows_of_one_file(tmp_path, seed):
    check_sequence(tmp_path, seed, 40)


def test_a_small_update_writes_only_its_rows_until_compacting_pays(tmp_path):
    stored = Stored(open_files(str(tmp_path)), 2000)
    stored.update(pa.table({"url": URLS[:160], "lot": [1] * 160, "run": [1] * 160}), "first", 1)
    updates = pa.table({"url": URLS[:150:5], "lot": [1] * 30, "run": [1] * 30})
    written, burdens = [], []
    while not written or written[-1] == 30:
        assert len(written) < 10
        burdens.append(stored.table.burdens()[0])
        stored.update(updates.slice(0, 1) if written else updates, name := f"step{len(written)}", 1)
        written.append(sum(file.rows for file in stored.listed.webpage if name in file.path))
    assert len(written) > 3
    assert written[-1] == 160
    assert burdens[-1] > 10 * max(burdens[:-1])
    assert Layer.DELTA not in {file.layer for file in stored.listed.webpage}
