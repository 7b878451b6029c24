"""How a crawl was last asked for, so that it can be repeated."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from crawltune.errors import BadInputError
from crawltune.model.files import DataFile
from crawltune.model.values import Value
from crawltune.settings import Settings, stored
from crawltune.settings.checks import checked
from crawltune.settings.load import read_text
from crawltune.settings.table import DEFAULT_TOP_N, RULE_FILES
from crawltune.storage.files import Files
from crawltune.words import counted, printable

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

    @property
    def words(self) -> str:
        """As on a command line."""
        given = {f"--{name.replace('_', '-')}": value for name, value in asdict(self).items() if value}
        return " ".join(flag if value is True else f"{flag} {value}" for flag, value in given.items())

    def under(self, given: Options) -> Options:
        """These, but for each of the given ones that is not at its default."""
        return replace(
            self, **{name: value for name, value in asdict(given).items() if value != getattr(Options(), name)}
        )


class Recipe(Struct):
    seeds: list[DataFile]  # of StoredSeed
    settings: dict[str, Value]
    secrets: list[str]  # the names of settings that were given and are not stored
    options: Options

    @property
    def names(self) -> list[str]:
        return sorted(self.settings.keys() - set(_TEXTS))

    @property
    def seed_count(self) -> int:
        return sum(file.rows for file in self.seeds)

    def dropped_by(self, settings: Settings) -> list[str]:
        return [name for name in self.names if name not in settings.given]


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


def require_recipe(files: Files) -> Recipe:
    if not (recipe := read_recipe(files)):
        cause = "an earlier release made it" if files.names("manifests") else "there is no crawl in it"
        raise BadInputError(f"{files.location} stores no seeds and settings: {cause}. Give SEEDS to `crawltune crawl`.")
    return recipe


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
    for path in {f"{RECIPE}/{name}" for name in files.names(RECIPE)} - {_PATH, *(file.path for file in recipe.seeds)}:
        files.delete(path)


def name_dropped(files: Files, settings: Settings, say: Callable[[str], None], prefix: str = "") -> None:
    """For a command that takes only the settings that it is given."""
    recipe = read_recipe(files)
    if names := [name for name in recipe.dropped_by(settings) if name.startswith(prefix)] if recipe else []:
        say(printable(f"Warning: this goes without the stored {', '.join(names)}. `crawl` without SEEDS uses them."))


def _shown(recipe: Recipe, names: Iterable[str]) -> str:
    return "".join(f"\n  {printable(f'{name} = {recipe.settings[name]!s:.300}')}" for name in names)


def name_replaced(recipe: Recipe | None, settings: Settings, say: Callable[[str], None]) -> None:
    """With their values, which are about to be forgotten."""
    if recipe and (names := recipe.dropped_by(settings)):
        say(
            f"Warning: with seeds given, this run goes without these settings, and forgets them:{_shown(recipe, names)}"
        )


def repeat_notes(recipe: Recipe, given: Settings) -> Iterable[str]:
    names = ", ".join(recipe.dropped_by(given))
    yield f"Repeating with {counted(recipe.seed_count, 'stored seed')}{f' and the stored {names}' if names else ''}."
    for name in sorted(given.given.keys() & {"urlfilter.include", "urlfilter.exclude"}):
        if lost := set(str(recipe.settings.get(name, "")).split()) - set(str(given[name]).split()):
            yield f"Warning: the given {name} replaces the stored one, and lacks {' '.join(sorted(lost))}."
    if missing := [name for name in recipe.secrets if name not in given.given]:
        yield f"Warning: secrets are not stored, so this run lacks {', '.join(missing)}."
    for name in (name for name in RULE_FILES if name in recipe.settings and name not in given.given):
        with suppress(BadInputError):
            if read_text(path := str(recipe.settings[name]), name) != recipe.settings.get(f"{name}.source"):
                yield f"Warning: {path} has changed. Its stored text holds until you give {name} again."


def stored_settings(files: Files, recipe: Recipe, given: Settings, *, trust: bool) -> Settings:
    """The stored settings, under those that are given."""
    overridden = {*given.given, *(f"{name}.source" for name in given.given)}
    values = {name: value for name, value in recipe.settings.items() if name not in overridden}
    if not trust and (foreign := stored.unvouched(files.location, values)):
        listed = "".join(f"\n  {name} = {printable(str(value))[:200]}" for name, value in foreign.items())
        raise BadInputError(
            f"These settings of {files.location} were stored elsewhere or by someone else. They can run code, or reach "
            f"your files and servers:{listed}\nIf you trust them, add --trust, or give them yourself."
        )
    return Settings(values | given.given)


def repeat(files: Files, given: Settings, say: Callable[[str], None], *, trust: bool) -> tuple[Recipe, Settings]:
    recipe = require_recipe(files)
    settings = stored_settings(files, recipe, given, trust=trust)
    for note in repeat_notes(recipe, given):
        say(printable(note))
    return recipe, settings
