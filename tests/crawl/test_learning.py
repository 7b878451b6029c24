"""Recrawls learn which pages change, and `--revisit` spends its requests on those."""

import json
import time

import pyarrow.parquet as pq
import pytest
from selectolax.lexbor import LexborHTMLParser

from crawltune import api
from crawltune.config import Settings
from crawltune.errors import BadInputError
from crawltune.report.web.pages import crawl_page
from crawltune.report.web.view import CrawlView
from crawltune.storage.fs import open_files
from dev.web import Response
from dev.web.sites import with_validators
from tests.crawling import run
from tests.stories import OTHER, article

DAY = 86_400


def site(paths, **news):
    """`news` gives the version of the pages whose names start with each key."""
    versions = {path: next((n for start, n in news.items() if path.startswith(f"/{start}")), "") for path in paths}
    return {"/": article("/", *paths)} | {path: article(path, news=f"Version {versions[path]}") for path in paths}


def numbered(folder, count):
    return [f"/{folder}/item-{n}" for n in range(count)]


def asked(story, start="/"):
    return [path for path in story.asked if path.startswith(start) and path not in ("/robots.txt", "/sitemap.xml")]


def column(story, name):
    rows = api.read(story.folder).table("webpage").read_all().to_pylist()
    return {"/" + row["url"].split("/", 3)[3]: row[name] for row in rows}


def test_a_budget_is_spent_exactly_and_new_pages_are_free(story):
    story.pages = site(numbered("a", 12))
    story.start()
    story.repeat("--revisit", 5)
    assert len(asked(story)) == json.loads(story.run("status", "--json").stdout)["run"]["budget"]["spent"] == 5
    story.repeat()
    assert not asked(story)
    story.pages = site(numbered("a", 12) + numbered("b", 7))
    said = story.repeat(day=100)
    assert (len(asked(story)), len(asked(story, "/b")), asked(story)[0]) == (12, 7, "/")
    assert "Not checked, since their visits are worth less (--revisit): 8 stored pages." in said


@pytest.mark.slow
def test_a_budget_goes_where_pages_change_and_starves_none(story):
    paths = numbered("prices", 4) + numbered("manual", 20)
    story.pages = site(paths)
    story.start()
    visits = dict.fromkeys(paths, 0)
    for week in range(1, 14):
        story.pages = site(paths, prices=week)
        story.repeat("--revisit", 8, day=7 * week)
        assert len(asked(story)) == 8
        visits = {path: count + asked(story).count(path) for path, count in visits.items()}
    assert min(visits[path] for path in paths[:4]) >= 2 * max(visits[path] for path in paths[4:])
    assert min(visits.values()) >= 1


@pytest.mark.slow
def test_intervals_follow_the_rates_and_a_new_page_starts_from_its_folder(story):
    paths = numbered("prices", 3) + numbered("manual", 3)
    story.pages = site(paths)
    story.start()
    for day in (31, 50, 65, 78, 90):
        story.pages = site(paths + ["/prices/new", "/manual/new"] * (day == 90), prices=day)
        story.repeat(day=day)
    days = {path: seconds / DAY for path, seconds in column(story, "fetch_interval").items()}
    assert days["/prices/item-0"] < 12
    assert days["/prices/new"] < 20
    assert days["/manual/new"] == 30 < days["/manual/item-0"]


@pytest.mark.slow
def test_a_scorer_weighs_the_visits(story, tmp_path):
    (tmp_path / "order.py").write_text("def priority(url):\n    return 50 if '/b/' in url else 1\n")
    story.pages = site(numbered("a", 8) + numbered("b", 3))
    story.start("-D", f"scoring.function={tmp_path}/order.py:priority")
    story.repeat("--revisit", 4, day=3)
    assert sorted(asked(story)) == ["/", *numbered("b", 3)]


@pytest.mark.slow
def test_a_budget_keeps_to_the_depth_and_to_the_cap_of_a_host(story):
    paths = numbered("a", 6)
    story.pages = site(paths) | {paths[0]: article("hub", "/deep"), "/deep": article("/deep")}
    story.start()
    story.repeat("--revisit", 7, "--depth", 2, day=50)
    assert sorted(asked(story)) == ["/", *paths]
    story.repeat("--revisit", 7, "--rounds", 1, "-D", "generate.max.count=3", day=60)
    assert len(asked(story)) == 3


def sitemap(story, dates):
    urls = "".join(
        f"<url><loc>{story.web.url(path)}</loc><lastmod>{date}</lastmod></url>" for path, date in dates.items()
    )
    return Response(f"<urlset>{urls}</urlset>", headers={"Content-Type": "application/xml"})


@pytest.mark.slow
def test_dates_that_prove_false_lose_their_say_until_they_are_true_again(story):
    paths = numbered("a", 14)
    dates = dict.fromkeys(paths, "2020-01-01")

    def visited(day, dated, edited=()):
        dates.update(dict.fromkeys(dated, time.strftime("%F", time.gmtime(1.6e9 + day * DAY))))
        story.pages |= {path: article(path, news=f"Day {day}") for path in edited}
        story.pages["/sitemap.xml"] = sitemap(story, dates)
        story.repeat(day=day)
        return asked(story, "/a")

    story.pages = site(paths) | {"/robots.txt": Response(f"Sitemap: {story.web.url('/sitemap.xml')}")}
    story.pages["/sitemap.xml"] = sitemap(story, dates)
    story.start()
    assert len(visited(2, paths)) == 14
    assert not visited(4, paths[:2], paths[:2])
    assert sorted(visited(6, [])) == paths[:2]  # the probes
    assert sorted(visited(8, paths[5:10], paths[5:10])) == paths[5:10]


