"""What a site answers for some of its pages removes just those that it means to."""

import shutil
import socket

import pytest

from crawltune.engines.inline import InlineEngine
from dev.web import Response, redirect
from tests.stories import QUICK, article, articles

pytestmark = pytest.mark.slow

NOTICE = Response("<title>Back soon</title><p>We are down for a while.")


def robots(rules):
    return Response(f"User-agent: *\n{rules}", headers={"Content-Type": "text/plain"})


@pytest.mark.parametrize("top_n", [50_000, 5])
@pytest.mark.parametrize(
    "answer", [Response(status=404), Response(status=403), Response(status=503), redirect("/in"), NOTICE]
)
def test_an_edit_counts_while_most_pages_are_down(story, answer, top_n):
    story.pages = (whole := articles(18))
    story.start()
    before = story.live()
    story.pages = whole | {f"/p{n}": answer for n in range(18) if n % 3} | {"/in": article("Sign in")}
    story.pages |= (edited := {path: article(path, news="narwhal") for path in ("/p0", "/p9")})
    said = story.repeat("--top-n", top_n, day=31)
    assert {path: each for path, each in story.changes().items() if path in before} == dict.fromkeys(edited, "changed")
    assert "127.0.0.1 has been in an outage" in said
    story.pages = whole
    assert "outage" not in story.repeat(day=32)


@pytest.mark.parametrize("left", [1, 6])
def test_a_deleted_section_goes_at_once_although_it_links_to_itself(story, left):
    section = {f"/old/{n}": article(f"/old/{n}", f"/old/{(n + 1) % 20}") for n in range(20)}
    story.pages = articles(left) | section
    story.pages["/"] = article("/", *story.pages)
    story.start()
    story.pages = articles(left) | {"/p0": article("/p0", news="narwhal")}
    story.repeat(day=31)
    assert story.changes() == dict.fromkeys(section, "gone") | {"/p0": "changed"}


def test_pages_below_a_failing_list_still_count_as_linked(story):
    items = {f"/item/{n}": article(f"/item/{n}") for n in range(8)}
    story.pages = {"/": article("/", "/list"), "/list": article("/list", *items)} | items
    story.start()
    story.pages = {"/": story.pages["/"]}
    story.repeat(day=31)
    assert (len(story.live()), len(story.run("links").stdout.splitlines())) == (10, 9)
    story.repeat(day=39)
    assert (story.live().keys(), len(story.run("links").stdout.splitlines())) == ({"/"}, 1)


@pytest.mark.parametrize("status", [403, 503])
def test_a_few_failing_pages_stay_for_a_week(story, status):
    story.pages = articles(8)
    story.start("--index", "-D", "fetcher.retry.count=0")
    story.pages["/p1"] = Response(status=status)
    for day in (31, 31.1, 31.4, 37):
        story.repeat("--refetch", day=day)
    assert "/p1" in story.found()
    story.repeat("--refetch", day=38.1)
    assert (story.changes(), len(story.found())) == ({"/p1": "gone"}, 8)


@pytest.mark.parametrize(("rules", "lasting"), [("Disallow: /", 0), ("Crawl-delay: 900", 5)])
def test_a_closed_or_slow_site_keeps_its_pages_and_fails_the_run(story, rules, lasting):
    story.pages = articles(4)
    story.start()
    story.pages["/robots.txt"] = robots(rules)
    story.repeat("--refetch-matching", "/p1", day=31, expect=1)
    story.repeat(day=32, expect=1)
    assert (story.asked, len(story.live())) == ([], 5)
    story.repeat(day=45, expect=1)
    assert len(story.live()) == lasting


def test_refetch_reads_robots_txt_again_and_a_blocked_seed_fails_the_run(story):
    story.pages = articles(1) | {"/robots.txt": robots("Disallow: /")}
    assert "forbidden by robots.txt" in story.start(expect=1)
    del story.pages["/robots.txt"]
    story.repeat("--refetch")
    assert story.live().keys() == {"/", "/p0"}


def test_a_dead_site_is_called_so(story):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        said = story.repeat(f"http://127.0.0.1:{unused.getsockname()[1]}/", *QUICK, expect=1)
    assert "refused:" in said
    assert "robots.txt" not in said


def test_a_private_address_removes_nothing(story):
    away = story.web.url("/p0", "127.20.0.2")
    story.pages = articles(1) | {"/": article("/", away)}
    story.start("--scope", "anywhere", "-D", "http.private.hosts.allowed=127.20.0.2")
    story.repeat("-D", "http.private.hosts.allowed=", day=31)
    assert (story.asked, story.live().keys()) == (["/"], {"/", away})


