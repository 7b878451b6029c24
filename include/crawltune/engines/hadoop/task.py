"""The program that Hadoop Streaming starts for each attempt: `task.py map|reduce LOCATION FOLDER`."""

from __future__ import annotations

import json
import os
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import pyarrow as pa

from crawltune.engines import tasks
from crawltune.engines.contract import AnyJob, AnyTask, Task, TaskReport, find_job
from crawltune.engines.hadoop.exchange import GRANTS_LINK, Exchange, Finished, plain_id
from crawltune.engines.hadoop.lines import LineCodec
from crawltune.engines.hadoop.takeover import take_over
from crawltune.errors import CrawlError, describe
from crawltune.model.values import Json
from crawltune.storage.fs import grants, open_files
from crawltune.support import batches

PARENT_SECONDS = 0.1
HEARTBEAT_SECONDS = 1.0
PROGRESS_SECONDS = 2.0


def _beat_while_parent_lives() -> None:
    """Hadoop kills an attempt that is silent for long. And one that outlived its JVM would run beside its retry."""
    parent = os.getppid()
    due = 0.0
    with suppress(OSError):  # a broken pipe shows that the JVM died before this process could note it
        while os.getppid() == parent:
            if time.monotonic() >= due:
                os.write(2, b"reporter:status:running\n")
                due = time.monotonic() + HEARTBEAT_SECONDS
            time.sleep(PARENT_SECONDS)
    os._exit(1)


class _Progress:
    """Tells the driver from a thread, so that `add` never waits for HDFS."""

    def __init__(self, exchange: Exchange, attempt: str) -> None:
        self.units = 0
        threading.Thread(target=self._report, args=(exchange, attempt), daemon=True).start()

    def add(self, units: int) -> None:
        self.units += units

    def _report(self, exchange: Exchange, attempt: str) -> None:
        told = 0
        while True:
            time.sleep(PROGRESS_SECONDS)
            if (units := self.units) > told:
                try:
                    exchange.write_progress(attempt, told, units)
                    told = units
                except (OSError, CrawlError):
                    told = 0  # the file may have either name, so start another


def _map(job: AnyJob, task: AnyTask, index: int, splits: list[Json], output: IO[bytes]) -> TaskReport:
    def send(table: pa.Table) -> None:
        assert job.shuffle
        codec = LineCodec(job.shuffle)
        for start in range(0, len(table), batches.CHUNK_ROWS):
            output.write(codec.encode(table.slice(start, batches.CHUNK_ROWS)))
        output.flush()

    return tasks.measured("map", index, task, lambda: tasks.run_map(job, task, splits, send))


def _reduce(job: AnyJob, task: AnyTask, index: int) -> TaskReport:
    assert job.shuffle
    tables = LineCodec(job.shuffle).read(sys.stdin.buffer)
    return tasks.measured("reduce", index, task, lambda: tasks.run_reduce(job, task, tables))


def _attempt(kind: str, exchange: Exchange, attempt: str, output: IO[bytes]) -> bool:
    """Whether it succeeded."""
    index = int(os.environ["mapreduce_task_partition"])  # noqa: SIM112 - Hadoop's name
    name = f"A {kind} task"
    try:
        spec = exchange.read_job()
        if kind == "map":
            line = json.loads(sys.stdin.buffer.read())
            index = line["index"]
        name = f"{spec['job'].partition(':')[2]} {kind} task {index}"
        job = find_job(spec["job"])
        if job.exclusive:
            take_over(exchange.files, f"{exchange.folder}/attempts/{kind}-{index}", attempt)
        progress = _Progress(exchange, attempt)
        with tempfile.TemporaryDirectory(prefix="scratch-", ignore_cleanup_errors=True) as scratch:
            is_beside = spec["location"] == exchange.files.location
            task: AnyTask = Task(
                exchange.files if is_beside else open_files(spec["location"]),
                job.read_params(spec["params"]),
                spec["conf"],
                attempt,
                scratch,
                progress.add,
            )
            report = _map(job, task, index, line["splits"], output) if kind == "map" else _reduce(job, task, index)
        finished = Finished(attempt, progress.units, report)
        if kind == "map":
            exchange.write_map_report(finished)
        else:
            output.write(finished.to_line())
            output.flush()
    except Exception as error:
        traceback.print_exc()
        exchange.write_failure(attempt, f"{name} failed: {_explain(error)}")
        return False
    return True


def _explain(error: Exception) -> str:
    if isinstance(error, CrawlError):
        return str(error)
    return describe(error) if isinstance(error, OSError) else f"\n{traceback.format_exc()}"


def main() -> None:
    kind, location, folder = map(unquote, sys.argv[1:])
    # Standard output is the shuffle, so whatever a job or a library prints must go elsewhere.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=_beat_while_parent_lives, daemon=True).start()
    tasks.prepare_process()
    with suppress(FileNotFoundError):
        os.environ[grants.VARIABLE] = Path(GRANTS_LINK).read_text()
    attempt = plain_id(os.environ["mapreduce_task_attempt_id"])  # noqa: SIM112 - Hadoop's name
    succeeded = _attempt(kind, Exchange(open_files(location), folder), attempt, output)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0 if succeeded else 1)  # a thread that the job left behind must not hold the container


if __name__ == "__main__":
    main()
