"""A site and a crawl of it, driven as a user would: by commands, and judged by requests and exports."""

import random
from contextlib import contextmanager

from dev.web import Response, serve
from tests.crawling import json_lines, run, short

HOME, OTHER = "127.0.0.1", "127.20.0.2"
QUICK = ("-D", "fetcher.server.delay=0", "-D", "fetcher.retry.delay=0.02", "--tune", "off")


def words(seed, count=30):
    return " ".join("".join(random.Random(f"{seed} {n}").choices("aeioulmnrst", k=7)) for n in range(count))


def anchors(hrefs):
    return "".join(f'<a href="{href}">more</a> ' for href in hrefs)


def article(name, *hrefs, news=""):
    return Response(f"<title>{name}</title><main><p>Walrus {words(name)} {news}</p></main><nav>{anchors(hrefs)}</nav>")


def articles(count):
    paths = [f"/p{n}" for n in range(count)]
    return {"/": article("/", *paths)} | {path: article(path) for path in paths}


class Story:
    """A page in `pages` is a response, or a function of the request. `others` answers for all other paths."""

    def __init__(self, folder):
        self.folder, self.pages, self.others, self.web = folder, {}, None, None

    def answer(self, request):
        found = self.pages.get(request.path) or (request.path != "/robots.txt" and self.others)
        return (found(request) if callable(found) else found) or Response(status=404)

    def run(self, *words, expect=0):
        return run(*words, "--dir", self.folder, expect=expect)

    def start(self, *options, seed="/", expect=0):
        return self.repeat(self.web.url(seed), *QUICK, *options, expect=expect)

    def repeat(self, *options, day=0, expect=0):
        self.web.clear()
        return self.run("crawl", *options, "--add-days", day, expect=expect).stderr

    def rows(self, *words):
        return {short(row["url"]): row for row in json_lines(*words, "--dir", self.folder)}

    def live(self):
        rows = self.rows("export", "--status", "fetched", "--status", "notmodified")
        return {path: row["text"] for path, row in rows.items()}

    def changes(self):
        return {path: row["change"] for path, row in self.rows("changes", "--json").items()}

    def found(self):
        return set(self.rows("search", "walrus", "--json", "--limit", 100))

    @property
    def asked(self):
        return self.web.paths()


@contextmanager
def told(folder):
    story = Story(folder)
    with serve({HOME: story.answer, OTHER: story.answer}) as story.web:
        yield story
