"""What a site answers in an outage removes nothing until it has lasted. Single losses count at once."""

import random
import shutil
import time
from urllib.parse import quote

import pytest

from dev.web import Response, page, redirect, serve
from tests.crawling import NO_DELAY, json_lines, run
from tests.stories import articles

pytestmark = pytest.mark.slow

HOME, OTHER = "127.0.0.1", "127.20.0.2"
ONE_RETRY = {"fetcher.retry.count": 1}
MENU = "<nav>" + " ".join(f"section{letter}" for letter in "abcdefghijklmnopqrstuvwxyz") + "</nav>"


class Site:
    """Its pages answer with `trouble`, if that is set and gives an answer."""

    def __init__(self, size=30, title=None):
        self.paths = ["/", *(f"/p{n}" for n in range(1, size))]
        self.title, self.trouble, self.robots = title, None, Response(status=404)

    def own(self, path, extra=""):
        words = " ".join("".join(random.Random(f"{path}{n}").choices("aeioulmnrst", k=7)) for n in range(20))
        links = "".join(f'<a href="{each}"></a>' for each in self.paths)
        return Response(f"<title>{self.title or path}</title>{MENU}<p>{words} {extra}</p>{links}")

    def __call__(self, request):
        if request.path == "/robots.txt":
            return self.robots
        answer = self.trouble and self.trouble(request)
        return answer or (self.own(request.path) if request.path in self.paths else Response(status=404))


def kept(pages):
    return {path: (each["text"], each["change_time"]) for path, each in pages.items() if each["status"] in LIVE}


def statuses(pages):
    return {path: each["status"] for path, each in pages.items() if each["status"] not in LIVE}


LIVE = ("fetched", "notmodified")
TROUBLES = {
    "403": lambda r: Response(status=403),
    "404": lambda r: Response(status=404),
    "503": lambda r: Response(status=503),
    "no answer": lambda r: Response(fault="drop"),
    "empty": lambda r: Response(),
    "notice": lambda r: page("Back soon", "/status", text=f"No {r.path} for now. Request {random.getrandbits(40)}."),
    "to a notice": lambda r: page("Back soon") if r.path == "/notice" else redirect("/notice"),
    "to a login": lambda r: page("Log in") if "login" in r.path else redirect(f"/login?next={quote(r.path)}"),
    "to the home page": lambda r: page("Closed") if r.path == "/" else redirect("/"),
    "to another host": lambda r: redirect(f"http://{OTHER}:{r.port}/parked"),
    "notice with a title of its own": lambda r: page(f"Down ({random.getrandbits(32):x})", text="We are back soon."),
    "error within the layout": lambda r: Response(f"<title>{r.path}</title>{MENU}<p>The database is not there.</p>"),
    "to a notice, with the time": lambda r: page("Shut") if "shut" in r.path else redirect(f"/shut?t={time.time_ns()}"),
    "for good to a notice": lambda r: page("Shut") if "shut" in r.path else redirect(f"/shut?from={r.path}", 301),
    "another site's default page": lambda r: page("It works") if r.path == "/" else Response(status=404),
    "all but the home page": lambda r: r.path != "/" and Response(status=401),
}


@pytest.mark.parametrize("kind", TROUBLES)
def test_an_outage_changes_nothing(folder, kind):
    with serve({HOME: (site := Site()), OTHER: {}}) as web:
        before = folder.crawl(web.url())
        site.trouble = TROUBLES[kind]
        web.clear()
        after = folder.crawl(web.url(), add_days=31, settings=ONE_RETRY)
    assert (kept(after), after.keys()) == (kept(before), before.keys())
    assert not folder.result().changes
    assert len(web.paths()) < (45 if kind == "all but the home page" else 20)
    assert f"{HOME} has been in an outage" in folder.summary()


@pytest.mark.parametrize(
    ("size", "trouble"),
    [(3, TROUBLES["another site's default page"]), (20, lambda r: Response(status=403 + sum(r.path.encode()) % 2))],
)
def test_answers_of_two_kinds_add_up_to_an_outage(folder, size, trouble):
    with serve({HOME: (site := Site(size))}) as web:
        before = folder.crawl(web.url())
        site.trouble = trouble
        assert kept(folder.crawl(web.url(), add_days=31)) == kept(before)


def test_a_host_is_looked_at_again_although_nothing_had_fallen_due(folder):
    with serve({HOME: (site := Site(12))}) as web:
        folder.crawl(web.url())
        site.trouble = TROUBLES["403"]
        run("crawl", web.url(), "--dir", folder.location, *NO_DELAY, "--refetch", expect=1)
        assert not folder.result().not_due
        assert "sets the pace" not in run("frontier", "--dir", folder.location).stdout
        site.trouble = None
        folder.crawl(web.url(), add_days=1)
    assert not folder.result().outages


