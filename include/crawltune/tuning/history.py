"""A crawl's profiles and decisions. Each waits in the crawl folder until the metadata store has taken it."""

from __future__ import annotations

import importlib
import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import cast

from crawltune.config import Settings
from crawltune.config.trust import state_folder
from crawltune.engines.contract import JobResult
from crawltune.errors import CrawlError
from crawltune.model.profile import Decision, Profile, Record
from crawltune.model.values import Json
from crawltune.storage.fs import Files
from crawltune.tuning.profile import RUN_ENDED, completed

OUTBOX = "profiles"
SQLITE_NAME = "metadata.db"
REMEMBERED = 300  # profiles that the tuner looks at
BRIEF_SECONDS = 0.5  # a shorter job's profile waits in memory, since a synced file would be much of the job's cost
STORE_SECONDS = 5.0  # between two visits to the store, while rounds follow each other


def store_location(files: Files, settings: Settings) -> str | Path:
    """A URL, or an SQLite file. That needs a disk, so a crawl on HDFS uses the user's state folder."""
    state = state_folder() / SQLITE_NAME
    return settings.storage.metadata_url or Path(files.local_path(SQLITE_NAME) or state)


def kept_profiles(settings: Settings, keeps_all: bool) -> int:
    """0 for all. An older folder keeps all that it has stored, unless its user says otherwise."""
    return 0 if keeps_all and "metadata.keep.profiles" not in settings.given else settings.storage.keep_profiles


@cache
def load_store_early() -> None:
    """Import SQLAlchemy while this process waits for a job, rather than later while the workers wait for it."""
    threading.Thread(target=importlib.import_module, args=["crawltune.tuning.store"], daemon=True).start()


def _waiting(files: Files) -> list[Json]:
    records = []
    for name in files.names(OUTBOX):
        with suppress(FileNotFoundError, ValueError):  # just taken by the store, or still being written
            records.append(json.loads(files.read(f"{OUTBOX}/{name}")))
    return records


def _sorted_out(records: list[Json]) -> tuple[list[Profile], list[Decision]]:
    """Oldest first, without jobs that never finished."""
    ordered = sorted({each["id"]: each for each in records}.values(), key=lambda each: each["started"])
    return [cast(Profile, e) for e in ordered if e.get("seconds")], [
        cast(Decision, e) for e in ordered if "action" in e
    ]


def read_history(
    files: Files, crawl: str, settings: Settings, newest: int | None = None
) -> tuple[list[Profile], list[Decision]]:
    records = _waiting(files)
    where = store_location(files, settings)
    if not isinstance(where, Path) or where.exists():
        from crawltune.tuning.store import MetadataStore  # SQLAlchemy is slow to import

        with MetadataStore(where) as store:
            records += store.records(crawl, newest)
    return _sorted_out(records)


class History:
    """The writer's view. A store that fails costs a warning, never the crawl."""

    def __init__(
        self, files: Files, crawl: str, settings: Settings, warn: Callable[[str], None], keep: int = 0
    ) -> None:
        self._files = files
        self._crawl = crawl
        self._settings = settings
        self._warn = warn
        self._keep = keep
        self._is_down = False
        self._unposted: list[Record] = []
        self._stored_at = time.monotonic()

    def _give_up(self, error: CrawlError) -> None:
        self._is_down = True
        self._warn(f"Warning: {error} Profiles stay in the crawl folder until it works.")

    @cached_property
    def _records(self) -> tuple[list[Profile], list[Decision]]:
        try:
            profiles, decisions = read_history(self._files, self._crawl, self._settings, REMEMBERED)
        except CrawlError as error:
            self._give_up(error)
            profiles, decisions = _sorted_out(_waiting(self._files))
        return _sorted_out(cast(list[Json], [*profiles, *decisions, *self._unposted]))

    @property
    def profiles(self) -> list[Profile]:
        return self._records[0]

    @property
    def decisions(self) -> list[Decision]:
        return self._records[1]

    def _post(self, record: Record) -> None:
        self._files.publish(f"{OUTBOX}/{record['id']}.json", json.dumps(record).encode(), replace=True)

    def announce(self, profile: Profile) -> None:
        start = time.perf_counter()
        if (profile["predicted_seconds"] or 0.0) >= BRIEF_SECONDS:
            self.post_all()
            self._post(profile)
        profile["details"]["profiling_seconds"] = time.perf_counter() - start

    def complete(self, profile: Profile, seconds: float, result: JobResult, *, in_full: bool) -> None:
        start = time.perf_counter()
        profile = completed(profile, seconds, result, in_full=in_full)
        # The write below cannot time itself, so the like one before the job counts twice.
        profile["details"]["profiling_seconds"] = (
            2 * profile["details"]["profiling_seconds"] + time.perf_counter() - start
        )
        if "_records" in vars(self):
            self.profiles.append(profile)
            del self.profiles[:-REMEMBERED]
        self._post(profile) if seconds >= BRIEF_SECONDS else self._unposted.append(profile)

    def add_decision(self, decision: Decision) -> None:
        self.decisions.append(decision)
        self._post(decision) if decision["job"] else self._unposted.append(decision)

    def post_all(self) -> None:
        while self._unposted:
            self._post(self._unposted.pop())

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._stored_at >= STORE_SECONDS

    def store(self) -> float:
        """Move what is waiting to the store. Returns the seconds that it took."""
        start = time.perf_counter()
        posted = [] if self._is_down else _waiting(self._files)
        if not self._is_down and (records := [*posted, *cast(list[Json], self._unposted)]):
            from crawltune.tuning.store import MetadataStore

            try:
                with MetadataStore(store_location(self._files, self._settings)) as store:
                    store.add(self._crawl, records, self._keep)
            except CrawlError as error:
                self._give_up(error)
            else:
                self._unposted = []
                for record in posted:
                    self._files.delete(f"{OUTBOX}/{record['id']}.json")
        self.post_all()
        self._stored_at = time.monotonic()
        return time.perf_counter() - start

    def store_trials(self) -> None:
        """Keep each change that has run since the last call, with its measured time, in Optuna's storage."""
        ends = [each["started"] for each in self.decisions if each["details"].get("note") == RUN_ENDED]
        changes = {each["id"]: each for each in self.decisions}
        new = [each for each in self.profiles if each["started"] > max(ends, default=0)]
        tried = [(changes[key], each) for each in new if (key := each["details"].get("decision")) in changes]
        if tried and not self._is_down:
            from crawltune.tuning.trials import keep_trials

            keep_trials(store_location(self._files, self._settings), self._crawl, tried, self._keep)
