"""How a crawl was last asked for, so that it can be repeated."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from crawltune.errors import BadInputError
from crawltune.model.files import DataFile
from crawltune.model.values import Value
from crawltune.settings import stored
from crawltune.settings.checks import checked
from crawltune.settings.table import DEFAULT_TOP_N, RULE_FILES
from crawltune.storage.files import Files

RECIPE = "recipe"
_PATH = f"{RECIPE}/recipe.json"
_TEXTS = tuple(f"{name}.source" for name in RULE_FILES)


class Options(Struct):
    """The options of `crawl` that hold for a repeat too."""

    depth: int | None = None
    top_n: int = DEFAULT_TOP_N
    index: bool = False
    engine: str = "local"
    tune: str = "continuous"
    rounds: int | None = None

    @property
    def words(self) -> str:
        """As on a command line."""
        given = {f"--{name.replace('_', '-')}": value for name, value in asdict(self).items() if value}
        return " ".join(flag if value is True else f"{flag} {value}" for flag, value in given.items())

    @property
    def chosen(self) -> list[str]:
        """The names of those that are not at their default."""
        return [name for name, value in asdict(self).items() if value != getattr(Options(), name)]


class Recipe(Struct):
    seeds: list[DataFile] = []  # of StoredSeed. Of two lines for one URL, the first counts
    settings: dict[str, Value] = {}
    secrets: list[str] = []  # the names of settings that were given and are not stored
    options: Options = field(default_factory=Options)
    earlier_seeds: list[DataFile] = []  # which others have replaced, the latest first. A repair needs them
    read_with: dict[str, Value] | None = None  # the settings by which the stored pages were parsed, if others
    from_site: list[str] = []  # the names that Airflow's own settings file gave,
    from_definition: list[str] = []  # and those that a crawl definition did

    @property
    def names(self) -> list[str]:
        return sorted(self.settings.keys() - set(_TEXTS))

    @property
    def seed_count(self) -> int:
        return sum(file.rows for file in self.seeds)

    @property
    def reading(self) -> dict[str, Value]:
        return stored.reading(self.settings) if self.read_with is None else self.read_with

    def with_seeds(self, files: list[DataFile], *, replacing: bool) -> Recipe:
        others = [file for file in self.seeds if file not in files]
        earlier = [file for file in self.earlier_seeds if file not in files]
        if replacing:
            return replace(self, seeds=files, earlier_seeds=others + earlier)
        return replace(self, seeds=files + others, earlier_seeds=earlier)


def read_recipe(files: Files) -> Recipe | None:
    try:
        recipe = msgspec.json.decode(files.read(_PATH), type=Recipe)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise BadInputError(
            f"{files.location}/{_PATH} is damaged: {error}. Delete it, and give the seeds and settings again."
        ) from None
    for name in recipe.names:
        recipe.settings[name] = checked(name, recipe.settings[name], f" in {files.location}/{_PATH}")
    return recipe


def no_seeds_stored(files: Files) -> BadInputError:
    cause = "an earlier release made it" if files.names("segments") else "there is no crawl in it"
    return BadInputError(f"The seed list is empty, and {files.location} stores none: {cause}. Give the seeds once.")


def keep_seeds(files: Files, parts: Iterable[DataFile]) -> list[DataFile]:
    """Each is named by its content, so the same seeds are stored once."""
    kept = []
    for part in (part for part in parts if part.rows):
        data = files.read(part.path)
        kept.append(DataFile(f"{RECIPE}/{hashlib.sha256(data).hexdigest()[:24]}.parquet", part.rows, part.bytes))
        with suppress(FileExistsError):
            files.publish(kept[-1].path, data)
    return kept


def write_recipe(files: Files, recipe: Recipe) -> None:
    files.publish(_PATH, msgspec.json.format(msgspec.json.encode(recipe)), replace=True)
    named = {_PATH, *(file.path for file in (*recipe.seeds, *recipe.earlier_seeds))}
    for path in {f"{RECIPE}/{name}" for name in files.names(RECIPE)} - named:
        files.delete(path)
