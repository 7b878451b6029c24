"""The forecast of each run that has revisited pages. It lies beside the run's note, and expires with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from crawltune.model.freshness import Forecast
from crawltune.storage.fs import Files

_FOLDER, _SUFFIX = "runs", ".forecast"


def _path(run: int) -> str:
    return f"{_FOLDER}/{run:06d}{_SUFFIX}"


def write_forecast(files: Files, forecast: Forecast) -> None:
    files.publish(_path(forecast.run), msgspec.json.encode(forecast), replace=True)


def read_forecast(files: Files, run: int) -> Forecast | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(files.read(_path(run)), type=Forecast)
    return None


def forecasts(files: Files) -> Iterator[Forecast]:
    """The latest first."""
    stems = (name.removesuffix(_SUFFIX) for name in files.names(_FOLDER) if name.endswith(_SUFFIX))
    runs = sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)
    return filter(None, (read_forecast(files, run) for run in runs))
