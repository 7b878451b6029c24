import random

import pytest

from crawltune.model.fetching import Attempt, Outcome
from crawltune.storage.archive.attempts import Payload
from crawltune.storage.archive.journal import Journal
from crawltune.storage.archive.tail import Tail
from crawltune.storage.fs import open_files

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"


def attempt(number):
    return Attempt(
        f"http://a.test/{number}", "a.test", 0.5, False, 1, 0, False, True, Outcome.SUCCESS, 1e9, 0, False, 0
    )


@pytest.mark.parametrize("seed", range(5))
def test_it_gives_each_attempt_once_and_whole_whenever_it_looks(tmp_path, seed):
    chance, files = random.Random(seed), open_files(str(tmp_path))
    tail, read, written = Tail(files, "warc", 3), [], []

    def look():
        read.extend((each.url, each.warc_offset, copy.body, copy.rendered) for each, _, copy in tail.read())

    look()
    journal = Journal(files, "warc", 3)
    for number in range(40):
        write = journal.appender.write

        def in_pieces(data, write=write):
            write(data[: (cut := chance.randrange(len(data)))])
            look()
            write(data[cut:])

        journal.appender.write = in_pieces if chance.random() < 0.5 else write
        body, rendered = chance.randbytes(chance.choice([0, 90, 70_000])), chance.choice([None, b"<p>Shown"])
        journal.add(each := attempt(number), Payload(HEAD, body, rendered=rendered))
        journal.appender.write = write
        written.append((each.url, each.warc_offset, body, rendered))
        if chance.random() < 0.1:
            journal.roll()
    assert not tail.has_ended
    parts = journal.close()
    look()
    assert (read, tail.has_ended) == (written, True)
    assert all(each.end == part.bytes for each, part in zip(tail.stretches.values(), parts, strict=True) if each.end)
