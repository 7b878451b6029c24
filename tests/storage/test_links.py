"""However `link` is cut into files and marks, it holds the links of each page's last copy."""

import random

import pyarrow as pa
import pytest

from crawltune.storage.fs import open_files
from crawltune.storage.schemas import LINK
from crawltune.storage.tables.links import TOMBSTONES, LinkTable
from crawltune.support import batches


def as_table(links):
    return pa.Table.from_pylist([dict(zip(LINK.names, link, strict=True)) for link in sorted(links)], LINK)


class Stored:
    def __init__(self, folder):
        self.files, self.listed, self.copies, self.round = open_files(str(folder)), [], {}, 0

    @property
    def table(self):
        return LinkTable(self.files, self.listed, 1, 640)

    @property
    def links(self):
        return sorted(link for links in self.copies.values() for link in links)

    def fetch(self, *rounds):
        """Each round gives some sources their targets."""
        found, marks = [], []
        for pages in rounds:
            self.round += 1
            for source, targets in pages.items():
                marks += [{"source": source, "round": self.round}] * (source in self.copies)
                self.copies[source] = [(f"http://a.test/{target}", source, "", self.round) for target in targets]
                found += self.copies[source]
        new = [self.table.write(0, [as_table(found)], f"found{self.round}")] if found else []
        self.listed = self.table.add(0, new, pa.Table.from_pylist(marks, TOMBSTONES), f"merged{self.round}")


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_copies_leaves_the_last_ones_links(tmp_path, seed):
    chance = random.Random(seed)
    stored = Stored(tmp_path)

    def pages(count):
        return {f"page{chance.randrange(150)}": chance.sample(range(40), chance.randrange(6)) for _ in range(count)}

    stored.fetch(pages(100))
    for _ in range(25):
        stored.fetch(*(pages(chance.choice([1, 3, 10, 60])) for _ in range(chance.choice([1, 2]))))
        scanned = [row for table in stored.table.scan(rows=50) for row in batches.rows(table)]
        assert sorted(scanned) == stored.links
        assert [row[0] for row in scanned] == [row[0] for row in stored.links]
        assert stored.table.rows == len(scanned)
        url = chance.choice(scanned)[0]
        assert sorted(batches.rows(stored.table.look_up(url))) == [row for row in stored.links if row[0] == url]
        assert len(stored.listed) < 10


def test_one_changed_page_writes_only_its_links_and_a_mark(tmp_path):
    stored = Stored(tmp_path)
    stored.fetch({f"page{number}": range(10) for number in range(100)})
    (base,) = stored.listed
    stored.fetch({"page7": [1, 2]})
    assert stored.listed[0].path == base.path
    assert [(file.rows, file.current_rows) for file in stored.listed] == [(1000, 990), (2, 2), (1, 0)]
