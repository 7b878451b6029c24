"""Puts given pages into a crawl, for the benchmarks that read content."""

import json
import lzma
import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import CRAWLTUNE, Timing, time_command
from dev.web import Response, serve

# They could send the crawler elsewhere, or keep a page out.
_STEERING = re.compile(r"<meta\b[^>]*(?:robots|refresh)[^>]*>|<link\b[^>]*>", re.IGNORECASE)


def read_labelled(path: Path) -> list[dict[str, str]]:
    """JSON Lines in xz, with `html` and `main_text`."""
    with lzma.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def store(pages: Sequence[str], folder: Path, *, hosts: int) -> list[str]:
    """Crawls them and none of their links. Returns their URLs."""
    places = [(f"127.60.{n % hosts // 200}.{n % hosts % 200 + 1}", f"/{n}") for n in range(len(pages))]
    sites: dict[str, dict[str, Response]] = {}
    for (host, path), html in zip(places, pages, strict=True):
        sites.setdefault(host, {})[path] = Response(_STEERING.sub("", html).encode(errors="replace"))
    with serve(sites) as web:
        urls = [web.url(path, host) for host, path in places]
        (seeds := folder.with_suffix(".seeds")).write_text("\n".join(urls))
        limits = ["--depth", "1", "--include", "/nothing", "-D", "sitemap.enabled=false"]
        time_command([CRAWLTUNE, "crawl", seeds, "--dir", folder, *limits, "-D", "fetcher.server.delay=0"])
    return urls


def export(folder: Path, field: str) -> tuple[dict[str, str | None], Timing]:
    output = folder.with_suffix(".jsonl")
    timing = time_command([CRAWLTUNE, "export", "--dir", folder, "--fields", f"url,{field}", "--output", output])
    with output.open() as lines:
        return {row["url"]: row[field] for row in map(json.loads, lines)}, timing
