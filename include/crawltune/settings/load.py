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
from crawltune.settings.table import FIELD_PREFIX, FUNCTION_SETTINGS, HADOOP_PREFIXES, SETTINGS, Setting, Value

MAX_FILE_BYTES = 16 << 20
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_NUTCH_CLASSES = {"DefaultFetchSchedule": "fixed", "AdaptiveFetchSchedule": "adaptive"}
_TOML_SLIPS = (
    ("[“”‘’]", 'Use straight quotes (").'),
    (r"=\s*\d+,\d", "Write numbers with a decimal point, and without separators."),
    (r'"[^"]*\\', "Put text with backslashes in single quotes."),
    (r"=\s*(True|TRUE|False|FALSE)", "Write true and false in lower case."),
    (r"=\s*[A-Za-z/]", "Put text in quotes."),
    (r"^[^=]*:", "Write name = value."),
)
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Settings:
    given: dict[str, Value] = field(default_factory=dict)  # what the user chose, already checked
    ignored: tuple[str, ...] = ()  # properties of a nutch-site.xml that have no effect here

    def __getitem__(self, name: str) -> Any:
        if name in self.given:
            return self.given[name]
        setting = SETTINGS[name]
        return (setting.variable and os.environ.get(setting.variable)) or setting.default

    @property
    def selectors(self) -> dict[str, str]:
        return {k.removeprefix(FIELD_PREFIX): str(v) for k, v in self.given.items() if k.startswith(FIELD_PREFIX)}

    def for_tasks(self) -> dict[str, Value]:
        """What may travel with a job. The metadata store's URL can hold a password, and no task needs it."""
        from_variables = {name: self[name] for name in ("http.auth.file", "http.proxy.password") if self[name]}
        files = {name: self[name].rpartition(":")[0] for name in FUNCTION_SETTINGS if ".py:" in self[name]}
        sources = {f"{name}.source": read_text(path, name) for name, path in files.items()}  # workers may lack the file
        return from_variables | sources | {name: value for name, value in self.given.items() if name != "metadata.url"}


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
    if name.startswith(FIELD_PREFIX):
        setting = Setting(name, "", "", "")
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
        is_path = (name in SETTINGS and SETTINGS[name].is_path) or (name in FUNCTION_SETTINGS and ".py:" in str(value))
        if isinstance(value, str) and value and is_path and "://" not in value:
            value = str((base / Path(value).expanduser()).absolute())
        yield name, value


def _toml(text: str, name: str) -> dict[str, Any]:
    try:
        # Web pages and word processors indent with no-break spaces.
        return tomllib.loads(re.sub(r"(?m)^[ \t\xa0]+|(?<==)\xa0|\xa0(?==)|\xa0+$", " ", text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        hint = next((advice for pattern, advice in _TOML_SLIPS if re.search(pattern, line)), "")
        raise BadInputError(f"The {name} is not valid TOML: {error}. {hint}".strip()) from None


def read_toml(file: str | Path, what: str) -> dict[str, Any]:
    return _toml(read_text(file, what), f"{what} {file}")


def values_in(file: str | Path, table: Mapping[str, Any]) -> dict[str, Value]:
    """The checked settings of a table that was read from `file`."""
    return dict(_values(table, f" in {file}", Path(file).expanduser().parent))


def load_settings(file: str | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    table: Mapping[str, Any] = {}
    ignored: list[str] = []
    if file and (text := read_text(file, "settings file")).lstrip().startswith("<"):
        from crawltune.settings.nutch_site import read_properties

        table, ignored = read_properties(text, file)
    elif file:
        table = _toml(text, f"settings file {file}")
    return Settings(values_in(file or "", table) | dict(_values(overrides or {}, "", Path())), tuple(ignored))
