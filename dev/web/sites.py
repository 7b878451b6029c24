"""Ready-made sites: a small one to read, and many equal or unequal ones to measure against."""

import math
import random
import zlib
from functools import partial
from itertools import accumulate

from dev.web.messages import Handler, Request, Response, Site, page, redirect

_GUIDE = {
    "trees": {
        "oak": "The oak has lobed leaves and bears acorns. It can live for many centuries.",
        "birch": "The birch has white bark that peels, and is among the first trees to grow on open ground.",
        "beech": "The beech has smooth grey bark. Its shade is so deep that little grows below it.",
        "willow": "The willow grows beside water, and its twigs are woven into baskets.",
        "larch": "The larch is a conifer that drops its needles in autumn.",
    },
    "birds": {
        "heron": "The heron stands still in shallow water and waits for fish.",
        "swift": "The swift feeds and sleeps in flight, and lands to nest.",
        "wren": "The wren is tiny and brown, with a cocked tail and a loud song.",
        "owl": "The owl hunts at night. Soft edges on its feathers make its flight silent.",
        "kingfisher": "The kingfisher dives from a perch and nests in a tunnel in the river bank.",
    },
    "clouds": {
        "cirrus": "Cirrus is high, thin and made of ice crystals.",
        "cumulus": "Cumulus has a flat base and a heaped top, and forms in rising warm air.",
        "stratus": "Stratus is a low grey sheet that may bring drizzle.",
        "cumulonimbus": "Cumulonimbus towers into an anvil and brings thunder and hail.",
    },
    "rocks": {
        "granite": "Granite is magma that cooled slowly, deep underground, into coarse crystals.",
        "basalt": "Basalt is dark lava that sometimes cracks into six-sided columns.",
        "chalk": "Chalk is a soft limestone made from the remains of plankton.",
        "slate": "Slate splits into thin sheets, which are used for roofs.",
    },
}

_WORDS = """
    river valley stone bridge harbour meadow winter summer morning lantern window garden market station signal
    engine copper timber canvas basket orchard island current weather compass journey measure pattern surface
    the of and to in is that for with as on by from at which slowly often between under across carries follows
""".split()  # noqa: SIM905
_CHILDREN = 20  # each wide page is the sure way to this many others: 8,421 pages lie within 3 hops
_SECTIONS = 30  # of a wide page, each with a paragraph and two links
_TAIL_CHILDREN = 10  # as _CHILDREN, for a tail page


def sample_site() -> Site:
    """A field guide, three levels deep, with a forbidden folder, a redirect, a dead link and a legacy charset."""
    home = [*(f"/{topic}/" for topic in _GUIDE), "/weather", "/glossary.html", "/drafts/fungi.html"]
    glossary = (
        "<!doctype html><title>Glossary</title><p>Arête: a narrow ridge. Névé: snow on its way to becoming ice. "
        'Föhn: a warm, dry wind.</p><a href="/">Home</a> <a href="/maps.html">Maps</a>'
    )
    site: dict[str, Response | Handler] = {
        "/robots.txt": _robots("/drafts/"),
        "/": page("A small field guide", *home, text="Things to look for on a walk: trees, birds, clouds and rocks."),
        "/weather": redirect("/clouds/", 301),
        "/glossary.html": Response(glossary.encode("cp1252"), headers={"Content-Type": "text/html; charset=cp1252"}),
        "/drafts/fungi.html": page("Fungi", text="An unfinished page, which robots.txt keeps crawlers away from."),
    }
    for topic, entries in _GUIDE.items():
        links = [f"{name}.html" for name in entries]
        site[f"/{topic}/"] = page(topic.title(), "/", *links, text=f"Common {topic} and how to tell them apart.")
        for number, (name, text) in enumerate(entries.items()):
            site[f"/{topic}/{name}.html"] = page(name.title(), "/", "./", links[number - 1], text=text)
    return site


