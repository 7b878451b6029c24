"""A web on loopback addresses, for tests, benchmarks and the demo.

with serve({"127.0.0.1": {"/": page("Home", "/a"), "/a": redirect("/")}}) as web:
    crawl(web.url())
    assert web.paths() == ["/", "/a"]
"""

from dev.web.messages import Request, Response, Site, page, redirect
from dev.web.server import Hit, Web, serve

__all__ = ["Hit", "Request", "Response", "Site", "Web", "page", "redirect", "serve"]
