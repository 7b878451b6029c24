"""What every page of one crawl starts from."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from crawltune.model.run_note import RunState
from crawltune.report.crawls import opened
from crawltune.report.runs import DagRunState, Runs, unasked
from crawltune.report.web.html import render, title_of
from crawltune.storage.catalog.lease import current_holder
from crawltune.storage.fs import Files


class CrawlView:
    """With `run_url`, which gives a DAG run's address, its pages are the dashboard's. Without, they stand alone."""

    def __init__(
        self, files: Files, run_url: Callable[[str, str], str] | None = None, dag_run_state: DagRunState = unasked
    ) -> None:
        self.files = files
        self.snapshot = opened(files)
        self.runs = Runs(self.snapshot, current_holder(files), dag_run_state)
        self.is_served = run_url is not None
        self._run_url = run_url

    @property
    def is_running(self) -> bool:
        return bool(self.runs.current and self.runs.current.state == RunState.RUNNING)

    @property
    def stamp(self) -> str:
        """It differs whenever a page may have changed, and costs far less than one."""
        note = self.runs.current
        return str(time.time() if self.is_running else (self.snapshot.manifest.version, note and note.time))

    def render(self, template: str, view: str = "", **values: Any) -> str:
        shared = {"title": title_of(self.files), "served": self.is_served, "run_url": self._run_url}
        return render(template, view=view or template, **shared, **values)
