"""Which pages `--render auto` gives to the browser. It learns for each of a host's folders."""

from __future__ import annotations

import json
import re

MOST_IN_VAIN = 3  # pages in a row to which the browser added nothing, after which it is spared their folder
RECHECK = 10  # even then, every this many empty-looking pages one is rendered
MOST_FOLDERS = 200
GAINED_LETTERS = 200  # new ones, which count however long the page was


def _folder(url: str) -> str:
    path = re.split("[?#]", url[url.index("/", 8) :])[0].rstrip("/")
    return re.sub(r"\d+", "0", "/".join(path.split("/")[:-1][:3]))[:100]


class Experience:
    """For each folder: how many more pages are tried, and how many were passed over since there are none."""

    def __init__(self, stored: str) -> None:
        self._folders: dict[str, list[int]] = json.loads(stored)

    def dump(self) -> str:
        return json.dumps(dict(list(self._folders.items())[-MOST_FOLDERS:]))

    def wants_browser(self, url: str, *, looks_empty: bool, is_bare: bool) -> bool:
        """For a page with scripts. `is_bare` means that without them there is next to nothing to store."""
        if not self._folders and not looks_empty:
            return False
        folder = _folder(url)
        if not looks_empty:
            return self._folders.get(folder, [0])[0] > 0
        state = self._folders.setdefault(f"{folder} empty", [MOST_IN_VAIN, 0])
        state[1] += not state[0]
        return is_bare or state[0] > 0 or state[1] % RECHECK == 0

    def learn(self, url: str, *, looks_empty: bool, has_gained: bool) -> None:
        """A gain puts the folder's other pages under suspicion too."""
        folder = _folder(url)
        own = f"{folder} empty" if looks_empty else folder
        self._folders[own] = [MOST_IN_VAIN if has_gained else max(0, self._folders.get(own, [1])[0] - 1), 0]
        if has_gained:
            self._folders.setdefault(folder, [MOST_IN_VAIN, 0])


def has_gained(text: str, links: set[str], rendered_text: str, rendered_links: set[str]) -> bool:
    """Copy buttons, a theme switch and their like add a few words to any page, and do not count."""
    old = set(text.split())
    added = [word for word in set(rendered_text.split()) if word not in old]
    size = sum(map(len, added))
    return size > min(GAINED_LETTERS, sum(map(len, old)) // 20) or len(rendered_links - links) > len(links) // 10


def has_lost(stored_text: str, text: str) -> bool:
    old = set(stored_text.split())
    return len(old - set(text.split())) > len(old) // 50
