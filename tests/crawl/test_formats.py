"""A crawl whose tables have parts and deltas does what one of format 1 does."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest

from crawltune.config import Settings
from crawltune.model.files import Layer
from crawltune.model.page import LIVE
from crawltune.storage import parquet
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.lease import Lease
from crawltune.storage.schemas import FETCH_LIST
from dev.web import Response, page, serve
from tests.crawling import COMMAND, Folder, json_lines, run

HOSTS = ["127.20.0.1", "127.20.0.2", "127.20.0.4"]
SMALL_PARTS = {"storage.part.rows": 128}
COMPARED = ("url", "status", "score", "cash", "hops", "run", "duplicate_of", "signature")


class Editions:
    """Pages that link widely. With each edition some change, go, or become copies of one another."""

    edition = 0

    def __call__(self, request):
        own = random.Random(f"{request.host}{request.path}")
        chance = random.Random(f"{own.random()} {self.edition // own.choice([1, 2, 99])}")
        if request.path != "/" and (lot := chance.random()) < 0.4:
            return Response(status=404) if lot < 0.05 or request.path == "/robots.txt" else page(f"Copy {lot:.1f}")
        return page(request.path, *(f"/{chance.randrange(300)}" for _ in range(30)), text=f"{chance.random()}")


def folder_of_format(location, number):
    folder = Folder(location)
    with (
        closing(Lease(folder.files, 60)) as lease,
        Writer(folder.files, lease, Settings({"storage.buckets": 2})).commit() as draft,
    ):
        draft.format = number
    return folder


def state(folder):
    rounds = [
        sorted(
            row
            for file in segment.lists
            for rows in parquet.read(folder.files, file.path, FETCH_LIST)
            for row in zip(rows["url"].to_pylist(), rows["turn"].to_pylist(), strict=True)
        )
        for segment in folder.manifest.segments
    ]
    result = folder.result()
    status = json_lines("status", "--dir", folder.location, "--json")[0]
    return (
        rounds,
        sorted(tuple(row[name] for name in COMPARED) for row in folder.table("webpage")),
        sorted(tuple(row.values()) for row in folder.table("link")),
        sorted(tuple(row.values()) for row in json_lines("links", "--dir", folder.location)),
        sorted((row["host"], row["pages"], row["successes"]) for row in folder.table("host")),
        (result.pages, result.beyond_depth, result.outcomes, result.changes, result.left_out, result.not_due),
        [status[name] for name in ("urls", "statuses", "links")],
    )


def marks(folder):
    return {row["url"]: row["duplicate_of"] for row in folder.table("webpage") if row["duplicate_of"]}


def true_marks(folder):
    live = [row for row in folder.table("webpage") if row["status"] in LIVE]
    originals = {}
    for row in sorted(live, key=lambda row: (len(row["url"]), row["url"])):
        originals.setdefault(row["signature"], row["url"])
    return {row["url"]: originals[row["signature"]] for row in live if originals[row["signature"]] != row["url"]}


@pytest.mark.slow
@pytest.mark.parametrize("limits", [{}, {"generate.max.count": 7, "fetcher.host.budget": 40}])
def test_both_formats_fetch_and_store_the_same(tmp_path, limits):
    old, new = (folder_of_format(tmp_path / str(number), number) for number in (1, 2))
    layers = Counter()
    with serve(dict.fromkeys(HOSTS, site := Editions())) as web:
        seeds = [web.url("/", host) for host in HOSTS]
        for site.edition, (depth, top_n) in enumerate([(4, 40), (1, 20), (2, 8), (1, 8), (1, 8)]):
            for folder, sizes in ((old, {}), (new, SMALL_PARTS)):
                folder.crawl(*seeds, depth=depth, top_n=top_n, add_days=45 * site.edition, settings=limits | sizes)
            assert state(new) == state(old)
            assert marks(new) == true_marks(new)
            layers.update(file.layer for file in new.manifest.tables.webpage)
            layers.update("marks" for file in new.manifest.tables.link if file.is_tombstones)
    assert layers.keys() >= {Layer.BEST, Layer.FRONTIER, Layer.TRIED, Layer.DELTA, "marks"}
    assert new.snapshot.pages.divided
    profiles = json_lines("profiles", "--dir", new.location, "--json")
    assert "GenerateCut" in {each["job"] for each in profiles}
    judged = [each["counters"]["shuffle_records"] for each in profiles if each["job"] == "DedupA"]
    assert judged[-1] < judged[0] / 2
    assert any(row["duplicate_of"] for row in new.table("webpage"))


@pytest.mark.slow
def test_format_1_stays_plain_until_an_upgrade_and_all_upkeep_works_after_it(tmp_path):
    folder = folder_of_format(tmp_path / "crawl", 1)
    where = ("--dir", folder.location)
    with serve(dict.fromkeys(HOSTS, site := Editions())) as web:
        seeds = [web.url("/", host) for host in HOSTS]
        folder.crawl(*seeds, depth=3, top_n=40, settings=SMALL_PARTS)
        assert [file.layer for file in folder.manifest.tables.webpage] == [Layer.WHOLE] * 2
        before = state(folder)
        run("upgrade", *where, "-D", "storage.part.rows=128")
        assert state(folder) == before
        assert folder.snapshot.pages.divided
        site.edition = 1
        pages = folder.crawl(*seeds, depth=1, top_n=6, add_days=45, settings=SMALL_PARTS)
    delta = next(file for file in folder.manifest.tables.webpage if file.layer == Layer.DELTA)
    Path(folder.location, delta.path).write_bytes(b"PAR1")
    assert run("verify", *where, expect=1).stdout.count("webpage/") == 1
    run("verify", *where, "--repair")
    run("prune", *where)
    run("remove", "--match", "/1$", *where)
    texts = {url: each["text"] for url, each in pages.items() if not url.endswith("/1")}
    assert {url: each["text"] for url, each in folder.pages().items()} == texts
    assert "intact" in run("verify", *where).stdout


@pytest.mark.slow
def test_an_upgrade_that_is_killed_loses_nothing(tmp_path):
    folder = folder_of_format(tmp_path / "crawl", 1)
    with serve(dict.fromkeys(HOSTS, Editions())) as web:
        folder.crawl(*(web.url("/", host) for host in HOSTS), depth=3, top_n=40)
    before = state(folder)
    table = Path(folder.location, "webpage")
    command = [COMMAND, "upgrade", "--dir", folder.location, "-D", "storage.part.rows=64"]
    formats = []
    for written in (1, 3, 8):
        old = set(table.iterdir())
        with subprocess.Popen(command, process_group=0) as upgrade:
            while len(set(table.iterdir()) - old) < written and upgrade.poll() is None:
                time.sleep(0.001)
            with suppress(ProcessLookupError):
                os.killpg(upgrade.pid, signal.SIGKILL)
        formats.append(folder.manifest.format)
        assert state(folder) == before
    assert formats[0] == 1
    subprocess.run(command, check=True)
    assert (folder.manifest.format, state(folder)) == (2, before)
    assert {f"webpage/{path.name}" for path in table.iterdir()} <= {
        *folder.manifest.tables.paths,
        *folder.manifest.retired,
    }
