"""The dashboard's routes, without a running Airflow."""

import pytest
from fastapi.testclient import TestClient

from crawltune.airflow.dashboard import app
from crawltune.storage.history.run_notes import add_to_note
from dev.postgres import free_port
from dev.web import Response, page, redirect, serve
from tests.airflow_dags.stand_in import StandIn, words
from tests.crawling import Folder, json_lines, run

pytestmark = pytest.mark.slow

HOME = "127.0.0.1"
ODD = '/a?b="><i>&c=%26'
ONCE = {"fetcher.retry.count": 0}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("crawls")
    site = {"/": page("Home", "/old", "/sick", ODD), "/old": redirect("/older"), "/older": redirect("/lost")}
    site |= {"/sick": Response(status=500), "/a?b=%22%3E%3Ci%3E&c=%26": page("<i>Odd</i>", text="<i>one</i>")}
    with serve({HOME: site}) as web:
        (shop := Folder(root / "shop")).crawl(web.url(), settings=ONCE)
        site["/a?b=%22%3E%3Ci%3E&c=%26"] = page("<i>Odd</i>", text="<i>two</i>")
        shop.crawl(web.url(), settings=ONCE, add_days=31)
    add_to_note(shop.files, 2, dag_id="recrawl_shop", run_id="a run")
    run("index", "--dir", shop.location)
    Folder(root / "down").crawl(f"http://{HOME}:{free_port()}/", settings=ONCE)
    return root


@pytest.fixture
def readable():
    return {"crawl", "recrawl_shop"}


@pytest.fixture
def get(root, readable, monkeypatch):
    (airflow := StandIn(monkeypatch, root)).readable = readable
    return airflow.get


def test_every_link_leads_to_a_page_on_which_crawled_text_stays_text(get):
    seen, waiting = {}, {"?view=overview", "?q=odd"}
    while waiting:
        link = waiting.pop()
        seen[link] = shown = get(f"/crawls/shop{link}")
        assert not [each for each in shown.body.css("script, i") if each.text()]
        waiting |= {href for each in shown.css("a") if (href := each.attrs["href"])[0] == "?"} - seen.keys()
    assert sum("view=page&" in link for link in seen) == 6
    assert words(seen["?view=changes"].css_first(".plus")) == "+<i>two</i>"
    assert len(seen["?view=changes"].css(".chart a")) == 4
    assert seen["?view=overview"].css('a[href="/dags/recrawl_shop/runs/a%20run"]')


def test_failures_have_their_reasons_and_the_ways_to_them(get, root):
    lost, sick = json_lines("failures", "--dir", root / "shop", "--json")
    home = lost["url"].removesuffix("lost")
    assert (lost["status"], lost["http_status"], lost["linked_from"]) == ("gone", 404, [home])
    assert lost["redirects"] == [f"{home}old", f"{home}older"]
    assert (sick["error"], sick["linked_from"]) == ("HTTP 500", [home])
    assert f"broken      {home}sick" in run("failures", "--dir", root / "shop").stdout
    by_page = [words(each) for each in get("/crawls/shop?view=failures").css("h2, .entry")]
    assert by_page[0] == home
    assert [each.split()[:2] for each in by_page[1:]] == [["broken", f"{home}old"], ["broken", f"{home}sick"]]
    assert "failing 1" in words(legend := get("/crawls/shop").css_first(".legend"))
    assert "unfetched" not in words(legend)
    assert [words(each) for each in get("/crawls/shop?view=pages&status=failing&url=SI").css("code")] == [f"{home}sick"]
    run("report", "--dir", root / "shop", "--output", report := root / "report.html")
    assert f"{home}older" in report.read_text()


def test_a_crawl_whose_site_is_down_says_so_first(get):
    assert words(get("/").css("td")[1]) == "failed"
    shown = get("/crawls/down")
    assert "refused" in words(shown.css_first(".finding"))
    assert "fetcher.server.delay" not in words(shown.body)


def test_one_readable_dag_opens_only_its_own_crawls(get, readable):
    readable.remove("recrawl_shop")
    assert [words(each) for each in get("/").css("td a")] == ["down"]
    get("/crawls/shop?view=failures&dag_id=crawl", 403)


def test_bad_addresses_get_a_message(get):
    for query in ("view=none", "view=page&url=http://", "view=page&url=http://a.test/"):
        get(f"/crawls/shop?{query}", 404)
    assert "bad page" in words(get("/crawls/shop?view=pages&page=0", 422).body)
    assert [words(each) for each in get("/crawls/shop?view=none", 404).css("nav a")][:2] == ["All crawls", "Overview"]
    for path in ("/crawls/none", "/none"):
        assert get(path, 404).css_first("nav a").attrs["href"] == "/"
    assert "no run 9" in words(get("/crawls/shop?view=changes&run=9").body)


def test_logged_out_leads_to_the_login():
    answer = TestClient(app, follow_redirects=False).get("/", headers={"Accept": "text/html"})
    assert answer.headers["location"].startswith("/api/v2/auth/login?next=")
