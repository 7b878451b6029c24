"""Progress on standard error: a bar on a terminal, plain lines otherwise."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from crawltune.report.progress import LineObserver


class BarObserver:
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:,.0f} of {task.total:,.0f}"),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self.bar.add_task("starting", total=None)

    def begin(self, job: str, round_number: int, total: int | None) -> None:
        self.bar.remove_task(self._task)
        self._task = self.bar.add_task(f"round {round_number}: {job}", total=total)

    def advance(self, units: int) -> None:
        self.bar.advance(self._task, units)

    def say(self, message: str) -> None:
        self.bar.console.out(message, highlight=False)

    def track(self, url: str) -> None:
        """The engine says the address too."""


@contextmanager
def showing_progress() -> Iterator[BarObserver | LineObserver]:
    if sys.stderr.isatty():
        observer = BarObserver()
        with observer.bar:
            yield observer
    else:
        yield LineObserver(lambda line: print(line, file=sys.stderr, flush=True))