def test_a_notice_does_not_replace_a_hosts_only_page(story, tmp_path):
    story.pages = {"/": article("/")}
    story.start()
    copy = shutil.copytree(story.folder, tmp_path / "copy")
    story.pages["/"] = NOTICE
    story.repeat(day=31, expect=1)
    assert "Walrus" in story.live()["/"]
    story.folder, story.pages["/"] = copy, article("another")
    story.repeat(day=31)
    assert story.changes() == {"/": "changed"}


def test_a_linked_404_is_looked_at_ever_less_often_and_an_unlinked_one_is_left(story):
    story.pages = (whole := articles(5))
    story.start()
    story.pages = articles(4)
    del story.pages["/p1"]
    story.repeat("--refetch")
    looks = []
    for day in range(1, 10):
        story.repeat(day=day + 0.01 * day)
        looks += [(day, path) for path in story.asked if path != "/"]
    assert looks == [(day, "/p1") for day in (1, 2, 4, 8)]
    story.pages = whole
    story.repeat("--refetch-matching", r"\d/$", day=17)
    assert story.live().keys() == whole.keys()


def test_a_comparison_that_fails_says_so(story, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("too deep")

    story.pages = articles(0)
    story.start()
    story.pages["/"] = article("/", news="narwhal")
    monkeypatch.setattr("crawltune.parse.diff.compare.difference", fail)
    monkeypatch.setattr("tests.crawling.shared_engine", lambda: InlineEngine(1))
    assert "cannot be compared with its earlier copy: too deep" in story.repeat("--refetch")


@pytest.mark.parametrize(
    ("target", "answer", "spared", "top_n"),
    [
        ("/sorry?ref=a{}f", NOTICE, (), 50_000),
        ("/sorry?u=p{}", NOTICE, ("/", "/p0", "/p3"), 50_000),
        ("/sorry/{}", Response("<p>We are down for maintenance."), ("/", "/p0", "/p3", "/p6", "/p9"), 4),
        ("/sorry?u=p{}", Response(status=503), ("/",), 50_000),
        ("/sorry?u=p{}", lambda request: redirect(f"/sorry?u={request.path}"), ("/",), 4),
    ],
)
def test_redirects_to_one_notice_under_many_addresses_are_an_outage(story, target, answer, spared, top_n):
    story.pages = (whole := articles(18))
    story.start()
    before = story.live()
    story.pages = {path: redirect(target.format(n)) for n, path in enumerate(whole)} | {p: whole[p] for p in spared}
    story.others = answer
    assert "an outage" in story.repeat("--top-n", top_n, day=31, expect=0 if spared else 1)
    assert story.live() == before
    story.pages, story.others = whole, None
    assert "outage" not in story.repeat(day=32)


@pytest.mark.parametrize("at_once", [0, 5])
def test_redirects_to_each_pages_own_content_are_a_move(story, at_once):
    story.pages = (whole := articles(12))
    story.start("-D", f"http.redirect.max={at_once}")
    moves = {path: f"/index.php?n={n}" for n, path in enumerate(whole)}
    story.pages = {old: redirect(new) for old, new in moves.items()} | {new: whole[old] for old, new in moves.items()}
    story.repeat(day=31)
    assert story.live().keys() == set(moves.values())


def test_a_hosters_front_page_removes_nothing_but_a_new_site_does(story):
    story.pages = (old := articles(8))
    story.start()
    story.pages = dict.fromkeys(("/", "/index.html"), article("Your new web space", "/index.html", "/manual"))
    for day in (31, 32):
        assert "an outage" in story.repeat("--refetch", day=day)
        assert story.live().keys() >= old.keys()
    story.pages = {"/": article("Our new look", "/new"), "/new": article("/new")}
    story.repeat("--refetch", day=33)
    assert story.live().keys() == {"/", "/new"}


def test_a_run_that_is_cut_short_leaves_the_verdict_to_a_later_one(story):
    def without_the_first(request):
        missing[:] = missing or [request.path]
        return request.path not in missing and whole[request.path]

    story.pages = (whole := articles(20))
    story.start()
    story.pages, story.others, missing = {"/": whole["/"]}, without_the_first, []
    said = story.repeat("--refetch-matching", "/p", "--top-n", 5, "--rounds", 1)
    assert len(story.live()) == 21
    assert "15  stored and due, but not reached" in said
    assert "--refetch): 1 stored page." in said
    story.repeat("--refetch", "--unset", "rounds", "--unset", "top_n")
    assert story.changes() == {missing[0]: "gone"}