def with_validators(pages: dict[str, Response]) -> Handler:
    """Serves `pages`, which may be changed meanwhile, with ETags."""

    def answer(request: Request) -> Response:
        found = pages.get(request.path) or Response("Not found", 404)
        tag = f'"{zlib.crc32(found.body)}"'
        is_current = found.status == 200 and request.headers.get("if-none-match") == tag
        return Response(found.body, 304 if is_current else found.status, found.headers | {"ETag": tag}, found.wait)

    return answer


def wide_sites(hosts: int, pages: int, scheme: str = "http") -> dict[str, Site]:
    """Equal hosts from 127.20.0.1 on, each with `pages` pages of about 30 kB and 60 links, counting "/".

    No two pages have the same text. Links stay on their host, and each page has one that robots.txt forbids.
    """
    chance = random.Random(0)
    paragraphs = [_paragraph(chance) for _ in range(500)]
    # Hosts share these, so a page is built once; an answer only has to put the host's name in.
    built = (_wide_page(number, pages, paragraphs).replace(b"http:", f"{scheme}:".encode()) for number in range(pages))
    templates = {_wide_path(number): html.split(b"@") for number, html in enumerate(built)}
    robots = _robots("/private/")

    def answer(request: Request) -> Response:
        if template := templates.get(request.path):
            return Response(request.headers["host"].encode().join(template))
        return robots if request.path == "/robots.txt" else Response("Not found", 404)

    return {f"127.20.{number // 250}.{number % 250 + 1}": answer for number in range(hosts)}


def wide_paths(pages: int) -> list[str]:
    """The pages that a complete crawl fetches from each of the wide hosts."""
    return [_wide_path(number) for number in range(pages)]


def listing_sites(hosts: int, pages: int, relation: str = "next") -> dict[str, Site]:
    """Hosts from 127.25.0.1 on, with the paths of a wide host. Each page links only to the next, with that `rel`."""
    chance = random.Random(0)
    paths = wide_paths(pages)
    links = [*(f'<a rel="{relation}" href="{path}">Older</a>' for path in paths[1:]), ""]
    site = {
        path: Response(f"<!doctype html><title>Page {number}</title>{_paragraph(chance)}{_paragraph(chance)}{link}")
        for number, (path, link) in enumerate(zip(paths, links, strict=True))
    }
    return {
        f"127.25.{number // 250}.{number % 250 + 1}": site | {"/robots.txt": _robots("/private/")}
        for number in range(hosts)
    }


def tail_sites(hosts: int, pages: int) -> dict[str, Site]:
    """Unequal hosts from 127.30.0.1 on: the one of rank r has `pages` * r ** -0.4 pages, and at least 8.

    Each host has its own latency, drawn from a log-normal distribution with median 40 ms and sigma 0.8, and capped at
    0.4 s. A page links within its host, and to two pages anywhere, so large hosts get the most links. One page in 50
    has a dead link, and one in 200 fails twice, with status 500. Serve the sites anew to have those fail again.
    """
    chance = random.Random(0)
    names = [f"127.30.{number // 250}.{number % 250 + 1}" for number in range(hosts)]
    sizes = {name: max(8, round(pages * rank**-0.4)) for rank, name in enumerate(names, 1)}
    weights = list(accumulate(sizes.values()))
    numbers = {_wide_path(number): number for number in range(max(pages, 8))}
    paragraphs = [" ".join(chance.choices(_WORDS, k=120)) for _ in range(100)]

    def content(request: Request) -> Response:
        size, number = sizes[request.host], numbers.get(request.path)
        if number is None or number >= size:
            return _robots("/private/") if request.path == "/robots.txt" else Response("Not found", 404)
        own = random.Random(request.host + request.path)
        if own.random() < 1 / 200 and request.count <= 2:
            return Response("Try again", 500)
        children = range(number * _TAIL_CHILDREN + 1, min((number + 1) * _TAIL_CHILDREN + 1, size))
        links = [_wide_path(target) for target in (*children, *own.choices(range(size), k=3))]
        for other in own.choices(names, cum_weights=weights, k=2):
            links.append(f"//{other}:{request.port}{_wide_path(own.randrange(sizes[other]))}")
        if own.random() < 1 / 50:
            links.append(f"/removed/{number}.html")
        title = f"Article {number} of {request.host}"
        return page(title, *links, text=f"{title}: {own.choice(paragraphs)}.")

    def answer(latency: float, request: Request) -> Response:
        response = content(request)
        response.wait = latency
        return response

    return {name: partial(answer, min(0.4, chance.lognormvariate(math.log(0.04), 0.8))) for name in names}


