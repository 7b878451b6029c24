"""A crawl definition: a TOML file with seeds, a schedule and settings. Reading one touches nothing but that file."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from croniter import croniter  # type: ignore[import-untyped]
from msgspec import Meta, convert

from crawltune.config.load import read_toml, values_in
from crawltune.config.table import ENGINES, RENDER_MODES, SCOPES, TUNING_MODES
from crawltune.errors import BadInputError
from crawltune.model.values import Json, Value
from crawltune.support.textfile import expanded

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PRESETS = {"@quarterly": "0 0 1 */3 *"}  # which Airflow knows, and croniter does not
_START = datetime(2020, 1, 1, tzinfo=UTC)


def _every(schedule: str) -> timedelta | None:
    match = re.fullmatch(r"([1-9]\d{0,4}) ?([smhdw])", schedule)
    return timedelta(seconds=int(match[1]) * _UNITS[match[2]]) if match else None


def _period(schedule: str) -> float:
    """The shortest time between two runs; 0 if this is no schedule."""
    if every := _every(schedule):
        return every.total_seconds()
    try:
        ticks = croniter(_PRESETS.get(schedule, schedule), _START)
        return float(min(b - a for a, b in pairwise([ticks.get_next(float) for _ in range(25)])))
    except ValueError:
        return 0


_Count = Annotated[int, Meta(ge=1)]
_GLOBS = (str | list[str], 'a list of patterns, such as ["/docs/*"]')
_DATE = "a date without quotes, such as 2026-01-31"
# Each key's type, and what it wants in words.
_KEYS: dict[str, tuple[Any, str]] = {
    "seeds": (str | list[str], "a list of URLs, the path of a seed file, or [] for the stored seeds"),
    "schedule": (str, 'a cron expression, a preset such as "@daily", or a period such as "6h"'),
    "timezone": (str, 'a name such as "Europe/Paris"'),
    "start_date": (date, _DATE),
    "end_date": (date, _DATE),
    "depth": (_Count, "a whole number from 1"),
    "rounds": (_Count, "a whole number from 1"),
    "top_n": (_Count, "a whole number from 1"),
    "revisit": (Annotated[int, Meta(ge=0)], "a whole number from 0"),
    "scope": (Literal[SCOPES], f"one of {', '.join(SCOPES)}"),
    "include": _GLOBS,
    "exclude": _GLOBS,
    "max_pages": (_Count, "a whole number from 1"),
    "render": (Literal[RENDER_MODES], f"one of {', '.join(RENDER_MODES)}"),
    "assets": (bool, "true or false"),
    "check_links": (bool, "true or false"),
    "engine": (Literal[ENGINES], f"one of {', '.join(ENGINES)}"),
    "tune": (Literal[TUNING_MODES], f"one of {', '.join(TUNING_MODES)}"),
    "index": (bool, "true or false"),
    "refetch": (bool, "true or false"),
    "refetch_matching": (str, "a regular expression"),
    "add_days": (float, "a number of days"),
    "unset": (list[str], 'a list of names, such as ["depth"]'),
    "fields": (dict, "a table"),
    "settings": (dict, "a table"),
}
# What a value must mean, beyond its type.
_MEANINGS: dict[str, Callable[[Any], object]] = {
    "schedule": _period,
    "timezone": ZoneInfo,
}
_REQUIRED = ("seeds", "schedule")
_SCHEDULING = ("schedule", "timezone", "start_date", "end_date", "settings", "fields")


def _is_valid(key: str, value: object) -> bool:
    try:
        plain = value.date() if isinstance(value, datetime) else value
        checked = convert(plain, _KEYS[key][0], builtin_types=(date,))
        return key not in _MEANINGS or bool(_MEANINGS[key](checked))
    except (KeyError, ValueError, OSError):
        return False


@dataclass(frozen=True)
class Definition:
    name: str
    schedule: str | timedelta
    timezone: str
    start_date: datetime
    end_date: datetime | None
    params: Json  # as the round DAG names them
    settings: dict[str, Value]


def _check(path: Path, table: Json) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", path.stem, re.ASCII):
        raise BadInputError(
            f"{path}: its name becomes a DAG's, so use only letters, digits, dots, dashes and underscores."
        )
    for key, value in table.items():
        if key not in _KEYS:
            close = difflib.get_close_matches(key.lower(), _KEYS, n=1)
            hint = f"Did you mean {close[0]}?" if close else "Settings go below a line [settings]."
            raise BadInputError(f"{path}: unknown key {key!r}. {hint}")
        if not _is_valid(key, value):
            raise BadInputError(f"{path}: the key {key} must be {_KEYS[key][1]}, not {value!r:.100}.")
    for part in ("settings", "fields"):
        for key in table.get(part, {}).keys() & (
            _KEYS.keys() - {part} if part == "settings" else set(_REQUIRED) - table.keys()
        ):
            if not isinstance(table[part][key], dict):
                raise BadInputError(f"{path}: the key {key} stands below [{part}]. Move it to the top of the file.")
    if "revisit" in table and (table.get("refetch") or table.get("refetch_matching")):
        raise BadInputError(f"{path}: revisit limits what a run asks for again, and refetch forces it. Choose one.")
    for key in _REQUIRED:
        if key not in table:
            raise BadInputError(f"{path}: the key {key} is missing. It must be {_KEYS[key][1]}, above [settings].")


def _moment(day: date, zone: str) -> datetime:
    given = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    return given.replace(tzinfo=given.tzinfo or ZoneInfo(zone))


def read_definition(path: Path) -> Definition:
    table: Json = read_toml(path, "crawl definition")
    _check(path, table)
    params = {key: value for key, value in table.items() if key not in _SCHEDULING} | {"crawl_id": path.stem}
    if isinstance(seeds := params["seeds"], str) and seeds.strip() and "://" not in seeds:
        params["seeds"] = str(path.parent / expanded(seeds))
    zone = table.get("timezone", "UTC")
    start = table.get("start_date", _START)
    schedule = table["schedule"]
    own = values_in(path, table.get("settings", {})) | values_in(path, {"fields": table.get("fields", {})})
    settings: dict[str, Value] = {"db.fetch.interval.default": round(_period(schedule))}
    if not any(name.startswith("db.fetch.schedule.") for name in own):
        settings["db.fetch.schedule.class"] = "fixed"  # each run checks every page
    settings |= own
    end = _moment(table["end_date"], zone) if "end_date" in table else None
    return Definition(path.stem, _every(schedule) or schedule, zone, _moment(start, zone), end, params, settings)


def definition_files(folder: str | Path) -> list[Path]:
    return sorted(path.absolute() for path in Path(folder).glob("*.toml") if not path.name.startswith((".", "_")))
