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
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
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


@pytest.mark.services
@pytest.mark.timeout(900)
@pytest.mark.parametrize("writer", ["opensearch", "solr"])
def test_a_real_server_refuses_one_document_and_gets_the_rest(folder, request, writer):
    url = request.getfixturevalue(writer) + ("/strict" if writer == "opensearch" else "")
    if writer == "opensearch":  # a keyword holds 32 kB at most
        requests.put(url, json={"mappings": {"properties": {"text": {"type": "keyword"}}}}).raise_for_status()
    else:
        requests.post(f"{url}/update?commit=true", json={"delete": {"query": "*:*"}}).raise_for_status()
    site = {"/bad": page("/bad", text="b" * 40_000), "/good": page("/good", text="g")}
    with serve({HOME: site}) as web:
        folder.crawl(f"{web.url('/bad')}\tsize=large", web.url("/good"))
    assert index(folder, writer, url) == f"index: 1 sent to {url}, 0 deleted, 1 refused"
    assert web.url("/bad") in folder.said[-2]
    assert stored(writer, url).keys() == {"/good"}


# As the release before this mapping made an index.
TYPES = {"keyword": "url host language content_type digest", "text": "title text anchors"}
TYPES |= {"date": "fetch_time", "float": "boost"}
EARLIER = {"date_detection": False, "properties": {n: {"type": t} for t, names in TYPES.items() for n in names.split()}}
VALUES = {"int": 5, "float": 19.9, "text": "on request", "true": True, "list": [7, "few"], "object": {"low": 3}}


@pytest.mark.services
@pytest.mark.timeout(900)
@pytest.mark.parametrize("is_earlier", [False, True])
def test_a_field_may_hold_any_kind_of_value(folder, opensearch, is_earlier):  # noqa: F811
    def with_value(name, value):
        data = f'<script type="application/ld+json">{json.dumps({"price": value})}</script>'
        return Response(f"<title>{name}</title>{data}<p>About {name}")

    def titles(query):
        found = requests.post(f"{url}/_search", json={"query": query}).json()["hits"]["hits"]
        return {each["_source"]["title"]: each["_source"] for each in found}

    url = f"{opensearch}/kinds-{is_earlier}".lower()
    if is_earlier:
        requests.put(url, json={"mappings": EARLIER}).raise_for_status()
        requests.put(f"{url}/_doc/old?refresh=true", json={"title": "old", "fields": {"price": 1}}).raise_for_status()
    settings = {"fields.price": "$..price"}
    with serve({HOME: {f"/{name}": with_value(name, value) for name, value in VALUES.items()}}) as web:
        for names in (["int"], VALUES):
            folder.crawl(*(web.url(f"/{name}") for name in names), settings=settings)
            assert "refused" not in index(folder, "opensearch", url)
    found = titles({"match_all": {}})
    assert {name: found[name]["fields"].get("price") for name in VALUES} == VALUES | {"object": None}
    assert titles({"match": {"unmapped": "low"}}).keys() == {"object"}
    assert web.url("/object") in folder.said[-2]
    assert titles({"range": {"fields.price": {"gte": 4, "lte": 10}}}).keys() == {"int", "list"}
    assert titles({"range": {"fields.price.number": {"gt": 19.5}}}).keys() == {"float"}
    assert titles({"term": {"fields.price.keyword": "on request"}}).keys() == {"text"}


@pytest.mark.services
@pytest.mark.timeout(900)
def test_odd_names_and_too_many_of_them_keep_no_page_out(folder, opensearch):  # noqa: F811
    many = "\t".join(f"key{number}=x" for number in range(600))
    fields = {"/1": "a=1", "/2": "a.b=2\tteam=x", "/3": "..=3", "/4": many}
    with serve({HOME: {path: page(path, text=path) for path in fields}}) as web:
        folder.crawl(*(f"{web.url(path)}\t{each}" for path, each in fields.items()))
    index(folder, "opensearch", f"{opensearch}/odd")
    assert stored("opensearch", f"{opensearch}/odd").keys() == fields.keys()


def refusing(taken, refused, status=400):
    """Refuses the pages of those titles, as OpenSearch or as Solr does."""

    def answer(method, path, body):
        titles = [each.decode() for each in re.findall(rb'"title(?:_t)?": "(\w+)"', body)]
        if path.startswith("/pages/update") and refused & set(titles):
            return status, b'{"error": {"msg": "no such field"}}'
        taken.extend(title for title in titles if title not in refused)
        bad = {"status": status, "error": {"reason": "no such field"}}
        items = [{"index": bad if title in refused else {"status": 201}} for title in titles]
        return 200, json.dumps({"count": len(taken), "response": {"numFound": len(taken)}, "items": items}).encode()

    return answer


@pytest.mark.parametrize("writer", ["opensearch", "solr"])
def test_a_refused_document_is_named_and_counted_and_offered_again(folder, writer):
    with serve({HOME: {"/": page("Home", "/a", "/b"), "/a": page("A"), "/b": page("B")}}) as web:
        folder.crawl(web.url())
    taken, refused = [], {"A", "B", "Home"}
    url = f"http://127.0.0.1:{(port := free_port())}/pages"
    with answering(port, refusing(taken, refused)):
        with pytest.raises(CrawlError, match="refused"):
            index(folder, writer, url)
        refused -= {"B", "Home"}
        for sent in (2, 0):
            assert index(folder, writer, url) == f"index: {sent} sent to {url}, 0 deleted, 1 refused"
            assert f"{web.url('/a')}: 'no such field'" in folder.said[-2]
        refused.clear()
        assert index(folder, writer, url) == f"index: 1 sent to {url}, 0 deleted"
    assert sorted(taken) == ["A", "B", "Home"]


def test_an_index_that_takes_no_writes_is_no_fault_of_a_document(folder):
    with serve({HOME: {"/": page("Home")}}) as web:
        folder.crawl(web.url())
    with answering(port := free_port(), refusing([], {"Home"}, 403)), pytest.raises(CrawlError, match="HTTP 403"):
        index(folder, "opensearch", f"http://127.0.0.1:{port}/pages")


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
    with answering(port := free_port(), answer):
        assert index(folder, writer, f"http://127.0.0.1:{port}/pages", size=500).endswith("1 refused")
    assert re.search("/0: .*413", folder.said[-2])
    assert sorted(taken) == [b"Page %d" % n for n in range(1, 6)]
    assert max(sizes) < 4 << 20
