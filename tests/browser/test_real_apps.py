"""docsify, Vue, Django and pywb, as their makers ship them."""

import shutil

import pytest

from dev.apps.docsify import docsify_site
from dev.apps.intranet import django_site
from dev.apps.replay import replay
from dev.apps.styled import HEADING_COLOUR, SCRIPT_TEXT, styled_site
from dev.apps.vue import vue_app
from tests.archives import everything_stored, warc_files, warc_records
from tests.crawling import NO_DELAY, json_lines, run

pytestmark = pytest.mark.services
AUTO = {"fetcher.render": "auto"}


def texts(folder, fields="url,text"):
    return {page["url"]: page for page in json_lines("export", "--dir", folder.location, "--fields", fields)}


def assert_whole(folder, app):
    pages = texts(folder)
    expected = {url.removesuffix("#/"): phrase for url, phrase in app.pages.items()}
    assert pages.keys() == expected.keys()
    assert all(phrase in pages[url]["text"] for url, phrase in expected.items())


def test_a_docsify_site_is_named_as_empty_and_then_crawled_whole(folder, tmp_path):
    with docsify_site(pages=6) as site:
        said = run("crawl", site.url, "--dir", folder.location, *NO_DELAY).stderr
        assert "1 page looks like an empty shell" in said
        run("report", "--dir", folder.location, "--output", tmp_path / "report.html")
        assert "Try --render auto" in (tmp_path / "report.html").read_text()
        said = run("crawl", "--dir", folder.location, "--render", "auto").stderr
    assert_whole(folder, site)
    assert "6 rendered pages" in said
    assert "empty shell" not in said
    route = max(site.pages, key=len)
    assert site.pages[route] in run("show", route, "--dir", folder.location).stdout
    assert site.pages[route] in texts(folder, "url,markdown")[route]["markdown"]


def test_a_vue_app_is_crawled_whole_and_a_change_of_its_data_is_seen(folder, monkeypatch):
    with vue_app(pages=5) as app:
        folder.crawl(app.url, settings=AUTO)
        assert_whole(folder, app)
        paths = [hit.path for hit in app.log]
        assert paths.count("/vendor/vue.js") == 1
        assert "/logo.svg" not in paths
        app.change(changed := f"{app.url}items/3", "An otter has come")
        folder.crawl(app.url, add_days=40, settings=AUTO)
    (change,) = json_lines("changes", "--dir", folder.location, "--json")
    assert (change["url"], change["change"]) == (changed, "changed")
    assert "+An otter has come" in change["diff"]
    kinds = [(kind, url) for kind, url, _, _ in warc_records(folder) if url == changed]
    assert kinds == [("response", changed), ("conversion", changed)] * 2

    monkeypatch.setattr(shutil, "which", lambda _: None)
    for command in (["prune"], ["parse", "-force", "-all"], ["updatedb"], ["verify"]):
        run(*command, "--dir", folder.location)
    assert_whole(folder, app)
    assert all(page["rendered"] for page in texts(folder, "url,rendered").values())


@pytest.mark.parametrize("mode", ["off", "always"])
def test_a_django_site_is_crawled_whole_though_its_session_expires(folder, tmp_path, mode):
    with django_site(pages=10) as site:
        (auth := tmp_path / "auth.toml").write_text(site.auth_file())
        site.expire_after(4)
        folder.crawl(site.url, settings={"http.auth.file": str(auth), "fetcher.render": mode}, tune="continuous")
        assert (site.login_tries, site.logouts) == (2, 0)
        secrets = [site.password, *site.session_ids]
    assert_whole(folder, site)
    stored = everything_stored(folder) + "".join(folder.said).encode()
    assert not [secret for secret in secrets if secret.encode() in stored]


def test_pywb_replays_a_styled_site_and_an_app_after_a_recrawl(folder, tmp_path):
    settings = AUTO | {"fetcher.assets": True, "http.private.hosts.allowed": "127.0.0.2"}
    with styled_site(pages=2) as site, vue_app("127.0.0.3", pages=2) as app:
        folder.crawl(site.url, app.url, settings=settings)
        site.change(site.url, "A new exhibition")
        folder.crawl(site.url, app.url, add_days=40, settings=settings)
    records = warc_records(folder)
    assert {url for kind, url, _, _ in records if kind == "revisit"} >= site.assets
    run("export", "--dir", folder.location, "-o", tmp_path / "crawl.wacz")
    for archives in (warc_files(folder), [tmp_path / "crawl.wacz"]):
        shown = replay(archives, site.pages | app.pages)
        for url, phrase in (site.pages | app.pages).items():
            assert (phrase in shown[url].text, shown[url].failures, shown[url].broken) == (True, [], []), url
        assert all(shown[url].style == HEADING_COLOUR and SCRIPT_TEXT in shown[url].text for url in site.pages)
