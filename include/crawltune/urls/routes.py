"""A fragment such as `#/guide` names a page of its own, in an app that routes by it."""

from __future__ import annotations

import ada_url

ROUTE_MARKS = ("#/", "#!/")


def route_of(url: str) -> str:
    """With its mark, and without an anchor after it. Empty if there is none, or it names the app's first page."""
    start = url.find("#")
    if start < 0 or not url.startswith(ROUTE_MARKS, start):
        return ""
    route = ada_url.join_url("about:blank", "#" + url[start + 1 :].partition("#")[0]).removeprefix("about:blank")
    return "" if (route := route.removesuffix("?")) in ROUTE_MARKS else route


def without_route(url: str) -> str:
    return url.partition("#")[0]
