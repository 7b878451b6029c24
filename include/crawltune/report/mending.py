"""Failures by the page that needs mending."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crawltune.model.check import Verdict
from crawltune.report.failures import MOST_SOURCES, Failure, shown_status
from crawltune.support.words import counted, printable

SITE_WIDE = 20  # a link on more pages than this lies in a template, and is mended once
UNLINKED = "Seeds and other URLs to which no live page leads"


class Item(NamedTuple):
    page: str  # empty if none leads to it
    state: str
    url: str  # as the page has it
    text: str
    reason: str
    also: str


def _items(failure: Failure) -> Iterator[Item]:
    state = failure["verdict"] or shown_status(failure["status"], failure["error"])
    if not failure["links"]:
        way = f"redirected from {' -> '.join(failure['redirects'])}" if failure["redirects"] else ""
        yield Item("", state, failure["url"], "", failure["error"], way)
    pages = Counter(link["url"] for link in failure["links"])
    at_least = "at least " * (len(failure["links"]) == MOST_SOURCES)
    for link in failure["links"]:
        if count := pages[url := link["url"]]:
            reason = failure["error"] if url == failure["url"] else f"redirects to {failure['url']}: {failure['error']}"
            also = f"also on {at_least}{counted(count - 1, 'more page')}" if count > SITE_WIDE else ""
            yield Item(link["page"], state, url, link["text"], reason, also)
            pages[url] = 0 if also else count


def items_of(failures: Iterable[Failure]) -> list[Item]:
    """Page after page, each with its broken links first."""
    items = (item for failure in failures for item in _items(failure))
    return sorted(items, key=lambda item: (not item.page, item.page, item.state != Verdict.BROKEN, item.url))


def by_page(items: Iterable[Item]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.page].append(item)
    return groups


def mending_lines(failures: Iterable[Failure]) -> Iterator[str]:
    for page, items in by_page(items_of(failures)).items():
        lines = [page or f"{UNLINKED}:"]
        for item in items:
            lines.append(f"    {item.state:<12}{item.url}" + (f'  "{item.text}"' if item.text else ""))
            lines += [f"{'':16}{line}" for line in (item.reason, item.also) if line]
        yield from map(printable, lines)
