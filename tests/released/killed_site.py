"""The site of the fixture `format-1-killed`, whose first fetch was killed while it waited for /4.

Its URLs name a fixed port, so the site is served as a proxy, on any port.
"""

from dev.web import Response, page

ORIGIN = "http://127.20.0.7:8000"
PATHS = ("/1", "/busy", "/2", "/missing", "/dropped", "/3", "/4", "/5", "/6")


def answer(request):
    path = request.path.removeprefix(ORIGIN)
    if path == "/":
        return page("Home", *PATHS)
    return Response(status=404) if path in ("/robots.txt", "/missing") else page(f"Page {path}", text=f"Text of {path}")


def through(web):
    return ("-D", "http.proxy.host=127.0.0.1", "-D", f"http.proxy.port={web.port}", "-D", "fetcher.server.delay=0")
