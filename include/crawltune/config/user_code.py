"""Functions of the user's that a setting names."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any

from crawltune.config.load import Settings
from crawltune.errors import BadInputError, CrawlError


def _module(settings: Settings, name: str) -> ModuleType:
    place = str(settings[name]).rpartition(":")[0]
    if not place.endswith(".py"):
        return importlib.import_module(place)
    source = settings.source(name)
    module = sys.modules[f"crawltune_{name}"] = ModuleType(f"crawltune_{name}")
    exec(compile(source, place, "exec"), vars(module))
    return module


def with_optional(function: Callable[..., Any], name: str) -> Callable[[Any, Any], Any]:
    """Takes two arguments, and passes the second on if the function needs two or has a parameter of that name."""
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


@lru_cache(8)
def shipped_function(name: str, value: str, source: str) -> Callable[..., Any]:
    """For a task, which loads it once. `source` is the text of its file, if it has one."""
    return user_function(Settings({name: value, f"{name}.source": source}), name)


def user_function(settings: Settings, name: str) -> Callable[..., Any]:
    try:
        found = getattr(_module(settings, name), str(settings[name]).rpartition(":")[2])
    except BadInputError:
        raise
    except Exception as error:  # importing runs the user's code
        raise BadInputError(f"Cannot load {settings[name]} ({name}): {type(error).__name__}: {error}.") from None
    if not callable(found):
        raise BadInputError(f"{settings[name]} ({name}) is not a function.")
    return found  # type: ignore[no-any-return]


def call_on_url(function: Callable[..., Any], name: str, url: str, *others: Any) -> Any:
    """A failure stops the job: going on would drop URLs in silence."""
    try:
        return function(url, *others)
    except Exception as error:
        raise CrawlError(f"Your {name} failed on {url}: {type(error).__name__}: {error}") from None
