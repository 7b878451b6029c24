"""Notices, as a webhook on loopback gets them."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dev.web import Response, page
from tests.crawling import short
from tests.stories import article, articles
from tests.test_manual import DOCS, Reader, blocks


@contextmanager
def listening():
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(500 if self.path in server.broken else 200)
            server.got += [message | {"path": self.path}] * (self.path not in server.broken)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.got, server.broken, server.url = [], set(), f"json://127.0.0.1:{server.server_port}/sesame"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hook(monkeypatch, story):
    with listening() as server:
        monkeypatch.setenv("CRAWLTUNE_NOTIFY_URL", server.url)
        story.pages = articles(6) | {"/p0": priced("$10")}
        yield server


def priced(price):
    return Response(f"<title>Kettle</title><main><h1>Kettle</h1><p class=price>{price}</p></main>")


def test_one_message_tells_a_runs_changes_as_text_and_as_data(story, hook):
    story.start("-D", "fields.price=.price")
    story.repeat("--refetch")
    assert hook.got == []
    story.pages |= {"/p0": priced("@everyone &lt;!channel> [a](http://b.test)"), "/p1": article("/p1", news="More")}
    assert "Sent a notice to JSON" in story.repeat("--refetch")
    (message,) = hook.got
    assert (message["title"], message["events"], message["runs"]) == ("crawltune crawl: 2 changed", ["change"], [3])
    assert "price: $10 → ＠everyone ‹!channel› ⟦a⟧(http://b.test)" in message["message"]
    assert message["changes"][0]["fields"] == {
        "price": {"old": "$10", "new": "@everyone <!channel> [a](http://b.test)"}
    }
    assert "More" in message["changes"][1]["diff"]


def test_it_can_be_limited_to_fields(story, hook):
    story.start("-D", "fields.price=.price", "-D", "notify.on=fields")
    story.pages["/p1"] = article("/p1", news="More")
    story.repeat("--refetch")
    story.pages |= {"/p0": priced("$8"), "/p2": article("/p2", news="More")}
    story.repeat("--refetch")
    assert [[short(each["url"]) for each in message["changes"]] for message in hook.got] == [["/p0"]]


def test_a_notice_that_was_not_sent_goes_with_the_next_run_to_that_service_alone(story, hook, monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_NOTIFY_URL", f"{hook.url} {hook.url}/other")
    said = story.start()
    story.pages["/p0"], hook.broken = priced("$8"), {"/sesame"}
    said += story.repeat("--refetch")
    assert "no notice was sent to JSON (URL number 1 of notify.url): it answered HTTP 500" in said
    hook.broken = set()
    for _ in range(2):
        said += story.repeat()
    assert [(each["path"], each["runs"], each["counts"]["changed"]) for each in hook.got] == [
        ("/sesame/other", [2], 1),
        ("/sesame", [2], 1),
    ]
    assert (
        b"sesame"
        not in b"".join(path.read_bytes() for path in story.folder.rglob("*") if path.is_file()) + said.encode()
    )


def test_an_outage_and_a_failure_are_told(story, hook):
    story.start()
    story.pages = dict.fromkeys(story.pages, Response(status=403))
    story.repeat("--refetch", expect=1)
    story.repeat("missing.txt", expect=2)
    assert [each["events"] for each in hook.got] == [["outage", "failure"], ["failure"]]
    assert hook.got[0]["outages"][0]["host"] == "127.0.0.1"
    assert "missing.txt" in hook.got[1]["message"]


def test_a_bad_url_is_refused_before_any_request_and_not_repeated(story):
    said = story.start("-D", "notify.url=nosuch://sesame", expect=2)
    assert "Apprise cannot read URL number 1" in said
    assert ("sesame" in said, story.asked) == (False, [])


@pytest.mark.slow
def test_the_guides_price_alert(story, tmp_path):
    guide = (DOCS / "notices.md").read_text()
    (tmp_path / "shop.toml").write_text(*blocks("toml", guide))
    story.pages = {"/shop/": page("Shop", "item/1")}
    with listening() as hook:
        for commands, price in zip(blocks("sh", guide), (19.9, 17.5), strict=True):
            offer = json.dumps({"@type": "Product", "offers": {"price": price}})
            story.pages["/shop/item/1"] = Response(
                f'<script type="application/ld+json">{offer}</script><h1>Kettle</h1>'
            )
            script = commands.replace("https://example.org/", story.web.url()).replace(
                "jsons://hooks.example.org", hook.url
            )
            subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=Reader(tmp_path).environment, check=True)
    said = [
        f"{each['title']}\n{each['message']}\n".replace(story.web.url(), "https://example.org/") for each in hook.got
    ]
    assert said == blocks("text", guide)
