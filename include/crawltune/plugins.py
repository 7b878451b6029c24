"""The seams at which users add code of their own, and how a name finds that code. docs/extending.md has examples."""

from __future__ import annotations

import base64
import contextlib
import importlib
import inspect
import pickle
import sys
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, cast
from zlib import crc32

from crawltune.config import Settings
from crawltune.config.code import DESTINATION, IN_DRIVER, PICKLED, Code
from crawltune.config.table import FUNCTION_SETTINGS
from crawltune.errors import BadInputError
from crawltune.model.document import Content, Document, Response, StoredPage

__all__ = ["Content", "Destination", "Document", "Parser", "Response", "Scorer", "Step", "StoredPage", "UrlFilter"]

_OURS = (f"{Path(__file__).parent}/", contextlib.__file__)
ENTRY_POINTS = "crawltune.plugins"


class Parser(Protocol):
    @property
    def media_types(self) -> Collection[str]:
        """Such as `text/csv` or `image/*`."""

    def parse(self, response: Response) -> Document: ...


class Step(Protocol):
    def __call__(self, content: Content, response: Response, /) -> None:
        """Changes `content` in place."""


class UrlFilter(Protocol):
    def __call__(self, url: str, /) -> bool:
        """Whether to take the URL. The answer is kept, so it must depend on nothing else."""


class Scorer(Protocol):
    def __call__(self, url: str, score: float, /) -> float:
        """The URLs with the highest results are fetched first."""


class Destination(Protocol):
    """It may be told anything twice. Only `write` and `delete` are needed.

    A `checkpoint` stands for the crawl's record of all that the destination was sent.
    """

    @property
    def name(self) -> str:
        """Tells it from the crawl's other destinations."""

    def open(self, checkpoint: str) -> bool:
        """Returns whether it must be filled from nothing."""

    def write(self, pages: Sequence[StoredPage]) -> Mapping[str, str] | None:
        """Adds or replaces them, by URL. It may return the reasons for those that it refuses, by URL."""

    def delete(self, urls: Sequence[str]) -> None: ...

    def commit(self, checkpoint: str) -> None:
        """Makes it all durable. Until this has returned, nothing counts as sent."""


_MEMBERS = {"parser.plugins": ("media_types", "parse"), DESTINATION: ("write", "delete")}
_LAZY = (inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction)


class PluginError(Exception):
    """A plug-in has failed on one page or URL. `summary` is the same for all such failures."""

    def __init__(self, summary: str, detail: str) -> None:
        super().__init__(summary, detail)
        self.summary, self.detail = summary, detail

    @classmethod
    def of(cls, code: Code, error: Exception) -> PluginError:
        """The detail names the innermost line in the file at which the error entered the user's code."""
        frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_OURS)]
        own = [each for each in frames if each.filename == frames[0].filename]
        place = [f"{Path(own[-1].filename).name}, line {own[-1].lineno}"] if own else []
        detail = "; ".join(filter(None, [f"{error!s:.200}", *place]))
        return cls(f"{code.label} failed with {type(error).__name__}", detail)

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}".removesuffix(": ").encode(errors="replace").decode()


def _file_module(path: str, source: str) -> ModuleType:
    name = f"crawltune_own_{crc32((path + source).encode()):08x}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    exec(compile(source, path, "exec"), vars(module))
    return module


def _entry_point(name: str) -> Any:
    from importlib.metadata import entry_points

    known = entry_points(group=ENTRY_POINTS)
    if name not in known.names:
        offered = f", only {', '.join(sorted(known.names))}" if known else ""
        raise LookupError(
            f"no installed package has that entry point in {ENTRY_POINTS}{offered}. "
            "Other names need a colon, as in file.py:name and module:name"
        )
    return known[name].load()


def _find(code: Code) -> Any:
    place, _, name = code.name.rpartition(":")
    if place == PICKLED:
        return IN_DRIVER[code.source] if code.setting == DESTINATION else pickle.loads(base64.b64decode(code.source))
    if not place:
        return _entry_point(name)
    return getattr(_file_module(place, code.source) if code.path else importlib.import_module(place), name)


def load(code: Code) -> Any:
    """A class is made with no arguments. For a session, that is left to its user."""
    try:
        found: Any = _find(code)
        found = found() if inspect.isclass(found) and code.setting != "http.requests.session" else found
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise BadInputError(f"Cannot load {code.name} ({code.setting}): {type(error).__name__}: {error}.") from None
    members = _MEMBERS.get(code.setting, ())
    if missing := [name for name in members if not hasattr(found, name)]:
        raise BadInputError(f"{code.name} ({code.setting}) lacks `{'` and `'.join(missing)}`.")
    if "media_types" in members and not isinstance(found.media_types, list | tuple | set | frozenset):
        raise BadInputError(f'The media_types of {code.name} ({code.setting}) must be a list, such as ["text/csv"].')
    if not members and not callable(found):
        raise BadInputError(f"{code.name} ({code.setting}) is not a function.")
    calls = [
        found,
        *(getattr(found, name, None) for name in ("__call__", "parse", "open", "write", "delete", "commit")),
    ]
    # Calling one of these does nothing, and would pass for success.
    if any(is_lazy(each) for each in calls for is_lazy in _LAZY):
        raise BadInputError(f"{code.name} ({code.setting}) must not be async or a generator.")
    return found


loaded = lru_cache(32)(load)  # for a task, which asks for each page


def check(settings: Settings, *, in_tasks: bool, in_driver: bool) -> None:
    """Loads what the settings name. A destination runs in the driver, and all others in tasks."""
    for setting in FUNCTION_SETTINGS:
        for code in settings.code(setting) if (in_driver if setting == DESTINATION else in_tasks) else ():
            load(code)


@lru_cache(32)
def with_optional(code: Code, name: str) -> Callable[[Any, Any], Any]:
    """Takes two arguments, and passes the second on if the function needs two or has a parameter of that name."""
    function = cast(Callable[..., Any], loaded(code))
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # one that is written in C
        return lambda first, _: function(first)
    needed = [each for each in parameters.values() if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    if len(needed) > 1:
        return function
    if name in list(parameters)[1:]:
        return lambda first, second: function(first, **{name: second})
    return lambda first, _: function(first)
