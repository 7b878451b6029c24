"""Link traps: a relative link, a parameter or a filter that a site adds to its own URLs over and over."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import unquote

SHORT_TEXT = 3000  # characters. Looking for time stamps in every longer one would slow all crawls
_WRAPPER = re.compile(r"[?&]([\w.-]+)=(?:https?:|/|(?=[\w./-]+\?))")
_ENCODED_AGAIN = re.compile(r"%(?:25)*(2F|3F|3D|3A|26)")


def repeated_part(url: str, most: int) -> str | None:
    """A path segment or query parameter of a normalised URL that occurs more than `most` times.

    Numbers may occur twice as often, since dates and map tiles repeat them.
    """
    if url.count("/") + url.count("&") < most + 3:
        return None
    path, _, query = url.partition("?")
    for parts in (path.split("/")[3:], query.split("&")):
        if len(parts) - len(set(parts)) >= most:
            for part, count in Counter(parts).items():
                if count > (2 * most if part.isdigit() or not part else most):
                    return part
    return None


def nested_parameter(url: str) -> str | None:
    """The name of a parameter that wraps an address which has it too, or wraps two more: `?next=/login?next=/`."""
    query = url.partition("?")[2]
    if "%3F" not in query and "%253F" not in query and "?" not in query:
        return None
    for part in query.split("&"):
        names = _WRAPPER.findall("&" + _ENCODED_AGAIN.sub(lambda found: chr(int(found[1], 16)), part))
        if len(names) > 2 or len(names) > len(set(names)):
            return str(names[0])
    return None


def leads_on(url: str, links: Iterable[str]) -> list[str]:
    """The links that vary a page's own URL: with another query, or further down its folder."""
    path = url.partition("?")[0]
    folder = path[: path.rindex("/") + 1]
    asks = path + "?"
    depth = len(folder) + 1
    below = (link for link in links if link.startswith(folder))
    return [link for link in below if link.startswith(asks) or "/" in link[depth:].partition("?")[0]]


def likeness(url: str, text: str, links: Sequence[str], steady: Callable[[str], str] = str) -> int | None:
    """Equal for a host's pages that say the same and link on in the same way. None for one that leads on nowhere.

    `steady` takes out of a text what differs with each request.
    """
    if not (variations := set(leads_on(url, links))):
        return None
    address = url[url.index("/", 8) :]
    path = url.partition("?")[0]
    folder = path[: path.rindex("/") + 1]
    if address != "/" and not url.startswith(path + "?"):
        text = text.replace(address, "").replace(unquote(address), "")  # an error page may quote it
    if len(text) < SHORT_TEXT:
        text = steady(text)
    ways = [
        link.removeprefix(folder) if link in variations else link
        for link in links
        if not link.startswith(path + "?") and link != path
    ]
    whole = "\n".join([url[: -len(address)], text, *sorted(ways)]).encode(errors="replace")
    return int.from_bytes(hashlib.sha1(whole, usedforsecurity=False).digest()[:8], signed=True)


def pattern_of(first: str, last: str) -> str:
    """For the URLs that sort from `first` to `last`."""
    common = os.path.commonprefix([first + "?", last + "?"])  # noqa: RUF071 - text, not paths
    return (common[: common.index("?") + 1] if "?" in common else common[: common.rindex("/") + 1]) + "*"
