"""A docsify site: one shell that says "Loading...", `#/` routes, and Markdown that the browser fetches."""

from collections.abc import Iterator
from contextlib import contextmanager

from dev.apps.content import App, children, phrase_of, prose, type_of, with_etag
from dev.apps.installs import npm_file
from dev.web import Request, Response, serve

DOCSIFY = "docsify@5.0.0"
FOLDERS = ("/", "/guide/", "/guide/advanced/")
SHELL = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Handbook</title>
<link rel="stylesheet" href="/vendor/core.min.css"></head>
<body><div id="app">Loading...</div>
<script>
window.$docsify = {name: "Handbook", loadSidebar: true, subMaxLevel: 2, alias: {"/.*/_sidebar.md": "/_sidebar.md"}}
</script>
<script src="/vendor/docsify.min.js"></script></body></html>"""


def _file(number: int) -> str:
    return FOLDERS[number % len(FOLDERS)] + ("README.md" if number < len(FOLDERS) else f"page-{number}.md")


def _route(number: int) -> str:
    return _file(number).removesuffix("README.md").removesuffix(".md")


def _links(numbers: range) -> str:
    return "".join(f"- [Chapter {number}]({_route(number)})\n" for number in numbers)


@contextmanager
def docsify_site(host: str = "127.0.0.1", pages: int = 12) -> Iterator[App]:
    """The sidebar names the first pages, and only pages name the rest.

    docsify also links each heading, as `#/route?id=heading`, which is a place in a page and not another page.
    """
    files: dict[str, bytes | str] = {
        "/": SHELL,
        "/_sidebar.md": _links(range(children(0, pages).stop)),
        "/vendor/docsify.min.js": npm_file(DOCSIFY, "dist/docsify.min.js"),
        "/vendor/core.min.css": npm_file(DOCSIFY, "dist/themes/core.min.css"),
    }

    def write(url: str, phrase: str) -> None:
        number = numbers[url]
        text = f"# Chapter {number}\n\n{phrase}.\n\n## Details\n\n{prose(host, number)}\n\n"
        files[_file(number)] = text + (_links(children(number, pages)) if number else "")

    def answer(request: Request) -> Response:
        path = request.path.partition("?")[0]
        return with_etag(request, files[path], type_of(path)) if path in files else Response("Not found", 404)

    with serve({host: answer}) as web:
        numbers = {web.url(f"/#{_route(number)}"): number for number in range(pages)}
        app = App(web.url(), {}, web.log, write)
        for url, number in numbers.items():
            app.change(url, phrase_of(host, number))
        yield app
