"""Opens a crawl folder at its last commit, and makes the next one."""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from crawltune.config import Settings
from crawltune.errors import BadInputError, BusyError, CrawlError
from crawltune.model.files import TABLE_FOLDERS
from crawltune.storage.catalog.lease import LEASES, LOCK, Lease
from crawltune.storage.catalog.manifest import FORMAT, SEGMENT_LISTS, SEGMENTS, Manifest
from crawltune.storage.catalog.readers import READERS, delete_unless_read, holding
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.fs.base import WORK

MANIFESTS = "manifests"
STARTING = "starting"  # the records of runs that the manifest does not know yet
KEPT_MANIFESTS = 3
_MANIFEST_NAME = re.compile(r"\d{10}\.json")
_CRAWL_ID = re.compile(r"[^\W_][\w.-]{0,99}")
# What may lie in a folder that is about to become a crawl.
_HARMLESS = {MANIFESTS, LEASES, LOCK, READERS, STARTING, "lost+found", ".DS_Store"}


def locate(directory: str | None, crawl_id: str | None, settings: Settings) -> str:
    if directory is not None:
        if crawl_id is not None:
            raise BadInputError("Give either --dir or -crawlId, not both.")
        if not directory.strip():
            raise BadInputError("--dir is empty.")
        return directory
    name = settings.storage.crawl_id if crawl_id is None else crawl_id
    if not _CRAWL_ID.fullmatch(name):
        raise BadInputError(
            f"{name!r} cannot be a crawl id. Use up to 100 letters, digits, dots, dashes and underscores, "
            "starting with a letter or a digit."
        )
    return f"{settings.storage.root.rstrip('/')}/{name}"


def name_of(location: str) -> str:
    """What users call the crawl in that folder."""
    return location.rstrip("/").rpartition("/")[2]


def _versions(files: Files) -> list[str]:
    try:
        return [name for name in files.names(MANIFESTS) if _MANIFEST_NAME.fullmatch(name)]
    except NotADirectoryError:
        raise BadInputError(f"{files.location} is not a crawl folder: it is a file, or lies in one.") from None


def _path(version: int) -> str:
    return f"{MANIFESTS}/{version:010d}.json"


def _decode(files: Files, path: str) -> Manifest:
    try:
        data = json.loads(files.read(path))
        if data["format"] > FORMAT:
            raise BadInputError(
                f"{files.location} has format {data['format']}, which is newer than the format {FORMAT} that this "
                "crawltune reads. Upgrade crawltune to open it."
            )
        data.setdefault("keeps_all_profiles", data["format"] == 1)
        return msgspec.convert(data, Manifest)
    except (ValueError, TypeError, KeyError) as error:
        raise CrawlError(
            f"The manifest {files.location}/{path} is damaged: {error!r:.200}. Moving it away returns the crawl to the "
            "commit before; then run `crawltune verify`."
        ) from None


def latest(files: Files) -> Manifest | None:
    """The last commit, or None where a new crawl may start."""
    while versions := _versions(files):
        try:
            return _decode(files, f"{MANIFESTS}/{versions[-1]}")
        except FileNotFoundError:
            continue  # a writer has moved on since the listing
    if others := sorted(set(files.names("")) - _HARMLESS):
        raise BadInputError(
            f"{files.location} is not a crawl folder: it has no manifest, and holds other files such as {others[0]}. "
            "Name a crawl's folder, or a new or empty one."
        )
    return None


def require(files: Files) -> Manifest:
    manifest = latest(files)
    if manifest is None:
        raise BadInputError(f"There is no crawl in {files.location}. Start one with `crawltune crawl SEEDS`.")
    return manifest


def snapshot(files: Files) -> Snapshot:
    """Its files stay until it, and every stream that was made from it, is dropped."""
    while True:
        manifest = require(files)
        with suppress(FileNotFoundError):  # a writer has moved on
            return Snapshot(holding(files, _path(manifest.version)), manifest)


