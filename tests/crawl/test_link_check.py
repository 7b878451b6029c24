"""`crawl --check-links` and `failures`, on a site whose other sites are further loopback servers."""

import gzip
import socket
from collections import Counter
from unittest import mock

import pytest

from crawltune import api
from crawltune.errors import CrawlError
from dev.web import Response, redirect, serve
from tests.crawling import json_lines, short
from tests.stories import HOME, OTHER, QUICK, Story, article, articles, told

PRIVATE, DEAD, SICK = "127.20.0.3", "127.20.0.4", "127.20.0.5"
CHECK = ("--check-links", "-D", f"http.private.hosts.allowed={OTHER},{DEAD},{SICK}")
FILE = Response(b"bytes", headers={"Content-Type": "application/octet-stream"})
NO_ROBOTS = Response("User-agent: *\nDisallow: /secret", headers={"Content-Type": "text/plain"})


@pytest.fixture
def story(tmp_path):
    with told(tmp_path / "crawl") as story:
        yield story


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind((HOME, 0))
        yield unheard.getsockname()[1]


def verdicts(story):
    """By the URL that a page links to."""
    found = json_lines("failures", "--json", "--dir", story.folder)
    return {link["url"]: each["verdict"] for each in found for link in each["links"]}


def links(*urls):
    return Response("<title>Home</title>" + "".join(f'<a href="{url}">see {url[-6:]}</a>' for url in urls))


def with_cookie(elsewhere):
    def answer(request):
        if "cookie" in request.headers:
            return FILE
        return Response(status=302, headers={"Location": elsewhere, "Set-Cookie": f"{request.path[1:]}=1"})

    return answer


@pytest.mark.slow
def test_every_kind_of_broken_link_is_found_and_no_good_one_is_blamed(story, closed_port):
    url, port = story.web.url, story.web.port
    story.pages = {
        "/robots.txt": NO_ROBOTS,
        "/good": article("good"),
        "/moved": redirect("/good"),
        "/away": redirect(url("/fine", OTHER)),
        "/ring1": redirect("/ring2"),
        "/ring2": redirect("/ring1"),
        "/astray": redirect(url("/nothing", OTHER)),
        "/there": redirect(url("/back", OTHER)),
        "/back": redirect(url("/there")),
        "/round": redirect("/round"),
        "/hop": redirect("hop2"),
        "/hop2": redirect(url("/void")),
        "/sick": Response(status=500),
        "/flaky": lambda request: FILE if request.count > 2 else Response(status=503),
        "/left": Response(status=410),
        "/gate": with_cookie("/hand-out"),
        "/hand-out": redirect("/gate"),
        "/busy": Response(status=429),
        "/members": Response(status=401),
        "/no": Response(status=403),
        "/odd": Response(status=999),
        "/wall": Response(status=503, headers={"cf-mitigated": "challenge"}),
        "/wait": Response("<title>Just a moment...</title>", status=503),
        "/way": redirect("/logout"),
    } | dict.fromkeys(("/fine", "/ok.png", "/ok.zip", "/ok.js", "/secret", "/logout", "/items/7"), FILE)
    broken = [url(path) for path in ("/lost", "/ring1", "/astray", "/there", "/lost.zip")]
    broken += [url(path, OTHER) for path in ("/lost", "/left", "/sick", "/round", "/hop", "/ring2")]
    broken += [f"http://{HOME}:{closed_port}/", f"http://{DEAD}:{port}/a", f"https://{OTHER}:{port}/fine"]
    good = [url(path) for path in ("/good#part", "/moved", "/away", "/ok.zip")]
    good += [url(path, OTHER) for path in ("/fine?utm_source=x", "/flaky", "/gate", "/moved")] + ["mailto:a@b.c"]
    story.pages["/fine?utm_source=x"] = FILE
    refused = ("/busy", "/members", "/no", "/odd", "/wall", "/wait", "/secret", "/unsubscribe?id=7", "/way")
    unchecked = [*(url(path, OTHER) for path in refused), url("/fine", PRIVATE)]
    files = [url(f"/lost.{suffix}") for suffix in ("png", "webp", "js", "css", "mp4", "vtt")] + [url("/frame", OTHER)]
    embedded = (
        '<img src=lost.png alt="A cog"><img src=ok.png srcset="ok.png 1x, lost.webp 2x"><script src=ok.js></script>'
        "<script src=lost.js></script><link rel=stylesheet href=lost.css><video><source src=lost.mp4>"
        f'<track src=lost.vtt></video><iframe src="{files[-1]}"></iframe><link rel=preconnect href="//{DEAD}">'
        f'<a data-method=delete href="{url("/items/7", OTHER)}">x</a>'
    )
    story.pages["/"] = Response(links(*broken, *good, *unchecked).body + embedded.encode())
    said = story.start(*CHECK, "-D", "http.timeout=1000", "-D", "fetcher.retry.delay=0.1")

    expected = dict.fromkeys(broken + files, "broken") | dict.fromkeys(
        [*unchecked, url("/items/7", OTHER)], "unchecked"
    )
    assert verdicts(story) == expected
    assert "checked, 21 broken, 11 unchecked" in said
    asked = Counter(story.web.paths(OTHER))
    assert not asked.keys() & {"/secret", "/unsubscribe?id=7", "/logout", "/items/7"}
    assert {path for path, count in asked.items() if count > 1} <= {
        *("/sick", "/flaky", "/busy", "/gate", "/round", "/ring2")
    }
    text = story.run("failures", "--exit-code", expect=1).stdout
    assert text.startswith(f"{url()}\n    broken")
    assert f'{url("/lost.png")}  "A cog"\n{"":16}HTTP 404' in text
    assert f"redirects to {url('/nothing', OTHER)}: HTTP 404" in text
    assert list(api.read(story.folder).failures()) == json_lines("failures", "--json", "--dir", story.folder)
    story.run("verify")


