"""A crawl's stored config: its seeds, settings and options."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from crawltune.config import trust
from crawltune.config.checks import checked
from crawltune.config.table import DEFAULT_TOP_N, RULE_FILES
from crawltune.errors import BadInputError
from crawltune.model.files import DataFile
from crawltune.model.values import Value

_FOLDER = "recipe"
_PATH = f"{_FOLDER}/recipe.json"
_TEXTS = tuple(f"{name}.source" for name in RULE_FILES)
_GLOBS = ("urlfilter.include", "urlfilter.exclude")
_SET_OR_MARK = re.compile(r"(\[!?+\]?+[^\]]*\])|\?")
_ANY_CHARACTER = "[!%00]"


class CrawlFiles(Protocol):
    """As much of a crawl's folder as its stored config needs."""

    @property
    def location(self) -> str: ...
    def read(self, path: str) -> bytes: ...
    def names(self, folder: str) -> tuple[str, ...]: ...
    def publish(self, path: str, data: bytes, *, replace: bool = False) -> None: ...
    def delete(self, path: str) -> None: ...


class Options(Struct):
    """The options of `crawl` that hold for a repeat too."""

    depth: int | None = None
    top_n: int = DEFAULT_TOP_N
    index: bool = False
    engine: str = "local"
    tune: str = "continuous"
    rounds: int | None = None
    revisit: int | None = None

    @property
    def words(self) -> str:
        """As on a command line."""
        given = {f"--{name.replace('_', '-')}": value for name, value in asdict(self).items()}
        told = ((flag, value) for flag, value in given.items() if value is not None and value is not False)
        return " ".join(flag if value is True else f"{flag} {value}" for flag, value in told)

    @property
    def chosen(self) -> list[str]:
        """The names of those that are not at their default."""
        return [name for name, value in asdict(self).items() if value != getattr(Options(), name)]


class StoredConfig(Struct):
    seeds: list[DataFile] = []  # of StoredSeed. Of two lines for one URL, the first counts
    settings: dict[str, Value] = {}
    secrets: list[str] = []  # the names of settings that were given and are not stored
    options: Options = field(default_factory=Options)
    earlier_seeds: list[DataFile] = []  # which others have replaced, the latest first. A repair needs them
    read_with: dict[str, Value] | None = None  # the settings by which the stored pages were parsed, if others
    from_site: list[str] = []  # the names that Airflow's own settings file gave,
    from_definition: list[str] = []  # and those that a crawl definition did
    content_times: dict[str, float] = {}  # when the selectors of a host, or of all, last changed

    @property
    def names(self) -> list[str]:
        return sorted(self.settings.keys() - set(_TEXTS))

    @property
    def seed_count(self) -> int:
        return sum(file.rows for file in self.seeds)

    @property
    def reading(self) -> dict[str, Value]:
        return trust.reading(self.settings) if self.read_with is None else self.read_with

    def with_seeds(self, files: list[DataFile], *, replacing: bool) -> StoredConfig:
        others = [file for file in self.seeds if file not in files]
        earlier = [file for file in self.earlier_seeds if file not in files]
        if replacing:
            return replace(self, seeds=files, earlier_seeds=others + earlier)
        return replace(self, seeds=files + others, earlier_seeds=earlier)


def with_wildcards_spelled_out(globs: str) -> str:
    """For globs from when `?` stood for any one character."""
    kept = []
    for glob in globs.split():
        kept.append(_SET_OR_MARK.sub(lambda found: found[1] or _ANY_CHARACTER, glob))
        if "[" in glob and "*" not in glob and kept[-1] != glob:  # it also matched its own text, as `/a?f[b]=1` does
            kept.append(glob)
    return " ".join(kept)


def read_stored(files: CrawlFiles) -> StoredConfig | None:
    try:
        stored = msgspec.json.decode(data := files.read(_PATH), type=StoredConfig)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise BadInputError(
            f"{files.location}/{_PATH} is damaged: {error}. Delete it, and give the seeds and settings again."
        ) from None
    for name in stored.names:
        stored.settings[name] = checked(name, stored.settings[name], f" in {files.location}/{_PATH}")
    if "earlier_seeds" not in msgspec.json.decode(data):  # only the releases with that `?` wrote no such key
        for name in stored.settings.keys() & _GLOBS:
            stored.settings[name] = with_wildcards_spelled_out(str(stored.settings[name]))
    return stored


def no_seeds_stored(files: CrawlFiles) -> BadInputError:
    cause = "an earlier release made it" if files.names("segments") else "there is no crawl in it"
    return BadInputError(f"The seed list is empty, and {files.location} stores none: {cause}. Give the seeds once.")


def keep_seeds(files: CrawlFiles, parts: Iterable[DataFile]) -> list[DataFile]:
    """Each is named by its content, so the same seeds are stored once."""
    kept = []
    for part in (part for part in parts if part.rows):
        data = files.read(part.path)
        kept.append(DataFile(f"{_FOLDER}/{hashlib.sha256(data).hexdigest()[:24]}.parquet", part.rows, part.bytes))
        with suppress(FileExistsError):
            files.publish(kept[-1].path, data)
    return kept


def write_stored(files: CrawlFiles, stored: StoredConfig) -> None:
    files.publish(_PATH, msgspec.json.format(msgspec.json.encode(stored)), replace=True)
    named = {_PATH, *(file.path for file in (*stored.seeds, *stored.earlier_seeds))}
    for path in {f"{_FOLDER}/{name}" for name in files.names(_FOLDER)} - named:
        files.delete(path)
