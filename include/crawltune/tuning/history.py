"""A crawl's profiles, wherever they are. A store that fails costs a warning, never the crawl."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from crawltune.errors import CrawlError
from crawltune.files import Files
from crawltune.settings import Settings
from crawltune.tuning import profile
from crawltune.tuning.profile import Profile

SQLITE_NAME = "metadata.db"


def sqlite_path(files: Files) -> Path:
    """SQLite needs a disk, so a crawl on HDFS uses the user's state folder."""
    if beside := files.local_path(SQLITE_NAME):
        return Path(beside)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "crawltune", SQLITE_NAME)


def store_waiting(files: Files, crawl: str, settings: Settings, warn: Callable[[str], None]) -> None:
    if profiles := profile.waiting(files):
        from crawltune.tuning.store import MetadataStore  # SQLAlchemy is slow to import

        try:
            with MetadataStore(settings["metadata.url"] or sqlite_path(files)) as store:
                store.add(crawl, profiles)
        except CrawlError as error:
            warn(f"Warning: {error} The profiles stay in the crawl folder until it works.")
        else:
            profile.delivered(files, profiles)


def all_profiles(files: Files, crawl: str, settings: Settings) -> list[Profile]:
    """Oldest first."""
    profiles = profile.waiting(files)
    if settings["metadata.url"] or sqlite_path(files).exists():
        from crawltune.tuning.store import MetadataStore

        with MetadataStore(settings["metadata.url"] or sqlite_path(files)) as store:
            profiles += store.profiles(crawl)
    return sorted({each["id"]: each for each in profiles}.values(), key=lambda each: each["started"])