def test_a_plain_repeat_notices_what_was_mended_and_what_broke(story):
    far, near = story.web.url("/far", OTHER), story.web.url("/near")

    def tagged(request):
        return Response(status=304) if "if-none-match" in request.headers else Response(body, headers={"ETag": '"1"'})

    body = links(far).body
    story.pages = {"/": links("/inner", "/same"), "/inner": links(near, f"{far}-typo"), "/same": tagged, "/far": FILE}
    story.start(*CHECK)
    assert verdicts(story) == {near: "broken", f"{far}-typo": "broken"}
    story.pages["/inner"] = links(far)
    story.repeat()
    assert (story.run("failures", "--exit-code").stdout, story.web.paths(OTHER)) == ("", ["/far"])
    assert story.rows("export")["/same"]["http_status"] == 304
    story.pages["/inner"] = links()
    del story.pages["/far"]
    story.repeat()
    assert story.rows("failures", "--json")[far]["linked_from"] == [story.web.url("/same")]
    story.run("prune", "--older-than", "0")
    story.run("failures", "--exit-code", expect=1)
    story.repeat("--no-check-links")
    assert (story.run("failures", "--exit-code").stdout, story.asked) == ("", [])


@pytest.mark.parametrize(
    "limit", [("--depth", 1), ("--max-pages", 1), ("--rounds", 1), ("--exclude", "/sub/*")], ids=lambda each: each[0]
)
@pytest.mark.slow
def test_a_checked_url_is_no_page_until_the_crawl_takes_it(story, limit):
    far = story.web.url("/far", OTHER)
    secret = Response("<title>Narwhal</title>" + "tusk " * 1_000_000 + "<a href=/beyond>x</a>")
    story.pages = {"/": links("/sub/a", "/sub/lost", far), "/sub/a": article("a", "/beyond"), "/far": secret}
    said = story.start(*CHECK, *limit)
    assert sorted(story.asked) == ["/", "/far", "/sub/a", "/sub/lost"]
    assert "Links: 4 URLs checked, 1 broken, 0 unchecked." in said
    assert list(story.live()) == list(story.changes()) == ["/"]
    assert far not in story.rows("export")
    stored = b"".join(gzip.decompress(path.read_bytes()) for path in story.folder.rglob("*.warc.gz"))
    assert b"Home" in stored
    assert b"Narwhal" not in stored
    assert b"Walrus" not in stored
    assert api.read(story.folder).table("host").read_all()["bytes"].to_numpy().max() < 10_000
    story.repeat("--unset", limit[0])
    assert list(story.live()) == ["/", "/sub/a"]
    assert sorted(map(short, verdicts(story))) == ["/beyond", "/sub/lost"]


def test_stored_pages_are_checked_once_the_option_is_given(story):
    story.pages = {"/": Response('<meta name=robots content=nofollow><img src=a.png><a href="/b">b</a>')}
    story.start()
    assert not verdicts(story)
    story.repeat("--check-links", "--refetch-matching", "none")
    assert sorted(story.asked) == ["/a.png", "/b"]
    assert len(verdicts(story)) == 2


