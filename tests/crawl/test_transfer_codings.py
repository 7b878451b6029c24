import gzip
import zlib

import pytest

from dev.web import Response, serve
from tests.archives import warc_records

HOME = "127.0.0.1"
BODY = b"<title>Packed</title>"


class Framed(Response):
    """Its body goes out as it is, with no Content-Length."""

    def __init__(self, body, codings, **headers):
        if codings.endswith("chunked"):
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        else:
            headers["Connection"] = "close"
        super().__init__(body, headers={"Transfer-Encoding": codings, **headers})

    def header(self, name):
        return "none" if name == "content-length" else super().header(name)


@pytest.mark.parametrize("client", ["own", "proxied", "requests"])
def test_they_are_undone_for_the_parser_and_for_warc_tools(folder, client):
    site = {
        "/closed": Framed(gzip.compress(BODY), "gzip"),
        "/chunked": Framed(gzip.compress(BODY), "GZIP, chunked"),
        "/lines": Framed(zlib.compress(BODY), "deflate\nchunked"),
        "/both": Framed(gzip.compress(gzip.compress(BODY)), "gzip, chunked", **{"Content-Encoding": "gzip"}),
    }
    with serve({HOME: lambda request: site.get("/" + request.path.rpartition("/")[2])}) as web:
        proxy = {"http.proxy.host": HOME, "http.proxy.port": web.port}
        settings = {"own": {}, "proxied": proxy, "requests": {"http.protocol": "requests"}}[client]
        pages = folder.crawl(*map(web.url, site), settings=settings | {"http.timeout": 2000})
    assert [pages[path]["title"] for path in site] == ["Packed"] * 4
    assert [content for kind, *_, content in warc_records(folder) if kind == "response"] == [BODY] * 4
