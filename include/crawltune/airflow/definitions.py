"""A crawl definition: a TOML file with seeds, a schedule and settings. Reading one touches nothing but that file."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from croniter import croniter  # type: ignore[import-untyped]

from crawltune.errors import BadInputError
from crawltune.settings.load import read_toml, values_in
from crawltune.settings.table import ENGINES, TUNING_MODES, Value

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_START = datetime(2020, 1, 1, tzinfo=UTC)


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 1


def _is_seeds(value: Any) -> bool:
    lines = value if isinstance(value, list) else [value]
    return all(isinstance(line, str) for line in lines) and any(line.strip() for line in lines)


def _is_zone(value: Any) -> bool:
    try:
        ZoneInfo(value)
    except (KeyError, ValueError, TypeError, OSError):
        return False
    return True


def _every(schedule: str) -> timedelta | None:
    match = re.fullmatch(r"([1-9]\d{0,4}) ?([smhdw])", schedule)
    return timedelta(seconds=int(match[1]) * _UNITS[match[2]]) if match else None


def _period(schedule: Any) -> float:
    """The shortest time between two runs; 0 if this is no schedule."""
    if not isinstance(schedule, str):
        return 0
    if every := _every(schedule):
        return every.total_seconds()
    try:
        ticks = croniter(schedule, _START)
        return float(min(b - a for a, b in pairwise([ticks.get_next(float) for _ in range(25)])))
    except ValueError:
        return 0


# Each key's test, and what it wants in words.
_KEYS: dict[str, tuple[Callable[[Any], object], str]] = {
    "seeds": (_is_seeds, "a list of URLs, or the path of a seed file"),
    "schedule": (_period, 'a cron expression, a preset such as "@daily", or a period such as "6h"'),
    "timezone": (_is_zone, 'a name such as "Europe/Paris"'),
    "start_date": (lambda value: isinstance(value, date), "a date without quotes, such as 2026-01-31"),
    "end_date": (lambda value: isinstance(value, date), "a date without quotes, such as 2026-01-31"),
    "depth": (_is_count, "a whole number from 1"),
    "top_n": (_is_count, "a whole number from 1"),
    "engine": (ENGINES.__contains__, f"one of {', '.join(ENGINES)}"),
    "tune": (TUNING_MODES.__contains__, f"one of {', '.join(TUNING_MODES)}"),
    "index": (lambda value: isinstance(value, bool), "true or false"),
    "fields": (lambda value: isinstance(value, dict), "a table"),
    "settings": (lambda value: isinstance(value, dict), "a table"),
}
_REQUIRED = ("seeds", "schedule")
_SCHEDULING = ("schedule", "timezone", "start_date", "end_date", "settings", "fields")


@dataclass(frozen=True)
class Definition:
    name: str
    schedule: str | timedelta
    timezone: str
    start_date: datetime
    end_date: datetime | None
    params: dict[str, Any]  # as the round DAG names them
    settings: dict[str, Value]


def _check(path: Path, table: dict[str, Any]) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", path.stem, re.ASCII):
        raise BadInputError(
            f"{path}: its name becomes a DAG's, so use only letters, digits, dots, dashes and underscores."
        )
    for key, value in table.items():
        if key not in _KEYS:
            close = difflib.get_close_matches(key.lower(), _KEYS, n=1)
            hint = f"Did you mean {close[0]}?" if close else "Settings go below a line [settings]."
            raise BadInputError(f"{path}: unknown key {key!r}. {hint}")
        if not _KEYS[key][0](value):
            raise BadInputError(f"{path}: the key {key} must be {_KEYS[key][1]}, not {value!r:.100}.")
    for key in _REQUIRED:
        if key not in table:
            raise BadInputError(f"{path}: the key {key} is missing. It must be {_KEYS[key][1]}, above [settings].")


def _moment(day: date, zone: str) -> datetime:
    given = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    return given.replace(tzinfo=given.tzinfo or ZoneInfo(zone))


def read_definition(path: Path) -> Definition:
    table = read_toml(path, "crawl definition")
    _check(path, table)
    params = {key: value for key, value in table.items() if key not in _SCHEDULING} | {"crawl_id": path.stem}
    if isinstance(seeds := params["seeds"], str) and "://" not in seeds:
        params["seeds"] = str(path.parent / Path(seeds).expanduser())
    zone, start = table.get("timezone", "UTC"), table.get("start_date", _START)
    schedule = table["schedule"]
    settings = {"db.fetch.interval.default": round(_period(schedule))} | values_in(path, table.get("settings", {}))
    settings |= values_in(path, {"fields": table.get("fields", {})})
    end = _moment(table["end_date"], zone) if "end_date" in table else None
    return Definition(path.stem, _every(schedule) or schedule, zone, _moment(start, zone), end, params, settings)


def definition_files(folder: str | Path) -> list[Path]:
    return sorted(path.absolute() for path in Path(folder).glob("*.toml") if not path.name.startswith((".", "_")))
