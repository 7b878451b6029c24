"""Puts a crawl's settings together: defaults, then its file, then single values."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

from crawltune.config import table
from crawltune.config.checks import checked
from crawltune.config.code import BETWEEN_SOURCES, DESTINATION, PICKLED, Code, code_of, names_in
from crawltune.config.selectors import spelled
from crawltune.config.table import FIELD_PREFIX, FUNCTION_SETTINGS, RULE_FILES, SETTINGS
from crawltune.errors import BadInputError, describe
from crawltune.model.values import Value
from crawltune.support import textfile
from crawltune.support.textfile import expanded

MAX_FILE_BYTES = 16 << 20
_TOML_SLIPS = (
    ("[“”‘’]", 'Use straight quotes (").'),
    (r"=\s*\d+,\d", "Write numbers with a decimal point, and without separators."),
    (r'"[^"]*\\', "Put text with backslashes in single quotes."),
    (r"=\s*(True|TRUE|False|FALSE)", "Write true and false in lower case."),
    (r"=\s*[A-Za-z/]", "Put text in quotes."),
    (r"^[^=]*:", "Write name = value."),
)


class Settings:
    """A crawl's values, by section: `settings.politeness.delay`."""

    def __init__(self, given: Mapping[str, Value] | None = None, ignored: tuple[str, ...] = ()) -> None:
        self.given = dict(given or {})  # what the user chose, already checked
        self.ignored = ignored  # properties of a nutch-site.xml that have no effect here
        self.politeness = table.Politeness(self.given)
        self.requests = table.Requests(self.given)
        self.access = table.Access(self.given)
        self.rendering = table.Rendering(self.given)
        self.scope = table.Scope(self.given)
        self.rounds = table.Rounds(self.given)
        self.failures = table.Failures(self.given)
        self.parsing = table.Parsing(self.given)
        self.index = table.Index(self.given)
        self.sync = table.Sync(self.given)
        self.notices = table.Notices(self.given)
        self.storage = table.Storage(self.given)
        self.engines = table.Engines(self.given)
        self.tuning = table.Tuning(self.given)
        self.hadoop = table.Hadoop(self.given)
        self.airflow = table.Airflow(self.given)

    def __getitem__(self, name: str) -> Value:
        """For code that is given a setting's name."""
        value: Value = SETTINGS[name].value_in(self.given)
        return value

    @property
    def selectors(self) -> dict[str, str]:
        return {k.removeprefix(FIELD_PREFIX): str(v) for k, v in self.given.items() if k.startswith(FIELD_PREFIX)}

    def source(self, name: str) -> str:
        """The text of the file that a setting names. A task, and a crawl that is repeated, are given it."""
        if (given := self.given.get(f"{name}.source")) is not None:
            return str(given)
        if name in FUNCTION_SETTINGS:
            return BETWEEN_SOURCES.join(_source_of(Code(name, each)) for each in names_in(self[name]))
        return read_text(str(self[name]), name) if self[name] else ""

    def code(self, name: str) -> tuple[Code, ...]:
        """What one of FUNCTION_SETTINGS names."""
        sources = self.source(name).split(BETWEEN_SOURCES)
        return tuple(Code(name, *each) for each in zip(names_in(self[name]), sources, strict=False))

    def for_tasks(self) -> dict[str, Value]:
        """What may travel with a job. The metadata store's URL can hold a password, and no task needs it."""
        from_variables = {name: self[name] for name in ("http.auth.file", "http.proxy.password") if self[name]}
        # Workers may lack the file.
        sources = {f"{name}.source": self.source(name) for name in FUNCTION_SETTINGS if self[name]}
        kept_back = (
            "metadata.url",
            "index.proxy",
            "sync.url",
            "notify.url",
            *(f"{n}.source" for n in (*RULE_FILES, DESTINATION)),
        )
        given = {name: value for name, value in (sources | self.given).items() if name not in kept_back}
        return from_variables | given


def _source_of(code: Code) -> str:
    if code.name.startswith(f"{PICKLED}:"):
        raise BadInputError(
            f"{code.label} was given as a Python object, which a crawl cannot store. "
            f"Give it again, name it as file.py:name, or unset {code.setting}."
        )
    return read_text(code.path, code.setting) if code.path else ""


def read_text(path: str | Path, what: str) -> str:
    """A small file that the user named."""
    try:
        with expanded(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"Cannot read the {what} {describe(error)}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInputError(f"The {what} {path} is larger than {MAX_FILE_BYTES >> 20} MiB.")
    return textfile.decode(data, str(path))


def _flattened(toml: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """TOML reads a dotted name as nested tables."""
    for key, value in toml.items():
        if isinstance(value, dict) and prefix + key not in FUNCTION_SETTINGS:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _code_values(name: str, raw: object, origin: str, base: Path) -> Iterator[tuple[str, Value]]:
    """From Python, an object may stand in the place of its name."""
    found = []
    for item in list(raw) if isinstance(raw, list | tuple) and SETTINGS[name].is_list else [raw]:
        if not isinstance(item, Value | None):
            found.append(code_of(name, item))
            continue
        for code in (Code(name, each) for each in names_in(checked(name, item, origin))):
            found.append(Code(name, str((base / expanded(code.name)).absolute())) if code.path else code)
    if len(found) > 1 and not SETTINGS[name].is_list:
        raise BadInputError(f"The setting {name}{origin} takes one name, not {len(found)}.")
    yield name, ",".join(code.name for code in found)
    if any(code.source for code in found):
        yield f"{name}.source", BETWEEN_SOURCES.join(code.source or _source_of(code) for code in found)


def _values(toml: Mapping[str, object], origin: str, base: Path) -> Iterator[tuple[str, Value]]:
    for name, raw in _flattened(toml):
        if name in FUNCTION_SETTINGS:
            yield from _code_values(name, raw, origin, base)
            continue
        value = checked(name, raw, origin)
        if isinstance(value, str) and value and name in SETTINGS and SETTINGS[name].is_path and "://" not in value:
            value = str((base / expanded(value)).absolute())
        if name == "sync.url" and (file := re.fullmatch(r"(sqlite[+\w]*:///)([^/:].*)", str(value))):
            value = f"{file[1]}{(base / expanded(file[2])).absolute()}"
        yield spelled(name), value


def _toml(text: str, name: str) -> dict[str, object]:
    try:
        # Web pages and word processors indent with no-break spaces.
        return tomllib.loads(re.sub(r"(?m)^[ \t\xa0]+|(?<==)\xa0|\xa0(?==)|\xa0+$", " ", text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        hint = next((advice for pattern, advice in _TOML_SLIPS if re.search(pattern, line)), "")
        raise BadInputError(f"The {name} is not valid TOML: {error}. {hint}".strip()) from None


def read_toml(file: str | Path, what: str) -> dict[str, object]:
    return _toml(read_text(file, what), f"{what} {file}")


def values_in(file: str | Path, toml: Mapping[str, object]) -> dict[str, Value]:
    """The checked settings of a table that was read from `file`."""
    return dict(_values(toml, f" in {file}", expanded(file).parent))


def load_settings(file: str | None = None, overrides: Mapping[str, object] | None = None) -> Settings:
    toml: Mapping[str, object] = {}
    ignored: list[str] = []
    if file and (text := read_text(file, "settings file")).lstrip().startswith("<"):
        from crawltune.config.nutch_site import read_properties

        toml, ignored = read_properties(text, file)
    elif file:
        toml = _toml(text, f"settings file {file}")
    return Settings(values_in(file or "", toml) | dict(_values(overrides or {}, "", Path())), tuple(ignored))
