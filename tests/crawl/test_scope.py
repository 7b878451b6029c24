"""What a crawl is asked to keep to, and what the summary says of the rest."""

import pytest

from dev.web import Response, page, redirect, serve
from tests.crawling import NO_DELAY, run

HOME = "127.0.0.1"
LINKS = (
    "/3/howto/a",
    "/3/howto/b.pdf",
    "/3/howto/old",
    "/3/howto/c.png",
    "/3/faq/d",
    "http://other.test/",
    "mailto:a@b",
)


@pytest.fixture
def web():
    moves = {
        "/3/howto": redirect("/3/howto/"),
        "/3/howto/old": redirect("/3/faq/new"),
        "/robots.txt": Response(status=404),
    }
    with serve({HOME: lambda request: moves.get(request.path) or page(request.path, *LINKS)}) as served:
        yield served


def crawl(web, folder, *options, expect=0):
    return run("crawl", web.url("/3/howto"), "--dir", folder.location, *NO_DELAY, *options, expect=expect).stderr


def live(pages):
    return {path for path, each in pages.items() if each["status"] in ("fetched", "notmodified")}


def test_path_scope_and_globs_add_to_the_built_in_rules_and_are_counted(web, folder):
    said = crawl(web, folder, "--scope", "path", "--exclude", "*.pdf")
    assert set(web.paths()) == {"/3/howto", "/3/howto/", "/3/howto/a", "/3/howto/old"}
    for line in ("2  outside the seeds' folders (--scope path)", "1  it matches *.pdf (--exclude)", "1  the built-in"):
        assert line in said
    run("crawl", "--dir", folder.location, "--scope", "hosts")
    assert "/3/faq/d" in live(folder.pages())


def test_a_seed_need_not_be_included_but_may_be_excluded(web, folder):
    assert "it matches /3/* (--exclude)" in crawl(web, folder, "--exclude", "/3/*", expect=2)
    assert "it does not match */faq/* (--include)" in crawl(web, folder, "--include", "*/faq/*")
    assert live(folder.pages()) == {"/3/howto/", "/3/faq/d"}


def test_a_narrower_scope_holds_for_stored_urls_too(web, folder):
    crawl(web, folder, "--depth", 1)
    web.clear()
    assert "excluded by today's scope and URL rules" in run("crawl", "--dir", folder.location, "--scope", "path").stderr
    assert "/3/faq/d" not in web.paths()


@pytest.mark.parametrize("setting", ["fetcher.max.pages", "fetcher.host.budget"])
def test_a_spent_limit_is_named_and_nothing_is_said_to_be_due(folder, setting):
    with serve({HOME: lambda request: page(request.path, *(f"/{n}" for n in range(9)))}) as web:
        for _ in range(2):
            assert len(live(folder.crawl(web.url(), settings={setting: 4}))) == 4
    assert "6  beyond" in folder.summary()
    assert "URLs are due" not in folder.summary() + run("status", "--dir", folder.location).stdout
    assert setting in run("frontier", "--dir", folder.location).stdout


def test_a_page_that_is_gone_frees_its_place(folder):
    site = {"/": page("Home", *(f"/{n}" for n in range(20)))} | {f"/{n}": page(str(n)) for n in range(0, 20, 2)}
    with serve({HOME: site}) as web:
        first = live(folder.crawl(web.url(), settings={"fetcher.max.pages": 7}))
        del site[lost := max(first)]
        second = live(folder.crawl(web.url(), add_days=31, settings={"fetcher.max.pages": 7}))
    assert (len(first), len(second), first - second) == (7, 7, {lost})


@pytest.mark.parametrize(
    ("settings", "paths", "reason"),
    [
        ({}, {"/", "/a"}, "1  its page says nofollow"),
        ({"parser.obey.nofollow": True}, {"/"}, "1  rel=nofollow (parser.obey.nofollow)"),
        ({"parser.robots.meta.ignored": f"other.test, {HOME}"}, {"/", "/a", "/b"}, "Done"),
    ],
)
def test_nofollow(folder, settings, paths, reason):
    site = {
        "/": Response('<a rel="ugc NoFollow" href="/a">'),
        "/a": Response('<meta name=robots content=none><a href="/b">'),
    }
    with serve({HOME: site}) as web:
        assert folder.crawl(web.url(), settings=settings).keys() == paths
    assert reason in folder.summary()


OWN = """
def wanted(url):
    return not url.endswith("8")

def priority(url, score):
    return int(url[-1]) if url[-1].isdigit() else score

def broken(url):
    return url.endswith("/") or 1 / 0
"""


def numbered(request):
    return page(request.path, *(f"/{n}" for n in range(10)))


def own_functions(tmp_path):
    (code := tmp_path / "own.py").write_text(OWN)
    return {"urlfilter.function": f"{code}:wanted", "scoring.function": f"{code}:priority", "fetcher.max.pages": 4}


def test_the_users_functions_filter_and_order(folder, tmp_path):
    with serve({HOME: numbered}) as web:
        assert live(folder.crawl(web.url(), settings=own_functions(tmp_path))) == {"/", "/9", "/7", "/6"}
        assert "rejected by your function" in folder.summary()
        broken = ("-D", f"urlfilter.function={tmp_path}/own.py:broken")
        said = run("crawl", web.url(), "--dir", tmp_path / "other", *NO_DELAY, *broken).stderr
    assert "own.py:broken (urlfilter.function) failed with ZeroDivisionError" in said