@pytest.mark.slow
def test_a_site_wide_edit_draws_the_budget_and_teaches_no_rate(story, tmp_path):
    paths = numbered("a", 40)
    edits = {}
    story.others = lambda request: site(paths, a=edits.get(request.host, 0)).get(request.path)
    (tmp_path / "seeds").write_text(f"{story.web.url('/')}\n{story.web.url('/', OTHER)}")
    story.repeat(tmp_path / "seeds", "-D", "fetcher.server.delay=0", "--tune", "off")
    story.repeat(day=31)
    edits[OTHER] = 1
    changed = 0
    for day in (38, 45):
        story.repeat("--revisit", 38, day=day)
        changed += len(story.changes())
    assert changed == 40
    assert sum(api.read(story.folder).table("webpage").read_all()["changes_seen"].to_pylist()) < 5


def test_freshness_is_told_once_pages_have_been_revisited(story):
    paths = numbered("a", 9)
    story.pages = site(paths)
    assert "Freshness" not in story.start()
    story.pages[paths[0]] = article("other")
    said = story.repeat("--refetch")
    assert "round 3: 1 fetched, 9 not modified" in said
    assert "Freshness: 99.9% of the copies are expected to be current. Of 10 pages compared, 1 had changed" in said
    state = json.loads(story.run("status", "--json").stdout)["freshness"]
    assert state["runs"] == [{"run": 2, "visits": 10, "predicted": 0.0, "found": 1}]
    shares = [each["current"] for each in state["budgets"]]
    assert shares == sorted(set(shares))
    assert "--revisit 5 " in story.run("status").stdout
    page = LexborHTMLParser(crawl_page(CrawlView(open_files(str(story.folder))), Settings()))
    assert len(page.css("figure circle")) == len(shares)
    assert [cell.text() for cell in page.css("#predictions td.number")] == ["2", "10", "0.0", "1"]


@pytest.mark.slow
def test_a_failure_teaches_nothing_and_a_jump_of_the_clock_holds_nothing_up(story):
    paths = numbered("a", 4)
    story.pages = site(paths)
    story.start()
    story.pages[paths[0]] = Response(status=500)
    story.repeat(day=3650)
    watched = column(story, "time_watched")
    assert (watched[paths[0]], watched[paths[1]]) == (0, 180 * DAY)
    assert max(column(story, "fetch_time").values()).timestamp() <= time.time()
    story.pages = site([*paths, "/new"])
    story.repeat(day=1)
    assert "/new" in asked(story)
    story.repeat(day=60)
    assert set(paths) <= set(asked(story))


def test_a_budget_that_cannot_work_gets_a_message(story, tmp_path):
    story.pages = site(numbered("a", 3))
    assert "Choose one" in story.start("--revisit", 3, "--refetch", expect=2)
    assert not story.folder.exists()
    with pytest.raises(BadInputError, match="revisit must be"):
        api.crawl(story.web.url(), story.folder, revisit=-1)
    (tmp_path / "seeds").write_text("\n".join(map(story.web.url, story.pages)))
    story.repeat(tmp_path / "seeds", "-D", "fetcher.server.delay=0", "--tune", "off")
    assert "--revisit 2 is less than the crawl's 4 seeds" in story.repeat("--revisit", 2, day=1)
    assert len(asked(story)) == 2
    story.repeat("--refetch")
    assert len(asked(story)) == 4


def test_a_304_reads_little_of_the_stored_response(story):
    """Its revisit record is whole although all but the start of that response is lost."""
    story.others = with_validators({"/": Response(" ".join(str(n**7) for n in range(20_000)))})
    story.start()
    (path,) = (each for each in story.folder.glob("segments/000001/warc/*.gz") if each.stat().st_size > 50_000)
    path.write_bytes(path.read_bytes()[:5000])
    run("crawl", "--dir", story.folder, "--add-days", 1)
    (attempts,) = story.folder.glob("segments/000002/warc/*.parquet")
    assert pq.read_table(attempts)["copy_time"].null_count == 0


@pytest.mark.slow
def test_a_table_in_layers_learns_and_chooses_as_a_small_one_does(story, tmp_path):
    paths = numbered("prices", 30) + numbered("manual", 170)

    def visits(*options):
        story.folder = tmp_path / f"crawl{len(options)}"
        story.pages = site(paths)
        story.start(*options)
        for week in (1, 2, 3):
            story.pages = site(paths + numbered("news", week), prices=week)
            story.repeat("--revisit", 41, day=7 * week)
            yield len(asked(story)), len(asked(story, "/prices")) > 10

    assert list(visits()) == list(visits("-D", "storage.part.rows=64")) == [(42, True)] * 3
    assert list(story.folder.glob("webpage/*.tried.parquet"))


@pytest.mark.slow
def test_seeds_go_before_sitemaps_and_the_summary_counts_those_left_out(story):
    maps = {f"/map{n}.xml": sitemap(story, {f"/a/item-{n}": "2020-01-01"}) for n in range(3)}
    robots = "".join(f"Sitemap: {story.web.url(path)}\n" for path in maps)
    story.pages = site(numbered("a", 3)) | maps | {"/robots.txt": Response(robots)}
    story.start()
    said = story.repeat("--revisit", 2, day=2)
    assert "/" in asked(story)
    assert "2  sitemaps and lists that may lead to new pages" in said