def linked_sites(hosts: int, links: int) -> dict[str, Site]:
    """Endless hosts from 127.40.0.1 on, whose short pages have `links` links each. Any path is a page.

    A fifth of the links are the host's menu, a tenth lead to other hosts, and the others seldom have the same target.
    """
    names = [f"127.40.{number // 250}.{number % 250 + 1}" for number in range(hosts)]
    menu = [f'<a href="/topics/{number}/">Topic {number}</a>' for number in range(links // 5)]
    topics = [(f"/articles/{one}-{other}-", f"{one} {other}") for one in _WORDS for other in _WORDS]

    def answer(request: Request) -> Response:
        if request.path == "/robots.txt":
            return _robots("/private/")
        own = random.Random(request.host + request.path)
        sites = [f"//{name}:{request.port}" for name in own.choices(names, k=links // 10)]
        sites += [""] * (links - len(menu) - len(sites))
        articles = (
            f'<a href="{site}{path}{own.getrandbits(5)}.html">{anchor}</a>'
            for site, (path, anchor) in zip(sites, own.choices(topics, k=len(sites)), strict=True)
        )
        title = f"<title>{request.path} of {request.host}</title>"
        return Response(f"<!doctype html>{title}<nav>{''.join(menu)}</nav>{_paragraph(own)}{''.join(articles)}")

    return dict.fromkeys(names, answer)


def _robots(forbidden: str) -> Response:
    return Response(f"User-agent: *\nDisallow: {forbidden}\n", headers={"Content-Type": "text/plain"})


def _paragraph(chance: random.Random) -> str:
    first, stressed, rest = (" ".join(chance.choices(_WORDS, k=count)) for count in (60, 3, 65))
    return f"<p>{first.capitalize()} <em>{stressed}</em> &amp; {rest}.</p>"


def _wide_path(number: int) -> str:
    return f"/articles/{number}.html" if number else "/"


def _wide_page(number: int, pages: int, paragraphs: list[str]) -> bytes:
    """The page's HTML, with "@" wherever the host and port belong."""
    chance = random.Random(number)
    targets = list(range(number * _CHILDREN + 1, min((number + 1) * _CHILDREN + 1, pages)))
    targets += chance.choices(range(pages), k=2 * _SECTIONS - len(targets))
    links = [f'<a href="{_href(number, target, chance)}">{chance.choice(_WORDS)} {target}</a>' for target in targets]
    sections = "\n".join(
        f'<div class="section" id="s{index}"><h2>{chance.choice(_WORDS).title()}</h2>{chance.choice(paragraphs)}'
        f"<ul><li>{links[2 * index]}</li><li>{links[2 * index + 1]}</li></ul></div>"
        for index in range(_SECTIONS)
    )
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Article {number} of @</title>'
        f"<style>.section {{ margin: 1em }}</style><script>const article = {number};</script></head>"
        f'<body><h1>Article {number} of @</h1>{sections}<a href="/private/notes.html">Notes</a></body></html>'
    ).encode()


def _href(source: int, target: int, chance: random.Random) -> str:
    path = _wide_path(target)
    relative = f"{target}.html" if source and target else f".{path}" if target else path
    return chance.choice([path, path, relative, f"..{path}", f"http://@{path}", f"//@{path}", f"{path}#s{source % 9}"])
