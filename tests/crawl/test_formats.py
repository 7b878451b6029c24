"""A crawl whose tables have parts and deltas does what one with a single file for each bucket does."""

import random
from collections import Counter
from contextlib import closing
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
from tests.crawling import Folder, json_lines, run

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


def new_folder(location):
    folder = Folder(location)
    with closing(Lease(folder.files, 60)) as lease:
        Writer(folder.files, lease, Settings({"storage.buckets": 2}))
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
def test_both_layouts_fetch_and_store_the_same(tmp_path, limits):
    old, new = (new_folder(tmp_path / name) for name in ("whole", "parts"))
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
def test_an_update_cuts_a_large_file_into_parts_and_all_upkeep_works_after_it(tmp_path):
    folder = new_folder(tmp_path / "crawl")
    where = ("--dir", folder.location)
    with serve(dict.fromkeys(HOSTS, site := Editions())) as web:
        seeds = [web.url("/", host) for host in HOSTS]
        folder.crawl(*seeds, depth=3, top_n=40)
        assert [file.layer for file in folder.manifest.tables.webpage] == [Layer.WHOLE] * 2
        folder.crawl(*seeds, depth=3, top_n=6, settings=SMALL_PARTS)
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
