"""The embedded engine: runs a job's tasks in a worker process for each core."""

from __future__ import annotations

import os
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crawltune.engines.contract import MAPS, REDUCES, Engine, JobResult, Resources, Submission, Watcher
from crawltune.engines.packing import map_inputs, pack
from crawltune.engines.pool import Pool
from crawltune.engines.spares import Spares
from crawltune.model.values import Conf, Json
from crawltune.storage.fs import Files


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _reduce_inputs(by_key: dict[Any, list[Json]], submission: Submission) -> list[list[list[Json]]]:
    def weight(pieces: list[Json]) -> float:
        return float(sum(piece["rows"] for piece in pieces) + submission.burdens.get(pieces[0]["key"], 0))

    return pack(by_key.values(), weight, int(submission.conf[REDUCES]))


@contextmanager
def _scratch(submission: Submission) -> Iterator[str]:
    """Spills go beside the data where they can: the system's temporary folder is often small, or in memory."""
    if beside := submission.work and submission.files.local_path(submission.work):
        Path(beside).mkdir(parents=True, exist_ok=True)
        yield beside
        return
    with tempfile.TemporaryDirectory(prefix="crawltune-", ignore_cleanup_errors=True) as folder:
        yield folder


def _orders(submission: Submission, scratch: str, kind: str, inputs: list[list[Any]]) -> list[Json]:
    common = {
        "job": submission.job.reference,
        "location": submission.files.location,
        "params": submission.params,
        "conf": submission.conf,
        "scratch": scratch,
        "id": uuid.uuid4().hex[:8],
        "kind": kind,
    }
    return [{**common, "index": number, "input": each} for number, each in enumerate(inputs)]


class LocalEngine(Engine):
    name = "local"

    def __init__(
        self,
        workers: int = 0,
        *,
        warm: int | None = None,
        preload: Sequence[str] = (),
        forks: bool = False,
        forks_spares: bool = False,
    ) -> None:
        """`warm` workers, by default all, start now and import the modules in `preload` until a job needs them."""
        self.workers = workers or usable_cores()
        self._pool = Pool(self.workers, warm=warm, preload=preload, forks=forks)
        self._spares = Spares(self.workers if forks_spares else 0)

    def stock_conf(self, job_name: str) -> Conf:
        return {MAPS: self.workers, REDUCES: self.workers}

    def resources(self) -> Resources:
        return Resources(1, self.workers)

    def run(self, submission: Submission, watcher: Watcher) -> JobResult:
        with _scratch(submission) as scratch:

            def run_all(kind: str, inputs: list[list[Any]]) -> list[Any]:
                orders = _orders(submission, scratch, kind, inputs)
                return self._pool.run(orders, watcher, all_at_once=submission.job.exclusive)

            side = submission.beside
            with self._spares.running(_orders(side, scratch, "map", map_inputs(side)) if side else []) as reports:
                done = run_all("map", map_inputs(submission))
            by_key: dict[Any, list[Json]] = defaultdict(list)
            for _, pieces in done:
                for piece in pieces:
                    by_key[piece["key"]].append(piece)
            if by_key:
                done += run_all("reduce", _reduce_inputs(by_key, submission))
        return JobResult([report for report, _ in done], {"slots": self.workers}, reports)

    def stop_strays(self, files: Files, watcher: Watcher) -> None:
        """There are none: workers end with their parent."""

    def close(self) -> None:
        self._pool.close()
        self._spares.close()
