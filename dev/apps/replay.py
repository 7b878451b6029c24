"""Replay archives in a stock pywb, and see in Chromium what a reader would."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Response, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from dev.apps.installs import AppError, call, environment, free_port, listening

HOST = "127.0.0.1"
LOOK = """async ([selector, property]) => {
  await document.fonts.ready
  const element = document.querySelector(selector)
  const images = [...document.images].filter(image => !image.naturalWidth).map(image => image.currentSrc)
  const fonts = [...document.fonts].filter(font => font.status == "error").map(font => font.family)
  const style = element ? getComputedStyle(element).getPropertyValue(property) : ""
  return [document.body?.innerText ?? "", style, [...images, ...fonts]]
}"""


@dataclass(frozen=True)
class Replayed:
    text: str
    style: str  # empty if the selector matches nothing
    failures: list[str]  # for each request that failed or got 400 or more, its error or status and its URL
    broken: list[str]  # images and fonts that cannot be shown, even if they came with a 200


@contextmanager
def pywb(archives: Iterable[Path]) -> Iterator[str]:
    """Yields the URL of a collection of these WARC or WACZ files. Of a WACZ, pywb uses the index that it holds."""
    programs, port = environment("pywb"), free_port(HOST)
    files = [archive.resolve() for archive in archives]
    with tempfile.TemporaryDirectory(prefix="crawltune-pywb-") as name:
        folder = Path(name)
        call([programs / "wb-manager", "init", "crawl"], folder)
        call([programs / "wb-manager", "add", "--unpack-wacz", "crawl", *files], folder)
        if not any(index.stat().st_size for index in folder.glob("collections/crawl/indexes/*")):
            raise AppError(f"pywb found nothing to index in {', '.join(map(str, files))}")
        with listening([programs / "wayback", "--bind", HOST, "--port", str(port)], folder, HOST, port):
            yield f"http://{HOST}:{port}/crawl/"


def replay(
    archives: Iterable[Path], pages: Mapping[str, str], style: tuple[str, str] = ("h1", "color"), at: str = ""
) -> dict[str, Replayed]:
    """Open each URL's latest capture, or the nearest to `at` (YYYYMMDDhhmmss), and wait a while for its phrase.

    `style` is a selector and a property.
    """
    with pywb(archives) as collection, _confined_browser(collection.split("/")[2]) as browser:
        start = f"{collection}{at and f'{at}/'}"
        return {url: _visit(browser, start + url, phrase, style) for url, phrase in pages.items()}


@contextmanager
def _confined_browser(address: str) -> Iterator[Browser]:
    """Requests for any other address go to a proxy that refuses them, so a live site cannot fill a gap."""
    if not (chromium := shutil.which("chromium")):
        raise AppError("chromium is not installed")
    with socket.socket() as closed, sync_playwright() as playwright:
        closed.bind((HOST, 0))
        flags = [
            f"--proxy-server=http://{HOST}:{closed.getsockname()[1]}",
            f"--proxy-bypass-list=<-loopback>;{address}",
            f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
            "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        ]
        with playwright.chromium.launch(
            executable_path=chromium, args=flags, chromium_sandbox=os.geteuid() != 0
        ) as browser:
            yield browser


def _visit(browser: Browser, url: str, phrase: str, style: tuple[str, str]) -> Replayed:
    failures: list[str] = []

    def check(response: Response) -> None:
        if response.status >= 400:
            failures.append(f"{response.status} {response.url}")

    with browser.new_context() as context:
        context.on("response", check)
        context.on("requestfailed", lambda request: failures.append(f"{request.failure} {request.url}"))
        tab = context.new_page()
        tab.goto(url)
        with suppress(PlaywrightTimeoutError):  # the caller sees that the phrase is missing
            tab.frame_locator("iframe").get_by_text(phrase).wait_for(timeout=20_000)
        tab.wait_for_load_state("networkidle")
        # pywb shows the capture in a frame under its banner.
        frame = next(iter(tab.main_frame.child_frames), tab.main_frame)
        text, value, broken = frame.evaluate(LOOK, list(style))
        return Replayed(text, value, list(failures), broken)