class Writer:
    """The one process that may change a crawl. `lease` must be held."""

    def __init__(self, files: Files, lease: Lease, settings: Settings) -> None:
        self.files = files
        self._lease = lease
        self._grace = settings.storage.grace_period
        self._part_rows = settings.storage.part_rows
        self._named: dict[str, set[str]] = {}  # the files of each manifest that is kept
        self.manifest = latest(files) or Manifest(uuid.uuid4().hex, settings.storage.buckets)
        self._paths = self.manifest.paths
        self._published = self.manifest.version
        self._holds_back = False
        if not self.manifest.version:
            with self.commit():
                pass  # from here on the folder is known to be a crawl's, whatever else is left in it

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.files, self.manifest, self._part_rows)

    def _paths_in(self, name: str) -> set[str]:
        if name not in self._named:
            try:
                self._named[name] = _decode(self.files, f"{MANIFESTS}/{name}").paths
            except (FileNotFoundError, CrawlError):  # a damaged manifest is no way back
                self._named[name] = set()
        return self._named[name]

    def _expired(self, new: Manifest, versions: list[str]) -> list[str]:
        """The superseded files that no reader needs, nor a return to one of the manifests that stay."""
        older = versions[: 1 - KEPT_MANIFESTS]
        staying = [
            name for name in versions if name not in older or not delete_unless_read(self.files, f"{MANIFESTS}/{name}")
        ]
        self._named = {name: paths for name, paths in self._named.items() if name in staying}
        tables = tuple(f"{table}/" for table in TABLE_FOLDERS)  # which other programs read too
        due = [
            path
            for path, since in new.retired.items()
            if not path.startswith(tables) or since + self._grace <= new.time
        ]
        needed = {path for path in due if any(path in self._paths_in(name) for name in staying)}
        if any(
            path.startswith(f"{SEGMENT_LISTS}/") for path in needed
        ):  # a superseded segment list may name any round's files
            needed.update(path for path in due if path.startswith(f"{SEGMENTS}/"))
        return [path for path in due if path not in needed]

    def _publish(self, new: Manifest, paths: set[str]) -> None:
        self._lease.check()
        versions = _versions(self.files)
        name = _path(new.version).rpartition("/")[2]
        try:
            # Old manifests are deleted, so a free name alone does not show that this writer is current.
            if versions and versions[-1] >= name:
                raise FileExistsError(name)
            for path in self._expired(new, versions):
                self.files.delete(path)
                del new.retired[path]
            self.files.publish(_path(new.version), msgspec.json.encode(new))
        except FileExistsError:
            raise BusyError(f"Another writer has changed {self.files.location}; this one's work is dropped.") from None
        self._named[name] = paths
        self._published = new.version

    @contextmanager
    def commit(self) -> Iterator[Manifest]:
        """Yields a draft of the next manifest, and publishes it."""
        old = self.manifest
        new = msgspec.msgpack.decode(msgspec.msgpack.encode(old), type=Manifest)
        yield new
        new.format = FORMAT
        new.version = self._published + 1
        new.time = time.time()
        paths = new.paths
        now_listed_apart = (segment.paths for segment in old.segments if segment.round <= new.last_listed_apart)
        dropped = (self._paths - paths).difference(*now_listed_apart)
        retired = new.retired | dict.fromkeys(dropped, new.time)
        new.retired = {path: min(since, new.time) for path, since in retired.items() if path not in paths}
        if not self._holds_back:
            self._publish(new, paths)
        self.manifest, self._paths = new, paths

    @contextmanager
    def in_one_commit(self) -> Iterator[None]:
        """The block's commits are published as one when it ends, even by an error."""
        self._holds_back = True
        try:
            yield
        finally:
            self._holds_back = False
            if self.manifest.version > self._published:
                self._publish(self.manifest, self._paths)

    def migrate(self) -> None:
        """Files of the earlier formats are valid as they are. The new number keeps their releases from writing."""
        if self.manifest.format < FORMAT:
            with self.commit():
                pass

    def flush(self) -> None:
        """Commits until no earlier manifest is kept that names what was superseded, which then goes."""
        for _ in range(KEPT_MANIFESTS - 1):
            with self.commit():
                pass

    def sweep(self, folder: str, keep: Iterable[str]) -> None:
        """Delete what failed attempts left in a folder."""
        for path in {f"{folder}/{name}" for name in self.files.names(folder)} - {*keep, *self.manifest.retired}:
            self.files.delete(path)

    def sweep_tables(self) -> None:
        for table in TABLE_FOLDERS:
            self.sweep(table, self.manifest.tables.paths)
        self.files.delete(WORK)
