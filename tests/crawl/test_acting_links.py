"""A crawl with its user's rights reads, and changes nothing."""

import pytest

from dev.web import Response, page, redirect, serve

HOME, OTHER = "127.0.0.1", "127.20.0.2"
ACTING = """
<a href="/posts/7/delete">x</a> <a href="/x/1">Remove</a> <a href="/x/2?_wpnonce=4f1">Go</a>
<a href="/x/3" data-method="delete">Go</a> <a href="/x/4" onclick="return confirm('Sure?')">Go</a>
<a href="/x/5" title="Unsubscribe">×</a> <a href="/x/6"><i class="fa fa-trash"></i></a>
<a href="/x/7"><img src=a.png></a> <a href="/x/7">Add to cart</a> <a href="/bye">Log out</a>
"""
READING = """
<a href="/posts/7" data-turbo-method="delete">Destroy</a> <a href="/posts/7">A post</a>
<a href="/docs/delete">delete</a>
<a href="/p/8">How to delete a post</a> <a href="/go">Onward</a>
"""
SITE = {"/": Response(ACTING + READING), "/go": redirect("/comments/7/approve")}
READ = {"/", "/posts/7", "/docs/delete", "/p/8", "/go"}


@pytest.fixture
def credentials(tmp_path):
    (file := tmp_path / "auth.toml").write_text(f'["{HOME}"]\nusername = "reader"')
    return {"http.auth.file": str(file)}


@pytest.mark.parametrize("source", ["file", "session"])
def test_they_are_left_out_and_counted(folder, credentials, source):
    with serve({HOME: SITE}) as web:
        folder.crawl(
            web.url(), settings=credentials if source == "file" else {"http.requests.session": "requests:Session"}
        )
    assert set(web.paths()) == READ
    assert "9  a link that acts" in folder.summary()
    assert "1  a link that acts" in folder.summary()


def test_a_crawl_without_credentials_follows_them(folder):
    with serve({HOME: SITE}) as web:
        folder.crawl(web.url())
    assert len(set(web.paths()) - READ) == 10


def test_another_host_cannot_lead_to_one_but_a_seed_may_name_it(folder, credentials):
    other = {"/robots.txt": lambda request: redirect(web.url("/posts/1/delete"))}
    other["/"] = lambda request: page("Other", web.url("/posts/2/delete"))
    with serve({HOME: {}, OTHER: other}) as web:
        folder.crawl(web.url("/report?nonce=1"), web.url("/", OTHER), settings=credentials)
    assert {hit.path for hit in web.log if "authorization" in hit.headers} == {"/robots.txt", "/report?nonce=1"}
