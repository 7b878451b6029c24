import io
import random

import pytest
from warcio import ArchiveIterator

from crawltune.model.fetching import Attempt, Outcome
from crawltune.storage import parquet
from crawltune.storage.archive import warc
from crawltune.storage.archive.attempts import Loaded, Payload
from crawltune.storage.archive.journal import Journal
from crawltune.storage.fs import open_files

HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


def body(number):
    return random.Random(number).randbytes(number * 20_000) + b"\r\n\r\n"


def rendered(number):
    return body(number)[::-1] if number % 2 else None


def add(journal, number):
    entry = (f"http://site.test/{number}", "site.test", 0.0, False, 0, 0, False, True)
    payload = Payload(HEAD, body(number), None, rendered(number), [Loaded("http://site.test/data", HEAD, b"{}")])
    journal.add(Attempt(*entry, Outcome.SUCCESS, 1.0, 0, False, 0.0, position=number), payload)


@pytest.mark.parametrize("seed", range(12))
def test_recovery_keeps_each_whole_record_and_drops_the_torn_tail(tmp_path, seed):
    files, chance = open_files(str(tmp_path)), random.Random(seed)
    first, ends = Journal(files, "warc", 0), []
    add(first, 0)
    first.roll()
    (torn,) = tmp_path.glob("warc/*.open")
    for number in range(1, 6):
        add(first, number)
        ends.append(torn.stat().st_size)
    first.appender.close()
    cut = chance.choice([0, ends[2], ends[2] - 1, chance.randrange(ends[-1]), chance.randrange(ends[-1])])
    torn.write_bytes(torn.read_bytes()[:cut] + bytes(chance.choice([0, 500])))  # a power cut can leave zeros

    second = Journal(files, "warc", 0)
    kept = [row.position for row in second.earlier_attempts()]
    assert second.resumed
    assert len(kept) >= 1 + sum(end <= cut for end in ends)
    for number in range(len(kept), 6):
        add(second, number)
    stored = []
    for part in second.close():
        data = files.read(part.path)
        for row in parquet.read_records(files, part.index, Attempt):
            stored.append(warc.read_capture(io.BytesIO(data[row.warc_offset :][: row.warc_length])))
        with files.open(part.path) as file:
            assert all(record.content_stream().read() for record in ArchiveIterator(file, check_digests="raise"))
    assert [(each.head, each.body, each.digest, each.rendered) for each in stored] == [
        (HEAD.rstrip(), body(number), warc.digest(body(number)), rendered(number)) for number in range(6)
    ]
    assert {path.suffix for path in tmp_path.glob("warc/*")} == {".gz", ".parquet"}
