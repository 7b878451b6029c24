"""Reads the section [crawltune] of Airflow's configuration."""

from __future__ import annotations

import os
from pathlib import Path

from airflow.sdk import conf

from crawltune.airflow.provider import PLAIN_OPTIONS, SECRET_OPTIONS, SECTION
from crawltune.config import Settings, load_settings
from crawltune.support.textfile import expanded


def _option(name: str) -> str:
    """The value goes into the option's variable, so that it reaches all that the variable does, and is not stored."""
    variable = f"CRAWLTUNE_{name.upper()}"
    if not os.environ.get(variable) and (value := conf.get(SECTION, name, fallback="")):
        os.environ[variable] = value
    return os.environ.get(variable, "")


def site_settings() -> Settings:
    """What holds for every crawl of this Airflow."""
    values = {name: _option(name) for name in PLAIN_OPTIONS | SECRET_OPTIONS}
    return load_settings(values["config"])


def dags_folder() -> Path:
    return Path(conf.get("core", "dags_folder")).resolve()


def usual_definitions_folder() -> Path:
    return dags_folder().parent / "include/crawls"


def definitions_folder() -> Path:
    named = _option("definitions_folder")
    return (dags_folder() / expanded(named)).resolve() if named else usual_definitions_folder()
