"""What the table of settings is made of."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from crawltune.model.values import Value

T = TypeVar("T", bound=Value)


@dataclass(frozen=True)
class Setting(Generic[T]):
    """Its type is that of its default. Read from a section, it gives the crawl's value."""

    name: str
    default: T
    unit: str
    help: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    nutch: bool = False  # Nutch has a property of this name, meaning and unit
    is_path: bool = False  # in a settings file, relative to that file
    is_list: bool = False  # it may be given as a list of texts, which is kept with spaces between them
    variable: str = ""  # an environment variable that replaces the default
    secret: bool = False  # never shown
    pattern: tuple[str, str] | None = None  # what a text must match, unless it is an empty default; and that in words

    def value_in(self, given: Mapping[str, Value]) -> T:
        if self.name in given:
            return cast(T, given[self.name])
        return cast(T, (self.variable and os.environ.get(self.variable)) or self.default)

    def __get__(self, section: Section, _: type) -> T:
        return self.value_in(section.given)


@dataclass(frozen=True)
class Section:
    """A subclass's docstring, or else its name, is its heading in the reference."""

    given: Mapping[str, Value]

    @classmethod
    def settings(cls) -> tuple[Setting[Any], ...]:
        return tuple(each for each in vars(cls).values() if isinstance(each, Setting))
