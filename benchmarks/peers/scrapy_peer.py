"""Scrapy doing crawltune's work: obey robots.txt, stay on the seeds' hosts, store title, text and links.

Usage: python scrapy_peer.py SEEDS DIR [--remote]

Whatever the test web does not need is switched off, and the spider goes around Scrapy's slower conveniences, so
that the comparison is with Scrapy at its best.
"""

import gc
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from lxml.etree import XPath
from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import Response, TextResponse

SETTINGS = {
    # The same manners as crawltune with no delay.
    "ROBOTSTXT_OBEY": True,
    "DOWNLOAD_DELAY": 0,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    # Speed.
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "CONCURRENT_ITEMS": 1,
    "CONCURRENT_REQUESTS": 32,
    "LOG_LEVEL": "ERROR",
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "TWISTED_REACTOR_ENABLED": False,
    # Not needed here.
    "COOKIES_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "REDIRECT_ENABLED": False,
    "REFERER_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
}
# For hosts that take their time: enough requests to keep all busy, spread over them evenly.
REMOTE = {
    "CONCURRENT_REQUESTS": 256,
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
}

HREFS = XPath("//a/@href", smart_strings=False)
TITLE = XPath("normalize-space(//title)", smart_strings=False)
TEXT = XPath("normalize-space(//body)", smart_strings=False)


class SiteSpider(Spider):
    name = "sites"

    def __init__(self, seeds: list[str]) -> None:
        super().__init__()
        self.seeds = seeds
        self.scope = tuple(urljoin(seed, "/") for seed in seeds)
        # Looking in a set costs less than building a Request for the duplicate filter to drop.
        self.known = set(seeds)

    async def start(self) -> AsyncIterator[Request]:
        for url in self.seeds:
            yield Request(url, dont_filter=True)

    def parse(self, response: Response) -> Iterator[Request | dict[str, Any]]:
        if isinstance(response, TextResponse):
            root, url = response.selector.root, response.url
            targets = {urljoin(url, href) for href in {href.partition("#")[0] for href in HREFS(root)}}
            yield {"url": url, "title": TITLE(root), "text": TEXT(root), "links": list(targets)}
            new = targets - self.known
            self.known |= new
            yield from (Request(target, dont_filter=True) for target in new if target.startswith(self.scope))


def main(seeds: str, folder: str, *flags: str) -> None:
    # Collect garbage rarely, and never among the imported modules.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    settings = SETTINGS | (REMOTE if "--remote" in flags else {})
    process = AsyncCrawlerProcess({**settings, "FEEDS": {Path(folder, "pages.jsonl"): {"format": "jsonlines"}}})
    process.crawl(SiteSpider, seeds=Path(seeds).read_text().split())
    process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
