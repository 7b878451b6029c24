"""Crawlee, tuned, with no delay: `crawlee_peer.py SEEDS FOLDER`. It stores each page's title, text and links."""

import gc
import json
import sys
from pathlib import Path
from typing import TextIO
from urllib.parse import urldefrag, urljoin

import uvloop
from crawlee import ConcurrencySettings
from crawlee.configuration import Configuration
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient

AT_ONCE = 32  # fixed, since its autoscaler starts at a few and grows slowly
UNWANTED = (".png", ".gif", ".jpg", ".svg", ".css", ".js", ".zip", ".gz", ".bz2")


class Pages:
    def __init__(self, seeds: list[str], output: TextIO) -> None:
        # Its own `enqueue_links` builds a request for every link before it drops those already seen.
        self._known, self._output = set(seeds), output

    async def take(self, context: ParselCrawlingContext) -> None:
        url, tree = context.request.url, context.selector
        if tree.type != "html":
            return
        targets = {urldefrag(urljoin(url, href)).url for href in set(tree.xpath("//a/@href").getall())}
        text = tree.xpath("normalize-space(//body)").get()
        record = {"url": url, "title": tree.xpath("//title/text()").get(), "text": text, "links": list(targets)}
        print(json.dumps(record), file=self._output)
        site = url[: url.index("/", 8) + 1]
        fresh = [each for each in targets - self._known if each.startswith(site) and not each.endswith(UNWANTED)]
        self._known.update(fresh)
        if fresh:
            await context.add_requests(fresh)


async def run(seeds: list[str], folder: Path) -> None:
    with (folder / "pages.jsonl").open("w") as output:
        await ParselCrawler(
            request_handler=Pages(seeds, output).take,
            configuration=Configuration(storage_dir=str(folder)),
            storage_client=MemoryStorageClient(),
            http_client=ImpitHttpClient(browser=None, persist_cookies_per_session=False),
            concurrency_settings=ConcurrencySettings(AT_ONCE, AT_ONCE, desired_concurrency=AT_ONCE),
            respect_robots_txt_file=True,
            use_session_pool=False,
            retry_on_blocked=False,
            configure_logging=False,
        ).run(seeds)


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    uvloop.run(run(Path(sys.argv[1]).read_text().split(), Path(sys.argv[2])))
