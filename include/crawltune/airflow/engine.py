"""The engine for one task. A worker lives for that task only, and its start takes longer than a small round's jobs."""

from __future__ import annotations

from crawltune.config import Settings
from crawltune.config.table import FUNCTION_SETTINGS
from crawltune.engines import start
from crawltune.engines.contract import Engine
from crawltune.engines.inline import InlineEngine
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.manifest import Manifest
from crawltune.storage.fs import Files

SMALL_TABLE, SMALL_ROUND = 50_000, 100  # URLs
_TABLE_STAGES = ("generate", "updatedb")
_PAGE_STAGES = ("fetch", "parse")
_STAGES_WITHOUT_JOBS = ("tune", "next")  # but for the last `next`


def has_small_round(manifest: Manifest) -> bool:
    if any(each.reparsed for each in manifest.segments):
        return False
    segment = manifest.open_segment
    return manifest.statuses.total() <= SMALL_TABLE and (not segment or segment.urls <= SMALL_ROUND)


def _may_fork(files: Files, settings: Settings) -> bool:
    """A fork shares a store's connections, and the task's line to Airflow, which the user's code might use."""
    return files.local_path("") is not None and not any(map(settings.code, FUNCTION_SETTINGS))


def engine_for(stage: str, name: str, files: Files, settings: Settings) -> Engine:
    manifest = folder.latest(files) if stage in (*_TABLE_STAGES, *_PAGE_STAGES) else None
    if not (manifest and has_small_round(manifest)):
        return start.start_engine(name, settings, warm=0 if stage in _STAGES_WITHOUT_JOBS else None)
    if name == "local" and stage in _TABLE_STAGES:
        return InlineEngine(settings.engines.local_workers)
    tasks = len(manifest.open_segment.lists) if manifest.open_segment else 0
    return start.start_engine(name, settings, warm=tasks, may_fork=_may_fork(files, settings))
