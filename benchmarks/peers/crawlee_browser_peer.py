"""Crawlee's Playwright crawler, tuned, with no delay: `crawlee_browser_peer.py SEEDS FOLDER TABS QUIET_SECONDS`.

It stores each page's title, text and links. It knows nothing of the site: a page is read once none of its requests is
open and its document has not changed for QUIET_SECONDS.
"""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path
from typing import TextIO

import uvloop
from crawlee import ConcurrencySettings
from crawlee.browsers import BrowserPool
from crawlee.configuration import Configuration
from crawlee.crawlers import PlaywrightCrawler, PlaywrightCrawlingContext, PlaywrightPreNavCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient
from playwright.async_api import Page, Request

# Blocked by the browser itself. Playwright's `route` would turn its cache off, and fetch the scripts for every page.
UNWANTED = [".png", ".gif", ".jpg", ".jpeg", ".webp", ".svg", ".ico", ".woff", ".ttf", ".mp3", ".mp4", ".webm"]
READ_WHEN_QUIET = """milliseconds => new Promise(resolve => {
  const read = () => resolve({
    title: document.title, text: document.body.innerText, links: [...new Set([...document.links].map(a => a.href))]
  })
  let timer = setTimeout(read, milliseconds)
  const putOff = () => { clearTimeout(timer); timer = setTimeout(read, milliseconds) }
  new MutationObserver(putOff).observe(document, {subtree: true, childList: true, characterData: true})
})"""


class Pages:
    def __init__(self, seeds: list[str], output: TextIO, quiet_seconds: float) -> None:
        self._known, self._output, self._quiet_seconds = set(seeds), output, quiet_seconds
        self._open: dict[Page, set[Request]] = {}

    async def prepare(self, context: PlaywrightPreNavCrawlingContext) -> None:
        requests = self._open[context.page] = set()
        context.page.on("request", lambda request: requests.add(request))
        context.page.on("requestfinished", lambda request: requests.discard(request))
        context.page.on("requestfailed", lambda request: requests.discard(request))
        await context.block_requests(url_patterns=UNWANTED)

    async def take(self, context: PlaywrightCrawlingContext) -> None:
        url, requests = context.request.url, self._open.pop(context.page)
        while True:
            while requests:
                await asyncio.sleep(0.01)
            record = await context.page.evaluate(READ_WHEN_QUIET, 1000 * self._quiet_seconds)
            if not requests:
                break
        print(json.dumps({"url": url} | record), file=self._output)
        # Its own `enqueue_links` asks the browser for each link separately.
        site = url[: url.index("/", 8) + 1]
        if fresh := [link for link in record["links"] if link.startswith(site) and link not in self._known]:
            self._known.update(fresh)
            await context.add_requests(fresh)


async def run(seeds: list[str], folder: Path, tabs: int, quiet_seconds: float) -> None:
    launch = {"executable_path": shutil.which("chromium") or "chromium", "chromium_sandbox": os.geteuid() != 0}
    launch["args"] = sys.argv[5:]  # the flags that make Chromium lighter for crawltune too
    with (folder / "pages.jsonl").open("w") as output:
        pages = Pages(seeds, output, quiet_seconds)
        crawler = PlaywrightCrawler(
            request_handler=pages.take,
            # One browser and one context throughout, so that scripts stay cached; and no fingerprints.
            browser_pool=BrowserPool.with_default_plugin(
                headless=True, browser_launch_options=launch, retire_browser_after_page_count=sys.maxsize
            ),
            configuration=Configuration(storage_dir=str(folder)),
            storage_client=MemoryStorageClient(),
            http_client=ImpitHttpClient(browser=None),  # for robots.txt
            # Fixed, since its autoscaler starts with one tab and backs off when the cores are busy.
            concurrency_settings=ConcurrencySettings(tabs, tabs, desired_concurrency=tabs),
            respect_robots_txt_file=True,
            use_session_pool=False,
            retry_on_blocked=False,
            configure_logging=False,
        )
        crawler.pre_navigation_hook(pages.prepare)
        await crawler.run(seeds)


if __name__ == "__main__":
    seed_file, out, tab_count, quiet = sys.argv[1:5]
    Path(out).mkdir(parents=True, exist_ok=True)
    uvloop.run(run(Path(seed_file).read_text().split(), Path(out), int(tab_count), float(quiet)))