def test_checks_keep_the_delay_and_leave_credentials_at_home(story, tmp_path):
    far = [story.web.url(f"/far{n}", OTHER) for n in range(4)]
    story.pages = {"/": links(*far, "/out.zip"), "/out.zip": redirect(far[0] + "/x")}
    (auth := tmp_path / "auth.toml").write_text(f'["{story.web.url()}"]\nusername = "me"\npassword = "hush"\n')
    story.start(*CHECK, "-D", "fetcher.server.delay=0.1", "-D", f"http.auth.file={auth}")
    assert min(story.web.gaps(OTHER) + story.web.gaps(HOME)) > 0.09
    assert {(hit.host, "authorization" in hit.headers) for hit in story.web.log} == {(HOME, True), (OTHER, False)}


def test_a_failing_or_paused_host_has_no_good_link_blamed(tmp_path):
    many = {f"/bad{n}": Response(status=500) for n in range(7)} | {f"/good{n}": FILE for n in range(3)}
    paused = {"/a": Response(status=429, headers={"Retry-After": "3600"}), "/b": FILE}
    story = Story(tmp_path / "crawl")
    sites = {HOME: story.answer, OTHER: many, DEAD: paused, SICK: {"/robots.txt": Response(status=503)}}
    with serve(sites) as story.web:
        url = story.web.url
        unchecked = [url("/a", DEAD), url("/b", DEAD), url("/a", SICK)]
        story.pages = {"/": links(*(url(path, OTHER) for path in many), *unchecked)}
        story.start(*CHECK)
        assert (story.web.paths(DEAD), story.web.paths(SICK)) == (["/a"], [])
    broken = [url(f"/bad{n}", OTHER) for n in range(7)]
    assert verdicts(story) == dict.fromkeys(broken, "broken") | dict.fromkeys(unchecked, "unchecked")


@pytest.mark.parametrize("deleted", [1, 3, 6])
@pytest.mark.parametrize("status", [404, 500])
@pytest.mark.slow
def test_stored_pages_that_break_are_broken_in_the_same_run(story, deleted, status):
    story.pages = articles(6)
    story.start(*CHECK)
    lost = [f"/p{n}" for n in range(deleted)]
    story.pages |= dict.fromkeys(lost, Response(status=status))
    story.repeat()
    assert verdicts(story) == dict.fromkeys(map(story.web.url, lost), "broken")


def test_a_round_of_checks_survives_an_interruption(story, monkeypatch):
    story.pages = {"/": links("/a.zip", "/b.zip"), "/b.zip": FILE}
    with monkeypatch.context() as patch:
        patch.setattr("crawltune.stages.updatedb.checks.update_checks", mock.Mock(side_effect=CrawlError("cut")))
        story.start(*CHECK, expect=1)
    story.run("frontier")
    assert "Continuing run 1" in story.repeat()
    assert (story.asked, verdicts(story)) == ([], {story.web.url("/a.zip"): "broken"})


def test_an_endless_chain_is_broken(story):
    story.pages = {"/": links(start := story.web.url("/n", OTHER))}
    story.others = lambda request: redirect(f"{request.path}n")
    story.start(*CHECK)
    assert (verdicts(story), len(story.web.paths(OTHER))) == ({start: "broken"}, 21)


def test_without_the_option_only_seeds_and_linked_urls_are_listed(story):
    story.pages = {"/": links("/lost", "/a"), "/a": redirect("/b"), "/b": redirect("/a")}
    story.run("crawl", story.web.url("/dead-seed"), *QUICK, expect=1)
    story.start()
    assert sorted(story.rows("failures", "--json")) == ["/a", "/dead-seed", "/lost"]
    story.run("failures", "--exit-code", expect=1)
    story.pages["/"] = links()
    story.repeat("--refetch")
    assert list(story.rows("failures", "--json")) == ["/dead-seed"]
    story.run("failures", "--exit-code")


def test_a_link_of_the_template_is_listed_once(story):
    paths = [f"/p{n}" for n in range(260)]
    story.pages = {"/": links(*paths)} | {path: article(path, "/lost.zip", f"{path}.zip") for path in paths}
    story.start(*CHECK)
    text = story.run("failures").stdout
    assert (text.count("/lost.zip"), text.count("also on 259 more pages"), text.count("HTTP 404")) == (1, 1, 261)


def test_a_page_without_links_leaves_nothing_to_check(story):
    story.pages = {"/": links()}
    assert "Links: 1 URL checked, 0 broken, 0 unchecked.\n" in story.start(*CHECK)
