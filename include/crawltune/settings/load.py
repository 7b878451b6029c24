"""Puts a crawl's settings together: defaults, then its file, then single values."""

from __future__ import annotations

import difflib
import ipaddress
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawltune import textfile
from crawltune.errors import BadInputError, describe
from crawltune.settings.table import HADOOP_PREFIXES, SETTINGS, Setting, Value

MAX_FILE_BYTES = 16 << 20
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_NUTCH_CLASSES = {"DefaultFetchSchedule": "fixed", "AdaptiveFetchSchedule": "adaptive"}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Settings:
    given: dict[str, Value] = field(default_factory=dict)  # what the user chose, already checked

    def __getitem__(self, name: str) -> Any:
        if name in self.given:
            return self.given[name]
        setting = SETTINGS[name]
        return (setting.variable and os.environ.get(setting.variable)) or setting.default

    def for_tasks(self) -> dict[str, Value]:
        """What may travel with a job. The metadata store's URL can hold a password, and no task needs it."""
        from_variables = {name: self[name] for name in ("http.auth.file", "http.proxy.password") if self[name]}
        return from_variables | {name: value for name, value in self.given.items() if name != "metadata.url"}


def read_text(path: str | Path, what: str) -> str:
    """A small file that the user named."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"Cannot read the {what} {describe(error)}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInputError(f"The {what} {path} is larger than {MAX_FILE_BYTES >> 20} MiB.")
    return textfile.decode(data)


def _choice(setting: Setting, text: str) -> str:
    spelled = _NUTCH_CLASSES.get(text.rpartition(".")[2], text).lower()
    return next((choice for choice in setting.choices if choice.lower() == spelled), text)


def _convert(setting: Setting, raw: object) -> Value:
    kind = type(setting.default)
    if isinstance(raw, str):
        text = raw.strip()
        if kind is str:
            return raw if setting.secret else _choice(setting, text)
        if kind is bool:
            return _BOOLEANS[text.lower()]
        raw = float(text)
    if kind is bool and isinstance(raw, bool):
        return raw
    if isinstance(raw, int | float) and not isinstance(raw, bool) and math.isfinite(raw):
        if kind is float:
            return float(raw)
        if kind is int and raw == int(raw):
            return int(raw)
    raise ValueError(raw)


def _objection(setting: Setting, value: Any) -> str | None:
    if setting.low is not None and value < setting.low:
        return f"at least {setting.low:.12g}"
    if setting.high is not None and value > setting.high:
        return f"at most {setting.high:.12g}"
    if setting.choices and value not in setting.choices:
        return f"one of {', '.join(setting.choices)}"
    if setting.pattern and value and not re.fullmatch(setting.pattern[0], value):
        return setting.pattern[1]
    if setting.name == "http.agent.name" and not re.fullmatch(r"[A-Za-z0-9][ -~]*", value):
        return "printable ASCII that starts with a letter or a digit"
    if setting.name == "http.private.hosts.allowed":
        try:
            [ipaddress.ip_network(item.strip(), strict=False) for item in value.split(",") if "/" in item]
        except ValueError:
            return "host names and networks such as 10.0.0.0/8, separated by commas"
    return None


def _checked(name: str, raw: object, origin: str) -> Value:
    setting = SETTINGS.get(name)
    if setting is None and name.startswith(HADOOP_PREFIXES):
        if not re.fullmatch(r"[\w.-]+", name) or not isinstance(raw, Value):
            raise BadInputError(f"Cannot pass {name!r}{origin} to Hadoop: it needs a plain name and a single value.")
        return raw
    if setting is None:
        close = difflib.get_close_matches(name.lower(), SETTINGS, n=1)
        hint = f"Did you mean {close[0]}?" if close else "`crawltune settings` lists them all."
        raise BadInputError(f"Unknown setting {name!r}{origin}. {hint}")
    try:
        value = _convert(setting, raw)
        wanted = _objection(setting, value)
    except (KeyError, ValueError, OverflowError):
        wanted = _TYPE_NAMES[type(setting.default)]
    if wanted:
        unit = f" ({setting.unit})" if setting.unit else ""
        given = "" if setting.secret or "@" in str(raw) else f", not {raw!r}"  # a URL may hold a password
        raise BadInputError(f"The setting {name}{origin} must be {wanted}{unit}{given}.")
    return value


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """TOML reads a dotted name as nested tables."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _values(table: Mapping[str, Any], origin: str, base: Path) -> Iterator[tuple[str, Value]]:
    for name, raw in _flattened(table):
        value = _checked(name, raw, origin)
        if isinstance(value, str) and value and name in SETTINGS and SETTINGS[name].is_path and "://" not in value:
            value = str((base / Path(value).expanduser()).absolute())
        yield name, value


def read_toml(file: str | Path, what: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file, what))
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"The {what} {file} is not valid TOML: {error}.") from None


def values_in(file: str | Path, table: Mapping[str, Any]) -> dict[str, Value]:
    """The checked settings of a table that was read from `file`."""
    return dict(_values(table, f" in {file}", Path(file).expanduser().parent))


def load_settings(file: str | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    given = values_in(file, read_toml(file, "settings file")) if file else {}
    return Settings(given | dict(_values(overrides or {}, "", Path())))
