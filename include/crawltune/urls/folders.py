"""The folders that `--scope path` keeps to."""

from __future__ import annotations

from collections.abc import Collection, Container


def place_of(url: str) -> str:
    """A site may change its scheme, or its name by `www.`, and stay the same."""
    return url.partition("#")[0].partition("://")[2].removeprefix("www.").partition("?")[0]


def _folder_of(seed: str) -> str:
    folder, _, name = (place := place_of(seed)).rpartition("/")
    is_section = name and "." not in name and "/" not in folder  # `/docs` does not mean the whole site
    return f"{place}/" if is_section else f"{folder}/"


def folders_of(seeds: Collection[str]) -> tuple[str, ...]:
    """A seed that is a folder without its slash gives way to the one that it redirects to."""
    places = set(map(place_of, seeds))
    return tuple(sorted({_folder_of(seed) for seed in seeds if f"{place_of(seed)}/" not in places}))


def lies_in(url: str, folders: Container[str]) -> bool:
    place = place_of(url) + "/"
    end = 0
    while end := place.find("/", end) + 1:
        if place[:end] in folders:
            return True
    return False
