import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests

from crawltune.errors import CrawlError
from dev.postgres import free_port
from dev.web import Response, page, serve
from tests.index_servers import opensearch, solr  # noqa: F401 - fixtures

HOME = "127.0.0.1"


@contextmanager
def answering(port, answer):
    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            status, body = answer(self.command, self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_POST = handle_any

    with HTTPServer((HOME, port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def relay(port, upstream):
    """The server at an address that can be taken away."""

    def answer(method, path, body):
        reply = requests.request(method, upstream + path, data=body, headers={"Content-Type": "application/json"})
        return reply.status_code, reply.content

    return answering(port, answer)


def index(folder, writer, url, size=2):
    settings = {"index.writer": writer, "index.url": url, "index.retry.count": 1, "index.batch.size": size}
    with folder.open(settings=settings, tune="off") as crawl:
        crawl.index()
    return folder.said[-1]


def stored(writer, url):
    """Each document's text, and a stamp that changes whenever it is sent."""
    if writer == "solr":
        found = requests.get(f"{url}/select?q=*:*").json()["response"]["docs"]
        return {each["title_t"]: (each["text_t"], each["fetch_time_dt"]) for each in found}
    found = requests.get(f"{url}/_search?version=true").json()["hits"]["hits"]
    return {each["_source"]["title"]: (each["_source"]["text"], each["_version"]) for each in found}


@pytest.mark.services
@pytest.mark.timeout(900)
@pytest.mark.parametrize("writer", ["opensearch", "solr"])
def test_a_real_server_follows_a_recrawl(folder, request, writer):
    url = request.getfixturevalue(writer) + ("/pages" if writer == "opensearch" else "")
    long = "/" + "x" * 600
    site = {path: page(path[:5], text="old") for path in ("/same", "/edit", "/gone", long)}
    with serve({HOME: site}) as web:
        seeds = [f"{web.url(path)}\tteam=a" for path in site]
        folder.crawl(*seeds)
        index(folder, writer, url)
        before = stored(writer, url)
        site |= {"/edit": page("/edit", text="new"), "/gone": Response(status=404), long: Response(status=410)}
        folder.crawl(*seeds, add_days=45)
        assert index(folder, writer, url) == f"index: 1 sent to {url}, 2 deleted"
        after = stored(writer, url)
        assert (len(before), after.keys(), after["/edit"][0]) == (4, {"/same", "/edit"}, "new")
        assert after["/same"] == before["/same"]

        if writer == "opensearch":
            mapping = {"properties": {"metadata": {"properties": {"size": {"type": "float"}}}}}
            requests.put(f"{url}/_mapping", json=mapping).raise_for_status()
        site |= {"/bad": page("/bad", text="b"), "/good": page("/good", text="g")}
        folder.crawl(f"{web.url('/bad')}\tsize=large", web.url("/good"))
    with pytest.raises(CrawlError, match=r"refused 1, such as .*/bad"):
        index(folder, writer, url)
    assert stored(writer, url).keys() == {"/same", "/edit", "/good"}


@pytest.mark.services
@pytest.mark.timeout(900)
def test_with_the_server_down_the_stage_fails_and_a_rerun_catches_up(folder, opensearch):  # noqa: F811
    port = free_port()
    url = f"http://127.0.0.1:{port}/later"
    with serve({HOME: (site := {"/": page("Home", text="old")})}) as web:
        folder.crawl(web.url())
        with relay(port, opensearch):
            index(folder, "opensearch", url)
        site["/"] = page("Home", text="new")
        folder.crawl(web.url(), add_days=45)
    with pytest.raises(CrawlError, match="cannot be reached"):
        index(folder, "opensearch", url)
    with relay(port, opensearch):
        assert "1 sent" in index(folder, "opensearch", url)
    assert stored("opensearch", f"{opensearch}/later")["Home"][0] == "new"


def test_items_that_the_server_is_too_busy_for_are_sent_again(folder):
    sizes = []

    def answer(method, path, body):
        actions = [line for line in body.splitlines() if line.startswith(b'{"index"')]
        sizes.extend([len(actions)] if actions else [])
        items = [{"index": {"status": 429 if len(sizes) == 1 and not n else 201}} for n in range(len(actions))]
        return 200, json.dumps({"count": 0, "items": items}).encode()

    with serve({HOME: {"/": page("Home", "/a"), "/a": page("A")}}) as web:
        folder.crawl(web.url())
    with answering(port := free_port(), answer):
        index(folder, "elasticsearch", f"http://127.0.0.1:{port}/pages")
    assert sizes == [2, 1]


@pytest.mark.slow
@pytest.mark.parametrize("writer", ["opensearch", "solr"])
def test_a_request_that_is_too_large_is_split(folder, writer):
    taken, sizes = [], []

    def answer(method, path, body):
        sizes.append(len(body))
        if len(body) > 2_000_000:
            return 413, b"<html>Too large</html>"
        taken.extend(found := re.findall(rb"Page \d", body))
        items = [{"index": {"status": 201}} for _ in found]
        return 200, json.dumps({"count": 0, "response": {"numFound": 0}, "items": items}).encode()

    site = {f"/{n}": page(f"Page {n}", text="語" * (300_000 if n else 700_000)) for n in range(6)}
    with serve({HOME: site}) as web:
        folder.crawl(*map(web.url, site))
    with answering(port := free_port(), answer), pytest.raises(CrawlError, match=r"refused 1, such as .*/0: .*413"):
        index(folder, writer, f"http://127.0.0.1:{port}/pages", size=500)
    assert sorted(taken) == [b"Page %d" % n for n in range(1, 6)]
    assert max(sizes) < 4 << 20
