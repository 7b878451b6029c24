"""Spare workers parse while a round is fetched. That must never show in a result."""

import random
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from crawltune.model.run import Request
from crawltune.seeds.seedlist import SeedList
from dev.web import Response, page, serve
from dev.web.sites import wide_sites
from tests.crawling import COMMAND, Folder, json_lines, launch, wait_until

HOME, OTHER = "127.0.0.1", "127.0.0.2"
OFF = {"fetcher.parse": False}
PATHS = [f"/{number}" for number in range(40)]
# What a table says apart from times and from where its files lie.
KEPT = ("status", "score", "cash", "hops", "signature", "error", "duplicate_of", "found_on", "tries", "http_status")

pytestmark = pytest.mark.slow


def article(path, text=""):
    return page(f"Article {path}", f"{path}/more", "https://elsewhere.test/", text=f"All about {path}. {text}")


def site():
    return {path: article(path) for path in PATHS} | {"/3": Response("Gone", 404)}


def result(folder):
    rows = {row["url"]: [row[name] for name in KEPT] for row in folder.table("webpage")}
    links = sorted((row["url"], row["source"], row["anchor"]) for row in folder.table("link"))
    export = json_lines("export", "--dir", folder.location, "--fields", "url,status,title,text,markdown")
    return rows, links, sorted(export, key=lambda each: each["url"])


def shares_ahead(folder):
    return [each["details"]["workload"].get("ahead", 0) for each in folder.history()[0] if each["job"] == "Parse"]


@pytest.fixture(scope="module", autouse=True)
def spare_workers(tmp_path_factory):
    """They take a moment to start, and no round waits for that."""

    def has_parsed_ahead():
        folder = Folder(tmp_path_factory.mktemp("crawl"))
        folder.crawl(*(web.url(path, host) for path in PATHS for host in (HOME, OTHER)), rounds=1)
        return shares_ahead(folder)[0] > 0.9

    with serve({HOME: site(), OTHER: site()}) as web:
        wait_until(has_parsed_ahead, 120)


def both_ways(tmp_path, *seeds, **options):
    folders = Folder(tmp_path / "with"), Folder(tmp_path / "without")
    for folder, settings in zip(folders, ({"fetcher.server.delay": 0.02}, OFF), strict=True):
        folder.crawl(*seeds, settings=settings, **options)
    assert result(folders[0]) == result(folders[1])
    assert folders[0].result().left_out == folders[1].result().left_out
    assert not any(shares_ahead(folders[1]))
    return folders[0]


def test_a_crawl_and_its_recrawls_give_the_same_with_and_without(tmp_path):
    with serve({HOME: (pages := site())}) as web:
        folder = both_ways(tmp_path, *map(web.url, PATHS))
        assert shares_ahead(folder)[0] > 0
        for days in (100, 200):
            pages["/5"] = article("/5", f"It has been {days} days.")
            before = len(shares_ahead(folder))
            both_ways(tmp_path, *map(web.url, PATHS), add_days=days)
            changes = json_lines("changes", "--dir", folder.location, "--json")
            assert [each["url"] for each in changes] == [web.url("/5")]
        assert shares_ahead(folder)[before] > 0


def test_a_round_that_finds_an_outage_is_parsed_anew(tmp_path):
    with serve({HOME: (pages := site())}) as web:
        both_ways(tmp_path, *map(web.url, PATHS))
        both_ways(tmp_path, *map(web.url, PATHS), add_days=100)
        pages.update(dict.fromkeys(PATHS, page("Maintenance", text="We will be back in a few minutes.")))
        folder = Folder(tmp_path / "with")
        before = len(shares_ahead(folder))
        folder.crawl(*map(web.url, PATHS), add_days=200, settings={"fetcher.server.delay": 0.02})
    assert (folder.pages()["/5"]["title"], any(shares_ahead(folder)[before:])) == ("Article /5", False)


def fetched(folder, seeds):
    with folder.open(SeedList(seeds), {"fetcher.server.delay": 0.02}, tune="off") as crawl:
        crawl.begin_run(Request(None, 1000))
        crawl.inject(SeedList(seeds))
        crawl.generate()
        crawl.fetch()
    (early,) = Path(folder.location).glob("segments/*/parsed/*.parquet")
    return early


@pytest.mark.parametrize("mishap", ["none", "lost", "cut", "no note", "other settings"])
def test_parse_adopts_only_what_still_holds(folder, mishap):
    with serve({HOME: site()}) as web:
        early = fetched(folder, list(map(web.url, PATHS)))
    if mishap == "lost":
        early.unlink()
    elif mishap == "cut":
        early.write_bytes(early.read_bytes()[:-9])
    elif mishap == "no note":
        early.with_name("ahead.json").write_text("{")
    settings = {"fetcher.server.delay": 0.02} | ({"fields.name": "title"} if mishap == "other settings" else {})
    with folder.open(None, settings, tune="off") as crawl:
        crawl.parse()
        crawl.updatedb()
    pages = folder.pages()
    assert [pages[path]["title"] for path in PATHS] == [None if path == "/3" else f"Article {path}" for path in PATHS]
    assert bool(pages["/7"]["fields"]) == (mishap == "other settings")
    assert early.exists() == (mishap == "none") == bool(shares_ahead(folder)[0])


@pytest.mark.trial
@pytest.mark.timeout(900)
def test_fifty_kills_change_nothing(tmp_path):
    chance, sites, kills = random.Random(1), wide_sites(4, 60), 0
    with serve(sites) as web:
        (seeds := tmp_path / "seeds.txt").write_text("".join(f"{web.url(host=host)}\n" for host in sites))
        crawl = ["crawl", seeds, "--tune", "off", "-D", "fetcher.server.delay=0.02"]
        launch(*crawl, "--dir", tmp_path / "whole", "-D", "fetcher.parse=false")
        for number in range(50):
            if kills == 50:
                break
            while True:
                web.clear()
                requests, pause = chance.randint(1, 40), chance.choice([0, 0, 0.03, 0.1])
                command = [COMMAND, *crawl, "--dir", tmp_path / str(number)]
                with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
                    wait_until(lambda: running.poll() is not None or len(web.log) >= requests, pause=0.002)  # noqa: B023
                    with suppress(subprocess.TimeoutExpired):
                        running.wait(pause if kills < 50 else None)
                    running.kill()
                if running.returncode != -signal.SIGKILL:
                    break
                kills += 1
            assert running.returncode == 0
            assert result(Folder(tmp_path / str(number))) == result(Folder(tmp_path / "whole"))
    assert kills == 50
