"""Starts the engine that the user named."""

from __future__ import annotations

from crawltune.config import Settings
from crawltune.engines.contract import Engine
from crawltune.engines.local import LocalEngine
from crawltune.support.processes import can_fork

_PRELOAD = ("crawltune.stages.inject", "crawltune.stages.generate.jobs", "crawltune.stages.updatedb.job")
BEFORE_FORKS = ("crawltune.crawl", "crawltune.fetch.fetcher", "pyarrow.acero", "uvloop")


def start_engine(
    name: str, settings: Settings, *, warm: int | None = None, may_fork: bool = False, fetches: bool = False
) -> Engine:
    """`may_fork` says that the process holds no lock, and no connection that a job would use."""
    if name == "local" and may_fork and can_fork():
        spares = fetches and settings.parsing.while_fetching and not settings.parsing.has_own_code
        return LocalEngine(
            settings.engines.local_workers, warm=warm, preload=BEFORE_FORKS, forks=True, forks_spares=spares
        )
    if name == "local":
        return LocalEngine(settings.engines.local_workers, warm=warm, preload=_PRELOAD)
    from crawltune.engines.hadoop import HadoopEngine, HadoopOptions

    given = settings.hadoop
    return HadoopEngine(
        HadoopOptions(given.python, given.python_archive, given.queue, given.streaming_jar, given.work_folder)
    )
