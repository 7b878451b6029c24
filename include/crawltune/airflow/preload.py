"""Loads the crawler into Airflow's scheduler. LocalExecutor forks each task from it, so none then imports it again."""

from __future__ import annotations

import gc
import importlib
from collections.abc import Sequence

from airflow.sdk import conf

from crawltune.airflow.provider import SECTION

_MODULES = (
    "crawltune.airflow.dags",
    "crawltune.airflow.engine",
    "crawltune.tuning.store",
    "airflow.dag_processing.dagbag",
)


def preload_if_asked(command_line: Sequence[str]) -> None:
    """Airflow tells a plugin nothing else of the process that loads it."""
    if "scheduler" in command_line[1:2] and conf.getboolean(SECTION, "preload", fallback=False):
        from crawltune.engines.start import BEFORE_FORKS

        for module in (*BEFORE_FORKS, *_MODULES):
            importlib.import_module(module)
        gc.freeze()  # or each fork's first collection would copy all of it
