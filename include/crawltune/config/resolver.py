"""The one resolver: what a command goes by, from what the crawl has stored and what the command is given."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import asdict, replace

from crawltune.config import Settings, trust
from crawltune.config.load import read_text
from crawltune.config.selectors import spelled
from crawltune.config.stored import CrawlFiles, Options, StoredConfig, read_stored
from crawltune.config.table import (
    FIELD_PREFIX,
    FUNCTION_SETTINGS,
    HADOOP_PREFIXES,
    HOST_PREFIX,
    RULE_FILES,
    SCOPE_PARAMS,
    SETTINGS,
)
from crawltune.errors import BadInputError
from crawltune.model.run import STEP_BY_STEP, Interval, Request, Run
from crawltune.model.values import Value
from crawltune.support.words import printable

F = TypeVar("F", bound=CrawlFiles)
MOST_ADDED_DAYS = 36_500
OPTIONS = Options.__struct_fields__
# Settings that some commands have no use for, and so need not be trusted with.
FOR_FETCHING = ("http.proxy.", "http.private.", "http.requests.", "render.")
FOR_CRAWLING = (*FOR_FETCHING, *(name for name in FUNCTION_SETTINGS if not name.startswith("index.")))
_SCOPE = ("urlfilter.scope", "db.ignore.external.links", "db.ignore.external.links.mode")
_SHORT_NAMES = {name: (setting,) for name, setting in SCOPE_PARAMS.items()} | {"scope": _SCOPE}
_SHORT_NAMES["delay"] = ("fetcher.server.delay",)


@dataclass(frozen=True)
class Given:
    """What one command, API call or DAG run is told."""

    settings: Mapping[str, Value] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # some of OPTIONS
    unset: Sequence[str] = ()
    trust: bool = False
    site: Mapping[str, Value] | None = None  # what an Airflow gives to all its crawls, below what they have stored
    is_definition: bool = False


class Asked(NamedTuple):
    """What holds for one run only, and is not stored."""

    add_days: float = 0.0
    refetch: str | None = None
    interval: Interval | None = None
    name: str = ""


def asked_for(add_days: float, refetch: bool, refetch_matching: str | None) -> Asked:
    """From the options that every front has."""
    if not abs(add_days) <= MOST_ADDED_DAYS:
        raise BadInputError("add_days must be a number of days within 100 years.")
    if refetch_matching:
        from crawltune.support.batches import pattern_fault

        if fault := pattern_fault(refetch_matching):
            raise BadInputError(f"refetch_matching: {fault}")
    return Asked(add_days, refetch_matching or ("" if refetch else None))


@dataclass(frozen=True)
class Config(Generic[F]):
    files: F
    settings: Settings
    stored: StoredConfig  # as the crawl is to store it
    notes: list[str]  # on what was taken from the stored crawl
    fetches: bool = True  # or else the command needs no browser and no credentials
    names_budget: bool = False  # `revisit` was given, and is not just stored

    @property
    def options(self) -> Options:
        return self.stored.options

    def check(self, asked: Asked) -> None:
        """A stored budget gives way to a refetch for that run."""
        if self.names_budget and asked.refetch is not None:
            raise BadInputError(
                "revisit limits how many stored pages a run asks for, and refetch names pages that it must ask for. "
                "Choose one."
            )

    def request(self, asked: Asked, repeated: Run | None) -> Request:
        """`repeated` is the last run, if no seeds were given. If it was interrupted, a plain repeat completes it."""
        self.check(asked)
        is_plain = not (asked.add_days or asked.refetch is not None or asked.interval)
        if repeated and is_plain and not (repeated.finished or repeated.interval or repeated.name == STEP_BY_STEP):
            asked = asked._replace(add_days=repeated.add_days, refetch=repeated.forced)
        request = Request(self.options.depth, self.options.top_n, rounds=self.options.rounds, **asked._asdict())
        if asked.refetch is None and self.options.revisit is not None:
            return dataclasses.replace(request, revisit=self.options.revisit, names_budget=self.names_budget)
        if self.settings.scope.checks_links and asked.refetch is None:  # any page may have gained or lost a link
            return dataclasses.replace(request, refetch="", revalidates=True)
        return request

    def tell(self, say: Callable[[str], None]) -> None:
        for note in self.notes:
            say(printable(note))


def _names_for(typed: str, old: StoredConfig) -> Sequence[str]:
    """The options and settings that one name after --unset stands for."""
    name = typed.strip()
    short = name.lstrip("-").replace("-", "_")
    if short in OPTIONS or short in _SHORT_NAMES:
        return _SHORT_NAMES.get(short, [short])
    if name == FIELD_PREFIX[:-1]:
        return [each for each in old.settings if each.startswith(FIELD_PREFIX)]
    if name in SETTINGS or name.startswith((FIELD_PREFIX, HOST_PREFIX, *HADOOP_PREFIXES)):
        return [spelled(name)]
    close = difflib.get_close_matches(name, [*OPTIONS, *_SHORT_NAMES, *SETTINGS], n=1)
    hint = f"Did you mean {close[0]}?" if close else "`crawltune settings --dir DIR` shows what is stored."
    raise BadInputError(f"Cannot unset {name!r}: it is no setting and no option. {hint}")


def _withdrawn(old: StoredConfig, given: Given) -> set[str]:
    """The stored names that no longer hold."""
    named = {*given.settings, *given.options}
    unset = {name for typed in given.unset if typed.strip() for name in _names_for(typed, old)}
    if both := sorted(unset & named):
        raise BadInputError(f"{both[0]} is both given and unset. Choose one.")
    # A file that speaks for the crawl in every run has taken back what it no longer says.
    unset.update(old.from_site if given.site is not None else ())
    unset.update(old.from_definition if given.is_definition else ())
    if named & set(_SCOPE[1:]):  # they would have no effect beside it
        unset.add(_SCOPE[0])
    return unset | named


def _rule_texts(
    values: Mapping[str, Value], old: StoredConfig, named: Mapping[str, Value], notes: list[str]
) -> dict[str, Value]:
    """A rule file is read anew by every command. Only while it is missing does its stored text hold."""
    texts: dict[str, Value] = {}
    for name in (name for name in RULE_FILES if values.get(name)):
        path, key = str(values[name]), f"{name}.source"
        before = old.settings.get(key) if old.settings.get(name) == path else None
        try:
            texts[key] = read_text(path, name)
        except BadInputError:
            if name in named or before is None:
                raise
            texts[key] = before
            notes.append(f"{path} cannot be read, so its stored text holds.")
        if before not in (None, texts[key]):
            notes.append(f"{path} has changed, and holds as it is now.")
    return texts


def _notes(old: StoredConfig, stored: StoredConfig, given: Given, settings: Settings) -> Iterator[str]:
    kept = [
        name for name in old.names if name in settings.given and name not in {**(given.site or {}), **given.settings}
    ]
    kept += [f"--{name.replace('_', '-')}" for name in stored.options.chosen if name not in given.options]
    if kept:
        yield f"Using the stored {', '.join(kept)}. --unset NAME returns one to its default."
    for name in sorted(given.settings.keys() & {"urlfilter.include", "urlfilter.exclude"}):
        if lost := set(str(old.settings.get(name, "")).split()) - set(str(given.settings[name]).split()):
            yield f"The given {name} replaces the stored one, which also had {' '.join(sorted(lost))}."
    if missing := _missing_secrets(stored, settings):
        yield f"Warning: secrets are not stored, so this command lacks {', '.join(missing)}."


def _missing_secrets(stored: StoredConfig, settings: Settings) -> list[str]:
    return [name for name in stored.secrets if name not in settings.given and not (name in SETTINGS and settings[name])]


def require_index_proxy(config: Config[F]) -> None:
    """Without it, the pages and the server's password would take another way than the user chose."""
    if "index.proxy" in _missing_secrets(config.stored, config.settings):
        raise BadInputError("This crawl's index.proxy is secret, and so not stored. Give it again, or --unset it.")


