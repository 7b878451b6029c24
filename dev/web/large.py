"""Equal hosts of large pages, sent gzipped: made-up ones that are shaped like today's, or samples of real ones."""

import json
import random
import re
import zlib
from collections.abc import Sequence
from itertools import accumulate

from dev.web.messages import Request, Response, Site
from dev.web.sites import wide_paths

MADE_UP_PAGES = 200
_CHILDREN = 8  # each page is the sure way to this many others
_GZIPPED = {"Content-Type": "text/html; charset=utf-8", "Content-Encoding": "gzip"}
_ROBOTS = Response("User-agent: *\nDisallow: /private/\n", headers={"Content-Type": "text/plain"})
_LINKING_TAG = re.compile(
    r"""<(a|area|base|embed|i?frame|link|meta|object)\s(?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*+>""", re.IGNORECASE
)
_TARGET = re.compile(r"""(?<![\w-])(href|src|data)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*))""", re.IGNORECASE)
_INSTRUCTION = re.compile("robots|refresh", re.IGNORECASE)


class _Author:
    """Most of a page is styles, scripts, menus and wrappers. Its words follow Zipf's law, so it packs as text does."""

    def __init__(self) -> None:
        chance = self._chance = random.Random(0)
        syllables = [first + second for first in "bcdfghklmnprstvw" for second in ("a", "e", "i", "o", "u", "an", "er")]
        self._words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(3000)]
        self._words[40:43] = ("café", "—", "it\u2019s")  # real text is seldom all ASCII
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def _say(self, count: int, between: str = " ") -> str:
        return between.join(self._chance.choices(self._words, cum_weights=self._weights, k=count))

    def _link(self, words: int) -> str:
        return f'<a class="link {self._say(2, "-")}" href="/{self._say(2, "/")}">{self._say(words)}</a>'

    def _wrapped(self, inner: str, depth: int) -> str:
        for _ in range(depth):
            inner = f'\n{"  " * depth}<div class="{self._say(2, "__")} col-{self._chance.randrange(12)}">{inner}</div>'
        return inner

    def _rule(self) -> str:
        size, shade = self._chance.randrange(48), self._chance.randrange(4096)
        return f".{self._say(2, '__')}>a:hover{{display:flex;margin:0 {size}px;color:#{shade:03x};font-weight:400}}"

    def _function(self) -> str:
        name, field = self._say(2, "_"), self._say(1)
        return f'function {name}(e,t){{for(var i=0;i<e.length;i++)t.innerHTML+="<b>"+e[i].{field}+"</b>";return t}}'

    def _menu(self) -> str:
        items = "".join(f'\n<li class="menu-item" role="none">{self._link(2)}</li>' for _ in range(12))
        return self._wrapped(f'<button aria-expanded="false">{self._say(1)}</button><ul role="menu">{items}</ul>', 3)

    def _paragraph(self) -> str:
        text = f"{self._say(25)} <em>{self._say(2)}</em> &amp; {self._say(20)} {self._link(3)}, {self._say(15)}"
        return self._wrapped(f"<h2>{self._say(4)}</h2><p>{text}.</p>", 2)

    def _card(self) -> str:
        name = f"/media/{self._chance.getrandbits(64):x}"
        outline = " ".join(f"{self._chance.uniform(0, 24):.1f}" for _ in range(30))
        image = f'<img loading="lazy" src="{name}.jpg" srcset="{name}-2x.jpg 2x" alt="{self._say(4)}">'
        icon = f'<svg viewBox="0 0 24 24" aria-hidden="true"><path d="M{outline}z"/></svg>'
        return self._wrapped(f"{image}<h3>{self._link(6)}</h3><span>{icon}{self._say(8)}</span><!-- card -->", 5)

    def page(self) -> str:
        scale = self._chance.uniform(0.4, 1.6)
        rules, functions, menus, paragraphs, cards = (
            "".join(part() for _ in range(round(count * scale)))
            for part, count in (
                (self._rule, 550),
                (self._function, 520),
                (self._menu, 10),
                (self._paragraph, 20),
                (self._card, 40),
            )
        )
        state = [{"id": self._chance.getrandbits(32), "label": self._say(6)} for _ in range(round(600 * scale))]
        title = self._say(6)
        return (
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
            f'<meta name="description" content="{self._say(20)}"><link rel="stylesheet" href="/site.css">'
            f"<style>{rules}</style><script>{functions}</script></head><body><header><nav>{menus}</nav></header>"
            f"<main>{self._wrapped(f'<article><h1>{title}</h1>{paragraphs}</article><aside>{cards}</aside>', 8)}</main>"
            f'<script type="application/json">{json.dumps(state)}</script></body></html>'
        )


def _kept_at_home(html: str, paths: Sequence[str]) -> str:
    """Its anchors lead to `paths`, and nothing else leads anywhere, so that all crawlers find the same pages."""

    def anchor(match: re.Match[str]) -> str:
        old = match[match.lastindex or 0]
        new = paths[zlib.crc32(old.encode(errors="replace")) % len(paths)]
        return match[0] if old.startswith("#") else f'{match[1]}="{new}"'

    def tag(match: re.Match[str]) -> str:
        name = match[1].lower()
        if name == "base" or (name == "meta" and _INSTRUCTION.search(match[0])):
            return ""
        return _TARGET.sub(anchor if name == "a" else r'\1="about:blank"', match[0])

    return _LINKING_TAG.sub(tag, html)


def large_sites(hosts: int, pages: int, samples: Sequence[str] = ()) -> dict[str, Site]:
    """Hosts from 127.70.0.1 on, each with the paths of a wide host. A made-up page is about 200 kB, with 180 links.

    The samples take turns. A footer makes each body unlike all others, and has a link that robots.txt forbids.
    """
    names = [f"127.70.{number // 250}.{number % 250 + 1}" for number in range(hosts)]
    paths = wide_paths(pages)
    places = [(name, number) for name in names for number in range(pages)]
    author = _Author()
    samples = samples[: len(places)] or [author.page() for _ in places[:MADE_UP_PAGES]]
    # All is compressed now, since the server shares the cores with what is timed. Bodies share their first piece.
    pieces: dict[tuple[str, str], tuple[bytes, bytes]] = {}
    for turn, html in enumerate(samples):
        stream = zlib.compressobj(wbits=31)
        shared = stream.compress(_kept_at_home(html, paths).encode(errors="replace")) + stream.flush(zlib.Z_SYNC_FLUSH)
        for name, number in places[turn :: len(samples)]:
            targets = [*paths[number * _CHILDREN + 1 :][:_CHILDREN], "/private/notes.html"]
            footer = "".join(f'<a href="{target}">From page {number} of {name}</a>' for target in targets)
            own = stream.copy()
            pieces[name, paths[number]] = shared, own.compress(f"<footer>{footer}</footer>".encode()) + own.flush()

    def answer(request: Request) -> Response:
        if body := pieces.get((request.host, request.path)):
            return Response(b"".join(body), headers=_GZIPPED)
        return _ROBOTS if request.path == "/robots.txt" else Response("Not found", 404)

    return dict.fromkeys(names, answer)