@pytest.mark.parametrize("kind", ["403", "404", "notice"])
def test_a_sitemap_that_is_all_that_an_outage_hits_is_soon_asked_for_again(folder, kind):
    site = Site(3)
    with serve({HOME: lambda r: (site.trouble or sitemap)(r) if r.path == "/map.xml" else site(r)}) as web:
        site.robots = Response(f"Sitemap: {web.url('/map.xml')}", headers={"Content-Type": "text/plain"})

        def sitemap(_):
            return Response(f"<urlset><url><loc>{web.url(site.paths[-1])}</loc></url></urlset>")

        folder.crawl(web.url())
        site.trouble = TROUBLES[kind]
        folder.crawl(web.url(), add_days=2, settings=ONE_RETRY)
        site.trouble = None
        site.paths.append("/late")
        assert folder.crawl(web.url(), add_days=4)["/late"]["status"] == "fetched"


def test_a_notice_inside_a_site_whose_pages_share_one_title(folder):
    with serve({HOME: (site := Site(title="Shop"))}) as web:
        before = folder.crawl(web.url())
        site.trouble = lambda r: Response(f"<title>Shop</title>{MENU}<p>Closed until ten. Ticket {r.count}{r.path[2:]}")
        assert kept(folder.crawl(web.url(), add_days=31)) == kept(before)
        site.trouble = lambda r: site.own(r.path, "new")
        assert all("new" in each["text"] for each in folder.crawl(web.url(), add_days=32).values())


@pytest.mark.parametrize(
    ("kind", "alone"),
    [("404", ("gone", "/p7")), ("notice", ("fetched", "Back soon")), ("to a login", ("redirect", "/p7"))],
)
def test_one_due_page_is_judged_with_the_help_of_others(tmp_path, kind, alone):
    with serve({HOME: (site := Site())}) as web:
        crawl = ("crawl", web.url(), "--dir", tmp_path, "--tune", "off", *NO_DELAY)
        run(*crawl)
        site.trouble = TROUBLES[kind]
        assert "outage" in run(*crawl, "--refetch-matching", "/p7$", expect=1).stderr
        site.trouble = lambda r: r.path in ("/p7", "/login?next=/p7") and TROUBLES[kind](r)
        assert "outage" not in run(*crawl, "--refetch-matching", "/p7$").stderr
    (row,) = json_lines("export", "--dir", tmp_path, "--match", r"\d/p7$")
    assert (row["status"], row["title"]) == alone


def test_every_run_looks_until_it_is_confirmed_and_the_site_may_still_return(folder):
    def requests_on(day):
        web.clear()
        folder.crawl(web.url(), add_days=day)
        return len(web.paths())

    with serve({HOME: (site := Site(12))}) as web:
        before = folder.crawl(web.url())
        site.trouble = TROUBLES["403"]
        counts = [requests_on(31 + minutes / 1440) for minutes in (0, 1, 2, 300)]
        assert all(0 < count <= 4 for count in counts[1:])
        (found,) = json_lines("frontier", "--dir", folder.location, "--json")
        assert "db.fetch.outage.believed" in str(found)
        assert found["hosts"][0]["outage"] == "HTTP 403"
        assert kept(folder.crawl(web.url(), add_days=37.9)) == kept(before)
        assert kept(folder.crawl(web.url(), add_days=38.1)) == {}
        assert "now confirmed" in folder.summary()
        site.trouble = None
        assert kept(folder.crawl(web.url(), add_days=38.2)).keys() == before.keys()
    assert not folder.result().outages


def test_a_loop_of_single_stages_comes_to_an_end_in_an_outage(story):
    story.pages = articles(8)
    story.start()
    story.pages, story.others = {}, Response(status=403)
    story.repeat(day=31, expect=1)
    assert "Nothing is due" in story.run("generate", "--add-days", 31).stderr


def test_one_page_that_always_asks_for_a_pause_costs_no_other_page(story):
    story.pages = articles(3)
    story.start()
    before = story.live()
    story.pages["/"] = Response(status=503, headers={"Retry-After": "1"})
    for day in (31, 35, 39):
        story.repeat("--refetch", "-D", "fetcher.snooze.wait=0", "-D", "fetcher.retry.count=1", day=day)
        assert story.live().keys() >= before.keys() - {"/"}


def test_a_host_that_is_back_within_its_run_is_in_no_outage(story):
    story.pages = articles(3)
    story.start()
    good, story.pages = story.pages, {}
    first = iter([Response(status=503, headers={"Retry-After": "1"})])
    story.others = lambda request: next(first, good[request.path])
    said = story.repeat("-D", "fetcher.snooze.wait=0", day=31)
    assert ("outage" in said, len(story.asked)) == (False, 5)


