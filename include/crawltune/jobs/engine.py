"""Starts the engine that the user named."""

from __future__ import annotations

from crawltune.engines.contract import Engine
from crawltune.engines.local import LocalEngine
from crawltune.settings import Settings

_PRELOAD = ("crawltune.jobs.inject", "crawltune.jobs.generate", "crawltune.jobs.updatedb")


def start_engine(name: str, settings: Settings, *, warm: bool = True) -> Engine:
    if name == "local":
        return LocalEngine(settings["engine.local.workers"], warm=warm, preload=_PRELOAD)
    from crawltune.engines.hadoop import HadoopEngine, HadoopOptions

    names = ("hadoop.python", "hadoop.python.archive", "hadoop.queue", "hadoop.streaming.jar")
    return HadoopEngine(HadoopOptions(*(settings[each] for each in names)))
