"""Starts the engine that the user named."""

from __future__ import annotations

from crawltune.engines.contract import Engine
from crawltune.engines.local import LocalEngine
from crawltune.settings import Settings

_PRELOAD = ("crawltune.stages.inject", "crawltune.stages.generate.jobs", "crawltune.stages.updatedb")


def start_engine(name: str, settings: Settings, *, warm: bool = True) -> Engine:
    if name == "local":
        return LocalEngine(settings.engines.local_workers, warm=warm, preload=_PRELOAD)
    from crawltune.engines.hadoop import HadoopEngine, HadoopOptions

    given = settings.hadoop
    return HadoopEngine(
        HadoopOptions(given.python, given.python_archive, given.queue, given.streaming_jar, given.work_folder)
    )