def _trusted(files: CrawlFiles, values: dict[str, Value], given: Given, unused: tuple[str, ...]) -> dict[str, Value]:
    foreign = {} if given.trust else trust.unvouched(files.location, values)
    foreign = {name: value for name, value in foreign.items() if (given.site or {}).get(name) != value}
    if needed := {name: value for name, value in foreign.items() if not name.startswith(unused)}:
        listed = "".join(f"\n  {name} = {printable(str(value))[:200]}" for name, value in needed.items())
        raise BadInputError(
            f"These settings of {files.location} were stored elsewhere or by someone else. They can run code, or reach "
            f"your files and servers:{listed}\nIf you trust them, add --trust. "
            "Otherwise give them yourself, or --unset them."
        )
    return {name: value for name, value in values.items() if name not in foreign}


def _in_order(old: StoredConfig, values: dict[str, Value]) -> dict[str, Value]:
    """A page's fields come in the order of their settings, and another order would send it to the index again."""
    return {name: values[name] for name in old.settings if name in values} | values


def resolve(files: F, given: Given, unused: tuple[str, ...] = ()) -> Config[F]:
    """It changes nothing. `unused` holds the starts of settings' names that the command does not go by."""
    old = read_stored(files) or StoredConfig()
    withdrawn = _withdrawn(old, given)
    kept = {name: old.settings[name] for name in old.names if name not in withdrawn}
    from_site = {name: value for name, value in (given.site or {}).items() if name not in {**kept, **given.settings}}
    named = from_site | dict(given.settings)
    notes: list[str] = []
    values = _in_order(old, _trusted(files, kept, given, unused) | named)
    texts = _rule_texts(values, old, named, notes)
    settings = Settings(values | texts)
    storable, secrets = trust.storable(_in_order(old, kept | named))
    options = {name: value for name, value in asdict(old.options).items() if name not in withdrawn}
    stored = replace(
        old,
        settings=storable | texts,
        secrets=sorted({*secrets, *(name for name in old.secrets if name not in withdrawn)}),
        options=Options(**options | dict(given.options)),
        read_with=old.reading if old.seeds else old.read_with,
        from_site=sorted({*old.from_site} - withdrawn | {*from_site}),
        from_definition=sorted(
            {*given.settings, *given.options} if given.is_definition else {*old.from_definition} - withdrawn
        ),
    )
    notes = [*_notes(old, stored, given, settings), *notes]
    return Config(files, settings, stored, notes, not unused, given.options.get("revisit") is not None)


def for_reading(files: CrawlFiles, given: Settings) -> Settings:
    """A reader runs none of the user's code, is never refused, and takes rule files as they were last used."""
    values: dict[str, Value] = {}
    with suppress(BadInputError):
        values = stored.settings if (stored := read_stored(files)) else {}
    left_out = {*trust.unvouched(files.location, values), *FUNCTION_SETTINGS, *(f"{n}.source" for n in given.given)}
    return Settings({name: value for name, value in values.items() if name not in left_out} | given.given)