@pytest.mark.parametrize("setting", [{"db.fetch.outage.believed": HOME}, {"db.fetch.outage.grace": 0}])
def test_a_site_that_cannot_be_reached_is_kept_until_the_user_says_so(folder, setting):
    with serve({HOME: Site(3)}) as web:
        before = folder.crawl(web.url())
    for day in (31, 31.1, 31.4, 32):
        assert kept(folder.crawl(web.url(), add_days=day, settings=ONE_RETRY)) == kept(before)
    assert set(statuses(folder.crawl(web.url(), add_days=32, settings=setting)).values()) == {"gone"}


def test_what_concerns_single_pages_counts_at_once(folder):
    with serve({HOME: (site := Site())}) as web:
        folder.crawl(web.url())
        answers = {f"/p{n}": Response(status=404) for n in range(1, 9)}
        site.trouble = lambda r: answers.get(r.path)
        site.robots = Response("User-agent: *\nDisallow: /p2", headers={"Content-Type": "text/plain"})
        blocked = dict.fromkeys((path for path in site.paths if path.startswith("/p2")), "blocked")
        assert statuses(folder.crawl(web.url(), add_days=31)) == dict.fromkeys(answers, "gone") | blocked


@pytest.mark.parametrize("place", ["/new{}", "/view?id={}", "/index.php?page=/n{}"])
def test_a_site_that_moves_page_by_page_is_followed_at_once(folder, place):
    with serve({HOME: (site := Site(12))}) as web:
        folder.crawl(web.url())
        moves = {path: place.format(number if "?" in place else path) for number, path in enumerate(site.paths)}
        site.trouble = lambda r: redirect(moves[r.path]) if r.path in moves else site.own(r.path)
        assert kept(folder.crawl(web.url(), add_days=31)).keys() == set(moves.values())


def test_pages_that_differ_only_in_a_number_may_all_change(folder):
    with serve({HOME: (site := Site(12))}) as web:
        for day, name in ((0, "Monday"), (31, "Friday")):
            site.trouble = lambda r, day=day, name=name: page("Tides", *site.paths, text=f"{name} {r.path[2:]}{day} cm")
            pages = folder.crawl(web.url(), add_days=day)
    assert all("Friday" in each["text"] for each in pages.values())


def test_rules_that_a_site_gave_outlast_a_firewall(folder):
    with serve({HOME: (site := Site(4))}) as web:
        site.robots = Response("User-agent: *\nDisallow: /p1")
        folder.crawl(web.url())
        for day, site.robots in ((31, Response(status=403)), (75, page("Back soon"))):
            folder.crawl(web.url(), add_days=day)
    assert "/p1" not in web.paths()


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_a_proxy_that_wants_a_password_says_nothing_of_the_site(folder, protocol):
    site = Site(3)
    site.robots = Response("User-agent: *\nDisallow: /p1")
    with serve({HOME: site, OTHER: lambda request: Response(status=407)}) as web:
        proxy = ONE_RETRY | {"http.proxy.host": OTHER, "http.proxy.port": web.port, "http.protocol": protocol}
        assert "407" in folder.crawl(web.url(), settings=proxy)["/"]["error"]
        before = folder.crawl(web.url())
        assert kept(folder.crawl(web.url(), add_days=31, settings=proxy)) == kept(before)
        assert folder.result().failure
        assert statuses(folder.crawl(web.url(), add_days=31)) == {"/p1": "blocked"}
    assert "/p1" not in web.paths(HOME)


def test_a_verdict_that_was_lost_with_its_process_is_reached_again(folder):
    with serve({HOME: (site := Site())}) as web:
        before = folder.crawl(web.url())
        site.trouble = TROUBLES["403"]
        where = ("--dir", folder.location, *NO_DELAY)
        run("generate", *where, "--add-days", 31)
        saved = shutil.copytree(f"{folder.location}/manifests", f"{folder.location}-manifests")
        run("fetch", *where, expect=1)
        shutil.rmtree(f"{folder.location}/manifests")
        shutil.move(saved, f"{folder.location}/manifests")
        assert kept(folder.crawl(web.url(), add_days=31)) == kept(before)


def test_a_seed_that_is_gone_is_tried_on_every_run(folder):
    with serve({HOME: (site := {"/": page("Home", "/lost")})}) as web:
        for _ in range(2):
            folder.crawl(web.url(), web.url("/late"))
        site["/late"] = page("Late")
        assert folder.crawl(web.url(), web.url("/late"))["/late"]["title"] == "Late"
    assert (web.paths().count("/late"), web.paths().count("/lost")) == (3, 1)
